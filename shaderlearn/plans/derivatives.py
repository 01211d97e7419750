"""Derivatives of the loss over all rows, read back for solvers that choose their own steps."""

import numpy as np

from ..counting import ceil_div
from ..data.examples import RowLayout
from ..gpu import Device, Table
from ..layers.network import Network
from . import selection
from .dataset import DeviceDataset
from .parameters import Parameters
from .plan import Workload
from .sums import BufferPool, Reducer, Terms

_MAX_CHUNK_ROWS = 256  # more would lose precision in a float32 sum
_MAX_FRAGMENTS = 1 << 18


class FullGradient:
    """The gradient of any network, without its penalties."""

    def __init__(self, device: Device, network: Network, layout: RowLayout) -> None:
        workload = Workload(network, layout, "train")
        self._propagator = selection.select_propagator(device, workload)(device, workload)
        self._gradient_offsets = self._propagator.get_gradient_offsets()
        self._metrics_reducer, self._gradient_reducer = Reducer(device), Reducer(device)

    def evaluate(self, parameters: Parameters, dataset: DeviceDataset) -> tuple[float, np.ndarray]:
        """The mean loss, and its gradient as parameter texels."""
        metrics = gradient = None
        for inputs, count in self._propagator.split_batch(
            parameters, dataset, 0, dataset.row_count
        ):
            sums = self._propagator.propagate(inputs, count)
            assert sums.gradient
            metrics = self._metrics_reducer.accumulate_terms(sums.metrics, metrics)
            gradient = self._gradient_reducer.accumulate_terms(sums.gradient, gradient)
        assert metrics
        assert gradient
        segment, attachment = self._gradient_offsets
        texels = gradient.buffer.read_attachments(gradient.sum_count, int(attachment.max()) + 1)
        return float(metrics.buffer.read(1)[0, 0]), texels[segment, attachment]


class Curvature:
    """The Hessian of a standardized network of one sigmoid or softmax layer."""

    def __init__(self, device: Device, network: Network, layout: RowLayout) -> None:
        (self._node,) = network.trained_nodes
        self._parameter_indices = np.concatenate(network.indices)
        self._parameter_indices.sort()
        self._device, self._pool, self._reducer = device, BufferPool(device), Reducer(device)
        self._logits = device.get_program("curvature/logits", 1, layout=layout)
        self._probabilities = device.get_program("curvature/probabilities", 1)
        self._blocks = device.get_program("curvature/blocks", 4, layout=layout)
        self._upper = np.triu_indices(self._node.end_texel)
        pairs = [
            index for texels in self._upper for index in np.divmod(texels, self._node.row_stride)
        ]
        self._pairs = Table.from_texels(device, np.stack(pairs, axis=1))

    def evaluate(self, parameters: Parameters, dataset: DeviceDataset) -> np.ndarray:
        """The rows and columns are each class's weights, followed by its bias."""
        node, pairs, total = self._node, self._pairs.length, None
        size = min(ceil_div(_MAX_FRAGMENTS, pairs) * _MAX_CHUNK_ROWS, _MAX_FRAGMENTS // node.units)
        size = min(size, dataset.window_rows)
        for start in range(0, dataset.row_count, size):
            terms = self._submit_micro_batch(
                parameters, dataset, start, min(size, dataset.row_count - start)
            )
            total = self._reducer.accumulate_terms(terms, total)

        assert total
        blocks = total.buffer.read_attachments(pairs, 4)
        matrix = np.empty((node.end_texel, 4, node.end_texel, 4))
        rows, columns = self._upper
        matrix[rows, :, columns], matrix[columns, :, rows] = blocks, blocks.transpose(0, 2, 1)
        return matrix.reshape(4 * node.end_texel, -1)[
            np.ix_(self._parameter_indices, self._parameter_indices)
        ]

    def _submit_micro_batch(
        self, parameters: Parameters, dataset: DeviceDataset, start: int, count: int
    ) -> Terms:
        parameters.seek_batch(dataset, start, count)
        node, pairs = self._node, self._pairs.length
        saturating = min(self._device.profile.saturating_fragments // pairs, count)
        chunks, cells = max(saturating, ceil_div(count, _MAX_CHUNK_ROWS)), count * node.units
        logits, probabilities = (
            self._pool.get(name, cells, 1) for name in ("logits", "probabilities")
        )
        blocks = self._pool.get("blocks", pairs * chunks, 4)
        inputs = parameters.get_inputs() | dataset.get_inputs()
        inputs |= {
            "count": count,
            "classes": node.units,
            "row_stride": node.row_stride,
            "chunks": chunks,
            "row_scale": dataset.weight_scale / dataset.row_count,
            "logits": logits,
            "probabilities": probabilities,
            "pairs": self._pairs,
        }
        self._logits.draw(logits, cells, inputs, iteration_count=node.row_stride)
        self._probabilities.draw(probabilities, cells, inputs, iteration_count=node.units)
        self._blocks.draw(blocks, pairs * chunks, inputs, iteration_count=ceil_div(count, chunks))
        return Terms(blocks, pairs, chunks, attachment_count=4)
