"""A window that shows the learned image between its source and its target during training."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

import glfw
import numpy as np
from slimgui import imgui

from .. import gpu
from ..gpu.canvas import Area, ImageSurface, Surface
from . import display, metrics, theme, widgets
from .gui import Box, Gui

_MARGIN, _HEADER, _FOOTER, _MIN_CHART_HEIGHT = 20, 72, 40, 150
_MAX_DRAW_FRACTION = 0.25  # of the elapsed time, unless that gives fewer than _MIN_FRAMES
_MIN_FRAMES = 20
_IDLE_FRAME_SECONDS = 0.2
_KEYS = {"Space": "pause", "Esc": "close: the training finishes, and is saved"}


class Comparison:
    """The caller owns the training loop and its context, and calls `update_image` between steps.

    Images have values from 0 to 1 and shape (height, width, 1 or 3).
    """

    def __init__(
        self,
        handle: Any,
        device: gpu.Device,
        gui: Gui,
        before: np.ndarray,
        target: np.ndarray,
        steps: int,
    ) -> None:
        self.handle, self._device, self.gui = handle, device, gui
        self._target, self._step_count = target, steps
        self._images = {
            "Before": self._upload_image(before),
            "Learned": self._upload_image(before),
            "Target": self._upload_image(target),
        }
        #: (step, mean squared error of the learned image) for each update.
        self.measurements: list[tuple[int, float]] = []
        self.boxes: dict[str, Box] = {}
        self.is_paused = False
        self._next_frame_time = -math.inf
        glfw.set_key_callback(handle, self._on_key)

    @property
    def is_open(self) -> bool:
        return not glfw.window_should_close(self.handle)

    def update_image(self, step: int, render_image: Callable[[], np.ndarray]) -> None:
        """Calls `render_image` only if a frame is due. Blocks while the window is paused."""
        start = time.perf_counter()
        is_late = (
            start > self._next_frame_time
            or step - self.measurements[-1][0] > self._step_count / _MIN_FRAMES
        )
        if not (self.is_open and (is_late or step >= self._step_count)):
            return
        image = render_image()
        self.measurements.append((step, float(np.mean((image - self._target) ** 2))))
        with self._device.make_current():
            self._images["Learned"] = self._upload_image(image)
        self.draw_frame()
        if len(self.measurements) > 1:  # the first frame includes compilation
            self._next_frame_time = start + (time.perf_counter() - start) / _MAX_DRAW_FRACTION
        self.wait_while(lambda: self.is_paused)

    def wait_while(self, condition: Callable[[], bool]) -> None:
        while self.is_open and condition():
            glfw.wait_events_timeout(_IDLE_FRAME_SECONDS)
            self.draw_frame()

    def draw_frame(self) -> None:
        glfw.poll_events()
        size = glfw.get_framebuffer_size(self.handle)
        if not self.is_open:
            glfw.hide_window(self.handle)
        elif min(size) > 0:  # it is 0 while minimised
            with self._device.make_current():
                bounds = self.gui.begin_frame(size, _IDLE_FRAME_SECONDS)
                with widgets.begin_region("comparison", bounds, imgui.WindowFlags.NO_SCROLLBAR):
                    self._draw_content(Box(_MARGIN, 0, bounds.width - 2 * _MARGIN, bounds.height))
                self.gui.end_frame()
                self.gui.paint_frame(Surface(self._device, size))
                glfw.swap_buffers(self.handle)

    def _draw_content(self, bounds: Box) -> None:
        steps, errors = np.array(self.measurements).T.copy()
        state = (
            "done" if steps[-1] >= self._step_count else "paused" if self.is_paused else "running"
        )
        psnr = f"{-10 * math.log10(max(errors[-1], 1e-12)):.2f} dB"
        values = {
            "step": f"{steps[-1]:,.0f}",
            "of": f"{self._step_count:,}",
            "training": state,
            "PSNR of this image": psnr,
        }
        metrics.draw_metrics(values, bounds._replace(top=14))

        shape, top = np.array(self._target.shape[1::-1]), _HEADER + 28
        cell = (
            (bounds.width - 2 * _MARGIN) / 3,
            bounds.height - top - _MIN_CHART_HEIGHT - _FOOTER - _MARGIN,
        )
        width, height = (shape * min(cell / shape)).tolist()
        for index, (name, image) in enumerate(self._images.items()):
            self.boxes[name] = box = Box(
                bounds.left + index * (width + _MARGIN), top, width, height
            )
            widgets.draw_text((box.left, top - 14), name)
            self.gui.add_underlay(box, partial(self._paint_image, image))
        top += height + _MARGIN
        chart = bounds._replace(top=top, height=bounds.height - top - _FOOTER)
        metrics.draw_losses(steps, [("this image", errors, theme.FOREGROUND)], "mse", chart)
        widgets.draw_key_bindings(_KEYS, bounds._replace(top=chart.bottom_right[1], height=_FOOTER))

    def _paint_image(self, image: ImageSurface, _: Surface, area: Area) -> None:
        pipeline = self.gui.get_pipeline("quad", "image")
        pipeline.set({"image": image, "is_enlarged": area[2] > image.size[0]})
        pipeline.draw()

    def _upload_image(self, colour: np.ndarray) -> ImageSurface:
        texels = np.zeros((*colour.shape[:2], 4), np.uint8)
        texels[..., :3] = np.rint(255 * colour.clip(0, 1))
        image = ImageSurface(self._device, (colour.shape[1], colour.shape[0]))
        image.texture.write(texels)
        return image

    def _on_key(self, _: Any, key: int, scancode: int, action: int, modifiers: int) -> None:
        self.is_paused ^= (key, action) == (glfw.KEY_SPACE, glfw.PRESS)
        if (key, action) == (glfw.KEY_ESCAPE, glfw.PRESS):
            glfw.set_window_should_close(self.handle, True)


@contextmanager
def open_window(
    before: np.ndarray, target: np.ndarray, steps: int, size: tuple[int, int]
) -> Iterator[Comparison]:
    """After training, blocks until the window is closed."""
    with ExitStack() as cleanup:
        handle, context = cleanup.enter_context(display.open_context(size))
        with gpu.get_device(context).make_current() as device:
            gui = cleanup.enter_context(closing(Gui(device, is_offline=False)))
            comparison = Comparison(handle, device, gui, before, target, steps)
        yield comparison
        with suppress(KeyboardInterrupt):  # Training is complete: the caller must get its result.
            comparison.wait_while(lambda: True)
