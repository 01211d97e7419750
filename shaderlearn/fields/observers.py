"""How a fit is observed: by a callback that can save the model, and by the window.

This is the only module of `fields` and `filters` that reaches `window`, and only for `show=True`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from .. import checks
from ..model import Sequential

#: Called as each training stage starts, with a function that returns the model so far.
type StartCallback = Callable[[Callable[[], Sequential]], None]
#: Called with the step count, and a function that returns the model's current output image.
type ImageObserver = Callable[[int, Callable[[], np.ndarray]], None]


def train_in_window(
    model: Sequential, x: np.ndarray, y: np.ndarray, batch_size: int, steps: int
) -> None:
    from .. import window

    window.show(model, x, y, batch_size=batch_size, steps=steps, title="Close this to export")


def open_image_observer(
    before: np.ndarray, target: np.ndarray, steps: int, show: bool
) -> AbstractContextManager[ImageObserver]:
    """A window that compares the model's output with `target` if `show`, and otherwise a no-op."""
    if not checks.validate_bool("show", show):
        return nullcontext(lambda step, get_image: None)
    from .. import window

    return window.open_comparison(before, target, steps, show)
