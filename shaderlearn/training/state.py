"""The owner of a model's weights, optimizer state and step counters, on the host and on the GPU."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from .. import compiler, gpu
from ..compiler.ops import build_ops
from ..data.examples import Examples
from ..data.intake import Intake
from ..data.labels import Classes
from ..data.textures import TextureExamples
from ..errors import ContextError, DivergedError, ShaderError
from ..formulas.optimizers import Optimizer, OptimizerVariant
from ..inference.evaluator import Evaluator
from ..layers.layer import Shape
from ..layers.network import Arrays, Network
from ..plans import DeviceDataset, Parameters, Plan, Snapshot, StepCounters, Workload, select_plan

# The uses of one seed, each with its own stream of random numbers.
WEIGHTS, FIXED_WEIGHTS, BATCHES, SPLIT = range(4)
_MAX_PLOTTED_INPUTS = 4


def create_rng(seed: int, use: int, stream: int = 0) -> np.random.Generator:
    return np.random.default_rng([use, stream, seed])


@dataclass(frozen=True)
class Columns:
    """Column metadata from the first training data. None means unknown."""

    names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    classes: Classes | None = None
    #: Each input's lowest and highest value, for models with few enough inputs to plot.
    extent: np.ndarray | None = None


class TrainingState:
    """Needs no OpenGL until it trains or predicts.

    The GPU has the newest values. Code that needs them calls `sync`, which may roll back and raise.
    """

    def __init__(
        self, network: Network, optimizer: Optimizer, seed: int, context: gpu.Context | None
    ) -> None:
        self.network, self.optimizer, self.seed, self.context = network, optimizer, seed, context
        self.columns = Columns()
        rng = create_rng(seed, FIXED_WEIGHTS)
        #: The tensors that are not trained, by name. Those that are measured come with the data.
        self.fixed: Mapping[str, np.ndarray] = {
            tensor.name: tensor.initialize(rng, tensor.shape, node.depth == 0).astype(np.float32)
            for node, tensor in network.tensors
            if tensor.initialize and not tensor.is_trained
        }
        #: The weights that a reset restores.
        self.initial = self.sample_weights(0)[0]
        self.is_untouched = True
        self._last_finite = Snapshot.from_weights(self.initial, optimizer.moment_count)
        self._parameters: Parameters | None = None
        self._uploaded_fixed: object = None
        self._evaluator: Evaluator | None = None
        self._plan: Plan | None = None
        self._has_seen_textures = False
        # Each trainer iterates over its own rows, so inactive trainers keep their position.
        self._trainer_counters: weakref.WeakKeyDictionary[object, StepCounters] = (
            weakref.WeakKeyDictionary()
        )
        self._active_trainer: weakref.ref[object] | None = None

    @property
    def device(self) -> gpu.Device:
        return gpu.get_device(self.context)

    @property
    def batch_seed(self) -> int:
        """What the shaders hash to shuffle and to drop out."""
        return int(create_rng(self.seed, BATCHES).integers(2**32))

    @property
    def intake(self) -> Intake:
        network, known = self.network, self.columns
        names = known.names, known.target_names, known.classes
        scaling = (self.fixed["mean"], self.fixed["spread"]) if "mean" in self.fixed else None
        return Intake(network.layers, network.loss, self.context, network, *names, scaling)

    def get_resized_network(self, shape: Shape) -> Network:
        return self.network.with_input_shape(shape)

    @property
    def counters(self) -> StepCounters:
        return (self._parameters or self._last_finite).counters

    @property
    def parameters(self) -> Parameters:
        if self._parameters is None:
            with self.device.make_current():
                self.validate_custom_glsl()
                self._parameters, self._uploaded_fixed = self.upload(self._last_finite), self.fixed
        elif self._uploaded_fixed is not self.fixed:
            with self.device.make_current():
                self._parameters.constants.write(self.pack_constants())
            self._uploaded_fixed = self.fixed
        return self._parameters

    @property
    def evaluator(self) -> Evaluator:
        self._evaluator = self._evaluator or Evaluator(self.device, self.network)
        return self._evaluator

    @property
    def is_measured(self) -> bool:
        return all(
            tensor.initialize or tensor.name in self.fixed for _, tensor in self.network.tensors
        )

    @property
    def origin(self) -> np.ndarray:
        """The offset that exports subtract from inputs too large for float32. Otherwise zero."""
        return self.fixed.get("origin", np.zeros(self.network.inputs))

    def pack_constants(self) -> np.ndarray:
        if not self.is_measured:
            raise ValueError(
                "Standardize has measured nothing yet: first train on arrays, or set "
                "model.scaling, for example to that of the model whose weights these are"
            )
        return self.network.pack_constants(self.fixed)

    def get_plan(
        self,
        work: Workload,
        variant: OptimizerVariant,
        batch: int,
        current_type: type[Plan] | None = None,
    ) -> Plan:
        """The last plan and its scratch buffers are cached, for a sequence of short fits."""
        key, cached = (self.device, work, variant, batch), self._plan
        plan_type = select_plan(*key, current_type)
        if not (
            type(cached) is plan_type
            and (cached.device, cached.workload, cached.optimizer_variant, cached.batch_size) == key
        ):
            self._plan = cached = plan_type(*key)
        return cached

    def sample_weights(self, stream: int, replica_count: int = 1) -> np.ndarray:
        """Seeded starting weights, with shape (replica_count, texels, 4)."""
        rng = create_rng(self.seed, WEIGHTS, stream)
        arrays = [
            tensor.initialize(rng, (replica_count, *tensor.shape), node.depth == 0)
            for node, tensor in self.network.trained
            if tensor.initialize
        ]
        return self.network.pack(arrays, (replica_count,))

    def upload(self, snapshot: Snapshot) -> Parameters:
        return Parameters(
            self.device, self.network, snapshot, self.pack_constants(), self.batch_seed
        )

    def create_dataset(
        self,
        examples: Examples | TextureExamples,
        shuffled_batch: int | None = None,
        spare: DeviceDataset | None = None,
    ) -> DeviceDataset:
        """`spare` is overwritten and returned, if its shape matches `examples`."""
        self._has_seen_textures |= isinstance(examples, TextureExamples)
        with self.device.make_current():
            origin = self.fixed.get("mean")
            if spare and spare.has_same_shape(examples):
                spare.overwrite(examples, origin)
                return spare
            return DeviceDataset(self.device, examples, origin, shuffled_batch)

    def adapt(self, examples: Examples | TextureExamples) -> None:
        """The first training data fixes the columns' names, and whatever layers measure."""
        if isinstance(examples, TextureExamples):
            if not self.is_measured:
                raise ValueError(
                    "Standardize cannot measure textures, which are never read back: "
                    "first make a trainer on a sample of the data as arrays, or set model.scaling"
                )
            return
        if not self.is_measured:
            for node in self.network.nodes:
                self.fixed = {**self.fixed, **node.layer.measure_inputs(examples)}
        known = self.intake.with_training_data(examples)
        self.columns = Columns(known.names, known.target_names, known.classes, self.columns.extent)
        can_plot = self.network.inputs <= _MAX_PLOTTED_INPUTS and not self.network.takes_images
        if self.columns.extent is None and can_plot:
            self.columns = replace(self.columns, extent=examples.extent)
        self.is_untouched = False

    def copy_columns_from(self, other: TrainingState) -> None:
        """Copies the column metadata and the measured tensors of `other`."""
        measured = (tensor.name for _, tensor in self.network.tensors if not tensor.initialize)
        self.fixed = {
            **self.fixed,
            **{name: other.fixed[name] for name in measured if name in other.fixed},
        }
        self.columns = other.columns

    def move_to(self, context: gpu.Context | None) -> None:
        """Trains and predicts in another context from now on. Trainers stay with the old one."""
        self.sync()
        self.context, self._parameters, self._evaluator, self._plan = context, None, None, None

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """A new rate keeps the optimizer's state; a new optimizer type resets it."""
        old, counters = self.optimizer, self.counters
        if (old.formula, old.moment_count) != (optimizer.formula, optimizer.moment_count):
            fresh = Snapshot.from_weights(self.sync().arrays[0], optimizer.moment_count)
            fresh = fresh._replace(counters=counters._replace(step=0, schedule_start=0))
            self._last_finite, self._parameters, self.optimizer = fresh, None, optimizer
            return
        if optimizer.schedule != old.schedule or self.has_schedule_ended:
            self._set_counters(counters._replace(schedule_start=counters.step))
        self.optimizer = optimizer

    @property
    def has_schedule_ended(self) -> bool:
        """Whether the schedule has reached a final learning rate of zero."""
        schedule, counters = self.optimizer.schedule, self.counters
        return bool(
            schedule
            and not schedule.final
            and schedule.has_ended(counters.step - counters.schedule_start)
        )

    def get_weights(self) -> Arrays:
        trained = iter(self.network.unpack(self.sync().arrays[0]))
        tensors = self.network.weights
        return [
            next(trained) if tensor.is_trained else self.fixed[tensor.name].copy()
            for tensor in tensors
        ]

    def set_weights(self, arrays: Sequence[np.ndarray]) -> None:
        """The optimizer keeps its state."""
        with suppress(DivergedError):  # new weights recover from divergence
            self.sync()
        tensors = list(zip(self.network.weights, arrays, strict=True))
        if fixed := {
            tensor.name: array.astype(np.float32)
            for tensor, array in tensors
            if not tensor.is_trained
        }:
            self.fixed = {**self.fixed, **fixed}
        texels = self.network.pack([array for tensor, array in tensors if tensor.is_trained])
        previous, counters = self._last_finite
        self.initial, self.is_untouched = texels, False
        self.restore(Snapshot(np.concatenate([texels[None], previous[1:]]), counters))

    def register_trainer(self, trainer: object) -> None:
        self._trainer_counters[trainer] = self.counters

    def activate_trainer(self, trainer: object, rows: int, batch: int) -> None:
        """Sets the counters to the position of `trainer` in its epoch."""
        counters, last = self.counters, self._active_trainer and self._active_trainer()
        if last is not trainer:
            if last:
                self._trainer_counters[last] = counters
            own = self._trainer_counters.get(trainer, StepCounters())
            resumed = counters._replace(epoch=own.epoch, position=own.position)
            counters = resumed if own.position else counters.align_to_epoch()
        self._set_counters(counters.align_to_batch(rows, batch))
        self._active_trainer = weakref.ref(trainer)

    def begin_epoch(self) -> None:
        self._set_counters(self.counters.align_to_epoch())

    def restart(self, texels: np.ndarray) -> None:
        self._trainer_counters.clear()
        self.restore(Snapshot.from_weights(texels, self.optimizer.moment_count))

    def restore(self, snapshot: Snapshot) -> None:
        if len(snapshot.arrays) != 1 + self.optimizer.moment_count:  # it is from another optimizer
            snapshot = Snapshot.from_weights(snapshot.arrays[0], self.optimizer.moment_count)
        if self._parameters:
            with self.device.make_current():
                self._parameters.write(snapshot)
        self._last_finite = snapshot

    def sync(self, fallback: Snapshot | None = None) -> Snapshot:
        """Reads the newest values back. If any is not finite, restores `fallback` and raises."""
        if self._parameters is None:
            return self._last_finite
        if self._parameters.state.arrays is self._last_finite.arrays:
            self._last_finite = Snapshot(self._last_finite.arrays, self._parameters.counters)
            return self._last_finite
        with self.device.make_current():
            try:
                newest = self._parameters.read()
            except ContextError:
                self.discard_device_state()
                raise
            if not np.isfinite(newest.arrays).all():
                self.roll_back(fallback or self._last_finite, "the loss or the weights overflowed")
            self._last_finite = newest
            return newest

    def discard_device_state(self) -> None:
        """Reverts to the values last read back, after a driver failure."""
        self._parameters = None

    def roll_back(self, fallback: Snapshot, symptom: str) -> NoReturn:
        reached = self.counters.step
        self.restore(fallback)
        scaling = "targets" if "mean" in self.fixed else "data (sl.Standardize() scales inputs)"
        textures = (
            " A texture that holds NaN, a negative weight or a class index out of range has the "
            "same effect."
        )
        raise DivergedError(
            f"Training diverged by step {reached}: {symptom}. Try a smaller learning rate than "
            f"{self.optimizer.lr:g}, or scale the {scaling}.{textures * self._has_seen_textures} "
            f"The model is back at its weights of step {fallback.counters.step}."
        )

    def predict(self, x: np.ndarray) -> np.ndarray:
        with self.device.make_current():
            self.sync()
            return self.evaluator.predict(self, x)

    def score(
        self, dataset: DeviceDataset, snapshot: Snapshot | None = None
    ) -> tuple[float, float]:
        """The loss and the accuracy, now or with other weights."""
        with self.device.make_current():
            self.sync()
            parameters = self.upload(snapshot) if snapshot else self.parameters
            loss, accuracy = self.evaluator.score(parameters, dataset)[0].tolist()
        return loss, accuracy

    def validate_custom_glsl(self) -> None:
        """Compiles the user's expressions in isolation, so that errors are attributed to them."""
        network = self.network
        if own := [node.layer.custom_glsl for node in network.nodes if node.layer.custom_glsl]:
            source_name = " or ".join(dict.fromkeys(own))
            self._validate_glsl(source_name, build_ops(network, "predict").definitions)
        if network.loss.custom:
            formula = compiler.render_template("passes/loss_formula.glsl", loss=network.loss)
            self._validate_glsl(repr(network.loss.custom), formula)

    def _validate_glsl(self, source_name: str, definitions: str) -> None:
        try:
            self.device.get_program("check_definitions", 1, definitions=definitions)
        except ShaderError as error:
            raise ValueError(f"{source_name} is not valid GLSL:\n{error.args[0]}") from None

    def _set_counters(self, counters: StepCounters) -> None:
        if not self._parameters:
            self._last_finite = self._last_finite._replace(counters=counters)
        elif counters is not self._parameters.counters:
            self._parameters.counters = counters
