"""A border around images."""

from dataclasses import dataclass
from functools import partial

from .. import checks
from .image_layer import ImageLayer
from .layer import Graph, Shape

_MAX_PIXELS = 1 << 14


@dataclass(frozen=True)
class Pad(ImageLayer):
    """Adds pixels on each side; a negative number crops.

    `mode` is "zeros", or as in `numpy.pad`: "edge", "wrap" or "reflect".
    """

    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0
    mode: str = "zeros"

    formula = "pad"

    def __post_init__(self) -> None:
        amount = partial(checks.validate_integer, minimum=-_MAX_PIXELS)
        mode = partial(checks.validate_choice, choices=("zeros", "edge", "wrap", "reflect"))
        self._validate_fields(top=amount, bottom=amount, left=amount, right=amount, mode=mode)
        if max(self.top, self.bottom, self.left, self.right) > _MAX_PIXELS:
            raise ValueError(f"Pad adds at most {_MAX_PIXELS:,} pixels per side")

    @property
    def max_copies(self) -> tuple[int, int]:
        """The number of output rows, and columns, that may copy one input row or column."""
        if self.mode == "zeros":
            return 1, 1
        top, bottom, left, right = (
            max(amount, 0) for amount in (self.top, self.bottom, self.left, self.right)
        )
        return 1 + top + bottom, 1 + left + right

    @property
    def is_in_bounds(self) -> bool:
        return self.mode != "zeros"

    @property
    def wraps(self) -> bool:
        return self.mode == "wrap"

    def get_receptive_margins(self, shape: Shape, axis: int) -> tuple[int, int]:
        before, after = (self.left, self.right) if axis else (self.top, self.bottom)
        if self.mode == "reflect":
            return before + 2 * max(after, 0), abs(before)
        return before, -before

    def connect(self, graph: Graph, x: int) -> int:
        self.validate_input_shape(graph.shapes[x])
        return graph.add(self, x) if any((self.top, self.bottom, self.left, self.right)) else x

    def get_output_shape(self, shape: Shape) -> Shape:
        height, width, channels = shape
        is_short = max(self.top, self.bottom) >= height or max(self.left, self.right) >= width
        if self.mode == "reflect" and is_short:
            raise ValueError(
                f"Pad cannot reflect more pixels than the {height} x {width} input has"
            )
        return height + self.top + self.bottom, width + self.left + self.right, channels

    def count_terms(self, shape: Shape) -> tuple[int, int]:
        return 0, self.max_copies[0] * self.max_copies[1]
