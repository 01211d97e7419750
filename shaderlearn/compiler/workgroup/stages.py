"""Fuses ops into stages: runs that one invocation computes for a vec4 with no barrier."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from ...layers.layer import count_pixel_groups
from ..accessors import Accessors, Index
from ..ops import Op, OpList


@dataclass(frozen=True, eq=False)
class Stage:
    """Only its first op may have a sum of more than one term."""

    ops: tuple[Op, ...]
    #: The ops whose values a later stage or a weight gradient reads.
    stored: tuple[Op, ...]
    #: The network's output, if this stage computes it for a prediction.
    output: Op | None
    #: The weight gradient of a grid, if this stage computes the `dy` that it scatters.
    lookup: Op | None

    @property
    def head(self) -> Op:
        return self.ops[0]

    @property
    def group_count(self) -> int:
        return count_pixel_groups(self.head.shape)

    @property
    def has_loss(self) -> bool:
        return any(op.macro == "loss" for op in self.ops)

    @property
    def readers(self) -> tuple[Op, ...]:
        return (*self.ops, self.lookup) if self.lookup else self.ops


def get_dense_gradients(ops: OpList) -> list[Op]:
    """The weight gradients that are sums over rows, which excludes that of a grid."""
    return [op for op in ops.weight_gradients if not op.node.layer.is_sparse]


@lru_cache(maxsize=256)
def fuse_stages(ops: OpList) -> tuple[Stage, ...]:
    runs: list[list[Op]] = []
    for op in ops.chain:
        if runs and _can_join(op, runs[-1]):
            runs[-1].append(op)
        else:
            runs.append([op])

    lookup = next((op for op in ops.weight_gradients if op.node.layer.is_sparse), None)
    is_prediction = all(op.macro != "loss" for op in ops.chain)
    required = {source for op in get_dense_gradients(ops) for source in op.operands.values()}
    stages = []
    for run in reversed(runs):
        stage = Stage(
            tuple(run),
            tuple(op for op in run if op in required),
            ops.chain[-1] if is_prediction and ops.chain[-1] in run else None,
            lookup if lookup and lookup.operands["dy"] in run else None,
        )
        required |= {source for op in stage.readers for source in op.operands.values()}
        stages.append(stage)
    return tuple(reversed(stages))


def _can_join(op: Op, run: list[Op]) -> bool:
    head, group_count = run[0], count_pixel_groups(op.shape)
    if op.shape[:-1] != head.shape[:-1] or group_count != count_pixel_groups(head.shape):
        return False
    # With a single group, any read of the same row or pixel finds its value in a register.
    reads_one_pixel = op.macro == "loss" or not op.node.layer.takes_images
    if group_count == 1 and op.term_count <= 1 and reads_one_pixel:
        return True
    return not op.term_count and not any(
        op.operands.get(name) in run for name in op.gathered_operands
    )


class Storage(ABC):
    """Where a kernel keeps the values that pass from one stage to another."""

    @abstractmethod
    def get_element(self, op: Op, group: Index) -> str:
        """The assignable vec4 of the current `row`."""

    def read_value(self, reader: Op, source: Op, group: Index, at: str | None) -> str:
        return self.get_element(source, group)


class StageAccessors(Accessors):
    """Expressions in the variables `row`, `example` and, for images, `pixel`."""

    position = "get_row_position(example)"

    def __init__(self, op: Op, storage: Storage, registers: Mapping[Op, str] | None = None) -> None:
        super().__init__(op.node)
        self._op, self._storage, self._registers = op, storage, registers or {}
        self.input_size, self.output_size = (
            f"ivec2({shape[1]}, {shape[0]})" if len(shape) > 1 else ""
            for shape in (op.node.input_shape, op.node.shape)
        )

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        source = self._op.operands[operand]
        return self._registers.get(source) or self._storage.read_value(self._op, source, group, at)

    def group_in_example(self, group: Index) -> Index:
        if not self._op.is_image:
            return group
        shape = self._op.shape
        return f"(pixel.y * {shape[1]} + pixel.x) * {count_pixel_groups(shape)} + {group}"

    def texel(self, index: Index) -> str:
        if self.node.layer.is_sparse:
            return f"TEXEL(parameters, {index})"
        return f"WEIGHT({index})" if self.node.is_trained else f"TEXEL(constants, {index})"
