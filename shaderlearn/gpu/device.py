"""A device: compiles and caches programs, and runs or records commands."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import moderngl

from .. import compiler, forks
from . import probes
from .base_device import BaseDevice, release_resource
from .commands import Command
from .kernel import Dispatch, Kernel
from .markers import ExecutionMarkers
from .points import PointProgram
from .profile import MAX_SAMPLERS
from .program import FIRST_UNIT, PROGRAM_TYPES, Draw, Program
from .replay import Replay

_MAX_CACHED_PROGRAMS = 128


class Device(BaseDevice):
    def __init__(self, context: moderngl.Context | None = None) -> None:
        super().__init__(context)
        self._programs: OrderedDict[str, object] = OrderedDict()
        self.markers = ExecutionMarkers(self, lambda: self.get_program("marker", 1))
        self.set_stage(probes.select_stage(self))

    def set_stage(self, stage: str) -> None:
        """Selects "fragment" or "compute" for the plans and the programs that are made from now."""
        self.stage = stage
        # Only the fragment stage can write the caller's textures, whose formats vary.
        self._pass_stage = "fragment" if self.is_borrowed else stage
        with self.make_current():
            is_offered = self._pass_stage == "fragment" and probes.has_fine_derivatives(self)
            self.profile = replace(
                self.profile,
                has_quad_sums=is_offered and probes.has_exact_quad_sums(self),
                workgroup=probes.query_workgroup_profile(self) if stage == "compute" else None,
            )

    def describe(self) -> dict[str, str]:
        info = self.context.info
        return {
            "renderer": self.renderer + (" (software)" if self.is_software else ""),
            "vendor": info["GL_VENDOR"],
            "version": info["GL_VERSION"],
            "stage": self.stage,
            "quad sums": "yes" if self.profile.has_quad_sums else "no",
            "largest texture": "{0} x {0}".format(info["GL_MAX_TEXTURE_SIZE"]),
            "render targets": str(info["GL_MAX_DRAW_BUFFERS"]),
            "texture units": str(info["GL_MAX_TEXTURE_IMAGE_UNITS"]),
            "largest buffer": f"{4 * self.profile.capacity:,} floats",
        }

    @contextmanager
    def use_nearest_sampling(self) -> Iterator[None]:
        """Overrides the filter and the depth comparison of the caller's textures."""
        sampler = self.context.sampler(False, False, filter=(moderngl.NEAREST, moderngl.NEAREST))
        try:
            for unit in range(MAX_SAMPLERS):
                sampler.use(FIRST_UNIT + unit)
            yield
        finally:
            release_resource(sampler)  # which also unbinds it

    def get_program(self, body: str, attachment_count: int, **values: Hashable) -> Program:
        """The pass in shaders/passes/<body>.glsl, rendered with the template `values`."""
        source = compiler.render_pass(body, attachment_count, self._pass_stage, **values)
        return self.get_or_compile(
            source, lambda: PROGRAM_TYPES[self._pass_stage](self, source, body)
        )

    def get_point_program(
        self, vertex_body: str, body: str, attachment_count: int, **values: Hashable
    ) -> PointProgram:
        """The pass `body`, run at the points that the pass `vertex_body` positions."""
        vertex_source = compiler.render_pass(vertex_body, 1, "points", **values)
        source = compiler.render_pass(body, attachment_count, "fragment", **values)
        return self.get_or_compile(
            vertex_source + source, lambda: PointProgram(self, vertex_source, source, body)
        )

    def get_kernel(
        self, body: str, invocation_count: int, workspace_size: int, **values: Hashable
    ) -> Kernel:
        """The kernel in shaders/workgroup/<body>.glsl, with `workspace_size` shared vec4s."""
        source = compiler.render_kernel(
            body, invocation_count, workspace_size, profile=self.profile.workgroup, **values
        )
        return self.get_or_compile(source, lambda: Kernel(self, source, body, invocation_count))

    def get_or_compile[P](self, source: str, compile_program: Callable[[], P]) -> P:
        """A least-recently-used cache of programs, keyed by their source."""
        if source not in self._programs:
            self._programs[source] = compile_program()
            if len(self._programs) > _MAX_CACHED_PROGRAMS:
                self._programs.popitem(last=False)
        self._programs.move_to_end(source)
        return cast(P, self._programs[source])

    def submit(self, command: Command) -> None:
        if isinstance(command, Draw | Dispatch) and not command.program.is_verified:
            self.markers.request_marker(command)
        if self._recorded_commands is None:
            Replay(self, [command]).run()
        else:
            self._recorded_commands.append(command)

    def record(self, submit_commands: Callable[[], object]) -> Replay:
        """Collects the commands that the function submits, without running them."""
        commands: list[Command] = []
        try:
            self._recorded_commands = commands
            submit_commands()
        finally:
            self._recorded_commands = None
        return Replay(self, commands)

    def verify_execution(self) -> None:
        if self.has_unverified_commands:
            self.markers.verify_markers()


_devices: dict[int, Device] = {}
_devices_lock = threading.RLock()


def get_device(context: moderngl.Context | None = None) -> Device:
    """The device of the caller's context, or the shared headless one, opened on first use."""
    if context is not None and not isinstance(context, moderngl.Context):
        raise TypeError(f"context must be a moderngl.Context or None, not {context!r}")
    forks.require_unforked_process()
    if cached := _devices.get(id(context)):
        return cached
    with _devices_lock:
        if id(context) not in _devices:
            device = Device(context)
            _devices[id(context)] = _devices[id(device.context)] = device
        return _devices[id(context)]


def forget(context: moderngl.Context) -> None:
    """Drops the device of a context that is about to be destroyed."""
    with _devices_lock:
        _devices.pop(id(context), None)
