"""Predicts each row of a table file, and formats the result as CSV."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import has_column_names, iterate_row_blocks
from ..io.tables.cells import TextTable
from ..io.tables.numerals import NumberReader, ParsedNumbers, check_unit
from ..io.tables.reading import FileOptions, read_table
from ..io.tables.spelling import format_list, quote_text
from ..model import Sequential
from .columns import CategoryColumn
from .notes import describe_missing, describe_outliers, describe_skipped_rows
from .schema import Schema

# A signed number is not a formula, in any notation.
_FORMULA = re.compile(
    r"(?![+-]([$€£¥₹]?[\d.,' ]*(e[+-]?\d+)? ?[%$€£¥₹]?|inf|infinity)\Z)\s*[=+\-@]|[\t\r]",
    re.IGNORECASE,
)


def predict_csv(
    model: Sequential, path: str | os.PathLike[str], keep: Sequence[str] = (), **file_options: Any
) -> tuple[str, list[str]]:
    """Returns the CSV text, which starts with the columns in `keep`, and notes for the user."""
    if "table" not in model.metadata and "onnx" in model.metadata:
        return _predict_imported(model, path, keep, FileOptions(**file_options))
    if "table" not in model.metadata:
        raise ValueError("the model does not describe a table: make one with `shaderlearn train`")
    schema = Schema.from_json(model.metadata["table"])
    schema.check_model(model)
    if file_options.get("header") is None and not schema.has_header:
        file_options["header"] = False
    options = FileOptions(**file_options)
    names = [column.name for column in schema.inputs]
    table = read_table(path, options, names, keep_empty_rows=True)
    if options.header is False:
        table = schema.assign_names(table)
    copied_columns = _copy_columns(table, keep)

    inputs = schema.read_inputs(table, options)
    values = [data.values for data in inputs]
    outputs = model.predict(schema.encode_rows(values, np.arange(len(table))))
    notes = describe_skipped_rows(table.skipped_rows)
    for column, column_values, column_notes in inputs:
        counts = describe_missing(column, column_values) + describe_outliers(column, column_values)
        if counts or column_notes:
            notes.append(f"{quote_text(column.name)}: {', '.join([*counts, *column_notes])}")
    labels = schema.target.labels if isinstance(schema.target, CategoryColumn) else ()
    return _format_csv(copied_columns, outputs, labels, schema.origin), notes


def _predict_imported(
    model: Sequential, path: str | os.PathLike[str], keep: Sequence[str], options: FileOptions
) -> tuple[str, list[str]]:
    """An imported model has no units or fill values, so it takes plain numbers."""
    network, input_names = model.state.network, model.state.columns.names or ()
    if network.takes_images:
        raise ValueError("the model takes images, not the rows of a table")
    if options.header is False or not has_column_names(input_names):
        input_names = ()  # The columns are matched by position.
    table = read_table(path, options, [*input_names, *keep], keep_empty_rows=True)
    copied_columns = _copy_columns(table, keep)
    other_names = [name for name in table.columns if name not in copied_columns]
    names = table.find_columns(input_names) or other_names
    if len(names) != network.inputs:
        raise ValueError(
            f"the model takes {network.inputs} inputs, in order, and {table.path} has "
            f"{format_list(names)}: name any other columns with --keep"
        )
    reader, columns = NumberReader(table, options.decimal), []
    for cells in map(table.read_column, names):
        values, _ = reader.read_numbers(cells, parsed := ParsedNumbers(cells))
        check_unit(cells, parsed.units, "")
        missing_codes = cells.codes[np.isnan(values)]
        cells.reject_codes(missing_codes, "is missing, and the model has no fill value")
        columns.append(values)
    outputs = model.predict(np.column_stack(columns))
    labels = [str(label) for label in model.classes or ()]
    text = _format_csv(copied_columns, outputs, labels, is_hinge=network.loss.name == "hinge")
    return text, describe_skipped_rows(table.skipped_rows)


def _copy_columns(table: TextTable, names: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        cells.name: np.array(list(map(_escape_formula, cells.texts)), object)[cells.codes]
        for cells in map(table.read_column, table.find_columns(names))
    }


def _format_csv(
    copied_columns: dict[str, np.ndarray],
    outputs: np.ndarray,
    labels: Sequence[str] = (),
    origin: float = 0,
    is_hinge: bool = False,
) -> str:
    if outputs.shape[1] < len(labels):
        outputs = np.hstack([-outputs if is_hinge else 1 - outputs, outputs])
    prefix = "score" if is_hinge else "probability"
    header = ["prediction", *(f"{prefix}_{label}" for label in labels)]
    if not labels and outputs.shape[1] > 1:
        header = [f"prediction_{index + 1}" for index in range(outputs.shape[1])]
    if conflicts := sorted(copied_columns.keys() & header):
        name = quote_text(conflicts[0])
        raise ValueError(f"cannot keep {name}: the output already has a column of that name")
    buffer, escaped_labels = io.StringIO(), list(map(_escape_formula, labels))
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow([*map(_escape_formula, copied_columns), *header])
    for block in iterate_row_blocks(*outputs.shape):
        columns = [[f"{value:.7g}" for value in column] for column in outputs[block].T.tolist()]
        if labels:
            columns.insert(0, [escaped_labels[index] for index in outputs[block].argmax(axis=1)])
        else:
            columns = [[f"{float(text) + origin:.15g}" for text in column] for column in columns]
        copied_blocks = (column[block] for column in copied_columns.values())
        writer.writerows(zip(*copied_blocks, *columns, strict=True))
    return buffer.getvalue()


def _escape_formula(text: str) -> str:
    """Spreadsheets read anything after an apostrophe as text."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # csv does not quote a lone \r.
    return "'" + text if _FORMULA.match(unicodedata.normalize("NFKC", text)) else text
