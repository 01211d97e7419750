"""Parses dates and times as days since 1970, with dateutil once the field order is known."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from dateutil import parser

from ... import checks
from .cells import Cells
from .spelling import quote_text

DATE_ORDERS = ("dmy", "mdy", "ymd")

_EPOCH = datetime(1970, 1, 1)
# Spreadsheets read two-digit years as 1930 to 2029, and strptime as 1969 to 2068.
_UNAMBIGUOUS_YEARS = range(1969, 2030)
_MAX_UNAMBIGUOUS_DAY_RANGE = 50 * 365.25

_MONTH_NUMBERS = {
    name.lower(): number
    for number, names in enumerate(parser.parserinfo.MONTHS, 1)
    for name in names
}
# Three fields whose order the text does not determine, as in `01/02/03` and `21-Jan-05`.
_FIELDS = re.compile(
    rf"(?<![\d:.])(\d\d?)([-/. ]) ?(\d\d?|{'|'.join(_MONTH_NUMBERS)})\2 ?(\d+)(?![\d:])",
    re.IGNORECASE | re.ASCII,
)
# dateutil also parses `1st` and `10-20`, so require a clock time, a year or three fields.
_CLOCK = re.compile(r"\d\d?:\d\d")
_DATE = re.compile(r"\D[12]\d{3}(?!\d)|^[12]\d{3}[^\d.,]|\d([-/. ])\w+\1\d")


class AmbiguousDatesError(ValueError):
    """A column has several readings. `reason` names the option that selects one."""

    def __init__(self, cells: Cells, reason: str) -> None:
        super().__init__(f"{cells.path}, column {quote_text(cells.name)}: {reason}")
        self.reason = reason


class ParsedDates(NamedTuple):
    days: np.ndarray
    #: Empty if the column needs no field order.
    order: str
    #: What was assumed, for the report.
    notes: tuple[str, ...] = ()


def read_dates(
    cells: Cells,
    order: str | None,
    first_year: int | None,
    advice: str = "",
    training_range: tuple[float, ...] = (),
) -> ParsedDates:
    orders = _find_orders(cells.texts)
    if orders and order:
        orders = [order]
    if len(orders) > 1:
        reason = f"the dates fit more than one order: give --date-order {' or '.join(orders)}"
        raise AmbiguousDatesError(cells, reason)
    date_parser = _DateParser(order := "".join(orders), first_year)
    days = np.fromiter(map(date_parser.parse_days, cells.texts), np.float64)
    order_hint = f" in the order {order} (see --date-order)" if order else ""
    cells.reject_unparsed(cells.find_unparsed(days), f"a date or time{order_hint}", advice)
    if first_year or not (years := date_parser.expanded_years):
        return ParsedDates(days[cells.codes], order)
    if _is_century_ambiguous(years, days, training_range):
        raise AmbiguousDatesError(
            cells,
            "the two-digit years fit more than one century: "
            "give --first-year, such as 1930 for the years 1930 to 2029",
        )
    year_range = " to ".join(map(str, sorted({min(years), max(years)})))
    note = f"two-digit years read as {year_range} (--first-year selects another century)"
    return ParsedDates(days[cells.codes], order, (note,))


def is_date(text: str) -> bool:
    return any(not math.isnan(_DateParser(order).parse_days(text)) for order in DATE_ORDERS)


def check_first_year(name: str, value: object) -> int | None:
    if value is not None and not 1000 <= checks.validate_integer(name, value) <= 9900:
        raise ValueError(f"{name} must be a year from 1000 to 9900, not {value!r}")
    return None if value is None else checks.validate_integer(name, value)


class _DateParser(parser.parserinfo):
    """Has a fixed century window. dateutil's moves with the current date, as predictions would."""

    def __init__(self, order: str, first_year: int | None = None) -> None:
        super().__init__()
        self._order, self._first_year = order, first_year or _UNAMBIGUOUS_YEARS[0]
        #: The years that were written with two digits.
        self.expanded_years: set[int] = set()

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if not century_specified and year < 100:
            year = self._first_year + (year - self._first_year) % 100
            self.expanded_years.add(year)
        return year

    def parse_days(self, text: str) -> float:
        """Ignores any time zone. Returns NaN if `text` is not a date or time."""
        if len(text) > 60 or not (_DATE.search(text) or _CLOCK.match(text)):
            return math.nan
        text = _FIELDS.sub(self._format_fields, text, count=1)
        with suppress(ValueError):  # Many times faster than dateutil.
            return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH) / timedelta(1)
        with suppress(ValueError, ArithmeticError):
            default = _EPOCH if _CLOCK.match(text) else datetime.min
            value = parser.parser(self).parse(text, default=default, ignoretz=True)
            return (value - _EPOCH) / timedelta(1) if value.year >= 1000 else math.nan
        return math.nan

    def _format_fields(self, match: re.Match[str]) -> str:
        if not (fields := _order_fields(match.group(1, 3, 4), self._order)):
            return "invalid date"
        year, month, day = fields
        return f"{self.convertyear(year):04}-{month:02}-{day:02}"


def _find_orders(texts: list[str]) -> list[str]:
    """Returns the orders that fit the most texts and differ in result; none if none is needed."""
    triples = {match.group(1, 3, 4) for match in map(_FIELDS.search, texts) if match}
    readings = {
        tuple(_order_fields(triple, order) for triple in triples): order
        for order in reversed(DATE_ORDERS)
    }
    min_invalid_count = min(reading.count(None) for reading in readings)
    return sorted(
        order
        for reading, order in readings.items()
        if triples and reading.count(None) == min_invalid_count
    )


@lru_cache(maxsize=1 << 16)
def _order_fields(triple: tuple[str, ...], order: str) -> tuple[int, int, int] | None:
    """Returns the year as written, the month and the day, or None for an invalid date."""
    first, second, third = triple
    if second.isalpha():  # The order decides only whether the day precedes the year.
        second = str(_MONTH_NUMBERS[second.lower()])
        order = "ymd" if order == "ymd" and len(third) <= 2 else "dmy"
    year, month, day = ((first, second, third)[order.index(letter)] for letter in "ymd")
    with suppress(ValueError):
        if len(day) <= 2 and (len(year) == 2 or (len(year) == 4 and int(year) >= 1000)):
            date(int(year) or 2000, int(month), int(day))
            return int(year), int(month), int(day)
    return None


def _is_century_ambiguous(
    expanded_years: set[int], days: np.ndarray, training_range: tuple[float, ...]
) -> bool:
    first_day = (datetime(_UNAMBIGUOUS_YEARS[0], 1, 1) - _EPOCH).days
    return bool(
        max(expanded_years) not in _UNAMBIGUOUS_YEARS
        or max(expanded_years) > date.today().year
        or np.nanmax(days) - np.nanmin(days) > _MAX_UNAMBIGUOUS_DAY_RANGE
        or min(training_range, default=0) < first_day
    )
