"""The plane through input space that the plot shows."""

import numpy as np

from ..plots import Range, padded_range
from .categories import Category, find_categories
from .problem import PlotStyle, Problem, Rows

_MAX_SAMPLED_ROWS = 20_000
_MAX_POINTS = 600
_MAX_DESCRIBED_INPUTS = 8
_NEAR_DISTANCE = 0.5  # RMS distance over the fixed numeric inputs, in standard deviations


class Slice:
    """Two inputs vary along the axes, and the others are fixed at `anchor`.

    With one input, the vertical axis is the output.
    """

    def __init__(self, problem: Problem, style: PlotStyle) -> None:
        x, y = problem.train.sample_rows(_MAX_SAMPLED_ROWS)
        self._names = problem.input_names
        self.fit_ranges(problem, style)
        self.axes = [0, min(1, x.shape[1] - 1)]
        if x.shape[1] > 3:
            classes = (
                np.eye(len(problem.class_names))[style.get_classes(y)] if problem.class_names else y
            )
            self.axes = _select_axes(x, classes)
        self._std = x.std(axis=0, dtype=np.float64) + 1e-30
        self.categories = list(find_categories(x, problem.input_names)) if x.shape[1] > 2 else []
        self._is_number = np.ones(x.shape[1], bool)
        for category in self.categories:
            self._is_number[category.inputs] = False
        self.anchor = _compute_anchor(
            x, [index for index in self.fixed_inputs if not self._is_number[index]]
        )
        for category in self.categories:
            self.set_category(category, category.find_level(self.anchor))

    def fit_ranges(self, problem: Problem, style: PlotStyle) -> None:
        """Sets the axis ranges to contain the data."""
        self._style, x = style, problem.train.x
        sets = [rows.x for rows in (problem.train, problem.test) if rows]
        extremes = np.array(
            [reducer(array, axis=0) for array in sets for reducer in (np.min, np.max)]
        )
        self.ranges = [padded_range(column, 0.15 if len(x) < 30 else 0.08) for column in extremes.T]
        if style.image_size:
            paddings = [0.5 / max(length - 1, 1) for length in style.image_size]
            self.ranges = list(map(padded_range, x.T, paddings, strict=False))
        elif x.shape[1] == 2:
            self.ranges = _equalize_ranges(*self.ranges)

    @property
    def is_curve(self) -> bool:
        return len(self._names) == 1

    @property
    def fixed_inputs(self) -> list[int]:
        return [index for index in range(len(self._names)) if index not in self.axes]

    @property
    def fixed_categories(self) -> dict[int, Category | None]:
        """Maps each fixed input to its category. A category appears once, under its first input."""
        categories = {index: category for category in self.categories for index in category.inputs}
        return {
            category.inputs[0] if (category := categories.get(index)) else index: category
            for index in self.fixed_inputs
        }

    def get_input_name(self, index: int) -> str:
        return next(
            (category.name for category in self.categories if index in category.inputs),
            self._names[index],
        )

    def describe_fixed_inputs(self) -> str:
        """Lists the fixed inputs and their values, categories first."""
        fixed = sorted(self.fixed_categories.items(), key=lambda pair: pair[1] is None)
        return ", ".join(
            f"{self.get_input_name(index)} at "
            + (
                category.labels[category.find_level(self.anchor)]
                if category
                else f"{self.anchor[index]:.5g}"
            )
            for index, category in fixed[:_MAX_DESCRIBED_INPUTS]
        )

    def set_category(self, category: Category, level: int) -> None:
        self.anchor[category.inputs] = category.levels[level]

    def compute_distances(self, x: np.ndarray) -> np.ndarray:
        """Each row's distance from the slice: at most 1 if it is near and its categories match."""
        fixed_inputs = self.fixed_inputs
        offsets = (x[:, fixed_inputs] - self.anchor[fixed_inputs]) / self._std[fixed_inputs]
        is_number = self._is_number[fixed_inputs]
        squares = (offsets[:, is_number] ** 2).sum(axis=1) / max(is_number.sum(), 1)
        return np.sqrt(squares) / _NEAR_DISTANCE + 2 * (offsets[:, ~is_number] != 0).sum(axis=1)

    @property
    def bounds(self) -> np.ndarray:
        """The plot's minimum and maximum corners, with shape (2, 2)."""
        x_range, y_range = (self.ranges[axis] for axis in self.axes)
        return np.array(
            [x_range, padded_range(self._style.levels, 0.2) if self.is_curve else y_range]
        ).T

    def set_axis(self, axis: int, index: int) -> None:
        """Selecting the other axis's input swaps the axes."""
        if index == self.axes[1 - axis]:
            self.axes.reverse()
        self.axes[axis] = index

    def get_inputs_at(self, positions: np.ndarray) -> np.ndarray:
        """Returns the input rows at `positions` in plot coordinates."""
        x = np.tile(self.anchor, (len(positions), 1))
        free_count = 1 if self.is_curve else 2
        x[:, self.axes[:free_count]] = positions[:, :free_count]
        return x

    def select_nearest_rows(self, rows: Rows, added_count: int = 0) -> np.ndarray:
        """Indices of the rows to draw: those nearest the slice, and the last `added_count`."""
        count = len(rows.x) - added_count
        index = np.arange(0, count, count // _MAX_SAMPLED_ROWS + 1)
        if len(index) > _MAX_POINTS:
            offsets = (rows.x[index] - self.anchor) / self._std
            # Ties are broken by a hash of the row, so that editing one point affects no other.
            hashes = (offsets @ np.sqrt(np.arange(len(self.anchor)) + 2.0) * 1e5) % 1
            order = np.lexsort([hashes, self.compute_distances(rows.x[index])])
            index = index[order[:_MAX_POINTS]]
        return np.concatenate([index, np.arange(count, len(rows.x))])


def _compute_anchor(x: np.ndarray, categorical: list[int]) -> np.ndarray:
    """The mean of the rows with the most frequent combination of the `categorical` inputs."""
    if categorical:
        hashes = x[:, categorical] @ np.random.default_rng(0).uniform(1, 2, len(categorical))
        unique_hashes, counts = np.unique(hashes.round(9), return_counts=True)
        x = x[hashes.round(9) == unique_hashes[counts.argmax()]]
    return x.mean(axis=0, dtype=np.float64)


def _equalize_ranges(*ranges: Range) -> list[Range]:
    """Gives ranges within a factor of 2 the same length, so that circles appear round."""
    lengths = [high - low for low, high in ranges]
    if max(lengths) > 2 * min(lengths):
        return list(ranges)
    return [
        ((sum(bounds) - max(lengths)) / 2, (sum(bounds) + max(lengths)) / 2) for bounds in ranges
    ]


def _select_axes(x: np.ndarray, y: np.ndarray) -> list[int]:
    """The two inputs most correlated with the targets, preferring those with many values."""
    is_coarse = np.array([len(np.unique(column)) < 6 for column in x[:1000].T])
    x, y = (
        (array - array.mean(axis=0)) / (array.std(axis=0) + 1e-30) for array in (x * 1.0, y * 1.0)
    )
    chosen: list[int] = []
    for _ in range(2):
        correlations = x.T @ y / len(x)
        scores = (correlations**2).mean(axis=1) - is_coarse
        scores[chosen] = -np.inf
        chosen.append(int(scores.argmax()))
        y = y - np.outer(x[:, chosen[-1]], correlations[chosen[-1]])  # the regression residual
    return chosen
