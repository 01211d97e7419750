"""The table that `Sequential.summary` prints."""

from dataclasses import MISSING, fields
from itertools import pairwise
from typing import Any

from .. import notebook
from ..formulas.losses import Criterion
from ..formulas.optimizers import Optimizer
from .layer import Layer
from .network import Network, build_network, has_image_layers


def format_summary(
    layers: tuple[Layer, ...],
    loss: Criterion,
    optimizer: Optimizer,
    built: Network | None,
    as_html: bool = False,
) -> str:
    """Until the model is built, cells that depend on the input shape show a question mark."""
    trial_shapes = [(192, 192, 1), (384, 384, 2)] if has_image_layers(layers) else [(1,), (2,)]
    try:
        one, other = (
            _get_cells(built or build_network(layers, loss, shape)) for shape in trial_shapes
        )
    except ValueError:
        raise ValueError("these layers depend on the input's shape: call build first") from None
    names = ["input", *map(_format_description, layers), "total"]
    table = [("layer", "outputs", "parameters")]
    for name, *rows in zip(names, one, other, strict=True):
        shape, count = (a if a == b else "?" for a, b in zip(*rows, strict=True))
        table.append((name, shape, count))
    footer = f"loss {loss.argument}, optimizer {_format_description(optimizer, always='lr')}"
    if as_html:
        return notebook.format_table(table) + notebook.format_text(footer)
    name_width = max(map(len, names))
    shape_width = max(len(shape) + 1 for _, shape, _ in table)
    lines = [
        f"{name:{name_width}}  {shape:>{shape_width}}  {count:>11}" for name, shape, count in table
    ]
    return "\n".join([*lines, footer])


def _get_cells(network: Network) -> list[tuple[str, str]]:
    """The output shape and trained parameter count of the input, each layer and the total."""
    shapes = [network.nodes[0].input_shape, *(node.shape for node in network.nodes)]
    sizes = [
        sum(tensor.size for tensor in node.tensors if tensor.is_trained) for node in network.nodes
    ]
    rows = [
        (" x ".join(f"{size:,}" for size in shapes[end]), f"{sum(sizes[start:end]):,}")
        for start, end in pairwise((0, 0, *network.ends))
    ]
    return [*rows, ("", f"{sum(sizes):,}")]


def _format_description(description: Any, always: str = "") -> str:
    """The repr without default values."""
    arguments = [
        _format_value(value) if field.default is MISSING else f"{field.name}={_format_value(value)}"
        for field in fields(description)
        if (value := getattr(description, field.name)) != field.default or field.name == always
    ]
    return f"{type(description).__name__}({', '.join(arguments)})"


def _format_value(value: object) -> str:
    holds_layers = isinstance(value, tuple) and all(isinstance(item, Layer) for item in value)
    return f"[{len(value)} layers]" if holds_layers else repr(value)  # type: ignore[arg-type]
