"""The activation node that `Dense`, `Conv2D` and `Apply` add to the graph."""

from dataclasses import dataclass

from ..formulas import activations
from .layer import Graph, Layer
from .softmax import Softmax


@dataclass(frozen=True)
class Activate(Layer):
    activation: activations.Formula

    formula = "activate"

    @property
    def activation_name(self) -> str:
        return self.activation.name

    @property
    def custom_glsl(self) -> str | None:
        return self.activation.expressions and f"Activation{self.activation.expressions}"


def connect_activation(graph: Graph, z: int, activation: activations.ActivationLike) -> int:
    if activation == "linear":
        return z
    layer = (
        Softmax() if activation == "softmax" else Activate(activations.resolve_formula(activation))
    )
    return layer.connect(graph, z)
