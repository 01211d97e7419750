"""Collects the rows below the header into columns, and classifies those that are not data."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, MutableSequence
from dataclasses import dataclass, field
from itertools import batched, groupby

from .cells import CELL_SEPARATOR
from .header import Header, is_number_or_date
from .numerals import has_number
from .records import Record
from .spelling import MISSING_NUMBER_KEYS, get_key

#: The reasons for skipping a row, as the report words them.
EMPTY = "empty"
ABOVE_HEADER = "above the header"
REPEATED_HEADER = "repeating the header"
NOTE = "holding only a note"
TOTAL = "summing other rows"

_BATCH_CELL_COUNT = 1 << 16


@dataclass
class RowCollector:
    path: str
    separator: str
    #: Whether a row of empty cells between data rows is data, as in `predict`.
    keeps_empty_rows: bool
    row_numbers: MutableSequence[int] = field(default_factory=lambda: array("q"))
    skipped_rows: dict[str, MutableSequence[int]] = field(
        default_factory=lambda: defaultdict(lambda: array("q"))
    )
    #: The index of the first row after each repeated header.
    section_starts: list[int] = field(default_factory=list)
    #: By row index: the column index and text of a row's only filled cell, or (0, "") for none.
    _sparse_rows: dict[int, tuple[int, str]] = field(default_factory=dict)
    #: By row index: the error for a row without separators, unless it proves to be a note.
    _width_errors: dict[int, str] = field(default_factory=dict)

    def collect_columns(self, records: Iterable[Record], header: Header) -> list[str]:
        """Returns each column's cells, joined with `CELL_SEPARATOR`."""
        chunks: list[list[str]] = [[] for _ in header.names]
        batch_size = max(64, _BATCH_CELL_COUNT // len(chunks))
        for batch in batched(self._filter_rows(records, header), batch_size, strict=False):
            for column_chunks, cells in zip(chunks, zip(*batch, strict=True), strict=True):
                column_chunks.append(CELL_SEPARATOR.join(cells))
        chunks.reverse()  # Popping frees each column's chunks as soon as they are joined.
        return [CELL_SEPARATOR.join(chunks.pop()) for _ in header.names]

    def find_notes(self, columns: list[str], total_indices: list[int]) -> dict[int, str]:
        """Returns the reason for skipping each note, and the empty rows beside it, by row index.

        A note is a row whose only filled cell is text that no other data row has in that column.
        """
        reasons = dict.fromkeys(self._find_lone_texts(columns), NOTE)
        for index, message in self._width_errors.items():
            if index not in reasons:
                raise ValueError(message)
        if not self.keeps_empty_rows:
            return reasons

        # Between data rows every row with separators needs a prediction, to keep rows aligned.
        section_ends = {*self.section_starts, *total_indices}
        sparse_indices = (
            index for index, (_, text) in self._sparse_rows.items() if index in reasons or not text
        )
        result = dict.fromkeys(self._width_errors, NOTE)
        for _, pairs in groupby(enumerate(sparse_indices), lambda pair: pair[1] - pair[0]):
            run = [index for _, index in pairs]
            is_footer = run[-1] + 1 == len(self.row_numbers) and not reasons.keys().isdisjoint(run)
            if is_footer or run[-1] + 1 in section_ends:
                result |= {index: reasons.get(index, EMPTY) for index in run}
        return result

    def _find_lone_texts(self, columns: list[str]) -> Iterator[int]:
        # If no row fills two cells, as in a file of one input and an empty target, all are data.
        has_dense_row = len(self._sparse_rows) < len(self.row_numbers)
        texts_by_column: dict[int, dict[int, str]] = defaultdict(dict)
        for index, (column_index, text) in self._sparse_rows.items():
            is_value = get_key(text) in MISSING_NUMBER_KEYS or is_number_or_date(text)
            if (has_dense_row or index in self._width_errors) and not (
                is_value or has_number(text)
            ):
                texts_by_column[column_index][index] = text
        for column_index, texts in texts_by_column.items():
            cells = columns[column_index].split(CELL_SEPARATOR)
            values = {cell.strip() for index, cell in enumerate(cells) if index not in texts}
            yield from (index for index, text in texts.items() if text not in values)

    def _filter_rows(self, records: Iterable[Record], header: Header) -> Iterator[list[str]]:
        width, names = len(header.names), header.names if header.row_index >= 0 else []
        header_keys = [key for key in map(get_key, names) if key]
        header_words = {name.strip().casefold() for name in names} - {""}
        for row_number, row in records:
            text = "".join(row).strip()
            if not text and not (self.keeps_empty_rows and (len(row) > 1 or width == 1)):
                self.skipped_rows[EMPTY].append(row_number)
                continue
            has_name = not header_words.isdisjoint(map(str.casefold, map(str.strip, row)))
            if has_name and self._is_repeated_header(row_number, row, header_keys):
                self.skipped_rows[REPEATED_HEADER].append(row_number)
                self.section_starts.append(len(self.row_numbers))
                continue
            if len(row) != width:
                if text and (len(row) != header.row_width or "".join(row[width:]).strip()):
                    self._handle_width_error(row_number, len(row), width)
                row = (row + [""] * width)[:width]
            if width > 1 and (not text or row.count("") == width - 1):
                column_index = next((index for index, cell in enumerate(row) if cell), 0)
                self._sparse_rows[len(self.row_numbers)] = column_index, text
            self.row_numbers.append(row_number)
            yield row

    def _handle_width_error(self, row_number: int, cell_count: int, width: int) -> None:
        message = f"{self.path}, row {row_number} has {cell_count} cells, but the table has {width}"
        if cell_count > width:
            message += f"; quote any value that holds a {self.separator!r}"
        if cell_count > 1:
            raise ValueError(message)
        self._width_errors[len(self.row_numbers)] = message

    def _is_repeated_header(self, row_number: int, row: list[str], header_keys: list[str]) -> bool:
        keys = [key for key in map(get_key, row) if key]
        words = {key for key in set(keys).intersection(header_keys) if not is_number_or_date(key)}
        if keys == header_keys and not words:
            raise ValueError(
                f"{self.path}, row {row_number} equals the header, whose names are numbers: "
                "delete the row if it repeats the header, or else name the columns with words"
            )
        has_value = any(map(is_number_or_date, set(keys).difference(header_keys)))
        is_header = 2 * len(words) > max(2, len(keys)) and len(set(keys)) == len(keys)
        if keys != header_keys and is_header and not has_value:
            raise ValueError(
                f"{self.path}, row {row_number} is another header, whose columns differ from the "
                "first header's: give all parts of the file the same columns in the same order"
            )
        return keys == header_keys
