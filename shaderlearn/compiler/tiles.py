"""The tile generator: any ops at any size, as a sequence of passes over tiles.

A fragment computes one tile, which is one channel group (a vec4) in each of several rows:

    value   a block         a tile's rows
    rows    a few examples  those examples
    images  one example     a run of pixels, so that a kernel's taps share their fetches

An image's tiles are ordered by group, then by run, then by row. Pixels past its right edge are
zeros, and a final tile of zeros represents everything outside. Sizes are uniforms, so dense layers
of any width, and images of any size, share their shaders.

The statements are in shaders/passes/layered/.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..counting import ceil_div
from ..layers.layer import Shape, count_pixel_groups
from .accessors import Accessors, Index, collect_definitions, get_node_constants
from .ops import Op, OpList
from .symbols import Pixel, Symbol, pixel_at, symbol

# To save a draw, each fragment of a row recomputes a sum this short, such as a narrow softmax.
_MAX_RECOMPUTED_TERMS = 4
_CHANNEL_COUNTS = "inputs", "outputs", "units", "span", "width"


class TileStyle(NamedTuple):
    """The tile sizes of a device profile."""

    max_sum_terms: int  # a longer sum is split between two passes
    #: The examples in a tile of rows. Seven leave one attachment, of the eight, for the metrics.
    example_count: int
    run_length: int  # the pixels in an image's tile, whose metrics take a separate pass
    max_unroll_factor: int  # terms that one loop iteration adds
    pixels_in_flight: int  # whose fetches are issued together

    def count_rows(self, op: Op) -> int:
        return self.run_length if op.is_image else self.example_count

    def count_blocks(self, op: Op, example_count: int) -> int:
        return example_count if op.is_image else ceil_div(example_count, self.example_count)

    def count_runs(self, op: Op) -> tuple[int, int]:
        """In a block, vertically and horizontally. A block of rows is one run."""
        return (op.shape[0], ceil_div(op.shape[1], self.run_length)) if op.is_image else (1, 1)

    def count_block_tiles(self, op: Op) -> int:
        return math.prod(self.count_runs(op)) * count_pixel_groups(op.shape) + op.is_image

    def get_unrolled_terms(self, op: Op) -> list[Index]:
        """The terms that iteration `k` of the op's loop adds."""
        count = op.node.layer.unroll_factor
        count = count if count <= self.max_unroll_factor else 1
        return [Symbol("k", count, offset) for offset in range(count)]


@dataclass(frozen=True)
class TilePass:
    """The ops of one draw. It writes the last one's value, and the others stay in registers."""

    ops: tuple[Op, ...]
    style: TileStyle
    #: A long sum is split between two passes. The first writes partial sums.
    writes_partial_sums: bool = False
    #: The op whose partial sums the previous pass wrote, and this one merges.
    merged_op: Op | None = None
    #: It writes an image's loss and accuracy instead of the gradients.
    writes_only_metrics: bool = False

    @property
    def result(self) -> Op:
        return self.ops[-1]

    @property
    def rows(self) -> range:
        return range(self.style.count_rows(self.result))

    @property
    def has_metrics(self) -> bool:
        """They are in the last attachment."""
        is_row_loss = self.result.macro == "loss" and not self.result.is_image
        return self.writes_only_metrics or is_row_loss

    @property
    def attachment_count(self) -> int:
        return 1 if self.writes_only_metrics else len(self.rows) + self.has_metrics

    @cached_property
    def matrices(self) -> list[Op]:
        """The values that it fetches."""
        operands = (operand for op in self.ops for operand in op.operands.values())
        return [operand for operand in dict.fromkeys(operands) if operand not in self.ops]

    @cached_property
    def quad_op(self) -> Op | None:
        """The product that the fragments of a quad could split among them."""
        if self.result.group_count == 1 or self.result.is_image:
            return None
        sums = (op for op in self.ops if op.term_count and op is not self.merged_op)
        products = (
            op for op in sums if op.node.is_product and op.group_count == self.result.group_count
        )
        return next(products, None)

    @property
    def reads_data(self) -> bool:
        return any(op.macro in ("input", "loss") for op in self.ops)

    @property
    def definitions(self) -> str:
        return collect_definitions(
            op.node.layer for op in self.ops if op.macro not in ("input", "loss")
        )

    @cached_property
    def image_sizes(self) -> dict[Shape, str]:
        """A uniform's name for each distinct (height, width)."""
        shapes = [op.shape for op in (self.result, *self.matrices)]
        shapes += [shape for op in self.ops for shape in (op.node.input_shape, op.node.shape)]
        sizes = dict.fromkeys(shape[:2] for shape in shapes if len(shape) > 1)
        return {size: f"size{index}" for index, size in enumerate(sizes)}

    @cached_property
    def uniforms(self) -> dict[str, int | Shape]:
        uniforms: dict[str, int | Shape] = {
            name: size[::-1] for size, name in self.image_sizes.items()
        }
        for index, op in enumerate(self.ops):
            uniforms |= {f"{name}{index}": value for name, value in self.get_constants(op).items()}
        return uniforms

    def format_shape(self, op: Op) -> str:
        """An image's (width, height, groups in a pixel)."""
        return f"ivec3({self.image_sizes[op.shape[:2]]}, {count_pixel_groups(op.shape)})"

    def get_constants(self, op: Op) -> dict[str, int]:
        iterations = op.term_count // len(self.style.get_unrolled_terms(op))
        return get_node_constants(op.node) | {"width": op.width, "iterations": iterations}

    def get_op_group(self, op: Op) -> Index:
        """A value of one group is broadcast to all groups of a wider result."""
        is_broadcast = (
            op.width <= 4 if op.is_image else op.group_count == 1 < self.result.group_count
        )
        return 0 if is_broadcast else "group"

    def create_accessors(self, op: Op, row: int, fetches: Fetches) -> Accessors:
        return _TileAccessors(self, op, row, fetches)

    def create_fetches(self) -> Fetches:
        return Fetches()

    def batch_terms(
        self, terms: Sequence[Index | None]
    ) -> Iterator[list[tuple[int, Index | None]]]:
        """Each (row, term), batched by the pixel that it reads."""
        pixel_count = len(self.rows) + len(terms) - 1
        size = self.style.pixels_in_flight if self.image_sizes else pixel_count
        for first in range(0, pixel_count, size):
            yield [
                (row, term)
                for shift, term in enumerate(terms)
                for row in self.rows
                if first <= row + shift < first + size
            ]


class Fetches:
    """Binds each distinct fetch to one variable, so that all rows of a tile share the weights."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}
        self._declared_count = 0

    def bind(self, glsl_type: str, expression: str) -> str:
        return self._names.setdefault((glsl_type, expression), f"fetched{len(self._names)}")

    def take_declarations(self) -> list[str]:
        """Of the variables bound since the last call."""
        pending = list(self._names.items())[self._declared_count :]
        self._declared_count = len(self._names)
        return [f"{glsl_type} {name} = {source};" for (glsl_type, source), name in pending]


@lru_cache(maxsize=256)
def build_tile_passes(ops: OpList, style: TileStyle) -> tuple[TilePass, ...]:
    """Fuses each op into the next pass if no other pass reads it, and splits long sums."""
    readers: dict[Op, list[tuple[Op, str]]] = defaultdict(list)
    for reader in (*ops.chain, *ops.weight_gradients):
        for accessor, operand in reader.operands.items():
            readers[operand].append((reader, accessor))

    passes: list[TilePass] = []
    for op in reversed(ops.chain):
        unfused = TilePass((op,), style)
        if op.macro == "loss" and op.is_image:
            passes += [replace(unfused, writes_only_metrics=True)] + [unfused] * bool(readers[op])
        elif passes and _can_fuse(op, passes[-1], readers[op]):
            passes[-1] = TilePass((op, *passes[-1].ops), style)
        else:
            passes.append(unfused)
        if op.term_count > style.max_sum_terms:
            passes[-1] = replace(passes[-1], merged_op=op)
            passes.append(replace(unfused, writes_partial_sums=True))
    return tuple(reversed(passes))


def _can_fuse(op: Op, later: TilePass, readers: list[tuple[Op, str]]) -> bool:
    if (
        op.macro == "loss"
        or later.writes_partial_sums
        or (later.result.macro == "loss" and later.result.is_image)  # two passes read its operand
        or any(reader not in later.ops for reader, _ in readers)
    ):
        return False
    is_elementwise = all(
        name not in reader.gathered_operands and reader.shape == op.shape
        for reader, name in readers
    )
    if op.is_image or later.result.is_image:
        # An op that gathers from other pixels has all its fetches in flight at once, which leaves
        # no registers for a sum in the same pass.
        would_spill = (
            op.gathered_operands
            and not op.term_count
            and any(other.term_count for other in later.ops)
        )
        return is_elementwise and op.shape == later.result.shape and not would_spill
    if op.group_count == 1 == later.result.group_count:
        return True
    if op.group_count == 1:
        return op.term_count <= _MAX_RECOMPUTED_TERMS
    return is_elementwise and op.group_count == later.result.group_count


class _TileAccessors(Accessors):
    def __init__(self, code: TilePass, op: Op, row: int, fetches: Fetches) -> None:
        super().__init__(op.node)
        self._pass, self._op, self._row, self._fetches = code, op, row, fetches
        index = code.ops.index(op)
        # An image's channel counts are literals, since a narrow one has many products with zero.
        literal_names = _CHANNEL_COUNTS if op.is_image else ()
        self.constants = {
            name: value if name in literal_names else symbol(f"{name}{index}")
            for name, value in code.get_constants(op).items()
        }
        self.input_size, self.output_size = (
            code.image_sizes.get(shape[:2], "") for shape in (op.node.input_shape, op.node.shape)
        )
        self.position = f"get_position({row})"
        self.pixel = pixel_at(self.pixel.x + row, self.pixel.y)

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        source = self._op.operands[operand]
        if source in self._pass.ops:
            return f"tile{self._pass.ops.index(source)}[{self._row}]"
        locate = self._locate_in_image if source.is_image else self._locate_in_rows
        texel = f"FETCH(matrix{self._pass.matrices.index(source)}, {locate(source, group, at)})"
        is_narrow = source.is_image and source.width < 4
        return self._bind_texel(
            f"keep_first_lanes({texel}, {source.width})" if is_narrow else texel
        )

    def group_in_example(self, group: Index) -> Index:
        return f"get_texel_index({self.pixel}, {group})" if self._op.is_image else group

    def texel(self, index: Index) -> str:
        texture = "parameters" if self.node.is_trained else "constants"
        return self._bind_texel(f"TEXEL({texture}, {index})")

    def once(self, glsl_type: str, expression: str) -> str:
        return self._fetches.bind(glsl_type, expression)

    def weights(self, group: Index, k: Index) -> str:
        return self.once("mat4", super().weights(group, k))

    def column(self, group: Index, index: Index) -> str:
        return self.once("vec4", super().column(group, index))

    def _locate_in_rows(self, source: Op, group: Index, at: str | None) -> str:
        """The attachment and the tile index, as two GLSL arguments."""
        stride = f"stride{self._pass.matrices.index(source)}"
        if self._op.is_image:
            rows = self._pass.style.example_count
            return f"block % {rows}, block / {rows} * {stride} + {group}"
        return f"{self._row}, block * {stride} + {group}"

    def _locate_in_image(self, source: Op, group: Index, at: str | None) -> str:
        example = "block" if self._op.is_image else f"min(get_example({self._row}), count - 1)"
        function, at = ("get_tile_or_zeros", at) if at else ("get_tile", self.pixel)
        if isinstance(at, Pixel) and at.x.base == "pixel.x":  # the offset in the run is a constant
            attachment: Index = at.x.offset % self._pass.style.run_length
            at = pixel_at(at.x - attachment, at.y)
        else:
            at = self.once("ivec2", at.strip())
            attachment = f"{at}.x & {self._pass.style.run_length - 1}"
        tile = f"{function}({self._pass.format_shape(source)}, {example}, {at}, {group})"
        return f"{attachment}, {self.once('int', tile)}"

    def _bind_texel(self, fetch: str) -> str:
        """A sparse layer's rows share no fetches, and binding all of them would spill registers."""
        return fetch if self.node.layer.is_sparse else self.once("vec4", fetch)
