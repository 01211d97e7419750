"""The stopping criteria of a fit."""

from dataclasses import dataclass
from functools import partial

from .. import checks


@dataclass(frozen=True)
class Stopping(checks.Description):
    epochs: int
    patience: int | None = None
    target_loss: float | None = None

    def __post_init__(self) -> None:
        self._validate_fields(epochs=checks.validate_integer)
        if self.patience is not None:
            self._validate_fields(patience=checks.validate_integer)
        if self.target_loss is not None:
            self._validate_fields(
                target_loss=partial(checks.validate_number, minimum=-checks.FLOAT32_MAX)
            )
