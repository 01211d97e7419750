"""Converts durations to numbers of hours."""

import re
from dataclasses import replace
from datetime import timedelta

from .cells import Cells

HOUR_UNIT = "h"

# As spreadsheets, pandas and Python write them: `-26:00`, `-1 days +23:00:00`, `1 day, 2:00:00`.
_DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<sign>-?))"
    r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
)


def format_duration(duration: timedelta) -> str:
    return _format_hours(duration / timedelta(hours=1))


def convert_durations(cells: Cells, force: bool = False) -> Cells:
    """Rewrites `H:MM:SS` as hours, if `force` or if some cell cannot be a time of day."""
    matches = list(filter(None, map(_DURATION.fullmatch, cells.texts)))
    is_duration = any(
        match["days"] or match["sign"] or int(match["hours"]) > 24 for match in matches
    )
    if not (force or (is_duration and 2 * len(matches) > len(cells.texts))):
        return cells
    texts = {match.string: _format_hours(_compute_hours(match)) for match in matches}
    return replace(cells, texts=[texts.get(text, text) for text in cells.texts])


def _compute_hours(match: re.Match[str]) -> float:
    hours = int(match["hours"]) + int(match["minutes"]) / 60 + float(match["seconds"] or 0) / 3600
    return 24 * int(match["days"] or 0) + (-hours if match["sign"] else hours)


def _format_hours(hours: float) -> str:
    text = repr(hours)
    # In 1.1250 the point cannot be a thousands separator.
    return f"{text}{'0' if text[-4:-3] == '.' else ''} {HOUR_UNIT}"
