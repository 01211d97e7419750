"""Softmax as two nodes: a reduction over the row, then each output from its result."""

from dataclasses import dataclass

from .layer import Graph, Layer, Shape


@dataclass(frozen=True)
class LogSumExp(Layer):
    """A row's summary: see shaders/activations/softmax.glsl."""

    formula = "log_sum_exp"

    def get_output_shape(self, shape: Shape) -> Shape:
        return *shape[:-1], 3


@dataclass(frozen=True)
class Softmax(Layer):
    formula = "softmax"
    operands = ("x", "summary")

    @property
    def activation_name(self) -> str:
        return "softmax"

    def connect(self, graph: Graph, x: int) -> int:
        return graph.add(self, x, graph.add(LogSumExp(), x))
