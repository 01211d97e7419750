"""Locates the shader files. A formula is registered by its file in a formula directory."""

from functools import cache
from pathlib import Path

# A wheel has the directory inside the package; a checkout has it beside the package.
_PACKAGE = Path(__file__).parent
SHADERS = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"


@cache
def list_formulas(directory: str) -> frozenset[str]:
    return frozenset(path.stem for path in (SHADERS / directory).glob("*.glsl"))


@cache
def read_shader(path: str) -> str:
    return (SHADERS / path).read_text(encoding="utf-8")
