"""Trains a grid in the workgroup plans: scatters its gradient with integer atomics, and updates it.

The small levels are swept. The large ones are visited only where the batch's rows are, so that a
step costs by the batch. See "Grids" in docs/architecture.md.
"""

from typing import NamedTuple

from ...compiler.ops import build_ops
from ...compiler.workgroup.rows import SharedRows
from ...compiler.workgroup.stages import StageAccessors
from ...counting import ceil_div
from ...formulas.optimizers import OptimizerVariant
from ...gpu import Device, Storage, Table, WorkgroupProfile
from ...layers import Grid
from ...layers.network import Network
from ..plan import Workload
from . import costs
from .propagator import Inputs, count_strided_workgroups, get_fixed_kernel, get_workgroup_profile

#: Visiting a texel costs about as much as sweeping over this many.
VISIT_TEXELS = 8
_MAX_SQUARE_WORKGROUPS = 1024


class _Sizes(NamedTuple):
    swept_levels: int
    swept_texels: int
    visit_count: int
    level_term_count: int  # atomic additions
    buffer_bytes: dict[str, int]


def _get_grid(network: Network) -> Grid:
    grid = network.trained_nodes[0].layer
    assert isinstance(grid, Grid)
    return grid


def _compute_sizes(network: Network, batch: int, sweeps_all: bool) -> _Sizes:
    grid, corner_count = _get_grid(network), batch << network.inputs
    entries, texel_count = grid.count_entries(network.inputs), network.sparse_texels
    swept_levels = sum(sweeps_all or count <= VISIT_TEXELS * corner_count for count in entries)
    swept_texels = grid.get_level_offsets(network.inputs)[swept_levels]
    visit_count = (grid.levels - swept_levels) * corner_count * grid.entry_texels
    buffer_bytes = {
        "Lookups": 16 * batch * (1 + ceil_div(grid.levels * grid.features, 4)),
        "Peaks": 8,
        "Sums": 3 * 4 * sum(entries) * grid.features,
        "Claims": 4 * (texel_count - swept_texels),
        "Visits": 4 * visit_count,
    }
    term_count = corner_count * grid.features
    return _Sizes(swept_levels, swept_texels, visit_count, term_count, buffer_bytes)


class GridUpdate:
    """A step calls `scatter`, then `update`. They need `reset` first, unless they ran last."""

    def __init__(
        self, device: Device, network: Network, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        # Clipping needs the norm of the whole gradient before any update.
        self._sizes = sizes = _compute_sizes(network, batch, sweeps_all=optimizer_variant.clips)
        self._profile = get_workgroup_profile(device)
        self.buffers = {name: Storage(device, size) for name, size in sizes.buffer_bytes.items()}
        self._inputs = self.buffers | sizes._asdict()
        self._level_count, self._texel_count = _get_grid(network).levels, network.sparse_texels
        ops = build_ops(network, "train")
        accessors = StageAccessors(ops.weight_gradients[0], SharedRows({}))
        bodies = "reset", "scatter", "update", *["square"] * optimizer_variant.clips
        self._kernels = {
            body: get_fixed_kernel(
                device,
                f"grid/{body}",
                accessors=accessors,
                definitions=ops.definitions,
                optimizer_variant=optimizer_variant,
            )
            for body in bodies
        }
        self.square_count = min(
            count_strided_workgroups(self._profile, self._texel_count), _MAX_SQUARE_WORKGROUPS
        )

    @staticmethod
    def is_supported(profile: WorkgroupProfile, workload: Workload, batch: int) -> bool:
        sizes = _compute_sizes(workload.network, batch, sweeps_all=False)
        return max(sizes.level_term_count, *sizes.buffer_bytes.values()) <= profile.max_buffer_bytes

    @staticmethod
    def estimate_seconds(profile: WorkgroupProfile, workload: Workload, batch: int) -> float:
        sizes = _compute_sizes(workload.network, batch, sweeps_all=False)
        cycles = sizes.level_term_count * _get_grid(workload.network).levels
        cycles += 8 * (sizes.swept_texels + VISIT_TEXELS * sizes.visit_count)
        return (
            2 * profile.launch_seconds + cycles * costs.CYCLE_SECONDS / profile.multiprocessor_count
        )

    @property
    def has_visited_levels(self) -> bool:
        """Each step must then write the other side of the ping-pong pair."""
        return self._sizes.visit_count > 0

    def reset(self, inputs: Inputs, target: Table) -> None:
        workgroup_count = count_strided_workgroups(self._profile, self._texel_count)
        self._kernels["reset"].dispatch((workgroup_count, 1), inputs | self._inputs, target=target)

    def scatter(self, inputs: Inputs, target: Table) -> None:
        counts = (
            count_strided_workgroups(self._profile, self._sizes.level_term_count),
            self._level_count,
        )
        self._kernels["scatter"].dispatch(counts, inputs | self._inputs, target=target)

    def square(self, inputs: Inputs) -> None:
        self._kernels["square"].dispatch((self.square_count, 1), inputs | self._inputs)

    def update(self, inputs: Inputs, target: Table) -> None:
        workgroup_count = count_strided_workgroups(
            self._profile, self._sizes.swept_texels + self._sizes.visit_count
        )
        self._kernels["update"].dispatch((workgroup_count, 1), inputs | self._inputs, target=target)
