"""Fit a network to an image or an animation, and write a shader that draws it."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from ..fields import fit_image
from . import _fields


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="IMAGE", help="the image file")
    _fields.add_field_options(parser, "image")
    add = parser.add_argument
    add("--white", type=float, help="the value of white (default: by the file's depth)")
    add("--fps", type=float, help="an animation's frames a second (default: its own timing)")


def run_command(arguments: Namespace) -> None:
    source, has_grids = arguments.source, arguments.size == "full"
    hashed = _fields.supports_hashing(arguments, has_grids)
    fit = partial(fit_image, source, white=arguments.white, fps=arguments.fps, hashed=hashed)
    _fields.run_field_fit(arguments, fit, [source], Path(source).stem, has_grids)
