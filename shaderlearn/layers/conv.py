"""A convolution over images, and its activation."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from .. import checks
from ..counting import ceil_div
from ..formulas import activations, initializers
from .activate import connect_activation
from .image_layer import ImageLayer, Size2D, to_pair, validate_size_2d
from .layer import Graph, Shape, Tensor, count_pixel_groups, create_kernel_and_bias
from .pad import Pad


@dataclass(frozen=True)
class Conv2D(ImageLayer):
    """As in Keras: the kernel has shape (height, width, inputs, filters).

    `padding` is "same" (zeros), "edge" or "wrap", which keep the size at stride 1; or "valid".
    """

    filters: int
    kernel_size: Size2D = 3
    activation: activations.ActivationLike = "linear"
    _: KW_ONLY
    strides: Size2D = 1
    padding: str = "same"
    bias: bool = True
    init: initializers.Initializer | float = "auto"
    l1: float = 0.0
    l2: float = 0.0

    formula = "conv"

    def __post_init__(self) -> None:
        self._validate_fields(
            filters=checks.validate_integer,
            kernel_size=validate_size_2d,
            activation=activations.validate_argument,
            strides=validate_size_2d,
            padding=partial(checks.validate_choice, choices=("same", "edge", "wrap", "valid")),
            bias=checks.validate_bool,
            init=initializers.validate_argument,
            l1=checks.validate_number,
            l2=checks.validate_number,
        )

    @property
    def window(self) -> tuple[int, int]:
        return to_pair(self.kernel_size)

    @property
    def stride_pair(self) -> tuple[int, int]:
        return to_pair(self.strides)

    @property
    def is_in_bounds(self) -> bool:
        return self.padding == "valid"

    @property
    def unroll_factor(self) -> int:
        return self.window[1] if self.stride_pair == (1, 1) else 1

    def get_padding(self, shape: Shape) -> tuple[int, int, int, int]:
        """The padding at the top, bottom, left and right. An odd pixel goes bottom or right."""
        amounts: list[int] = []
        for size, window, stride in zip(shape, self.window, self.stride_pair, strict=False):
            total = max((ceil_div(size, stride) - 1) * stride + window - size, 0)
            amounts += (0, 0) if self.padding == "valid" else (total // 2, total - total // 2)
        top, bottom, left, right = amounts
        return top, bottom, left, right

    def get_receptive_margins(self, shape: Shape, axis: int) -> tuple[int, int]:
        before = self.get_padding(shape)[2 * axis]
        return before, self.window[axis] - self.stride_pair[axis] - before

    def connect(self, graph: Graph, x: int) -> int:
        layer = self
        if self.padding in ("edge", "wrap"):
            self.validate_input_shape(graph.shapes[x])
            x = Pad(*self.get_padding(graph.shapes[x]), self.padding).connect(graph, x)
            layer = replace(self, padding="valid")
        return connect_activation(graph, graph.add(layer, x), self.activation)

    def get_output_shape(self, shape: Shape) -> Shape:
        top, bottom, left, right = self.get_padding(shape)
        padded = shape[0] + top + bottom, shape[1] + left + right
        axes = zip(padded, self.window, self.stride_pair, strict=True)
        return *((size - window) // stride + 1 for size, window, stride in axes), self.filters

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        tap, row_stride = 4 * count_pixel_groups(shape), 4 * self.get_block_shape(shape)[1]
        kernel_shape, strides = (
            (*self.window, shape[-1], self.filters),
            (self.window[1] * tap, tap, 1, row_stride),
        )
        return create_kernel_and_bias(self, kernel_shape, strides, math.prod(self.window) * tap)

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return self.filters, self.count_terms(shape)[0] + self.bias

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        taps = math.prod(self.window)
        return taps * count_pixel_groups(shape), taps * ceil_div(self.filters, 4)

    def get_term_texel(self, shape: Shape, k: Any) -> Any:
        width, groups = self.window[1], count_pixel_groups(shape)
        return (k // width // groups * width + k % width) * groups + k // width % groups

    def count_multiply_adds(self, shape: Shape) -> int:
        return math.prod((*self.get_output_shape(shape), *self.window, shape[-1]))
