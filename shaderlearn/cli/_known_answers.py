"""Known answers that catch the usual ways in which a driver goes wrong without saying so."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import SGD, Adam, ContextError, Conv2D, Dense, Grid, Sequential, Trainer, plans
from ..data.examples import RowLayout

Comparison = tuple[list[float], list[float]]  # actual, expected

# Networks and batches such as people train. Each plan gets the largest that it can take.
_SIZES = [
    ((784, 128, 10), 128),
    ((2, 32, 32, 32, 3), 512),
    ((2, 16, 16, 1), 32),
    ((2, 10, 8, 3), 32),
    ((2, 4, 3), 32),
    ((2, 2), 32),
]


class Outcome(NamedTuple):
    name: str
    seconds: float  # for what runs once, that is nearly all compiling
    error_message: str | None


def run_checks() -> Iterator[Outcome]:
    checks: dict[str, Callable[[], Comparison]] = {
        "one step by hand": _check_step_by_hand,
        **dict(_list_plan_checks()),
        "a grid's scattered gradient": _check_grid,
        "a convolution's step": _check_convolution,
        "Adam's first steps": _check_adam,
        "100,000 steps in long loops": _check_long_loops,
        "a million rows": _check_million_rows,
        "a shuffled epoch meets each row once": _check_shuffle,
        "far from zero": _check_extreme_inputs,
    }
    for name, check in checks.items():
        start, error_message = time.perf_counter(), None
        try:
            actual, expected = check()
            if not np.allclose(actual, expected, rtol=1e-4, atol=1e-5):
                worst = np.nan_to_num(abs(np.subtract(actual, expected)), nan=np.inf).argmax()
                error_message = f"{actual[worst]:g}, not {expected[worst]:g}"
        except ContextError as error:
            error_message = str(error).splitlines()[-1]
        yield Outcome(name, time.perf_counter() - start, error_message)


def _flatten_weights(model: Sequential) -> list[float]:
    return np.concatenate([array.ravel() for array in model.get_weights()]).tolist()


def _check_step_by_hand() -> Comparison:
    model = Sequential([Dense(2, "tanh", bias=False), Dense(1, bias=False)], "euclidean", SGD(0.2))
    model.set_weights([[[1, 0.2], [-3, 1]], [[1], [-1]]])
    model.trainer([[1, 0.1]], [0.5]).step()
    return _flatten_weights(model), [1.023732, 0.165784, -2.997627, 0.996578, 1.022597, -0.989108]


def _list_plan_checks() -> Iterator[tuple[str, Callable[[], Comparison]]]:
    for plan in plans.PLANS:
        for widths, batch in _SIZES:
            model = _create_uniform_network(widths)
            work = plans.Workload(
                model.state.network, RowLayout(widths[0], widths[-1]), "train", 1, batch
            )
            if plan.is_supported(model.state.device, work, model.optimizer.variant, batch):
                name = f"{plan.name} plan, {'-'.join(map(str, widths))}, batch {batch}"
                yield name, partial(_check_uniform_step, model, widths, batch, plan)
                break


def _create_uniform_network(widths: tuple[int, ...]) -> Sequential:
    """Each unit is the mean of its inputs."""
    layers = [Dense(units, "relu", init=1 / inputs) for inputs, units in pairwise(widths)]
    return Sequential(layers, "euclidean", SGD(1, momentum=0.5)).build(widths[0])


def _check_uniform_step(
    model: Sequential, widths: tuple[int, ...], batch: int, plan: type[plans.Plan]
) -> Comparison:
    """A row of all v gives outputs of v. With targets of 0, a gradient is v times a ratio."""
    v = np.linspace(0.1, 1, batch)
    examples = model.intake.parse_examples(
        np.outer(v, np.ones(widths[0])), np.zeros((batch, widths[-1]))
    )
    trainer = Trainer(model.state, examples, batch, shuffle=False, plan=plan)
    trainer.step()
    expected = [widths[-1] * float(np.mean(v**2)) / 2]
    for inputs, units in pairwise(widths):
        ratio = widths[-1] / units
        expected += [1 / inputs - ratio * np.mean(v**2)] * (inputs * units)
        expected += [-ratio * np.mean(v)] * units
    return [trainer.cost, *_flatten_weights(model)], expected


def _check_grid() -> Comparison:
    """Each row adds to its two entries by its nearness. The third entry gets nothing."""
    model = Sequential([Grid(1, 1, 3, 3), Dense(1, bias=False)], "euclidean", SGD(1)).build(1)
    model.set_weights([np.ones((3, 1)), [[2]]])
    model.trainer(np.full(1000, 0.125), np.zeros(1000)).step()
    return _flatten_weights(model), [-2, 0, 1, 0]


def _check_convolution() -> Comparison:
    """On an image of ones, a tap's gradient counts the pixels at which it lies inside."""
    model = Sequential([Conv2D(1, 3, init=0)], "mae", SGD(1))
    model.trainer(np.ones((3, 5, 10, 1)), np.ones((3, 5, 10, 1))).step()
    return _flatten_weights(model), [*np.outer([0.8, 1, 0.8], [0.9, 1, 0.9]).flat, 1]


def _check_adam() -> Comparison:
    """Under a constant gradient, Adam moves by its rate at every step."""
    model = Sequential([Dense(1, init=0)], "mae", Adam(0.5))
    model.trainer([-3], [1000]).step(10)
    return _flatten_weights(model), [-5, 5]


def _check_long_loops() -> Comparison:
    model = Sequential([Dense(1, init=0)], "mae", SGD(1))
    model.trainer(np.zeros(16), np.full(16, 1e6)).step(100_000)
    return _flatten_weights(model), [0, 100_000]


def _check_million_rows() -> Comparison:
    """From zero, every output is a half. Only the last quarter of the rows has label 1."""
    x = np.repeat([0, 1], [750_000, 250_000])
    model = Sequential([Dense(1, "sigmoid", init=0)], optimizer=SGD(1))
    loss = model.fit(x, x, 1, None, verbose=False).loss
    return [*loss, *_flatten_weights(model)], [math.log(2), 0.125, -0.25]


def _check_shuffle() -> Comparison:
    model = Sequential([Dense(1, init=0)], "mae", SGD(1e-9), seed=0)
    return model.fit(np.zeros(1001), np.arange(1001), 2, 7, verbose=False).loss, [500, 500]


def _check_extreme_inputs() -> Comparison:
    model = Sequential([Dense(1, "tanh", init=1), Dense(1, "sigmoid", init=1000)])
    return [model.evaluate([x], [1]) for x in (-45, 45, -1e30)], [1000, 0, 1000]
