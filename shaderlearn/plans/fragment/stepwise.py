"""The base of plans that submit one step at a time: propagate the batch, reduce, update."""

from collections.abc import Hashable
from typing import ClassVar, NamedTuple

import numpy as np

from ...formulas.optimizers import Optimizer, OptimizerVariant
from ...gpu import Device, Table, Variable
from ..dataset import DeviceDataset
from ..parameters import Parameters
from ..plan import Plan, Workload
from ..sums import MAX_FAN_IN, BufferPool, Reducer, Terms
from ..texel_info import create_texel_info
from .grid_table import GridTable
from .propagator import Inputs, Propagator, get_max_update_terms

_LOG_ENTRIES = 256


class GradientSource(NamedTuple):
    """How the update pass reads a batch's sums: see shaders/passes/descent/gradient.glsl."""

    template_values: dict[str, Hashable]
    inputs: Inputs
    iteration_count: int
    metrics: Terms


class Stepwise(Plan):
    propagator_type: ClassVar[type[Propagator]]

    def __init__(
        self, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        super().__init__(device, workload, optimizer_variant, batch)
        self._propagator = self.propagator_type(device, workload)
        self._gradient_offsets = Table.from_texels(device, self._build_offset_table())
        self._gradient_reducer, self._metrics_reducer, self._norm_reducer = (
            Reducer(device) for _ in range(3)
        )
        self._pool, self._entry = BufferPool(device), Variable("i")
        has_grid = workload.network.sparse_texels > 0
        self._grid = (
            GridTable(device, workload.network, optimizer_variant, batch) if has_grid else None
        )

    def run(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer, step_count: int
    ) -> None:
        self._run_steps(parameters, dataset, optimizer, step_count, is_logged=False)

    def run_logged(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        period_count: int,
    ) -> np.ndarray:
        fractions = self._get_batch_weights(parameters, dataset, period_count)
        logs = []
        for first in range(0, period_count, _LOG_ENTRIES):
            count = min(period_count - first, _LOG_ENTRIES)
            self._run_steps(parameters, dataset, optimizer, count, is_logged=True)
            logs.append(self._pool.get("log", _LOG_ENTRIES, 1).read(count)[:, :2])
        return fractions[:, None] * np.concatenate(logs)

    def _run_steps(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        step_count: int,
        is_logged: bool,
    ) -> None:
        replays, rows, batch = (
            self._get_replay_cache(parameters, dataset, optimizer),
            dataset.row_count,
            self.batch_size,
        )
        can_replay, set_entry = batch <= dataset.window_rows, self._entry.set
        grid, is_incremental = self._grid, False

        def submit_draws() -> None:
            self._submit_step(parameters, dataset, optimizer, is_logged, is_incremental)

        for step in range(step_count):
            front, back, counters, _ = parameters.state
            set_entry(step)
            if grid:
                is_incremental = grid.begin_step(parameters)
            if can_replay:
                count = min(batch, rows - counters.position)
                parameters.seek_batch(dataset, counters.position, count)
                key = front, count, is_logged, is_incremental
                (
                    replays.get(key) or replays.setdefault(key, self.device.record(submit_draws))
                ).run()
            else:  # rows are uploaded between the draws
                submit_draws()
            parameters.swap(1, rows, batch)
            if grid:
                grid.last_written = back

    def _submit_step(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        is_logged: bool,
        is_incremental: bool,
    ) -> None:
        device, network, start = self.device, self.workload.network, parameters.counters.position
        grid, back, first = self._grid, parameters.state.back, network.sparse_texels
        inputs = optimizer.get_uniforms() | parameters.get_inputs()
        if grid:
            grid.clear_gradient(back, inputs, is_incremental)
        gradient = self._submit_gradient(
            parameters, dataset, start, min(self.batch_size, dataset.row_count - start)
        )
        inputs |= gradient.inputs
        inputs |= {
            "texel_info": self._gradient_offsets,
            "metrics": gradient.metrics,
            "entry": self._entry,
        }
        texels, values = self.workload.replica_count * network.texels, gradient.template_values
        if self.optimizer_variant.clips:
            squares = self._pool.get("squares", texels, 1)
            device.get_program("descent/square", 1, **values).draw(
                squares,
                texels - first,
                inputs,
                iteration_count=gradient.iteration_count,
                first=first,
            )
            if grid:
                grid.write_squares(squares)
            norms = self._norm_reducer.reduce_terms(
                Terms(squares, self.workload.replica_count, network.texels), 1
            )
            inputs = inputs | {"squared_norm": norms.buffer}
        update = device.get_program(
            "descent/update",
            1 + self.optimizer_variant.moment_count,
            optimizer_variant=self.optimizer_variant,
            **values,
        )
        update.draw(
            back,
            texels - first,
            inputs,
            iteration_count=gradient.iteration_count + MAX_FAN_IN,
            first=first,
        )
        if grid:
            grid.update_levels(back, inputs, is_incremental)
        if is_logged:
            log = self._pool.get("log", _LOG_ENTRIES, 1)
            device.get_program("descent/log", 1).draw(
                log, _LOG_ENTRIES, inputs, iteration_count=MAX_FAN_IN
            )

    def _submit_gradient(
        self, parameters: Parameters, dataset: DeviceDataset, start: int, count: int
    ) -> GradientSource:
        metrics = gradient = None
        for inputs, rows in self._propagator.split_batch(parameters, dataset, start, count):
            sums = self._propagator.propagate(inputs, rows)
            assert sums.gradient
            if self._grid and sums.grid_inputs:
                self._grid.scatter_gradient(sums.grid_inputs, inputs["offset"], rows)
            if rows == count:
                metrics = self._metrics_reducer.reduce_terms(sums.metrics, MAX_FAN_IN)
                max_terms = get_max_update_terms(self.device, self.workload.network)
                gradient = self._gradient_reducer.reduce_terms(sums.gradient, max_terms)
            else:
                metrics = self._metrics_reducer.accumulate_terms(sums.metrics, metrics)
                gradient = self._gradient_reducer.accumulate_terms(sums.gradient, gradient)
        assert metrics
        assert gradient
        inputs = {
            "gradient": gradient,
            "segments": gradient.sum_count // self.workload.replica_count,
        }
        return GradientSource({"source": "descent/from_terms"}, inputs, gradient.length, metrics)

    def _build_offset_table(self) -> np.ndarray:
        """See `texel_info` in shaders/passes/descent/texel_info.glsl."""
        network, first = self.workload.network, self.workload.network.sparse_texels
        table = create_texel_info(network)
        table[:, :2] += np.stack(self._propagator.get_gradient_offsets(), axis=1)[first:]
        assert table[:, 0].max() < 2**24, "float32 cannot index this many segments"
        return table
