"""Finds the header among the leading rows of a file.

The header is the first full row that has the expected names, or else the first full row. A row is
full if it fills more than half as many cells as the median row. No row that looks like data is
taken for the header, or skipped above it.
"""

import re
from collections import Counter
from itertools import chain, pairwise
from statistics import median_high
from typing import NamedTuple

from .records import Record
from .spelling import MISSING_NUMBER_KEYS, format_list, get_key

_NUMBER_OR_DATE = re.compile(
    r"[-+\N{MINUS SIGN}($€£¥₹ ]*[.,]?\d[\d.,:/\sT'+-]*(e[+-]?\d+)?[Z%)$€£¥₹]?", re.IGNORECASE
)


class Header(NamedTuple):
    #: The header's index in the head; -1 for a file without a header.
    row_index: int
    #: One name for each column, which can be blank.
    names: list[str]
    #: The cell count of most data rows. It exceeds `len(names)` if they end with a separator.
    row_width: int


def find_header(
    path: str, head: list[Record], expected_keys: set[str], has_header: bool | None
) -> Header:
    """`head` holds the leading non-empty rows."""
    rows = [row for _, row in head]
    if has_header is False:
        width = _get_common_width(rows)
        return Header(-1, [str(index + 1) for index in range(width)], width)

    filled_counts = list(map(count_filled_cells, rows))
    median_count = median_high([count for count in filled_counts if count > 1] or [1])
    full_indices = [index for index, count in enumerate(filled_counts) if 2 * count > median_count]

    def is_named(index: int) -> bool:
        if (
            not expected_keys
            or index == len(rows)
            or expected_keys - set(map(get_key, rows[index]))
        ):
            return False
        return bool(has_header) or len(expected_keys) > 1 or not _is_data(rows[index], rows)

    # A header can leave most names blank, as pandas does for its index columns.
    header_index = next(filter(is_named, chain(full_indices, range(len(rows)))), None)
    if header_index is None:
        header_index = full_indices[0]
        if not has_header and _is_data(rows[header_index], rows, expected_keys):
            raise ValueError(
                f"{path} begins with {format_list(rows[header_index], 5)}, which look like values: "
                "give --no-header, or --header if they are the column names"
            )
    elif _has_merged_name(rows[header_index]) and is_named(header_index + 1):
        header_index += 1

    data_indices = [
        index for index in full_indices if index < header_index and _is_data(rows[index], rows)
    ]
    # A single narrow row, such as `Sales, 2024`, is a title.
    if len(data_indices) > 1 or any(
        len(rows[index]) >= len(rows[header_index]) for index in data_indices
    ):
        header_number = head[header_index][0]
        raise ValueError(
            f"{path}, row {head[data_indices[0]][0]} looks like data, but the header is in row "
            f"{header_number}: move the header up, or skip it with --header-row {header_number}"
        )
    return create_header(rows, header_index)


def create_header(rows: list[list[str]], row_index: int) -> Header:
    names = rows[row_index]
    width = _get_common_width(rows[row_index + 1 :] or [names])
    data_rows = [row for row in rows[row_index + 1 :] if len(row) == width]
    # R writes no name for its first column, which holds unique row names.
    if (
        len(names) == width - 1
        and any(row[-1].strip() for row in data_rows)
        and len({row[0] for row in data_rows}) == len(data_rows)
    ):
        names = ["", *names]
    return Header(row_index, names, len(names) if count_filled_cells(names[width:]) else width)


def count_filled_cells(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def is_number_or_date(text: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(text.strip()))


def _has_merged_name(row: list[str]) -> bool:
    """Whether `row` is the upper row of a two-row header, with a name merged across columns."""
    return any(left and left == right for left, right in pairwise(row))


def _get_common_width(rows: list[list[str]]) -> int:
    width_counts = Counter(map(len, rows))
    return max(width_counts, key=lambda width: (width_counts[width], width))


def _is_data(
    row: list[str], rows: list[list[str]], expected_keys: set[str] | frozenset[str] = frozenset()
) -> bool:
    """Whether `row` has a number or date, or half of its cells recur in their columns.

    A word in `expected_keys` that does not recur makes the row a header regardless.
    """
    keys = list(map(get_key, row))
    # Repetitions of a header do not make its names recur.
    other_rows = [other for other in rows if not all(map(str.__eq__, other, row, strict=False))]
    numbers, recurring_count = [], 0
    for index, (cell, key) in enumerate(zip(row, keys, strict=True)):
        if key in MISSING_NUMBER_KEYS:
            continue
        if is_number_or_date(cell):
            numbers.append(cell.strip())
        elif sum(other[index : index + 1] == [cell] for other in other_rows) > 1:
            recurring_count += 1
        elif key in expected_keys:
            return False
    if _are_consecutive(numbers):
        return recurring_count > 0
    return bool(numbers) or 2 * recurring_count >= count_filled_cells(row)


def _are_consecutive(numbers: list[str]) -> bool:
    """Columns can be named 0, 1, 2 or 2019, 2020."""
    if not all(number.isdecimal() and len(number) <= 5 for number in numbers):
        return False
    steps = {second - first for first, second in pairwise(map(int, numbers))}
    return steps == {1} and len("".join(numbers)) > 2
