"""The executor's input: commands, and the OpenGL calls that each expands to."""

import struct
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

#: Loop iterations, summed over all invocations, in one draw and in one submission of draws. This
#: stays below the GPU watchdog timeout.
WORK_BUDGET = 1 << 26

# A smaller draw takes about as long as one with this many invocations and iterations.
_MIN_INVOCATIONS, _MIN_ITERATIONS = 4096, 32


class Variable:
    """A uniform whose value may change between replays. `set` takes its components."""

    def __init__(self, struct_format: str) -> None:
        self.struct_format = struct_format
        self.content = bytearray(struct.calcsize(struct_format))
        self.set = partial(struct.Struct(struct_format).pack_into, self.content, 0)


class Call(NamedTuple):
    run: Callable[[], object]
    #: For a call that only sets OpenGL state: which state, and its value. The executor skips the
    #: call when that state already has that value.
    state_key: Hashable = None
    value: object = None
    work: int = 0  # see `estimate_work`


class Command(Protocol):
    """An immutable description of GPU work, such as a `Draw`. It keeps its resources alive."""

    def build_calls(self) -> Iterator[Call]: ...


def estimate_work(invocation_count: int, iteration_count: int) -> int:
    """In the units of `WORK_BUDGET`."""
    return max(invocation_count, _MIN_INVOCATIONS) * max(iteration_count, _MIN_ITERATIONS)
