"""The few OpenGL functions that moderngl does not offer."""

from ctypes import CFUNCTYPE, byref, c_int64, c_ssize_t, c_uint, c_void_p
from functools import partial
from typing import Any

import moderngl

_FRAMEBUFFER, _FIRST_ATTACHMENT = 0x8D40, 0x8CE0
_WRITE_ONLY, _RGBA32F = 0x88B9, 0x8814
# The source's and the destination's factors for colour, the same for alpha, and the two equations.
_BLEND_PARAMETERS = 0x80C9, 0x80C8, 0x80CB, 0x80CA, 0x8009, 0x883D
_ALL_BARRIER_BITS = 0xFFFFFFFF
_ONE, _ADD = 1, 0x8006


class Functions:
    """Construct it while the context is current."""

    ADDITIVE_BLENDING = _ONE, _ONE, _ONE, _ONE, _ADD, _ADD

    def __init__(self, context: moderngl.Context) -> None:
        def load_function(name: str, uint_count: int, *other_types: type) -> Any:
            address = context.mglo._context.load_opengl_function(name)
            return CFUNCTYPE(None, *[c_uint] * uint_count, *other_types)(address)

        self.flush = load_function("glFlush", 0)
        self._attach_layer = load_function("glFramebufferTextureLayer", 5)
        self.bind_image_texture = load_function("glBindImageTexture", 7)
        self.bind_buffer = load_function("glBindBuffer", 2)
        self.bind_buffer_base = load_function("glBindBufferBase", 3)
        self.bind_buffer_range = load_function("glBindBufferRange", 3, c_ssize_t, c_ssize_t)
        self.wait_for_writes = partial(context.mglo.memory_barrier, _ALL_BARRIER_BITS, False)
        self._get_indexed_integer = load_function("glGetInteger64i_v", 2, c_void_p)
        self._get_integer = load_function("glGetInteger64v", 1, c_void_p)
        self._set_blend_factors = load_function("glBlendFuncSeparate", 4)
        self._set_blend_equations = load_function("glBlendEquationSeparate", 2)

    def get_integer(self, name: int) -> int:
        self._get_integer(name, byref(value := c_int64()))
        return value.value

    def get_indexed_integer(self, name: int, index: int) -> int:
        self._get_indexed_integer(name, index, byref(value := c_int64()))
        return value.value

    def get_blending(self) -> tuple[int, ...]:
        return tuple(map(self.get_integer, _BLEND_PARAMETERS))

    def set_blending(self, blending: tuple[int, ...]) -> None:
        self._set_blend_factors(*blending[:4])
        self._set_blend_equations(*blending[4:])

    def attach_layer(self, attachment: int, array: moderngl.TextureArray, layer: int) -> None:
        """Attaches to the bound framebuffer."""
        self._attach_layer(_FRAMEBUFFER, _FIRST_ATTACHMENT + attachment, array.glo, 0, layer)

    def bind_image(self, unit: int, texture: int, layer: int) -> None:
        self.bind_image_texture(unit, texture, 0, False, layer, _WRITE_ONLY, _RGBA32F)
