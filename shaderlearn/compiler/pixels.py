"""The pixel generator: a fully convolutional network as passes in which a fragment is a pixel.

A pass stores one value. What lies between stored values, such as an activation, a padding or a
shuffle, is recomputed where it is read. Sizes are known only at run time.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import product

from ..layers.layer import count_pixel_groups
from . import sizes
from .accessors import ZERO, Accessors, Index
from .inline import Inline, Literals
from .ops import Op, OpList
from .symbols import Pixel, pixel_at

#: The expression for a group of a stored value at a pixel, which may lie outside it.
Fetch = Callable[[Op, Index, str], str]

#: The variables that hold the sums of some groups, at each of some pixels.
Totals = Mapping[Pixel, Mapping[Index, str]]

_MAX_SOURCES = 4  # stored values that one operand depends on: each takes a sampler


class TooLongError(Exception):
    """A fragment would exceed its maximum number of terms."""


def count_channel_groups(op: Op) -> int:
    return count_pixel_groups(op.shape)


@lru_cache(maxsize=256)
def select_stored_ops(ops: OpList) -> tuple[Op, ...]:
    """The input, and then what each pass writes. No sum is taken twice for one group of a pass."""
    readers = Counter(operand for op in ops.chain for operand in op.operands.values())
    stored, costly = {ops.chain[0], ops.chain[-1]}, set[Op]()
    read: dict[Op, set[Op]] = {}  # the stored values that each op is computed from
    for op in ops.chain[1:]:
        read[op] = set()
        for name, operand in op.operands.items():
            is_repeated = op.term_count or name in op.gathered_operands or readers[operand] > 1
            if (operand in costly and is_repeated) or len(read.get(operand, ())) > _MAX_SOURCES:
                stored.add(operand)
            read[op] |= {operand} if operand in stored else read[operand]
        if op.term_count or costly.intersection(op.operands.values()) - stored:
            costly.add(op)
    return tuple(op for op in ops.chain if op in stored)


class Fragment:
    """Statements that compute values at pixels, each once. They expect `ivec2 size0`."""

    def __init__(
        self, code: Inline, stored: Collection[Op], fetch: Fetch, max_terms: int | None = None
    ) -> None:
        self.code, self.stored, self._fetch, self._max_terms = code, stored, fetch, max_terms
        self.lines: list[str] = []
        self._names: dict[object, str] = {}
        self._requested: tuple[Sequence[int], Sequence[Pixel]] = (), ()
        self._accessors: dict[object, Accessors] = {}
        #: The stored groups that it reads.
        self.fetched: dict[tuple[Op, Index], None] = {}
        self.terms = 0

    def take_statements(self) -> str:
        """Returns and clears the statements written since the last call."""
        lines, self.lines = self.lines, []
        return "".join(f"    {line}\n" for line in lines)

    def scope[T](self, caller: Callable[[], T]) -> T:
        """Calls `caller`, then drops the variables that it bound, as the end of a block does."""
        outer_names = dict(self._names)
        result = caller()
        self._names = outer_names
        return result

    def compute(
        self, op: Op, groups: Sequence[int], pixels: Sequence[Pixel] = (Pixel("pixel"),)
    ) -> list[str]:
        """The variables that will hold these groups, each at these pixels."""
        self._requested = groups, pixels
        return [self.value(op, group, pixel) for group in groups for pixel in pixels]

    def size(self, op: Op) -> str:
        components = ", ".join(
            sizes.format_size(op, axis, f"size0.{'xy'[axis]}", "{} / {}") for axis in (0, 1)
        )
        return (
            "size0"
            if components == "size0.x, size0.y"
            else self.bind_variable("ivec2", "size", f"ivec2({components})")
        )

    def value(self, op: Op, group: Index, pixel: Pixel) -> str:
        count = count_channel_groups(op)
        group = int(group) if isinstance(group, int) else str(group) if count > 1 else 0
        if isinstance(group, int) and group >= count:
            return ZERO
        if isinstance(group, str) and isinstance(self.code, Literals):
            # Such weights, and a texture for each group, cannot be indexed at run time.
            *others, last = (self.value(op, index, pixel) for index in range(count))
            choices = "".join(
                f"({group}) == {index} ? {name} : " for index, name in enumerate(others)
            )
            return self.bind_variable("vec4", "chosen", choices + last)
        if (op, group, pixel) not in self._names:
            self._emit_value(op, group, pixel)
        return self._names[op, group, pixel]

    def value_at(self, op: Op, group: Index, at: str, is_inside: bool = False) -> str:
        """Zero outside the image."""
        pixel = self._bind_pixel(at)
        value = self.value(op, group, pixel)
        if is_inside or self.is_zero_outside(op):
            return value
        return self.bind_variable(
            "vec4", "near", f"mask_outside({value}, {pixel}, {self.size(op)})"
        )

    def is_zero_outside(self, op: Op) -> bool:
        return False

    def shift_pixel(self, pixel: Pixel, dx: int, dy: int) -> Pixel:
        return self._bind_pixel(pixel_at(pixel.x + dx, pixel.y + dy))

    def add_terms(self, op: Op, totals: Totals) -> None:
        self.add_term_range(op, totals, range(op.term_count))

    def add_term_range(self, op: Op, totals: Totals, terms: Sequence[Index]) -> None:
        for k, (pixel, groups) in product(terms, totals.items()):
            for group, total in groups.items():
                statement = self.get_accessors(op, pixel).add_term(total, "output", group, k)
                self.lines.append(statement)

    def get_accessors(self, op: Op, pixel: Pixel) -> Accessors:
        # A variable name may be reused after its scope has ended.
        key = op, pixel, pixel.x, pixel.y, self.size(sizes.get_size_operand(op)), self.size(op)
        if key not in self._accessors:
            self._accessors[key] = _PixelAccessors(self, op, pixel)
        return self._accessors[key]

    def _emit_value(self, op: Op, group: Index, pixel: Pixel) -> None:
        if op in self.stored:
            self.fetched[op, group] = None
            name = self._declare(op, group, pixel, self._fetch(op, group, pixel))
            if op.macro == "input":
                self._clear_padding(op, group, name)
            return
        groups: Sequence[Index] = [group]
        pixels: Sequence[Pixel] = [pixel]
        if op.term_count and group in self._requested[0]:  # they share what each term reads
            groups = [index for index in self._requested[0] if index < count_channel_groups(op)]
            pixels = self._requested[1] if pixel in self._requested[1] else pixels
        self.terms += op.term_count * len(groups) * len(pixels)
        if self._max_terms and self.terms > self._max_terms:
            raise TooLongError
        totals = {
            at: {
                index: self._declare(
                    op, index, at, self.get_accessors(op, at).start("output", index)
                )
                for index in groups
            }
            for at in pixels
        }
        self.add_terms(op, totals)
        for names in totals.values():
            for index, name in names.items():
                self._clear_padding(op, index, name)

    def _declare(self, op: Op, group: Index, pixel: str, expression: str) -> str:
        name = self._names[op, group, pixel] = f"h{op.number}_{len(self._names)}"
        self.lines.append(f"vec4 {name} = {expression};")
        return name

    def _clear_padding(self, op: Op, group: Index, name: str) -> None:
        if lanes := op.width % 4:
            if isinstance(group, str):
                self.lines.append(f"{name} = keep_first_lanes({name}, {op.width} - 4 * ({group}));")
            elif group == op.width // 4:
                zero = "0.0" if lanes == 3 else f"vec{4 - lanes}(0.0)"
                self.lines.append(f"{name}.{'xyzw'[lanes:]} = {zero};")

    def _bind_pixel(self, at: str) -> Pixel:
        """It keeps its coordinates, so that a pixel which is reached in two ways has one name."""
        name = at if at.isidentifier() else self.bind_variable("ivec2", "at", at.strip())
        return Pixel(name, (at.x, at.y) if isinstance(at, Pixel) else None)

    def bind_variable(self, glsl_type: str, stem: str, expression: str) -> str:
        if expression not in self._names:
            name = self._names[expression] = f"{stem}{1 + len(self._names)}"
            self.lines.append(f"{glsl_type} {name} = {expression};")
        return self._names[expression]


class _PixelAccessors(Accessors):
    def __init__(self, fragment: Fragment, op: Op, pixel: Pixel) -> None:
        super().__init__(op.node)
        self._fragment, self._code, self._op = fragment, fragment.code, op
        self.is_centred, self.pixel = fragment.code.is_centred, pixel
        self.input_size = fragment.size(sizes.get_size_operand(op))
        self.output_size = fragment.size(op)

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        source = self._op.operands[operand]
        if at is None:
            return self._fragment.value(source, group, self.pixel)
        return self._fragment.value_at(source, group, at, self.node.layer.is_in_bounds)

    def texel(self, index: Index) -> str:
        return self._code.texel(self.node.is_trained, index)

    def weights(self, group: Index, k: Index) -> str:
        if isinstance(self._code, Literals):
            return self._code.weights(self.node, group, k)
        return self._fragment.bind_variable("mat4", "weights", super().weights(group, k))

    def column(self, group: Index, index: Index) -> str:
        if isinstance(self._code, Literals):
            return self._code.column(self.node, group, index)
        return self._fragment.bind_variable("vec4", "column", super().column(group, index))
