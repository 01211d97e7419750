"""The workloads: ReLU networks under Adam and mean squared error, with their data on the GPU."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

LEARNING_RATE = 1e-3
#: The batches of an epoch.
BATCH_COUNT = 4


class GridShape(NamedTuple):
    levels: int
    features: int
    coarsest: int
    finest: int
    table_size: int | None = None

    @property
    def resolutions(self) -> list[int]:
        return [round(size) for size in np.geomspace(self.coarsest, self.finest, self.levels)]


class Workload(NamedTuple):
    widths: tuple[int, ...]
    batch_size: int
    image_size: int | None = None  # if given, the layers are 3 x 3 convolutions
    grid: GridShape | None = None

    @property
    def description(self) -> str:
        text = "-".join(map(str, self.widths))
        if self.grid:
            text += f", {'hashed' if self.grid.table_size else 'dense'} grid"
        if self.image_size:
            return f"{text}, 3 × 3, {self.batch_size} images of {self.image_size}²"  # noqa: RUF001
        return f"{text}, batch {self.batch_size:,}"

    def create_data(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        pixels = (self.image_size, self.image_size) if self.image_size else ()
        x = rng.random((BATCH_COUNT * self.batch_size, *pixels, self.widths[0]), np.float32)
        mixing = rng.standard_normal((self.widths[0], self.widths[-1]), np.float32)
        return x, np.sin(x @ mixing)

    def create_weights(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The grid's levels, and each layer's kernel and bias, as `get_weights` lists them."""
        rng, grid, widths = np.random.default_rng(1), self.grid, self.widths
        levels, layers = [], []
        if grid:
            for resolution in grid.resolutions:
                entry_count = min(resolution ** widths[0], grid.table_size or math.inf)
                levels.append(rng.uniform(-1e-4, 1e-4, (entry_count, grid.features)))
            widths = grid.levels * grid.features, *widths[1:]
        for input_count, output_count in pairwise(widths):
            shape = *((3, 3) if self.image_size else ()), input_count, output_count
            std = math.sqrt(2 / math.prod(shape[:-1]))
            layers += [rng.normal(0, std, shape), np.zeros(output_count)]
        return [[array.astype(np.float32) for array in arrays] for arrays in (levels, layers)]


class Runner(NamedTuple):
    """A library, ready to train a workload."""

    #: Takes that many steps, and returns when the GPU has finished them.
    run_steps: Callable[[int], object]
    #: The loss of the last step's batch.
    get_loss: Callable[[], float]
    step_multiple: int = BATCH_COUNT
    plan: str = ""


_NARROW, _WIDE = (2, 32, 32, 32, 3), (3, 64, 64, 64, 4)
_DENSE_GRID = GridShape(5, 4, 16, 256)
WORKLOADS = {
    "xor": Workload((2, 2, 1), 4),
    "16-b32": Workload((2, 16, 16, 1), 32),
    "32-b128": Workload(_NARROW, 128),
    "digits": Workload((64, 64, 10), 64),
    "mnist": Workload((784, 128, 10), 128),
    "32-b4k": Workload(_NARROW, 1 << 12),
    "32-b256k": Workload(_NARROW, 1 << 18),
    "64-b16k": Workload(_WIDE, 1 << 14),
    "64-b256k": Workload(_WIDE, 1 << 18),
    "512-b1k": Workload((512, 512, 512, 10), 1 << 10),
    "conv12": Workload((1, 12, 12, 12, 4), 8, image_size=24),
    "conv32": Workload((1, 32, 32, 32, 32, 4), 16, image_size=64),
    "grid-b8k": Workload((2, 32, 32, 3), 1 << 13, grid=_DENSE_GRID),
    "grid-b256k": Workload((2, 32, 32, 3), 1 << 18, grid=_DENSE_GRID),
    "hash-b256k": Workload((3, 64, 64, 1), 1 << 18, grid=GridShape(16, 2, 16, 2048, 1 << 19)),
}
