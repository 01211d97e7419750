"""`prepare`: encodes a table file as training data."""

import copy
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .. import checks
from ..io.tables.cells import TextTable
from ..io.tables.numerals import NumberReader
from ..io.tables.reading import FileOptions, read_table
from ..io.tables.spelling import format_list, get_key, quote_text
from ..layers import Dense
from ..model import Sequential
from ..training.state import SPLIT, create_rng
from . import notes
from .column_types import COUNTER, ColumnData, ColumnReader
from .columns import CategoryColumn, NumberColumn, is_missing
from .labels import SPELLINGS
from .schema import Schema

TASKS = ("classification", "regression")

_HELD_OUT_FRACTION = 0.2
_MIN_SPLIT_ROW_COUNT = 10
# Up to this many standard deviations from zero, float32 resolves a thousandth of one.
_MAX_STANDARDIZED_MEAN = 10_000


@dataclass(frozen=True)
class Prepared:
    """The shuffled training rows, and the held-out rows.

    X is in the user's units, so a model for it begins with `Standardize`. y holds class indices,
    or for regression `(target - target_mean) / target_std`.
    """

    X: np.ndarray
    y: np.ndarray
    #: (X, y), or None for a table too small to split.
    held_out: tuple[np.ndarray, np.ndarray] | None
    schema: Schema
    #: Report lines on the task, the rows and each column.
    notes: list[str]
    target_mean: float = 0.0
    target_std: float = 1.0

    @property
    def columns(self) -> list[str]:
        """The names of all the file's columns."""
        return list(self.schema.columns)

    @property
    def task(self) -> str:
        return "classification" if self.class_names else "regression"

    @property
    def target(self) -> str:
        return self.schema.target.name

    @property
    def input_names(self) -> list[str]:
        return self.schema.input_names

    @property
    def class_names(self) -> list[str]:
        """Empty for regression."""
        target = self.schema.target
        return list(target.labels) if isinstance(target, CategoryColumn) else []

    def output_layer(self) -> Dense:
        class_count = len(self.class_names)
        return Dense(class_count, "softmax") if class_count else Dense(1)

    def attach(self, model: Sequential) -> Sequential:
        """Copies a model of X and y, adding the schema and restoring the target's units."""
        last_layer, target = model.layers[-1], self.schema.target
        assert isinstance(last_layer, Dense)
        self.schema.check_model(model)
        result = copy.deepcopy(model)
        if isinstance(target, CategoryColumn):
            outputs = [f"probability that {name}" for name in target.names[-last_layer.units :]]
        else:
            if last_layer.activation != "linear" or not last_layer.bias:
                raise ValueError("a regression model must end with a linear layer that has a bias")
            *rest, kernel, bias = result.get_weights()
            std, mean = np.float64(self.target_std), self.target_mean - self.schema.origin
            result.set_weights([*rest, kernel * std, bias * std + mean])
            outputs = target.names
        inputs = [text for column in self.schema.inputs for text in column.describe_inputs()]
        result.metadata |= {"table": self.schema.to_json(), "inputs": inputs, "outputs": outputs}
        return result


def prepare(
    path: str | os.PathLike[str],
    target: str | None = None,
    seed: int = 0,
    *,
    task: str | None = None,
    ignore: Sequence[str] = (),
    categories: Sequence[str] = (),
    numbers: Sequence[str] = (),
    spellings: str | None = None,
    **file_options: Any,
) -> Prepared:
    """Reads a table, and encodes it for predicting one of its columns from the others.

    Args:
        target: The column to predict; by default the last.
        seed: Determines which rows are held out.
        task: "classification" or "regression"; by default inferred from the target's values.
        ignore, categories, numbers: Columns to leave out, or to read as that type.
        spellings: "merge" or "keep" labels that differ in case; by default rare typos are merged.
        file_options: The fields of `FileOptions`, such as `encoding` and `header`.
    """
    rng = create_rng(checks.validate_integer("seed", seed, minimum=0), SPLIT)
    task = task and checks.validate_choice("task", task, TASKS)
    spellings = spellings and checks.validate_choice("spellings", spellings, SPELLINGS)
    options = FileOptions(**file_options)
    table = read_table(path, options, [target] if target else [])
    if len(table) < 2:
        raise ValueError(f"{table.path} needs at least 2 rows of values, and has {len(table)}")
    target = list(table.columns)[-1] if target is None else table.find_columns([target])[0]
    roles = _resolve_roles(table, target, ignore=ignore, categories=categories, numbers=numbers)

    reader = ColumnReader(NumberReader(table, options.decimal), options, spellings)
    target_data = reader.read_target(table.read_column(target), task)
    training_rows, held_out_rows = _split_rows(target_data.values, rng)

    def read_input(name: str, role: str | None) -> ColumnData | str:
        if role == "ignore":
            return "as asked"
        return reader.read_input(table.read_column(name), role, training_rows)

    results = {name: read_input(name, roles.get(name)) for name in table.columns if name != target}
    if list(results.values()) == [COUNTER]:  # As the only other column, it is meant as the input.
        results = {name: read_input(name, "numbers") for name in results}
    inputs = [data for data in results.values() if isinstance(data, ColumnData)]
    if not inputs:
        reasons = "".join(f"; {quote_text(name)}: {results[name]}" for name in list(results)[:5])
        raise ValueError(
            f"{table.path} has no column to predict {quote_text(target)} from{reasons}"
        )

    lines = [
        notes.describe_task(target_data),
        notes.describe_split(target_data, len(training_rows), len(held_out_rows)),
        *notes.describe_skipped_rows(table.skipped_rows),
        *(notes.describe_column(name, result) for name, result in results.items()),
    ]
    target_column, y, mean, std = target_data.column, target_data.values, 0.0, 1.0
    if isinstance(target_column, NumberColumn):
        mean, std = float(y[training_rows].mean()), float(y[training_rows].std()) or 1.0
        target_column = replace(target_column, origin=_choose_origin(mean, std))
        y = (y - mean) / std
    input_columns = tuple(data.column for data in inputs)
    schema = Schema(input_columns, target_column, tuple(table.columns), options.header is not False)
    rows = np.concatenate([training_rows, held_out_rows])
    training_x, held_out_x = np.split(
        schema.encode_rows([data.values for data in inputs], rows), [len(training_rows)]
    )
    held_out = (held_out_x, y[held_out_rows]) if len(held_out_rows) else None
    return Prepared(training_x, y[training_rows], held_out, schema, lines, mean, std)


def read_column_names(path: str | os.PathLike[str], options: dict[str, Any]) -> list[str]:
    """Returns the columns that `prepare` finds with the keywords `options`."""
    file_options = {field.name: options.get(field.name) for field in fields(FileOptions)}
    return list(read_table(path, FileOptions(**file_options)).columns)


def filter_options_for_target(target: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Returns the keywords of `prepare` that remain valid when the target changes to `target`."""
    result = {name: value for name, value in options.items() if name != "task"}
    for role in result.keys() & {"ignore", "categories", "numbers"}:
        result[role] = [name for name in result[role] if get_key(name) != get_key(target or "")]
    return result


def _choose_origin(mean: float, std: float) -> float:
    """Returns a round number near `mean` if float32 cannot resolve the targets, or else 0."""
    is_far = abs(mean) > _MAX_STANDARDIZED_MEAN * std
    return round(mean, -math.ceil(math.log10(std)) - 1) if is_far else 0.0


def _resolve_roles(table: TextTable, target: str, **names_by_role: Sequence[str]) -> dict[str, str]:
    pairs = {
        (name, role) for role, names in names_by_role.items() for name in table.find_columns(names)
    }
    all_names = [target, *(name for name, _ in pairs)]
    if duplicates := sorted({name for name in all_names if all_names.count(name) > 1}):
        raise ValueError(f"column {format_list(duplicates)} is given more than one role")
    return dict(pairs)


def _split_rows(y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Shuffles the rows that have a target, and returns a stratified training/held-out split."""
    rows = rng.permutation(np.flatnonzero(~is_missing(y)))
    is_held_out = np.zeros(len(rows), bool)
    if len(rows) >= _MIN_SPLIT_ROW_COUNT:
        classes = np.zeros(len(rows)) if y.dtype.kind == "f" else y[rows]
        class_sizes = np.unique(classes, return_counts=True)[1]
        for members in np.split(np.argsort(classes, kind="stable"), np.cumsum(class_sizes)):
            is_held_out[members[: round(_HELD_OUT_FRACTION * len(members))]] = True
    return rows[~is_held_out], rows[is_held_out]
