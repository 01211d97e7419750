"""`LogisticRegression`, with scikit-learn's objective and interface."""

# mypy: disable-error-code="import-untyped, misc"
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from . import logistic_fit, logistic_sparse, validation
from .forward import (
    Cache,
    Forward,
    compute_log_probabilities,
    compute_probabilities,
    select_classes,
)
from .logistic_fit import Result, Settings
from .logistic_stream import Stream
from .objective import Point
from .observations import Observations
from .optimality import find_unresolved_column
from .scaling import Arrays, Scaling

_METHODS = {
    **dict.fromkeys(("auto", "liblinear"), "auto"),
    **dict.fromkeys(("newton-cholesky", "newton-cg", "newton-cd", "newton-cd-gram"), "newton"),
    **dict.fromkeys(("lbfgs", "sag", "saga"), "lbfgs"),
}
# scikit-learn's `get_params` gives "deprecated" for these parameters. It means their old default.
_DEPRECATED_DEFAULTS = {"penalty": "auto", "C": 1.0, "dual": False, "intercept_scaling": 1}
_DEPRECATED = StrOptions({"deprecated"})


class LogisticRegression(ClassifierMixin, SparseCoefMixin, BaseEstimator):
    """Binary or multinomial logistic regression, solved to its optimum in fragment shaders.

    It takes the parameters of `sklearn.linear_model.LogisticRegression`, and sets the same
    attributes. Features need no scaling. docs/estimators.md lists the differences.
    """

    alpha = 1.0  # for pickles that predate the parameter

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"auto", "l1", "l2", "elasticnet"}), None, _DEPRECATED],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "C": [Interval(Real, 0, np.inf, closed="right"), _DEPRECATED],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither"), _DEPRECATED],
        "dual": ["boolean", _DEPRECATED],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
        "solver": [StrOptions(set(_METHODS))],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "verbose": ["verbose"],
        "n_jobs": [Integral, None],
        **{name: ["boolean"] for name in ("fit_intercept", "warm_start")},
    }

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        alpha: float = 1.0,
        C: float | str = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool | str = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 1000,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @validation.make_atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        is_warm = self.warm_start and hasattr(self, "coef_")
        X, y, weight = validation.validate_examples(
            self, X, y, sample_weight, reset=not is_warm, may_stay_sparse=True
        )
        classes = validation.find_classes(y)
        if is_warm:
            validation.require_same_classes(self.classes_, classes)
        rows = self._create_observations(X, y, weight, classes, is_partial=False)
        rng = check_random_state(0 if self.random_state is None else self.random_state)
        start = self._get_initial_weights() if is_warm else None
        if sparse.issparse(X):
            result = logistic_sparse.fit(rows, self._create_settings(classes), start)
        else:
            result = logistic_fit.fit(rows, self._create_settings(classes), start, rng)
        self._store_result(result, classes)
        if result.solution.converged:
            self._warn_if_unresolved(X, rows, result)
        self._stream: Stream | None = None
        return self

    @validation.make_atomic
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Adds these rows to those learned so far. The first call must declare all `classes`."""
        self._check_parameters()
        is_first = not hasattr(self, "coef_")
        classes = validation.resolve_declared_classes(None if is_first else self.classes_, classes)
        X, y, weight = validation.validate_examples(self, X, y, sample_weight, reset=is_first)
        rows = self._create_observations(X, y, weight, classes, is_partial=True)
        start, memory = (
            None if is_first else self._get_initial_weights(),
            getattr(self, "_memory", None),
        )
        self._cache: Cache = getattr(self, "_cache", Cache())
        stream = getattr(self, "_stream", None) or Stream.create(memory, len(classes))
        settings = self._create_settings(classes)
        result, self._stream = stream.learn_batch(rows, settings, start, memory, self._cache)
        self._store_result(result, classes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        logits = self._predict_logits(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict(self, X: Any) -> np.ndarray:
        indices = select_classes(self._predict_logits(X))
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        return compute_probabilities(self._predict_logits(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return compute_log_probabilities(self.predict_proba(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    @property
    def _penalizes_intercept(self) -> bool:
        """liblinear's intercept is the weight of one more feature, which is constant."""
        return self.solver == "liblinear" and self.fit_intercept

    @property
    def _intercept_feature(self) -> float:
        return float(self._get_effective_value("intercept_scaling"))

    @property
    def _kernel(self) -> np.ndarray:
        """`coef_` with shape (inputs, outputs), dense also after `sparsify`."""
        coef: Any = self.coef_
        return np.asarray(coef.toarray() if sparse.issparse(coef) else coef).T

    def _get_effective_value(self, name: str) -> Any:
        value = getattr(self, name)
        return _DEPRECATED_DEFAULTS[name] if value == "deprecated" else value

    def _check_parameters(self) -> None:
        validation.validate_parameters(self)
        penalty, C, dual, intercept_scaling = map(self._get_effective_value, _DEPRECATED_DEFAULTS)
        if self.alpha != 1 and C != 1:
            raise ValueError(
                f"alpha={self.alpha} and C={C} both set the penalty's strength "
                "(alpha = 1 / C): give only one"
            )
        ignored = {
            "dual=True: only the primal problem is solved, which has the same optimum": dual,
            "n_jobs: the OpenGL driver schedules the work": self.n_jobs not in (None, 1),
            "intercept_scaling without solver='liblinear' and an intercept": (
                intercept_scaling != 1 and not self._penalizes_intercept
            ),
            f"l1_ratio with penalty={penalty!r}": self.l1_ratio and self.l1_ratio != self._l1_ratio,
            "alpha with penalty=None": penalty is None and self.alpha not in (0, 1),
            "C with penalty=None": penalty is None and C not in (1, np.inf),
        }
        for description, is_ignored in ignored.items():
            if is_ignored:
                warnings.warn(f"LogisticRegression ignores {description}", stacklevel=4)

    @property
    def _l1_ratio(self) -> float:
        return {"l1": 1.0, "l2": 0.0, None: 0.0}.get(self.penalty, self.l1_ratio or 0.0)

    def _create_settings(self, classes: np.ndarray) -> Settings:
        if self.solver == "liblinear" and len(classes) > 2:
            raise ValueError(
                "Only binary classification is supported with solver='liblinear': leave solver "
                "out, or wrap the estimator in a OneVsRestClassifier"
            )
        strength = 0.0 if self.penalty is None else self.alpha / self._get_effective_value("C")
        return Settings(
            outputs=len(classes) if len(classes) > 2 else 1,
            has_bias=bool(self.fit_intercept) and not self._penalizes_intercept,
            l1=strength * self._l1_ratio,
            l2=strength * (1 - self._l1_ratio),
            method=_METHODS[self.solver],
            tol=self.tol,
            max_iter=self.max_iter,
            report=self._report_progress,
        )

    def _report_progress(self, point: Point) -> None:
        if self.verbose:
            print(f"loss = {point.loss:.8f}")

    def _create_observations(
        self, X: np.ndarray, y: np.ndarray, weight: Any, classes: np.ndarray, is_partial: bool
    ) -> Observations:
        indices = validation.to_class_indices(classes, y)
        weight = validation.apply_class_weight(
            self.class_weight, classes, indices, weight, is_partial
        )
        if self._penalizes_intercept:
            constant = np.full((len(y), 1), self._intercept_feature, X.dtype)
            X = (sparse.hstack if sparse.issparse(X) else np.hstack)([X, constant])
        return Observations(X, indices, weight)

    def _get_initial_weights(self) -> Arrays:
        kernel, bias = self._kernel, self.intercept_
        if self._penalizes_intercept:
            return [np.vstack([kernel, bias / self._intercept_feature]), 0 * bias]
        return [kernel, bias]

    def _store_result(self, result: Result, classes: np.ndarray) -> None:
        (kernel, bias), scaling = result.arrays, result.memory.scaling
        if self._penalizes_intercept:
            kernel, bias = kernel[:-1], kernel[-1] * self._intercept_feature
            scaling = Scaling(scaling.mean[:-1], scaling.spread[:-1])
        self.classes_: np.ndarray = classes
        self.coef_: np.ndarray = kernel.T.copy()
        self.intercept_: np.ndarray = bias
        chosen = "lbfgs" if result.solution.hessian is None else "newton-cholesky"
        self.solver_ = chosen if self.solver == "auto" else self.solver
        self.n_iter_ = np.array([result.solution.iterations], np.int32)
        self._memory, self._scaling, self._forward = result.memory, scaling, Forward()
        if not result.solution.converged:
            iteration_count = result.solution.iterations
            cause = (
                f"max_iter={self.max_iter} is reached. Raise it, or raise alpha."
                if iteration_count >= self.max_iter
                else "no float32 step lowers the loss. Raise alpha, or decorrelate the features."
            )
            message = (
                f"LogisticRegression has not converged after {iteration_count} iterations: {cause}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _warn_if_unresolved(self, X: Any, rows: Observations, result: Result) -> None:
        if result.range_ratios is None:
            return
        settings = self._create_settings(self.classes_)
        column = find_unresolved_column(
            rows,
            result.range_ratios[: X.shape[1]],
            result.arrays[0],
            (settings.l1, settings.l2),
            settings.has_bias,
            lambda: self._compute_logits(X),
        )
        if column is not None:
            name = getattr(self, "feature_names_in_", range(X.shape[1]))[column]
            message = (
                f"LogisticRegression has not converged: the values in column {name!r} span more "
                "orders of magnitude than float32 resolves. If the extreme values mark missing "
                "data, replace them with an indicator column."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _predict_logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._compute_logits(validation.validate_features(self, X, may_stay_sparse=True))

    def _compute_logits(self, x: Any) -> np.ndarray:
        inputs = self.coef_.shape[1]
        if sparse.issparse(x):
            return logistic_sparse.compute_logits(x, self._kernel, self.intercept_)
        if not hasattr(self, "_forward"):  # the user assigned the coefficients
            self._scaling, self._forward = Scaling(np.zeros(inputs), np.ones(inputs)), Forward()
        return self._forward.compute_pre_activations(
            x, [self._kernel, self.intercept_], self._scaling
        )
