"""Symbolic integers, which are known only at run time, with constant folding."""


class Symbol(str):
    """A GLSL expression of type int, `base * factor + offset`.

    Constants are folded into `factor` and `offset`, so equal indices have the same text.
    Division requires a non-negative dividend.
    """

    base: str
    factor: int
    offset: int

    def __new__(cls, base: str, factor: int = 1, offset: int = 0) -> Symbol:
        text = base + f" * {factor}" * (factor != 1)
        text += f" {'+' if offset > 0 else '-'} {abs(offset)}" * (offset != 0)
        instance = super().__new__(cls, base if text == base else f"({text})")
        instance.base, instance.factor, instance.offset = base, factor, offset
        return instance

    def __add__(self, other: Index) -> Symbol:
        if isinstance(other, int):
            return Symbol(self.base, self.factor, self.offset + other)
        return Symbol(f"({self} + {other})")

    def __mul__(self, other: Index) -> Symbol:  # type: ignore[override]
        if isinstance(other, int):
            return Symbol(self.base, self.factor * other, self.offset * other)
        return Symbol(f"({self} * {other})")

    def __sub__(self, other: Index) -> Symbol:
        return self + -other if isinstance(other, int) else Symbol(f"({self} - {other})")

    def __radd__(self, other: int) -> Symbol:
        return self + other if isinstance(other, int) else NotImplemented

    def __rsub__(self, other: int) -> Symbol:
        return self * -1 + other

    def __rmul__(self, other: int) -> Symbol:  # type: ignore[override]
        return self * other

    def __floordiv__(self, other: int) -> Symbol:
        if self.factor % other:
            return Symbol(f"({self} / {other})")
        return Symbol(self.base, self.factor // other, self.offset // other)

    def __mod__(self, other: int) -> Index:  # type: ignore[override]
        return Symbol(f"({self} % {other})") if self.factor % other else self.offset % other


#: A number if it is known at code generation, and otherwise a GLSL expression.
Index = int | str


def symbol(index: Index) -> int | Symbol:
    if isinstance(index, int | Symbol):
        return index
    return Symbol(index if index.isidentifier() else f"({index})")


class Pixel(str):
    """A GLSL expression of type ivec2, whose coordinates are symbols."""

    x: Symbol
    y: Symbol

    def __new__(cls, text: str, coordinates: tuple[Symbol, Symbol] | None = None) -> Pixel:
        instance = super().__new__(cls, text)
        instance.x, instance.y = coordinates or (Symbol(f"{text}.x"), Symbol(f"{text}.y"))
        return instance


def pixel_at(x: Symbol, y: Symbol) -> Pixel:
    name = x.removesuffix(".x")
    return Pixel(name if y == f"{name}.y" else f"ivec2({x}, {y})", (x, y))
