"""The interface of a training plan, and its inputs."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..compiler.ops import OpList, Purpose, build_ops
from ..counting import ceil_div
from ..data.examples import RowLayout
from ..formulas.optimizers import Optimizer, OptimizerVariant
from ..gpu import Device, Replay
from ..layers.network import Network
from .dataset import DeviceDataset
from .parameters import Parameters


class Workload(NamedTuple):
    """What shaders are specialised for. It excludes the row count, because a dataset may grow."""

    network: Network
    layout: RowLayout
    purpose: Purpose
    replica_count: int = 1  # models that share the parameter textures
    max_batch_size: int | None = None  # None for no bound
    #: Whether the same shaders will also train many replicas.
    has_parallel_restarts: bool = False

    @property
    def ops(self) -> OpList:
        return build_ops(self.network, self.purpose)

    @property
    def row_multiply_adds(self) -> int:
        """An estimate for one row's forward and backward pass."""
        return 3 * self.network.multiply_add_count + 60


class Periods(NamedTuple):
    """Metrics are logged once a period: `length` steps, or fewer at the end of an epoch."""

    length: int
    epoch_steps: int

    @property
    def per_epoch(self) -> int:
        return ceil_div(self.epoch_steps, self.length)

    def count_steps(self, first: int, end: int) -> int:
        """The steps in periods `first` to `end - 1`, which are counted from an epoch's start."""
        first_epoch, first_period = divmod(first, self.per_epoch)
        end_epoch, end_period = divmod(end, self.per_epoch)
        epoch_count, period_count = end_epoch - first_epoch, end_period - first_period
        return epoch_count * self.epoch_steps + period_count * self.length


def split_batch(
    parameters: Parameters, dataset: DeviceDataset, start: int, count: int, max_rows: int
) -> Iterator[tuple[dict[str, Any], int]]:
    """Yields each micro-batch's inputs and number of rows, once those rows are on the device."""
    size = min(max_rows, dataset.window_rows)
    inputs = (
        parameters.get_inputs() | dataset.get_inputs() | {"row_scale": dataset.weight_scale / count}
    )
    for offset in range(0, count, size):
        row_count = min(size, count - offset)
        parameters.seek_batch(dataset, start, row_count, offset)
        yield inputs | {"offset": offset, "count": row_count}, row_count


class Plan(ABC):
    """Submits a step's commands. `Device.record` collects them, and a `Replay` runs them."""

    #: What `Trainer.plan` reports.
    name: ClassVar[str]

    def __init__(
        self, device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        self.device, self.workload = device, workload
        self.optimizer_variant, self.batch_size = optimizer_variant, batch
        # Replays keep the dataset's texture alive, so they are dropped with the dataset.
        self._replays: weakref.WeakKeyDictionary[
            DeviceDataset, tuple[object, dict[Hashable, Replay]]
        ]
        self._replays = weakref.WeakKeyDictionary()

    @staticmethod
    @abstractmethod
    def is_supported(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        """Whether its shaders compile quickly and without spilling registers."""

    @staticmethod
    @abstractmethod
    def estimate_step_seconds(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float: ...

    @property
    def step_seconds(self) -> float:
        return self.estimate_step_seconds(
            self.device, self.workload, self.optimizer_variant, self.batch_size
        )

    @property
    def max_replica_count(self) -> int:
        return 1

    def get_periods(self, dataset: DeviceDataset) -> Periods:
        return Periods(1, ceil_div(dataset.row_count, self.batch_size))

    @abstractmethod
    def run(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer, step_count: int
    ) -> None:
        """Queues `step_count` steps."""

    @abstractmethod
    def run_logged(
        self,
        parameters: Parameters,
        dataset: DeviceDataset,
        optimizer: Optimizer,
        period_count: int,
    ) -> np.ndarray:
        """Runs `period_count` periods. Returns each one's term of its epoch's (loss, accuracy)."""

    def _get_batch_weights(
        self, parameters: Parameters, dataset: DeviceDataset, step_count: int
    ) -> np.ndarray:
        """The fraction of an epoch's rows in each of the next batches."""
        steps = parameters.counters.position // self.batch_size + np.arange(step_count)
        starts = steps % ceil_div(dataset.row_count, self.batch_size) * self.batch_size
        return np.minimum(self.batch_size, dataset.row_count - starts) / dataset.row_count

    def _get_replay_cache(
        self, parameters: Parameters, dataset: DeviceDataset, optimizer: Optimizer
    ) -> dict[Hashable, Replay]:
        """The cache is emptied when any value that a recording holds as a constant changes."""
        failure_count = self.device.markers.failure_count  # programs then need new markers
        scale = dataset.row_count, dataset.weight_scale
        key = parameters, parameters.counters.schedule_start, optimizer, scale, failure_count
        if dataset not in self._replays or self._replays[dataset][0] != key:
            self._replays[dataset] = key, {}
        return self._replays[dataset][1]
