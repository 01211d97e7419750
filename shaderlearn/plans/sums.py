"""Reductions that are too long for one fragment, as trees of draws."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from ..counting import ceil_div
from ..gpu import Buffer, Device

#: The maximum number of terms that one fragment adds.
MAX_FAN_IN = 256


class Terms(NamedTuple):
    """Pending sums, each over a segment of `length` texels in each of several attachments."""

    buffer: Buffer
    sum_count: int
    length: int
    attachment_count: int = 1
    first_attachment: int = 0
    quad_segments: int = 0  # the leading segments, which are in quad order
    stride: int = 1  # segments from one sum to the next
    first: int = 0  # texel

    # The other members of the struct in shaders/passes/descent/terms.glsl.
    @property
    def texels(self) -> Any:
        return self.buffer.texels

    @property
    def fold(self) -> tuple[float, float, int]:
        return self.buffer.fold

    @property
    def order(self) -> tuple[int, int, int, int]:
        return self.length, self.quad_segments, self.stride, self.first

    def select_metrics(self, replica_count: int) -> Terms:
        """The metrics are the first attachment of each replica's first sum."""
        stride = self.sum_count // replica_count
        return self._replace(sum_count=replica_count, attachment_count=1, stride=stride)


class BufferPool:
    """Scratch buffers by name. A buffer is reallocated when it is too short."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers: dict[Hashable, Buffer] = {}

    def get(
        self, name: Hashable, length: int, attachment_count: int, width: int | None = None
    ) -> Buffer:
        key = name, attachment_count, width
        if key not in self._buffers or self._buffers[key].length < length:
            self._buffers[key] = Buffer(self._device, length, attachment_count, width)
        return self._buffers[key]


class Reducer:
    """Sums one series of terms. A result is valid until the same method is called again."""

    def __init__(self, device: Device) -> None:
        self._device, self._pool = device, BufferPool(device)

    def reduce_terms(self, terms: Terms, max_length: int) -> Terms:
        level = 0
        while terms.length > max_length:
            length = max(ceil_div(terms.length, MAX_FAN_IN), min(max_length, terms.length // 64))
            length = ceil_div(terms.length, ceil_div(terms.length, length))  # no empty partition
            target = self._pool.get(level, terms.sum_count * length, terms.attachment_count)
            terms, level = self._draw_level(terms, target, length), level + 1
        return terms

    def accumulate_terms(self, terms: Terms, total: Terms | None) -> Terms:
        """The complete sums of `terms`, plus a `total` that this method returned earlier."""
        target = self._pool.get("total", terms.sum_count, terms.attachment_count)
        if total and target is total.buffer:
            target = self._pool.get("other total", terms.sum_count, terms.attachment_count)
        carried = total.buffer if total else None
        return self._draw_level(self.reduce_terms(terms, MAX_FAN_IN), target, 1, carried)

    def _draw_level(
        self, terms: Terms, target: Buffer, partitions: int, carried: Buffer | None = None
    ) -> Terms:
        fan_in = ceil_div(terms.length, partitions)
        inputs = {"terms": terms, "partitions": partitions, "fan_in": fan_in, "carried": carried}
        has_carry = carried is not None
        program = self._device.get_program(
            "descent/sum", terms.attachment_count, has_carry=has_carry
        )
        program.draw(target, terms.sum_count * partitions, inputs, iteration_count=fan_in)
        return Terms(target, terms.sum_count, partitions, terms.attachment_count)
