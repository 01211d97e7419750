"""A model's Grid as an atlas, one 8-bit RGBA image beside the shader, and the code that reads it.

The pixels, in rows from the top, are a checksum, an opaque pixel, the levels' entries with their
features concatenated, and a material's mipmaps. The checksum lets the shader detect a file that
was converted on import, or that belongs to another export.
"""

import base64
import io
import math
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..compiler import literals
from ..compiler.accessors import Accessors, Index
from ..compiler.inline import Literals
from ..compiler.ops import Op, build_ops
from ..counting import ceil_div
from ..layers import Grid
from ..layers.grid import quantize_level
from ..layers.network import Network, Node
from . import material, names
from .description import ModelDescription

#: It follows the shader's stem in the atlas's file name.
ATLAS_SUFFIX = ".grid.png"

# Every desktop GPU supports this size, and WebGL 1 can still index its pixels with floats.
_MAX_RESOLUTION = 4096
# Godot's "Fix Alpha Border" gives a nearly transparent pixel the colour of an opaque neighbour,
# so the header detects that option too.
_CHECKSUM_ALPHA, _HEADER_PIXEL_COUNT = 3, 2


class AtlasLayout(NamedTuple):
    """The hashable part of an atlas, for the templates."""

    file_name: str
    width: int
    height: int
    checksum: tuple[int, ...]
    op_index: int  # of the lookup, in the shader's chain of ops
    feature_count: int
    entry_offset: int
    mipmap_offset: int

    @property
    def label(self) -> str:
        return names.sanitize_label(self.file_name)


@dataclass(frozen=True, eq=False)
class Atlas:
    layout: AtlasLayout
    pixels: np.ndarray  # uint8, with shape (height, width, 4)
    #: For each of the grid's outputs: value = offset + scale * byte / 255.
    offsets: np.ndarray
    scales: np.ndarray

    def encode_png(self) -> bytes:
        from PIL import Image

        content = io.BytesIO()
        Image.fromarray(self.pixels).save(content, "PNG")
        return content.getvalue()

    def encode_base64(self) -> str:
        return base64.b64encode(self.pixels.tobytes()).decode()


class BitCounts(NamedTuple):
    """Of the uncompressed atlas."""

    grid: int
    mipmaps: int


def find_grid_node(network: Network) -> Node | None:
    return next((node for node in network.nodes if isinstance(node.layer, Grid)), None)


def has_hashed_levels(network: Network) -> bool:
    return any(
        isinstance(layer, Grid) and layer.count_dense_levels(network.inputs) < layer.levels
        for layer in network.layers
    )


def count_grid_parameters(network: Network) -> int:
    node = find_grid_node(network)
    return sum(tensor.size for tensor in node.tensors) if node else 0


def count_atlas_bits(model: ModelDescription) -> BitCounts:
    surface = material.read_material(model)
    entry_pixel_count = ceil_div(count_grid_parameters(model.network), 4)
    return BitCounts(32 * entry_pixel_count, 32 * surface.pixel_count if surface else 0)


def build_atlas(model: ModelDescription, stem: str = "model") -> Atlas | None:
    """None for a model that has no Grid."""
    if not (node := find_grid_node(model.network)):
        return None
    if (
        pixel_count := _HEADER_PIXEL_COUNT + sum(count_atlas_bits(model)) // 32
    ) > _MAX_RESOLUTION**2:
        raise ValueError(
            f"the Grid needs an image of {pixel_count:,} pixels, and the limit is "
            f"{_MAX_RESOLUTION} x {_MAX_RESOLUTION}: lower finest or table_size"
        )
    levels = model.weights[: len(node.tensors)]
    codes, offsets, scales = map(np.concatenate, zip(*map(quantize_level, levels), strict=True))
    entries = _pad_to_multiple(codes.ravel(), 4).reshape(-1, 4)
    surface = material.read_material(model)
    body = np.concatenate([entries, surface.build_mipmaps(model)]) if surface else entries

    # Mid tones, which premultiplication and sRGB decoding both change.
    crc = zlib.crc32(body.tobytes()).to_bytes(4, "big")
    checksum = *(64 + byte // 2 for byte in crc[:3]), _CHECKSUM_ALPHA
    pixels = np.concatenate([np.array([checksum, (0, 0, 0, 255)], np.uint8), body])
    width = 1 << math.isqrt(len(pixels) - 1).bit_length()
    pixels = _pad_to_multiple(pixels.ravel(), 4 * width).reshape(-1, width, 4)
    layout = AtlasLayout(
        file_name=stem + ATLAS_SUFFIX,
        width=width,
        height=len(pixels),
        checksum=checksum,
        op_index=[op.node for op in build_ops(model.network, "predict").chain].index(node, 1),
        feature_count=levels[0].shape[1],
        entry_offset=_HEADER_PIXEL_COUNT,
        mipmap_offset=_HEADER_PIXEL_COUNT + len(entries),
    )
    return Atlas(layout, pixels, _pad_to_multiple(offsets, 4), _pad_to_multiple(scales, 4))


def _pad_to_multiple(values: np.ndarray, multiple: int) -> np.ndarray:
    return np.pad(values, (0, -len(values) % multiple))


def add_atlas_lookups(code: Literals, atlas: Atlas, name: str) -> Literals:
    """The same generator, except that it fetches the Grid's entries from the atlas."""
    return _AtlasCode(**vars(code), function_name=name, offsets=atlas.offsets, scales=atlas.scales)


@dataclass(frozen=True, eq=False)
class _AtlasCode(Literals):
    function_name: str = ""
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(0))
    scales: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def create_accessors(self, step: Op) -> Accessors:
        is_grid = isinstance(step.node.layer, Grid)
        return _AtlasAccessors(self, step) if is_grid else super().create_accessors(step)


class _AtlasAccessors(Accessors):
    """The interpolation weights sum to 1, so bytes can be interpolated first and scaled after."""

    def __init__(self, code: _AtlasCode, op: Op) -> None:
        super().__init__(op.node)
        self._code, self._op = code, op
        self.constants["first"] = 0

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        return self._code.value(self._op.operands[operand], group)

    def texel(self, index: Index) -> str:
        return f"{self._code.function_name}_fetch_entry({index})"

    def start(self, macro: str, group: Index) -> str:
        return _format_vec4(self._code.offsets, group)

    def add_term(self, total: str, macro: str, group: Index, k: Index) -> str:
        term = self.call(f"{macro}_term", group, k)
        statement = self.add(total, macro, f"{_format_vec4(self._code.scales, group)} * ({term})")
        term_index = int(group) * self._op.term_count + int(k)
        return f"if ({self._code.function_name}_is_term_enabled({term_index}.0)) {{ {statement} }}"


def _format_vec4(values: np.ndarray, group: Index) -> str:
    return literals.format_vector(values.reshape(-1, 4)[int(group)])
