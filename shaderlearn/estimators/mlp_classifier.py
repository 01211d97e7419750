"""`MLPClassifier`, with scikit-learn's interface."""

# mypy: disable-error-code="import-untyped, misc, untyped-decorator"
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel
from sklearn.utils.validation import column_or_1d

from . import validation
from .forward import compute_log_probabilities, compute_probabilities, select_classes
from .mlp import Head, Perceptron, is_stochastic
from .observations import Observations


class MLPClassifier(ClassifierMixin, Perceptron):
    """A multi-layer perceptron for classes or for several labels, trained in fragment shaders.

    It takes the parameters of `sklearn.neural_network.MLPClassifier` and `class_weight`, and sets
    the same attributes. Features need no scaling. docs/estimators.md lists the differences.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Perceptron._parameter_constraints | {
        "class_weight": [dict, StrOptions({"balanced"}), None]
    }

    loss = "log_loss"

    def __init__(
        self,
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
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, None, is_partial=False)

    @available_if(is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch over these rows. The first call declares all the `classes`."""
        return self._fit(X, y, sample_weight, classes, is_partial=True)

    def predict(self, X: Any) -> np.ndarray:
        logits = self._predict_pre_activations(X)
        return (
            (logits > 0).astype(int)
            if self._is_multilabel
            else self.classes_[select_classes(logits)]
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = self._predict_pre_activations(X)
        return expit(logits) if self._is_multilabel else compute_probabilities(logits)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return compute_log_probabilities(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @validation.make_atomic
    def _fit(self, X: Any, y: Any, weight: Any, classes: Any, is_partial: bool) -> Self:
        is_resumed = self._begin_fit(is_partial)
        X, y, weight = validation.validate_examples(
            self, X, y, weight, not is_resumed, multi_output=True
        )
        is_multilabel_target = y.ndim == 2 and is_multilabel(y)
        if is_multilabel_target:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one label a row; use sample_weight")
            classes, y = np.arange(y.shape[1]), validation.to_indicators(y)
        else:
            y = y if y.ndim == 1 else column_or_1d(y, warn=True)
            if is_partial:
                classes = validation.resolve_declared_classes(
                    self.classes_ if is_resumed else None, classes
                )
            else:
                classes = validation.find_classes(y)
            y = validation.to_class_indices(classes, y)
            weight = validation.apply_class_weight(
                self.class_weight, classes, y, weight, is_partial
            )
        if is_resumed:
            validation.require_same_classes(self.classes_, classes)
        self.classes_: np.ndarray = classes
        self._is_multilabel: bool = is_multilabel_target
        self.out_activation_ = "softmax" if self._get_head().activation == "softmax" else "logistic"
        self._train(Observations(X, y, weight), is_resumed, is_partial)
        return self

    def _get_head(self) -> Head:
        classes = len(self.classes_)
        if classes > 2 and not self._is_multilabel:
            return Head(classes, "softmax", "categorical_crossentropy")
        units = classes if self._is_multilabel else 1
        return Head(units, "sigmoid", "binary_crossentropy", factor=units)

    def _get_strata(self, batch: Observations) -> np.ndarray | None:
        """The labels to stratify by, if every class can have rows in both splits."""
        if self._is_multilabel:
            return None
        min_count = np.bincount(
            batch.y if batch.weight is None else batch.y[batch.weight > 0]
        ).min()
        return batch.y if min_count * self.validation_fraction >= 1 else None

    def _score_outputs(self, outputs: np.ndarray, batch: Observations) -> float:
        if self._is_multilabel:
            is_correct = ((outputs > 0.5) == batch.y).all(axis=1)
        else:
            is_correct = select_classes(outputs - 0.5) == batch.y
        return float(np.average(is_correct, weights=batch.weight))
