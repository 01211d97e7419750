"""An image with any number of channels, as an array texture with four channels a layer."""

import moderngl
import numpy as np

from ..counting import ceil_div
from .base_device import BaseDevice


class ImageArray:
    """Written by the host and read by passes. Texel row 0 is the top."""

    def __init__(self, device: BaseDevice, size: tuple[int, int], channels: int) -> None:
        self.size, layers = size, ceil_div(channels, 4)
        device.free_garbage()
        self.texels = device.context.texture_array((*size, layers), min(channels, 4), dtype="f4")
        device.release_after(self, [self.texels])
        self.texels.filter = moderngl.NEAREST, moderngl.NEAREST
        self.texels.repeat_x = self.texels.repeat_y = False
        device.check_error(f"allocating an image of {size[0]} x {size[1]} x {channels}")

    def write(self, image: np.ndarray) -> None:
        """Writes `image` at the top left corner."""
        height, width, channels = image.shape
        if channels > 4:
            padded = np.pad(image, ((0, 0), (0, 0), (0, -channels % 4)))
            image = np.moveaxis(padded.reshape(height, width, -1, 4), 2, 0)
        area = 0, 0, 0, width, height, self.texels.layers
        self.texels.write(np.ascontiguousarray(image, np.float32), area)
