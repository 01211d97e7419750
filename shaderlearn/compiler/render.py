"""Renders the templates under shaders/ and resolves their #include lines."""

import re
from collections.abc import Hashable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from .. import library
from .symbols import symbol

if TYPE_CHECKING:
    import jinja2

_INCLUDE = re.compile(r'^#include "([\w/]+\.glsl)"\n', re.MULTILINE)


def _format_lane(array: str, index: int) -> str:
    """The float at `index` of an array of vec4."""
    return f"{array}[{index // 4}].{'xyzw'[index % 4]}"


def _offset_each(variable: str, count: int, stride: int) -> list[str]:
    """GLSL expressions for `count` indices from `variable`, `stride` apart."""
    return [f"({variable} + {index * stride})" if index else variable for index in range(count)]


@cache
def get_environment() -> jinja2.Environment:
    import jinja2  # slow to import, and saved models open without it

    result = jinja2.Environment(
        loader=jinja2.FunctionLoader(library.read_shader),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    result.globals.update(lane=_format_lane, offset_each=_offset_each, symbol=symbol)
    return result


def resolve_includes(source: str, seen: set[str]) -> str:
    """Each file is included once, at its first #include."""

    def expand(match: re.Match[str]) -> str:
        if match[1] in seen:
            return ""
        seen.add(match[1])
        return resolve_includes(library.read_shader(match[1]), seen)

    return _INCLUDE.sub(expand, source)


def render_template(template: str, **values: object) -> str:
    """Renders any template, and resolves its includes."""
    return resolve_includes(get_environment().get_template(template).render(values), set())


@lru_cache(maxsize=512)
def render_pass(
    body: str, attachment_count: int, stage: str = "fragment", **values: Hashable
) -> str:
    """The complete shader around shaders/passes/<body>.glsl."""
    entry = (
        "passes/"
        + {"fragment": "entry.frag", "compute": "entry.comp", "points": "points.vert"}[stage]
    )
    return render_template(
        entry, body=f"passes/{body}.glsl", attachment_count=attachment_count, **values
    )


@lru_cache(maxsize=512)
def render_kernel(body: str, invocation_count: int, workspace_size: int, **values: Hashable) -> str:
    """The whole compute shader around shaders/workgroup/<body>.glsl."""
    sizes = {"invocation_count": invocation_count, "workspace_size": workspace_size}
    return render_template("workgroup/entry.comp", body=f"workgroup/{body}.glsl", **sizes, **values)
