"""Prediction from an estimator's public weights, which users may read, change and pickle."""

# mypy: disable-error-code="import-untyped"
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from ..layers import Dense
from ..model import Sequential
from .scaling import Arrays, Scaling


class Cache:
    """Holds GPU resources between calls. A pickle or a copy of it is empty."""

    def __init__(self) -> None:
        self.entry: Any = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


class Forward(Cache):
    entry: tuple[Sequential, Scaling, str, Arrays] | None

    def compute_pre_activations(
        self, x: np.ndarray, arrays: Arrays, scaling: Scaling, hidden_activation: str = ""
    ) -> np.ndarray:
        """The last layer's pre-activations, for weights [W0, b0, ...] in the user's units."""
        entry = self.entry
        is_current = (
            entry is not None
            and entry[1] is scaling
            and entry[2] == hidden_activation
            and len(entry[3]) == len(arrays)
            and all(map(np.array_equal, entry[3], arrays, strict=False))
        )
        if entry is None or not is_current:
            *hidden_widths, output_width = (len(bias) for bias in arrays[1::2])
            layers = [
                *(Dense(units, hidden_activation) for units in hidden_widths),
                Dense(output_width),
            ]
            model = scaling.create_model(layers, scaling.scale_weights(arrays))
            entry = self.entry = (
                model,
                scaling,
                hidden_activation,
                [array.copy() for array in arrays],
            )
        return entry[0].predict(x).astype(np.float64)


def compute_probabilities(logits: np.ndarray) -> np.ndarray:
    """In float64, so that rows sum to 1 and near-certain rows keep their order."""
    return expit(logits * [-1, 1]) if logits.shape[1] == 1 else softmax(logits, axis=1)


def select_classes(logits: np.ndarray) -> np.ndarray:
    return (logits[:, 0] > 0).astype(int) if logits.shape[1] == 1 else logits.argmax(axis=1)


def compute_log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)
