"""Infers a column's type: numbers, dates, categories, or unusable as an input."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..io.tables import dates
from ..io.tables.cells import Cells
from ..io.tables.durations import HOUR_UNIT, convert_durations
from ..io.tables.numerals import NumberReader, ParsedNumbers, check_unit
from ..io.tables.reading import FileOptions
from ..io.tables.spelling import get_key, quote_text
from .columns import (
    DATE_PARTS,
    MISSING_CODE,
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    extract_date_part,
)
from .labels import find_labels

MAX_CLASS_COUNT = 1000

# The reasons for leaving a column out.
COUNTER = "identifiers that count the rows; --numbers keeps them"
_IDENTIFIERS = "identifiers or free text"
_CONSTANT = "no two values differ"

_MAX_INTEGER_CLASS_COUNT = 20
_SMALL_COUNT = 10  # This many distinct values are harmless as categories.
_MAX_UNIT_COUNT = 5
# A column keeps its most frequent categories, and more if each has enough rows and X stays small.
_BASE_CATEGORY_COUNT, _MAX_CATEGORY_COUNT = 100, 500
_MIN_ROWS_PER_EXTRA_CATEGORY, _MAX_ONE_HOT_VALUE_COUNT = 5, 50_000_000
_YEAR_RANGE, _UNIX_TIME_RANGE = (1700, 2100), (1e9, 2.2e9)
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$")
_ALPHANUMERIC_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])")
_ADVICE = ", or name the column with --categories or --ignore"


class ColumnData(NamedTuple):
    column: Column
    #: Each row's number or category code.
    values: np.ndarray
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class ColumnReader:
    number_reader: NumberReader
    options: FileOptions
    spellings: str | None

    def read_input(
        self, cells: Cells, column_type: str | None, training_rows: np.ndarray
    ) -> ColumnData | str:
        """Returns the column, or the reason to leave it out. Only `training_rows` are fitted."""
        if column_type == "categories" or (column_type is None and _ID_NAME.search(cells.name)):
            return self._read_categories(cells, training_rows, is_forced=column_type is not None)
        parsed = ParsedNumbers(cells := convert_durations(cells))
        if column_type is None and not _is_numeric(cells, parsed):
            read_column = self._read_dates if _has_dates(cells, parsed) else self._read_categories
            return read_column(cells, training_rows)
        values, unit, mark = self._read_numbers(cells, parsed, _ADVICE)
        if _is_constant(training_values := _drop_missing(values[training_rows])):
            return _CONSTANT
        if column_type is None and not unit and _is_counter(_drop_missing(values)):
            return COUNTER
        fill, span = _compute_fill_and_range(training_values)
        return ColumnData(NumberColumn(cells.name, fill, span, unit, mark), values)

    def read_target(self, cells: Cells, task: str | None) -> ColumnData:
        if task != "classification":
            cells = convert_durations(cells)
        location, parsed = f"{cells.path}, column {quote_text(cells.name)}", ParsedNumbers(cells)
        is_numeric = _is_numeric(cells, parsed)
        if task is None and not is_numeric and _has_dates(cells, parsed):
            raise ValueError(f"{location} holds dates or times, which cannot be the target")
        is_numeric &= not (task and (parsed.unparsed_codes or parsed.units))
        if task == "regression" or is_numeric:
            advice = "" if task else ", or use --task classification"
            values, unit, _ = self._read_numbers(cells, parsed, advice)
            distinct = np.unique(present := _drop_missing(values))
            if len(distinct) > 1 and (task or _infer_task(distinct, len(present))) == "regression":
                return ColumnData(NumberColumn(cells.name, unit=unit), values)

        labels, indices, notes = find_labels(cells, self.spellings)
        if is_numeric:
            labels, indices = _sort_numeric_labels(labels, indices, parsed.values)
        class_count, row_count = len(labels), len(cells.codes)
        if class_count < 2:
            raise ValueError(
                f"{location} needs at least two different values, and has {class_count}"
            )
        is_unique = task is None and _is_mostly_unique(class_count, row_count)
        if class_count > MAX_CLASS_COUNT or is_unique:
            raise ValueError(
                f"{location} has {class_count:,} different labels in {row_count:,} rows: "
                f"too many for classes (the limit is {MAX_CLASS_COUNT:,}, and half the rows)"
            )
        return ColumnData(CategoryColumn(cells.name, tuple(labels)), indices[cells.codes], notes)

    def _read_numbers(
        self, cells: Cells, parsed: ParsedNumbers, advice: str
    ) -> tuple[np.ndarray, str, str]:
        """Returns the rows' values, the unit that they must all have, and the decimal mark."""
        values, mark = self.number_reader.read_numbers(cells, parsed, advice)
        codes = np.flatnonzero(~np.isnan(parsed.values)).tolist() if parsed.units else []
        units, row_counts = {code: parsed.units.get(code, "") for code in codes}, Counter[str]()
        for unit, count in zip(units.values(), cells.counts[codes].tolist(), strict=True):
            row_counts[unit] += count
        majority_unit = max(row_counts, key=row_counts.__getitem__, default="")
        check_unit(cells, units, majority_unit, advice)
        return values, majority_unit, mark

    def _read_dates(self, cells: Cells, training_rows: np.ndarray) -> ColumnData | str:
        first_year = self.options.first_year
        try:
            days, order, notes = dates.read_dates(
                cells, self.options.date_order, first_year, _ADVICE
            )
        except dates.AmbiguousDatesError as error:
            return error.reason
        if _is_constant(training_days := _drop_missing(days[training_rows])):
            return _CONSTANT
        parts = tuple(part for part in DATE_PARTS if np.ptp(extract_date_part(training_days, part)))
        fill, span = _compute_fill_and_range(training_days)
        return ColumnData(DateColumn(cells.name, fill, span, parts, order, first_year), days, notes)

    def _read_categories(
        self, cells: Cells, training_rows: np.ndarray, is_forced: bool = False
    ) -> ColumnData | str:
        if not is_forced and _is_mostly_unique(len(cells.texts) - _SMALL_COUNT, len(cells.codes)):
            return _IDENTIFIERS  # An early exit that avoids normalizing a million strings.
        labels, indices, notes = find_labels(cells, self.spellings)
        counts = np.bincount(indices[cells.codes[training_rows]] + 1, minlength=1)
        if np.count_nonzero(counts) < 2:
            return _CONSTANT
        counts = counts[1:]  # The first bin counts missing values.
        distinct_count = int(np.count_nonzero(counts))
        capacity = min(_MAX_CATEGORY_COUNT, _MAX_ONE_HOT_VALUE_COUNT // len(training_rows))
        frequent_count = np.count_nonzero(counts >= _MIN_ROWS_PER_EXTRA_CATEGORY)
        max_count = max(_BASE_CATEGORY_COUNT, min(capacity, frequent_count))
        selected = np.sort(np.argsort(-counts, kind="stable")[: min(max_count, distinct_count)])
        is_mostly_rare = 2 * counts[selected].sum() < counts.sum()
        if not is_forced and (
            is_mostly_rare or _is_mostly_unique(distinct_count, int(counts.sum()))
        ):
            return _IDENTIFIERS
        selected_labels = tuple(labels[index] for index in selected)
        column = CategoryColumn(cells.name, selected_labels, exact=self.spellings == "keep")
        return ColumnData(column, column.read_codes(cells), notes)


def _drop_missing(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _is_constant(values: np.ndarray) -> bool:
    return not len(values) or values.min() == values.max()


def _compute_fill_and_range(values: np.ndarray) -> tuple[float, tuple[float, float]]:
    return float(np.median(values)), (float(values.min()), float(values.max()))


def _sort_numeric_labels(
    labels: list[str], indices: np.ndarray, values: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Sorts the labels by value, and drops missing markers such as `-`."""
    indices = np.where(np.isnan(values), MISSING_CODE, indices)
    order = dict.fromkeys(indices[np.argsort(values, kind="stable")].tolist())
    order.pop(MISSING_CODE, None)
    ranks = {index: rank for rank, index in enumerate(order)}
    new_indices = np.array([ranks.get(index, MISSING_CODE) for index in indices.tolist()], np.int32)
    return [labels[index] for index in order], new_indices


def _infer_task(distinct_values: np.ndarray, row_count: int) -> str:
    """A few recurring integers are classes."""
    are_few = len(distinct_values) <= max(2, min(_MAX_INTEGER_CLASS_COUNT, row_count / 4))
    return "classification" if are_few and not (distinct_values % 1).any() else "regression"


def _is_mostly_unique(distinct_count: int, row_count: int) -> bool:
    return distinct_count > max(_SMALL_COUNT, row_count / 2)


def _is_numeric(cells: Cells, parsed: ParsedNumbers) -> bool:
    """Whether the column is meant as numbers, even if some cells are not."""
    counts, is_number, units = cells.counts, ~np.isnan(parsed.values), set(parsed.units.values())
    text_codes = parsed.unparsed_codes + [*parsed.units] * (len(units) > _MAX_UNIT_COUNT)
    if not parsed.mark_evidence and _has_alphanumeric_codes(cells, text_codes):
        return False
    distinct_count, unit_row_count = is_number.sum(), counts[list(parsed.units)].sum()
    if 2 * unit_row_count < counts[is_number].sum() >= counts[parsed.unparsed_codes].sum():
        return True
    has_one_unit = len(set(map(get_key, units))) == 1 and (
        distinct_count > 2 or len(units) > 1 or HOUR_UNIT in units
    )
    is_varied = distinct_count > _SMALL_COUNT
    return bool(distinct_count > len(parsed.unparsed_codes) and (is_varied or has_one_unit))


def _has_alphanumeric_codes(cells: Cells, text_codes: list[int]) -> bool:
    """Whether texts such as `B/7 2210` are too frequent among integers to be typos."""
    row_count = cells.counts[text_codes].sum()
    matches = filter(_ALPHANUMERIC_CODE.match, (cells.texts[code] for code in text_codes))
    match_count = len(list(islice(matches, _SMALL_COUNT + 1)))
    if match_count > _SMALL_COUNT:
        return bool(row_count > 0.01 * len(cells.codes))
    is_varied = match_count > 2 or (
        row_count > _SMALL_COUNT and (match_count > 0 or len(text_codes) > 2)
    )
    return bool(is_varied and row_count > 0.05 * len(cells.codes))


def _has_dates(cells: Cells, parsed: ParsedNumbers) -> bool:
    """Whether 80% of a sample of the texts that are not plain numbers are dates."""
    codes = [*parsed.unparsed_codes, *parsed.units]
    texts = [cells.texts[code] for code in codes[:: len(codes) // 100 + 1]]
    return 5 * sum(map(dates.is_date, texts)) >= 4 * len(texts) > 0


def _is_counter(values: np.ndarray) -> bool:
    """A row number is not a measurement, and in a sorted table it leaks the target."""
    low, high, row_count = values.min(), values.max(), len(values)
    are_times = any(start <= low <= high <= stop for start, stop in (_YEAR_RANGE, _UNIX_TIME_RANGE))
    if row_count < _SMALL_COUNT or (values % 1).any() or are_times:
        return False
    steps = np.diff(values)
    if max(np.mean(steps == 1), np.mean(steps == -1)) > 0.5:
        return len(np.unique(values)) > 0.9 * row_count
    # A shuffled or filtered counter. Measurements this dense would have duplicates.
    is_filtered = 0 < steps.min() < steps.max()
    is_dense = high - low < row_count * (row_count / 30 if is_filtered else 2)
    return bool(row_count >= 30 and is_dense and len(np.unique(values)) == row_count)
