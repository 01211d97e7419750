"""The live training window, and recordings of its view. GUI libraries are imported lazily."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks, extras
from ..errors import ContextError
from ..model import Sequential
from .scheduler import DEFAULT_SPEED, FULL_SPEED

if TYPE_CHECKING:
    from .setup import Setup

DEFAULT_SIZE = 1280, 720
_MIN_SIZE, _MAX_SIZE = 320, 8192

#: Receives the step count, and a function that renders the model's current output image.
ImageCallback = Callable[[int, Callable[[], np.ndarray]], None]


def show(
    model: Sequential,
    X: Any,
    y: Any,
    *,
    batch_size: int | None = 32,
    validation_data: tuple[Any, Any] | None = None,
    steps: int | None = None,
    speed: float | None = None,
    title: str = "Your data",
    input_names: Sequence[str] = (),
    class_names: Sequence[str] = (),
    size: tuple[int, int] = DEFAULT_SIZE,
    inline: bool | None = None,
) -> Sequential:
    """Trains `model` from its current weights in a window, until the window is closed.

    Args:
        batch_size: Rows per step, shuffled; None for the full batch.
        validation_data: (X, y), shown as test points and a second loss curve.
        steps: Starts at full speed, and pauses after this many steps.
        speed: Initial steps per second; `math.inf` is full speed.
        input_names: Axis labels. The default is a data frame's column names.
        inline: Whether to draw in a notebook cell, which is the default in a Jupyter kernel.
            It then returns after `steps`, or immediately, and trains until another cell runs.

    Returns:
        `model`, or its replacement for X and y if the panel changed the layers or penalties.
    """
    if speed is None:
        speed = DEFAULT_SPEED if steps is None else FULL_SPEED
    labels = _collect_labels(title, input_names, class_names)
    shell = _get_notebook_shell()
    if inline is None:
        inline = bool(shell and find_spec("ipywidgets"))
    if checks.validate_bool("inline", inline) and not shell:
        raise ContextError("inline=True needs a notebook: this is not running in a Jupyter kernel")
    setup = _create_setup(model, X, y, validation_data, batch_size, speed, labels)
    if not inline:
        return run_window(setup, steps, size)
    extras.require_window_libraries("slimgui")
    from .cell import LiveCell

    cell = LiveCell(shell, setup, _validate_size(size), _validate_steps(steps))
    cell.start(is_blocking=steps is not None)
    return model


def record(
    model: Sequential,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    steps: int = 1000,
    frames: int = 50,
    overwrite: bool = False,
    batch_size: int | None = 32,
    validation_data: tuple[Any, Any] | None = None,
    title: str = "Your data",
    input_names: Sequence[str] = (),
    class_names: Sequence[str] = (),
    size: tuple[int, int] = DEFAULT_SIZE,
) -> None:
    """Trains for `steps` without a display, and saves the view that `show` draws.

    A .gif path gets an animation of `frames` frames. Other image formats get the last frame.
    """
    labels = _collect_labels(title, input_names, class_names)
    setup = _create_setup(model, X, y, validation_data, batch_size, FULL_SPEED, labels)
    record_setup(setup, path, steps, frames, size, overwrite)


@contextmanager
def open_comparison(
    before: np.ndarray, target: np.ndarray, steps: int, show: bool
) -> Iterator[ImageCallback]:
    """Opens a window that shows the learned image. On exit it blocks until the window closes."""
    if not checks.validate_bool("show", show):
        yield lambda step, render_image: None
        return
    extras.require_window_libraries("slimgui", "glfw")
    from . import comparison

    with comparison.open_window(before, target, steps, DEFAULT_SIZE) as window:
        yield window.update_image


def run_window(setup: Setup, steps: int | None, size: tuple[int, int]) -> Sequential:
    extras.require_window_libraries("slimgui", "glfw")
    from . import loop

    with loop.open_window(setup, _validate_size(size), _validate_steps(steps)) as window:
        window.run()
    return window.playground.result


def record_setup(
    setup: Setup,
    path: str | os.PathLike[str],
    steps: int,
    frames: int,
    size: tuple[int, int],
    overwrite: bool,
) -> None:
    extras.require_window_libraries("slimgui")
    from . import recording

    recording.validate_path(path, checks.validate_bool("overwrite", overwrite))
    steps, frames = (
        checks.validate_integer("steps", steps, minimum=0),
        checks.validate_integer("frames", frames),
    )
    recording.save_recording(setup, path, steps, frames, _validate_size(size))


def _collect_labels(
    title: str, input_names: Sequence[str], class_names: Sequence[str]
) -> dict[str, Any]:
    return {"title": str(title), "input_names": list(input_names), "class_names": list(class_names)}


def _create_setup(
    model: Sequential,
    X: Any,
    y: Any,
    validation_data: object,
    batch_size: int | None,
    speed: float,
    labels: dict[str, Any],
) -> Setup:
    from .problem import Problem
    from .setup import Setup

    if not isinstance(model, Sequential):
        raise TypeError(f"model must be a sl.Sequential, not {type(model).__name__}")
    batch_size = None if batch_size is None else checks.validate_integer("batch_size", batch_size)
    speed = speed if speed == FULL_SPEED else checks.validate_positive("speed", speed)
    return Setup(
        model, Problem.from_data(model, X, y, validation_data, **labels), batch_size, speed
    )


def _get_notebook_shell() -> Any:
    """IPython's shell if this is a Jupyter kernel, except Spyder's, which cannot show widgets."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") and "spyder_kernels" not in sys.modules else None


def _validate_steps(steps: object) -> int | None:
    return None if steps is None else checks.validate_integer("steps", steps, minimum=0)


def _validate_size(size: object) -> tuple[int, int]:
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise TypeError(f"size must be (width, height), not {size!r}")
    width, height = (checks.validate_integer("size", length, minimum=_MIN_SIZE) for length in size)
    if max(width, height) > _MAX_SIZE:
        raise ValueError(f"size must be at most {_MAX_SIZE} pixels in each dimension, not {size!r}")
    return width, height
