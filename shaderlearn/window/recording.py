"""Renders the view offscreen: an image of the last frame, or a GIF of the whole run."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from .. import files, gpu
from ..gpu.canvas import ImageSurface
from . import theme
from .dashboard import Dashboard
from .playground import Playground
from .setup import Setup

_FRAME_MILLISECONDS, _LAST_MILLISECONDS = 100, 2000
_MEASUREMENT_COUNT, _COLOUR_COUNT = 120, 160


def validate_path(path: str | os.PathLike[str], overwrite: bool) -> None:
    files.check_image_path(path)
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or ask to overwrite it")


def save_recording(
    setup: Setup, path: str | os.PathLike[str], steps: int, frames: int, size: tuple[int, int]
) -> None:
    is_gif = Path(path).suffix.lower() == ".gif"
    # Early steps change the model most, so frames are spaced quadratically.
    fractions = np.linspace(0, 1, frames) ** 2 if is_gif and frames > 1 else np.ones(1)
    images = list(_render_frames(setup, (steps * fractions).round().astype(int), size))
    if not is_gif:
        files.write_image(path, images[0])
        return
    # With a shared palette and no dithering, unchanged pixels are stored only once.
    palette = _create_palette(images[len(images) // 4], images[-1])
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [_FRAME_MILLISECONDS] * len(rest) + [_LAST_MILLISECONDS]
    files.write_image(
        path, first, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True
    )


def _create_palette(*images: Image.Image) -> Image.Image:
    strip = Image.fromarray(np.vstack([np.array(image) for image in images]))
    palette = strip.quantize(_COLOUR_COUNT, Image.Quantize.FASTOCTREE)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    # Background colours stay exact, with no nearby palette entry for Pillow to round to.
    backgrounds = np.round(255 * np.array([theme.BACKGROUND, theme.PANEL, theme.CONTROL])[:, :3])
    is_distinct = abs(colours[:, None] - backgrounds).max(axis=2).min(axis=1) > 6
    palette.putpalette(np.vstack([backgrounds, colours[is_distinct]]).astype(np.uint8).tobytes())
    return palette


def _render_frames(
    setup: Setup, frame_steps: np.ndarray, size: tuple[int, int]
) -> Iterator[Image.Image]:
    """Yields a frame after each step count in `frame_steps`."""
    device = gpu.get_device()
    stops = np.union1d(frame_steps, np.linspace(0, frame_steps[-1], _MEASUREMENT_COUNT).astype(int))
    with (
        device.make_current(),
        closing(Playground(setup, device.context)) as playground,
        closing(Dashboard(device, playground, is_offline=True)) as dashboard,
    ):
        surface, run = ImageSurface(device, size), playground.run
        dashboard.draw(surface, 1.0)  # ImGui measures its widgets on their first frame
        for stop, steps in zip(stops, np.diff(stops, prepend=0).tolist(), strict=True):
            start = time.perf_counter()
            run.step(steps)
            playground.scheduler.record_frame(steps, time.perf_counter() - start)
            run.measure_metrics()
            if stop in frame_steps:
                dashboard.draw(surface, 1.0)
                yield Image.fromarray(surface.read_rgb())
