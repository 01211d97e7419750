"""ONNX files become models that agree with onnxruntime."""

import warnings

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import shaderlearn as sl
from shaderlearn.formats.onnx import tracing
from shaderlearn.layers.layer import iterate_layers
from tests.support.helpers import assert_close, get_fuzz_example_count
from tests.support.onnx_files import (
    FIXTURES,
    assert_agrees,
    convert_layout,
    create_example_input,
    predict_in_float64,
    write_graph,
)

NAMES = sorted(path.stem for path in FIXTURES.glob("*.onnx"))
IMAGES, ROWS = "N,4,H,W", "N,4"


def format_layer_types(model):
    return " ".join(type(layer).__name__ for layer in iterate_layers(model.layers))


@pytest.mark.parametrize("name", NAMES)
def test_exporters_files_predict_as_in_onnxruntime(name):
    assert_agrees(FIXTURES / f"{name}.onnx", sl.Sequential.predict, 1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mlp-torchscript", "Dense Dense Dense"),
        ("mlp-keras", "Standardize Dense Dense Dense"),
        ("sine-dynamo", "Dense Dense Dense"),
        ("espcn-keras", "Conv2D Conv2D Conv2D PixelShuffle"),
        ("fsrcnn-keras", "Conv2D PReLU Conv2D PReLU Conv2D PReLU Conv2D PixelShuffle"),
        ("pooled-torchscript", "Conv2D Upsample Conv2D GlobalAveragePool2D Dense"),
    ],
)
def test_constants_are_folded_away(name, expected):
    assert format_layer_types(sl.from_onnx(FIXTURES / f"{name}.onnx")) == expected


def test_an_imported_model_is_fine_tuned_and_saved(tmp_path):
    model = sl.from_onnx(FIXTURES / "mlp-keras.onnx", optimizer=sl.Adam(0.05), seed=0)
    x = create_example_input(FIXTURES / "mlp-keras.onnx", [64])
    y, scaling = x[:, 0] > 0, model.scaling
    before = model.evaluate(x, y)
    model.fit(x, y, 30)
    assert model.loss == "binary_crossentropy"
    assert model.evaluate(x, y) < before / 4
    assert_close(model.scaling, scaling, 0)
    model.save(tmp_path / "saved.onnx")  # the name does not make it ONNX
    assert_close(sl.load(tmp_path / "saved.onnx").predict(x), model.predict(x), 0)


# The input's shape, the nodes, the layers that they become, and the constants.
GRAPHS = {
    "gelu by erf": (
        ROWS,
        "a = Div(x, r); b = Erf(a); c = Add(b, one); d = Mul(x, c); y = Mul(d, h)",
        "Affine Apply",
        {"r": 2**0.5, "one": 1.0, "h": 0.5},
    ),
    "quick gelu": (
        ROWS,
        "a = MatMul(x, w); b = Mul(a, r); c = Sigmoid(b); d = Mul(c, a); y = MatMul(d, w)",
        "Dense Dense",
        {"w": (4, 4), "r": 1.702},
    ),
    "sigmoid by exp": (
        ROWS,
        "z = MatMul(x, w); a = Neg(z); b = Exp(a); c = Add(b, one); y = Div(one, c)",
        "Dense",
        {"w": (4, 4), "one": 1.0},
    ),
    "leaky by max": (
        ROWS,
        "z = MatMul(x, w); a = Mul(z, k); y = Max(a, z)",
        "Dense",
        {"w": (4, 4), "k": 0.2},
    ),
    "elu by where": (
        ROWS,
        "z = MatMul(x, w); a = Greater(z, o); b = Exp(z); c = Sub(b, one); y = Where(a, z, c)",
        "Dense",
        {"w": (4, 4), "o": 0.0, "one": 1.0},
    ),
    "twice": (ROWS, "a = Tanh(x); y = Add(a, a)", "Apply Affine", {}),
    "difference": (ROWS, "a = MatMul(x, w); y = Sub(x, a)", "Residual Dense", {"w": (4, 4)}),
    "three terms": (
        ROWS,
        "a = MatMul(x, w); b = Add(x, a); c = Gemm(a, w); y = Add(b, c)",
        "Residual Dense Residual Dense",
        {"w": (4, 4)},
    ),
    "crossing skips": (
        ROWS,
        "a = MatMul(x, w); b = Add(x, a); c = Tanh(b); y = Add(c, a)",
        "Residual Residual Dense Apply Dense",
        {"w": (4, 4)},
    ),
    "one row": ("4", "y = MatMul(x, w)", "Dense", {"w": (4, 2)}),
    "a grid of rows": ("N,M,4", "y = MatMul(x, w)", "Dense", {"w": (4, 2)}),
    "flattened grid": ("N,3,4", "a = Flatten(x); y = MatMul(a, w)", "Dense", {"w": (12, 2)}),
    "normalised flattening": (
        "N,2,3,5",
        "a = Flatten(x); b = Mul(a, k); c = PRelu(b, k); y = MatMul(c, w)",
        "Flatten Affine PReLU Dense",
        {"k": (30,), "w": (30, 2)},
    ),
    "flattened output": (
        "N,2,3,5",
        "a = Conv(x, w); y = Flatten(a)",
        "Conv2D Flatten Dense",
        {"w": (3, 2, 2, 2)},
    ),
    "shift before zeros": (
        IMAGES,
        "a = Relu(x); b = Add(a, k); y = Conv<pads=[1,1,1,1]>(b, w)",
        "Apply Affine Conv2D",
        {"k": (4, 1, 1), "w": (2, 4, 3, 3)},
    ),
    "shift before edges": (
        IMAGES,
        'a = Relu(x); b = Add(a, k); c = Pad<mode="edge">(b, p); y = Conv(c, w)',
        "Apply Conv2D",
        {"k": (4, 1, 1), "w": (2, 4, 3, 3), "p": [0, 0, 1, 1] * 2},
    ),
    "scale after shuffle": (
        IMAGES,
        "a = Conv(x, w); b = DepthToSpace<blocksize=2>(a); c = Mul(b, k); y = Add(c, k)",
        "Conv2D PixelShuffle",
        {"w": (12, 4, 1, 1), "k": (3, 1, 1)},
    ),
    "bare shuffle": ("N,18,H,W", "y = DepthToSpace<blocksize=3>(x)", "Conv2D PixelShuffle", {}),
    "shuffle by reshape": (
        "1,8,3,5",
        "a = Reshape(x, s); b = Transpose<perm=[0,1,4,2,5,3]>(a); y = Reshape(b, t)",
        "Affine PixelShuffle",
        {"s": [-1, 2, 2, 2, 3, 5], "t": [-1, 2, 6, 10]},
    ),
    "channel shuffle": (
        "1,6,3,5",
        "z = Conv(x, w); a = Reshape(z, s); b = Transpose<perm=[0,2,1,3,4]>(a); y = Reshape(b, t)",
        "Conv2D",
        {"w": (6, 6, 1, 1), "s": [1, 2, 3, 3, 5], "t": [1, 6, 3, 5]},
    ),
    "head after pooling": (
        IMAGES,
        "a = Relu(x); b = Mul(a, k); c = GlobalAveragePool(b); y = Conv(c, w)",
        "Apply GlobalAveragePool2D Dense",
        {"k": (4, 1, 1), "w": (2, 4, 1, 1)},
    ),
    "padded maximum": (
        IMAGES,
        "y = MaxPool<kernel_shape=[3,2], strides=[3,2], pads=[1,1,1,0], ceil_mode=1>(x)",
        "Affine Pad MaxPool2D",
        {},
    ),
    "bicubic": (
        IMAGES,
        'y = Resize<mode="cubic">(x, , s)',
        "Conv2D PixelShuffle",
        {"s": [1.0, 1, 3, 3]},
    ),
    "nearest by rounding": (
        IMAGES,
        "y = Resize(x, , s)",
        "Affine Upsample",
        {"s": [1.0, 1, 3, 3]},
    ),
    "pad and crop": (
        IMAGES,
        'y = Pad<mode="reflect">(x, p)',
        "Affine Pad Pad",
        {"p": [0, 0, -1, 2, 0, 0, 3, -2]},
    ),
    "half precision": (
        ROWS,
        "a = Cast<to=1>(w); y = MatMul(x, a)",
        "Dense",
        {"w": np.float16([[0.1], [2], [-3e-3], [4]])},
    ),
    "large mean": (
        ROWS,
        "a = Sub(x, m); b = Div(a, k); y = MatMul(b, w)",
        "Standardize Dense",
        {"m": (4,), "k": (4,), "w": (4, 2)},
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_equivalent_graphs_fold_to_the_expected_layers(name, tmp_path):
    shape, nodes, expected, constants = GRAPHS[name]
    assert (
        format_layer_types(assert_agrees(write_graph(tmp_path, shape, nodes, **constants)))
        == expected
    )


def test_a_large_mean_loses_no_precision(tmp_path):
    path = write_graph(tmp_path, "N,1", "a = Sub(x, m); y = MatMul(a, w)", m=1e6, w=[[0.3]])
    assert_close(sl.from_onnx(path).predict([1e6 + 0.125]), [[0.0375]], 1e-7)


def test_a_model_in_half_precision(tmp_path):
    model = onnx.load(
        write_graph(tmp_path, ROWS, "a = Gemm(x, w); y = Tanh(a)", w=np.float16(np.eye(4) / 3))
    )
    for value_info in model.graph.input[0], model.graph.output[0]:
        value_info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, tmp_path / "half.onnx")
    # onnxruntime rounds its output to 16 bits.
    assert_agrees(tmp_path / "half.onnx", tolerance=1e-3)


def test_a_fixed_size_does_not_bind_a_convolutional_model(tmp_path):
    path = write_graph(tmp_path, "1,2,5,5", "y = Conv<pads=[1,1,1,1]>(x, w)", w=(3, 2, 3, 3))
    assert sl.from_onnx(path).state.get_resized_network((9, 7, 2)).output_shape == (9, 7, 3)


def create_integer_lists(min_value, max_value, count):
    return st.lists(st.integers(min_value, max_value), min_size=count, max_size=count)


@settings(max_examples=get_fuzz_example_count(60))
@given(
    st.booleans(),
    create_integer_lists(1, 4, 2),
    create_integer_lists(1, 3, 2),
    create_integer_lists(1, 2, 2),
    st.integers(1, 2),
    create_integer_lists(0, 3, 4) | st.sampled_from(["SAME_UPPER", "SAME_LOWER", "VALID"]),
    create_integer_lists(0, 2, 2),
)
def test_any_convolution(
    tmp_path_factory, is_transposed, size, strides, dilations, groups, pads, extra
):
    operator, shape = "Conv", (6, 4 // groups, *size)
    attributes = f"pads={pads}"
    if isinstance(pads, str):
        # There onnxruntime takes no dilation, and runtimes disagree on long strides.
        attributes = f'auto_pad="{pads}"'
        dilations = [1, 1]
        strides = [min(*size, value) for value in strides]
    if is_transposed:
        operator, shape, strides = "ConvTranspose", (4, 6 // groups, *size), strides[:1] * 2
        attributes += f", output_padding={[value % strides[0] for value in extra]}"
    attributes += f", strides={strides}, dilations={dilations}, group={groups}"
    nodes = f"y = {operator}<{attributes}>(x, w, b)"
    sizes = "N,4,9,7" if pads == "SAME_LOWER" else IMAGES
    assert_agrees(write_graph(tmp_path_factory.mktemp("conv"), sizes, nodes, w=shape, b=(6,)))


def convert_to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def test_onnx_conformance_cases_agree_or_are_rejected_with_a_cause(tmp_path):
    """The first input remains an input, and the others become constants."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    path, agreed = tmp_path / "case.onnx", set()
    for case in filter(lambda case: case.model.graph.input, cases):
        graph = case.model.graph
        ((x, *others), (y, *_)) = (map(convert_to_array, values) for values in case.data_sets[0])
        for value_info, value in zip(graph.input[1:], others, strict=False):
            if isinstance(value, np.ndarray | np.generic):
                graph.initializer.append(
                    numpy_helper.from_array(np.asarray(value), value_info.name)
                )
        onnx.save(case.model, path)
        operators = {node.op_type for node in graph.node}
        try:
            model = sl.from_onnx(path)
        except ValueError as error:
            causes = [f"({operator})" for operator in operators] + [
                "its input",
                "its output",
                "it has ",
            ]
            is_named = any(cause in str(error) for cause in causes) and "damaged" not in str(error)
            if not is_named:
                pytest.fail(f"{case.name}: {error}")
            continue
        x, expected = (
            convert_layout(model, "input", x.astype(float)),
            convert_layout(model, "output", y.astype(float)),
        )
        is_finite = np.isfinite(x).all(axis=tuple(range(1, x.ndim)))
        tolerance = 1e-4 if y.itemsize > 2 else 1e-2  # the reference is not rounded to 16 bits
        assert_close(predict_in_float64(model, x[is_finite]), expected[is_finite], tolerance)
        agreed |= operators
    # The standard has only unsupported cases of these. The fixtures and GRAPHS cover them.
    elsewhere = {
        "Concat",
        "Max",
        "Min",
        "ReduceMax",
        "ReduceMean",
        "Shape",
        "Slice",
        "Tile",
        "Upsample",
    }
    assert (
        tracing.OPERATORS.keys() - agreed
        <= elsewhere | tracing.arithmetic.ELEMENTWISE_FUNCTIONS.keys()
    )
