"""What the fused and the tiled workgroup plans share: propagate the batch, then update.

A burst of steps reads the front of the ping-pong pair once, and then works in place on the back.
So its later steps rebind nothing, and an interrupt leaves the front as it was.
"""

from functools import partial
from typing import ClassVar

from ...formulas.optimizers import Optimizer, OptimizerVariant
from ...gpu import Device, Replay, Storage, Table
from ..dataset import DeviceDataset
from ..parameters import MAX_STEP, Parameters
from ..plan import Workload
from .grid import GridUpdate
from .plan import HISTORY_LENGTH, WorkgroupPlan
from .propagator import Inputs, WorkgroupPropagator, get_workgroup_profile
from .update import DenseUpdate

_MAX_BURST_STEPS = 256


class WorkgroupStepwise(WorkgroupPlan):
    propagator_type: ClassVar[type[WorkgroupPropagator]]

    def __init__(
        self, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        super().__init__(device, workload, optimizer_variant, batch)
        self._propagator = self.propagator_type(device, workload, batch)
        self._history = Storage(device, 8 * HISTORY_LENGTH)
        network = workload.network
        self._grid = (
            GridUpdate(device, network, optimizer_variant, batch) if network.sparse_texels else None
        )
        self._update = DenseUpdate(self._propagator, optimizer_variant, self._grid)
        #: The table that its last complete burst wrote.
        self._last_written: Table | None = None

    @classmethod
    def is_supported(
        cls, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        profile = device.profile.workgroup
        if not profile or (
            workload.network.sparse_texels and not GridUpdate.is_supported(profile, workload, batch)
        ):
            return False
        return cls.propagator_type.is_supported(device, workload, batch)

    @classmethod
    def estimate_step_seconds(
        cls, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float:
        profile = get_workgroup_profile(device)
        seconds = (
            cls.propagator_type.estimate_seconds(device, workload, batch) + profile.launch_seconds
        )
        if workload.network.sparse_texels:
            seconds += GridUpdate.estimate_seconds(profile, workload, batch)
        return seconds

    def run(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer, step_count: int
    ) -> None:
        is_single = not dataset.is_resident or (self._grid and self._grid.has_visited_levels)
        max_steps = 1 if is_single else _MAX_BURST_STEPS
        for first in range(0, step_count, max_steps):
            self._run_burst(parameters, dataset, optimizer, min(max_steps, step_count - first))

    def _run_burst(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer, step_count: int
    ) -> None:
        front, back, (step, epoch, position, _), _ = parameters.state
        replays = self._get_replay_cache(parameters, dataset, optimizer)
        row_count, batch = dataset.row_count, self.batch_size
        submit_step = partial(self._submit_step, parameters, dataset, optimizer)

        def get_replay(source: Table, count: int) -> Replay:
            key = source, back, count
            if key not in replays:
                replays[key] = self.device.record(partial(submit_step, source, position, count))
            return replays[key]

        # Its buffers hold the weights and a cleared gradient only if it wrote the front last.
        is_current = parameters.last_writer is self and self._last_written is front
        parameters.last_writer, self._last_written = self, None
        count = min(batch, row_count - position)
        parameters.seek_batch(dataset, position, min(count, dataset.window_rows))
        if not is_current:
            inputs = parameters.get_inputs()
            self._propagator.copy_weights(inputs)
            if self._grid:
                self._grid.reset(inputs, back)
        if count > dataset.window_rows:  # rows are uploaded between the dispatches
            submit_step(front, position, count)
        else:
            get_replay(front, count).run()

        set_clock, in_place = parameters.counters_uniform.set, dict[int, Replay]()
        for index in range(1, step_count):
            position += count
            if position == row_count:
                position, epoch = 0, epoch + 1
            count = min(batch, row_count - position)
            replay = in_place.get(count) or in_place.setdefault(count, get_replay(back, count))
            set_clock(min(step, MAX_STEP) + index, epoch & 0xFFFFFFFF, position, 0)
            replay.run()
        parameters.swap(step_count, row_count, batch)
        self._last_written = back

    def _submit_step(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        source: Table,
        start: int,
        count: int,
    ) -> None:
        propagator, grid, target = self._propagator, self._grid, parameters.state.back
        state: Inputs = parameters.get_inputs(source) | (grid.buffers if grid else {})
        for inputs, row_count in propagator.split_batch(parameters, dataset, start, count):
            propagator.propagate(inputs | state, row_count)
        first_count = min(count, propagator.micro_batch_rows, dataset.window_rows)
        state |= optimizer.get_uniforms() | {
            "History": self._history,
            "history_mask": HISTORY_LENGTH - 1,
            "metrics_count": propagator.count_partial_metrics(first_count),
            "row_count": count,
            "is_in_place": source is target,
        }
        self._update.submit(state, target)
