"""Checks output paths, and writes files atomically."""

import errno
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """The old file is unchanged until all of `content` is on disk. A stream is written in place."""
    try:
        if is_stream(path):
            _write_stream(path, content)
        else:
            _replace_file(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def write_new_file(path: Path, content: bytes) -> Path:
    """Writes to the first of `generate_numbered_paths(path)` that does not exist. Returns it."""
    candidates = generate_numbered_paths(path)
    while True:
        with suppress(FileExistsError):
            (path := next(candidates)).touch(exist_ok=False)
            break
    try:
        _replace_file(path, content)
    except OSError:
        path.unlink()
        raise
    return path


def generate_numbered_paths(path: Path) -> Iterator[Path]:
    """model.glsl, model-2.glsl, model-3.glsl and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises the OSError that `write_atomically` would, unless that depends on the content."""
    target = Path(os.path.realpath(path))
    try:
        if is_stream(path):
            if find_descriptor(path) is None and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        elif target.is_dir():
            raise IsADirectoryError(errno.EISDIR, "it is a directory")
        elif not (Path(path).parent.is_dir() and target.parent.is_dir()):
            raise FileNotFoundError(errno.ENOENT, f"there is no directory {target.parent}")
        else:
            with suppress(FileNotFoundError):
                target.stat()  # Raises if the name is too long or is a symlink loop.
            # Permission bits miss ACLs, read-only mounts and full disks, so write a byte.
            with _use_temporary_path(target) as temporary:
                temporary.write_bytes(b"\0")
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a pipe, a device, or an alias of an open file descriptor."""
    path = Path(path)
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or find_descriptor(path) is not None


def find_descriptor(path: str | os.PathLike[str]) -> int | None:
    """The open file descriptor that a path such as /dev/stdout or /dev/fd/3 refers to."""
    path = Path(path)
    if not path.exists():
        return None
    for descriptor in 1, 2:
        with suppress(OSError):  # The descriptor is closed.
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)


def get_image_format(path: str | os.PathLike[str]) -> str:
    """Pillow's name for the format that the extension selects."""
    from PIL import Image

    extension = Path(path).suffix.lower() or (".png" if is_stream(path) else "")
    image_format = Image.registered_extensions().get(extension)
    if image_format is None or image_format not in Image.SAVE:
        raise ValueError(f"{path} must end in an image format's extension, such as .png")
    return image_format


def check_image_path(path: str | os.PathLike[str]) -> None:
    """Validates an image's output path. Call it before computing the image."""
    get_image_format(path)
    check_writable(path)


def write_image(path: str | os.PathLike[str], image: Image, **options: Any) -> None:
    content = io.BytesIO()
    image.save(content, get_image_format(path), **options)
    write_atomically(path, content.getvalue())


def _write_stream(path: str | os.PathLike[str], content: bytes) -> None:
    # Reopening a descriptor by its path would reset the file offset or truncate the file.
    descriptor = find_descriptor(path)
    if descriptor == 1:
        sys.stdout.flush()
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
        stream.write(content)


def _replace_file(target: Path, content: bytes) -> None:
    with _use_temporary_path(target) as temporary:
        with temporary.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)


@contextmanager
def _use_temporary_path(target: Path) -> Iterator[Path]:
    """An unused path in the directory of `target`, which is deleted on exit."""
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()
