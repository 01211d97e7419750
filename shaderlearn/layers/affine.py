"""A trained scale and shift for each channel."""

from dataclasses import dataclass

import numpy as np

from .layer import Layer, Shape, Tensor, count_pixel_groups


@dataclass(frozen=True)
class Affine(Layer):
    """`x * scale + shift`, with a pair for each channel. They start at 1 and 0."""

    formula = "affine"

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        row_stride = 4 * self.get_block_shape(shape)[1]
        return (
            Tensor("scale", shape[-1:], lambda _, size, __: np.ones(size), (1,)),
            Tensor("shift", shape[-1:], lambda _, size, __: np.zeros(size), (1,), row_stride),
        )

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 2, count_pixel_groups(shape)
