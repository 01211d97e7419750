"""Symbols fold numbers as they are written, and must still mean what the arithmetic says."""

import operator

from hypothesis import given
from hypothesis import strategies as st

from shaderlearn.compiler.symbols import Pixel, pixel_at, symbol

OPERATIONS = st.sampled_from(
    [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, lambda a, b: b - a]
)


@given(st.integers(0, 200), st.lists(st.tuples(OPERATIONS, st.integers(1, 6)), max_size=6))
def test_a_symbol_has_the_value_of_its_arithmetic(k, operations):
    number, written = k, symbol("k")
    for operation, other in operations:
        number, written = operation(number, other), operation(written, other)
    assert eval(str(written).replace("/", "//"), {"k": k}) == number


def test_equal_pixels_have_the_same_text():
    pixel = Pixel("pixel")
    assert pixel_at((pixel.x + 1) * 2 - 1, pixel.y) == pixel_at(pixel.x * 2 + 1, pixel.y + 0)
    assert pixel_at(pixel.x + 2 - 2, pixel.y * 1) == "pixel"
