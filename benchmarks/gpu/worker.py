"""Times one library, and prints a JSON line for each workload: `worker MODULE WORKLOAD...`."""

import importlib
import json
import statistics
import sys
import time

from .workloads import WORKLOADS, Runner

#: Every library reports its loss after this many steps, to show that they do the same work.
CHECKED_STEPS = 100
_MIN_SECONDS, _REPEAT_COUNT = 0.05, 5


def time_steps(runner: Runner, step_count: int) -> float:
    start = time.perf_counter()
    runner.run_steps(step_count)
    return time.perf_counter() - start


def measure_step_seconds(runner: Runner) -> float:
    step_count = runner.step_multiple
    while time_steps(runner, step_count) < _MIN_SECONDS:
        step_count *= 3
    times = [time_steps(runner, step_count) for _ in range(_REPEAT_COUNT)]
    return statistics.median(times) / step_count


def main(module_name: str, *workload_names: str) -> None:
    library = importlib.import_module(f"{__package__}.{module_name}")
    device_name = library.get_device_name()
    for name in workload_names:
        start = time.perf_counter()
        if runner := library.create_runner(WORKLOADS[name]):
            runner.run_steps(CHECKED_STEPS)
            result = {"workload": name, "device": device_name, "plan": runner.plan}
            result |= {"first_seconds": time.perf_counter() - start, "loss": runner.get_loss()}
            print(json.dumps(result | {"seconds": measure_step_seconds(runner)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
