"""Matrix products and convolutions."""

import math
from dataclasses import replace

import numpy as np

from ...counting import ceil_div
from .arithmetic import append_affine
from .chains import Transposed, create_product
from .file import validate_value_count
from .images import AMBIGUOUS_PADDING, append_convolution, get_padding, get_size_attribute
from .nodes import Node, Operator
from .reshaping import reshape_tensor
from .traced import Digit, MismatchError, Traced, merge_digits


def _append_matrix_product(
    x: Traced, matrix: np.ndarray, bias: np.ndarray | None = None, axis: int = -1
) -> Traced:
    if matrix.ndim != 2:
        raise ValueError(f"its weights must be a matrix, but have shape {list(matrix.shape)}")
    if len(matrix) != x.sizes[axis]:
        raise MismatchError(f"it takes {len(matrix)} inputs, and is given {x.sizes[axis]}")
    x.validate_channel_axis(axis)
    outputs, axes = matrix.shape[1], list(x.axes)
    axes[axis] = merge_digits([Digit("c", outputs)])
    x = x.append_links(create_product(matrix[None, None] if x.is_image else matrix, bias))
    return replace(x, shape=(*x.shape[:-1], outputs), axes=tuple(axes))


def _trace_matmul(node: Node) -> Traced:
    x, matrix = node.x, node.get_weights(1, "second input")
    if matrix.ndim == 1:
        return reshape_tensor(_append_matrix_product(x, matrix[:, None]), x.sizes[:-1])
    return _append_matrix_product(x, matrix)


def _trace_gemm(node: Node) -> Traced:
    node.get_choice("transA", 0)
    matrix = node.get_attribute("alpha", 1.0) * node.get_weights(1, "second input")
    y = _append_matrix_product(node.x, matrix.T if node.get_attribute("transB", 0) else matrix)
    return append_affine(
        y,
        1.0,
        node.get_attribute("beta", 1.0) * y.reduce_to_channels(node.get_weights(2, "bias", 0)),
    )


def _get_dense_kernel(node: Node, is_transposed: bool) -> np.ndarray:
    """Returns (height, width, in, out), with zeros between groups and between dilated taps."""
    weights, groups = node.get_weights(1, "weights"), node.get_attribute("group", 1)
    if weights.ndim != 4:
        raise ValueError(f"only 2-D convolutions are supported, not {weights.ndim - 2}-D")
    node.ignore_attributes("kernel_shape")
    weights = weights.transpose(2, 3, *((0, 1) if is_transposed else (1, 0)))
    row_dilation, column_dilation = get_size_attribute(node, "dilations")
    height, width, inputs, outputs = weights.shape
    shape = [row_dilation * (height - 1) + 1, column_dilation * (width - 1) + 1, inputs, outputs]
    shape[3 if is_transposed else 2] *= groups
    if shape[2] != node.x.sizes[1]:
        raise MismatchError(f"it takes {shape[2]} channels, and is given {node.x.sizes[1]}")
    validate_value_count(math.prod(shape))
    kernel = np.zeros(shape)
    for index, block in enumerate(np.split(weights, groups, 2 if is_transposed else 3)):
        rows, columns = (slice(index * size, (index + 1) * size) for size in block.shape[2:])
        kernel[::row_dilation, ::column_dilation, rows, columns] = block
    return kernel


def _trace_conv(node: Node) -> Traced:
    x, kernel, strides = node.x, _get_dense_kernel(node, False), get_size_attribute(node, "strides")
    bias = node.get_weights(2, "bias").reshape(kernel.shape[-1]) if node.has_input(2) else None
    padding = get_padding(node, kernel.shape[:2], strides)
    is_one_pixel = not x.is_image and x.sizes[2:] == kernel.shape[:2] == (1, 1)
    if is_one_pixel and (padding is None or not any(padding)):  # as after global pooling
        return _append_matrix_product(x, kernel[0, 0], bias, axis=1)
    return append_convolution(x, kernel, bias, strides, padding)


def _trace_conv_transpose(node: Node) -> Traced:
    x = node.x
    kernel = _get_dense_kernel(node, True)
    factor, column_factor = get_size_attribute(node, "strides")
    x.require_layout("nchw")
    if factor != column_factor:
        raise ValueError(f"strides={[factor, column_factor]} is not supported, only equal ones")
    validate_value_count(
        kernel[0, 0].size * math.prod(size + 2 * factor for size in kernel.shape[:2])
    )
    auto_pad = node.get_choice(
        "auto_pad", "NOTSET", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    )
    pads, output_shape = node.get_attribute("pads", [0] * 4), node.get_attribute("output_shape")
    cropped, output_size = [], []
    for axis, extra in enumerate(node.get_attribute("output_padding", [0, 0])):
        full = (x.shape[axis] - 1) * factor + kernel.shape[axis]
        before, after = pads[axis], pads[axis + 2]
        if output_shape or auto_pad.startswith("SAME"):
            total = (
                full + extra - (output_shape[axis - 2] if output_shape else x.shape[axis] * factor)
            )
            if total < 0 and not output_shape:
                raise ValueError(AMBIGUOUS_PADDING.format(auto_pad))
            before = max(0, total // 2 if auto_pad == "SAME_UPPER" else ceil_div(total, 2))
            after = total - before
        cropped += [before, after - extra]
        output_size.append(full - sum(cropped[-2:]))
    bias = np.broadcast_to(node.get_weights(2, "bias", 0), kernel.shape[-1])
    x = x.append_links(Transposed(kernel, bias, factor, tuple(cropped)))
    return x.replace_shape("nchw", *output_size, len(bias))


OPERATORS: dict[str, Operator] = {
    "MatMul": _trace_matmul,
    "Gemm": _trace_gemm,
    "Conv": _trace_conv,
    "ConvTranspose": _trace_conv_transpose,
}
