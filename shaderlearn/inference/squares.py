"""A window of a value in a buffer, by squares of 2 x 2: see shaders/passes/pixels.glsl."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..counting import ceil_div
from ..gpu import Buffer, Device

_PIXELS = 4


class Squares(NamedTuple):
    """The struct of the same name in shaders/passes/pixels.glsl."""

    texels: Any
    fold: tuple[float, float, int]
    corner: tuple[int, int]
    pitch: int
    area: int


def get_draw_groups(device: Device) -> int:
    """The channel groups that one draw writes: as many texels as in a tile."""
    return device.profile.tiles.run_length // _PIXELS


class SquareBuffer:
    def __init__(self, device: Device, extent: tuple[int, int], groups: int) -> None:
        #: Squares in a row, and in all rows.
        self.pitch, self.area = extent[1] // 2, extent[0] * extent[1] // _PIXELS
        draw_groups = get_draw_groups(device)
        #: The groups that each draw fills, by its first texel.
        self.partitions = {
            1 + index * self.area: range(groups)[index * draw_groups :][:draw_groups]
            for index in range(ceil_div(groups, draw_groups))
        }
        attachment_count = _PIXELS * min(groups, draw_groups)
        width = device.profile.image_buffer_width
        self.buffer = Buffer(device, 1 + len(self.partitions) * self.area, attachment_count, width)
        device.get_program("clear", attachment_count).draw(self.buffer, 1, {})

    def get_uniform(self, corner: tuple[int, int]) -> Squares:
        return Squares(self.buffer.texels, self.buffer.fold, corner, self.pitch, self.area)

    def read_into(self, image: np.ndarray) -> None:
        """Fills `image`, starting at the window's corner."""
        for attachment, (group, row, column) in enumerate(
            product(self.partitions[1], (0, 1), (0, 1))
        ):
            squares = self.buffer.read(attachment=attachment)[1:].reshape(
                len(self.partitions), -1, self.pitch, 4
            )
            firsts = range(4 * group, image.shape[2], 4 * len(self.partitions[1]))
            for first, texels in zip(firsts, squares, strict=False):
                pixels = image[row::2, column::2, first : first + 4]
                height, width, lanes = pixels.shape
                for lane in range(lanes):  # numpy is slow over a short last axis
                    pixels[..., lane] = texels[:height, :width, lane]
