"""The frame times of an animation, rendered by shaders/export/timeline.glsl."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple

from ..compiler import literals


class Run(NamedTuple):
    """Consecutive frames of equal duration. The times are GLSL literals, in seconds."""

    start_time: str
    frame_duration: str
    frame_count: int


class Timeline(NamedTuple):
    runs: tuple[Run, ...]
    duration: str
    frame_count: int


def read_timeline(metadata: Mapping[str, Any]) -> Timeline | None:
    """From `metadata["field"]`. None if the model is not an animation."""
    field = metadata.get("field")
    if not isinstance(field, dict) or field.get("kind") != "animation":
        return None
    durations = field.get("durations")
    if not (
        isinstance(durations, list)
        and durations
        and all(isinstance(duration, int | float) and duration > 0 for duration in durations)
    ):
        raise ValueError("metadata['field'] is damaged: 'durations' must list positive numbers")
    runs, start_time = [], 0.0
    for duration, frames in groupby(durations):
        frame_count = len(list(frames))
        runs.append(
            Run(literals.format_float(start_time), literals.format_float(duration), frame_count)
        )
        start_time += frame_count * duration
    return Timeline(tuple(runs), literals.format_float(start_time), len(durations))
