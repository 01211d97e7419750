"""The layered plan's weight gradient: the draws that write it, and the offset of each texel."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from ...compiler.ops import Op
from ...compiler.symbols import Index, Symbol
from ...compiler.tiles import TilePass
from ...counting import ceil_div, round_up
from ...gpu import LOOP_BUDGET, MAX_ATTACHMENTS, Buffer, Device
from ...layers.network import Node
from ..plan import Workload
from ..sums import BufferPool, Terms
from .propagator import Inputs
from .quad_splitting import (
    QUAD_PAIR_SIZE,
    QUAD_SIZE,
    QUAD_TARGET_WIDTH,
    get_quad_capacity,
    is_split_profitable,
)

_MIN_CHUNK_TILES = 4  # for each fragment
_MAX_CHUNK_TILES = 256  # more would lose precision in a float32 sum


class Matrix(NamedTuple):
    buffer: Buffer
    stride: int  # tiles in a block


def get_matrix_inputs(code: TilePass, matrices: Mapping[Op, Matrix]) -> Inputs:
    """See shaders/passes/layered/matrices.glsl."""
    inputs: Inputs = dict(code.uniforms)
    for index, op in enumerate(code.matrices):
        inputs[f"matrix{index}"], inputs[f"stride{index}"] = matrices[op]
    return inputs


class WorkerLayout(NamedTuple):
    """The texels and strips of a gradient that one worker, a fragment or a quad, computes.

    A strip is eight units, and a segment is one texel of each unit in a strip.
    """

    texel_count: int
    strip_count: int
    group_count: int  # of a strip, that contain any units
    #: For a kernel 3 wide, the term of the quad's fourth lane, which is the bias. Only the first
    #: column's result is used.
    bias_term: int | None = None

    @classmethod
    def from_op(cls, op: Op, split_factor: int) -> WorkerLayout:
        node = op.node
        group_count = 1 if op.is_image and node.units <= 4 else 2
        if split_factor == 1:
            return cls(1, 1, group_count)
        if not op.is_image:
            return cls(2, 2, group_count)
        if node.layer.unroll_factor == QUAD_SIZE - 1:  # a kernel row, whose taps share their pixels
            return cls(
                QUAD_SIZE - 1, 1, group_count, node.row_stride - node.row_stride % (QUAD_SIZE - 1)
            )
        return cls(QUAD_SIZE, 1, group_count)

    @property
    def segments(self) -> list[tuple[int, Index]]:
        """Each lane's strip within the worker, and its term."""
        segments: list[tuple[int, Index]] = [
            (strip, Symbol("column", self.texel_count, k))
            for strip, k in product(range(self.strip_count), range(self.texel_count))
        ]
        return segments if self.bias_term is None else [*segments, (0, self.bias_term)]

    @property
    def split_factor(self) -> int:
        return len(self.segments)

    def count_columns(self, node: Node) -> int:
        """The workers along one unit."""
        return ceil_div(self.bias_term or node.row_stride, self.texel_count)

    def count_segments(self, node: Node) -> int:
        workers = self.count_columns(node) * ceil_div(
            node.units, MAX_ATTACHMENTS * self.strip_count
        )
        return workers if self.split_factor == 1 else round_up(QUAD_SIZE * workers, QUAD_PAIR_SIZE)

    def locate_segments(self, node: Node, strip: np.ndarray, k: np.ndarray) -> np.ndarray:
        column, lane = np.where(
            k == self.bias_term, [[0], [QUAD_SIZE - 1]], np.divmod(k, self.texel_count)
        )
        worker = strip // self.strip_count * self.count_columns(node) + column
        return self.split_factor * worker + strip % self.strip_count * self.texel_count + lane


class TileGradient:
    def __init__(self, device: Device, workload: Workload, max_rows: int) -> None:
        self._device, self._texel_count = device, workload.network.texels
        self._style = device.profile.tiles
        ops = [op for op in workload.ops.weight_gradients if not op.node.layer.is_sparse]
        if any(op.is_image and op.shape[1] > LOOP_BUDGET // 2 for op in ops):
            raise ValueError(f"images to train on may be at most {LOOP_BUDGET // 2:,} pixels wide")
        capacity = get_quad_capacity(device) // self._get_min_chunks(ops, max_rows)
        required = sum(WorkerLayout.from_op(op, QUAD_SIZE).count_segments(op.node) for op in ops)
        max_lines = max(self._count_lines(op, workload.max_batch_size or max_rows) for op in ops)
        can_split = required <= capacity and max_lines >= QUAD_SIZE

        def select_layout(op: Op) -> WorkerLayout:
            single, split = WorkerLayout.from_op(op, 1), WorkerLayout.from_op(op, QUAD_SIZE)
            counts = single.count_segments(op.node), split.count_segments(op.node)
            is_faster = split.bias_term or is_split_profitable(workload, op, *counts)
            return split if can_split and is_faster else single

        # Split layouts come first, so that they are aligned with the rasteriser's quads.
        layouts = ((op, select_layout(op)) for op in ops)
        self._layouts = dict(sorted(layouts, key=lambda entry: -entry[1].split_factor))
        self._sizes = {op: layout.count_segments(op.node) for op, layout in self._layouts.items()}
        self._quad_segments = sum(
            size for op, size in self._sizes.items() if self._layouts[op].split_factor > 1
        )

    def get_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        segment, attachment = np.zeros((2, self._texel_count), np.int32)
        first = 0
        for op, layout in self._layouts.items():
            node = op.node
            unit, k = np.divmod(
                np.arange(node.end_texel - node.start_texel, dtype=np.int32), node.row_stride
            )
            texel = (
                node.start_texel
                + unit * node.row_stride
                + node.layer.get_term_texel(node.input_shape, k)
            )
            strip, attachment[texel] = np.divmod(unit, MAX_ATTACHMENTS)
            segment[texel] = first + layout.locate_segments(node, strip, k)
            first += self._sizes[op]
        return segment, attachment

    def draw(
        self, inputs: Inputs, matrices: Mapping[Op, Matrix], row_count: int, pool: BufferPool
    ) -> Terms:
        segments, chunks = sum(self._sizes.values()), self._select_chunks(row_count)
        width = QUAD_TARGET_WIDTH if self._quad_segments else None
        target, first = pool.get("gradient", segments * chunks, MAX_ATTACHMENTS, width), 0
        for op, layout in self._layouts.items():
            code = TilePass((op,), self._style)
            fragment_count, lines = self._sizes[op] * chunks, self._count_lines(op, row_count)
            op_inputs = inputs | get_matrix_inputs(code, matrices)
            op_inputs |= {
                "lines": lines,
                "chunks": chunks,
                "columns": layout.count_columns(op.node),
            }
            iteration_count = ceil_div(lines, chunks) * (
                self._style.count_runs(op)[1] + op.is_image
            )
            program = self._device.get_program(
                "layered/gradient",
                MAX_ATTACHMENTS,
                code=code,
                worker_layout=layout,
                split_factor=layout.split_factor,
            )
            program.draw(
                target, fragment_count, op_inputs, iteration_count=iteration_count, first=first
            )
            first += fragment_count
        return Terms(target, segments, chunks, MAX_ATTACHMENTS, quad_segments=self._quad_segments)

    def _select_chunks(self, row_count: int) -> int:
        """Small networks have too few segments to saturate the device, so the lines are split."""
        saturating = self._device.profile.saturating_fragments // sum(self._sizes.values())
        lines = max(self._count_lines(op, row_count) for op in self._layouts)
        tiles = max(self._count_tiles(op, row_count) for op in self._layouts)
        lanes = max(layout.split_factor for layout in self._layouts.values())
        chunks = min(saturating, tiles // (_MIN_CHUNK_TILES * lanes), max(1, lines // lanes))
        return max(chunks, self._get_min_chunks(self._layouts, row_count))

    def _count_lines(self, op: Op, row_count: int) -> int:
        return self._style.count_blocks(op, row_count) * self._style.count_runs(op)[0]

    def _count_tiles(self, op: Op, row_count: int) -> int:
        return self._count_lines(op, row_count) * self._style.count_runs(op)[1]

    def _get_min_chunks(self, ops: Iterable[Op], rows: int) -> int:
        return max(
            min(
                ceil_div(self._count_tiles(op, rows), _MAX_CHUNK_TILES), self._count_lines(op, rows)
            )
            for op in ops
        )
