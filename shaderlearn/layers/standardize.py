"""Scaling of the inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .layer import InputStatistics, Layer, RowLayer, Shape, Tensor, count_pixel_groups

_MAX_ROUNDING_ERROR = 1e-3  # as a fraction of the standard deviation


@dataclass(frozen=True)
class Standardize(Layer):
    """Gives each input mean 0 and standard deviation 1, measured on the first training data.

    A column dominated by one value, as in one-hot data, is scaled so that its other values lie at
    an RMS distance of 1 from it.
    """

    formula = "standardize"
    can_be_last = False

    def find_order_violation(self, earlier: Sequence[Layer]) -> str | None:
        return "must come first" if earlier else None

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        return tuple(Tensor(name, shape[-1:]) for name in ("mean", "spread", "origin"))

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 3, count_pixel_groups(shape)

    def fill_constants(self, table: np.ndarray, tensors: Mapping[str, np.ndarray]) -> None:
        mean, std = tensors["mean"], tensors["spread"]
        rounded = mean.astype(np.float32)
        table[:, : len(mean)] = 1 / std, rounded, (mean - rounded) / std

    def measure_inputs(self, examples: InputStatistics) -> dict[str, np.ndarray]:
        mean, std = examples.compute_mean_and_std()
        std = np.maximum(std, examples.measure_distance_from_mode())
        tensors = create_scaling_tensors(mean, std)
        if tensors["origin"].any():
            tensors["origin"] *= examples.measure_float32_error() > _MAX_ROUNDING_ERROR * std
        return tensors

    def count_multiply_adds(self, shape: Shape) -> int:
        return math.prod(shape)


def create_scaling_tensors(mean: np.ndarray, std: np.ndarray) -> dict[str, np.ndarray]:
    """The layer's tensors. Exports take an input relative to `origin` if float32 is too coarse."""
    is_coarse = abs(mean) * 2.0**-24 > _MAX_ROUNDING_ERROR * std
    # A round number near the mean, which people can type.
    unit = 10.0 ** np.floor(np.log10(std))
    origin = np.array(
        [float(f"{value:.15g}") for value in np.round(mean / unit) * unit * is_coarse]
    )
    return {"mean": mean, "spread": std, "origin": origin}


class Encoding(RowLayer):
    """A layer that must read the model's inputs, optionally standardized."""

    def find_order_violation(self, earlier: Sequence[Layer]) -> str | None:
        is_first = all(isinstance(layer, Standardize) for layer in earlier)
        return None if is_first else "must come first, or just after Standardize"
