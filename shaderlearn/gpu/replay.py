"""The executor: the only place where commands become OpenGL calls and run."""

import weakref
from collections.abc import Callable, Hashable, Sequence

from .base_device import BaseDevice
from .commands import WORK_BUDGET, Call, Command, Variable

_Calls = list[Callable[[], object]]


class Replay:
    """A list of commands whose OpenGL calls are built once and run many times.

    It omits calls whose state the previous replay has already set. `device.last_replay` is None
    while calls run, so an interrupt cannot leave the cached state stale.
    """

    def __init__(self, device: BaseDevice, commands: Sequence[Command]) -> None:
        self._device, self.commands = device, commands  # the commands keep their resources alive
        self._calls = [call for command in commands for call in command.build_calls()]
        self._work = sum(call.work for call in self._calls)
        self._reference = weakref.ref(self)
        self._calls_by_predecessor: dict[weakref.ref[Replay] | None, _Calls] = {}

    def run(self) -> None:
        device = self._device
        previous, device.last_replay = device.last_replay, None
        previous = previous if previous and previous() else None
        calls = self._calls_by_predecessor.get(previous) or self._select_calls(previous)
        device.queued_work += self._work
        device.has_unverified_commands = True
        for call in calls:
            call()
        device.last_replay = self._reference
        if device.queued_work >= WORK_BUDGET:
            device.functions.flush()
            device.queued_work = 0

    def _select_calls(self, predecessor: weakref.ref[Replay] | None) -> _Calls:
        """Caches and returns the calls that are required after `predecessor` has run."""
        previous = predecessor and predecessor()
        state = _get_final_state(previous._calls) if previous else {}
        required: _Calls = []
        work = 0
        for call in self._calls:
            key = call.state_key
            if key is None or key not in state or state[key] != call.value:
                required.append(call.run)
                state[key] = call.value
            if (work := work + call.work) >= WORK_BUDGET:
                required.append(self._device.functions.flush)
                work = 0
        self._calls_by_predecessor = {
            reference: calls
            for reference, calls in self._calls_by_predecessor.items()
            if not reference or reference()
        }
        self._calls_by_predecessor[predecessor] = required
        return required


def _get_final_state(calls: list[Call]) -> dict[Hashable, object]:
    """The OpenGL state after `calls`. Variables are excluded, as they may have changed since."""
    state = {call.state_key: call.value for call in calls}
    return {key: value for key, value in state.items() if not isinstance(value, Variable)}
