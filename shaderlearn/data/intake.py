"""Validates data against a model's inputs and outputs, without modifying the model."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import checks, gpu
from ..formulas.losses import Criterion
from ..layers.layer import Layer, Shape
from ..layers.network import Network, build_network, has_image_layers
from ..layers.standardize import Standardize
from . import textures
from .arrays import Argument, parse_argument
from .examples import Examples, RowLayout
from .labels import Classes, encode_labels
from .textures import Channels, TextureExamples


@dataclass(frozen=True)
class Intake:
    layers: tuple[Layer, ...]
    loss: Criterion
    context: gpu.Context | None = None
    #: These are None until the first data determines them.
    network: Network | None = None
    names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    classes: Classes | None = None
    #: The (mean, std) of `Standardize`.
    scaling: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def inputs(self) -> int | None:
        return self.network.inputs if self.network else None

    def get_network(self, shape: Shape) -> Network:
        return (
            self.network.with_input_shape(shape)
            if self.network
            else build_network(self.layers, self.loss, shape)
        )

    def parse_features(self, X: Any, name: str = "X") -> Argument:
        if textures.contains_textures(X):
            raise TypeError(
                f"{name} must be an array here: trainer and predict_texture take textures"
            )
        if self.network.takes_images if self.network else has_image_layers(self.layers):
            return self._parse_images(X, name)
        x = parse_argument(name, X)
        rows, columns = x.values.shape
        if rows == 0 and np.ndim(X) == 1:
            return Argument(name, np.empty((0, self.inputs or 1)))
        if columns == 0:
            raise ValueError(f"{name} has no columns")
        if self.inputs is not None and columns != self.inputs:
            hint = "; write a single row as [row]" if np.ndim(X) == 1 else ""
            raise ValueError(
                f"{name} has {columns} columns, but the model takes {self.inputs}{hint}"
            )
        return x.reorder_columns(self.names)

    def _parse_images(self, X: Any, name: str) -> Argument:
        x = parse_argument(name, X, max_axes=4)
        if x.values.ndim != 4 or 0 in x.values.shape[1:]:
            raise ValueError(
                f"{name} must have shape (images, height, width, channels), not {np.shape(X)}: "
                f"write one image as {name}[None], and grey ones as {name}[..., None]"
            )
        if self.inputs not in (None, x.values.shape[-1]):
            raise ValueError(
                f"{name} has {x.values.shape[-1]} channels, but the model takes {self.inputs}"
            )
        return x

    def parse_examples(
        self, X: Any, y: Any, sample_weight: Any = None, prefix: str = ""
    ) -> Examples:
        x = self.parse_features(X, f"{prefix}X")
        if len(x.values) == 0:
            raise ValueError(f"{x.name} has no rows")
        network = self.get_network(x.values.shape[1:])
        classes = None
        if self.loss.is_categorical or (self.loss.is_classification and network.outputs == 1):
            y, classes = encode_labels(f"{prefix}y", y, self.classes, max(2, network.outputs))
        labels = _parse_aligned(x, f"{prefix}y", y, 1 + len(network.output_shape))
        if labels.values.ndim == 3:  # one channel, or class indices
            labels = Argument(labels.name, labels.values[..., None])
        layout = self._create_layout(network, labels.values.shape[1:], labels.name)
        # A single column needs no reordering.
        labels = labels.reorder_columns(self.target_names) if layout.targets > 1 else labels
        _validate_labels(labels, self.loss, network.outputs)
        names = x.columns, labels.columns if layout.targets > 1 else None, classes
        return Examples(
            layout, x.values, labels.values, _parse_weights(x, sample_weight), None, *names
        )

    def parse_training_examples(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        """Also rejects inputs that a `Grid` would clamp, since training could not separate them."""
        examples = self.parse_examples(X, y, sample_weight)
        is_standardized = isinstance(self.layers[0], Standardize)
        layer = self.layers[is_standardized]
        if layer.input_range is None or (is_standardized and self.scaling is None):
            return examples
        low, high = layer.input_range
        origin, width = self.scaling or (0.0, 1.0)
        name = type(layer).__name__
        Argument("X", examples.x, examples.names).require(
            lambda x: (x >= origin + low * width) & (x <= origin + high * width),
            f"{name} would clamp it, as it is outside the range that Standardize has measured. "
            "Set model.scaling = (lowest, width) to cover all the data before the first training"
            if is_standardized
            else f"{name} takes inputs from 0 to 1. Put sl.Standardize() before it, which maps "
            "each column's range to that",
            examples.weight,
        )
        return examples

    def split_validation(
        self, examples: Examples, given: object, fraction: float, rng: np.random.Generator
    ) -> tuple[Examples, Examples | None]:
        """The training and validation rows, from `validation_data` or `validation_split`."""
        if not checks.validate_fraction("validation_split", fraction):
            return examples, self.parse_validation_data(examples, given)
        if given is not None:
            raise ValueError("give validation_data or validation_split, not both")
        return examples.split(fraction, rng)

    def parse_validation_data(self, training: Examples, given: object) -> Examples | None:
        if given is None:
            return None
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise TypeError("validation_data must be (X, y) or (X, y, sample_weight)")
        X, y, weight = (*given, None)[:3]
        return self.with_training_data(training).parse_examples(X, y, weight, "validation_data ")

    def with_training_data(self, training: Examples) -> Intake:
        """The intake of the model after it has trained on `training`."""
        return replace(
            self,
            network=self.network or self.get_network(training.layout.input_shape),
            names=self.names or training.names,
            target_names=self.target_names or training.target_names,
            classes=self.classes or training.classes,
        )

    def parse_channels(self, X: object) -> Channels:
        """Once the input width is known, extra channels such as alpha are ignored."""
        x = textures.parse_channels("X", X, self.context)
        if self.inputs is not None and x.count < self.inputs:
            raise ValueError(f"X has {x.count} channels, but the model takes {self.inputs}")
        return x.take_first(self.inputs or x.count)

    def parse_arrays_or_textures(
        self, X: Any, y: Any, sample_weight: Any
    ) -> Examples | TextureExamples:
        if not any(map(textures.contains_textures, (X, y, sample_weight))):
            return self.parse_training_examples(X, y, sample_weight)
        if has_image_layers(self.layers):
            raise ValueError("a model that takes images trains on arrays, not on textures")
        x, labels, weight = (
            self.parse_channels(X),
            textures.parse_channels("y", y, self.context),
            None,
        )
        if sample_weight is not None:
            weight = textures.parse_channels("sample_weight", sample_weight, self.context)
            if weight.count > 1:
                raise ValueError(
                    f"sample_weight has {weight.count} channels: name one, as in (texture, 'a')"
                )
        given = [channels for channels in (x, labels, weight) if channels]
        textures.require_same_size(*given)
        textures.validate_texture_count(gpu.MAX_SAMPLERS, *given)
        network = self.get_network((x.count,))
        labels = labels.take_first(network.outputs)
        layout = self._create_layout(network, (labels.count,), "y")
        layout = replace(layout, has_gpu_weights=weight is not None)
        return TextureExamples(layout, x, labels, weight, network.outputs)

    def _create_layout(self, network: Network, labels: Shape, name: str) -> RowLayout:
        *pixels, outputs = network.output_shape
        has_indices = self.loss.is_categorical and labels == (*pixels, 1)
        if labels != network.output_shape and not has_indices:
            raise ValueError(
                f"{name} has images of shape {labels}, but the model gives {network.output_shape}"
                if pixels
                else f"{name} has {labels[-1]} columns, but the last layer has {outputs} units"
            )
        sizes = {"image_size": network.input_shape[:-1], "label_pixels": math.prod(pixels)}
        targets = 0 if has_indices else outputs
        return RowLayout(network.inputs, targets, self.loss.is_categorical, **sizes)  # type: ignore[arg-type]


def _parse_aligned(x: Argument, name: str, given: Any, max_axes: int = 2) -> Argument:
    argument = parse_argument(name, given, max_axes)
    if len(argument.values) != len(x.values):
        raise ValueError(
            f"{x.name} has {len(x.values)} rows, but {name} has {len(argument.values)}"
        )
    return argument


def _validate_labels(labels: Argument, loss: Criterion, outputs: int) -> None:
    if loss.is_categorical and labels.values.shape[-1] == 1:
        labels.require(
            lambda y: (y >= 0) & (y < outputs) & (y % 1 == 0),
            f"{loss.name} takes class indices from 0 to {outputs - 1}, or one-hot rows",
        )
    elif loss.takes_logits:
        labels.require(lambda y: (y >= 0) & (y <= 1), f"{loss.name} takes labels from 0 to 1")
        if loss.is_categorical:
            labels.require(
                lambda y: abs(y.sum(axis=-1, keepdims=True, dtype=np.float64) - 1) < 1e-3,
                f"{loss.name} takes rows that sum to 1, and this one does not",
            )
    elif loss.name == "hinge":
        labels.require(lambda y: np.isin(y, (-1, 0, 1)), "hinge takes labels 1, and 0 or -1")
    elif loss.name == "poisson":
        labels.require(lambda y: y >= 0, "poisson takes counts, which are not negative")


def _parse_weights(x: Argument, sample_weight: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    argument = _parse_aligned(x, "sample_weight", sample_weight)
    if argument.values.shape[1] != 1:
        raise ValueError(f"sample_weight must have one value a row, not {argument.values.shape[1]}")
    argument.require(lambda weight: weight >= 0, "weights cannot be negative")
    if not 1e-30 < float(argument.values.max()) < 1e30:
        raise ValueError("sample_weight is zero for every row, or beyond the range 1e-30 to 1e30")
    return argument.values[:, 0]
