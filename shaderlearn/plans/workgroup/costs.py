"""A model of one GPU multiprocessor, in clock cycles, by which tile sizes are selected.

It is computed and not timed, so the same seed always gives the same weights on one device. Its
constants are fitted to timings of several hundred tilings on an NVIDIA H200.
"""

import math
from typing import NamedTuple

from ...counting import ceil_div

CYCLE_SECONDS = 0.5e-9
#: The issue slots that loading a vec4 is worth, from shared memory and through the cache.
SHARED_LOAD_SLOTS, CACHED_LOAD_SLOTS = 14, 21
#: The same for copying one to shared memory, with its index arithmetic, and for a pointwise op.
STAGING_SLOTS, OP_SLOTS = 90, 50
SHARED_LATENCY, CACHE_LATENCY, MEMORY_LATENCY, BARRIER_LATENCY = 55, 450, 1200, 40
#: The cycles from one instruction of a subgroup to its next.
ISSUE_INTERVAL = 1.5
#: For a partial gradient texel, which is written and then summed.
PARTIAL_CYCLES = 14

_SUBGROUP_SIZE, _SCHEDULER_COUNT = 32, 4
# OpenGL gets 64 KB of a multiprocessor's shared memory, on Intel's and AMD's GPUs too.
_MULTIPROCESSOR_VEC4S, _MULTIPROCESSOR_REGISTERS, _MAX_OCCUPANCY = 4096, 65_536, 16
_INDEX_REGISTERS = 32


class Cycles(NamedTuple):
    busy: float  # in which the multiprocessor issues one workgroup's instructions
    latency: float  # from start to end, if it never had to wait to issue

    def run_together(self, workgroup_count: float) -> float:
        """The time for workgroups that share a multiprocessor, each hiding the others' waits."""
        return math.hypot(workgroup_count * self.busy, self.latency)


def count_term_slots(block_count: int, shared_loads: int, cached_loads: int = 0) -> float:
    """The issue slots of one term: multiply-adds of 4 x 4 blocks, and loads of vec4s."""
    load_slots = SHARED_LOAD_SLOTS * shared_loads + CACHED_LOAD_SLOTS * cached_loads
    return math.hypot(16 * block_count + shared_loads + cached_loads, load_slots)


def estimate_busy_cycles(invocation_count: int, slot_count: float) -> float:
    return ceil_div(invocation_count, _SUBGROUP_SIZE) * slot_count / _SCHEDULER_COUNT


def estimate_occupancy(invocation_count: int, shared_vec4s: int, registers: int) -> int:
    """The workgroups that one multiprocessor runs at once."""
    by_registers = _MULTIPROCESSOR_REGISTERS // (invocation_count * (registers + _INDEX_REGISTERS))
    return max(1, min(by_registers, _MULTIPROCESSOR_VEC4S // shared_vec4s, _MAX_OCCUPANCY))


def count_product_registers(rows: int, groups: int) -> int:
    """The floats of an item's totals and loads."""
    return 4 * rows * groups + 4 * rows + 16 * groups
