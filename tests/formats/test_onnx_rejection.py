"""ONNX files that cannot be imported exactly are rejected, with the cause."""

import os
import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn.formats.onnx import file
from tests.support.helpers import get_fuzz_example_count
from tests.support.onnx_files import FIXTURES, assert_agrees, write_graph

IMAGES, ROWS = "N,4,H,W", "N,4"
SIDE_FILE = "fsrcnn-dynamo.onnx.data"

# The input's shape, the nodes, the message and the constants.
GRAPHS = [
    (
        ROWS,
        "a = Relu(x); y = LogSoftmax(a)",
        r"node 'y' \(LogSoftmax\).* not supported. These are: Abs, Add",
        {},
    ),
    (ROWS, "y = com.example.Relu(x)", "'com.example.Relu' is not supported", {}),
    (ROWS, "y = Relu<leak=0.5>(x)", "the attribute 'leak' is not supported", {}),
    (ROWS, "y = Mul(x, x)", r"\(Mul\).* part of an activation", {}),
    (ROWS, "a = Add(x, k); b = Sigmoid(a); y = Mul(x, b)", "part of an activation", {"k": 1e-4}),
    (ROWS, "a = Mul(x, k); b = Sigmoid(a); y = Mul(x, b)", "part of an activation", {"k": (4,)}),
    (ROWS, "a = Min(x, k); b = Sigmoid(x); y = Mul(a, b)", "part of an activation", {"k": 1e9}),
    (ROWS, "a = MatMul(x, w); y = Mul(x, a)", "part of an activation", {"w": (4, 4)}),
    (ROWS, "a = Transpose(x); y = MatMul(x, a)", "second input must be constant", {}),
    (ROWS, "y = Concat<axis=1>(x, x)", r"\(Concat\)", {}),
    (ROWS, "y = Softmax<axis=0>(x)", "axis 0", {}),
    (ROWS, "y = Div(x, k)", "not finite", {"k": 0.0}),
    (ROWS, "y = MatMul(x, w)", "must be finite", {"w": np.full((4, 1), np.nan)}),
    (ROWS, "y = Cast<to=7>(x)", "to=INT64", {}),
    (ROWS, "y = Relu(z)", "'z' comes from no earlier node", {}),
    (ROWS, "a = RandomNormal<shape=[4]>(); y = Add(x, a)", "'RandomNormal' is not supported", {}),
    (ROWS, "a = ConstantOfShape(s); y = Add(x, a)", "the limit is", {"s": [10**6, 10**6]}),
    ("N,C", "y = Relu(x)", "channels need a fixed size", {}),
    ("N,4,L", "y = Conv(x, w)", "need a fixed size", {"w": (2, 4, 3)}),
    (IMAGES, "y = Conv<dilations=[99999,99999]>(x, w)", "the limit is", {"w": (2, 4, 3, 3)}),
    (IMAGES, "y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(x)", r"strides=\[2, 2\]", {}),
    (IMAGES, "a, y = MaxPool<kernel_shape=[1,1]>(x)", "only its first output", {}),
    (
        IMAGES,
        'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , s)',
        "'align_corners' is not supported, only 'half_pixel'",
        {"s": [1.0, 1, 2, 2]},
    ),
    (IMAGES, "y = Resize(x, , , s)", "scales=", {"s": [6, 4, 768, 1152]}),
    (IMAGES, "y = Transpose<perm=[0,1,3,2]>(x)", r"\(Transpose\): the output", {}),
    (IMAGES, "a = Flatten(x); y = MatMul(a, w)", "export it with that", {"w": (64, 2)}),
    (
        IMAGES,
        'y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)',
        "depend on the input's size",
        {"w": (2, 4, 3, 3)},
    ),
    (
        "1,4,3,3",
        "a = Transpose<perm=[0,1,3,2]>(x); y = Concat<axis=2>(x, a)",
        "circular padding",
        {},
    ),
    (
        IMAGES,
        'y = Conv<auto_pad="SAME_UPPER", strides=[4,4]>(x, w)',
        "disagree",
        {"w": (2, 4, 1, 1)},
    ),
    ("N,99999999999", "y = Neg(x)", "the limit is", {}),
    ("1,4,3,3", "y = Add(x, k)", "one for each channel", {"k": (4, 3, 3)}),
]


@pytest.mark.parametrize(("shape", "nodes", "message", "constants"), GRAPHS)
def test_unsupported_graphs(shape, nodes, message, constants, tmp_path):
    with pytest.raises(ValueError, match=f"cannot load .*model.onnx: .*{message}"):
        sl.from_onnx(write_graph(tmp_path, shape, nodes, **constants))


def test_skip_connections_with_exponential_expansion(tmp_path):
    nodes = [
        f"t{index} = Tanh(v{index + 1}); v{index + 2} = Add(t{index}, v{index})"
        for index in range(60)
    ]
    text = f"v0 = Relu(x); v1 = Sin(x); {'; '.join(nodes)}; y = Relu(v61)"
    with pytest.raises(ValueError, match=r"\(Add\): its branches need over"):
        sl.from_onnx(write_graph(tmp_path, ROWS, text))


def write_slice(directory, shape, start, end):
    nodes = "y = Slice(x, starts, ends, axes)"
    return write_graph(directory, shape, nodes, starts=[start], ends=[end], axes=[2])


@pytest.mark.parametrize(("start", "end"), [(1, 2000), (0, 2000), (-2000, -1), (0, 500)])
def test_slice_bound_that_only_larger_images_reach(start, end, tmp_path):
    with pytest.raises(ValueError, match=rf"\(Slice\): the range {start}:{end} .*fixed size"):
        sl.from_onnx(write_slice(tmp_path, "N,1,H,W", start, end))
    assert_agrees(write_slice(tmp_path, "N,1,2100,3", start, end))


@pytest.mark.parametrize("end", [-1, 10**9, 2**63 - 1])
def test_slice_relative_to_the_end_applies_at_any_size(end, tmp_path):
    assert_agrees(write_slice(tmp_path, "N,1,H,W", 1, end), free=(1, 2100, 3))


@pytest.mark.parametrize("opset", [6, 1000])
def test_other_opsets(opset, tmp_path):
    with pytest.raises(ValueError, match=f"it has opset {opset}, and 7 to"):
        sl.from_onnx(write_graph(tmp_path, ROWS, "y = Relu(x)", opset))


def test_truncated_foreign_and_oversized_files(tmp_path):
    original, path = (FIXTURES / "mlp-dynamo.onnx").read_bytes(), tmp_path / "model.onnx"
    for content in (
        *(original[:length] for length in range(0, len(original), 7)),
        b"x,y\n1,2\n",
        b"PK\3\4" * 9,
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated, or not an ONNX file"):
            sl.load(path)
    os.truncate(path, file.MAX_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.onnx")
    for name in path, tmp_path / "pipe.onnx", tmp_path:
        with pytest.raises(ValueError, match="an ordinary file of at most"):
            sl.from_onnx(name)
    model = onnx.load_from_string(original)
    model.graph.initializer[0].dims[0] = 10**10
    path.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="numbers; the limit is"):
        sl.from_onnx(path)


def test_external_data_is_read_only_from_the_models_directory(tmp_path):
    def write_model_with_location(location):
        model = onnx.load(FIXTURES / "fsrcnn-dynamo.onnx", load_external_data=False)
        for entry in (
            entry for tensor in model.graph.initializer for entry in tensor.external_data
        ):
            entry.value = location if entry.key == "location" else entry.value
        (directory / "model.onnx").write_bytes(model.SerializeToString())
        return directory / "model.onnx"

    (directory := tmp_path / "model").mkdir()
    outside = shutil.copy(FIXTURES / SIDE_FILE, tmp_path)
    (directory / "link").symlink_to(outside)
    for location in f"../{SIDE_FILE}", outside, "link":
        with pytest.raises(ValueError, match="outside the model's directory"):
            sl.from_onnx(write_model_with_location(location))
    with pytest.raises(ValueError, match=f"side file '{SIDE_FILE}', which is not beside it"):
        sl.from_onnx(write_model_with_location(SIDE_FILE))
    shutil.copy(outside, directory)
    assert_agrees(directory / "model.onnx")
    os.truncate(directory / SIDE_FILE, 100)
    with pytest.raises(ValueError, match="is truncated"):
        sl.from_onnx(directory / "model.onnx")


@settings(max_examples=get_fuzz_example_count(100))
@given(st.sampled_from(sorted(FIXTURES.glob("*.onnx"))), st.randoms(use_true_random=True))
def test_corruption_raises_only_value_error(tmp_path_factory, original, random):
    model = onnx.load(original)
    for _ in range(random.randint(1, 3)):
        node, other = random.choices(model.graph.node, k=2)
        tensor = random.choice(model.graph.initializer)
        field = random.choice(
            [node.input, tensor.dims, *(attribute.ints for attribute in node.attribute)]
        )
        if not field or random.random() < 0.2:
            node.op_type = other.op_type
        elif random.random() < 0.2:
            field.pop()
        else:
            choices = [*other.input, ""] if isinstance(field[0], str) else [-1, 0, 1, 2, 3, 2**40]
            field[random.randrange(len(field))] = random.choice(choices)
    path = tmp_path_factory.getbasetemp() / "damaged.onnx"
    path.write_bytes(model.SerializeToString())
    try:
        layers = sl.from_onnx(path).layers
    except ValueError as error:
        layers = str(error).startswith(f"cannot load {path}: ")
    assert layers
