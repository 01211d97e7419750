"""The input of every export: a network, its weights and what is known of its data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.labels import Classes
from ..formulas.optimizers import Optimizer
from ..layers.network import Network


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelDescription:
    network: Network
    #: The trained tensors, in the order of `network.trained`.
    weights: Sequence[np.ndarray]
    #: The tensors that are not trained, by name.
    fixed_tensors: Mapping[str, np.ndarray]
    #: What the caller subtracts from each input that float32 cannot hold. Zero for the others.
    input_origin: np.ndarray
    #: It may have come from any file, so its readers validate it.
    metadata: Mapping[str, Any]

    # These come from the first training data. None stands for unknown.
    input_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None
    classes: Classes | None
    input_range: np.ndarray | None  # the minima, then the maxima

    # For the TouchDesigner trainer.
    optimizer: Optimizer
    batch_seed: int

    #: For the exports that store outputs: a LUT, and a material's mipmaps. Only it needs OpenGL.
    predict: Callable[[np.ndarray], np.ndarray]

    def pack_weights(self) -> np.ndarray:
        return self.network.pack(list(self.weights))

    def pack_constants(self) -> np.ndarray:
        """The texels of the fixed tensors, for inputs that are relative to `input_origin`."""
        tensors = dict(self.fixed_tensors)
        if self.input_origin.any():
            tensors["mean"] = tensors["mean"] - self.input_origin
        return self.network.pack_constants(tensors)
