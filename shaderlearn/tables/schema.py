"""The mapping from columns to a model's inputs and outputs, which is saved in its metadata."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..io.tables.cells import Cells, TextTable
from ..io.tables.dates import read_dates
from ..io.tables.durations import HOUR_UNIT, convert_durations
from ..io.tables.numerals import NumberReader, ParsedNumbers, check_unit
from ..io.tables.reading import FileOptions
from ..io.tables.spelling import get_key
from ..model import Sequential
from .column_types import ColumnData
from .columns import CategoryColumn, Column, DateColumn, NumberColumn, is_missing

VERSION = 2
#: The limit on rows times inputs.
MAX_VALUE_COUNT = 10**9


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Column, ...]
    target: Column
    #: The names of all the training file's columns, in order.
    columns: tuple[str, ...] = ()
    has_header: bool = True

    @property
    def input_names(self) -> list[str]:
        return [name for column in self.inputs for name in column.names]

    @property
    def origin(self) -> float:
        """The offset to add to the model's output."""
        return self.target.origin if isinstance(self.target, NumberColumn) else 0.0

    @property
    def slices(self) -> list[slice]:
        """The columns of X that each input column occupies."""
        offsets = accumulate((len(column.names) for column in self.inputs), initial=0)
        return [slice(*pair) for pair in pairwise(offsets)]

    def assign_names(self, table: TextTable) -> TextTable:
        """A table without a header has the training file's columns, with or without the target."""
        for names in self.columns, [name for name in self.columns if name != self.target.name]:
            if len(names) == len(table.columns):
                return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))
        raise ValueError(
            f"{table.path} has {len(table.columns)} columns and no header, so it needs the "
            "training file's columns in their order, with or without the target"
        )

    def read_inputs(self, table: TextTable, options: FileOptions) -> list[ColumnData]:
        """Returns each input column's numbers or codes. Columns are matched by name."""
        reader, inputs = NumberReader(table, options.decimal), []
        names = table.find_columns([column.name for column in self.inputs])
        for column, cells in zip(self.inputs, map(table.read_column, names), strict=True):
            if isinstance(column, NumberColumn):
                inputs.append(ColumnData(column, _read_numbers(column, cells, reader)))
            elif isinstance(column, DateColumn):
                inputs.append(_read_days(column, cells, options))
            else:
                inputs.append(ColumnData(column, column.read_codes(cells)))
        return inputs

    def encode_rows(self, values: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Returns X for the indices `rows`, given each input column's numbers or codes."""
        input_count = len(self.input_names)
        if len(rows) * input_count > MAX_VALUE_COUNT:
            raise ValueError(
                f"{len(rows):,} rows of {input_count:,} inputs exceed the limit of "
                f"{MAX_VALUE_COUNT:,} values"
            )
        dtype = np.float64 if any(map(_needs_float64, values)) else np.float32
        x = np.zeros((len(rows), input_count), dtype)
        for column, column_values, inputs in zip(self.inputs, values, self.slices, strict=True):
            column.encode_values(column_values[rows], x[:, inputs])
        return x

    def check_model(self, model: Sequential) -> None:
        network, input_count = model.state.network, len(self.input_names)
        output_count, activation = len(self.target.names), network.output_activation
        outputs_match = network.outputs == output_count
        if isinstance(self.target, CategoryColumn):
            is_binary = (activation, network.outputs, output_count) == ("sigmoid", 1, 2)
            outputs_match = is_binary or (outputs_match and activation == "softmax")
        if network.inputs != input_count or not outputs_match:
            raise ValueError(
                f"the table has {input_count} inputs and {output_count} outputs, which the model's "
                f"{network.inputs} inputs and {network.outputs} {activation} outputs do not match"
            )

    def to_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self), "inputs": list(map(asdict, self.inputs))}

    @classmethod
    def from_json(cls, saved: Any) -> Schema:
        def parse_column(fields: Any) -> Column:
            if "labels" in fields:
                return CategoryColumn(**fields)
            if "parts" in fields:
                return DateColumn(**fields)
            return NumberColumn(**{"unit_has_case": saved["version"] > 1, **fields})

        try:
            if saved["version"] not in range(1, VERSION + 1):
                raise ValueError(f"version {saved['version']!r} is unknown; upgrade shaderlearn")
            inputs, target = (
                tuple(map(parse_column, saved["inputs"])),
                parse_column(saved["target"]),
            )
            names = tuple(map(str, saved.get("columns", ())))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"the model's table description is damaged: {error}") from None
        return cls(inputs, target, names, bool(saved.get("has_header", True)))


def _read_numbers(column: NumberColumn, cells: Cells, reader: NumberReader) -> np.ndarray:
    """New rows can omit the unit."""
    parsed = ParsedNumbers(cells := convert_durations(cells, force=column.unit == HOUR_UNIT))
    values, _ = reader.read_numbers(cells, parsed, training_mark=column.decimal)
    normalize_unit = str if column.unit_has_case else get_key
    units = {code: normalize_unit(unit) for code, unit in parsed.units.items()}
    check_unit(cells, units, column.unit)
    return values


def _read_days(column: DateColumn, cells: Cells, options: FileOptions) -> ColumnData:
    order, first_year = options.date_order or column.order, options.first_year or column.first_year
    parsed = read_dates(cells, order, first_year, training_range=column.span)
    return ColumnData(column, parsed.days, parsed.notes)


def _needs_float64(values: np.ndarray) -> bool:
    """Far from zero, float32 would round away the differences before they are centered."""
    present = values[~is_missing(values)]
    if values.dtype.kind != "f" or not len(present):
        return False
    return bool(np.abs(present).max() > 1000 * np.ptp(present))
