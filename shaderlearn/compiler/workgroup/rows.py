"""The row generator: a workgroup takes a tile of rows through a whole network in shared memory.

Each invocation also owns a few 4 x 4 blocks of the weight gradient, which stay in its registers
from tile to tile. The statements are written by shaders/workgroup/rows.glsl.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from ...counting import ceil_div
from ...layers.network import Network
from ..accessors import Index
from ..ops import Op, OpList
from .stages import Stage, StageAccessors, Storage, fuse_stages, get_dense_gradients
from .sums import Sum, count_unit_groups, describe_sum


class RowTiling(NamedTuple):
    invocation_count: int
    tile_rows: int  # a power of two
    #: The most rows and groups of a product that one invocation computes together.
    max_item_size: tuple[int, int] = 1, 1
    #: The most groups of a weight gradient that one invocation computes together.
    max_block_groups: int = 1
    #: Invocations that share the rows of one block of a weight gradient.
    split_count: int = 1
    has_shared_weights: bool = True
    #: Whether all weight gradients share the last phase, for fewer barriers but more memory.
    defers_gradients: bool = True
    unroll_factor: int = 1


class Blocks(NamedTuple):
    """The items of one weight gradient, among those that the invocations own in turn."""

    items: range
    group_count: int  # of an item


class Phase(NamedTuple):
    """The work between two barriers."""

    stage: Stage | None
    gradients: tuple[Op, ...] = ()

    @property
    def readers(self) -> tuple[Op, ...]:
        return self.stage.readers if self.stage else self.gradients


@dataclass(frozen=True)
class SharedRows(Storage):
    offsets: Mapping[Op, int]

    def get_element(self, op: Op, group: Index) -> str:
        return f"ROW_VALUE({self.offsets[op]} + {group})"


@dataclass(frozen=True, eq=False)
class RowKernel:
    network: Network
    ops: OpList
    tiling: RowTiling

    @cached_property
    def phases(self) -> tuple[Phase, ...]:
        return _schedule_phases(self.ops, self.tiling.defers_gradients)

    @property
    def stages(self) -> tuple[Stage, ...]:
        return fuse_stages(self.ops)

    @cached_property
    def storage(self) -> SharedRows:
        return SharedRows(_allocate_values(self.ops, self.tiling.defers_gradients))

    @cached_property
    def row_stride(self) -> int:
        """An odd stride spreads neighbouring rows over the memory banks.

        It also leaves a vec4 after the last value, which a weight gradient reads for its bias.
        """
        ends = (offset + op.group_count for op, offset in self.storage.offsets.items())
        return max(ends, default=0) + 1 | 1

    @property
    def dense_texel_count(self) -> int:
        return self.network.texels - self.network.sparse_texels

    @property
    def values_offset(self) -> int:
        return self.dense_texel_count * self.tiling.has_shared_weights

    def count_workspace(self, is_resident: bool) -> int:
        """The vec4s of shared memory. Sums across invocations reuse those of the values."""
        tiling = self.tiling
        reduction = tiling.invocation_count
        if self.blocks and (is_resident or tiling.split_count > 1):
            reduction += tiling.split_count * self.dense_texel_count
        return self.values_offset + max(tiling.tile_rows * self.row_stride, reduction)

    @cached_property
    def sums(self) -> dict[Op, Sum]:
        heads = (stage.head for stage in self.stages if stage.head.term_count)
        return {
            op: describe_sum(op, self.storage) for op in (*heads, *get_dense_gradients(self.ops))
        }

    @cached_property
    def blocks(self) -> dict[Op, Blocks]:
        gradients, tiling = get_dense_gradients(self.ops), self.tiling
        sizes = [_find_divisor(count_unit_groups(op), tiling.max_block_groups) for op in gradients]
        counts = [
            count_unit_groups(op) // size * op.node.row_stride * tiling.split_count
            for op, size in zip(gradients, sizes, strict=True)
        ]
        return {
            op: Blocks(range(end - count, end), size)
            for op, size, count, end in zip(
                gradients, sizes, counts, accumulate(counts), strict=True
            )
        }

    @property
    def block_item_count(self) -> int:
        return sum(len(blocks.items) for blocks in self.blocks.values())

    @property
    def slot_count(self) -> int:
        """The items of the weight gradient that one invocation owns."""
        return ceil_div(self.block_item_count, self.tiling.invocation_count)

    def get_slots(self, op: Op) -> range:
        """Those in which some invocation owns an item of this weight gradient."""
        items, count = self.blocks[op].items, self.tiling.invocation_count
        return range(items.start // count, ceil_div(items.stop, count))

    def get_item_size(self, stage: Stage) -> tuple[int, int]:
        """The largest (rows, groups) of an item that leaves work for half of the invocations."""
        tiling, rows, groups = self.tiling, 1, 1
        if stage.head.term_count and stage.head.node.is_product:
            capacity = max(1, 2 * tiling.tile_rows * stage.group_count // tiling.invocation_count)
            rows = _find_divisor(tiling.tile_rows, min(capacity, tiling.max_item_size[0]))
            groups = _find_divisor(
                stage.group_count, min(capacity // rows, tiling.max_item_size[1])
            )
        return rows, groups

    def count_items(self, stage: Stage) -> int:
        rows, groups = self.get_item_size(stage)
        return self.tiling.tile_rows // rows * stage.group_count // groups

    @cached_property
    def tile_loop_count(self) -> int:
        """The loop iterations of one invocation for one tile, with each loop's final test."""
        tiling = self.tiling
        count = sum(
            ceil_div(self.count_items(stage), tiling.invocation_count) * (stage.head.term_count + 2)
            for stage in self.stages
        )
        slots = sum(len(self.get_slots(op)) for op in self.blocks)
        return 1 + count + slots * (tiling.tile_rows // tiling.split_count + 1)

    def get_accessors(self, op: Op, registers: Mapping[Op, str]) -> StageAccessors:
        return StageAccessors(op, self.storage, registers)


def _find_divisor(number: int, limit: int) -> int:
    """The largest divisor of `number` that does not exceed `limit`."""
    return max(divisor for divisor in range(1, max(limit, 1) + 1) if number % divisor == 0)


@lru_cache(maxsize=256)
def _schedule_phases(ops: OpList, defers_gradients: bool) -> tuple[Phase, ...]:
    gradients, phases = get_dense_gradients(ops), []
    for stage in fuse_stages(ops):
        phases.append(Phase(stage))
        ready = tuple(op for op in gradients if op.operands["dy"] in stage.ops)
        if ready and not defers_gradients:
            phases.append(Phase(None, ready))
    if gradients and defers_gradients:
        phases.append(Phase(None, tuple(gradients)))
    return tuple(phases)


@lru_cache(maxsize=256)
def _allocate_values(ops: OpList, defers_gradients: bool) -> dict[Op, int]:
    """Each stored value's offset in a row. The memory of a value is reused after its last read."""
    phases = _schedule_phases(ops, defers_gradients)
    last_reads = {
        source: index
        for index, phase in enumerate(phases)
        for op in phase.readers
        for source in op.operands.values()
    }
    offsets: dict[Op, int] = {}
    live: list[Op] = []
    for index, (stage, _) in enumerate(phases):
        live = [op for op in live if last_reads[op] >= index]
        if not stage:
            continue
        replaceable = [op for op in _find_local_operands(stage, live) if last_reads[op] == index]
        for op in stage.stored:
            if replaceable:
                offsets[op] = offsets[replaceable.pop()]
            else:
                offsets[op] = _find_gap(
                    {offsets[other]: other.group_count for other in live}, op.group_count
                )
            live.append(op)
    return offsets


def _find_local_operands(stage: Stage, live: list[Op]) -> Iterator[Op]:
    """Values of which each vec4 is read only by the invocation that then stores the same vec4."""
    mixed = {
        op.operands[name]
        for op in stage.readers
        for name in op.gathered_operands
        if name in op.operands
    }
    return (op for op in live if op not in mixed and op.group_count == stage.group_count)


def _find_gap(sizes: dict[int, int], size: int) -> int:
    """The first offset at which `size` vec4s fit between those that `sizes` lists by offset."""
    end = 0
    for offset in sorted(sizes):
        if offset - end >= size:
            break
        end = offset + sizes[offset]
    return end
