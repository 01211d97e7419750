"""A process that is forked after OpenGL was used lacks the driver's threads, and would hang.

Only the parent can tell, at the time of the fork, so this module loads with the package.
"""

import ctypes
import os
import sys
from contextlib import suppress

from .errors import ContextError

ADVICE = (
    "OpenGL does not survive fork(). Start worker processes with "
    "multiprocessing.get_context('spawn'), or fork before any OpenGL context is made."
)
_CURRENT_CONTEXT = {"libEGL.so.1": "eglGetCurrentContext", "libGL.so.1": "glXGetCurrentContext"}

#: The first of this process and its ancestors that was seen using OpenGL.
_driver_owner: int | None = None


def require_unforked_process() -> None:
    if _driver_owner not in (None, os.getpid()):
        raise ContextError(ADVICE)


def _has_used_opengl() -> bool:
    # moderngl loads this for its first EGL context. The driver stays after that is released.
    if "glcontext.egl" in sys.modules:
        return True
    store = getattr(sys.modules.get("moderngl"), "_store", None)
    if store and store.default_context:
        return True
    for library, name in _CURRENT_CONTEXT.items():
        with suppress(OSError):  # it is not loaded
            getter = ctypes.CDLL(library, os.RTLD_NOLOAD)[name]
            getter.restype = ctypes.c_void_p
            if getter():
                return True
    return False


def _record_driver_owner() -> None:
    global _driver_owner
    if _driver_owner is None and _has_used_opengl():
        _driver_owner = os.getpid()


if sys.platform != "win32":
    os.register_at_fork(before=_record_driver_owner)
