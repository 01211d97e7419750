"""SciPy's L-BFGS-B over gradients from shaders, for models too large for a Hessian."""

# mypy: disable-error-code="import-untyped"
from collections.abc import Callable

import numpy as np
from scipy import optimize

from .objective import Objective, Point, Solution

_GRADIENT_NOISE = 1e-5  # a smaller gradient that no step reduces is rounding noise
_OVERFLOW_PENALTY = 1e3


def minimize(
    objective: Objective,
    start: np.ndarray,
    tol: float,
    max_iter: int,
    report: Callable[[Point], None],
    max_fun: int = 2**31 - 1,
) -> Solution:
    """Stops when no component of the projected gradient exceeds `tol`."""
    adapter = _ScipyAdapter(objective, start, report)
    while (
        adapter.iteration_count < max_iter
        and adapter.evaluation_count < max_fun
        and adapter.compute_gradient_norm() > tol
    ):
        # SciPy stops at the first failed line search, where a restart often continues.
        previous_count = adapter.iteration_count
        optimize.minimize(
            adapter.evaluate,
            adapter.variables,
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(adapter.lower_bounds) if objective.l1.any() else None,
            callback=adapter.accept_iterate,
            options={
                "gtol": tol,
                "ftol": 0,
                "maxiter": max_iter - adapter.iteration_count,
                "maxfun": max_fun - adapter.evaluation_count,
                "maxcor": 20,
            },
        )
        if (
            adapter.iteration_count <= previous_count + 1
            and adapter.iteration_count < max_iter
            and adapter.evaluation_count < max_fun
        ):
            return Solution(
                adapter.point,
                adapter.iteration_count,
                adapter.compute_gradient_norm() <= max(tol, _GRADIENT_NOISE),
            )
    if adapter.compute_gradient_norm() <= tol:
        return Solution(adapter.point, adapter.iteration_count, True)
    limit = "max_iter" if adapter.iteration_count >= max_iter else "max_fun"
    return Solution(adapter.point, adapter.iteration_count, False, limit=limit)


class _ScipyAdapter:
    """Adapts the objective to SciPy.

    A weight under the l1 penalty is split into a positive and a negative variable, in which the
    penalty is linear. Values are sums of `Objective.estimate_change`, which is far more precise
    than a float32 loss.
    """

    def __init__(
        self, objective: Objective, start: np.ndarray, report: Callable[[Point], None]
    ) -> None:
        self._objective, self._report = objective, report
        self._split_indices = np.flatnonzero(objective.l1)
        self._l1_gradient = np.concatenate([objective.l1, objective.l1[self._split_indices]])
        self.lower_bounds = np.where(self._l1_gradient > 0, 0, -np.inf)
        self.variables = np.concatenate([start, -start[self._split_indices]]).clip(
            self.lower_bounds
        )
        self.point = self._latest = objective.evaluate(start)
        self._value_offset = 0.0
        self.iteration_count = self.evaluation_count = 0

    def evaluate(self, variables: np.ndarray) -> tuple[float, np.ndarray]:
        point, offset = (
            self._evaluate_point(variables),
            self._value_offset + self._l1_gradient @ variables,
        )
        if not np.isfinite(point.value + point.gradient.sum()):
            return offset + _OVERFLOW_PENALTY, np.zeros_like(variables)
        return offset + self._objective.estimate_change(self.point, point), self._compute_gradient(
            point
        )

    def accept_iterate(self, variables: np.ndarray) -> None:
        point = self._evaluate_point(variables)
        self._value_offset += self._objective.estimate_change(self.point, point)
        self.point, self.variables, self.iteration_count = (
            point,
            variables,
            self.iteration_count + 1,
        )
        self._report(point)

    def compute_gradient_norm(self) -> float:
        """The maximum norm of the gradient, projected onto the bounds."""
        projected = (self.variables - self._compute_gradient(self.point)).clip(
            self.lower_bounds
        ) - self.variables
        return float(np.abs(projected).max())

    def _evaluate_point(self, variables: np.ndarray) -> Point:
        vector = variables[: len(self.point.vector)].copy()
        vector[self._split_indices] -= variables[len(vector) :]
        if not np.array_equal(vector, self._latest.vector):
            self._latest, self.evaluation_count = (
                self._objective.evaluate(vector),
                self.evaluation_count + 1,
            )
        return self._latest

    def _compute_gradient(self, point: Point) -> np.ndarray:
        return (
            np.concatenate([point.gradient, -point.gradient[self._split_indices]])
            + self._l1_gradient
        )
