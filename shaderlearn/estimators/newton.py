"""Newton's method. Shaders compute the gradient and Hessian; the host solves for the step."""

# mypy: disable-error-code="import-untyped"
from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from .objective import Objective, Point, Solution

_MIN_CONTRACTION = 0.2  # a Hessian is reused while each step shrinks by this factor
_MAX_STEP = 10.0  # if all rows are saturated, the curvature does not bound the step
_MAX_HALVINGS = 30
# Steps this short are at float32's limit if they need many halvings or stop shrinking.
_STEP_NOISE, _MAX_NOISE_HALVINGS, _MAX_STALLS = 1e-3, 6, 3


def minimize(
    objective: Objective,
    start: np.ndarray,
    tol: float,
    max_iter: int,
    report: Callable[[Point], None],
    hessian: np.ndarray | None = None,
    reuse_steps: int = 0,
) -> Solution:
    """Stops at a step whose Newton decrement is below `tol`.

    A given `hessian` is reused, with BFGS updates, for `reuse_steps` steps, and after that for as
    long as the steps shrink fast enough.
    """
    point, last_length, stalls = objective.evaluate(start), np.inf, 0
    for iteration in range(1, max_iter + 1):
        is_fresh, is_reused = False, iteration <= reuse_steps
        while True:
            if hessian is not None:
                step = _compute_step(objective, point, hessian)
                predicted_decrease = -(
                    point.gradient @ step + _compute_l1_change(objective, point, step)
                )
                length = float(np.sqrt(max(predicted_decrease, 0.0)))
                if is_fresh or is_reused or length <= _MIN_CONTRACTION * last_length:
                    break
            hessian, is_fresh = objective.compute_hessian(point.vector), True

        report(point)
        if length <= tol:
            gradient = point.gradient + hessian @ step + objective.l2 * step
            last = point._replace(vector=point.vector + step, gradient=gradient)
            return Solution(last, iteration, True, hessian)
        stalls += 0.9 * last_length <= length < _STEP_NOISE and not is_reused
        improved = (
            None
            if stalls > _MAX_STALLS
            else _search_line(objective, point, step, predicted_decrease)
        )
        if improved is None and is_fresh:
            return Solution(point, iteration, length < _STEP_NOISE, hessian)
        if improved is None:
            hessian, last_length, reuse_steps = None, np.inf, 0
            continue
        if is_reused:
            hessian = hessian + _compute_bfgs_update(
                hessian + np.diag(objective.l2), point, improved
            )
        point, last_length = improved, length
    return Solution(point, max_iter, False, hessian)


def _compute_bfgs_update(matrix: np.ndarray, start: Point, end: Point) -> np.ndarray | float:
    """The update that makes `matrix` satisfy the secant equation from `start` to `end`."""
    step, change = end.vector - start.vector, end.gradient - start.gradient
    expected = matrix @ step
    if min(step @ change, step @ expected) <= 0:
        return 0.0
    observed, assumed = (
        np.outer(vector, vector / (step @ vector)) for vector in (change, expected)
    )
    return observed - assumed


def _search_line(
    objective: Objective, point: Point, step: np.ndarray, predicted_decrease: float
) -> Point | None:
    """Backtracks until the Armijo condition holds. Returns None if it never does."""
    fraction = min(1.0, max(_MAX_STEP, np.abs(point.vector).max()) / np.abs(step).max())
    for _ in range(_MAX_NOISE_HALVINGS if predicted_decrease < _STEP_NOISE**2 else _MAX_HALVINGS):
        trial = objective.evaluate(point.vector + fraction * step)
        change = objective.estimate_change(point, trial) + _compute_l1_change(
            objective, point, fraction * step
        )
        if change <= -1e-4 * fraction * predicted_decrease:
            return trial
        fraction /= 2
    return None


def _compute_l1_change(objective: Objective, point: Point, step: np.ndarray) -> float:
    return float(objective.l1 @ (np.abs(point.vector + step) - np.abs(point.vector)))


def _compute_step(objective: Objective, point: Point, hessian: np.ndarray) -> np.ndarray:
    """The step to the minimum of the quadratic model plus the l1 penalty."""
    matrix, l1 = hessian + np.diag(objective.l2), objective.l1
    if not l1.any():
        return -_solve_damped(matrix, point.gradient)
    # While no weight changes sign the penalty is linear. One that reaches zero stays there.
    vector, gradient = point.vector.copy(), point.gradient.copy()
    signs = np.where(vector != 0, np.sign(vector), -np.sign(gradient))
    is_free = (vector != 0) | (np.abs(gradient) > l1) | (l1 == 0)
    while is_free.any():
        move = np.zeros_like(vector)
        move[is_free] = -_solve_damped(
            matrix[np.ix_(is_free, is_free)], (gradient + l1 * signs)[is_free]
        )
        crossing = np.flatnonzero((l1 > 0) & (signs * (vector + move) < 0))
        fractions = -vector[crossing] / move[crossing]
        fraction = fractions.min(initial=1.0)
        vector += fraction * move
        if not len(crossing):
            break
        gradient += fraction * (matrix @ move)
        stopped = crossing[fractions == fraction]
        vector[stopped], is_free[stopped] = 0.0, False
    return vector - point.vector


def _solve_damped(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """A float32 Hessian may be slightly indefinite, so it is damped until it factorizes."""
    diagonal = np.diag(np.abs(matrix.diagonal()) + 1e-9)
    for damping in 1e-7 * 10.0 ** np.arange(8):
        try:
            return cho_solve(cho_factor(matrix + damping * diagonal), vector)
        except LinAlgError:
            continue
    return vector / diagonal.diagonal()
