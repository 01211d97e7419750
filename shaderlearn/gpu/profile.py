"""A device's limits and cost model, as data. Plans and inference read nothing else of a device.

The costs are constants, not measurements at run time, so the same seed always gives the same
weights. The software values were measured on llvmpipe. On hardware, `registers` is what Mesa's
Intel, AMD and nouveau compilers allocate without spilling, and the times are estimates.
"""

import math
from dataclasses import dataclass, replace

from ..compiler.tiles import TileStyle
from ..counting import ceil_div

#: Loop iterations that one invocation may run. Mesa 22 silently exits all loops after 65,535.
LOOP_BUDGET = 16_384
#: The minimums that OpenGL 3.3 guarantees.
MAX_ATTACHMENTS, MAX_SAMPLERS, MAX_ARRAY_LAYERS = 8, 16, 256
#: Along one axis of a dispatch, as OpenGL 4.3 guarantees.
MAX_WORKGROUPS = 65_535


@dataclass(frozen=True, kw_only=True)
class WorkgroupProfile:
    """What the workgroup plans need to know. The defaults are OpenGL 4.3's minimum limits."""

    shared_vec4s: int = 2047  # one more is left for scalars
    max_buffer_bytes: int = 1 << 27
    #: Only NVIDIA's driver reports it. The default suits the GPU of a laptop.
    multiprocessor_count: int = 16
    invocation_count: int = 256  # of a typical workgroup: a power of two, from 32
    max_invocation_count: int = 256  # AMD's compiler spills in larger workgroups
    registers: int = 104  # floats of totals and loads that one invocation may keep live
    #: Whether to stop the compiler from moving index arithmetic out of loops, into registers.
    recomputes_indices: bool = False
    unroll_factor: int = 2  # terms in one iteration of a loop
    launch_seconds: float = 3e-6  # for a dispatch that depends on the previous one
    loop_budget: int = LOOP_BUDGET


@dataclass(frozen=True, kw_only=True)
class DeviceProfile:
    """The defaults describe a GPU with OpenGL 4."""

    # Limits.
    max_texture_size: int = 1024  # a power of two
    loop_budget: int = LOOP_BUDGET
    has_quad_sums: bool = False  # whether the fragments of a 2x2 quad can exchange values
    workgroup: WorkgroupProfile | None = None  # None rules out the workgroup plans
    registers: float = 112  # floats that one invocation may keep live
    max_rotated_groups: int = 16  # vec4s of the widest value in registers, with fetched weights
    max_activation_floats: int = 1 << 24  # of one micro-batch

    # Costs.
    launch_seconds: float = 20e-6  # for a draw that depends on the previous one
    multiply_add_seconds: float = 2e-9  # in one invocation's straight-line code
    fetch_seconds: float = 20e-9  # for one texel in one invocation
    lane_count: int = 2048  # invocations that run concurrently
    saturating_fragments: int = 32768  # invocations that keep the device busy

    # Layout.
    tiles: TileStyle = TileStyle(  # noqa: RUF009
        48, example_count=7, run_length=8, max_unroll_factor=3, pixels_in_flight=2
    )
    min_buffer_width: int = 32
    #: The width of buffers that hold image tiles. A narrow one is accessed in memory order.
    image_buffer_width: int | None = None
    #: Whether a fetch costs more than a draw's idle lanes, which favours tiles over fused rows.
    is_fetch_bound: bool = False
    #: Whether large draws split their sums within quads. That needs targets 4 texels wide.
    uses_quad_splitting: bool = False
    #: The most rows that the reduced plan's loop takes in one iteration, for a tiny network.
    max_row_unroll_factor: int = 1
    #: Whether large image predictions compile the weights into the shader.
    uses_literal_weights: bool = False

    @property
    def capacity(self) -> int:
        """The maximum number of texels in a buffer."""
        return self.max_texture_size * (self.max_texture_size - 1)

    def count_waves(self, invocation_count: int) -> int:
        return ceil_div(invocation_count, self.lane_count)


HARDWARE = DeviceProfile()
#: On nouveau's OpenGL 3.3 cards, the compiler fails or hangs on shaders that spill heavily.
LEGACY_HARDWARE = DeviceProfile(
    registers=80,
    max_rotated_groups=6,
    tiles=HARDWARE.tiles._replace(example_count=4, run_length=4, max_unroll_factor=1),
)
SOFTWARE = DeviceProfile(
    registers=math.inf,  # a CPU spills to its cache at little cost
    max_activation_floats=1 << 21,
    launch_seconds=65e-6,
    multiply_add_seconds=0.7e-9,
    fetch_seconds=12e-9,
    lane_count=16,
    saturating_fragments=1024,
    tiles=HARDWARE.tiles._replace(
        max_sum_terms=LOOP_BUDGET // 4,
        max_unroll_factor=9,
        pixels_in_flight=16,
    ),
    min_buffer_width=4,
    image_buffer_width=4,
    is_fetch_bound=True,
    uses_quad_splitting=True,
    max_row_unroll_factor=16,
    uses_literal_weights=True,
)


def select_profile(is_software: bool, version_code: int, max_texture_size: int) -> DeviceProfile:
    hardware = HARDWARE if version_code >= 400 else LEGACY_HARDWARE
    return replace(SOFTWARE if is_software else hardware, max_texture_size=max_texture_size)
