"""The per-frame training loop."""

from typing import Any

from .. import checks, gpu, plans
from ..counting import ceil_div
from ..data.examples import Examples
from ..data.textures import TextureExamples
from ..formulas.optimizers import Optimizer
from .state import TrainingState


class Trainer:
    """Trains a model a few steps at a time, on data that stays on the GPU.

    Made by `Sequential.trainer`. The model sees every step at once: there is nothing to copy back.
    """

    def __init__(
        self,
        state: TrainingState,
        examples: Examples | TextureExamples,
        batch_size: int | None,
        shuffle: bool,
        has_parallel_restarts: bool = False,
        plan: type[plans.Plan] | None = None,
        own_optimizer: Optimizer | None = None,
    ) -> None:
        """`plan` overrides the selection, for checks and benchmarks."""
        self._state, self._device = state, state.device
        self._batch_size, self._has_parallel_restarts = batch_size, has_parallel_restarts
        self._shuffled_batch = batch_size if shuffle else None
        #: An Adam that replaces the model's default one, while `fit` chooses the rate.
        self.own_optimizer = own_optimizer
        self._replaced = state.optimizer
        # New data of the same shape alternates between two datasets: their textures and recorded
        # draws are reused, and an interrupt cannot leave the one in use half written.
        self._spare_dataset: plans.DeviceDataset | None = None
        state.register_trainer(self)
        with self._device.make_current():
            state.validate_custom_glsl()
            self.dataset = state.create_dataset(examples, self._shuffled_batch)
            work, batch = self._get_workload(), self.batch_size
            forced = plan(self._device, work, self.optimizer.variant, batch) if plan else None
            self.active_plan = forced or state.get_plan(work, self.optimizer.variant, batch)

    def step(self, n: int = 1) -> None:
        """Queues `n` updates, and reads nothing back."""
        n, state = checks.validate_integer("n", n, minimum=0), self._state
        with self._device.make_current():
            self.activate().run(state.parameters, self.dataset, self.optimizer, n)

    @property
    def cost(self) -> float:
        """The loss of the last batch, before its update; 0 before the first step."""
        return float(self._state.sync().arrays[0].flat[self._state.network.cost_index])

    @property
    def parameters(self) -> gpu.Texture:
        """The current side of the ping-pong pair. Ask for it again after stepping."""
        return self._state.parameters.state.front.get_public_texture()

    @property
    def steps(self) -> int:
        """The updates that the optimizer has made."""
        return self._state.counters.step

    @property
    def optimizer(self) -> Optimizer:
        """An optimizer that a callback assigns to the model takes precedence."""
        assigned = self._state.optimizer
        return self.own_optimizer if self.own_optimizer and assigned is self._replaced else assigned

    @property
    def batch_size(self) -> int:
        return min(self._batch_size or self.dataset.row_count, self.dataset.row_count)

    @property
    def steps_per_epoch(self) -> int:
        return ceil_div(self.dataset.row_count, self.batch_size)

    @property
    def plan(self) -> str:
        """The plan's name, such as "resident" or "workgroup_fused": see docs/architecture.md."""
        return self.active_plan.name

    def reset(self) -> None:
        """Restores the initial weights (seeded, or as last set), and resets the optimizer."""
        self._state.restart(self._state.initial)

    def set_data(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        """Replaces the data and begins an epoch. The optimizer keeps its state."""
        examples = self._state.intake.parse_arrays_or_textures(X, y, sample_weight)
        with self._device.make_current():
            spare = self.dataset if self.dataset.has_same_shape(examples) else None
            dataset = self._state.create_dataset(
                examples, self._shuffled_batch, self._spare_dataset
            )
            self.dataset, self._spare_dataset = dataset, spare
            self._state.activate_trainer(self, self.dataset.row_count, self.batch_size)
            self._state.begin_epoch()

    def add_data(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        """Adds rows after the others. The epoch continues, and the optimizer keeps its state."""
        examples = self._state.intake.parse_arrays_or_textures(X, y, sample_weight)
        with self._device.make_current():
            self.dataset.extend(examples)

    def activate(self) -> plans.Plan:
        """Restores this trainer's epoch position, and returns the plan for its current workload."""
        state, plan, work, batch = (
            self._state,
            self.active_plan,
            self._get_workload(),
            self.batch_size,
        )
        state.activate_trainer(self, self.dataset.row_count, batch)
        if (plan.workload, plan.optimizer_variant, plan.batch_size) != (
            work,
            self.optimizer.variant,
            batch,
        ):
            self.active_plan = state.get_plan(
                work, self.optimizer.variant, batch, current_type=type(plan)
            )
        return self.active_plan

    def _get_workload(self) -> plans.Workload:
        layout = self.dataset.layout
        network = self._state.network.with_input_shape(layout.input_shape)
        return plans.Workload(
            network, layout, "train", 1, self._batch_size, self._has_parallel_restarts
        )
