"""The column types, and the model inputs that each is encoded as.

The field names are keys of saved models.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import checks
from ..io.tables.cells import Cells
from ..io.tables.dates import DATE_ORDERS, check_first_year
from ..io.tables.numerals import DECIMAL_MARKS
from ..io.tables.spelling import MISSING_KEYS, create_index_finder, get_key

#: The category codes of a missing value, and of a value that is not among the labels.
MISSING_CODE, UNKNOWN_CODE = -1, -2
#: The parts of a date that are one-hot encoded, and the names of their values.
DATE_PARTS = {
    "month": [f"month {number}" for number in range(1, 13)],
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "hour": [f"hour {number}" for number in range(24)],
}

_check_float32 = partial(checks.validate_number, minimum=-checks.FLOAT32_MAX)


@dataclass(frozen=True)
class ContinuousColumn(checks.Description):
    """A column whose first input is a number. `fill` replaces missing values."""

    name: str
    fill: float = 0.0
    #: The minimum and maximum of the training rows.
    span: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        self._validate_fields(name=_check_text, fill=_check_float32, span=_check_range)

    @property
    def names(self) -> list[str]:
        return [self.name]

    def describe_inputs(self) -> list[str]:
        first_name, *indicator_names = self.names
        description = f"{first_name}; {self.fill:.12g} if missing"
        return [description, *map(_describe_indicator, indicator_names)]

    def encode_values(self, values: np.ndarray, out: np.ndarray) -> None:
        out[:, 0] = np.where(np.isnan(values), self.fill, values)


@dataclass(frozen=True)
class NumberColumn(ContinuousColumn):
    """One input, in the user's units."""

    unit: str = ""
    #: The decimal mark of the training file, if it is known.
    decimal: str = ""
    #: The offset subtracted from a target whose digits float32 cannot hold.
    origin: float = 0.0
    #: Models saved by 0.1.0 have a case-folded unit.
    unit_has_case: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._validate_fields(
            unit=_check_text, origin=_check_float32, unit_has_case=checks.validate_bool
        )
        self._validate_fields(decimal=partial(checks.validate_choice, choices=("", *DECIMAL_MARKS)))

    @property
    def names(self) -> list[str]:
        name = f"{self.name} ({self.unit})" if self.unit else self.name
        return [f"{name} minus {self.origin:.15g}" if self.origin else name]


@dataclass(frozen=True)
class DateColumn(ContinuousColumn):
    """The days since 1970, followed by a one-hot encoding of each of `parts`."""

    parts: tuple[str, ...] = ()
    #: The order of day, month and year, if the training file needed one.
    order: str = ""
    #: The start of the century window for two-digit years, if the user gave one.
    first_year: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._validate_fields(order=partial(checks.validate_choice, choices=("", *DATE_ORDERS)))
        self._validate_fields(first_year=check_first_year, parts=_check_date_parts)

    @property
    def names(self) -> list[str]:
        indicators = (f"{self.name} = {value}" for part in self.parts for value in DATE_PARTS[part])
        return [f"{self.name} (days since 1970)", *indicators]

    def encode_values(self, values: np.ndarray, out: np.ndarray) -> None:
        super().encode_values(values, out)
        rows, offset = np.flatnonzero(~np.isnan(values)), 1
        for part in self.parts:
            out[rows, offset + extract_date_part(values[rows], part)] = 1
            offset += len(DATE_PARTS[part])


@dataclass(frozen=True)
class CategoryColumn(checks.Description):
    """A one-hot encoding of `labels`. Missing and unknown values are all zeros."""

    name: str
    labels: tuple[str, ...]
    #: Whether a cell must be spelled exactly as its label is.
    exact: bool = False

    def __post_init__(self) -> None:
        self._validate_fields(name=_check_text, labels=_check_texts, exact=checks.validate_bool)

    @property
    def names(self) -> list[str]:
        return [f"{self.name} = {label}" for label in self.labels]

    def describe_inputs(self) -> list[str]:
        return list(map(_describe_indicator, self.names))

    def encode_values(self, values: np.ndarray, out: np.ndarray) -> None:
        rows = np.flatnonzero(values >= 0)
        out[rows, values[rows]] = 1

    def read_codes(self, cells: Cells) -> np.ndarray:
        find_index, codes = create_index_finder(self.labels, self.exact), []
        for text in cells.texts:
            if get_key(text) in MISSING_KEYS:
                codes.append(self.labels.index(text) if text in self.labels else MISSING_CODE)
            else:
                codes.append(UNKNOWN_CODE if (index := find_index(text)) is None else index)
        return np.array(codes, np.int32)[cells.codes]


type Column = NumberColumn | DateColumn | CategoryColumn


def is_missing(values: np.ndarray) -> np.ndarray:
    return np.isnan(values) if values.dtype.kind == "f" else values == MISSING_CODE


def convert_to_datetimes(days: np.ndarray) -> np.ndarray:
    return np.rint(days * 86_400_000).astype("datetime64[ms]")


def extract_date_part(days: np.ndarray, part: str) -> np.ndarray:
    """Returns indices into `DATE_PARTS[part]`. 1970-01-01 was a Thursday."""
    unit, offset = {"month": ("M", 0), "weekday": ("D", 3), "hour": ("h", 0)}[part]
    counts = convert_to_datetimes(days).astype(f"datetime64[{unit}]").astype(np.int64)
    return (counts + offset) % len(DATE_PARTS[part])


def _describe_indicator(name: str) -> str:
    return f"1 if {name}, else 0"


def _check_date_parts(name: str, parts: tuple[object, ...]) -> tuple[str, ...]:
    return tuple(checks.validate_choice(name, part, DATE_PARTS) for part in parts)


def _check_range(name: str, values: object) -> tuple[float, ...]:
    if not isinstance(values, list | tuple) or len(values) not in (0, 2):
        raise TypeError(f"{name} must be two numbers")
    return tuple(_check_float32(name, value) for value in values)


def _check_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string")
    return value


def _check_texts(name: str, values: object) -> tuple[str, ...]:
    if not isinstance(values, list | tuple) or not values:
        raise TypeError(f"{name} must be a list of strings")
    return tuple(_check_text(name, value) for value in values)
