"""Finds the rows that sum other rows, by checking their arithmetic.

At least half of a total's numbers equal the sums of the rows above it, or of those below it. The
summed rows extend to the previous total, to the previous header, or to the end of the table.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...checks import FLOAT32_MAX
from .cells import CELL_SEPARATOR, Cells, TextTable
from .numerals import SAMPLE_ROW_COUNT, NumberReader, ParsedNumbers

_TOTAL_LABEL = re.compile(r"\b(sub-?)?totals?\b|^sums?\b", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(r"((grand |sub-?)?totals?|sum|average|mean):?", re.IGNORECASE)
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}(?!\d))")  # It cannot be a thousands separator.

# What rules out a coincidence: the minimum number of non-zero addends, and of matching digits.
_LABELLED, _WITHOUT_TEXT, _FIRST_OR_LAST, _ANY_ROW = (1, 1), (2, 1), (3, 2), (3, 5)
_MIN_ROWS_FOR_MEAN = 10
_MIN_WINDOW_ROW_COUNT, _MAX_WINDOW_CELL_COUNT = 32, 1 << 15


def find_totals(table: TextTable, section_starts: list[int], decimal: str | None) -> list[int]:
    """Returns row indices. `section_starts` are the indices that follow a repeated header."""
    if len(table) < 3:
        return []
    values, is_labelled, lacks_text, label_columns = _parse_columns(table, decimal)
    indices = np.flatnonzero(~np.isnan(values).all(axis=1))
    boundaries = np.searchsorted(indices, section_starts)
    sections = [section for section in np.split(indices, boundaries) if len(section)]
    ends = [section[-1] for section in sections]

    requirements = np.tile(np.array(_ANY_ROW, np.int8), (len(table), 1))
    requirements[[section[0] for section in sections] + ends] = _FIRST_OR_LAST
    requirements[lacks_text], requirements[is_labelled] = _WITHOUT_TEXT, _LABELLED
    matcher = _SumMatcher(values, _find_resolutions(values), requirements)

    is_total = np.zeros(len(table), bool)
    is_total[list(matcher.scan_sections(sections))] = True
    reversed_sections = [section[~is_total[section]][::-1] for section in reversed(sections)]
    is_total[list(matcher.scan_sections(reversed_sections))] = True

    is_summary_position = is_total.copy()
    is_summary_position[ends] = True
    is_summary_position[indices[1:][is_total[indices[:-1]]]] = True
    for cells in label_columns:
        _reject_unmatched_labels(cells, is_total, is_summary_position)
    return np.flatnonzero(is_total).tolist()


def _parse_columns(
    table: TextTable, decimal: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Cells]]:
    """Returns the numeric columns as a matrix, two flags per row, and the columns of labels."""
    reader, label_columns, numeric_count = NumberReader(table, decimal), [], 0
    values = np.empty((len(table.columns), len(table)))  # Unwritten pages take no memory.
    is_labelled, has_text = np.zeros((2, len(table)), bool)
    has_text_column = False
    for column_index, (name, text) in enumerate(table.columns.items()):
        if "." not in text or _DECIMAL_POINT.search(text):
            with suppress(ValueError):  # Several times faster than `ParsedNumbers`.
                values[numeric_count] = np.array(text.split(CELL_SEPARATOR), np.float64)
                numeric_count += 1
                continue
        cells = table.get_cells(name)
        sample = ParsedNumbers(table.get_cells(name, SAMPLE_ROW_COUNT))
        if np.count_nonzero(~np.isnan(sample.values)) >= max(1, len(sample.unparsed_codes)):
            values[numeric_count] = reader.read_leniently(cells)
            numeric_count += 1
        else:
            is_filled = np.array(list(map(bool, cells.texts)))[cells.codes]
            has_text |= is_filled
            has_text_column |= is_filled.mean() > 0.5
        has_label = np.array([bool(_TOTAL_LABEL.search(label)) for label in cells.texts])
        is_labelled |= has_label[cells.codes]
        if column_index < 2:
            label_columns.append(cells)
    for column in values[:numeric_count]:
        column[np.abs(column) > FLOAT32_MAX] = np.nan
    return values[:numeric_count].T, is_labelled, ~has_text & has_text_column, label_columns


def _find_resolutions(values: np.ndarray) -> np.ndarray:
    """Returns the largest power of ten that divides each column's leading values, or 0."""
    sample, resolutions = np.nan_to_num(values[:SAMPLE_ROW_COUNT]), np.zeros(values.shape[1])
    for resolution in 10.0 ** np.arange(-9, 10):
        quotients = sample / resolution
        is_multiple = np.abs(quotients - np.rint(quotients)) <= 1e-12 * np.abs(quotients)
        resolutions[is_multiple.all(axis=0) & sample.any(axis=0)] = resolution
    return resolutions


@dataclass(frozen=True)
class _SumMatcher:
    values: np.ndarray
    resolutions: np.ndarray
    #: For each row, the minimum addend count and digit count.
    requirements: np.ndarray

    def scan_sections(self, sections: list[np.ndarray]) -> Iterator[int]:
        """Yields the totals of preceding rows. The window doubles, so the time stays linear."""
        column_count = self.values.shape[1]
        max_window_size = max(1, _MAX_WINDOW_CELL_COUNT // max(1, column_count))
        # Since the last total, header and the start: each column's sum, L1 norm and addend count.
        accumulators = np.zeros((3, 3, 1, column_count))
        for section in sections:
            accumulators[:2], offset, window_size = 0, 0, _MIN_WINDOW_ROW_COUNT
            while offset < len(section):
                window = section[offset : offset + min(window_size, max_window_size)]
                addends = np.nan_to_num(self.values[window])
                terms = np.stack([addends, np.abs(addends), addends != 0])
                prefix_sums = np.zeros((3, len(window) + 1, column_count))
                np.cumsum(terms, axis=1, out=prefix_sums[:, 1:])
                distinct = {accumulator.tobytes(): accumulator for accumulator in accumulators}
                data_row_count = min(
                    self._find_first_total(window, accumulator + prefix_sums[:, :-1])
                    for accumulator in distinct.values()
                )
                accumulators += prefix_sums[:, data_row_count : data_row_count + 1]
                offset, window_size = offset + data_row_count, min(2 * window_size, len(section))
                if data_row_count < len(window):
                    yield window[data_row_count]
                    accumulators[0], offset, window_size = 0, offset + 1, _MIN_WINDOW_ROW_COUNT

    def _find_first_total(self, window: np.ndarray, accumulated: np.ndarray) -> int:
        """Returns an offset in `window`, or its length if it has no total."""
        values, (sums, norms, addend_counts) = self.values[window], accumulated
        min_addend_counts, min_digit_counts = self.requirements[window].T
        errors = np.abs(values - sums)
        # The addends can be rounded for display, and the total to six significant digits.
        max_fraction = np.where(min_addend_counts < _ANY_ROW[0], 0.03, 0.001)[:, None]
        tolerances = np.minimum(self.resolutions * np.sqrt(addend_counts), max_fraction * norms)
        is_compared = ~np.isnan(values) & ((values != 0) | (norms != 0))
        is_match = is_compared & (errors <= tolerances + 5e-6 * np.abs(sums) + 1e-12 * norms)
        is_match &= addend_counts >= min_addend_counts[:, None]
        is_candidate = 2 * is_match.sum(axis=1) >= np.maximum(1, is_compared.sum(axis=1))

        for offset in np.flatnonzero(is_candidate).tolist():
            columns = is_match[offset]
            total, norm, count = (
                array[offset, columns] for array in (values, norms, addend_counts)
            )
            scale = np.maximum(np.abs(total), norm / count)
            precision = np.maximum(self.resolutions[columns], 2 * errors[offset, columns])
            digit_counts = np.log10(np.maximum(1, scale / (precision + 1e-15 * scale)))
            # A value as large as many addends of one sign is no coincidence either.
            is_one_sign = np.abs(total) > 0.99 * norm
            digit_counts = np.maximum(digit_counts, 2 * np.log10(count) * is_one_sign)
            # In 1, 2, 4, 8 every value is close to the sum of those before it.
            neighbors = self.values[max(0, window[offset] - 1) : window[offset] + 2, columns]
            is_doubling = (count > 2) & np.isclose(2 * neighbors, total, 1e-4, 0).any(axis=0)
            if digit_counts[~is_doubling].sum() >= min_digit_counts[offset] - 1e-9:
                return offset
        return len(window)


def _reject_unmatched_labels(
    cells: Cells, is_total: np.ndarray, is_summary_position: np.ndarray
) -> None:
    """A row can be labelled as a summary although it is not the sum of the rows in the file."""
    for code, text in enumerate(cells.texts):
        if not (match := _SUMMARY_LABEL.fullmatch(text)):
            continue
        has_label = cells.codes == code
        # `Total` and `Average` can also be categories, which occur between data rows.
        is_summary = match[2] or is_summary_position[has_label].all()
        if text.lower().startswith(("average", "mean")) and len(is_total) < _MIN_ROWS_FOR_MEAN:
            continue
        if is_summary and len(indices := np.flatnonzero(has_label & ~is_total)):
            raise ValueError(
                f"{cells.path}, row {cells.row_numbers[indices[0]]} is labelled {text!r}, but is "
                "not the sum of other rows: delete it, or give --keep-totals if it is data"
            )
