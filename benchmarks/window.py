"""Times the real window while a 2-16-16-1 network learns two spirals at full speed.

Run it with `python -m benchmarks.window`. Without a display it starts Xvfb.
"""

import math
import os
import sys
import time
from contextlib import nullcontext

import numpy as np

import shaderlearn as sl
from shaderlearn import datasets, gpu
from shaderlearn.window.presets import create_spiral_layers
from shaderlearn.window.problem import Problem
from shaderlearn.window.setup import Setup

from .xvfb import open_virtual_display

SIZE, SECONDS, SEEDS = (1280, 720), 6.0, range(5)
MIN_FRAME_RATE, MAX_SECONDS_TO_SOLVE, TARGET_ACCURACY = 30, 5, 0.99


def measure_window(seed: int) -> dict[str, float]:
    from shaderlearn.window import loop  # GLFW chooses X11 or Wayland as it loads

    layers = create_spiral_layers(16, 16, sl.Dense(1, "sigmoid"))
    model = sl.Sequential(layers, optimizer=sl.Adam(0.01), seed=seed)
    problem = Problem.from_data(
        model, *datasets.spirals(320), datasets.spirals(120, seed=1), title=""
    )
    opening = time.perf_counter()
    with loop.open_window(Setup(model, problem, 32, math.inf), SIZE) as window:
        # The clock starts before the first frame, so it counts the compiling done there.
        ends, solved, run = [time.perf_counter()], math.inf, window.playground.run
        while ends[-1] - ends[0] < SECONDS:
            window.run_frame()
            window.wait_for_next_frame()
            ends.append(time.perf_counter())
            if (
                min(run.measurements[-1].train_accuracy, run.measurements[-1].test_accuracy)
                >= TARGET_ACCURACY
            ):
                solved = min(solved, ends[-1] - ends[0])
        frames = np.diff(ends[1:])
        return {
            "seconds to first frame": ends[1] - opening,
            "frames a second": 1 / frames.mean(),
            "95th percentile frame, ms": 1000 * np.percentile(frames, 95),
            "steps a second": run.steps / frames.sum(),
            "seconds to solve": solved,
        }


def main() -> int:
    has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    with nullcontext() if has_display else open_virtual_display():
        results = [measure_window(seed) for seed in SEEDS]
    print(f"{gpu.get_device().renderer}, {os.cpu_count()} cores, {SIZE[0]} x {SIZE[1]}\n")
    print("| seed | " + " | ".join(results[0]) + " |\n" + "| --- " * 6 + "|")
    for seed, metrics in zip(SEEDS, results, strict=True):
        cells = (f"{value:.3g}" if value < 1000 else f"{value:,.0f}" for value in metrics.values())
        print(f"| {seed} | " + " | ".join(cells) + " |")
    is_met = all(
        metrics["frames a second"] >= MIN_FRAME_RATE
        and metrics["seconds to solve"] <= MAX_SECONDS_TO_SOLVE
        for metrics in results
    )
    print(
        f"\n{'Meets' if is_met else 'Misses'} the goal: {MIN_FRAME_RATE} frames a second, "
        f"and {TARGET_ACCURACY:.0%} training and test accuracy within {MAX_SECONDS_TO_SOLVE} s."
    )
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
