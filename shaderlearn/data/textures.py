"""The caller's textures as data: one row per texel, with their channels concatenated."""

import re
from dataclasses import dataclass
from typing import TypeGuard

from .. import gpu
from .examples import RowLayout

#: A texture, alone or with the channels to use, such as `(normals, "xyz")`.
TextureLike = gpu.Texture | tuple[gpu.Texture, str]
Textures = TextureLike | list[TextureLike] | tuple[TextureLike, ...]

_LANES = "xyzw"


@dataclass(frozen=True)
class Channels:
    """Textures of one size, and the components of each that are columns."""

    name: str
    textures: tuple[gpu.Texture, ...]
    lanes: tuple[str, ...]
    #: The number of alpha channels that were not selected by name, and may be unused.
    alpha_count: int = 0

    @property
    def size(self) -> tuple[int, int]:
        return self.textures[0].size

    @property
    def count(self) -> int:
        return sum(map(len, self.lanes))

    def take_first(self, required: int) -> Channels:
        """Drops the extra channels, which must all belong to the last texture."""
        extra_count = self.count - required
        if extra_count <= 0:
            return self
        if extra_count >= len(self.lanes[-1]) or (
            extra_count == self.alpha_count and "w" in self._earlier_lanes
        ):
            counts = " + ".join(str(len(lanes)) for lanes in self.lanes)
            raise ValueError(
                f"{self.name} has {counts} channels, but the model has use for {required}: "
                "name those to use, as in (texture, 'rgb')"
            )
        return Channels(self.name, self.textures, (*self.lanes[:-1], self.lanes[-1][:-extra_count]))

    def get_sampler_uniforms(self, uniform: str) -> dict[str, gpu.Texture]:
        """For the samplers of shaders/passes/channels.jinja."""
        return {f"{uniform}{index}": texture for index, texture in enumerate(self.textures)}

    @property
    def _earlier_lanes(self) -> str:
        return "".join(self.lanes[:-1])


@dataclass(frozen=True)
class TextureExamples:
    """Data that is already on the GPU."""

    layout: RowLayout
    x: Channels
    y: Channels
    weight: Channels | None
    classes: int

    def __len__(self) -> int:
        width, height = self.x.size
        return width * height

    @property
    def total_weight(self) -> float:
        """Valid only without weights, whose sum is on the GPU."""
        return float(len(self))


def contains_textures(given: object) -> bool:
    """Inspects only the first element, as a list may hold a million rows."""
    for _ in range(2):
        if isinstance(given, list | tuple) and given:
            given = given[0]
    return isinstance(given, gpu.Texture)


def parse_channels(name: str, given: object, context: gpu.Context | None) -> Channels:
    if (
        isinstance(given, list | tuple)
        and contains_textures(given)
        and not _has_channel_names(given)
    ):
        parts = {f"{name}[{index}]": part for index, part in enumerate(given)}
    else:
        parts = {name: given}
    textures: list[gpu.Texture] = []
    lanes, alphas = [], 0
    for label, part in parts.items():
        texture, letters = part if _has_channel_names(part) else (part, None)
        textures.append(texture := gpu.check_texture(label, texture, context))
        if texture.size != textures[0].size:
            raise ValueError(
                f"{name}[0] is a texture of size {textures[0].size}, "
                f"but {label} of size {texture.size}"
            )
        present = _LANES[: texture.components]
        lanes.append(present if letters is None else _parse_lanes(label, letters, present))
        alphas += letters is None and present == _LANES
    return Channels(name, tuple(textures), tuple(lanes), alphas)


def require_same_size(first: Channels, *others: Channels) -> None:
    for other in others:
        if other.size != first.size:
            raise ValueError(
                f"{first.name} is a texture of size {first.size}, "
                f"but {other.name} of size {other.size}"
            )


def validate_texture_count(limit: int, *given: Channels) -> None:
    if sum(len(channels.textures) for channels in given) > limit:
        counts = " and ".join(f"{channels.name} has {len(channels.textures)}" for channels in given)
        raise ValueError(
            f"too many textures: {counts}, but OpenGL 3.3 guarantees room for {limit}. "
            "Put four channels in each"
        )


def _has_channel_names(part: object) -> TypeGuard[tuple[object, str]]:
    return isinstance(part, list | tuple) and len(part) == 2 and isinstance(part[1], str)


def _parse_lanes(name: str, letters: str, present: str) -> str:
    lanes = letters.translate(str.maketrans("rgba", _LANES))
    if not re.fullmatch(f"[{present}]+", lanes) or len(set(lanes)) < len(lanes):
        raise ValueError(
            f"{name} has the channels {'rgba'[: len(present)]!r} or {present!r}: "
            f"name some of them, once each, not {letters!r}"
        )
    return lanes
