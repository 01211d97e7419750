"""Tiling of a large image: the window of each value that one tile of the result requires."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product, zip_longest
from typing import NamedTuple

from ..compiler import sizes
from ..compiler.ops import Op, OpList
from ..compiler.pixels import count_channel_groups
from ..counting import ceil_div, round_up
from ..gpu import Device

#: The maximum size of the stored values of one tile.
TILE_BYTES = 1 << 27
_MIN_TILE_SIZE = 16  # below which a tile would be nearly all margin


class Window(NamedTuple):
    """A region of a value. Rows and columns past an edge wrap around."""

    rows: range
    columns: range


def get_corner(op: Op, window: Window) -> tuple[int, int]:
    """The first pixel of the square that the window starts in, as (x, y). The input has none."""
    x, y = window.columns.start % op.shape[1], window.rows.start % op.shape[0]
    return (x, y) if op.macro == "input" else (x - x % 2, y - y % 2)


def get_extent(op: Op, window: Window) -> tuple[int, int]:
    """The rows and columns of pixels that hold the window. No square straddles the far edge."""
    if op.macro == "input":
        return len(window.rows), len(window.columns)
    height, width = map(_round_to_squares, window, op.shape, strict=False)
    return height, width


def _round_to_squares(span: range, size: int) -> int:
    start = span.start % size
    skipped = size % 2 * (start + len(span) > size)  # the rest of the last square
    return min(round_up(start % 2 + len(span) + skipped, 2), round_up(size, 2))


def get_windows(ops: OpList, tile: Window) -> dict[Op, Window]:
    windows = {ops.chain[-1]: tile}
    for op in reversed(ops.chain[1:]):
        for operand in op.operands.values():
            spans = [
                _get_operand_span(op, operand, axis, span) for axis, span in enumerate(windows[op])
            ]
            hulls = map(
                _merge_spans, spans, windows.get(operand, spans), operand.shape, strict=False
            )
            windows[operand] = Window(*hulls)
    return windows


def select_tiling(
    ops: OpList, stored: Sequence[Op], device: Device, has_full_rows: bool
) -> tuple[list[dict[Op, Window]], dict[Op, tuple[int, int]]]:
    """The windows of each tile, and the (height, width) that holds any of a stored value's.

    Those fit in textures and, unless the margins alone are too large, in `TILE_BYTES`.
    """
    shape, counts, max_size = ops.chain[-1].shape[:2], [1, 1], device.profile.max_texture_size
    while True:
        # The axes are independent, so one tile of each row and of each column represents all.
        spans = list(map(_split_evenly, shape, counts, strict=False))
        samples = [
            get_windows(ops, Window(*pair)) for pair in zip_longest(*spans, fillvalue=range(1))
        ]
        extents = {}
        for op in stored:
            heights, widths = zip(*(get_extent(op, sample[op]) for sample in samples), strict=True)
            extents[op] = max(heights), max(widths)
        texels = [math.prod(size) * count_channel_groups(op) for op, size in extents.items()]
        too_long = [axis for axis in (0, 1) if extents.get(ops.chain[0], (0, 0))[axis] > max_size]
        divisible = [
            axis for axis in (0, 1)[: 2 - has_full_rows] if len(spans[axis][0]) > _MIN_TILE_SIZE
        ]
        fits = not too_long and max(texels) < device.profile.capacity
        if not fits and not (too_long[0] in divisible if too_long else divisible):
            raise ValueError(
                "the model needs more of this image at once than the largest texture holds, "
                f"which is {max_size} x {max_size}"
            )
        if fits and (16 * sum(texels) <= TILE_BYTES or not divisible):
            return [get_windows(ops, Window(*pair)) for pair in product(*spans)], extents
        axis = too_long[0] if too_long else max(divisible, key=lambda axis: len(spans[axis][0]))
        counts[axis] += ceil_div(counts[axis], 4)


def _split_evenly(size: int, count: int) -> list[range]:
    length = round_up(ceil_div(size, count), 2)  # whole squares
    return [range(size)[start : start + length] for start in range(0, size, length)]


def _get_operand_span(op: Op, operand: Op, axis: int, span: range) -> range:
    resize, layer, size = sizes.get_resizes(op)[1 - axis], op.node.layer, operand.shape[axis]
    scale = Fraction(resize.over, resize.times)
    before, after = layer.get_receptive_margins(op.node.input_shape, axis)
    start, stop = math.floor(span.start * scale) - before, math.ceil(span.stop * scale) + after
    if span.start < 0 or span.stop > op.shape[axis]:
        # Around the edge, the two values are offset by what the layer adds or drops.
        drift = math.ceil(abs(size - scale * op.shape[axis])) + abs(before) + abs(after)
        return range(start - drift, stop + drift)
    if layer.wraps:
        return range(start, stop)
    return range(min(max(start, 0), size - 1), max(min(stop, size), 1))


def _merge_spans(first: range, second: range, size: int) -> range:
    hull = range(min(first.start, second.start), max(first.stop, second.stop))
    return hull if len(hull) < size else range(size)
