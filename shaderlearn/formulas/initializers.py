"""Weight initializers. Biases are zero, except in sine layers."""

from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from .. import checks


@dataclass(frozen=True)
class Normal(checks.Description):
    """Weights from a normal distribution with mean 0 and standard deviation `std`."""

    std: float = 1.0

    def __post_init__(self) -> None:
        self._validate_fields(std=checks.validate_positive)


@dataclass(frozen=True)
class Constant(checks.Description):
    """All weights equal `value`."""

    value: float = 0.0

    def __post_init__(self) -> None:
        self._validate_fields(value=partial(checks.validate_number, minimum=-checks.FLOAT32_MAX))


@dataclass(frozen=True)
class Siren(checks.Description):
    """The initialization for sine networks (Sitzmann et al., 2020).

    `frequency` scales the frequencies of the network's first layer, for inputs in [-1, 1].
    """

    frequency: float = 15.0

    def __post_init__(self) -> None:
        self._validate_fields(frequency=checks.validate_positive)


Initializer = str | Normal | Constant | Siren

_NAMES = ("auto", "glorot", "he", "lecun", "normal", "siren")
_DEFAULT_BY_ACTIVATION = {
    **dict.fromkeys(("relu", "leaky_relu", "elu", "silu", "gelu", "softplus"), "he"),
    "selu": "lecun",
    "sine": "siren",
}


def validate_argument(name: str, init: object) -> Initializer:
    if isinstance(init, Normal | Constant | Siren):
        return init
    if isinstance(init, Real):
        return Constant(checks.validate_number(name, init, -checks.FLOAT32_MAX))
    return checks.validate_choice(name, init, _NAMES)


def resolve_initializer(init: object, activation: str) -> Initializer:
    """The initializer that `init` denotes in a layer with `activation`."""
    chosen = (
        _DEFAULT_BY_ACTIVATION.get(activation, "glorot")
        if init == "auto"
        else validate_argument("init", init)
    )
    return Normal() if chosen == "normal" else Siren() if chosen == "siren" else chosen


def initialize_kernel(
    init: Initializer, taps: int, rng: np.random.Generator, shape: tuple[int, ...], is_first: bool
) -> np.ndarray:
    """`shape` is (..., inputs, units). A convolution has one such matrix per tap."""
    inputs, units = (taps * size for size in shape[-2:])
    match init:
        case Constant(value):
            return np.full(shape, value)
        case Normal(std):
            return rng.normal(0, std, shape)
        case Siren(frequency):
            bound = frequency / inputs if is_first else np.sqrt(6 / inputs)
            return rng.uniform(-bound, bound, shape)
        case "he":
            variance = 2 / inputs
        case "lecun":
            variance = 1 / inputs
        case _:
            variance = 2 / (inputs + units)
    return np.sqrt(3 * variance) * rng.uniform(-1, 1, shape)


def initialize_bias(
    init: Initializer, rng: np.random.Generator, shape: tuple[int, ...], is_first: bool
) -> np.ndarray:
    return rng.uniform(-np.pi, np.pi, shape) if isinstance(init, Siren) else np.zeros(shape)
