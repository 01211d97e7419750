"""The end of a step: sums the partial gradients, clips them and applies the optimizer."""

from collections.abc import Iterator

import numpy as np

from ...formulas.optimizers import OptimizerVariant
from ...gpu import Storage, Table
from ..texel_info import create_texel_info
from .grid import GridUpdate
from .propagator import Inputs, WorkgroupPropagator, get_fixed_kernel

_MAX_SPLIT_SHIFT = 5  # a workgroup then takes 8 texels, which are one cache line
_MIN_SPLIT_TERMS = 4  # as many loads as an invocation has in flight


class DenseUpdate:
    """It also runs the update of a grid, since clipping joins the two."""

    def __init__(
        self,
        propagator: WorkgroupPropagator,
        optimizer_variant: OptimizerVariant,
        grid: GridUpdate | None,
    ) -> None:
        device, workload = propagator.device, propagator.workload
        self._device, self._optimizer_variant, self._grid = device, optimizer_variant, grid
        segments = np.array(list(_list_segments(propagator)), np.int32)
        self._workgroup_counts = len(segments), workload.replica_count
        square_count = len(segments) + (grid.square_count if grid else 0)
        self._inputs = propagator.buffers | {
            "Segments": Storage.from_array(device, segments),
            "Squares": Storage(device, 4 * workload.replica_count * square_count),
            "SquaredNorms": Storage(device, 4 * workload.replica_count),
            "texel_info": Table.from_texels(device, create_texel_info(workload.network)),
            "first_dense_texel": workload.network.sparse_texels,
            "replica_partials": propagator.replica_partial_count,
            "square_count": square_count,
            "first_square": len(segments),
        }

    def submit(self, inputs: Inputs, target: Table) -> None:
        device, grid, inputs = self._device, self._grid, inputs | self._inputs
        if grid:
            grid.scatter(inputs, target)
        if self._optimizer_variant.clips:
            get_fixed_kernel(device, "square").dispatch(self._workgroup_counts, inputs)
            if grid:
                grid.square(inputs)
            get_fixed_kernel(device, "norm").dispatch((1, self._workgroup_counts[1]), inputs)
        if grid:
            grid.update(inputs, target)
        kernel = get_fixed_kernel(device, "update", optimizer_variant=self._optimizer_variant)
        kernel.dispatch(self._workgroup_counts, inputs, target=target)


def _list_segments(propagator: WorkgroupPropagator) -> Iterator[tuple[int, ...]]:
    """See `Segment` in shaders/workgroup/gradient.glsl."""
    for partials in propagator.partial_gradients:
        texels, offset, partition_count = partials
        shift = min(((partition_count - 1) // _MIN_SPLIT_TERMS).bit_length(), _MAX_SPLIT_SHIFT)
        is_last = partials is propagator.partial_gradients[-1]
        end, width = (
            propagator.workload.network.texels if is_last else texels.stop,
            propagator.profile.invocation_count >> shift,
        )
        for first in range(texels.start, end, width):
            start = offset + first - texels.start
            yield first, min(first + width, end), start, len(texels), partition_count, shift
