"""A leaky ReLU whose slopes are trained."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import checks
from .layer import Layer, Shape, Tensor, count_pixel_groups


@dataclass(frozen=True)
class PReLU(Layer):
    """x above zero and `slope * x` below, with one slope per channel, initially `init`."""

    init: float = 0.25

    formula = "prelu"

    def __post_init__(self) -> None:
        self._validate_fields(init=partial(checks.validate_number, minimum=-checks.FLOAT32_MAX))

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        return (Tensor("slope", shape[-1:], lambda _, size, __: np.full(size, self.init), (1,)),)

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 1, count_pixel_groups(shape)
