"""GLSL to HLSL and WGSL, through the Slang compiler.

The slangpy package ships the compiler but offers it only for a running GPU device, so this calls
its C interface (slang.h, slang-deprecated.h).
"""

import ctypes
import importlib.util
import re
import threading
from functools import cache
from itertools import takewhile
from pathlib import Path

from .. import extras

#: Makes Slang keep a function that no entry point calls, and keep its name.
EXPORT_QUALIFIER = "export __extern_cpp "

# Slang's GLSL module does not declare that `mat4 * vec4` works in WGSL, though it does.
_OPTIONS = "-allow-glsl -whole-program -ignore-capabilities -line-directive-mode none"
_SLANG_SOURCE = 1
_lock = threading.Lock()  # a session is not thread-safe


class _SessionOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("api_version", ctypes.c_uint32),
        ("min_language_version", ctypes.c_uint32),
        ("enable_glsl", ctypes.c_bool),
        ("reserved", ctypes.c_uint32 * 16),
    )


def find_library() -> Path:
    """Finds the compiler without importing slangpy, which is slow."""
    with extras.require_extra("translate"):
        package = importlib.util.find_spec("slangpy")
        if package and package.origin:
            for path in Path(package.origin).parent.glob("*slang-compiler*"):
                if path.suffix != ".lib":
                    return path
        raise ModuleNotFoundError(name="slangpy")


def translate_glsl(source: str, language: str) -> str:
    """The functions that have EXPORT_QUALIFIER and their callees, under the header comment."""
    with _lock:
        code = _compile_source(source, language)
    # Pragmas would change how the rest of the user's shader is compiled, and these need none.
    code = re.sub(r"^#.*\n", "", code.replace("\r", ""), flags=re.MULTILINE).strip()
    comment = takewhile(lambda line: line.startswith("//"), source.splitlines())
    return "\n".join([*comment, "", code, ""])


@cache
def _open_session() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    slang, session = ctypes.CDLL(str(find_library())), ctypes.c_void_p()
    slang.spCreateCompileRequest.restype = slang.spGetCompileRequestCode.restype = ctypes.c_void_p
    slang.spGetDiagnosticOutput.restype = ctypes.c_char_p
    options = _SessionOptions(ctypes.sizeof(_SessionOptions), 0, 2025, True)
    if slang.slang_createGlobalSession2(ctypes.byref(options), ctypes.byref(session)) < 0:
        raise OSError("the Slang compiler in the slangpy package failed to create a session")
    return slang, session


def _compile_source(source: str, language: str) -> str:
    slang, session = _open_session()
    request = ctypes.c_void_p(slang.spCreateCompileRequest(session))
    try:
        options = f"-target {language} {_OPTIONS}".encode().split()
        arguments = (ctypes.c_char_p * len(options))(*options)
        slang.spProcessCommandLineArguments(request, arguments, len(options))
        unit = slang.spAddTranslationUnit(request, _SLANG_SOURCE, b"model")
        slang.spAddTranslationUnitSourceString(request, unit, b"model.glsl", source.encode())
        if slang.spCompile(request) < 0:
            log = " ".join(slang.spGetDiagnosticOutput(request).decode().split())
            raise ValueError(f"Slang cannot translate the model to {language}: {log[:400]}")
        size = ctypes.c_size_t()
        code = slang.spGetCompileRequestCode(request, ctypes.byref(size))
        return ctypes.string_at(code, size.value).decode()
    finally:
        slang.spDestroyCompileRequest(request)
