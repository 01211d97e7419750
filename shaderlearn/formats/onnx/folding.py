"""Converts a traced chain to layers and weights, folding adjacent links where that is exact."""

from dataclasses import replace

import numpy as np

from ...layers import (
    Affine,
    Apply,
    Clip,
    Conv2D,
    Dense,
    GlobalAveragePool2D,
    Pad,
    PixelShuffle,
    Residual,
)
from .activations import is_pointwise, recognize_activations
from .chains import AnyLink, Chain, Link, Reorder, Sum, Transposed, create_affine, create_product
from .file import validate_value_count
from .resizing import convert_to_shuffle


def fold_chain(chain: Chain) -> list[Link]:
    result: list[AnyLink] = []
    pending = list(recognize_activations(chain))[::-1]
    while pending:
        link = pending.pop()
        if (simplified := _simplify_link(link)) is not None:
            pending += simplified[::-1]
        elif result and (simplified := _simplify_pair(result[-1], link)) is not None:
            result.pop()
            pending += simplified[::-1]
        else:
            result.append(link)
    return [link if isinstance(link, Link) else _create_permutation(link) for link in result]


def _simplify_link(link: AnyLink) -> Chain | None:
    match link:
        case Link(Affine(), (scale, shift)) if (scale == 1).all() and not shift.any():
            return ()
        case Transposed():
            return convert_to_shuffle(link)
        case Sum(branches, channels):
            main, skip = sorted(map(fold_chain, branches), key=lambda branch: not branch)
            if not main:
                return (create_affine(2.0, 0.0, channels),)
            layer = Residual(*(tuple(child.layer for child in branch) for branch in (main, skip)))
            return (Link(layer, tuple(array for child in main + skip for array in child.arrays)),)
    return None


def _simplify_pair(first: AnyLink, second: AnyLink) -> Chain | None:
    """Rewrites two adjacent links, or returns None. Swaps move a link towards a product."""
    match first, second:
        case Link(Affine(), (scale, shift)), Link(Affine(), (gain, offset)):
            return (Link(Affine(), (scale * gain, shift * gain + offset)),)
        case Link(Clip(low, None)), Link(Clip(None, high)) if (
            low is not None and high is not None and low <= high
        ):
            return (Link(Clip(low, high)),)
        case Link(Clip(None, high)), Link(Clip(low, None)) if (
            low is not None and high is not None and low <= high
        ):
            return (Link(Clip(low, high)),)
        case Link(Dense() | Conv2D() as layer, arrays), _:
            return _fold_after_product(layer, arrays, second)
        case _, Link(Dense() | Conv2D() as layer, arrays):
            return _fold_before_product(first, layer, arrays)
        case Link(PixelShuffle(factor)), Link(Affine(), arrays):
            return Link(Affine(), tuple(np.repeat(array, factor**2) for array in arrays)), first
        case Link(Affine()), Link(GlobalAveragePool2D()):
            return second, first
        case Link(Affine(), (_, shift)), Link(Pad(mode=mode)) if mode != "zeros" or not shift.any():
            return second, first
        case Link(Pad(top, bottom, 0, 0, mode)), Link(Pad(0, 0, left, right, other)) if (
            mode == other
        ):
            return (Link(Pad(top, bottom, left, right, mode)),)
        case Reorder(order), Link(layer, arrays) if is_pointwise(second):
            return Link(layer, tuple(array[np.argsort(order)] for array in arrays)), first
    return None


def _fold_after_product(
    layer: Dense | Conv2D, arrays: tuple[np.ndarray, ...], link: AnyLink
) -> Chain | None:
    kernel, *bias = arrays
    match link:
        case Reorder(order):
            return (Link(layer, tuple(array[..., order] for array in arrays)),)
        case Link(Affine(), (scale, shift)) if layer.activation == "linear":
            return (_replace_weights(layer, kernel * scale, sum(bias) * scale + shift),)
        case Link(Apply(activation)) if layer.activation == "linear":
            return (Link(replace(layer, activation=activation), arrays),)
    return None


def _fold_before_product(
    link: AnyLink, layer: Dense | Conv2D, arrays: tuple[np.ndarray, ...]
) -> Chain | None:
    kernel, *bias = arrays
    # Zero padding would not receive the folded shift.
    reads_zeros = (
        isinstance(layer, Conv2D) and layer.padding == "same" and kernel.shape[:2] != (1, 1)
    )
    match link, layer:
        case Reorder(order), _:
            return (Link(layer, (kernel[..., np.argsort(order), :], *bias)),)
        case Link(Affine(), (scale, shift)), _ if not (reads_zeros and shift.any()):
            folded_shift = (shift @ kernel).reshape(-1, kernel.shape[-1]).sum(axis=0)
            return (_replace_weights(layer, kernel * scale[:, None], sum(bias) + folded_shift),)
        case Link(Pad(top, bottom, left, right, mode)), Conv2D(padding="valid", strides=1 | (1, 1)):
            same = [margin for size in kernel.shape[:2] for margin in ((size - 1) // 2, size // 2)]
            if [top, bottom, left, right] == same and mode != "reflect":
                return (Link(replace(layer, padding="same" if mode == "zeros" else mode), arrays),)
    return None


def _replace_weights(layer: Dense | Conv2D, kernel: np.ndarray, bias: np.ndarray) -> Link:
    if layer.bias or bias.any():
        return Link(replace(layer, bias=True), (kernel, bias))
    return Link(layer, (kernel,))


def _create_permutation(link: AnyLink) -> Link:
    """A permutation matrix, for a `Reorder` that no adjacent product absorbed."""
    assert isinstance(link, Reorder)
    validate_value_count(len(link.order) ** 2)
    matrix = np.eye(len(link.order))[:, link.order]
    return create_product(matrix[None, None] if link.is_image else matrix)
