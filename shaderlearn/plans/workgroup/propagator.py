"""Takes micro-batches through a network with workgroup kernels: forwards, and in training back."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...counting import ceil_div
from ...gpu import MAX_WORKGROUPS, Device, Kernel, Storage, WorkgroupProfile
from ..dataset import DeviceDataset
from ..parameters import Parameters
from ..plan import Workload, split_batch

type Inputs = dict[str, Any]

# Keeps one dispatch below the GPU watchdog timeout, on the slowest integrated GPUs too.
MAX_MULTIPLY_ADDS = 1 << 34
#: Kernels that predict or score are selected for this many rows or pixels, whatever their data, so
#: that a row's result does not depend on the rows beside it.
_NOMINAL_INFERENCE_ROWS = 16_384


class PartialGradients(NamedTuple):
    """Texel t of partition p is at `offset + p * len(texels) + t - texels.start`."""

    texels: range
    offset: int
    partition_count: int


class WorkgroupPropagator(ABC):
    """A micro-batch's `inputs` come from `split_batch`, with its number of rows."""

    #: The most rows that it takes at once.
    micro_batch_rows: int
    #: Where one replica's gradient is left, in the order of the texels.
    partial_gradients: list[PartialGradients]

    def __init__(self, device: Device, workload: Workload, max_rows: int) -> None:
        """It takes no more than `max_rows` at once."""
        self.device, self.workload, self.profile = device, workload, get_workgroup_profile(device)
        self.max_rows = max(1, min(max_rows, MAX_MULTIPLY_ADDS // workload.row_multiply_adds))

    @staticmethod
    @abstractmethod
    def is_supported(device: Device, workload: Workload, row_count: int) -> bool: ...

    @staticmethod
    @abstractmethod
    def estimate_seconds(device: Device, workload: Workload, row_count: int) -> float: ...

    @abstractmethod
    def count_partial_metrics(self, row_count: int) -> int:
        """Those of one replica, after a batch whose first micro-batch has `row_count` rows."""

    @abstractmethod
    def propagate(self, inputs: Inputs, count: int) -> None:
        """Leaves the partial sums, or the predictions, in `buffers`."""

    @property
    def replica_partial_count(self) -> int:
        texels, offset, partition_count = self.partial_gradients[-1]
        # A texel that holds only the cost follows the last layer's.
        return offset + partition_count * len(texels) + 1

    @cached_property
    def buffers(self) -> dict[str, Storage]:
        network, replica_count = self.workload.network, self.workload.replica_count
        sizes = {"Weights": 16 * replica_count * (network.texels - network.sparse_texels)}
        if self.workload.purpose == "predict":
            sizes["Predictions"] = 4 * self.micro_batch_rows * int(np.prod(network.output_shape))
        else:
            metrics_count = self.count_partial_metrics(self.micro_batch_rows)
            sizes["PartialMetrics"] = 8 * replica_count * metrics_count
        if self.workload.purpose == "train":
            sizes["PartialGradients"] = 16 * replica_count * self.replica_partial_count
        return {name: Storage(self.device, size) for name, size in sizes.items()}

    def copy_weights(self, inputs: Inputs) -> None:
        """From the parameter texture to the buffer that `propagate` reads."""
        network = self.workload.network
        workgroup_count = count_strided_workgroups(
            self.profile, network.texels - network.sparse_texels
        )
        get_fixed_kernel(self.device, "copy_weights").dispatch(
            (workgroup_count, self.workload.replica_count),
            inputs | self.buffers | {"first_dense_texel": network.sparse_texels},
        )

    def split_batch(
        self, parameters: Parameters, dataset: DeviceDataset, start: int, count: int
    ) -> Iterator[tuple[Inputs, int]]:
        return split_batch(parameters, dataset, start, count, self.micro_batch_rows)

    def predict(self, inputs: Inputs, count: int) -> np.ndarray:
        if inputs["offset"] == 0:
            self.copy_weights(inputs)
        self.propagate(inputs, count)
        return self.buffers["Predictions"].read(count, *self.workload.network.output_shape)

    def score(self, parameters: Parameters, dataset: DeviceDataset) -> np.ndarray:
        """Each replica's (loss, accuracy) over all rows."""
        self.copy_weights(parameters.get_inputs())
        for inputs, count in self.split_batch(parameters, dataset, 0, dataset.row_count):
            self.propagate(inputs, count)
        count = self.count_partial_metrics(
            min(self.micro_batch_rows, dataset.window_rows, dataset.row_count)
        )
        partial_metrics = self.buffers["PartialMetrics"].read(self.workload.replica_count, count, 2)
        return partial_metrics.sum(axis=1, dtype=np.float64).astype(np.float32)

    def _get_template_values(self) -> dict[str, Hashable]:
        return {
            "network": self.workload.network,
            "layout": self.workload.layout,
            "ops": self.workload.ops,
        }


def get_workgroup_profile(device: Device) -> WorkgroupProfile:
    assert device.profile.workgroup
    return device.profile.workgroup


def get_nominal_rows(workload: Workload, row_count: int) -> int:
    """The batch size that tiles are selected for. It changes rarely while a full batch grows."""
    if workload.purpose != "train":
        pixel_count = int(np.prod(workload.network.input_shape[:-1]))
        return ceil_div(_NOMINAL_INFERENCE_ROWS, pixel_count)
    if workload.max_batch_size:
        return workload.max_batch_size
    # Each size serves row counts from a quarter of it to eight times it.
    nominal_rows = 4 if workload.network.takes_images else 128
    while row_count > 8 * nominal_rows:
        nominal_rows *= 32
    return nominal_rows


def get_fixed_kernel(device: Device, body: str, **values: Hashable) -> Kernel:
    """One that is not generated for a network's shapes."""
    invocation_count = get_workgroup_profile(device).invocation_count
    return device.get_kernel(body, invocation_count, invocation_count, **values)


def count_strided_workgroups(profile: WorkgroupProfile, item_count: int) -> int:
    """For a kernel whose invocations loop over any items that remain."""
    return min(max(ceil_div(item_count, profile.invocation_count), 1), MAX_WORKGROUPS)
