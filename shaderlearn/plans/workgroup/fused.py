"""The fused workgroup plan: networks up to about 64 wide, in two dispatches a step.

Each workgroup takes tiles of rows forwards and backwards in shared memory, and keeps its part of
the gradient in registers. The update sums the parts.
"""

from ...counting import ceil_div
from ...gpu import MAX_WORKGROUPS, Device
from ..plan import Workload
from . import row_tiling
from .propagator import (
    MAX_MULTIPLY_ADDS,
    Inputs,
    PartialGradients,
    WorkgroupPropagator,
    get_nominal_rows,
    get_workgroup_profile,
)
from .stepwise import WorkgroupStepwise

_MAX_PARTIAL_BYTES = 64 << 20


def _select_kernel(
    device: Device, workload: Workload, row_count: int
) -> row_tiling.RowChoice | None:
    profile, nominal_rows = get_workgroup_profile(device), get_nominal_rows(workload, row_count)
    return row_tiling.select_row_kernel(
        profile, workload.network, workload.ops, nominal_rows, False
    )


class FusedPropagator(WorkgroupPropagator):
    def __init__(self, device: Device, workload: Workload, max_rows: int) -> None:
        super().__init__(device, workload, max_rows)
        choice, network = _select_kernel(device, workload, max_rows), workload.network
        assert choice
        self._code = code = choice.kernel
        self._kernel = device.get_kernel(
            "fused",
            code.tiling.invocation_count,
            code.count_workspace(False),
            kernel=code,
            **self._get_template_values(),
        )
        max_workgroups = min(MAX_WORKGROUPS, _MAX_PARTIAL_BYTES // (16 * code.dense_texel_count))
        max_tiles = max_workgroups * row_tiling.count_max_tiles(self.profile, code)
        self.micro_batch_rows = min(self.max_rows, max_tiles * code.tiling.tile_rows)
        # It does not depend on the replicas, so the winner of a restart repeats its run exactly.
        self._workgroup_count = row_tiling.count_workgroups(
            self.profile, code, self.micro_batch_rows
        )
        texels = range(network.sparse_texels, network.texels)
        self.partial_gradients = [PartialGradients(texels, 0, self._workgroup_count)]

    @staticmethod
    def is_supported(device: Device, workload: Workload, row_count: int) -> bool:
        return _select_kernel(device, workload, row_count) is not None

    @staticmethod
    def estimate_seconds(device: Device, workload: Workload, row_count: int) -> float:
        profile, choice = get_workgroup_profile(device), _select_kernel(device, workload, row_count)
        assert choice
        return profile.launch_seconds + row_tiling.estimate_seconds(
            profile, choice.kernel, row_count, False
        )

    @property
    def replica_partial_count(self) -> int:
        return self._workgroup_count * self._code.dense_texel_count

    def count_partial_metrics(self, row_count: int) -> int:
        return self._workgroup_count

    def propagate(self, inputs: Inputs, count: int) -> None:
        tile_count = ceil_div(count, self._workgroup_count * self._code.tiling.tile_rows)
        self._kernel.dispatch(
            (self._workgroup_count, self.workload.replica_count),
            inputs | self.buffers | {"partition_count": self._workgroup_count},
            tile_count * self._code.tile_loop_count,
        )


class WorkgroupFused(WorkgroupStepwise):
    name = "workgroup_fused"
    propagator_type = FusedPropagator

    @property
    def max_replica_count(self) -> int:
        if self.workload.network.sparse_texels:
            return 1
        in_textures = self.device.profile.capacity // self.workload.network.texels
        in_buffers = _MAX_PARTIAL_BYTES // (16 * self._propagator.replica_partial_count)
        multiply_adds = self._propagator.micro_batch_rows * self.workload.row_multiply_adds
        return max(1, min(in_textures, in_buffers, MAX_MULTIPLY_ADDS // multiply_adds))
