"""Divides a fully convolutional network into passes, within the limits of a host."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from ..compiler import sizes
from ..compiler.inline import Literals
from ..compiler.ops import Op, OpList
from ..compiler.pixels import Fragment, TooLongError, count_channel_groups, select_stored_ops
from ..compiler.sizes import Resize
from ..layers import Pad

# Terms of 16 products each, in a fragment that evaluates the whole network for its pixel.
_PREFERRED_MAX_TERMS = 128
_MAX_TERMS = 400  # Above this, GPUs spill registers and take tens of seconds to compile.
_CANVAS_LENGTHS = range(360, 376)  # These cover every remainder of a stride.


class HostLimits(NamedTuple):
    max_passes: int
    max_textures: int  # that one pass reads
    #: Otherwise a pass's channel groups are tiles of one texture.
    has_texture_per_group: bool = False
    #: Whether every texture has the size of the result.
    has_fixed_texture_size: bool = False


@dataclass(frozen=True)
class Pass:
    """Writes the output of one op. Index 0 stands for the source image."""

    index: int
    op: Op
    #: For each channel group, the (pass index, group) pairs that it reads, including the source.
    fetches: tuple[tuple[tuple[int, int], ...], ...] = ()

    @property
    def group_count(self) -> int:
        return count_channel_groups(self.op)

    @property
    def tile_counts(self) -> tuple[int, int]:
        """The columns and rows in which its channel groups tile a texture."""
        row_count = math.ceil(math.sqrt(self.group_count))
        return math.ceil(self.group_count / row_count), row_count

    @property
    def input_indices(self) -> list[int]:
        return sorted({index for group_fetches in self.fetches for index, _ in group_fetches})


class AxisScaling(NamedTuple):
    """output length = scale * input length + border, where strides leave no remainder."""

    scale: Fraction
    border: Fraction
    #: The output pixels lost at the top or left edge. It is negative where pixels are added.
    crop: int

    @property
    def inverse(self) -> Resize:
        """The input length for an output length, for hosts that decide the result's size."""
        numerator, denominator = self.scale.as_integer_ratio()
        return Resize(denominator, -int(self.border * denominator), numerator)


def get_axis_scaling(ops: OpList, axis: int) -> AxisScaling:
    resizes = sizes.get_resizes_since(None, ops.chain[-1], axis)
    scale = math.prod(
        (Fraction(resize.times, resize.over) for resize in resizes), start=Fraction(1)
    )
    length = math.prod(resize.over for resize in resizes)
    border = _apply_resizes(resizes, length) - scale * length
    return AxisScaling(scale, border, int((_measure_pad_asymmetry(ops, axis) - border) / 2))


def _measure_pad_asymmetry(ops: OpList, axis: int) -> Fraction:
    """The output pixels that `Pad` layers add after the image, minus those that they add before."""
    asymmetry, scale, window_margin, op = Fraction(0), Fraction(1), 0, ops.chain[-1]
    while op.macro != "input":
        if isinstance(pad := op.node.layer, Pad):
            before, after = (pad.top, pad.bottom) if axis else (pad.left, pad.right)
            # Padding that the next op's window consumes does not move the image.
            if min(before, after) < 0 or before + after > window_margin:
                asymmetry += scale * (after - before)
        resize = sizes.get_resizes(op)[axis]
        scale *= Fraction(resize.times, resize.over)
        window_margin, op = resize.over - 1 - resize.plus, sizes.get_size_operand(op)
    return asymmetry


class PassPlanner:
    """It caches its plans, because an error message tries every host."""

    def __init__(self, ops: OpList, code: Literals) -> None:
        self.ops, self.code = ops, code
        self._plans: dict[int | None, list[Pass]] = {}

    def select_passes(self, limits: HostLimits) -> list[Pass]:
        """One pass if that is cheap, or else one for each sum. Empty if neither fits the host."""
        allows_single_pass = not limits.has_texture_per_group
        if allows_single_pass and (passes := self._get_plan(_PREFERRED_MAX_TERMS)):
            return passes
        if not self.find_exceeded_limit(limits):
            return self._get_plan(None)
        return self._get_plan(_MAX_TERMS) if allows_single_pass else []

    def find_exceeded_limit(self, limits: HostLimits) -> str | None:
        """Why the host cannot run a pass for each sum, as a phrase about the model."""
        passes = self._get_plan(None)[1:]
        if len(passes) > limits.max_passes:
            return f"takes {len(passes)} passes, where the host has {limits.max_passes}"
        texture_count = max(
            max(map(len, entry.fetches))
            if limits.has_texture_per_group
            else len(entry.input_indices)
            for entry in passes
        )
        if texture_count > limits.max_textures:
            return (
                f"reads {texture_count} textures in one pass, where the host has "
                f"{limits.max_textures}"
            )
        if limits.has_fixed_texture_size and not all(map(self._is_within_canvas, passes)):
            return "has more channels than the host's buffers hold"
        return None

    def _get_plan(self, max_terms: int | None) -> list[Pass]:
        """A single pass of at most `max_terms`, or with None a pass for each sum."""
        if max_terms not in self._plans:
            chain = self.ops.chain
            stored_ops = (chain[0], chain[-1]) if max_terms else select_stored_ops(self.ops)
            self._plans[max_terms] = self._build_passes(stored_ops, max_terms)
        return self._plans[max_terms]

    def _build_passes(self, stored_ops: Sequence[Op], max_terms: int | None) -> list[Pass]:
        """Empty if a fragment would exceed `max_terms`."""
        passes = [Pass(0, stored_ops[0])]
        pass_indices = {op: index for index, op in enumerate(stored_ops)}
        for index, op in enumerate(stored_ops[1:], 1):
            fetches = []
            for group in range(count_channel_groups(op)):
                fragment = Fragment(self.code, stored_ops[:index], lambda *_: "", max_terms)
                try:
                    fragment.compute(op, [group])
                except TooLongError, RecursionError:
                    return []
                pairs = {(pass_indices[source], int(number)) for source, number in fragment.fetched}
                fetches.append(tuple(sorted(pairs | {(0, 0)})))
            passes.append(Pass(index, op, tuple(fetches)))
        return passes

    def _is_within_canvas(self, render_pass: Pass) -> bool:
        for axis in 0, 1:
            resizes = [
                get_axis_scaling(self.ops, axis).inverse,
                *sizes.get_resizes_since(None, render_pass.op, axis),
                Resize(render_pass.tile_counts[axis]),
            ]
            if any(_apply_resizes(resizes, length) > length for length in _CANVAS_LENGTHS):
                return False
        return True


def _apply_resizes(resizes: Iterable[Resize], length: int) -> int:
    return reduce(lambda length, resize: resize(length), resizes, length)
