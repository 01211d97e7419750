"""Groups a column's texts into labels, and identifies its missing-value markers."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..io.tables.cells import Cells
from ..io.tables.spelling import (
    MISSING_KEYS,
    format_list,
    get_cased_key,
    get_key,
    normalize_text,
    quote_text,
)
from .columns import MISSING_CODE

SPELLINGS = ("merge", "keep")

_ABBREVIATION = re.compile(r"(?!YES|NO|TRUE)[A-Z]{2,4}")
_PROPER_NAMES = {"Na", "Nan", "Null"}  # No program writes a missing value in title case.


class Labels(NamedTuple):
    names: list[str]
    #: For each distinct text, the index of its label or `MISSING_CODE`.
    indices: np.ndarray
    notes: list[str]


def find_labels(cells: Cells, spellings: str | None) -> Labels:
    """Each label is named by its most frequent spelling."""
    texts, counts = list(map(normalize_text, cells.texts)), Counter[str]()
    for text, count in zip(texts, cells.counts.tolist(), strict=True):
        counts[text] += count
    missing_markers = {""} if spellings == "keep" else _find_missing_markers(counts)
    counts = Counter({text: count for text, count in counts.items() if text not in missing_markers})
    groups, notes = _group_texts(counts, get_key), []
    if spellings == "keep":
        groups = [[text] for text in counts]
    elif spellings is None:
        case_groups = [group for group in groups if len(set(map(get_cased_key, group))) > 1]
        if case_groups and _is_case_significant(case_groups, counts):
            groups = _group_texts(counts, get_cased_key)
            example = format_list(case_groups[0], 4)
            notes.append(f"{example} kept apart (--spellings merge joins such labels)")
    merges = [f"{format_list(rest, 3)} as {quote_text(name)}" for name, *rest in groups if rest]
    if merges:
        suffix = f" and {len(merges) - 5:,} more such labels" * (len(merges) > 5)
        notes.append(f"read {'; '.join(merges[:5])}{suffix} (--spellings keep does not)")
    if visible_markers := sorted(missing_markers - {""}):
        notes.append(f"read {format_list(visible_markers)} as missing (--spellings keep does not)")

    groups.sort(key=lambda group: (get_key(group[0]), group[0]))
    indices_by_text = {text: index for index, group in enumerate(groups) for text in group}
    indices = np.array([indices_by_text.get(text, MISSING_CODE) for text in texts], np.int32)
    return Labels([group[0] for group in groups], indices, notes)


def _find_missing_markers(counts: Counter[str]) -> set[str]:
    """`NA` is a label among abbreviations such as `EU` and `APAC`."""
    markers = {text for text in counts if get_key(text) in MISSING_KEYS} - _PROPER_NAMES
    labels = [text for text in counts if text not in markers]
    abbreviation_count = sum(bool(_ABBREVIATION.fullmatch(label)) for label in labels)
    return markers - {"NA"} if 2 * abbreviation_count > len(labels) else markers


def _group_texts(counts: Counter[str], normalize: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for text, _ in counts.most_common():
        groups[normalize(text)].append(text)
    return list(groups.values())


def _is_case_significant(case_groups: list[list[str]], counts: Counter[str]) -> bool:
    """A typo is rare beside the main spelling, and occurs in words, not in codes such as `Aa`."""
    main_count = sum(counts[group[0]] for group in case_groups)
    variants = [
        text
        for name, *rest in case_groups
        for text in rest
        if get_cased_key(text) != get_cased_key(name)
    ]
    variant_count = sum(counts[text] for text in variants)
    are_words = all(
        text.isupper() or text.istitle() or text[1:].islower() or text.islower()
        for text in variants
    )
    are_rare = 4 * variant_count <= main_count or variant_count == len(variants) < main_count
    return not (are_rare and are_words and max(map(len, counts)) > 2)
