"""The reduced plan, for few parameters and many rows. Each fragment sums a chunk of the rows."""

import numpy as np

from ...compiler.inline import Inline
from ...counting import ceil_div, round_up
from ...formulas.optimizers import OptimizerVariant
from ...gpu import MAX_ATTACHMENTS, Device
from ..plan import Workload
from ..sums import Reducer, Terms
from .propagator import Inputs, PartialSums, Propagator, get_max_update_terms
from .quad_splitting import QUAD_SIZE, QUAD_TARGET_WIDTH, get_quad_capacity
from .stepwise import Stepwise

#: More would take over two seconds to compile, which would dominate a short fit.
_MAX_PARAMETERS = 800
# A forward pass alone compiles faster, and this many rows amortise one that is 1.5 times larger.
_LARGE_PREDICTION_ROWS = 250_000
_MIN_CHUNK_ROWS = 4  # for each fragment: fewer would not amortise loading the weights
_MAX_CHUNK_ROWS = 1024  # more would lose precision in a float32 sum
# The row loop is unrolled until an iteration covers this many parameters, if the profile allows.
_ITERATION_PARAMETERS = 64


def _select_partitioning(device: Device, workload: Workload) -> tuple[int, int]:
    """The fragments that share a chunk, and the fragments that write one gradient."""
    partition_count = ceil_div(_count_output_texels(workload), MAX_ATTACHMENTS)
    padded_count = round_up(partition_count, QUAD_SIZE)
    can_split = 2 * workload.replica_count * padded_count <= get_quad_capacity(device)
    return (QUAD_SIZE, padded_count) if partition_count > 1 and can_split else (1, partition_count)


def _count_output_texels(workload: Workload) -> int:
    return 1 + workload.network.texels * (workload.purpose == "train")


class ChunkPropagator(Propagator):
    """Straight-line code, with the weights in registers."""

    def __init__(self, device: Device, workload: Workload) -> None:
        super().__init__(device, workload)
        network, profile = workload.network, device.profile
        self._split_factor, partition_count = _select_partitioning(device, workload)
        self._segment_count, self._reducer = (
            workload.replica_count * partition_count,
            Reducer(device),
        )
        self._max_chunks = ceil_div(profile.saturating_fragments, self._segment_count)
        values = {
            "network": network,
            "layout": workload.layout,
            "ops": workload.ops,
            "code": Inline(),
        }
        if workload.purpose == "predict":
            self._program = device.get_program("unrolled/predict", MAX_ATTACHMENTS, **values)
            self.micro_batch_rows = profile.max_activation_floats // 32
            return
        self._attachment_count = min(_count_output_texels(workload), MAX_ATTACHMENTS)
        unroll_factor = min(_ITERATION_PARAMETERS // network.size, profile.max_row_unroll_factor)
        self._program = device.get_program(
            "unrolled/reduced",
            self._attachment_count,
            partition_count=partition_count,
            split_factor=self._split_factor,
            unroll_factor=max(1, unroll_factor),
            **values,
        )
        self.micro_batch_rows = self._max_chunks * self._split_factor * _MAX_CHUNK_ROWS

    @staticmethod
    def is_supported(device: Device, workload: Workload, row_count: int = 0) -> bool:
        network, is_prediction = workload.network, workload.purpose == "predict"
        if network.sparse_texels:
            return False
        if network.takes_images or (is_prediction and network.outputs > 4 * MAX_ATTACHMENTS):
            return False
        is_large = is_prediction and row_count >= _LARGE_PREDICTION_ROWS
        max_size = _MAX_PARAMETERS * (1.5 if is_large else 1)
        gradient_floats = network.size * (workload.purpose == "train")
        output_floats = 4 * MAX_ATTACHMENTS if is_prediction else gradient_floats
        live_floats = network.size + output_floats + workload.ops.live_floats
        return network.size <= max_size and live_floats + 32 <= device.profile.registers

    def propagate(self, inputs: Inputs, row_count: int) -> PartialSums:
        split_factor, segment_count = self._split_factor, self._segment_count
        min_rows = min(row_count, split_factor * _MIN_CHUNK_ROWS)
        chunk_rows = max(ceil_div(row_count, self._max_chunks), min_rows)
        chunks, width, quad_segments = ceil_div(row_count, chunk_rows), None, 0
        if split_factor > 1:  # quads come in pairs
            chunks, width, quad_segments = round_up(chunks, 2), QUAD_TARGET_WIDTH, segment_count
        fragment_count = segment_count * chunks
        target = self.pool.get("chunks", fragment_count, self._attachment_count, width)
        inputs = inputs | {"chunks": chunks, "chunk_rows": chunk_rows}
        self._program.draw(
            target, fragment_count, inputs, iteration_count=ceil_div(chunk_rows, split_factor)
        )
        terms = Terms(
            target, segment_count, chunks, self._attachment_count, quad_segments=quad_segments
        )
        if self.workload.purpose != "train":
            return PartialSums(terms)
        # One draw reduces the gradient and the metrics together.
        max_terms = get_max_update_terms(self.device, self.workload.network)
        terms = self._reducer.reduce_terms(terms, max_terms)
        return PartialSums(terms.select_metrics(self.workload.replica_count), terms)

    def predict(self, inputs: Inputs, row_count: int) -> np.ndarray:
        outputs = self.workload.network.outputs
        chunk_rows = min(4 * MAX_ATTACHMENTS // outputs, ceil_div(row_count, 64))
        chunks, chunk_floats = ceil_div(row_count, chunk_rows), chunk_rows * outputs
        target = self.pool.get("outputs", chunks, MAX_ATTACHMENTS)
        self._program.draw(
            target, chunks, inputs | {"chunk_rows": chunk_rows}, iteration_count=chunk_rows
        )
        floats = target.read_attachments(chunks, ceil_div(chunk_floats, 4)).reshape(chunks, -1)
        return floats[:, :chunk_floats].reshape(-1, outputs)[:row_count]

    def get_gradient_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(1 + np.arange(self.workload.network.texels), MAX_ATTACHMENTS)


class Reduced(Stepwise):
    name = "reduced"
    propagator_type = ChunkPropagator

    @staticmethod
    def is_supported(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> bool:
        return ChunkPropagator.is_supported(device, workload)

    @staticmethod
    def estimate_step_seconds(
        device: Device, workload: Workload, optimizer_variant: OptimizerVariant, batch: int
    ) -> float:
        profile, (split_factor, partitions) = device.profile, _select_partitioning(device, workload)
        chunks = workload.replica_count * ceil_div(batch, split_factor * _MIN_CHUNK_ROWS)
        draw_count = 2 if chunks <= get_max_update_terms(device, workload.network) else 3
        wave_count = profile.count_waves(chunks * partitions)
        multiply_adds = wave_count * _MIN_CHUNK_ROWS * workload.row_multiply_adds
        return draw_count * profile.launch_seconds + multiply_adds * profile.multiply_add_seconds

    @property
    def max_replica_count(self) -> int:
        return self.device.profile.capacity // (2 * self.workload.network.texels)
