"""Execution markers, which detect commands that the driver silently skipped.

A driver may accept a shader that its back end cannot compile, and then skip its draws. After a
watchdog reset it may skip all draws. Neither is an OpenGL error, and reads return stale values.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..errors import ContextError
from .base_device import BaseDevice
from .buffer import Buffer, Target
from .kernel import Dispatch, Kernel
from .program import Draw, Program
from .replay import Replay

_MAX_PENDING = 256  # bounds the memory of an application that never reads
_MAX_MARKER = 1 << 24  # float32 holds integers exactly up to here


class _Request(NamedTuple):
    program: Program | Kernel
    target: Target
    marker: int


class ExecutionMarkers:
    """Each program writes a marker on first use, and one more marker precedes each read."""

    def __init__(self, device: BaseDevice, get_marker_program: Callable[[], Program]) -> None:
        self._device, self._get_marker_program = device, get_marker_program
        self._last_marker = 0
        self._pending: list[_Request] = []
        # Two markers alternate in one buffer, so a stale value never equals the expected one.
        self._final_draws: list[tuple[Draw, Replay]] = []
        #: The number of failed verifications. Each invalidates all earlier results.
        self.failure_count = 0

    def request_marker(self, command: Draw | Dispatch) -> None:
        """Runs it once. A draw's target has the same format, or the driver would recompile."""
        self._last_marker = self._last_marker % _MAX_MARKER + 1
        attachment_count = command.target.attachment_count if isinstance(command, Draw) else 1
        target = Buffer(self._device, 2, attachment_count)
        Replay(self._device, [command.with_marker(target, self._last_marker)]).run()
        self._pending.append(_Request(command.program, target, self._last_marker))
        command.program.is_verified = True
        if len(self._pending) > _MAX_PENDING:
            self._pending.pop(0).program.is_verified = False

    def verify_markers(self) -> None:
        device = self._device
        if not self._final_draws:
            program, target = self._get_marker_program(), Buffer(device, 2)
            draws = (Draw(program, target, 1, {}, marker=marker) for marker in (1, 2))
            self._final_draws = [(draw, Replay(device, [draw])) for draw in draws]
        final_draw, replay = self._final_draws[0]
        replay.run()
        final_request = _Request(final_draw.program, final_draw.target, final_draw.marker)
        skipped = [
            program
            for program, target, marker in (*self._pending, final_request)
            if target.read_unverified(1)[0, 0] != marker
        ]
        if final_draw.program not in skipped:
            self._final_draws.reverse()
        self.failure_count += bool(skipped)
        for skipped_program in skipped:
            skipped_program.is_verified = False
        self._pending, device.has_unverified_commands = [], False
        if skipped:
            raise ContextError(
                f"{device.renderer} did not run the pass {skipped[0].name!r}: its compiler failed "
                "on the shader, or the GPU was reset. `shaderlearn info --check` tests the "
                "driver; a newer one may help."
            )
