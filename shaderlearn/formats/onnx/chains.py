"""Chains of layers with their weights, and the intermediate links that folding removes.

Chains that branch share the links of their common prefix, so their sum identifies a `Residual`.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...layers import Affine, Conv2D, Dense, Layer
from ...layers.network import MAX_LAYERS

ArrayFunction = Callable[..., np.ndarray]
#: Top, bottom, left and right.
Margins = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Link:
    layer: Layer
    arrays: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class Reorder:
    """Channel i of its output is channel `order[i]` of its input."""

    order: np.ndarray
    is_image: bool


@dataclass(frozen=True, eq=False)
class Transposed:
    """A transposed convolution. A later crop can change which taps each output pixel needs."""

    kernel: np.ndarray  # (height, width, in, out)
    bias: np.ndarray
    factor: int
    cropped: Margins


@dataclass(frozen=True, eq=False)
class Fork:
    """Chains from one source tensor, whose outputs are combined."""

    branches: tuple[Chain, ...]
    channels: int  # of the result

    @cached_property
    def length(self) -> int:
        return 1 + sum(getattr(link, "length", 1) for branch in self.branches for link in branch)

    def __post_init__(self) -> None:
        if self.length > MAX_LAYERS:
            raise ValueError(
                f"its branches need over {MAX_LAYERS:,} layers: skip connections must be nested"
            )


class Sum(Fork):
    """The sum of two branches."""


@dataclass(frozen=True, eq=False)
class Elementwise(Fork):
    """An elementwise operator with no equivalent layer, possibly part of an activation."""

    combine: ArrayFunction
    label: str


AnyLink = Link | Reorder | Transposed | Sum | Elementwise
Chain = tuple[AnyLink, ...]


def create_affine(scale: np.ndarray | float, shift: np.ndarray | float, channels: int) -> Link:
    return Link(Affine(), tuple(np.full(channels, value, np.float64) for value in (scale, shift)))


def create_product(
    kernel: np.ndarray,
    bias: np.ndarray | None = None,
    strides: tuple[int, int] = (1, 1),
    padding: str = "valid",
) -> Link:
    """A matrix gives a `Dense`, and a kernel of shape (height, width, in, out) a `Conv2D`."""
    *size, _, outputs = kernel.shape
    has_bias = bias is not None
    layer: Layer = Dense(outputs, bias=has_bias)
    if size:
        padding = "same" if size == [1, 1] else padding
        layer = Conv2D(
            outputs,
            simplify_size(*size),
            strides=simplify_size(*strides),
            padding=padding,
            bias=has_bias,
        )
    return Link(layer, (kernel,) if bias is None else (kernel, bias))


def simplify_size(height: int, width: int) -> int | tuple[int, int]:
    return height if height == width else (height, width)


def split_common_prefix(*chains: Chain) -> tuple[Chain, tuple[Chain, ...]]:
    """Returns the chains' common prefix, and the remaining suffix of each."""
    # Each link has a unique predecessor, so chains that have diverged never share a later link.
    indices = range(min(map(len, chains)))
    prefix_length = bisect(
        indices, 1, key=lambda index: min(2, len({chain[index] for chain in chains}))
    )
    return chains[0][:prefix_length], tuple(chain[prefix_length:] for chain in chains)


def add_chains(left: Chain, right: Chain, channels: int) -> Chain:
    prefix, branches = split_common_prefix(left, right)
    # (x + a) + f(a) is x + (a + f(a)), which needs only one copy of a.
    for branch, sibling in branches, branches[::-1]:
        if len(branch) == 1 and isinstance(branch[0], Sum) and sibling:
            for common, remaining in branch[0].branches, branch[0].branches[::-1]:
                if common[:1] == sibling[:1]:
                    return (
                        *prefix,
                        Sum((add_chains(common, sibling, channels), remaining), channels),
                    )
    return (*prefix, Sum(branches, channels))
