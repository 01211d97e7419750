"""A material's texture filtering, which prevents aliasing under minification.

Training needs no change for it: fit the maps at full size, with (u, v) as the only inputs.

`name_filtered(uv, uv_dx, uv_dy, y)` takes the pixel's footprint, as `textureGrad` does:

- Up to one texel, it is the network at `uv`.
- Up to about three cells of the finest grid, it decodes the mean of four samples of the features.
  Decoding each is more accurate, but Intel's compiler spills the weights of a decoder in a loop.
- That blends into mipmaps, and beyond seven cells the network does not run. They are box-filtered
  copies of the decoded maps, from a quarter of the finest grid's resolution down to one texel.
  Features cannot be averaged that widely, because the decoder is not linear.

The mipmaps are computed on export, and stored in the grid's atlas. They add about
`finest ** 2 / 12` texels for every four outputs. Normals are averaged like the other maps, so
normalise them afterwards.

The outputs are the maps' channels in order, from 0 to 1 as the files hold them: albedo in sRGB,
and normals in OpenGL's convention.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..counting import ceil_div
from ..layers import Grid
from .description import ModelDescription

# Along one axis of the first mipmap.
_CELLS_PER_TEXEL = 4
_SAMPLES_PER_TEXEL = 8
_POINTS_PER_BATCH = 1 << 18


class Map(NamedTuple):
    role: str
    first_output: int
    channel_count: int


class Material(NamedTuple):
    """shaders/export/grid/material.glsl renders it."""

    maps: tuple[Map, ...]
    size: tuple[float, float]
    is_tileable: bool
    mipmap_resolutions: tuple[int, ...]
    group_count: int  # of four outputs

    def get_mipmap_offset(self, level: int) -> int:
        return self.group_count * sum(length**2 for length in self.mipmap_resolutions[:level])

    @property
    def pixel_count(self) -> int:
        return self.get_mipmap_offset(len(self.mipmap_resolutions))

    def format_scalar(self, role: str) -> str | None:
        """The first map with that role, if there is one, as GLSL that reads the outputs `y`."""
        channels = self._format_channels(role)
        return channels[0] if channels else None

    def format_colour(self, role: str) -> str | None:
        channels = self._format_channels(role)
        return f"vec3({', '.join(channels[: 3 if channels[2:] else 1])})" if channels else None

    def format_normal(self) -> str | None:
        """From 0 to 1. A map of two channels omits z."""
        channels = self._format_channels("normal")
        if len(channels) != 2:
            return self.format_colour("normal") if channels[2:] else None
        xy = f"vec2({', '.join(channels)})"
        return f"vec3({xy}, 0.5 + sqrt(max(0.25 - dot({xy} - 0.5, {xy} - 0.5), 0.0)))"

    def build_mipmaps(self, model: ModelDescription) -> np.ndarray:
        """As RGBA bytes: level after level, in rows from the top, `group_count` pixels a texel."""
        base = np.concatenate(list(_sample_base_mipmap(model, self.mipmap_resolutions[0])))
        base = np.pad(base, ((0, 0), (0, 0), (0, -base.shape[2] % 4)))
        levels = [
            _downsample_axis(_downsample_axis(base, resolution), resolution).reshape(-1, 4)
            for resolution in self.mipmap_resolutions
        ]
        return np.rint(255 * np.concatenate(levels)).astype(np.uint8)

    def _format_channels(self, role: str) -> list[str]:
        match = next((entry for entry in self.maps if entry.role == role), Map(role, 0, 0))
        return [f"y[{match.first_output + channel}]" for channel in range(match.channel_count)]


def read_material(model: ModelDescription) -> Material | None:
    """From `metadata["field"]`. None if the model is not a material."""
    field, network = model.metadata.get("field"), model.network
    grid = next((layer for layer in network.layers if isinstance(layer, Grid)), None)
    if not (grid and isinstance(field, dict) and field.get("kind") == "material"):
        return None
    error = ValueError("metadata['field'] is damaged, or belongs to another material")
    try:
        roles, channel_counts = zip(
            *((str(entry["role"]), entry["channels"]) for entry in field["maps"]), strict=True
        )
        width, height = field["size"]
    except KeyError, TypeError, ValueError:
        raise error from None
    counts = *channel_counts, width, height
    are_counts_valid = all(type(count) is int and 0 < count < 1 << 24 for count in counts)
    if not (are_counts_valid and (network.inputs, network.outputs) == (2, sum(channel_counts))):
        raise error
    first_outputs = accumulate(channel_counts, initial=0)
    return Material(
        maps=tuple(map(Map, roles, first_outputs, channel_counts, strict=False)),
        size=(float(width), float(height)),
        is_tileable=bool(field.get("tiles")),
        # A hashed grid may be far finer than the maps that it was trained on.
        mipmap_resolutions=get_mipmap_resolutions(min(grid.sides[-1], max(width, height))),
        group_count=ceil_div(network.outputs, 4),
    )


def get_mipmap_resolutions(finest: int) -> tuple[int, ...]:
    resolutions = [ceil_div(finest, _CELLS_PER_TEXEL)]
    while resolutions[-1] > 1:
        resolutions.append(ceil_div(resolutions[-1], 2))
    return tuple(resolutions)


def _sample_base_mipmap(model: ModelDescription, resolution: int) -> Iterator[np.ndarray]:
    """Yields the first mipmap in batches of rows."""
    samples = _SAMPLES_PER_TEXEL
    coordinates = ((np.arange(samples * resolution) + 0.5) / (samples * resolution)).astype("f4")
    batch_rows = samples * max(1, _POINTS_PER_BATCH // (samples**2 * resolution))
    for top in range(0, len(coordinates), batch_rows):
        points = np.dstack(np.meshgrid(coordinates, coordinates[top : top + batch_rows]))
        maps = model.predict(points.reshape(-1, 2)).clip(0, 1).astype(np.float32)
        yield maps.reshape(-1, samples, resolution, samples, maps.shape[1]).mean((1, 3))


def _downsample_axis(texels: np.ndarray, length: int) -> np.ndarray:
    """Box-filters axis 0 to `length`, weighting partly covered texels, and swaps axes 0 and 1."""
    edges = np.linspace(0, len(texels), length + 1)
    indices = np.minimum(edges.astype(int), len(texels) - 1)
    excess = (indices + 1 - edges)[:, None, None] * texels[indices]
    sums = texels.cumsum(0, np.float64)[indices] - excess
    return np.diff(sums, axis=0).swapaxes(0, 1) * length / len(texels)
