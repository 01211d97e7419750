"""Validated training data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Observations(NamedTuple):
    """Also valid as the engine's `validation_data`."""

    x: np.ndarray
    y: np.ndarray  # class indices, or a column for each output
    weight: np.ndarray | None

    @classmethod
    def concatenate(cls, parts: Sequence[Observations]) -> Observations:
        return cls(
            *map(
                np.concatenate,
                zip(*((part.x, part.y, part.weights) for part in parts), strict=True),
            )
        )

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight

    @property
    def total(self) -> float:
        return len(self.y) if self.weight is None else float(self.weight.sum())

    def take(self, selection: np.ndarray) -> Observations:
        weight = None if self.weight is None else self.weight[selection]
        return Observations(self.x[selection], self.y[selection], weight)
