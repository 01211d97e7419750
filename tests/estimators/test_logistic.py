"""LogisticRegression against scikit-learn's fully converged fits."""

import pickle
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from shaderlearn.data.examples import Examples, RowLayout
from shaderlearn.estimators import LogisticRegression
from shaderlearn.estimators.objective import DerivativeEvaluator
from shaderlearn.estimators.scaling import Scaling
from shaderlearn.layers import Dense
from shaderlearn.plans import dataset

CANCER = datasets.load_breast_cancer(return_X_y=True)
IRIS = datasets.load_iris(return_X_y=True)
both_tables = pytest.mark.parametrize(("X", "y"), [CANCER, IRIS], ids=["cancer", "iris"])
both_methods = pytest.mark.parametrize("solver", ["newton-cholesky", "lbfgs"])

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def create_reference(solver="newton-cholesky", tol=1e-11, **options):
    return linear_model.LogisticRegression(solver=solver, tol=tol, max_iter=50_000, **options)


def assert_probabilities_close(model, reference, X, tolerance=1e-3):
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=tolerance)


def make_noisy_classes(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, (X @ [1, -2, 0.5, 0] + rng.logistic(size=rows) > 0).astype(int)


@both_tables
def test_defaults_reach_the_optimum_on_raw_data(X, y):
    model, reference = LogisticRegression().fit(X, y), create_reference().fit(X, y)
    assert_probabilities_close(model, reference, X, 2e-5)
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=1e-3)
    np.testing.assert_allclose(model.intercept_, reference.intercept_, atol=1e-2)
    manual = (X @ model.coef_.T + model.intercept_).squeeze()
    np.testing.assert_allclose(model.decision_function(X), manual, atol=1e-4)


@both_tables
@both_methods
@pytest.mark.parametrize(
    "options",
    [{"C": 1e-3}, {"C": 1e4}, {"fit_intercept": False}, {"class_weight": "balanced"}],
    ids=str,
)
def test_options_and_weights_match_scikit_learn(X, y, solver, options):
    weight = np.random.default_rng(0).uniform(0, 3, len(y))
    model = LogisticRegression(solver=solver, **options).fit(X, y, weight)
    assert_probabilities_close(model, create_reference(**options).fit(X, y, weight), X)


@both_methods
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@both_tables
def test_l1_meets_the_conditions_of_an_optimum(X, y, solver, l1_ratio):
    model = LogisticRegression(C=0.5, l1_ratio=l1_ratio, solver=solver).fit(X, y)
    weights = model.coef_
    errors = (model.predict_proba(X) - np.eye(y.max() + 1)[y])[:, -len(weights) :]
    gradient = 0.5 * errors.T @ (X - X.mean(axis=0)) + (1 - l1_ratio) * weights
    excess = np.where(
        weights, abs(gradient + l1_ratio * np.sign(weights)), abs(gradient) - l1_ratio
    )
    assert (excess / X.std(axis=0)).max() < 0.01
    assert 0 < np.count_nonzero(weights) < weights.size


def test_legacy_penalty_parameter():
    X, y = make_noisy_classes(200)
    for old, new in ({"penalty": "l1"}, {"l1_ratio": 1}), ({"penalty": None}, {"C": np.inf}):
        one, other = (LogisticRegression(**options).fit(X, y) for options in (old, new))
        np.testing.assert_array_equal(one.coef_, other.coef_)
    assert_probabilities_close(other, create_reference(C=1e12).fit(X, y), X, 1e-5)


def test_liblinear_penalizes_the_intercept():
    X, y = make_noisy_classes(40)
    options = {"solver": "liblinear", "intercept_scaling": 0.3, "C": 0.5}
    model = LogisticRegression(**options).fit(X + 3, y)
    assert_probabilities_close(model, create_reference(**options).fit(X + 3, y), X + 3, 1e-4)
    with pytest.raises(ValueError, match="OneVsRest"):
        model.fit(*IRIS)


def test_many_classes_and_features_from_a_sparse_matrix():
    X, y = datasets.load_digits(return_X_y=True)
    X, y = X[:400], y[:400]
    model = LogisticRegression().fit(sparse.csr_array(X), y)
    assert_probabilities_close(model, create_reference("newton-cg", 1e-9).fit(X, y), X)


def test_large_offsets_and_extreme_scales_keep_precision():
    X, y = make_noisy_classes(500)
    raw = X * [1, 1e-12, 1e15, 1] + [1.7e9, 0, 0, 0]
    model = LogisticRegression(C=np.inf).fit(raw, y)
    expected = create_reference(C=1e12).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(raw), expected, atol=1e-4)


@both_methods
def test_tiny_separable_constant_and_repeated_data(solver):
    X = np.array([[0, 5, 0, 1], [1, 5, 1, 1.0]])
    for C in 1, np.inf:
        model = LogisticRegression(C=C, solver=solver).fit(X, ["no", "yes"])
        assert model.predict(X).tolist() == ["no", "yes"]


@pytest.mark.parametrize("rare_rows", [0, 12, 200])
def test_many_rows_start_from_a_sample_and_end_at_the_optimum(rare_rows):
    X, y = make_noisy_classes(200_000)
    if rare_rows:
        X[:, 3] = np.arange(len(X)) < rare_rows
    tracemalloc.start()
    model = LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_probabilities_close(model, create_reference().fit(X, y), X, 1e-4)
    assert model.n_iter_[0] <= (12 if rare_rows else 6)
    assert peak < 2 * 4 * X.size


@pytest.mark.parametrize(("inputs", "classes"), [(40, 2), (11, 4), (260, 2)])
def test_correlated_features_need_no_hessian_of_all_rows(inputs, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(13_000, inputs))
    scores = X @ rng.normal(size=(inputs, classes)) / inputs**0.5
    X, y = X @ rng.normal(size=(inputs, inputs)), rng.gumbel(scores).argmax(axis=1)
    with mock.patch.object(
        DerivativeEvaluator,
        "compute_hessian",
        autospec=True,
        side_effect=DerivativeEvaluator.compute_hessian,
    ) as spy:
        model = LogisticRegression(random_state=0).fit(X, y)
    assert_probabilities_close(model, create_reference().fit(X, y), X, 1e-4)
    assert max(call.args[2].row_count for call in spy.call_args_list) < len(X) / 3


def test_many_independent_features_need_no_hessian():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(13_000, 200))
    y = X[:, :4].sum(axis=1) + rng.logistic(size=len(X)) > 0
    with mock.patch.object(DerivativeEvaluator, "compute_hessian", side_effect=AssertionError):
        model = LogisticRegression().fit(X, y)
    assert_probabilities_close(model, create_reference().fit(X, y), X, 1e-4)


@pytest.mark.parametrize(("classes", "inputs"), [(1, 3), (1, 4), (3, 5)])
def test_hessian_shader_matches_the_formula_on_streamed_data(classes, inputs):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(700, inputs)), rng.uniform(size=700)
    kernel, bias = rng.normal(size=(inputs, classes)), rng.normal(size=classes)
    scaling = Scaling(X[0], rng.uniform(1, 2, inputs))
    layer = Dense(classes, "softmax" if classes > 1 else "sigmoid")
    state = scaling.create_model([layer], [kernel, bias]).state
    layout = RowLayout(inputs, int(classes == 1), has_class=classes > 1)
    with mock.patch.multiple(dataset, MAX_RESIDENT_BYTES=8000, WINDOW_BYTES=8000):
        rows = state.create_dataset(Examples(layout, X, np.zeros((700, 1)), weight))
    evaluator = DerivativeEvaluator(state, layout)

    x = np.column_stack([(X - scaling.mean) / scaling.spread, np.ones(700)])
    z = x @ np.vstack([kernel, bias])
    p = softmax(z, axis=1) if classes > 1 else expit(z)
    coupling = p[:, :, None] * (np.eye(classes) - p[:, None, :])
    expected = np.einsum("r,rkl,ri,rj->kilj", weight / weight.sum(), coupling, x, x)
    actual = evaluator.compute_hessian(evaluator.pack_weights([kernel, bias]), rows)
    assert not rows.is_resident
    np.testing.assert_allclose(actual.ravel(), expected.ravel(), atol=2e-6)


@both_methods
def test_one_pass_of_partial_fit_comes_close_to_fit(solver):
    X, y = make_noisy_classes(2000)
    X = X * [1, 100, 0.5, 1] + 50
    model = LogisticRegression(solver=solver)
    for rows in np.split(np.arange(2000), [1, 2, *range(100, 2000, 100)]):
        model.partial_fit(X[rows], y[rows], classes=[0, 1])
        model = pickle.loads(pickle.dumps(model)) if rows[0] == 1000 else model
    difference = model.predict_proba(X) - create_reference().fit(X, y).predict_proba(X)
    assert np.abs(difference).mean() < 0.005


def test_partial_fit_continues_from_fit():
    X, y = make_noisy_classes(2000)
    model = LogisticRegression().fit(X[:1000], y[:1000]).partial_fit(X[1000:], y[1000:])
    assert_probabilities_close(model, create_reference().fit(X, y), X, 5e-3)


def test_warm_start_max_iter_tol_and_verbose(capsys):
    model = LogisticRegression(warm_start=True, max_iter=3, verbose=1)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model.fit(*IRIS)
    assert capsys.readouterr().out.count("loss = ") == 3
    cold = LogisticRegression().fit(*IRIS)
    assert model.set_params(max_iter=100).fit(*IRIS).n_iter_ < cold.n_iter_
    assert LogisticRegression(tol=1).fit(*IRIS).n_iter_ < cold.n_iter_
    assert_probabilities_close(model, cold, IRIS[0], 1e-5)


def test_predictions_follow_changed_coefficients():
    X, y = scale(IRIS[0]), IRIS[1]
    model = LogisticRegression().fit(X, y)
    before = model.decision_function(X)
    model.coef_ *= 2
    model.intercept_ = 2 * model.intercept_
    np.testing.assert_allclose(model.decision_function(X), 2 * before, atol=1e-5)
    manual = LogisticRegression()
    manual.coef_, manual.intercept_ = model.coef_, model.intercept_
    np.testing.assert_allclose(manual.decision_function(X), 2 * before, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"dual": True}, {"n_jobs": 4}, {"intercept_scaling": 2}, {"penalty": "l2", "l1_ratio": 0.5}],
    ids=str,
)
def test_ignored_parameter_warns(options):
    with pytest.warns(UserWarning, match=list(options)[-1]):
        LogisticRegression(**options).fit(*IRIS)


def test_sizes_beyond_the_limits_are_rejected():
    with pytest.raises(ValueError, match="500,000,000 values"):
        LogisticRegression().partial_fit(sparse.eye(10_000, 10**6), np.arange(10_000) % 2, [0, 1])
    with pytest.raises(ValueError, match="solver='auto'"):
        LogisticRegression(solver="newton-cg").fit(np.eye(2, 5000), [0, 1])
    with pytest.raises(ValueError, match=r"row 1, column 0.*float32"):
        LogisticRegression().fit([[0.0], [1e39]], [0, 1])


@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram"])
def test_alpha_is_the_inverse_of_c(solver):
    X, y = scale(IRIS[0]), IRIS[1]
    actual = LogisticRegression(alpha=0.1, solver=solver).fit(X, y)
    expected = linear_model.LogisticRegression(alpha=0.1, solver="newton-cholesky", tol=1e-10)
    np.testing.assert_allclose(actual.coef_, expected.fit(X, y).coef_, atol=2e-3)
    with pytest.raises(ValueError, match=r"alpha=0\.1 and C=2"):
        LogisticRegression(alpha=0.1, C=2).fit(X, y)
