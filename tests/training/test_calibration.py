"""The default `fit` does not depend on the targets' scale and offset."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

import shaderlearn as sl

HIDDEN = sl.Dense(8, "tanh")
BLOCK = sl.Residual([HIDDEN, sl.Dense(1)])
CONVOLUTION = sl.Conv2D(4, 1, "tanh")
#: Layers that can produce any target.
UNBOUNDED = {
    "Dense": [HIDDEN, sl.Dense(1)],
    "Affine": [HIDDEN, sl.Dense(1), sl.Affine()],
    "PReLU": [HIDDEN, sl.Dense(1), sl.PReLU()],
    "leaky_relu": [HIDDEN, sl.Dense(1, "leaky_relu")],
    "Residual": [HIDDEN, sl.Dense(1), BLOCK],
    "Residual, trained skip": [sl.Residual(BLOCK.layers, [sl.Dense(1)])],
    "Residual, bounded branch": [HIDDEN, sl.Dense(1), sl.Residual([sl.Dense(1, "tanh")])],
    "five Residuals": [HIDDEN, sl.Dense(1), *[sl.Residual([sl.Dense(2, "tanh"), sl.Dense(1)])] * 5],
    "PixelShuffle": [CONVOLUTION, sl.Conv2D(4, 1), sl.PixelShuffle(2)],
    "Upsample": [CONVOLUTION, sl.Conv2D(1, 1), sl.Upsample(2)],
    "Flatten": [CONVOLUTION, sl.Conv2D(1, 1), sl.Flatten()],
    "MaxPool2D": [CONVOLUTION, sl.Conv2D(1, 1), sl.Upsample(2), sl.MaxPool2D(2)],
    "GlobalAveragePool2D": [CONVOLUTION, sl.Conv2D(1, 1), sl.GlobalAveragePool2D()],
}
#: Layers that can produce any positive target.
POSITIVE = {
    "relu": [HIDDEN, sl.Dense(1), sl.Apply("relu")],
    "softplus": [HIDDEN, sl.Dense(1, "softplus")],
    "elu": [HIDDEN, sl.Dense(1, "elu")],
    "Clip": [HIDDEN, sl.Dense(1), sl.Clip(0, None)],
}
X = np.random.default_rng(0).uniform(-1, 1, (128, 2))
SIGNAL = np.sin(2 * X[:, 0]) + X[:, 1] ** 2
SIGNAL = (SIGNAL - SIGNAL.mean()) / SIGNAL.std()


def fit_and_score(layers, y, loss="mse", x=X):
    """The R² of a default fit. Image models get each row as an image of one pixel."""
    x = x[:, None, None] if layers[0] is CONVOLUTION else x
    model = sl.Sequential(layers, loss, seed=0).build(x.shape[1:])
    shape = model.state.network.output_shape
    targets = np.broadcast_to(y.reshape(-1, *[1] * len(shape)), (len(y), *shape))
    model.fit(x, targets, batch_size=None)
    return r2_score(targets.ravel(), model.predict(x).ravel())


@pytest.mark.parametrize("name", [*UNBOUNDED, *POSITIVE])
def test_default_fit_is_independent_of_target_scale_and_offset(name):
    rng = np.random.default_rng(list(name.encode()))
    for exponent in rng.uniform([-14, -5, 3], [-5, 3, 14]):
        scale, offset = 10**exponent, 10 ** rng.uniform(0.5, 3)
        # Targets on both sides of a leaky ReLU's kink are harder to fit, at any scale.
        signs = [1] if name in POSITIVE else [-1, 1] if name == "leaky_relu" else [-1, 0, 1]
        offset *= rng.choice(signs)
        score = fit_and_score((UNBOUNDED | POSITIVE)[name], scale * (SIGNAL + offset))
        assert score > 0.97, (scale, offset)


@pytest.mark.parametrize(
    ("activation", "offset", "scale"), [("tanh", 0, 1e-5), ("sigmoid", 0.9, 1e-3)]
)
def test_bounded_activation_fits_targets_with_a_narrow_range(activation, offset, scale):
    assert fit_and_score([HIDDEN, sl.Dense(1, activation)], offset + scale * SIGNAL) > 0.97


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_last_layer_without_bias_fits_any_scale(scale):
    assert fit_and_score([HIDDEN, sl.Dense(1, bias=False)], scale * (SIGNAL + 1)) > 0.97


@pytest.mark.parametrize("scales", [(1e6, 1, 1e-3), (1e-3, 1e6, 1e6), (1e-6, 0, 1e-6)], ids=str)
def test_target_columns_with_different_scales_are_each_fitted(scales):
    y = np.outer(SIGNAL + 5, scales)
    model = sl.Sequential([HIDDEN, sl.Dense(3)], seed=0)
    model.fit(X, y, batch_size=None)
    scores = r2_score(y, model.predict(X), multioutput="raw_values")
    assert (scores[np.nonzero(scales)] > 0.97).all()


@pytest.mark.parametrize("loss", ["mae", "huber", "relative_l2"])
def test_other_losses_fit_any_scale(loss):
    for scale in 1e-12, 1e12:
        assert fit_and_score(UNBOUNDED["Dense"], scale * (SIGNAL + 10), loss) > 0.97


@pytest.mark.parametrize(("offset", "scale"), [(1e5, 1e3), (0, 1e-3)])
def test_skip_from_the_input_learns_the_difference_at_its_own_scale(offset, scale):
    x = X[:, :1]
    difference = offset + scale * np.sin(3 * x)
    model = sl.Sequential([BLOCK], seed=0)
    model.fit(x, x + difference, batch_size=None)
    assert r2_score(difference, model.predict(x) - x) > 0.97


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([sl.Dense(1), sl.Clip()], "Clip gives only 0 to 1"),
        ([sl.Dense(1), sl.Clip(None, 2), sl.Apply("linear")], "Clip gives only -inf to 2"),
        ([sl.Dense(1, "tanh"), sl.Clip(-9, 9)], "tanh gives only -1 to 1"),
        ([sl.Residual([sl.Dense(1, "tanh")], [sl.Dense(1, "sigmoid")])], "only -1 to 2"),
        ([sl.Conv2D(1, 1, "sigmoid"), sl.Flatten()], "sigmoid gives only 0 to 1"),
    ],
)
def test_unreachable_target_is_rejected(layers, message):
    x = np.zeros((2, 1, 1, 1) if isinstance(layers[0], sl.Conv2D) else 2)
    with pytest.raises(ValueError, match=f"y, row 1, column 0 is 5.*{message}"):
        sl.Sequential(layers, "mse").fit(x, [0, 5])


def test_unreachable_target_with_weight_zero_is_ignored():
    model = sl.Sequential([sl.Dense(1), sl.Clip()], seed=0)
    model.fit([0, 1, 2], [0.25, 0.75, 5], sample_weight=[1, 1, 0])
    np.testing.assert_allclose(model.predict([0, 1]).ravel(), [0.25, 0.75], atol=0.01)
