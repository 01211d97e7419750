"""Selects how a workgroup divides a task of the tiled plan, by the cost model in `costs`."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import prod

from ...compiler.ops import Op, OpList
from ...compiler.workgroup.sums import Sum
from ...compiler.workgroup.tiles import (
    Extents,
    Task,
    TileKernel,
    Tiling,
    build_tile_kernels,
    get_extents,
)
from ...counting import ceil_div, round_up
from ...gpu.profile import WorkgroupProfile
from . import costs

_PRODUCT_ITEMS = (1, 1), (2, 1), (2, 2), (4, 1), (4, 2)
_GRADIENT_ITEMS = (1, 1), (2, 1), (1, 2), (2, 2), (1, 4)
_STAGED_VEC4S = 4, 8  # for each invocation, which has all its loads in flight at once
_INDEX_REGISTERS = 16  # beyond those of a kernel on rows
_FACTORS = 1, 2, 4, 8, 16


@lru_cache(maxsize=256)
def select_tile_kernels(
    profile: WorkgroupProfile, ops: OpList, example_count: int
) -> tuple[TileKernel, ...]:
    def select_tiling(op: Op, total: Sum | None) -> Tiling:
        extents = get_extents(op, example_count)
        if not (total and total.is_staged):
            return _select_unstaged_tiling(profile, total, extents)
        return min(
            dict.fromkeys(generate_candidates(profile, total, extents)),
            key=lambda tiling: estimate_cycles(
                profile, Task(op, None, total, tiling), example_count
            ),
        )

    return build_tile_kernels(ops, profile.invocation_count, select_tiling)


def _select_unstaged_tiling(
    profile: WorkgroupProfile, total: Sum | None, extents: Extents
) -> Tiling:
    """An invocation for each total, or several where the sums are long and few."""
    across_n, split_count = min(extents.n, profile.invocation_count), 1
    if total and not total.has_merge:
        spare = profile.multiprocessor_count * profile.invocation_count // (extents.m * extents.n)
        split_count = max(1, min(spare, extents.s // 16, profile.invocation_count // across_n))
    return Tiling(
        (profile.invocation_count // (across_n * split_count), across_n), split_count=split_count
    )


def generate_candidates(
    profile: WorkgroupProfile, total: Sum, extents: Extents
) -> Iterator[Tiling]:
    invocation_count = profile.invocation_count
    item_sizes = _GRADIENT_ITEMS if total.is_weight_gradient else _PRODUCT_ITEMS
    for (item_m, item_n), max_n, max_splits in product(item_sizes, _FACTORS, _FACTORS):
        if max_n * max_splits > invocation_count:
            continue
        across_n = _balance(ceil_div(extents.n, item_n), max_n)
        across_m = _balance(
            ceil_div(extents.m, item_m), invocation_count // (across_n * max_splits)
        )
        split_count = min(invocation_count // (across_m * across_n), max_splits, extents.s)
        is_long = extents.s >= 8 * split_count and item_m * item_n < 2 * profile.unroll_factor
        unroll_factor = min(2, profile.unroll_factor) if is_long else 1
        base = Tiling((across_m, across_n), (item_m, item_n), split_count, 1, unroll_factor)
        stride, vec4s_each = split_count * unroll_factor, base.get_load_offsets(total)[-1]
        for staged_vec4s in _STAGED_VEC4S:
            capacity = min(staged_vec4s * invocation_count, profile.shared_vec4s) // vec4s_each
            if capacity < stride:
                continue
            chunk_size = round_up(_balance(extents.s, capacity // stride * stride), stride)
            for prefetches in (False, True)[: 1 + (chunk_size < extents.s)]:
                tiling = base._replace(chunk_size=chunk_size, prefetches=prefetches)
                has_memory = tiling.count_workspace(total) <= profile.shared_vec4s
                if (
                    has_memory
                    and _count_registers(profile, total, tiling)
                    <= profile.registers - _INDEX_REGISTERS
                ):
                    yield tiling


def _count_registers(profile: WorkgroupProfile, total: Sum, tiling: Tiling) -> int:
    item_m, item_n = tiling.item_size
    staged = 0
    for load in total.loads:
        element_count = tiling.chunk_size * tiling.tile_size[load.axis == "n"]
        # Each element also keeps its address.
        staged += (4 * load.vec4_count + 2) * ceil_div(element_count, profile.invocation_count)
    if total.is_weight_gradient:
        return 16 * item_m * item_n + 4 * (item_m + item_n) + staged * tiling.prefetches
    return costs.count_product_registers(item_m, item_n) + staged * tiling.prefetches


def _balance(count: int, limit: int) -> int:
    """The size of the fewest equal parts of `count` that do not exceed `limit`."""
    return ceil_div(count, ceil_div(count, limit))


def count_partitions(profile: WorkgroupProfile, task: Task, example_count: int) -> int:
    """The workgroups that share the rows of one tile of a weight gradient."""
    if task.op.macro != "weight_gradient":
        return 1
    chunk_count = ceil_div(get_extents(task.op, example_count).s, task.tiling.chunk_size)
    spare = 2 * profile.multiprocessor_count // task.count_tiles(example_count)
    max_chunks = profile.loop_budget // _count_chunk_loops(task.tiling)
    return ceil_div(chunk_count, min(ceil_div(chunk_count, max(spare, 1)), max_chunks))


def count_loops(profile: WorkgroupProfile, task: Task, example_count: int) -> int:
    """The loop iterations of one invocation."""
    tiling, term_count = task.tiling, get_extents(task.op, example_count).s
    if not tiling.chunk_size:
        return ceil_div(term_count, tiling.split_count)
    partition_size = tiling.chunk_size * count_partitions(profile, task, example_count)
    return ceil_div(term_count, partition_size) * _count_chunk_loops(tiling)


def _count_chunk_loops(tiling: Tiling) -> int:
    return tiling.chunk_size // (tiling.split_count * tiling.unroll_factor) + 2


def estimate_cycles(profile: WorkgroupProfile, task: Task, example_count: int) -> float:
    tiling, total, extents = task.tiling, task.sum, get_extents(task.op, example_count)
    partition_count = count_partitions(profile, task, example_count)
    block_count, active_count = (
        prod(tiling.item_size),
        prod(tiling.invocations) * tiling.split_count,
    )
    busy = costs.estimate_busy_cycles(active_count, 3 * costs.OP_SLOTS * block_count)
    latency = 2 * costs.MEMORY_LATENCY + costs.SHARED_LATENCY * (tiling.split_count - 1) / 2
    if total and tiling.chunk_size:
        occupancy = costs.estimate_occupancy(
            profile.invocation_count,
            tiling.count_workspace(total),
            _count_registers(profile, total, tiling),
        )
        chunk_count = ceil_div(extents.s, tiling.chunk_size * partition_count)
        chunk = _estimate_chunk(profile, total, tiling, active_count)
        busy, latency = busy + chunk_count * chunk.busy, latency + chunk_count * chunk.latency
    else:
        occupancy, term_count = 4, extents.s / tiling.split_count
        busy += costs.estimate_busy_cycles(active_count, costs.STAGING_SLOTS * term_count)
        latency += term_count * costs.CACHE_LATENCY
    workgroup_count = task.count_tiles(example_count) * partition_count
    workgroups_each = ceil_div(workgroup_count, profile.multiprocessor_count)
    wave_count = ceil_div(workgroups_each, occupancy)
    cycles = wave_count * costs.Cycles(busy, latency).run_together(workgroups_each / wave_count)
    if task.op.macro == "weight_gradient":
        written_texels = 4 * extents.m * extents.n * partition_count
        cycles += costs.PARTIAL_CYCLES * written_texels / profile.multiprocessor_count
    return cycles


def _estimate_chunk(
    profile: WorkgroupProfile, total: Sum, tiling: Tiling, active_count: int
) -> costs.Cycles:
    block_count, term_count = prod(tiling.item_size), tiling.chunk_size // tiling.split_count
    load_count = sum(load.vec4_count * tiling.item_size[load.axis == "n"] for load in total.loads)
    staged_count = tiling.get_load_offsets(total)[-1]
    slots = term_count * costs.count_term_slots(block_count, load_count)
    busy = costs.estimate_busy_cycles(active_count, slots)
    busy += costs.estimate_busy_cycles(staged_count, costs.STAGING_SLOTS)
    own_slots = term_count * (16 * block_count + load_count)
    own_slots += costs.STAGING_SLOTS * staged_count // profile.invocation_count
    latency = costs.ISSUE_INTERVAL * own_slots + 2 * costs.BARRIER_LATENCY
    latency += term_count / tiling.unroll_factor * costs.SHARED_LATENCY
    return costs.Cycles(busy, latency + costs.MEMORY_LATENCY * (not tiling.prefetches))
