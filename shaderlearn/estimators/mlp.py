"""What the two multi-layer perceptrons share: parameters, scaling and training."""

# mypy: disable-error-code="import-untyped, misc"
import inspect
import warnings
from abc import ABC, abstractmethod
from functools import cache
from itertools import chain, pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, Options, StrOptions
from sklearn.utils.validation import check_is_fitted

from .. import checks
from ..formulas.activations import ActivationLike
from ..formulas.optimizers import SGD, Adam, Optimizer
from ..layers import Dense
from ..model import Sequential
from ..training.state import Columns
from . import lbfgs, validation
from .epochs import EpochMonitor
from .forward import Forward
from .objective import DerivativeEvaluator, NetworkLoss, Objective, Point, limit_blas_threads
from .observations import Observations
from .scaling import Arrays, Moments, Scaling

_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}
_AUTO_BATCH = 200
_MAX_MOMENTUM = 1 - 1e-9  # SGD takes values below 1, and float32 rounds this one to 1
# With max_iter="auto", small data sets get more epochs, as each is a single step.
_MIN_EPOCHS, _MAX_EPOCHS, _TARGET_ROW_COUNT = 200, 2000, 100_000
# A first batch may be a single row, so partial_fit measures the scaling over this many.
_ROWS_TO_MEASURE = 1000
# It measures again after this many consecutive rows lie mostly this many standard deviations out.
_MAX_OUTLYING_ROWS, _OUTLIER_DISTANCE = 10, 30

_COUNT = Interval(Integral, 1, None, closed="left")
_NON_NEGATIVE = Interval(Real, 0, None, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")
_FRACTION = Interval(Real, 0, 1, closed="left")


class Head(NamedTuple):
    """The last layer and the loss. scikit-learn's gradient is `factor` times the engine's."""

    units: int
    activation: ActivationLike
    loss: str
    factor: float = 1.0


def is_stochastic(estimator: Perceptron) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd'")
    return True


class Perceptron(BaseEstimator, ABC):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "hidden_layer_sizes": ["array-like", _COUNT],
        "activation": [StrOptions(set(_ACTIVATIONS))],
        "solver": [StrOptions({"adam", "sgd", "lbfgs"})],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "n_iter_no_change": [StrOptions({"auto"}), _COUNT, Options(Real, {np.inf})],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "max_fun": [_COUNT],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        **{name: [StrOptions({"auto"}), _COUNT] for name in ("batch_size", "max_iter")},
        **{name: [_NON_NEGATIVE] for name in ("alpha", "power_t", "tol")},
        **{name: [_POSITIVE] for name in ("learning_rate_init", "epsilon")},
        **{name: [_FRACTION] for name in ("validation_fraction", "beta_1", "beta_2")},
        **{
            name: ["boolean"]
            for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")
        },
    }

    _rows_outside = 0

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Takes the `locals()` of a constructor."""
        for name in _get_default_parameters(type(self)):
            setattr(self, name, arguments[name])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _get_head(self) -> Head: ...

    @abstractmethod
    def _score_outputs(self, outputs: np.ndarray, batch: Observations) -> float: ...

    def _get_strata(self, batch: Observations) -> np.ndarray | None:
        return None

    def _measure_target_scaling(
        self, batch: Observations, moments: Moments | None
    ) -> tuple[Any, Scaling]:
        """The targets' accumulated moments, if used, and the scaling of the pre-activations."""
        units = self._get_head().units
        return None, Scaling(np.zeros(units), np.ones(units))

    def _scale_targets(self, y: np.ndarray) -> np.ndarray:
        return y

    def _begin_fit(self, is_partial: bool) -> bool:
        validation.validate_parameters(self)
        if is_partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        self._warn_of_ignored_parameters()
        return hasattr(self, "coefs_") and (is_partial or self.warm_start)

    def _warn_of_ignored_parameters(self) -> None:
        stochastic = ["batch_size", "learning_rate_init", "shuffle", "early_stopping"]
        stochastic += ["n_iter_no_change"]
        conditions = {
            "solver='adam' or 'sgd'": (self.solver != "lbfgs", stochastic),
            "solver='adam'": (self.solver == "adam", ["beta_1", "beta_2", "epsilon"]),
            "solver='sgd'": (
                self.solver == "sgd",
                ["learning_rate", "momentum", "nesterovs_momentum"],
            ),
            "solver='lbfgs'": (self.solver == "lbfgs", ["max_fun"]),
            "learning_rate='invscaling'": (self.learning_rate == "invscaling", ["power_t"]),
            "early_stopping=True": (self.early_stopping, ["validation_fraction"]),
        }
        defaults = _get_default_parameters(type(self))
        for condition, (is_met, names) in conditions.items():
            for name in [] if is_met else names:
                if getattr(self, name) != defaults[name]:
                    warnings.warn(f"{name} has an effect only with {condition}", stacklevel=6)

    def _train(self, batch: Observations, is_resumed: bool, is_partial: bool) -> None:
        rng = check_random_state(self.random_state)
        validation_rows = None
        if self.early_stopping and self.solver != "lbfgs":
            batch, validation_rows = self._split_validation(batch, rng)
        widths = [batch.x.shape[1], *self._get_hidden_sizes(), self._get_head().units]
        if is_resumed:
            if [kernel.shape for kernel in self.coefs_] != list(pairwise(widths)):
                raise ValueError("the layers' sizes cannot change while training goes on")
            arrays = self._get_scaled_weights()
        else:
            arrays = self._initialize_weights(widths, rng)
        if is_resumed and is_partial:
            self._detect_scale_change(batch)
        if not is_resumed or self._rows_measured < _ROWS_TO_MEASURE:
            self._measure_scaling(batch, is_partial)

        batch = batch._replace(y=self._scale_targets(batch.y))
        if self.solver == "lbfgs":
            arrays, limit = self._train_lbfgs(batch, arrays)
        else:
            validation_rows = validation_rows and validation_rows._replace(
                y=self._scale_targets(validation_rows.y)
            )
            arrays, has_stopped = self._train_stochastic(batch, validation_rows, arrays, is_partial)
            limit = None if has_stopped or is_partial else "max_iter"
        self._publish_weights(arrays)
        # The user did not set an automatic limit, so reaching it gives no warning.
        if limit and (setting := getattr(self, limit)) != "auto":
            message = (
                f"Not converged after {self.n_iter_} iterations: {limit}={setting} is reached."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def _get_hidden_sizes(self) -> list[int]:
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        return [checks.validate_integer("hidden_layer_sizes", size) for size in sizes]

    def _split_validation(
        self, batch: Observations, rng: np.random.RandomState
    ) -> tuple[Observations, Observations]:
        rows = np.arange(len(batch.x)) if batch.weight is None else np.flatnonzero(batch.weight)
        if np.ceil(self.validation_fraction * len(rows)) < 2:
            raise ValueError(
                f"The validation set is too small: early_stopping needs 2 rows in "
                f"validation_fraction={self.validation_fraction} of {len(rows)} rows."
            )
        strata = self._get_strata(batch)
        splits = train_test_split(
            rows,
            test_size=self.validation_fraction,
            random_state=rng,
            stratify=None if strata is None else strata[rows],
        )
        return batch.take(np.sort(splits[0])), batch.take(splits[1])

    def _initialize_weights(self, widths: list[int], rng: np.random.RandomState) -> Arrays:
        """Discards earlier fits, and samples weights from scikit-learn's initial distribution."""
        self.n_layers_, self.n_outputs_ = len(widths), widths[-1]
        self.n_iter_ = self.t_ = self._rows_outside = 0
        self.loss_curve_: list[float] = []
        self.best_loss_: float | None = None
        self._rows_measured: float = 0
        self._moments: tuple[Moments, Moments | None] | None = None
        self._model: Sequential | None = None
        self._forward, arrays = Forward(), []
        for shape in pairwise(widths):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / sum(shape))
            arrays += [rng.uniform(-bound, bound, size) for size in (shape, shape[1])]
        self._seed = int(rng.randint(2**31 - 1))
        return arrays

    def _detect_scale_change(self, batch: Observations) -> None:
        """Restarts the measurement if the stream's first rows misrepresented a column's scale."""
        if _ROWS_TO_MEASURE <= self._rows_measured < np.inf:
            is_outside = (
                np.abs(batch.x - self._scaling.mean) > _OUTLIER_DISTANCE * self._scaling.spread
            )
            is_outlying = 2 * is_outside.sum(axis=0).max() > len(batch.x)
            self._rows_outside = (self._rows_outside + len(batch.x)) * is_outlying
            if self._rows_outside >= _MAX_OUTLYING_ROWS:
                self._rows_measured = self._rows_outside = 0

    def _measure_scaling(self, batch: Observations, is_partial: bool) -> None:
        inputs, targets = Moments.measure_with_absence(batch.x, batch.weight), None
        if self._moments:
            inputs, targets = self._moments[0].merge(inputs), self._moments[1]
        targets, self._output_scaling = self._measure_target_scaling(batch, targets)
        self._moments, self._scaling = (inputs, targets), inputs.to_scaling()
        self._rows_measured += len(batch.x) if is_partial else np.inf

    def _get_scaled_weights(self) -> Arrays:
        return self._scaling.scale_weights(self._get_output_scaled_weights())

    def _get_output_scaled_weights(self) -> Arrays:
        *rest, kernel, bias = chain(*zip(self.coefs_, self.intercepts_, strict=True))
        mean, std = self._output_scaling.mean, self._output_scaling.spread
        return [*rest, kernel / std, (bias - mean) / std]

    def _publish_weights(self, arrays: Arrays) -> None:
        *rest, kernel, bias = self._scaling.unscale_weights(arrays)
        mean, std = self._output_scaling.mean, self._output_scaling.spread
        arrays = [*rest, kernel * std, bias * std + mean]
        self.coefs_: Arrays = arrays[::2]
        self.intercepts_: Arrays = arrays[1::2]

    def _predict_pre_activations(self, X: Any) -> np.ndarray:
        """The last layer's pre-activations, in the user's units."""
        check_is_fitted(self)
        x, hidden = validation.validate_features(self, X), _ACTIVATIONS[self.activation]
        pre_activations = self._forward.compute_pre_activations(
            x, self._get_output_scaled_weights(), self._scaling, hidden
        )
        return pre_activations * self._output_scaling.spread + self._output_scaling.mean

    def _create_layers(self, l2: float) -> list[Dense]:
        head, activation = self._get_head(), _ACTIVATIONS[self.activation]
        hidden = [Dense(units, activation, l2=l2) for units in self._get_hidden_sizes()]
        return [*hidden, Dense(head.units, head.activation, l2=l2)]

    def _get_epoch_limits(self, rows: int) -> tuple[int, int]:
        """The maximum number of epochs, and of epochs without improvement."""
        default_epochs = int(np.clip(_TARGET_ROW_COUNT // rows, _MIN_EPOCHS, _MAX_EPOCHS))
        max_stalled_epochs = (
            default_epochs // 20 if self.n_iter_no_change == "auto" else self.n_iter_no_change
        )
        return default_epochs if self.max_iter == "auto" else self.max_iter, max_stalled_epochs

    def _train_lbfgs(self, batch: Observations, arrays: Arrays) -> tuple[Arrays, str | None]:
        """Returns the weights, and the name of the limit that stopped the search, if any."""
        head, rows = self._get_head(), len(batch.x)
        state = self._scaling.create_model(self._create_layers(0), arrays, head.loss).state
        examples = state.intake.parse_examples(batch.x, batch.y, batch.weight)
        evaluator = DerivativeEvaluator(state, examples.layout)
        is_kernel = evaluator.pack_weights(
            [np.full(array.shape, array.ndim == 2) for array in arrays]
        )
        l2 = is_kernel * self.alpha / batch.total
        objective = Objective(NetworkLoss(evaluator, examples), 0 * l2, l2, head.factor)

        def report_progress(point: Point) -> None:
            if self.verbose:
                print(f"loss = {point.value:.8f}")

        start, epochs = evaluator.pack_weights(arrays), self._get_epoch_limits(rows)[0]
        with limit_blas_threads():
            solution = lbfgs.minimize(
                objective, start, self.tol, epochs, report_progress, self.max_fun
            )
        self.n_iter_, self.loss_ = solution.iterations, solution.point.value
        return evaluator.unpack_weights(solution.point.vector), solution.limit

    def _create_optimizer(self) -> Optimizer:
        if self.solver == "adam":
            return Adam(self.learning_rate_init, (self.beta_1, self.beta_2), self.epsilon)
        nesterov = bool(self.nesterovs_momentum and self.momentum)
        return SGD(self._compute_rate(self.t_), min(self.momentum, _MAX_MOMENTUM), nesterov)

    def _compute_rate(self, rows_seen: int) -> float:
        power = self.power_t if self.learning_rate == "invscaling" else 0
        return self._get_head().factor * self.learning_rate_init / (rows_seen + 1) ** power

    def _prepare_model(self, l2: float, arrays: Arrays, is_partial: bool) -> Sequential:
        """Between calls to `partial_fit` the optimizer keeps its state."""
        layers, earlier = self._create_layers(l2), self._model if is_partial else None
        model = earlier
        if model is None or model.layers[1:] != tuple(layers):
            model = self._scaling.create_model(
                layers, arrays, self._get_head().loss, self._seed + self.t_
            )
            if earlier:
                model.optimizer = earlier.optimizer
                model.state.restore(earlier.state.sync())
        model.optimizer = self._create_optimizer()
        model.set_weights(arrays)
        self._scaling.apply_to(model)
        self._model = model
        return model

    def _train_stochastic(
        self,
        batch: Observations,
        validation_rows: Observations | None,
        arrays: Arrays,
        is_partial: bool,
    ) -> tuple[Arrays, bool]:
        rows, factor = len(batch.x), self._get_head().factor
        size = min(rows, _AUTO_BATCH if self.batch_size == "auto" else self.batch_size)
        l2 = self.alpha * rows / (2 * size * batch.total)
        model = self._prepare_model(l2 / factor, arrays, is_partial)

        def compute_full_loss(loss: float) -> float:
            squares = sum(
                np.square(kernel, dtype=float).sum() for kernel in model.get_weights()[::2]
            )
            return factor * loss + l2 * float(squares)

        limit, max_stalled_epochs = self._get_epoch_limits(rows)
        schedule = self.learning_rate if self.solver == "sgd" else "constant"
        monitor = EpochMonitor(
            tol=self.tol,
            max_stalled_epochs=max_stalled_epochs,
            row_count=rows,
            rows_seen=self.t_,
            compute_full_loss=compute_full_loss,
            get_rate=self._compute_rate if schedule == "invscaling" else None,
            is_adaptive=schedule == "adaptive",
            compute_score=(
                lambda: self._score_outputs(model.predict(validation_rows.x), validation_rows)
            )
            if validation_rows
            else None,
            verbose=bool(self.verbose),
        )
        model.fit(
            batch.x,
            batch.y,
            1 if is_partial else limit,
            None if size == rows else size,
            self.shuffle,
            sample_weight=batch.weight,
            validation_data=validation_rows,
            callbacks=[monitor],
            verbose=False,
        )
        # The inputs' extremes are cells of training rows, and a pickle must not hold them.
        model.state.columns = Columns()
        self.n_iter_, self.t_, self.loss_ = (
            len(monitor.losses),
            monitor.rows_seen,
            monitor.losses[-1],
        )
        # A warning may raise and undo the fit, so the old list must not be modified.
        self.loss_curve_ = self.loss_curve_ if is_partial else self.loss_curve_.copy()
        self.loss_curve_ += monitor.losses
        best = getattr(self, "best_loss_", None)
        losses = self.loss_curve_ if best is None else [best, *monitor.losses]
        self.best_loss_ = None if validation_rows else min(losses)
        self.validation_scores_ = monitor.scores if validation_rows else None
        self.best_validation_score_ = max(monitor.scores) if validation_rows else None
        return monitor.best_weights or model.get_weights(), monitor.has_stopped


@cache
def _get_default_parameters(estimator_type: type) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(estimator_type).parameters.items()
    }
