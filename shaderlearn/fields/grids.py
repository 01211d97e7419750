"""A field as feature grids and a small decoder (Müller et al., 2022), and its training."""

import copy
from typing import NamedTuple

import numpy as np

from ..formulas.losses import LossLike
from ..formulas.optimizers import Adam
from ..formulas.schedules import CosineDecay
from ..layers import Dense, Grid, Standardize
from ..model import Sequential
from ..training.progress import open_progress_bar
from ..training.trainer import Trainer
from .training import Converter, Training

FULL_SIZE_ADVICE = "use --size full. It needs textures, which every target but Shadertoy takes."
_STEPS_PER_ROUND = 25


class Design(NamedTuple):
    grid: Grid
    widths: tuple[int, ...]  # of the decoder's hidden layers
    loss: LossLike
    rate: float
    batch_size: int
    steps: int
    #: Additional steps, as a fraction of `steps`, that compensate for 8-bit quantization.
    fine_tuning_fraction: float = 0


def train_grid_model(
    training: Training,
    design: Design,
    x: np.ndarray,
    y: np.ndarray,
    convert: Converter | None = None,
) -> Sequential:
    """Returns a model with 8-bit grids, as in an export. `x` is in the range 0 to 1."""
    grid, steps = design.grid, training.round_steps(design.steps, len(x), design.batch_size)
    layers = [grid, *(Dense(width, "relu") for width in design.widths), Dense(y.shape[1])]
    model = Sequential(
        layers, design.loss, _build_optimizer(design.rate, steps), seed=training.seed
    )
    # An initial output near the targets' mean prevents dead ReLU units in the first steps.
    *weights, last, _ = model.build(x.shape[1]).get_weights()
    model.set_weights([*weights, last / 4, y.mean(axis=0, dtype=np.float64)])

    def quantize_and_convert(trained: Sequential) -> Sequential:
        # A copy, so that the model so far can be taken without disturbing the training.
        result = copy.copy(trained)
        result.set_weights(grid.quantised(trained.get_weights()))
        return convert(result) if convert else result

    get_result = training.announce_start(model, quantize_and_convert)
    training.fit(model, x, y, design.batch_size, steps)
    if rounds := int(design.fine_tuning_fraction * steps) // _STEPS_PER_ROUND:
        model.optimizer = _build_optimizer(design.rate / 5, rounds * _STEPS_PER_ROUND)
        _fine_tune_quantized(
            model, grid, model.trainer(x, y, design.batch_size, True), rounds, training
        )
    return get_result()


def _build_optimizer(rate: float, steps: int) -> Adam:
    return Adam(rate, (0.9, 0.99), 1e-15, schedule=CosineDecay(steps, 0, steps // 30))


def _fine_tune_quantized(
    model: Sequential, grid: Grid, trainer: Trainer, rounds: int, training: Training
) -> None:
    """Freezes the coarser levels at their quantized values, so that the finest compensates."""
    frozen = grid.quantised(model.get_weights())[: grid.levels - 1]
    with open_progress_bar("round", rounds, training.verbose) as report:
        for done in range(rounds):
            trainer.step(_STEPS_PER_ROUND)
            report(done + 1, {"loss": trainer.cost})
            model.set_weights([*frozen, *model.get_weights()[len(frozen) :]])


def convert_units(
    trained: Sequential, low: np.ndarray, extent: np.ndarray, unit: float = 1.0
) -> Sequential:
    """A model of x, given that `trained` takes (x - low) / extent and predicts in `unit`s."""
    *weights, last, offset = trained.get_weights()
    model = Sequential([Standardize(), *trained.layers], seed=trained.seed)
    model.scaling = low, extent
    model.set_weights([*weights, last * unit, offset * unit])
    return model


def describe_size(model: Sequential) -> str:
    """The model's size, as text for a report."""
    if not any(isinstance(layer, Grid) for layer in model.layers):
        return f"{model.state.network.size:,} parameters"
    grid_bytes, decoder_bytes = count_bytes(model)
    decoder = f"a decoder of {decoder_bytes // 4:,} parameters"
    return f"{grid_bytes / 1000:,.1f} KB of 8-bit grids and {decoder}"


def count_bytes(model: Sequential) -> tuple[int, int]:
    """The sizes in bytes of the grids, at 1 a parameter, and of the decoder, at 4."""
    (levels,) = (layer.levels for layer in model.layers if isinstance(layer, Grid))
    sizes = [array.size for array in model.get_weights()]
    return sum(sizes[:levels]), 4 * sum(sizes[levels:])
