"""Shader storage buffers, which compute kernels read and write."""

from typing import Self

import numpy as np

from .base_device import BaseDevice


class Storage:
    """Its content starts undefined."""

    def __init__(self, device: BaseDevice, byte_count: int) -> None:
        device.free_garbage()
        self._device = device
        self.buffer = device.context.buffer(reserve=max(byte_count, 16))
        device.release_after(self, [self.buffer])
        device.check_error(f"allocating {byte_count:,} bytes")

    @classmethod
    def from_array(cls, device: BaseDevice, array: np.ndarray) -> Self:
        storage = cls(device, array.nbytes)
        storage.buffer.write(np.ascontiguousarray(array))
        return storage

    def read(self, *shape: int) -> np.ndarray:
        """Its first floats, in that shape."""
        self._device.verify_execution()
        values = np.empty(shape, np.float32)
        self.buffer.read_into(values, values.nbytes)
        self._device.check_error("dispatching")
        return values
