"""Validated training data, and its packing into texels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..counting import ceil_div, round_up
from .arrays import iterate_row_blocks
from .labels import Classes

Selection = slice | np.ndarray


@dataclass(frozen=True)
class RowLayout:
    """The texel layout of a row: features, weight, class index, then targets.

    Each input pixel starts a new texel, and so do the labels of each output pixel.
    """

    inputs: int
    targets: int = 0
    has_class: bool = False
    is_shuffled: bool = False
    image_size: tuple[int, ...] = ()  # (height, width) of an image, whose channel count is `inputs`
    label_pixels: int = 1
    #: Whether the total weight is in a GPU buffer, because some weights came from a texture.
    has_gpu_weights: bool = False

    @property
    def input_shape(self) -> tuple[int, ...]:
        return *self.image_size, self.inputs

    @property
    def value_count(self) -> int:
        """The number of user-supplied values per row."""
        return math.prod(self.input_shape) + self.label_pixels * (self.targets or self.has_class)

    @property
    def has_targets(self) -> bool:
        return self.targets > 0

    @property
    def is_labelled(self) -> bool:
        return self.has_class or self.has_targets

    @property
    def weight_column(self) -> int:
        return (
            math.prod(self.image_size) * round_up(self.inputs, 4)
            if self.image_size
            else self.inputs
        )

    @property
    def class_column(self) -> int:
        return self.weight_column + 1

    @property
    def target_column(self) -> int:
        return self.class_column + self.has_class

    @property
    def label_texels(self) -> int:
        """The stride between the labels of consecutive pixels."""
        return ceil_div(1 + self.has_class + self.targets, 4)

    @property
    def texels(self) -> int:
        if not self.is_labelled:
            return ceil_div(self.weight_column, 4)
        first = ceil_div(self.target_column + self.targets, 4)
        return first + (self.label_pixels - 1) * self.label_texels


@dataclass(frozen=True)
class Examples:
    """The user's arrays, uncopied, or those of their rows that `subset` lists."""

    layout: RowLayout
    x: np.ndarray
    y: np.ndarray | None = None
    weight: np.ndarray | None = None
    subset: np.ndarray | None = None
    names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    classes: Classes | None = None

    def __len__(self) -> int:
        return len(self.x if self.subset is None else self.subset)

    def take(self, array: np.ndarray, rows: Selection) -> np.ndarray:
        return array[rows if self.subset is None else self.subset[rows]]

    def copy(self) -> Examples:
        x, y, weight = (
            array if array is None else array.copy() for array in (self.x, self.y, self.weight)
        )
        return replace(self, x=x, y=y, weight=weight)  # type: ignore[arg-type]

    @cached_property
    def total_weight(self) -> float:
        if self.weight is None:
            return float(len(self))
        return float(self.take(self.weight, slice(None)).sum(dtype=np.float64))

    def pack(self, rows: Selection, origin: np.ndarray | None) -> np.ndarray:
        """Packs rows into texels. `origin` is subtracted before rounding, to preserve precision."""
        layout, x = self.layout, self.take(self.x, rows)
        packed = np.zeros((len(x), 4 * layout.texels), np.float32)
        features = packed[:, : layout.weight_column].reshape(*x.shape[:-1], -1)
        _copy_columns(x if origin is None else x - origin, features[..., : layout.inputs])
        if self.y is not None:
            y = self.take(self.y, rows).reshape(len(x), layout.label_pixels, -1)
            labels = packed[:, layout.weight_column :].reshape(*y.shape[:2], -1)
            weight = 1.0 if self.weight is None else self.take(self.weight, rows)[:, None]
            labels[..., 0] = weight
            if layout.has_class:
                labels[..., 1] = y.argmax(axis=2) if layout.has_targets else y[..., 0]
            if layout.has_targets:
                _copy_columns(y, labels[..., 1 + layout.has_class :][..., : layout.targets])
            if self.weight is not None:
                # A row of weight 0 might overflow, and zero times that is NaN.
                packed[labels[:, 0, 0] == 0] = 0
        return packed.reshape(-1, 4)

    def compute_mean_and_std(self) -> tuple[np.ndarray, np.ndarray]:
        # Relative to a row of nonzero weight, a constant column is exactly zero.
        reference_row = 0 if self.weight is None else self.take(self.weight, slice(None)).argmax()
        start = (
            self.take(self.x, slice(reference_row, reference_row + 1))
            .reshape(-1, self.layout.inputs)[0]
            .astype(np.float64)
        )
        mean = start + self._compute_average(lambda x: x - start)
        std = np.sqrt(self._compute_average(lambda x: (x - mean) ** 2))
        is_constant = std <= np.maximum(1e-14 * np.abs(mean), 1e-30)
        return mean, np.where(is_constant, 1.0, std)

    def measure_distance_from_mode(self) -> np.ndarray:
        """If a column's minimum or maximum has half the weight, the other values' RMS distance."""
        distance = np.zeros(self.layout.inputs)
        for end in self.extent:
            others = self._compute_average(lambda x, end=end: x != end)
            if (is_dominant := (others > 0) & (others < 0.5 + 1e-9)).any():
                squares = self._compute_average(lambda x, end=end: (x - end) ** 2)
                distance[is_dominant] = np.sqrt(squares[is_dominant] / others[is_dominant])
        return distance

    def measure_float32_error(self) -> np.ndarray:
        """Each column's mean absolute float32 rounding error."""
        return self._compute_average(lambda x: abs(x.astype(np.float32) - x.astype(np.float64)))

    def _compute_average(self, function: Any) -> np.ndarray:
        total = np.zeros(self.layout.inputs)
        for x, weight in self._iterate_weighted_rows():
            total += weight @ function(x)
        return total / (self.total_weight * math.prod(self.layout.image_size))

    @cached_property
    def extent(self) -> np.ndarray:
        """Each input's lowest and highest value, with shape (2, inputs)."""
        extremes = np.outer([np.inf, -np.inf], np.ones(self.layout.inputs))
        for x, _ in self._iterate_weighted_rows():
            # numpy's inner loop would run along the short rows.
            columns = np.ascontiguousarray(x.T) if x.shape[1] < 32 else x.T
            extremes = np.stack(
                [np.minimum(extremes[0], columns.min(1)), np.maximum(extremes[1], columns.max(1))]
            )
        return extremes

    def _iterate_weighted_rows(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields (x, weight) blocks of the rows with nonzero weight. Each pixel counts as a row."""
        pixels = math.prod(self.layout.image_size)
        for block in iterate_row_blocks(len(self), pixels * self.layout.inputs):
            x = self.take(self.x, block).reshape(-1, self.layout.inputs)
            if self.weight is None:
                yield x, np.ones(len(x))
            elif (weight := self.take(self.weight, block).repeat(pixels).astype(float)).any():
                yield (x, weight) if weight.all() else (x[weight > 0], weight[weight > 0])

    def has_one_label(self) -> bool:
        assert self.y is not None
        first = self.take(self.y, slice(1))
        parts = iterate_row_blocks(len(self), first.size)
        return len(self) > 1 and all((self.take(self.y, part) == first).all() for part in parts)

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Examples, Examples]:
        """Holds out a random `fraction` of the rows. Both splits preserve the row order."""
        validation_count = round(fraction * len(self))
        if validation_count < 1 or len(self) - validation_count < 2:
            raise ValueError(
                f"validation_split={fraction} leaves too few rows: "
                f"{len(self) - validation_count} for training (at least 2) and "
                f"{validation_count} for validation (at least 1)"
            )
        is_validation = rng.permutation(np.arange(len(self)) < validation_count)
        training, validation = (
            replace(self, subset=np.flatnonzero(mask)) for mask in (~is_validation, is_validation)
        )
        if not (training.total_weight and validation.total_weight):
            raise ValueError("sample_weight is zero for all training or all validation rows")
        return training, validation


def _copy_columns(source: np.ndarray, target: np.ndarray) -> None:
    if source.shape[-1] > 4:
        target[...] = source
    else:  # numpy's inner loop would run along the short rows
        for column in range(source.shape[-1]):
            target[..., column] = source[..., column]
