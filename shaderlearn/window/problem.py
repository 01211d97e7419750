"""The displayed data set, and the plot style that suits a model's outputs on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..data.arrays import has_column_names
from ..layers.network import Network, has_image_layers
from ..model import Sequential

_MIN_IMAGE_PIXELS = 256  # a smaller grid is more likely a truth table


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def sample_rows(self, max_count: int) -> Rows:
        """Returns all rows, or a deterministic random sample of `max_count`."""
        if len(self.x) <= max_count:
            return self
        return self.take_rows(
            np.random.default_rng(0).choice(len(self.x), max_count, replace=False)
        )

    def take_rows(self, rows: np.ndarray) -> Rows:
        return Rows(self.x[rows], self.y[rows])

    def concatenate(self, other: Rows) -> Rows:
        return Rows(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Problem:
    """Training and test rows, with their display names."""

    title: str
    train: Rows
    test: Rows | None = None
    input_names: Sequence[str] = ()
    class_names: Sequence[str] = ()
    target_name: str = "y"
    #: The mean and standard deviation with which the targets were standardised.
    target_scaling: tuple[float, float] = 0.0, 1.0
    #: The number of trailing training rows that were added with the mouse.
    added_count: int = 0

    @property
    def added_rows(self) -> Rows:
        """The rows that were added with the mouse."""
        return self.train.take_rows(
            np.arange(len(self.train.x) - self.added_count, len(self.train.x))
        )

    @property
    def test_fraction(self) -> float:
        test_count = len(self.test.x) if self.test else 0
        return test_count / max(len(self.train.x) - self.added_count + test_count, 1)

    def append_rows(self, rows: Rows) -> Problem:
        return replace(
            self, train=self.train.concatenate(rows), added_count=self.added_count + len(rows.x)
        )

    def split_rows(self, test_fraction: float) -> Problem:
        """Requires shuffled rows. Rows added with the mouse stay in the training set."""
        rows = self.train.take_rows(np.arange(len(self.train.x) - self.added_count))
        rows = rows.concatenate(self.test) if self.test else rows
        is_train = np.arange(len(rows.x)) < max(1, round((1 - test_fraction) * len(rows.x)))
        test = None if is_train.all() else rows.take_rows(~is_train)
        return replace(self, train=rows.take_rows(is_train).concatenate(self.added_rows), test=test)

    def unscale_targets(self, y: Any) -> Any:
        return self.target_scaling[0] + self.target_scaling[1] * y

    @classmethod
    def from_data(
        cls, model: Sequential, X: Any, y: Any, validation_data: Any = None, **labels: Any
    ) -> Problem:
        """Validates the data as `fit` does, and builds `model`. Needs no OpenGL context."""
        if has_image_layers(model.layers):
            raise ValueError(
                "the window shows only models that take rows, and this one takes images: "
                "train it with fit, and see its curves with history.plot()"
            )
        examples = model.intake.parse_examples(X, y)
        validation = model.intake.parse_validation_data(examples, validation_data)
        if validation and validation.weight is not None:
            raise ValueError("validation_data must be (X, y): the window takes no sample weights")
        width = model.build(examples.layout.inputs).state.network.inputs
        train, test = (
            subset and Rows(subset.x, np.asarray(subset.y)) for subset in (examples, validation)
        )
        column_names = next(
            filter(has_column_names, (examples.names, model.state.columns.names)), None
        )
        labels["input_names"] = (
            labels.get("input_names") or column_names or [f"x{i}" for i in range(width)]
        )
        if len(labels["input_names"]) != width:
            raise ValueError(
                f"input_names has {len(labels['input_names'])} names for {width} inputs"
            )
        assert train
        problem = cls(train=train, test=test or None, **labels)
        return problem._add_class_names(model.state.network)

    def _add_class_names(self, network: Network) -> Problem:
        count = _count_classes(network, self.train)
        classes = [str(name) for name in self.class_names] or [f"class {i}" for i in range(count)]
        if len(classes) != count:
            raise ValueError(f"class_names has {len(classes)} names for {count} classes")
        return replace(
            self, input_names=[str(name) for name in self.input_names], class_names=classes
        )


@dataclass(frozen=True)
class PlotStyle:
    """Classes are drawn as tinted regions, values on a diverging scale, one input as a curve."""

    type: Literal["classes", "values", "curve", "image"]
    output_count: int
    #: The outputs for the negative and positive class, black and white, or the ends of the scale.
    levels: tuple[float, float]
    #: The minimum and maximum target.
    target_range: tuple[float, float] = 0.0, 1.0
    #: (width, height) if `type` is "image".
    image_size: tuple[int, int] | None = None

    @classmethod
    def from_problem(cls, network: Network, problem: Problem) -> PlotStyle:
        y, outputs = problem.train.y, network.outputs
        if problem.class_names:
            levels = -1.0 if network.loss.name == "hinge" or y.min() < 0 else 0.0, 1.0
            return cls("curve" if network.inputs == 1 else "classes", outputs, levels)
        sets = [rows.y for rows in (problem.train, problem.test) if rows]
        target_range = low, high = float(min(map(np.min, sets))), float(max(map(np.max, sets)))
        if network.inputs == 1:
            return cls("curve", outputs, target_range, target_range)
        if image_size := _infer_image_size(problem.train):
            return cls("image", outputs, (0.0, 1.0), target_range, image_size)
        if low < 0 < high or low == high:  # zero is significant, as in a signed distance
            high = max(-low, high) or 1.0
            low = -high
        return cls("values", outputs, (low, high), target_range)

    def get_classes(self, y: np.ndarray) -> np.ndarray:
        """Returns the class index of each row of labels or outputs."""
        if y.shape[1] > 1:
            return y.argmax(axis=1)
        return (y[:, 0] > np.mean(self.levels) if self.output_count == 1 else y[:, 0]).astype(int)

    def encode_label(self, index: int, column_count: int) -> np.ndarray:
        """Encodes class `index` as a row of `column_count` labels."""
        if column_count > 1:
            return np.take(self.levels, np.arange(column_count) == index)
        return np.array([self.levels[index] if self.output_count == 1 else index])


def _count_classes(network: Network, rows: Rows) -> int:
    """Binary and one-hot labels count as classes under any loss. Returns 0 for regression."""
    if network.loss.is_categorical:
        return network.outputs
    if not network.loss.is_classification and _infer_image_size(rows):
        return 0
    y = rows.y
    is_hard = ((y == 1) | (y == min(y.min(), 0))).all() and y.min() in (-1, 0, 1)
    if network.outputs == 1:
        return 2 if is_hard or network.loss.name == "hinge" else 0
    return network.outputs if is_hard and ((y == 1).sum(axis=1) == 1).all() else 0


def _infer_image_size(rows: Rows) -> tuple[int, int] | None:
    """Rows form an image if two inputs fill a grid, with up to four targets from 0 to 1."""
    x, y = rows
    if x.shape[1] != 2 or y.shape[1] > 4 or y.min() < 0 or y.max() > 1:
        return None
    width, height = (len(np.unique(column)) for column in x.T)
    return (width, height) if width * height == len(x) >= _MIN_IMAGE_PIXELS else None
