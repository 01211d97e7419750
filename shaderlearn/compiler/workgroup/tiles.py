"""The tile generator: any network, as one dispatch for each stage, with values in a buffer.

A dispatch holds one or more tasks, each a range of its workgroups. A weight gradient is a task of
the first dispatch after its operands are ready. The statements are written by
shaders/workgroup/tiled.glsl.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ...counting import ceil_div
from ...layers.layer import count_pixel_groups
from ..accessors import Index
from ..ops import Op, OpList
from .stages import Stage, StageAccessors, Storage, fuse_stages, get_dense_gradients
from .sums import Sum, count_unit_groups, describe_sum


class Tiling(NamedTuple):
    """How a workgroup divides its part of a `Sum`. Pairs are (m, n)."""

    invocations: tuple[int, int]
    #: The totals of one invocation.
    item_size: tuple[int, int] = 1, 1
    #: Invocations that share the terms of the same totals.
    split_count: int = 1
    #: The values of s whose loads are staged in shared memory at once. 0 if none are staged.
    chunk_size: int = 0
    unroll_factor: int = 1
    #: Whether the next chunk is loaded into registers while the present one is summed.
    prefetches: bool = False

    @property
    def tile_size(self) -> tuple[int, int]:
        (m, n), (item_m, item_n) = self.invocations, self.item_size
        return m * item_m, n * item_n

    def get_load_stride(self, axis: str) -> int:
        """From one s to the next in shared memory. It is odd, to spread over the memory banks."""
        return self.tile_size[axis == "n"] | 1

    def get_load_offsets(self, total: Sum) -> list[int]:
        """Of each staged load in shared memory, and then their end."""
        sizes = (load.vec4_count * self.get_load_stride(load.axis) for load in total.loads)
        return list(accumulate((self.chunk_size * size for size in sizes), initial=0))

    def count_workspace(self, total: Sum) -> int:
        """The vec4s of shared memory. The splits exchange their totals where the loads were."""
        total_size = 4 if total.is_weight_gradient else 1
        exchanged = self.split_count * math.prod(self.tile_size) * total_size
        return max(self.get_load_offsets(total)[-1], exchanged * (self.split_count > 1))


class Extents(NamedTuple):
    m: int
    n: int
    s: int


def get_extents(op: Op, example_count: int) -> Extents:
    row_count = example_count * math.prod(op.shape[:-1])
    if op.macro == "weight_gradient":
        return Extents(op.node.row_stride, count_unit_groups(op), row_count)
    return Extents(row_count, count_pixel_groups(op.shape), op.term_count)


class Task(NamedTuple):
    op: Op
    stage: Stage | None  # None for a weight gradient
    sum: Sum | None
    tiling: Tiling

    def get_extents(self, example_count: int) -> Extents:
        return get_extents(self.op, example_count)

    def count_tiles(self, example_count: int) -> int:
        extents, (m, n) = self.get_extents(example_count), self.tiling.tile_size
        return ceil_div(extents.m, m) * ceil_div(extents.n, n)


@dataclass(frozen=True, eq=False)
class BufferValues(Storage):
    """Each value holds all examples, pixel by pixel. `offsets` count the vec4s of one example."""

    offsets: Mapping[Op, int]
    size: int

    def get_element(self, op: Op, group: Index) -> str:
        start = f"{self.offsets[op]} * example_capacity"
        return f"outputs[{start} + row * {count_pixel_groups(op.shape)} + {group}]"

    def read_value(self, reader: Op, source: Op, group: Index, at: str | None) -> str:
        group_count = count_pixel_groups(source.shape)
        # Padding lanes and the bias name groups past the last.
        index = group if group == "group" else f"min({group}, {group_count - 1})"
        pixel = (at or "pixel").strip()
        if source.is_image:
            size = f"ivec2({source.shape[1]}, {source.shape[0]})"
            index = f"get_pixel_index({pixel}, {size}) * {group_count} + {index}"
        if source in self.offsets:
            start = f"{self.offsets[source]} * example_capacity + example * {source.group_count}"
            value = f"inputs[{start} + {index}]"
        else:
            value = f"fetch_row_texel(get_row_at(get_row_position(example)), {index})"
            value = f"keep_first_lanes({value}, {source.width} - 4 * ({group}))"
        return f"mask_outside({value}, {pixel}, {size})" if at else value


@dataclass(frozen=True, eq=False)
class TileKernel:
    tasks: tuple[Task, ...]
    storage: BufferValues
    invocation_count: int

    @cached_property
    def workspace_size(self) -> int:
        sizes = (task.tiling.count_workspace(task.sum) for task in self.tasks if task.sum)
        return max([self.invocation_count, *sizes])

    @property
    def stage(self) -> Stage | None:
        return self.tasks[0].stage

    def get_accessors(self, op: Op, registers: Mapping[Op, str]) -> StageAccessors:
        return StageAccessors(op, self.storage, registers)


def build_tile_kernels(
    ops: OpList, invocation_count: int, choose_tiling: Callable[[Op, Sum | None], Tiling]
) -> tuple[TileKernel, ...]:
    # A stage that only copies the input is left out: its readers read the dataset.
    stages = [stage for stage in fuse_stages(ops) if stage.ops != ops.chain[:1]]
    stored = [op for stage in stages for op in stage.stored]
    *offsets, size = accumulate((op.group_count for op in stored), initial=0)
    storage = BufferValues(dict(zip(stored, offsets, strict=True)), size)

    def create_task(op: Op, stage: Stage | None) -> Task:
        total = describe_sum(op, storage) if op.term_count or not stage else None
        return Task(op, stage, total, choose_tiling(op, total))

    dispatches = [[create_task(stage.head, stage)] for stage in stages] + [[]]
    for op in get_dense_gradients(ops):
        index = next(i for i, stage in enumerate(stages) if op.operands["dy"] in stage.ops)
        dispatches[index + 1].append(create_task(op, None))
    return tuple(
        TileKernel(tuple(tasks), storage, invocation_count) for tasks in dispatches if tasks
    )
