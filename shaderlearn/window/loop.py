"""The window's event loop."""

import signal
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import glfw
from slimgui import imgui

from .. import gpu
from ..gpu.canvas import Surface
from . import display, widgets
from .dashboard import Dashboard
from .playground import Playground
from .setup import Setup

_MIN_FRAME_SECONDS = 1 / 60
# A paused window redraws less often once it has had no input for the delay.
_IDLE_FRAME_SECONDS, _IDLE_DELAY_SECONDS = 0.2, 1.0
_EDITING_KEYS = {
    glfw.KEY_ESCAPE: imgui.Key.KEY_ESCAPE,
    glfw.KEY_ENTER: imgui.Key.KEY_ENTER,
    glfw.KEY_KP_ENTER: imgui.Key.KEY_KEYPAD_ENTER,
    glfw.KEY_BACKSPACE: imgui.Key.KEY_BACKSPACE,
    glfw.KEY_DELETE: imgui.Key.KEY_DELETE,
    glfw.KEY_LEFT: imgui.Key.KEY_LEFT_ARROW,
    glfw.KEY_RIGHT: imgui.Key.KEY_RIGHT_ARROW,
}


class LiveWindow:
    def __init__(
        self, handle: Any, device: gpu.Device, playground: Playground, dashboard: Dashboard
    ) -> None:
        self.handle = handle
        self._device = device
        self.playground = playground
        self.dashboard = dashboard
        self._title = ""
        self._frame_time = self._input_time = time.perf_counter()
        self._draw_seconds = 0.0
        # Callbacks only enqueue commands, because an exception cannot propagate through GLFW.
        self._commands: deque[Callable[[], object]] = deque()
        for set_callback, callback in (
            (glfw.set_key_callback, self._on_key),
            (glfw.set_char_callback, imgui.get_io().add_input_character),
            (glfw.set_cursor_pos_callback, self._on_move),
            (glfw.set_cursor_enter_callback, self._on_enter),
            (glfw.set_mouse_button_callback, self._on_button),
            (glfw.set_scroll_callback, imgui.get_io().add_mouse_wheel_event),
            (glfw.set_drop_callback, self._on_drop),
            (glfw.set_framebuffer_size_callback, lambda *_: None),
        ):
            set_callback(handle, partial(self._enqueue_event, callback))

    @property
    def is_open(self) -> bool:
        return not glfw.window_should_close(self.handle)

    def close(self) -> None:
        glfw.set_window_should_close(self.handle, True)

    def run(self) -> None:
        """Runs until the window closes. Ctrl-C is deferred so that the model stays consistent."""
        with _defer_interrupts(self.close):
            while self.is_open:
                self.run_frame()
                self.wait_for_next_frame()

    def run_frame(self) -> None:
        now = time.perf_counter()
        elapsed, self._frame_time = now - self._frame_time, now
        with self.playground.report_errors():  # GLFW raises on a dropped name that is not UTF-8
            glfw.poll_events()
        while self._commands:
            with self.playground.report_errors():
                self._commands.popleft()()
        train_seconds = self.playground.advance_frame(elapsed, self._draw_seconds)
        size = glfw.get_framebuffer_size(self.handle)
        if min(size) > 0:  # it is 0 while minimised
            self.dashboard.draw(Surface(self._device, size), elapsed)
            glfw.swap_buffers(self.handle)
            self._device.context.finish()  # excludes drawing from the next steps' timing
        self._update_title()
        self._draw_seconds = time.perf_counter() - now - train_seconds

    def wait_for_next_frame(self) -> None:
        if self.playground.is_paused and self._frame_time - self._input_time > _IDLE_DELAY_SECONDS:
            with self.playground.report_errors():
                glfw.wait_events_timeout(_IDLE_FRAME_SECONDS)
        time.sleep(max(0.0, self._frame_time + _MIN_FRAME_SECONDS - time.perf_counter()))

    def _update_title(self) -> None:
        run, paused = self.playground.run, " (paused)" * self.playground.is_paused
        title = (
            f"shaderlearn - step {run.steps}{paused} - {widgets.sanitize_text(run.problem.title)}"
        )
        if title != self._title:
            self._title = title
            glfw.set_window_title(self.handle, title)

    def _enqueue_event(self, callback: Callable[..., object], _: Any, *event: Any) -> None:
        self._input_time = time.perf_counter()
        self._commands.append(partial(callback, *event))

    def _on_key(self, key: int, scancode: int, action: int, modifiers: int) -> None:
        if key in _EDITING_KEYS:
            imgui.get_io().add_key_event(_EDITING_KEYS[key], action != glfw.RELEASE)
        if imgui.is_popup_open("", imgui.PopupFlags.ANY_POPUP):
            return  # the popup handles keys, including Esc
        # Key codes are positions on a US keyboard, so shortcuts use the layout's letter.
        letter = glfw.get_key_name(key, scancode) or ""
        if len(letter) == 1 and letter.isascii():
            key = ord(letter.upper())
        command = {
            glfw.KEY_R: self.playground.reset,
            glfw.KEY_N: self.playground.reinitialize,
            glfw.KEY_SPACE: self.playground.toggle_pause,
            glfw.KEY_S: self.playground.step_once,
            glfw.KEY_ESCAPE: self.close,
        }.get(key)
        if command and (action == glfw.PRESS or (action == glfw.REPEAT and key == glfw.KEY_S)):
            command()

    def _on_drop(self, paths: list[str]) -> None:
        if len(paths) != 1:
            raise ValueError(f"Drop one file at a time, not {len(paths)}.")
        self.playground.open_file(Path(paths[0]))

    def _on_move(self, x: float, y: float) -> None:
        # The cursor is in screen coordinates, which differ from pixels on some HiDPI screens.
        units, pixels = glfw.get_window_size(self.handle), glfw.get_framebuffer_size(self.handle)
        to_points = pixels[0] / max(units[0], 1) / self.dashboard.gui.scale
        imgui.get_io().add_mouse_pos_event(x * to_points, y * to_points)

    def _on_enter(self, has_entered: int) -> None:
        if not has_entered and not any(imgui.get_io().mouse_down):
            imgui.get_io().add_mouse_pos_event(-imgui.FLT_MAX, -imgui.FLT_MAX)

    def _on_button(self, button: int, action: int, modifiers: int) -> None:
        if button in (glfw.MOUSE_BUTTON_LEFT, glfw.MOUSE_BUTTON_RIGHT):
            imgui.get_io().add_mouse_button_event(button, action == glfw.PRESS)


@contextmanager
def open_window(
    setup: Setup, size: tuple[int, int], steps: int | None = None
) -> Iterator[LiveWindow]:
    """On exit the trained model is moved back to its original context."""
    with ExitStack() as cleanup:
        handle, context = cleanup.enter_context(display.open_context(size))
        device = cleanup.enter_context(gpu.get_device(context).make_current())
        playground = cleanup.enter_context(closing(Playground(setup, context, steps)))
        dashboard = cleanup.enter_context(closing(Dashboard(device, playground, is_offline=False)))
        yield LiveWindow(handle, device, playground, dashboard)


@contextmanager
def _defer_interrupts(on_interrupt: Callable[[], None]) -> Iterator[None]:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    interrupts = []

    def handle_interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        on_interrupt()

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupts:
        raise KeyboardInterrupt
