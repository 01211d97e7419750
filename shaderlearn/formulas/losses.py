"""Losses: those in shaders/losses/, and the user's own."""

import math
from dataclasses import dataclass
from functools import partial

from .. import checks, library
from . import activations


@dataclass(frozen=True)
class Loss(checks.Description):
    """Your own loss, as two GLSL expressions of type float, averaged over the outputs.

    Both may use one output `y` and its `target`. The derivative is with respect to `y`:
    `Loss("log(cosh(y - target))", "tanh(y - target)")`.
    """

    value: str
    derivative: str

    def __post_init__(self) -> None:
        expression = partial(
            checks.validate_expression, example="in y and target, such as 'abs(y - target)'"
        )
        self._validate_fields(value=expression, derivative=expression)


LossLike = str | Loss


@dataclass(frozen=True)
class Criterion:
    """A loss's host-side properties. Shaders call `name_value` and `name_derivative`."""

    name: str
    averages_outputs: bool = True
    is_classification: bool = False
    #: The compatible output activations; empty for any.
    activations: tuple[str, ...] = ()
    custom: Loss | None = None

    @property
    def argument(self) -> LossLike:
        """The `loss` argument of `Sequential` that denotes it."""
        return self.custom or self.name

    @property
    def uses_target_units(self) -> bool:
        """Whether outputs are in the targets' units. That is unknown for a custom loss."""
        return not self.is_classification and self.custom is None

    @property
    def is_categorical(self) -> bool:
        return self.name == "categorical_crossentropy"

    def get_output_weight(self, shape: tuple[int, ...]) -> float:
        """One output's weight in an example's loss. Categorical losses average over pixels."""
        averaged = shape if self.averages_outputs else shape[:-1] if self.is_categorical else ()
        return 1 / math.prod(averaged)

    @property
    def takes_logits(self) -> bool:
        return self.name.endswith("crossentropy")


_CRITERIA = {
    loss.name: loss
    for loss in (
        Criterion("euclidean", averages_outputs=False),
        Criterion("hinge", is_classification=True),
        Criterion("poisson", activations=("softplus", "relu", "sigmoid", "softmax")),
        Criterion("binary_crossentropy", is_classification=True, activations=("sigmoid",)),
        Criterion(
            "categorical_crossentropy", False, is_classification=True, activations=("softmax",)
        ),
    )
}
_DEFAULT_BY_ACTIVATION = {"sigmoid": "binary_crossentropy", "softmax": "categorical_crossentropy"}


def resolve_loss(name: LossLike | None, last_layer: object) -> Criterion:
    """The named loss, or the default for the last layer's activation."""
    if isinstance(name, Loss):
        return Criterion("custom", custom=name)
    if callable(name):
        raise TypeError(
            f"loss must be a name, or GLSL in sl.Loss(value, derivative), not {name!r}: "
            "it runs in a shader"
        )
    output = activations.resolve_formula(getattr(last_layer, "activation", "linear"))
    if name is None:
        name = _DEFAULT_BY_ACTIVATION.get(output.name, "mse")
    name = checks.validate_choice("loss", name, library.list_formulas("losses"))
    loss = _CRITERIA.get(name, Criterion(name))
    # A custom activation may be positive, but cross-entropy needs a known logit.
    is_custom = output.expressions is not None and not loss.is_classification
    if loss.activations and output.name not in loss.activations and not is_custom:
        raise ValueError(
            f"loss {name!r} needs a last layer whose activation is "
            f"{' or '.join(loss.activations)}, not {output.name}"
        )
    if loss.is_categorical and getattr(last_layer, "units", getattr(last_layer, "filters", 2)) < 2:
        raise ValueError("softmax needs a unit for each class, so at least 2 units")
    return loss
