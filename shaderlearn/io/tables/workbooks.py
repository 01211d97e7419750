"""Reads one sheet of a workbook as rows of text."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from .cells import CELL_SEPARATOR, UNCACHED_FORMULA
from .durations import format_duration
from .records import HEAD_ROW_COUNT, Record, has_any_key
from .spelling import format_list
from .workbook_xml import CellRange, find_uncached_formulas, scan_ods_sheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_SERIAL_ZERO = datetime(1899, 12, 31)
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def split_workbook(path: str, sheet_name: str | None, expected_keys: set[str]) -> Iterator[Record]:
    """Without `sheet_name`, reads the only sheet that has one of `expected_keys`, or any cell."""
    from python_calamine import CalamineError, CalamineWorkbook

    def read_head(name: str) -> list[list[str]]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        return [list(map(_format_cell, row)) for row in sheet.to_python(nrows=HEAD_ROW_COUNT)]

    is_ods = path.lower().endswith(".ods")
    try:
        workbook = CalamineWorkbook.from_path(path)
        names = [name for name in workbook.sheet_names if sheet_name in (None, name)]
        if len(names) > 1:
            heads = {name: read_head(name) for name in names}
            matching_names = [name for name in names if has_any_key(heads[name], expected_keys)]
            names = matching_names or [name for name in names if any(heads[name])]
        if len(names) != 1:
            sheet_list = format_list(workbook.sheet_names)
            raise ValueError(f"{path} has the sheets {sheet_list}: give --sheet")
        sheet = workbook.get_sheet_by_name(names[0], load_merged_cells=not is_ods)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        if is_ods:
            merged_ranges, formulas = scan_ods_sheet(path, names[0])
        else:
            merged_ranges = sheet.merged_cell_ranges
            is_binary = path.lower().endswith(".xls")
            formulas = [] if is_binary else find_uncached_formulas(path, names[0])
    except (CalamineError, BadZipFile, ParseError, KeyError) as error:
        raise ValueError(f"{path} is damaged, or is not a workbook ({error})") from None
    _mark_formulas(rows, formulas)
    _fill_merged_ranges(rows, merged_ranges)
    _restore_durations(rows)
    return enumerate((list(map(_format_cell, row)) for row in rows), 1)


def _mark_formulas(rows: list[list[Any]], positions: list[tuple[int, int]]) -> None:
    """calamine reads these cells as empty, so they can lie outside `rows`."""
    if not positions:
        return
    last_row_index, last_column_index = map(max, zip(*positions, strict=True))
    rows += ([] for _ in range(last_row_index + 1 - len(rows)))
    width = max(len(rows[0]), last_column_index + 1)
    for row in rows:
        row += [""] * (width - len(row))
    for row_index, column_index in positions:
        rows[row_index][column_index] = UNCACHED_FORMULA


def _fill_merged_ranges(rows: list[list[Any]], merged_ranges: list[CellRange]) -> None:
    for (top, left), (bottom, right) in merged_ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        if left < right and rows[top].count("") == len(rows[top]) - 1:
            continue  # A title or footnote that spans the table stays a single cell.
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [value] * len(row[left : right + 1])


def _restore_durations(rows: list[list[Any]]) -> None:
    """In a clock format, 5 hours is read as a time of day and 26 hours as a date in 1900."""
    for column_index in range(len(rows[0]) if rows else 0):
        cells = [row[column_index] for row in rows]
        cell_types = set(map(type, cells))
        if time not in cell_types or cell_types.isdisjoint((timedelta, date, datetime)):
            continue
        if all(cell.year == 1900 for cell in cells if isinstance(cell, date)):
            for row, cell in zip(rows, cells, strict=True):
                if isinstance(cell, time):
                    row[column_index] = datetime.combine(_SERIAL_ZERO, cell) - _SERIAL_ZERO
                elif isinstance(cell, date):
                    row[column_index] = datetime.fromisoformat(cell.isoformat()) - _SERIAL_ZERO


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        return format_duration(cell)
    if not isinstance(cell, float):
        return str(cell).replace(CELL_SEPARATOR, "").strip()
    text = repr(cell).removesuffix(".0")
    # In 1.2340 the point cannot be a thousands separator.
    return text + "0" if _AMBIGUOUS_NUMBER.fullmatch(text) else text
