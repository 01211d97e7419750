"""One module per layer, and the network that connects them. Their GLSL is in shaders/layers/."""

from .affine import Affine
from .apply import Apply
from .clip import Clip
from .conv import Conv2D
from .dense import Dense
from .dropout import Dropout
from .flatten import Flatten
from .fourier import FourierFeatures
from .grid import Grid
from .input_features import InputFeatures
from .layer import Layer, validate_layers
from .pad import Pad
from .pixel_shuffle import PixelShuffle
from .pooling import AveragePool2D, GlobalAveragePool2D, MaxPool2D
from .prelu import PReLU
from .residual import Residual
from .standardize import Standardize
from .upsample import Upsample

__all__ = [
    "LAYER_TYPES",
    "Affine",
    "Apply",
    "AveragePool2D",
    "Clip",
    "Conv2D",
    "Dense",
    "Dropout",
    "Flatten",
    "FourierFeatures",
    "GlobalAveragePool2D",
    "Grid",
    "InputFeatures",
    "Layer",
    "MaxPool2D",
    "PReLU",
    "Pad",
    "PixelShuffle",
    "Residual",
    "Standardize",
    "Upsample",
    "validate_stack",
]

#: The layer types that a model, and so a model file, may contain.
LAYER_TYPES: tuple[type[Layer], ...] = (
    Affine,
    Apply,
    AveragePool2D,
    Clip,
    Conv2D,
    Dense,
    Dropout,
    Flatten,
    FourierFeatures,
    GlobalAveragePool2D,
    Grid,
    InputFeatures,
    MaxPool2D,
    PReLU,
    Pad,
    PixelShuffle,
    Residual,
    Standardize,
    Upsample,
)


def validate_stack(layers: object) -> tuple[Layer, ...]:
    """Returns the layers as a tuple, or raises if their order cannot be trained."""
    stack = validate_layers("layers", layers)
    if not stack or not stack[-1].can_be_last:
        raise ValueError("layers must end with a Dense layer, or another that gives an output")
    return stack
