"""Detects a fit that has diverged without overflowing."""

import numpy as np

from ..plans import Snapshot
from .state import TrainingState
from .trainer import Trainer

_MIN_RELATIVE_CHANGE = 0.1  # of the largest weight


def has_diverged(start: float, loss: float) -> bool:
    """Saturating losses never overflow, so a loss that grows a thousandfold has diverged too."""
    return not loss <= 1000 * max(1.0, abs(start))


def detect_divergence(
    state: TrainingState, trainer: Trainer, start: Snapshot, last_loss: float
) -> None:
    """Raises DivergedError if the loss has grown a thousandfold.

    `last_loss` was measured before the last update, which may itself have caused the divergence.
    """
    end = state.sync()
    before, after = (
        np.concatenate([*state.network.iterate_tensor_views(snapshot.arrays[0])], axis=None)
        for snapshot in (start, end)
    )
    has_moved = abs(after - before).max() > _MIN_RELATIVE_CHANGE * abs(before).max()
    worst_loss = max(last_loss, _compute_next_loss(state, trainer, end)) if has_moved else last_loss
    if not has_diverged(0.0, worst_loss):
        return
    # Dropout raises the loss of exact weights, so the baseline is measured in training mode.
    baseline = (
        _compute_next_loss(state, trainer, start) if start.arrays.shape == end.arrays.shape else 0.0
    )
    if not has_diverged(baseline, worst_loss):
        return
    # A loss far below that of predicting zero has not diverged, however low the initial loss was.
    zeros = start._replace(arrays=np.zeros_like(start.arrays))
    first, trivial, final = (
        state.score(trainer.dataset, snapshot)[0] for snapshot in (start, zeros, end)
    )
    final = max(last_loss, final) if np.isfinite(final) else np.inf
    if has_diverged(max(first, trivial, baseline), final):
        state.roll_back(start, f"the loss grew from {first:.3g} to {final:.3g}")


def _compute_next_loss(state: TrainingState, trainer: Trainer, snapshot: Snapshot) -> float:
    """The loss of the next batch, from a training step that is then undone."""
    with state.device.make_current():
        plan, parameters = trainer.activate(), state.parameters
        if snapshot.arrays is not parameters.state.arrays:
            parameters = state.upload(snapshot._replace(counters=parameters.counters))
        current = parameters.state
        try:
            plan.run(parameters, trainer.dataset, trainer.optimizer, 1)
            cost = parameters.state.front.read().flat[state.network.cost_index]
        finally:
            parameters.state = current
    return float(cost) if np.isfinite(cost) else np.inf
