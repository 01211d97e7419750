"""Several textures as data, depth textures and weights in a texture, against the same as arrays."""

import ctypes
from unittest import mock

import moderngl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn import gpu
from tests.support.helpers import (
    assert_close,
    build_model,
    count_compiles,
    flatten_weights,
    forbid_readback,
    sample_problem,
    use_profile,
)
from tests.support.interrupts import run_interrupted
from tests.support.reference import Reference

SIZE, ROWS = (7, 5), 35
WEIGHT = np.arange(ROWS) % 4 * 250.0


@pytest.fixture
def split(own_context):
    def textures(values, *widths, size=SIZE):
        """The columns in textures of these widths."""
        values = np.asarray(values, np.float32).reshape(size[0] * size[1], -1)
        parts = np.split(values, np.cumsum(widths)[:-1], axis=1) if widths else [values]
        return [own_context.texture(size, part.shape[1], part.copy(), dtype="f4") for part in parts]

    return textures


def read_columns(textures):
    return np.hstack(
        [
            np.frombuffer(texture.read(), "f4").reshape(-1, texture.components)
            for texture in textures
        ]
    )


def build_linear(context, inputs, outputs, loss="mse"):
    layer = sl.Dense(outputs, "softmax" if loss.startswith("categorical") else "linear")
    return build_model([layer], inputs, loss, sl.SGD(0.1), context=context)


def test_a_weighted_g_buffer_trains_like_the_reference(own_context, split, plan):
    model, (x, y) = build_linear(own_context, 9, 5), sample_problem(ROWS, 9, 5)
    reference = Reference(model)
    reference.fit(x, y, 2, 8, True, sample_weight=WEIGHT)
    x[WEIGHT == 0], y[WEIGHT == 0] = np.nan, np.inf  # the sky
    with forbid_readback():
        trainer = model.trainer(
            split(x, 3, 3, 3), split(y, 3, 2), 8, True, sample_weight=split(WEIGHT)[0]
        )
        trainer.step(10)
    assert_close(flatten_weights(model), flatten_weights(reference))


def test_any_split_of_the_columns_gives_the_same(own_context, split):
    widths = st.lists(st.integers(1, 4), min_size=1, max_size=4)

    @given(widths, widths)
    @settings(max_examples=5)
    def check(inputs, outputs):
        x, y = sample_problem(ROWS, sum(inputs), sum(outputs))
        model, out = build_linear(own_context, sum(inputs), sum(outputs)), split(0 * y, *outputs)
        reference = Reference(model)
        reference.fit(x, y, 2, None)
        model.trainer(split(x, *inputs), tuple(split(y, *outputs))).step(2)
        model.predict_texture(split(x, *inputs), out)
        assert_close(read_columns(out), reference.predict(x))

    check()


def test_one_hot_rows_and_scaling_across_textures(own_context, split):
    x, classes = sample_problem(ROWS, 6, 7, "categorical_crossentropy")
    x, layers = (x + 100 * np.arange(6)).astype("f4"), [sl.Standardize(), sl.Dense(7, "softmax")]
    model = build_model(layers, 6, context=own_context)
    model.scaling = x.mean(axis=0), x.std(axis=0)
    expected = model.evaluate(x, classes), model.accuracy(x, classes)
    trainer = model.trainer(split(x, 1, 3, 2), split(np.eye(7)[classes], 3, 4))
    assert expected[1] > 0
    assert_close(model.state.score(trainer.dataset), expected)


def test_channels_by_name(own_context, split):
    x, y = sample_problem(ROWS, 8, 4)
    (first, second), (labels,) = split(x, 4, 4), split(np.column_stack([y[:, :3], WEIGHT]))
    model, out = build_linear(own_context, 5, 3), split(np.full((ROWS, 8), 9), 4, 4)
    reference, chosen = Reference(model), x[:, [0, 1, 2, 7, 5]]
    reference.fit(chosen, y[:, :3], 2, None, sample_weight=WEIGHT)
    inputs = [(first, "rgb"), (second, "wy")]
    model.trainer(inputs, labels, sample_weight=(labels, "a")).step(2)
    model.predict_texture(inputs, [(out[0], "bg"), out[1]])
    (a, b, c), zero = reference.predict(chosen).T, np.zeros(ROWS)
    assert_close(read_columns(out).T, [zero, b, a, zero + 1, c, zero, zero, zero + 1])


def test_depth_and_unfinished_mipmaps_are_read_as_stored_and_left_alone(own_context, split):
    x, y = np.random.default_rng(0).random((ROWS, 2), np.float32), sample_problem(ROWS, 2)[1]
    depth, (plain,), out = own_context.depth_texture(SIZE, x[:, 0].copy()), split(x[:, 1]), split(y)
    plain.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR
    model = build_linear(own_context, 2, 1)
    reference = Reference(model)
    reference.fit(x, y, 2, None)
    model.trainer([depth, plain], out).step(2)
    model.predict_texture([depth, plain], out)
    assert_close(read_columns(out), reference.predict(x))

    gl, actual = ctypes.CDLL("libGL.so.1"), ctypes.c_int()
    depth.use(0)
    gl.glGetTexParameteriv(0xDE1, 0x884C, ctypes.byref(actual))  # the mode of comparison
    assert actual.value == 0x884E
    for unit in range(48):
        gl.glActiveTexture(0x84C0 + unit)
        gl.glGetIntegerv(0x8919, ctypes.byref(actual))  # the bound sampler
        assert actual.value == 0


def test_weights_keep_their_ratios_across_add_data(own_context, split):
    size, rows = (150, 120), 18_000  # enough for a tree of sums
    x, y = sample_problem(rows, 2)
    weight = np.random.default_rng(0).random(rows)
    model, reference = build_linear(own_context, 2, 1), build_linear(own_context, 2, 1)
    X, Y, W, W3 = (split(array, size=size) for array in (x, y, weight, 3 * weight))
    trainer, arrays = (
        each.trainer(x[:9], -y[:9], sample_weight=[900] * 9) for each in (model, reference)
    )
    for new, same in [
        ((X, Y, W), (x, y, weight)),
        ((x, -y, 2 * weight),) * 2,
        ((X, Y), (x, y)),
        ((X, Y, W3), (x, y, 3 * weight)),
    ]:
        trainer.add_data(*new)
        arrays.add_data(*same)
        trainer.step()
        arrays.step()
        assert_close(trainer.cost, arrays.cost)
    assert_close(flatten_weights(model), flatten_weights(reference))


@pytest.mark.parametrize("data_type", ["textures", "arrays"])
def test_set_data_every_frame_allocates_and_compiles_nothing(own_context, split, plan, data_type):
    model = build_linear(own_context, 9, 5)
    reference, trainer = Reference(model), None
    for frame in range(9):
        x, y, weight = *sample_problem(ROWS, 9, 5, seed=frame), np.roll(WEIGHT, frame)
        weight = weight * (frame + 1 if data_type == "textures" or frame < 5 else 1)
        reference.fit(x, y, 1, 8, True, sample_weight=weight)
        if data_type == "textures":
            x, y, weight = split(x, 3, 3, 3), split(y, 3, 2), split(weight)
        trainer = trainer or model.trainer(x, y, 8, True, sample_weight=weight)
        device = model.state.device
        with (
            forbid_readback(),
            count_compiles() as compiles,
            mock.patch.object(device, "record", wraps=device.record) as record,
            mock.patch.object(device, "release_after", wraps=device.release_after) as allocate,
        ):
            trainer.set_data(x, y, weight)
            trainer.step(5)
        assert frame < 7 or not (compiles.called or record.called or allocate.called)
    assert_close(flatten_weights(model), flatten_weights(reference))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_interrupted_data_is_the_old_or_the_new(own_context, split):
    model = build_model([sl.Dense(1)], 2, optimizer=sl.SGD(0), context=own_context)
    arrays = [(*sample_problem(ROWS, 2, seed=seed), seed * WEIGHT) for seed in (1, 2)]
    old, new = ([split(array) for array in dataset] for dataset in arrays)
    trainer, costs = model.trainer(*old[:2]), [model.evaluate(*dataset) for dataset in arrays]
    for _ in range(3):
        lines = run_interrupted(lambda: trainer.set_data(*new), None)
    for line in range(0, lines, 11):
        trainer.set_data(*old)
        run_interrupted(lambda: trainer.set_data(*new), line)
        trainer.step()
        assert np.isclose(trainer.cost, costs, rtol=1e-5).any()


def test_all_zero_sample_weights_change_no_parameter(own_context, split):
    model, (x, y) = build_linear(own_context, 2, 1), sample_problem(ROWS, 2)
    before = flatten_weights(model)
    model.trainer(split(x), split(y), sample_weight=split(0 * WEIGHT)).step(3)
    assert flatten_weights(model).tolist() == before.tolist()


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_an_error_even_outside_the_batch(own_context, split, bad):
    model, (x, y) = build_linear(own_context, 2, 1), sample_problem(ROWS, 2)
    model.trainer(split(x), split(y), 4, sample_weight=split([*WEIGHT[1:], bad])).step()
    with pytest.raises(sl.DivergedError, match="negative weight"):
        model.get_weights()


def test_as_many_textures_as_opengl_guarantees_and_no_more(own_context, split):
    model, (x, y) = build_linear(own_context, 14, 8), sample_problem(ROWS, 14, 8)
    X, out = split(x, *[1] * 14), split(0 * y, *[1] * gpu.MAX_ATTACHMENTS)
    reference = Reference(model)
    reference.fit(x, y, 1, None)
    model.trainer(X, split(y, 4, 4)).step()
    model.predict_texture(X, out)
    assert_close(read_columns(out), reference.predict(x))
    for call, message in [
        (
            lambda: model.trainer(X, split(y, 4, 4), sample_weight=X[0]),
            "X has 14 and y has 2 and sample_weight has 1.* 16",
        ),
        (
            lambda: build_linear(own_context, 15, 1).predict_texture([*X, X[0]], out[0]),
            "X has 15.* 14",
        ),
        (
            lambda: build_linear(own_context, 1, 9).predict_texture(X[0], [*out, X[1]]),
            "out has 9.* 8",
        ),
    ]:
        with pytest.raises(ValueError, match=f"too many textures: {message}"):
            call()


def test_ambiguous_or_invalid_textures_are_rejected_by_name(own_context, split):
    model, (x, y) = build_linear(own_context, 9, 3), sample_problem(ROWS, 9, 3)
    X, (Y,), rgba = split(x, 3, 3, 3), split(y), split(np.zeros((ROWS, 12)), 4, 4, 4)
    (small,), depth = split(np.zeros(4), size=(2, 2)), own_context.depth_texture(SIZE)
    filtering = sl.Sequential([sl.Conv2D(3)], context=own_context)
    for call, message in [
        (lambda: model.trainer(rgba, Y), r"X has 4 \+ 4 \+ 4 channels.* 9.*'rgb'"),
        (lambda: model.trainer([rgba[0], *X[1:]], Y), r"X has 4 \+ 3 \+ 3"),
        (lambda: model.trainer(X, [Y, Y]), r"y has 3 \+ 3"),
        (lambda: model.trainer(X[:2], Y), "X has 6 channels, but the model takes 9"),
        (lambda: model.trainer([*X, small], Y), r"X\[3\] of size \(2, 2\)"),
        (lambda: model.trainer([*X, x], Y), r"X\[3\] must be a moderngl.Texture"),
        (lambda: model.trainer(X, y), "y must be a moderngl.Texture"),
        (lambda: model.trainer(x, Y), "X must be a moderngl.Texture"),
        (lambda: model.trainer(X, (Y, "rga")), "y has the channels 'rgb'"),
        (lambda: model.trainer(X, (Y, "x;}")), "y has the channels 'rgb'"),
        (lambda: model.trainer(X, Y, sample_weight=WEIGHT), "sample_weight must be a moderngl"),
        (lambda: model.trainer(X, Y, sample_weight=Y), "sample_weight has 3 channels"),
        (lambda: model.trainer(X, Y, sample_weight=small), "sample_weight of size"),
        (lambda: model.fit(X, Y), "trainer and predict_texture take textures"),
        (lambda: model.predict_texture(X, X[1]), "another texture"),
        (lambda: model.predict_texture(X, [(Y, "r"), (Y, "gb")]), "only once"),
        (lambda: model.predict_texture(X, (Y, "rg")), "out has 2 channels"),
        (lambda: model.predict_texture(X, [(Y, "rg"), depth]), "not a depth texture"),
        (lambda: model.predict_texture(X, [Y, small]), r"out\[1\] of size"),
        (lambda: filtering.predict_texture([(X[0], "rg"), depth], Y), "X must be one texture"),
        (lambda: filtering.predict_texture(X[0], (Y, "bgr")), "out must be one texture"),
        (lambda: model.predict_texture(X, []), "out must be a moderngl.Texture"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    model.predict_texture([*X[:2], rgba[0]], rgba[1])  # a last alpha can only be spare


def test_wide_layers_as_opengl_3_3_cards_run_them(own_context, split, monkeypatch):
    layers = [sl.Dense(32, "relu"), sl.Dense(28, "tanh"), sl.Dense(3)]
    model, (x, y) = build_model(layers, 9, context=own_context), sample_problem(ROWS, 9, 3)
    default, out = model.live_function().source, split(y)
    use_profile(monkeypatch, "old hardware", model.state.device)
    model.predict_texture(split(x, 3, 3, 3), out)
    assert_close(read_columns(out), Reference(model).predict(x))
    assert model.live_function().source != default


def test_a_grid_trains_on_weighted_textures(own_context, split):
    x, y = np.random.default_rng(0).random((ROWS, 2)), sample_problem(ROWS, 2)[1]
    layers = [sl.Grid(2, 2, 2, 4), sl.Dense(1)]
    model, reference = (
        build_model(layers, 2, "mse", sl.SGD(0.1), context=own_context) for _ in range(2)
    )
    out = split(y)
    model.trainer(split(x, 1, 1), out, sample_weight=split(WEIGHT)).step(3)
    reference.trainer(x, y, sample_weight=WEIGHT).step(3)
    model.predict_texture(split(x, 1, 1), out)
    assert_close(flatten_weights(model), flatten_weights(reference))
    assert_close(read_columns(out), reference.predict(x))
