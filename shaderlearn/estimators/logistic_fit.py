"""Finds the optimum of logistic regression, from all rows at once or batch by batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..counting import ceil_div
from ..data.examples import Examples, RowLayout
from ..layers import Dense
from . import lbfgs, newton, outliers
from .forward import Cache, Forward, compute_probabilities
from .objective import (
    DerivativeEvaluator,
    NetworkLoss,
    Objective,
    Point,
    Quadratic,
    Solution,
    limit_blas_threads,
)
from .observations import Observations
from .outliers import ClampedRows
from .scaling import Arrays, Moments, Scaling, to_safe_std

#: Model sizes in texels: Newton's method is the default up to the first, and allowed up to the
#: second.
NEWTON_TEXELS, MAX_NEWTON_TEXELS = 64, 1024
_MAX_FULL_HESSIAN_TEXELS = 256  # up to this size, partial_fit keeps a full Hessian under L-BFGS too

_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_TEXEL = 2048, 64
_HESSIAN_COST = 3  # in gradient evaluations on the same rows, per texel of the model
_MIN_LBFGS_STEPS = 30
_START_HESSIANS = 3
TYPICAL_CURVATURE = 0.05  # p(1 - p) of a fitted model's average row
# A batch may lack a class. This prior keeps its intercept finite until more rows arrive.
_FIRST_BATCH_CURVATURE = 0.05


@dataclass(frozen=True)
class Settings:
    outputs: int
    has_bias: bool
    l1: float  # relative to the loss summed over rows
    l2: float
    method: str  # "newton", "lbfgs" or "auto"
    tol: float
    max_iter: int
    report: Callable[[Point], None]
    tries_lbfgs: bool = False  # even where the model is small enough for Newton's method

    def adapt_to_outliers(self, clamped: ClampedRows) -> Settings:
        """Outliers make the objective too ill-conditioned for L-BFGS alone."""
        needs_newton = self.method == "lbfgs" and clamped.inliers is not clamped.rows
        return replace(self, method="auto") if needs_newton else self

    def get_min_scale(self, total_weight: float) -> float:
        """The scale of a column below which the penalty, not the data, sets its coefficient."""
        unit = total_weight * TYPICAL_CURVATURE
        return float(np.sqrt(self.l2 / unit) + self.l1 / unit)

    def count_texels(self, inputs: int) -> int:
        return self.outputs * ceil_div(inputs + self.has_bias, 4)

    def may_use_newton(self, inputs: int) -> bool:
        return self.method != "lbfgs" and self.count_texels(inputs) <= MAX_NEWTON_TEXELS

    def uses_newton(self, inputs: int) -> bool:
        texels = self.count_texels(inputs)
        if self.method == "newton" and texels > MAX_NEWTON_TEXELS:
            raise ValueError(
                f"Newton's method takes up to about {4 * MAX_NEWTON_TEXELS:,} coefficients, "
                f"not {self.outputs * inputs:,}: use solver='auto'"
            )
        if self.method == "auto":
            return texels <= NEWTON_TEXELS and not self.tries_lbfgs
        return self.method == "newton"

    def estimate_hessian_cost(self, inputs: int, fraction: float) -> int:
        """The cost of a Hessian over `fraction` of the rows, in gradients over all rows."""
        return int(_HESSIAN_COST * self.count_texels(inputs) * fraction)


class Memory(NamedTuple):
    """What `partial_fit` retains of earlier rows."""

    scaling: Scaling
    weight: float
    loss: Quadratic  # summed over the rows


class Result(NamedTuple):
    arrays: Arrays  # kernel and bias, in the user's units
    memory: Memory
    solution: Solution
    #: Each column's largest scale over its smallest, where float32 may not resolve both.
    range_ratios: np.ndarray | None = None


def fit(
    rows: Observations, settings: Settings, start: Arrays | None, rng: np.random.RandomState
) -> Result:
    """Minimizes the objective over all rows.

    With many rows, a sample gives the scaling, an initial point and a Hessian, so that all rows are
    needed only for the last few gradients.
    """
    attempts: list[ClampedRows] = []

    def solve(clamped: ClampedRows) -> Result:
        attempts.append(clamped)
        adapted = settings.adapt_to_outliers(clamped)
        sample = _sample_rows(clamped, adapted, rng)
        if sample:
            # An initial point from the sample takes several Hessians, which L-BFGS may not need.
            cost = adapted.estimate_hessian_cost(rows.x.shape[1], len(sample.x) / len(rows.x))
            adapted = replace(adapted, tries_lbfgs=_START_HESSIANS * cost > _MIN_LBFGS_STEPS)
        measured = sample or clamped.inliers
        moments = Moments.measure(measured.x, measured.weight)
        problem = _Problem(adapted, _compute_scaling(moments, settings, rows.total), Cache())
        objective, vector = (
            problem.create_objective(clamped.rows, rows.total),
            problem.pack_weights(start),
        )
        sampled = problem.create_objective(sample, sample.total) if sample else None
        if sampled and problem.uses_newton and start is None:
            with limit_blas_threads():
                vector = newton.minimize(sampled, vector, 1e-2, 20, lambda _: None).point.vector
        solution = problem.solve(objective, vector, settings.tol / 10, sampled)
        return problem.create_result(objective, solution, rows.total, lambda: moments)

    inlier_scaling = outliers.estimate_inlier_scaling(rows.x, settings.get_min_scale(rows.total))
    result = outliers.solve_with_outliers(rows, inlier_scaling, solve, _is_saturated)
    if attempts[0].rows is rows:  # there are no outliers
        return result
    offsets = abs(rows.x - inlier_scaling.mean).max(axis=0)
    return result._replace(range_ratios=offsets / inlier_scaling.spread)


def fit_batch(
    rows: Observations,
    settings: Settings,
    start: Arrays | None,
    memory: Memory | None,
    cache: Cache,
) -> Result:
    """Minimizes the batch's loss plus a quadratic approximation of all earlier batches."""
    total = rows.total + (memory.weight if memory else 0)

    def solve(clamped: ClampedRows) -> Result:
        def measure_moments() -> Moments:
            return Moments.measure(clamped.inliers.x, clamped.inliers.weight)

        scaling = memory.scaling if memory else _compute_scaling(measure_moments(), settings, total)
        problem = _Problem(settings.adapt_to_outliers(clamped), scaling, cache)
        vector, past = problem.pack_weights(start), problem.get_past_loss(memory)
        objective = replace(problem.create_objective(clamped.rows, total), past=past * (1 / total))
        # Steps below a tenth of the weights' standard error would not improve the model.
        tol = settings.tol * 1000 / np.sqrt(total)
        return problem.create_result(
            objective, problem.solve(objective, vector, tol), total, measure_moments
        )

    min_scale = settings.get_min_scale(total)
    scaling = memory.scaling if memory else outliers.estimate_inlier_scaling(rows.x, min_scale)
    return outliers.solve_with_outliers(rows, scaling, solve, _is_saturated)


def _is_saturated(result: Result, rows: Observations) -> np.ndarray:
    probabilities = compute_probabilities(
        Forward().compute_pre_activations(rows.x, result.arrays, result.memory.scaling)
    )
    return probabilities[np.arange(len(probabilities)), rows.y] > 1 - 1e-6


def _sample_rows(
    clamped: ClampedRows, settings: Settings, rng: np.random.RandomState
) -> Observations | None:
    """A random sample, if there are many rows and it covers every class and column scale."""
    rows = clamped.inliers
    count, inputs = rows.x.shape
    size = max(
        _MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_TEXEL * settings.count_texels(inputs), count // 128
    )
    if count < 3 * size or not settings.may_use_newton(inputs):
        return None
    indices = np.sort(rng.randint(count, size=size))
    sample = rows.take(indices)
    classes = np.bincount(sample.y, sample.weight, max(2, settings.outputs))
    ranges = np.ptp(sample.x, axis=0)
    misses_scale = any(
        np.ptp(rows.x[:, column]) > outliers.OUTLIER_DISTANCE * ranges[column]
        for column in np.flatnonzero(ranges < clamped.inlier_scaling.spread)
    )
    return sample if classes.all() and not misses_scale else None


def _compute_scaling(moments: Moments, settings: Settings, total: float) -> Scaling:
    """A scaling that equalizes the objective's curvature across weights, penalty included."""
    origin = moments.mean * settings.has_bias
    penalty = settings.l2 / total / TYPICAL_CURVATURE
    return Scaling(origin, to_safe_std(moments.compute_second_moment(origin) + penalty))


def centre_classes(arrays: Arrays, settings: Settings) -> Arrays:
    """Softmax is invariant to a shift of all classes. Selects scikit-learn's solution."""
    kernel, bias = arrays
    if settings.outputs == 1:
        return arrays
    return [kernel - (0 if settings.l1 else kernel.mean(axis=1, keepdims=True)), bias - bias.mean()]


def _is_diagonal(past: Quadratic | None) -> bool:
    return past is not None and past.curvature.ndim == 1


class _Problem:
    """The model in scaled units."""

    def __init__(self, settings: Settings, scaling: Scaling, cache: Cache) -> None:
        self._settings, self._scaling = settings, scaling
        inputs, outputs = len(scaling.mean), settings.outputs
        self.uses_newton = settings.uses_newton(inputs)
        self._layout = RowLayout(inputs, int(outputs == 1), has_class=outputs > 1)
        self._array_count = 1 + settings.has_bias
        if (
            cache.entry is None
            or cache.entry[0] is not scaling
            or cache.entry[1] != self._array_count
        ):
            layer = Dense(outputs, "softmax" if outputs > 1 else "sigmoid", bias=settings.has_bias)
            zeros = [np.zeros((inputs, outputs)), np.zeros(outputs)][: self._array_count]
            evaluator = DerivativeEvaluator(
                scaling.create_model([layer], zeros).state, self._layout
            )
            cache.entry = scaling, self._array_count, evaluator
        self._evaluator: DerivativeEvaluator = cache.entry[2]

    def expand_to_weights(self, for_inputs: np.ndarray, for_bias: float = 0) -> np.ndarray:
        unit = np.append(for_inputs, [for_bias] * self._settings.has_bias)
        return np.tile(unit, self._settings.outputs)

    def pack_weights(self, arrays: Arrays | None) -> np.ndarray:
        if arrays is None:
            return self.expand_to_weights(0 * self._scaling.spread)
        return self._evaluator.pack_weights(
            self._scaling.scale_weights(arrays)[: self._array_count]
        )

    def get_past_loss(self, memory: Memory | None) -> Quadratic:
        zeros = self.pack_weights(None)
        prior = self.expand_to_weights(0 * self._scaling.spread, for_bias=_FIRST_BATCH_CURVATURE)
        past = memory.loss if memory else Quadratic(zeros, zeros, prior)
        if len(past.centre) != len(zeros):
            raise ValueError("solver and fit_intercept cannot change between calls to partial_fit")
        is_small = self._settings.count_texels(len(self._scaling.mean)) <= _MAX_FULL_HESSIAN_TEXELS
        if _is_diagonal(past) and (is_small or self.uses_newton):
            return replace(past, curvature=np.diag(past.curvature))
        return past

    def create_objective(self, rows: Observations, total: float) -> Objective:
        settings, scale = self._settings, self._scaling.spread
        # The engine's weights are float32, and only their ratios matter.
        weight = None if rows.weight is None else rows.weight / rows.weight.max()
        examples = Examples(self._layout, rows.x, rows.y[:, None], weight)
        l1 = self.expand_to_weights(settings.l1 / total / scale)
        l2 = self.expand_to_weights(settings.l2 / total / scale**2)
        return Objective(NetworkLoss(self._evaluator, examples), l1, l2, rows.total / total)

    def solve(
        self, objective: Objective, start: np.ndarray, tol: float, sampled: Objective | None = None
    ) -> Solution:
        """`sampled` is the objective of a sample, whose Hessian approximates that of all rows.

        Each method runs until it has cost as much as the Hessian that would replace it.
        """
        settings, inputs = self._settings, len(self._scaling.mean)
        limit, report, iteration_count = settings.max_iter, settings.report, 0
        with limit_blas_threads():
            if not self.uses_newton:
                may_switch = settings.may_use_newton(inputs) and not _is_diagonal(objective.past)
                fraction = (sampled or objective).loss.rows / objective.loss.rows
                budget = max(_MIN_LBFGS_STEPS, settings.estimate_hessian_cost(inputs, fraction))
                steps = min(limit, budget) if may_switch else limit
                first = lbfgs.minimize(objective, start, tol / 100, steps, report)
                if not may_switch or first.converged or first.iterations == limit:
                    return first
                start, iteration_count = first.point.vector, first.iterations
            hessian = sampled.compute_hessian(start) if sampled else None
            reuse_steps = settings.estimate_hessian_cost(inputs, 1) if sampled else 0
            last = newton.minimize(
                objective, start, tol, limit - iteration_count, report, hessian, reuse_steps
            )
        return last._replace(iterations=iteration_count + last.iterations)

    def create_result(
        self,
        objective: Objective,
        solution: Solution,
        total: float,
        measure_moments: Callable[[], Moments],
    ) -> Result:
        settings, scaling, vector = self._settings, self._scaling, solution.point.vector
        curvature = solution.hessian
        if objective.past:
            stores_matrix = not _is_diagonal(objective.past)
        else:
            is_small = settings.count_texels(len(scaling.mean)) <= NEWTON_TEXELS
            stores_matrix = self.uses_newton or (is_small and curvature is not None)
        if not stores_matrix:
            typical_curvature = (
                objective.loss_weight * TYPICAL_CURVATURE * 2 / max(2, settings.outputs)
            )
            squares = measure_moments().compute_second_moment(scaling.mean) / scaling.spread**2
            curvature = typical_curvature * self.expand_to_weights(squares, for_bias=1)
            curvature += objective.past.curvature if objective.past else 0
        elif curvature is None:
            curvature = objective.compute_hessian(vector)
        loss = Quadratic(vector, solution.point.gradient - objective.l2 * vector, curvature)
        kernel, bias, *_ = *self._evaluator.unpack_weights(vector), np.zeros(settings.outputs)
        arrays = centre_classes(scaling.unscale_weights([kernel, bias]), settings)
        return Result(arrays, Memory(scaling, total, loss * total), solution)
