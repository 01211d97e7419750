"""Elementwise operators: arithmetic, normalisation and activations."""

import math
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import onnx

from ... import checks
from ...formulas.activations import ActivationLike
from ...layers import Apply, Clip, PReLU
from . import activations
from .chains import ArrayFunction, Elementwise, Link, add_chains, create_affine, split_common_prefix
from .nodes import Node, Operand, Operator
from .traced import MismatchError, Traced

_FLOATS = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE
FLOAT_TYPES = (*_FLOATS, onnx.TensorProto.BFLOAT16)


def append_affine(x: Traced, scale: np.ndarray | float, shift: np.ndarray | float = 0.0) -> Traced:
    if not (np.isfinite(scale).all() and np.isfinite(shift).all()):
        raise ValueError("its constants give a scale or shift that is not finite")
    return x.append_links(create_affine(scale, shift, x.channels))


def _get_operands(node: Node) -> list[Operand]:
    """Returns the node's inputs, with each constant broadcast to one value per channel."""
    first, *others = (operand for operand in node.inputs if isinstance(operand, Traced))
    for other in others:
        if any(
            a != b and 1 not in (a, b)
            for a, b in zip(first.sizes[::-1], other.sizes[::-1], strict=False)
        ):
            raise MismatchError(f"the shapes {list(first.sizes)} and {list(other.sizes)} differ")
        if (other.shape, other.axes) != (first.shape, first.axes):
            raise ValueError(
                "inputs that depend on the model's input must have one shape and layout, unlike "
                f"these of shapes {list(first.sizes)} and {list(other.sizes)}"
            )
    return [
        operand
        if isinstance(operand, Traced)
        else first.reduce_to_channels(node.get_weights(index, "constant"))
        for index, operand in enumerate(node.inputs)
    ]


def _add_operands(left: Operand, right: Operand) -> Operand:
    if isinstance(left, np.ndarray):
        return left + right if isinstance(right, np.ndarray) else append_affine(right, 1.0, left)
    if isinstance(right, np.ndarray):
        return append_affine(left, 1.0, right)
    return replace(left, chain=add_chains(left.chain, right.chain, left.channels))


def _trace_sub(node: Node) -> Operand:
    left, right = _get_operands(node)
    return _add_operands(left, append_affine(right, -1.0) if isinstance(right, Traced) else -right)


def _trace_mul(node: Node) -> Operand:
    match _get_operands(node):
        case [Traced() as x, np.ndarray() as scale] | [np.ndarray() as scale, Traced() as x]:
            return append_affine(x, scale)
    return _trace_elementwise(np.multiply, node)


def _trace_div(node: Node) -> Operand:
    match _get_operands(node):
        case [Traced() as x, np.ndarray() as divisor]:
            return append_affine(x, 1 / divisor)
    return _trace_elementwise(np.divide, node)


def _trace_min_max(bound_name: str, combine: ArrayFunction, node: Node) -> Operand:
    match _get_operands(node):
        case [Traced() as x]:
            return x
        case [Traced() as x, np.ndarray() as bound] | [np.ndarray() as bound, Traced() as x]:
            if np.ptp(bound):
                raise ValueError("its constant must have the same value for all channels")
            return x.append_links(
                replace(Clip(None, None), **{bound_name: activations.round_to_shortest(bound[0])})
            )
    return _trace_elementwise(lambda *values: reduce(combine, values), node)


def _trace_elementwise(combine: ArrayFunction, node: Node) -> Traced:
    operands = _get_operands(node)
    x = next(operand for operand in operands if isinstance(operand, Traced))
    prefix, _ = split_common_prefix(
        *(operand.chain for operand in operands if isinstance(operand, Traced))
    )
    branches = tuple(
        operand.chain[len(prefix) :]
        if isinstance(operand, Traced)
        else (create_affine(0, operand, x.channels),)
        for operand in operands
    )
    return replace(x, chain=(*prefix, Elementwise(branches, x.channels, combine, node.label)))


def _trace_batch_normalization(node: Node) -> Traced:
    node.get_choice("training_mode", 0)
    node.get_choice("spatial", 1)
    node.ignore_attributes("momentum")
    names = enumerate(("scale", "bias", "mean", "variance"), 1)
    gain, bias, mean, variance = (node.get_weights(*pair) for pair in names)
    scale, shape = gain / np.sqrt(variance + node.get_attribute("epsilon", 1e-5)), [-1]
    shape += [1] * (node.x.rank - 2)
    arrays = (array.reshape(shape) for array in (scale, bias - mean * scale))
    return append_affine(node.x, *map(node.x.reduce_to_channels, arrays))


def _trace_clip(node: Node) -> Traced:
    x = node.x
    # Applying min, then max, also gives ONNX's result when min exceeds max.
    for index, name, sign in (1, "min", -1), (2, "max", 1):
        bound = activations.round_to_shortest(
            np.ravel(node.get_parameter(index, name, sign * math.inf)).item()
        )
        if not sign * bound >= checks.FLOAT32_MAX:
            x = x.append_links(Clip(bound, None) if name == "min" else Clip(None, bound))
    return x


def _append_elu(x: Traced, alpha: float) -> Traced:
    x = x.append_links(Apply("elu"))
    return x if alpha == 1 else x.append_links(activations.create_leaky_relu(alpha, x.channels))


def _trace_selu(node: Node) -> Traced:
    defaults = activations.SELU_ALPHA, activations.SELU_GAMMA
    alpha, gamma = map(node.get_attribute, ("alpha", "gamma"), defaults, strict=False)
    if np.allclose((alpha, gamma), defaults, 1e-7, 0):
        return node.x.append_links(Apply("selu"))
    return append_affine(_append_elu(node.x, alpha), gamma)


def _trace_celu(node: Node) -> Traced:
    alpha = checks.validate_positive("alpha", node.get_attribute("alpha", 1.0))
    return append_affine(append_affine(node.x, 1 / alpha).append_links(Apply("elu")), alpha)


def _trace_gelu(node: Node) -> Traced:
    is_exact = node.get_choice("approximate", "none", ("none", "tanh")) == "none"
    return node.x.append_links(Apply("gelu" if is_exact else activations.TANH_GELU))


def _trace_swish(node: Node) -> Traced:
    alpha = checks.validate_positive("alpha", node.get_attribute("alpha", 1.0))
    return append_affine(append_affine(node.x, alpha).append_links(Apply("silu")), 1 / alpha)


def _trace_hard_sigmoid(node: Node) -> Traced:
    alpha, beta = node.get_attribute("alpha", 0.2), node.get_attribute("beta", 0.5)
    return append_affine(node.x, alpha, beta).append_links(Clip())


def _trace_softmax(node: Node) -> Traced:
    x, is_old = node.x, node.opset < 13
    axis = node.get_attribute("axis", 1 if is_old else -1)
    x.validate_channel_axis(axis)
    if is_old and any(x.axes[axis:][1:]):  # old opsets normalise over all later axes too
        raise ValueError(f"before opset 13, axis={axis} must be the last axis")
    return x.append_links(Apply("softmax"))


def _trace_prelu(node: Node) -> Traced:
    return node.x.append_links(
        Link(PReLU(), (node.x.reduce_to_channels(node.get_weights(1, "slope")),))
    )


def _trace_dropout(node: Node) -> Traced:
    node.ignore_attributes("ratio", "seed")
    if node.get_parameter(2, "training_mode", False):
        raise ValueError("training_mode is not supported: export the model in evaluation mode")
    return node.x


def _trace_cast(node: Node) -> Traced:
    node.ignore_attributes("saturate", "round_mode")
    if (data_type := node.get_attribute("to")) not in FLOAT_TYPES:
        name = onnx.TensorProto.DataType.Name(data_type)
        raise ValueError(f"to={name} is not supported, only floats of 16 bits or more")
    return node.x


def _trace_activation(activation: ActivationLike, node: Node) -> Traced:
    return node.x.append_links(Apply(activation))


_ACTIVATIONS: dict[str, ActivationLike] = {
    **{name: name.lower() for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")},
    "Sin": "sine",
    "Mish": activations.MISH,
    "HardSwish": activations.HARD_SWISH,
}
#: Operators that are supported only within a decomposed activation.
ELEMENTWISE_FUNCTIONS: dict[str, ArrayFunction] = {
    "Erf": activations.erf,
    "Erfc": lambda z: 1 - activations.erf(z),  # not in the standard, but in Keras's GELU
    "Exp": np.exp,
    "Log": np.log,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Where": np.where,
}
OPERATORS: dict[str, Operator] = {
    **{name: partial(_trace_activation, activation) for name, activation in _ACTIVATIONS.items()},
    **{
        name: partial(_trace_elementwise, function)
        for name, function in ELEMENTWISE_FUNCTIONS.items()
    },
    **dict.fromkeys(("Add", "Sum"), lambda node: reduce(_add_operands, _get_operands(node))),
    "Sub": _trace_sub,
    "Mul": _trace_mul,
    "Div": _trace_div,
    "Neg": lambda node: append_affine(node.x, -1.0),
    "Max": partial(_trace_min_max, "low", np.maximum),
    "Min": partial(_trace_min_max, "high", np.minimum),
    "Clip": _trace_clip,
    "BatchNormalization": _trace_batch_normalization,
    "Abs": lambda node: node.x.append_links(activations.create_leaky_relu(-1.0, node.x.channels)),
    "Cos": lambda node: append_affine(node.x, 1.0, np.pi / 2).append_links(Apply("sine")),
    "LeakyRelu": lambda node: node.x.append_links(
        activations.create_leaky_relu(node.get_attribute("alpha", 0.01), node.x.channels)
    ),
    "PRelu": _trace_prelu,
    "Elu": lambda node: _append_elu(node.x, node.get_attribute("alpha", 1.0)),
    "Selu": _trace_selu,
    "Celu": _trace_celu,
    "Gelu": _trace_gelu,
    "Swish": _trace_swish,
    "HardSigmoid": _trace_hard_sigmoid,
    "Softmax": _trace_softmax,
    "Identity": lambda node: node.x,
    "Dropout": _trace_dropout,
    "Cast": _trace_cast,
}
