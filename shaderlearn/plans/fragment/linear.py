"""A linear classifier over a sparse matrix, at a cost proportional to its stored values."""

from typing import NamedTuple

import numpy as np

from ...counting import ceil_div
from ...gpu import Buffer, Device, Table
from ..sums import MAX_FAN_IN, BufferPool, Reducer, Terms

#: A float32 texel holds an index exactly up to here.
MAX_DIMENSION = 1 << 24
_MAX_UNSORTED_LENGTH = 8  # rows of up to this many entries take about the same time


class SparseRows(NamedTuple):
    """Compressed sparse rows, as SciPy has them."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class SparseProduct:
    """Multiplies a sparse matrix by dense ones.

    Fragments in a SIMD group wait for the slowest. So long rows are split into runs,
    which are sorted by length, and a second product adds up each row's runs.
    """

    def __init__(self, device: Device, matrix: SparseRows) -> None:
        self._device, self._pool, self._row_merger = device, BufferPool(device), None
        firsts, lengths = matrix.starts[:-1].astype(np.int64), np.diff(matrix.starts)
        if lengths.max() > _MAX_UNSORTED_LENGTH:
            counts = -(-lengths // MAX_FAN_IN)
            skipped = MAX_FAN_IN * _get_run_indices(counts)
            firsts = np.repeat(firsts, counts) + skipped
            lengths = np.minimum(np.repeat(lengths, counts) - skipped, MAX_FAN_IN).astype(np.uint16)
            order = np.argsort(lengths, kind="stable")
            firsts, lengths, ranks = firsts[order], lengths[order], np.empty_like(order)
            ranks[order] = np.arange(len(order))
            self._row_merger = SparseProduct(
                device, SparseRows(_get_offsets(counts), ranks, np.ones(len(ranks)))
            )
        texels = np.maximum(1, (lengths + 1) // 2)
        offsets = _get_offsets(texels)
        entries = np.zeros((2 * offsets[-1], 2), np.float32)
        sources = np.repeat(firsts, lengths) + _get_run_indices(lengths)
        slots = sources + np.repeat(2 * offsets[:-1] - firsts, lengths)
        entries[slots, 0], entries[slots, 1] = matrix.columns[sources], matrix.values[sources]
        runs = np.column_stack([*np.divmod(offsets[:-1], 1 << 16), texels, 0 * texels])
        self._runs = Table.from_texels(device, runs)
        self._entries = Table.from_texels(device, entries.reshape(-1, 4))

    def multiply(self, dense: Table | Buffer, groups: int) -> Buffer:
        """Rows of `dense` and of the result are `groups` texels. The next call overwrites it."""
        count = self._runs.length * groups
        target = self._pool.get(groups, count, 1)
        inputs = {"runs": self._runs, "entries": self._entries, "dense": dense, "groups": groups}
        program = self._device.get_program("linear/product", 1, is_table=isinstance(dense, Table))
        program.draw(
            target,
            count,
            inputs,
            iteration_count=MAX_FAN_IN if self._row_merger else _MAX_UNSORTED_LENGTH,
        )
        return self._row_merger.multiply(target, groups) if self._row_merger else target


def multiply_sparse(device: Device, matrix: SparseRows, kernel: np.ndarray) -> np.ndarray:
    with device.make_current():
        dense = Table.from_texels(device, _pack_matrix(kernel))
        result = SparseProduct(device, matrix).multiply(dense, ceil_div(kernel.shape[1], 4))
        return _read_matrix(result, kernel.shape[1])


class LinearGradient:
    """The gradient of a cross-entropy: of a sigmoid for one output, and otherwise of a softmax."""

    def __init__(
        self,
        device: Device,
        x: SparseRows,
        transposed: SparseRows,
        labels: np.ndarray,
        outputs: int,
    ) -> None:
        """`labels` holds each row's class, and its weight in the loss."""
        self._device, self._outputs, self._groups = device, outputs, ceil_div(outputs, 4)
        with device.make_current():
            self._forward, self._backward = (
                SparseProduct(device, x),
                SparseProduct(device, transposed),
            )
            self._labels = Table.from_texels(device, _pack_matrix(labels))
            self._kernel = Table(device, (len(transposed.starts) - 1) * self._groups)
            self._losses = Buffer(device, len(labels))
            self._logit_gradients = Buffer(device, len(labels) * self._groups)
            self._reducer = Reducer(device)
            self._passes = [
                device.get_program(
                    "linear/rows", 1, is_categorical=outputs > 1, writes_gradients=flag
                )
                for flag in (False, True)
            ]

    def evaluate(self, kernel: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and its gradient. A kernel has a column for each output."""
        with self._device.make_current():
            self._kernel.write(_pack_matrix(kernel))
            inputs = {
                "logits": self._forward.multiply(self._kernel, self._groups),
                "losses": self._losses,
                "labels": self._labels,
                "groups": self._groups,
                "classes": self._outputs,
            }
            for program, target in zip(
                self._passes, (self._losses, self._logit_gradients), strict=True
            ):
                program.draw(target, target.length, inputs, iteration_count=self._groups)
            loss = self._reducer.accumulate_terms(Terms(self._losses, 1, self._losses.length), None)
            gradient = _read_matrix(
                self._backward.multiply(self._logit_gradients, self._groups), self._outputs
            )
            return float(loss.buffer.read(1)[0, 0]), gradient


def _get_offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _get_run_indices(lengths: np.ndarray) -> np.ndarray:
    """Concatenates range(length) for each of `lengths`."""
    starts = _get_offsets(lengths)
    return np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)


def _pack_matrix(matrix: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(matrix), 4 * ceil_div(matrix.shape[1], 4)), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded.reshape(-1, 4)


def _read_matrix(buffer: Buffer, columns: int) -> np.ndarray:
    return buffer.read().reshape(-1, 4 * ceil_div(columns, 4))[:, :columns].astype(np.float64)
