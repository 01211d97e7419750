"""A still image as filters take it: straight (not premultiplied) colour, and separate alpha."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import files
from ..counting import ceil_div
from ..fields.field import convert_to_image
from ..io import images
from ..io.images.stored import split_alpha

if TYPE_CHECKING:
    from PIL.Image import Image

#: BT.601's weights of red, green and blue.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_ALPHA_FORMATS = "AVIF", "PNG", "TGA", "TIFF", "WEBP"
_DEEP_FORMATS = "PNG", "TIFF"
# Pillow's defaults would undo much of a filter's work.
_SAVE_OPTIONS: dict[str, dict] = {
    "AVIF": {"quality": 95, "subsampling": "4:4:4"},
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
}


class Still(NamedTuple):
    #: Shape (height, width, 1 or 3), from 0 to 1. Pixels with zero alpha are inpainted.
    colour: np.ndarray
    #: Shape (height, width, 1), unless all is opaque.
    alpha: np.ndarray | None = None
    name: str = "the image"
    notes: tuple[str, ...] = ()
    #: The colour that the source stores, if it has hidden pixels.
    stored_colour: np.ndarray | None = None

    @property
    def size(self) -> str:
        return "{1} x {0}".format(*self.colour.shape)

    @property
    def is_visible(self) -> np.ndarray:
        """For each pixel, whether it is mostly opaque."""
        if self.alpha is None:
            return np.broadcast_to(True, self.colour.shape[:2])
        return self.alpha[..., 0] > 0.5

    @property
    def is_deep(self) -> bool:
        """Whether the colour needs more than 8 bits."""
        levels = (
            255 * row for row in (self.colour if self.stored_colour is None else self.stored_colour)
        )
        return any(abs(row - np.rint(row)).max(initial=0) > 0.02 for row in levels)

    @property
    def pixels(self) -> np.ndarray:
        return self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])


def read_still(source: images.Source, name: str = "the image") -> Still:
    """`name` is used in messages, unless `source` is a path."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else name
    image = images.read(source, premultiply=False)
    if len(image.frames) > 1:
        raise ValueError(f"{name} has {len(image.frames)} frames, and filters take stills")
    colour, alpha = split_alpha(image.frames[0])
    still = Still(colour, alpha, name, tuple(f"{name}: {note}" for note in image.notes))
    if alpha is None or alpha.min() > 0:
        return still
    return still._replace(colour=_unpremultiply(colour * alpha, alpha), stored_colour=colour)


def check_pair(before: Still, after: Still) -> None:
    if before.size != after.size:
        raise ValueError(
            f"{before.name} is {before.size} and {after.name} is {after.size}: "
            "a pair must match pixel for pixel"
        )


def is_grey(colour: np.ndarray) -> bool:
    """Whether all the channels are equal."""
    return bool(abs(colour - colour[..., :1]).max() < 1e-3)


def convert_channels(colour: np.ndarray, channels: int) -> np.ndarray:
    """Converts to luma if `channels` is 1, and to RGB if it is 3."""
    if colour.shape[-1] == channels:
        return colour
    return (colour @ LUMA)[..., None] if channels == 1 else colour.repeat(3, axis=-1)


def resize(pixels: np.ndarray, height: int, width: int, method: str = "BICUBIC") -> np.ndarray:
    from PIL import Image

    if pixels.shape[:2] == (height, width):
        return pixels
    return map_channels(pixels, lambda band: band.resize((width, height), Image.Resampling[method]))


def map_channels(pixels: np.ndarray, transform: Callable[[Image], Image]) -> np.ndarray:
    """Applies `transform` to each channel, as Pillow's float images have only one."""
    from PIL import Image

    bands = (
        Image.fromarray(np.ascontiguousarray(channel)) for channel in np.moveaxis(pixels, -1, 0)
    )
    return np.dstack([np.asarray(transform(band)) for band in bands])


def join_horizontally(*colours: np.ndarray) -> Image:
    """Joins images of equal height, with a white line between them."""
    gap = np.ones((len(colours[0]), 4, 3), np.float32)
    row = np.hstack(
        [column for colour in colours for column in (gap, convert_channels(colour, 3))][1:]
    )
    return convert_to_image(np.dstack([row, np.ones(row.shape[:2])]))


def check_format(path: str | os.PathLike[str], still: Still) -> str:
    image_format = files.get_image_format(path)
    if still.alpha is not None and image_format not in _ALPHA_FORMATS:
        raise ValueError(f"{path} cannot hold the transparency of {still.name}: write a .png")
    return image_format


def write_still(path: str | os.PathLike[str], still: Still, is_deep: bool) -> None:
    """Writes 16 bits a channel if `is_deep` and the format supports it, and otherwise 8."""
    from PIL import Image

    if (image_format := check_format(path, still)) in _DEEP_FORMATS and is_deep:
        files.write_atomically(path, _encode_16_bit(np.rint(65535 * still.pixels), image_format))
        return
    levels = np.rint(255 * still.pixels).astype(np.uint8)
    image = Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)
    files.write_image(path, image, **_SAVE_OPTIONS.get(image_format, {}))


def _encode_16_bit(levels: np.ndarray, image_format: str) -> bytes:
    import OpenImageIO as oiio

    height, width, channels = levels.shape
    spec = oiio.ImageSpec(width, height, channels, oiio.TypeUInt16)
    spec.alpha_channel = -1 if channels % 2 else channels - 1
    spec.attribute("oiio:UnassociatedAlpha", 1)
    image = oiio.ImageBuf(spec)
    image.set_pixels(oiio.ROI.All, levels.astype(np.uint16))
    with tempfile.TemporaryDirectory() as directory:  # its Python module writes only to files
        path = Path(directory, f"deep.{image_format.lower()}")
        if not image.write(str(path)):
            raise OSError(image.geterror())
        return path.read_bytes()


def _unpremultiply(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Divides by alpha, and inpaints pixels with zero alpha, which would give edges a fringe."""
    straight, is_transparent = (colour / alpha.clip(1e-6)).clip(0, 1), alpha < 1e-6
    if is_transparent.any() and not is_transparent.all():
        height, width, _ = alpha.shape
        arrays = straight, (~is_transparent).astype(np.float32)
        halves = (resize(array, ceil_div(height, 2), ceil_div(width, 2), "BOX") for array in arrays)
        inpainted = resize(_unpremultiply(*halves), height, width, "BILINEAR")
        np.copyto(straight, inpainted, where=is_transparent)
    return straight
