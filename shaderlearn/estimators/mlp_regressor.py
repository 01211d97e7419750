"""`MLPRegressor`, with scikit-learn's interface."""

# mypy: disable-error-code="import-untyped, misc, untyped-decorator"
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from ..formulas.activations import Activation
from . import validation
from .mlp import Head, Perceptron, is_stochastic
from .observations import Observations
from .scaling import Moments, Scaling

_EXP = Activation("exp(clamp(z, -60.0, 60.0))", "y")


class MLPRegressor(RegressorMixin, Perceptron):
    """A multi-layer perceptron for one or more numbers, trained in fragment shaders.

    It takes the parameters of `sklearn.neural_network.MLPRegressor`, and sets the same attributes.
    Neither features nor targets need scaling. docs/estimators.md lists the differences.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Perceptron._parameter_constraints | {
        "loss": [StrOptions({"squared_error", "poisson"})]
    }

    out_activation_: str

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int | str = "auto",
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int | str = "auto",
        max_fun: int = 15000,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, is_partial=False)

    @available_if(is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over these rows."""
        return self._fit(X, y, sample_weight, is_partial=True)

    def predict(self, X: Any) -> np.ndarray:
        pre_activations = self._predict_pre_activations(X)
        outputs = np.exp(pre_activations) if self.out_activation_ == "exp" else pre_activations
        return outputs[:, 0] if self.n_outputs_ == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    @validation.make_atomic
    def _fit(self, X: Any, y: Any, weight: Any, is_partial: bool) -> Self:
        is_resumed = self._begin_fit(is_partial)
        options = {"multi_output": True, "y_numeric": True}
        X, y, weight = validation.validate_examples(self, X, y, weight, not is_resumed, **options)
        y = y.astype(np.float64, copy=False).reshape(len(y), -1)
        activation = "exp" if self.loss == "poisson" else "identity"
        if activation == "exp" and y.min() < 0:
            raise ValueError("loss='poisson' takes targets that are not negative")
        if is_resumed and (self.n_outputs_, self.out_activation_) != (y.shape[1], activation):
            raise ValueError("the loss and the number of targets cannot change as training goes on")
        self.n_outputs_, self.out_activation_ = y.shape[1], activation
        self._train(Observations(X, y, weight), is_resumed, is_partial)
        return self

    def _get_head(self) -> Head:
        if self.loss == "poisson":
            return Head(self.n_outputs_, _EXP, "poisson", factor=self.n_outputs_)
        return Head(self.n_outputs_, "linear", "euclidean")

    def _measure_target_scaling(
        self, batch: Observations, moments: Moments | None
    ) -> tuple[Moments, Scaling]:
        new = Moments.measure(batch.y, batch.weight)
        moments = moments.merge(new) if moments else new
        if self.loss == "poisson":
            mean = np.where(moments.mean > 0, moments.mean, 1.0)
            return moments, Scaling(np.log(mean), np.ones_like(mean))
        return moments, moments.to_scaling()

    def _scale_targets(self, y: np.ndarray) -> np.ndarray:
        mean, std = self._output_scaling.mean, self._output_scaling.spread
        return y / np.exp(mean) if self.loss == "poisson" else (y - mean) / std

    def _score_outputs(self, outputs: np.ndarray, batch: Observations) -> float:
        return float(r2_score(batch.y, outputs, sample_weight=batch.weight))
