"""Enlarges images by interpolation."""

from dataclasses import dataclass
from functools import partial

from .. import checks
from .image_layer import ImageLayer, validate_size
from .layer import Shape


@dataclass(frozen=True)
class Upsample(ImageLayer):
    """As in PyTorch, with `method` "nearest" or "bilinear" (corners are not aligned)."""

    factor: int
    method: str = "nearest"

    def __post_init__(self) -> None:
        self._validate_fields(
            factor=validate_size,
            method=partial(checks.validate_choice, choices=("nearest", "bilinear")),
        )

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"upsample_{self.method}"

    def get_receptive_margins(self, shape: Shape, axis: int) -> tuple[int, int]:
        return (1, 1) if self.method == "bilinear" else (0, 0)

    def get_output_shape(self, shape: Shape) -> Shape:
        return shape[0] * self.factor, shape[1] * self.factor, shape[2]

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        return (4, 4 * self.factor**2) if self.method == "bilinear" else (0, self.factor**2)
