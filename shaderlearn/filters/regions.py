"""A filter's task, and the regions of the user's images that it is trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from .. import checks
from ..counting import ceil_div
from ..io.images import Source
from . import stills

_MAX_REGION_SIZE = 640
_PARTITION_COUNT = 10  # of which one is held out
# Downscaled copies have sharper detail and less sensor noise; rotated ones add edge orientations.
_SCALE_FACTORS = 1.0, 0.8, 0.6
_ROTATION = 35  # degrees
_ROTATED_FRACTION = 0.7  # of the shorter side, so that the rotated crop has no empty corners
#: The total pixel count of a region's augmented copies, relative to its own.
AUGMENTATION_FACTOR = (1 + _ROTATED_FRACTION**2) * sum(factor**2 for factor in _SCALE_FACTORS)


class Region(NamedTuple):
    """A crop of an image. Unless it comes from an edited pair, `before` is `after`."""

    before: np.ndarray
    after: np.ndarray
    is_visible: np.ndarray

    def crop(self, rows: slice, columns: slice) -> Region:
        return Region(*(array[rows, columns] for array in self))

    def trim_transparent(self, min_size: int) -> Region:
        """Drops transparent rows and columns at the bottom and right, where a strip is held out."""
        ends = (np.flatnonzero(self.is_visible.any(axis))[-1] + 1 for axis in (1, 0))
        return self.crop(*(slice(max(end, min_size)) for end in ends))

    def split_holdout(self) -> tuple[Region, Region]:
        """The training part, and a held-out strip along the shorter side."""
        height, width = self.is_visible.shape
        full, end = slice(None), -ceil_div(max(height, width), _PARTITION_COUNT)
        parts = slice(end), slice(end, None)
        training, held_out = (
            self.crop(*(part, full)[:: 1 if height > width else -1]) for part in parts
        )
        return training, held_out


@dataclass(frozen=True)
class Task:
    """Upscaling by `scale`, removing noise of standard deviation `sigma`, or else an edit."""

    scale: int = 1
    sigma: float = 0.0

    @classmethod
    def from_options(cls, upscale: object, denoise: object, after: object) -> Task:
        if sum(option is not None for option in (upscale, denoise, after)) != 1:
            raise ValueError("give exactly one of upscale, denoise and after")
        if upscale is not None:
            if (scale := checks.validate_integer("upscale", upscale)) not in (2, 3, 4):
                raise ValueError(f"upscale must be 2, 3 or 4, not {upscale!r}")
            return cls(scale=scale)
        if denoise is not None:
            levels = checks.validate_number(
                "denoise, in levels of 255,", denoise, minimum=1, below=256
            )
            return cls(sigma=levels / 255)
        return cls()

    @property
    def name(self) -> str:
        return "upscale" if self.scale > 1 else "denoise" if self.sigma else "edit"

    def generate_copies(self, region: Region) -> Iterator[Region]:
        """Yields rescaled and rotated copies, except for an edit, which may depend on both."""
        if self.name == "edit":
            yield region
            return
        upright = np.dstack([region.after, region.is_visible])
        for pixels, factor in product((upright, _rotate_and_crop(upright)), _SCALE_FACTORS):
            copy = stills.resize(pixels, *(round(factor * length) for length in pixels.shape[:2]))
            yield Region(copy[..., :-1], copy[..., :-1], copy[..., -1] > 0.5)

    def downscale_input(self, region: Region) -> Region:
        """Crops the region to a multiple of `scale`, and downscales `before` by it."""
        height, width = (length // self.scale for length in region.is_visible.shape)
        region = region.crop(slice(height * self.scale), slice(width * self.scale))
        return region._replace(before=stills.resize(region.before, height, width))

    def degrade(self, region: Region, rng: np.random.Generator) -> Region:
        """`downscale_input`, then any noise."""
        region = self.downscale_input(region)
        before = region.before[..., :1] if stills.is_grey(region.before) else region.before
        noise = self.sigma * rng.standard_normal(before.shape, np.float32)
        return region._replace(before=(before + noise).clip(0, 1))


def sample_regions(
    pairs: Iterable[tuple[Source, Source | None]],
    min_patch_size: int,
    max_pixels: int,
    rng: np.random.Generator,
) -> tuple[list[Region], list[str]]:
    """Returns a uniform random sample of regions, and notes. One image is in memory at a time."""
    sampled: list[tuple[float, Region]] = []
    notes: list[str] = []
    unused: list[str] = []
    min_size = ceil_div(min_patch_size * _PARTITION_COUNT, _PARTITION_COUNT - 1) + 1
    for number, (source, edited) in enumerate(pairs, 1):
        before = stills.read_still(source, f"image {number}")
        after = before if edited is None else stills.read_still(edited, f"edited image {number}")
        stills.check_pair(before, after)
        notes += dict.fromkeys(before.notes + after.notes)
        full = Region(before.colour, after.colour, before.is_visible & after.is_visible)
        regions = [
            region.trim_transparent(min_size)
            for region in _split_into_regions(full)
            if region.is_visible.any()
        ]
        regions = [region for region in regions if region.split_holdout()[0].is_visible.any()]
        if min(full.is_visible.shape) < min_size or not regions:
            unused.append(
                f"{before.name} is {before.size if regions else 'almost all transparent'}"
            )
            continue
        sampled += ((rng.random(), _copy_region(region, edited is None)) for region in regions)
        sampled.sort(key=lambda entry: entry[0])
        totals = np.cumsum([region.is_visible.size for _, region in sampled])
        del sampled[max(1, int(np.searchsorted(totals, max_pixels, "right"))) :]
    requirement = f"this filter needs images of at least {min_size} x {min_size}"
    if not sampled:
        raise ValueError(f"{unused[0]}: {requirement}")
    notes += [f"Skipped {len(unused)}, as {requirement}: {unused[0]}."] if unused else []
    return [region for _, region in sampled], notes


def _split_into_regions(full: Region) -> Iterator[Region]:
    ends = (
        np.linspace(0, length, 1 + ceil_div(length, _MAX_REGION_SIZE))
        for length in full.is_visible.shape
    )
    slices = ([slice(*bounds) for bounds in pairwise(side.astype(int).tolist())] for side in ends)
    return (full.crop(rows, columns) for rows, columns in product(*slices))


def _copy_region(region: Region, is_unpaired: bool) -> Region:
    """A view would keep the entire source image in memory."""
    after = region.after.copy()
    return Region(after if is_unpaired else region.before.copy(), after, region.is_visible.copy())


def _rotate_and_crop(pixels: np.ndarray) -> np.ndarray:
    from PIL import Image

    side = int(_ROTATED_FRACTION * min(pixels.shape[:2]))
    top, left = ((length - side) // 2 for length in pixels.shape[:2])
    bands = stills.map_channels(
        pixels, lambda band: band.rotate(_ROTATION, Image.Resampling.BICUBIC)
    )
    return bands[top : top + side, left : left + side]
