"""Parses numbers in any locale's format. An ambiguous cell is rejected."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...checks import FLOAT32_MAX
from .cells import Cells, TextTable

#: Each decimal mark, and its thousands separator.
DECIMAL_MARKS = {".": ",", ",": "."}
SAMPLE_ROW_COUNT = 200

_NUMBER = {
    mark: re.compile(
        r"(?![+-]\W*[+-])([+-]?) ?([$€£¥₹]?) ?([+-]?)(?=[.,]?\d)"  # a sign and a currency
        rf"(\d*|[1-9]\d{{0,2}}(?:(?:[{other}' ]\d\d)*[{other}' ]\d{{3}})+)(?:[{mark}](\d*))?"
        r"([eE][+-]?\d+)? ?(?![-_.,])(\D{0,12})"  # an exponent and a unit
    )
    for mark, other in DECIMAL_MARKS.items()
}
_ACCOUNTING_NEGATIVE = re.compile(r"^\((.*)\)$|^(.*)-$")
_SUFFICIENT_EVIDENCE = 10


class ParsedNumbers:
    """The value and unit of each distinct text of a column."""

    def __init__(self, cells: Cells) -> None:
        texts, floats = cells.texts, np.fromiter(map(_parse_float, cells.texts), np.float64)
        #: NaN where a text is not a number with that decimal mark.
        self.values_by_mark = {
            mark: np.where([other in text for text in texts], np.nan, floats)
            for mark, other in DECIMAL_MARKS.items()
        }
        self.units: dict[int, str] = {}
        for code in np.flatnonzero(np.isnan(floats)).tolist():
            for mark, values in self.values_by_mark.items():
                values[code], unit = _parse_number(texts[code], mark)
                if unit:
                    self.units[code] = unit
        with_point, with_comma = self.values_by_mark.values()
        #: Correct except at `ambiguous_codes`.
        self.values = np.fmax(with_point, with_comma)
        #: Texts such as 1,234, whose value depends on the decimal mark.
        self.ambiguous_codes = np.flatnonzero((with_point < with_comma) | (with_point > with_comma))
        self.unparsed_codes = cells.find_unparsed(self.values)
        is_invalid = {mark: np.isnan(values) for mark, values in self.values_by_mark.items()}
        #: For each decimal mark, the count of texts that are numbers with that mark only.
        self.mark_evidence = +Counter(
            {
                mark: int((is_invalid[other] & ~is_invalid[mark]).sum())
                for mark, other in DECIMAL_MARKS.items()
            }
        )

    def resolve_values(self, mark: str) -> np.ndarray:
        values = self.values.copy()
        if mark:
            values[self.ambiguous_codes] = self.values_by_mark[mark][self.ambiguous_codes]
        return values


@dataclass(frozen=True)
class NumberReader:
    """Resolves `1,234` from the other numbers of its column, or else from those of its file."""

    table: TextTable
    decimal: str | None

    def read_numbers(
        self, cells: Cells, parsed: ParsedNumbers, advice: str = "", training_mark: str = ""
    ) -> tuple[np.ndarray, str]:
        """Returns each row's number or NaN, and the decimal mark if it is known."""
        cells.reject_unparsed(parsed.unparsed_codes, "a number", advice)
        overflowing_codes = np.flatnonzero(abs(parsed.values) > FLOAT32_MAX)
        cells.reject_codes(overflowing_codes, "is beyond float32 (3.4e38)")
        if not (mark := self.decimal or self._infer_mark(cells, parsed, training_mark)):
            cells.reject_codes(
                parsed.ambiguous_codes,
                "may have a decimal mark or a thousands separator; "
                "give the decimal mark with --decimal . or --decimal ,",
            )
        return parsed.resolve_values(mark)[cells.codes], mark

    def read_leniently(self, cells: Cells) -> np.ndarray:
        """Returns each row's number, or NaN for any other cell. Raises no error."""
        parsed = ParsedNumbers(cells)
        mark = self.decimal or self._infer_mark(cells, parsed, "") or "."
        return parsed.resolve_values(mark)[cells.codes]

    def _infer_mark(self, cells: Cells, parsed: ParsedNumbers, training_mark: str) -> str:
        evidence = parsed.mark_evidence or self._file_evidence
        marks = {mark for mark in evidence if 10 * evidence[mark] > evidence.total()}
        marks.update(training_mark)
        if not marks and self._has_three_decimal_places(cells, parsed):
            marks = {"."}
        if len(marks) != 1:
            return ""
        mark = marks.pop()
        separator = DECIMAL_MARKS[mark]
        grouped_count = sum(separator in cells.texts[code] for code in parsed.ambiguous_codes)
        if training_mark or not 0 < grouped_count >= "".join(cells.texts).count(separator):
            return mark
        # A single `3,5` must not turn a whole column of `1.234` into thousands.
        required_count = min(grouped_count // 4, _SUFFICIENT_EVIDENCE) or 1
        return mark if max(evidence[mark], self._file_evidence[mark]) >= required_count else ""

    def _has_three_decimal_places(self, cells: Cells, parsed: ParsedNumbers) -> bool:
        """Whether this is `%.3f` in a comma-separated file. `964` beside `1.046` is not."""
        codes = np.flatnonzero(~np.isnan(parsed.values)).tolist()
        has_points = all("." in cells.texts[code] for code in codes)
        return self.table.separator == "," and len(parsed.ambiguous_codes) > 0 and has_points

    @cached_property
    def _file_evidence(self) -> Counter[str]:
        evidence = Counter[str]()
        for name in self.table.columns:
            parsed = ParsedNumbers(self.table.get_cells(name, SAMPLE_ROW_COUNT))
            if 2 * len(parsed.unparsed_codes) < len(parsed.values):
                evidence += parsed.mark_evidence
        return evidence


def check_unit(cells: Cells, units: dict[int, str], expected_unit: str, advice: str = "") -> None:
    description = f"in {expected_unit!r}" if expected_unit else "without a unit"
    codes = [code for code, unit in units.items() if unit != expected_unit]
    cells.reject_codes(codes, f"is not a number {description}, as the others are{advice}")


def has_number(text: str) -> bool:
    """Whether `text` is a number, with or without a unit."""
    return any(not math.isnan(_parse_number(text, mark)[0]) for mark in DECIMAL_MARKS)


def _parse_float(text: str) -> float:
    """The fast path for most cells: ten times as fast as `_parse_number`."""
    try:
        is_ambiguous = text[-4:-3] in DECIMAL_MARKS or "_" in text
        return math.nan if is_ambiguous else float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _parse_number(text: str, mark: str) -> tuple[float, str]:
    """Returns the value and the unit."""
    text = unicodedata.normalize("NFKC", text[:100]).replace("\u2212", "-").replace("\u2019", "'")
    match = _NUMBER[mark].fullmatch(_ACCOUNTING_NEGATIVE.sub(r"-\1\2", text))
    if len(text) > 99 or not match:
        return math.nan, ""
    sign, currency, second_sign, integer, fraction, exponent, unit = match.groups("")
    digits = "".join(filter(str.isdigit, integer))
    return float(f"{sign}{second_sign}0{digits}.{fraction}0{exponent}"), (currency + unit).strip()
