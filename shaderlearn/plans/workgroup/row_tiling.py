"""Selects how a workgroup divides a tile of rows, by the cost model in `costs`."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ...compiler.ops import OpList
from ...compiler.workgroup.rows import RowKernel, RowTiling
from ...counting import ceil_div
from ...gpu.profile import WorkgroupProfile
from ...layers.network import Network
from . import costs

_MAX_OPS = 64  # each adds to the compile time
_MAX_RESIDENT_TEXELS = 2  # of one invocation, with their moments in registers
_MAX_SPLITS = 32
_MIN_REGISTERS = 104  # which hold the gradient of three layers of 64
_WORKGROUP_REGISTERS = 96 * 512
_INVOCATION_COUNTS = 32, 64, 128, 192, 256, 320, 512
# The (rows, groups) of a product's item, and the groups of a weight gradient's.
_SMALL_ITEMS = ((1, 1), 1), ((2, 1), 1)
_LARGE_ITEMS = *_SMALL_ITEMS, ((2, 1), 2), ((4, 1), 1), ((4, 1), 2), ((4, 2), 2)


class RowChoice(NamedTuple):
    kernel: RowKernel
    seconds: float  # of one step, without launches


@lru_cache(maxsize=256)
def select_row_kernel(
    profile: WorkgroupProfile, network: Network, ops: OpList, row_count: int, is_resident: bool
) -> RowChoice | None:
    """The quickest kernel that fits the shared memory and the registers, if there is one."""
    if network.takes_images or len(ops.chain) > _MAX_OPS:
        return None
    choices = [
        RowChoice(kernel, estimate_seconds(profile, kernel, row_count, is_resident))
        for kernel in generate_candidates(profile, network, ops, row_count, is_resident)
    ]

    def get_rank(choice: RowChoice) -> tuple[int, int, float]:
        """More registers than the profile's, or a very large workgroup, are a last resort."""
        return (
            max(_count_registers(choice.kernel), profile.registers),
            max(choice.kernel.tiling.invocation_count, 2 * profile.invocation_count),
            choice.seconds,
        )

    return min(choices, key=get_rank, default=None)


def generate_candidates(
    profile: WorkgroupProfile, network: Network, ops: OpList, row_count: int, is_resident: bool
) -> Iterator[RowKernel]:
    tile_sizes = [rows for rows in (1, 2, 4, 8, 16, 32, 64, 128) if rows < 2 * row_count]
    is_large = row_count >= 16 * profile.multiprocessor_count
    item_options = _LARGE_ITEMS if is_large else _SMALL_ITEMS
    for invocation_count, tile_rows, (item_size, block_groups) in product(
        _INVOCATION_COUNTS, tile_sizes[-6:], item_options
    ):
        tiling = RowTiling(invocation_count, tile_rows, item_size, block_groups)
        item_count = RowKernel(network, ops, tiling).block_item_count
        spare = min(invocation_count // item_count, tile_rows // 2) if item_count else 1
        max_splits = 1 << max(min(spare, _MAX_SPLITS), 1).bit_length() - 1
        # The layout with the fewest waits, and the one that leaves room for more workgroups.
        for is_roomy, split_count in product((True, False), sorted({max_splits, 1})):
            layout = tiling._replace(
                split_count=split_count,
                has_shared_weights=is_roomy or is_resident,
                defers_gradients=is_roomy,
            )
            kernel = RowKernel(network, ops, layout)
            # An unrolled loop also holds the next term's weights.
            if _count_registers(kernel) + 16 * item_size[1] <= profile.registers:
                kernel = RowKernel(
                    network, ops, layout._replace(unroll_factor=profile.unroll_factor)
                )
            if _can_run(profile, kernel, is_resident):
                yield kernel


def _count_registers(kernel: RowKernel) -> int:
    tiling = kernel.tiling
    item_registers = costs.count_product_registers(*tiling.max_item_size)
    return 16 * kernel.slot_count * tiling.max_block_groups + item_registers


def _can_run(profile: WorkgroupProfile, kernel: RowKernel, is_resident: bool) -> bool:
    invocation_count = kernel.tiling.invocation_count
    owned_texels = ceil_div(kernel.dense_texel_count, invocation_count) * is_resident
    registers = _count_registers(kernel) + 12 * owned_texels
    return (
        invocation_count <= profile.max_invocation_count
        and owned_texels <= _MAX_RESIDENT_TEXELS
        and registers
        <= min(max(profile.registers, _MIN_REGISTERS), _WORKGROUP_REGISTERS // invocation_count)
        and kernel.count_workspace(is_resident) <= profile.shared_vec4s
        and kernel.tile_loop_count <= profile.loop_budget // 4
    )


def count_workgroups(profile: WorkgroupProfile, kernel: RowKernel, row_count: int) -> int:
    """Enough to occupy the device. More would only add partial gradients to write and to sum."""
    tiling = kernel.tiling
    occupancy = costs.estimate_occupancy(
        tiling.invocation_count, kernel.count_workspace(False), _count_registers(kernel)
    )
    tile_count = ceil_div(row_count, tiling.tile_rows)
    tiles_each = ceil_div(tile_count, occupancy * profile.multiprocessor_count)
    return ceil_div(tile_count, min(tiles_each, count_max_tiles(profile, kernel)))


def count_max_tiles(profile: WorkgroupProfile, kernel: RowKernel) -> int:
    """That one workgroup may take in a dispatch."""
    return profile.loop_budget // kernel.tile_loop_count


def estimate_seconds(
    profile: WorkgroupProfile, kernel: RowKernel, row_count: int, is_resident: bool
) -> float:
    tiling, phases = kernel.tiling, list(_estimate_phases(kernel, is_resident))
    tile_count = ceil_div(row_count, tiling.tile_rows)
    if is_resident:
        owned_texels = ceil_div(kernel.dense_texel_count, tiling.invocation_count)
        cycles = tile_count * sum(phase.run_together(1) for phase in phases)
        cycles += owned_texels * (8 + tiling.split_count) * costs.SHARED_LATENCY / 2
        return cycles * costs.CYCLE_SECONDS
    workgroup_count = count_workgroups(profile, kernel, row_count)
    occupancy = ceil_div(workgroup_count, profile.multiprocessor_count)
    cycles = ceil_div(tile_count, workgroup_count) * sum(
        phase.run_together(occupancy) for phase in phases
    )
    # Each invocation copies its part of the weights, and stores its part of the gradient.
    cycles += kernel.dense_texel_count / tiling.invocation_count * costs.CACHE_LATENCY
    written_texels = workgroup_count * kernel.dense_texel_count * bool(kernel.blocks)
    cycles += costs.PARTIAL_CYCLES * written_texels / profile.multiprocessor_count
    return (cycles + 2 * costs.MEMORY_LATENCY) * costs.CYCLE_SECONDS


def _estimate_phases(kernel: RowKernel, is_resident: bool) -> Iterator[costs.Cycles]:
    tiling = kernel.tiling
    data_latency = costs.CACHE_LATENCY if is_resident else costs.MEMORY_LATENCY
    for stage, gradients in kernel.phases:
        load_latency, cached_loads, extra_latency = costs.SHARED_LATENCY, 0, 0.0
        if stage:
            rows, groups = kernel.get_item_size(stage)
            item_count, term_count = kernel.count_items(stage), stage.head.term_count
            block_count, load_count = rows * groups, rows + 4 * groups
            extra_slots = costs.OP_SLOTS * len(stage.ops) * block_count
            if stage.head.node.layer.is_sparse:
                load_latency, cached_loads = costs.MEMORY_LATENCY, 4
            elif not tiling.has_shared_weights:
                load_latency, cached_loads = costs.CACHE_LATENCY, 4 * groups
            if stage.has_loss or stage.head.macro == "input":
                extra_latency = data_latency
        else:
            block_count, term_count = (
                tiling.max_block_groups,
                tiling.tile_rows // tiling.split_count,
            )
            item_count = sum(len(kernel.blocks[op].items) for op in gradients)
            load_count, extra_slots = 1 + block_count, 0
        slots = term_count * costs.count_term_slots(
            block_count, load_count - cached_loads, cached_loads
        )
        latency = ceil_div(term_count, tiling.unroll_factor) * load_latency + extra_latency
        latency += costs.ISSUE_INTERVAL * (
            term_count * (16 * block_count + load_count) + extra_slots
        )
        yield costs.Cycles(
            costs.estimate_busy_cycles(item_count, slots + extra_slots)
            + tiling.invocation_count / 32,
            ceil_div(item_count, tiling.invocation_count) * latency + costs.BARRIER_LATENCY,
        )
