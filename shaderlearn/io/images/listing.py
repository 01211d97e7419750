"""Lists the image files of a directory."""

import os
from pathlib import Path

_SUFFIXES = """
    .avif .bmp .dpx .exr .gif .hdr .jfif .jp2 .jpeg .jpg .pgm .png
    .pnm .ppm .qoi .tga .tif .tiff .webp
""".split()  # noqa: SIM905
_GENERATED_SUFFIXES = ".preview.png", ".grid.png"


def expand_directory[T](source: T) -> list[T | Path]:
    """A directory's images, sorted, without hidden files or a fit's outputs. Or else `[source]`."""
    if not (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        return [source]
    if not (paths := sorted(filter(_is_input_image, Path(source).iterdir()))):
        raise ValueError(f"there are no images in {source}; its subdirectories are not searched")
    return [*paths]


def _is_input_image(path: Path) -> bool:
    is_excluded = path.name.startswith(".") or path.name.endswith(_GENERATED_SUFFIXES)
    return path.is_file() and path.suffix.lower() in _SUFFIXES and not is_excluded
