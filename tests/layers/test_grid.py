"""The Grid layer: lookups, the scattered gradient, and its use across the library."""

import ctypes
import pickle
import time
from unittest import mock

import moderngl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.plans import Parameters, dataset
from shaderlearn.plans.fragment import grid_table
from shaderlearn.training import progress
from tests.support.helpers import (
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    flatten_weights,
    forbid_readback,
    force_plan,
    patch_profile,
)
from tests.support.interrupts import run_interrupted
from tests.support.live_programs import FRAGMENT, PIXELS, VERTEX, as_texture
from tests.support.models import GRIDS, build_grid_model, make_grid_rows
from tests.support.reference import Reference

# tests/plans/test_workgroup.py has the same for the workgroup plans.
pytestmark = pytest.mark.usefixtures("without_workgroups")
SMALL = GRIDS[1]


@pytest.mark.parametrize("plan", ["fused", "layered"])
@pytest.mark.parametrize(("inputs", "grid"), GRIDS)
def test_predictions_match_the_reference(inputs, grid, plan):
    model, (x, _) = build_grid_model(inputs, grid), make_grid_rows(50, inputs)
    with force_plan(plan):
        assert_close(model.predict(x), Reference(model).predict(x))


@pytest.fixture(params=["swept", "by points"])
def update_strategy(request, monkeypatch):
    """Both ways of clearing and updating a level, whatever its size."""
    monkeypatch.setattr(grid_table, "POINT_TEXELS", 10**9 if request.param == "swept" else 0)


@pytest.mark.parametrize(("inputs", "grid"), GRIDS)
def test_training_matches_the_reference(inputs, grid, update_strategy):
    model = build_grid_model(inputs, grid, sl.SGD(0.3, momentum=0.9))
    assert_trains_like_reference(model, *make_grid_rows(23, inputs), batch_size=9, shuffle=True)


def test_standardize_maps_the_range_to_the_grid(update_strategy):
    plain, (x, y) = build_grid_model(2, GRIDS[1][1], sl.SGD(0.3)), make_grid_rows(23, 2)
    x = x.clip(0, 1)
    scaled = sl.Sequential([sl.Standardize(), *plain.layers], "mse", sl.SGD(0.3))
    scaled.set_weights(plain.get_weights())
    plain.fit(x, y, 2, 9, shuffle=False)
    scaled.fit(x * (4, 50) - 3, y, 2, 9, shuffle=False)
    assert_close(scaled.predict(x * (4, 50) - 3), plain.predict(x))


def test_training_inputs_outside_the_grid_are_rejected_by_column():
    model, (x, y) = build_grid_model(*SMALL), make_grid_rows(23, 2)
    frame, trainer = pd.DataFrame(x * (1, 100), columns=["u", "depth"]), model.trainer(x, y)
    for train in model.fit, model.trainer, trainer.set_data, trainer.add_data:
        with pytest.raises(ValueError, match=r"row 1, column 'depth' is 100.*sl\.Standardize"):
            train(frame, y)
    model.trainer(frame, y, sample_weight=np.arange(23) == 0)


def test_later_inputs_outside_the_measured_range_are_rejected():
    model, (x, y) = sl.Sequential([sl.Standardize(), SMALL[1], sl.Dense(2)]), make_grid_rows(23, 2)
    model.trainer(100 * x, y)
    trainer = model.trainer(90 * x, y)
    trainer.add_data(95 * x, y)
    for train in model.fit, model.trainer, trainer.set_data, trainer.add_data:
        with pytest.raises(ValueError, match=r"row 1, column 0 is 200.*model\.scaling"):
            train(200 * x, y)


@pytest.mark.parametrize("wrap", [False, True])
def test_standardize_keeps_the_lowest_and_highest_inputs_distinct(wrap):
    x = np.linspace(0, 100, 21)
    model = sl.Sequential([sl.Standardize(), sl.Grid(2, 4, 4, 32, wrap=wrap), sl.Dense(1)], seed=0)
    model.fit(x, x)
    np.testing.assert_allclose(model.predict(x).ravel(), x, atol=1)


@pytest.mark.parametrize(("value", "argument"), [(np.nan, 0), (np.inf, 0), (np.nan, 1)])
def test_non_finite_texel_raises_diverged_error(own_context, value, argument):
    model = build_model([SMALL[1], sl.Dense(2)], 2, "mae", sl.SGD(0.1), context=own_context)
    data, before = make_grid_rows(35, 2), flatten_weights(model)
    data[argument][9, 1] = value
    trainer = model.trainer(*(as_texture(own_context, array) for array in data))
    trainer.step()
    with pytest.raises(sl.DivergedError, match="NaN"):
        model.get_weights()
    np.testing.assert_array_equal(flatten_weights(model), before)


def test_resolutions_grow_geometrically():
    assert sl.Grid().sides == (16, 32, 64, 128, 256)
    assert sl.Grid(1, finest=8).sides == (8,)


@pytest.mark.parametrize("wrap", [False, True])
def test_entries_lie_at_the_documented_positions(wrap):
    model = sl.Sequential([sl.Grid(1, 4, finest=5, wrap=wrap), sl.Dense(4, bias=False)])
    table = np.random.default_rng(0).normal(size=(25, 4))
    model.set_weights([table, np.eye(4)])
    v, u = np.mgrid[:5, :5].reshape(2, -1) / (5 if wrap else 4)
    assert_close(model.predict(np.column_stack([u, v])), table)


def test_quantised_levels_have_256_values_and_keep_their_range():
    grid = sl.Grid(2, 2, 30, 40)
    arrays = build_grid_model(2, grid).get_weights()
    arrays[0][:, 1] = 0.25
    rounded = grid.quantised(arrays)
    for before, after in zip(arrays[:2], rounded, strict=False):
        assert (abs(after - before) <= np.ptp(before, axis=0) / 509).all()
        assert_close(np.ptp(after, axis=0), np.ptp(before, axis=0))
        assert 100 < len(set(after[:, 0])) <= 256
    np.testing.assert_array_equal(rounded[2], arrays[2])


@pytest.fixture
def by_points(monkeypatch):
    monkeypatch.setattr(grid_table, "POINT_TEXELS", 0)


@pytest.mark.parametrize(
    "optimizer",
    [
        sl.Adam(0.01, clip_norm=0.05),
        sl.AdamW(0.01, weight_decay=0.5, schedule=sl.CosineDecay(9)),
        sl.Adamax(0.01),
        sl.Adagrad(0.1, weight_decay=0.1, initial_accumulator_value=0.1),
        sl.Adadelta(),
        sl.RMSprop(0.01, eps=1e-4),
        sl.SGD(0.3),
    ],
    ids=lambda optimizer: type(optimizer).__name__,
)
def test_every_optimizer_skips_untouched_entries(optimizer, by_points):
    model, (x, y) = build_grid_model(*SMALL, optimizer), make_grid_rows(23, 2)
    before = model.get_weights()[2].reshape(12, 12, 4)
    weights = np.arange(23) % 3
    assert_trains_like_reference(model, x * 0.375, y, 3, 9, True, sample_weight=weights)
    np.testing.assert_array_equal(model.get_weights()[2].reshape(12, 12, 4)[6:], before[6:])


def test_micro_batches_with_dropout_and_a_penalty(update_strategy, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_RESIDENT_BYTES", 0)
    monkeypatch.setattr(dataset, "WINDOW_BYTES", 200)
    layers = [SMALL[1], sl.Dropout(0.3), sl.Dense(2, l2=0.1)]
    model = build_model(layers, 2, "mse", sl.SGD(0.5, momentum=0.9))
    assert_trains_like_reference(model, *make_grid_rows(40, 2), batch_size=17, shuffle=True)


def test_levels_beyond_the_texture_size_train_the_same(monkeypatch):
    patch_profile(monkeypatch, max_texture_size=128)
    model = build_grid_model(2, sl.Grid(2, 4, 3, 127, wrap=True), sl.SGD(0.3, momentum=0.9))
    assert_trains_like_reference(model, *make_grid_rows(23, 2), batch_size=9, shuffle=True)


@settings(max_examples=12)
@given(st.integers(1, 3), st.integers(2, 40), st.integers(1, 40), st.integers(1, 40), st.data())
def test_any_row_count_and_resolution_train_like_the_reference(levels, finest, count, batch, data):
    inputs = data.draw(st.integers(2, 3))
    grid = sl.Grid(levels, 4, min(finest, 9), finest, wrap=data.draw(st.booleans()))
    x, y = make_grid_rows(count + 2, inputs, seed=count)
    assert_trains_like_reference(build_grid_model(inputs, grid, sl.SGD(0.3)), x, y, 2, batch)


def test_sweeps_and_points_give_the_same_bits_and_a_saved_model_resumes_exactly(monkeypatch):
    data, swept, paused = make_grid_rows(300, 2), build_grid_model(*SMALL), build_grid_model(*SMALL)
    swept.fit(*data, 4, 100)
    monkeypatch.setattr(grid_table, "POINT_TEXELS", 0)
    paused.fit(*data, 2, 100)
    resumed = pickle.loads(pickle.dumps(paused))
    for model in paused, resumed:
        model.fit(*data, 2, 100)
        assert_same(model, swept)


def test_point_updates_survive_other_writers(monkeypatch):
    def run(point_texels):
        monkeypatch.setattr(grid_table, "POINT_TEXELS", point_texels)
        model, (x, y) = build_grid_model(*SMALL, sl.Adam(0.1)), make_grid_rows(40, 2)
        one, other = model.trainer(x, y, 3), model.trainer(x[::-1], y, 4)
        for trainer in one, other, one:
            trainer.step(3)
        model.set_weights([2 * array for array in model.get_weights()])
        one.step(3)
        for _ in range(2):  # each ends with a step that is undone
            model.fit(x, y, 1, 3)
        model.fit(x, y, 2, 3, restarts=2, validation_split=0.2, patience=1)
        one.step(3)
        return model

    assert_same(run(0), run(10**9))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_interrupted_trainer_resumes_exactly(by_points):
    def start_training():
        model = build_grid_model(*SMALL)
        trainer = model.trainer(*make_grid_rows(12, 2), 3)
        trainer.step(4)
        return model, trainer

    (expected, trainer), lines = start_training(), run_interrupted(start_training()[1].step, None)
    trainer.step(5)
    for line in np.linspace(0, lines, 70, dtype=int):
        model, trainer = start_training()
        run_interrupted(trainer.step, line)
        trainer.step(9 - trainer.steps)
        assert_same(model, expected)


def test_step_cost_is_independent_of_table_size():
    def count_fragments(finest):
        trainer = build_grid_model(2, sl.Grid(2, 4, 8, finest)).trainer(*make_grid_rows(64, 2), 16)
        trainer.step()
        with mock.patch.object(gpu.Device, "submit", autospec=True) as submit:
            trainer.step()
        draws = [call.args[1] for call in submit.call_args_list]
        return sum(draw.point_count if draw.point_count > 1 else draw.count for draw in draws)

    assert 0 < count_fragments(64) == count_fragments(640)


def test_dispatches_stay_long_when_readback_is_slow(monkeypatch):
    model, read = build_grid_model(*SMALL), Parameters.read
    monkeypatch.setattr(progress, "_BURST_SECONDS", 0.01)
    with mock.patch.object(
        Parameters,
        "read",
        autospec=True,
        side_effect=lambda parameters: time.sleep(0.05) or read(parameters),
    ) as reads:
        model.fit(*make_grid_rows(100, 2), 1, 1)
    assert reads.call_count < 25


def test_default_fit_learns_detail():
    x = np.random.default_rng(0).random((2000, 2))
    y = np.sin(30 * x[:, 0]) * np.cos(20 * x[:, 1])
    model = sl.Sequential([sl.Grid(2, 4, 8, 32), sl.Dense(5, "tanh"), sl.Dense(1)], seed=0)
    model.fit(x[:1900], y[:1900], batch_size=475)
    assert model.evaluate(x[1900:], y[1900:]) < 0.1 * y.var()


def test_divergence_is_rolled_back(by_points):
    model = build_grid_model(*SMALL, sl.SGD(1e12, momentum=0.9))
    before = flatten_weights(model)
    with pytest.raises(sl.DivergedError):
        model.fit(*make_grid_rows(23, 2), 5, 9)
    np.testing.assert_array_equal(flatten_weights(model), before)


def test_in_the_callers_context(own_context):
    layers = [sl.Grid(3, 2, 3, 12, table_size=99, wrap=True), sl.Dense(3)]
    model = build_model(layers, 2, "mse", sl.SGD(1.0), context=own_context)
    reference_model, x, y = Reference(model), make_grid_rows(35, 2)[0], make_grid_rows(35, 3)[0]
    features, out = as_texture(own_context, x), as_texture(own_context, 0 * y)
    own_context.blend_func = moderngl.DST_ALPHA, moderngl.ZERO
    own_context.blend_equation = moderngl.MAX
    with forbid_readback():
        model.trainer(features, as_texture(own_context, y)).step(5)
        model.predict_texture(features, out)
    reference_model.fit(x, y, 5)
    assert_close(np.frombuffer(out.read(), np.float32).reshape(35, 3), reference_model.predict(x))

    blending = gpu.get_device(own_context).functions.get_blending()
    assert blending[::2] == (moderngl.DST_ALPHA, moderngl.DST_ALPHA, moderngl.MAX)
    is_enabled = own_context.mglo._context.load_opengl_function("glIsEnabled")
    assert not ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_uint)(is_enabled)(0xBE2)

    function, image = model.live_function("net"), own_context.texture((8, 8), 4, dtype="f4")
    program = own_context.program(VERTEX, "#version 330 core\n" + function.source + FRAGMENT)
    own_context.framebuffer([image]).use()
    function.bind(program)
    own_context.vertex_array(program, []).render(vertices=3)
    rendered = np.frombuffer(image.read(), np.float32).reshape(-1, 4)
    assert_close(rendered[:, :3], reference_model.predict(PIXELS))


@pytest.mark.parametrize(
    ("layers", "inputs", "message"),
    [
        (lambda: [sl.Grid(features=3)], 2, "features must be 1, 2, 4 or 8"),
        (lambda: [sl.Grid(coarsest=1)], 2, "coarsest must be at least 2"),
        (lambda: [sl.Grid(finest=8)], 2, "finest must be at least coarsest"),
        (lambda: [sl.Grid(levels=10**9)], 2, "levels must be at most 32"),
        (lambda: [sl.Dense(2), sl.Grid()], 2, "Grid must come first"),
        (lambda: [sl.Residual([sl.Grid()], [sl.Grid()])], 2, "Grid must come first"),
        (lambda: [sl.Grid()], 5, "1 to 4 inputs, not 5"),
        (lambda: [sl.Grid()], 4, "give a table_size"),
    ],
)
def test_invalid_arguments_are_rejected(layers, inputs, message):
    with pytest.raises(ValueError, match=message):
        sl.Sequential([*layers(), sl.Dense(1)]).build(inputs)


def test_ambiguous_weights_need_a_built_model():
    model = sl.Sequential([sl.Grid(1, 1, finest=9, table_size=5), sl.Dense(1, bias=False)])
    with pytest.raises(ValueError, match="call build first"):
        model.set_weights([np.ones((5, 1)), np.ones((1, 1))])
