"""Compiled passes, the draw command, and the OpenGL calls that a draw expands to."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import moderngl

from .. import library
from ..errors import ShaderError
from .base_device import BaseDevice
from .buffer import Target
from .commands import WORK_BUDGET, Call, Variable, estimate_work
from .profile import MAX_SAMPLERS, MAX_WORKGROUPS

#: OpenGL 3.3 guarantees 48 texture units. Using the last 16 preserves the caller's bindings.
FIRST_UNIT = 32
_SAMPLER_TYPES = 0x8B5E, 0x8DC1  # sampler2D and sampler2DArray
_WORKGROUP_SIZE = 64  # as in shaders/passes/entry.comp


class Draw(NamedTuple):
    """A command that runs `program` for `count` texels of `target`, starting at `first`."""

    program: Program
    target: Target
    count: int  # type: ignore[assignment]
    inputs: Mapping[str, Any]
    iteration_count: int = 0
    first: int = 0
    marker: int = 0  # written instead of the result, unless it is 0: see markers.py
    #: For a PointProgram: the number of points, and whether they blend additively.
    point_count: int = 1
    is_additive: bool = False

    def get_uniforms(self) -> dict[str, Any]:
        """`inputs`, and the uniforms that shaders/passes/pass.glsl and points.vert declare."""
        fragments = self.first, self.count, self.target.shift, self.marker
        return {**self.inputs, "fragments": fragments, "target_fold": self.target.fold}

    def with_marker(self, target: Target, marker: int) -> Draw:
        return Draw(self.program, target, 1, self.inputs, marker=marker)

    def build_calls(self) -> Iterator[Call]:
        return self.program.build_calls(self)


class UniformBinder:
    """Builds the calls that set a compiled program's active uniforms and bind its textures."""

    def __init__(
        self, program: Any, ignored: tuple[str, ...] = (), unit_names: tuple[str, ...] = ()
    ) -> None:
        """With `unit_names`, a sampler's unit follows from its name and not from its order."""
        # Each entry is an input's name, its struct member or "", and the unit or the uniform.
        self.samplers: list[tuple[str, str, int]] = []
        self.uniforms: list[tuple[str, str, Any]] = []
        self._last_writes: dict[Any, Call] = {}
        for full_name in program:
            uniform, (name, _, member) = program[full_name], full_name.partition(".")
            if not isinstance(uniform, moderngl.Uniform) or name in ignored:
                continue
            if uniform.gl_type in _SAMPLER_TYPES:  # type: ignore[attr-defined]
                index = unit_names.index(name) if unit_names else len(self.samplers)
                uniform.value = unit = FIRST_UNIT + index
                self.samplers.append((name, member, unit))
            else:
                self.uniforms.append((name, member, uniform))
        assert len(self.samplers) <= MAX_SAMPLERS, "more textures than OpenGL 3.3 guarantees"

    def build_calls(self, inputs: Mapping[str, Any]) -> Iterator[Call]:
        """In `inputs`, a list is an array, and an object's attributes are a struct's members."""
        for name, member, unit in self.samplers:
            texture = getattr(inputs[name], member) if member else inputs[name]
            yield Call(partial(texture.mglo.use, unit), unit, texture.mglo)
        for name, member, uniform in self.uniforms:
            value = getattr(inputs[name], member) if member else inputs[name]
            call = self._last_writes.get(uniform)
            if call is None or call.value != value:  # most values repeat from the last draw
                content = (
                    value.content if isinstance(value, Variable) else _pack_uniform(uniform, value)
                )
                call = Call(partial(uniform.write, content), uniform, value)
                self._last_writes[uniform] = call
            yield call


class Program(ABC):
    #: None in the compute stage.
    vertex_source: str | None = None

    def __init__(self, device: BaseDevice, source: str, name: str) -> None:
        self.device, self.source, self.name = device, source, name
        #: Whether an execution marker has been requested from it, and was not found missing.
        self.is_verified = False
        try:
            compiled = self._compile()
        except moderngl.Error as error:
            raise create_shader_error(error, source) from None
        self.binder = UniformBinder(compiled, ignored=("target", "first_fragment"))

    def draw(
        self,
        target: Target,
        count: int,
        inputs: Mapping[str, Any],
        *,
        iteration_count: int = 0,
        first: int = 0,
    ) -> None:
        """Submits fragments 0 to count - 1, which fill `target` from texel `first`.

        `inputs` maps uniform names to values.
        `iteration_count` bounds one fragment's loop iterations.
        """
        assert iteration_count <= self.device.profile.loop_budget, (
            f"{iteration_count} loop iterations in one fragment"
        )
        assert first + count <= target.length, "a draw past the end of its target"
        self.device.submit(Draw(self, target, count, inputs, iteration_count, first))

    def build_calls(self, draw: Draw) -> Iterator[Call]:
        yield from self.binder.build_calls(draw.get_uniforms())
        yield from self._build_launches(draw, WORK_BUDGET // max(draw.iteration_count, 1))

    @abstractmethod
    def _compile(self) -> Any: ...

    @abstractmethod
    def _build_launches(self, draw: Draw, max_invocations: int) -> Iterator[Call]: ...


class FragmentProgram(Program):
    def _compile(self) -> Any:
        context = self.device.context
        self.vertex_source = self.vertex_source or library.read_shader("passes/cover.vert")
        program = context.program(self.vertex_source, self.source)
        self._vertex_array = context.vertex_array(program, [])
        self.device.release_after(self, [self._vertex_array, program])
        return program

    def _build_launches(self, draw: Draw, max_invocations: int) -> Iterator[Call]:
        target, framebuffer = draw.target, draw.target.framebuffer
        top, end = draw.first >> target.shift, ((draw.first + draw.count - 1) >> target.shift) + 1
        band_rows = max(4, max_invocations // target.width // 4 * 4)
        render = partial(self._vertex_array.render, moderngl.TRIANGLES, 3, 0, 1)
        for row in range(top, end, band_rows):
            area = 0, row, target.width, min(band_rows, end - row)
            yield Call(partial(setattr, framebuffer.mglo, "scissor", area), target, area)
            yield Call(framebuffer.use)
            yield Call(render, work=estimate_work(area[2] * area[3], draw.iteration_count))


class ComputeProgram(Program):
    def _compile(self) -> Any:
        self._shader: Any = self.device.context.compute_shader(self.source)
        self.device.release_after(self, [self._shader])
        return self._shader

    def _build_launches(self, draw: Draw, max_invocations: int) -> Iterator[Call]:
        yield from build_image_bindings(self.device, draw.target)
        workgroup_count, uniform = -(-draw.count // _WORKGROUP_SIZE), self._shader["first_fragment"]
        band = max(1, min(max_invocations // _WORKGROUP_SIZE, MAX_WORKGROUPS))
        for first in range(0, workgroup_count, band):
            count, content = (
                min(band, workgroup_count - first),
                _pack_uniform(uniform, first * _WORKGROUP_SIZE),
            )
            yield Call(partial(uniform.write, content), uniform, first)
            work = estimate_work(count * _WORKGROUP_SIZE, draw.iteration_count)
            yield Call(partial(self._shader.run, count), work=work)
        yield Call(self.device.context.memory_barrier)


#: By stage.
PROGRAM_TYPES: dict[str, type[Program]] = {"fragment": FragmentProgram, "compute": ComputeProgram}


def build_image_bindings(device: BaseDevice, target: Target, first_unit: int = 0) -> Iterator[Call]:
    for unit, (texture, layer) in enumerate(target.attachments, first_unit):
        bind = partial(device.functions.bind_image, unit, texture.glo, layer)
        yield Call(bind, ("image", unit), (texture.mglo, layer))


def create_shader_error(error: moderngl.Error, source: str) -> ShaderError:
    lines = (f"{number:4} {line}" for number, line in enumerate(source.splitlines(), 1))
    return ShaderError(str(error).strip(), "\n".join(lines))


def _pack_uniform(uniform: Any, value: Any) -> bytes:
    if isinstance(value, list):
        return b"".join(
            _pack_uniform(uniform, element) for element in value[: uniform.array_length]
        )
    return struct.pack(uniform.fmt, *(value if uniform.dimension > 1 else (value,)))
