"""The plans agree with each other and with the reference, whatever the shapes."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.plans import dataset
from shaderlearn.plans.fragment import quad_splitting
from tests.support.helpers import (
    PLANS,
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    build_small_model,
    flatten_weights,
    force_plan,
    patch_profile,
    sample_problem,
    use_profile,
)
from tests.support.reference import Reference

HEADS = [
    ("linear", "mse"),
    ("sigmoid", "binary_crossentropy"),
    ("softmax", "categorical_crossentropy"),
    ("softmax", "euclidean"),
]
odd = st.sampled_from([1, 2, 3, 4, 5, 7, 9])


@pytest.fixture
def quad_splitting_at_any_batch(without_workgroups, monkeypatch):
    monkeypatch.setattr(quad_splitting, "_MIN_MULTIPLY_ADDS", 0)


@st.composite
def dense(draw, activation):
    return sl.Dense(
        max(draw(odd), 2 if activation == "softmax" else 1),
        activation,
        bias=draw(st.booleans()),
        l1=draw(st.sampled_from([0, 0.01])),
        l2=draw(st.sampled_from([0, 0.02])),
    )


@st.composite
def stacks(draw):
    layers = draw(st.sampled_from([[], [sl.Standardize()]]))[:]
    layers += draw(st.sampled_from([[], [], [sl.FourierFeatures(3, scale=0.2)]]))
    output, loss = draw(st.sampled_from(HEADS))
    hidden = draw(st.lists(st.sampled_from(["tanh", "gelu", "softmax"]), max_size=2))
    for activation in [*hidden, output]:
        layers += draw(st.sampled_from([[], [], [sl.Dropout(0.25)]]))
        layers.append(draw(dense(activation)))
    return layers, loss


@settings(max_examples=12)
@given(
    stacks(), odd, st.sampled_from([1, 3, 5, 8, 30]), st.sampled_from([None, 1, 3, 7]), st.data()
)
def test_all_plans_agree(stack, inputs, rows, batch_size, data):
    layers, loss = stack
    x, y = sample_problem(rows, inputs, layers[-1].units, loss)
    weight = data.draw(st.sampled_from([None, np.arange(1.0, rows + 1)]))
    optimizer = sl.SGD(0.03, momentum=0.5, clip_norm=data.draw(st.sampled_from([None, 0.5])))
    results = []
    has_compute = gpu.get_device().context.version_code >= 430
    for name in (name for name in PLANS if has_compute or not name.startswith("workgroup")):
        with force_plan(name):
            model = build_model(layers, inputs, loss, optimizer)
            reference = assert_trains_like_reference(
                model, x, y, 2, batch_size, True, sample_weight=weight
            )
            assert_close(model.predict(x), reference.predict(x))
            results.append(flatten_weights(model))
    for other in results[1:]:
        assert_close(other, results[0])


@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 70), min_size=2, max_size=5), st.integers(1, 200), st.integers(1, 90)
)
def test_layered_on_any_widths(widths, rows, batch_size):
    inputs, *hidden = widths
    layers = [*(sl.Dense(units, "tanh") for units in hidden), sl.Dense(3)]
    with force_plan("layered"):
        model = build_model(layers, inputs, "mse", sl.SGD(0.001))
        x, y = sample_problem(rows, inputs, 3)
        reference = assert_trains_like_reference(model, x, y, 1, batch_size)
        assert_close(model.predict(x), reference.predict(x))


@pytest.mark.parametrize(("rows", "batch_size"), [(1, None), (45, 30), (300, 150), (2000, None)])
@pytest.mark.parametrize(
    ("inputs", "layers"),
    [
        (25, [sl.Dense(32, "tanh"), sl.Dense(27, "gelu"), sl.Dropout(0.2), sl.Dense(9, "softmax")]),
        (2, [sl.FourierFeatures(14, 0.2), sl.Dense(53, "softmax"), sl.Dense(75, "softmax")]),
        (31, [sl.Dense(5, "tanh", l2=0.1), sl.Dense(61, "tanh"), sl.Dense(26, bias=False)]),
    ],
)
def test_layers_wide_enough_for_quad_splitting(
    inputs, layers, rows, batch_size, quad_splitting_at_any_batch
):
    model = build_model(layers, inputs, optimizer=sl.SGD(0.1, clip_norm=5))
    x, y = sample_problem(rows, inputs, layers[-1].units, model.loss)
    reference = assert_trains_like_reference(model, x, y, 2, batch_size, shuffle=True)
    assert_close(model.predict(x), reference.predict(x))
    assert_close(model.evaluate(x, y), reference.evaluate(x, y))


@pytest.mark.parametrize(("name", "size"), [*product(PLANS, [1, 3, 5]), ("layered", 27)])
def test_padding_never_reaches_a_result(name, size, quad_splitting_at_any_batch):
    # This activation is NaN at zero, which is what padding lanes hold.
    poisoned = sl.Activation("z == 0.0 ? uintBitsToFloat(0x7fc00000u) : tanh(z)", "1.0 - y * y")
    x, y = sample_problem(size, size, size)
    model = build_model(
        [sl.Dense(size, poisoned), sl.Dense(size, poisoned)], size, "mse", sl.SGD(0.1)
    )
    reference = Reference(build_model([sl.Dense(size, "tanh")] * 2, size, "mse", sl.SGD(0.1)))
    with force_plan(name):
        assert_close(model.fit(x, y, 3, None).loss, reference.fit(x, y, 3))
        assert_close(flatten_weights(model), flatten_weights(reference))
        assert_close(model.predict(x), reference.predict(x))


def test_a_short_last_batch_is_the_gradient_of_its_own_rows(plan):
    x, y = sample_problem(129, 2)
    model = build_small_model(sl.SGD(0.1))
    trainer = model.trainer(x, y, batch_size=128)
    trainer.step()
    reference = Reference(model)
    cost = reference.step(x[128:], y[128:])
    trainer.step()
    assert_close(trainer.cost, cost)
    assert_close(flatten_weights(model), flatten_weights(reference))


def test_splitting_the_steps_changes_no_bit(plan):
    x, y = sample_problem(23, 2)
    layers = [sl.Dense(3, "tanh"), sl.Dropout(0.2), sl.Dense(1)]
    optimizer = sl.Adam(0.01, schedule=sl.CosineDecay(500))
    whole, fits, steps = (build_model(layers, 2, "mse", optimizer) for _ in range(3))
    history = whole.fit(x, y, 100, 5).loss
    assert [loss for n in (1, 37, 62) for loss in fits.fit(x, y, n, 5).loss] == history
    trainer = steps.trainer(x, y, 5, shuffle=True)
    for n in 1, 2, 0, 301:
        trainer.step(n)
    steps.trainer(x, y, 5, shuffle=True).step(196)
    assert_same(whole, fits)
    assert_same(whole, steps)


@pytest.mark.parametrize(
    ("rows", "batch_size", "epochs"), [(2501, 2, 3), (7, 3, 900), (3, 3, 2500)]
)
def test_the_resident_log_over_long_and_many_epochs(rows, batch_size, epochs):
    x, y = sample_problem(rows, 2)
    with force_plan("resident"):
        assert_trains_like_reference(
            build_small_model(sl.SGD(0.001)), x, y, epochs, batch_size, True
        )


@pytest.mark.parametrize("rows", [1, 17, 5000])
def test_a_reduced_gradient_of_many_partitions(rows):
    with force_plan("reduced"):
        model = build_model([sl.Dense(9, "tanh"), sl.Dense(9)], 4, "mse", sl.SGD(0.1))
        assert_trains_like_reference(model, *sample_problem(rows, 4, 9), 2)


def test_more_steps_than_one_draw_can_loop_over():
    # Far from its target under mae, the bias rises by exactly the rate at every step.
    model = sl.Sequential([sl.Dense(1, init=0)], "mae", sl.SGD(1))
    with force_plan("resident"):
        model.trainer(np.zeros(16), np.full(16, 1e6)).step(100_000)
    assert model.get_weights()[1] == [100_000]


@pytest.mark.parametrize(
    ("widths", "batch_size", "expected"),
    [
        ([2, 1], 4, "resident"),
        ([8, 8, 8, 1], 1, "resident"),
        ([1], 100_000, "reduced"),
        ([26, 26, 1], 32, "fused"),
        # Unrolled it would be quicker a step, but would take many seconds to compile.
        ([32, 32, 32, 1], 1, "fused"),
        ([32, 32, 32, 1], 4096, "layered"),
        ([128, 10], 1, "layered"),
    ],
)
def test_plan_selection(without_workgroups, widths, batch_size, expected):
    model = build_model([sl.Dense(units, "tanh") for units in widths], 2)
    assert model.trainer(*sample_problem(batch_size, 2, widths[-1])).plan == expected


@pytest.mark.parametrize("name", ["reduced", "layered"])
def test_71194_rows_of_32(name):
    x, y = sample_problem(71_194, 32, 1, "binary_crossentropy")
    with force_plan(name):
        model = build_model([sl.Dense(1, "sigmoid")], 32, optimizer=sl.SGD(0.5))
        reference = assert_trains_like_reference(model, x, y, 2)
        assert_close(model.predict(x), reference.predict(x))
        assert_close(model.evaluate(x, y), reference.evaluate(x, y))


@pytest.mark.parametrize(
    ("inputs", "layers", "loss"),
    [
        (300_000, [sl.Dense(2)], "mse"),
        (4 * gpu.LOOP_BUDGET + 1, [sl.Dense(30)], "mse"),
        (2, [sl.Dense(300_000, "tanh"), sl.Dense(2)], "mse"),
        (2, [sl.Dense(2, "tanh"), sl.Dense(300_000)], "mse"),
        (2, [sl.Dense(2, "tanh"), sl.Dense(300_000, "softmax")], "categorical_crossentropy"),
        (2, [sl.Dense(20_000, "softmax"), sl.Dense(2)], "mse"),
    ],
)
def test_sides_longer_than_a_texture_and_sums_longer_than_a_loop(inputs, layers, loss):
    x, y = sample_problem(3, inputs, layers[-1].units, loss)
    # A rate that moves the weights by much more than float32 rounds them.
    model = build_model(layers, inputs, loss, sl.SGD(layers[-1].units))
    reference, before = Reference(model), flatten_weights(model)
    assert_close(model.predict(x), reference.predict(x), 1e-4)
    trainer = model.trainer(x, y)
    trainer.step()
    assert_close(trainer.cost, reference.step(x, y), 1e-4)
    moved = before - flatten_weights(reference)
    np.testing.assert_allclose(before - flatten_weights(model), moved, atol=1e-4 * abs(moved).max())


def test_a_hundred_layers():
    layers = [sl.Dense(5, "tanh") for _ in range(100)]
    assert_trains_like_reference(
        build_model(layers, 5, "mse", sl.SGD(0.001)), *sample_problem(8, 5, 5), 2
    )


def test_a_batch_in_many_micro_batches(monkeypatch):
    use_profile(monkeypatch, "software")
    patch_profile(monkeypatch, saturating_fragments=1, max_activation_floats=1)
    for name in "reduced", "fused", "layered":
        with force_plan(name):
            model = build_small_model(sl.SGD(0.1, clip_norm=0.5))
            assert_trains_like_reference(model, *sample_problem(5000, 2), 2, 4000, shuffle=True)


@pytest.mark.parametrize("batch_size", [16, 150, None])
def test_data_in_windows_gives_the_same_batches(plan, batch_size, monkeypatch):
    if plan.endswith("resident"):  # it takes only batches that fit in a window
        batch_size = min(batch_size or 100, 99)
    monkeypatch.setattr(dataset, "MAX_RESIDENT_BYTES", 0)
    monkeypatch.setattr(dataset, "WINDOW_BYTES", 16 * 100)
    x, y = sample_problem(333, 2)
    model = build_small_model(sl.SGD(0.05))
    reference = assert_trains_like_reference(model, x, y, 3, batch_size, shuffle=True)
    assert_close(model.evaluate(x, y), reference.evaluate(x, y))


def test_the_smallest_textures_that_opengl_allows(plan, monkeypatch):
    patch_profile(monkeypatch, max_texture_size=512)
    x, y = sample_problem(300_000, 2)
    model = build_small_model(sl.SGD(0.01))
    reference = assert_trains_like_reference(model, x, y, 1, 2000, shuffle=True)
    assert_close(model.predict(x), reference.predict(x))
