"""What the workgroup plans share: their kernels log every step's metrics as they run."""

import numpy as np

from ...formulas.optimizers import Optimizer
from ...gpu import Storage
from ..dataset import DeviceDataset
from ..parameters import MAX_STEP, Parameters
from ..plan import Plan

#: The entries of the ring buffer `History`, which a step indexes by its number.
HISTORY_LENGTH = 4096


class WorkgroupPlan(Plan):
    _history: Storage

    def run_logged(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        period_count: int,
    ) -> np.ndarray:
        weights, metrics = self._get_batch_weights(parameters, dataset, period_count), []
        while period_count:
            first_step = min(parameters.counters.step, MAX_STEP)
            count = max(1, min(period_count, HISTORY_LENGTH, MAX_STEP - first_step))
            self.run(parameters, dataset, optimizer, count)
            entries = np.arange(first_step, first_step + count) % HISTORY_LENGTH
            metrics.append(self._history.read(HISTORY_LENGTH, 2)[entries])
            period_count -= count
        return weights[:, None] * np.concatenate(metrics)
