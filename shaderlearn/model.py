"""`Sequential`, the public model class, and its loaders."""

import math
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import checks, gpu
from .data import labels
from .data.arrays import Argument, parse_argument
from .data.intake import Intake
from .data.textures import Textures
from .export import ModelDescription, export_files, export_source
from .files import write_atomically
from .formats import model_file
from .formulas import losses, optimizers
from .inference.live import LiveFunction
from .inference.textures import predict_texture
from .layers import Layer, Standardize, network, standardize, validate_stack
from .layers.summary import format_summary
from .memory import validate_allocation
from .training import defaults
from .training.calibration import calibrate_to_targets, validate_target_range
from .training.fit import Fit
from .training.history import History
from .training.restarts import select_best_start
from .training.state import SPLIT, TrainingState, create_rng
from .training.stopping import Stopping
from .training.trainer import Trainer

Callback = Callable[["Sequential", History], object]


class Sequential:
    """A stack of layers, trained and run in fragment shaders.

    Args:
        layers: The first data sets the input width.
        loss: A name or a `Loss`. By default the cross-entropy that suits a sigmoid or softmax
            output, or else "mse".
        optimizer: An optimizer, or the name of one. By default Adam, whose rate `fit` may choose.
        seed: Determines the initial weights, shuffling and dropout. By default a random one.
        context: Your own `moderngl.Context`. By default a headless one, opened on first use.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        loss: losses.LossLike | None = None,
        optimizer: optimizers.Optimizer | str | None = None,
        *,
        seed: int | None = None,
        context: gpu.Context | None = None,
    ) -> None:
        self._layers = validate_stack(layers)
        self._loss = losses.resolve_loss(loss, self._layers[-1])
        self._optimizer = optimizers.resolve_optimizer("adam" if optimizer is None else optimizer)
        self._is_optimizer_given = optimizer is not None
        self._seed = (
            secrets.randbits(32)
            if seed is None
            else checks.validate_integer("seed", seed, minimum=0)
        )
        if context is not None:
            gpu.get_device(context)  # now, while it is the current context
        self._context = context
        #: Anything that JSON can hold, saved with the model.
        self.metadata: dict[str, Any] = {}
        self._state: TrainingState | None = None

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._layers

    @property
    def loss(self) -> losses.LossLike:
        return self._loss.argument

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def optimizer(self) -> optimizers.Optimizer:
        """Assigning one of the same type preserves its state, and compiles nothing."""
        return self._state.optimizer if self._state else self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: optimizers.Optimizer | str) -> None:
        optimizer = optimizers.resolve_optimizer(optimizer)
        if self._state:
            self._state.set_optimizer(optimizer)
        else:
            self._optimizer = optimizer
        self._is_optimizer_given = True

    @property
    def classes(self) -> labels.Classes | None:
        """The first training labels in the outputs' order, unless they were indices."""
        return self.intake.classes

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The (mean, std) that `Standardize` has measured or been assigned, or else None."""
        fixed = self._state.fixed if self._state else {}
        return (fixed["mean"].copy(), fixed["spread"].copy()) if "mean" in fixed else None

    @scaling.setter
    def scaling(self, scaling: tuple[Any, Any]) -> None:
        if not isinstance(self._layers[0], Standardize):
            raise ValueError("scaling needs a model that begins with sl.Standardize()")
        if not isinstance(scaling, tuple | list) or len(scaling) != 2:
            raise TypeError(f"scaling must be (mean, std), not {scaling!r}")
        mean, std = map(parse_argument, ("mean", "std"), scaling, strict=False)
        if not mean.values.shape == std.values.shape == (len(mean.values), 1):
            raise ValueError("mean and std must each have one number for each input")
        std.require(lambda values: values > 1e-38, "std must be above 0")
        state = self.build(len(mean.values)).state
        columns = (argument.values[:, 0].astype(np.float64) for argument in (mean, std))
        state.fixed = {**state.fixed, **standardize.create_scaling_tensors(*columns)}

    def fit(
        self,
        X: Any,
        y: Any,
        epochs: int | None = None,
        batch_size: int | None = 32,
        shuffle: bool = True,
        *,
        sample_weight: Any = None,
        validation_data: tuple[Any, ...] | None = None,
        validation_split: float = 0.0,
        callbacks: Sequence[Callback] = (),
        restarts: int = 1,
        patience: int | None = None,
        target_loss: float | None = None,
        verbose: bool | None = None,
    ) -> History:
        """Continues training from the current weights and optimizer state.

        Args:
            X: Shape (rows, inputs) or (images, height, width, channels). 1-D is one input.
            y: Shape (rows, outputs); a 1-D y is one output, or class indices for softmax.
            epochs: By default 100. But if the model was given no optimizer either, it chooses the
                rate, adapts to the targets' scale, and trains until the loss stops falling.
            batch_size: Rows per step; None for all of them.
            sample_weight: One weight per row. Only their ratios matter.
            validation_data: (X, y) or (X, y, sample_weight), measured after each epoch.
            validation_split: Or a fraction of the rows to hold out, chosen at random.
            callbacks: Each is called as `callback(model, history)` after every epoch, and stops
                the run by returning True.
            restarts: Tries this many initializations, including the current weights, each with a
                fresh optimizer. It keeps the lowest validation loss, or else training loss.
            patience: Stops after this many epochs without a lower validation loss, and restores
                the best weights.
            target_loss: Stops after the first epoch whose loss is below this.
            verbose: Whether to show a progress bar. By default long fits do, on a terminal.
        """
        stopping = Stopping(
            defaults.DEFAULT_EPOCHS if epochs is None else epochs, patience, target_loss
        )
        restarts = checks.validate_integer("restarts", restarts)
        batch_size, shuffle = _validate_batching(batch_size, shuffle)
        if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
            raise TypeError("callbacks must be a list of functions of (model, history)")

        examples = self.intake.parse_training_examples(X, y, sample_weight)
        is_untouched = self._state is None or self._state.is_untouched
        if is_untouched and self._loss.is_classification and examples.has_one_label():
            raise ValueError(
                "every label in y is the same: a classifier needs at least two classes"
            )
        examples, validation_examples = self.intake.split_validation(
            examples, validation_data, validation_split, create_rng(self._seed, SPLIT)
        )
        if patience and not validation_examples:
            raise ValueError("patience needs validation_data or validation_split")
        uses_defaults = epochs is None and not self._is_optimizer_given
        if uses_defaults:
            built = self.intake.get_network(examples.layout.input_shape)
            validate_target_range(built, examples)

        state = self.build(examples.layout.input_shape).state
        state.adapt(examples)
        # The data will not grow, so the shaders can be specialized to this batch size.
        batch_size = min(batch_size or len(examples), len(examples))
        shuffle &= batch_size < len(examples)
        calibration = calibrate_to_targets(state, examples, is_untouched) if uses_defaults else None
        trainer = Trainer(
            state,
            examples,
            batch_size,
            shuffle,
            has_parallel_restarts=restarts > 1,
            own_optimizer=defaults.create_initial_optimizer(calibration) if calibration else None,
        )
        validation = state.create_dataset(validation_examples) if validation_examples else None
        scheduler = None
        if calibration:
            is_monitored = bool(validation or callbacks)
            scheduler = defaults.PlateauScheduler(state, trainer, calibration, is_monitored)
            stopping = replace(stopping, epochs=scheduler.max_epochs)
        before = state.sync()
        if restarts > 1:
            state.restart(
                select_best_start(state, trainer, restarts, stopping, validation, verbose)
            )
        after_epoch = partial(self._run_callbacks, callbacks) if callbacks else None
        return Fit(state, trainer, stopping, validation, after_epoch, before, scheduler).run(
            verbose
        )

    def trainer(
        self,
        X: Any,
        y: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        *,
        sample_weight: Any = None,
    ) -> Trainer:
        """Uploads the data, and returns the loop that trains on it step by step.

        With `context=`, X, y and the weights may be textures: each texel is a row, and its
        channels the columns. The channels of a list of textures are joined in order.
        """
        batching = _validate_batching(batch_size, shuffle)
        examples = self.intake.parse_arrays_or_textures(X, y, sample_weight)
        state = self.build(examples.layout.input_shape).state
        state.adapt(examples)
        return Trainer(state, examples, *batching)

    def build(self, inputs: int | tuple[int, ...]) -> Sequential:
        """Initializes the weights, as the first data would.

        `inputs` is the number of columns or channels, or images' (height, width, channels).
        """
        if self._state and inputs == self._state.network.inputs:
            return self
        shape = network.resolve_input_shape(self._layers, inputs)
        if self._state and shape[-1] != self.intake.inputs:
            raise ValueError(
                f"the model already takes {self.intake.inputs} inputs, not {shape[-1]}"
            )
        built = self.intake.get_network(shape)
        self._state = self._state or TrainingState(
            built, self._optimizer, self._seed, self._context
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The outputs, as float32: (rows, outputs), or (images, height, width, channels)."""
        x = self.intake.parse_features(X).values
        shape = len(x), *self.intake.get_network(x.shape[1:]).output_shape
        if len(x) == 0:
            return np.empty(shape, np.float32)
        validate_allocation(
            4 * math.prod(shape),
            f"the prediction, of shape {shape},",
            "Predict fewer rows per call",
        )
        outputs = self.build(x.shape[1:]).state.predict(x)
        Argument("the prediction", outputs).require(
            np.isfinite, "that row of X overflows the network"
        )
        return outputs

    def predict_classes(self, X: Any) -> np.ndarray:
        """Each row's class, as the training labels had it. Separate outputs each give 0 or 1."""
        self._require_classifier("predict_classes")
        threshold = 0.5 if self._loss.takes_logits else 0.0
        return labels.decode_labels(
            self.predict(X), self._loss.is_categorical, threshold, self.classes
        )

    def predict_texture(self, X: Textures, out: Textures) -> None:
        """Writes the outputs for each texel of X to the same texel of `out`, on the GPU.

        Each may be a list of textures, whose channels are joined in order.
        """
        x = self.intake.parse_channels(X)
        predict_texture(self.build(x.count).state, x, out)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean loss, without dropout or penalties."""
        return self._compute_score(X, y, sample_weight)[0]

    def accuracy(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of rows, or of independent outputs, whose class is predicted correctly."""
        self._require_classifier("accuracy")
        return min(self._compute_score(X, y, sample_weight)[1], 1.0)

    def get_weights(self) -> list[np.ndarray]:
        """[W0 (inputs, units), b0, W1, b1, ...], after the Fourier frequencies if there are any."""
        return self.state.get_weights()

    def set_weights(self, arrays: Sequence[Any]) -> None:
        """Takes what `get_weights` gives. The optimizer keeps its state."""
        given = [
            parse_argument(f"arrays[{index}]", array, 4).values
            for index, array in enumerate(arrays)
        ]
        shapes = [array.shape for array in given]
        first = self._layers[isinstance(self._layers[0], Standardize)]
        built = self.intake.network or self.intake.get_network(
            network.resolve_input_shape(self._layers, first.infer_input_width(shapes))
        )
        expected = [tensor.shape for tensor in built.weights]
        if (actual := [np.shape(array) for array in arrays]) != expected:
            raise ValueError(f"arrays must have the shapes {expected}, not {actual}")
        self.build(built.input_shape).state.set_weights(
            list(map(np.reshape, given, expected, strict=False))
        )

    def live_function(self, name: str = "predict") -> LiveFunction:
        """GLSL with which your own shader calls this model, for a model made with `context=`."""
        if self.state.context is None:
            raise ValueError(
                "live_function needs a model made with context=, to share its textures"
            )
        return LiveFunction(self.state, name)

    def describe(self) -> ModelDescription:
        """The current state of the built model, as the exports read it."""
        state = self.state
        state.pack_constants()  # Raises if Standardize has no scaling yet.
        return ModelDescription(
            network=state.network,
            weights=state.network.unpack(state.sync().arrays[0]),
            fixed_tensors=state.fixed,
            input_origin=state.origin,
            metadata=self.metadata,
            input_names=state.columns.names,
            target_names=state.columns.target_names,
            classes=state.columns.classes,
            input_range=state.columns.extent,
            optimizer=state.optimizer,
            batch_seed=state.batch_seed,
            predict=self.predict,
        )

    def export(self, target: str, name: str = "predict", *, view: str | None = None) -> str:
        """The model as source text for a host such as "glsl" or "shadertoy": see docs/export.md."""
        return export_source(self.describe(), target, name, view=view)

    def export_files(
        self, target: str, name: str = "predict", stem: str = "model", *, view: str | None = None
    ) -> dict[str, bytes]:
        """The shader, then the PNG file of any `Grid`, by file names that begin with `stem`."""
        return export_files(self.describe(), target, name, stem, view=view)

    def summary(self) -> None:
        """Prints the layers with their widths and numbers of parameters."""
        print(format_summary(self._layers, self._loss, self.optimizer, self.intake.network))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one safetensors file, from which `sl.load` resumes exactly. It is atomic."""
        write_atomically(path, self.__getstate__())

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Writes the model, including its scaling, as ONNX: see docs/onnx.md."""
        write_atomically(path, *export_files(self.describe(), "onnx").values())

    @property
    def intake(self) -> Intake:
        """Validates data for this model. For use inside the library."""
        if self._state:
            return self._state.intake
        return Intake(self._layers, self._loss, self._context)

    @property
    def state(self) -> TrainingState:
        """The built model's weights and optimizer state. For use inside the library."""
        if self._state is None:
            raise ValueError(
                "the model has no weights until it knows its input width: "
                "call fit, predict, build or set_weights first"
            )
        return self._state

    def __getstate__(self) -> bytes:
        settings = model_file.Settings(
            self._layers,
            self.loss,
            self.optimizer,
            self._seed,
            self.metadata,
            self._is_optimizer_given,
        )
        return model_file.encode_model(settings, self._state)

    def __setstate__(self, content: bytes, context: gpu.Context | None = None) -> None:
        saved, state = model_file.decode_model(content, context)
        optimizer = saved.optimizer if saved.is_optimizer_given else None
        Sequential.__init__(
            self, saved.layers, saved.loss, optimizer, seed=saved.seed, context=context
        )
        self._state, self.metadata = state, saved.metadata

    def __repr__(self) -> str:
        return f"Sequential({list(self._layers)}, loss={self.loss!r}, optimizer={self.optimizer})"

    def _repr_html_(self) -> str | None:
        try:
            return format_summary(
                self._layers, self._loss, self.optimizer, self.intake.network, True
            )
        except ValueError:  # it has no shapes until it is built, so the plain repr is shown
            return None

    def _compute_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
        examples = self.intake.parse_examples(X, y, sample_weight)
        state = self.build(examples.layout.input_shape).state
        return state.score(state.create_dataset(examples))

    def _require_classifier(self, method_name: str) -> None:
        if not self._loss.is_classification:
            raise ValueError(f"{method_name} needs a cross-entropy or hinge loss, not {self.loss}")

    def _run_callbacks(self, callbacks: Sequence[Callback], history: History) -> bool:
        results = [callback(self, history) for callback in callbacks]
        return any(result is True or result is np.True_ for result in results)


def load(path: str | os.PathLike[str], *, context: gpu.Context | None = None) -> Sequential:
    """Opens a file from `Sequential.save`, or an .onnx file. None of its code runs but GLSL."""
    if model_file.is_onnx(path):
        return from_onnx(path, context=context)
    model = Sequential.__new__(Sequential)
    with model_file.read_content(path) as content:
        model.__setstate__(content, context)
    return model


def from_onnx(
    path: str | os.PathLike[str],
    loss: losses.LossLike | None = None,
    optimizer: optimizers.Optimizer | str | None = None,
    *,
    seed: int | None = None,
    context: gpu.Context | None = None,
) -> Sequential:
    """The network in an ONNX file, with images as (height, width, channels): see docs/onnx.md.

    The other arguments are those of `Sequential`, for training on.
    """
    from .formats import onnx

    with model_file.add_path_to_errors(path):
        imported = onnx.read_model(path)
    names, target_names, classes, is_hinge = imported.labels
    loss = "hinge" if loss is None and is_hinge else loss
    model = Sequential(imported.layers, loss, optimizer, seed=seed, context=context)
    with model_file.add_path_to_errors(path):
        model.build(imported.inputs).set_weights(imported.weights)
        if imported.scaling:
            model.scaling = imported.scaling
    model.state.columns = replace(
        model.state.columns, names=names, target_names=target_names, classes=classes
    )
    model.metadata = imported.metadata
    return model


def _validate_batching(batch_size: object, shuffle: object) -> tuple[int | None, bool]:
    size = None if batch_size is None else checks.validate_integer("batch_size", batch_size)
    return size, checks.validate_bool("shuffle", shuffle)
