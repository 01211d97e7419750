"""Predict each row of a table with a model from `shaderlearn train`."""

import sys
from argparse import ArgumentParser, Namespace

from .. import files, load
from ._shared import check_output
from ._tables import add_table_options, get_table_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model file, or an ONNX file")
    parser.add_argument("table", help="a table with the columns that the model was trained on")
    parser.add_argument("-o", "--output", help="the CSV file to write (default: standard output)")
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="copy this column, such as an identifier, to the output; repeatable",
    )
    add_table_options(parser, training=False)


def run_command(arguments: Namespace) -> None:
    from .. import tables

    if arguments.output:
        check_output(arguments.output, arguments.model, arguments.table)
    model, options = load(arguments.model), get_table_options(arguments)
    text, notes = tables.predict_csv(model, arguments.table, arguments.keep, **options)
    if arguments.output:
        files.write_atomically(arguments.output, text.encode())
    for note in notes:  # Before standard output, whose reader can close it early.
        print(f"shaderlearn: {note}", file=sys.stderr)
    if not arguments.output:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
