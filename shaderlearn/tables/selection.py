"""Selects a table's model by cross-validation within its training rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..model import Sequential
from .features import HIGH_CARDINALITY, BinnedFeatures, ScaledFeatures, find_high_cardinality_inputs
from .networks import BINNED, LINEAR, NETWORK, Candidate
from .prepared import Prepared

_FOLD_COUNT = 5
_SMALL_ROW_COUNT = 50
_MIN_VALIDATION_ROW_COUNT = 400
_MAX_SEARCH_ROW_COUNT = 20_000
_PENALTY_FACTOR, _MAX_PENALTY_CHANGE_COUNT = 4, 3
_MIN_GAIN = 0.001  # In R2, log loss or accuracy.
_MARGIN = 1  # In standard errors.


class Selection(NamedTuple):
    #: Maps the table's X to its y. `table.attach` converts it to the user's units.
    model: Sequential
    note: str


def train(
    table: Prepared,
    seed: int = 0,
    on_start: Callable[[Callable[[], Sequential | None]], None] = lambda get_model: None,
) -> Selection:
    """The selection does not depend on the held-out rows.

    `on_start` receives a function that returns the best model so far, for use after an interrupt.
    """
    search = _Search(table, seed)
    on_start(search.get_checkpoint)
    if table.held_out:
        best = search.select_candidate()
        reason = f"the best of {len(search.losses)} by validation"
    else:
        best, reason = replace(NETWORK, penalty=0.001), "with too few rows to compare others"
    features, track_model = best.create_features(table), partial(search.track_model, best)
    model = best.fit_model(table, features.transform_inputs(table.X), table.y, seed, track_model)
    note = f"Model: {_describe_candidate(best)}, {reason}"
    return Selection(_assemble_model(table, best, features, model), note)


def _assemble_model(
    table: Prepared, candidate: Candidate, features: ScaledFeatures, trained_model: Sequential
) -> Sequential:
    layers = candidate.create_layers(table, len(table.X))
    model = features.build_model(layers, trained_model.get_weights())
    # Exports plot a model over the range of the first rows that it receives.
    model.trainer(np.stack([table.X.min(axis=0), table.X.max(axis=0)]), table.y[:2])
    return model


def _describe_candidate(candidate: Candidate) -> str:
    sizes = " and ".join(map(str, candidate.hidden_sizes))
    description = f"a network of {sizes} units" if sizes else "linear"
    if candidate.feature_type is BinnedFeatures:
        description += " on binned numbers"
    if candidate.drops_high_cardinality:
        description += f", without the columns of over {HIGH_CARDINALITY} categories"
    return f"{description}, penalty {candidate.penalty:.2g}"


class _Search:
    def __init__(self, table: Prepared, seed: int) -> None:
        self._table, self._seed = table, seed
        rows, self._folds = _assign_folds(table)
        self._x, self._y = table.X[rows], table.y[rows]
        self._feature_cache: dict[tuple[type[ScaledFeatures], bool], np.ndarray] = {}
        #: Each candidate's loss on each validation row, and for a classifier its 0-1 loss too.
        self.losses: dict[Candidate, np.ndarray] = {}
        self._latest: tuple[Candidate, Sequential] | None = None
        self._best_validated: tuple[Candidate, Sequential] | None = None

    def track_model(self, candidate: Candidate, model: Sequential) -> None:
        self._latest = candidate, model

    def get_checkpoint(self) -> Sequential | None:
        """Returns the model with the lowest validation loss, or else the one in training."""
        if not (checkpoint := self._best_validated or self._latest):
            return None
        candidate, model = checkpoint
        return _assemble_model(
            self._table, candidate, candidate.create_features(self._table), model
        )

    def select_candidate(self) -> Candidate:
        """The linear model has the lowest variance, so a network must be significantly better."""
        mask = find_high_cardinality_inputs(self._table)
        drop_options = [False, True] if mask.any() and not mask.all() else [False]
        is_small = len(self._y) < _SMALL_ROW_COUNT  # Noise alone can then favor a candidate.
        margin = _MARGIN if self._table.class_names or is_small else 0
        linear_models = [replace(LINEAR, drops_high_cardinality=drops) for drops in drop_options]
        linear = self._tune_penalty(linear_models, margin)
        networks = [
            replace(network, drops_high_cardinality=drops)
            for drops in reversed(drop_options)
            for network in (NETWORK, BINNED)
        ]
        networks = [network for network in networks if network.is_applicable(self._table)]
        network = self._tune_penalty(networks, margin=0) if networks else linear
        return network if self._is_better(network, linear, _MARGIN * (1 + is_small)) else linear

    def _tune_penalty(self, candidates: list[Candidate], margin: float) -> Candidate:
        """Returns the best candidate, with its penalty lowered or raised while that improves it."""
        best, *others = candidates
        for other in others:
            best = other if self._is_better(other, best, margin) else best
        # With a lower penalty, a regression's predictions can be extreme on a few outliers.
        lowering_margin = margin if self._table.class_names else _MARGIN
        for factor, min_margin in (1 / _PENALTY_FACTOR, lowering_margin), (_PENALTY_FACTOR, margin):
            for _ in range(_MAX_PENALTY_CHANGE_COUNT):
                other = replace(best, penalty=best.penalty * factor)
                if not self._is_better(other, best, min_margin):
                    break
                best = other
        return best

    def _is_better(self, candidate: Candidate, baseline: Candidate, margin: float) -> bool:
        """With a margin, a classifier must improve in accuracy as well as in log loss."""
        gains = self._get_losses(baseline) - self._get_losses(candidate)
        gains = gains if margin else gains[:1]
        standard_errors = gains.std(axis=1) / gains.shape[1] ** 0.5
        return bool((gains.mean(axis=1) > np.maximum(_MIN_GAIN, margin * standard_errors)).all())

    def _get_features(self, candidate: Candidate) -> np.ndarray:
        key = candidate.feature_type, candidate.drops_high_cardinality
        if key not in self._feature_cache:
            features = candidate.create_features(self._table)
            self._feature_cache[key] = features.transform_inputs(self._x)
        return self._feature_cache[key]

    def _get_losses(self, candidate: Candidate) -> np.ndarray:
        if candidate not in self.losses:
            losses = [self._validate_fold(candidate, fold) for fold in range(self._folds.max() + 1)]
            self.losses[candidate] = np.concatenate(losses, axis=1)
            if candidate == min(self.losses, key=lambda other: self.losses[other][0].mean()):
                self._best_validated = self._latest
        return self.losses[candidate]

    def _validate_fold(self, candidate: Candidate, fold: int) -> list[np.ndarray]:
        x, y, is_training = self._get_features(candidate), self._y, self._folds != fold
        on_start = partial(self.track_model, candidate)
        model = candidate.fit_model(
            self._table, x[is_training], y[is_training], self._seed, on_start
        )
        outputs, targets = model.predict(x[~is_training]).astype(np.float64), y[~is_training]
        if not self._table.class_names:
            return [(outputs[:, 0] - targets) ** 2]
        log_losses = -np.log(outputs[np.arange(len(targets)), targets] + 1e-6)
        return [log_losses, outputs.argmax(axis=1) != targets]


def _assign_folds(table: Prepared) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows of the search, and the fold that validates on each, or -1 for none.

    The folds are stratified, and the only row of a class is always a training row.
    """
    classes = table.y if table.class_names else np.zeros(len(table.y), int)
    class_sizes, rows = np.bincount(classes), np.argsort(classes, kind="stable")
    sizes = class_sizes[classes[rows]]
    ranks = np.arange(len(rows)) - (class_sizes.cumsum() - class_sizes)[classes[rows]]
    is_sampled = ranks < np.maximum(_FOLD_COUNT, sizes * _MAX_SEARCH_ROW_COUNT / len(rows))
    rows, can_validate = rows[is_sampled], sizes[is_sampled] > 1
    folds = (np.cumsum(can_validate) - 1) % _FOLD_COUNT
    required_fold_count = -(-_MIN_VALIDATION_ROW_COUNT * _FOLD_COUNT // len(rows))
    return rows, np.where(can_validate & (folds < required_fold_count), folds, -1)
