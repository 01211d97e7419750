"""Operators on images: padding, cropping and pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...counting import ceil_div
from ...layers import AveragePool2D, Flatten, GlobalAveragePool2D, MaxPool2D, Pad
from .arithmetic import append_affine
from .chains import Margins, Transposed, create_product, simplify_size, split_common_prefix
from .file import validate_value_count
from .nodes import Node, Operator
from .traced import Traced, merge_digits

LAYOUTS = "nchw", "nhwc"
#: Maps ONNX padding modes to those of `Pad`.
MODES = {"constant": "zeros", "edge": "edge", "reflect": "reflect", "wrap": "wrap"}
_MIN_OPEN_BOUND = 10**9  # Exporters write a bound this large for an open end of a Slice.
AMBIGUOUS_PADDING = "runtimes disagree on auto_pad={!r} where strides exceed the kernel: use pads"


def get_size_attribute(node: Node, name: str) -> tuple[int, int]:
    values = node.get_attribute(name, [1, 1])
    if len(values) != 2 or min(values) < 1:
        raise ValueError(f"{name}={values} is not supported, only a height and a width")
    return values[0], values[1]


def get_padding(node: Node, size: Sequence[int], strides: Sequence[int]) -> Margins | None:
    """The padding of a kernel's input. None means `same`, which applies at every image size."""
    auto_pad = node.get_choice(
        "auto_pad", "NOTSET", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    )
    top, left, bottom, right = node.get_attribute("pads", [0] * 4)
    if auto_pad.startswith("SAME") and any(a > b + 1 for a, b in zip(strides, size, strict=True)):
        raise ValueError(AMBIGUOUS_PADDING.format(auto_pad))
    if auto_pad == "SAME_LOWER":
        bottom, top, right, left = _compute_same_padding(node.x, size, strides)
    return None if auto_pad == "SAME_UPPER" else (top, bottom, left, right)


def _compute_same_padding(x: Traced, size: Sequence[int], strides: Sequence[int]) -> Margins:
    axes = zip(x.sizes[2:], size, strides, strict=True)
    totals = [max(0, window - (length - 1) % stride - 1) for length, window, stride in axes]
    return tuple(margin for total in totals for margin in (total // 2, ceil_div(total, 2)))


def append_padding(x: Traced, margins: Margins, mode: str = "zeros") -> Traced:
    """Negative margins crop, before any padding."""
    layout = x.require_layout(*LAYOUTS)
    for limit, pad_mode in (min, "zeros"), (max, mode):
        top, bottom, left, right = clamped = [limit(margin, 0) for margin in margins]
        if not any(clamped):
            continue
        height, width, channels = x.shape
        last = x.chain[-1] if x.chain else None
        if limit is min and isinstance(last, Transposed):
            cropped = tuple(a - b for a, b in zip(last.cropped, clamped, strict=True))
            x = replace(x, chain=(*x.chain[:-1], replace(last, cropped=cropped)))
        else:
            x = x.append_links(Pad(top, bottom, left, right, pad_mode))
        x = x.replace_shape(layout, height + top + bottom, width + left + right, channels)
    return x


def append_convolution(
    x: Traced,
    kernel: np.ndarray,
    bias: np.ndarray | None,
    strides: tuple[int, int],
    padding: Margins | None,
) -> Traced:
    x.require_layout("nchw")
    padded_x = append_padding(x, padding or _compute_same_padding(x, kernel.shape[:2], strides))
    link = create_product(kernel, bias, strides, "valid" if padding else "same")
    output_size = _count_windows(padded_x, kernel.shape[:2], strides)
    y = (padded_x if padding else x).append_links(link)
    return y.replace_shape("nchw", *output_size, kernel.shape[-1])


def _count_windows(x: Traced, size: Sequence[int], strides: Sequence[int]) -> list[int]:
    return [(x.shape[axis] - size[axis]) // strides[axis] + 1 for axis in (0, 1)]


def _select_margins(
    x: Traced, axes: Sequence[int], before: Sequence[int], after: Sequence[int]
) -> Margins:
    layout = x.require_layout(*LAYOUTS)
    axis_margins = {
        layout[axis]: pair for axis, *pair in zip(axes, before, after, strict=True) if any(pair)
    }
    if not axis_margins.keys() <= {"h", "w"}:
        raise ValueError("it is supported on the height and width, not the batch or the channels")
    return *axis_margins.get("h", (0, 0)), *axis_margins.get("w", (0, 0))


def _trace_pad(node: Node) -> Traced:
    x, pads = node.x, node.get_parameter(1, "pads")
    axes = node.get_parameter(3, "axes", range(x.rank))
    mode = node.get_choice("mode", "constant", MODES)
    margins = _select_margins(x, axes, pads[: len(axes)], pads[len(axes) :])
    value = np.ravel(node.get_parameter(2, "value", 0.0)).item()
    if value and mode == "constant":
        return append_affine(append_padding(append_affine(x, 1.0, -value), margins), 1.0, value)
    return append_padding(x, margins, MODES[mode])


def _trace_slice(node: Node) -> Traced:
    x, starts, ends = node.x, node.get_parameter(1, "starts"), node.get_parameter(2, "ends")
    axes = node.get_parameter(3, "axes", range(len(starts)))
    if set(steps := node.get_parameter(4, "steps", [1])) != {1}:
        raise ValueError(f"steps={steps} is not supported, only 1")
    layout = x.require_layout(*LAYOUTS)
    for axis, start, end in zip(axes, starts, ends, strict=True):
        # Such a bound is clamped at this trial size, but it would crop a larger image.
        is_clamped = any(x.sizes[axis] < bound < _MIN_OPEN_BOUND for bound in (-start, end))
        if is_clamped and layout[axis] in x.dynamic_dimensions:
            raise ValueError(
                f"the range {start}:{end} on axis {axis} makes the crop depend on the image size, "
                "which is dynamic: export it with a fixed size"
            )
    kept_ranges = [range(x.sizes[axis])[a:b] for axis, a, b in zip(axes, starts, ends, strict=True)]
    after = [indices.stop - x.sizes[axis] for axis, indices in zip(axes, kept_ranges, strict=True)]
    return append_padding(
        x, _select_margins(x, axes, [-indices.start for indices in kept_ranges], after)
    )


def _trace_concat(node: Node) -> Traced:
    """PyTorch's TorchScript exporter pads circularly by concatenating slices of the image."""
    parts = [part for part in node.inputs if isinstance(part, Traced) and part.is_image]
    if len(parts) == len(node.inputs) in (2, 3):
        axis, x = node.get_attribute("axis"), min(parts, key=lambda part: len(part.chain))
        middle, length, sizes = parts.index(x), x.sizes[axis], [part.sizes[axis] for part in parts]
        before, after = sum(sizes[:middle]), sum(sizes[middle + 1 :])
        if x.require_layout(*LAYOUTS)[axis] in "hw" and max(before, after) <= length:
            crops = (
                [(before - length, 0)] * bool(before)
                + [(0, 0)]
                + [(0, after - length)] * bool(after)
            )
            expected = [append_padding(x, _select_margins(x, [axis], [a], [b])) for a, b in crops]
            if len(expected) == len(parts) and all(
                map(_are_equivalent, expected, parts, strict=False)
            ):
                return append_padding(x, _select_margins(x, [axis], [before], [after]), "wrap")
    raise ValueError("it is supported only as circular padding of an image")


def _are_equivalent(cropped: Traced, other: Traced) -> bool:
    _, branches = split_common_prefix(cropped.chain, other.chain)
    cropped_layers, other_layers = (
        [getattr(link, "layer", link) for link in branch] for branch in branches
    )
    return (cropped.axes, cropped_layers) == (other.axes, other_layers)


def _trace_pool(node: Node) -> Traced:
    x = node.x
    size = get_size_attribute(node, "kernel_shape")
    strides = get_size_attribute(node, "strides")
    x.require_layout("nchw")
    node.get_choice("dilations", [1, 1])
    node.ignore_attributes("storage_order", "count_include_pad")
    padding = get_padding(node, size, strides)
    top, bottom, left, right = padding or _compute_same_padding(x, size, strides)
    is_max, overhang = node.operator == "MaxPool", [0, 0]
    if node.get_attribute("ceil_mode", 0) and node.get_attribute("auto_pad", "NOTSET") == "NOTSET":
        # The last window may extend past the end, if it starts inside the input.
        for axis, after in enumerate((bottom, right)):
            overhang[axis] = min(strides[axis] - 1, size[axis] - 1 - after)
    margins = top, bottom + overhang[0], left, right + overhang[1]
    if is_max:
        if size != strides:
            raise ValueError(f"strides={list(strides)} is not supported, only its kernel_shape")
        # Padding with edge values does not change the maximum.
        x = append_padding(x, margins, "edge").append_links(MaxPool2D(simplify_size(*size)))
        return x.replace_shape("nchw", *_count_windows(x, size, strides), x.channels)

    padded_x = append_padding(x, (top, bottom, left, right))
    window_counts = _count_windows(padded_x, size, strides)
    if window_counts != _count_windows(append_padding(x, margins), size, strides):
        raise ValueError("ceil_mode=1 is not supported where a window extends past the edge")
    if padded_x.shape != x.shape and not node.get_attribute("count_include_pad", 0):
        raise ValueError("with padding, only count_include_pad=1 is supported")
    if size == strides:
        padded_x = padded_x.append_links(AveragePool2D(simplify_size(*size)))
        return padded_x.replace_shape("nchw", *window_counts, x.channels)
    validate_value_count(math.prod(size) * x.channels**2)
    kernel = np.multiply.outer(np.ones(size) / math.prod(size), np.eye(x.channels))
    return append_convolution(padded_x, kernel, None, strides, (0, 0, 0, 0))


def _trace_global_pool(node: Node) -> Traced:
    x = node.x
    node.get_choice("noop_with_empty_axes", 0)
    default_axes = range(2 * node.operator.startswith("Global"), x.rank)
    axes = sorted(range(x.rank)[axis] for axis in node.get_parameter(1, "axes", default_axes))
    reduced_digits = merge_digits(digit for axis in axes for digit in x.axes[axis])
    if not x.is_image or reduced_digits != x.get_digits("hw"):
        raise ValueError(f"axes={axes} is not supported, only an image's height and width")
    if "Max" in node.operator:
        x = x.append_links(MaxPool2D(simplify_size(*x.shape[:2])), Flatten())
    else:
        x = x.append_links(GlobalAveragePool2D())
    keeps_axes = node.get_attribute("keepdims", 1)
    remaining = (
        () if axis in axes else digits
        for axis, digits in enumerate(x.axes)
        if keeps_axes or axis not in axes
    )
    return replace(x, shape=(x.channels,), axes=tuple(remaining))


OPERATORS: dict[str, Operator] = {
    "Pad": _trace_pad,
    "Slice": _trace_slice,
    "Concat": _trace_concat,
    **dict.fromkeys(("MaxPool", "AveragePool"), _trace_pool),
    **dict.fromkeys(
        ("GlobalAveragePool", "ReduceMean", "GlobalMaxPool", "ReduceMax"), _trace_global_pool
    ),
}
