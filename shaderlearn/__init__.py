"""Train machine-learning models in GLSL fragment shaders, on any GPU with OpenGL 3.3."""

import importlib
from typing import TYPE_CHECKING

from . import forks  # noqa: F401 (registers the fork handler)
from .errors import ContextError, DivergedError
from .formulas.activations import Activation, LeakyReLU
from .formulas.initializers import Constant, Normal, Siren
from .formulas.losses import Loss
from .formulas.optimizers import SGD, Adadelta, Adagrad, Adam, Adamax, AdamW, RMSprop
from .formulas.schedules import CosineDecay, ExponentialDecay
from .layers import (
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
    Pad,
    PixelShuffle,
    PReLU,
    Residual,
    Standardize,
    Upsample,
)
from .training.history import History

if TYPE_CHECKING:
    from .model import Sequential, from_onnx, load
    from .training.trainer import Trainer
    from .window import show
else:
    # The engine takes half of the import time, so it is loaded lazily.
    _LAZY_MODULES = {
        "Sequential": "model",
        "from_onnx": "model",
        "load": "model",
        "Trainer": "training.trainer",
        "show": "window",
    }

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_LAZY_MODULES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY_MODULES})


__version__ = "0.1.0"

__all__ = [
    "SGD",
    "Activation",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Affine",
    "Apply",
    "AveragePool2D",
    "Clip",
    "Constant",
    "ContextError",
    "Conv2D",
    "CosineDecay",
    "Dense",
    "DivergedError",
    "Dropout",
    "ExponentialDecay",
    "Flatten",
    "FourierFeatures",
    "GlobalAveragePool2D",
    "Grid",
    "History",
    "InputFeatures",
    "LeakyReLU",
    "Loss",
    "MaxPool2D",
    "Normal",
    "PReLU",
    "Pad",
    "PixelShuffle",
    "RMSprop",
    "Residual",
    "Sequential",
    "Siren",
    "Standardize",
    "Trainer",
    "Upsample",
    "from_onnx",
    "load",
    "show",
]
