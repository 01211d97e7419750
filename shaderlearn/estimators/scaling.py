"""Converts between the user's units and the standardized units of the shaders, in float64."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data.arrays import iterate_row_blocks
from ..layers import Dense, Standardize, standardize
from ..model import Sequential

Arrays = list[np.ndarray]

_ABSENT_VALUES = 0, 1, -1  # the values that a rare indicator has in most rows


@dataclass(frozen=True)
class Scaling:
    """Each column's `(value - mean) / spread`. The field names are keys in released pickles."""

    mean: np.ndarray
    spread: np.ndarray

    def scale_weights(self, arrays: Sequence[np.ndarray]) -> Arrays:
        """Converts [W0, b0, ...] for inputs in the user's units to weights for scaled inputs."""
        kernel, bias, *rest = arrays
        return [kernel * self.spread[:, None], bias + self.mean @ kernel, *rest]

    def unscale_weights(self, arrays: Sequence[np.ndarray]) -> Arrays:
        kernel, bias, *rest = (array.astype(np.float64) for array in arrays)
        kernel = kernel / self.spread[:, None]
        return [kernel, bias - self.mean @ kernel, *rest]

    def apply_to(self, model: Sequential) -> None:
        fixed = model.state.fixed
        if fixed.get("mean") is not self.mean or fixed["spread"] is not self.spread:
            model.state.fixed = standardize.create_scaling_tensors(self.mean, self.spread)

    def create_model(
        self, layers: Sequence[Dense], arrays: Arrays, loss: str | None = None, seed: int = 0
    ) -> Sequential:
        """A model with these scaled weights, which takes inputs in the user's units."""
        model = Sequential([Standardize(), *layers], loss, "sgd", seed=seed)
        model.set_weights(arrays)
        self.apply_to(model)
        return model


@dataclass(frozen=True)
class Moments:
    """Each column's weighted mean and variance. The field names are keys in released pickles."""

    weight: float
    mean: np.ndarray
    variance: np.ndarray
    #: The fraction of the weight at each of `_ABSENT_VALUES`, if measured.
    shares: np.ndarray | None = None

    @classmethod
    def measure(cls, x: np.ndarray, weight: np.ndarray | None) -> Moments:
        # Relative to a row of nonzero weight, a constant column is exactly zero.
        origin = x[0 if weight is None else weight.argmax()].astype(np.float64)
        mean = origin + _compute_average(lambda rows: rows - origin, x, weight)
        variance = _compute_average(lambda rows: np.square(rows - mean), x, weight)
        is_constant = variance <= np.square(1e-14 * mean)
        total = len(x) if weight is None else float(weight.sum())
        return cls(total, mean, np.where(is_constant, 0, variance))

    @classmethod
    def measure_with_absence(cls, x: np.ndarray, weight: np.ndarray | None) -> Moments:
        shares = [_compute_average(partial(np.equal, value), x, weight) for value in _ABSENT_VALUES]
        return replace(cls.measure(x, weight), shares=np.array(shares))

    def merge(self, other: Moments) -> Moments:
        fraction, mean_difference = (
            other.weight / (self.weight + other.weight),
            other.mean - self.mean,
        )
        variance = (1 - fraction) * (
            self.variance + fraction * mean_difference**2
        ) + fraction * other.variance
        shares = None
        if self.shares is not None and other.shares is not None:
            shares = (1 - fraction) * self.shares + fraction * other.shares
        return Moments(
            self.weight + other.weight, self.mean + fraction * mean_difference, variance, shares
        )

    def compute_second_moment(self, origin: np.ndarray) -> np.ndarray:
        """The mean squared distance from `origin`."""
        return self.variance + (self.mean - origin) ** 2

    def to_scaling(self) -> Scaling:
        """A mostly absent column is scaled by its present values.

        Divided by its standard deviation, an indicator set in one row of 400 would become 20 and
        dominate that row's other inputs. Here it becomes 0.5, since few rows are weak evidence.
        """
        absent = np.zeros(1) if self.shares is None else self.shares.max(axis=0)
        factor = np.where(absent > 0.5, (2 * absent) ** 2 / np.maximum(1 - absent, 1e-12), 1.0)
        return Scaling(self.mean, to_safe_std(self.variance * factor))


def to_safe_std(variance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variance > 1e-60, variance, 1.0))


def _compute_average(
    function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    weight = np.ones(len(x)) if weight is None else weight
    total = sum(weight[rows] @ function(x[rows]) for rows in iterate_row_blocks(*x.shape))
    return np.asarray(total / weight.sum())
