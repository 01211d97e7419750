"""Rendering for display: surfaces, and programs with their own vertex data."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import moderngl
import numpy as np

from ..errors import ShaderError
from . import binding
from .device import Device, forget

#: Left, bottom, width and height, in pixels.
Area = tuple[int, int, int, int]


class _Loader:
    """moderngl's loader interface, for a context that another library owns."""

    def __init__(self, get_proc_address: Callable[[str], Any]) -> None:
        self._get_proc_address = get_proc_address

    def load_opengl_function(self, name: str) -> int:
        return self._get_proc_address(name) or 0

    def __enter__(self, *_: object) -> None:
        pass

    __exit__ = release = __enter__


@contextmanager
def release_current_context() -> Iterator[None]:
    """No context is current inside. Window systems cannot displace one another's contexts."""
    with ExitStack() as cleanup:
        if previous := binding.get_current():
            previous.release()
            cleanup.callback(previous.bind)
        yield


@contextmanager
def adopt_context(get_proc_address: Callable[[str], Any]) -> Iterator[moderngl.Context]:
    """The current context, whose functions `get_proc_address` resolves by name."""
    store = moderngl._store  # type: ignore[attr-defined]
    default = store.default_context
    try:
        moderngl.init_context(_Loader(get_proc_address))
        context = moderngl.get_context()
    finally:
        store.default_context = default
    try:
        yield context
    finally:
        forget(context)
        context.release()


class Surface:
    """A render target. The base class is the window's framebuffer."""

    def __init__(self, device: Device, size: tuple[int, int]) -> None:
        self.device, self.size = device, size
        self.framebuffer = device.context.screen

    @property
    def area(self) -> Area:
        return 0, 0, *self.size

    def use(self, viewport: Area, scissor: Area | None = None) -> None:
        self.framebuffer.viewport, self.framebuffer.scissor = viewport, scissor or viewport
        self.framebuffer.use()

    def clear(self, colour: tuple[float, float, float, float], area: Area | None = None) -> None:
        self.use(area or self.area)
        self.framebuffer.clear(color=colour, viewport=area or self.area)


class ImageSurface(Surface):
    """An RGBA texture that can be drawn on, of bytes ("f1") or of floats ("f4")."""

    def __init__(self, device: Device, size: tuple[int, int], dtype: str = "f1") -> None:
        super().__init__(device, size)
        self.texture = device.context.texture(size, 4, dtype=dtype)
        self.texture.repeat_x = self.texture.repeat_y = False
        self.framebuffer = device.context.framebuffer([self.texture])
        device.release_after(self, [self.framebuffer, self.texture])
        device.check_error(f"allocating an image of {size[0]} x {size[1]}")
        self.clear((0, 0, 0, 0))

    def read_rgb(self) -> np.ndarray:
        """Bytes of shape (height, width, 3), from the top row down."""
        pixels = np.frombuffer(self.framebuffer.read(), np.uint8)
        self.device.check_error("drawing")
        return pixels.reshape(*self.size[::-1], 3)[::-1]


class RenderProgram:
    """A program that draws a quad, a quad for each row of an array, or a mesh.

    `layout` is a moderngl buffer format, then the names of its attributes.
    """

    def __init__(self, device: Device, vertex: str, fragment: str, *layout: str) -> None:
        self._context = context = device.context
        try:
            self.program = context.program(vertex, fragment)
        except moderngl.Error as error:
            raise ShaderError(str(error).strip(), fragment) from None
        self._vertices, self._indices = (context.buffer(reserve=64, dynamic=True) for _ in range(2))
        content = [(self._vertices, *layout)] if layout else []
        self._array = context.vertex_array(self.program, content, self._indices, skip_errors=True)
        device.release_after(self, [self._array, self._vertices, self._indices, self.program])
        self.load(np.zeros(16, np.float32), np.array([0, 1, 2, 2, 1, 3]))

    def load(self, vertices: np.ndarray, indices: np.ndarray | None = None) -> None:
        _write_buffer(self._vertices, vertices)
        if indices is not None:
            _write_buffer(self._indices, indices.astype(np.uint32))

    def set(self, uniforms: Mapping[str, Any]) -> None:
        """Images take texture units from 0 up. Inactive uniforms are skipped."""
        unit = 0
        for name, value in uniforms.items():
            if isinstance(value, ImageSurface):
                value.texture.use(unit)
                value, unit = unit, unit + 1
            uniform: Any = self.program.get(name, None)
            if uniform is None:
                continue
            if isinstance(value, np.ndarray):
                uniform.write(value[: uniform.array_length].astype(np.float32).tobytes())
            else:
                uniform.value = value

    def draw(self, indices: int = 6, first: int = 0, copies: int = 1, blend: bool = False) -> None:
        if blend:  # training may have left additive blending set
            self._context.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA
        self._context.enable_only(moderngl.BLEND if blend else moderngl.NOTHING)
        self._array.render(moderngl.TRIANGLES, indices, first, copies)
        self._context.enable_only(moderngl.NOTHING)  # training must never blend


def _write_buffer(buffer: moderngl.Buffer, array: np.ndarray) -> None:
    buffer.orphan(array.nbytes)
    buffer.write(np.ascontiguousarray(array))
