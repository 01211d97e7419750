"""Selects the fastest plan whose shaders fit the device."""

from ..formulas.optimizers import OptimizerVariant
from ..gpu import Device
from .fragment.fused import Fused, RowPropagator
from .fragment.layered import Layered, TilePropagator
from .fragment.propagator import Propagator
from .fragment.reduced import ChunkPropagator, Reduced
from .fragment.resident import Resident
from .plan import Plan, Workload
from .workgroup.fused import FusedPropagator, WorkgroupFused
from .workgroup.propagator import WorkgroupPropagator, get_nominal_rows
from .workgroup.resident import WorkgroupResident
from .workgroup.tiled import TiledPropagator, WorkgroupTiled

PLANS: tuple[type[Plan], ...] = (
    Resident,
    Reduced,
    Fused,
    Layered,
    WorkgroupResident,
    WorkgroupFused,
    WorkgroupTiled,
)

# Up to this width, two dispatches are preferred to the many of the tiled plan, whatever the
# estimates: the cost of a dispatch varies widely between drivers.
_MAX_NARROW_WIDTH = 64
# Changing plan compiles shaders, so the current plan stays until another is this much faster.
_MIN_SWITCH_SPEEDUP = 4


def select_plan(
    device: Device,
    workload: Workload,
    optimizer_variant: OptimizerVariant,
    batch: int,
    current: type[Plan] | None = None,
) -> type[Plan]:
    """The selection does not depend on the step count, so splitting a run changes no weight."""

    def estimate_cost(plan: type[Plan]) -> float:
        seconds = plan.estimate_step_seconds(device, workload, optimizer_variant, batch)
        return seconds / (_MIN_SWITCH_SPEEDUP if plan is current else 1)

    def list_supported(*candidates: type[Plan]) -> list[type[Plan]]:
        arguments = device, workload, optimizer_variant, batch
        return [plan for plan in candidates if plan in PLANS and plan.is_supported(*arguments)]

    plans = list_supported(WorkgroupResident, WorkgroupFused)
    if WorkgroupFused not in plans or not _is_narrow(workload):
        plans += list_supported(WorkgroupTiled)
    # The fragment plans remain for what no workgroup plan can hold.
    plans = plans or list_supported(Resident, Reduced, Fused, Layered)
    if Fused in plans and not device.profile.is_fetch_bound:
        plans = [plan for plan in plans if plan is not Layered]  # its many draws leave a GPU idle
    return min(plans, key=estimate_cost)


def select_propagator(device: Device, workload: Workload, row_count: int = 0) -> type[Propagator]:
    """For a pass over `row_count` rows outside a training plan."""
    if ChunkPropagator.is_supported(device, workload, row_count):
        return ChunkPropagator
    # Tiles need fewer fetches, but do not support replicas.
    prefers_rows = workload.replica_count > 1 or not device.profile.is_fetch_bound
    return (
        RowPropagator
        if prefers_rows and RowPropagator.is_supported(device, workload)
        else TilePropagator
    )


def select_workgroup_propagator(
    device: Device, workload: Workload
) -> type[WorkgroupPropagator] | None:
    """For predicting or scoring. None where only a fragment propagator can."""
    types: tuple[type[WorkgroupPropagator], ...] = FusedPropagator, TiledPropagator
    if not device.profile.workgroup:
        return None
    row_count = get_nominal_rows(workload, 1)
    if _is_narrow(workload) and FusedPropagator.is_supported(device, workload, row_count):
        return FusedPropagator
    return min(
        (candidate for candidate in types if candidate.is_supported(device, workload, row_count)),
        key=lambda candidate: candidate.estimate_seconds(device, workload, row_count),
        default=None,
    )


def _is_narrow(workload: Workload) -> bool:
    return max(op.width for op in workload.ops.chain) <= _MAX_NARROW_WIDTH
