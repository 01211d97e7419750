"""Splits a delimited text file into rows."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from .cells import CELL_SEPARATOR
from .spelling import get_key, quote_text

if TYPE_CHECKING:
    from _csv import Reader

MAX_BYTES = 4 << 30
#: The number of leading rows in which the separator and the header are searched for.
HEAD_ROW_COUNT = 200

#: The number of the line on which a row starts, and its cells.
type Record = tuple[int, list[str]]


def split_text(path: str, encoding: str, expected_keys: set[str]) -> tuple[str, Iterator[Record]]:
    """Returns the separator and the rows. `expected_keys` are the keys of known column names."""
    csv.field_size_limit(2**31 - 1)
    lines = _read_lines(path, encoding)
    head = list(islice(lines, HEAD_ROW_COUNT))
    # Commas lose ties, because they also occur in numbers and names. Spaces count half.
    splits = {choice: list(_create_reader(head, choice, strict=False)) for choice in "\t;|, "}
    separator = max(
        splits, key=lambda choice: _count_uniform_rows(splits[choice]) / (1 + (choice == " "))
    )
    is_named = has_any_key((row for row in splits[separator] if len(row) > 1), expected_keys)
    if not is_named and has_any_key(splits["\t"], expected_keys):
        separator = "\t"  # A single column, whose commas and spaces are part of its values.
    return separator, _number_rows(path, _create_reader(chain(head, lines), separator, strict=True))


def has_any_key(rows: Iterable[list[str]], keys: set[str]) -> bool:
    return not keys.isdisjoint(map(get_key, chain.from_iterable(rows)))


def _read_lines(path: str, encoding: str) -> Iterator[str]:
    open_file, size = gzip.open if path.lower().endswith(".gz") else open, 0
    try:
        with open_file(path, "rt", encoding=encoding, newline="") as file:
            while line := file.readline(MAX_BYTES + 1):
                if (size := size + len(line)) > MAX_BYTES:
                    raise ValueError(f"{path} decompresses past the limit of {MAX_BYTES:,} bytes")
                yield line.replace(CELL_SEPARATOR, "").removeprefix("\ufeff")
    except UnicodeError:
        advice = "name its encoding with --encoding, such as cp1252 or utf-16"
        raise ValueError(f"{path} is not {encoding} text: {advice}") from None
    except LookupError:
        raise ValueError(f"--encoding {quote_text(encoding)} is not a known encoding") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a gzip file ({error})") from None


def _create_reader(lines: Iterable[str], separator: str, strict: bool) -> Reader:
    # Strict mode detects an unclosed quote, but also rejects spaces after a closing quote.
    padded_quote = re.compile(rf'" +(?=[{separator}\r\n]|$)')
    lines = (padded_quote.sub('"', line) if '" ' in line else line for line in lines)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _count_uniform_rows(rows: list[list[str]]) -> int:
    """Returns the length of the longest run of rows that have the same cell count, above 1."""
    runs = groupby(len(row) for row in rows if "".join(row).strip())
    return max((len(list(run)) for cell_count, run in runs if cell_count > 1), default=0)


def _number_rows(path: str, reader: Reader) -> Iterator[Record]:
    row_number = 1
    try:
        for row in reader:
            yield row_number, row
            row_number = reader.line_num + 1
    except csv.Error as error:
        problem = f"a quote is not closed properly ({error})"
        raise ValueError(f"{path}, row {row_number}: {problem}") from None
