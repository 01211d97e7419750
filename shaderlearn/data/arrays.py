"""Converts user data to numeric arrays, or reports the invalid cell.

Large arrays are processed in blocks, so a memory-mapped array is never copied in full.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..checks import FLOAT32_MAX

MAX_ROWS = 1_000_000_000  # shaders count rows in 32 bits

_BLOCK_VALUES = 1 << 17  # small enough to stay in the processor's cache


def iterate_row_blocks(rows: int, columns: int) -> Iterator[slice]:
    size = max(1, _BLOCK_VALUES // max(1, columns))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def has_column_names(columns: tuple[str, ...] | None) -> bool:
    """False for the default column labels 0, 1, ..., which only repeat the order."""
    return bool(columns and any(name != str(index) for index, name in enumerate(columns)))


@dataclass(frozen=True)
class Argument:
    """A numeric argument, with the names needed to identify a cell in an error message."""

    name: str
    values: np.ndarray
    columns: tuple[str, ...] | None = None

    def format_cell(self, row: int, *rest: int) -> str:
        if len(rest) > 1:
            return f"{self.name}[{', '.join(map(str, (row, *rest)))}]"
        (column,) = rest
        label = repr(self.columns[column]) if has_column_names(self.columns) else column  # type: ignore[index]
        return f"{self.name}, row {row}, column {label}"

    def reorder_columns(self, known: tuple[str, ...] | None) -> Argument:
        """Reorders a data frame's columns by name to match the first training data."""
        given = self.columns
        if not known or not given or given == known:
            return self
        if sorted(given) == sorted(known) and len(set(known)) == len(known):
            return Argument(self.name, self.values[:, [given.index(name) for name in known]], known)
        if has_column_names(given) and has_column_names(known):
            raise ValueError(f"{self.name} has columns {given}, but the model knows {known}")
        return self

    def require(
        self,
        is_valid: Callable[[np.ndarray], np.ndarray],
        expected: str,
        weight: np.ndarray | None = None,
    ) -> None:
        """Raises ValueError at the first invalid cell. Rows whose `weight` is 0 are exempt."""
        for block in iterate_row_blocks(len(self.values), math.prod(self.values.shape[1:])):
            valid = is_valid(self.values[block])
            if weight is not None:
                valid[weight[block] == 0] = True
            if not valid.all():
                row, *rest = np.argwhere(~valid)[0].tolist()
                value = self.values[(block.start + row, *rest)]
                text = "NaN" if value != value else "infinity" if abs(value) == np.inf else value
                raise ValueError(
                    f"{self.format_cell(block.start + row, *rest)} is {text}: {expected}"
                )


def parse_argument(name: str, given: Any, max_axes: int = 2) -> Argument:
    """A 1-D argument becomes one column. Every value is finite and within float32."""
    if isinstance(given, np.ma.MaskedArray) and given.mask.any():
        given = np.where(given.mask, np.nan, given.data)
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if values.ndim == 0:
        raise TypeError(
            f"{name} must be a list, a dense array or a data frame, not {type(given).__name__}"
        )
    if values.ndim > max_axes:
        axes = "rows, columns" if max_axes == 2 else "images, height, width, channels"
        raise ValueError(f"{name} must have shape ({axes}), not {values.shape}")
    if len(values) > MAX_ROWS:
        raise ValueError(f"{name} has {len(values):,} rows; the limit is {MAX_ROWS:,}")
    names = tuple(map(str, getattr(given, "columns", ()))) or None
    argument = Argument(name, values[:, None] if values.ndim == 1 else values, names)
    if values.dtype.kind not in "biuf":
        argument = _convert_objects(argument, given)
    if argument.values.dtype.kind == "f":
        argument.require(_is_within_float32, "values must be finite and within float32 (3.4e38)")
    return argument


def _is_within_float32(block: np.ndarray) -> np.ndarray:
    if block.itemsize <= 4:
        return np.isfinite(block)
    return (block <= FLOAT32_MAX) & (block >= -FLOAT32_MAX)


def _convert_objects(argument: Argument, given: Any) -> Argument:
    if argument.values.dtype.kind not in "OUS":
        raise TypeError(f"{argument.name} must hold real numbers, not {argument.values.dtype}")
    # One string makes numpy convert a whole list to text, so inspect the original cells.
    cells = np.asarray(given, dtype=object).reshape(argument.values.shape)
    invalid_types = {
        cell_type
        for cell_type in set(map(type, cells.flat))
        if not issubclass(cell_type, Real | Decimal | np.bool_)
    }
    if invalid_types:
        index, cell = next(
            entry for entry in np.ndenumerate(cells) if type(entry[1]) in invalid_types
        )
        raise TypeError(f"{argument.format_cell(*index)} is {cell!r}, which is not a number")
    try:
        return Argument(argument.name, cells.astype(np.float64), argument.columns)
    except OverflowError as error:
        raise ValueError(f"{argument.name} holds a number beyond float32 (3.4e38)") from error
