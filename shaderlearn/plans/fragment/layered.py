"""The layered plan, for any network at any size: a few draws of tiles for each layer."""

from typing import NamedTuple

import numpy as np

from ...compiler.ops import Op
from ...compiler.tiles import TilePass, build_tile_passes
from ...counting import ceil_div, round_up
from ...formulas.optimizers import OptimizerVariant
from ...gpu import LOOP_BUDGET, Device, Program
from ...layers.layer import count_pixel_groups
from ..plan import Workload
from ..sums import Terms
from .grid_table import estimate_grid_fetches
from .propagator import Inputs, PartialSums, Propagator
from .quad_splitting import (
    QUAD_PAIR_SIZE,
    QUAD_SIZE,
    QUAD_TARGET_WIDTH,
    get_quad_capacity,
    is_split_profitable,
)
from .stepwise import Stepwise
from .tile_gradient import Matrix, TileGradient, get_matrix_inputs

_MIN_MICRO_BATCH_BLOCKS = 32  # each micro-batch costs a pass over all parameters
_MAX_ACTIVATION_FLOATS, _MAX_EXAMPLE_FLOATS = 1 << 26, 160_000_000
_MIN_QUAD_TERMS = 7  # a shorter sum does not amortise the reduction within the quad
_MIN_PARTITION_TERMS, _MAX_PARTITIONS = 12, 256  # of a sum that is split between two passes


class _CompiledPass(NamedTuple):
    code: TilePass
    program: Program
    stride: int  # tiles in a block, padding included
    split_factor: int


def _get_passes(device: Device, workload: Workload) -> tuple[TilePass, ...]:
    return build_tile_passes(workload.ops, device.profile.tiles)


def _select_micro_batch_rows(device: Device, passes: tuple[TilePass, ...]) -> int:
    profile, style = device.profile, device.profile.tiles
    block_rows = style.example_count

    def count_tiles(code: TilePass) -> int:
        """For `block_rows` examples."""
        return style.count_blocks(code.result, block_rows) * style.count_block_tiles(code.result)

    floats = sum(4 * code.attachment_count * count_tiles(code) for code in passes)
    if floats // block_rows > _MAX_EXAMPLE_FLOATS:
        raise ValueError(
            f"an example has {floats // block_rows:,} values in all layers, and the limit is "
            f"{_MAX_EXAMPLE_FLOATS:,}: cut the images into smaller ones"
        )
    blocks = profile.max_activation_floats / floats
    strides = [round_up(code.result.group_count, QUAD_PAIR_SIZE) for code in passes if code.quad_op]
    if get_quad_capacity(device) and strides:
        blocks = min(blocks, get_quad_capacity(device) // max(strides))
    max_tiles = max(count_tiles(code) * _get_min_partitions(code) for code in passes)
    max_blocks = min(_MAX_ACTIVATION_FLOATS / floats, profile.capacity / max_tiles)
    blocks = min(max(blocks, _MIN_MICRO_BATCH_BLOCKS), max_blocks)
    return block_rows * int(blocks) or max(1, int(block_rows * blocks))


def _get_min_partitions(code: TilePass) -> int:
    """Keeps a fragment's loop within the loop budget."""
    return ceil_div(code.result.term_count, LOOP_BUDGET // 4) if code.writes_partial_sums else 1


class TilePropagator(Propagator):
    def __init__(self, device: Device, workload: Workload) -> None:
        super().__init__(device, workload)
        passes = _get_passes(device, workload)
        self.micro_batch_rows = _select_micro_batch_rows(device, passes)
        self._passes = [self._compile_pass(code) for code in passes]
        if workload.purpose == "train":
            self._gradient = TileGradient(device, workload, self.micro_batch_rows)

    def propagate(self, inputs: Inputs, row_count: int) -> PartialSums:
        matrices, metrics = self._submit_passes(inputs, row_count)
        assert metrics
        if self.workload.purpose != "train":
            return PartialSums(metrics)
        gradient, grid_inputs = (
            self._gradient.draw(inputs, matrices, row_count, self.pool),
            Inputs(),
        )
        if self.workload.network.sparse_texels:
            operands = self.workload.ops.weight_gradients[0].operands
            grid_inputs["inputs"], grid_inputs["inputs_stride"] = matrices[operands["x"]]
            grid_inputs["gradients"], grid_inputs["gradients_stride"] = matrices[operands["dy"]]
        return PartialSums(metrics, gradient, grid_inputs)

    def predict(self, inputs: Inputs, row_count: int) -> np.ndarray:
        last, style = self.workload.ops.chain[-1], self.device.profile.tiles
        buffer, stride = self._submit_passes(inputs, row_count)[0][last]
        blocks, tile_rows = style.count_blocks(last, row_count), style.count_rows(last)
        (height, runs), groups = style.count_runs(last), count_pixel_groups(last.shape)
        result = np.empty((blocks, height * runs, tile_rows, 4 * groups), np.float32)
        for row in range(min(tile_rows, last.shape[1] if last.is_image else row_count)):
            texels = buffer.read(blocks * stride, row).reshape(blocks, stride, 4)
            result[:, :, row] = texels[:, : height * runs * groups].reshape(blocks, -1, 4 * groups)
        if last.is_image:
            images = result.reshape(row_count, height, runs * tile_rows, -1)
            return images[..., : last.shape[1], : last.width]
        return result.reshape(blocks * tile_rows, -1)[:row_count, : last.width]

    def get_gradient_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        return self._gradient.get_offsets()

    def _compile_pass(self, code: TilePass) -> _CompiledPass:
        stride, split_factor, op = code.style.count_block_tiles(code.result), 1, code.quad_op
        padded = round_up(stride, QUAD_PAIR_SIZE)
        blocks = code.style.count_blocks(code.result, self.micro_batch_rows)
        fits = padded * blocks * _get_min_partitions(code) <= get_quad_capacity(self.device)
        is_long = op and op.term_count >= _MIN_QUAD_TERMS
        if op and is_long and fits and is_split_profitable(self.workload, op, stride, padded):
            stride, split_factor = padded, QUAD_SIZE
        program = self.device.get_program(
            "layered/tiles",
            code.attachment_count,
            code=code,
            split_factor=split_factor,
            network=self.workload.network,
            layout=self.workload.layout,
        )
        return _CompiledPass(code, program, stride, split_factor)

    def _submit_passes(
        self, inputs: Inputs, row_count: int
    ) -> tuple[dict[Op, Matrix], Terms | None]:
        """Returns each pass's result, and the metrics."""
        matrices, metrics = dict[Op, Matrix](), None
        split: Inputs = {"partitions": 1}
        for index, (code, program, stride, split_factor) in enumerate(self._passes):
            tiles = code.style.count_blocks(code.result, row_count) * stride
            partitions = self._select_partitions(code, tiles) if code.writes_partial_sums else 1
            width = QUAD_TARGET_WIDTH if split_factor > 1 else None
            target = self.pool.get(index, tiles * partitions, code.attachment_count, width)
            pass_inputs = get_matrix_inputs(code, matrices) | {"stride": stride}
            lengths = (
                split["partitions"] if op is code.merged_op else op.term_count for op in code.ops
            )
            iteration_count = sum(ceil_div(length, partitions) for length in lengths)
            if code.writes_partial_sums:
                split = {"partitions": partitions, "partial_sums": target, "partial_stride": stride}
            program.draw(
                target,
                tiles * partitions,
                inputs | pass_inputs | split,
                iteration_count=iteration_count,
            )
            if code.has_metrics:
                metrics = Terms(target, 1, tiles, first_attachment=code.attachment_count - 1)
            if not code.writes_only_metrics:
                matrices[code.result] = Matrix(target, stride)
        return matrices, metrics

    def _select_partitions(self, code: TilePass, tile_count: int) -> int:
        """Enough to saturate the device."""
        saturating = self.device.profile.saturating_fragments // tile_count
        maximum = min(code.result.term_count // _MIN_PARTITION_TERMS, _MAX_PARTITIONS)
        return max(_get_min_partitions(code), min(saturating, maximum))


class Layered(Stepwise):
    name = "layered"
    propagator_type = TilePropagator

    @staticmethod
    def is_supported(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        return True

    @staticmethod
    def estimate_step_seconds(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float:
        profile, passes, network = device.profile, _get_passes(device, workload), workload.network
        # Each term of a tile fetches its rows and a block of weights. A write costs about the same.
        terms = sum(
            (op.term_count + 2) * code.result.group_count for code in passes for op in code.ops
        )
        dense_ops = (op for op in workload.ops.weight_gradients if not op.node.layer.is_sparse)
        terms += sum(op.node.row_stride * op.group_count for op in dense_ops)
        tile_rows = profile.tiles.example_count
        fetches = (tile_rows + 4) * terms * ceil_div(batch, tile_rows)
        fetches += 8 * (network.texels - network.sparse_texels)
        fetches += estimate_grid_fetches(network, batch)
        draw_count = len(passes) + len(network.trained_nodes) + 1
        shader_seconds = 1.8 * fetches * profile.fetch_seconds / profile.lane_count
        return 0.55 * draw_count * profile.launch_seconds + shader_seconds
