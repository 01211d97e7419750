"""Reads a material's maps as one stack of channels, and infers their roles and tiling."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..io import images

type Sources = (
    str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, images.Source]
)

#: Larger maps are scaled down to this.
WORKING_TEXELS = 2048 * 2048
MAX_MAPS = 8

_ROLE_KEYWORDS = {
    "albedo": "albedo alb basecolor basecolour color colour col diffuse diff",
    "normal": "normal normals normalgl norm nor nrm",
    "roughness": "roughness rough rgh",
    "metallic": "metallic metalness metal",
    "height": "height displacement disp bump",
    "occlusion": "occlusion ambientocclusion ao occ",
    # Packed or inverted maps, which would be lit wrongly under the roles above.
    "other": "arm orm rma mra dx directx normaldx gloss glossiness specular spec emission emissive "
    "opacity alpha mask",
}
_ROLES = {word: role for role, words in _ROLE_KEYWORDS.items() for word in words.split()}


class Map(NamedTuple):
    name: str
    role: str
    channels: int


class Maps(NamedTuple):
    maps: tuple[Map, ...]
    #: Shape (height, width, channels), from 0 to 1, with the top row first.
    texels: np.ndarray
    notes: tuple[str, ...]

    def split_channels(self, channels: np.ndarray) -> list[np.ndarray]:
        """Splits the last axis of `channels` by map."""
        return np.split(channels, np.cumsum([entry.channels for entry in self.maps])[:-1], axis=-1)

    def is_tileable(self) -> bool:
        """Whether the RMS difference across each seam is at most twice the largest interior one."""
        for lines in self.texels, self.texels.swapaxes(0, 1):
            seam, *interior = np.mean((lines - np.roll(lines, 1, axis=0)) ** 2, axis=(1, 2))
            if seam > 4 * max(interior, default=0):
                return False
        return True


def read_maps(sources: Sources) -> Maps:
    named = _name_sources(sources)
    roles = _infer_roles([name for name, _ in named])
    decoded_maps = [
        _read_map(*named_source, role) for named_source, role in zip(named, roles, strict=True)
    ]
    height, width = max((decoded.frames.shape[1:3] for decoded in decoded_maps), key=np.prod)
    largest = max((decoded.size for decoded in decoded_maps), key=np.prod)
    maps, parts, notes = [], [], []
    if largest != (width, height):
        notes.append("The maps were scaled down from {} x {}.".format(*largest))
    for (name, _), role, ((texels,), _, size, map_notes) in zip(
        named, roles, decoded_maps, strict=True
    ):
        if abs(size[0] * largest[1] - size[1] * largest[0]) > max(largest):
            raise ValueError(
                "{} is {} x {}, and another map is {} x {}: ".format(name, *size, *largest)
                + "the maps of a material must have the same proportions"
            )
        if texels.shape[:2] != (height, width):
            notes.append("{} was enlarged from {} x {}.".format(name, *size))
        channels = texels.shape[-1]
        maps.append(Map(name, "other" if role == "normal" and channels < 3 else role, channels))
        parts.append(images.resize(texels, width, height).clip(0, 1))
        notes += [f"{name}: {note}" for note in map_notes]
    return Maps(tuple(maps), np.dstack(parts), tuple(notes))


def _name_sources(sources: Sources) -> list[tuple[str, images.Source]]:
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    if isinstance(sources, Mapping):
        named = [(str(name), source) for name, source in sources.items()]
    elif isinstance(sources, list | tuple) and all(
        isinstance(source, str | os.PathLike) for source in sources
    ):
        paths = (path for source in sources for path in images.expand_directory(source))
        named = [(Path(path).stem, path) for path in paths]
    else:
        raise TypeError(
            "maps must be a directory, a list of paths, or a dictionary from names to images"
        )
    if not 1 <= len(named) <= MAX_MAPS:
        raise ValueError(f"a material has 1 to {MAX_MAPS} maps, not {len(named)}")
    return named


def _infer_roles(names: list[str]) -> list[str]:
    """Uses the last keyword of each name. A prefix common to all is the material's name."""
    words = [
        re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) for name in names
    ]
    prefix_length = len(os.path.commonprefix(words)) if len(names) > 1 else 0  # noqa: RUF071
    roles: list[str] = []
    for name in words:
        role = next(
            (_ROLES[word] for word in reversed(name[prefix_length:]) if word in _ROLES), "other"
        )
        roles.append("other" if role in roles else role)
    return roles


def _read_map(name: str, source: images.Source, role: str) -> images.DecodedImage:
    decoded = images.read(
        source,
        is_colour=role == "albedo",
        premultiply=False,
        max_pixels=lambda frame_count: WORKING_TEXELS // frame_count,
    )
    if len(decoded.frames) > 1:
        raise ValueError(f"{name} is an animation, and a map must be a still")
    return decoded
