"""Learn an upscaler, a denoiser or an edit from images, and write it as a shader."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..export.filters import HOSTS
from ..fields.observers import StartCallback
from ..filters import Filter, Training, sources
from . import _fields

_TARGETS = [*HOSTS, "onnx"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="files, or directories of them")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--upscale", type=int, metavar="N", help="learn to enlarge 2, 3 or 4 times")
    add("--denoise", type=float, metavar="SIGMA", help="learn to remove noise, in levels of 255")
    add("--after", nargs="+", metavar="IMAGE", help="learn the edit that gave these")
    _fields.add_options(parser, "task", _TARGETS, "mpv")


def run_command(arguments: Namespace) -> None:
    task = {name: getattr(arguments, name) for name in ("upscale", "denoise", "after")}

    def fit(verbose: bool, show: bool, on_start: StartCallback, **options: Any) -> Filter:
        training = Training(arguments.images, **task, **options)
        training.model().export_files(arguments.to, arguments.name)  # a host may reject it
        on_start(training.model)
        return training.finish(verbose, show)

    stem = "edit" if arguments.after else "upscale" if arguments.denoise is None else "denoise"
    inputs = sources.list_sources(arguments.images + (arguments.after or []))
    _fields.fit_and_write(arguments, fit, _TARGETS, stem, *map(str, inputs))
