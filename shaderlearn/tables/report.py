"""A table model's held-out score, and the importance of its columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..io.tables.spelling import format_list, quote_text
from ..model import Sequential
from .columns import CategoryColumn
from .prepared import Prepared

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_SHOWN_CLASS_COUNT, _MAX_SHOWN_COLUMN_COUNT = 12, 8
_MAX_PERMUTED_ROW_COUNT, _MAX_PERMUTED_VALUE_COUNT, _MAX_PERMUTED_COLUMN_COUNT = 2000, 1_000_000, 60
_MAX_PLOTTED_ROW_COUNT = 2000
_MIN_IMPORTANCE = 0.002  # In accuracy or R2.
# An error below this fraction of the baseline's suggests target leakage.
_LEAKAGE_ERROR_FRACTION = 0.01
_MIN_LEAKAGE_ROW_COUNT, _SIGNIFICANT_ROW_COUNT = 10, 200


@dataclass(frozen=True)
class Report:
    """Evaluates a model of the table's X and y, before `table.attach`."""

    model: Sequential
    table: Prepared

    def lines(self) -> list[str]:
        prefix = "Held-out" if self.table.held_out else "Too few rows to hold any out. Training"
        describe = self._describe_classes if self.table.class_names else self._describe_regression
        first, *rest = describe()
        return [f"{prefix} {first}", *rest, self._describe_importance(), *self._describe_leakage()]

    def render_image(self) -> Image:
        from .. import plots

        table, targets = self.table, self._rows[1]
        title = f"{'Held-out' if table.held_out else 'Training'} rows: {table.target}"
        if table.class_names:
            error_counts = self.confusion.sum(axis=1) - self.confusion.diagonal()
            shown = np.sort(np.argsort(-error_counts, kind="stable")[:_MAX_SHOWN_CLASS_COUNT])
            names = [table.class_names[index] for index in shown]
            counts, totals = self.confusion[np.ix_(shown, shown)], self.confusion[shown].sum(axis=1)
            left = plots.confusion_chart(title, names, counts, totals)
        else:
            pairs = np.stack([targets, self._predictions])[:, :_MAX_PLOTTED_ROW_COUNT]
            origin = table.schema.origin
            label = f"true value{f' minus {origin:.15g}' if origin else ''}"
            targets, predictions = pairs * table.target_std + (table.target_mean - origin)
            left = plots.agreement_chart(title, targets, predictions, label)
        bars = dict(list(self.importance.items())[:_MAX_SHOWN_CLASS_COUNT])
        return plots.side_by_side(left, plots.bar_chart(f"Columns: {self._importance_name}", bars))

    @cached_property
    def score(self) -> float:
        """Accuracy or R2."""
        targets = self._rows[1]
        error = self._compute_error(self._predictions, targets)
        return 1 - error / (1 if self.table.class_names else float(targets.var()) or np.nan)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Row counts, indexed by true class and predicted class."""
        class_count = len(self.table.class_names)
        pairs = self._rows[1].astype(np.int64) * class_count + self._predictions
        return np.bincount(pairs, minlength=class_count**2).reshape(class_count, class_count)

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each column's permutation importance in accuracy or R2, in descending order."""
        (x, targets), schema, rng = self._rows, self.table.schema, np.random.default_rng(0)
        limit = int(np.clip(_MAX_PERMUTED_VALUE_COUNT // x.shape[1], 100, _MAX_PERMUTED_ROW_COUNT))
        rows = np.arange(limit if len(x) > limit else limit // len(x) * len(x)) % len(x)
        x, targets, slices = x[rows], targets[rows], schema.slices
        base_error, importance = self._compute_error(self._predictions[rows], targets), {}
        scale = 1 if self.table.class_names else float(targets.var()) or 1
        for index in _select_correlated_columns(x, self.model.predict(x), slices):
            original = x[:, slices[index]].copy()
            x[:, slices[index]] = rng.permutation(original)
            error = self._compute_error(self._predict_targets(x), targets)
            importance[schema.inputs[index].name] = (error - base_error) / scale
            x[:, slices[index]] = original
        return dict(sorted(importance.items(), key=lambda item: -item[1]))

    @property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.table.held_out or (self.table.X, self.table.y)

    @property
    def _importance_name(self) -> str:
        return f"{'accuracy' if self.table.class_names else 'R2'} lost when shuffled"

    @property
    def _important_columns(self) -> list[str]:
        return [name for name, value in self.importance.items() if value >= _MIN_IMPORTANCE]

    @cached_property
    def _predictions(self) -> np.ndarray:
        return self._predict_targets(self._rows[0])

    @cached_property
    def _baseline(self) -> np.ndarray:
        """The best constant prediction: the majority class, or the mean."""
        return np.array(np.bincount(self.table.y).argmax() if self.table.class_names else 0.0)

    def _predict_targets(self, x: np.ndarray) -> np.ndarray:
        outputs = self.model.predict(x)
        return outputs.argmax(axis=1) if self.table.class_names else outputs[:, 0].astype(float)

    def _compute_error(self, predictions: np.ndarray, targets: np.ndarray) -> float:
        """Returns the error rate, or the mean squared error."""
        is_classifier = bool(self.table.class_names)
        return float(
            np.mean(predictions != targets if is_classifier else (predictions - targets) ** 2)
        )

    def _describe_classes(self) -> list[str]:
        """With too many classes for a matrix, each shows only its most frequent error."""
        names = self.table.class_names
        baseline_accuracy = 1 - self._compute_error(self._baseline, self._rows[1])
        baseline = f"always {quote_text(names[self._baseline])}: {baseline_accuracy:.1%}"
        lines = [f"accuracy: {self.score:.1%} (baseline, {baseline})"]
        is_matrix = len(names) <= _MAX_SHOWN_CLASS_COUNT
        if is_matrix:
            grid = [["true \\ predicted", *(quote_text(name, 12) for name in names), "recall"]]
        else:
            grid = [["true", "most often predicted as", "recall"]]
        for index, (name, counts) in enumerate(zip(names, self.confusion, strict=True)):
            total, errors = counts.sum(), counts * (np.arange(len(names)) != index)
            top_error = f"{quote_text(names[errors.argmax()])} ({errors.max():,})"
            cells = (
                [f"{count:,}" for count in counts]
                if is_matrix
                else [top_error * bool(errors.any())]
            )
            recall = f"{counts[index] / total:.1%} of {total:,}" if total else "no rows"
            grid.append([quote_text(name), *cells, recall])
        name_width, *widths = (max(map(len, column)) + 2 for column in zip(*grid, strict=True))
        for name, *cells in grid:
            aligned_cells = map(str.rjust, cells, widths, strict=True)
            lines.append(f"  {name:{name_width - 2}}{''.join(aligned_cells)}")
        return lines

    def _describe_regression(self) -> list[str]:
        targets, scale = self._rows[1], self.table.target_std
        rmse, baseline_rmse = (
            _format_number(self._compute_error(predictions, targets) ** 0.5 * scale)
            for predictions in (self._predictions, self._baseline)
        )
        unit = getattr(self.table.schema.target, "unit", "")
        median, percentile_90 = (
            f"{_format_number(error * scale)} {unit}".strip()
            for error in np.quantile(np.abs(self._predictions - targets), [0.5, 0.9])
        )
        r2 = "" if np.isnan(self.score) else f", R2 {self.score:.3f}"
        return [
            f"RMSE: {rmse}{r2} (baseline, always the mean: RMSE {baseline_rmse})",
            f"Typical error: half the predictions are within {median} of the true value, "
            f"and 90% within {percentile_90}",
        ]

    def _describe_importance(self) -> str:
        format_spec = ".1%" if self.table.class_names else ".3f"
        entries = ", ".join(
            f"{quote_text(name)} {self.importance[name]:{format_spec}}"
            for name in self._important_columns[:_MAX_SHOWN_COLUMN_COUNT]
        )
        return f"Columns that mattered ({self._importance_name}): {entries or 'none by itself'}"

    def _describe_leakage(self) -> list[str]:
        """A small table can be easy, so there one column alone must do as well as the model."""
        targets = self._rows[1]
        max_error = _LEAKAGE_ERROR_FRACTION * self._compute_error(self._baseline, targets)
        if not self.table.held_out or self._compute_error(self._predictions, targets) >= max_error:
            return []
        names = self._important_columns[:3]
        sufficient_names = [
            name
            for name in names
            if self._compute_error(self._predict_from_column(name), targets) < 2 * max_error
        ]
        is_exact = not self.table.class_names and self.score > 0.999
        if sufficient_names and len(targets) >= _MIN_LEAKAGE_ROW_COUNT:
            finding = f"{quote_text(sufficient_names[0])} probably leaks the target"
        elif names and len(targets) >= (
            _MIN_LEAKAGE_ROW_COUNT if is_exact else _SIGNIFICANT_ROW_COUNT
        ):
            finding = f"{format_list(names)} may leak the target"
        else:
            return []
        advice = "Use --ignore on any column that is not known when you predict."
        return [f"Nearly perfect: {finding}. {advice}"]

    def _predict_from_column(self, name: str) -> np.ndarray:
        """Returns the nearest-neighbor prediction that uses only the column `name`."""
        schema = self.table.schema
        index = [column.name for column in schema.inputs].index(name)
        inputs = schema.slices[index]
        training_values, query_values = (
            x[:, inputs] @ np.arange(1, inputs.stop - inputs.start + 1, dtype=x.dtype)
            if isinstance(schema.inputs[index], CategoryColumn)
            else x[:, inputs.start]
            for x in (self.table.X, self._rows[0])
        )
        values, rows = np.unique(training_values, return_index=True)
        return self.table.y[rows[np.searchsorted(values[1:] / 2 + values[:-1] / 2, query_values)]]


def _select_correlated_columns(
    x: np.ndarray, outputs: np.ndarray, slices: list[slice]
) -> list[int]:
    """Of very many columns, only those most correlated with the outputs are worth permuting."""
    if len(slices) <= _MAX_PERMUTED_COLUMN_COUNT:
        return list(range(len(slices)))
    centered = x - x.mean(axis=0, dtype=np.float64)
    correlations = np.abs(centered.T @ outputs).max(axis=1) / (centered.std(axis=0) + 1e-30)
    column_correlations = np.maximum.reduceat(correlations, [inputs.start for inputs in slices])
    return np.argsort(-column_correlations)[:_MAX_PERMUTED_COLUMN_COUNT].tolist()


def _format_number(value: float) -> str:
    """Four significant digits, with an exponent only for extreme values."""
    return f"{float(f'{value:.4g}'):.12g}"
