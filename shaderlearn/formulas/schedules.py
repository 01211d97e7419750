"""Learning-rate schedules: a factor on the rate, by the number of steps taken."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from .. import checks


@dataclass(frozen=True)
class CosineDecay(checks.Description):
    """Rises over `warmup` steps, then falls to `final` times the rate at step `steps`."""

    steps: int
    final: float = 0.0
    warmup: int = 0

    formula: ClassVar[str] = "cosine"

    def __post_init__(self) -> None:
        self._validate_fields(
            steps=checks.validate_integer,
            final=checks.validate_fraction,
            warmup=partial(checks.validate_integer, minimum=0),
        )
        if self.warmup >= self.steps:
            raise ValueError(f"warmup ({self.warmup}) must be less than steps ({self.steps})")

    def has_ended(self, steps: int) -> bool:
        return steps >= self.steps

    def get_uniforms(self) -> dict[str, float]:
        return {f"schedule_{name}": value for name, value in vars(self).items()}


@dataclass(frozen=True)
class ExponentialDecay(checks.Description):
    """Multiplies the rate by `factor` over each `every` steps: smoothly, or at their end."""

    factor: float
    every: int = 1
    staircase: bool = False

    formula: ClassVar[str] = "exponential"

    def __post_init__(self) -> None:
        self._validate_fields(
            factor=partial(checks.validate_positive, below=1.0),
            every=checks.validate_integer,
            staircase=checks.validate_bool,
        )

    @property
    def final(self) -> float:
        return 0.0

    def has_ended(self, steps: int) -> bool:
        """Whether the factor has underflowed float32."""
        return steps // self.every * math.log(self.factor) < math.log(checks.FLOAT32_TINY)

    def get_uniforms(self) -> dict[str, float]:
        return {
            "schedule_log_factor": math.log(self.factor),
            "schedule_every": self.every,
            "schedule_staircase": self.staircase,
        }


Schedule = CosineDecay | ExponentialDecay
