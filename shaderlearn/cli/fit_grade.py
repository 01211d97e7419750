"""Learn a colour grade from an image before and after, and write it as a LUT or a shader."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from ..export import FILE_TARGETS
from ..filters import fit_grade
from . import _fields

_TARGETS = [target for target in FILE_TARGETS if not target.endswith("trainer")]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="an image")
    parser.add_argument("after", metavar="AFTER", help="the same image in the colours to learn")
    _fields.add_options(parser, "graded image", _TARGETS, "cube")


def run_command(arguments: Namespace) -> None:
    pair = arguments.before, arguments.after
    _fields.fit_and_write(arguments, partial(fit_grade, *pair), _TARGETS, Path(pair[1]).stem, *pair)
