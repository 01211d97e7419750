"""Detects categorical inputs. A slice between their values would contain no real row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_MAX_LEVELS = 6
_MIN_ROWS_PER_LEVEL = 3
_SEPARATOR = " = "  # as in the names of a table's one-hot inputs


class Category(NamedTuple):
    """An input with few distinct values, or the consecutive one-hot inputs of a table column."""

    name: str
    inputs: list[int]
    #: The values of those inputs for each label.
    levels: np.ndarray
    labels: list[str]

    def find_level(self, x: np.ndarray) -> int:
        return int(abs(self.levels - x[self.inputs]).sum(axis=1).argmin())


def find_categories(x: np.ndarray, names: Sequence[str]) -> Iterator[Category]:
    is_indicator, start = ((x == 0) | (x == 1)).all(axis=0), 0
    while start < len(names):
        end, prefix, active_counts = start + 1, _get_prefix(names[start]), x[:, start].copy()
        while (
            end < len(names)
            and is_indicator[[start, end]].all()
            and _get_prefix(names[end]) == prefix
        ):
            active_counts += x[:, end]
            if active_counts.max() > 1:
                break
            end += 1
        inputs, start = list(range(start, end)), end
        if len(inputs) > 1:
            labels = [names[index].removeprefix(prefix + _SEPARATOR) for index in inputs]
            has_none = not x[:, inputs].any(axis=1).all()
            levels = np.eye(len(inputs) + has_none, len(inputs))
            name = prefix or f"{labels[0]} to {labels[-1]}"
            yield Category(name, inputs, levels, labels + ["none"] * has_none)
            continue
        if len(np.unique(x[:100, inputs])) > _MAX_LEVELS:  # skips the full sort
            continue
        values = np.unique(x[:, inputs]).astype(float)
        if len(values) <= min(_MAX_LEVELS, len(x) / _MIN_ROWS_PER_LEVEL):
            yield Category(
                names[inputs[0]], inputs, values[:, None], [f"{value:g}" for value in values]
            )


def _get_prefix(name: str) -> str:
    return name.partition(_SEPARATOR)[0] if _SEPARATOR in name else ""
