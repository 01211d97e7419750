"""Write a saved or ONNX model as a shader for another program, or as ONNX."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import files, load
from ..export import FILE_TARGETS, views
from ._companions import choose_companion_stem
from ._shared import check_output, print_report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a file from `shaderlearn train` or `model.save`, or ONNX")
    parser.add_argument("--to", required=True, metavar="TARGET", help=", ".join(FILE_TARGETS))
    parser.add_argument("-o", "--output", help="the file to write (default: standard output)")
    parser.add_argument("--name", default="predict", help="the function's name (%(default)s)")
    parser.add_argument(
        "--view", choices=views.VIEW_CHOICES, help="what to draw (default: what suits)"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="let a Grid's image replace an existing file"
    )


def run_command(arguments: Namespace) -> None:
    output = arguments.output
    if output:
        check_output(output, arguments.model)
    elif arguments.to.lower() == "onnx" and sys.stdout.isatty():
        raise ValueError("an ONNX file is not text: name it with -o")
    model = load(arguments.model)
    stem = choose_companion_stem(Path(output), [arguments.model]) if output else "model"
    (_, shader), *textures = model.export_files(
        arguments.to, arguments.name, stem, view=arguments.view
    ).items()
    if textures and (not output or files.is_stream(output)):
        raise ValueError(
            "the model's Grid becomes a PNG file beside the shader: name a file with -o"
        )
    if not output:
        sys.stdout.buffer.write(shader)
        sys.stdout.buffer.flush()
        return

    companions = {Path(output).with_name(name): content for name, content in textures}
    for path, content in companions.items():
        check_output(str(path), arguments.model)
        is_same = path.is_file() and path.read_bytes() == content
        if os.path.lexists(path) and not (is_same or arguments.overwrite):
            raise FileExistsError(
                f"{path} exists: give -o another name, or replace it with --overwrite"
            )
    for path, content in companions.items():
        files.write_atomically(path, content)
    files.write_atomically(output, shader)
    for path in companions:
        print_report(f"Wrote {path}: the shader's first lines say how to import it")
