"""Outliers, streams, pickles and failed fits: cases where an estimator could be silently wrong."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets, linear_model, neural_network
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import train_test_split

import shaderlearn as sl
from shaderlearn.estimators import LogisticRegression, MLPClassifier, MLPRegressor
from shaderlearn.estimators.scaling import Moments

X, Y = datasets.load_iris(return_X_y=True)
UNKNOWN = 999_999_999
both_methods = pytest.mark.parametrize("solver", ["auto", "lbfgs"])
may_not_converge = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def unexpected_warnings_fail(request):
    if not request.node.get_closest_marker("filterwarnings"):
        warnings.simplefilter("error", ConvergenceWarning)


def fit_reference(x, y, weight=None):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-11).fit(x, y, weight)


def make_linear_classes(rows, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    scores = np.outer(x[:, 0], np.linspace(-1.5, 1.5, classes))
    scores[:, 0] += x[:, 1]
    return x, rng.gumbel(scores).argmax(axis=1)


def assert_probabilities_close(model, reference, x, tolerance):
    np.testing.assert_allclose(model.predict_proba(x), reference.predict_proba(x), atol=tolerance)


@settings(max_examples=30)
@given(
    solver=st.sampled_from(["auto", "lbfgs"]),
    rows=st.sampled_from([1000, 8000]),
    classes=st.integers(2, 3),
    cells=st.lists(st.sampled_from([1e3, -9999, 1e7, UNKNOWN, -UNKNOWN, 1e30]), max_size=40),
)
def test_outliers_consistent_with_their_class_preserve_the_optimum(solver, rows, classes, cells):
    x, y = make_linear_classes(rows, classes)
    cells, count = np.array([UNKNOWN, *cells]), 1 + len(cells)
    x[:count, 0], y[:count] = cells, (cells > 0) * (classes - 1)
    model = LogisticRegression(solver=solver).fit(x, y)
    np.testing.assert_allclose(model.coef_, fit_reference(x[count:], y[count:]).coef_, atol=1e-3)
    assert (model.predict(x[:count]) == y[:count]).all()


@both_methods
@pytest.mark.parametrize("rows", [1000, 8000])
@pytest.mark.parametrize("cell", [UNKNOWN, 1e30])
def test_outlier_against_its_class_zeroes_the_coefficient(solver, rows, cell):
    x, y = make_linear_classes(rows)
    x[0, 0], y[0] = cell, 0
    model = LogisticRegression(solver=solver).fit(x, y)
    expected = [[0, *fit_reference(x[1:, 1:], y[1:]).coef_[0]]]
    np.testing.assert_allclose(model.coef_, expected, atol=1e-3)
    assert model.predict(x[:1]) == 0


@both_methods
@pytest.mark.parametrize(
    ("row_count", "fraction", "jitter"),
    [(1000, 0.5, 0), (1000, 0.6, 0), (1000, 0.6, 1e8), (20_000, 0.6, 0), (20_000, 0.99, 0)],
)
def test_marker_in_most_rows_of_one_class_leaves_the_optimum_alone(
    solver, row_count, fraction, jitter
):
    x, y = make_linear_classes(row_count)
    count = int(fraction * row_count)
    x[:count, 0], y[:count] = UNKNOWN + jitter * x[:count, 0], 1
    model = LogisticRegression(solver=solver).fit(x, y)
    np.testing.assert_allclose(model.coef_, fit_reference(x[count:], y[count:]).coef_, atol=2e-3)
    assert (model.predict(x[:count]) == 1).all()


def test_marker_in_most_rows_of_a_stream():
    x, y = make_linear_classes(4000)
    is_marked = np.arange(4000) % 5 < 3
    x[is_marked, 0], y[is_marked] = UNKNOWN, 1
    expected = fit_reference(x[~is_marked], y[~is_marked]).coef_
    np.testing.assert_allclose(fit_in_batches(x, y, 500).coef_, expected, atol=0.02)


def test_marker_shared_by_two_of_three_classes_is_reported_by_column():
    x, y = make_linear_classes(1000, 3)
    x[:600, 0], y[:600] = UNKNOWN, 1 + np.arange(600) % 2
    with pytest.warns(ConvergenceWarning, match="column 'a'") as caught:
        LogisticRegression().fit(pd.DataFrame(x, columns=list("abc")), y)
    assert caught[0].filename == __file__


def test_marker_in_most_rows_of_a_sparse_matrix_is_reported():
    x, y = make_linear_classes(1000)
    x[:600, 0], y[:600] = UNKNOWN, 1
    with pytest.warns(ConvergenceWarning):
        LogisticRegression().fit(sparse.hstack([x, sparse.csr_array((1000, 600))], "csr"), y)


@both_methods
def test_outlier_of_a_middle_class_ties_it_with_the_last(solver):
    x, y = make_linear_classes(1000, 3)
    x[0, 0], y[0] = 1e6, 1  # as large as float64 can still solve directly
    reference = fit_reference(x, y)
    x[0, 0] = UNKNOWN
    model = LogisticRegression(solver=solver).fit(x, y)
    assert reference.coef_[0, 0] < -1
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=2e-3)


@both_methods
@pytest.mark.parametrize(("rows", "marked"), [(1000, 100), (8000, 3), (8000, 2000)])
def test_marker_in_every_class_is_learned_beside_an_outlier(solver, rows, marked):
    x, y = make_linear_classes(rows)
    is_marked = np.arange(rows) >= rows - marked
    y[is_marked] = np.arange(marked) % 3 > 0
    x[:, 2] = is_marked * 1e4  # where the penalty no longer matters
    reference = fit_reference(x[1:], y[1:])
    expected = reference.predict_proba(x[1:])
    x[:, 2] = np.where(is_marked, UNKNOWN, np.cos(np.arange(rows)))
    x[0, 0], y[0] = UNKNOWN, 1
    model = LogisticRegression(solver=solver).fit(x, y)
    np.testing.assert_allclose(model.predict_proba(x[1:]), expected, atol=1e-3)


@pytest.mark.parametrize("estimator_type", [LogisticRegression, MLPClassifier])
@may_not_converge
def test_outlier_with_weight_zero_has_no_effect(estimator_type):
    options = {"random_state": 0} | ({"max_iter": 5} if estimator_type is MLPClassifier else {})
    weight, huge = np.arange(150) > 0, np.vstack([np.full(4, 1e20), X[1:]])
    one, other = (estimator_type(**options).fit(x, Y, weight) for x in (huge, X))
    assert_probabilities_close(one, other, X, 1e-4)


@pytest.mark.parametrize("row", [0, 1850])
def test_outlier_in_a_stream(row):
    x, y = make_linear_classes(2000)
    reference = fit_reference(np.delete(x, row, axis=0), np.delete(y, row))
    x[row, 0], y[row] = UNKNOWN, 1
    np.testing.assert_allclose(fit_in_batches(x, y, 100).coef_, reference.coef_, atol=0.02)


def fit_in_batches(x, y, size, model=None):
    model = model or LogisticRegression()
    for start in range(0, len(y), size):
        model.partial_fit(x[start : start + size], y[start : start + size], classes=np.unique(y))
    return model


@pytest.mark.parametrize("classes_at_once", [1, 5])
def test_digits_sorted_by_class_score_like_a_full_fit(classes_at_once):
    x, x_test, y, y_test = train_test_split(*datasets.load_digits(return_X_y=True), random_state=0)
    order = np.argsort(y // classes_at_once, kind="stable")
    assert fit_in_batches(x[order], y[order], 200).score(x_test, y_test) > 0.945


@pytest.mark.parametrize(("rows", "size", "classes"), [(300, 1, 3), (150_000, 2000, 2)])
def test_a_sorted_stream_comes_close_to_fit_in_bounded_memory(rows, size, classes):
    x, y = make_linear_classes(rows, classes)
    order = np.argsort(y, kind="stable")
    model = fit_in_batches(x[order], y[order], size)
    assert np.abs(model.predict_proba(x) - fit_reference(x, y).predict_proba(x)).mean() < 0.01
    assert len(pickle.dumps(model)) < 1_500_000


def find_leaked_rows(content, x):
    """The rows with a cell whose bytes are in `content`, as float64 or float32."""
    return [
        index
        for index, row in enumerate(x)
        if any(cell.tobytes() in content for cell in row)
        or row[:2].astype(np.float32).tobytes() in content
    ]


@may_not_converge
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("estimator_type", [LogisticRegression, MLPClassifier, MLPRegressor])
def test_pickle_holds_no_training_rows(estimator_type, method):
    x, y = make_linear_classes(500)
    y[0] = 2  # the mean of a class with one row is that row
    model = estimator_type(max_iter=5)
    needs_classes = method == "partial_fit" and estimator_type is not MLPRegressor
    getattr(model, method)(x, y, **({"classes": [0, 1, 2]} if needs_classes else {}))
    model.predict(x)
    assert find_leaked_rows(pickle.dumps(model), x) == []


def test_model_pickle_holds_no_training_rows():
    x, y = make_linear_classes(500)
    model = sl.Sequential([sl.Standardize(), sl.Dense(1, "sigmoid")])
    model.fit(x, y, 1)
    # A model stores each column's minimum and maximum, to draw its exports.
    assert set(find_leaked_rows(pickle.dumps(model), x)) <= {*x.argmin(0), *x.argmax(0)}


@pytest.mark.parametrize("is_sorted", [False, True])
def test_stream_that_is_pickled_after_every_batch_comes_close_to_fit(is_sorted):
    x, y = make_linear_classes(3000, 3)
    order = np.argsort(y, kind="stable") if is_sorted else np.arange(3000)
    model = LogisticRegression()
    for rows in np.split(order, [1, 2, 3, *range(200, 3000, 200)]):
        content = pickle.dumps(model.partial_fit(x[rows], y[rows], classes=[0, 1, 2]))
        model = pickle.loads(content)
    assert len(content) < 5000
    assert find_leaked_rows(content, x) == []
    assert np.abs(model.predict_proba(x) - fit_reference(x, y).predict_proba(x)).mean() < 0.01


def test_deep_copy_continues_a_stream_exactly():
    x, y = make_linear_classes(400)
    model = fit_in_batches(x[:100], y[:100], 50)
    copied = fit_in_batches(x[100:], y[100:], 50, copy.deepcopy(model))
    np.testing.assert_array_equal(copied.coef_, fit_in_batches(x[100:], y[100:], 50, model).coef_)


def test_a_wide_stream_of_correlated_features_comes_close_to_fit():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 260))
    y = (z[:, :9].sum(axis=1) + rng.logistic(size=3000) > 0).astype(int)
    x = z @ rng.normal(size=(260, 260))
    full_fit, reference = LogisticRegression().fit(x, y), fit_reference(x, y)
    assert_probabilities_close(full_fit, reference, x, 1e-3)
    assert (
        np.abs(fit_in_batches(x, y, 500).predict_proba(x) - reference.predict_proba(x)).mean()
        < 0.03
    )


@may_not_converge
def test_rare_indicators_do_not_dominate_numeric_columns():
    rng = np.random.default_rng(0)
    z, category = rng.normal(size=(1000, 4)), rng.integers(300, size=1000)
    y = z @ [1, -1, 0.5, 0] + np.sin(2 * z[:, 3]) + 0.3 * rng.normal(size=300)[category]
    x, y = np.hstack([z, np.eye(300)[category]]), y + 0.3 * rng.normal(size=1000)
    actual, reference = (
        estimator_type(random_state=0).fit(x[:750], y[:750]).score(x[750:], y[750:])
        for estimator_type in (MLPRegressor, neural_network.MLPRegressor)
    )
    assert actual >= reference > 0.8


@pytest.mark.parametrize("coding", [(0, 1), (1, 0), (-1, 1), (0, 255), (1, 2)], ids=str)
def test_a_rare_indicator_stays_small_however_it_is_coded_or_batched(coding):
    x = np.take(coding, np.arange(400) == 0)[:, None]
    moments = Moments.measure_with_absence(x[:1], None).merge(
        Moments.measure_with_absence(x[1:], None)
    )
    assert np.ptp(x) / moments.to_scaling().spread == pytest.approx(0.5, rel=0.01)


def test_column_whose_scale_appears_late_in_a_stream():
    z = np.random.default_rng(0).normal(size=(16_000, 3))
    z[:1500, 0] = 0
    x, y, model = z * [1e4, 1, 1], z[:, 0] + np.abs(z[:, 1]), MLPRegressor(random_state=0)
    for rows in np.split(np.arange(15_000), 300):
        model.partial_fit(x[rows], y[rows])
    assert model.score(x[15_000:], y[15_000:]) > 0.97


@pytest.mark.parametrize("coding", [np.uint8([0, 255]), [-1, 1], [0.0, 2.0]], ids=str)
@may_not_converge
def test_any_two_values_mark_labels(coding):
    labels = (np.median(X, axis=0) < X).astype(int)
    model = MLPClassifier(max_iter=40, learning_rate_init=0.02, random_state=0)
    expected = model.fit(X, labels).predict(X)
    np.testing.assert_array_equal(model.fit(X, np.take(coding, labels)).predict(X), expected)
    assert (expected == labels).mean() > 0.9
    with pytest.raises(ValueError, match="y holds 1 and 2"):
        model.fit(X, labels + 1)


def raise_interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("estimator", "change", "y", "error"),
    [
        (LogisticRegression(), {}, np.zeros(150), ValueError),
        (LogisticRegression(), {"solver": "liblinear"}, Y + 7, ValueError),
        (LogisticRegression(), {"max_iter": 1}, Y + 7, ConvergenceWarning),
        (MLPClassifier(), {"early_stopping": True, "validation_fraction": 0}, Y + 7, ValueError),
        (MLPClassifier(), {"hidden_layer_sizes": [0]}, Y + 7, ValueError),
        (MLPClassifier(), {}, Y + 7, KeyboardInterrupt),
        (MLPRegressor(), {"hidden_layer_sizes": [0]}, X, ValueError),
        (MLPRegressor(), {"solver": "sgd", "learning_rate_init": 1e6}, X, sl.DivergedError),
    ],
)
def test_failed_refit_restores_the_estimator(estimator, change, y, error, monkeypatch):
    frame = pd.DataFrame(X, columns=list("abcd"))

    def run_failing_fit():
        settings = estimator.get_params()
        with monkeypatch.context() as patch:
            if error is KeyboardInterrupt:
                patch.setattr(sl.Sequential, "fit", raise_interrupt)
            with pytest.raises(error):
                estimator.set_params(**change).fit(X[:, :2], y)
        estimator.set_params(**settings)

    run_failing_fit()
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    expected = estimator.set_params(random_state=0).fit(frame, Y).predict(frame)
    run_failing_fit()
    np.testing.assert_array_equal(estimator.predict(frame), expected)
    assert estimator.feature_names_in_.tolist() == list("abcd")


def test_lbfgs_does_not_warn_where_no_step_helps():
    x = np.linspace(-1, 1, 60)[:, None]
    y = np.abs(x[:, 0]) + 0.05 * np.random.default_rng(0).normal(size=60)
    for seed in range(3):
        options = {"solver": "lbfgs", "max_iter": 2000, "tol": 1e-7, "random_state": seed}
        model = MLPRegressor(hidden_layer_sizes=(6, 6), **options).fit(x, y)
        assert model.n_iter_ < 2000
        assert model.score(x, y) > 0.95


@pytest.mark.parametrize("limit", ["max_iter", "max_fun"])
@pytest.mark.parametrize("value", [1, 2, 9])
def test_lbfgs_names_the_limit_that_stopped_it(limit, value):
    with pytest.warns(ConvergenceWarning, match=f"{limit}={value} is reached") as caught:
        MLPClassifier(solver="lbfgs", random_state=0, **{limit: value}).fit(X, Y)
    assert caught[0].filename == __file__
