"""The interface through which generators expand a layer's GLSL file.

The file holds macros that give expressions of type vec4. It does not know where values or
weights are stored: it calls accessors, which each generator implements.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

from ..layers.layer import Layer, count_pixel_groups
from ..layers.network import Node
from .render import get_environment
from .symbols import Index, Pixel, pixel_at, symbol

__all__ = ["ZERO", "Accessors", "Index", "collect_definitions", "get_node_constants", "load_macros"]

ZERO = "vec4(0.0)"


def load_macros(layer: Layer, **names: object) -> Any:
    template = get_environment().get_template(f"layers/{layer.formula}.glsl")
    return template.make_module({"layer": layer, **names})


def collect_definitions(layers: Iterable[Layer], portable: bool = False) -> str:
    """The functions that these layers' expressions call, each once."""
    files = (load_macros(layer, portable=portable) for layer in dict.fromkeys(layers))
    return "".join(
        dict.fromkeys(file.definitions() for file in files if hasattr(file, "definitions"))
    )


def get_node_constants(node: Node) -> dict[str, int]:
    """The integers that a layer's file may refer to."""
    widths = {"inputs": node.input_shape[-1], "outputs": node.shape[-1]}
    block = {"first": node.start_texel, "units": node.units, "span": node.row_stride}
    return widths | block | {"stream": node.stream}


class Accessors(ABC):
    """One node's formula, for one row."""

    #: Whether the host has already subtracted the inputs' mean, as it does for all data it packs.
    is_centred = True
    #: The row's position in its epoch, and the epoch's key: what random numbers are hashed from.
    position, key = "position", "key"
    #: For images, each an ivec2: the pixel being computed, and the node's two sizes.
    pixel = Pixel("pixel")
    input_size, output_size = "input_size", "output_size"

    def __init__(self, node: Node) -> None:
        self.node = node
        self.constants: dict[str, Index] = dict(get_node_constants(node))

    @abstractmethod
    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        """Four numbers of one of the layer's inputs, of its output "y" or of that one's "dy".

        An image's are of the pixel being computed, or of the pixel `at`, with zeros outside.
        """

    def group_in_example(self, group: Index) -> Index:
        """The index of `group` across all of an image's pixels."""
        return group

    @abstractmethod
    def texel(self, index: Index) -> str:
        """A texel of the texture that holds the node's parameter block."""

    def table(self, unit: Index, k: Index) -> str:
        first, span = self.constants["first"], self.constants["span"]
        if isinstance(first, int) and isinstance(span, int) and isinstance(unit, int):
            start = first + span * unit
            return self.texel(start + k if isinstance(k, int) else f"{start} + {k}")
        return self.texel(f"{first} + {span} * {unit} + {k}")

    def weights(self, group: Index, k: Index) -> str:
        """A mat4 whose columns are texel k of four units."""
        return f"mat4({', '.join(self._get_unit_texels(group, k))})"

    def column(self, group: Index, index: Index) -> str:
        """One float of each of four units."""
        k, lane = (
            divmod(index, 4) if isinstance(index, int) else (f"({index} >> 2)", f"{index} & 3")
        )
        return f"vec4({', '.join(f'{texel}[{lane}]' for texel in self._get_unit_texels(group, k))})"

    def once(self, glsl_type: str, expression: str) -> str:
        """An expression that a generator may bind to a variable, to evaluate it only once."""
        return expression

    def has(self, macro: str) -> bool:
        return hasattr(self._macros, macro)

    def call(self, macro: str, *arguments: Index) -> str:
        return getattr(self._macros, macro)(*map(symbol, arguments)).strip()

    def start(self, macro: str, group: Index) -> str:
        """The macro's value, which is the initial value of the sum of its terms."""
        return self.call(macro, group) if self.has(macro) else ZERO

    def add_term(self, total: str, macro: str, group: Index, k: Index) -> str:
        return self.add(total, macro, self.call(f"{macro}_term", group, k))

    def add(self, total: str, macro: str, term: str) -> str:
        """The statement that accumulates `term` into `total`."""
        if self.has(f"{macro}_merge"):
            return f"{total} = {getattr(self._macros, f'{macro}_merge')(total, term).strip()};"
        return f"{total} += {term};"

    @cached_property
    def _macros(self) -> Any:
        node = self.node
        names = "table weights column once group_in_example is_centred position key"
        names += " pixel input_size output_size"
        shared = {name: getattr(self, name) for name in names.split()}
        values = {name: partial(self.value, name) for name in (*node.layer.operands, "y", "dy")}
        # These are always literals, so a file that uses them is compiled for each shape.
        shape_constants = {
            "input_shape": node.input_shape,
            "input_groups": count_pixel_groups(node.input_shape),
            "output_groups": count_pixel_groups(node.shape),
        }
        shared |= {"symbol": symbol, "pixel_at": pixel_at}
        return load_macros(node.layer, **values, **self.constants, **shared, **shape_constants)

    def _get_unit_texels(self, group: Index, k: Index) -> list[str]:
        units = self.constants["units"]
        if isinstance(group, int) and isinstance(units, int):
            return [
                self.table(unit, k) if unit < units else ZERO
                for unit in range(4 * group, 4 * group + 4)
            ]
        if isinstance(units, int) and units % 4 == 0:
            return [self.table(f"(4 * {group} + {lane})", k) for lane in range(4)]
        # Padding units repeat the last real one, so they are as finite as it is.
        return [self.table(f"min(4 * {group} + {lane}, {units} - 1)", k) for lane in range(4)]
