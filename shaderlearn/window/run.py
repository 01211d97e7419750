"""One model training on one problem, with its measurement history."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from .. import checks, gpu
from ..errors import DivergedError
from ..formulas.optimizers import Optimizer
from ..layers import Layer
from ..layers.network import Node
from ..model import Sequential
from ..plans import DeviceDataset, Snapshot
from ..training.divergence import has_diverged
from . import layer_edits
from .problem import PlotStyle, Problem, Rows

_MAX_SCORED_ROWS = 2048
_MAX_MEASUREMENTS = 400
_MAX_WEIGHT = 1e6


class Measurement(NamedTuple):
    """Missing metrics are NaN. Errors are root mean squares, in the targets' original units."""

    step: int
    train_loss: float
    train_accuracy: float
    train_error: float
    test_loss: float = math.nan
    test_accuracy: float = math.nan
    test_error: float = math.nan


class TrainingRun:
    """Moves `model` into `context`, and back to its original context on `close`."""

    #: The snapshot that is restored after divergence.
    _checkpoint: Snapshot

    def __init__(
        self,
        model: Sequential,
        problem: Problem,
        batch_size: int | None,
        context: gpu.Context | None,
    ) -> None:
        self.model = self.source_model = model
        self.problem, self.batch_size = problem, batch_size
        self.style = PlotStyle.from_problem(model.state.network, problem)
        self._original_context, self._context = model.state.context, context
        self.measurements: list[Measurement] = []
        self._measurement_interval = 1  # steps between retained measurements
        self._initialization_count = 0
        # The highest loss caused by manual edits, which does not count as divergence.
        self._edited_loss = -math.inf
        try:
            self._create_trainer()
        except BaseException:
            self.close()
            raise

    @property
    def steps(self) -> int:
        return self.trainer.steps

    def close(self) -> None:
        self.model.state.move_to(self._original_context)
        if self.source_model is not self.model:
            self.source_model.optimizer = self.model.optimizer
            self.source_model.state.initial = self.model.state.initial
            self.source_model.state.restore(self.model.state.sync())

    def step(self, steps: int) -> None:
        """Blocks until the steps finish. On divergence, restores the checkpoint and raises."""
        self.trainer.step(steps)
        with self._measure_after_rollback():
            self.model.state.sync(self._checkpoint)

    def measure_metrics(self) -> None:
        start, state = time.perf_counter(), self.model.state
        measurement = Measurement(
            self.steps,
            *(value for pair in self._scored_samples for value in self._compute_metrics(*pair)),
        )
        loss, baseline = measurement.train_loss, (self.measurements or [measurement])[0].train_loss
        baseline = max(baseline, self._edited_loss)
        if self.steps > self._checkpoint.counters.step and has_diverged(baseline, loss):
            with self._measure_after_rollback():
                state.roll_back(
                    self._checkpoint, f"the loss grew from {baseline:.3g} to {loss:.3g}"
                )
        if loss <= baseline:
            self._checkpoint = state.sync()
        self._record_measurement(measurement)
        self.seconds_to_measure = time.perf_counter() - start

    def reset(self) -> None:
        self.trainer.reset()
        self.measurements, self._checkpoint = [], self.model.state.sync()
        self._edited_loss = -math.inf
        self.measure_metrics()

    def reinitialize(self) -> None:
        """Samples new initial weights, which later resets also restore."""
        self._initialization_count += 1
        rebuilt = rebuild_model(self.model, layer_edits.randomize_initializers(self.model.layers))
        self.model.state.initial = rebuilt.state.sample_weights(self._initialization_count)[0]
        self.reset()

    def get_parameter_block(self, node: Node) -> np.ndarray:
        """A layer's current parameters, with a row per unit."""
        state = self.model.state
        return node.get_block(state.sync().arrays[0] if node.is_trained else state.pack_constants())

    def set_weight(self, node: Node, unit: int, input_index: int, value: float) -> None:
        """Training continues from the edited weights. A reset restores the initial ones."""
        state = self.model.state
        value = checks.validate_number("A weight", value, -_MAX_WEIGHT, _MAX_WEIGHT)
        planes, counters = state.sync()
        edited = Snapshot(planes.copy(), counters)
        node.get_block(edited.arrays[0])[unit, input_index] = value
        state.restore(edited)
        self.accept_model_edit()

    def accept_model_edit(self) -> None:
        """Checkpoints an external change to the model, so that it is never rolled back."""
        self._checkpoint = self.model.state.sync()
        self.measure_metrics()
        self._edited_loss = max(self._edited_loss, self.measurements[-1].train_loss)

    def set_problem(self, problem: Problem) -> None:
        """Replaces the rows with others of the same layout. Training continues."""
        self.trainer.set_data(*problem.train)
        self.problem = problem
        self._upload_samples()

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Keeps the weights. An optimizer of another type restarts the step count at 0."""
        self.model.optimizer = optimizer
        self._checkpoint = self.model.state.sync()
        self.measure_metrics()

    def set_batch_size(self, batch_size: int | None) -> None:
        self.batch_size = batch_size
        self._create_trainer()

    def set_penalties(self, layers: list[Layer]) -> None:
        """Penalties are layer fields, so training continues on a rebuilt model."""
        old, self.model = self.model.state, rebuild_model(self.model, layers)
        new = self.model.state
        new.initial, new.fixed = old.initial, old.fixed
        new.restore(old.sync())
        old.move_to(self._original_context)
        self._create_trainer()

    @contextmanager
    def _measure_after_rollback(self) -> Iterator[None]:
        try:
            yield
        except DivergedError:
            self.measure_metrics()  # of the restored weights
            raise

    def _create_trainer(self) -> None:
        state = self.model.state
        if state.context is not self._context:
            state.move_to(self._context)
        self.trainer = self.model.trainer(*self.problem.train, self.batch_size, shuffle=True)
        self._upload_samples()

    def _upload_samples(self) -> None:
        state, sets = self.model.state, (self.problem.train, self.problem.test)
        samples = [rows.sample_rows(_MAX_SCORED_ROWS) for rows in sets if rows]
        self._scored_samples = [
            (rows, state.create_dataset(state.intake.parse_examples(*rows))) for rows in samples
        ]
        self._checkpoint = state.sync()
        self.measure_metrics()

    def _compute_metrics(self, rows: Rows, dataset: DeviceDataset) -> tuple[float, float, float]:
        state = self.model.state
        loss, accuracy = state.score(dataset)
        if not self.problem.class_names:
            mean_square = loss
            if self.model.loss != "mse":
                mean_square = float(np.mean((state.predict(rows.x) - rows.y.astype(float)) ** 2))
            return loss, math.nan, self.problem.target_scaling[1] * math.sqrt(mean_square)
        if not state.network.loss.is_classification:
            predicted, expected = map(self.style.get_classes, (state.predict(rows.x), rows.y))
            accuracy = float((predicted == expected).mean())
        return loss, min(accuracy, 1.0), math.nan

    def _record_measurement(self, measurement: Measurement) -> None:
        """Appends the newest measurement, and subsamples older ones to bound the history."""
        history = self.measurements
        while history and history[-1].step >= measurement.step:
            history.pop()
        if not history:
            self._measurement_interval = 1
        if len(history) > 1 and history[-1].step - history[-2].step < self._measurement_interval:
            history.pop()
        history.append(measurement)
        if len(history) > _MAX_MEASUREMENTS:
            self._measurement_interval = (
                2 * (measurement.step - history[0].step) // _MAX_MEASUREMENTS + 1
            )
            self.measurements = [*history[:-1:2], measurement]


def rebuild_model(model: Sequential, layers: list[Layer]) -> Sequential:
    """Returns an untrained model with `layers` and the same input preprocessing as `model`."""
    rebuilt = Sequential(layers, model.loss, model.optimizer, seed=model.seed)
    rebuilt.metadata = dict(model.metadata)
    rebuilt.build(model.state.network.inputs).state.copy_columns_from(model.state)
    return rebuilt
