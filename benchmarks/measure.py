"""One library on one workload, in a process of its own.

It prints the first call's metrics as JSON, and then a time for each line of its input.
"""

import importlib
import json
import resource
import sys

from .timing import measure_call, measure_median_seconds
from .workloads import WORKLOADS

_ROUND_SECONDS = 0.4

#: Each library's module in peers/, and the options of its task.
LIBRARIES = {
    "ours": ("ours", {}),
    "sklearn": ("sklearn", {}),
    "torch": ("torch", {}),
    "torch-chunks": ("torch", {"chunk": 4096}),
    "torch-cuda": ("torch", {"device": "cuda"}),
    "torch-graphs": ("torch", {"device": "cuda", "graphed": True}),
    "jax": ("jax", {}),
    "tfjs": ("tfjs", {}),
}


def _get_peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def serve_timings(name: str, library: str) -> None:
    work, (module, options) = WORKLOADS[name], LIBRARIES[library]
    x, y = work.generate_data()
    try:
        task = getattr(importlib.import_module(f"benchmarks.peers.{module}"), work.task)
        run = task(work, x, y, **options)
    except ModuleNotFoundError as error:
        print(json.dumps({"missing": str(error)}), flush=True)
        return
    first, result = measure_call(run)
    metrics = {
        "first": first,
        "megabytes": None if library == "tfjs" else _get_peak_megabytes(),
        "loss": work.compute_loss(result, x, y),
        "renderer": getattr(run, "renderer", None),
    }
    print(json.dumps(metrics), flush=True)
    for _ in sys.stdin:
        print(measure_median_seconds(run, _ROUND_SECONDS, min_runs=1), flush=True)


if __name__ == "__main__":
    serve_timings(*sys.argv[1:])
