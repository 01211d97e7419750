"""Times the calls that users make one at a time, and counts what a step asks of the GPU."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn import neural_network

from shaderlearn import estimators, gpu

from .peers.ours import create_model
from .timing import format_duration, measure_warm_seconds, print_table
from .workloads import WORKLOADS, Workload

PRODUCTS = Workload(
    "512-512-512-10, batch 896", "train", (512, 512, 512, 10), 896, 896, 3, "relu", 1e-3
)


def measure_calls(work: Workload) -> list[str]:
    (x, y), model = work.generate_data(), create_model(work)
    trainer, batch = model.trainer(x, y, work.batch), (x[: work.batch], y[: work.batch])
    times = [
        measure_warm_seconds(lambda: model.predict(x[:1])),
        measure_warm_seconds(lambda: (trainer.step(), trainer.cost)),
        measure_warm_seconds(lambda: model.fit(*batch, 50, None, callbacks=[lambda *_: None])) / 50,
    ]
    for library in estimators, neural_network:
        estimator = library.MLPClassifier(work.widths[1:-1], work.activation)
        estimator.partial_fit(x, y, classes=np.unique(y))
        times.append(
            measure_warm_seconds(lambda estimator=estimator: estimator.partial_fit(*batch))
        )
    return [work.title, *map(format_duration, times)]


def measure_step_costs(work: Workload) -> list[str]:
    steps, written = 1000 if work.batch < 64 else 4, []
    trainer, run = create_model(work).trainer(*work.generate_data(), work.batch), gpu.Replay.run
    trainer.step(2 * steps)

    def run_and_count(replay):
        written.extend(16 * draw.count * draw.target.attachment_count for draw in replay.commands)
        run(replay)

    with mock.patch.object(gpu.Replay, "run", run_and_count):
        trainer.step(steps)
    # Forward, backward and gradient are a product each, but the input needs no backward one.
    sizes = [inputs * units for inputs, units in pairwise(work.widths)]
    flops = 2 * work.batch * (3 * sum(sizes) - sizes[0])
    seconds = measure_warm_seconds(lambda: (trainer.step(steps), trainer.cost)) / steps
    metrics = len(written) / steps, sum(written) / steps / 1e3, flops / seconds / 1e9
    return [work.title, trainer.plan, *(f"{float(f'{value:.3g}'):,g}" for value in metrics)]


def measure_commands(directory: Path) -> list[list[str]]:
    runs = {"import shaderlearn, with Python's start": ["-c", "import shaderlearn"]}
    runs["shaderlearn demo"] = ["-m", "shaderlearn", "demo", "--overwrite"]
    for rows in 1000, 100_000:
        x, y = replace(WORKLOADS["estimator"], widths=(8, 1), rows=rows).generate_data()
        table, header = f"{rows}.csv", ",".join([*"abcdefgh", "y"])
        np.savetxt(
            directory / table, np.column_stack([x, y]), "%.5g", ",", header=header, comments=""
        )
        for name, *rest in (
            ("train", table, "--target", "y", "--overwrite"),
            ("predict", "model.safetensors", table),
        ):
            runs[f"shaderlearn {name}, {rows:,} rows of 8"] = ["-m", "shaderlearn", name, *rest]

    def run(arguments):
        subprocess.run([sys.executable, *arguments], cwd=directory, check=True, capture_output=True)

    return [
        [name, format_duration(measure_warm_seconds(lambda argv=argv: run(argv)))]
        for name, argv in runs.items()
    ]


def main() -> None:
    header = [
        "Model",
        "One-row predict",
        "step(1), then cost",
        "An epoch of one step with a callback",
    ]
    rows = [measure_calls(WORKLOADS[name]) for name in ("xor", "small", "digits", "mnist")]
    print_table([*header, "partial_fit", "scikit-learn's partial_fit"], rows)
    works = [WORKLOADS[name] for name in ("xor", "small", "logistic", "digits", "wide", "mnist")]
    header = ["Workload", "Plan", "Draws a step", "kB written a step", "GFLOP/s"]
    print_table(header, [measure_step_costs(work) for work in (*works, PRODUCTS)])
    with tempfile.TemporaryDirectory() as directory:
        print_table(["Whole process", "Time"], measure_commands(Path(directory)))


main()
