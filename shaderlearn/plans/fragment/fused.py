"""The fused plan, for narrow networks: two to four draws a step, with activations in registers.

rows      Each row runs forwards and backwards, and stores its activations and their gradients.
          If both directions together would spill registers, each takes a draw.
chunks    For a large batch: partial sums of the weight gradient.
update    Each parameter texel sums over the rows or the chunks, and applies the optimizer.
"""

import numpy as np

from ...compiler.fused import RowPass, SlotFetching, build_row_passes
from ...counting import ceil_div, round_up
from ...formulas.optimizers import OptimizerVariant
from ...gpu import MAX_ATTACHMENTS, Device
from ...layers.network import Node
from ..dataset import DeviceDataset
from ..parameters import Parameters
from ..plan import Workload
from ..sums import Terms
from .propagator import Inputs, PartialSums, Propagator, get_max_update_terms
from .stepwise import GradientSource, Stepwise

_MAX_SLOTS = 128  # each partition repeats the ops before it, and each layer adds compile time
_MAX_OPS = 40
_OVERHEAD_FLOATS = 12  # weights in flight, and indices
_MAX_UPDATE_ROWS = 128  # that the update pass sums itself
_MIN_CHUNK_ROWS, _MAX_CHUNK_ROWS = 32, 1024  # more would lose precision in a float32 sum
_SIMD_WIDTH = 16  # partitions are aligned to this, so that a SIMD group's fragments exit together


def _select_passes(device: Device, workload: Workload) -> tuple[RowPass, ...]:
    """A partition's slots occupy registers too, so smaller partitions can avoid the second draw."""
    if workload.purpose != "train":
        return build_row_passes(workload.ops, False, MAX_ATTACHMENTS)
    # Fitted to the spills of Intel's compiler: each layer and each slot costs more than its values.
    live_floats = workload.ops.live_floats + 4 * len(workload.network.trained_nodes[1:])
    for slot_count in MAX_ATTACHMENTS, MAX_ATTACHMENTS // 2:
        if live_floats + 6 * slot_count <= device.profile.registers:
            return build_row_passes(workload.ops, False, slot_count)
    return build_row_passes(workload.ops, True, MAX_ATTACHMENTS)


def _count_partitions(passes: tuple[RowPass, ...]) -> int:
    return sum(row_pass.partition_count for row_pass in passes)


def _count_blocks(node: Node) -> int:
    return ceil_div(node.units, 4) * node.row_stride


class RowPropagator(Propagator):
    def __init__(self, device: Device, workload: Workload) -> None:
        super().__init__(device, workload)
        self._passes = passes = _select_passes(device, workload)
        self._programs = [
            device.get_program(
                "fused/rows",
                row_pass.attachment_count,
                row_pass=row_pass,
                code=SlotFetching(earlier_passes=passes[:index]),
                network=workload.network,
                layout=workload.layout,
                ops=workload.ops,
            )
            for index, row_pass in enumerate(passes)
        ]
        #: The template values of passes that read the stored rows.
        self.reader_values = {"ops": workload.ops, "code": SlotFetching(earlier_passes=passes)}
        self._block_count = 1 + sum(map(_count_blocks, workload.network.trained_nodes))
        profile, partitions = device.profile, _count_partitions(passes)
        capacity = min(
            profile.max_activation_floats // 32, profile.capacity - _SIMD_WIDTH * partitions
        )
        max_rows = min(capacity // (partitions * workload.replica_count), 64 * _MAX_CHUNK_ROWS)
        self.micro_batch_rows = max(_MAX_UPDATE_ROWS, max_rows)

    @staticmethod
    def is_supported(device: Device, workload: Workload) -> bool:
        chain, profile = workload.ops.chain, device.profile
        is_wide = max(op.group_count for op in chain) > profile.max_rotated_groups
        if workload.network.takes_images or is_wide or len(chain) > _MAX_OPS:
            return False
        passes = _select_passes(device, workload)
        live_floats = max(
            row_pass.live_floats + 4 * row_pass.partition_slots for row_pass in passes
        )
        slot_count = sum(len(row_pass.slots) for row_pass in passes)
        return live_floats + _OVERHEAD_FLOATS <= profile.registers and slot_count <= _MAX_SLOTS

    def store_rows(self, inputs: Inputs, row_count: int) -> Inputs:
        """Returns the inputs of passes that read the stored rows."""
        stride = round_up(self.workload.replica_count * row_count, _SIMD_WIDTH)
        inputs = inputs | {"partition_stride": stride}
        for index, (row_pass, program) in enumerate(zip(self._passes, self._programs, strict=True)):
            fragment_count = row_pass.partition_count * stride
            target = self.pool.get(index, fragment_count, row_pass.attachment_count)
            iteration_count = sum(op.term_count * op.group_count for op in row_pass.ops)
            program.draw(target, fragment_count, inputs, iteration_count=iteration_count)
            inputs = inputs | {f"stored{index}": target}
        return inputs

    def get_row_metrics(self, stored: Inputs, row_count: int) -> Terms:
        last_pass, buffer = self._passes[-1], stored[f"stored{len(self._passes) - 1}"]
        partition, attachment = divmod(last_pass.metrics_slot, last_pass.attachment_count)
        first, replica_count = partition * stored["partition_stride"], self.workload.replica_count
        return Terms(buffer, replica_count, row_count, first_attachment=attachment, first=first)

    def propagate(self, inputs: Inputs, row_count: int) -> PartialSums:
        stored = self.store_rows(inputs, row_count)
        if self.workload.purpose != "train":
            return PartialSums(self.get_row_metrics(stored, row_count))
        max_terms = get_max_update_terms(self.device, self.workload.network)
        chunk_rows = min(max(ceil_div(row_count, max_terms), _MIN_CHUNK_ROWS), _MAX_CHUNK_ROWS)
        chunks = ceil_div(row_count, chunk_rows)
        segment_count = self.workload.replica_count * self._block_count
        target = self.pool.get("chunks", segment_count * chunks, 4)
        stored |= {"blocks": self._block_count, "chunks": chunks, "chunk_rows": chunk_rows}
        program = self.device.get_program("fused/chunks", 4, **self.reader_values)
        program.draw(
            target, segment_count * chunks, stored, iteration_count=2 * chunk_rows + _MAX_OPS
        )
        terms = Terms(target, segment_count, chunks, attachment_count=4)
        return PartialSums(terms.select_metrics(self.workload.replica_count), terms)

    def predict(self, inputs: Inputs, row_count: int) -> np.ndarray:
        stored, (row_pass,) = self.store_rows(inputs, row_count), self._passes
        partitions, stride = row_pass.partition_count, stored["partition_stride"]
        texels = stored["stored0"].read_attachments(partitions * stride, row_pass.attachment_count)
        rows = texels.reshape(partitions, stride, -1)[:, :row_count].swapaxes(0, 1)
        return rows.reshape(row_count, -1)[:, : self.workload.network.outputs]

    def get_gradient_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        segment, attachment = np.zeros((2, self.workload.network.texels), np.int32)
        first = 1
        for node in self.workload.network.trained_nodes:
            unit, k = np.divmod(np.arange(node.end_texel - node.start_texel), node.row_stride)
            group, attachment[node.start_texel : node.end_texel] = np.divmod(unit, 4)
            segment[node.start_texel : node.end_texel] = first + group * node.row_stride + k
            first += _count_blocks(node)
        return segment, attachment


class Fused(Stepwise):
    name = "fused"
    propagator_type = RowPropagator
    _propagator: RowPropagator

    @staticmethod
    def is_supported(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        return not workload.network.sparse_texels and RowPropagator.is_supported(device, workload)

    @staticmethod
    def estimate_step_seconds(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float:
        profile, passes = device.profile, _select_passes(device, workload)
        row_count = workload.replica_count * batch
        fetches = 0.0
        for row_pass in passes:
            weight_texels = sum(4 * op.term_count * op.group_count for op in row_pass.ops)
            # On average, a partition exits halfway.
            fragments = round_up(row_count, _SIMD_WIDTH) * (row_pass.partition_count + 1) // 2
            fetches += profile.count_waves(fragments) * weight_texels
        has_chunks = batch > _MAX_UPDATE_ROWS
        gradient_terms = row_count * workload.network.texels / (4 if has_chunks else 1)
        fetches += 2 * max(min(batch, 64), gradient_terms / profile.lane_count)
        draw_count = len(passes) + 1 + has_chunks
        return draw_count * profile.launch_seconds + 2 * fetches * profile.fetch_seconds

    @property
    def max_replica_count(self) -> int:
        fragments = _count_partitions(_select_passes(self.device, self.workload)) * _MAX_UPDATE_ROWS
        replica_texels = 64 * max(self.workload.network.texels, fragments)
        return max(1, self.device.profile.capacity // replica_texels)

    def _submit_gradient(
        self, parameters: Parameters, dataset: DeviceDataset, start: int, row_count: int
    ) -> GradientSource:
        if self.batch_size > min(_MAX_UPDATE_ROWS, dataset.window_rows):
            return super()._submit_gradient(parameters, dataset, start, row_count)
        propagator = self._propagator
        ((inputs, _),) = propagator.split_batch(parameters, dataset, start, row_count)
        stored = propagator.store_rows(inputs, row_count)
        values = {"source": "fused/from_rows", **propagator.reader_values}
        metrics = propagator.get_row_metrics(stored, row_count)
        return GradientSource(values, stored, 2 * row_count + _MAX_OPS, metrics)
