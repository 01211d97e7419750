"""Compiled workgroup kernels, the dispatch command, and the OpenGL calls that it expands to."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import moderngl

from .base_device import BaseDevice
from .buffer import Target
from .commands import Call, estimate_work
from .profile import MAX_WORKGROUPS
from .program import UniformBinder, build_image_bindings, create_shader_error

# A texture or a buffer has the same binding in every kernel, so most steps rebind nothing. Buffers
# that share a binding never meet in one kernel.
_SAMPLERS = "data", "weight_sum", "constants", "parameters", "moments0", "moments1", "texel_info"
_BUFFERS = (
    ("Weights", "Sums"),
    ("PartialGradients",),
    ("PartialMetrics", "Predictions", "Claims"),
    ("Inputs", "Squares", "Visits"),
    ("Outputs", "SquaredNorms"),
    ("Segments",),
    ("History", "Lookups"),
    ("Peaks",),
)
_MARKER_UNIT = 3  # as in shaders/workgroup/entry.comp


class Dispatch(NamedTuple):
    """A command that runs `program` in a 2D range of workgroups."""

    program: Kernel
    workgroup_counts: tuple[int, int]
    #: Uniforms by name, and each `Storage` by the name of its block.
    inputs: Mapping[str, Any]
    loop_count: int
    target: Target | None = None  # whose attachments it writes as images
    #: Unless it is 0, the marker is written to its own target instead: see markers.py.
    marker: int = 0
    marker_target: Target | None = None

    def with_marker(self, target: Target, marker: int) -> Dispatch:
        return self._replace(workgroup_counts=(1, 1), marker=marker, marker_target=target)

    def build_calls(self) -> Iterator[Call]:
        return self.program.build_calls(self)


class Kernel:
    def __init__(self, device: BaseDevice, source: str, name: str, invocation_count: int) -> None:
        self.device, self.name, self._invocation_count = device, name, invocation_count
        #: Whether an execution marker has been requested from it, and was not found missing.
        self.is_verified = False
        try:
            self._shader: Any = device.context.compute_shader(source)
        except moderngl.Error as error:
            raise create_shader_error(error, source) from None
        device.release_after(self, [self._shader])
        self._binder = UniformBinder(self._shader, ("target", "marker_image"), _SAMPLERS)
        self._bindings = {
            name: binding
            for binding, names in enumerate(_BUFFERS)
            for name in names
            if self._shader.get(name, None)
        }
        for name, binding in self._bindings.items():
            block: Any = self._shader[name]
            block.binding = binding

    def dispatch(
        self,
        workgroup_counts: tuple[int, int],
        inputs: Mapping[str, Any],
        loop_count: int = 0,
        target: Target | None = None,
    ) -> None:
        """`loop_count` bounds the loop iterations of one invocation."""
        assert loop_count <= self.device.profile.loop_budget, f"{loop_count} loop iterations"
        assert max(workgroup_counts) <= MAX_WORKGROUPS, f"{workgroup_counts} workgroups"
        self.device.submit(Dispatch(self, workgroup_counts, inputs, loop_count, target))

    def build_calls(self, dispatch: Dispatch) -> Iterator[Call]:
        device, (x, y) = self.device, dispatch.workgroup_counts
        if device.is_borrowed:
            yield Call(device.save_compute_bindings, "saved bindings")
        yield from self._binder.build_calls({**dispatch.inputs, "marker": dispatch.marker})
        for name, binding in self._bindings.items():
            buffer = dispatch.inputs[name].buffer
            bind = partial(buffer.bind_to_storage_buffer, binding)
            yield Call(bind, ("storage", binding), buffer.mglo)
        if dispatch.target:
            yield from build_image_bindings(device, dispatch.target)
        if dispatch.marker_target:
            yield from build_image_bindings(device, dispatch.marker_target, _MARKER_UNIT)
        work = estimate_work(x * y * self._invocation_count, dispatch.loop_count)
        yield Call(partial(self._shader.mglo.run, x, y, 1), work=work)
        yield Call(device.functions.wait_for_writes)
