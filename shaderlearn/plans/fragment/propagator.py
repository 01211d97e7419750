"""Runs rows through a network: forwards, and in training backwards too."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...gpu import Device
from ...layers.network import Network
from ..dataset import DeviceDataset
from ..parameters import Parameters
from ..plan import Workload, split_batch
from ..sums import BufferPool, Reducer, Terms

Inputs = dict[str, Any]


class PartialSums(NamedTuple):
    metrics: Terms  # each replica's (loss, accuracy)
    gradient: Terms | None = None
    #: The uniforms from which a grid's gradient is scattered.
    grid_inputs: Inputs | None = None


class Propagator(ABC):
    """`propagate` and `predict` take one micro-batch from `split_batch`."""

    #: The maximum number of rows in a micro-batch.
    micro_batch_rows: int

    def __init__(self, device: Device, workload: Workload) -> None:
        self.device, self.workload, self.pool = device, workload, BufferPool(device)
        self._score_reducer = Reducer(device)

    @abstractmethod
    def propagate(self, inputs: Inputs, row_count: int) -> PartialSums: ...

    @abstractmethod
    def predict(self, inputs: Inputs, row_count: int) -> np.ndarray:
        """The outputs, with shape (row_count, outputs)."""

    @abstractmethod
    def get_gradient_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """The segment and the attachment that hold the gradient of each parameter texel."""

    def split_batch(
        self, parameters: Parameters, dataset: DeviceDataset, start: int, row_count: int
    ) -> Iterator[tuple[Inputs, int]]:
        return split_batch(parameters, dataset, start, row_count, self.micro_batch_rows)

    def score(self, parameters: Parameters, dataset: DeviceDataset) -> np.ndarray:
        """Each replica's (loss, accuracy) over all rows."""
        total = None
        for inputs, count in self.split_batch(parameters, dataset, 0, dataset.row_count):
            total = self._score_reducer.accumulate_terms(
                self.propagate(inputs, count).metrics, total
            )
        assert total
        return total.buffer.read(parameters.replica_count)[:, :2]


def get_max_update_terms(device: Device, network: Network) -> int:
    """The gradient terms that the update pass adds itself, which is faster than another draw."""
    dense_texels = network.texels - network.sparse_texels
    return max(1, min(64, 16 * device.profile.saturating_fragments // dense_texels))
