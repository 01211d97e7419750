"""Detects a logistic regression that stopped short because float32 cannot resolve a column.

A solver's own convergence test is blind to variation that the column's scaling rounds away. This
check proves a miss by finding a lower objective, in float64. It never changes the solution.
"""

# mypy: disable-error-code="import-untyped"
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from .observations import Observations

_MIN_RANGE_RATIO = 1e3  # below it, float32 resolves the column
_MAX_CHECKED_COLUMNS = 16
_MIN_CURVATURE = 1e-4  # p(1 - p) of a row that is not saturated
_MIN_IMPROVEMENT = 1e-4  # of the objective per unit of row weight


def find_unresolved_column(
    rows: Observations,
    range_ratios: np.ndarray,
    kernel: np.ndarray,
    penalty: tuple[float, float],
    has_bias: bool,
    compute_logits: Callable[[], np.ndarray],
) -> int | None:
    """A column whose coefficient can be changed to lower the objective, or None.

    `range_ratios` is each column's largest scale over its smallest; `penalty` is (l1, l2).
    """
    widest = np.argsort(-range_ratios)[:_MAX_CHECKED_COLUMNS]
    columns = widest[range_ratios[widest] > _MIN_RANGE_RATIO]
    if not len(columns):
        return None
    (l1, l2), logits = penalty, compute_logits()
    is_binary = logits.shape[1] == 1
    logits = np.column_stack([np.zeros(len(logits)), logits]) if is_binary else logits
    probabilities = np.exp(log_softmax(logits, axis=1))
    threshold = _compute_loss(logits, rows) - _MIN_IMPROVEMENT * rows.total
    is_sparse = sparse.issparse(rows.x)
    x = sparse.csc_array(rows.x)[:, columns].toarray() if is_sparse else rows.x[:, columns]
    for column, values in zip(columns, x.T, strict=True):
        for label, coefficient in enumerate(kernel[column], start=is_binary):
            probability = probabilities[:, label]
            curvature = probability * (1 - probability)
            weight = rows.weights * (curvature > _MIN_CURVATURE)
            if not weight.any():
                continue
            # One Newton step on the unsaturated rows, with the bias compensating for their mean.
            centred = values - has_bias * np.average(values, weights=weight * curvature)
            gradient = (weight * (probability - (rows.y == label))) @ centred + l2 * coefficient
            step = -gradient / max((weight * curvature) @ centred**2 + l2, 1e-300)
            trial, moved = logits.copy(), coefficient + step
            trial[:, label] += step * centred
            rise = l1 * (abs(moved) - abs(coefficient)) + l2 * (moved**2 - coefficient**2) / 2
            if _compute_loss(trial, rows) + rise < threshold:
                return int(column)
    return None


def _compute_loss(logits: np.ndarray, rows: Observations) -> float:
    return float(-rows.weights @ log_softmax(logits, axis=1)[np.arange(len(logits)), rows.y])
