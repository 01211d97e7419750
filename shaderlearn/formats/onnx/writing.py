"""A network as an ONNX file: rows of shape (batch, inputs), or images in NCHW layout."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from ... import layers
from ...layers.activate import Activate
from ...layers.layer import Layer, Shape, iterate_layers
from ...layers.network import Network, Node
from ...layers.pooling import WindowArgmax, WindowMaximum
from ...layers.softmax import LogSumExp, Softmax
from .expressions import translate_expression
from .file import METADATA_KEY
from .images import MODES
from .labels import LABELS_KEY, Labels

# An old opset, which every runtime supports. Wrap padding and bitwise operators need the later one.
_OPSET, _LATER_OPSET = 13, 19
_PRIMES = 1, 2654435761, 805459861, 3674653429  # of shaders/layers/grid.glsl
_SLICE_END = 2**31 - 1
#: What commands and exports read of a model's metadata. The user's own entries are not written.
_EXPORTED_METADATA_KEYS = ("field", "filter", "inputs", "outputs", "table")
_ACTIVATIONS = {
    **{
        name: name.title()
        for name in ("elu", "relu", "selu", "sigmoid", "softplus", "softsign", "tanh")
    },
    "sine": "Sin",
}


def encode_model(
    network: Network,
    weights: Sequence[np.ndarray],
    fixed_tensors: Mapping[str, np.ndarray],
    metadata: Mapping[str, Any],
    labels: Labels,
    graph_name: str,
) -> bytes:
    """`weights` are the trained tensors in order, and `fixed_tensors` the others by name."""
    graph, value_names = _Graph(network, fixed_tensors), ["input"]
    remaining_weights = iter(weights)
    for node in network.nodes:
        if type(node.layer) not in _WRITERS:
            raise ValueError(
                f"{type(node.layer).__name__} cannot be written as ONNX: export a shader"
            )
        inputs = [value_names[source] for source in node.sources]
        arrays = [next(remaining_weights) for tensor in node.tensors if tensor.is_trained]
        value_names.append(_WRITERS[type(node.layer)](graph, node, *inputs, *arrays))
    graph.nodes[-1].output[0] = "output"

    is_size_dynamic = not any(map(_is_size_fixed, iterate_layers(network.layers)))
    input_type = TensorProto.DOUBLE if graph.has_float64_input else TensorProto.FLOAT
    signature = (
        [_make_value_info("input", input_type, network.input_shape, is_size_dynamic)],
        [_make_value_info("output", TensorProto.FLOAT, network.output_shape, is_size_dynamic)],
    )
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, graph_name, *signature, graph.initializers),
        opset_imports=[helper.make_opsetid("", graph.opset)],
        producer_name="shaderlearn",
    )
    exported = {key: metadata[key] for key in _EXPORTED_METADATA_KEYS if key in metadata}
    helper.set_model_props(
        model, {METADATA_KEY: json.dumps(exported), LABELS_KEY: labels.encode_json()}
    )
    return model.SerializeToString()


class _Graph:
    def __init__(self, network: Network, fixed_tensors: Mapping[str, np.ndarray]) -> None:
        self.fixed_tensors, self.constant_texels = (
            fixed_tensors,
            network.pack_constants(fixed_tensors),
        )
        self.has_float64_input = np.any(fixed_tensors.get("origin", 0))
        self.opset = _OPSET
        self.nodes: list[Any] = []
        self.initializers: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: object, **attributes: Any) -> str:
        """Each input is a value's name or a constant. Returns the output's name."""
        name = f"{operator.lower()}{len(self.nodes)}"
        input_names = [
            value if isinstance(value, str) else self.add_constant(value) for value in inputs
        ]
        self.nodes.append(helper.make_node(operator, input_names, [name], name, **attributes))
        return name

    def add_constant(self, values: object, float_type: type = np.float32) -> str:
        """Integers become int64, except an `np.int32` scalar."""
        array, name = np.asarray(values), f"constant{len(self.initializers)}"
        if not isinstance(values, np.int32):
            array = array.astype(float_type if array.dtype.kind == "f" else np.int64)
        self.initializers.append(numpy_helper.from_array(array, name))
        return name


def _make_value_info(
    name: str, element_type: int, shape: Shape, is_size_dynamic: bool
) -> ValueInfoProto:
    *image_size, channel_count = shape
    if not image_size:
        return helper.make_tensor_value_info(name, element_type, ["batch", channel_count])
    axes: list[str | int] = [
        "batch",
        channel_count,
        *((f"{name}_height", f"{name}_width") if is_size_dynamic else image_size),
    ]
    denotations = ["DATA_BATCH", "DATA_CHANNEL", "DATA_FEATURE", "DATA_FEATURE"]
    return helper.make_tensor_value_info(name, element_type, axes, shape_denotation=denotations)


def _is_size_fixed(layer: Layer) -> bool:
    if isinstance(layer, layers.Conv2D):
        return _has_size_dependent_padding(layer) and not _is_same_upper(layer)
    return layer.fixes_image_size


def _has_size_dependent_padding(layer: layers.Conv2D) -> bool:
    return (
        layer.padding != "valid"
        and max(map(min, layer.window, layer.stride_pair, strict=False)) > 1
    )


def _is_same_upper(layer: layers.Conv2D) -> bool:
    """Runtimes disagree on SAME_UPPER where a stride exceeds the kernel size."""
    pairs = zip(layer.window, layer.stride_pair, strict=True)
    is_covered = all(kernel_length >= stride for kernel_length, stride in pairs)
    return layer.padding == "same" and _has_size_dependent_padding(layer) and is_covered


def _reshape_per_channel(node: Node, values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, *[1] * (len(node.shape) - 1))


def _write_standardize(graph: _Graph, node: Any, x: str) -> str:
    mean, std = (_reshape_per_channel(node, graph.fixed_tensors[key]) for key in ("mean", "spread"))
    if graph.has_float64_input:
        centred = graph.add_node("Sub", x, graph.add_constant(mean, np.float64))
        return graph.add_node("Div", graph.add_node("Cast", centred, to=TensorProto.FLOAT), std)
    scaled = graph.add_node("Div", graph.add_node("Sub", x, mean), std)
    rounding_error = mean - mean.astype("f")
    if (abs(rounding_error) > 1e-6 * std).any():
        return graph.add_node("Sub", scaled, rounding_error / std)
    return scaled


def _write_fourier_features(graph: _Graph, node: Any, x: str) -> str:
    columns, inputs = node.get_block(graph.constant_texels).T, node.input_shape[-1]
    return graph.add_node("Gemm", x, columns[:inputs], columns[inputs])


def _write_input_features(graph: _Graph, node: Any, x: str) -> str:
    """Each output is the product of two of: the inputs, their squares, their sines and one."""
    ones = graph.add_node("Add", graph.add_node("Mul", x, 0.0), 1.0)
    sines = graph.add_node("Sin", graph.add_node("Mul", x, np.pi))
    factors = graph.add_node("Concat", ones, x, graph.add_node("Mul", x, x), sines, axis=1)
    inputs = node.input_shape[-1]
    factor_types = node.get_block(graph.constant_texels)[:, :inputs].astype(int)
    indices = np.sort(np.pad(factor_types * inputs + np.arange(inputs), ((0, 0), (1, 0))))[:, -2:]
    return graph.add_node(
        "Mul", *(graph.add_node("Gather", factors, column, axis=1) for column in indices.T)
    )


def _write_grid(graph: _Graph, node: Any, x: str, *tables: np.ndarray) -> str:
    """Every integer is an int32 that cannot overflow, because Unity has no int64."""
    add_node, layer, (input_count,), levels = graph.add_node, node.layer, node.input_shape, []
    x = add_node("Sub", x, add_node("Floor", x)) if layer.wrap else add_node("Clip", x, 0.0, 1.0)
    for resolution, table in zip(layer.sides, tables, strict=True):
        cell_count = float(resolution - (not layer.wrap))
        weights, vertices = [], []  # for each axis, with shape (rows, corners)
        for axis in range(input_count):
            position = add_node("Mul", add_node("Gather", x, [axis], axis=1), cell_count)
            cell = add_node("Min", add_node("Floor", position), cell_count - 1)
            corners = (np.arange(2**input_count) >> axis & 1).astype(float)
            weights.append(
                add_node("Abs", add_node("Sub", add_node("Sub", position, cell), 1 - corners))
            )
            vertex = add_node("Cast", add_node("Add", cell, corners), to=TensorProto.INT32)
            vertices.append(add_node("Mod", vertex, np.int32(resolution)))
        if len(table) < resolution**input_count:
            indices = _hash_vertices(graph, vertices, len(table))
        else:
            offsets = (
                add_node("Mul", vertex, np.int32(resolution**axis))
                for axis, vertex in enumerate(vertices)
            )
            indices = reduce(partial(add_node, "Add"), offsets)
        weight = add_node("Unsqueeze", reduce(partial(add_node, "Mul"), weights), [1])
        levels.append(
            add_node("Flatten", add_node("MatMul", weight, add_node("Gather", table, indices)))
        )
    return add_node("Concat", *levels, axis=1)


def _hash_vertices(graph: _Graph, vertices: list[str], table_size: int) -> str:
    """The shader's uint32 hash modulo `table_size`, computed on its two 16-bit halves."""
    add_node, graph.opset = graph.add_node, _LATER_OPSET
    halves = zip(
        *map(partial(_multiply_uint32, graph), vertices, _PRIMES, strict=False), strict=True
    )
    high, low = (reduce(partial(add_node, "BitwiseXor"), terms) for terms in halves)
    # table_size is at most 2**24, so a remainder can be shifted by 6 bits at a time.
    for bit_count in 6, 5, 5:
        high = add_node(
            "Mul", add_node("Mod", high, np.int32(table_size)), np.int32(1 << bit_count)
        )
    return add_node("Mod", add_node("Add", high, low), np.int32(table_size))


def _multiply_uint32(graph: _Graph, vertex: str, factor: int) -> tuple[str, str]:
    """The high and low 16 bits of `vertex * factor` modulo 2**32, for a vertex below 2**20."""
    add_node, digit_base, half_base = graph.add_node, np.int32(1 << 10), np.int32(1 << 16)
    digits = add_node("Mod", vertex, digit_base), add_node("Div", vertex, digit_base)

    def sum_products(shift: int) -> str:
        halves = (np.int32(term >> shift & 0xFFFF) for term in (factor, factor << 10))
        return add_node("Add", *map(partial(add_node, "Mul"), digits, halves, strict=True))

    low = sum_products(0)
    high = add_node("Add", sum_products(16), add_node("Div", low, half_base))
    return add_node("Mod", high, half_base), add_node("Mod", low, half_base)


def _write_activation(graph: _Graph, node: Any, z: str) -> str:
    formula = node.layer.activation
    if formula.expressions:
        return graph.add_node(
            "Identity", translate_expression(formula.portable_value, graph.add_node, z=z)
        )
    if formula.name == "leaky_relu":
        return graph.add_node("LeakyRelu", z, alpha=formula.arguments[0])
    if formula.name == "silu":
        return graph.add_node("Mul", z, graph.add_node("Sigmoid", z))
    if formula.name == "gelu":
        gate = graph.add_node("Add", graph.add_node("Erf", graph.add_node("Div", z, 2**0.5)), 1.0)
        return graph.add_node("Mul", graph.add_node("Mul", z, gate), 0.5)
    if formula.name not in _ACTIVATIONS:
        raise ValueError(f"ONNX has no operator for the activation {formula.name}")
    return graph.add_node(_ACTIVATIONS[formula.name], z)


def _write_affine(graph: _Graph, node: Any, x: str, scale: np.ndarray, shift: np.ndarray) -> str:
    scaled = graph.add_node("Mul", x, _reshape_per_channel(node, scale))
    return graph.add_node("Add", scaled, _reshape_per_channel(node, shift))


def _write_clip(graph: _Graph, node: Any, x: str) -> str:
    return graph.add_node(
        "Clip", x, *("" if bound is None else bound for bound in (node.layer.low, node.layer.high))
    )


def _write_convolution(
    graph: _Graph, node: Any, x: str, kernel: np.ndarray, *bias: np.ndarray
) -> str:
    layer = node.layer
    top, bottom, left, right = layer.get_padding(node.input_shape)
    padding = (
        {"auto_pad": "SAME_UPPER"}
        if _is_same_upper(layer)
        else {"pads": [top, left, bottom, right]}
    )
    window = {"kernel_shape": layer.window, "strides": layer.stride_pair}
    return graph.add_node("Conv", x, kernel.transpose(3, 2, 0, 1), *bias, **window, **padding)


def _write_pad(graph: _Graph, node: Any, x: str) -> str:
    layer = node.layer
    margins = np.array([[0, 0, layer.top, layer.left], [0, 0, layer.bottom, layer.right]])
    if margins.max() > 0:
        graph.opset = _LATER_OPSET if layer.mode == "wrap" else graph.opset
        mode = next(name for name, layer_mode in MODES.items() if layer_mode == layer.mode)
        x = graph.add_node("Pad", x, margins.clip(0).ravel(), mode=mode)
    if margins.min() < 0:
        before, after = np.minimum(margins[:, 2:], 0)
        x = graph.add_node("Slice", x, -before, np.where(after, after, _SLICE_END), [2, 3])
    return x


def _write_pool(graph: _Graph, node: Any, x: str, *_: str) -> str:
    operator = "MaxPool" if isinstance(node.layer, layers.MaxPool2D) else "AveragePool"
    return graph.add_node(operator, x, kernel_shape=node.layer.window, strides=node.layer.window)


def _write_upsample(graph: _Graph, node: Any, x: str) -> str:
    scales = np.array([1, 1, node.layer.factor, node.layer.factor], float)
    if node.layer.method == "bilinear":
        return graph.add_node("Resize", x, "", scales, mode="linear")
    rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return graph.add_node("Resize", x, "", scales, mode="nearest", **rule)


#: Each takes the graph, a node, the names of its inputs and its trained tensors.
_WRITERS: dict[type[Layer], Callable[..., str]] = {
    layers.Standardize: _write_standardize,
    layers.FourierFeatures: _write_fourier_features,
    layers.InputFeatures: _write_input_features,
    layers.Grid: _write_grid,
    layers.Dense: lambda graph, _, *inputs: graph.add_node("Gemm", *inputs),
    layers.Conv2D: _write_convolution,
    Activate: _write_activation,
    Softmax: lambda graph, _, x, __: graph.add_node("Softmax", x, axis=1),
    layers.Affine: _write_affine,
    layers.PReLU: lambda graph, node, x, slope: graph.add_node(
        "PRelu", x, _reshape_per_channel(node, slope)
    ),
    layers.Clip: _write_clip,
    layers.Residual: lambda graph, _, *branches: graph.add_node("Add", *branches),
    layers.Pad: _write_pad,
    layers.MaxPool2D: _write_pool,
    layers.AveragePool2D: _write_pool,
    layers.GlobalAveragePool2D: lambda graph, _, x: graph.add_node(
        "Flatten", graph.add_node("GlobalAveragePool", x)
    ),
    layers.Flatten: lambda graph, _, x: graph.add_node(
        "Flatten", graph.add_node("Transpose", x, perm=[0, 2, 3, 1])
    ),
    layers.PixelShuffle: lambda graph, node, x: graph.add_node(
        "DepthToSpace", x, blocksize=node.layer.factor, mode="CRD"
    ),
    layers.Upsample: _write_upsample,
    # These are identities in prediction, or are computed by the next node's operator.
    **dict.fromkeys(
        (layers.Dropout, LogSumExp, WindowMaximum, WindowArgmax), lambda _, __, x, *___: x
    ),
}
