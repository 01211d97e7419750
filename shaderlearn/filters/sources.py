"""Expands directories into images, and pairs the images before and after an edit."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..io.images import Source, expand_directory

type Sources = Source | Sequence[Source]

_MAX_NAMES_SHOWN = 5


def list_sources(sources: Sources) -> list[Source]:
    """Replaces each directory in `sources` with its images."""
    expanded: list[Source] = []
    for source in _convert_to_list(sources):
        expanded += expand_directory(source)
    if not expanded:
        raise ValueError("no images were given")
    return expanded


def pair_sources(before: Sources, after: Sources | None) -> list[tuple[Source, Source | None]]:
    """Pairs by case-insensitive stem, or in order if the two sides have no stem in common."""
    if after is None:
        return [(source, None) for source in list_sources(before)]
    sides = list_sources(before), list_sources(after)
    names = [[_get_stem(source) for source in side] for side in sides]
    has_directory = any(map(_is_directory, _convert_to_list(before) + _convert_to_list(after)))
    is_named = None not in names[0] + names[1] and (has_directory or set(names[0]) & set(names[1]))
    if not is_named or names[0] == names[1]:
        if len(sides[0]) != len(sides[1]):
            extra = max(sides, key=len)[min(map(len, sides)) :]
            raise ValueError(
                f"there are {len(sides[0])} images before and {len(sides[1])} after, "
                f"which leaves {_format_names(extra)} without a match"
            )
        return list(zip(*sides, strict=True))

    counts = [Counter(side_names) for side_names in names]
    named_sources = list(zip(sides[0] + sides[1], names[0] + names[1], strict=True))
    if unmatched := [
        source for source, name in named_sources if not all(count[name] for count in counts)
    ]:
        raise ValueError(
            f"pairs are matched by name, and there is no match for {_format_names(unmatched)}"
        )
    if duplicates := [
        source for source, name in named_sources if any(count[name] > 1 for count in counts)
    ]:
        raise ValueError(
            f"pairs are matched by name, and these share one: {_format_names(duplicates)}"
        )
    afters = dict(zip(names[1], sides[1], strict=True))
    return [(source, afters[name]) for source, name in zip(sides[0], names[0], strict=True)]


def _convert_to_list(sources: Sources) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]  # type: ignore[list-item]


def _is_directory(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()


def _get_stem(source: Source) -> str | None:
    return Path(source).stem.casefold() if isinstance(source, str | os.PathLike) else None


def _format_names(sources: list[Source]) -> str:
    names = [
        str(source) if _get_stem(source) else "an image" for source in sources[:_MAX_NAMES_SHOWN]
    ]
    return ", ".join(names) + f" and {len(sources) - len(names)} more" * (len(sources) > len(names))
