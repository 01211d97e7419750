"""The resident plan, for few parameters and small batches. One draw runs hundreds of steps."""

import math
from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...compiler.inline import Inline
from ...counting import ceil_div, round_up
from ...formulas.optimizers import Optimizer, OptimizerVariant
from ...gpu import MAX_ATTACHMENTS, Buffer, Device, Replay, Table
from ...layers.network import Network
from ..dataset import DeviceDataset
from ..parameters import Parameters
from ..plan import Periods, Plan, Workload
from ..sums import BufferPool
from .quad_splitting import QUAD_PAIR_SIZE, QUAD_SIZE, QUAD_TARGET_WIDTH
from .staging import count_boundaries, get_staging_capacity, get_staging_offset

#: More would take over two seconds to compile, which would dominate a short fit.
MAX_PARAMETERS = 400

_MAX_DRAW_SECONDS = 0.02  # below the GPU watchdog timeout
_MAX_BATCH_SIZE = 8192  # such a batch always fits in a dataset's window
_MAX_PERIOD_STEPS = 1024  # more would lose precision in a float32 sum
_OVERHEAD_FLOATS = 64  # the log, the shuffle keys and the loop counters
_MAX_CACHED_REPLAYS = 64  # each step count has its own
_MAX_LOG_PARTITIONS = 64


class _Dispatch(NamedTuple):
    """The steps of one draw, and the location of its output. The fields are uniforms."""

    step_count: int
    period_count: int
    period_steps: int
    partition_count: int  # fragments for each replica
    staging: Buffer
    staging_offset: int
    fragment_count: int


def _get_split_factor(
    device: Device, workload: Workload, optimizer_variant: OptimizerVariant
) -> int:
    """The number of fragments that share a batch."""
    # With parallel restarts, the lanes that a quad would add are better used for more replicas.
    needs_lanes = (
        workload.has_parallel_restarts
        and _count_state_partitions(workload.network, optimizer_variant) < 3
    )
    can_split = device.profile.has_quad_sums and workload.max_batch_size != 1
    return QUAD_SIZE if can_split and not needs_lanes else 1


def _count_state_texels(network: Network, optimizer_variant: OptimizerVariant) -> int:
    return ceil_div(1 + sum(map(len, network.indices)) * (1 + optimizer_variant.moment_count), 4)


def _count_state_partitions(network: Network, optimizer_variant: OptimizerVariant) -> int:
    return ceil_div(_count_state_texels(network, optimizer_variant), MAX_ATTACHMENTS)


def _build_state_offsets(network: Network) -> np.ndarray:
    """See `state_offsets` in shaders/passes/unrolled/commit.glsl."""
    offsets = np.full((network.texels, 4), -1, np.float32)
    indices = [network.cost_index, *chain(*network.indices)]
    offsets.flat[indices] = range(len(indices))
    return offsets


def _estimate_wave_seconds(
    device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
) -> float:
    """One step, in as many fragments as run concurrently."""
    row_count = ceil_div(batch, _get_split_factor(device, workload, optimizer_variant))
    multiply_adds = row_count * workload.row_multiply_adds + 10 * workload.network.size + 100
    return multiply_adds * device.profile.multiply_add_seconds


class Resident(Plan):
    name = "resident"

    def __init__(
        self, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        super().__init__(device, workload, optimizer_variant, batch)
        network, split_factor = (
            workload.network,
            _get_split_factor(device, workload, optimizer_variant),
        )
        self._state_texels = _count_state_texels(network, optimizer_variant)
        self._partition_count = round_up(
            _count_state_partitions(network, optimizer_variant), split_factor
        )
        self._loop_program = device.get_program(
            "unrolled/resident",
            MAX_ATTACHMENTS,
            network=network,
            layout=workload.layout,
            ops=workload.ops,
            code=Inline(),
            optimizer_variant=optimizer_variant,
            split_factor=split_factor,
            has_row_loop=(workload.max_batch_size or math.inf) > split_factor,
        )
        self._commit_program = device.get_program(
            "unrolled/commit", 1 + optimizer_variant.moment_count
        )
        self._state_offsets = Table.from_texels(device, _build_state_offsets(network))
        self._pool = BufferPool(device)
        self._step_loops = ceil_div(batch, split_factor) + 2 * ceil_div(network.texels, 32) + 1
        steps_in_time = max(1, int(_MAX_DRAW_SECONDS / self.step_seconds))
        self._max_steps = min(device.profile.loop_budget // self._step_loops, steps_in_time)

    @staticmethod
    def is_supported(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        size = workload.network.size
        if workload.network.sparse_texels:
            return False
        if workload.network.takes_images or size > MAX_PARAMETERS or batch > _MAX_BATCH_SIZE:
            return False
        live_floats = size * (2 + optimizer_variant.moment_count) + workload.ops.live_floats
        return live_floats + _OVERHEAD_FLOATS <= device.profile.registers

    @staticmethod
    def estimate_step_seconds(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float:
        split_factor = _get_split_factor(device, workload, optimizer_variant)
        partition_count = round_up(
            _count_state_partitions(workload.network, optimizer_variant), split_factor
        )
        wave_count = device.profile.count_waves(workload.replica_count * partition_count)
        return wave_count * _estimate_wave_seconds(device, workload, optimizer_variant, batch)

    @property
    def max_replica_count(self) -> int:
        return get_staging_capacity(self.device.profile) // self._partition_count

    def get_periods(self, dataset: DeviceDataset) -> Periods:
        periods = super().get_periods(dataset)
        length = min(periods.epoch_steps, self._max_steps, _MAX_PERIOD_STEPS)
        # With a windowed dataset, a draw may have to end after any step.
        return periods._replace(length=length) if dataset.is_resident else periods

    def run(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer, step_count: int
    ) -> None:
        partition_count = self._partition_count
        fragment_count = round_up(self.workload.replica_count * partition_count, QUAD_PAIR_SIZE)
        offset = get_staging_offset(0, fragment_count // 2)
        staging = self._get_staging(offset + fragment_count)
        replays = self._get_replay_cache(parameters, dataset, optimizer)
        while step_count:
            count = self._seek_batch(parameters, dataset, min(step_count, self._max_steps))
            dispatch = _Dispatch(
                count, count, self._max_steps, partition_count, staging, offset, fragment_count
            )
            self._run_dispatch(dispatch, parameters, dataset, optimizer, replays)
            step_count -= count

    def run_logged(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        period_count: int,
    ) -> np.ndarray:
        periods = self.get_periods(dataset)
        max_periods = min(period_count, self._max_steps // periods.length)
        partitions = self._select_log_partitions(max_periods, periods.length)
        capacity = min(max_periods, self._get_log_capacity(partitions))
        # Later partitions exit earlier, so this many do half of the work.
        leading_fragments = (partitions + self._partition_count) // 4
        draw_count = min(count_boundaries(self.device.profile), ceil_div(period_count, capacity))
        offsets = [get_staging_offset(index, leading_fragments) for index in range(draw_count)]
        staging = self._get_staging(offsets[-1] + partitions)

        replays, logs = self._get_replay_cache(parameters, dataset, optimizer), []
        period = parameters.counters.position // (self.batch_size * periods.length)
        end = period + period_count
        while period < end:
            period_counts = {}
            for offset in offsets:
                if period < end:
                    count = self._seek_batch(parameters, dataset, min(end - period, capacity))
                    step_count = periods.count_steps(period, period + count)
                    dispatch = _Dispatch(
                        step_count, count, periods.length, partitions, staging, offset, partitions
                    )
                    self._run_dispatch(dispatch, parameters, dataset, optimizer, replays)
                    period_counts[offset] = count
                    period += count
            logs += self._read_logs(staging, period_counts, partitions)
        return np.concatenate(logs)

    def _get_staging(self, length: int) -> Buffer:
        return self._pool.get("staging", length, MAX_ATTACHMENTS, QUAD_TARGET_WIDTH)

    def _get_log_capacity(self, partition_count: int) -> int:
        """In periods."""
        return 2 * (partition_count * MAX_ATTACHMENTS - self._state_texels)

    def _select_log_partitions(self, period_count: int, period_steps: int) -> int:
        """A longer log saves draws, but each added fragment runs half the loop on average."""
        profile = self.device.profile
        seconds = _estimate_wave_seconds(
            self.device, self.workload, self.optimizer_variant, self.batch_size
        )
        seconds *= period_steps
        minimum = round_up(self._state_texels // MAX_ATTACHMENTS + 1, QUAD_PAIR_SIZE)

        def estimate_period_seconds(partition_count: int) -> float:
            added_waves = (partition_count - minimum) / 2 / profile.lane_count
            draw_periods = min(period_count, self._get_log_capacity(partition_count))
            shader_seconds = (profile.count_waves(minimum) + added_waves) * seconds
            return shader_seconds + 3 * profile.launch_seconds / draw_periods

        maximum = minimum + min(_MAX_LOG_PARTITIONS, period_count // MAX_ATTACHMENTS)
        return min(range(minimum, maximum + 1, QUAD_PAIR_SIZE), key=estimate_period_seconds)

    def _read_logs(
        self, staging: Buffer, period_counts: dict[int, int], partition_count: int
    ) -> list[np.ndarray]:
        """`period_counts` is keyed by each draw's staging offset."""
        # See shaders/passes/quad_order.glsl.
        order = np.arange(partition_count).reshape(-1, 2, 2, 2).swapaxes(1, 2).ravel()
        indices = np.add.outer(list(period_counts), order)
        end = max(period_counts) + partition_count
        texels = staging.read_attachments(end, MAX_ATTACHMENTS, indices)
        logs = texels.reshape(len(period_counts), -1, 2)[:, 2 * self._state_texels :]
        return [log[:count][::-1] for log, count in zip(logs, period_counts.values(), strict=True)]

    def _seek_batch(self, parameters: Parameters, dataset: DeviceDataset, step_count: int) -> int:
        """Returns `step_count`, limited to the batches in the dataset's window."""
        start = parameters.state.counters.position
        end = parameters.seek_batch(dataset, start, min(self.batch_size, dataset.row_count - start))
        if dataset.is_resident:
            return step_count
        return min(step_count, max(1, (end - start) // self.batch_size))

    def _run_dispatch(
        self,
        dispatch: _Dispatch,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        replays: dict[Hashable, Replay],
    ) -> None:
        key = dispatch, parameters.state.front
        replay = replays.get(key)
        if replay is None:
            if len(replays) >= _MAX_CACHED_REPLAYS:
                replays.clear()
            replay = replays[key] = self.device.record(
                lambda: self._submit_draws(dispatch, parameters, dataset, optimizer)
            )
        replay.run()
        parameters.swap(dispatch.step_count, dataset.row_count, self.batch_size)

    def _submit_draws(
        self,
        dispatch: _Dispatch,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
    ) -> None:
        network = self.workload.network
        inputs = optimizer.get_uniforms() | parameters.get_inputs() | dataset.get_inputs()
        inputs |= dispatch._asdict() | {
            "batch_size": self.batch_size,
            "epoch_rows": dataset.row_count,
            "weight_scale": dataset.weight_scale,
            "state_offsets": self._state_offsets,
            "parameter_count": sum(map(len, network.indices)),
        }
        self._loop_program.draw(
            dispatch.staging,
            dispatch.fragment_count,
            inputs,
            iteration_count=dispatch.step_count * self._step_loops,
            first=dispatch.staging_offset,
        )
        texel_count = self.workload.replica_count * network.texels
        self._commit_program.draw(parameters.state.back, texel_count, inputs)
