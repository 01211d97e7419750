"""The perceptrons' quality on raw data, and the effect of each parameter."""

import pickle

import numpy as np
import pytest
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from shaderlearn.estimators import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = datasets.load_iris(return_X_y=True)
X = scale(X)


def create_estimator(estimator_type=MLPClassifier, **options):
    return estimator_type(**{"max_iter": 12, "random_state": 0} | options)


@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_breast_cancer])
def test_defaults_score_at_least_as_well_as_scikit_learns(load):
    x, x_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=1)
    actual, reference = (
        estimator_type(random_state=1).fit(x, y).score(x_test, y_test)
        for estimator_type in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert actual >= max(reference, 0.96)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize(
    ("estimator_type", "y", "options"),
    [
        (MLPClassifier, Y, {}),
        (MLPClassifier, Y == 1, {"activation": "logistic"}),
        (MLPClassifier, np.eye(3)[Y] + np.eye(3)[0] > 0, {"activation": "tanh"}),
        (MLPRegressor, scale(X[:, :2] ** 2), {"activation": "identity"}),
        (MLPRegressor, Y, {"loss": "poisson"}),
    ],
    ids=["classes", "binary", "labels", "numbers", "counts"],
)
def test_steps_on_scaled_data_match_scikit_learn(estimator_type, y, options, solver):
    options = options | {"solver": solver, "alpha": 1.0, "batch_size": 50, "shuffle": False}
    if solver == "adam":
        options["epsilon"] = 1e-14  # the two add it at different points of the formula
    actual = create_estimator(estimator_type, max_iter=3, **options).fit(X, y)
    reference = create_estimator(
        getattr(neural_network, estimator_type.__name__), max_iter=3, **options
    ).fit(X, y)
    for one, other in zip(actual.coefs_, reference.coefs_, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-5)
    for name in "n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_":
        assert getattr(actual, name) == getattr(reference, name)
    if estimator_type is MLPClassifier:
        np.testing.assert_allclose(actual.loss_curve_, reference.loss_curve_, rtol=0.01)


def test_tiny_data_is_fitted():
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = MLPClassifier(random_state=0).fit(corners, list("abba"))
    assert (model.predict_proba(corners)[range(4), [0, 1, 1, 0]] > 0.99).all()


@pytest.mark.parametrize("options", [{"solver": "lbfgs"}, {"learning_rate_init": 0.02}], ids=str)
def test_regression_uses_the_users_units(options):
    x = X * [1e4, 1e-3, 1, 1] + [0, 0, 1.7e9, 0]
    y = np.column_stack([1e9 + 10 * X[:, 2], 1e-6 * np.abs(X[:, 1])])
    model = create_estimator(MLPRegressor, max_iter=100, **options).fit(x, y)
    assert model.score(x, y) > 0.99
    hidden = np.maximum(x @ model.coefs_[0] + model.intercepts_[0], 0)
    manual = hidden @ model.coefs_[1] + model.intercepts_[1]
    assert (np.abs(manual - model.predict(x)) < 1e-4 * y.std(axis=0)).all()


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({}, {"beta_1": 0.5}),
        ({}, {"beta_2": 0.5}),
        ({}, {"epsilon": 0.1}),
        ({}, {"random_state": 1}),
        ({}, {"hidden_layer_sizes": (100, 5)}),
        ({}, {"class_weight": {0: 5}}),
        ({"batch_size": 50}, {"shuffle": False}),
        ({"n_iter_no_change": 1}, {"tol": 1}),
        ({"tol": 1}, {"n_iter_no_change": 1}),
        ({"early_stopping": True}, {"validation_fraction": 0.5}),
        ({"solver": "sgd"}, {"momentum": 0}),
        ({"solver": "sgd"}, {"nesterovs_momentum": False}),
        ({"solver": "sgd"}, {"learning_rate": "invscaling"}),
        ({"solver": "sgd", "learning_rate": "invscaling"}, {"power_t": 0.1}),
        ({"solver": "sgd", "tol": 1, "n_iter_no_change": 1}, {"learning_rate": "adaptive"}),
        ({"solver": "lbfgs"}, {"max_fun": 3}),
        ({"solver": "lbfgs"}, {"alpha": 10}),
        ({"solver": "lbfgs"}, {"tol": 0.5}),
    ],
    ids=str,
)
def test_each_parameter_changes_the_fit(base, change):
    before, after = (
        create_estimator(**options).fit(X, Y).coefs_[0] for options in (base, base | change)
    )
    assert np.abs(before - after).max() > 1e-5


def test_ignored_parameter_warns():
    with pytest.warns(UserWarning, match="momentum has an effect only with solver='sgd'"):
        create_estimator(momentum=0.5).fit(X, Y)
    assert not hasattr(create_estimator(solver="lbfgs"), "partial_fit")


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_reaching_max_iter_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        create_estimator(solver=solver, max_iter=2).fit(X, Y)


def test_early_stopping_keeps_the_best_epoch(capsys):
    noise = np.random.default_rng(0).integers(3, size=150)
    options = {"early_stopping": True, "learning_rate_init": 0.03, "n_iter_no_change": 5}
    model = create_estimator(max_iter=200, verbose=True, **options).fit(X, noise)
    assert len(model.validation_scores_) == model.n_iter_ < 100
    assert capsys.readouterr().out.count("validation score") == model.n_iter_
    best = np.flatnonzero(np.array(model.validation_scores_) == model.best_validation_score_)
    shorter = create_estimator(max_iter=best[-1] + 1, **options).fit(X, noise)
    np.testing.assert_array_equal(model.coefs_[0], shorter.coefs_[0])


def test_early_stopping_on_small_data_still_learns():
    assert MLPClassifier(early_stopping=True, random_state=0, tol=0.01).fit(X, Y).score(X, Y) > 0.9
    with pytest.raises(ValueError, match="validation set is too small"):
        MLPClassifier(early_stopping=True).fit(X[:2], [0, 1])


def test_partial_fit_keeps_the_optimizer_through_a_pickle():
    model = create_estimator()
    for _ in range(12):
        model = pickle.loads(pickle.dumps(model.partial_fit(X, Y, classes=[0, 1, 2])))
    np.testing.assert_allclose(model.coefs_[0], create_estimator().fit(X, Y).coefs_[0], atol=1e-5)
    assert len(model.loss_curve_) == 12


def test_partial_fit_learns_raw_data_row_by_row():
    x, model = X * 1000 + 5000, create_estimator(learning_rate_init=0.005)
    for row in np.random.default_rng(0).permutation(150):
        model.partial_fit(x[[row]], Y[[row]], classes=[0, 1, 2])
    assert model.score(x, Y) > 0.85


def test_warm_start_continues_from_the_weights():
    model = create_estimator(warm_start=True).fit(X, Y)
    first = model.loss_
    assert model.fit(X, Y).loss_curve_[12] < first
    with pytest.raises(ValueError, match="same classes"):
        model.fit(X, Y == 1)
    with pytest.raises(ValueError, match="sizes cannot change"):
        model.set_params(hidden_layer_sizes=7).fit(X, Y)
