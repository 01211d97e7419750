"""Argument validators, whose errors name the argument, and the dataclass base that uses them."""

import re
from collections.abc import Collection
from itertools import accumulate
from numbers import Integral, Real
from typing import Any

import numpy as np

FLOAT32_MAX = float(np.finfo(np.float32).max)
FLOAT32_TINY = float(np.finfo(np.float32).tiny)

_MAX_EXPRESSION_LENGTH = 2000


def validate_number(
    name: str, value: object, minimum: float = 0.0, below: float = FLOAT32_MAX
) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not minimum <= float(value) < below:
        lower = "above 0" if minimum == FLOAT32_TINY else f"at least {minimum:g}"
        upper = "within float32" if below == FLOAT32_MAX else f"below {below:g}"
        raise ValueError(f"{name} must be {lower} and {upper}, not {value!r}")
    return float(value)


def validate_positive(name: str, value: object, below: float = FLOAT32_MAX) -> float:
    return validate_number(name, value, FLOAT32_TINY, below)


def validate_fraction(name: str, value: object) -> float:
    return validate_number(name, value, below=1.0)


def validate_integer(name: str, value: object, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value!r}")
    return int(value)


def validate_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be given by name, not as {value!r}")
    if value.lower() not in choices:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(sorted(choices))}")
    return value.lower()


def validate_identifier(name: str, value: object) -> str:
    """Validates a GLSL identifier."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    if not re.fullmatch(r"(?!gl_)[A-Za-z](_?[A-Za-z0-9]){0,63}", value):
        raise ValueError(
            f"{name} must be letters, digits and single underscores, beginning with a letter "
            f"and not with gl_, not {value!r}"
        )
    return value


def validate_expression(name: str, source: object, example: str) -> str:
    """Accepts a single expression only, since text from model files is compiled into shaders."""
    if not isinstance(source, str):
        raise TypeError(f"{name} must be a GLSL expression in a string, not {source!r}")
    source = " ".join(source.split())
    depths = list(accumulate((char == "(") - (char == ")") for char in source))
    if (
        not re.fullmatch(r"[\w .,+\-*/()<>=!?:&|]+", source, re.ASCII)
        or re.search(r"/[/*]", source)
        or len(source) > _MAX_EXPRESSION_LENGTH
        or min(depths) < 0
        or depths[-1] != 0
    ):
        raise ValueError(
            f"{name} must be one GLSL expression {example}, without statements "
            f"or comments and within {_MAX_EXPRESSION_LENGTH} characters, not {source[:80]!r}"
        )
    return source


class Description:
    """A frozen dataclass whose fields are checked and stored as plain Python values."""

    def _validate_fields(self, **checks: Any) -> None:
        for name, check in checks.items():
            object.__setattr__(self, name, check(name, getattr(self, name)))
