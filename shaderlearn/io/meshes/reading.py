"""Reads a mesh as triangle corners: float64 with shape (triangles, 3, 3)."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from . import formats, gltf, polygons, three_mf

MAX_BYTES = 2_000_000_000
MAX_TRIANGLES = 20_000_000

_POLYGON_READERS = {".obj": formats.read_obj, ".off": formats.read_off, ".ply": formats.read_ply}
_GLTF = ".gltf", ".glb"
_MEMBER_SUFFIXES = *_POLYGON_READERS, *_GLTF, ".stl", ".3mf"  # the suffixes read from an archive
_ARCHIVES = ".zip", ".tar.gz", ".tar.bz2", ".bz2"


def read_triangles(source: Any, name: str) -> np.ndarray:
    if not isinstance(source, trimesh.Trimesh | str | os.PathLike):
        raise TypeError(f"mesh must be a path or a trimesh.Trimesh, not {type(source).__name__}")
    if isinstance(source, trimesh.Trimesh):
        meshes: Iterator[np.ndarray] = map(_get_corners, [source])
    elif (size := Path(source).stat().st_size) > MAX_BYTES:
        raise ValueError(f"{name} has {size:,} bytes; the limit is {MAX_BYTES:,}")
    else:
        meshes = _read_meshes(Path(source), Path.read_bytes)

    batches, count = [], 0
    try:
        for corners in meshes:
            if (count := count + len(corners)) > MAX_TRIANGLES:
                raise ValueError(
                    f"it has at least {count:,} triangles; the limit is {MAX_TRIANGLES:,}"
                )
            if not np.isfinite(corners).all():
                raise ValueError("it has vertices that are not finite numbers")
            batches.append(corners)
    except Exception as error:  # a corrupt file can raise any exception in a reader
        reason = " ".join(str(error).split())
        if not isinstance(error, ValueError | OSError | ImportError | NotImplementedError):
            reason = f"it is damaged ({type(error).__name__}: {reason})"
        raise ValueError(f"cannot read {name}: {reason}") from None
    if not count:
        raise ValueError(f"{name} has no triangles: points and lines enclose nothing")
    return np.concatenate(batches)


def _read_meshes(path: Path, read_file: Callable[[Path], bytes]) -> Iterator[np.ndarray]:
    suffix, content = path.suffix.lower(), read_file(path)
    if suffix in _POLYGON_READERS:
        yield polygons.triangulate(*_POLYGON_READERS[suffix](content))
    elif suffix == ".stl":
        yield formats.read_stl(content)
    elif suffix in _GLTF:
        yield from gltf.read_triangles(content, lambda name: read_file(path.parent / name))
    elif suffix == ".3mf":
        yield from three_mf.read_triangles(content)
    elif path.name.lower().endswith(_ARCHIVES):
        yield from _read_archive(path)
    else:
        yield _get_corners(trimesh.load_mesh(path, process=False, skip_materials=True))


def _read_archive(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        unpacked: dict[str, Any] = trimesh.util.decompress(file, path.name)
        members = {Path(name): stream.read() for name, stream in unpacked.items() if stream}
    for member in members:
        # macOS adds a hidden resource-fork file for each member.
        if member.suffix.lower() in _MEMBER_SUFFIXES and not member.name.startswith("."):
            yield from _read_meshes(member, members.__getitem__)


def _get_corners(mesh: trimesh.Trimesh) -> np.ndarray:
    return polygons.gather_corners(np.asarray(mesh.vertices), np.asarray(mesh.faces))
