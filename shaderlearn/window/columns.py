"""The diagram's model of a network: columns of neurons, each fed by earlier columns."""

from dataclasses import dataclass

from ..layers import InputFeatures
from ..layers.network import Network, Node


@dataclass(eq=False)
class NeuronColumn:
    """The inputs, a layer with weights, or the sum of two branches."""

    #: The index of the network value that it shows, and that value's width.
    value: int
    width: int
    sources: tuple[NeuronColumn, ...] = ()
    #: The node with its weights.
    node: Node | None = None

    @property
    def name(self) -> str:
        if self.node:
            return f"layer {self.node.depth + 1}"
        return "sum" if self.sources else "input"


def build_columns(network: Network) -> list[NeuronColumn]:
    """A unary node without weights, such as an activation, is merged into its source's column."""
    columns = [NeuronColumn(0, network.inputs)]
    value_columns = columns[:]  # indexed by network value
    for value, node in enumerate(network.nodes, 1):
        sources = tuple(dict.fromkeys(value_columns[source] for source in node.sources))
        if node.has_weights or len(sources) > 1:
            column = NeuronColumn(
                value, node.shape[-1], sources, node if node.has_weights else None
            )
            columns.append(column)
        else:
            column = sources[0]
            if column.sources or isinstance(node.layer, InputFeatures):
                column.value, column.width = value, node.shape[-1]
        value_columns.append(column)
    return columns
