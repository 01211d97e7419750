"""Compiles and draws each job on Mesa's drivers for real GPUs, and reports its cost.

Fails if a shader does not compile, or spills registers. Times are CPU time, and never fail.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

from ..timing import format_duration, print_table
from . import mesa, runner
from .jobs import JOBS
from .result import Result

#: The prefixes of the operations whose compile times each column sums.
_COMPILE_COLUMNS = {
    "Compile: step": ("step",),
    "fit": ("fit",),
    "predict and evaluate": ("predict", "evaluate"),
    "render": ("render",),
}
_STEP_COLUMNS = "Draws a step", "Host time a step", "a draw"
_HEADER = ["Job", "Plan", *_COMPILE_COLUMNS, "Spills", *_STEP_COLUMNS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.drivers", description=__doc__)
    add = parser.add_argument
    add("-d", "--drivers", nargs="+", choices=mesa.DRIVERS, default=list(mesa.DRIVERS))
    add("-s", "--stages", nargs="+", choices=mesa.STAGES, default=list(mesa.STAGES))
    add("-j", "--jobs", nargs="+", default=["*"], metavar="PATTERN", help="such as 'sweep/*/32'")
    add("--list", action="store_true", help="print the jobs' names, and exit")
    add("--timeout", type=float, default=60, help="CPU seconds for one job (%(default)s)")
    add("--parallel", type=int, default=os.cpu_count(), help="worker processes (%(default)s)")
    add("--keep", type=Path, metavar="DIRECTORY", help="write the shaders of failed jobs here")
    options = parser.parse_args()
    for pattern in options.jobs:
        if not any(fnmatch(name, pattern) for name in JOBS):
            parser.error(f"no job matches {pattern!r}: see --list")
    names = [name for name in JOBS if any(fnmatch(name, pattern) for pattern in options.jobs)]
    #: The job names for each (driver, stage) that has any.
    options.runs = {
        (driver, stage): stage_names
        for driver in options.drivers
        for stage in options.stages
        if stage in mesa.DRIVERS[driver].stages
        and (stage_names := [name for name in names if stage in JOBS[name].stages])
    }
    if not options.runs:
        parser.error("none of those jobs runs on those drivers in those stages")
    options.jobs = [name for name in names if any(name in run for run in options.runs.values())]
    return options


def format_row(job: str, result: Result) -> list[str]:
    compile_cells = [
        f"{sum(shader.seconds for shader in shaders):.2f} s" if shaders else "-"
        for shaders in (result.get_shaders(*prefixes) for prefixes in _COMPILE_COLUMNS.values())
    ]
    step_cells = ["-"] * len(_STEP_COLUMNS)
    if draw_count := result.draws_per_step:
        seconds = result.seconds_per_step
        step_cells = [
            f"{draw_count:.3g}",
            format_duration(seconds),
            format_duration(seconds / draw_count),
        ]
    spills = str(result.max_spills) if result.shaders else "-"
    return [job, result.plan or "-", *compile_cells, spills, *step_cells]


def save_shaders(directory: Path, result: Result) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for operation, shaders in result.shaders.items():
        for index, shader in enumerate(shaders):
            name = f"{operation}-{index}-spills-{max(shader.spills, default=0)}.glsl"
            (directory / name.replace(" ", "-")).write_text(shader.source)


def main() -> int:
    options = parse_arguments()
    if options.list:
        print(*options.jobs, sep="\n")
        return 0
    mesa.fetch_libraries()
    measurements, faults = {name: JOBS[name].create_measurement() for name in options.jobs}, []

    def run_jobs(driver_and_stage: tuple[str, str]) -> dict[str, Result]:
        names = options.runs[driver_and_stage]
        selected = [measurements[name] for name in names]
        results = runner.run_measurements(*driver_and_stage, selected, options.timeout)
        return dict(zip(names, results, strict=True))

    with ThreadPoolExecutor(options.parallel) as pool:
        all_results = pool.map(run_jobs, options.runs)
        for (driver, stage), results in zip(options.runs, all_results, strict=True):
            unit = mesa.DRIVERS[driver].spill_unit
            print(f"{driver}, {stage} stage, with the worst shader's spills in {unit}:\n")
            print_table(_HEADER, [format_row(*pair) for pair in results.items()])
            sys.stdout.flush()
            for job, result in results.items():
                faults += [f"{driver} {stage} {job}: {fault}" for fault in result.faults]
                if result.faults and options.keep:
                    save_shaders(options.keep / driver / stage / job, result)
    print("\n".join(faults) or "Every shader compiled, within the limits on spills.")
    return 1 if faults else 0


sys.exit(main())
