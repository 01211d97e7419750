"""The learning rate and the epoch count of a `fit` that is given neither."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..counting import ceil_div
from ..formulas.optimizers import Adam, OptimizerVariant, RateGain
from .calibration import Calibration
from .state import TrainingState
from .trainer import Trainer

#: The limit of a large default fit, and the count if an optimizer is given without `epochs`.
DEFAULT_EPOCHS = 100

_SMALL_FIT_SECONDS = 0.35  # estimated, not measured, so that a seed reproduces its weights
_MAX_STEPS = 40_000
_MAX_MONITORED_EPOCHS = 1000  # each needs a readback
_ROUND_STEPS, _MIN_ROUNDS = 200, 20
_IMPROVEMENT_RATIO = 0.99  # a round's mean loss must fall below this fraction of the lowest
_MAX_STALLED_ROUNDS, _MAX_REDUCTIONS, _REDUCTION_FACTOR = 2, 6, 3
_FINAL_DECAY_FRACTION = 0.3  # of the epochs, over which the rate falls to zero unconditionally
_CLASSIFIER_TARGET_LOSS = 1e-3  # on separable data the loss never reaches a plateau

# Hidden layers' gradients grow as this power of the target scale: (below 1, above 1).
_GRADIENT_DEGREES = {"mse": (2, 2), "euclidean": (2, 2), "huber": (2, 1), "relative_l2": (2, 0)}
# Outside these target scales, gradients are rescaled so that their squares stay within float32.
_SAFE_TARGET_SCALES = 1e-4, 1e4


@dataclass(frozen=True)
class _CalibratedAdam(Adam):
    rate_gains: tuple[RateGain, ...] = ()
    gradient_scale: float = 1.0

    def __post_init__(self) -> None:
        pass  # no argument comes from the user

    def get_uniforms(self) -> dict[str, Any]:
        return super().get_uniforms() | {
            f"gain{index}_{name}": value
            for index, gain in enumerate(self.rate_gains)
            for name, value in gain._asdict().items()
        }

    @property
    def variant(self) -> OptimizerVariant:
        return super().variant._replace(gain_count=len(self.rate_gains))


def create_initial_optimizer(calibration: Calibration) -> Adam:
    """It has the variant of those that `PlateauScheduler` assigns, so a plan compiles once."""
    return _CalibratedAdam(rate_gains=calibration.rate_gains)


class PlateauScheduler:
    """Reduces the learning rate whenever the loss reaches a plateau, and finally stops the fit."""

    def __init__(
        self, state: TrainingState, trainer: Trainer, calibration: Calibration, is_monitored: bool
    ) -> None:
        """`is_monitored` is whether validation or callbacks run after every epoch."""
        network = state.network
        self._trainer, self._is_classifier = trainer, network.loss.is_classification
        steps = min(_MAX_STEPS, _SMALL_FIT_SECONDS / trainer.active_plan.step_seconds)
        epochs = min(
            steps / trainer.steps_per_epoch, _MAX_MONITORED_EPOCHS if is_monitored else steps
        )
        self.max_epochs = max(DEFAULT_EPOCHS, int(epochs))
        self.round_epochs = min(
            ceil_div(_ROUND_STEPS, trainer.steps_per_epoch), self.max_epochs // _MIN_ROUNDS
        )
        # An output sums the updates of all its weights, so a larger fan-in needs a smaller rate.
        fan_in = max(
            4 * node.row_stride for node in network.trained_nodes if not node.layer.is_sparse
        )
        self._initial_rate = min(0.02, 0.08 / math.sqrt(fan_in))
        self._lowest_loss, self._stalled_rounds, self._reduction_count = math.inf, 0, 0

        scale, self._rate_gains = calibration
        degree = _GRADIENT_DEGREES.get(network.loss.name, (1, 1))[scale > 1]
        excess = scale / float(np.clip(scale, *_SAFE_TARGET_SCALES))
        self._gradient_scale = excess ** (0.5 - degree)
        # Adam's default eps would dominate the gradients that small targets give.
        smallest_gradient = min(1.0, scale**degree, scale ** (degree - 1))
        self._eps = max(1e-8 * smallest_gradient * self._gradient_scale, 1e-30)
        self._set_rate_factor(1.0)

    def end_round(self, losses: list[float]) -> bool:
        """Updates the rate from the epoch losses so far. Returns whether to stop."""
        loss = float(np.mean(losses[-self.round_epochs :]))
        has_improved = loss < _IMPROVEMENT_RATIO * self._lowest_loss
        self._stalled_rounds = 0 if has_improved else self._stalled_rounds + 1
        self._lowest_loss = min(self._lowest_loss, loss)
        if self._stalled_rounds >= _MAX_STALLED_ROUNDS:
            self._stalled_rounds, self._reduction_count = 0, self._reduction_count + 1
        final_decay = (1 - len(losses) / self.max_epochs) / _FINAL_DECAY_FRACTION
        self._set_rate_factor(min(_REDUCTION_FACTOR**-self._reduction_count, final_decay))
        is_separated = self._is_classifier and loss < _CLASSIFIER_TARGET_LOSS
        return self._reduction_count > _MAX_REDUCTIONS or is_separated

    def _set_rate_factor(self, factor: float) -> None:
        self._trainer.own_optimizer = _CalibratedAdam(
            factor * self._initial_rate,
            eps=self._eps,
            rate_gains=self._rate_gains,
            gradient_scale=self._gradient_scale,
        )
