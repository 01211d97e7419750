"""The workgroup plans against the reference. conftest.py starts their memory as NaN."""

import ctypes
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.compiler.workgroup.rows import RowKernel, RowTiling
from shaderlearn.gpu import probes
from shaderlearn.plans import dataset
from shaderlearn.plans.workgroup import grid as grid_update
from shaderlearn.plans.workgroup import propagator, row_tiling
from tests.support.helpers import (
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    build_small_model,
    flatten_weights,
    force_plan,
    sample_problem,
    with_workgroups,
)
from tests.support.interrupts import run_interrupted
from tests.support.models import (
    FIRST_IMAGE_LAYER,
    GRIDS,
    IMAGE_LAYERS,
    build_grid_model,
    make_grid_rows,
    make_images,
)

pytestmark = pytest.mark.gl43
#: The profiles of a laptop's GPU and of a large NVIDIA card.
PROFILES = {
    "laptop": {
        "invocation_count": 256,
        "multiprocessor_count": 16,
        "unroll_factor": 2,
        "recomputes_indices": True,
    },
    "large": {
        "invocation_count": 256,
        "multiprocessor_count": 132,
        "unroll_factor": 4,
        "max_invocation_count": 512,
        "registers": 160,
    },
}


@pytest.fixture(autouse=True)
def enable_workgroups():
    with with_workgroups():
        yield


@pytest.fixture
def as_laptop():
    with with_workgroups(**PROFILES["laptop"]):
        yield


def create_network(*widths, optimizer=None):
    input_count, *hidden, output_count = widths
    last = sl.Dense(output_count, "softmax" if output_count > 1 else "linear")
    layers = [*(sl.Dense(units, "tanh") for units in hidden), last]
    return build_model(layers, input_count, optimizer=optimizer or sl.SGD(0.05, momentum=0.5))


def assert_follows_reference(model, x, y, batch_size, epochs=2, **options):
    reference = assert_trains_like_reference(model, x, y, epochs, batch_size, True, **options)
    assert_close(model.predict(x), reference.predict(x))
    return reference


def list_step_dispatches(trainer):
    """The kernels of one step, once the plan's buffers hold the weights."""
    trainer.step()
    commands, run = [], gpu.Replay.run

    def run_and_log(replay):
        commands.extend(replay.commands)
        run(replay)

    with mock.patch.object(gpu.Replay, "run", run_and_log):
        trainer.step()
    return commands


@pytest.mark.parametrize(
    ("profile", "widths", "batch_size", "plan", "dispatch_count"),
    [
        ("laptop", (2, 2, 1), 4, "workgroup_resident", 1),
        ("laptop", (2, 28, 28, 1), 32, "workgroup_resident", 1),
        ("laptop", (2, 1), 5000, "workgroup_fused", 2),
        ("laptop", (2, 32, 32, 32, 3), 1500, "workgroup_fused", 2),
        ("laptop", (3, 64, 64, 64, 4), 1100, "workgroup_fused", 2),
        ("large", (64, 64, 10), 64, "workgroup_fused", 2),
        ("large", (784, 128, 10), 128, "workgroup_tiled", 7),
        ("laptop", (130, 400, 1), 700, "workgroup_tiled", 5),
    ],
)
def test_gpu_layouts_follow_the_reference(profile, widths, batch_size, plan, dispatch_count):
    model = create_network(*widths)
    x, y = sample_problem(batch_size + 7, widths[0], widths[-1], model.loss)
    with with_workgroups(**PROFILES[profile]):
        reference = assert_follows_reference(model, x, y, batch_size)
        assert_close(model.evaluate(x, y), reference.evaluate(x, y))
        trainer = model.trainer(x, y, batch_size, shuffle=True)
        assert (trainer.plan, len(list_step_dispatches(trainer))) == (plan, dispatch_count)


@settings(max_examples=10)
@given(
    st.lists(st.integers(1, 18), min_size=2, max_size=4),
    st.builds(
        RowTiling,
        invocation_count=st.sampled_from([32, 96]),
        tile_rows=st.sampled_from([4, 16]),
        max_item_size=st.sampled_from([(1, 1), (2, 1), (4, 2)]),
        max_block_groups=st.sampled_from([1, 2]),
        split_count=st.sampled_from([1, 2]),
        has_shared_weights=st.booleans(),
        defers_gradients=st.booleans(),
        unroll_factor=st.sampled_from([1, 2]),
    ),
    st.integers(1, 70),
    st.sampled_from(["workgroup_resident", "workgroup_fused"]),
)
def test_any_row_tiling(widths, tiling, batch_size, plan):
    def select_row_kernel(_profile, network, ops, _row_count, is_resident):
        forced = tiling._replace(
            has_shared_weights=tiling.has_shared_weights or is_resident,
            split_count=tiling.split_count if ops.weight_gradients else 1,
        )
        return row_tiling.RowChoice(RowKernel(network, ops, forced), 1e-6)

    input_count, *hidden = widths
    branch = sl.Residual([sl.Dense(hidden[0], "gelu"), sl.PReLU()])
    layers = [sl.Dense(hidden[0]), branch, *(sl.Dense(units, "tanh") for units in hidden[1:])]
    model = build_model(layers, input_count, "mse", sl.SGD(0.05, clip_norm=0.5))
    x, y = sample_problem(batch_size + 3, input_count, hidden[-1])
    with force_plan(plan), mock.patch.object(row_tiling, "select_row_kernel", select_row_kernel):
        assert_trains_like_reference(model, x, y, 2, batch_size, shuffle=True)


@settings(max_examples=6)
@given(
    st.lists(st.integers(1, 150), min_size=2, max_size=3),
    st.integers(1, 300),
    st.sampled_from(list(PROFILES)),
)
def test_tiled_products_of_any_size(widths, batch_size, profile):
    model = create_network(*widths, 1)
    x, y = sample_problem(batch_size + 1, widths[0])
    with force_plan("workgroup_tiled"), with_workgroups(**PROFILES[profile]):
        assert_trains_like_reference(model, x, y, 1, batch_size)


@pytest.mark.parametrize("layers", IMAGE_LAYERS, ids=lambda layers: type(layers[-1]).__name__)
def test_each_image_layer(layers):
    model = build_model([FIRST_IMAGE_LAYER, *layers], (5, 7, 3), "mse", sl.SGD(0.05))
    x, y = make_images(model, 9, (5, 7, 3))
    assert model.trainer(x, y, 8).plan == "workgroup_tiled"
    assert_follows_reference(model, x, y, 8)


def test_convolutions_take_two_dispatches_a_layer(as_laptop):
    layers = [sl.Conv2D(12, 3, "relu"), sl.Conv2D(32, 3, "silu"), sl.Conv2D(3, 3, "softmax")]
    model = build_model(layers, (13, 11, 1), optimizer=sl.SGD(0.05))
    x, y = make_images(model, 7, (13, 11, 1))
    reference = assert_follows_reference(model, x, y, 5, sample_weight=np.arange(7.0))
    assert_close(model.evaluate(x, y), reference.evaluate(x, y))
    assert len(list_step_dispatches(model.trainer(x, y, 5, shuffle=True))) == 2 * len(layers) + 1


@pytest.fixture(params=["swept", "visited"])
def grid_levels(request, monkeypatch):
    """Both ways of updating a level, whatever its size."""
    monkeypatch.setattr(grid_update, "VISIT_TEXELS", 10**9 if request.param == "swept" else 0)


@pytest.mark.parametrize(("input_count", "grid"), GRIDS)
def test_grids_follow_the_reference(input_count, grid, grid_levels):
    model, (x, y) = (
        build_grid_model(input_count, grid, sl.Adam(0.01)),
        make_grid_rows(23, input_count),
    )
    assert_follows_reference(model, x, y, 5)
    trainer = model.trainer(x, y, 5, shuffle=True)
    assert (trainer.plan, len(list_step_dispatches(trainer))) == ("workgroup_fused", 4)


@pytest.mark.parametrize("plan", ["workgroup_fused", "workgroup_tiled"])
def test_a_clipped_grid_in_micro_batches(plan, monkeypatch):
    monkeypatch.setattr(propagator, "MAX_MULTIPLY_ADDS", 20_000)
    model = build_grid_model(*GRIDS[1], sl.SGD(0.1, momentum=0.9, clip_norm=0.1))
    x, y = make_grid_rows(130, 2)
    with force_plan(plan):
        assert len(list_step_dispatches(build_grid_model(*GRIDS[1]).trainer(x, y))) > 8
        reference = assert_follows_reference(model, x, y, 100)
        assert_close(model.evaluate(x, y), reference.evaluate(x, y))


@pytest.mark.parametrize("position", [0, 4e-6])
def test_a_grids_sums_carry_between_their_words(position):
    """Equal rows add terms of up to 2^30 to one corner, and small ones to its neighbour."""
    model = build_grid_model(*GRIDS[1], sl.Adam(0.1, eps=1e-6))
    x = np.tile(np.float32([position, 0]), (3000, 1))
    assert_trains_like_reference(model, x, np.ones((3000, 2)), 2)


def test_swept_and_visited_levels_give_the_same_bits_with_other_writers(monkeypatch):
    def train(visit_texels):
        monkeypatch.setattr(grid_update, "VISIT_TEXELS", visit_texels)
        model, (x, y) = build_grid_model(*GRIDS[1], sl.Adam(0.1)), make_grid_rows(40, 2)
        first, second = model.trainer(x, y, 3), model.trainer(x[::-1], y, 4)
        for trainer in first, second, first:
            trainer.step(3)
        model.set_weights([2 * array for array in model.get_weights()])
        first.step(3)
        model.fit(x, y, 2, 3, restarts=2, validation_split=0.2, patience=1)
        first.step(3)
        return model

    assert_same(train(0), train(10**9))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupted_grid_resumes_exactly(grid_levels):
    def start_training():
        model = build_grid_model(*GRIDS[1])
        trainer = model.trainer(*make_grid_rows(12, 2), 3)
        trainer.step(4)
        return model, trainer

    (expected, trainer), probe = start_training(), start_training()[1]
    trainer.step(5)
    for line in np.linspace(0, run_interrupted(lambda: probe.step(2), None), 40, dtype=int):
        model, trainer = start_training()
        run_interrupted(lambda: trainer.step(2), line)  # noqa: B023
        trainer.step(9 - trainer.steps)
        assert_same(model, expected)


def test_a_grids_step_costs_by_the_batch_and_not_by_the_table():
    def count_workgroups(finest):
        model = build_grid_model(2, sl.Grid(2, 4, 8, finest))
        dispatches = list_step_dispatches(model.trainer(*make_grid_rows(64, 2), 16))
        return [dispatch.workgroup_counts for dispatch in dispatches]

    assert count_workgroups(64) == count_workgroups(640)


@pytest.mark.parametrize("plan", ["workgroup_resident", "workgroup_fused"])
def test_parallel_restarts_find_the_winner_of_the_fragment_plans(plan):
    x, y = sample_problem(200, 2)
    actual, expected = (
        create_network(2, 12, 1, optimizer=sl.Adam(0.02, clip_norm=1)) for _ in "ab"
    )
    with force_plan(plan):
        actual.fit(x, y, 3, 150, restarts=5)
    with force_plan("fused"):
        expected.fit(x, y, 3, 150, restarts=5)
    assert_close(flatten_weights(actual), flatten_weights(expected))


def test_the_history_wraps_around_its_ring():
    with force_plan("workgroup_resident"):
        assert_trains_like_reference(
            build_small_model(sl.SGD(0.001)), *sample_problem(7, 2), 1500, 3, True
        )


def test_windowed_images(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_RESIDENT_BYTES", 0)
    monkeypatch.setattr(dataset, "WINDOW_BYTES", 16 * 400)
    model = build_model([FIRST_IMAGE_LAYER, sl.Conv2D(2)], (5, 7, 3), "mse", sl.SGD(0.05))
    x, y = make_images(model, 17, (5, 7, 3))
    reference = assert_trains_like_reference(model, x, y, 2, 12, shuffle=True)
    assert_close(model.evaluate(x, y), reference.evaluate(x, y))


def test_a_network_that_no_workgroup_plan_holds_gets_a_fragment_plan():
    model = build_model([sl.Dense(5, "tanh") for _ in range(100)], 5, "mse", sl.SGD(0.001))
    assert model.trainer(*sample_problem(8, 5, 5)).plan == "layered"


def test_the_callers_buffers_and_images_stay_bound(own_context, monkeypatch):
    monkeypatch.setenv(probes.STAGE_VARIABLE, "compute")
    gl = ctypes.CDLL("libGL.so.1")
    buffer_keys, image_keys = (0x90D3, 0x90D4, 0x90D5), (*range(0x8F3A, 0x8F3F), 0x906E)

    def get_bindings():
        values = np.zeros((8, 10), np.int64)
        for index, row in enumerate(values):
            for column, key in enumerate(buffer_keys + image_keys):
                gl.glGetInteger64i_v(key, index, row[column:].ctypes)
            gl.glGetInteger64v(buffer_keys[0], row[-1:].ctypes)
        return values.tolist()

    for index in 0, 1, 3, 7:
        own_context.buffer(reserve=1024).bind_to_storage_buffer(index, 256 * (index % 3), 64)
        own_context.texture((2, 2), 1, dtype="f2").bind_to_image(index, write=index != 1)
    gl.glBindBufferBase(0x90D2, 2, own_context.buffer(reserve=16).glo)
    before = get_bindings()
    assert all(before[0][column] for column in (0, 2, 3, 9))

    model, (x, y) = build_grid_model(*GRIDS[1], context=own_context), make_grid_rows(23, 2)
    assert model.trainer(x, y).plan == "workgroup_fused"
    assert_follows_reference(model, x, y, 5)
    assert get_bindings() == before
