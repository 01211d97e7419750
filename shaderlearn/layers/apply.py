"""A standalone activation."""

from dataclasses import dataclass

from ..formulas import activations
from .activate import connect_activation
from .layer import Graph, Layer


@dataclass(frozen=True)
class Apply(Layer):
    """Applies an activation without weights, for example after a `Residual`."""

    activation: activations.ActivationLike

    def __post_init__(self) -> None:
        self._validate_fields(activation=activations.validate_argument)

    def connect(self, graph: Graph, x: int) -> int:
        return connect_activation(graph, x, self.activation)
