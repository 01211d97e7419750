"""Opens a GLFW window with the newest OpenGL version, and restores the process state on exit."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import glfw

from .. import gpu
from ..errors import ContextError
from ..gpu import canvas, headless

_MIN_SIZE = 640, 360
_HINTS = {
    glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE,
    glfw.OPENGL_FORWARD_COMPAT: True,  # required on macOS
    glfw.SCALE_TO_MONITOR: True,
    glfw.ALPHA_BITS: 0,
    glfw.DEPTH_BITS: 0,
    glfw.STENCIL_BITS: 0,
}
_HEADLESS_ADVICE = (
    "Without a display, model.fit trains the same model, and shaderlearn.window.record or "
    "`shaderlearn play -o run.gif` saves this view as a PNG or GIF. In a notebook, "
    "shaderlearn's 'notebook' extra shows it in the cell."
)


@contextmanager
def open_context(size: tuple[int, int]) -> Iterator[tuple[Any, gpu.Context]]:
    """Yields the GLFW window handle and its context, which is current."""
    if threading.current_thread() is not threading.main_thread():
        raise ContextError(f"A window can be opened only on the main thread. {_HEADLESS_ADVICE}")
    with ExitStack() as cleanup:
        cleanup.enter_context(canvas.release_current_context())
        # Relevant errors are queried explicitly. Others, such as a missing icon, are harmless.
        cleanup.callback(setattr, glfw, "ERROR_REPORTING", glfw.ERROR_REPORTING)
        glfw.ERROR_REPORTING = "ignore"
        previous_context: Any = glfw.get_current_context()
        owns_glfw = glfw.get_error()[0] == glfw.NOT_INITIALIZED
        # An X server resets when its last client disconnects, and drops a concurrent connection.
        if not (glfw.init() or glfw.init()):
            raise _create_error("There is no display to open a window on")
        if owns_glfw:
            cleanup.callback(glfw.terminate)
        cleanup.callback(glfw.make_context_current, previous_context)

        handle = _create_window(size)
        cleanup.callback(glfw.destroy_window, handle)
        glfw.set_window_size_limits(handle, *_MIN_SIZE, glfw.DONT_CARE, glfw.DONT_CARE)
        glfw.make_context_current(handle)
        glfw.swap_interval(0)  # vertical sync would take time from training
        yield handle, cleanup.enter_context(canvas.adopt_context(glfw.get_proc_address))


def _create_window(size: tuple[int, int]) -> Any:
    glfw.default_window_hints()
    try:
        for hint, value in _HINTS.items():
            glfw.window_hint(hint, value)
        for version in headless.VERSIONS:
            glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, version // 100)
            glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, version // 10 % 10)
            if handle := glfw.create_window(*size, "shaderlearn", None, None):
                return handle
        raise _create_error("No window with OpenGL 3.3 could be opened")
    finally:
        glfw.default_window_hints()


def _create_error(message: str) -> ContextError:
    reason = os.fsdecode(glfw.get_error()[1] or "GLFW gave no reason")
    return ContextError(f"{message} ({reason}). {_HEADLESS_ADVICE}")
