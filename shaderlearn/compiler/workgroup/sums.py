"""An op's sum as a matrix product: total(m, n) is the sum over s of a term.

    sum                 m                   n       s                   total
    output, gradient    row or pixel        group   term k              vec4
    weight gradient     term k              group   row or pixel        mat4

Each value that a term reads depends on s and on only one of m and n. So an invocation that owns
several totals loads it once for all of them, and a workgroup can stage it in shared memory.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...counting import ceil_div
from ..accessors import Index
from ..ops import Op
from .stages import StageAccessors, Storage


class Load(NamedTuple):
    type: Literal["vec4", "mat4"]
    expression: str
    axis: Literal["m", "n"]

    @property
    def vec4_count(self) -> int:
        return 4 if self.type == "mat4" else 1


@dataclass(frozen=True, eq=False)
class Sum:
    op: Op
    #: Tells its GLSL functions from those of the kernel's other sums.
    name: str
    loads: tuple[Load, ...]
    #: Adds a term, in the variables `load0`, `load1` and so on, to `total`.
    statement: str
    has_merge: bool

    @property
    def is_weight_gradient(self) -> bool:
        return self.op.macro == "weight_gradient"

    @property
    def is_staged(self) -> bool:
        """Whether it is a product, whose loads neighbouring invocations share."""
        return self.is_weight_gradient or any(load.type == "mat4" for load in self.loads)

    @property
    def variables(self) -> dict[str, str]:
        """The GLSL name of each axis."""
        m, s = ("k", "row") if self.is_weight_gradient else ("row", "k")
        return {"m": m, "n": "group", "s": s}


def describe_sum(op: Op, storage: Storage) -> Sum:
    accessors = _SumAccessors(op, storage)
    if accessors.is_weight_gradient:
        term = accessors.call(op.macro, "group", "k")
        name = f"gradient{op.node.start_texel}"
        return Sum(op, name, tuple(accessors.loads), f"total += {term};", False)
    statement = accessors.add_term("total", op.macro, "group", "k")
    has_matrix = any(load.type == "mat4" for load in accessors.loads)
    if has_matrix and statement == "total += load0 * load1;":
        statement = "add_product(total, load0, load1);"
    has_merge = accessors.has(f"{op.macro}_merge")
    return Sum(op, f"op{op.number}", tuple(accessors.loads), statement, has_merge)


def count_unit_groups(op: Op) -> int:
    """The n extent of a weight gradient, whose m extent is the node's row stride."""
    return ceil_div(op.node.units, 4)


class _SumAccessors(StageAccessors):
    """Replaces what a product reads by the names of loads. Other sums read in place."""

    def __init__(self, op: Op, storage: Storage) -> None:
        super().__init__(op, storage)
        self.is_weight_gradient = op.macro == "weight_gradient"
        self.loads: list[Load] = []

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        expression = super().value(operand, group, at)
        if not self.node.is_product:
            return expression
        return self._name_load(Load("vec4", expression, "n" if group == "group" else "m"))

    def weights(self, group: Index, k: Index) -> str:
        expression = super().weights(group, k)
        return (
            self._name_load(Load("mat4", expression, "n")) if self.node.is_product else expression
        )

    def _name_load(self, load: Load) -> str:
        if load not in self.loads:
            self.loads.append(load)
        return f"load{self.loads.index(load)}"
