"""Rearranges channels into pixels."""

from dataclasses import dataclass

from .image_layer import ImageLayer, validate_size
from .layer import Shape


@dataclass(frozen=True)
class PixelShuffle(ImageLayer):
    """As in PyTorch: each `factor ** 2` consecutive channels become a square of pixels."""

    factor: int

    formula = "pixel_shuffle"

    def __post_init__(self) -> None:
        self._validate_fields(factor=validate_size)

    def get_output_shape(self, shape: Shape) -> Shape:
        (height, width, channels), area = shape, self.factor**2
        if channels % area:
            raise ValueError(
                f"PixelShuffle({self.factor}) needs a multiple of {area} channels, not {channels}"
            )
        return height * self.factor, width * self.factor, channels // area
