"""The host's copy of the training state: step counters, parameters and moments."""

from typing import NamedTuple

import numpy as np


class StepCounters(NamedTuple):
    """The step counters. With the seed, they determine every later batch."""

    step: int = 0
    epoch: int = 0
    position: int = 0  # rows consumed in this epoch
    schedule_start: int = 0  # the step at which the learning rate schedule was assigned

    def advance(self, step_count: int, row_count: int, batch_size: int) -> StepCounters:
        step, epoch, position, schedule_start = self
        epoch_steps = -(-row_count // batch_size)
        epochs, batch_index = divmod(position // batch_size + step_count, epoch_steps)
        return StepCounters(
            step + step_count, epoch + epochs, batch_index * batch_size, schedule_start
        )

    def align_to_epoch(self) -> StepCounters:
        """Skips the rest of an epoch in progress."""
        return self._replace(epoch=self.epoch + 1, position=0) if self.position else self

    def align_to_batch(self, row_count: int, batch_size: int) -> StepCounters:
        """Starts the next epoch unless `position` is the start of a batch."""
        is_aligned = self.position < row_count and self.position % batch_size == 0
        return self if is_aligned else self.align_to_epoch()


class Snapshot(NamedTuple):
    """The parameter texels, followed by those of each optimizer moment. Never modified."""

    arrays: np.ndarray  # (1 + moments, texels, 4)
    counters: StepCounters

    @classmethod
    def from_weights(cls, texels: np.ndarray, moment_count: int) -> Snapshot:
        arrays = np.zeros((1 + moment_count, *texels.shape), np.float32)
        arrays[0] = texels
        return cls(arrays, StepCounters())
