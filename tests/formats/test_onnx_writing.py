"""Models become ONNX files that onnxruntime agrees with, and that read back."""

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn import layers
from shaderlearn.formats.onnx import writing
from tests.support.helpers import assert_close, build_model, get_fuzz_example_count, sample_problem
from tests.support.onnx_files import (
    IMPORTED_ACTIVATIONS,
    predict_in_float64,
    predict_in_onnxruntime,
)
from tests.support.reference import ACTIVATIONS, GAUSSIAN

WIDTH = 4

activations = st.sampled_from(
    [*(name for name in ACTIVATIONS if name != GAUSSIAN), *IMPORTED_ACTIVATIONS]
)
window_sizes = st.integers(1, 3) | st.tuples(st.integers(1, 4), st.integers(1, 3))
pointwise = st.builds(sl.Apply, activations) | st.sampled_from(
    [sl.Affine(), sl.PReLU(), sl.Clip(), sl.Clip(None, 0.2), sl.Clip(-0.1, None), sl.Dropout(0.5)]
)
dense = st.builds(sl.Dense, st.just(WIDTH), activations, bias=st.booleans())


def convolutions(filters=WIDTH, strides=st.just(1), paddings=("same", "edge", "wrap")):  # noqa: B008
    options = {"strides": strides, "padding": st.sampled_from(paddings), "bias": st.booleans()}
    return st.builds(sl.Conv2D, st.just(filters), window_sizes, activations, **options)


def with_residuals(layer):
    def residuals(inner):
        return st.builds(
            sl.Residual, *(st.lists(inner, min_size=size, max_size=2) for size in (1, 0))
        )

    return st.recursive(layer | pointwise, residuals, max_leaves=4)


resizing = st.one_of(
    st.tuples(convolutions(WIDTH, window_sizes, ("same", "edge", "wrap", "valid"))),
    st.tuples(convolutions(4 * WIDTH), st.just(sl.PixelShuffle(2))),
    st.tuples(st.builds(sl.MaxPool2D, window_sizes) | st.builds(sl.AveragePool2D, window_sizes)),
    st.tuples(st.builds(sl.Upsample, st.integers(1, 3), st.sampled_from(["nearest", "bilinear"]))),
    st.tuples(
        st.builds(
            sl.Pad, *[st.integers(-2, 2)] * 4, st.sampled_from(["zeros", "edge", "wrap", "reflect"])
        )
    ),
)


@st.composite
def models(draw):
    stack, shape = draw(st.sampled_from([[], [sl.Standardize()]]))[:], (WIDTH,)
    if draw(st.booleans()):
        shape, size_preserving = (
            (draw(st.integers(19, 22)), 17, WIDTH),
            with_residuals(convolutions()),
        )
        stack += [draw(convolutions()), *draw(resizing), draw(size_preserving), *draw(resizing)]
        head = draw(st.sampled_from([None, sl.Flatten(), sl.GlobalAveragePool2D()]))
        stack += [head, draw(dense)] if head else []
    else:
        stack += [sl.FourierFeatures(2)] * draw(st.booleans())
        stack += [*draw(st.lists(with_residuals(dense), max_size=3)), draw(dense)]
    model = build_model(stack, shape, "mse")
    if isinstance(stack[0], sl.Standardize):
        model.scaling = [0.5, -2, 0, 1], [2, 0.7, 1, 3]
    return model


def run_onnx_file(path, x):
    """Takes and returns images in NHWC layout."""
    y = predict_in_onnxruntime(path, np.moveaxis(x, -1, 1).copy())
    return np.moveaxis(y, 1, -1)


@settings(max_examples=get_fuzz_example_count(60))
@given(models())
def test_random_models_round_trip(tmp_path_factory, model):
    model.to_onnx(path := tmp_path_factory.getbasetemp() / "random.onnx")
    onnx.checker.check_model(path, full_check=True)
    shape = model.state.network.input_shape
    if onnx.load(path).graph.input[0].type.tensor_type.shape.dim[-1].dim_param:
        shape = shape[0] + 1, shape[1] + 3, WIDTH  # it claims to take any size
    x = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    expected = predict_in_float64(model, x)
    assert_close(run_onnx_file(path, x), expected, 1e-4)
    assert_close(predict_in_float64(sl.from_onnx(path), x), expected, 1e-4)


def test_standard_layers_round_trip_exactly(tmp_path):
    body = [sl.Conv2D(5, 3, sl.LeakyReLU(0.1), padding="edge"), sl.Conv2D(4), sl.PixelShuffle(2)]
    stack = [sl.Residual(body, [sl.Upsample(2, "bilinear")]), sl.Clip(0, 0.9), sl.Flatten()]
    model = build_model([*stack, sl.Dense(5, "gelu"), sl.Dense(3, "silu", bias=False)], (2, 2, 1))
    model.metadata = {"outputs": ["a", "b", "c"], "notes": "private"}
    model.to_onnx(tmp_path / "model.onnx")
    imported = sl.load(tmp_path / "model.onnx")
    assert imported.layers == model.layers
    assert all(map(np.array_equal, imported.get_weights(), model.get_weights(), strict=False))
    assert imported.metadata["outputs"] == ["a", "b", "c"]
    assert b"private" not in (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize(("mean", "dtype"), [(1234.567, np.float32), (1.7e9 + 0.3, np.float64)])
def test_scaling_keeps_its_precision(mean, dtype, tmp_path):
    model = build_model([sl.Standardize(), sl.Dense(1)], 1)
    model.scaling, x = ([mean], [0.1]), (mean + sample_problem(5, 1)[0] / 10).astype(dtype)
    model.to_onnx(path := tmp_path / "model.onnx")
    assert_close(run_onnx_file(path, x), predict_in_float64(model, x))
    assert_close(predict_in_float64(sl.from_onnx(path), x), predict_in_float64(model, x))


@pytest.mark.parametrize("inputs", [1, 5])
def test_input_features_match_onnxruntime(inputs, tmp_path):
    model = build_model(
        [sl.InputFeatures(squares=True, products=True, sines=True), sl.Dense(2)], inputs
    )
    model.to_onnx(tmp_path / "model.onnx")
    x = sample_problem(5, inputs)[0].astype(np.float32)
    assert_close(run_onnx_file(tmp_path / "model.onnx", x), predict_in_float64(model, x))


@pytest.mark.parametrize("inputs", [1, 2, 4])
@pytest.mark.parametrize("wrap", [False, True])
def test_grid_matches_onnxruntime(inputs, wrap, tmp_path):
    model = build_model([sl.Grid(3, 2, 2, 20, table_size=50, wrap=wrap), sl.Dense(2)], inputs)
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(size=array.shape) for array in model.get_weights()])
    model.to_onnx(tmp_path / "model.onnx")
    x = np.float32([[0] * inputs, [1] * inputs, *rng.uniform(-0.2, 1.2, (40, inputs))])
    assert_close(run_onnx_file(tmp_path / "model.onnx", x), predict_in_float64(model, x))


def test_hashed_grid_needs_only_int32(tmp_path):
    resolution, table_size = 2**20, 1_000_003
    grid = sl.Grid(1, 1, 2, resolution, table_size=table_size, wrap=True)
    model = sl.Sequential([grid, sl.Dense(1)]).build(4)
    # At a vertex, the output is the index of its entry.
    model.set_weights([np.arange(table_size)[:, None], [[1.0]], [0.0]])
    model.to_onnx(path := tmp_path / "model.onnx")

    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    assert onnx.TensorProto.INT64 not in {
        info.type.tensor_type.elem_type for info in graph.value_info
    }
    constants = map(onnx.numpy_helper.to_array, graph.initializer)
    assert max(abs(constant).max() for constant in constants) < 2**31

    vertices = np.random.default_rng(0).integers(resolution, size=(500, 4), dtype=np.uint32)
    vertices[0] = resolution - 1
    hashes = np.bitwise_xor.reduce(vertices * np.uint32([1, 2654435761, 805459861, 3674653429]), 1)
    indices = run_onnx_file(path, np.float32(vertices / resolution))[:, 0]
    np.testing.assert_array_equal(indices, hashes % table_size)


@pytest.mark.parametrize(
    ("output_layer", "loss", "classes"),
    [
        (sl.Dense(3, "softmax"), None, ("high", "low", "mid")),
        (sl.Dense(1, "sigmoid"), None, (False, True)),
        (sl.Dense(1), "hinge", ("no", "yes")),
    ],
)
def test_column_names_and_classes_survive_round_trip(output_layer, loss, classes, tmp_path):
    frame = pd.DataFrame(sample_problem(12, 3)[0], columns=["age", "größe", "mass"])
    model = sl.Sequential([output_layer], loss, seed=0)
    model.fit(frame, np.resize(classes, 12), epochs=1)
    model.to_onnx(tmp_path / "model.onnx")
    imported, reordered = sl.from_onnx(tmp_path / "model.onnx"), frame.iloc[:, ::-1]
    assert imported.classes == classes
    assert_close(imported.predict(reordered), predict_in_float64(model, frame.to_numpy()))
    assert imported.predict_classes(reordered).tolist() == model.predict_classes(frame).tolist()


def test_target_names_survive_round_trip(tmp_path):
    x, y = sample_problem(6, 2, 2)
    targets, model = pd.DataFrame(y, columns=["a", "b"]), sl.Sequential([sl.Dense(2)], seed=0)
    model.fit(x, targets, epochs=1)
    model.to_onnx(tmp_path / "model.onnx")
    loss = sl.from_onnx(tmp_path / "model.onnx").evaluate(x, targets[["b", "a"]])
    assert loss == pytest.approx(np.mean((predict_in_float64(model, x) - y) ** 2), rel=1e-4)


@pytest.mark.parametrize(
    "labels",
    ['{"input_names": ["a"]}', '{"input_names": "ab"}', '{"classes": ["a", 1]}', "[]", "{"],
)
def test_labels_that_do_not_match_the_graph_are_rejected(labels, tmp_path):
    build_model([sl.Dense(1)], 2).to_onnx(path := tmp_path / "model.onnx")
    onnx.helper.set_model_props(edited := onnx.load(path), {"shaderlearn.labels": labels})
    onnx.save(edited, path)
    with pytest.raises(ValueError, match=r"cannot load .*shaderlearn\.labels"):
        sl.from_onnx(path)


def test_custom_activation_matches_onnxruntime(tmp_path):
    value = """
        (z > 0.5 && !(z >= 1.0) || z != z ? exp(-z * z) : z < -1 ? fract(z) : mod(z, 0.3) / 2)
        + mix(smoothstep(-1.0, 1.0, z), step(0.2, z), 0.25) - pow(abs(z), 1.5f) * log2(2.0 + sin(z))
    """
    model = build_model([sl.Dense(4, sl.Activation(value, "1.0"))], 2)
    model.to_onnx(tmp_path / "model.onnx")
    x = sample_problem(30, 2)[0].astype(np.float32)
    assert_close(run_onnx_file(tmp_path / "model.onnx", x), model.predict(x), 1e-4)


def test_rejected_models_leave_no_file(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    with pytest.raises(ValueError, match=r"'dot\(vec2.* cannot be written as ONNX.*smoothstep"):
        build_model([sl.Dense(1, sl.Activation("dot(vec2(z), vec2(z))", "1.0"))], 1).to_onnx(path)
    with pytest.raises(ValueError, match="Standardize has measured nothing"):
        build_model([sl.Standardize(), sl.Dense(1)], 1).to_onnx(path)
    with pytest.raises(ValueError, match=r"call model\.to_onnx"):
        build_model([sl.Dense(1)], 1).export("onnx")
    monkeypatch.delitem(writing._WRITERS, sl.PReLU)
    with pytest.raises(ValueError, match="PReLU cannot be written as ONNX"):
        build_model([sl.PReLU()], 1).to_onnx(path)
    assert not path.exists()


def test_every_layer_has_a_writer():
    assert set(layers.LAYER_TYPES) - set(writing._WRITERS) == {sl.Apply}  # it adds only other nodes
