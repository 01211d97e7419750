"""A dataset on the device: completely if it is small enough, and otherwise as a sliding window."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..counting import ceil_div
from ..data.arrays import iterate_row_blocks
from ..data.examples import Examples
from ..data.textures import TextureExamples
from ..gpu import Device, Table
from .sums import BufferPool, Reducer, Terms

#: Data whose values take up to this much, as float32, is uploaded once.
MAX_RESIDENT_BYTES = 256 << 20
#: Larger data passes through a window of this size, every epoch.
WINDOW_BYTES = 32 << 20

_WEIGHT_FAN_IN = 64
# The stored integer that a normalised texture maps to 1.0.
_NORMALISED_MAXIMUMS = {"f1": 255, "nu1": 255, "ni1": 127, "nu2": 65_535, "ni2": 32_767}


class DeviceDataset:
    """Rows by their position in an epoch. Windowing does not change the batches."""

    def __init__(
        self,
        device: Device,
        examples: Examples | TextureExamples,
        origin: np.ndarray | None,
        shuffled_batch: int | None = None,
        window_rows: int | None = None,
    ) -> None:
        """With `shuffled_batch`, rows are shuffled, unless they all fit in a batch that long."""
        self._device, self._origin, self._shuffled_batch = device, origin, shuffled_batch
        self._texels = examples.layout.texels
        self.row_count, self._total_weight = len(examples), examples.total_weight
        self._max_copied_rows = MAX_RESIDENT_BYTES // (4 * examples.layout.value_count)
        if window_rows is None:
            fits = self.row_count <= self._max_resident_rows or isinstance(
                examples, TextureExamples
            )
            window_rows = self.row_count if fits else self._count_rows_within(WINDOW_BYTES)
            if not fits and self.row_count <= self._max_copied_rows:
                examples = examples.copy()  # type: ignore[union-attr]
        self.is_resident = self.row_count <= window_rows
        self.layout = replace(
            examples.layout, is_shuffled=bool(shuffled_batch) and self.is_resident
        )
        self._table = Table(device, min(self.row_count, window_rows) * self._texels)
        self._window, self._window_epoch = range(0), 0
        self._examples = None if self.is_resident else examples
        self._pool, self._reducer = BufferPool(device), Reducer(device)
        self._weight_sum: Terms | None = None
        if self.is_resident:
            self.overwrite(examples, origin)
            self._window = range(self.row_count)

    @property
    def window_rows(self) -> int:
        return self._table.length // self._texels

    @property
    def window_start(self) -> int:
        return self._window.start

    @property
    def _max_resident_rows(self) -> int:
        return min(self._max_copied_rows, self._device.profile.capacity // self._texels)

    @property
    def _is_shuffled(self) -> bool:
        return self.row_count > (self._shuffled_batch or self.row_count)

    @property
    def weight_scale(self) -> float:
        """Normalises the mean weight to 1, so that only the weights' ratios matter."""
        # If the sum is computed on the device, shaders/passes/loss.glsl divides by it.
        return self.row_count / (1.0 if self._weight_sum else self._total_weight)

    def get_inputs(self) -> dict[str, Any]:
        return {
            "data": self._table,
            "weight_sum": self._weight_sum and self._weight_sum.buffer,
            "in_order": not self._is_shuffled,
            "rows": self.row_count,
            "shuffle_bits": self.row_count.bit_length() - 1,
        }

    def load_window(self, start: int, count: int, seed: int = 0, epoch: int = 0) -> int:
        """Uploads `count` positions from `start` if needed. Returns the end of the window."""
        assert count <= self.window_rows
        window = self._window
        is_stale = self._is_shuffled and epoch != self._window_epoch
        if self._examples and (is_stale or start < window.start or start + count > window.stop):
            self._window = range(0)
            window = range(start, min(start + self.window_rows, self.row_count))
            self._upload_rows(
                self._examples,
                self._compute_order(window, seed, epoch) if self._is_shuffled else window,
            )
            self._window, self._window_epoch = window, epoch
        return window.stop

    def has_same_shape(self, examples: Examples | TextureExamples) -> bool:
        has_same_layout = examples.layout == replace(self.layout, is_shuffled=False)
        return self.is_resident and len(examples) == self.row_count and has_same_layout

    def overwrite(self, examples: Examples | TextureExamples, origin: np.ndarray | None) -> None:
        """Replaces the rows by others of their shape, in the same textures."""
        self._origin, self._total_weight = origin, examples.total_weight
        self._upload_rows(examples, range(self.row_count))
        if self.layout.has_gpu_weights:
            self._weight_sum = self._sum_weights(range(self.row_count), None)

    def extend(self, examples: Examples | TextureExamples) -> None:
        """Adds rows. The table doubles when full, so the amortised cost is constant."""
        rows, max_rows = self.row_count + len(examples), self._max_resident_rows
        if not self.is_resident or rows > max_rows:
            raise ValueError(
                f"add_data keeps all rows on the GPU, which limits it to {max_rows:,} such rows; "
                "pass larger data to set_data"
            )
        is_weighed = self.layout.has_gpu_weights or examples.layout.has_gpu_weights
        layout = replace(self.layout, has_gpu_weights=is_weighed)
        if layout != replace(
            examples.layout, is_shuffled=layout.is_shuffled, has_gpu_weights=is_weighed
        ):
            raise ValueError(
                "the new rows must be like those before: y as class indices or as one-hot rows, "
                "and images of the same size"
            )
        if rows > self.window_rows:
            grown = Table(self._device, min(2 * rows, max_rows) * self._texels)
            self._device.get_program("copy", 1).draw(
                grown, self.row_count * self._texels, {"source": self._table}
            )
            self._table = grown
        self._upload_rows(examples, range(len(examples)), first_row=self.row_count)
        earlier_sum = self._weight_sum
        new = range(self.row_count if earlier_sum else 0, rows)
        weight_sum = self._sum_weights(new, earlier_sum) if is_weighed else None
        fields = rows, range(rows), layout, self._total_weight + examples.total_weight, weight_sum
        self.row_count, self._window, self.layout, self._total_weight, self._weight_sum = fields

    def _count_rows_within(self, size: int) -> int:
        return max(1, min(size // 16, self._device.profile.capacity) // self._texels)

    def _upload_rows(
        self, examples: Examples | TextureExamples, rows: range | np.ndarray, first_row: int = 0
    ) -> None:
        if isinstance(examples, TextureExamples):
            self._pack_textures(examples, first_row)
            return
        for block in iterate_row_blocks(len(rows), 4 * self._texels):
            block_rows = rows[block]
            indices = (
                slice(block_rows.start, block_rows.stop)
                if isinstance(block_rows, range)
                else block_rows
            )
            first = (first_row + block.start) * self._texels
            self._table.write(examples.pack(indices, self._origin), first)

    def _pack_textures(self, examples: TextureExamples, first_row: int) -> None:
        x, y, weight = examples.x, examples.y, examples.weight
        origin = np.zeros((ceil_div(x.count, 4), 4))
        origin.flat[: x.count] = 0 if self._origin is None else self._origin
        textures = x.get_sampler_uniforms("features") | y.get_sampler_uniforms("labels")
        textures |= weight.get_sampler_uniforms("weights") if weight else {}
        inputs = textures | {
            "origin": list(map(tuple, origin)),
            "origin_rest": list(map(tuple, origin - origin.astype(np.float32))),
            "classes": examples.classes,
            "class_levels": _NORMALISED_MAXIMUMS.get(y.textures[0].dtype, 1),
        }
        program = self._device.get_program(
            "pack_textures",
            1,
            layout=examples.layout,
            x_lanes=x.lanes,
            y_lanes=y.lanes,
            weight_lanes=weight.lanes if weight else (),
        )
        count, first = len(examples) * self._texels, first_row * self._texels
        with self._device.use_nearest_sampling():
            program.draw(self._table, count, inputs, iteration_count=len(textures), first=first)

    def _sum_weights(self, rows: range, earlier: Terms | None) -> Terms:
        fan_in, partitions = _WEIGHT_FAN_IN, ceil_div(len(rows), _WEIGHT_FAN_IN)
        sums = self._pool.get("weights", partitions, 1)
        inputs = {
            "data": self._table,
            "first_row": rows.start,
            "end_row": rows.stop,
            "fan_in": fan_in,
        }
        program = self._device.get_program("sum_weights", 1, layout=self.layout)
        program.draw(sums, partitions, inputs, iteration_count=fan_in)
        return self._reducer.accumulate_terms(Terms(sums, 1, partitions), earlier)

    def _compute_order(self, window: range, seed: int, epoch: int) -> np.ndarray:
        # The window's old rows are about to be replaced, so their table can hold the indices.
        inputs = self.get_inputs() | {"seed": seed, "epoch": epoch, "start": window.start}
        self._device.get_program("shuffle_order", 1).draw(self._table, len(window), inputs)
        halves = self._table.read(len(window))[:, :2].astype(np.int32)
        return halves[:, 0] << 16 | halves[:, 1]
