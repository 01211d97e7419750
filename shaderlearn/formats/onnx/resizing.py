"""Upsampling of images by an integer factor."""

import numpy as np

from ...counting import ceil_div
from ...layers import Pad, PixelShuffle, Upsample
from .chains import Chain, Link, Transposed, create_product
from .file import validate_value_count
from .images import LAYOUTS
from .nodes import Node, Operator
from .traced import Traced

_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")


def _trace_resize(node: Node) -> Traced:
    x, is_old = node.x, node.opset < 11
    layout = x.require_layout(*LAYOUTS)
    factor = _get_factor(node, layout, is_old)
    # These affect only cropping and downsampling.
    node.ignore_attributes("extrapolation_value", "antialias")
    mode = node.get_choice("mode", "nearest", ("nearest", "linear", "cubic"))
    rounding = node.get_attribute("nearest_mode", "floor" if is_old else "round_prefer_floor")
    cubic = node.get_attribute("cubic_coeff_a", -0.75)
    is_inside = node.get_attribute("exclude_outside", 0)
    rules = (*_CENTRED, "asymmetric", "tf_half_pixel_for_nn") if mode == "nearest" else _CENTRED
    default_rule = "asymmetric" if is_old else "half_pixel"
    rule = node.get_choice("coordinate_transformation_mode", default_rule, rules)
    if factor == 1:
        return x
    if mode == "nearest":
        _validate_nearest(factor, rule, rounding)
        x = x.append_links(Upsample(factor))
    elif mode == "linear":
        x = x.append_links(Upsample(factor, "bilinear"))
    elif is_inside or node.get_attribute("antialias", 0):
        raise ValueError("mode='cubic' is supported only with exclude_outside=0 and antialias=0")
    else:
        x = x.append_links(*_create_bicubic(factor, cubic, x.channels))
    return x.replace_shape(layout, factor * x.shape[0], factor * x.shape[1], x.channels)


def _get_factor(node: Node, layout: str, is_old: bool) -> int:
    axes, sizes = node.get_attribute("axes", range(4)), node.get_parameter(3, "sizes")
    node.get_choice("keep_aspect_ratio_policy", "stretch")
    scales = node.get_parameter(1 if is_old else 2, "scales") or [
        size / node.x.sizes[axis] for axis, size in zip(axes, sizes, strict=True)
    ]
    axis_scales = {layout[axis]: scale for axis, scale in zip(axes, scales, strict=True)}
    batch, channels, row_scale, column_scale = (axis_scales.get(name, 1) for name in "nchw")
    is_integer_factor = row_scale == column_scale and row_scale >= 1 and row_scale % 1 == 0
    if not (batch == channels == 1 and is_integer_factor):
        raise ValueError(
            f"scales={[round(scale, 3) for scale in scales]} is not supported, only one integer "
            "factor for both height and width"
        )
    return int(row_scale)


def _validate_nearest(factor: int, rule: str, rounding: str) -> None:
    """Each input pixel must map to exactly its own block of output pixels."""
    half = 0.5 * (rule != "asymmetric")
    positions = (np.arange(factor) + half) / factor - 0.5 * (rule in _CENTRED)
    source_offsets = {
        "floor": np.floor(positions),
        "round_prefer_floor": np.ceil(positions - 0.5),
        "round_prefer_ceil": np.floor(positions + 0.5),
    }
    if source_offsets.get(rounding, np.ceil(positions)).any():
        raise ValueError(
            f"nearest_mode={rounding!r} with coordinate_transformation_mode={rule!r} shifts the "
            "image: 'floor' is supported with 'asymmetric', and rounding with 'half_pixel'"
        )


def _create_bicubic(factor: int, a: float, channels: int) -> Chain:
    """Keys's bicubic kernel, as a 5 x 5 convolution for each subpixel position."""
    validate_value_count((5 * factor * channels) ** 2)
    distance = abs(np.arange(-2, 3)[:, None] - ((np.arange(factor) + 0.5) / factor - 0.5))
    taps = np.where(
        distance <= 1,
        ((a + 2) * distance - a - 3) * distance**2 + 1,
        a * (distance - 1) * (distance - 2) ** 2 * (distance < 2),
    )
    kernel = np.einsum("yp,xq,io->yxiopq", taps, taps, np.eye(channels))
    return (
        Link(Pad(2, 2, 2, 2, "edge")),
        create_product(kernel.reshape(5, 5, channels, -1)),
        Link(PixelShuffle(factor)),
    )


def convert_to_shuffle(link: Transposed) -> Chain:
    """Converts a transposed convolution to a convolution followed by a PixelShuffle."""
    kernel, factor, margins, excess = link.kernel, link.factor, [], []
    for axis in 0, 1:
        size, (before, after) = kernel.shape[axis], link.cropped[2 * axis :][:2]
        # Subpixel p of block q reads pixel q + offset through tap p + before - offset * factor.
        offsets = np.arange(ceil_div(before - size + 1, factor), (before - 1) // factor + 2)
        taps = np.arange(factor) + before - offsets[:, None] * factor
        kernel = np.insert(kernel, size, 0, axis)  # a zero tap for out-of-range indices
        kernel = np.moveaxis(
            kernel.take(np.where((taps >= 0) & (taps < size), taps, size), axis), axis + 1, -1
        )
        growth = size - factor - before - after  # beyond factor times the input
        margins += [-int(offsets[0]), int(offsets[-1]) + ceil_div(growth, factor)]
        excess += [0, -(-growth % factor)]
    bias = np.repeat(link.bias, factor**2) if link.bias.any() else None
    pad, crop = (
        [Link(Pad(top, bottom, left, right))] if top or bottom or left or right else []
        for top, bottom, left, right in (margins, excess)
    )
    shuffle = [Link(PixelShuffle(factor))] if factor > 1 else []
    return *pad, create_product(kernel.reshape(*kernel.shape[:3], -1), bias), *shuffle, *crop


OPERATORS: dict[str, Operator] = {"Resize": _trace_resize, "Upsample": _trace_resize}
