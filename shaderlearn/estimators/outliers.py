"""Rows with a cell far beyond the rest of its column, such as 999999999 for "unknown".

A scaling measured with such a cell costs the column's other values their precision, and the cell's
curvature stops a solver long before the optimum. But such a row usually ends up saturated: it only
constrains the sign of a coefficient, and it does that equally well when moved closer.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .observations import Observations
from .scaling import Scaling

# Distances from a column's centre, in units of its inlier scale.
OUTLIER_DISTANCE = 1e3
_CLAMP_DISTANCE = 1e5  # clamping rows to it changes a coefficient by about 5 / _CLAMP_DISTANCE
_SATURATION_DISTANCE = 1e15  # any coefficient decides the class here, and float32 cannot overflow
_SAMPLE_ROWS = 255
_CLUSTER_ROWS = 8  # the fewest values that count as a cluster


class ClampedRows(NamedTuple):
    rows: Observations  # all of them, with outliers moved to _CLAMP_DISTANCE
    inliers: Observations  # the rows from which to measure the scaling
    inlier_scaling: Scaling


def estimate_inlier_scaling(x: np.ndarray, min_scale: float) -> Scaling:
    """Each column's median and median nonzero deviation, at least `min_scale`.

    Outliers may be the majority. A cluster that is far narrower than that deviation, or the values
    that differ from a large majority value, are then taken as the inliers.
    """
    sample = _sample_sorted(x)
    centre, scale = _measure_median_deviation(sample)
    spans = sample[_CLUSTER_ROWS:] - sample[:-_CLUSTER_ROWS]
    spans[spans == 0] = np.inf
    has_cluster = OUTLIER_DISTANCE * spans.min(axis=0, initial=np.inf) < scale
    has_marker = (2 * (sample == centre).sum(axis=0) > len(sample)) & (centre != 0)
    may_hide_inliers = (has_cluster | has_marker) & (scale > OUTLIER_DISTANCE * min_scale)
    for column in np.flatnonzero(may_hide_inliers):
        values = x[:, column]
        if has_cluster[column]:
            start = spans[:, column].argmin()
            radius = OUTLIER_DISTANCE * spans[start, column]
            values = values[abs(values - sample[start, column]) <= radius]
        elif not len(values := values[values != centre[column]]):
            continue
        (median,), (deviation,) = _measure_median_deviation(_sample_sorted(values[:, None]))
        if OUTLIER_DISTANCE * deviation < scale[column]:
            centre[column], scale[column] = median, deviation
    return Scaling(centre, scale.clip(min_scale))


def solve_with_outliers[Result](
    rows: Observations,
    inlier_scaling: Scaling,
    solve: Callable[[ClampedRows], Result],
    is_saturated: Callable[[Result, Observations], np.ndarray],
) -> Result:
    """Solves without the outliers, and if that leaves one unsaturated, with all of them clamped.

    An outlier that is still unsaturated becomes an inlier of the next attempt.
    """
    while len(outliers := _find_outliers(rows.x, inlier_scaling)):
        centre, scale = inlier_scaling.mean, inlier_scaling.spread
        offsets = rows.x[outliers] - centre
        columns = (np.abs(offsets) / scale).argmax(axis=1)
        gaps = np.abs(offsets[np.arange(len(outliers)), columns])
        distances = gaps / scale[columns]
        x, weight = rows.x.astype(np.float64), rows.weights.copy()
        x[outliers] = centre + _clamp_offsets(offsets, distances, _CLAMP_DISTANCE)
        # Extra weight replaces the lost leverage, up to enough to outweigh all other rows.
        max_factor = max(1.0, 100 * len(x) / _CLAMP_DISTANCE)
        weight[outliers] *= (distances / _CLAMP_DISTANCE).clip(1, max_factor)
        inliers = rows.take(np.delete(np.arange(len(x)), outliers))
        clamped = Observations(x, rows.y, weight)
        attempts = [ClampedRows(clamped, inliers if inliers.total else rows, inlier_scaling)]
        if _count_classes(inliers) == _count_classes(rows):
            attempts.insert(0, ClampedRows(inliers, inliers, inlier_scaling))

        original_x = centre + _clamp_offsets(offsets, distances, _SATURATION_DISTANCE)
        original = Observations(original_x, rows.y[outliers], None)
        for result in map(solve, attempts):
            is_unsaturated = ~is_saturated(result, original) & (weight[outliers] > 0)
            if not is_unsaturated.any():
                return result
        scale = scale.copy()
        np.maximum.at(scale, columns[is_unsaturated], gaps[is_unsaturated])
        inlier_scaling = Scaling(centre, scale)
    return solve(ClampedRows(rows, rows, inlier_scaling))


def _count_classes(rows: Observations) -> int:
    return int(np.count_nonzero(np.bincount(rows.y, rows.weight)))


def _sample_sorted(x: np.ndarray) -> np.ndarray:
    return np.sort(x[:: len(x) // _SAMPLE_ROWS + 1], axis=0).astype(np.float64)


def _measure_median_deviation(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For sorted columns. A constant column has an infinite deviation, and so no outliers."""
    median = sample[(len(sample) - 1) // 2].copy()
    deviations = np.sort(np.abs(sample - median), axis=0)
    middle = (np.count_nonzero(deviations == 0, axis=0) + len(sample) - 1) // 2
    deviation = deviations[middle, np.arange(len(median))]
    return median, np.where(deviation > 0, deviation, np.inf)


def _find_outliers(x: np.ndarray, inlier_scaling: Scaling) -> np.ndarray:
    radius = OUTLIER_DISTANCE * inlier_scaling.spread
    low, high = inlier_scaling.mean - radius, inlier_scaling.mean + radius
    if low.max() <= x.min() and x.max() <= high.min():  # much faster than the test per column
        return np.empty(0, int)
    return np.unique(np.flatnonzero((x < low) | (x > high)) // x.shape[1])


def _clamp_offsets(offsets: np.ndarray, distances: np.ndarray, max_distance: float) -> np.ndarray:
    return offsets * np.minimum(1, max_distance / distances)[:, None]
