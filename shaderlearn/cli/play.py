"""Watch a model learn in a window, or save that view as an image or an animated GIF."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import window
from ..window.presets import PRESETS
from ..window.scheduler import FULL_SPEED
from ..window.setup import Setup
from ._shared import print_report
from ._tables import add_table_options, get_table_options

_DEFAULT_STEPS = 2000


def add_arguments(parser: ArgumentParser) -> None:
    add, preset_names = parser.add_argument, ", ".join(PRESETS)
    add(
        "data",
        nargs="?",
        default="spirals",
        help=f"a table, or one of {preset_names} (%(default)s)",
    )
    add("--target", metavar="COLUMN", help="the file's column to predict; by default its last")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add(
        "--steps",
        type=int,
        metavar="N",
        help=f"train this far at full speed ({_DEFAULT_STEPS} with -o)",
    )
    add("--size", type=int, nargs=2, default=window.DEFAULT_SIZE, metavar=("WIDTH", "HEIGHT"))
    add("-o", "--output", help="open no window, and save a .png of the end or a .gif of the run")
    add("--frames", type=int, default=50, metavar="N", help="in a GIF (%(default)s)")
    add("--overwrite", action="store_true", help="replace the output if it exists")
    add_table_options(parser)


def run_command(arguments: Namespace) -> None:
    setup, steps, size = _build_setup(arguments), arguments.steps, arguments.size
    if steps is not None or arguments.output:
        setup = setup._replace(speed=FULL_SPEED)
    if arguments.output is None:
        window.run_window(setup, steps, size)
    else:
        steps = _DEFAULT_STEPS if steps is None else steps
        window.record_setup(
            setup, arguments.output, steps, arguments.frames, size, arguments.overwrite
        )
        print_report(f"Saved {arguments.output}")


def _build_setup(arguments: Namespace) -> Setup:
    options = get_table_options(arguments)
    table_only_options = ["target"] * (arguments.target is not None) + list(options)
    if arguments.data in PRESETS and not table_only_options:
        return Setup.from_preset(PRESETS[arguments.data], arguments.seed)
    if not Path(arguments.data).exists():
        preset_names = f"nor one of {', '.join(PRESETS)}"
        hint = (
            f"which --{table_only_options[0].replace('_', '-')} needs"
            if table_only_options
            else preset_names
        )
        raise FileNotFoundError(f"{arguments.data} is not a file, {hint}")
    setup = Setup.from_file(Path(arguments.data), arguments.target, arguments.seed, options)
    assert setup.table
    assert setup.table.prepared
    print_report(*setup.table.prepared.notes)
    return setup
