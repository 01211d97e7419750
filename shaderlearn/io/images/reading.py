"""Converts stored pixels to floats: normalized, sRGB, premultiplied, downscaled and upright."""

import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ... import checks
from . import decoding
from .stored import Stored, build_srgb_transform, split_alpha

if TYPE_CHECKING:
    from PIL.Image import Image

type Source = str | os.PathLike[str] | Image | np.ndarray

_STRIP_PIXELS = 1 << 20  # Pixels converted to float at a time, to bound memory.


class DecodedImage(NamedTuple):
    #: Shape (frames, height, width, channels): grey or RGB, then alpha unless all is opaque.
    #: They are float32 from 0 to 1, and the top row is first. A still has one frame.
    frames: np.ndarray
    #: How long each frame is shown, in seconds. It is empty unless the source says.
    durations: tuple[float, ...]
    #: The upright (width, height) before any scaling down.
    size: tuple[int, int]
    #: Notes for the report, on how the source was interpreted.
    notes: tuple[str, ...]


def read(
    source: Source,
    *,
    white: float | None = None,
    is_colour: bool = True,
    premultiply: bool = True,
    max_pixels: Callable[[int], int] | None = None,
) -> DecodedImage:
    """Reads a file, a PIL image, or an array of (frames,) height, width (and channels).

    Args:
        white: The value that becomes 1, where the source's own is wrong.
        is_colour: Colour is converted to sRGB. Other data, such as a normal map, is left as it is.
        premultiply: Whether colour is multiplied by alpha.
        max_pixels: Gives, for the number of frames, how many pixels each is scaled down to.
            By default they keep their size.
    """
    from PIL import Image

    white = None if white is None else checks.validate_positive("white", white)
    is_file = isinstance(source, str | os.PathLike)
    if not (is_file or isinstance(source, Image.Image) or hasattr(source, "__array__")):
        raise TypeError(
            f"image must be a path, a PIL image or an array, not {type(source).__name__}"
        )
    name = source if is_file else "the image"
    try:
        if isinstance(source, str | os.PathLike):
            with decoding.decode_file(Path(source), white) as stored:
                return _convert_frames(stored, is_colour, premultiply, max_pixels)
        if isinstance(source, Image.Image):
            return _convert_frames(
                decoding.decode_image(source, white), is_colour, premultiply, max_pixels
            )
        return _convert_frames(
            decoding.decode_array(np.asarray(source), white), is_colour, premultiply, max_pixels
        )
    except ValueError as error:
        raise ValueError(f"cannot read {name}: {error}") from None
    except (OSError, SyntaxError, EOFError, IndexError, struct.error) as error:
        if getattr(error, "filename", None):
            raise
        raise ValueError(
            f"cannot read {name}: it is damaged ({' '.join(str(error).split())})"
        ) from None


def _convert_frames(
    stored: Stored, is_colour: bool, premultiply: bool, max_pixels: Callable[[int], int] | None
) -> DecodedImage:
    count = stored.size[0] * stored.size[1]
    target_pixels = min(count, max_pixels(stored.count)) if max_pixels else count
    width, height = (
        min(max(1, round(length * (target_pixels / count) ** 0.5)), target_pixels)
        for length in stored.size
    )

    def convert_frame(frame: np.ndarray) -> np.ndarray:
        rows = max(1, _STRIP_PIXELS // frame.shape[1])
        strips = (frame[top : top + rows] for top in range(0, len(frame), rows))
        narrow = [
            resize(_convert_to_floats(strip, stored, is_colour, premultiply), width, len(strip))
            for strip in strips
        ]
        return resize(np.concatenate(narrow), width, height)

    frames = np.stack([convert_frame(frame) for frame in stored.frames])
    frames.clip(0, 1, out=frames)
    colour, alpha = split_alpha(frames)
    if alpha is not None and alpha.min() > 0.999:
        frames = colour
    if stored.orientation in (5, 6, 7, 8):
        frames = frames.swapaxes(1, 2)
    if stored.orientation in (2, 3, 6, 7):
        frames = frames[:, :, ::-1]
    if stored.orientation in (3, 4, 7, 8):
        frames = frames[:, ::-1]
    size = stored.size[::-1] if stored.orientation in (5, 6, 7, 8) else stored.size
    return DecodedImage(
        np.ascontiguousarray(frames), tuple(stored.durations), size, tuple(stored.notes)
    )


def _convert_to_floats(
    pixels: np.ndarray, stored: Stored, is_colour: bool, premultiply: bool
) -> np.ndarray:
    colour, alpha = split_alpha(pixels.astype(np.float32))
    colour = (colour - stored.black) / (stored.white - stored.black)
    if alpha is not None:
        alpha = (alpha / stored.opaque).clip(0, 1)
        if stored.is_premultiplied and is_colour:
            colour = colour / np.where(alpha > 0, alpha.clip(1e-6), 1)
    colour = colour.clip(0, 1)
    if is_colour and stored.is_linear:
        colour = np.where(colour < 0.0031308, 12.92 * colour, 1.055 * colour ** (1 / 2.4) - 0.055)
    elif is_colour and stored.profile:
        colour = _apply_profile(colour, stored.profile)
    return (
        colour
        if alpha is None
        else np.dstack([colour * alpha if is_colour and premultiply else colour, alpha])
    )


def _apply_profile(colour: np.ndarray, profile: bytes) -> np.ndarray:
    """Pillow converts only 8-bit levels, so values between two levels are interpolated."""
    from PIL import Image

    channels = colour.shape[-1]
    if not (transform := build_srgb_transform(profile, "L" if channels == 1 else "RGB")):
        return colour

    def convert(levels: np.ndarray) -> np.ndarray:
        image = Image.fromarray(np.uint8(levels[..., 0] if channels == 1 else levels))
        return np.asarray(transform.point(image), np.float32)[..., :channels] / 255

    below, fraction = np.divmod(255 * colour + 1e-3, 1)
    base = convert(below)
    if fraction.max() < 2e-3:
        return base
    gradients = (
        convert((below + step).clip(max=255)) - base for step in np.eye(channels, dtype="f")
    )
    return base + sum(
        (fraction[..., [k]] - 1e-3) * gradient for k, gradient in enumerate(gradients)
    )


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    from PIL import Image

    if pixels.shape[:2] == (height, width):
        return pixels
    bands = (
        Image.fromarray(np.ascontiguousarray(channel)) for channel in np.moveaxis(pixels, -1, 0)
    )
    resized = (
        band.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3) for band in bands
    )
    return np.dstack(list(map(np.asarray, resized)))
