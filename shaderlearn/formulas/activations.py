"""Activations: those in shaders/activations/, and the user's own."""

import hashlib
import re
from dataclasses import dataclass
from functools import partial

from .. import checks, library

_NUMBER = re.compile(r"(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[fF]?(?![\w.])")


@dataclass(frozen=True)
class Formula:
    """An activation as the shaders call it: `name_value(z, *arguments)` and `name_derivative`."""

    name: str
    arguments: tuple[float, ...] = ()
    expressions: tuple[str, str] | None = None

    @property
    def derivative_reads_input(self) -> bool:
        """Whether the derivative is a function of the pre-activation z, not of the output y."""
        if self.expressions:
            return True
        return f"{self.name}_derivative(float z" in library.read_shader(
            f"activations/{self.name}.glsl"
        )

    @property
    def portable_value(self) -> str:
        """The value expression with float literals, since only desktop GLSL converts `2 * z`."""
        assert self.expressions
        value = self.expressions[0]
        if _needs_integers(value):
            raise ValueError(
                f"the activation {value!r} does arithmetic on integers, which not every export "
                "target supports: write it with floats, such as 1.0 / 2.0"
            )
        return _NUMBER.sub(lambda match: match[1] + ".0" * match[1].isdigit(), value)


@dataclass(frozen=True)
class LeakyReLU(checks.Description):
    """z above zero and `slope` * z below."""

    slope: float = 0.01

    def __post_init__(self) -> None:
        self._validate_fields(slope=checks.validate_number)


@dataclass(frozen=True)
class Activation(checks.Description):
    """Your own activation, as two GLSL expressions of type float.

    `value` may use the pre-activation `z`; `derivative` may use `z` and the value `y`:
    `Activation("exp(-z * z)", "-2.0 * z * y")`.
    """

    value: str
    derivative: str

    def __post_init__(self) -> None:
        expression = partial(checks.validate_expression, example="in z, such as 'max(z, 0.0)'")
        self._validate_fields(value=expression, derivative=expression)


ActivationLike = str | LeakyReLU | Activation


def validate_argument(name: str, activation: object) -> ActivationLike:
    if isinstance(activation, LeakyReLU | Activation):
        return activation
    return checks.validate_choice(name, activation, library.list_formulas("activations"))


def resolve_formula(activation: ActivationLike) -> Formula:
    if activation == "leaky_relu":
        activation = LeakyReLU()
    if isinstance(activation, LeakyReLU):
        return Formula("leaky_relu", (activation.slope,))
    if isinstance(activation, Activation):
        expressions = activation.value, activation.derivative
        digest = hashlib.sha256(repr(expressions).encode()).hexdigest()
        return Formula(f"custom_{digest[:12]}", expressions=expressions)
    return Formula(activation)


def _needs_integers(expression: str) -> bool:
    """Whether converting its integer literals to floats could change its value."""
    skeleton = _NUMBER.sub(
        lambda match: "#" if match[1].isdigit() else "f", expression.replace(" ", "")
    )
    count = 1
    while count:  # a parenthesized integer expression is an integer
        skeleton, count = re.subn(r"(?<!\w)\([#+*-]+\)", "#", skeleton)
    return bool(re.search(r"#/[+-]?#|\b(u?int|[iu]vec\d)\(|<<|>>", skeleton))
