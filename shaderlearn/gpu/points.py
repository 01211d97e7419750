"""Passes that run only at the points that a vertex shader positions, with optional blending.

OpenGL blends primitives in submission order, so additive results are deterministic.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import moderngl

from .base_device import POINT_FLAGS, BaseDevice
from .buffer import Target
from .commands import Call, estimate_work
from .program import Draw, FragmentProgram


class PointProgram(FragmentProgram):
    """Runs in the fragment stage on every device, because only that stage blends."""

    def __init__(self, device: BaseDevice, vertex_source: str, source: str, name: str) -> None:
        self.vertex_source = vertex_source
        super().__init__(device, source, name)

    def draw_points(
        self,
        target: Target,
        count: int,
        inputs: Mapping[str, Any],
        point_count: int,
        *,
        first: int = 0,
        is_additive: bool = False,
    ) -> None:
        """Like `draw`, but only for the fragments that the points cover."""
        assert first + count <= target.length, "a draw past the end of its target"
        draw = Draw(self, target, count, inputs, first=first)
        self.device.submit(draw._replace(point_count=point_count, is_additive=is_additive))

    def _build_launches(self, draw: Draw, max_invocations: int) -> Iterator[Call]:
        target, framebuffer = draw.target, draw.target.framebuffer
        area = 0, 0, target.width, target.height
        yield Call(partial(setattr, framebuffer.mglo, "scissor", area), target, area)
        yield Call(framebuffer.use)
        render = partial(self._render_points, draw.point_count, draw.is_additive)
        yield Call(render, work=estimate_work(draw.point_count, 0))

    def _render_points(self, point_count: int, is_additive: bool) -> None:
        context, functions = self.device.context, self.device.functions
        saved = functions.get_blending() if is_additive and self.device.is_borrowed else None
        try:
            if is_additive:
                functions.set_blending(functions.ADDITIVE_BLENDING)
            context.enable(POINT_FLAGS if is_additive else moderngl.PROGRAM_POINT_SIZE)
            self._vertex_array.render(moderngl.POINTS, point_count, 0, 1)
        finally:
            context.disable(POINT_FLAGS)
            if saved:
                functions.set_blending(saved)
