"""A table as named columns of text."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .spelling import MISSING_NUMBER_KEYS, create_index_finder, format_list, get_key, quote_text

#: Joins the cells of a column. The readers remove it from every cell.
CELL_SEPARATOR = "\0"
#: The text of a workbook cell whose formula has no cached value.
UNCACHED_FORMULA = "\x01formula"


@dataclass(frozen=True)
class Cells:
    """A dictionary-encoded column: row `i` holds `texts[codes[i]]`."""

    path: str
    name: str
    row_numbers: np.ndarray
    texts: list[str]
    codes: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def find_unparsed(self, values: np.ndarray) -> list[int]:
        """Returns the codes whose value is NaN although their text is not a missing marker."""
        codes = np.flatnonzero(np.isnan(values)).tolist()
        return [code for code in codes if get_key(self.texts[code]) not in MISSING_NUMBER_KEYS]

    def locate_code(self, code: int) -> str:
        """Returns the path, row and column of the first cell with `code`, for a message."""
        row_number = self.row_numbers[np.argmax(self.codes == code)]
        return f"{self.path}, row {row_number}, column {quote_text(self.name)}"

    def reject_codes(self, codes: Sequence[int] | np.ndarray, problem: str) -> None:
        """Raises a `ValueError` that names the first of `codes`, unless `codes` is empty."""
        if len(codes):
            text = quote_text(self.texts[codes[0]])
            raise ValueError(f"{self.locate_code(codes[0])}: {text} {problem}")

    def reject_unparsed(self, codes: Sequence[int], expected_type: str, advice: str) -> None:
        problem = f"is not {expected_type}; correct or empty it{advice}"
        if codes and codes[0] == self.codes[0] and self.counts[codes[0]] == 1:
            problem += ". If the header has two rows, join them into one"
        self.reject_codes(codes, problem)


@dataclass(frozen=True)
class TextTable:
    path: str
    #: Empty for a workbook.
    separator: str
    #: The line of the file on which each row starts.
    row_numbers: np.ndarray
    #: Each column is one string, which takes a tenth of the memory of one string per cell.
    columns: dict[str, str]
    #: The numbers of all other rows of the file except the header, by the reason for skipping.
    skipped_rows: dict[str, Sequence[int]]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find_columns(self, names: Sequence[str]) -> list[str]:
        """Returns `names` as the file spells them."""
        file_names = list(self.columns)
        indices = list(map(create_index_finder(file_names), names))
        if absent := [name for name, index in zip(names, indices, strict=True) if index is None]:
            hint = ". If it has no header, give --no-header" if absent[0].isdigit() else ""
            raise ValueError(
                f"{self.path} has no column {format_list(absent)}; "
                f"it has {format_list(file_names)}{hint}"
            )
        return [file_names[index] for index in indices if index is not None]

    def get_cells(self, name: str, max_row_count: int = sys.maxsize) -> Cells:
        codes_by_text: dict[str, int] = {}
        texts = self.columns[name].split(CELL_SEPARATOR, max_row_count)
        del texts[min(max_row_count, len(self)) :]
        codes = np.fromiter(
            (codes_by_text.setdefault(text, len(codes_by_text)) for text in map(str.strip, texts)),
            np.int32,
        )
        return Cells(self.path, name, self.row_numbers, list(codes_by_text), codes)

    def read_column(self, name: str) -> Cells:
        """`get_cells` for a column whose values are needed, so each formula must have one."""
        cells = self.get_cells(name)
        if UNCACHED_FORMULA in cells.texts:
            raise ValueError(
                f"{cells.locate_code(cells.texts.index(UNCACHED_FORMULA))}: the formula has no "
                "cached value; recalculate and save the workbook in Excel or LibreOffice"
            )
        return cells
