"""Training plans, which turn a step into commands, and the selection among them."""

from .dataset import DeviceDataset
from .parameters import Parameters
from .plan import Periods, Plan, Workload
from .selection import PLANS, select_plan
from .snapshot import Snapshot, StepCounters

__all__ = [
    "PLANS",
    "DeviceDataset",
    "Parameters",
    "Periods",
    "Plan",
    "Snapshot",
    "StepCounters",
    "Workload",
    "select_plan",
]
