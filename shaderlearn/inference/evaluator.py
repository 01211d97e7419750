"""Predictions and losses, without training."""

from collections.abc import Callable, Hashable

import numpy as np

from ..data.examples import Examples, RowLayout
from ..gpu import Device
from ..layers.network import Network
from ..plans import selection
from ..plans.dataset import WINDOW_BYTES, DeviceDataset
from ..plans.fragment.propagator import Propagator
from ..plans.parameters import Parameters
from ..plans.plan import Workload
from ..plans.workgroup.propagator import WorkgroupPropagator
from . import pixels
from .pixels import PixelRunner
from .source import WeightSource

_MAX_CACHED_PROPAGATORS = 4  # each image size has its own propagator and buffers


class Evaluator:
    def __init__(self, device: Device, network: Network) -> None:
        self._device, self._network = device, network
        self._propagators: dict[Hashable, Propagator | WorkgroupPropagator] = {}
        self._runner: PixelRunner | None = None
        self._runner_key: object = None

    def predict(self, source: WeightSource, x: np.ndarray) -> np.ndarray:
        network, parameters = self._network.with_input_shape(x.shape[1:]), source.parameters
        if pixels.is_preferred(self._device, network, len(x)):
            return self.get_pixel_runner(network).predict(parameters, source.pack_constants(), x)
        examples = Examples(RowLayout(x.shape[-1], image_size=x.shape[1:-1]), x)
        return self._predict_rows(parameters, examples, source.fixed.get("mean"))

    def _predict_rows(
        self, parameters: Parameters, examples: Examples, origin: np.ndarray | None
    ) -> np.ndarray:
        rows, network = len(examples), self._network.with_input_shape(examples.layout.input_shape)
        propagator = self._get_propagator(Workload(network, examples.layout, "predict"), rows)
        capacity = min(WINDOW_BYTES // 16, self._device.profile.capacity) // examples.layout.texels
        window_rows = max(1, min(propagator.micro_batch_rows, capacity))
        dataset = DeviceDataset(self._device, examples, origin, window_rows=window_rows)
        outputs = np.empty((rows, *network.output_shape), np.float32)
        for inputs, count in propagator.split_batch(parameters, dataset, 0, rows):
            outputs[inputs["offset"] :][:count] = propagator.predict(inputs, count)
        return outputs

    def score(self, parameters: Parameters, dataset: DeviceDataset) -> np.ndarray:
        """Each replica's (loss, accuracy) over all rows."""
        network = self._network.with_input_shape(dataset.layout.input_shape)
        work = Workload(network, dataset.layout, "score", parameters.replica_count)
        return self._get_propagator(work, dataset.row_count).score(parameters, dataset)

    def get_pixel_runner(self, network: Network, reads_texture: bool = False) -> PixelRunner:
        """The last runner is cached for images of the same size, until a draw is skipped."""
        key = network, reads_texture, self._device.markers.failure_count
        if not self._runner or key != self._runner_key:
            self._runner = None  # releases its textures before the next allocation
            self._runner_key = key
            self._runner = PixelRunner(self._device, network, reads_texture)
        return self._runner

    def _get_propagator(self, work: Workload, rows: int) -> Propagator | WorkgroupPropagator:
        device = self._device
        if workgroup_type := selection.select_workgroup_propagator(device, work):
            # Its buffers grow with the rows, and its kernels do not change.
            capacity = 1 << max(rows - 1, 0).bit_length()
            return self._get_cached(
                (workgroup_type, work, capacity), lambda: workgroup_type(device, work, capacity)
            )
        fragment_type = selection.select_propagator(device, work, rows)
        return self._get_cached((fragment_type, work), lambda: fragment_type(device, work))

    def _get_cached(
        self, key: Hashable, create_propagator: Callable[[], Propagator | WorkgroupPropagator]
    ) -> Propagator | WorkgroupPropagator:
        if key not in self._propagators:
            if len(self._propagators) >= _MAX_CACHED_PROPAGATORS:
                self._propagators.pop(next(iter(self._propagators)))
            self._propagators[key] = create_propagator()
        return self._propagators[key]
