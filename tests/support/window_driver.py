"""Drives a real window with xdotool, one frame at a time, and reads the X server's pixels."""

import subprocess
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

import glfw
import numpy as np
from PIL import ImageGrab
from slimgui import imgui

from shaderlearn.plots import PALETTE
from shaderlearn.window import loop, widgets
from shaderlearn.window.presets import PRESETS
from shaderlearn.window.problem import Problem
from shaderlearn.window.setup import Setup

TIMEOUT_SECONDS = 120  # seconds; only a failing test waits that long
_CONTROLS = (
    "button",
    "invisible_button",
    "begin_combo",
    "selectable",
    "slider_float",
    "color_button",
)


def run_xdotool(*arguments):
    result = subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True)
    return result.stdout.strip()


def get_title():
    return run_xdotool("search", "--name", "^shaderlearn", "getwindowname")


def capture_window(handle):
    left, top = glfw.get_window_pos(handle)
    width, height = glfw.get_window_size(handle)
    grabbed = ImageGrab.grab((left, top, left + width, top + height))
    return np.array(grabbed.convert("RGB")).astype(int)


def create_preset_setup(name):
    return Setup.from_preset(PRESETS[name], seed=0)


def create_user_setup(model, X, y, batch_size=None, speed=100, **names):
    return Setup(model, Problem.from_data(model, X, y, title="Mine", **names), batch_size, speed)


def classify_colour(pixel):
    """Returns the class whose colour `pixel` is a tint of."""
    tint, hues = 255.0 - np.asarray(pixel), 255.0 - PALETTE[:3]
    assert tint.max() > 20, f"{pixel} has no colour"
    return int((hues @ tint / np.linalg.norm(hues, axis=1)).argmax())


def get_plot_pixel(dashboard, plane, *position):
    """Converts plot coordinates to a pixel's (column, row)."""
    (low, high), box = plane.bounds, dashboard.plot.box
    x, y = (position - low) / (high - low)
    point = box.left + x * box.width, box.top + (1 - y) * box.height
    return tuple(int(dashboard.gui.scale * coordinate) for coordinate in point)


class Driver:
    def __init__(self, window, on_drop):
        self.window, self.playground = window, window.playground
        self.controls, self.texts, self._on_drop = {}, [], on_drop

    @property
    def run(self):
        return self.playground.run

    def run_frames(self, count=3):
        """ImGui processes a move, a press and a release in one frame each."""
        for _ in range(count):
            self.controls.clear()
            self.texts.clear()
            glfw.get_window_pos(self.window.handle)  # a round trip flushes pending events
            self.window.run_frame()

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, (
                f"the condition was not met within {TIMEOUT_SECONDS} s"
            )
            self.run_frames(1)

    def press_key(self, key):
        run_xdotool("key", key)
        self.run_frames(1)

    def type_text(self, text):
        """Types `text`, then Enter. ImGui processes a press and a release in one frame each."""
        run_xdotool("type", "--", text)
        run_xdotool("key", "Return")
        self.run_frames(4)

    def move_mouse(self, x, y):
        left, top = glfw.get_window_pos(self.window.handle)
        run_xdotool("mousemove", left + int(x), top + int(y))
        self.run_frames(2)

    def click_at(self, x, y, button=1):
        self.move_mouse(x, y)
        run_xdotool("click", button)
        self.run_frames()

    def click(self, name, fraction=None):
        """Clicks a control near its left edge, or at `fraction` of its width."""
        left, top, width = self.controls[name]
        point = left + (8 if fraction is None else fraction * width), top + 8
        self.click_at(*np.multiply(point, self.window.dashboard.gui.scale))

    def select_option(self, name, option):
        self.click(name)
        self.click(option)

    def drop_files(self, *paths):
        """xdotool cannot drag from another program, so this calls GLFW's drop callback."""
        self._on_drop(self.window.handle, list(paths))
        self.run_frames(2)

    def get_pixel(self, *position):
        return get_plot_pixel(self.window.dashboard, self.playground.slice, *position)

    def get_neuron_centre(self, column, unit):
        """Returns the centre of a neuron's thumbnail."""
        return self.window.dashboard.diagram.boxes[column][unit].reshape(2, 2).mean(axis=0)

    def capture_screen(self):
        return capture_window(self.window.handle)

    def get_colour_at(self, *position):
        return self.capture_screen()[self.get_pixel(*position)[::-1]]

    def patch_with_spy(self, module, name):
        """Records each control's position, and all drawn text."""
        function = getattr(module, name)

        def spy(*arguments, **options):
            if name in _CONTROLS:
                label = arguments[0].strip("#").split(" ##")[0]
                self.controls[label] = *imgui.get_cursor_screen_pos(), imgui.calc_item_width()
            else:
                self.texts.append(arguments[name == "draw_text"])
            return function(*arguments, **options)

        return mock.patch.object(module, name, spy)


@contextmanager
def drive_window(setup, size=(1280, 720), steps=None, paused=True):
    run_xdotool("mousemove", 2500, 1400)
    with (
        mock.patch.object(
            glfw, "set_drop_callback", wraps=glfw.set_drop_callback
        ) as set_drop_callback,
        loop.open_window(setup, size, steps) as window,
        ExitStack() as spies,
    ):
        driver = Driver(window, on_drop=set_drop_callback.call_args.args[1])
        for name in (*_CONTROLS, "set_tooltip"):
            spies.enter_context(driver.patch_with_spy(imgui, name))
        spies.enter_context(driver.patch_with_spy(widgets, "draw_text"))
        window.playground.is_paused = paused
        driver.run_frames(2)
        yield driver
