"""Splits a long run into bursts of steps, between which Ctrl-C and the progress bar work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..plans import Plan

_BURST_SECONDS = 0.1
_MAX_BURST_SECONDS = 2.0
_MIN_BURST_TO_PAUSE_RATIO = 10  # so that the pauses take a tenth of the time
_MAX_BURST_STEPS = 1 << 16
_QUIET_SECONDS = 0.5  # a shorter fit shows no bar unless verbose is true


class DispatchLength:
    """The number of steps that takes about a tenth of a second.

    Bursts are longer where the pauses between them are, as when a large table is read back.
    """

    def __init__(self, plan: Plan) -> None:
        self._set_steps(_BURST_SECONDS / plan.step_seconds)
        self._last_end: float | None = None

    @contextmanager
    def measure_steps(self, steps: int) -> Iterator[None]:
        """Wraps only the steps, and adapts the length to their duration."""
        start = time.perf_counter()
        pause = start - (self._last_end or start)
        seconds = min(max(_BURST_SECONDS, _MIN_BURST_TO_PAUSE_RATIO * pause), _MAX_BURST_SECONDS)
        yield
        self._last_end = time.perf_counter()
        self._set_steps(min(4 * self.steps, steps * seconds / (self._last_end - start)))

    def _set_steps(self, steps: float) -> None:
        self.steps = max(1, min(int(steps), _MAX_BURST_STEPS))


@contextmanager
def open_progress_bar(
    label: str, epochs: int, verbose: bool | None
) -> Iterator[Callable[[float, dict[str, float]], None]]:
    """Yields a function that takes the completed epochs and the latest metrics."""
    if not (verbose or (verbose is None and sys.stderr is not None and sys.stderr.isatty())):
        yield lambda done, metrics: None
        return

    from tqdm import tqdm

    with tqdm(
        desc=label,
        total=epochs,
        delay=0 if verbose else _QUIET_SECONDS,
        miniters=0,
        bar_format="{l_bar}{bar}| epoch {n:.0f}/{total} [{elapsed}<{remaining}{postfix}]",
    ) as bar:

        def report(done: float, metrics: dict[str, float]) -> None:
            bar.set_postfix(metrics, refresh=False)
            bar.update(done - bar.n)

        yield report
