"""Image layers and Residual, against the float64 reference."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from tests.support.gradients import OUTPUT_FOR, compute_finite_differences
from tests.support.helpers import (
    DEVICES,
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    flatten_weights,
    sample_problem,
    use_profile,
)
from tests.support.models import FIRST_IMAGE_LAYER, IMAGE_LAYERS, make_images
from tests.support.reference import LOSSES, Reference


@pytest.mark.parametrize(
    "layers", IMAGE_LAYERS, ids=lambda layers: "-".join(type(layer).__name__ for layer in layers)
)
def test_each_layer_matches_the_reference(layers):
    model = build_model([FIRST_IMAGE_LAYER, *layers], (5, 7, 3), "mse", sl.SGD(0.05))
    x, y = make_images(model, 9, (5, 7, 3))
    reference_model = assert_trains_like_reference(model, x, y, 2, 8, shuffle=True)
    assert_close(model.predict(x), reference_model.predict(x))
    assert_same(pickle.loads(pickle.dumps(model)), model)


@pytest.mark.parametrize("layers", IMAGE_LAYERS[1:], ids=lambda layers: type(layers[0]).__name__)
def test_reference_gradient_matches_finite_differences(layers):
    model = build_model([FIRST_IMAGE_LAYER, *layers], (5, 7, 1), "mse")
    reference_model, (x, y) = Reference(model), make_images(model, 1, (5, 7, 1))
    gradient = reference_model.compute_loss_and_gradient(x, y)[1]
    reference_model.weights, rest = reference_model.weights[:2], reference_model.weights[2:]
    front = Reference(model)
    front.weights, reference_model.evaluate = reference_model.weights + rest, front.evaluate
    assert_close(
        np.concatenate(gradient[:2], axis=None),
        compute_finite_differences(reference_model, x, y),
        1e-7,
    )


def test_convolution_with_known_values():
    model = sl.Sequential(
        [sl.Conv2D(1, (1, 2), bias=False), sl.Conv2D(4, 1, bias=False), sl.PixelShuffle(2)]
    )
    model.set_weights([np.reshape([1, 10], (1, 2, 1, 1)), np.reshape([1, 2, 3, 4], (1, 1, 1, 4))])
    actual = model.predict(np.reshape([1, 2], (1, 1, 2, 1)))[0, ..., 0]
    assert actual.tolist() == [[21, 42, 2, 4], [63, 84, 6, 8]]


def test_max_pool_tie_sends_the_gradient_to_one_pixel():
    model = sl.Sequential([sl.Conv2D(1, 1, init=0), sl.MaxPool2D()], "mae", sl.SGD(1))
    model.fit(np.arange(5, 9).reshape(1, 2, 2, 1), np.full((1, 1, 1, 1), 100), 1)
    assert flatten_weights(model).tolist() == [5, 1]


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_on_images(loss):
    model = build_model([sl.Conv2D(5, 1, OUTPUT_FOR.get(loss, "linear"))], 2, loss, sl.SGD(0.02))
    x, y = make_images(model, 3, (2, 3, 2))
    reference_model = assert_trains_like_reference(model, x, y, sample_weight=np.arange(3.0))
    assert_close(model.evaluate(x, y), reference_model.evaluate(x, y))
    if loss == "categorical_crossentropy":
        accuracy = (reference_model.predict(x).argmax(axis=-1) == y).mean()
        assert_close(model.fit(x, np.eye(5)[y], 1).accuracy, [accuracy])


@settings(max_examples=6)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 30), st.booleans())
def test_any_size_in_either_layout(monkeypatch, height, width, count, is_software):
    use_profile(monkeypatch, "software" if is_software else "hardware")
    layers = [sl.Standardize(), sl.Conv2D(24, 3, "tanh"), sl.Conv2D(3, 3), sl.GlobalAveragePool2D()]
    model = build_model(layers, 2, "mse", sl.SGD(0.05, clip_norm=1))
    x, y = make_images(model, count + 1, (height, width, 2))
    reference_model = assert_trains_like_reference(model, 3 * x + 5, y, 1, 14)
    other = np.random.default_rng(1).normal(size=(2, width + 1, 3, 2))
    assert_close(model.predict(other), reference_model.predict(other))


@settings(max_examples=8)
@given(
    kernels=st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from([1, 2, 3, 3, 4, 5, 11])),
        min_size=2,
        max_size=2,
    ),
    channels=st.tuples(*[st.sampled_from([1, 3, 4, 8, 9, 18])] * 3),
    padding=st.sampled_from(["same", "valid"]),
    bias=st.booleans(),
    size=st.tuples(st.integers(5, 9), st.integers(21, 34)),
    batch=st.integers(1, 9),
)
@pytest.mark.parametrize("device", DEVICES)
def test_taps_that_share_pixels(monkeypatch, device, kernels, channels, padding, bias, size, batch):
    use_profile(monkeypatch, device)
    inputs, *widths = channels
    layers = [
        sl.Conv2D(width, kernel, "tanh", padding=padding, bias=bias)
        for width, kernel in zip(widths, kernels, strict=True)
    ]
    model = build_model(layers, inputs, "mse", sl.SGD(0.5))
    x, y = make_images(model, 10, (*size, inputs))
    reference_model = assert_trains_like_reference(model, x, y, 1, batch)
    assert_close(model.predict(x), reference_model.predict(x))
    assert_close(model.evaluate(x, y), reference_model.evaluate(x, y))


def test_fit_options_on_images():
    model = build_model(
        [sl.Conv2D(4, 1, "tanh"), sl.Flatten(), sl.Dense(2, "softmax")],
        (2, 2, 1),
        None,
        sl.Adam(0.05),
    )
    x = np.random.default_rng(0).normal(size=(70, 2, 2, 1))
    y = x[:, 0, 0, 0] > x[:, 1, 1, 0]
    history = model.fit(
        x, y, 40, 14, validation_split=0.2, patience=5, restarts=2, target_loss=0.05
    )
    assert history.val_accuracy[history.best_epoch] > 0.9


def test_residual_rows_in_every_plan(plan):
    inner = sl.Residual([sl.Dense(5, "tanh"), sl.Dropout(0.2), sl.Residual([sl.Dense(5)])])
    layers = [sl.Residual([sl.Dense(5, "gelu")], [sl.Dense(5, bias=False)]), inner, sl.Dense(2)]
    model, (x, y) = build_model(layers, 3, "mse", sl.SGD(0.05)), sample_problem(20, 3, 2)
    reference_model = assert_trains_like_reference(model, x, y, 2, 8, shuffle=True)
    assert_close(model.predict(x), reference_model.predict(x))
    assert [array.shape for array in model.get_weights()[:3]] == [(3, 5), (5,), (3, 5)]


@pytest.mark.parametrize(
    ("layers", "x", "y", "message"),
    [
        ([sl.Conv2D(1), sl.Dense(1)], (2, 4, 4, 1), (2,), r"layers\[1\], Dense.*Flatten"),
        ([sl.Flatten(), sl.Conv2D(1)], (2, 4, 4, 1), (2,), r"layers\[1\], Conv2D.*takes images"),
        ([sl.Conv2D(3), sl.PixelShuffle(2)], (2, 4, 4, 1), (2,), r"layers\[1\].*multiple of 4"),
        (
            [sl.Conv2D(1, 5, padding="valid")],
            (2, 4, 9, 1),
            (2,),
            r"layers\[0\].*\(4, 9, 1\) is too small",
        ),
        ([sl.Residual([sl.Conv2D(2)])], (2, 4, 4, 1), (2,), r"layers\[0\], Residual.*\(4, 4, 2\)"),
        (
            [sl.Residual([sl.Conv2D(1), sl.MaxPool2D(5)])],
            (2, 4, 4, 1),
            (2,),
            r"Residual's layers\[1\]",
        ),
        ([sl.Conv2D(1)], (2, 4, 4), (2, 4, 4), r"X must have shape \(images.*X\[..., None\]"),
        (
            [sl.Conv2D(1)],
            (2, 4, 4, 1),
            (2, 4, 5, 1),
            r"y has images of shape \(4, 5, 1\).*\(4, 4, 1\)",
        ),
        ([sl.Upsample(2)], (2, 4, 4, 1), (2, 8, 8, 1), "one with weights"),
    ],
)
def test_invalid_shapes_are_rejected_by_layer(layers, x, y, message):
    with pytest.raises(ValueError, match=message):
        sl.Sequential(layers).fit(np.zeros(x), np.zeros(y), 1)


def test_only_a_fully_convolutional_model_takes_other_sizes():
    model = sl.Sequential([sl.Flatten(), sl.Dense(1)]).build((2, 3, 1))
    with pytest.raises(ValueError, match=r"shape \(2, 3, 1\), not \(3, 2, 1\)"):
        model.predict(np.zeros((1, 3, 2, 1)))
    with pytest.raises(ValueError, match=r"X\[1, 0, 2, 0\] is NaN"):
        model.predict(np.where(np.arange(12) == 8, np.nan, 0).reshape(2, 2, 3, 1))
    with pytest.raises(ValueError, match="needs its image size"):
        sl.Sequential(model.layers).set_weights(model.get_weights())
    assert build_model([sl.Conv2D(2, strides=2)], 3).predict(np.zeros((0, 5, 8, 3))).shape == (
        0,
        3,
        4,
        2,
    )
