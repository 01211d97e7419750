"""Run a saved or ONNX filter or grade on an image."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import files, load
from ..filters import inference, stills
from ._shared import Output, add_output_options, print_report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="what a fit saved, or an ONNX file")
    parser.add_argument("image", metavar="IMAGE", help="the image file")
    add_output_options(parser, "the image to write (default: IMAGE.MODEL.png)")
    for side, default in ("input", (0.0, 1.0)), ("output", None):
        parser.add_argument(
            f"--{side}-range",
            type=float,
            nargs=2,
            default=default,
            metavar=("BLACK", "WHITE"),
            help=f"the model's {side} values for black and white (0 1)",
        )


def run_command(arguments: Namespace) -> None:
    inputs = arguments.image, arguments.model
    output = Output.from_arguments(
        arguments, "{}.{}.png".format(*(Path(path).stem for path in inputs)), *inputs
    )
    files.check_image_path(output.path)
    model, still = load(arguments.model), stills.read_still(arguments.image)
    stills.check_format(output.path, still)
    result = inference.filter_still(model, still, arguments.input_range, arguments.output_range)
    stills.write_still(name := output.choose_final_name(), result, still.is_deep)
    print_report(*still.notes, f"Wrote {name}: {result.size}")
