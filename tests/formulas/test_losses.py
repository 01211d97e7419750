"""Custom losses, and relative_l2, whose gradient is not the derivative of its value."""

import numpy as np
import pytest

import shaderlearn as sl
from tests.support.helpers import (
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    flatten_weights,
    sample_problem,
)
from tests.support.reference import LOG_COSH


def test_relative_l2_is_squared_error_weighted_by_the_current_outputs(plan):
    x, y = sample_problem(9, 2)
    relative, plain = (
        build_model([sl.Dense(1)], 2, loss, sl.SGD(0.01)) for loss in ("relative_l2", "mse")
    )
    weight = 1 / (plain.predict(x)[:, 0].astype(float) ** 2 + 0.01)
    plain.optimizer = sl.SGD(0.01 * weight.mean())
    expected = plain.fit(x, y, 1, None, sample_weight=weight).loss[0] * weight.mean()
    assert_close(relative.evaluate(x, y), expected)
    assert_trains_like_reference(relative, x, y, epochs=1)
    assert_close(flatten_weights(relative), flatten_weights(plain))


def test_relative_l2_finds_the_mean_of_noisy_targets_bright_or_dark():
    means = np.array([0.05, 1, 30])
    samples = np.outer([0, 0, 0, 4], means)
    model = sl.Sequential([sl.Dense(3)], "relative_l2", sl.Adam(0.5, schedule=sl.CosineDecay(9000)))
    model.set_weights([np.zeros((1, 3)), np.ones(3)])
    model.trainer(np.zeros(4), samples).step(9000)
    np.testing.assert_allclose(model.predict([0])[0], means, rtol=0.02)


@pytest.mark.parametrize("quantile", [0.1, 0.8])
def test_a_pinball_loss_finds_its_quantile(quantile):
    derivative = f"(y > target ? {1 - quantile} : -{quantile})"
    model = sl.Sequential(
        [sl.Dense(1)], sl.Loss(f"{derivative} * (y - target)", derivative), seed=0
    )
    model.fit(np.zeros(101), np.linspace(0, 1, 101))
    assert model.predict([0])[0, 0] == pytest.approx(quantile, abs=0.02)


def test_targets_of_a_custom_loss_may_exceed_the_output_range():
    loss = sl.Loss("(10.0 * y - target) * (10.0 * y - target)", "20.0 * (10.0 * y - target)")
    model = sl.Sequential([sl.Dense(1, "sigmoid")], loss, seed=0)
    model.fit([0, 1], [3, 7])
    assert_close(model.predict([0, 1])[:, 0], [0.3, 0.7], 0.01)


def test_rows_of_weight_zero_do_not_count_where_the_loss_is_undefined(plan):
    loss = sl.Loss("abs(y - target) / target", "sign(y - target) / target")
    x, y = sample_problem(9, 2)
    y, weight = np.exp(y), np.arange(9) % 3 > 0
    model, subset_model = (build_model([sl.Dense(1)], 2, loss, sl.SGD(0.1)) for _ in range(2))
    history = model.fit(x, y * weight[:, None], 2, None, sample_weight=weight)
    assert_close(history.loss, subset_model.fit(x[weight], y[weight], 2, None).loss)
    assert_close(flatten_weights(model), flatten_weights(subset_model))


def test_custom_loss_is_saved_and_resumes(tmp_path):
    model, data = build_model([sl.Dense(3)], 2, LOG_COSH, sl.SGD(1)), sample_problem(9, 2, 3)
    model.fit(*data, 2)
    model.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert loaded.loss == LOG_COSH
    assert loaded.fit(*data, 2).loss == model.fit(*data, 2).loss
    assert_same(loaded, model)

    content = (tmp_path / "model").read_bytes()
    (tmp_path / "model").write_bytes(content.replace(b"tanh(y - target)", b"y; } void f() { "))
    with pytest.raises(ValueError, match="derivative must be one GLSL expression"):
        sl.load(tmp_path / "model")


@pytest.mark.parametrize("source", ["", "y; discard", "y // note", "(y", "y) + (y", "{{ y }}"])
def test_a_loss_is_one_expression(source):
    with pytest.raises(ValueError, match="value must be one GLSL expression in y and target"):
        sl.Loss(source, "1.0")


@pytest.mark.parametrize(("derivative", "reason"), [("y - label", "label"), ("vec2(y)", "error")])
def test_a_loss_that_does_not_compile_shows_the_drivers_reason(derivative, reason):
    model = sl.Sequential([sl.Dense(1)], sl.Loss("y", derivative))
    for use in model.fit, model.trainer, model.evaluate:
        with pytest.raises(ValueError, match=rf"(?s)^Loss\(.*not valid GLSL.*{reason}"):
            use(*sample_problem(9, 2))


def test_python_function_is_rejected_as_a_loss():
    with pytest.raises(TypeError, match=r"sl\.Loss"):
        sl.Sequential([sl.Dense(1)], lambda y, target: y - target)
