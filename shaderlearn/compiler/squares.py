"""The pixel generator for the library's own passes, where a fragment is a square of 2 x 2 pixels.

The four pixels share their weights and most of their neighbours.
"""

from collections.abc import Collection, Sequence

from . import winograd
from .accessors import Index
from .inline import Inline, Literals
from .ops import Op, OpList
from .pixels import Fragment, Totals
from .symbols import Pixel
from .tiles import TileStyle

_OFFSETS = (0, 0), (1, 0), (0, 1), (1, 1)
_MAX_UNROLLED_TERMS = 4  # with fetched weights


def count_literal_products(ops: OpList) -> int:
    """The multiplications in the source of all passes, if the weights are literals."""
    products = (
        sum(tensor.size for tensor in op.node.layer.get_tensors(op.node.input_shape))
        * (winograd.PRODUCTS_PER_WEIGHT if winograd.is_applicable(op) else len(_OFFSETS))
        for op in ops.chain[1:]
    )
    return round(sum(products))


class Square(Fragment):
    """The statements of shaders/passes/pixels.glsl, for a pass that writes `result`."""

    def __init__(
        self,
        code: Inline,
        stored: Collection[Op],
        result: Op,
        reads_texture: bool,
        style: TileStyle,
    ) -> None:
        super().__init__(code, stored, self._format_fetch)
        self._reads_texture, self._style, size = reads_texture, style, self.size(result)
        self.lines.append(f"ivec2 pixel = get_fragment_pixel(fragment, {size});")

    def compute_square(self, op: Op, groups: Sequence[int]) -> list[str]:
        """The variables that will hold each group at the four pixels from `pixel`, row by row."""
        pixels = [self.shift_pixel(Pixel("pixel"), *offset) for offset in _OFFSETS]
        return self.compute(op, groups, pixels)

    def is_zero_outside(self, op: Op) -> bool:
        return op in self.stored and op.macro != "input"

    def add_terms(self, op: Op, totals: Totals) -> None:
        if isinstance(self.code, Literals):
            if winograd.is_applicable(op) and len(totals) == len(_OFFSETS):
                winograd.add_convolution(self, op, self.code, totals)
            else:
                super().add_terms(op, totals)
        elif op.term_count <= _MAX_UNROLLED_TERMS:
            super().add_terms(op, totals)
        else:
            terms = self._style.get_unrolled_terms(op)
            self.lines += ["{", "int k = 0;", "do {"]
            self.scope(lambda: self.add_term_range(op, totals, terms))
            self.lines += [f"}} while (++k < {op.term_count // len(terms)} + zero);", "}"]

    def _format_fetch(self, op: Op, group: Index, at: str) -> str:
        if op.macro != "input":
            return f"GROUP(squares{op.number}, {group}, {at}, {self.size(op)})"
        if self._reads_texture:
            return f"texelFetch(features, clamp({at}, ivec2(0), size0 - 1), 0)"
        return f"fetch_input_group({group}, {at})"
