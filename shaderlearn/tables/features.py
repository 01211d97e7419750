"""Feature transforms: scaling, optionally followed by a rotation or by binning.

Each transform folds into the model that was trained on it, which then takes the user's units.
"""

from functools import cached_property

import numpy as np

from ..formulas.optimizers import Adam
from ..layers import Dense, Standardize
from ..model import Sequential
from .columns import CategoryColumn
from .prepared import Prepared

#: A column with more categories can add more noise than signal.
HIGH_CARDINALITY = 30

_BIN_COUNT = 6
_SAMPLE_ROW_COUNT = 20_000  # For the medians and quantiles.
_PCA_ROW_COUNT, _MAX_AXIS_COUNT = 2000, 1000


class ScaledFeatures:
    """Centers each number and scales it to unit variance.

    A binary input keeps a step of 1, because a rare category would otherwise have the most weight.
    """

    def __init__(self, table: Prepared, drops_high_cardinality: bool = False) -> None:
        self._x, input_count = table.X, table.X.shape[1]
        self._is_used = ~(find_high_cardinality_inputs(table) & drops_high_cardinality)
        self._center = np.median(table.X[:_SAMPLE_ROW_COUNT], axis=0).astype(np.float64)
        self._scale = np.ones(input_count)
        for column, inputs in zip(table.schema.inputs, table.schema.slices, strict=True):
            if not isinstance(column, CategoryColumn):
                values = table.X[:, inputs.start].astype(np.float64)
                is_binary = ((values == values.min()) | (values == values.max())).all()
                self._scale[inputs.start] = max(
                    np.ptp(values) if is_binary else values.std(), 1e-30
                )

    @property
    def input_count(self) -> int:
        return int(self._is_used.sum())

    def transform_inputs(self, x: np.ndarray) -> np.ndarray:
        scaled = x[:, self._is_used]
        scaled -= self._center[self._is_used].astype(x.dtype)
        scaled /= self._scale[self._is_used].astype(x.dtype)
        return scaled

    def build_model(self, layers: list[Dense], weights: list[np.ndarray]) -> Sequential:
        """Returns a model of the table's X, given one that takes `transform_inputs(X)`."""
        kernel = np.zeros((len(self._is_used), layers[0].units))
        kernel[self._is_used] = weights[0]
        model = Sequential([Standardize(), *layers], optimizer=Adam(0.001), seed=0)
        model.set_weights([kernel, *weights[1:]])
        return self.apply_scaling(model)

    def apply_scaling(self, model: Sequential) -> Sequential:
        """Sets the statistics of the model's `Standardize`."""
        model.scaling = self._center, self._scale
        return model


class RotatedFeatures(ScaledFeatures):
    """The scaled inputs along their principal axes. An L2 penalty is invariant to the rotation.

    Adam scales each weight's step separately, so in this basis a linear model converges even if
    its columns are nearly collinear.
    """

    def transform_inputs(self, x: np.ndarray) -> np.ndarray:
        if self._pca is None:
            return super().transform_inputs(x)
        mean, axes = self._pca
        return (super().transform_inputs(x) - mean) @ axes

    def build_model(self, layers: list[Dense], weights: list[np.ndarray]) -> Sequential:
        if self._pca is None:
            return super().build_model(layers, weights)
        (mean, axes), (kernel, bias, *rest) = self._pca, weights
        return super().build_model(layers, [axes @ kernel, bias - mean @ axes @ kernel, *rest])

    @cached_property
    def _pca(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The mean and the axes, or None if the SVD would take longer than the training."""
        if min(len(self._x), self.input_count) > _MAX_AXIS_COUNT:
            return None
        sample = super().transform_inputs(self._x[:_PCA_ROW_COUNT])
        mean = sample.mean(axis=0)
        return mean, np.linalg.svd(sample - mean, full_matrices=False)[2].T


class BinnedFeatures(ScaledFeatures):
    """A fixed tanh layer, with one soft step between each pair of a number's quantiles.

    It lets a network fit thresholds, skewed columns and outliers, as decision trees do.
    """

    @property
    def unit_count(self) -> int:
        return self._bins.shape[1]

    def transform_inputs(self, x: np.ndarray) -> np.ndarray:
        layer, weights, gains = self._build_layer()
        values = super().build_model([layer], weights).predict(x)
        values *= gains
        return values

    def build_model(self, layers: list[Dense], weights: list[np.ndarray]) -> Sequential:
        (layer, fixed_weights, gains), (kernel, *rest) = self._build_layer(), weights
        all_weights = [*fixed_weights, gains[:, None] * kernel, *rest]
        return super().build_model([layer, *layers], all_weights)

    def _build_layer(self) -> tuple[Dense, list[np.ndarray], np.ndarray]:
        input_indices, midpoints, scales, gains = self._bins
        kernel = np.zeros((self.input_count, self.unit_count))
        kernel[input_indices.astype(int), np.arange(self.unit_count)] = scales
        layer = Dense(self.unit_count, "tanh")
        return layer, [kernel, -midpoints * scales], gains.astype(np.float32)

    @cached_property
    def _bins(self) -> np.ndarray:
        """Four rows: each unit's input index, midpoint, input scale and output gain."""
        units: list[tuple[int, float, float, float]] = []
        for index, column in enumerate(super().transform_inputs(self._x[:_SAMPLE_ROW_COUNT]).T):
            units.append((index, 0, 1 / 3, 3))  # Nearly the identity.
            if len(np.unique(column)) > 2:
                edges = np.unique(np.quantile(column, np.linspace(0, 1, _BIN_COUNT + 1)))
                for edge, width in zip(edges, np.maximum(np.diff(edges), 1e-9), strict=False):
                    units.append((index, edge + width / 2, 2 / width, 0.5))
        return np.array(units, np.float64).T


def find_high_cardinality_inputs(table: Prepared) -> np.ndarray:
    """Returns a mask over the columns of X."""
    columns = table.schema.inputs
    is_high_cardinality = [
        isinstance(column, CategoryColumn) and len(column.labels) > HIGH_CARDINALITY
        for column in columns
    ]
    return np.repeat(is_high_cardinality, [len(column.names) for column in columns])
