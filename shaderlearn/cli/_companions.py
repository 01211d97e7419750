"""Names the files that accompany a shader, so that no two shaders share one."""

import os
from collections.abc import Iterable
from pathlib import Path

GRID_SUFFIX, PREVIEW_SUFFIX = ".grid.png", ".preview.png"


def choose_companion_stem(shader: Path, unrelated: Iterable[str]) -> str:
    """The stem of the shader's grid and preview: "wall" for wall.glsl, or else "wall.glsl".

    The long stem is chosen if it is in use already, or if the companions of the short one may be
    those of another file, such as wall.gdshader. The paths in `unrelated` are known to have none.
    """
    long_stem = _get_long_stem(shader)
    if _has_companions(shader.parent, long_stem):
        return long_stem
    if not _has_companions(shader.parent, shader.stem):
        return shader.stem
    excluded = {shader.resolve(), *(Path(path).resolve() for path in unrelated)}
    has_other_owner = any(
        path.stem == shader.stem
        and path.is_file()
        and path.suffix not in (".png", ".safetensors")
        and path.resolve() not in excluded
        and not _has_companions(shader.parent, _get_long_stem(path))
        for path in shader.parent.iterdir()
    )
    return long_stem if has_other_owner else shader.stem


def _get_long_stem(shader: Path) -> str:
    return shader.name if shader.suffix else f"{shader.name}.shader"


def _has_companions(directory: Path, stem: str) -> bool:
    return any(os.path.lexists(directory / (stem + end)) for end in (GRID_SUFFIX, PREVIEW_SUFFIX))
