"""The inline generator: ops one after another within a fragment, each value an array of vec4.

A weight is a register, a fetch or a literal, as the caller asks. The statements are written by
shaders/generators/inline.jinja.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..layers.network import Node
from . import literals
from .accessors import ZERO, Accessors, Index
from .ops import Op

_MIN_LOOP_BLOCKS = 4  # of 4 x 4 weights: fewer are as short without a loop

#: How an op's sums are written. Rotating registers needs no index that is known only at run time.
Loop = Literal["unrolled", "rotated", "indexed"]


@dataclass(frozen=True)
class Inline:
    """Weights are in the arrays `w` and `c`, and all code is straight-line."""

    prefix: str = ""
    is_centred: bool = True
    #: A function of an inout vec4, which keeps a translator from joining a sum into one expression.
    fence: str = ""

    def name(self, op: Op) -> str:
        return f"{self.prefix}h{op.number}"

    def variables(self, op: Op) -> str:
        return f"{self.name(op)}[{op.group_count}]"

    def loop(self, op: Op) -> Loop:
        return "unrolled"

    def create_accessors(self, op: Op) -> Accessors:
        return _InlineAccessors(self, op)

    def value(self, op: Op, group: Index) -> str:
        if isinstance(group, int) and group >= op.group_count:
            return ZERO
        # Mesa 22 can lose a write through a variable index to an array of one.
        return f"{self.name(op)}[{group if op.group_count > 1 else 0}]"

    def texel(self, is_trained: bool, index: Index) -> str:
        return f"{'w' if is_trained else 'c'}[{index}]"


@dataclass(frozen=True)
class Fetching(Inline):
    """Weights come from `fetch_parameter` and `fetch_constant`. Code grows with the width."""

    max_rotated_groups: int = 16  # wider values would not stay in registers anyway

    def loop(self, op: Op) -> Loop:
        # A grid's lookups are all in flight at once, which takes twice the registers of its output.
        group_count = op.group_count * (2 if op.node.layer.is_sparse else 1)
        if max(group_count, op.term_count) > self.max_rotated_groups:
            return "indexed"
        is_long = op.term_count > 1 and op.term_count * op.group_count >= _MIN_LOOP_BLOCKS
        return "rotated" if is_long and op.node.has_weights else "unrolled"

    def create_accessors(self, op: Op) -> Accessors:
        accessors = super().create_accessors(op)
        if op.macro != "output":
            # Or the compiler would keep the forward pass's weights in registers until now.
            accessors.constants["first"] = f"({op.node.start_texel} + {self.prefix}zero)"
        return accessors

    def texel(self, is_trained: bool, index: Index) -> str:
        return f"{self.prefix}fetch_{'parameter' if is_trained else 'constant'}({index})"


@dataclass(frozen=True, eq=False)
class Literals(Inline):
    """Weights are literals. `textures` holds the texels, by whether they are trained."""

    textures: Mapping[bool, np.ndarray] = field(default_factory=dict)
    by_columns: bool = False
    #: The name of a zero mat4 to add to each block of weights. See shaders/export/function.glsl.
    zero_matrix: str = ""

    # Translators take minutes over long arrays.
    def variables(self, op: Op) -> str:
        return ", ".join(self.value(op, group) for group in range(op.group_count))

    def value(self, op: Op, group: Index) -> str:
        return f"{self.name(op)}_{group}"

    def create_accessors(self, op: Op) -> Accessors:
        return _LiteralAccessors(self, op)

    def texel(self, is_trained: bool, index: Index) -> str:
        return literals.format_vector(self.textures[is_trained][int(index)])

    def weights(self, node: Node, group: Index, k: Index) -> str:
        matrix = literals.format_matrix(self.get_block(node, group, k), self.by_columns)
        return f"({matrix} + {self.zero_matrix})" if self.zero_matrix else matrix

    def get_block(self, node: Node, group: Index, k: Index) -> np.ndarray:
        """Texel `k` of four units, with a row for each unit."""
        return self._slice_units(node, group, 4 * int(k), 4)

    def column(self, node: Node, group: Index, index: Index) -> str:
        return literals.format_vector(self._slice_units(node, group, int(index), 1)[:, 0])

    def _slice_units(self, node: Node, group: Index, first: int, count: int) -> np.ndarray:
        table, block = (
            node.get_block(self.textures[node.is_trained]),
            np.zeros((4, count), np.float32),
        )
        values = table[4 * int(group) :, first:][:4, :count]
        block[: len(values)] = values
        return block


class _InlineAccessors(Accessors):
    def __init__(self, code: Inline, op: Op) -> None:
        if len(op.node.input_shape) > 1:
            raise ValueError("the model takes images, so it cannot run as one function of a row")
        super().__init__(op.node)
        self._code, self._op, self.is_centred = code, op, code.is_centred

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        is_rotated = group == "k" and self._code.loop(self._op) == "rotated"
        return self._code.value(self._op.operands[operand], 0 if is_rotated else group)

    def texel(self, index: Index) -> str:
        return self._code.texel(self.node.is_trained, index)


class _LiteralAccessors(_InlineAccessors):
    """The same numbers in fewer characters."""

    _code: Literals

    def weights(self, group: Index, k: Index) -> str:
        return self._code.weights(self.node, group, k)

    def column(self, group: Index, index: Index) -> str:
        return self._code.column(self.node, group, index)
