"""Optional libraries."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager

_WINDOW_INSTALL_HINTS = {
    "slimgui": "It is installed with shaderlearn only where it has a wheel, which Intel Macs and "
    "Windows on ARM lack. Run: pip install slimgui. Without a wheel that needs a C++ compiler "
    "(on a Mac: xcode-select --install); on Windows an x64 Python needs none.",
    "glfw": "Run: pip install glfw. Where that has no wheel, as for Windows on ARM, also install "
    "the GLFW library, and set PYGLFW_LIBRARY to its path.",
}


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Wraps an extra's imports, so that a missing library's error gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, from shaderlearn's {extra!r} extra. "
            f'In the shaderlearn checkout, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error


def require_window_libraries(*names: str) -> None:
    for name in names:
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise ImportError(
                f"The window needs {name} ({error}). {_WINDOW_INSTALL_HINTS[name]} "
                "Training, prediction and export work without it.",
                name=name,
            ) from error
