"""Clipping to a range."""

from dataclasses import dataclass

from .. import checks
from .layer import Layer


@dataclass(frozen=True)
class Clip(Layer):
    """Clamps each value to [`low`, `high`]. None disables that bound."""

    low: float | None = 0.0
    high: float | None = 1.0

    formula = "clip"

    def __post_init__(self) -> None:
        self._validate_fields(low=_validate_bound, high=_validate_bound)
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"low must not be above high: low={self.low:g}, high={self.high:g}")


def _validate_bound(name: str, value: object) -> float | None:
    return None if value is None else checks.validate_number(name, value, -checks.FLOAT32_MAX)
