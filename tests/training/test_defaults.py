"""The default `fit` learns, and a classifier accepts labels of any type."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import shaderlearn as sl
from tests.support.helpers import CORNERS, XOR, assert_close, assert_same, sample_problem


@pytest.mark.parametrize(
    "x",
    [np.linspace(-1, 1, 50), np.linspace(0, 1, 20), np.arange(5), np.arange(10), np.arange(100)],
    ids=len,
)
def test_default_fit_learns_a_line(x):
    for seed in range(5):
        model = sl.Sequential([sl.Dense(1)], seed=seed)
        model.fit(x, 2 * x + 1)
        assert model.predict([10]) == pytest.approx(21, rel=0.01)


def test_xor_for_nineteen_seeds_in_twenty():
    def is_solved(seed):
        model = sl.Sequential([sl.Dense(8, "tanh"), sl.Dense(1, "sigmoid")], seed=seed)
        model.fit(CORNERS, XOR)
        return model.predict_classes(CORNERS).tolist() == XOR.tolist()

    assert sum(map(is_solved, range(20))) >= 19


@pytest.mark.parametrize("units", [1, 100, 1e-6])
def test_diabetes_at_least_as_closely_as_least_squares(units):
    x, y = load_diabetes(return_X_y=True, scaled=False)
    least_squares = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), units * y)[1][0] / len(x)
    model = sl.Sequential([sl.Standardize(), sl.Dense(16, "relu"), sl.Dense(1)], seed=0)
    history = model.fit(x, units * y)
    assert model.evaluate(x, units * y) <= least_squares
    assert history.loss[-1] == pytest.approx(model.evaluate(x, units * y), rel=0.02, abs=0)


def test_every_plan_fits_large_targets(plan):
    x, _ = sample_problem(40, 2)
    model = sl.Sequential([sl.Dense(3, "tanh"), sl.Dense(1)], seed=0)
    y = 5e4 + 3e3 * np.tanh(x[:, 0])
    assert model.fit(x, y, target_loss=1e-3 * y.var()).loss[-1] < 1e-3 * y.var()


def test_default_fit_stops_at_a_plateau_or_after_100_large_epochs():
    x, y = sample_problem(100_000, 2)
    assert len(sl.Sequential([sl.Dense(1)], seed=0).fit(x, y).loss) < 20
    model = sl.Sequential([sl.Dense(1)], seed=0)
    never_plateau = [lambda _, history: history.loss.__setitem__(-1, 0.9 ** len(history.loss))]
    assert len(model.fit(x[:30_000], y[:30_000], batch_size=8, callbacks=never_plateau).loss) == 100


def test_explicit_settings_disable_the_defaults():
    x, y = sample_problem(20, 2)
    plain, named, counted, assigned = (
        sl.Sequential([sl.Dense(1)], optimizer=optimizer, seed=0)
        for optimizer in (sl.Adam(0.001), "adam", None, None)
    )
    plain.fit(x, y, 100)
    named.fit(x, y)
    counted.fit(x, y, 100)
    assigned.optimizer = "adam"
    assigned = pickle.loads(pickle.dumps(assigned))
    assigned.fit(x, y)
    for model in named, counted, assigned:
        assert_same(model, plain)


def test_default_fit_is_reproducible_after_pickling():
    x, y = sample_problem(20, 2)
    model = sl.Sequential([sl.Dense(1)], seed=0)
    restored = pickle.loads(pickle.dumps(model))
    assert model.fit(x, y).loss == restored.fit(x, y).loss
    assert model.optimizer == sl.Adam()


@pytest.mark.parametrize(("activation", "target"), [("sigmoid", 2), ("tanh", -1.5), ("relu", -1)])
def test_unreachable_target_is_rejected(activation, target):
    with pytest.raises(
        ValueError, match=f"y, row 1, column 0 is {target}.*{activation} gives only"
    ):
        sl.Sequential([sl.Dense(1, activation)], "mse").fit([0, 1], [0, target])


@pytest.mark.parametrize(
    "wrap",
    [list, np.array, pd.Series, pd.Categorical, pd.DataFrame],
    ids=lambda wrap: wrap.__name__,
)
@pytest.mark.parametrize(
    ("layer", "loss", "labels"),
    [
        (sl.Dense(3, "softmax"), None, ["owl", "cat", "dog"]),
        (sl.Dense(1, "sigmoid"), None, ["yes", "no"]),
        (sl.Dense(1, "sigmoid"), None, [True, False]),
        (sl.Dense(2, "softmax"), None, [True, False]),
        (sl.Dense(1), "hinge", [1, -1]),
        (sl.Dense(3, "softmax"), None, [2, 0, 1]),
    ],
)
def test_labels_round_trip(layer, loss, labels, wrap):
    x = np.eye(3)[: len(labels)]
    model = sl.Sequential([layer], loss, sl.Adam(0.1), seed=0)
    history = model.fit(x, wrap(labels), validation_data=(x[:1], wrap(labels[:1])))
    model = pickle.loads(pickle.dumps(model))
    assert list(map(repr, model.predict_classes(x).tolist())) == list(map(repr, labels))
    assert history.val_accuracy[-1] == 1
    assert_close(model.accuracy(x, wrap([labels[0]] * len(x))), 1 / len(x))


def test_incompatible_labels_are_rejected():
    model = sl.Sequential([sl.Dense(2, "softmax")], optimizer="adam")
    with pytest.raises(ValueError, match=r"3 classes, 'a', 'b', 'c'.*layer has 2"):
        model.fit([0, 1, 2], ["a", "b", "c"])
    with pytest.raises(TypeError, match="row 1 is None"):
        model.fit([0, 1, 2], ["a", None, "c"])
    model.fit([0, 1], ["b", "a"])
    assert model.classes == ("a", "b")
    assert "y[1]: b" in model.export("glsl")
    with pytest.raises(ValueError, match="label 'c', but the model knows 'a', 'b'"):
        model.fit([0, 1], ["a", "c"])
    with pytest.raises(ValueError, match="cross-entropy or hinge"):
        sl.Sequential([sl.Dense(1)]).predict_classes([0])
