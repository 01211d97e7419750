"""The sum of two branches."""

from collections.abc import Sequence
from dataclasses import dataclass

from .layer import Graph, Layer, validate_layers


@dataclass(frozen=True)
class Residual(Layer):
    """`layers(x) + skip(x)`, for rows and for images. With no `skip`, that is x itself."""

    layers: Sequence[Layer]
    skip: Sequence[Layer] = ()

    formula = "add"
    operands = ("x", "skip")

    def __post_init__(self) -> None:
        for name in "layers", "skip":
            object.__setattr__(self, name, validate_layers(name, getattr(self, name), after=[self]))
        if not self.layers:
            raise ValueError("Residual needs at least one layer")

    @property
    def nested_layers(self) -> tuple[Layer, ...]:
        return *self.layers, *self.skip

    def connect(self, graph: Graph, x: int) -> int:
        ends = [
            [x, *graph.connect_layers(getattr(self, branch), x, f"Residual's {branch}")][-1]
            for branch in ("layers", "skip")
        ]
        main_shape, skip_shape = (graph.shapes[end] for end in ends)
        if main_shape != skip_shape:
            raise ValueError(
                f"Residual cannot add its layers' shape {main_shape} and its skip's {skip_shape}"
            )
        return graph.add(self, *ends)
