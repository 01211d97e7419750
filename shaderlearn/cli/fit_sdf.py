"""Fit a signed distance field to a mesh, and write a shader that ray-marches it."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from ..fields import fit_sdf
from . import _fields


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="MESH", help="the mesh file")
    _fields.add_field_options(parser, "mesh")
    parser.add_argument("--up", choices=("y", "z"), default="y", help="the upward axis (y)")


def run_command(arguments: Namespace) -> None:
    source, has_grids = arguments.source, arguments.size == "full"
    fit = partial(fit_sdf, source, up=arguments.up)
    _fields.run_field_fit(arguments, fit, [source], Path(source).stem, has_grids)
