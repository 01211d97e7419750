"""A model's parameters, optimizer moments and constants on the device."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import ContextError
from ..gpu import Device, Table, Variable
from ..layers.network import Network
from .dataset import DeviceDataset
from .snapshot import Snapshot, StepCounters

# The step uniform has 32 bits. Learning rates are constant long before it saturates.
MAX_STEP = 2**32 - 2**16


class PingPongState(NamedTuple):
    """Replaced in one assignment, so that an interrupt cannot leave it partly updated."""

    front: Table
    back: Table
    counters: StepCounters
    arrays: np.ndarray | None  # the host's cached copy of `front`


class Parameters:
    """A ping-pong pair of tables that holds one model, or several replicas end to end."""

    def __init__(
        self, device: Device, network: Network, snapshot: Snapshot, constants: np.ndarray, seed: int
    ) -> None:
        attachment_count, length, _ = snapshot.arrays.shape
        self.device, self.replica_count, self.seed = device, length // network.texels, seed
        self.constants = Table.from_texels(device, constants)
        self._failure_count = device.markers.failure_count
        self.counters_uniform = Variable("4I")
        self._uniforms = {
            "constants": self.constants,
            "counters": self.counters_uniform,
            "seed": seed,
            "zero": 0,
            "replica_count": self.replica_count,
            "texels": network.texels,
            "cost_lane": network.cost_index % 4,
            "penalties": [tensor.penalty for _, tensor in network.trained],
        }
        front, back = (Table(device, length, attachment_count) for _ in range(2))
        self.state = PingPongState(front, back, snapshot.counters, None)
        #: The plan or GridTable that last wrote to either table. None after a write by the host.
        self.last_writer: object = None
        self.write(snapshot)

    @property
    def counters(self) -> StepCounters:
        return self.state.counters

    @counters.setter
    def counters(self, counters: StepCounters) -> None:
        self.state = self.state._replace(counters=counters)

    def get_inputs(self, source: Table | None = None) -> dict[str, Any]:
        """For shaders that read `source`, which by default is the front."""
        front, counters = source or self.state.front, self.state.counters
        moments = {
            f"moments{index}": front.get_attachment(1 + index)
            for index in range(front.attachment_count - 1)
        }
        start = min(counters.schedule_start, MAX_STEP)
        return self._uniforms | moments | {"parameters": front, "schedule_start": start}

    def seek_batch(self, dataset: DeviceDataset, start: int, count: int, offset: int = 0) -> int:
        """Sets the counters uniform to the batch at `start`, and loads `count` rows from `offset`.

        Returns the end position of the rows that are on the device.
        """
        _, _, (step, epoch, _, _), cached = self.state
        if cached is not None:  # earlier failures cannot have affected values that were verified
            self._failure_count = self.device.markers.failure_count
        epoch &= 0xFFFFFFFF
        if dataset.is_resident:
            self.counters_uniform.set(min(step, MAX_STEP), epoch, start, 0)
            return dataset.row_count
        end = dataset.load_window(start + offset, count, self.seed, epoch)
        self.counters_uniform.set(min(step, MAX_STEP), epoch, start, dataset.window_start)
        return end

    def swap(self, step_count: int, row_count: int, batch_size: int) -> None:
        """Call it after commands have written the result of `step_count` steps to `back`."""
        front, back, counters, _ = self.state
        self.state = PingPongState(
            back, front, counters.advance(step_count, row_count, batch_size), None
        )

    def write(self, snapshot: Snapshot) -> None:
        front, back, _, _ = self.state
        self.last_writer = None
        for index, texels in enumerate(snapshot.arrays):
            back.write(texels, attachment=index)
        self.state = PingPongState(back, front, snapshot.counters, snapshot.arrays)

    def read(self) -> Snapshot:
        front, _, counters, arrays = self.state
        if arrays is None:
            arrays = np.stack(
                [front.read(attachment=index) for index in range(front.attachment_count)]
            )
            if self.device.markers.failure_count != self._failure_count:
                raise ContextError(
                    f"{self.device.renderer} skipped draws since this model's last read"
                )
            self.state = self.state._replace(arrays=arrays)
        return Snapshot(arrays, counters)
