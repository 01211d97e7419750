"""Behaviour common to the estimators: labels, interface, and use in scikit-learn's tools."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, linear_model, neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from shaderlearn.estimators import LogisticRegression, MLPClassifier, MLPRegressor

X, Y = datasets.load_iris(return_X_y=True)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=["logistic", "perceptron"])
def classifier(request):
    if request.param == "logistic":
        return LogisticRegression()
    return MLPClassifier(max_iter=30, learning_rate_init=0.02, random_state=0)


@pytest.mark.parametrize("estimator_type", [LogisticRegression, MLPClassifier, MLPRegressor])
def test_parameters_and_attributes_match_scikit_learn(estimator_type):
    module = linear_model if estimator_type is LogisticRegression else neural_network
    frame = pd.DataFrame(X, columns=list("abcd"))
    actual, reference = (
        estimator_type(max_iter=2).fit(frame, Y)
        for estimator_type in (estimator_type, getattr(module, estimator_type.__name__))
    )
    assert actual.get_params().keys() >= reference.get_params().keys()
    for name, value in vars(reference).items():
        if name.endswith("_") and not name.startswith("_"):
            assert getattr(getattr(actual, name), "shape", ()) == getattr(value, "shape", ()), name


@pytest.mark.parametrize("names", [["b", "a", "é"], [-7, 10**12, 3], [True, False, False]], ids=str)
def test_any_label_type_round_trips(classifier, names):
    y = np.array(names)[Y]
    predicted = classifier.fit(X, pd.Series(y, dtype="category")).predict(X)
    assert (predicted == y).mean() > 0.9
    assert classifier.classes_.tolist() == sorted(set(names))


def test_class_weights_multiply_sample_weights(classifier):
    weight = np.random.default_rng(0).uniform(size=150)
    expected = classifier.fit(X, Y, weight * np.array([1, 9, 1])[Y]).predict_proba(X)
    actual = classifier.set_params(class_weight={1: 9}).fit(X, Y, weight).predict_proba(X)
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert (actual.argmax(axis=1) == 1).sum() > 52


def test_partial_fit_enforces_the_declared_classes(classifier):
    with pytest.raises(ValueError, match="classes must be passed"):
        classifier.partial_fit(X[:2], ["a", "b"])
    for labels in "aa", "bd", "ca":
        classifier.partial_fit(X[:2], list(labels), classes=list("abcd"))
        assert classifier.predict_proba(X).shape == (150, 4)
    before = classifier.predict_proba(X)
    with pytest.raises(ValueError, match=r"not in classes.*\['e'\]"):
        classifier.partial_fit(X[:2], ["a", "e"])
    np.testing.assert_array_equal(classifier.predict_proba(X), before)


def test_unlearnable_data_is_rejected(classifier):
    with pytest.raises(ValueError, match="one class"):
        classifier.fit(X, np.ones(150))
    with pytest.raises(ValueError, match="0 sample"):
        classifier.fit(X[:0], Y[:0])
    with pytest.raises(ValueError, match="batch_size"):
        MLPClassifier(batch_size=0).fit(X, Y)


def test_no_rows_give_no_predictions(classifier):
    assert classifier.fit(X, Y).predict(X[:0]).shape == (0,)
    assert classifier.predict_proba(X[:0]).shape == (0, 3)


def test_a_pickle_predicts_the_same(classifier):
    expected = classifier.fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(X), expected)


def test_grid_search_in_two_processes_equals_a_serial_one():
    pipeline = make_pipeline(PolynomialFeatures(1, include_bias=False), LogisticRegression())
    steps = [LogisticRegression(C=0.01), MLPClassifier(max_iter=10, random_state=0)]
    serial, parallel = (
        GridSearchCV(
            pipeline, {"logisticregression": steps}, cv=2, n_jobs=jobs, error_score="raise"
        )
        .fit(X, Y)
        .cv_results_["mean_test_score"]
        for jobs in (1, 2)
    )
    np.testing.assert_array_equal(serial, parallel)


def test_the_dask_example_fits_in_a_context_on_each_worker():
    def count_contexts():
        from shaderlearn.gpu import device

        return len(set(map(id, device._devices.values())))

    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "dask_search.py"))
    with example["create_client"]() as client:
        search = example["run_search"]()
        assert list(client.run(count_contexts).values()) == [1, 1]
    local = GridSearchCV(LogisticRegression(), search.param_grid)
    local.fit(*datasets.load_breast_cancer(return_X_y=True))
    np.testing.assert_array_equal(
        *(result.cv_results_["mean_test_score"] for result in (search, local))
    )


def test_later_batches_are_validated(classifier):
    classifier.partial_fit(X, Y, classes=[0, 1, 2])
    for x, y, reason in [
        (X * np.nan, Y, "NaN"),
        (X, Y * np.nan, "NaN"),
        (X, Y[1:], "inconsistent"),
        (X[:, 1:], Y, "3 features"),
    ]:
        with pytest.raises(ValueError, match=reason):
            classifier.partial_fit(x, y)
    with pytest.raises(ValueError, match="tol"):
        classifier.set_params(tol=-1).partial_fit(X, Y)
