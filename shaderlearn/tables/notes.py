"""Formats the report lines that say how each row and column was used."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..io.tables.spelling import format_list, quote_text
from .column_types import ColumnData
from .columns import (
    UNKNOWN_CODE,
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    convert_to_datetimes,
    is_missing,
)

_MAX_SHOWN_ROW_COUNT = 5
_RANGE_MARGIN = 0.25  # The fraction of the training range by which an outlier lies outside it.


def describe_task(target: ColumnData) -> str:
    column = target.column
    if isinstance(column, CategoryColumn):
        classes = f"{len(column.labels)} classes: {format_list(column.labels)}"
        task = f"classification of {quote_text(column.name)} into {classes}"
    else:
        task = f"regression of {quote_text(column.names[0])}"
    return "; ".join([f"Task: {task}", *target.notes])


def describe_split(target: ColumnData, training_count: int, held_out_count: int) -> str:
    line = f"Rows: {training_count:,} to train on, {held_out_count:,} held out"
    if missing_count := is_missing(target.values).sum():
        line += f", {missing_count:,} left out because the target is missing"
    return line


def describe_skipped_rows(skipped_rows: Mapping[str, Sequence[int]]) -> list[str]:
    """Returns one line, or none if no row was skipped."""
    parts = []
    for reason, row_numbers in sorted(skipped_rows.items(), key=lambda item: item[1][0]):
        shown = ", ".join(map(str, row_numbers[:_MAX_SHOWN_ROW_COUNT]))
        shown += ", ..." * (len(row_numbers) > _MAX_SHOWN_ROW_COUNT)
        parts.append(f"{len(row_numbers):,} {reason} (row{'s' * (len(row_numbers) > 1)} {shown})")
    return [f"Skipped rows: {'; '.join(parts)}"] if parts else []


def describe_column(name: str, data: ColumnData | str) -> str:
    """`data` is a string for a column that was left out: the reason."""
    if isinstance(data, str):
        return f"  {quote_text(name)}: left out ({data})"
    summary = ", ".join([_describe_type(data.column), *describe_missing(data.column, data.values)])
    return f"  {quote_text(name)}: {'; '.join([summary, *data.notes])}"


def describe_missing(column: Column, values: np.ndarray) -> list[str]:
    """Returns the counts of missing values and unknown categories that are not zero."""
    missing_count = is_missing(values).sum()
    if isinstance(column, CategoryColumn):
        counts = {"missing": missing_count, "in no known category": (values == UNKNOWN_CODE).sum()}
        return [f"{count:,} {description}" for description, count in counts.items() if count]
    if not missing_count:
        return []
    return [f"{missing_count:,} missing filled with {_format_value(column, column.fill)}"]


def describe_outliers(column: Column, values: np.ndarray) -> list[str]:
    """Values in the wrong unit get confident predictions, so those far out of range are counted."""
    if isinstance(column, CategoryColumn) or not column.span:
        return []
    low, high = column.span
    count = (np.abs(values - (low + high) / 2) > (0.5 + _RANGE_MARGIN) * (high - low)).sum()
    return [f"{count:,} far outside the training range, {_format_range(column)}"] if count else []


def _describe_type(column: Column) -> str:
    if isinstance(column, DateColumn):
        inputs = ", ".join(["trend", *column.parts])
        return f"dates or times from {_format_range(column)}, as {inputs}"
    return "numbers" if isinstance(column, NumberColumn) else f"{len(column.labels)} categories"


def _format_range(column: NumberColumn | DateColumn) -> str:
    return " to ".join(_format_value(column, bound) for bound in column.span)


def _format_value(column: NumberColumn | DateColumn, value: float) -> str:
    if isinstance(column, NumberColumn):
        return f"{value:.{6 if abs(value) < 1e6 else 15}g}"
    day, _, time = str(convert_to_datetimes(np.array(value))).partition("T")
    return time[:5] if 0 <= column.span[0] <= column.span[1] < 1 else day
