"""Dropout."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .. import checks
from .layer import Graph, Layer, Shape


@dataclass(frozen=True)
class Dropout(Layer):
    """In training, zeroes a fraction `rate` of its inputs and scales up the rest."""

    rate: float

    formula = "dropout"
    acts_only_in_training = True
    can_be_last = False

    def __post_init__(self) -> None:
        self._validate_fields(rate=checks.validate_fraction)

    def connect(self, graph: Graph, x: int) -> int:
        return graph.add(self, x) if self.rate else x

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 1, 1

    def fill_constants(self, table: np.ndarray, tensors: Mapping[str, np.ndarray]) -> None:
        table[0, :2] = self.rate, 1 / (1 - self.rate)
