"""Which context is current on this thread, in the window system's own terms.

moderngl can make its own contexts current, but cannot restore the previous one.
"""

import ctypes
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int, c_void_p
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

_EGL_DRAW, _EGL_READ = 0x3059, 0x305A


@dataclass(frozen=True)
class _Api:
    """`make_current` takes what `getters` return. The last of those is the context."""

    make_current: Any
    getters: tuple[Callable[[], int | None], ...]
    #: Whether the first handle is a display, which releasing needs too.
    has_display: bool


@dataclass(frozen=True)
class Binding:
    api: _Api
    handles: tuple[int | None, ...]

    def bind(self) -> bool:
        self.api.make_current(*self.handles)
        return self.api.getters[-1]() == self.handles[-1]

    def release(self) -> None:
        display = self.handles[: self.api.has_display]
        self.api.make_current(*display, *[None] * (len(self.handles) - len(display)))


def get_current() -> Binding | None:
    for api in _load_apis():
        if api.getters[-1]():
            return Binding(api, tuple(getter() for getter in api.getters))
    return None


def _load_api(
    library: str, make_current: str, *getters: tuple[Any, ...], has_display: bool
) -> _Api:
    functions = ctypes.CDLL(library)

    def load_getter(name: str, *arguments: int) -> Callable[[], int | None]:
        function = functions[name]
        function.restype, function.argtypes = c_void_p, [c_int] * len(arguments)
        return partial(function, *arguments)

    setter = functions[make_current]
    setter.argtypes = [c_void_p] * len(getters)
    return _Api(setter, tuple(load_getter(*entry) for entry in getters), has_display)


@cache
def _load_apis() -> list[_Api]:
    if sys.platform == "darwin":
        framework = "/System/Library/Frameworks/OpenGL.framework/OpenGL"
        return [
            _load_api(
                framework, "CGLSetCurrentContext", ("CGLGetCurrentContext",), has_display=False
            )
        ]
    if sys.platform == "win32":
        getters = ("wglGetCurrentDC",), ("wglGetCurrentContext",)
        return [_load_api("opengl32", "wglMakeCurrent", *getters, has_display=False)]
    egl = (
        ("eglGetCurrentDisplay",),
        ("eglGetCurrentSurface", _EGL_DRAW),
        ("eglGetCurrentSurface", _EGL_READ),
        ("eglGetCurrentContext",),
    )
    glx = [
        (f"glXGetCurrent{handle}",) for handle in ("Display", "Drawable", "ReadDrawable", "Context")
    ]
    apis = []
    # A library that is not installed cannot have a current context.
    with suppress(OSError):
        apis.append(_load_api("libEGL.so.1", "eglMakeCurrent", *egl, has_display=True))
    with suppress(OSError):
        apis.append(_load_api("libGL.so.1", "glXMakeContextCurrent", *glx, has_display=True))
    return apis
