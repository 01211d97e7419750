"""Schedules the number of training steps in each frame."""

import math
from collections import deque

#: In steps per second.
DEFAULT_SPEED, FULL_SPEED = 100, math.inf
SPEEDS = 1, 3, 10, 30, 100, 300, 1000, 3000, FULL_SPEED

_FRAME_SECONDS = 1 / 36  # the target frame time, with a margin for jitter above 30 frames/s
_MAX_TRAIN_SECONDS = 0.1
_MIN_STEPS_PER_FRAME = 8


def format_speed(speed: float) -> str:
    return "full speed" if speed == FULL_SPEED else f"{speed:g} steps/s"


class StepScheduler:
    """Maintains `speed` steps per second, within each frame's time budget."""

    def __init__(self, speed: float) -> None:
        self.speed = speed
        self._pending_steps = 0.0
        self._step_seconds = _MAX_TRAIN_SECONDS
        self._recent: deque[tuple[int, float]] = deque(maxlen=45)

    @property
    def steps_per_second(self) -> float:
        steps, seconds = map(sum, zip((0, 1e-9), *self._recent, strict=True))
        return steps / seconds

    def schedule_steps(self, elapsed: float, draw_seconds: float) -> int:
        """`elapsed` is the last frame's duration, and `draw_seconds` its time outside training."""
        # A model with slow steps lowers the frame rate, or drawing would dominate its time.
        min_budget = min(_MIN_STEPS_PER_FRAME * self._step_seconds, _MAX_TRAIN_SECONDS)
        budget = max(
            _FRAME_SECONDS - draw_seconds, min(0.25 * draw_seconds, _MAX_TRAIN_SECONDS), min_budget
        )
        max_steps = max(1, int(budget / self._step_seconds))
        self._pending_steps = min(
            self._pending_steps + self.speed * min(elapsed, _MAX_TRAIN_SECONDS), max_steps
        )
        steps = int(self._pending_steps)
        self._pending_steps -= steps
        return steps

    def record_steps(self, steps: int, seconds: float) -> None:
        # Limits how much one unusually fast measurement can lengthen the next frame.
        self._step_seconds = max(seconds / steps, self._step_seconds / 4)

    def record_frame(self, steps: int, seconds: float) -> None:
        self._recent.append((steps, seconds))

    def reset(self) -> None:
        self._pending_steps = 0.0
        self._recent.clear()
