"""Times shaderlearn beside its peers, and prints Markdown tables."""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from subprocess import PIPE

from shaderlearn import gpu

from .measure import LIBRARIES
from .timing import format_duration, measure_call, print_table
from .workloads import WORKLOADS, Workload

_MAX_ROUNDS, _MIN_ROUNDS, _BUDGET_SECONDS = 9, 3, 8
_SETTLE_SECONDS = 0.2  # for the last library's threads to stop spinning
# These two slow down a current numpy.
_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
_NO_SHADER_CACHE = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}


def has_cuda() -> bool:
    check = [sys.executable, "-c", "import torch; assert torch.cuda.is_available()"]
    return bool(shutil.which("nvidia-smi")) and not subprocess.run(check).returncode


def select_libraries(work: Workload, cuda: bool) -> list[str]:
    on_cpu, on_cuda = {
        "train": (["sklearn", "torch", "jax"], ["torch-cuda", "torch-graphs"]),
        "restarts": (["jax"], []),
        "train_filter": (["torch", "jax"], ["torch-cuda"]),
        "apply_filter": (["torch", "jax"], ["torch-cuda"]),
        "optimum": (["sklearn"], []),
        "predict": (["torch", "torch-chunks", "jax"], ["torch-cuda"]),
    }[work.task]
    return ["ours", *on_cpu, *on_cuda * cuda, *["tfjs"] * ("tfjs" in work.goals)]


def measure_workload(name: str, names: list[str]) -> dict[str, dict]:
    """Interleaves the libraries, so that drift in the CPU speed affects them equally."""
    # A first call compiles from nothing, as JAX's does. A whole process has its usual disk cache.
    environment = _ENVIRONMENT | ({} if name == "process" else _NO_SHADER_CACHE)

    def start_worker(library: str) -> subprocess.Popen:
        command = [sys.executable, "-m", "benchmarks.measure", name, library]
        return subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, text=True)

    def measure_round(library: str) -> float:
        time.sleep(_SETTLE_SECONDS)
        if name == "process":
            return measure_call(lambda: start_worker(library).communicate())[0]
        print(file=workers[library].stdin, flush=True)
        return float(workers[library].stdout.readline())

    with ExitStack() as running:
        workers, results = {}, {}
        for library in names:
            workers[library] = running.enter_context(start_worker(library))
            metrics = json.loads(workers[library].stdout.readline())
            print(name, library, metrics, file=sys.stderr)
            if "missing" not in metrics:
                results[library] = metrics
        times = {library: [] for library in results}
        for _ in range(_MAX_ROUNDS):
            for library, samples in times.items():
                if len(samples) < _MIN_ROUNDS or sum(samples) < _BUDGET_SECONDS:
                    samples.append(measure_round(library))
    return {
        peer_name: results[peer_name] | {"seconds": statistics.median(times[peer_name])}
        for peer_name in results
    }


def format_goals(work: Workload, results: dict[str, dict]) -> str:
    groups = {"eager": ("sklearn", "torch"), "python": ("sklearn", "torch", "jax")}
    goals = work.goals | ({"torch-cuda": 2} if "torch-cuda" in results else {})
    lines = []
    for peer, goal in goals.items():
        if times := [
            results[peer_name]["seconds"]
            for peer_name in groups.get(peer, (peer,))
            if peer_name in results
        ]:
            ratio = min(times) / results["ours"]["seconds"]
            lines.append(
                f"{ratio:.3g}x {peer} ({'meets' if ratio >= goal else '**misses**'} {goal:g})"
            )
    return "; ".join(lines)


def print_report(all_results: dict[str, dict[str, dict]]) -> None:
    peers = [
        library
        for library in LIBRARIES
        if any(library in results for results in all_results.values())
    ]
    speed, cost = [], []
    for name, results in all_results.items():
        work, ours = WORKLOADS[name], results["ours"]
        steps = 1 if name == "process" else work.steps or 1
        times = [
            format_duration(results[peer_name]["seconds"] / steps) if peer_name in results else ""
            for peer_name in peers
        ]
        fastest = min(
            (metrics["seconds"] for metrics in results.values() if metrics is not ours),
            default=math.nan,
        )
        ratio = f"{fastest / ours['seconds']:.2g}x"
        speed.append([work.title, *times, format_goals(work, results), ratio])
        cost.append(
            [
                work.title,
                *(
                    _format_costs(results[peer_name]) if peer_name in results else ""
                    for peer_name in peers
                ),
            ]
        )
    print("Median time, for one step where the work has steps:\n")
    print_table(["Workload", *peers, "Goals", "Against the fastest"], speed)
    print("First call, peak memory of the process, and final loss:\n")
    print_table(["Workload", *peers], cost)


def _format_costs(metrics: dict) -> str:
    memory = f"{metrics['megabytes']:.0f} MB, " if metrics["megabytes"] else ""
    return f"{metrics['first']:.2f} s, {memory}{metrics['loss']:.3f}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=LIBRARIES, default=list(LIBRARIES))
    arguments, cuda = parser.parse_args(), has_cuda()
    print(f"{gpu.get_device().describe()['renderer']}, {os.cpu_count()} cores\n")

    all_results, disagreements = {}, []
    for name in arguments.work:
        names = [
            peer_name
            for peer_name in select_libraries(WORKLOADS[name], cuda)
            if peer_name in ("ours", *arguments.peers)
        ]
        results = all_results[name] = measure_workload(name, names)
        for library, metrics in results.items():
            losses = metrics["loss"], results["ours"]["loss"]
            if not math.isclose(*losses, rel_tol=0.02, abs_tol=0.002):
                disagreements.append(f"{name}: {library} and ours end at {losses}")
    print_report(all_results)
    print("\n".join(disagreements) or "All final losses agree with ours within 2% or 0.002.")
    return bool(disagreements)


sys.exit(main())
