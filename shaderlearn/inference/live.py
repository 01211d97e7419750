"""The model in the caller's own program, reading its current weights from textures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import checks, compiler
from ..compiler.inline import Fetching
from ..compiler.ops import OpList, build_ops
from ..compiler.standalone import Standalone, add_definitions, build_standalone
from .limits import count_fragment_loops
from .source import WeightSource


@dataclass(frozen=True)
class LiveShader:
    """A network's code, which contains no weights."""

    ops: OpList
    name: str
    max_rotated_groups: int

    @property
    def code(self) -> Fetching:
        return Fetching(
            f"{self.name}_", is_centred=False, max_rotated_groups=self.max_rotated_groups
        )

    @cached_property
    def body(self) -> Standalone:
        return build_standalone(self.code, self.ops, self.name, portable=False)

    def prefix_calls(self, caller: Callable[[], str]) -> str:
        """For a template's `call` block, whose statements call the functions in `source`."""
        return add_definitions(caller(), self.ops, self.name, portable=False).statements

    @cached_property
    def source(self) -> str:
        values = {
            "name": self.name,
            "code": self.code,
            "ops": self.ops,
            "function_body": self.body,
        }
        return compiler.render_template("export/live.glsl", **values)


class LiveFunction:
    """Put `source` in a shader after its #version line, and call `bind` before each draw.

    It defines `void name(in float x[N], out float y[M])`.
    """

    def __init__(self, state: WeightSource, name: str) -> None:
        self._state = state
        self.shader = LiveShader(
            build_ops(state.network, "predict"),
            checks.validate_identifier("name", name),
            state.device.profile.max_rotated_groups,
        )
        count_fragment_loops(state.network)

    @property
    def source(self) -> str:
        return self.shader.source

    def bind(self, program: Any, unit: int = 8) -> None:
        """Points a `moderngl.Program` at the current weights, on units `unit` and `unit + 1`."""
        parameters = self._state.parameters
        tables = {"parameters": parameters.state.front, "constants": parameters.constants}
        uniforms: dict[str, Any] = {}
        for location, (name, table) in enumerate(tables.items(), unit):
            table.texels.use(location)
            uniforms |= {name: location, f"{name}_fold": table.fold}
        for name, value in uniforms.items():
            if uniform := program.get(f"{self.shader.name}_{name}", None):
                uniform.value = value
