"""Every activation, loss and optimizer, in every plan, against the float64 reference."""

import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn import library
from shaderlearn.formulas import optimizers
from tests.support.gradients import OUTPUT_FOR, compute_finite_differences
from tests.support.helpers import (
    assert_close,
    assert_trains_like_reference,
    build_model,
    build_small_model,
    flatten_weights,
    sample_problem,
)
from tests.support.reference import ACTIVATIONS, LOSSES, Reference

OPTIMIZERS = [
    sl.SGD(0.1),
    sl.SGD(0.05, momentum=0.9),
    sl.SGD(0.05, momentum=0.9, nesterov=True),
    sl.SGD(0.1, weight_decay=0.1),
    sl.Adagrad(0.1),
    sl.Adagrad(0.1, lr_decay=0.1, initial_accumulator_value=0.2),
    sl.Adadelta(),
    sl.RMSprop(),
    sl.RMSprop(0.005, 0.9, momentum=0.5),
    sl.Adam(0.02),
    sl.Adam(0.02, betas=(0.0, 0.9), eps=1e-3),
    sl.AdamW(0.02, weight_decay=0.3),
    sl.Adamax(0.02),
    sl.SGD(0.5, clip_norm=0.3),
    sl.SGD(0.1, schedule=sl.CosineDecay(20, final=0.1, warmup=4)),
    sl.SGD(0.1, schedule=sl.ExponentialDecay(0.5, every=7)),
    sl.SGD(0.1, schedule=sl.ExponentialDecay(0.5, every=7, staircase=True)),
]


def assert_outputs_and_gradients_match(model, x, y):
    reference_model, before = Reference(model), flatten_weights(model)
    assert_close(model.predict(x), reference_model.predict(x))
    assert_close(model.evaluate(x, y), reference_model.evaluate(x, y))
    assert_trains_like_reference(model, x, y, epochs=1)
    # One step of SGD at rate 1 moves each weight by its gradient.
    assert_close(before - flatten_weights(model), compute_finite_differences(reference_model, x, y))


def test_every_shader_formula_is_listed_here():
    assert library.list_formulas("activations") == {
        name for name in ACTIVATIONS if isinstance(name, str)
    }
    assert library.list_formulas("losses") == {name for name in LOSSES if isinstance(name, str)}
    assert {type(optimizer) for optimizer in OPTIMIZERS} == set(optimizers.BY_NAME.values())
    assert library.list_formulas("optimizers") == {optimizer.formula for optimizer in OPTIMIZERS}
    assert library.list_formulas("schedules") == {
        optimizer.variant.schedule for optimizer in OPTIMIZERS
    }


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_activation(plan, activation):
    model = build_model([sl.Dense(3, activation), sl.Dense(2, activation)], 2, "mse", sl.SGD(1))
    x, y = sample_problem(9, 2, 2)
    assert_outputs_and_gradients_match(model, 2 * x, y)

    # Far from zero, where naive formulas overflow.
    model.set_weights([np.eye(2, 3), np.zeros(3), np.eye(3, 2), np.zeros(2)])
    extreme = np.array([[45, -45], [-45, 45], [100, -100], [0.25, -0.25]])
    assert_close(model.predict(extreme), Reference(model).predict(extreme))
    model.optimizer = sl.SGD(1e-4)
    assert_trains_like_reference(model, extreme, np.zeros((4, 2)), epochs=1)


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "relative_l2"], ids=str)
def test_loss(plan, loss):
    layers = [sl.Dense(3, OUTPUT_FOR.get(loss, "linear"))]
    assert_outputs_and_gradients_match(
        build_model(layers, 2, loss, sl.SGD(1)), *sample_problem(9, 2, 3, loss)
    )


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
def test_optimizer(plan, optimizer):
    assert_trains_like_reference(
        build_small_model(optimizer), *sample_problem(10, 2), epochs=8, batch_size=4
    )


def test_optimizer_defaults_are_those_of_torch():
    assert (sl.SGD().lr, sl.SGD().momentum) == (0.001, 0)
    assert (sl.Adagrad().lr, sl.Adagrad().eps) == (0.01, 1e-10)
    assert (sl.Adadelta().lr, sl.Adadelta().rho, sl.Adadelta().eps) == (1, 0.9, 1e-6)
    assert (sl.RMSprop().lr, sl.RMSprop().alpha, sl.RMSprop().eps) == (0.01, 0.99, 1e-8)
    assert (sl.Adam().lr, sl.Adam().betas, sl.Adam().eps) == (0.001, (0.9, 0.999), 1e-8)
    assert (sl.Adam().weight_decay, sl.AdamW().weight_decay, sl.Adamax().lr) == (0, 0.01, 0.002)


@pytest.mark.parametrize("labels", ["one-hot", "soft"])
def test_categorical_labels_as_rows(plan, labels):
    x, classes = sample_problem(9, 2, 3, "categorical_crossentropy")
    rows = np.eye(3)[classes] if labels == "one-hot" else 0.7 * np.eye(3)[classes] + 0.1
    assert_outputs_and_gradients_match(
        build_model([sl.Dense(3, "softmax")], 2, None, sl.SGD(1)), x, rows
    )


def test_label_one_at_logit_minus_1000(plan):
    model = sl.Sequential([sl.Dense(1, "sigmoid")], "binary_crossentropy", sl.SGD(1))
    model.set_weights([[[0.0], [0.0]], [-1000.0]])
    assert model.fit([[0, 0]], [1], epochs=1).loss == [1000]
    assert model.get_weights()[1] == [-999]


def test_softmax_far_from_zero(plan):
    model = sl.Sequential([sl.Dense(3, "softmax")], optimizer=sl.SGD(1))
    model.set_weights([np.zeros((2, 3)), [-1000, 1000, 0]])
    assert model.fit([[0, 0]], [0], epochs=1).loss == [2000]
    assert model.get_weights()[1].tolist() == [-999, 999, 0]


def test_small_cross_entropy_keeps_its_precision():
    model = sl.Sequential([sl.Dense(1, "sigmoid")])
    model.set_weights([[[0.0], [0.0]], [20.0]])
    assert model.evaluate([[0, 0]], [1]) == pytest.approx(np.exp(-20), rel=1e-5, abs=0)


def test_sine_over_many_periods():
    model = sl.Sequential([sl.Dense(1, "sine")])
    model.set_weights([[[1.0]], [0.0]])
    z = np.linspace(-100, 100, 20_001, dtype=np.float32)
    np.testing.assert_allclose(model.predict(z)[:, 0], np.sin(z.astype(float)), atol=3e-7, rtol=0)
    z *= 1000
    np.testing.assert_allclose(model.predict(z)[:, 0], np.sin(z.astype(float)), atol=2e-6, rtol=0)
    assert abs(model.predict([1e9, -3e38])).max() <= 1
