"""Logistic regression on a sparse matrix, such as word counts."""

# mypy: disable-error-code="import-untyped"
from typing import Any

import numpy as np
from scipy import sparse

from ..gpu import get_device
from ..plans.fragment import linear
from . import lbfgs
from .logistic_fit import TYPICAL_CURVATURE, Memory, Result, Settings, centre_classes
from .objective import MeanLoss, Objective, Quadratic, limit_blas_threads
from .observations import Observations
from .scaling import Arrays, Scaling, to_safe_std

_MAX_MAGNITUDE_RATIO = (
    100  # a cell beyond this multiple of its column's geometric mean is clipped for scaling
)


def fit(rows: Observations, settings: Settings, start: Arrays | None) -> Result:
    total, fractions, outputs = rows.total, rows.weights / rows.total, settings.outputs
    x, origin = _centre_columns(rows.x, settings.has_bias)
    squares = _measure_mean_squares(x, fractions)
    scale = to_safe_std(squares + settings.l2 / total / TYPICAL_CURVATURE)
    scaling, is_weight = Scaling(origin, scale), np.ones(len(scale))
    x.data /= scale[x.indices]
    if settings.has_bias:
        x, scale, squares = _append_ones(x), np.append(scale, 1), np.append(squares, 1)
        is_weight = np.append(is_weight, 0)
    used = np.flatnonzero(squares)  # hashed features leave most columns empty
    penalty = np.tile((is_weight / scale / total)[used], outputs)
    loss = _SparseLoss(x[:, used], np.column_stack([rows.y, fractions]), outputs)
    l2 = settings.l2 * penalty / np.tile(scale[used], outputs)
    objective = Objective(loss, settings.l1 * penalty, l2)

    weights, gradients = np.zeros((2, outputs, len(scale)))
    if start:
        weights[:, used] = np.vstack(scaling.scale_weights(start))[used].T
    with limit_blas_threads():
        initial, tol = weights[:, used].ravel(), settings.tol / 1000
        solution = lbfgs.minimize(objective, initial, tol, settings.max_iter, settings.report)
    point = solution.point
    weights[:, used] = point.vector.reshape(outputs, -1)
    gradients[:, used] = (point.gradient - l2 * point.vector).reshape(outputs, -1)
    curvature = np.tile(TYPICAL_CURVATURE * 2 / max(2, outputs) * squares / scale**2, outputs)
    past = Quadratic(weights.ravel(), gradients.ravel(), curvature) * total
    arrays = scaling.unscale_weights(
        [weights[:, : len(origin)].T, weights[:, -1] * settings.has_bias]
    )
    memory, ratios = Memory(scaling, total, past), _measure_range_ratios(rows.x)
    return Result(centre_classes(arrays, settings), memory, solution, ratios)


def compute_logits(x: Any, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    x, origin = _centre_columns(x)
    kernel = np.vstack([kernel, bias + origin @ kernel])
    return linear.multiply_sparse(get_device(), _to_sparse_rows(_append_ones(x)), kernel)


class _SparseLoss(MeanLoss):
    def __init__(self, x: Any, labels: np.ndarray, outputs: int) -> None:
        self.rows, self.class_count = x.shape[0], outputs
        self._linear = linear.LinearGradient(
            get_device(), _to_sparse_rows(x), _to_sparse_rows(x.T.tocsr()), labels, outputs
        )

    def compute_gradient(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self._linear.evaluate(vector.reshape(self.class_count, -1).T)
        return loss, gradient.T.ravel()


def _to_sparse_rows(x: Any) -> linear.SparseRows:
    if max(x.shape) > linear.MAX_DIMENSION:
        raise ValueError(
            f"a sparse matrix may have up to {linear.MAX_DIMENSION:,} rows and as many columns"
        )
    return linear.SparseRows(x.indptr, x.indices, x.data)


def _append_ones(x: Any) -> Any:
    return sparse.hstack([x, sparse.csr_array(np.ones((x.shape[0], 1)))], format="csr")


def _centre_columns(x: Any, may_shift: bool = True) -> tuple[Any, np.ndarray]:
    """A copy minus the median of each mostly filled column, such as a year or a timestamp."""
    x, origin = sparse.csr_array(x, dtype=np.float64, copy=True), np.zeros(x.shape[1])
    x.sum_duplicates()
    counts = np.bincount(x.indices, minlength=x.shape[1])
    if may_shift and len(full := np.flatnonzero(counts > x.shape[0] / 2)):
        origin[full] = np.median(x[:, full].toarray(), axis=0)
        x = x - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(origin[None])
    x.eliminate_zeros()
    return x, origin


def _measure_range_ratios(x: Any) -> np.ndarray:
    """Each column's largest magnitude over its smallest nonzero one."""
    x = sparse.csr_array(x)
    magnitudes, largest, smallest = (
        np.abs(x.data),
        np.zeros(x.shape[1]),
        np.full(x.shape[1], np.inf),
    )
    np.maximum.at(largest, x.indices, magnitudes)
    np.minimum.at(smallest, x.indices, np.where(magnitudes > 0, magnitudes, np.inf))
    return largest / smallest


def _measure_mean_squares(x: Any, fractions: np.ndarray) -> np.ndarray:
    magnitudes, columns, width = np.abs(x.data), x.indices, x.shape[1]
    counts = np.bincount(columns, minlength=width)
    typical = np.exp(np.bincount(columns, np.log(magnitudes), width) / counts.clip(1))
    squares = np.minimum(magnitudes, _MAX_MAGNITUDE_RATIO * typical[columns]) ** 2
    return np.bincount(columns, squares * np.repeat(fractions, np.diff(x.indptr)), width)
