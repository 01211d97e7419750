"""Decodes each type of source to its stored pixels.

Pillow decodes 8-bit images and animations. It would truncate deeper colour to 8 bits, so
OpenImageIO decodes those files.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .stored import Stored, build_srgb_transform, check_size, infer_range

if TYPE_CHECKING:
    from PIL.Image import Image

_ANIMATED = "AVIF", "FLI", "GIF", "PNG", "WEBP"  # the frames of others are pages or layers
_LINEAR = ".exr", ".hdr"
_MAY_BE_DEEP = *_LINEAR, ".dpx", ".pfm", ".png", ".pnm", ".ppm", ".sgi", ".tif", ".tiff"
_BITS, _PHOTOMETRIC, _ORIENTATION, _SAMPLE_FORMAT = 258, 262, 274, 339  # TIFF's and EXIF's tags
_FIRST_PAGE_NOTE = "The file has several pages or layers, and only the first was used."

_lock = threading.Lock()


@contextmanager
def decode_file(path: Path, white: float | None) -> Iterator[Stored]:
    from PIL import Image, UnidentifiedImageError

    if path.suffix.lower() == ".npy":
        yield decode_array(np.load(path, mmap_mode="r"), white)
        return
    with _lift_pillow_size_limit(), ExitStack() as cleanup:
        image = None
        with suppress(UnidentifiedImageError):
            image = cleanup.enter_context(Image.open(path))
            check_size(*image.size)
        is_still = not (image and _is_animated(image))
        if is_still and path.suffix.lower() in _MAY_BE_DEEP and (deep := _decode_deep(path, white)):
            yield deep
        elif image:
            yield decode_image(image, white)
        else:
            raise ValueError("it is not an image in a known format")


def decode_array(array: np.ndarray, white: float | None) -> Stored:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"it holds {array.dtype}, and not real numbers")
    values = array[..., None] if array.ndim == 2 else array
    values = values[None] if values.ndim == 3 else values
    if values.ndim != 4 or not 1 <= values.shape[-1] <= 4:
        raise ValueError(
            f"its shape is {array.shape}, and not (height, width), (height, width, channels) or "
            "(frames, height, width, channels), with 1 to 4 channels"
        )
    return infer_range(values, white)


def decode_image(image: Image, white: float | None) -> Stored:
    count = getattr(image, "n_frames", 1)
    check_size(*image.size, count if _is_animated(image) else 1)
    if _is_animated(image):
        # An animated PNG may begin with a still that is only for viewers that cannot play it.
        first, durations = int(image.info.get("default_image", False)), list[float]()
        frames = _iterate_frames(image, range(first, count), durations)
        full = 65535 if image.mode.startswith("I") else 255
        stored = Stored(frames, image.size, count - first, durations, 0, white or full, full)
    else:
        tags = dict(getattr(image, "tag_v2", {}))
        values = _get_pixels(image)[None]
        if image.mode.startswith(("I", "F")) or tags.get(_SAMPLE_FORMAT) == (2,):
            stored = _decode_deep_grey(values, tags, white)
        else:
            stored = Stored(values, image.size, white=white or 255)
        stored.notes += [_FIRST_PAGE_NOTE] * (count > 1 and image.format == "TIFF")
    if image.mode != "CMYK":
        stored.profile = image.info.get("icc_profile")
    # Only the orientation tag is read. With damaged EXIF data the image is not rotated.
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        stored.orientation = int(image.getexif()[_ORIENTATION])
    return stored


def _is_animated(image: Image) -> bool:
    return image.format in _ANIMATED and getattr(image, "is_animated", False)


def _iterate_frames(image: Image, indices: range, durations: list[float]) -> Iterator[np.ndarray]:
    start = image.tell()
    try:
        if start:
            image.seek(indices[-1])  # Pillow 12 cannot rewind an APNG from its middle
        for index in indices:
            image.seek(index)
            yield _get_pixels(image if image.mode.startswith("I") else image.convert("RGBA"))
            # Browsers show frames of 10 ms or less for 100, and files are made to suit them.
            milliseconds = image.info.get("duration", 0)
            durations.append(milliseconds / 1000 if milliseconds > 10 else 0.1)
    finally:
        image.seek(start)


def _get_pixels(image: Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # Pillow's conversions would clip these at 255
        grey = np.asarray(image)[..., None]
        if "transparency" not in image.info:
            return grey
        return np.dstack([grey, np.uint16(65535) * (grey != image.info["transparency"])])
    if image.mode in ("La", "RGBa"):
        image = image.convert(image.mode.upper())
    if image.mode == "CMYK" and (
        transform := build_srgb_transform(image.info.get("icc_profile"), "CMYK")
    ):
        image = transform.point(image)
    colour = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image.convert(colour + "A" * image.has_transparency_data)))


def _decode_deep_grey(values: np.ndarray, tags: dict[int, Any], white: float | None) -> Stored:
    """Takes depth, sign and polarity from the TIFF tags. Without them integers have 16 bits."""
    inverted = tags.get(_PHOTOMETRIC) == 0
    if values.dtype.kind == "f":
        return infer_range(values, white, inverted=inverted)
    bits, is_signed = tags.get(_BITS, (16,))[0], tags.get(_SAMPLE_FORMAT) == (2,)
    if bits in (8, 32):
        values = values.view(f"{'i' if is_signed else 'u'}{bits // 8}")
    return infer_range(values, white, full=2 ** (bits - is_signed) - 1, inverted=inverted)


def _decode_deep(path: Path, white: float | None) -> Stored | None:
    """Returns None for a file that Pillow should decode."""
    import OpenImageIO as oiio

    options = oiio.ImageSpec()
    for name in "oiio:UnassociatedAlpha", "oiio:RawColor":
        options.attribute(name, 1)
    file: Any = oiio.ImageInput.open(str(path), options) if path.is_file() else None
    if not file:
        oiio.geterror()  # or it is printed at exit
        return None
    with ExitStack() as cleanup:
        cleanup.callback(file.close)
        spec = oiio.ImageSpec(file.spec())
        photometric = spec.get_int_attribute("tiff:PhotometricInterpretation", 1)
        if spec.format == oiio.TypeUInt8 or photometric > 2:  # such as CMYK and Lab
            return None
        check_size(spec.width, spec.height)
        is_float = spec.format.basetype in (oiio.HALF, oiio.FLOAT, oiio.DOUBLE)
        values = file.read_image(oiio.TypeFloat if is_float else spec.format)
        if values is None or file.has_error:  # older releases give what they had read so far
            raise OSError(file.geterror())
        has_pages = file.seek_subimage(1, 0)
        file.geterror()

    colours = 1 if spec.nchannels < 3 or (file.format_name() == "tiff" and photometric < 2) else 3
    channels = [*range(colours), *[spec.alpha_channel] * (spec.alpha_channel >= colours)]
    if channels != list(range(spec.nchannels)):
        values = values[..., channels]
    # It reverses the polarity of 8-bit grey by itself, but not that of deeper grey.
    stored = infer_range(values[None], white, inverted=photometric == 0)
    stored.is_premultiplied = not spec.get_int_attribute("oiio:UnassociatedAlpha")
    stored.is_linear = path.suffix.lower() in _LINEAR
    stored.orientation = spec.get_int_attribute("Orientation", 1)
    if (profile := spec.getattribute("ICCProfile")) is not None:
        stored.profile = np.asarray(profile, np.uint8).tobytes()
    stored.notes += [_FIRST_PAGE_NOTE] * has_pages
    return stored


@contextmanager
def _lift_pillow_size_limit() -> Iterator[None]:
    """Pillow's global limit is below the resolution of some phone cameras."""
    from PIL import Image

    with _lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit
