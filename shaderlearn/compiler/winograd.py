"""For literal weights on software renderers: Winograd's F(2 x 2, 3 x 3).

A 3 x 3 convolution takes 16 products for a square of pixels instead of 36, so it compiles and runs
faster (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016).
"""

import numpy as np

from ..layers import Conv2D
from . import literals
from .inline import Literals
from .ops import Op
from .pixels import Fragment, Totals, count_channel_groups
from .render import get_environment

#: For each weight, in a square of pixels.
PRODUCTS_PER_WEIGHT = 16 / 9
#: Maps three taps to the four factors of `transform_winograd_inputs` in winograd.glsl.
_KERNEL_TRANSFORM = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])


def is_applicable(op: Op) -> bool:
    layer = op.node.layer
    return isinstance(layer, Conv2D) and (layer.window, layer.stride_pair) == ((3, 3), (1, 1))


def add_convolution(fragment: Fragment, op: Op, code: Literals, totals: Totals) -> None:
    """Appends the statements that add the op's sums to `totals`, which covers one square."""
    corner, node = next(iter(totals)), op.node
    top, left = (node.layer.get_receptive_margins(node.input_shape, axis)[0] for axis in (0, 1))
    pixels = [
        [fragment.shift_pixel(corner, column - left, row - top) for column in range(4)]
        for row in range(4)
    ]
    groups, read = count_channel_groups(op.operands["x"]), fragment.get_accessors(op, corner).value
    patch = [[[read("x", k, pixel) for pixel in row] for row in pixels] for k in range(groups)]

    def format_kernel(group: int, k: int, row: int, column: int) -> str:
        taps = [code.get_block(node, group, tap * groups + k) for tap in range(9)]
        factors = np.outer(_KERNEL_TRANSFORM[row], _KERNEL_TRANSFORM[column]).ravel()
        return literals.format_matrix(np.tensordot(factors, taps, 1).astype(np.float32), False)

    by_group = {group: [names[group] for names in totals.values()] for group in totals[corner]}
    macros = get_environment().get_template("generators/winograd.jinja").module
    fragment.lines += macros.add_sums(patch, format_kernel, by_group).splitlines()  # type: ignore[attr-defined]
