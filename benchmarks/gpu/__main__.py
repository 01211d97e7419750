"""Times a training step on the GPU in both stages, beside PyTorch, JAX and tiny-cuda-nn."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from ..timing import format_duration, print_table
from .worker import CHECKED_STEPS
from .workloads import WORKLOADS

STAGES = "compute", "fragment"
PEERS = {"PyTorch": "torch", "JAX": "jax", "tiny-cuda-nn": "tcnn"}

type Results = dict[str, dict]  # by workload


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("-w", "--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("-l", "--libraries", nargs="+", choices=[*STAGES, *PEERS], default=[*STAGES, *PEERS])
    add("--peer-python", default=sys.executable, help="the interpreter that has the peers")
    return parser.parse_args()


def run_worker(library: str, options: argparse.Namespace) -> Results:
    """Each library has a process of its own, so that none holds the GPU's memory for another."""
    python = options.peer_python if library in PEERS else sys.executable
    command = [python, "-m", f"{__package__}.worker", PEERS.get(library, "ours")]
    stage = {"SHADERLEARN_STAGE": library} if library in STAGES else {}
    process = subprocess.run(
        [*command, *options.workloads],
        cwd=Path(__file__).parents[2],
        env=os.environ | stage,
        capture_output=True,
        text=True,
    )
    results = [json.loads(line) for line in process.stdout.splitlines() if line.startswith("{")]
    if results:
        print(f"{library}: {results[0]['device']}", flush=True)
    if process.returncode:
        cause = (process.stderr.strip() or f"exit status {process.returncode}").splitlines()[-1]
        print(f"{library} stopped after {len(results)} workloads: {cause}", flush=True)
    return {result["workload"]: result for result in results}


def format_row(name: str, columns: dict[str, Results]) -> list[str]:
    results = {library: column[name] for library, column in columns.items() if name in column}
    times = {library: result["seconds"] for library, result in results.items()}
    own_stage = next((stage for stage in STAGES if stage in results), None)
    peer_times = [seconds for library, seconds in times.items() if library in PEERS]
    return [
        WORKLOADS[name].description,
        results[own_stage]["plan"] if own_stage else "",
        *(format_duration(times[library]) if library in times else "" for library in columns),
        f"{min(peer_times) / times[own_stage]:.2g}x" if own_stage and peer_times else "",
    ]


def main() -> None:
    options = parse_arguments()
    columns = {library: run_worker(library, options) for library in options.libraries}
    columns = {library: results for library, results in columns.items() if results}
    header = ["A training step", "Plan", *columns, "Against the fastest peer"]
    print()
    print_table(header, [format_row(name, columns) for name in options.workloads])

    def format_start(result: dict | None) -> str:
        return f"{result['loss']:.4g} in {result['first_seconds']:.1f} s" if result else ""

    rows = [
        [
            WORKLOADS[name].description,
            *(format_start(column.get(name)) for column in columns.values()),
        ]
        for name in options.workloads
    ]
    print_table([f"The loss of step {CHECKED_STEPS}, with set-up", *columns], rows)


if __name__ == "__main__":
    main()
