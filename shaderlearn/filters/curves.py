"""Tone curves: a layer that trains them, and the same curves as plain layers for any export."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..layers import Dense, Layer
from ..layers.layer import Shape, Tensor
from ..layers.network import Arrays

_SEGMENTS = 20
_UNIFORM_KNOTS = np.linspace(0, 1, _SEGMENTS + 1)
#: The knots are denser near black, where curvature is highest.
KNOTS = _UNIFORM_KNOTS * (0.25 + 0.75 * _UNIFORM_KNOTS)


@dataclass(frozen=True)
class Curves(Layer):
    """A piecewise linear curve for each of red, green and blue. Without data its gradient is 1."""

    l2: float = 0.0

    formula = "curves"
    segments: ClassVar[int] = _SEGMENTS

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        def initialize(rng: np.random.Generator, size: Shape, is_first: bool) -> np.ndarray:
            return np.zeros(size)

        return (Tensor("steepness", (_SEGMENTS, *shape), initialize, (4, 1), 0, (0.0, self.l2)),)

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 1, _SEGMENTS

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        return _SEGMENTS, _SEGMENTS

    def count_multiply_adds(self, shape: Shape) -> int:
        return 3 * _SEGMENTS * shape[0]


def build_hinge_layers(
    gradients: np.ndarray, knots: np.ndarray, matrix: np.ndarray, offset: np.ndarray
) -> tuple[list[Layer], Arrays]:
    """Layers and weights for `curves(x) @ matrix + offset`.

    `gradients` has shape (segments, 3), and `knots` (segments + 1, 3).
    """
    gradient_changes = np.diff(gradients, axis=0, prepend=0, append=0)
    hinges = [np.tile(np.eye(3), len(knots)), -knots.ravel()]
    sums = [(gradient_changes[..., None] * matrix).reshape(-1, 3), offset]
    return [Dense(3 * len(knots), "relu"), Dense(3)], [*hinges, *sums]
