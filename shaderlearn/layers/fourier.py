"""Fourier features: a dense layer of sines that is never trained."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .. import checks
from ..counting import ceil_div
from .activate import connect_activation
from .layer import Graph, Shape, Tensor
from .standardize import Encoding


@dataclass(frozen=True)
class FourierFeatures(Encoding):
    """The sines, then the cosines, of `x @ B` for `n` fixed random frequencies: 2n outputs.

    `scale` is the frequencies' standard deviation, in cycles per unit of input.
    """

    n: int
    scale: float = 1.0

    formula = "dense"
    can_be_last = False
    bias: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._validate_fields(n=checks.validate_integer, scale=checks.validate_positive)

    def connect(self, graph: Graph, x: int) -> int:
        return connect_activation(graph, graph.add(self, x), "sine")

    def get_output_shape(self, shape: Shape) -> Shape:
        return (2 * self.n,)

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        def initialize(rng: np.random.Generator, size: Shape, _: bool) -> np.ndarray:
            return rng.normal(0, 2 * np.pi * self.scale, size)

        return (Tensor("frequencies", (*shape, self.n), initialize),)

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 2 * self.n, ceil_div(shape[0] + 1, 4)

    def fill_constants(self, table: np.ndarray, tensors: Mapping[str, np.ndarray]) -> None:
        inputs = len(tensors["frequencies"])
        table[:, :inputs] = np.tile(tensors["frequencies"].T, (2, 1))
        table[self.n :, inputs] = np.pi / 2  # turns a sine into a cosine

    def count_multiply_adds(self, shape: Shape) -> int:
        return 2 * self.n * (shape[0] + 1)
