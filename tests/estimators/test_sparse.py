"""Logistic regression on matrices that stay sparse, against scikit-learn's converged fits."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

from shaderlearn.estimators import LogisticRegression
from shaderlearn.gpu import get_device
from shaderlearn.plans.fragment import linear


def make_word_counts(classes, rows=600, words=1500):
    """Word counts with a long-tailed distribution. Some rows are empty."""
    rng = np.random.default_rng(classes)
    y = rng.integers(classes, size=rows)
    row = np.repeat(np.arange(rows), rng.geometric(1 / 20, rows) - 1)
    word = (words ** rng.random(len(row))).astype(int) - 1
    word = np.where(rng.random(len(row)) < 0.2, (word * classes + y[row]) % words, word)
    return sparse.csr_matrix((np.ones(len(row)), (row, word)), (rows, words)), y


def fit_reference(X, y, weight=None, **options):
    options = {"solver": "newton-cg", "tol": 1e-8, "max_iter": 10_000} | options
    return linear_model.LogisticRegression(**options).fit(X, y, weight)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_product_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    lengths = np.append(rng.integers(0, 4**seed + 1, 50), [0, 256, 257, 3000][seed])
    starts = np.append(0, lengths.cumsum())
    columns, values = rng.integers(90, size=starts[-1]), rng.normal(size=starts[-1])
    kernel = rng.normal(size=(90, 1 + 2 * seed))
    actual = linear.multiply_sparse(
        get_device(), linear.SparseRows(starts, columns, values), kernel
    )
    expected = sparse.csr_array((values, columns, starts), (51, 90)) @ kernel
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=3e-5)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (6, {}),
        (3, {"fit_intercept": False, "C": 10}),
        (2, {"solver": "liblinear", "l1_ratio": 1, "tol": 1e-6}),
    ],
    ids=str,
)
def test_sparse_fit_reaches_the_optimum(classes, options):
    X, y = make_word_counts(classes)
    weight = np.random.default_rng(0).integers(4, size=len(y))
    actual = LogisticRegression(**options).fit(X, y, weight)
    reference = fit_reference(X, y, weight, **options)
    # Under L1, words that always co-occur may divide their coefficient arbitrarily.
    has_weight = weight > 0
    expected = reference.predict_proba(X)[has_weight]
    np.testing.assert_allclose(actual.predict_proba(X)[has_weight], expected, atol=2e-4)
    np.testing.assert_allclose(actual.predict_proba(X.toarray())[has_weight], expected, atol=2e-4)
    np.testing.assert_allclose(actual.intercept_, reference.intercept_, atol=1e-3)


def test_timestamp_column_keeps_its_precision():
    X, y = make_word_counts(2)
    seconds = 3.0 * y + np.random.default_rng(1).integers(8, size=len(y))
    near, far = (sparse.hstack([X, (seconds + offset)[:, None]]) for offset in (0, 1.7e9))
    actual = LogisticRegression().fit(far, y).predict_proba(far)
    np.testing.assert_allclose(actual, fit_reference(near, y).predict_proba(near), atol=2e-4)


def test_outlier_does_not_hide_its_column():
    X, y = make_word_counts(2)
    informative = (y * (np.arange(len(y)) % 3 == 0)).astype(float)
    moderate, extreme = informative.copy(), informative.copy()
    moderate[informative.argmax()], extreme[informative.argmax()] = 50, 999_999_999
    moderate, extreme = (sparse.hstack([X, column[:, None]]) for column in (moderate, extreme))
    actual = LogisticRegression().fit(extreme, y).predict_proba(extreme)
    np.testing.assert_allclose(
        actual, fit_reference(moderate, y).predict_proba(moderate), atol=2e-4
    )


def test_a_fit_can_be_continued():
    X, y = make_word_counts(3)
    model = LogisticRegression(warm_start=True).fit(X[:500], y[:500])
    assert model.n_iter_[0] > 10
    assert model.fit(X[:500], y[:500]).n_iter_[0] <= 2
    before = model.score(X[500:], y[500:])
    assert model.partial_fit(X[500:], y[500:]).score(X[500:], y[500:]) > before
    assert model.score(X[:500], y[:500]) > 0.85


def test_ten_billion_cells_are_never_made_dense():
    y = np.arange(10_000) % 2
    X = sparse.csr_array((np.ones(10_000), (np.arange(10_000), 999_999 * y)), (10_000, 10**6))
    tracemalloc.start()
    score = LogisticRegression().fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == 1
    assert peak < 300e6


def test_value_beyond_float32_is_rejected():
    X, y = make_word_counts(2)
    X.data[7] = -1e39
    with pytest.raises(ValueError, match=r"-1e\+39.*float32"):
        LogisticRegression().fit(X, y)
