"""The layer protocol. See "Adding a layer" in docs/architecture.md."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np

from .. import checks
from ..counting import ceil_div
from ..formulas import activations, initializers

#: One example's shape: (width,) or (height, width, channels). Shaders pack the last axis in vec4s.
Shape = tuple[int, ...]
#: Samples initial values of a shape, given whether the layer is the first with weights.
InitializerFunction = Callable[[np.random.Generator, Shape, bool], np.ndarray]


def count_pixel_groups(shape: Shape) -> int:
    """The number of vec4s in a row, or in one pixel of an image."""
    return ceil_div(shape[-1], 4)


def count_groups(shape: Shape) -> int:
    """The number of vec4s in one example."""
    return math.prod(shape[:-1]) * count_pixel_groups(shape)


class InputStatistics(Protocol):
    """The per-column statistics of the training inputs that a layer may measure."""

    @property
    def extent(self) -> np.ndarray: ...

    def compute_mean_and_std(self) -> tuple[np.ndarray, np.ndarray]: ...

    def measure_distance_from_mode(self) -> np.ndarray: ...

    def measure_float32_error(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Tensor:
    """An array that a layer owns, with the shape that users and saved files see."""

    name: str
    shape: Shape
    #: None for a tensor that `Layer.measure_inputs` takes from the data, in float64.
    initialize: InitializerFunction | None = None
    #: A trained tensor's strides in its layer's parameter block, in floats. None if not trained.
    strides: tuple[int, ...] | None = None
    offset: int = 0
    #: Training also minimises `l1 * sum(|w|) + l2 * sum(w ** 2)` for this (l1, l2).
    penalty: tuple[float, float] = (0.0, 0.0)

    @property
    def is_trained(self) -> bool:
        return self.strides is not None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Graph(Protocol):
    """The graph under construction, to which each layer adds its nodes. Values are indices."""

    #: The shape of each value: the input, then each node's output.
    shapes: list[Shape]

    @property
    def layers(self) -> list[Layer]:
        """The layer of each node so far."""

    def add(self, layer: Layer, *sources: int) -> int:
        """Adds a node that reads the values `sources`, and returns its output value."""

    def connect_layers(self, layers: Sequence[Layer], x: int, name: str) -> list[int]:
        """Connects `layers` in sequence, and returns each one's output value."""


class Layer(checks.Description):
    """An immutable layer description. Every method takes the shape of the layer's input.

    A layer's shader reads a parameter block of texels. If its tensors are trained, the block is in
    the parameter texture. Otherwise `fill_constants` writes it to the constants texture.
    """

    #: Its file in shaders/layers/.
    formula: ClassVar[str]
    #: The names of its inputs in that file.
    operands: ClassVar[tuple[str, ...]] = ("x",)
    #: The operands that receive no gradient.
    constant_operands: ClassVar[tuple[str, ...]] = ()
    acts_only_in_training: ClassVar[bool] = False
    can_be_last: ClassVar[bool] = True
    #: Whether later layers depend on the image size.
    fixes_image_size: ClassVar[bool] = False
    #: Whether a row reads only a few texels of the parameter block, at data-dependent indices.
    is_sparse: ClassVar[bool] = False

    @property
    def nested_layers(self) -> tuple[Layer, ...]:
        """The user's layers nested in this one."""
        return ()

    @property
    def takes_images(self) -> bool:
        """Whether it accepts only images."""
        return False

    @property
    def is_in_bounds(self) -> bool:
        """Whether it never reads outside the image, so that no bounds check is needed."""
        return False

    @property
    def wraps(self) -> bool:
        """Whether reads beyond an image's edge wrap around."""
        return False

    @property
    def unroll_factor(self) -> int:
        """The unroll factor: this many consecutive terms read adjacent pixels of a row."""
        return 1

    @property
    def activation_name(self) -> str:
        """The activation that its formula applies, which determines its output range."""
        return "linear"

    @property
    def custom_glsl(self) -> str | None:
        """The user's GLSL in its formula, formatted for error messages, or None."""
        return None

    def find_order_violation(self, earlier: Sequence[Layer]) -> str | None:
        """The ordering constraint that it violates after `earlier`, or None."""
        return None

    def validate_input_shape(self, shape: Shape) -> None:
        """Raises ValueError for an unsupported input shape."""

    @property
    def input_range(self) -> tuple[float, float] | None:
        """If the layer clamps its inputs: the range that training inputs must lie in."""
        return None

    def infer_input_width(self, weights: Sequence[Shape]) -> int:
        """The input width of a model that starts with this layer and has these weight shapes."""
        return (weights[0][-2] if weights else 0) or 1

    def connect(self, graph: Graph, x: int) -> int:
        """Adds its nodes to `graph` after value `x`, and returns its output value."""
        return graph.add(self, x)

    def get_output_shape(self, shape: Shape) -> Shape:
        return shape

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        return ()

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        """The parameter block's unit count and texels per unit."""
        return 0, 0

    def fill_constants(self, table: np.ndarray, tensors: Mapping[str, np.ndarray]) -> None:
        """Writes the constants into `table`, which is zeroed and has one row of floats per unit."""

    def measure_inputs(self, examples: InputStatistics) -> dict[str, np.ndarray]:
        """Computes its data-dependent tensors from the first training data."""
        return {}

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        """The number of terms summed per output vec4, and per input-gradient vec4."""
        return count_pixel_groups(shape), count_pixel_groups(self.get_output_shape(shape))

    def get_receptive_margins(self, shape: Shape, axis: int) -> tuple[int, int]:
        """The receptive field's margins before and after a pixel, on axis 0 (y) or 1 (x)."""
        return 0, 0

    def get_term_texel(self, shape: Shape, k: Any) -> Any:
        """The texel of each unit that term k reads. `k` may be a number, an array or a symbol."""
        return k

    def count_multiply_adds(self, shape: Shape) -> int:
        """The multiply-adds for one example's output."""
        return 4 * math.prod(shape)


class RowLayer(Layer):
    """A layer that accepts only rows."""

    def validate_input_shape(self, shape: Shape) -> None:
        if len(shape) != 1:
            raise ValueError(
                f"{type(self).__name__} takes rows, not images of shape {shape}: put Flatten or "
                "GlobalAveragePool2D before it"
            )


def create_kernel_and_bias(
    layer: Any, shape: Shape, strides: Shape, bias_offset: int
) -> tuple[Tensor, ...]:
    """For a layer with the options of Dense. The kernel's last two axes are inputs and units."""
    init = initializers.resolve_initializer(
        layer.init, activations.resolve_formula(layer.activation).name
    )
    initialize = partial(initializers.initialize_kernel, init, math.prod(shape[:-2]))
    kernel = Tensor("kernel", shape, initialize, strides, penalty=(layer.l1, layer.l2))
    bias = Tensor(
        "bias", shape[-1:], partial(initializers.initialize_bias, init), strides[-1:], bias_offset
    )
    return (kernel, bias) if layer.bias else (kernel,)


def validate_layers(name: str, layers: object, after: Sequence[Layer] = ()) -> tuple[Layer, ...]:
    if not isinstance(layers, list | tuple):
        raise TypeError(f"{name} must be a list such as [sl.Dense(1)], not {layers!r}")
    for index, layer in enumerate(layers):
        if not isinstance(layer, Layer):
            raise TypeError(f"{name}[{index}] must be a layer such as sl.Dense(1), not {layer!r}")
        if violation := layer.find_order_violation([*after, *layers[:index]]):
            raise ValueError(f"{name}[{index}]: {type(layer).__name__} {violation}")
    return tuple(layers)


def iterate_layers(layers: Sequence[Layer]) -> Iterator[Layer]:
    """Yields the layers and their nested layers, depth first."""
    for layer in layers:
        yield layer
        yield from iterate_layers(layer.nested_layers)
