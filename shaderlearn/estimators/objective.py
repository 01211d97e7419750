"""A loss over all rows as a function of one vector, which is what full-batch solvers need."""

# mypy: disable-error-code="import-untyped"
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ..data.examples import Examples, RowLayout
from ..plans import DeviceDataset, Snapshot
from ..plans.derivatives import Curvature, FullGradient
from ..training.state import TrainingState
from .scaling import Arrays

# The relative precision of a loss from shaders.
_LOSS_NOISE = 1e-5


def limit_blas_threads() -> AbstractContextManager:
    """The host's linear algebra is small, and spinning BLAS threads starve a software driver."""
    return _get_thread_pools().limit(limits=1, user_api="blas")


_get_thread_pools = cache(ThreadpoolController)


class MeanLoss(ABC):
    """The mean loss over a fixed set of rows."""

    rows: int
    #: Above 1, the vector holds that many classes' weights, and the loss is invariant to shifting
    #: all of them.
    class_count: int

    @abstractmethod
    def compute_gradient(self, vector: np.ndarray) -> tuple[float, np.ndarray]: ...

    def compute_hessian(self, vector: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class DerivativeEvaluator:
    """Evaluates derivatives in shaders. A vector holds each unit's weights, then its bias."""

    def __init__(self, state: TrainingState, layout: RowLayout) -> None:
        self.state, self._layout, network = state, layout, state.network
        self._used = network.pack([np.ones(tensor.shape) for _, tensor in network.trained]) > 0
        with state.device.make_current():
            self._gradient = FullGradient(state.device, network, layout)

    def pack_weights(self, arrays: Arrays) -> np.ndarray:
        rows = [np.vstack(layer).T.ravel() for layer in self._group_by_layer(arrays)]
        return np.concatenate(rows, dtype=np.float64)

    def unpack_weights(self, vector: np.ndarray) -> Arrays:
        return self.state.network.unpack(self._to_texels(vector, np.float64))

    def compute_gradient(
        self, vector: np.ndarray, dataset: DeviceDataset
    ) -> tuple[float, np.ndarray]:
        with self.state.device.make_current():
            self._upload(vector)
            loss, texels = self._gradient.evaluate(self.state.parameters, dataset)
        return loss, texels[self._used].astype(np.float64)

    def compute_hessian(self, vector: np.ndarray, dataset: DeviceDataset) -> np.ndarray:
        with self.state.device.make_current():
            self._upload(vector)
            return self._curvature.evaluate(self.state.parameters, dataset)

    @cached_property
    def _curvature(self) -> Curvature:
        return Curvature(self.state.device, self.state.network, self._layout)

    def _group_by_layer(self, arrays: Arrays) -> list[Arrays]:
        array_count = len(self.state.network.trained_nodes[0].tensors)
        return [arrays[first : first + array_count] for first in range(0, len(arrays), array_count)]

    def _to_texels(self, vector: np.ndarray, dtype: type) -> np.ndarray:
        texels: np.ndarray = np.zeros(self._used.shape, dtype)
        texels[self._used] = vector
        return texels

    def _upload(self, vector: np.ndarray) -> None:
        self.state.restore(
            Snapshot.from_weights(self._to_texels(vector, np.float32), moment_count=0)
        )


class NetworkLoss(MeanLoss):
    def __init__(self, evaluator: DerivativeEvaluator, examples: Examples) -> None:
        self._evaluator, self._dataset = evaluator, evaluator.state.create_dataset(examples)
        network = evaluator.state.network
        is_softmax_regression = network.loss.is_categorical and len(network.trained_nodes) == 1
        self.rows, self.class_count = len(examples), network.outputs if is_softmax_regression else 1

    def compute_gradient(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        return self._evaluator.compute_gradient(vector, self._dataset)

    def compute_hessian(self, vector: np.ndarray) -> np.ndarray:
        return self._evaluator.compute_hessian(vector, self._dataset)


@dataclass(frozen=True)
class Quadratic:
    """Approximates the loss of discarded rows. `curvature` is a matrix, or its diagonal.

    The field names are keys in released pickles; `slope` is the gradient at `centre`.
    """

    centre: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray

    def __mul__(self, factor: float) -> Quadratic:
        return Quadratic(self.centre, factor * self.slope, factor * self.curvature)

    def evaluate(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        offset, curvature = vector - self.centre, self.curvature
        curvature_term = curvature @ offset if curvature.ndim == 2 else curvature * offset
        return float(offset @ (self.slope + curvature_term / 2)), self.slope + curvature_term


class Point(NamedTuple):
    vector: np.ndarray
    value: float  # without the l1 penalty, as is the gradient
    gradient: np.ndarray
    loss: float  # the part of `value` that shaders computed


class Solution(NamedTuple):
    point: Point
    iterations: int
    converged: bool
    hessian: np.ndarray | None = None  # of the loss and the past, near the point
    #: The parameter whose limit stopped L-BFGS. None at a kink, where no step lowers the loss.
    limit: str | None = None


@dataclass(frozen=True)
class Objective:
    """`loss_weight * mean loss + past + sum(l2 * v**2) / 2 + sum(l1 * |v|)`."""

    loss: MeanLoss
    l1: np.ndarray
    l2: np.ndarray
    loss_weight: float = 1.0
    past: Quadratic | None = None

    def evaluate(self, vector: np.ndarray) -> Point:
        loss, gradient = self.loss.compute_gradient(vector)
        if self.loss.class_count > 1:  # a gradient in that direction is rounding noise
            by_class = gradient.reshape(self.loss.class_count, -1)
            by_class -= by_class.mean(axis=0)
        past, past_gradient = self.past.evaluate(vector) if self.past else (0.0, 0.0)
        value = self.loss_weight * loss + past + self.l2 @ vector**2 / 2
        gradient = self.loss_weight * gradient + past_gradient + self.l2 * vector
        return Point(vector, value, gradient, self.loss_weight * loss)

    def compute_hessian(self, vector: np.ndarray) -> np.ndarray:
        """Without the penalties."""
        hessian = self.loss_weight * self.loss.compute_hessian(vector)
        return hessian + self.past.curvature if self.past else hessian

    def estimate_change(self, start: Point, end: Point) -> float:
        """The change in value. If float32 losses cannot resolve it, the gradients estimate it."""
        measured = end.value - start.value
        estimate = float((start.gradient + end.gradient) @ (end.vector - start.vector)) / 2
        return estimate if abs(estimate - measured) < _LOSS_NOISE * abs(start.loss) else measured
