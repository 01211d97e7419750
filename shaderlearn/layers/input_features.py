"""Squares, products and sines of the inputs, as features for the next layer."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations

import numpy as np

from .. import checks
from .layer import Shape, count_groups
from .standardize import Encoding

_MAX_INPUTS = 64  # the parameter block has one float per output and input

# The function of an input in an output's product. See shaders/layers/input_features.glsl.
_IDENTITY, _SQUARE, _SINE = 1, 2, 3
_NAMES = {_IDENTITY: "{}", _SQUARE: "{}^2", _SINE: "sin(pi {})"}


@dataclass(frozen=True)
class InputFeatures(Encoding):
    """The inputs, then optionally their squares, pairwise products and `sin(pi x)`."""

    _: KW_ONLY
    squares: bool = False
    products: bool = False
    sines: bool = False

    formula = "input_features"

    def __post_init__(self) -> None:
        self._validate_fields(
            squares=checks.validate_bool, products=checks.validate_bool, sines=checks.validate_bool
        )

    def get_output_names(self, inputs: Sequence[str]) -> list[str]:
        """The output names for the given input names."""
        return [
            " * ".join(
                _NAMES[function].format(inputs[index]) for index, function in factors.items()
            )
            for factors in self._list_factors(len(inputs))
        ]

    def get_output_shape(self, shape: Shape) -> Shape:
        if shape[-1] > _MAX_INPUTS:
            raise ValueError(f"InputFeatures takes up to {_MAX_INPUTS} inputs, not {shape[-1]:,}")
        return (*shape[:-1], len(self._list_factors(shape[-1])))

    def get_block_shape(self, shape: Shape) -> tuple[int, int]:
        return self.get_output_shape(shape)[-1], count_groups(shape[-1:])

    def fill_constants(self, table: np.ndarray, tensors: Mapping[str, np.ndarray]) -> None:
        by_width = map(self._list_factors, range(table.shape[1], 0, -1))
        outputs = next(factors for factors in by_width if len(factors) == len(table))
        for row, factors in zip(table, outputs, strict=True):
            row[list(factors)] = list(factors.values())

    def count_multiply_adds(self, shape: Shape) -> int:
        units, row_stride = self.get_block_shape(shape)
        return 16 * units * row_stride

    def _list_factors(self, inputs: int) -> list[dict[int, int]]:
        """For each output, a map from input index to the function applied to that input."""
        indices = range(inputs)
        return [
            *({index: _IDENTITY} for index in indices),
            *({index: _SQUARE} for index in indices if self.squares),
            *(dict.fromkeys(pair, _IDENTITY) for pair in combinations(indices, 2) if self.products),
            *({index: _SINE} for index in indices if self.sines),
        ]
