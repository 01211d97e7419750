"""Average and maximum pooling. Pixels outside every complete window are dropped."""

import math
from dataclasses import dataclass

from .image_layer import ImageLayer, Size2D, to_pair, validate_size_2d
from .layer import Graph, Shape


@dataclass(frozen=True)
class _Pool(ImageLayer):
    size: Size2D = 2

    def __post_init__(self) -> None:
        self._validate_fields(size=validate_size_2d)

    @property
    def window(self) -> tuple[int, int]:
        return to_pair(self.size)

    def get_output_shape(self, shape: Shape) -> Shape:
        return shape[0] // self.window[0], shape[1] // self.window[1], shape[2]

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        return math.prod(self.window), 0


@dataclass(frozen=True)
class AveragePool2D(_Pool):
    formula = "average_pool"


@dataclass(frozen=True)
class MaxPool2D(_Pool):
    """The gradient goes to a window's first maximum, which two helper nodes locate."""

    formula = "max_pool"
    operands = ("x", "largest", "argmax")
    constant_operands = ("largest", "argmax")

    def connect(self, graph: Graph, x: int) -> int:
        self.validate_input_shape(graph.shapes[x])
        largest = graph.add(WindowMaximum(self.size), x)
        return graph.add(self, x, largest, graph.add(WindowArgmax(self.size), x, largest))


@dataclass(frozen=True)
class WindowMaximum(_Pool):
    formula = "window_maximum"


@dataclass(frozen=True)
class WindowArgmax(_Pool):
    formula = "window_argmax"
    operands = ("x", "largest")


@dataclass(frozen=True)
class GlobalAveragePool2D(ImageLayer):
    """Each channel's mean over the image, as a row."""

    formula = "global_average_pool"

    def get_output_shape(self, shape: Shape) -> Shape:
        return shape[2:]

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        return shape[0] * shape[1], 0
