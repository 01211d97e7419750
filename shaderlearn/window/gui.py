"""Renders Dear ImGui with moderngl, over the output of the window's own shaders."""

import ctypes
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from slimgui import imgui, implot

from .. import compiler, gpu
from ..gpu.canvas import Area, ImageSurface, RenderProgram, Surface
from . import theme

#: The minimum layout size, in points. On a larger surface a point spans more pixels.
DESIGN_SIZE = 1064, 720

_PIPELINE_CACHE_SIZE = 24

Painter = Callable[[Surface, Area], None]


class Box(NamedTuple):
    """A rectangle in points, from the top left."""

    left: float
    top: float
    width: float
    height: float

    @property
    def top_left(self) -> tuple[float, float]:
        return self.left, self.top

    @property
    def bottom_right(self) -> tuple[float, float]:
        return self.left + self.width, self.top + self.height


def _compute_scale(size: tuple[int, int]) -> float:
    """Pixels per point, in multiples of 1/8, which limits font rasterisation during a resize."""
    return max(1, int(8 * min(np.divide(size, DESIGN_SIZE)))) / 8


class Gui:
    """With `is_offline`, fields are rendered at a higher resolution, regardless of frame time."""

    def __init__(self, device: gpu.Device, is_offline: bool) -> None:
        self.device, self.is_offline, self.scale, self._height = device, is_offline, 1.0, 0
        self._previous = imgui.get_current_context(), implot.get_current_context()
        self._contexts = imgui.create_context(), implot.create_context()
        _make_current(*self._contexts)
        io = imgui.get_io()
        io.ini_filename = None
        io.backend_flags |= imgui.BackendFlags.RENDERER_HAS_TEXTURES
        io.backend_flags |= imgui.BackendFlags.RENDERER_HAS_VTX_OFFSET
        theme.apply_theme()
        self._compile_pipeline = lru_cache(_PIPELINE_CACHE_SIZE)(partial(RenderProgram, device))
        self._atlases: dict[int, ImageSurface] = {}
        self._underlays: list[tuple[Box, Painter]] = []

    def close(self) -> None:
        implot.destroy_context(self._contexts[1])
        imgui.destroy_context(self._contexts[0])
        _make_current(*self._previous)
        self._compile_pipeline.cache_clear()
        self._atlases.clear()
        self._underlays.clear()

    def get_pipeline(
        self, vertex: str, fragment: str, *layout: str, **values: Hashable
    ) -> RenderProgram:
        """Compiles two templates from shaders/window/. Results are cached by source."""
        sources = _render_template(f"{vertex}.vert"), _render_template(f"{fragment}.frag", **values)
        return self._compile_pipeline(*sources, *layout)

    def begin_frame(self, size: tuple[int, int], elapsed: float) -> Box:
        """Starts a frame for a surface of `size` pixels, and returns its bounds in points."""
        self.scale, self._height = _compute_scale(size), size[1]
        io = imgui.get_io()
        io.display_size = size[0] / self.scale, size[1] / self.scale
        io.display_framebuffer_scale = self.scale, self.scale
        io.delta_time = max(elapsed, 1e-4)
        self._underlays.clear()
        imgui.new_frame()  # type: ignore[no-untyped-call]
        return Box(0, 0, *io.display_size)

    def add_underlay(self, box: Box, paint: Painter) -> None:
        """Queues `paint` to run with `box` as the viewport, before any widget is drawn."""
        self._underlays.append((box, paint))

    def end_frame(self) -> None:
        imgui.render()
        for atlas in imgui.get_draw_data().textures or ():
            self._update_atlas(atlas)

    def paint_frame(self, surface: Surface) -> None:
        """Draws the completed frame to `surface`. It may be called more than once per frame."""
        surface.clear(theme.BACKGROUND)
        for box, paint in self._underlays:
            area = self._compute_pixel_area(*box.top_left, *box.bottom_right)
            surface.use(area)
            paint(surface, area)
        pipeline = self.get_pipeline(
            "gui", "gui", "2f 2f 4f1", "position", "atlas_position", "tint"
        )
        for mesh in imgui.get_draw_data().commands_lists:
            vertices = _copy_array(
                mesh.vtx_buffer_data, mesh.vtx_buffer_size * imgui.VERTEX_SIZE, "u1"
            )
            indices = _copy_array(
                mesh.idx_buffer_data, mesh.idx_buffer_size, f"u{imgui.INDEX_SIZE}"
            )
            indices, commands = indices.astype(np.uint32), list(mesh.commands)
            for command in commands:  # moderngl has no base vertex
                indices[command.idx_offset : command.idx_offset + command.elem_count] += (
                    command.vtx_offset
                )
            if len(indices):
                pipeline.load(vertices, indices)
            for command in commands:
                atlas = self._atlases[command.tex_ref.get_tex_id()]
                pipeline.set({"atlas": atlas, "size": imgui.get_io().display_size})
                surface.use(surface.area, self._compute_pixel_area(*command.clip_rect))
                pipeline.draw(command.elem_count, command.idx_offset, blend=True)

    def _compute_pixel_area(self, *edges: float) -> Area:
        left, top, right, bottom = (round(self.scale * edge) for edge in edges)
        return left, self._height - bottom, max(0, right - left), max(0, bottom - top)

    def _update_atlas(self, atlas: Any) -> None:
        status = imgui.TextureStatus
        if atlas.status == status.WANT_CREATE:
            image = ImageSurface(self.device, (atlas.width, atlas.height))
            self._atlases[image.texture.glo] = image
            atlas.set_tex_id(image.texture.glo)
        if atlas.status in (status.WANT_CREATE, status.WANT_UPDATES):
            self._atlases[atlas.get_tex_id()].texture.write(atlas.get_pixels())
            atlas.set_status(status.OK)
        elif atlas.status == status.WANT_DESTROY and atlas.unused_frames:
            del self._atlases[atlas.get_tex_id()]
            atlas.set_tex_id(0)
            atlas.set_status(status.DESTROYED)


@lru_cache(_PIPELINE_CACHE_SIZE)
def _render_template(name: str, **values: Hashable) -> str:
    return compiler.render_template(f"window/{name}", **values)


def _copy_array(address: int, count: int, dtype: str) -> np.ndarray:
    return np.frombuffer(ctypes.string_at(address, count * np.dtype(dtype).itemsize), dtype)


def _make_current(widgets: Any, plots: Any) -> None:
    if widgets:
        imgui.set_current_context(widgets)
    if plots:
        implot.set_current_context(plots)
