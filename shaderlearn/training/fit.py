"""`fit`: a trainer run for whole epochs, with a history, validation and reasons to stop."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from ..counting import ceil_div
from ..errors import ContextError, DivergedError
from ..plans import DeviceDataset, Periods, Snapshot
from .defaults import PlateauScheduler
from .divergence import detect_divergence
from .history import History
from .progress import DispatchLength, open_progress_bar
from .state import TrainingState
from .stopping import Stopping
from .trainer import Trainer


class Fit:
    def __init__(
        self,
        state: TrainingState,
        trainer: Trainer,
        stopping: Stopping,
        validation: DeviceDataset | None,
        after_epoch: Callable[[History], bool] | None,
        fallback: Snapshot,
        scheduler: PlateauScheduler | None = None,
    ) -> None:
        """`fallback` is the model's state before the fit, which is restored on divergence."""
        self._state, self._trainer, self._stopping = state, trainer, stopping
        self._validation, self._after_epoch = validation, after_epoch
        self._history, self._scheduler = History(), scheduler
        self._start = self._last_finite = fallback
        self._best: Snapshot | None = None
        self._first_loss: float | None = None
        self._epoch = self._period = 0  # completed; periods count from the epoch's start
        self._partial_epoch_sums = np.zeros(2)
        self._had_nonzero_rate = False

    def run(self, verbose: bool | None) -> History:
        state, history = self._state, self._history
        try:
            self._run_epochs(verbose)
        except ContextError:
            state.discard_device_state()
            raise
        except DivergedError:
            if not self._best:
                raise
        if self._best:
            state.restore(self._best)
        final_epoch = -1 if history.best_epoch is None else history.best_epoch
        detect_divergence(state, self._trainer, self._start, history.loss[final_epoch])
        if not self._had_nonzero_rate:
            cause = "its schedule has ended; assign a new one" if state.optimizer.lr else "lr is 0"
            warnings.warn(f"The learning rate was zero throughout this fit: {cause}.", stacklevel=3)
        return history

    def _run_epochs(self, verbose: bool | None) -> None:
        epochs, trainer, scheduler = self._stopping.epochs, self._trainer, self._scheduler
        is_monitored = self._validation or self._after_epoch
        # The number of epochs between host-side decisions.
        decision_interval = 1 if is_monitored else scheduler.round_epochs if scheduler else epochs
        dispatch_length, should_stop = DispatchLength(trainer.active_plan), False
        with open_progress_bar("fit", epochs, verbose) as report:
            while self._epoch < epochs and not should_stop:
                with self._state.device.make_current():
                    # a callback may change the plan
                    periods = trainer.activate().get_periods(trainer.dataset)
                    remaining = (
                        min(
                            decision_interval - self._epoch % decision_interval,
                            epochs - self._epoch,
                        )
                        * periods.per_epoch
                    )
                    count = min(
                        ceil_div(dispatch_length.steps, periods.length), remaining - self._period
                    )
                    should_stop = self._run_periods(periods, count, dispatch_length)
                if is_monitored and self._period == 0:
                    should_stop |= self._end_epoch()
                if scheduler and self._period == 0 == self._epoch % scheduler.round_epochs:
                    should_stop |= scheduler.end_round(self._history.loss)
                report(
                    self._epoch + self._period / periods.per_epoch,
                    self._history.get_latest_metrics(),
                )

    def _run_periods(self, periods: Periods, count: int, dispatch_length: DispatchLength) -> bool:
        """Runs `count` periods, or fewer if the target loss is reached. Returns whether it was."""
        state, trainer, target = self._state, self._trainer, self._stopping.target_loss
        if self._period == 0:
            state.begin_epoch()
        self._had_nonzero_rate |= state.optimizer.lr > 0 and not state.has_schedule_ended
        before = state.sync()
        with dispatch_length.measure_steps(count * periods.length):
            metrics = trainer.active_plan.run_logged(
                state.parameters, trainer.dataset, trainer.optimizer, count
            )
        if self._first_loss is None:
            self._first_loss = float(metrics[0, 0])
        elif metrics[0, 0] <= self._first_loss:
            self._last_finite = before
        state.sync(fallback=self._last_finite)
        if not np.isfinite(metrics).all():
            state.roll_back(self._last_finite, "the loss overflowed")

        means = self._accumulate_epoch_means(metrics, periods.per_epoch)
        reached = np.flatnonzero(means[:, 0] < (-math.inf if target is None else target))
        if len(reached):
            # Steps are deterministic, so replaying fewer of them gives the state at that epoch.
            means = means[: reached[0] + 1]
            count = len(means) * periods.per_epoch - self._period
            state.restore(before)
            trainer.step(periods.count_steps(self._period, self._period + count))
        self._epoch += len(means)
        self._period = (self._period + count) % periods.per_epoch
        self._history.loss.extend(means[:, 0].tolist())
        if state.network.loss.is_classification:
            self._history.accuracy.extend(np.minimum(means[:, 1], 1.0).tolist())
        return len(reached) > 0

    def _accumulate_epoch_means(self, metrics: np.ndarray, per_epoch: int) -> np.ndarray:
        """The (loss, accuracy) of each epoch that these periods complete."""
        if per_epoch == 1:
            return metrics
        epoch = np.append(0, np.arange(self._period, self._period + len(metrics)) // per_epoch)
        complete = (self._period + len(metrics)) // per_epoch
        # Sequential summation makes the sums independent of dispatch boundaries.
        terms = np.vstack([self._partial_epoch_sums, metrics])
        sums = np.stack([np.bincount(epoch, column, complete + 1) for column in terms.T], axis=1)
        self._partial_epoch_sums = sums[complete]
        return sums[:complete]

    def _end_epoch(self) -> bool:
        history, patience, should_stop = self._history, self._stopping.patience, False
        if self._validation:
            loss, accuracy = self._state.score(self._validation)
            history.val_loss.append(loss)
            if self._state.network.loss.is_classification:
                history.val_accuracy.append(min(accuracy, 1.0))
            if patience:
                epoch = len(history.val_loss) - 1
                if history.best_epoch is None or loss < history.val_loss[history.best_epoch]:
                    history.best_epoch, self._best = epoch, self._state.sync()
                should_stop = epoch - history.best_epoch >= patience
        return bool(self._after_epoch and self._after_epoch(history)) or should_stop
