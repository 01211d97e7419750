"""The tiled workgroup plan: any network, as products and convolutions over shared-memory tiles."""

import math

from ...compiler.ops import Op
from ...compiler.workgroup.tiles import Task, TileKernel
from ...counting import ceil_div
from ...gpu import MAX_WORKGROUPS, Device, Storage, WorkgroupProfile
from ..plan import Workload
from . import costs, task_tiling
from .propagator import (
    Inputs,
    PartialGradients,
    WorkgroupPropagator,
    get_nominal_rows,
    get_workgroup_profile,
)
from .stepwise import WorkgroupStepwise

_MAX_KERNELS = 64  # each is compiled for its own shapes
_PREFERRED_VALUE_BYTES = 256 << 20


def _select_kernels(device: Device, workload: Workload, row_count: int) -> tuple[TileKernel, ...]:
    nominal_rows = get_nominal_rows(workload, row_count)
    return task_tiling.select_tile_kernels(
        get_workgroup_profile(device), workload.ops, nominal_rows
    )


def _count_workgroups(profile: WorkgroupProfile, task: Task, example_count: int) -> int:
    return task.count_tiles(example_count) * task_tiling.count_partitions(
        profile, task, example_count
    )


def _count_max_examples(
    profile: WorkgroupProfile, kernels: tuple[TileKernel, ...], limit: int
) -> int:
    """That the buffers and the dispatches can hold. It is 0 if they cannot hold one."""
    tasks = [task for kernel in kernels for task in kernel.tasks]
    outputs = sum(
        task.stage.output.group_count for task in tasks if task.stage and task.stage.output
    )
    example_bytes = 16 * max(kernels[0].storage.size, outputs, 1)
    count = min(limit, profile.max_buffer_bytes // example_bytes)
    count = min(count, ceil_div(_PREFERRED_VALUE_BYTES, example_bytes))

    def can_dispatch(count: int) -> bool:
        partial_count = sum(
            task_tiling.count_partitions(profile, task, count)
            * (task.op.node.end_texel - task.op.node.start_texel)
            for task in tasks
            if not task.stage
        )
        return 16 * partial_count < profile.max_buffer_bytes and all(
            sum(_count_workgroups(profile, task, count) for task in kernel.tasks) <= MAX_WORKGROUPS
            and _count_loops(profile, kernel, count) <= profile.loop_budget
            for kernel in kernels
        )

    while count and not can_dispatch(count):
        count //= 2
    return count


def _count_loops(profile: WorkgroupProfile, kernel: TileKernel, example_count: int) -> int:
    return max(task_tiling.count_loops(profile, task, example_count) for task in kernel.tasks)


class TiledPropagator(WorkgroupPropagator):
    def __init__(self, device: Device, workload: Workload, max_rows: int) -> None:
        super().__init__(device, workload, max_rows)
        self._codes = codes = _select_kernels(device, workload, max_rows)
        self._kernels = [
            device.get_kernel(
                "tiled",
                code.invocation_count,
                code.workspace_size,
                kernel=code,
                **self._get_template_values(),
            )
            for code in codes
        ]
        self.micro_batch_rows = capacity = _count_max_examples(self.profile, codes, self.max_rows)
        self._values = Storage(device, 16 * capacity * codes[0].storage.size)
        self._loop_counts = [_count_loops(self.profile, code, capacity) for code in codes]

        tasks = [task for code in codes for task in code.tasks]
        self._loss_task = next((task for task in tasks if task.stage and task.stage.has_loss), None)
        self._partials: dict[Op, PartialGradients] = {}
        offset = 0
        for task in sorted(
            (task for task in tasks if not task.stage), key=lambda task: task.op.node.start_texel
        ):
            texels = range(task.op.node.start_texel, task.op.node.end_texel)
            partition_count = task_tiling.count_partitions(self.profile, task, capacity)
            self._partials[task.op] = PartialGradients(texels, offset, partition_count)
            offset += partition_count * len(texels)
        self.partial_gradients = list(self._partials.values())

    @staticmethod
    def is_supported(device: Device, workload: Workload, row_count: int) -> bool:
        if workload.replica_count > 1 or len(workload.ops.chain) > 4 * _MAX_KERNELS:
            return False
        profile, kernels = (
            get_workgroup_profile(device),
            _select_kernels(device, workload, row_count),
        )
        weight_bytes = 16 * (workload.network.texels - workload.network.sparse_texels)
        is_small = len(kernels) <= _MAX_KERNELS and weight_bytes <= profile.max_buffer_bytes
        return is_small and _count_max_examples(profile, kernels, 1) > 0

    @staticmethod
    def estimate_seconds(device: Device, workload: Workload, row_count: int) -> float:
        profile, kernels = (
            get_workgroup_profile(device),
            _select_kernels(device, workload, row_count),
        )
        cycles = math.fsum(
            task_tiling.estimate_cycles(profile, task, row_count)
            for kernel in kernels
            for task in kernel.tasks
        )
        return len(kernels) * profile.launch_seconds + cycles * costs.CYCLE_SECONDS

    def count_partial_metrics(self, row_count: int) -> int:
        assert self._loss_task
        return self._loss_task.count_tiles(row_count)

    def propagate(self, inputs: Inputs, count: int) -> None:
        inputs = inputs | self.buffers | {"Inputs": self._values, "Outputs": self._values}
        inputs["example_capacity"] = self.micro_batch_rows
        for code, kernel, loop_count in zip(
            self._codes, self._kernels, self._loop_counts, strict=True
        ):
            ranges, end = [], 0
            for task in code.tasks:
                _, offset, partition_count = self._partials.get(task.op, (None, 0, 1))
                first, end = end, end + task.count_tiles(count) * partition_count
                ranges.append((first, end, partition_count, offset))
            kernel.dispatch((end, 1), inputs | {"tasks": ranges}, loop_count)


class WorkgroupTiled(WorkgroupStepwise):
    name = "workgroup_tiled"
    propagator_type = TiledPropagator
