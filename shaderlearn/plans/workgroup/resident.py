"""The resident workgroup plan: one workgroup trains a small model for many steps in a dispatch."""

from collections.abc import Hashable
from functools import partial

from ...counting import ceil_div
from ...formulas.optimizers import Optimizer, OptimizerVariant
from ...gpu import MAX_WORKGROUPS, Device, Replay, Storage, Table, Variable
from ..dataset import DeviceDataset
from ..parameters import Parameters
from ..plan import Workload
from ..texel_info import create_texel_info
from . import row_tiling
from .plan import HISTORY_LENGTH, WorkgroupPlan
from .propagator import get_nominal_rows, get_workgroup_profile

_MAX_BATCH_SIZE = 8192  # such a batch always fits in a window of the dataset
_MAX_DISPATCH_SECONDS = 0.02  # below the GPU watchdog timeout, on much slower GPUs too


def _select_kernel(device: Device, workload: Workload, batch: int) -> row_tiling.RowChoice | None:
    # The kernel loops over tiles, so small ones serve a full batch of any size.
    nominal_rows = get_nominal_rows(workload, batch) if workload.max_batch_size else 64
    profile = get_workgroup_profile(device)
    return row_tiling.select_row_kernel(profile, workload.network, workload.ops, nominal_rows, True)


def _count_step_loops(choice: row_tiling.RowChoice, batch: int) -> int:
    code, tiling = choice.kernel, choice.kernel.tiling
    reduction_loops = tiling.invocation_count // 4 + 2 * tiling.split_count
    return ceil_div(batch, tiling.tile_rows) * code.tile_loop_count + reduction_loops


class WorkgroupResident(WorkgroupPlan):
    name = "workgroup_resident"

    def __init__(
        self, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        super().__init__(device, workload, optimizer_variant, batch)
        choice, profile = _select_kernel(device, workload, batch), get_workgroup_profile(device)
        assert choice
        self._kernel = device.get_kernel(
            "resident",
            choice.kernel.tiling.invocation_count,
            choice.kernel.count_workspace(True),
            kernel=choice.kernel,
            network=workload.network,
            layout=workload.layout,
            ops=workload.ops,
            optimizer_variant=optimizer_variant,
        )
        self._texel_info = Table.from_texels(device, create_texel_info(workload.network))
        self._history, self._step_count = Storage(device, 8 * HISTORY_LENGTH), Variable("i")
        self._step_loop_count = _count_step_loops(choice, batch)
        wave_count = ceil_div(workload.replica_count, profile.multiprocessor_count)
        timely_steps = int(_MAX_DISPATCH_SECONDS / (wave_count * self.step_seconds))
        self._max_steps = max(1, min(profile.loop_budget // self._step_loop_count, timely_steps))

    @staticmethod
    def is_supported(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        if (
            not device.profile.workgroup
            or workload.network.sparse_texels
            or batch > _MAX_BATCH_SIZE
        ):
            return False
        choice = _select_kernel(device, workload, batch)
        return bool(choice and _count_step_loops(choice, batch) <= device.profile.loop_budget)

    @staticmethod
    def estimate_step_seconds(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float:
        choice = _select_kernel(device, workload, batch)
        assert choice
        return row_tiling.estimate_seconds(
            get_workgroup_profile(device), choice.kernel, batch, True
        )

    @property
    def max_replica_count(self) -> int:
        return min(MAX_WORKGROUPS, self.device.profile.capacity // self.workload.network.texels)

    def run(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer, step_count: int
    ) -> None:
        replays: dict[Hashable, Replay] = self._get_replay_cache(parameters, dataset, optimizer)
        dispatch = partial(self._dispatch, parameters, dataset, optimizer)
        while step_count:
            front, _, counters, _ = parameters.state
            start, count = counters.position, min(step_count, self._max_steps)
            end = parameters.seek_batch(
                dataset, start, min(self.batch_size, dataset.row_count - start)
            )
            if not dataset.is_resident:  # a dispatch ends with the rows on the device
                count = min(count, max(1, (end - start) // self.batch_size))
            self._step_count.set(count)
            (replays.get(front) or replays.setdefault(front, self.device.record(dispatch))).run()
            parameters.swap(count, dataset.row_count, self.batch_size)
            step_count -= count

    def _dispatch(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer
    ) -> None:
        inputs = optimizer.get_uniforms() | parameters.get_inputs() | dataset.get_inputs()
        inputs |= {
            "History": self._history,
            "history_mask": HISTORY_LENGTH - 1,
            "texel_info": self._texel_info,
            "step_count": self._step_count,
            "batch_size": self.batch_size,
            "epoch_rows": dataset.row_count,
            "weight_scale": dataset.weight_scale,
        }
        loop_count = self._max_steps * self._step_loop_count
        self._kernel.dispatch(
            (1, self.workload.replica_count), inputs, loop_count, parameters.state.back
        )
