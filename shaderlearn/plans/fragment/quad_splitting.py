"""For software renderers: when a large draw splits its sums among the fragments of each quad.

There a fetch costs more than arithmetic, and a quad that shares its operands fetches half as much.
See shaders/passes/quad_sums.glsl.
"""

from ...compiler.ops import Op
from ...gpu import Device
from ..plan import Workload

QUAD_SIZE = 4
#: In a target this wide, every 8 consecutive fragments form two complete quads.
QUAD_TARGET_WIDTH = 4
QUAD_PAIR_SIZE = 2 * QUAD_SIZE

_MAX_PADDING_RATIO = 1.3  # split products are about 1.6 times faster
_MIN_MULTIPLY_ADDS = 200_000  # fewer would not amortise compiling the longer shaders


def get_quad_capacity(device: Device) -> int:
    """The maximum number of fragments in a split draw: 0 on a GPU, which needs wide targets."""
    profile = device.profile
    is_enabled = profile.has_quad_sums and profile.uses_quad_splitting
    return QUAD_TARGET_WIDTH * (profile.max_texture_size - 1) * is_enabled


def is_split_profitable(workload: Workload, op: Op, fragment_count: int, padded_count: int) -> bool:
    """Whether a tiled product gains more than its padding and compilation cost."""
    cost = op.node.layer.count_multiply_adds(op.node.input_shape)
    is_large = (
        workload.max_batch_size is None or workload.max_batch_size * cost >= _MIN_MULTIPLY_ADDS
    )
    return is_large and padded_count <= _MAX_PADDING_RATIO * fragment_count
