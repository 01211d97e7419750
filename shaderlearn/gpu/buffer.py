"""Arrays of RGBA32F texels, folded into 2D textures that stay within the driver's size limit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import moderngl
import numpy as np

from ..errors import ContextError
from .base_device import BaseDevice

_PREFERRED_HEIGHT = 1024


class Target:
    """`length` texels in each of several attachments, which one draw fills together."""

    framebuffer: moderngl.Framebuffer
    #: Each attachment's texture and array layer.
    attachments: list[tuple[Any, int]]

    def __init__(self, device: BaseDevice, length: int, width: int, height: int) -> None:
        self.device, self.length, self.width, self.height = device, length, width, height
        self.shift = (width - 1).bit_length()
        self.fold = 1 / width, 1 / height, self.shift
        self._resources: list[Any] = []
        device.release_after(self, self._resources)

    @property
    def attachment_count(self) -> int:
        """The number of attachments."""
        return len(self.attachments)

    @property
    def texels(self) -> Any:
        """With `fold`, the members of a Table or a Buffer in shaders/passes/pass.glsl."""
        return self.attachments[0][0]

    def read(self, count: int | None = None, attachment: int = 0) -> np.ndarray:
        """The first `count` texels of an attachment, with shape (count, 4)."""
        self.device.verify_execution()
        return self.read_unverified(self.length if count is None else count, attachment)

    def read_unverified(self, count: int, attachment: int = 0) -> np.ndarray:
        row_count = -(-count // self.width)
        texels = np.empty((row_count * self.width, 4), np.float32)
        self.framebuffer.read_into(texels, (0, 0, self.width, row_count), 4, attachment, dtype="f4")
        self.device.check_error("drawing")
        return texels[:count]

    def read_attachments(
        self, count: int, attachment_count: int, indices: Any = slice(None)
    ) -> np.ndarray:
        """Selects `indices` of `count` texels. The shape is (*indices, attachment_count, 4)."""
        # Viewed as one 128-bit number, a texel is copied in one move instead of four.
        texels = [
            self.read(count, attachment).view(np.complex128)[indices]
            for attachment in range(attachment_count)
        ]
        return np.concatenate(texels, axis=-1)[..., None].view(np.float32)

    def _register_texture(self, texture: Any, attachment_count: int) -> Any:
        self._resources.append(texture)
        texture.filter = moderngl.NEAREST, moderngl.NEAREST
        texture.repeat_x = texture.repeat_y = False
        self.device.check_error(f"allocating {16 * self.length * attachment_count:,} bytes")
        return texture

    def _create_framebuffer(self, textures: list[moderngl.Texture]) -> None:
        self.framebuffer = self.device.context.framebuffer(textures)
        self.framebuffer.viewport = 0, 0, 2 * self.width, 2 * self.height
        self._resources.append(self.framebuffer)


class Buffer(Target):
    """Written and read by passes. Its attachments are the layers of one array texture.

    So they take one binding, and a shader can select an attachment at run time.
    """

    def __init__(
        self, device: BaseDevice, length: int, attachment_count: int = 1, width: int | None = None
    ) -> None:
        super().__init__(device, length, *_select_size(device, length, width))
        array = device.context.texture_array(
            (self.width, self.height, attachment_count), 4, dtype="f4"
        )
        self._register_texture(array, attachment_count)
        self.attachments = [(array, layer) for layer in range(attachment_count)]
        # moderngl cannot attach array layers, so they replace a placeholder.
        self._create_framebuffer([device.placeholder_texture] * attachment_count)
        self.framebuffer.use()
        for layer in range(attachment_count):
            device.functions.attach_layer(layer, array, layer)


class Attachment(NamedTuple):
    """One of a table's textures, as a shader input."""

    texels: moderngl.Texture
    fold: tuple[float, float, int]
    table: Table  # keeps the texture alive


class Table(Target):
    """One 2D texture for each attachment. The host can write them too."""

    def __init__(self, device: BaseDevice, length: int, attachment_count: int = 1) -> None:
        super().__init__(device, length, *_select_size(device, length, None))
        size, context = (self.width, self.height), device.context
        textures = [
            self._register_texture(context.texture(size, 4, dtype="f4"), attachment_count)
            for _ in range(attachment_count)
        ]
        self.attachments = [(texture, 0) for texture in textures]
        self._create_framebuffer(textures)

    @classmethod
    def from_texels(cls, device: BaseDevice, texels: np.ndarray) -> Table:
        table = cls(device, len(texels))
        table.write(texels)
        return table

    def get_attachment(self, index: int) -> Attachment:
        return Attachment(self.attachments[index][0], self.fold, self)

    def get_public_texture(self) -> moderngl.Texture:
        """The first attachment, for the library's user. It keeps the table alive."""
        if self.device.is_borrowed:
            return self.texels
        view = _PublicTexture.__new__(_PublicTexture)
        vars(view).update(vars(self.texels), device=self.device, table=self)
        return view

    def write(self, texels: np.ndarray, first: int = 0, attachment: int = 0) -> None:
        texels = np.ascontiguousarray(texels, np.float32)
        for texel_slice, viewport in self._split_into_rectangles(first, len(texels)):
            self.attachments[attachment][0].write(texels[texel_slice], viewport)

    def _split_into_rectangles(self, first: int, count: int) -> Iterator[tuple[slice, Any]]:
        """A range of texels is the end of a row, complete rows, and the start of a row."""
        offset = 0
        while offset < count:
            y, x = divmod(first + offset, self.width)
            width = min(self.width - x, count - offset)
            height = (count - offset) // width if width == self.width else 1
            yield slice(offset, offset + width * height), (x, y, width, height)
            offset += width * height


class _PublicTexture(moderngl.Texture):
    """A texture that can be read while the headless context is not current."""

    device: BaseDevice

    def read(self, *args: Any, **kwargs: Any) -> bytes:
        with self.device.make_current():
            self.device.verify_execution()
            return super().read(*args, **kwargs)

    def read_into(self, *args: Any, **kwargs: Any) -> None:
        with self.device.make_current():
            self.device.verify_execution()
            super().read_into(*args, **kwargs)


def _select_size(device: BaseDevice, length: int, width: int | None) -> tuple[int, int]:
    """The width is a power of two, so that shaders fold an index with a mask and a shift."""
    profile = device.profile
    if length > profile.capacity:
        raise ContextError(
            f"This needs a texture of {length:,} texels, and {device.renderer} holds at most "
            f"{profile.capacity:,}. Use a smaller model."
        )
    device.free_garbage()
    if length == 1:
        return 1, 1
    # A tall, narrow texture wastes few lanes on its last row, keeps neighbouring fragments close
    # in memory, and gives a software renderer many tiles to distribute over its cores.
    default_width = 1 << (length // _PREFERRED_HEIGHT).bit_length() >> 1
    width = min(width or max(profile.min_buffer_width, default_width), profile.max_texture_size)
    while length > width * (profile.max_texture_size - 1):
        width *= 2
    height = -(-length // width)
    # Mesa compiles a separate shader variant for power-of-two heights, so those are avoided.
    return width, max(3, height + (height & (height - 1) == 0))
