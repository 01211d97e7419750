"""Opens a context that needs no window, on a hardware device if there is one."""

import ctypes
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import moderngl

from ..errors import ContextError
from . import binding

#: Newest first. NVIDIA's drivers, and most on Windows, give just the version that is asked for.
VERSIONS = 460, 450, 440, 430, 420, 410, 400, 330

_MAX_DEVICES = 16
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")
_ADVICE = {
    "linux": "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1 libegl-mesa0 "
    "libgl1-mesa-dri. On Fedora: sudo dnf install mesa-libEGL mesa-libGL mesa-dri-drivers.",
    "darwin": "macOS has OpenGL built in, but some virtual machines and SSH logins lack it.",
    "win32": "Install the driver from your graphics card's maker.",
}


def is_software(context: moderngl.Context) -> bool:
    return any(name in context.info["GL_RENDERER"].lower() for name in _SOFTWARE_RENDERERS)


def open_context() -> moderngl.Context:
    """A new context, which is not left current."""
    # moderngl makes each new context its default, which belongs to the caller's program.
    store = moderngl._store  # type: ignore[attr-defined]
    default = store.default_context
    try:
        return _open_on_daemon_thread() if sys.platform == "win32" else _open_preferred_context()
    finally:
        store.default_context = default


def _open_on_daemon_thread() -> moderngl.Context:
    """Windows ties a context to a hidden window, and destroys a thread's windows when it ends."""
    result: Future[moderngl.Context] = Future()

    def open_and_pump_messages() -> None:
        try:
            result.set_result(_open_preferred_context())
        except BaseException as error:
            result.set_exception(error)
        else:
            _pump_messages()

    threading.Thread(target=open_and_pump_messages, name="shaderlearn context", daemon=True).start()
    return result.result()


def _pump_messages() -> None:
    """Never returns. An unresponsive window would block programs that broadcast messages."""
    from ctypes import wintypes

    user32, message = ctypes.CDLL("user32"), ctypes.pointer(wintypes.MSG())
    while True:
        if user32.GetMessageW(message, None, 0, 0) > 0:
            user32.DispatchMessageW(message)


def _list_backend_settings() -> list[dict[str, Any]]:
    if sys.platform in ("darwin", "win32"):
        return [{}]
    # The unversioned library names exist only with -dev packages.
    egl = {"backend": "egl", "libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
    return [egl | {"device_index": index} for index in range(_MAX_DEVICES)]


def _create_context(settings: dict[str, Any]) -> moderngl.Context:
    """The oldest version comes first: it tests the device, and may already give the newest."""
    *newer, oldest = VERSIONS
    context = moderngl.create_context(oldest, standalone=True, **settings)
    if context.version_code == oldest:
        for version in newer:
            with suppress(Exception):
                newer_context = moderngl.create_context(version, standalone=True, **settings)
                context.release()
                return newer_context
    return context


def _open_preferred_context() -> moderngl.Context:
    opened, failures = [], []
    for settings in _list_backend_settings():
        try:
            context = _create_context(settings)
        except Exception as error:  # the backends raise plain Exception
            failures.append(str(error))
            continue
        with context:
            is_software_device = is_software(context)
        opened.append(context)
        if not is_software_device:
            opened.reverse()
            break
    if not opened:
        advice = _ADVICE.get(sys.platform, _ADVICE["linux"])
        raise ContextError(f"No OpenGL 3.3 context could be opened ({failures[0]}). {advice}")
    for unused in opened[1:]:
        unused.release()
    if left_current := binding.get_current():  # as it is on Windows and macOS
        left_current.release()
    return opened[0]
