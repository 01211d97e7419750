"""The window's state and user actions. This module does no drawing."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from .. import files, gpu
from ..errors import ContextError, DivergedError
from ..export import get_file_suffix
from ..layers import Layer
from ..model import Sequential
from .presets import NOISE, PRESETS, Preset
from .problem import PlotStyle, Problem, Rows
from .run import TrainingRun, rebuild_model
from .scheduler import StepScheduler
from .setup import Setup, TableFile
from .slice import Slice

_MAX_MEASURE_FRACTION = 0.1  # of the elapsed time


class Playground:
    run: TrainingRun
    preset: Preset | None
    table: TableFile | None
    offered_table: TableFile | None
    scheduler: StepScheduler
    _sample_index: int
    _test_fraction: float | None

    def __init__(self, setup: Setup, context: gpu.Context | None, steps: int | None = None) -> None:
        self._context = context
        self.is_paused = False
        self.message, self.is_warning = "", False
        #: The user's data and model, retained while a preset is selected.
        self.user_setup: Setup | None = None
        #: The latest model trained on the data that the window opened with.
        self.result = setup.model
        self._measured_at = 0.0
        self._activate_setup(
            setup, TrainingRun(setup.model, setup.problem, setup.batch_size, context)
        )
        self._pause_step = None if steps is None else self.run.steps + steps

    def close(self) -> None:
        self.run.close()
        if self.run.source_model is self.result:
            self.result = self.run.model

    def show_message(self, message: str, is_warning: bool = False) -> None:
        self.message, self.is_warning = message, is_warning

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Shows an exception from the block as a warning, so that the window stays open."""
        try:
            yield
        except DivergedError as error:
            self.is_paused = True
            symptom = str(error).split(". ")[0]
            self.show_message(
                f"{symptom}. Lower the learning rate, then press Reset and Run.", True
            )
        except (ValueError, TypeError, OSError, ImportError, ContextError) as error:
            self.show_message(str(error), True)

    def advance_frame(self, elapsed: float, draw_seconds: float) -> float:
        """Runs one frame's training steps, and returns their duration in seconds."""
        if self.is_paused:
            self.scheduler.reset()
            return 0.0
        steps = self.scheduler.schedule_steps(elapsed, draw_seconds)
        if self._pause_step is not None and self.run.steps + steps >= self._pause_step:
            steps = max(0, self._pause_step - self.run.steps)
            self._pause_step = None
            self.is_paused = True
            self.show_message("Training is done.")
        self.scheduler.record_frame(steps, elapsed)
        return self.train_steps(steps) if steps else 0.0

    def train_steps(self, steps: int) -> float:
        start = end = time.perf_counter()
        with self.report_errors():
            self.run.step(steps)
            end = time.perf_counter()
            self.scheduler.record_steps(steps, end - start)
            interval = min(self.run.seconds_to_measure / _MAX_MEASURE_FRACTION, 1.0)
            if self.is_paused or end - self._measured_at > interval:
                self._measured_at = end
                self.run.measure_metrics()
        return end - start

    def toggle_pause(self) -> None:
        self.is_paused = not self.is_paused
        self.show_message("")
        with self.report_errors():
            self.run.measure_metrics()

    def step_once(self) -> None:
        self.is_paused = True
        self.train_steps(1)

    def reset(self) -> None:
        self.show_message("")
        self.run.reset()

    def reinitialize(self) -> None:
        self.show_message("")
        self.run.reinitialize()

    def open_setup(self, setup: Setup) -> None:
        """Switches to another data set and model. On failure the current ones are unchanged."""
        self._activate_setup(setup, self._replace_run(setup.model, setup.problem, setup.batch_size))

    def open_preset(self, name: str) -> None:
        self.open_setup(Setup.from_preset(PRESETS[name], self.run.model.seed))

    def open_file(self, path: Path, target: str | None = None) -> None:
        """If only `target` is invalid, the panel offers the file's other columns."""
        from ..tables import filter_options_for_target, read_column_names

        is_offered = self.offered_table and self.offered_table.path == path and target
        options = (
            filter_options_for_target(target, self.offered_table.options)
            if self.offered_table and is_offered
            else {}
        )
        try:
            setup = Setup.from_file(path, target, self.run.model.seed, options)
        except ValueError as error:
            self.offered_table = TableFile(path, read_column_names(path, options), options)
            raise ValueError(f"{error}. Another column can be chosen under Target.") from None
        self.open_setup(setup)

    def set_layers(self, layers: list[Layer]) -> None:
        run = self.run
        self.run = self._replace_run(rebuild_model(run.model, layers), run.problem, run.batch_size)
        if run.model is self.result:
            self.result = self.run.model

    def set_noise(self, noise: float) -> None:
        self.noise = noise
        self._regenerate_data()

    def resample_data(self) -> None:
        self._sample_index += 1
        self._regenerate_data()

    def set_test_fraction(self, fraction: float) -> None:
        """Resets training, or the test set would contain rows that the model was trained on."""
        self._test_fraction = fraction
        self.run.set_problem(self.run.problem.split_rows(fraction))
        self.reset()

    def add_point(self, x: np.ndarray, y: np.ndarray) -> None:
        self.run.set_problem(self.run.problem.append_rows(Rows(x[None], y[None])))

    def remove_point(self, is_test: bool, row: int) -> None:
        problem = self.run.problem
        rows = problem.test if is_test else problem.train
        assert rows
        rest = rows.take_rows(np.arange(len(rows.x)) != row)
        if is_test:
            self.run.set_problem(replace(problem, test=rest if len(rest.x) else None))
        elif len(rest.x):
            added_count = problem.added_count - (row >= len(rows.x) - problem.added_count)
            self.run.set_problem(replace(problem, train=rest, added_count=added_count))
        else:
            self.show_message("The last training point stays: add another first.", True)

    def save_model(self) -> None:
        content = self._get_exportable_model().__getstate__()
        self.save_files(".safetensors", lambda stem: {f"{stem}.safetensors": content})

    def export_shader(self, target: str) -> None:
        self.save_files(
            get_file_suffix(target),
            partial(self._get_exportable_model().export_files, target, "predict"),
        )

    def save_files(self, file_suffix: str, get_contents: Callable[[str], dict[str, bytes]]) -> None:
        """Writes the files of `get_contents(stem)` in the working directory, under unused names."""
        with self.report_errors():
            stems = (f"shaderlearn-{number}" for number in count(1))
            candidates = (
                get_contents(stem) for stem in stems if not os.path.lexists(stem + file_suffix)
            )
            chosen = next(
                candidate for candidate in candidates if not any(map(os.path.lexists, candidate))
            )
            for name, content in chosen.items():
                files.write_atomically(name, content)
            self.show_message(f"Saved {' and '.join(str(Path(name).resolve()) for name in chosen)}")

    def _get_exportable_model(self) -> Sequential:
        """A table's model includes its preprocessing, and predicts in the table's units."""
        prepared = self.table and self.table.prepared
        return prepared.attach(self.run.model) if prepared else self.run.model

    def _regenerate_data(self) -> None:
        """Regenerates the preset's points. Points added with the mouse are kept."""
        assert self.preset
        run = self.run
        problem = self.preset.create_problem(run.model, self.noise, self._sample_index)
        if self._test_fraction is not None:
            problem = problem.split_rows(self._test_fraction)
        run.set_problem(problem.append_rows(run.problem.added_rows))
        run.style = PlotStyle.from_problem(run.model.state.network, run.problem)
        self.slice.fit_ranges(run.problem, run.style)

    def _replace_run(
        self, model: Sequential, problem: Problem, batch_size: int | None
    ) -> TrainingRun:
        old, new = self.run, TrainingRun(model, problem, batch_size, self._context)
        self.close()
        if not self.preset:
            self.user_setup = Setup(
                old.model, old.problem, old.batch_size, self.scheduler.speed, table=self.table
            )
        self._pause_step, self.scheduler = None, StepScheduler(self.scheduler.speed)
        self.show_message("")
        return new

    def _activate_setup(self, setup: Setup, run: TrainingRun) -> None:
        self.run, self.preset, self.noise = run, setup.preset, NOISE
        self.scheduler, self.slice = StepScheduler(setup.speed), Slice(run.problem, run.style)
        #: The open file, and the file whose columns the panel offers as targets.
        self.table = self.offered_table = setup.table
        #: The class that a click adds, and the index of the output that the plot shows.
        self.selected_class = self.selected_output = 0
        #: The target value that a click adds in a regression.
        self.selected_value = run.style.target_range[1]
        self._sample_index, self._test_fraction = 0, None
        if not setup.preset:
            self.user_setup = setup
