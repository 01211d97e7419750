"""Flattens images to rows."""

import math
from dataclasses import dataclass

from .image_layer import ImageLayer
from .layer import Shape


@dataclass(frozen=True)
class Flatten(ImageLayer):
    """As in Keras: row by row, and within a pixel channel by channel."""

    formula = "flatten"
    fixes_image_size = True

    def get_output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape),)
