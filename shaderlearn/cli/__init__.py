"""The `shaderlearn` command.

Each subcommand is a module here. Its docstring is its help, `add_arguments(parser)` adds its
arguments, and `run_command(arguments)` does the work, importing heavy libraries only then.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import ContextError, DivergedError
from ._shared import discard_stdout, redirect_reports


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="shaderlearn", description="Train machine-learning models in fragment shaders."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for _, name, _ in pkgutil.iter_modules(__path__):
        if not name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{name}")
            description = module.__doc__
            command = commands.add_parser(
                name.replace("_", "-"), help=description, description=description
            )
            module.add_arguments(command)
            command.set_defaults(run_command=module.run_command)

    arguments = parser.parse_args(argv)
    try:
        with redirect_reports(arguments):
            arguments.run_command(arguments)
    except BrokenPipeError as error:
        discard_stdout()
        _print_error(error)
        return 141
    except (ValueError, TypeError, OSError, ImportError, ContextError, DivergedError) as error:
        _print_error(error, str(error))
        return 1
    except KeyboardInterrupt as error:
        _print_error(error)
        return 130
    return 0


def _print_error(error: BaseException, *messages: str) -> None:
    """Prints `messages`, then the exception's notes, which name any recovery file."""
    for line in *messages, *getattr(error, "__notes__", ()):
        print(f"shaderlearn: {line}", file=sys.stderr)
