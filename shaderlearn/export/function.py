"""The values with which shaders/export/function.glsl renders a model as one function."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from .. import library
from ..compiler.inline import Literals
from ..compiler.ops import build_ops
from ..compiler.standalone import build_standalone
from . import grids, material, names, timeline, views
from .description import ModelDescription


class Dialect(NamedTuple):
    has_overloads: bool = True
    is_webgl1: bool = False
    needs_fences: bool = False  # See shaders/export/fence.glsl.
    qualifier: str = ""  # It precedes each public function.


GLSL = Dialect()

_MAX_LOOP_LITERALS = 640  # They fill 80 of an Intel GPU's 128 registers.


def get_template_values(
    model: ModelDescription,
    name: str,
    dialect: Dialect = GLSL,
    host: str = "glsl",
    atlas: grids.Atlas | None = None,
    is_called_in_loop: bool = False,
) -> dict[str, Any]:
    ops, code = build_ops(model.network, "predict"), create_code(model, dialect)
    # Callers of a shape's function march rays with it, as its view does.
    has_loop = views.is_shape(model) or (is_called_in_loop and not material.read_material(model))
    if has_loop and _count_literal_weights(model) > _MAX_LOOP_LITERALS:
        code = replace(code, zero_matrix=f"{name}_zeros")
    if atlas:
        code = grids.add_atlas_lookups(code, atlas, name)
    return {
        **dialect._asdict(),
        "host": host,
        "name": name,
        "vector_name": name if dialect.has_overloads else f"{name}_vector",
        "network": model.network,
        "provenance": names.get_provenance(model),
        "legend": names.format_legend(model),
        "timeline": timeline.read_timeline(model.metadata),
        "material": material.read_material(model),
        "grid": atlas and atlas.layout,
        "grid_base64": atlas.encode_base64() if atlas and host == "html" else "",
        "code": replace(code, textures={}),  # Otherwise the shader cache keeps the weights alive.
        "ops": ops,
        "function_body": build_standalone(
            code, ops, name, portable=True, preamble=get_preamble(dialect)
        ),
    }


def create_code(model: ModelDescription, dialect: Dialect) -> Literals:
    """A generator that writes the weights as literals."""
    textures = {True: model.pack_weights(), False: model.pack_constants()}
    return Literals("", False, "fence" * dialect.needs_fences, textures, not dialect.has_overloads)


def _count_literal_weights(model: ModelDescription) -> int:
    """A grid's entries are in a texture."""
    return sum(
        math.prod(tensor.shape)
        for node in model.network.nodes
        if node.is_product
        for tensor in node.tensors
    )


def get_preamble(dialect: Dialect) -> str:
    """Extra definitions that the layers may call."""
    return library.read_shader("export/webgl1.glsl") * dialect.is_webgl1 + library.read_shader(
        "export/fence.glsl"
    )
