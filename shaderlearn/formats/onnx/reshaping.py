"""Layout operators. Most only relabel axes, and some sequences form a layer, such as a shuffle."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np

from ...layers import Flatten, PixelShuffle, Upsample
from ...layers.network import MAX_WIDTH
from .chains import Reorder
from .nodes import Node, Operator
from .traced import Axis, Digit, MismatchError, Traced, assign_digits, merge_digits


def reshape_tensor(x: Traced, sizes: Sequence[int]) -> Traced:
    if math.prod(sizes) != math.prod(x.sizes) or min(sizes, default=1) < 1:
        raise MismatchError(f"the shape {list(x.sizes)} cannot become {list(sizes)}")
    x = replace(x, axes=assign_digits(x.digits, sizes))
    return _detect_permutation(_detect_flatten(_detect_upsampling(x)))


def _detect_upsampling(x: Traced) -> Traced:
    """Appends a PixelShuffle or Upsample if channels or repeats interleave both spatial axes."""
    for layout in ("nchw", "nhwc") if x.is_image and x.rank == 4 else ():
        batch, channels, rows, columns = (x.axes[layout.index(name)] for name in "nchw")
        if (batch, rows[:-1], columns[:-1]) != tuple(map(x.get_digits, "nhw")) or not (
            rows and columns
        ):
            continue
        (index, factor, _), (height, width, _) = rows[-1], x.shape
        if index in "cr" and columns[-1][:2] == (index, factor):
            if index == "c":
                x = _append_reorder(x, (*channels, rows[-1], columns[-1]))
                x = x.append_links(PixelShuffle(factor))
            else:
                x = _append_reorder(x, channels).append_links(Upsample(factor))
            return x.replace_shape(
                layout, factor * height, factor * width, x.sizes[layout.index("c")]
            )
    return x


def _detect_flatten(x: Traced) -> Traced:
    """Appends a Flatten if each image has become a row."""
    if not (
        x.is_image and x.rank in (1, 2) and merge_digits(chain(*x.axes[:-1])) == x.get_digits("n")
    ):
        return x
    if (size := math.prod(x.shape)) > MAX_WIDTH:
        raise MismatchError(f"it gives rows of {size:,} values; the limit is {MAX_WIDTH:,}")
    _, width, channels = x.shape
    strides = {"h": width * channels, "w": channels, "c": 1}
    row = (
        Digit("c", digit.size, digit.stride * strides[digit.dimension])
        if digit.dimension in strides
        else digit
        for digit in x.axes[-1]
    )
    return replace(x.append_links(Flatten()), shape=(size,), axes=(*x.axes[:-1], merge_digits(row)))


def _detect_permutation(x: Traced) -> Traced:
    """Appends a Reorder if one axis contains all the channels, permuted."""
    for axis, digits in enumerate(x.axes):
        if {digit.dimension for digit in digits} == {"c"} and x.sizes[axis] == x.channels:
            axes = (*x.axes[:axis], x.get_digits("c"), *x.axes[axis + 1 :])
            return replace(_append_reorder(x, digits), axes=axes)
    return x


def _append_reorder(x: Traced, digits: Axis) -> Traced:
    if merge_digits(digits) == x.get_digits("c"):
        return x
    if any(digit.dimension != "c" for digit in digits):
        raise ValueError("repeating or moving pixels into the channels is not supported")
    order = reduce(np.add.outer, (np.arange(digit.size) * digit.stride for digit in digits))
    return x.append_links(Reorder(order.ravel(), x.is_image))


def _trace_reshape(node: Node) -> Traced:
    x, copies_zeros = node.x, not node.get_attribute("allowzero", 0)
    requested = enumerate(node.get_parameter(1, "shape", []))
    sizes = [x.sizes[axis] if size == 0 and copies_zeros else size for axis, size in requested]
    inferred_size = math.prod(x.sizes) // max(1, -math.prod(sizes))
    return reshape_tensor(x, [inferred_size if size == -1 else size for size in sizes])


def _trace_flatten(node: Node) -> Traced:
    sizes, axis = node.x.sizes, node.get_attribute("axis", 1)
    return reshape_tensor(node.x, (math.prod(sizes[:axis]), math.prod(sizes[axis:])))


def _trace_squeeze(node: Node) -> Traced:
    x = node.x
    ones = [axis for axis, size in enumerate(x.sizes) if size == 1]
    removed = {range(x.rank)[axis] for axis in node.get_parameter(1, "axes", ones)}
    return reshape_tensor(x, [size for axis, size in enumerate(x.sizes) if axis not in removed])


def _trace_unsqueeze(node: Node) -> Traced:
    axes, new_axes = list(node.x.axes), node.get_parameter(1, "axes")
    for axis in sorted(range(len(axes) + len(new_axes))[axis] for axis in new_axes):
        axes.insert(axis, ())
    return replace(node.x, axes=tuple(axes))


def _trace_transpose(node: Node) -> Traced:
    x = node.x
    order = list(node.get_attribute("perm", range(x.rank)[::-1]))
    if sorted(order) != list(range(x.rank)):
        raise MismatchError(f"perm={order} does not suit {x.rank} axes")
    return replace(x, axes=tuple(x.axes[axis] for axis in order))


def _trace_tile(node: Node) -> Traced:
    """Keras upsamples images by repeating them along new axes."""
    repeats = zip(node.get_parameter(1, "repeats"), node.x.axes, strict=True)
    return replace(
        node.x, axes=tuple(merge_digits([Digit("r", count), *axis]) for count, axis in repeats)
    )


def _trace_depth_to_space(node: Node) -> Traced:
    x, block = node.x, node.get_attribute("blocksize")
    x.require_layout("nchw")
    (height, width, channels), depth = x.shape, x.channels // block**2
    if channels % block**2 or block < 1:
        raise MismatchError(f"blocksize={block} does not suit {channels} channels")
    if node.get_choice("mode", "DCR", ("DCR", "CRD")) == "DCR":
        x = _append_reorder(x, (Digit("c", depth), Digit("c", block**2, depth)))
    x = x.append_links(PixelShuffle(block))
    return x.replace_shape("nchw", block * height, block * width, depth)


def _trace_shape(node: Node) -> np.ndarray:
    return np.array(node.x.sizes[node.get_attribute("start") : node.get_attribute("end")], np.int64)


OPERATORS: dict[str, Operator] = {
    "Reshape": _trace_reshape,
    "Flatten": _trace_flatten,
    "Squeeze": _trace_squeeze,
    "Unsqueeze": _trace_unsqueeze,
    "Transpose": _trace_transpose,
    "Tile": _trace_tile,
    "DepthToSpace": _trace_depth_to_space,
    "Shape": _trace_shape,
}
