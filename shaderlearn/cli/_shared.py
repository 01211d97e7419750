"""Output paths and reports, for all commands."""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from .. import files


def check_output(output: str, *inputs: str) -> None:
    """Rejects an output that is unwritable or is one of `inputs`. Call it before training."""
    if Path(output).is_file() and any(map(Path(output).samefile, inputs)):
        raise ValueError(f"cannot write {output}: it is an input of this command")
    files.check_writable(output)


def add_output_options(parser: ArgumentParser, description: str) -> None:
    """Adds the options that `Output.from_arguments` reads, for an output with a default name."""
    parser.add_argument("-o", "--output", help=description)
    parser.add_argument(
        "--overwrite", action="store_true", help="let a default name replace an existing file"
    )


@dataclass(frozen=True)
class Output:
    """A file to write. Only an explicit name, or --overwrite, replaces an existing file."""

    path: str
    may_replace: bool

    @classmethod
    def from_arguments(cls, arguments: Namespace, default: str, *inputs: str) -> Output:
        """The validated output. Call it before training."""
        output = cls(arguments.output or default, bool(arguments.output) or arguments.overwrite)
        output.check_path(*inputs)
        return output

    def check_path(self, *inputs: str) -> None:
        check_output(self.path, *inputs)
        if self._is_taken(Path(self.path)):
            raise FileExistsError(
                f"{self.path} exists: give -o another name, or replace it with --overwrite"
            )

    def choose_final_name(self) -> str:
        """The name to write now. It is numbered if another process took it since `check_path`."""
        if not self._is_taken(path := Path(self.path)):
            return self.path
        return str(next(filterfalse(self._is_taken, files.generate_numbered_paths(path))))

    def _is_taken(self, path: Path) -> bool:
        return not self.may_replace and os.path.lexists(path)


def redirect_reports(arguments: Namespace) -> AbstractContextManager:
    """Sends reports to standard error if an output file is standard output."""
    names = (getattr(arguments, option, None) for option in ("output", "preview", "save", "plot"))
    descriptors = (files.find_descriptor(name) for name in names if name and name != os.devnull)
    return redirect_stdout(sys.stderr) if 1 in descriptors else nullcontext()


def print_report(*lines: str) -> None:
    """Prints report lines. A closed pipe, or an encoding that lacks a character, is no error."""
    encoding = sys.stdout.encoding
    try:
        print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        discard_stdout()


def discard_stdout() -> None:
    """After a BrokenPipeError, or else the interpreter's final flush raises it again."""
    with Path(os.devnull).open("wb") as null:
        os.dup2(null.fileno(), sys.stdout.fileno())
