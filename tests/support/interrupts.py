"""Raises KeyboardInterrupt at a chosen line of the library."""

import gc
import linecache
import sys
from contextlib import suppress

import shaderlearn as sl

PACKAGE = sl.__path__[0]


def is_lock_statement(frame):
    """A trace function, unlike a signal, can raise between a block's end and the lock's release."""
    source = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
    return source.startswith("with ") and source.endswith("lock:")


def run_interrupted(work, line):
    """Runs the work up to that line of the library, counted from 0. Returns the lines run."""
    seen = 0

    def trace(frame, event, _):
        nonlocal seen
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and not is_lock_statement(frame):
            seen += 1
            if seen - 1 == line:
                raise KeyboardInterrupt
        return trace

    gc.disable()  # or a finaliser might take the interrupt
    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            work()
    finally:
        sys.settrace(None)
        gc.enable()
    return seen
