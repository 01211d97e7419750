"""Monitors a perceptron's epochs: its curves, its learning rate, and when to stop."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ..model import Sequential
from ..training.history import History
from .scaling import Arrays

_MIN_LEARNING_RATE = 1e-6


@dataclass
class EpochMonitor:
    """A callback for `Sequential.fit`."""

    tol: float
    max_stalled_epochs: int
    row_count: int
    rows_seen: int  # in this and earlier calls
    #: Converts the engine's loss to scikit-learn's, which includes the penalty.
    compute_full_loss: Callable[[float], float]
    #: The learning rate after a number of rows, if it follows a schedule.
    get_rate: Callable[[int], float] | None
    is_adaptive: bool
    compute_score: Callable[[], float] | None
    verbose: bool

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best_weights: Arrays | None = None
    has_stopped: bool = False
    _best_metrics: tuple[float, ...] = (-np.inf,)
    _reference_metrics: np.ndarray | float = -np.inf
    _stalled_epochs: int = 0

    def __call__(self, model: Sequential, history: History) -> bool:
        self.rows_seen += self.row_count
        self.losses.append(self.compute_full_loss(history.loss[-1]))
        metrics: tuple[float, ...] = (-self.losses[-1],)
        if self.compute_score:
            # On few rows the score is constant for many epochs, while the loss still falls.
            self.scores.append(self.compute_score())
            metrics = self.scores[-1], -history.val_loss[-1]
            if metrics > self._best_metrics:
                self._best_metrics, self.best_weights = metrics, model.get_weights()
        if self.verbose:
            score = f", validation score = {self.scores[-1]:.6f}" if self.compute_score else ""
            print(f"Iteration {len(self.losses)}, loss = {self.losses[-1]:.8f}{score}")
        if self.get_rate:
            model.optimizer = replace(model.optimizer, lr=self.get_rate(self.rows_seen))
        if self._has_stalled(np.array(metrics)):
            self.has_stopped = not self.is_adaptive or model.optimizer.lr <= _MIN_LEARNING_RATE
            if not self.has_stopped:
                model.optimizer = replace(model.optimizer, lr=model.optimizer.lr / 5)
                self._stalled_epochs = 0
        return self.has_stopped

    def _has_stalled(self, metrics: np.ndarray) -> bool:
        """Small improvements accumulate, so that short epochs are not mistaken for a plateau."""
        has_improved = metrics > self._reference_metrics + self.tol
        self._reference_metrics = np.where(has_improved, metrics, self._reference_metrics)
        self._stalled_epochs = 0 if has_improved.any() else self._stalled_epochs + 1
        return self._stalled_epochs > self.max_stalled_epochs
