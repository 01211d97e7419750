"""Reads a file into a `TextTable`. Every row becomes the header, data, or a skipped row."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from ... import checks
from . import records
from .cells import CELL_SEPARATOR, TextTable
from .dates import DATE_ORDERS, check_first_year
from .header import Header, count_filled_cells, create_header, find_header
from .numerals import DECIMAL_MARKS
from .records import Record
from .rows import ABOVE_HEADER, EMPTY, TOTAL, RowCollector
from .spelling import format_list, get_key, normalize_text
from .totals import find_totals
from .workbooks import WORKBOOK_SUFFIXES, split_workbook

MAX_COLUMN_COUNT = 20_000


@dataclass(frozen=True)
class FileOptions:
    """Properties that a file does not declare. None infers the property from the cells."""

    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None
    header_row: int | None = None
    keep_totals: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in ("decimal", DECIMAL_MARKS), ("date_order", DATE_ORDERS):
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"{name} must be one of {format_list(list(choices))}")
        check_first_year("first_year", self.first_year)
        if self.header_row is not None:
            checks.validate_integer("header_row", self.header_row)
            if self.header is False:
                raise ValueError("--header-row cannot be combined with --no-header")


def read_table(
    path: str | os.PathLike[str],
    options: FileOptions,
    expected_names: Collection[str] = (),
    keep_empty_rows: bool = False,
) -> TextTable:
    """`expected_names` are column names that identify the header and the sheet."""
    path, expected_keys = os.fspath(path), set(map(get_key, expected_names))
    separator, file_records = _split_file(path, options, expected_keys)
    collector = RowCollector(path, separator, keep_empty_rows)
    header, data_records = _read_header(file_records, options, expected_keys, collector)
    names = _get_column_names(path, header)
    columns = collector.collect_columns(data_records, header)
    table = TextTable(
        path, separator, np.array(collector.row_numbers), dict(zip(names, columns, strict=True)), {}
    )

    total_indices = (
        [] if options.keep_totals else find_totals(table, collector.section_starts, options.decimal)
    )
    reasons = collector.find_notes(columns, total_indices) | dict.fromkeys(total_indices, TOTAL)
    del columns
    for index, reason in reasons.items():
        collector.skipped_rows[reason].append(table.row_numbers[index])
    table = _drop_rows(table, list(reasons))

    # Separators at the ends of lines leave columns that have neither a name nor a value.
    for name, header_cell in zip(names, header.names, strict=True):
        if not header_cell.strip() and not table.columns[name].strip(CELL_SEPARATOR + " "):
            del table.columns[name]
    skipped_rows = {reason: sorted(rows) for reason, rows in collector.skipped_rows.items()}
    return replace(table, skipped_rows=dict(skipped_rows))


def _split_file(
    path: str, options: FileOptions, expected_keys: set[str]
) -> tuple[str, Iterator[Record]]:
    if (size := Path(path).stat().st_size) > records.MAX_BYTES:
        raise ValueError(f"{path} has {size:,} bytes; the limit is {records.MAX_BYTES:,}")
    if path.lower().endswith(WORKBOOK_SUFFIXES):
        return "", split_workbook(path, options.sheet, expected_keys)
    return records.split_text(path, options.encoding or "UTF-8", expected_keys)


def _read_header(
    file_records: Iterator[Record],
    options: FileOptions,
    expected_keys: set[str],
    collector: RowCollector,
) -> tuple[Header, Iterator[Record]]:
    """Returns the header and the rows below it, and records the rows above it as skipped."""
    path, consumed, head = collector.path, [], []
    for record in file_records:
        consumed.append(record)
        if record[0] >= (options.header_row or 0) and count_filled_cells(record[1]):
            head.append(record)
            if len(head) == records.HEAD_ROW_COUNT:
                break
    if options.header_row and (not head or head[0][0] != options.header_row):
        raise ValueError(f"{path} has no header in row {options.header_row} (see --header-row)")
    if not head:
        raise ValueError(f"{path} is empty")
    if options.header_row:
        header = create_header([row for _, row in head], 0)
    else:
        header = find_header(path, head, expected_keys, options.header)

    first_index = consumed.index(head[max(0, header.row_index)])
    for row_number, row in consumed[:first_index]:
        reason = ABOVE_HEADER if count_filled_cells(row) else EMPTY
        collector.skipped_rows[reason].append(row_number)
    return header, chain(consumed[first_index + (header.row_index >= 0) :], file_records)


def _get_column_names(path: str, header: Header) -> list[str]:
    if (column_count := len(header.names)) > MAX_COLUMN_COUNT:
        raise ValueError(f"{path} has {column_count:,} columns; the limit is {MAX_COLUMN_COUNT:,}")
    names = [
        normalize_text(name) or f"unnamed {number}" for number, name in enumerate(header.names, 1)
    ]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{path} needs a different name for each column, but its header repeats "
            f"{format_list(duplicates)}. If the header has two rows, join them into one"
        )
    return names


def _drop_rows(table: TextTable, indices: list[int]) -> TextTable:
    """Replaces the columns in place, so that only one of them is in memory twice."""
    if not indices:
        return table
    is_retained = np.ones(len(table), bool)
    is_retained[indices] = False
    selectors = is_retained.tolist()
    for name, text in table.columns.items():
        table.columns[name] = CELL_SEPARATOR.join(compress(text.split(CELL_SEPARATOR), selectors))
    return replace(table, row_numbers=table.row_numbers[is_retained])
