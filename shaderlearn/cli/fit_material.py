"""Pack a material's maps into small textures and a shader that decodes them."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from functools import partial

from ..fields import fit_material
from ..io.images import expand_directory
from . import _fields


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("maps", nargs="+", metavar="MAP", help="images such as albedo.png, or a directory of them")
    _fields.add_field_options(parser, "word material")
    add("--tiles", action=BooleanOptionalAction, help="repeat it (default: if its edges meet)")


def run_command(arguments: Namespace) -> None:
    paths = [str(path) for source in arguments.maps for path in expand_directory(source)]
    fit = partial(fit_material, paths, tiles=arguments.tiles)
    _fields.run_field_fit(arguments, fit, paths, "material", has_grids=True)
