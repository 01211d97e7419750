"""Pixels as their source stores them, with their value range and colour space."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

MAX_PIXELS = 256_000_000
MAX_FRAMES = 1000
MAX_TOTAL_PIXELS = 1_000_000_000

_MAX_OUTLIER_FRACTION = 0.05  # Of values that may lie far outside black to white.


@dataclass
class Stored:
    #: Each is (height, width, channels): grey or RGB, then any alpha. They may be decoded lazily.
    frames: Iterable[np.ndarray]
    size: tuple[int, int]
    count: int = 1
    #: Of each frame in seconds. It is filled while `frames` is iterated.
    durations: list[float] = field(default_factory=list)
    #: The stored values of black, white and opaque. `black` exceeds `white` if inverted.
    black: float = 0
    white: float = 255
    opaque: float = 255
    is_premultiplied: bool = False
    is_linear: bool = False
    profile: bytes | None = None
    orientation: int = 1  # as in EXIF
    notes: list[str] = field(default_factory=list)


def check_size(width: int, height: int, frames: int = 1) -> None:
    for count, unit, limit in (
        (width * height, "pixels", MAX_PIXELS),
        (frames, "frames", MAX_FRAMES),
        (width * height * frames, "pixels in all its frames", MAX_TOTAL_PIXELS),
    ):
        if not 0 < count <= limit:
            raise ValueError(f"it has {count:,} {unit}; the limits are 1 and {limit:,}")


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return (pixels, None) if pixels.shape[-1] % 2 else (pixels[..., :-1], pixels[..., -1:])


def infer_range(
    values: np.ndarray, white: float | None, *, full: float | None = None, inverted: bool = False
) -> Stored:
    """Frames of any number type, with shape (frames, height, width, channels).

    Unless `white` is given, it is `full`: by default the type's greatest value, or 1 for floats.
    Values that clearly have another white are rejectd, since a guess could be wrong unnoticed.
    """
    count, height, width, _ = values.shape
    check_size(width, height, count)
    colour, alpha = split_alpha(values)
    low, high, dtype_kind = float(colour.min()), float(colour.max()), values.dtype.kind
    if dtype_kind == "f" and not np.isfinite([values.min(), values.max()]).all():
        raise ValueError("it has pixels that are not finite numbers")
    full = full or (int(np.iinfo(values.dtype).max) if dtype_kind in "iu" else 1)
    stored = Stored(values, (width, height), count, white=white or full, opaque=full)
    if alpha is not None:  # Alpha has the range of the dtype or that of the colours.
        lesser, greater = sorted([full, stored.white])
        stored.opaque = lesser if alpha.max() <= 1.1 * lesser else greater

    if white is None:
        if dtype_kind == "i" and low < 0 and np.mean(colour < -full / 255) > _MAX_OUTLIER_FRACTION:
            stored.black = -full - 1
            stored.notes.append(f"The values are signed, so black is {stored.black:,}.")
        outliers = (colour < stored.black - full / 4) | (colour > 2.0 * full)
        if (0 < high <= full / 255 and not stored.black) or outliers.mean() > _MAX_OUTLIER_FRACTION:
            raise ValueError(
                f"its values run from {low:g} to {high:g}, where black is 0 and white is {full:,}. "
                "Scale them, or give the value of white with --white or white="
            )
    step = stored.white / 255
    if low < stored.black - step or high > stored.white + step:
        stored.notes.append(f"Values from {low:g} to {high:g} were clipped to black and white.")
    if inverted:
        stored.black, stored.white = stored.white, stored.black
    return stored


def build_srgb_transform(profile: bytes | None, mode: str) -> ImageCmsTransform | None:
    """The transform from `profile` to sRGB. None if it is damaged or does not match `mode`."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile or b""))
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None
