"""The estimators take the installed scikit-learn's parameters, and have its attributes."""

import numpy as np
import pytest
import sklearn
from sklearn import datasets, linear_model, neural_network, preprocessing
from sklearn.pipeline import make_pipeline
from sklearn.utils._param_validation import generate_valid_param, make_constraint

from shaderlearn import estimators

X, Y = datasets.load_iris(return_X_y=True)
X, Y = preprocessing.scale(X), (Y == 2).astype(int)
each_reference_type = pytest.mark.parametrize(
    "reference_type",
    [linear_model.LogisticRegression, neural_network.MLPClassifier, neural_network.MLPRegressor],
)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@each_reference_type
def test_reference_defaults_fit_and_give_the_same_attributes(reference_type):
    reference = reference_type(max_iter=3).fit(X, Y)
    actual = getattr(estimators, reference_type.__name__)(**reference.get_params()).fit(X, Y)
    missing = {name for name in dir(reference) if name[0] != "_" and not hasattr(actual, name)}
    assert missing <= {"set_callbacks"}


@each_reference_type
def test_every_value_that_scikit_learn_allows_passes_validation(reference_type):
    estimator_type = getattr(estimators, reference_type.__name__)
    for name, constraints in reference_type._parameter_constraints.items():
        for constraint in map(make_constraint, constraints):
            values = [*getattr(constraint, "options", [generate_valid_param(constraint)])]
            if getattr(constraint, "closed", None) == "both":
                values += [constraint.left, constraint.right]
            for value in values:
                estimator_type(**{name: value})._validate_params()


@pytest.mark.filterwarnings("error::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(("solver", "alpha"), [("newton-cd", 0.1), ("liblinear", 5.0)])
def test_deprecated_placeholders_mean_the_old_defaults(solver, alpha):
    reference = linear_model.LogisticRegression(alpha=alpha, solver=solver, tol=1e-9).fit(X, Y)
    actual = estimators.LogisticRegression(**reference.get_params() | {"tol": 1e-4}).fit(X, Y)
    np.testing.assert_allclose(actual.coef_, reference.coef_, atol=1e-3)
    np.testing.assert_allclose(actual.intercept_, reference.intercept_, atol=1e-3)


def test_sparsified_coefficients_predict_the_same():
    model = estimators.LogisticRegression(l1_ratio=1).fit(X, Y)
    expected = model.predict_proba(X)
    assert model.solver_ == "newton-cholesky"
    assert model.sparsify().coef_.nnz < 4
    np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_metadata_routing_passes_sample_weight():
    weight = 1 + np.arange(150) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = estimators.LogisticRegression().set_fit_request(sample_weight=True)
        make_pipeline(model).fit(X, Y, sample_weight=weight)
    expected = linear_model.LogisticRegression(tol=1e-9).fit(X, Y, weight)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3)
