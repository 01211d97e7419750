"""The candidate models of `shaderlearn train`, and their training settings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..formulas.optimizers import Adam
from ..formulas.schedules import CosineDecay
from ..layers import Dense, Standardize
from ..model import Sequential
from .features import BinnedFeatures, RotatedFeatures, ScaledFeatures
from .prepared import Prepared

_MIN_STEP_COUNT, _MAX_STEP_COUNT, _MIN_EPOCH_COUNT = 300, 3000, 3
_MAX_UNDERDETERMINED_INPUT_COUNT = 500
_MAX_BINNED_VALUE_COUNT = 200_000_000
_MAX_PARAMETER_COUNT = 30_000  # The limit of the export targets that render an image.


@dataclass(frozen=True)
class Candidate:
    feature_type: type[ScaledFeatures]
    hidden_sizes: tuple[int, ...]
    #: The L2 penalty relative to the summed loss, so its effect decreases with the row count.
    penalty: float
    drops_high_cardinality: bool = False

    def create_features(self, table: Prepared) -> ScaledFeatures:
        return self.feature_type(table, self.drops_high_cardinality)

    def create_layers(self, table: Prepared, row_count: int) -> list[Dense]:
        layers = [*(Dense(size, "relu") for size in self.hidden_sizes), table.output_layer()]
        init = "auto" if self.hidden_sizes else 0.0
        return [replace(layer, l2=self.penalty / row_count, init=init) for layer in layers]

    def fit_model(
        self,
        table: Prepared,
        x: np.ndarray,
        y: np.ndarray,
        seed: int,
        on_start: Callable[[Sequential], None] = lambda model: None,
    ) -> Sequential:
        """`x` holds transformed features. `on_start` receives the model before it is trained."""
        (batch_size, step_count), learning_rate = _get_batch_size_and_step_count(len(x)), 0.02
        if not self.hidden_sizes:  # Its steps are cheap, and gradient noise prevents convergence.
            batch_size, learning_rate = max(batch_size, 512), 0.1
        steps_per_epoch = math.ceil(len(x) / batch_size)
        epoch_count = math.ceil(step_count / steps_per_epoch)
        optimizer = Adam(learning_rate, schedule=CosineDecay(epoch_count * steps_per_epoch))
        model = Sequential(self.create_layers(table, len(x)), optimizer=optimizer, seed=seed)
        on_start(model.build(x.shape[1]))
        model.fit(x, y, epoch_count, batch_size, verbose=None if len(x) == len(table.X) else False)
        return model

    def is_applicable(self, table: Prepared) -> bool:
        """With more inputs than rows a network is slow and rarely better. Bins need memory."""
        (row_count, input_count), features = table.X.shape, self.create_features(table)
        if features.input_count > max(row_count, _MAX_UNDERDETERMINED_INPUT_COUNT):
            return False
        if not isinstance(features, BinnedFeatures):
            return True
        max_parameter_count = max(_MAX_PARAMETER_COUNT, input_count * NETWORK.hidden_sizes[0])
        max_unit_count = min(
            max_parameter_count // (input_count + self.hidden_sizes[0] + 4),
            _MAX_BINNED_VALUE_COUNT // row_count,
        )
        return features.input_count < features.unit_count <= max_unit_count


LINEAR = Candidate(RotatedFeatures, (), 1.0)
NETWORK = Candidate(ScaledFeatures, (64, 32), 3.0)
BINNED = Candidate(BinnedFeatures, (64,), 3.0)


def create_network(table: Prepared, seed: int = 0) -> Sequential:
    """Returns the untrained default network, for the window."""
    row_count = len(table.X)
    candidate = replace(NETWORK, penalty=min(NETWORK.penalty, row_count / 1000))
    layers = [Standardize(), *candidate.create_layers(table, row_count)]
    return ScaledFeatures(table).apply_scaling(Sequential(layers, optimizer=Adam(0.003), seed=seed))


def get_batch_size(table: Prepared) -> int:
    return _get_batch_size_and_step_count(len(table.X))[0]


def get_step_count(table: Prepared) -> int:
    """For `create_network`, whose learning rate is low so that its progress is visible."""
    return max(_MAX_STEP_COUNT, _get_batch_size_and_step_count(len(table.X))[1])


def _get_batch_size_and_step_count(row_count: int) -> tuple[int, int]:
    batch_size = int(np.clip(row_count // 100, 128, 512))
    step_count = int(np.clip(10 * row_count**0.5, _MIN_STEP_COUNT, _MAX_STEP_COUNT))
    return batch_size, max(step_count, _MIN_EPOCH_COUNT * row_count // batch_size)
