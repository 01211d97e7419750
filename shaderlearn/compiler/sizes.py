"""How the size of each value of a fully convolutional network follows from the image's.

Sizes are (width, height), as in GLSL.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from .ops import Op

Size = tuple[int, int]

_LARGE_SIZE = 10**12  # a side on which padding and rounding are negligible
_MAX_STRIDE = 10**4


class Resize(NamedTuple):
    """A side of n pixels becomes (times * n + plus) // over."""

    times: int = 1
    plus: int = 0
    over: int = 1

    @classmethod
    def fit(cls, side: Callable[[int], int]) -> Resize:
        scale = Fraction(side(_LARGE_SIZE), _LARGE_SIZE).limit_denominator(_MAX_STRIDE)
        times, over = scale.as_integer_ratio()
        plus = max(over * side(n) - times * n for n in range(_LARGE_SIZE, _LARGE_SIZE + over))
        return cls(times, plus, over)

    def __call__(self, side: int) -> int:
        return (self.times * side + self.plus) // self.over

    def format_glsl(self, side: str, quotient: str) -> str:
        """In a language where `quotient` formats a division that rounds down."""
        if self.times != 1:
            side = f"{side} * {self.times}"
        if self.plus:
            side = f"({side} {'+' if self.plus > 0 else '-'} {abs(self.plus)})"
        return side if self.over == 1 else quotient.format(side, self.over)


def get_size_operand(op: Op) -> Op:
    """The operand that determines the size of `op`."""
    return next(iter(op.operands.values()))


def get_output_size(op: Op, size: Size) -> Size:
    """For an operand of that size. The layer raises ValueError for an invalid one."""
    height, width, _ = op.node.layer.get_output_shape(
        (size[1], size[0], get_size_operand(op).width)
    )
    return width, height


@lru_cache(maxsize=4096)
def get_resizes(op: Op) -> tuple[Resize, Resize]:
    """Horizontally and vertically."""
    across = Resize.fit(lambda side: get_output_size(op, (side, side))[0])
    return across, Resize.fit(lambda side: get_output_size(op, (side, side))[1])


def get_resizes_since(start: Op | None, op: Op, axis: int) -> list[Resize]:
    """The resizes of `axis` after `start`, or after the input, merged where rounding allows."""
    chain = []
    while op is not start and op.macro != "input":
        chain.append(get_resizes(op)[axis])
        op = get_size_operand(op)
    merged = [Resize()]
    for later in reversed(chain):
        times, plus, over = merged[-1]
        if over > 1 and later.times > 1:
            merged.append(later)
            continue
        times, plus, over = (
            times * later.times,
            plus * later.times + later.plus * over,
            over * later.over,
        )
        common = math.gcd(times, over)
        merged[-1] = Resize(times // common, plus // common, over // common)
    return merged


@lru_cache(maxsize=4096)
def format_size(op: Op, axis: int, side: str, quotient: str) -> str:
    """A side of the value, from that of the input."""
    for resize in get_resizes_since(None, op, axis):
        side = resize.format_glsl(side, quotient)
    return side
