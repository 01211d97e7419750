"""Saves a command's model if Ctrl-C or a failed write would discard it."""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .. import files

if TYPE_CHECKING:
    from ..model import Sequential


class Recovery:
    """A context manager around a command's training and its writes, but not its report.

    If the block fails, the model is saved to a new file, which a note on the exception names.
    """

    def __init__(self, output: str) -> None:
        """The recovery file is named after `output`, the command's main output path."""
        self._output = Path("model" if files.is_stream(output) else output)
        self._get_model: Callable[[], Sequential | None] = lambda: None
        self._errors: tuple[type[BaseException], ...] = ()

    def track_training(self, get_model: Callable[[], Sequential | None]) -> None:
        """From now on, Ctrl-C or an OSError saves `get_model()`, unless that is None."""
        self._get_model, self._errors = get_model, (KeyboardInterrupt, OSError)

    def track_result(self, model: Sequential) -> None:
        """Training is complete: from now on, any exception saves `model`."""
        self._get_model, self._errors = lambda: model, (BaseException,)

    def __enter__(self) -> Recovery:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, self._errors):
            return
        label = "interrupted" if isinstance(error, KeyboardInterrupt) else "recovered"
        try:
            with _ignore_interrupts():
                if model := self._get_model():
                    path = self._save_model(model, f"{self._output.stem}.{label}.safetensors")
                    error.add_note(f"the model so far is saved as {path}")
        except Exception as save_error:  # The first error is still the one to report.
            error.add_note(f"the model could not be saved: {save_error}")

    def _save_model(self, model: Sequential, name: str) -> Path:
        content = model.__getstate__()
        for directory in self._output.parent, Path():
            with suppress(OSError):
                return files.write_new_file(directory / name, content)
        private_directory = Path(tempfile.mkdtemp(prefix="shaderlearn-"))
        return files.write_new_file(private_directory / "model.safetensors", content)


@contextmanager
def _ignore_interrupts() -> Iterator[None]:
    """A second Ctrl-C must not abort the save. Only the main thread receives signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
