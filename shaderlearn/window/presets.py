"""Presets: the built-in data sets, each with a suitable model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .. import datasets
from ..formulas.initializers import Normal
from ..formulas.optimizers import SGD, Adam, Optimizer
from ..layers import Dense
from ..model import Sequential
from .problem import Problem

NOISE = 0.03
_TRAIN_ROW_COUNT, _TEST_ROW_COUNT = 320, 120


@dataclass(frozen=True)
class Preset:
    title: str
    generate_data: Callable[..., datasets.Data]
    layers: tuple[Dense, ...]
    optimizer: Optimizer
    #: Steps per second at which training takes a few seconds.
    speed: float
    #: None for a small fixed data set, which has no noise and no test set.
    batch_size: int | None = 32

    @property
    def is_noisy(self) -> bool:
        return self.batch_size is not None

    def create_model(self, seed: int) -> Sequential:
        return Sequential(self.layers, optimizer=self.optimizer, seed=seed)

    def create_problem(
        self, model: Sequential, noise: float = NOISE, sample_index: int = 0
    ) -> Problem:
        """`sample_index` selects an independent random sample."""
        if not self.is_noisy:
            return Problem.from_data(model, *self.generate_data(), title=self.title)
        test = self.generate_data(_TEST_ROW_COUNT, noise=noise, seed=2 * sample_index + 1)
        train = self.generate_data(_TRAIN_ROW_COUNT, noise=noise, seed=2 * sample_index)
        return Problem.from_data(model, *train, test, title=self.title)


def _stack_tanh(*widths: int) -> tuple[Dense, ...]:
    return tuple(Dense(units, "tanh") for units in widths)


def create_spiral_layers(first: int, second: int, output: Dense) -> tuple[Dense, ...]:
    """Layers for spirals. With the default initializer, tanh stalls after half a revolution."""
    return Dense(first, "tanh", init=Normal(2.0)), *_stack_tanh(second), output


_SIGMOID = Dense(1, "sigmoid")

PRESETS = {
    "neuron": Preset(
        "One neuron", datasets.ten_points, (Dense(1, "sigmoid", init=0.001),), SGD(1.0), 30, None
    ),
    "or": Preset("OR", datasets.logical_or, (_SIGMOID,), Adam(0.1), 10, None),
    "xor": Preset("XOR", datasets.xor, (*_stack_tanh(4), _SIGMOID), Adam(0.03), 30, None),
    "blobs": Preset("Blobs", datasets.blobs, (*_stack_tanh(2), _SIGMOID), SGD(0.05), 30),
    "circles": Preset("Circles", datasets.circles, (*_stack_tanh(4), _SIGMOID), Adam(0.02), 30),
    "moons": Preset("Moons", datasets.moons, (*_stack_tanh(6, 4), _SIGMOID), Adam(0.01), 100),
    "spirals": Preset(
        "Two spirals", datasets.spirals, create_spiral_layers(12, 8, _SIGMOID), Adam(0.01), 100
    ),
    "spirals3": Preset(
        "Three spirals",
        partial(datasets.spirals, classes=3),
        create_spiral_layers(10, 8, Dense(3, "softmax")),
        Adam(0.005),
        100,
    ),
    "sine": Preset(
        "Sine squared",
        datasets.sine_squared,
        (*_stack_tanh(8, 8, 8), Dense(1)),
        Adam(0.003),
        100,
    ),
}
