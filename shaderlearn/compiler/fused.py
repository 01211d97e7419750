"""The inline generator's code for the fused plan, whose draws pass values through slots.

A fragment can write at most eight texels, so a row has several fragments, its partitions. All run
the same ops, and each exits once it has its slots. See shaders/passes/fused/.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..counting import ceil_div
from .accessors import Index
from .inline import Fetching
from .ops import Op, OpList, count_live_floats


@dataclass(frozen=True, eq=False)
class RowPass:
    """The ops of one draw, and those among them whose values it stores."""

    ops: tuple[Op, ...]
    stored: tuple[Op, ...]
    partition_slots: int

    @cached_property
    def slots(self) -> list[tuple[Op, int | None]]:
        """Each is a group of an op's value, or with None the metrics of the loss."""
        slots: list[tuple[Op, int | None]] = []
        for op in self.ops:
            slots += [(op, None)] * (op.macro == "loss")
            slots += [(op, group) for group in range(op.group_count * (op in self.stored))]
        return slots

    @property
    def partition_count(self) -> int:
        return ceil_div(len(self.slots), self.partition_slots)

    @property
    def attachment_count(self) -> int:
        return min(len(self.slots), self.partition_slots)

    @property
    def metrics_slot(self) -> int:
        return [group for _, group in self.slots].index(None)

    @cached_property
    def live_floats(self) -> int:
        return count_live_floats(self.ops)


@dataclass(frozen=True)
class SlotFetching(Fetching):
    """The values of `earlier_passes` are fetched from their slots."""

    earlier_passes: tuple[RowPass, ...] = ()

    def value(self, op: Op, group: Index) -> str:
        for index, row_pass in enumerate(self.earlier_passes):
            if op in row_pass.stored:
                return self._fetch_slot(index, f"{row_pass.slots.index((op, 0))} + {group}")
        return super().value(op, group)

    @property
    def metrics(self) -> str:
        return self._fetch_slot(len(self.earlier_passes) - 1, self.earlier_passes[-1].metrics_slot)

    def _fetch_slot(self, pass_index: int, slot: Index) -> str:
        slot_count = self.earlier_passes[pass_index].partition_slots
        return f"SLOT(stored{pass_index}, {slot_count}u, {slot})"


@lru_cache(maxsize=256)
def build_row_passes(ops: OpList, is_split: bool, partition_slots: int) -> tuple[RowPass, ...]:
    """One pass for both directions, or with `is_split` one for each."""
    macros = [op.macro for op in ops.chain]
    if "loss" not in macros:
        return (RowPass(ops.chain, ops.chain[-1:], partition_slots),)
    loss_index = macros.index("loss")
    passes, readers = [], list(ops.weight_gradients)
    for chain in (ops.chain[loss_index:], ops.chain[:loss_index]) if is_split else (ops.chain,):
        operands = {operand for reader in readers for operand in reader.operands.values()}
        passes.append(RowPass(chain, tuple(op for op in chain if op in operands), partition_slots))
        readers += chain
    return tuple(reversed(passes))
