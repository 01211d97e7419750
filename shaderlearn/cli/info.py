"""Name the OpenGL renderer and its limits."""

import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from .. import ContextError, __version__, gpu
from ..gpu.probes import list_stages
from . import _known_answers, _timings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--check", action="store_true", help="also try known answers, in every stage and plan"
    )
    parser.add_argument(
        "--bench", action="store_true", help="also time a few typical steps, in every stage"
    )


def run_command(arguments: Namespace) -> None:
    """The output is plain text, with no user or host name, to be pasted into a bug report."""
    device = gpu.get_device()
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    for name, value in {"shaderlearn": __version__, "system": system, **device.describe()}.items():
        print(f"{name:16} {value}")
    failure_count = _print_checks(device) if arguments.check else 0
    if arguments.bench:
        _print_timings(device)
    if failure_count:
        raise ContextError(f"this driver got {failure_count} known answers wrong; try a newer one")


def _iterate_stages(device: gpu.Device) -> Iterator[str]:
    default_stage = device.stage
    try:
        for stage in list_stages(device):
            device.set_stage(stage)
            yield stage
    finally:
        device.set_stage(default_stage)


def _print_checks(device: gpu.Device) -> int:
    """Returns the number of wrong answers."""
    failure_count = 0
    for stage in _iterate_stages(device):
        print(f"\nKnown answers in the {stage} stage, with the time to compile and run them")
        for name, seconds, error in _known_answers.run_checks():
            verdict, detail = ("WRONG", f": {error}") if error else ("ok", "")
            print(f"{verdict:6} {seconds:5.2f} s  {name}{detail}", flush=True)
            failure_count += bool(error)
    return failure_count


def _print_timings(device: gpu.Device) -> None:
    for stage in _iterate_stages(device):
        print(f"\nTimes in the {stage} stage\n{'first':>8} {'then each':>14}  {'plan':18}  job")
        for name, plan, first_seconds, seconds in _timings.run_timings():
            print(
                f"{first_seconds:6.2f} s {seconds * 1e6:11,.1f} us  {plan:18}  {name}", flush=True
            )
