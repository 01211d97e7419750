"""For software renderers: where the resident plan's draws lie in its staging buffer.

The buffer is narrow, so that neighbouring fragments share a SIMD group. A tiled rasteriser gives
each band of 64 rows to one core, so each draw straddles a band boundary to use two cores.
"""

from ...counting import round_up
from ...gpu import DeviceProfile
from .quad_splitting import QUAD_PAIR_SIZE, QUAD_TARGET_WIDTH

_BAND_TEXELS = 64 * QUAD_TARGET_WIDTH
_MAX_BOUNDARIES = 16


def get_staging_offset(boundary_index: int, leading_fragments: int) -> int:
    """The first texel of a draw that has about `leading_fragments` before that band boundary."""
    leading_texels = round_up(min(leading_fragments, _BAND_TEXELS // 2), QUAD_PAIR_SIZE)
    return (1 + boundary_index) * _BAND_TEXELS - leading_texels


def get_staging_capacity(profile: DeviceProfile) -> int:
    """The maximum number of fragments in a draw at the first boundary."""
    return profile.max_texture_size * QUAD_TARGET_WIDTH - 2 * _BAND_TEXELS


def count_boundaries(profile: DeviceProfile) -> int:
    return min(_MAX_BOUNDARIES, get_staging_capacity(profile) // _BAND_TEXELS)
