"""Optimizers, with the formulas and defaults of torch.optim. They run in shaders/optimizers/."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

from .. import checks
from .schedules import Schedule

#: Each costs a comparison for every parameter texel in every step.
MAX_RATE_GAINS = 4


class RateGain(NamedTuple):
    """A factor on the learning rate of a range of parameter texels."""

    start_texel: int = 0
    end_texel: int = 0
    factor: float = 1.0


class OptimizerVariant(NamedTuple):
    """The settings of an optimizer that are compiled into shaders. The rest are uniforms."""

    formula: str
    moment_count: int
    schedule: str
    clips: bool
    decays: bool
    #: The number of `RateGain`s, if `fit` has calibrated the optimizer to the targets.
    gain_count: int | None = None


@dataclass(frozen=True)
class Optimizer(checks.Description):
    """The parameters common to all optimizers.

    `weight_decay` adds that multiple of each parameter to its gradient. `clip_norm` first scales
    the full gradient down to that L2 norm. `schedule` varies `lr` with the step.
    """

    lr: float = 0.001
    _: KW_ONLY
    weight_decay: float = 0.0
    clip_norm: float | None = None
    schedule: Schedule | None = None

    formula: ClassVar[str]

    def __post_init__(self) -> None:
        self._validate_fields(**{name: _VALIDATORS[name] for name in vars(self)})

    @property
    def moment_count(self) -> int:
        """The number of state values per parameter."""
        return 2

    @property
    def variant(self) -> OptimizerVariant:
        schedule = self.schedule.formula if self.schedule else "constant"
        decays = self.weight_decay > 0 and not isinstance(self, AdamW)
        return OptimizerVariant(
            self.formula, self.moment_count, schedule, self.clip_norm is not None, decays
        )

    def get_uniforms(self) -> dict[str, Any]:
        return vars(self) | (self.schedule.get_uniforms() if self.schedule else {})


@dataclass(frozen=True)
class SGD(Optimizer):
    momentum: float = 0.0
    nesterov: bool = False

    formula = "sgd"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0")

    @property
    def moment_count(self) -> int:
        return 1 if self.momentum else 0


@dataclass(frozen=True)
class Adagrad(Optimizer):
    lr: float = 0.01
    _: KW_ONLY
    lr_decay: float = 0.0
    initial_accumulator_value: float = 0.0
    eps: float = 1e-10

    formula = "adagrad"

    @property
    def moment_count(self) -> int:
        return 1


@dataclass(frozen=True)
class Adadelta(Optimizer):
    lr: float = 1.0
    rho: float = 0.9
    eps: float = 1e-6

    formula = "adadelta"

    def get_uniforms(self) -> dict[str, Any]:
        return super().get_uniforms() | {"update_rate": 1 - self.rho}


@dataclass(frozen=True)
class RMSprop(Optimizer):
    lr: float = 0.01
    alpha: float = 0.99
    eps: float = 1e-8
    _: KW_ONLY
    momentum: float = 0.0

    formula = "rmsprop"

    @property
    def moment_count(self) -> int:
        return 2 if self.momentum else 1

    def get_uniforms(self) -> dict[str, Any]:
        return super().get_uniforms() | {"update_rate": 1 - self.alpha}


@dataclass(frozen=True)
class Adam(Optimizer):
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    formula = "adam"

    def get_uniforms(self) -> dict[str, Any]:
        return super().get_uniforms() | {
            "update_rate": tuple(1 - beta for beta in self.betas),
            "log_betas": tuple(math.log(max(beta, checks.FLOAT32_TINY)) for beta in self.betas),
            "decoupled_decay": 0.0,
        }


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam whose `weight_decay` shrinks the parameters directly."""

    _: KW_ONLY
    weight_decay: float = 0.01

    def get_uniforms(self) -> dict[str, Any]:
        return super().get_uniforms() | {"weight_decay": 0.0, "decoupled_decay": self.weight_decay}


@dataclass(frozen=True)
class Adamax(Adam):
    lr: float = 0.002

    formula = "adamax"


BY_NAME: dict[str, type[Optimizer]] = {
    optimizer_type.__name__.lower(): optimizer_type
    for optimizer_type in (SGD, Adagrad, Adadelta, RMSprop, Adam, AdamW, Adamax)
}


def resolve_optimizer(optimizer: Optimizer | str) -> Optimizer:
    if isinstance(optimizer, Optimizer) and hasattr(optimizer, "formula"):
        return optimizer
    if not isinstance(optimizer, str):
        raise TypeError(f"optimizer must be one such as sl.Adam(0.01), not {optimizer!r}")
    return BY_NAME[checks.validate_choice("optimizer", optimizer, BY_NAME)]()


def _validate_betas(name: str, betas: object) -> tuple[float, ...]:
    if not isinstance(betas, tuple | list) or len(betas) != 2:
        raise TypeError(f"{name} must be a pair of numbers, not {betas!r}")
    return tuple(checks.validate_fraction(name, beta) for beta in betas)


def _validate_schedule(name: str, schedule: object) -> Schedule | None:
    if schedule is None or isinstance(schedule, Schedule):
        return schedule
    raise TypeError(f"{name} must be a CosineDecay or an ExponentialDecay, not {schedule!r}")


_VALIDATORS = {
    "lr": lambda name, lr: checks.validate_number("lr (the learning rate)", lr),
    "clip_norm": lambda name, norm: None if norm is None else checks.validate_positive(name, norm),
    "schedule": _validate_schedule,
    "betas": _validate_betas,
    "eps": checks.validate_positive,
    "nesterov": checks.validate_bool,
    **dict.fromkeys(("momentum", "rho", "alpha"), checks.validate_fraction),
    **dict.fromkeys(
        ("weight_decay", "lr_decay", "initial_accumulator_value"), checks.validate_number
    ),
}
