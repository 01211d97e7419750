"""A photograph as a network from position to colour, or an animation with its frame as well."""

import math
import os
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import checks, files
from ..io import images
from ..layers import Grid
from ..model import Sequential
from . import grids
from .field import Field, compute_psnr, convert_to_image, render_frames
from .observers import StartCallback
from .training import Training, Tuning, convert_units

if TYPE_CHECKING:
    from PIL.Image import Image

#: Larger images are scaled down to this, which still exceeds a network's capacity.
WORKING_PIXELS = 512 * 512
#: The limit for all the frames of an animation together.
WORKING_ANIMATION_PIXELS = 2_000_000
#: The limit with grids, for an image or for all the frames of an animation.
WORKING_GRID_PIXELS = 2048 * 2048

_FREQUENCY = 30.0
_FPS = 24
_SHARP_PSNR = 35
_GRID_BATCH_SIZE, _GRID_STEPS, _GRID_EPOCHS = 4096, 1000, 28
_MAX_DENSE_ENTRIES = 1 << 22
_CHANNELS = {1: ["grey"], 3: ["red", "green", "blue"]}


@dataclass(frozen=True)
class ImageField(Field):
    #: Peak signal-to-noise ratio in dB, of what the exported shader draws.
    psnr: float
    #: Of an animation: what the shader draws for each frame, and for how many seconds.
    frames: tuple[Image, ...] = ()
    durations: tuple[float, ...] = ()

    def save_preview(self, path: str | os.PathLike[str]) -> None:
        """An animation's preview is animated, if the format supports it."""
        image_format = files.get_image_format(path)
        if not self.frames or image_format not in ("GIF", "PNG", "WEBP"):
            return super().save_preview(path)
        first, *rest = (frame.convert("RGBA") for frame in self.frames)
        milliseconds = np.diff(np.rint(1000 * np.cumsum([0, *self.durations]))).astype(int).tolist()
        options = (
            {"disposal": 2} if image_format == "GIF" else {}
        )  # Or earlier frames stay visible.
        return files.write_image(
            path, first, save_all=True, append_images=rest, duration=milliseconds, loop=0, **options
        )


def fit_image(
    image: images.Source,
    *,
    size: str = "medium",
    steps: int | None = None,
    seed: int = 0,
    white: float | None = None,
    fps: float | None = None,
    hashed: bool = True,
    verbose: bool | None = None,
    show: bool = False,
    on_start: StartCallback | None = None,
) -> ImageField:
    """Fits an image or an animation, from a file, a PIL image or an array.

    The model's inputs are x, to the right, and y, upwards. They are 0 at the centre, and the longer
    side runs from -1 to 1. An animation's third input is the time, in frames from 0.

    Args:
        size: "tiny", "small", "medium" or "large": a larger network is sharper and slower.
            "full" has grids, which grow with the image and are exported as textures.
        steps: Training steps, rounded up to complete epochs. The size has a default.
        white: The value of white, if it is not the greatest of the pixels' type, or 1 for floats.
        fps: An animation's frame rate. By default that of the file, or 24 for an array.
        hashed: Whether grids may be hashed, which makes them smaller. ISF takes none that are.
        verbose: Whether to show a progress bar. By default there is one on a terminal.
        show: Trains in a window instead.
        on_start: Called as training starts, with a function that returns the model so far.
    """
    training = Training(size, steps, seed, verbose, show, on_start)
    hashed = checks.validate_bool("hashed", hashed)
    fps = None if fps is None else checks.validate_number("fps", fps, minimum=0.001, below=1000)
    is_full = training.size == "full"
    source = images.read(image, white=white, max_pixels=partial(_get_max_pixels, is_full))
    count, height, width, channels = source.frames.shape
    durations = source.durations if source.durations and not fps else (1 / (fps or _FPS),) * count
    durations = durations if count > 1 else ()
    corner = np.array([width, height]) / max(width, height)
    train = partial(_train_grids, hashed=hashed) if is_full else _train_sines
    training.metadata = _build_metadata(corner, channels, durations)
    model = train(training, source.frames, corner)

    times = np.cumsum(durations) - np.divide(durations, 2) if durations else [0.0]
    previews, errors = [], []
    for rendered, frame in zip(
        render_frames(model, width, height, times), source.frames, strict=True
    ):
        colours = 1 if channels < 3 else 3
        premultiplied = np.dstack([rendered[..., :colours] * rendered[..., 3:], rendered[..., 3]])
        errors.append(float(np.mean((premultiplied[..., :channels] - frame) ** 2)))
        previews.append(convert_to_image(rendered))
    psnr = compute_psnr(float(np.mean(errors)))
    report = [f"PSNR {psnr:.1f} dB at {width} x {height}, from {grids.describe_size(model)}"]
    if durations:
        report.append(
            f"It plays {count} frames in {sum(durations):.4g} s. "
            f"The worst of them has {compute_psnr(max(errors)):.1f} dB."
        )
    if (width, height) != source.size:
        report.append("The image was scaled down from {} x {}.".format(*source.size))
    if psnr < _SHARP_PSNR and not is_full:
        report.append(f"For a sharper image, {grids.FULL_SIZE_ADVICE}")
    frames = tuple(previews) if durations else ()
    return ImageField(
        model, previews[0], "\n".join([*report, *source.notes]), psnr, frames, durations
    )


def _get_max_pixels(is_full: bool, frames: int) -> int:
    if is_full:
        return WORKING_GRID_PIXELS // frames
    return min(WORKING_PIXELS, WORKING_ANIMATION_PIXELS // frames)


def _train_sines(training: Training, frames: np.ndarray, corner: np.ndarray) -> Sequential:
    count, height, width, channels = frames.shape
    # Frequencies above a small image's resolution would put noise between its pixels.
    tuning = Tuning(min(_FREQUENCY, max(width, height) / 3), "sine", "mse", rate_times_width=0.65)
    middle = (count - 1) / 2
    frames_per_unit = max(middle, tuning.frequency)  # The same limit, between frames.
    points = _build_coordinates(
        width, height, corner, (np.arange(count) - middle) / frames_per_unit
    )
    if count == 1:
        return training.train_sine_model(tuning, points[:, :2], frames.reshape(-1, channels))
    centre, scale = np.array([0, 0, middle]), np.array([1, 1, frames_per_unit])
    convert = partial(convert_units, centre=centre, scale=scale)
    return training.train_sine_model(tuning, points, frames.reshape(-1, channels), convert)


def _train_grids(
    training: Training, frames: np.ndarray, corner: np.ndarray, hashed: bool
) -> Sequential:
    count, height, width, channels = frames.shape
    pixels, inputs = count * height * width, 2 if count == 1 else 3
    # The finest cells are two pixels wide, or less in a small image, which has denser detail.
    max_resolution = max(width, height)
    finest = max(2, max_resolution // 2, min(3 * max_resolution // 4, 256))
    finest = finest if hashed else min(finest, int(_MAX_DENSE_ENTRIES ** (1 / inputs)))
    # Along the time axis a cell spans one frame, unless frames outnumber cells.
    low, extent = np.array([*-corner, 0]), np.array([2, 2, max(finest, count) - 1])
    points = _build_coordinates(width, height, corner, np.arange(count))
    points -= low
    points /= extent
    # A narrow image or a short animation uses little of its grids, so those are hashed.
    table_size = 2 ** math.ceil(math.log2(max(pixels if count == 1 else pixels / 8, 4096)))
    grid = Grid(4, 4, max(2, finest // 8), finest, table_size=table_size if hashed else None)
    steps = max(_GRID_STEPS, _GRID_EPOCHS * pixels // _GRID_BATCH_SIZE)
    design = grids.Design(grid, (32, 32), "mse", 0.02, _GRID_BATCH_SIZE, steps)
    convert = partial(grids.convert_units, low=low[:inputs], extent=extent[:inputs])
    return grids.train_grid_model(
        training, design, points[:, :inputs], frames.reshape(-1, channels), convert
    )


def _build_coordinates(
    width: int, height: int, corner: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Each pixel's x, y and time, in the order of the frames' pixels."""
    xs, ys = (2 * (np.arange(length) + 0.5) / length - 1 for length in (width, height))
    axes = np.meshgrid(times, -ys * corner[1], xs * corner[0], indexing="ij", copy=False)
    return np.stack(axes[::-1], axis=-1, dtype=np.float32).reshape(-1, 3)


def _build_metadata(corner: np.ndarray, channels: int, durations: tuple[float, ...]) -> dict:
    """The metadata that selects the export's view, and labels its inputs and outputs."""
    low, high = (-corner).tolist(), corner.tolist()
    field: dict = {"kind": "image", "box": [low, high]}
    inputs = [
        f"from {low[0]:.6g} at the left to {high[0]:.6g} at the right",
        f"from {low[1]:.6g} at the bottom to {high[1]:.6g} at the top",
    ]
    if durations:
        last = len(durations) - 1
        field = {"kind": "animation", "box": [[*low, 0], [*high, last]], "durations": [*durations]}
        inputs.append(f"the time in frames, from 0 to {last}")
    has_alpha = channels not in _CHANNELS
    colours = _CHANNELS[channels - has_alpha]
    outputs = [*(f"{colour} times alpha" for colour in colours), "alpha"] if has_alpha else colours
    return {"field": field, "inputs": inputs, "outputs": outputs}
