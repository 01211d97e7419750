"""Train a classifier on three spirals, and save an image of it."""

import time
from argparse import ArgumentParser, Namespace

from .. import Adam, CosineDecay, Dense, Sequential, datasets, files, gpu
from ._shared import Output, add_output_options, print_report

_EPOCHS, _ROW_COUNT, _BATCH_SIZE = 300, 480, 16
_DEFAULT_OUTPUT = "demo.png"


def add_arguments(parser: ArgumentParser) -> None:
    add_output_options(parser, f"the image ({_DEFAULT_OUTPUT})")


def run_command(arguments: Namespace) -> None:
    from .. import plots

    output = Output.from_arguments(arguments, _DEFAULT_OUTPUT)
    files.check_image_path(output.path)
    X, y = datasets.spirals(_ROW_COUNT, classes=3, seed=0)
    X_test, y_test = datasets.spirals(_ROW_COUNT, classes=3, seed=1)
    steps = _EPOCHS * _ROW_COUNT // _BATCH_SIZE
    model = Sequential(
        [Dense(10, "tanh"), Dense(8, "tanh"), Dense(3, "softmax")],
        optimizer=Adam(0.02, schedule=CosineDecay(steps)),
        seed=0,
    )
    print_report(f"Training a 2-10-8-3 network on {gpu.get_device().renderer}")
    start = time.perf_counter()
    history = model.fit(X, y, _EPOCHS, _BATCH_SIZE)
    seconds = time.perf_counter() - start
    accuracy = (model.predict(X_test).argmax(axis=1) == y_test).mean()
    field = plots.decision_chart(model.predict, X, y, f"Decision field: {accuracy:.1%} right")
    files.write_image(name := output.choose_final_name(), plots.side_by_side(field, history.plot()))
    print_report(
        f"{steps:,} steps in {seconds:.2f} s, compiling included",
        f"cost {history.loss[-1]:.4f}, accuracy {accuracy:.1%} on {_ROW_COUNT} new points",
        f"Saved {name}",
    )
