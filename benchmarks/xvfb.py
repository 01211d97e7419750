"""An X server of one's own, for the window's benchmark and tests."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock


@contextmanager
def open_virtual_display() -> Iterator[str]:
    """Starts Xvfb on a free display, which is DISPLAY inside the block."""
    command = shlex.split("Xvfb -displayfd 1 -screen 0 2560x1440x24 -nolisten tcp -noreset")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            # The number comes once the server is ready.
            name = f":{int(server.stdout.readline())}"
            with mock.patch.dict(os.environ, DISPLAY=name, XDG_SESSION_TYPE="x11"):
                yield name
        finally:
            server.terminate()
