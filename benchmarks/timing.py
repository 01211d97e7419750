"""Timing and table formatting."""

import statistics
import time


def measure_call(run):
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def measure_median_seconds(run, budget: float, min_runs: int = 3) -> float:
    """The median of `min_runs` runs, and of as many more as fit in `budget` seconds."""
    times, end = [], time.perf_counter() + budget
    while len(times) < min_runs or time.perf_counter() < end:
        times.append(measure_call(run)[0])
    return statistics.median(times)


def measure_warm_seconds(run, budget: float = 0.5) -> float:
    run()
    return measure_median_seconds(run, budget)


def format_duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(cells) + " |")
    print()
