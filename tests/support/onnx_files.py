"""Creates ONNX files, and runs them both in onnxruntime and as shaderlearn models."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

import shaderlearn as sl
from shaderlearn.formats.onnx import activations
from shaderlearn.layers.layer import iterate_layers
from tests.support import reference
from tests.support.helpers import assert_close

FIXTURES = Path(__file__).parents[1] / "fixtures/onnx"

IMPORTED_ACTIVATIONS = {
    activations.TANH_GELU: lambda z: (
        z * reference.sigmoid((8 / np.pi) ** 0.5 * (z + 0.044715 * z**3))
    ),
    activations.MISH: lambda z: z * np.tanh(np.logaddexp(0, z)),
    activations.HARD_SWISH: lambda z: z * np.clip(z + 3, 0, 6) / 6,
}


def write_graph(directory, shape, nodes, opset=19, **constants):
    """Writes a graph from x to y in ONNX's text syntax. A tuple is a random array's shape."""
    head = f'<ir_version: 9, opset_import: ["" : {opset}]> g (float[{shape}] x) => (float[] y)'
    model = parser.parse_model(f"{head} {{ {nodes.replace(';', chr(10))} }}")
    rng = np.random.default_rng(0)
    for name, given in constants.items():
        array = rng.normal(0, 0.5, given) if isinstance(given, tuple) else np.array(given)
        is_float64 = array.dtype == float
        model.graph.initializer.append(
            numpy_helper.from_array(array.astype("f") if is_float64 else array, name)
        )
    onnx.save(model, path := directory / "model.onnx")
    return path


def create_session(path):
    model = onnx.load(path)
    for index, node in reversed(list(enumerate(model.graph.node))):
        if node.op_type == "Erfc":  # Keras writes it, though it is not in the standard
            (y,), node.op_type, node.output[0] = list(node.output), "Erf", f"erf{index}"
            model.graph.node.insert(
                index + 1, onnx.helper.make_node("Sub", ["one", f"erf{index}"], [y])
            )
            model.graph.initializer.append(numpy_helper.from_array(np.float32(1), "one"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def predict_in_onnxruntime(path, x):
    session = create_session(path)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def create_example_input(path, free=(3, 9, 7)):
    (given,), sizes = create_session(path).get_inputs(), iter(free)
    shape = [size if isinstance(size, int) else next(sizes) for size in given.shape]
    dtype = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(double)": "f8"}[given.type]
    return np.random.default_rng(0).normal(0, 1, shape).astype(dtype)


def predict_in_float64(model, x):
    """Predicts with the float64 reference model, which compiles no shader."""
    original_activations = dict(reference.ACTIVATIONS)
    for activation in (
        getattr(layer, "activation", None) for layer in iterate_layers(model.layers)
    ):
        if isinstance(activation, sl.LeakyReLU):
            reference.ACTIVATIONS[activation] = reference.make_leaky_relu(activation.slope)
    reference.ACTIVATIONS.update(
        {key: (function, None) for key, function in IMPORTED_ACTIVATIONS.items()}
    )
    reference_model = reference.Reference(model)
    reference_model.mean, reference_model.std = model.scaling or (0, 1)
    reference_model.logits = None  # a model without a product sets none
    try:
        return reference_model.predict(x)
    finally:
        reference.ACTIVATIONS.clear()
        reference.ACTIVATIONS.update(original_activations)


def convert_layout(model, side, array):
    """Converts the file's "input" or "output" array to the model's layout."""
    layout, network = model.metadata["onnx"][side], model.state.network
    if "h" not in layout:
        return array.reshape(-1, getattr(network, f"{side}s"))
    if array.ndim != 4:  # an output with axes of size 1 left out, or others joined
        sizes = dict(zip("nhwc", (-1, *network.output_shape), strict=True))
        array = array.reshape([sizes[axis] for axis in layout])
    return array.transpose([layout.index(axis) for axis in "nhwc"])


def assert_agrees(path, run=predict_in_float64, tolerance=1e-5, **sizes):
    model, x = sl.from_onnx(path), create_example_input(path, **sizes)
    actual = run(model, convert_layout(model, "input", x))
    expected = convert_layout(model, "output", predict_in_onnxruntime(path, x))
    assert actual.shape == expected.shape
    assert_close(actual, expected, tolerance)
    return model
