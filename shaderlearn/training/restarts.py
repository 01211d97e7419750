"""Parallel restarts: trains replicas from several initial weights, and selects the best.

The replicas keep no history and call no callbacks. Training is deterministic, so `fit` then repeats
the best replica's run with both.
"""

from collections.abc import Callable

import numpy as np

from ..plans import DeviceDataset, Plan, Snapshot
from .progress import DispatchLength, open_progress_bar
from .state import TrainingState
from .stopping import Stopping
from .trainer import Trainer

_MAX_REPLICAS = 1024
_FIRST_CHECK_STEPS = 256


def select_best_start(
    state: TrainingState,
    trainer: Trainer,
    count: int,
    stopping: Stopping,
    validation: DeviceDataset | None,
    verbose: bool | None,
) -> np.ndarray:
    """The parameter texels to start from: the current weights, or one of the seeded starts."""
    best_weights, best_loss = state.sync().arrays[0], np.inf
    # The repeated run must use the same shaders, so the replicas use the trainer's plan type.
    base_plan, device = trainer.active_plan, state.device
    round_size = min(_MAX_REPLICAS, trainer.active_plan.max_replica_count)
    offsets = range(0, count, round_size)
    with open_progress_bar(f"{count} starts", len(offsets) * stopping.epochs, verbose) as report:
        for round_index, first in enumerate(offsets):

            def report_epochs(epochs: float, before: int = round_index * stopping.epochs) -> None:
                report(before + epochs, {})

            starts = state.sample_weights(1 + round_index, min(round_size, count - first))
            if round_index == 0:
                starts[0] = best_weights
            with device.make_current():
                plan = type(base_plan)(
                    device,
                    base_plan.workload._replace(replica_count=len(starts)),
                    base_plan.optimizer_variant,
                    base_plan.batch_size,
                )
                losses = _train_replicas(
                    state, trainer, plan, starts, stopping, validation, report_epochs
                )
            if losses.min() < best_loss:
                best_weights, best_loss = starts[losses.argmin()], losses.min()
            if best_loss == -np.inf:
                break
    return best_weights


def _train_replicas(
    state: TrainingState,
    trainer: Trainer,
    plan: Plan,
    starts: np.ndarray,
    stopping: Stopping,
    validation: DeviceDataset | None,
    report_epochs: Callable[[float], None],
) -> np.ndarray:
    """Each replica's loss: infinite if it diverged, and minus infinity if it reached the target."""
    parameters = state.upload(
        Snapshot.from_weights(starts.reshape(-1, 4), state.optimizer.moment_count)
    )
    per_epoch, burst = trainer.steps_per_epoch, DispatchLength(plan)

    def compute_losses(dataset: DeviceDataset) -> np.ndarray:
        losses = state.evaluator.score(parameters, dataset)[:, 0]
        arrays = parameters.read().arrays.reshape(
            -1, parameters.replica_count, state.network.texels * 4
        )
        return np.where(np.isfinite(arrays).all(axis=(0, 2)) & np.isfinite(losses), losses, np.inf)

    best, stale_epochs = (
        np.full(parameters.replica_count, np.inf),
        np.zeros(parameters.replica_count, int),
    )
    for epoch in _get_checkpoint_epochs(stopping, per_epoch):
        while steps := min(burst.steps, epoch * per_epoch - parameters.counters.step):
            with burst.measure_steps(steps):
                plan.run(parameters, trainer.dataset, trainer.optimizer, steps)
                parameters.state.front.read(1)  # waits, so that the queue stays short
            report_epochs(parameters.counters.step / per_epoch)
        if stopping.target_loss is not None:
            training = compute_losses(trainer.dataset)
            if training.min() < stopping.target_loss:
                return np.where(training == training.min(), -np.inf, np.inf)
        latest = compute_losses(validation or trainer.dataset)
        if stopping.patience:
            improved = (latest < best) & (stale_epochs < stopping.patience)
            best, stale_epochs = (
                np.where(improved, latest, best),
                np.where(improved, 0, stale_epochs + 1),
            )
            if stale_epochs.min() >= stopping.patience:
                break
        else:
            best = latest
    return best


def _get_checkpoint_epochs(stopping: Stopping, per_epoch: int) -> range | list[int]:
    """The epochs after which the starts are compared."""
    if stopping.patience:
        return range(1, stopping.epochs + 1)
    epochs = [stopping.epochs]
    while stopping.target_loss is not None and epochs[0] > max(1, _FIRST_CHECK_STEPS // per_epoch):
        epochs.insert(0, epochs[0] // 2)
    return epochs
