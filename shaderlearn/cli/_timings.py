"""Times a few typical steps, to show what a GPU does."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .. import Conv2D, Dense, Grid, Sequential
from ..layers import Layer

_MIN_SECONDS = 0.5  # each job repeats until one call lasts this long
_PREDICTED_ROWS = 1_000_000


class Job(NamedTuple):
    layers: list[Layer]
    input_shape: tuple[int, ...]
    batch_size: int


_FIELD: list[Layer] = [*[Dense(32, "relu")] * 3, Dense(3)]
JOBS = {
    "2-3-1": Job([Dense(3, "tanh"), Dense(1)], (2,), 4),
    "2-10-8-3": Job([Dense(10, "tanh"), Dense(8, "tanh"), Dense(3)], (2,), 32),
    "2-32-32-32-3": Job(_FIELD, (2,), 4096),
    "784-128-10": Job([Dense(128, "relu"), Dense(10)], (784,), 128),
    "grid, 16-3": Job([Grid(), Dense(16, "relu"), Dense(3)], (2,), 4096),
    "3 convolutions on 32 x 32": Job([*[Conv2D(8, 3, "relu")] * 2, Conv2D(3)], (32, 32, 3), 8),
}


class Timing(NamedTuple):
    name: str
    plan: str
    first_seconds: float  # with compiling
    seconds: float


def run_timings() -> Iterator[Timing]:
    for name, job in JOBS.items():
        yield _time_training(f"a step of {name}, batch {job.batch_size:,}", job)
    model = Sequential(_FIELD, seed=0)
    x = np.random.default_rng(0).random((_PREDICTED_ROWS, 2), np.float32)
    times = _time_repeats(
        lambda count: [model.predict(x) for _ in range(count)], time.perf_counter()
    )
    yield Timing(f"predicting {len(x):,} rows, 2-32-32-32-3", "", *times)


def _time_training(name: str, job: Job) -> Timing:
    model, rng = Sequential(job.layers, "mse", "adam", seed=0), np.random.default_rng(0)
    shapes = job.input_shape, model.build(job.input_shape).state.network.output_shape
    x, y = (rng.random((4 * job.batch_size, *shape), np.float32) for shape in shapes)
    start = time.perf_counter()
    trainer = model.trainer(x, y, job.batch_size)

    def run_steps(count: int) -> object:
        trainer.step(count)
        return model.get_weights()  # which waits for the GPU

    return Timing(name, trainer.plan, *_time_repeats(run_steps, start))


def _time_repeats(repeat: Callable[[int], object], start: float) -> tuple[float, float]:
    """The seconds from `start` to the end of the first repeat, and those of a later repeat."""

    def measure_seconds(count: int) -> float:
        call_start = time.perf_counter()
        repeat(count)
        return time.perf_counter() - call_start

    repeat(1)
    first_seconds, count = time.perf_counter() - start, 1
    repeat(2)  # some drivers compile again for the second step
    while (seconds := measure_seconds(count)) < _MIN_SECONDS:
        count = int(count * min(10, 1.2 * _MIN_SECONDS / seconds)) + 1
    return first_seconds, seconds / count
