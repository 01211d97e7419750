"""Train a model that predicts one column of a table from the others."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from .. import files
from ._recovery import Recovery
from ._shared import Output, add_output_options, check_output, print_report
from ._tables import add_table_options, get_table_options

if TYPE_CHECKING:
    from ..model import Sequential
    from ..tables import Prepared

_DEFAULT_OUTPUT = "model.safetensors"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", help="a CSV file, which may be gzipped, or a workbook")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    add_output_options(parser, f"the model file ({_DEFAULT_OUTPUT})")
    parser.add_argument("--plot", metavar="FILE", help="also draw the report, as an image")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument("--show", action="store_true", help="watch one network train in a window")
    add_table_options(parser)


def run_command(arguments: Namespace) -> None:
    from .. import tables
    from ..io.tables.workbooks import WORKBOOK_SUFFIXES

    output = Output.from_arguments(arguments, _DEFAULT_OUTPUT, arguments.table)
    if output.path.lower().endswith((".csv", ".tsv", ".txt", ".gz", *WORKBOOK_SUFFIXES)):
        raise ValueError(f"{output.path} is a table's name; -o names the model file")
    if arguments.plot:
        files.check_image_path(arguments.plot)
        check_output(arguments.plot, arguments.table)
        if Path(arguments.plot).resolve() == Path(output.path).resolve():
            raise ValueError(f"{arguments.plot} cannot be both the model and its --plot")
    options = get_table_options(arguments)
    table = tables.prepare(arguments.table, arguments.target, arguments.seed, **options)
    print_report(*table.notes)

    with Recovery(output.path) as recovery:
        model, notes = _train_model(arguments, table, recovery)
        recovery.track_result(attached_model := table.attach(model))
        attached_model.save(model_path := output.choose_final_name())
        report = tables.Report(model, table)
        if arguments.plot:
            files.write_image(arguments.plot, report.render_image())
    saved_paths = filter(None, [model_path, arguments.plot])
    print_report(*notes, *report.lines(), *(f"Saved {path}" for path in saved_paths))


def _train_model(
    arguments: Namespace, table: Prepared, recovery: Recovery
) -> tuple[Sequential, list[str]]:
    """Returns the model and the report lines that describe it."""
    from .. import tables

    def track_training(get_model: Callable[[], Sequential | None]) -> None:
        recovery.track_training(lambda: table.attach(model) if (model := get_model()) else None)

    if not arguments.show:
        model, note = tables.train(table, arguments.seed, track_training)
        return model, [note]

    from .. import window
    from ..window.scheduler import FULL_SPEED
    from ..window.setup import Setup

    model = tables.create_network(table, arguments.seed)
    setup = Setup.from_table(Path(arguments.table), table, model, get_table_options(arguments))
    track_training(lambda: model)
    return window.run_window(
        setup._replace(speed=FULL_SPEED), tables.get_step_count(table), window.DEFAULT_SIZE
    ), []
