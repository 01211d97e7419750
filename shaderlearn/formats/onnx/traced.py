"""A tensor that depends on the model's input, and the mapping of its ONNX axes to shaderlearn's.

Those are (n, c) or (n, h, w, c). Reshape and Transpose move no data: they factor each index into
mixed-radix digits, as 12 channels are 3 x 2 x 2, and assign the digits to other axes.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...layers.layer import Layer, Shape
from .chains import AnyLink, Chain, Link


class MismatchError(ValueError):
    """The ONNX graph itself is invalid, at least for this input size."""


class Digit(NamedTuple):
    """`i // stride % size` of an index i. Digits of size 1 are always omitted."""

    dimension: str  # n, h, w or c; or r, along which values repeat
    size: int
    stride: int = 1


Axis = tuple[Digit, ...]


def merge_digits(digits: Iterable[Digit]) -> Axis:
    """Merges contiguous digits, which preserves the element order."""
    result: list[Digit] = []
    for digit in digits:
        last = result[-1] if result else None
        if last and (last.dimension, last.stride) == (digit.dimension, digit.size * digit.stride):
            result[-1] = digit._replace(size=last.size * digit.size)
        elif digit.size > 1:
            result.append(digit)
    return tuple(result)


def assign_digits(digits: Iterable[Digit], sizes: Sequence[int]) -> tuple[Axis, ...]:
    """Assigns `digits` to axes of the given `sizes`, splitting digits where necessary."""
    pending, axes = list(merge_digits(digits))[::-1], []
    for remaining in sizes:
        axis = []
        while remaining > 1:
            index, size, stride = pending.pop()
            factor = min(size, remaining)
            if size % factor or remaining % factor:
                raise ValueError(f"the shape {list(sizes)} mixes the batch, pixel and channel axes")
            axis.append(Digit(index, factor, stride * size // factor))
            pending += merge_digits([Digit(index, size // factor, stride)])
            remaining //= factor
        axes.append(tuple(axis))
    return tuple(axes)


@dataclass(frozen=True, eq=False)
class Traced:
    chain: Chain
    batch: int
    shape: Shape  # of one example, in shaderlearn's layout
    axes: tuple[Axis, ...] = ()
    dynamic_dimensions: str = ""  # Which of h and w have only a trial size.

    @property
    def sizes(self) -> tuple[int, ...]:
        """The ONNX shape."""
        return tuple(math.prod(digit.size for digit in axis) for axis in self.axes)

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @property
    def digits(self) -> Axis:
        return merge_digits(chain(*self.axes))

    def get_digits(self, indices: str) -> Axis:
        """The digits of the complete `indices`, in order. A row counts as one pixel."""
        sizes = dict(zip("cwh", (*self.shape[::-1], 1, 1), strict=False), n=self.batch)
        return merge_digits(Digit(index, sizes[index]) for index in indices)

    def replace_layout(self, layout: str) -> Traced:
        return replace(self, axes=tuple(map(self.get_digits, layout)))

    def require_layout(self, *supported: str) -> str:
        """Returns which of the `supported` image layouts the tensor has, or raises."""
        for layout in supported:
            if self.is_image and self.axes == self.replace_layout(layout).axes:
                return layout
        names = " or ".join(map(str.upper, supported))
        raise ValueError(
            f"it is supported on images with layout {names}, unlike its input of shape "
            f"{list(self.sizes)}"
        )

    def validate_channel_axis(self, axis: int) -> None:
        if self.axes[axis] != self.get_digits("c"):
            raise ValueError(
                f"it is supported across the channels or a row's columns, which axis {axis} of "
                f"its input of shape {list(self.sizes)} is not"
            )

    def reduce_to_channels(self, constant: np.ndarray) -> np.ndarray:
        """Reduces a `constant` that is broadcast against the tensor to one value per channel."""
        shape = constant.shape
        if np.broadcast_shapes(shape, self.sizes)[-self.rank :] == self.sizes and (
            constant.ndim <= self.rank
        ):
            full = constant.reshape((1,) * (self.rank - constant.ndim) + shape)
            is_kept = (axis == self.get_digits("c") for axis in self.axes)
            channel_values = full[tuple(slice(None if keep else 1) for keep in is_kept)]
            if (full == channel_values).all():
                return np.broadcast_to(channel_values.ravel(), self.channels).copy()
        raise ValueError(
            f"a constant must be one number, or one for each channel, but has shape {list(shape)} "
            f"beside an input of shape {list(self.sizes)}"
        )

    def append_links(self, *links: AnyLink | Layer) -> Traced:
        new_links = (Link(link) if isinstance(link, Layer) else link for link in links)
        return replace(self, chain=(*self.chain, *new_links))

    def replace_shape(self, layout: str, *shape: int) -> Traced:
        if min(shape) < 1:
            raise MismatchError(
                f"its input of shape {list(self.sizes)} gives the empty shape {shape}"
            )
        return replace(self, shape=shape).replace_layout(layout)
