"""Recognises activations that an exporter has decomposed into primitive operators.

Each exporter uses its own decomposition, so a run of links is matched numerically: to float32
precision, it must equal `gain * f(rate * z) + offset` for a known activation f.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from ...formulas.activations import Activation, ActivationLike, LeakyReLU
from ...layers import Affine, Apply, Clip, PReLU
from .chains import AnyLink, ArrayFunction, Chain, Elementwise, Fork, Link, Sum, create_affine

_GATE = "(1.0 / (1.0 + exp(-clamp(z * (1.59576912 + 0.07135482 * z * z), -80.0, 80.0))))"
TANH_GELU = Activation(
    f"z * {_GATE}", f"{_GATE} + y * (1.0 - {_GATE}) * (1.59576912 + 0.21406445 * z * z)"
)
_EXP = "exp(min(z, 20.0))"
_SQUARE = f"{_EXP} * ({_EXP} + 2.0)"
_TANH = f"({_SQUARE} / ({_SQUARE} + 2.0))"  # of softplus
MISH = Activation(
    f"z * {_TANH}", f"{_TANH} + z * (1.0 - {_TANH} * {_TANH}) * {_EXP} / (1.0 + {_EXP})"
)
_RAMP = "clamp(z / 6.0 + 0.5, 0.0, 1.0)"
HARD_SWISH = Activation(f"z * {_RAMP}", f"{_RAMP} + z / 6.0 * step(abs(z), 3.0)")

erf = np.vectorize(math.erf, otypes=[float])
SELU_ALPHA, SELU_GAMMA = 1.6732632423543772, 1.0507009873554805

_FUNCTIONS: dict[ActivationLike, ArrayFunction] = {
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "elu": lambda z: np.maximum(z, 0) + np.expm1(np.minimum(z, 0)),
    "selu": lambda z: SELU_GAMMA * np.where(z > 0, z, SELU_ALPHA * np.expm1(z)),
    "softplus": lambda z: np.logaddexp(0, z),
    "softsign": lambda z: z / (1 + abs(z)),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "gelu": lambda z: z * (1 + erf(z / 2**0.5)) / 2,
    "sine": np.sin,
    TANH_GELU: lambda z: z * (1 + np.tanh((2 / np.pi) ** 0.5 * (z + 0.044715 * z**3))) / 2,
    MISH: lambda z: z * np.tanh(np.logaddexp(0, z)),
    HARD_SWISH: lambda z: z * np.clip(z / 6 + 0.5, 0, 1),
}
_POSITIVE_POINTS = np.r_[np.geomspace(1e-6, 1e20, 131), np.linspace(0.01, 10, 300)]
_POINTS = np.r_[0.0, 1.0, -1.0, _POSITIVE_POINTS, -_POSITIVE_POINTS][:, None]
_TOLERANCE = 1e-6
_MAX_CONTEXT_LINKS = 4  # links on either side of an Elementwise that may belong to its activation
_MAX_RATES = 8


def is_pointwise(link: AnyLink, is_uniform: bool = False) -> bool:
    """Whether each output depends on one input, and optionally, identically in every channel."""
    if isinstance(link, Fork):
        return all(is_pointwise(child, is_uniform) for branch in link.branches for child in branch)
    return (
        isinstance(link, Link)
        and isinstance(link.layer, Affine | Apply | Clip | PReLU)
        and link.layer != Apply("softmax")
        and not (is_uniform and any(map(np.ptp, link.arrays)))
    )


def recognize_activations(chain: Chain) -> Chain:
    """Replaces decomposed activations by `Apply` links, except those nested in a `Sum`."""
    result: list[AnyLink] = []
    position = 0
    while position < len(chain):
        link, position = chain[position], position + 1
        if isinstance(link, Sum) and _is_positively_homogeneous(link):
            result += _convert_to_prelu(link)
        elif isinstance(link, Elementwise):
            position += _replace_elementwise(result, link, chain[position:][:_MAX_CONTEXT_LINKS])
        else:
            result.append(link)
    return tuple(result)


def round_to_shortest(number: float) -> float:
    """The shortest decimal that rounds to the same float32: 0.1 for 0.10000000149."""
    return float(str(np.float32(number)))


def create_leaky_relu(slope: float, channels: int) -> Link:
    if slope < 0:
        return Link(PReLU(), (np.full(channels, slope),))
    return Link(Apply(LeakyReLU(round_to_shortest(slope))))


def _replace_elementwise(result: list[AnyLink], elementwise: Elementwise, following: Chain) -> int:
    """Rewrites the tail of `result`, and returns how many `following` links it consumed."""
    extents = product(range(min(_MAX_CONTEXT_LINKS, len(result)) + 1), range(len(following) + 1))
    for before, after in sorted(extents, key=sum):
        start = len(result) - before
        run = (*result[start:], elementwise, *following[:after])
        if all(is_pointwise(link, is_uniform=True) for link in run) and (
            replacement := _match_activation(run, elementwise.channels)
        ):
            result[start:] = replacement
            return after
    raise ValueError(
        f"{elementwise.label}: it is supported only with constants, or as part of an activation: "
        f"{', '.join(name for name in _FUNCTIONS if isinstance(name, str))}, "
        "leaky_relu, mish or hardswish"
    )


def _match_activation(run: Chain, channels: int) -> Chain:
    y = _evaluate_chain(run, _POINTS, 1)
    if not np.isfinite(y).all():
        return ()
    slope = round_to_shortest(((y[0] - y[2]) / (y[1] - y[0])).item())
    rates = list(dict.fromkeys([1.0, *map(abs, _iterate_scales(run))]))[:_MAX_RATES]
    candidates = [*_FUNCTIONS, *([LeakyReLU(slope)] if 0 < slope < 1e6 else [])]
    matches: dict[tuple[bool, bool], Chain] = {}
    for rate, sign, activation in product(rates, (1, -1), candidates):
        link = Link(Apply(activation))
        f = _evaluate_chain((link,), sign * rate * _POINTS, 1)
        gain = ((y[1] - y[2]) / (f[1] - f[2])).item()
        offset = (y[0] - gain * f[0]).item()
        if (abs(gain * f + offset - y) <= _TOLERANCE * (abs(y) + abs(y[1] - y[2]))).all():
            offset *= abs(offset) > _TOLERANCE * abs(gain)
            gain = 1.0 if abs(gain - 1) < _TOLERANCE else gain
            links = (
                create_affine(sign * rate, 0, channels),
                link,
                create_affine(gain, offset, channels),
            )
            matches.setdefault((offset != 0, gain != 1), links)
    return matches[min(matches)] if matches else ()  # sigmoid(z) is also 1 - sigmoid(-z)


def _iterate_scales(chain: Chain) -> Iterator[float]:
    for link in chain:
        if isinstance(link, Fork):
            for branch in link.branches:
                yield from _iterate_scales(branch)
        elif isinstance(link, Link) and isinstance(link.layer, Affine):
            yield float(link.arrays[0][0])


def _evaluate_chain(chain: Chain, z: np.ndarray, channels: int | None = None) -> np.ndarray:
    """Evaluates a pointwise chain at the column `z`, for its first `channels` channels."""
    for link in chain:
        if isinstance(link, Fork):
            combine = link.combine if isinstance(link, Elementwise) else np.add
            operands = (_evaluate_chain(branch, z, channels) for branch in link.branches)
            z = combine(*operands).astype(float)
            z = np.nan_to_num(z, nan=np.nan)  # so that an overflow times zero is zero
            continue
        assert isinstance(link, Link)
        match link.layer, [array[:channels] for array in link.arrays]:
            case Affine(), [scale, shift]:
                z = z * scale + shift
            case PReLU(), [slope]:
                z = np.where(z > 0, z, slope * z)
            case Clip(low, high), _:
                z = np.clip(z, low, high)
            case Apply(LeakyReLU(leak)), _:
                z = np.where(z > 0, z, leak * z)
            case Apply(activation), _:
                z = _FUNCTIONS[activation](z)
    return z


def _is_positively_homogeneous(link: AnyLink) -> bool:
    """Whether `link` is linear on each side of zero, and maps zero to zero."""
    match link:
        case Sum(branches):
            return all(_is_positively_homogeneous(child) for branch in branches for child in branch)
        case Link(Affine(), (_, shift)):
            return not shift.any()
        case Link(PReLU() | Apply("relu" | LeakyReLU())):
            return True
    return False


def _convert_to_prelu(link: Sum) -> Chain:
    """Keras exports a PReLU as relu(x) - slope * relu(-x)."""
    ones = np.ones(link.channels)
    above, below = _evaluate_chain((link,), np.stack([ones, -ones]))
    if not above.all():
        return (link,)
    prelu = () if (above == -below).all() else (Link(PReLU(), (-below / above,)),)
    return *prelu, create_affine(above, 0, link.channels)
