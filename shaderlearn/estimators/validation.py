"""Input validation: scikit-learn's own, plus the limits of float32 textures."""

# mypy: disable-error-code="import-untyped"
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data

from ..checks import FLOAT32_MAX
from ..data.arrays import parse_argument

#: The limit on the size of a sparse matrix that is converted to a dense array.
MAX_DENSE_VALUES = 500_000_000
# A matrix stays sparse if it has at least this many cells, and this many per stored value.
_SPARSE_CELLS, _CELLS_PER_VALUE = 500_000, 16

_SMALL_BATCH = 100_000  # values
_ARRAY_OPTIONS: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}


def make_atomic[Method: Callable[..., Any]](fit: Method) -> Method:
    """Restores the estimator's attributes if `fit` raises or is interrupted."""

    @wraps(fit)
    def fit_atomically(estimator: Any, *arguments: Any, **options: Any) -> Any:
        before = vars(estimator).copy()
        try:
            return fit(estimator, *arguments, **options)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Method, fit_atomically)


def validate_parameters(estimator: Any) -> None:
    """Skipped if the parameters are identical to those of the last fit."""
    values = [getattr(estimator, name) for name in estimator._parameter_constraints]
    if not all(map(operator.is_, values, getattr(estimator, "_checked", [object()]), strict=False)):
        estimator._validate_params()
        estimator._checked = values


def validate_features(estimator: Any, X: Any, may_stay_sparse: bool = False) -> np.ndarray:
    X = validate_data(estimator, X, reset=False, ensure_min_samples=0, **_ARRAY_OPTIONS)
    return _validate_sparse_range(X) if may_stay_sparse and _should_stay_sparse(X) else _to_dense(X)


def validate_examples(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    reset: bool,
    may_stay_sparse: bool = False,
    **options: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    is_clean = _is_clean(X, y)
    X, y = validate_data(
        estimator, X, y, reset, skip_check_array=is_clean, **_ARRAY_OPTIONS, **options
    )
    if sample_weight is not None:
        sample_weight = _check_sample_weight(
            sample_weight, X, dtype=np.float64, ensure_non_negative=True
        )
        if not sample_weight.any():
            raise ValueError("sample_weight is zero for every row")
    X = (
        _validate_sparse_range(X)
        if may_stay_sparse and _should_stay_sparse(X)
        else _validate_dense_range(_to_dense(X))
    )
    return X, _to_dense(y), sample_weight


def find_classes(y: np.ndarray) -> np.ndarray:
    # Sorting a million labels takes as long as training, so most are only compared.
    early = np.unique(y[:1000]) if y.dtype.kind in "biuf" else y[:0]
    classes = np.unique(np.concatenate([early, y[~np.isin(y, early)]]) if len(early) else y)
    check_classification_targets(classes if len(classes) <= 20 else y)
    return require_two_classes(classes)


def to_indicators(y: np.ndarray) -> np.ndarray:
    """Which labels each row has, from a matrix of at most two values."""
    has_label = y > 0
    if y.min() != y.max() and has_label.min() == has_label.max():
        raise ValueError(
            "multilabel targets need a positive value for a label that applies, and zero or a "
            f"negative one otherwise, but y holds {y.min()} and {y.max()}"
        )
    return has_label


def resolve_declared_classes(known: np.ndarray | None, classes: Any) -> np.ndarray:
    """The classes of a call to `partial_fit`."""
    if classes is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        return known
    if known is not None and not np.array_equal(known, np.unique(classes)):
        raise ValueError(f"classes={classes!r} is not the same as on the last call: {known!r}")
    return require_two_classes(np.unique(classes))


def require_two_classes(classes: np.ndarray) -> np.ndarray:
    if len(classes) < 2:
        raise ValueError(
            f"a classifier needs at least 2 classes, but there is one class: {classes.tolist()}"
        )
    return classes


def require_same_classes(known: np.ndarray, classes: np.ndarray) -> None:
    if not np.array_equal(known, classes):
        raise ValueError(
            "warm_start can only be used where y has the same classes as in the previous call "
            f"to fit: {known.tolist()}, not {classes.tolist()}"
        )


def to_class_indices(classes: np.ndarray, y: np.ndarray) -> np.ndarray:
    indices = np.searchsorted(classes[:-1], y)
    if (is_new := classes[indices] != y).any():
        raise ValueError(
            f"y has labels that are not in classes {classes.tolist()}: "
            f"{np.unique(y[is_new]).tolist()}"
        )
    return indices


def apply_class_weight(
    class_weight: Any,
    classes: np.ndarray,
    indices: np.ndarray,
    weight: np.ndarray | None,
    is_partial: bool,
) -> np.ndarray | None:
    """Each row's weight, times that of its class."""
    if class_weight == "balanced":
        if is_partial:
            raise ValueError(
                "class_weight='balanced' needs all the data, so partial_fit takes only a dict; "
                "sklearn.utils.class_weight.compute_class_weight can estimate one"
            )
        totals = np.bincount(indices, weight, len(classes))
        factors = totals.sum() / len(classes) / np.where(totals > 0, totals, np.inf)
    elif class_weight is not None:
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative: {class_weight}")
    if class_weight is not None:
        weight = factors[indices] * (1.0 if weight is None else weight)
    if weight is not None and np.count_nonzero(np.bincount(indices, weight)) < 2 - is_partial:
        raise ValueError("the weights are zero for all but one class, or for all rows")
    return weight


def _is_clean(X: Any, y: Any) -> bool:
    """Whether X and y are small arrays that scikit-learn would return unchanged.

    Its own validation takes longer than training on them.
    """
    return bool(
        type(X) is type(y) is np.ndarray
        and (X.ndim, y.shape) == (2, X.shape[:1])
        and 0 < X.size < _SMALL_BATCH
        and X.dtype in _ARRAY_OPTIONS["dtype"]
        and y.dtype.kind in "biuf"
        and np.isfinite(X).all()
        and np.isfinite(y).all()
    )


def _validate_dense_range(X: np.ndarray) -> np.ndarray:
    # The sum of squares is the fastest test that no value is large.
    with np.errstate(over="ignore"):
        is_small = X.dtype == np.float32 or np.einsum("ij,ij->", X, X) < FLOAT32_MAX**2
    return X if is_small else parse_argument("X", X).values


def _should_stay_sparse(X: Any) -> bool:
    cells = X.shape[0] * X.shape[1]
    return (
        sparse.issparse(X) and cells >= max(_SPARSE_CELLS, _CELLS_PER_VALUE * X.nnz) and X.nnz > 0
    )


def _validate_sparse_range(X: Any) -> Any:
    """Returns sparse X, or raises ValueError if a value overflows float32."""
    if abs(largest := X.data[np.abs(X.data).argmax()]) > FLOAT32_MAX:
        raise ValueError(f"X holds {largest}, which is too large for float32")
    return X


def _to_dense(array: Any) -> np.ndarray:
    if not sparse.issparse(array):
        return array
    if array.shape[0] * array.shape[1] > MAX_DENSE_VALUES:
        raise ValueError(
            f"a sparse matrix of shape {array.shape} must be made dense, and the limit for that "
            f"is {MAX_DENSE_VALUES:,} values; use fewer features, or fewer rows a call"
        )
    return array.toarray()
