"""Makes the default `fit` independent of the targets' scale and offset.

The targets' statistics are propagated backwards to the nearest trained layers. Those are
initialized in the targets' units and get a matching learning-rate gain, so that the network trains
as it would on standardized targets while its outputs and losses stay in the user's units.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..data.arrays import Argument
from ..data.examples import Examples, RowLayout
from ..formulas.optimizers import MAX_RATE_GAINS, RateGain
from ..layers import Affine, Conv2D, Dense, Flatten, PixelShuffle, PReLU, Residual
from ..layers.activate import Activate
from ..layers.network import Network, Node
from ..layers.ranges import compute_value_ranges
from ..layers.softmax import Softmax
from .state import TrainingState

_MAX_SAMPLE_VALUES = 1 << 18  # predicted to measure a skip connection from the input
_MAX_SCALE_RATIO = 8  # adjacent output units within this ratio share one gain
_SELU_SCALE, _SELU_ALPHA = 1.05070099, 1.67326324
_MARGIN = 1e-7  # keeps an inverse activation's argument inside its domain


def _invert_elu(y: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    return np.where(y > 0, y, np.log1p((y / alpha).clip(_MARGIN - 1, 0)))


def _invert_softplus(y: np.ndarray) -> np.ndarray:
    y = y.clip(1e-30)
    return y + np.log(-np.expm1(-y))


# The other built-in activations are close enough to the identity on their range.
_INVERSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "elu": _invert_elu,
    "selu": lambda y: _invert_elu(y / _SELU_SCALE, _SELU_ALPHA),
    "softplus": _invert_softplus,
    "sigmoid": lambda y: np.log(y.clip(1e-30)) - np.log((1 - y).clip(_MARGIN)),
    "tanh": lambda y: np.arctanh(y.clip(_MARGIN - 1, 1 - _MARGIN)),
    "softsign": lambda y: y / (1 - abs(y)).clip(_MARGIN),
    "sine": lambda y: np.arcsin(y.clip(-1, 1)),
}


class Statistics(NamedTuple):
    """Per channel of one value in the network."""

    mean: np.ndarray
    std: np.ndarray

    @property
    def rms(self) -> np.ndarray:
        return np.asarray(np.hypot(self.mean, self.std))


class Calibration(NamedTuple):
    target_scale: float = 1.0
    rate_gains: tuple[RateGain, ...] = ()


def validate_target_range(network: Network, examples: Examples) -> None:
    """Raises ValueError for a target that no weights can produce."""
    low, high, cause = compute_value_ranges(network)[-1]
    if network.loss.uses_target_units and examples.y is not None and cause:
        Argument("y", examples.y, examples.target_names).require(
            lambda y: (y >= low) & (y <= high),
            f"the output's {cause} gives only {low:g} to {high:g}. Scale the targets, or end "
            "with a linear layer",
            examples.weight,
        )


def calibrate_to_targets(state: TrainingState, examples: Examples, is_new: bool) -> Calibration:
    """Returns the learning-rate gains. If `is_new`, it also rescales the initial weights."""
    network = state.network
    if not network.loss.uses_target_units:
        return Calibration()
    assert examples.y is not None
    targets = _measure_channels(examples.y, examples.weight, examples.subset)
    trace = _BackwardTrace(network, targets)
    if trace.has_input_skip:
        targets = _measure_skip_error(state, examples, trace)
        trace = _BackwardTrace(network, targets, inverts_activations=False)

    weights, gains = _get_weights_by_node(state), list[RateGain]()
    # The statistics of the values whose units differ from those of a fresh initialization.
    rescaled: dict[int, Statistics] = {}
    for value, node in enumerate(network.nodes, start=1):
        inputs, outputs = rescaled.get(node.sources[0]), trace.statistics.get(value)
        unit_gains = np.ones(1)
        if _is_affine(node):
            unit_gains = _rescale_affine(weights[node], inputs, outputs)
        elif isinstance(node.layer, PReLU) and outputs:
            (slope,) = weights[node]
            slope[outputs.mean < 0] = 1
            unit_gains = (outputs.std / outputs.rms).min(keepdims=True)
        elif inputs and not outputs and len(inputs.mean) == node.shape[-1]:
            outputs = inputs
        if outputs and (node.is_trained or rescaled.keys() & node.sources):
            rescaled[value] = outputs
        if (unit_gains != 1).any():
            gains += _group_unit_gains(node, unit_gains, MAX_RATE_GAINS - len(gains))
    if is_new:
        state.set_weights([array for arrays in weights.values() for array in arrays])
    return Calibration(_compute_rms(targets.std), _merge_excess_gains(gains))


class _BackwardTrace:
    """The statistics that each value between the output and the last trained layers must have."""

    def __init__(
        self, network: Network, targets: Statistics, inverts_activations: bool = True
    ) -> None:
        self._ranges = compute_value_ranges(network)
        self._inverts_activations = inverts_activations
        self._is_trainable = [False]
        for node in network.nodes:
            self._is_trainable.append(node.is_trained or self._has_trainable_source(node))
        self.statistics = {len(network.nodes): targets}
        #: Whether an untrained function of the input is added to the output.
        self.has_input_skip = False
        for value, node in reversed(list(enumerate(network.nodes, start=1))):
            if value in self.statistics and self._has_trainable_source(node):
                self._propagate(node, value)

    def _has_trainable_source(self, node: Node) -> bool:
        return any(self._is_trainable[source] for source in node.sources)

    def _propagate(self, node: Node, value: int) -> None:
        mean, std = outputs = self.statistics[value]
        source = node.sources[0]
        match node.layer:
            case Residual():
                self._split_between_branches(node, outputs)
            case Activate(activation) if activation.expressions:
                pass  # a custom activation has no known inverse
            case Activate() if self._inverts_activations:
                is_bounded = self._ranges[value].high < math.inf
                self.statistics[source] = _invert_activation(node.layer, outputs, is_bounded)
            case PixelShuffle(factor):
                self.statistics[source] = Statistics(mean.repeat(factor**2), std.repeat(factor**2))
            case Flatten():
                mean, std = (array.reshape(-1, node.input_shape[-1]) for array in outputs)
                variance = (std**2).mean(axis=0) + mean.var(axis=0)
                self.statistics[source] = Statistics(mean.mean(axis=0), np.sqrt(variance))
            case layer if isinstance(layer, PReLU) or not (
                node.is_trained or isinstance(layer, Softmax)
            ):
                self.statistics[source] = outputs

    def _split_between_branches(self, node: Node, outputs: Statistics) -> None:
        """The branch with the widest range gets the offset; ties go to `layers`, not `skip`."""
        trainable = [source for source in node.sources if self._is_trainable[source]]
        self.has_input_skip |= len(trainable) < len(node.sources)
        widest = max(trainable, key=lambda source: sum(np.isinf(self._ranges[source][:2])))
        for source in trainable:
            if source == widest:
                self.statistics[source] = outputs
            elif outputs.std.min() < 1:  # at its initial scale, it would dominate small targets
                self.statistics.setdefault(source, Statistics(0 * outputs.mean, outputs.std))


def _invert_activation(layer: Activate, outputs: Statistics, is_bounded: bool) -> Statistics:
    mean, std = outputs
    if layer.activation_name == "leaky_relu":
        slope = np.where(mean + std < 0, layer.activation.arguments[0] or 1.0, 1.0)
        return Statistics(mean / slope, std / slope)
    invert = _INVERSES.get(layer.activation_name, np.asarray)
    secant = invert(mean + std) - invert(mean)
    # A bounded activation saturates for inputs with a standard deviation above 1.
    secant = secant.clip(max=1 if is_bounded else None)
    return Statistics(invert(mean), np.where(secant > 0, secant, 1.0))


def _is_affine(node: Node) -> bool:
    return isinstance(node.layer, Dense | Conv2D | Affine)


def _rescale_affine(
    arrays: list[np.ndarray], inputs: Statistics | None, outputs: Statistics | None
) -> np.ndarray:
    """Converts [kernel, bias], in place, from standardized units. Returns each unit's gain."""
    (kernel, *biases), gain = arrays, np.ones(arrays[0].shape[-1])
    if inputs:
        input_axis = np.s_[:, None] if kernel.ndim > 1 else np.s_[:]
        kernel /= (inputs.std if biases else inputs.rms)[input_axis]
        for bias in biases:
            bias -= (kernel * inputs.mean[input_axis]).reshape(-1, len(bias)).sum(axis=0)
        # The kernel and the bias share texels, so they get the smaller of their two gains.
        gain /= max(1.0, float(inputs.rms.max()))
    if outputs:
        scale = outputs.std if biases else outputs.rms
        kernel *= scale
        for bias in biases:
            bias[:] = bias * scale + outputs.mean
        gain *= scale
    return gain


def _group_unit_gains(node: Node, unit_gains: np.ndarray, max_groups: int) -> list[RateGain]:
    """Splits a layer's units at the largest changes of gain, as between a price and a count."""
    if not isinstance(node.layer, Dense | Conv2D):  # other layers pack four channels in a texel
        return [RateGain(node.start_texel, node.end_texel, _compute_rms(unit_gains))]
    changes = abs(np.diff(np.log(unit_gains)))
    largest = np.argsort(-changes, kind="stable")[: max(0, max_groups - 1)]
    boundaries = sorted((1 + largest[changes[largest] > math.log(_MAX_SCALE_RATIO)]).tolist())
    return [
        RateGain(
            node.start_texel + start * node.row_stride,
            node.start_texel + end * node.row_stride,
            _compute_rms(unit_gains[start:end]),
        )
        for start, end in pairwise([0, *boundaries, node.units])
    ]


def _merge_excess_gains(gains: list[RateGain]) -> tuple[RateGain, ...]:
    """The earliest ranges become one with their smallest gain, which cannot destabilize a layer."""
    if len(gains) <= MAX_RATE_GAINS:
        return tuple(gains)
    merged, rest = gains[: 1 - MAX_RATE_GAINS], gains[1 - MAX_RATE_GAINS :]
    smallest = min(1.0, *(gain.factor for gain in merged))
    return RateGain(merged[0].start_texel, merged[-1].end_texel, smallest), *rest


def _get_weights_by_node(state: TrainingState) -> dict[Node, list[np.ndarray]]:
    arrays = iter(state.get_weights())
    return {
        node: [next(arrays).astype(np.float64) for tensor in node.tensors if tensor.initialize]
        for node in state.network.nodes
    }


def _measure_channels(
    values: np.ndarray, weight: np.ndarray | None, subset: np.ndarray | None = None
) -> Statistics:
    layout = RowLayout(values.shape[-1], image_size=values.shape[1:-1])
    examples = Examples(layout, values, weight=weight, subset=subset)
    mean, std = examples.compute_mean_and_std()
    # A constant channel has no scale of its own, and must not set that of the others.
    is_constant = examples.extent[0] == examples.extent[1]
    return Statistics(mean, np.where(is_constant, std[~is_constant].min(initial=1.0), std))


def _measure_skip_error(
    state: TrainingState, examples: Examples, trace: _BackwardTrace
) -> Statistics:
    """Statistics of the targets minus the output with all trained branches at zero."""
    assert examples.y is not None
    weights = _get_weights_by_node(state)
    for value, node in enumerate(state.network.nodes, start=1):
        if value in trace.statistics and _is_affine(node):
            weights[node] = [0 * array for array in weights[node]]
    skip_only = TrainingState(state.network, state.optimizer, state.seed, state.context)
    skip_only.copy_columns_from(state)
    skip_only.set_weights([array for arrays in weights.values() for array in arrays])

    rows = np.arange(len(examples))
    if examples.weight is not None:
        rows = np.flatnonzero(examples.take(examples.weight, rows))
    rows = rows[:: len(rows) * examples.layout.value_count // _MAX_SAMPLE_VALUES + 1]
    outputs = skip_only.predict(examples.take(examples.x, rows)).astype(np.float64)
    weight = None if examples.weight is None else examples.take(examples.weight, rows)
    return _measure_channels(examples.take(examples.y, rows) - outputs, weight)


def _compute_rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
