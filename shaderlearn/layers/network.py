"""A graph of layers with known shapes, and a texture offset for each parameter block.

Trained blocks are contiguous in the parameter texture, followed by the last batch's loss. The other
blocks are in the constants texture.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from .. import checks
from ..formulas.losses import Criterion
from .layer import Layer, Shape, Tensor, iterate_layers

MAX_LAYERS = 10_000
MAX_WIDTH = 4_000_000
MAX_PARAMETERS = 250_000_000

# The image size if only the channel count is known. It survives many poolings, and is never
# executed.
_NOMINAL_SIZE = 384

Arrays = list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Node:
    """A layer in a graph. Value 0 is the network's input, and node n produces value n + 1."""

    layer: Layer
    sources: tuple[int, ...]  # values, one for each of the layer's operands
    input_shape: Shape
    shape: Shape
    tensors: tuple[Tensor, ...]
    start_texel: int  # texel of its parameter block
    units: int
    row_stride: int  # the row stride: texels per unit
    depth: int  # layers with weights before it
    stream: int  # separates its random numbers from those of other nodes of its type

    @property
    def is_trained(self) -> bool:
        return any(tensor.is_trained for tensor in self.tensors)

    @property
    def has_weights(self) -> bool:
        return any(tensor.initialize for tensor in self.tensors)

    @property
    def is_product(self) -> bool:
        """Whether every row is multiplied with all its weights."""
        return self.has_weights and not self.layer.is_sparse

    @property
    def end_texel(self) -> int:
        return self.start_texel + self.units * self.row_stride

    def get_block(self, texels: np.ndarray) -> np.ndarray:
        """A view of its parameter block in `texels`, with one row of floats per unit."""
        return texels[self.start_texel : self.end_texel].reshape(self.units, 4 * self.row_stride)

    def get_tensor_view(self, tensor: Tensor, texels: np.ndarray) -> np.ndarray:
        """A view of a trained tensor in parameter texels. Leading axes are preserved."""
        assert tensor.strides
        floats = texels.reshape(*texels.shape[:-2], -1)[..., 4 * self.start_texel + tensor.offset :]
        strides = *floats.strides[:-1], *(stride * floats.itemsize for stride in tensor.strides)
        return np.lib.stride_tricks.as_strided(floats, floats.shape[:-1] + tensor.shape, strides)


class _GraphBuilder:
    """The implementation of `layer.Graph`."""

    def __init__(self, input_shape: Shape) -> None:
        self.nodes: list[Node] = []
        self.shapes = [input_shape]
        self._texels = {True: 0, False: 0}  # by whether they are trained
        self._depth = 0
        self._formula_counts: Counter[tuple[str, int]] = Counter()

    @property
    def layers(self) -> list[Layer]:
        return [node.layer for node in self.nodes]

    def add(self, layer: Layer, *sources: int) -> int:
        shape, stream_key = self.shapes[sources[0]], (layer.formula, self._depth)
        layer.validate_input_shape(shape)
        output, tensors = layer.get_output_shape(shape), layer.get_tensors(shape)
        if min(output) < 1:
            raise ValueError(
                f"input shape {shape} is too small: it gives the output shape {output}"
            )
        is_trained = any(tensor.is_trained for tensor in tensors)
        block = self._texels[is_trained], *layer.get_block_shape(shape)
        stream = self._depth + (self._formula_counts[stream_key] << 16)
        node = Node(layer, sources, shape, output, tensors, *block, self._depth, stream)
        self.nodes.append(node)
        self.shapes.append(output)
        self._texels[is_trained] = node.end_texel
        self._depth += node.has_weights
        self._formula_counts[stream_key] += 1
        return len(self.nodes)

    def connect_layers(self, layers: Sequence[Layer], x: int, name: str) -> list[int]:
        ends = [x]
        for index, layer in enumerate(layers):
            try:
                ends.append(layer.connect(self, ends[-1]))
            except ValueError as error:
                raise ValueError(f"{name}[{index}], {type(layer).__name__}: {error}") from None
        return ends[1:]


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Layer, ...]
    loss: Criterion
    nodes: tuple[Node, ...]
    ends: tuple[int, ...]  # the output value of each of `layers`

    @property
    def input_shape(self) -> Shape:
        return self.nodes[0].input_shape

    @property
    def output_shape(self) -> Shape:
        return self.nodes[-1].shape

    @property
    def takes_images(self) -> bool:
        return len(self.input_shape) > 1

    def with_input_shape(self, shape: Shape) -> Network:
        """The network with the same parameter layout, for images of another size."""
        if shape == self.input_shape:
            return self
        if not self.takes_images or _has_fixed_image_size(self.layers) or shape[-1] != self.inputs:
            raise ValueError(f"the model takes examples of shape {self.input_shape}, not {shape}")
        return build_network(self.layers, self.loss, shape)

    @property
    def inputs(self) -> int:
        """Columns, or channels."""
        return self.input_shape[-1]

    @property
    def outputs(self) -> int:
        return self.nodes[-1].shape[-1]

    @property
    def output_activation(self) -> str:
        return self.nodes[-1].layer.activation_name

    @cached_property
    def trained_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.is_trained]

    @cached_property
    def sparse_texels(self) -> int:
        """The number of grid texels, which start the parameter texture."""
        return sum(node.end_texel for node in self.nodes if node.layer.is_sparse)

    @cached_property
    def tensors(self) -> list[tuple[Node, Tensor]]:
        return [(node, tensor) for node in self.nodes for tensor in node.tensors]

    @cached_property
    def trained(self) -> list[tuple[Node, Tensor]]:
        return [(node, tensor) for node, tensor in self.tensors if tensor.is_trained]

    @cached_property
    def weights(self) -> list[Tensor]:
        """What `get_weights` lists: all tensors but those that are measured."""
        return [tensor for _, tensor in self.tensors if tensor.initialize]

    @cached_property
    def size(self) -> int:
        return sum(tensor.size for tensor in self.weights)

    @cached_property
    def multiply_add_count(self) -> int:
        """The multiply-adds for one example's output."""
        return sum(node.layer.count_multiply_adds(node.input_shape) for node in self.nodes)

    @cached_property
    def cost_index(self) -> int:
        """The float offset of the last batch's loss in the parameter texture."""
        node, tensor = self.trained[-1]
        last_offset = sum(
            (n - 1) * stride for n, stride in zip(tensor.shape, tensor.strides or (), strict=True)
        )
        return 4 * node.start_texel + tensor.offset + last_offset + 1

    @cached_property
    def texels(self) -> int:
        return self.cost_index // 4 + 1

    @cached_property
    def constant_texels(self) -> int:
        return max([1, *(node.end_texel for node in self.nodes if not node.is_trained)])

    @cached_property
    def indices(self) -> list[list[int]]:
        """The float offsets of each trained tensor's elements. For small networks only."""
        numbered = np.arange(4 * self.texels).reshape(-1, 4)
        return [sorted(view.ravel().tolist()) for view in self.iterate_tensor_views(numbered)]

    def iterate_tensor_views(self, texels: np.ndarray) -> Iterator[np.ndarray]:
        return (node.get_tensor_view(tensor, texels) for node, tensor in self.trained)

    def pack(self, arrays: Sequence[np.ndarray], replicas: tuple[int, ...] = ()) -> np.ndarray:
        """The trained tensors as parameter texels."""
        texels = np.zeros((*replicas, self.texels, 4), np.float32)
        for view, array in zip(self.iterate_tensor_views(texels), arrays, strict=True):
            view[...] = array
        return texels

    def unpack(self, texels: np.ndarray) -> Arrays:
        return [view.copy() for view in self.iterate_tensor_views(texels)]

    def pack_constants(self, tensors: Mapping[str, np.ndarray]) -> np.ndarray:
        """The constants texture's texels, computed from the untrained tensors."""
        texels = np.zeros((self.constant_texels, 4), np.float32)
        for node in self.nodes:
            if node.units and not node.is_trained:
                node.layer.fill_constants(node.get_block(texels), tensors)
        return texels


def has_image_layers(layers: Sequence[Layer]) -> bool:
    return any(layer.takes_images for layer in iterate_layers(layers))


def _has_fixed_image_size(layers: Sequence[Layer]) -> bool:
    return any(layer.fixes_image_size for layer in iterate_layers(layers))


def resolve_input_shape(layers: Sequence[Layer], inputs: object) -> Shape:
    """The input shape for a column count, a channel count or a full shape."""
    if isinstance(inputs, tuple | list) and len(inputs) in (1, 3):
        return tuple(checks.validate_integer("inputs", size) for size in inputs)
    width = checks.validate_integer("inputs", inputs)
    if _has_fixed_image_size(layers):
        raise ValueError(
            "a model with Flatten needs its image size: build((height, width, channels))"
        )
    return (_NOMINAL_SIZE, _NOMINAL_SIZE, width) if has_image_layers(layers) else (width,)


@lru_cache(maxsize=256)
def build_network(layers: tuple[Layer, ...], loss: Criterion, shape: Shape) -> Network:
    _validate_limit(MAX_LAYERS, sum(1 for _ in iterate_layers(layers)), "layers")
    graph = _GraphBuilder(shape)
    ends = graph.connect_layers(layers, 0, "layers")
    network = Network(layers, loss, tuple(graph.nodes), tuple(ends))
    if all(node.layer.is_sparse for node in network.trained_nodes):
        raise ValueError("layers must hold one with weights, such as Dense or Conv2D")
    _validate_limit(
        MAX_WIDTH, max(value_shape[-1] for value_shape in graph.shapes), "values in one layer"
    )
    _validate_limit(MAX_PARAMETERS, network.size, "parameters")
    return network


def _validate_limit(limit: int, count: int, quantity: str) -> None:
    if count > limit:
        raise ValueError(f"the model has {count:,} {quantity}; the limit is {limit:,}")
