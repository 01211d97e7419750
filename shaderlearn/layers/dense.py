"""A matrix product with a bias, and its activation."""

from dataclasses import KW_ONLY, dataclass

from .. import checks
from ..counting import ceil_div
from ..formulas import activations, initializers
from .activate import connect_activation
from .layer import Graph, RowLayer, Shape, Tensor, create_kernel_and_bias


@dataclass(frozen=True)
class Dense(RowLayer):
    """`activation(x @ W + b)`.

    Training also minimises `l1 * sum(|W|) + l2 * sum(W ** 2)`; reported losses leave that out.
    """

    units: int
    activation: activations.ActivationLike = "linear"
    _: KW_ONLY
    bias: bool = True
    init: initializers.Initializer | float = "auto"
    l1: float = 0.0
    l2: float = 0.0

    formula = "dense"

    def __post_init__(self) -> None:
        self._validate_fields(
            units=checks.validate_integer,
            activation=activations.validate_argument,
            bias=checks.validate_bool,
            init=initializers.validate_argument,
            l1=checks.validate_number,
            l2=checks.validate_number,
        )

    def connect(self, graph: Graph, x: int) -> int:
        return connect_activation(graph, graph.add(self, x), self.activation)

    def get_output_shape(self, shape: Shape) -> Shape:
        return (self.units,)

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        (inputs,), row_stride = shape, 4 * self.get_block_shape(shape)[1]
        return create_kernel_and_bias(self, (inputs, self.units), (1, row_stride), inputs)

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return self.units, ceil_div(shape[0] + self.bias, 4)

    def count_multiply_adds(self, shape: Shape) -> int:
        return self.units * (shape[0] + self.bias)
