"""A filter's network, in its training form and in its saved form.

It learns the residual from a baseline: the input image, or its bicubic enlargement. The training
form has no padding, and its first layer takes each pixel's 3 x 3 neighbourhood as channels, with
the neighbours as scaled differences from the centre. That is a reparameterized 3 x 3 convolution.
"""

from typing import NamedTuple

import numpy as np

from ..layers import Conv2D, Layer, PixelShuffle, Residual
from ..layers.network import Arrays
from ..model import Sequential
from . import stills

_ACTIVATION = "silu"
_CENTRE_TAP = 4  # of the nine taps


class Gains(NamedTuple):
    """The scale factors of the training inputs and targets."""

    level: float  # of a pixel, from mid-grey
    difference: float
    change: float


class Design(NamedTuple):
    widths: tuple[int, ...]
    channels: int
    scale: int

    @property
    def outputs(self) -> int:
        return self.channels * self.scale**2

    def build_training_layers(self) -> list[Layer]:
        first, *others = self.widths
        return [
            Conv2D(first, 1, _ACTIVATION),
            *(Conv2D(width, 3, _ACTIVATION, padding="valid") for width in others),
            Conv2D(self.outputs, 3, padding="valid", init=0),
        ]

    def build_model(self, trained: Arrays, gains: Gains, seed: int) -> Sequential:
        """The image-to-image model, from the weights of `build_training_layers`."""
        first, bias, *middle, last, offset = (array.astype(np.float64) for array in trained)
        taps = first.reshape(9, self.channels, -1)
        kernel = gains.difference * taps
        kernel[_CENTRE_TAP] = gains.level * taps[_CENTRE_TAP] - np.delete(
            kernel, _CENTRE_TAP, 0
        ).sum(axis=0)
        bias -= 0.5 * gains.level * taps[_CENTRE_TAP].sum(axis=0)
        weights = [kernel.reshape(3, 3, self.channels, -1), bias, *middle]
        weights += last / gains.change, offset / gains.change

        branch = [Conv2D(width, 3, _ACTIVATION, padding="edge") for width in self.widths]
        branch.append(Conv2D(self.outputs, 3, padding="edge"))
        layers: list[Layer] = [Residual(branch)]
        if self.scale > 1:
            bicubic = Conv2D(self.outputs, 5, padding="edge", bias=False)
            layers = [Residual(branch, [bicubic]), PixelShuffle(self.scale)]
            weights.append(_build_bicubic_kernel(self.scale))
        model = Sequential(layers, "mae", seed=seed)
        model.set_weights(weights)
        return model


def _build_bicubic_kernel(scale: int) -> np.ndarray:
    """Derived from the impulse response of Pillow's bicubic resize."""
    impulse = np.pad(np.ones((1, 1), np.float32), 4)[..., None]
    response = stills.resize(impulse, 9 * scale, 9 * scale).reshape(9, scale, 9, scale)
    return response[6:1:-1, :, 6:1:-1].transpose(0, 2, 1, 3).reshape(5, 5, 1, -1)
