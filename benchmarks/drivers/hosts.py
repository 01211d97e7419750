"""Completes exported GLSL into fragment shaders, as a host application would."""

import re
from pathlib import Path
from string import Template

import shaderlearn as sl

_PASS_SIGNATURE = re.compile(r"^vec4 (predict\w*)\(ivec2 \w+, (.*sampler2D.*)\) {", re.MULTILINE)


def wrap_function(source: str, model: sl.Sequential) -> str:
    network = model.state.network
    sizes = {"input_count": network.inputs, "output_count": network.outputs}
    return _render_template("function.frag", source=source, **sizes)


def export_function(model: sl.Sequential) -> dict[str, str]:
    return {"function": wrap_function(model.export("glsl"), model)}


def export_view(model: sl.Sequential) -> dict[str, str]:
    """TouchDesigner draws every view, and its target takes grids."""
    return {"view": _render_template("touchdesigner.frag", source=model.export("touchdesigner"))}


def export_filter_passes(model: sl.Sequential) -> dict[str, str]:
    source = model.export("glsl")
    return {
        function: _render_template(
            "filter_pass.frag",
            source=source,
            function=function,
            samplers=", ".join(re.findall(r"sampler2D (\w+)", parameters)),
        )
        for function, parameters in _PASS_SIGNATURE.findall(source)
    }


def _render_template(file_name: str, **values: object) -> str:
    path = Path(__file__).parent / "shaders" / file_name
    return Template(path.read_text()).substitute(values)
