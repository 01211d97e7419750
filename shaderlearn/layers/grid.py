"""Trained feature grids at several resolutions, as in Müller et al.'s Instant NGP (2022)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from .. import checks
from ..counting import ceil_div
from .layer import Graph, InputStatistics, Shape, Tensor
from .standardize import Encoding, create_scaling_tensors

MAX_INPUTS = 4
_MAX_LEVELS = 32
_MAX_RESOLUTION = 1 << 20  # float32 still resolves 16 positions in a cell
_MAX_ENTRIES = 1 << 24  # per level: shaders index with floats, as WebGL 1 requires
_INITIAL_RANGE = 1e-4
# Training inputs may exceed 0 to 1 by this much, as jittered coordinates do at the border.
_INPUT_MARGIN = 0.125


@dataclass(frozen=True)
class Grid(Encoding):
    """Looks up one to four inputs, from 0 to 1, in trained grids: `levels * features` outputs.

    Args:
        features: The values per entry: 1, 2, 4 or 8.
        coarsest: Entries along an axis of the first level. They grow geometrically to `finest`.
        table_size: A level with more entries is hashed into this many.
        wrap: Whether inputs repeat with period 1. Otherwise they are clamped.
    """

    levels: int = 5
    features: int = 4
    coarsest: int = 16
    finest: int = 256
    _: KW_ONLY
    table_size: int | None = None
    wrap: bool = False

    formula = "grid"
    can_be_last = False
    is_sparse = True

    def __post_init__(self) -> None:
        self._validate_fields(
            levels=partial(_validate_integer_range, 1, _MAX_LEVELS),
            features=checks.validate_integer,
            coarsest=partial(_validate_integer_range, 2, _MAX_RESOLUTION),
            finest=partial(_validate_integer_range, 2, _MAX_RESOLUTION),
            wrap=checks.validate_bool,
        )
        if self.table_size is not None:
            self._validate_fields(table_size=partial(_validate_integer_range, 1, _MAX_ENTRIES))
        if self.features not in (1, 2, 4, 8):
            raise ValueError(f"features must be 1, 2, 4 or 8, not {self.features}")
        if self.levels > 1 and self.finest < self.coarsest:
            raise ValueError(
                f"finest must be at least coarsest, {self.coarsest}, not {self.finest}"
            )

    @cached_property
    def sides(self) -> tuple[int, ...]:
        """Each level's entries along an axis. A single level has `finest`."""
        descending = np.geomspace(self.finest, self.coarsest, self.levels)
        return tuple(round(resolution) for resolution in descending[::-1].tolist())

    @property
    def entry_texels(self) -> int:
        return ceil_div(self.features, 4)

    def count_entries(self, inputs: int) -> list[int]:
        """The entry count of each level."""
        return [
            min(resolution**inputs, self.table_size or resolution**inputs)
            for resolution in self.sides
        ]

    def get_level_offsets(self, inputs: int) -> list[int]:
        """Each level's first texel in the parameter block, followed by the block's end."""
        return [
            self.entry_texels * entry_count
            for entry_count in accumulate(self.count_entries(inputs), initial=0)
        ]

    def count_dense_levels(self, inputs: int) -> int:
        """The number of unhashed levels. They precede the hashed ones."""
        pairs = zip(self.sides, self.count_entries(inputs), strict=True)
        return sum(resolution**inputs == entries for resolution, entries in pairs)

    def count_term_corners(self, inputs: int) -> int:
        """The corners fetched per term. More would spill a tile's registers."""
        return 2 if self.count_dense_levels(inputs) == self.levels else 1

    def quantised(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A model's weights with each level rounded to 8 bits, as in exports."""
        levels = map(quantize_level, arrays[: self.levels])
        rounded = [
            (low + codes * (value_range / 255)).astype(np.float32)
            for codes, low, value_range in levels
        ]
        return [*rounded, *arrays[self.levels :]]

    def measure_inputs(self, examples: InputStatistics) -> dict[str, np.ndarray]:
        """The tensors of a preceding `Standardize`, which maps the data's range to [0, 1]."""
        low, high = examples.extent.astype(np.float64)
        # With `wrap`, 1 is the same point as 0, so one cell of the coarsest level stays unused.
        used_fraction = 1 - self.wrap / self.sides[0]
        return create_scaling_tensors(low, np.where(high > low, high - low, 1) / used_fraction)

    @property
    def input_range(self) -> tuple[float, float] | None:
        return None if self.wrap else (-_INPUT_MARGIN, 1 + _INPUT_MARGIN)

    def validate_input_shape(self, shape: Shape) -> None:
        super().validate_input_shape(shape)
        if shape[0] > MAX_INPUTS:
            raise ValueError(f"Grid takes 1 to {MAX_INPUTS} inputs, not {shape[0]:,}")
        if (entries := self.count_entries(shape[0])[-1]) > _MAX_ENTRIES:
            raise ValueError(
                f"the finest level has {entries:,} entries, and the limit is {_MAX_ENTRIES:,}: "
                "lower finest, or give a table_size to hash it into"
            )

    def infer_input_width(self, weights: Sequence[Shape]) -> int:
        entry_counts = [shape[0] for shape in weights[: self.levels]]
        candidates = [
            inputs
            for inputs in range(1, MAX_INPUTS + 1)
            if self.count_entries(inputs) == entry_counts
        ]
        if len(candidates) != 1:
            raise ValueError("the arrays do not determine the Grid's input count: call build first")
        return candidates[0]

    def connect(self, graph: Graph, x: int) -> int:
        if violation := self.find_order_violation(graph.layers):
            raise ValueError(f"Grid {violation}")
        return graph.add(self, x)

    def get_output_shape(self, shape: Shape) -> Shape:
        return (self.levels * self.features,)

    def get_tensors(self, shape: Shape) -> tuple[Tensor, ...]:
        def initialize(rng: np.random.Generator, size: Shape, _: bool) -> np.ndarray:
            return rng.uniform(-_INITIAL_RANGE, _INITIAL_RANGE, size)

        strides, starts = (4 * self.entry_texels, 1), self.get_level_offsets(shape[0])
        return tuple(
            Tensor(
                f"level{level}", (entries, self.features), initialize, strides, 4 * starts[level]
            )
            for level, entries in enumerate(self.count_entries(shape[0]))
        )

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return 1, self.get_level_offsets(shape[0])[-1]

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        """A term is one or two corners of a cell, in one of the levels that share a vec4."""
        return ceil_div(4, self.features) * 2 ** shape[0] // self.count_term_corners(shape[0]), 0

    def count_multiply_adds(self, shape: Shape) -> int:
        return self.levels * 2 ** shape[0] * (4 * shape[0] + self.features)


def quantize_level(level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Quantizes each feature to 8 bits. Returns the codes, the minima and the ranges."""
    low = level.min(axis=0).astype(np.float64)
    value_range = level.max(axis=0) - low
    codes = np.round((level - low) / np.where(value_range > 0, value_range / 255, 1))
    return codes.astype(np.uint8), low, value_range


def _validate_integer_range(minimum: int, maximum: int, name: str, value: object) -> int:
    if (number := checks.validate_integer(name, value, minimum)) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, not {number:,}")
    return number
