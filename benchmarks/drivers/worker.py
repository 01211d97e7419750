"""Runs jobs in a process that has one driver loaded. Requests and results are pickles."""

import pickle
import signal
import sys
from contextlib import suppress

from shaderlearn.errors import ShaderError
from shaderlearn.gpu import probes

from .mesa import DRIVERS
from .result import Result
from .spy import Spy


def serve_requests() -> None:
    # Nothing executes, so the probe of quad sums fails where a real GPU would pass it.
    probes.has_exact_quad_sums = lambda device: True
    spy, timeout = Spy(DRIVERS[sys.argv[1]]), float(sys.argv[2])
    requests, responses, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    with suppress(EOFError):
        while True:
            measure = pickle.load(requests)
            # These signals end the process even inside the compiler. The second is for a deadlock.
            signal.setitimer(signal.ITIMER_PROF, timeout)
            signal.setitimer(signal.ITIMER_REAL, 20 * timeout)
            try:
                result = measure(spy)
            except ShaderError as error:
                result = Result(faults=[f"failed to compile: {error.args[0]}"])
            signal.setitimer(signal.ITIMER_REAL, 0)
            pickle.dump(result, responses)
            responses.flush()
