"""The network of a field, which begins with sines (Sitzmann et al., 2020), and its training."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..counting import ceil_div
from ..formulas.initializers import Normal, Siren
from ..formulas.optimizers import Adam
from ..formulas.schedules import CosineDecay
from ..layers import Dense
from ..model import Sequential
from .observers import StartCallback, train_in_window

#: Converts a trained model to the units of the source.
type Converter = Callable[[Sequential], Sequential]


class Size(NamedTuple):
    widths: tuple[int, ...]
    steps: int
    #: The first layer's frequency, relative to that of the medium size.
    detail: float


#: The medium size is the largest whose export is within 64 KB for every target that draws.
SIZES = {
    "tiny": Size((16, 16, 16), 3000, 0.8),
    "small": Size((24, 24, 24, 24), 3000, 0.9),
    "medium": Size((32, 36, 36, 32), 4000, 1.0),
    "large": Size((64, 64, 64, 64), 10_000, 1.4),
}
#: The last has feature grids instead, which an export keeps in textures.
SIZE_NAMES = (*SIZES, "full")
_BATCH_SIZE = 512


class Tuning(NamedTuple):
    """The hyperparameters that depend on the type of field."""

    frequency: float  # of the first layer, at the medium size
    activation: str  # of the layers after it
    loss: str
    rate_times_width: float  # Wider layers need a lower learning rate.


@dataclass
class Training:
    """The options that every fit takes, checked before its input is read."""

    size: str
    steps: int | None
    seed: int
    verbose: bool | None
    show: bool
    on_start: StartCallback | None
    #: For the resulting model. Set it before training, so that an interrupted model has it too.
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size = checks.validate_choice("size", self.size, SIZE_NAMES)
        self.seed = checks.validate_integer("seed", self.seed, minimum=0)
        self.show = checks.validate_bool("show", self.show)
        if self.steps is not None:
            self.steps = checks.validate_integer("steps", self.steps)

    def train_sine_model(
        self, tuning: Tuning, x: np.ndarray, y: np.ndarray, convert: Converter | None = None
    ) -> Sequential:
        """`x` lies within about -1 to 1."""
        widths, steps, detail = SIZES[self.size]
        steps = self.round_steps(steps, len(x), _BATCH_SIZE)
        layers = [
            Dense(widths[0], "sine", init=Siren(detail * tuning.frequency)),
            *(Dense(width, tuning.activation) for width in widths[1:]),
            Dense(y.shape[1], init=Normal(0.02)),
        ]
        rate = tuning.rate_times_width / max(*widths, 32)
        schedule = CosineDecay(steps, 0, steps // 30)
        model = Sequential(
            layers, tuning.loss, Adam(rate, (0.9, 0.99), schedule=schedule), seed=self.seed
        )
        get_result = self.announce_start(model.build(x.shape[1]), convert)
        self.fit(model, x, y, _BATCH_SIZE, steps)
        return get_result()

    def announce_start(
        self, model: Sequential, convert: Converter | None
    ) -> Callable[[], Sequential]:
        """Gives `on_start` a function from the current weights to the result, and returns it."""

        def get_result() -> Sequential:
            result = convert(model) if convert else model
            result.metadata |= self.metadata
            return result

        if self.on_start:
            self.on_start(get_result)
        return get_result

    def round_steps(self, default: int, row_count: int, batch_size: int) -> int:
        """The step count, rounded up to complete epochs."""
        steps_per_epoch = ceil_div(row_count, batch_size)
        return ceil_div(self.steps or default, steps_per_epoch) * steps_per_epoch

    def fit(
        self, model: Sequential, x: np.ndarray, y: np.ndarray, batch_size: int, steps: int
    ) -> None:
        if self.show:
            train_in_window(model, x, y, batch_size, steps)
        else:
            model.fit(x, y, steps // ceil_div(len(x), batch_size), batch_size, verbose=self.verbose)


def convert_units(
    trained: Sequential, centre: np.ndarray, scale: np.ndarray, unit: float = 1.0
) -> Sequential:
    """A model of x, given that `trained` takes (x - centre) / scale and predicts in `unit`s."""
    first, bias, *middle, last, offset = (
        array.astype(np.float64) for array in trained.get_weights()
    )
    model = Sequential(trained.layers, trained.loss, seed=trained.seed)
    first_layer = first / scale[:, None], bias - (centre / scale) @ first
    model.set_weights([*first_layer, *middle, last * unit, offset * unit])
    return model
