"""Sends jobs to a driver's worker process, and checks their results."""

import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from .jobs import Measurement
from .mesa import DRIVERS, Driver
from .result import Result

# These failures come after a successful link, and raise no OpenGL error.
_FAILURE = re.compile(
    r"translation failed|failed to (build|compile|upload)|can't compile|LLVM (ERROR|failed)", re.I
)


def run_measurements(
    driver_name: str, stage: str, measurements: Iterable[Measurement], timeout: float
) -> Iterator[Result]:
    """Jobs share a process, and so its compiled shaders. A new one starts after a crash."""
    driver, measurements = DRIVERS[driver_name], iter(measurements)
    script = f"from {__package__}.worker import serve_requests; serve_requests()"
    measurement = next(measurements, None)
    while measurement:
        with (
            tempfile.NamedTemporaryFile("a") as errors,
            Path(errors.name).open(errors="replace") as log,
            subprocess.Popen(
                [sys.executable, "-c", script, driver_name, str(timeout)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=Path(__file__).parents[2],
                env=driver.create_environment(stage),
            ) as worker,
        ):
            while measurement and worker.returncode is None:
                try:
                    pickle.dump(measurement, worker.stdin)
                    worker.stdin.flush()
                    result = pickle.load(worker.stdout)
                except BrokenPipeError, EOFError:
                    worker.communicate()
                    result = Result(faults=[_describe_exit(worker.returncode, log.read())])
                else:
                    result.faults += _find_faults(driver, result, log.read())
                yield result
                measurement = next(measurements, None)


def _find_faults(driver: Driver, result: Result, log: str) -> list[str]:
    faults = _find_compile_failures(log)
    if not result.shaders and not result.faults:
        faults.append("the job used no shader")
    for operation, shaders in result.shaders.items():
        faults += [f"{operation}: {error}" for shader in shaders for error in shader.errors]
        spills = [count for shader in shaders for count in shader.spills]
        if shaders and not spills:
            faults.append(f"{operation}: the compiler reported on no shader, so spills are unknown")
        elif max(spills, default=0) > driver.max_spills:
            faults.append(f"{operation} spills {max(spills)} {driver.spill_unit}")
    return list(dict.fromkeys(faults))


def _find_compile_failures(log: str) -> list[str]:
    lines = dict.fromkeys(log.splitlines())
    return [f"failed to compile: {line}" for line in lines if _FAILURE.search(line)]


def _describe_exit(status: int, log: str) -> str:
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return "measure_call out, so its shaders went unchecked"
    log_tail = _find_compile_failures(log) or log.splitlines()[-12:]
    return "\n  ".join([f"the process ended with status {status}:", *log_tail])
