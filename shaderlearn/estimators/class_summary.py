"""The mean and covariance of one class's rows, which a pickle holds in place of the rows."""

from dataclasses import dataclass

import numpy as np

from ..counting import ceil_div
from .observations import Observations
from .scaling import Moments

_MAX_RANK = 32  # the covariance is exact up to this many columns
_MIN_ROWS = 5  # fewer could be reconstructed from their mean and covariance


@dataclass(frozen=True)
class ClassSummary:
    """The covariance is `factors.T @ factors + diag(residual_std**2)`."""

    label: int
    row_count: int
    total_weight: float
    mean: np.ndarray
    factors: np.ndarray
    residual_std: np.ndarray

    @classmethod
    def summarize_classes(cls, rows: Observations) -> list[ClassSummary]:
        pooled = Moments.measure(rows.x, rows.weight)
        return [cls._summarize(rows.take(rows.y == label), pooled) for label in np.unique(rows.y)]

    @classmethod
    def _summarize(cls, rows: Observations, pooled: Moments) -> ClassSummary:
        moments, unit = Moments.measure(rows.x, rows.weight), pooled.to_scaling().spread
        identity = int(rows.y[0]), len(rows.y), rows.total
        if len(rows.y) < _MIN_ROWS:
            # Only the offset from the pooled mean is stored, rounded to standard deviations.
            mean = pooled.mean + unit * np.round((moments.mean - pooled.mean) / unit)
            return cls(*identity, mean, np.empty((0, len(mean))), np.sqrt(pooled.variance))
        deviations = (rows.x - moments.mean) / unit * np.sqrt(rows.weights / rows.total)[:, None]
        _, singular_values, directions = np.linalg.svd(deviations, full_matrices=False)
        factors = singular_values[:_MAX_RANK, None] * directions[:_MAX_RANK] * unit
        residual_variance = (moments.variance - np.square(factors).sum(axis=0)).clip(0)
        return cls(*identity, moments.mean, factors, np.sqrt(residual_variance))

    def synthesize_rows(self, rng: np.random.Generator) -> Observations:
        """Gaussian rows in mirrored pairs, so that the mean is exact."""
        rank, pair_count = len(self.factors), max(ceil_div(self.row_count, 2), _MAX_RANK)
        scores = np.linalg.qr(rng.normal(size=(pair_count, rank))).Q * np.sqrt(pair_count)
        signs = rng.choice([-1, 1], (pair_count, len(self.mean)))
        offsets = scores @ self.factors + signs * self.residual_std
        x = self.mean + np.concatenate([offsets, -offsets])
        weight = np.full(len(x), self.total_weight / len(x))
        return Observations(x, np.full(len(x), self.label), weight)
