"""The edits to a layer stack that the panel offers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..formulas.initializers import Constant
from ..layers import Dense, InputFeatures, Layer, Residual, Standardize


def find_hidden_indices(layers: Sequence[Layer]) -> list[int]:
    """Returns the indices of the Dense layers, excluding the last layer."""
    return [index for index, layer in enumerate(layers[:-1]) if isinstance(layer, Dense)]


def get_features(layers: Sequence[Layer]) -> InputFeatures:
    return next((layer for layer in layers if isinstance(layer, InputFeatures)), InputFeatures())


def accepts_features(layers: Sequence[Layer]) -> bool:
    rest = (layer for layer in layers if not isinstance(layer, Standardize | InputFeatures))
    return not any(layer.find_order_violation([InputFeatures()]) for layer in rest)


def replace_features(layers: Sequence[Layer], features: InputFeatures) -> list[Layer]:
    """Omits the InputFeatures layer if no feature is enabled."""
    rest = [layer for layer in layers if not isinstance(layer, InputFeatures)]
    if features != InputFeatures():
        rest.insert(isinstance(rest[0], Standardize), features)
    return rest


def replace_penalty(layers: Sequence[Layer], **strength: Any) -> list[Layer]:
    return _map_dense_layers(layers, lambda layer: replace(layer, **strength))


def randomize_initializers(layers: Sequence[Layer]) -> list[Layer]:
    """Replaces constant initializers with the default random one."""
    return _map_dense_layers(
        layers,
        lambda layer: replace(layer, init="auto") if isinstance(layer.init, Constant) else layer,
    )


def _map_dense_layers(layers: Sequence[Layer], change: Callable[[Dense], Dense]) -> list[Layer]:
    def map_layer(layer: Layer) -> Layer:
        if isinstance(layer, Residual):
            return Residual(
                _map_dense_layers(layer.layers, change), _map_dense_layers(layer.skip, change)
            )
        return change(layer) if isinstance(layer, Dense) else layer

    return list(map(map_layer, layers))


def replace_fields(layers: Sequence[Layer], indices: Sequence[int], **fields: Any) -> list[Layer]:
    return [
        replace(layer, **fields) if index in indices and isinstance(layer, Dense) else layer
        for index, layer in enumerate(layers)
    ]


def add_hidden_layer(layers: Sequence[Layer]) -> list[Layer]:
    """Repeats the last hidden layer, or adds a first one."""
    *front, last = layers
    assert isinstance(last, Dense)
    dense = [layer for layer in front if isinstance(layer, Dense)]
    new = dense[-1] if dense else Dense(4, "tanh", l1=last.l1, l2=last.l2)
    # An initializer chosen for a first layer or a single neuron does not suit the new depth.
    return [*front, replace(new, init="auto"), replace(last, init="auto")]


def remove_hidden_layer(layers: Sequence[Layer]) -> list[Layer]:
    return [layer for index, layer in enumerate(layers) if index != find_hidden_indices(layers)[-1]]
