"""The caller's own textures, as inputs and targets of passes."""

import moderngl

from .base_device import BaseDevice
from .buffer import Target


def check_texture(name: str, texture: object, context: moderngl.Context | None) -> moderngl.Texture:
    if not isinstance(texture, moderngl.Texture):
        raise TypeError(f"{name} must be a moderngl.Texture too, not {type(texture).__name__}")
    if isinstance(texture.mglo, moderngl.InvalidObject):
        raise ValueError(f"{name} is a texture that has been released")
    if texture.ctx is not context:
        raise ValueError(f"{name} is a texture of another context: make the model with context=")
    if texture.dtype[0] in "iu" or texture.samples:
        raise ValueError(
            f"{name} must hold floats, depths or normalised integers, one sample a texel"
        )
    return texture


class TextureTarget(Target):
    """Textures of one size as a target. Fragment y * 2^shift + x fills their texel (x, y)."""

    def __init__(self, device: BaseDevice, *textures: moderngl.Texture) -> None:
        size, max_size = textures[0].size, device.profile.max_texture_size
        if any(texture.depth for texture in textures):
            raise ValueError("out must be a colour texture, not a depth texture")
        if max(size) > max_size:
            raise ValueError(f"out may have sides up to {max_size}, not {size}")
        width, height = size
        super().__init__(device, height << (width - 1).bit_length(), width, height)
        self.attachments = [(texture, 0) for texture in textures]
        self._create_framebuffer(list(textures))
