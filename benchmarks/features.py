"""Times features against their closest alternatives."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfTransformer

import shaderlearn as sl
from shaderlearn import estimators, gpu, library

from .peers.ours import create_model
from .timing import format_duration, measure_warm_seconds, print_table
from .workloads import WORKLOADS

_RESOLUTION = 512
_FRAGMENT_SHADER = """#version 330 core
{}
out vec4 colour;
void main() {{
    float x[2] = float[2](gl_FragCoord.x / 512.0, gl_FragCoord.y / 512.0), y[3];
    net(x, y);
    colour = vec4(y[0], y[1], y[2], 1.0);
}}
"""


def generate_documents(rows: int, words: int, length: int, classes: int):
    """Tf-idf of words that follow Zipf's law, a tenth of which depend on the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    row = np.repeat(np.arange(rows), rng.geometric(1 / length, rows))
    word = (words ** rng.random(len(row))).astype(int) - 1
    word = np.where(rng.random(len(row)) < 0.1, (word * classes + y[row]) % words, word)
    counts = sparse.csr_array((np.ones(len(row)), (row, word)), (rows, words))
    return TfidfTransformer().fit_transform(counts), y


def measure_logistic(x, y) -> list[float]:
    fits = (module.LogisticRegression().fit for module in (estimators, linear_model))
    return [measure_warm_seconds(partial(fit, x, y)) for fit in fits]


def measure_restarts(name: str, epochs: int) -> list[float]:
    work = WORKLOADS[name]
    fit = partial(create_model(work).fit, *work.generate_data(), epochs, work.batch)
    return [measure_warm_seconds(partial(fit, restarts=count)) for count in (32, 1)]


def measure_drawing(*widths: int) -> list[float]:
    device, times = gpu.get_device(), []
    layers, context = [*(sl.Dense(width, "relu") for width in widths), sl.Dense(3)], device.context
    model = sl.Sequential(layers, seed=0, context=context).build(2)
    live = model.live_function("net")
    for source in live.source, model.export("glsl", name="net"):
        with device.make_current():
            program = context.program(
                library.read_shader("passes/cover.vert"), _FRAGMENT_SHADER.format(source)
            )
            if source is live.source:
                live.bind(program)
            target = context.simple_framebuffer((_RESOLUTION, _RESOLUTION))
            target.use()
            times.append(
                measure_warm_seconds(
                    partial(_draw_and_wait, context.vertex_array(program, []), target)
                )
            )
    return times


def _draw_and_wait(triangle, target) -> None:
    triangle.render(vertices=3)
    target.read((0, 0, 1, 1))


def main() -> None:
    wide = replace(WORKLOADS["estimator"], widths=(250, 1), rows=30_000)
    # Each with its baseline, and the maximum ratio of the two times.
    features = {
        "LogisticRegression, 30,000 rows of 250": (
            lambda: measure_logistic(*wide.generate_data()),
            "sklearn",
            2,
        ),
        **{
            "LogisticRegression, {:,} texts of {:,} words, {} classes".format(*size[:2], size[3]): (
                lambda size=size: measure_logistic(*generate_documents(*size)),
                "sklearn",
                5,
            )
            for size in ((2000, 5000, 50, 2), (20_000, 50_000, 100, 2), (5000, 30_000, 150, 10))
        },
        "32 restarts of XOR": (partial(measure_restarts, "xor", 20_000), "one fit", 1.3),
        "live_function, 2-8-3": (partial(measure_drawing, 8), "the export", 3),
        "live_function, 2-32-32-3": (partial(measure_drawing, 32, 32), "the export", 3),
    }
    rows = []
    for name, (measure, baseline, goal) in features.items():
        ours, theirs = measure()
        rows.append(
            [
                name,
                format_duration(ours),
                baseline,
                format_duration(theirs),
                f"{ours / theirs:.2g}",
                f"{goal:g}",
            ]
        )
    print_table(["Workload", "Time", "Against", "Its time", "Times as long", "Goal"], rows)


main()
