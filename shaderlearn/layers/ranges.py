"""Interval analysis: bounds on each value of a network that hold for all weights and inputs."""

import math
from typing import NamedTuple

from .activate import Activate
from .clip import Clip
from .network import Network, Node
from .pad import Pad
from .residual import Residual
from .softmax import Softmax

_ACTIVATION_BOUNDS = {
    **dict.fromkeys(("sigmoid", "softmax"), (0, 1)),
    **dict.fromkeys(("tanh", "softsign", "sine"), (-1, 1)),
    **dict.fromkeys(("relu", "softplus"), (0, math.inf)),
    "elu": (-1, math.inf),
    "selu": (-1.76, math.inf),
    "gelu": (-0.17, math.inf),
    "silu": (-0.28, math.inf),
}


class ValueRange(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    #: The activation or layer that sets the bounds, for error messages.
    cause: str = ""


def compute_value_ranges(network: Network) -> list[ValueRange]:
    """One range per value: the input first, the output last."""
    ranges = [ValueRange()]
    for node in network.nodes:
        ranges.append(_compute_output_range(node, [ranges[source] for source in node.sources]))
    return ranges


def _compute_output_range(node: Node, operands: list[ValueRange]) -> ValueRange:
    x = operands[0]
    match node.layer:
        case Activate(activation) if activation.arguments == (0.0,):
            return ValueRange(0, math.inf, "LeakyReLU(0)")
        case Activate() | Softmax():
            name = node.layer.activation_name
            low, high = _ACTIVATION_BOUNDS.get(name, (-math.inf, math.inf))
            return ValueRange(low, high, name)
        case Clip(lower, upper):
            low = -math.inf if lower is None else lower
            high = math.inf if upper is None else upper
            cause = x.cause if low <= x.low and x.high <= high else "Clip"
            return ValueRange(min(max(x.low, low), high), min(max(x.high, low), high), cause)
        case Residual():
            return ValueRange(x.low + operands[1].low, x.high + operands[1].high, "Residual")
        case Pad(mode="zeros"):
            return x._replace(low=min(x.low, 0), high=max(x.high, 0))
    # A layer without a parameter block only moves, selects or averages its inputs.
    return ValueRange() if node.units else x
