"""The layers that imported networks need: Affine, PReLU, Clip and Apply."""

import pickle

import numpy as np
import pytest

import shaderlearn as sl
from tests.support.gradients import compute_finite_differences
from tests.support.helpers import (
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    sample_problem,
)
from tests.support.onnx_files import IMPORTED_ACTIVATIONS
from tests.support.reference import Reference

BETWEEN = [sl.Affine(), sl.PReLU(), sl.Clip(-0.3, 0.25), sl.Apply("silu"), sl.Clip(None, 0.1)]


def create_dense_model():
    layers = [sl.Dense(6), *BETWEEN, sl.Dense(3), sl.PReLU(), sl.Affine(), sl.Apply("softmax")]
    return build_model(layers, 2, optimizer=sl.SGD(0.5)), *sample_problem(
        20, 2, 3, "categorical_crossentropy"
    )


def test_the_layers_train_on_rows(plan):
    model, x, y = create_dense_model()
    assert model.loss == "categorical_crossentropy"
    reference_model = assert_trains_like_reference(model, x, y, 2, 8, shuffle=True)
    assert_close(model.predict(x), reference_model.predict(x))
    assert_same(pickle.loads(pickle.dumps(model)), model)


def test_the_layers_train_on_images():
    model = build_model([sl.Affine(), sl.Conv2D(5), *BETWEEN], (3, 4, 2), "mse", sl.SGD(0.5))
    x, y = (np.random.default_rng(channels).normal(size=(9, 3, 4, channels)) for channels in (2, 5))
    reference_model = assert_trains_like_reference(model, x, y, 2, 8)
    assert_close(model.predict(x), reference_model.predict(x))


def test_the_references_gradient_is_that_of_its_loss():
    model, x, y = create_dense_model()
    reference_model = Reference(model)
    gradient = np.concatenate(reference_model.compute_loss_and_gradient(x, y)[1], axis=None)
    assert_close(gradient, compute_finite_differences(reference_model, x, y), 1e-7)


def test_known_values():
    model = sl.Sequential([sl.Affine(), sl.PReLU(0.5), sl.Clip(-1, None)]).build(2)
    assert [array.tolist() for array in model.get_weights()] == [[1, 1], [0, 0], [0.5, 0.5]]
    model.set_weights([[2, 1], [1, 0], [-0.5, 0.25]])
    assert model.predict([[-2, -8], [1, -2]]).tolist() == [[1.5, -1], [3, -0.5]]
    with pytest.raises(ValueError, match="low must not be above high"):
        sl.Clip(2, 1)


@pytest.mark.parametrize("activation", IMPORTED_ACTIVATIONS, ids=["gelu", "mish", "hardswish"])
def test_imported_activations_have_the_correct_derivative(activation):
    z, f = np.r_[-1e4, -30, np.linspace(-4.1, 4.1, 12), 30, 1e4], IMPORTED_ACTIVATIONS[activation]
    model = sl.Sequential([sl.Affine(), sl.Apply(activation)], "mae", sl.SGD(16.0))
    model.build(16).set_weights([np.ones(16), np.zeros(16)])
    assert_close(model.predict([z])[0], f(z))
    model.fit([z], np.full((1, 16), 1e5), 1)  # so each shift increases by its gradient
    assert_close(model.get_weights()[1], (f(z + 1e-5) - f(z - 1e-5)) / 2e-5)
