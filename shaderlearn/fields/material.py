"""A material's maps as feature grids and a decoder, from (u, v) to all their channels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .. import checks
from ..counting import ceil_div
from ..export.grids import count_atlas_bits
from ..export.material import get_mipmap_resolutions
from ..layers import Grid
from . import grids
from . import maps as reading
from .field import Field, compute_psnr, picture
from .observers import StartCallback
from .training import Training

#: The bit budget, as a fraction of the size of the same maps with block compression.
_BUDGET_FRACTIONS = {"tiny": 1 / 8, "small": 1 / 4, "medium": 1 / 2, "large": 3 / 4, "full": 1}
#: A texel's bits in BC4, BC5, BC1 and BC3, by the map's channels.
_BLOCK_BITS = {1: 4, 2: 8, 3: 4, 4: 8}
_LEVELS, _FEATURES, _WIDTHS = 6, 2, (32, 32)
_BATCH_SIZE, _STEPS, _EPOCHS = 4096, 2000, 30
_CHANNELS = {1: [""], 2: [" grey", " alpha"], 3: [" red", " green", " blue"]}
_CHANNELS[4] = [*_CHANNELS[3], " alpha"]
_PREVIEW_SIZE = 512, 512


@dataclass(frozen=True)
class MaterialField(Field):
    #: Peak signal-to-noise ratio in dB over all the channels, with the grids rounded to 8 bits.
    psnr: float
    #: The same for each map, in order.
    map_psnrs: tuple[float, ...]
    #: Of the grids, the export's mipmaps and the decoder together.
    bits_per_texel: float


def fit_material(
    maps: reading.Sources,
    *,
    size: str = "medium",
    steps: int | None = None,
    seed: int = 0,
    tiles: bool | None = None,
    verbose: bool | None = None,
    show: bool = False,
    on_start: StartCallback | None = None,
) -> MaterialField:
    """Fits a material, from a directory, a list of files or a dictionary from names to images.

    The model takes (u, v) from 0 to 1, with v downwards, and gives the maps' channels in order,
    from 0 to 1. A name such as "brick_normal" gives a map its role in the lighting.

    Args:
        size: From "tiny", in an eighth of the bits of block compression, to "full", in as many.
        tiles: Whether the material repeats. By default it does if opposite edges meet.

    The other arguments are those of `fit_image`.
    """
    training = Training(size, steps, seed, verbose, show, on_start)
    tiles = None if tiles is None else checks.validate_bool("tiles", tiles)
    source = reading.read_maps(maps)
    tiles = source.is_tileable() if tiles is None else tiles
    height, width, channels = source.texels.shape
    block_bits = sum(_BLOCK_BITS[entry.channels] for entry in source.maps)
    design = _choose_design(
        source.texels.shape, _BUDGET_FRACTIONS[training.size] * block_bits, tiles
    )
    axes = np.meshgrid(
        *((np.arange(length) + 0.5) / length for length in (width, height)), copy=False
    )
    points = np.stack(axes, axis=-1, dtype=np.float32).reshape(-1, 2)
    texels = source.texels.reshape(-1, channels)
    training.metadata = _build_metadata(source, tiles)
    model = grids.train_grid_model(training, design, points, texels)

    errors = np.square(model.predict(points).clip(0, 1) - texels, dtype=np.float64).mean(axis=0)
    psnr, map_psnrs = (
        compute_psnr(errors.mean()),
        tuple(compute_psnr(map_errors.mean()) for map_errors in source.split_channels(errors)),
    )
    bit_counts = np.array(
        [*count_atlas_bits(model.describe()), 8 * grids.count_bytes(model)[1]]
    ) / len(texels)
    bits = float(bit_counts.sum())
    report = [
        f"PSNR {psnr:.1f} dB at {width} x {height}, with the grids rounded to 8 bits",
        *(
            f"  {entry.name} ({entry.role}): {db:.1f} dB"
            for entry, db in zip(source.maps, map_psnrs, strict=True)
        ),
        "{:.2f} bits a texel: grids {:.2f}, mipmaps {:.2f}, decoder {:.2f}".format(
            bits, *bit_counts
        ),
        f"Block compression takes {block_bits}, before its mipmaps.",
        "It tiles." if tiles else "It does not tile: --tiles makes it repeat.",
        *source.notes,
    ]
    preview = picture(model, *_PREVIEW_SIZE)
    return MaterialField(model, preview, "\n".join(report), psnr, map_psnrs, bits)


def _choose_design(shape: tuple[int, ...], bits: float, tiles: bool) -> grids.Design:
    """The finest grids within `bits` a texel. The decoder is charged at most half of that."""
    height, width, channels = shape
    widths = (_LEVELS * _FEATURES, *_WIDTHS, channels)
    decoder = 4 * sum((a + 1) * b for a, b in pairwise(widths))
    budget = bits * width * height / 8
    budget = max(budget - decoder, budget / 2)
    # A grid finer than the texels would hold noise between them.
    for finest in range(max(2, min(width, height)), 1, -1):
        grid = Grid(_LEVELS, _FEATURES, max(2, finest // 6), finest, wrap=tiles)
        mipmaps = (
            4
            * ceil_div(channels, 4)
            * sum(resolution**2 for resolution in get_mipmap_resolutions(finest))
        )
        if _FEATURES * sum(resolution**2 for resolution in grid.sides) + mipmaps <= budget:
            break
    steps = max(_STEPS, _EPOCHS * width * height // _BATCH_SIZE)
    return grids.Design(grid, _WIDTHS, "mse", 0.025, _BATCH_SIZE, steps)


def _build_metadata(source: reading.Maps, tiles: bool) -> dict:
    """The metadata that sets the export's lighting, and labels its inputs and outputs."""
    return {
        "field": {
            "kind": "material",
            "box": [[0, 0], [1, 1]],
            "maps": [entry._asdict() for entry in source.maps],
            "size": [*source.texels.shape[1::-1]],
            "tiles": tiles,
        },
        "inputs": ["u, from 0 at the left to 1 at the right", "v, from 0 at the top to 1 below"],
        "outputs": [
            entry.name + part for entry in source.maps for part in _CHANNELS[entry.channels]
        ],
    }
