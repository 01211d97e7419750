"""Text normalization: when two strings are the same name, and which strings mean missing."""

import re
import unicodedata
from collections.abc import Callable, Sequence

MISSING_KEYS = frozenset({"", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "null", "?"})
#: Also missing in a column of numbers or dates. In a text column they can be labels.
MISSING_NUMBER_KEYS = MISSING_KEYS | {
    *("none", "nil", "missing", "unknown", "nat", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
}

_IGNORED_SUFFIX = re.compile(r"(?<=[^\W\d])\.$|^([+-]?\d+)[.,]00?$")


def normalize_text(text: str) -> str:
    """Returns the display form: NFC, with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def get_cased_key(text: str) -> str:
    """Equal for strings that differ only in whitespace, a final period or a trailing `.0`."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return _IGNORED_SUFFIX.sub(r"\1", text) if text.endswith((".", "0")) else text


def get_key(text: str) -> str:
    return get_cased_key(text).casefold()


def create_index_finder(names: Sequence[str], exact: bool = False) -> Callable[[str], int | None]:
    """Returns a lookup of a string's index in `names`: an exact match, or else a unique one."""
    indices_by_normalizer: dict[Callable[[str], str], dict[str, int | None]] = {}
    for normalize in (normalize_text,) if exact else (normalize_text, get_cased_key, get_key):
        indices = indices_by_normalizer[normalize] = {}
        for index, name in enumerate(map(normalize, names)):
            indices[name] = None if name in indices else index

    def find_index(text: str) -> int | None:
        for normalize, indices in indices_by_normalizer.items():
            if (normalized := normalize(text)) in indices:
                return indices[normalized]
        return None

    return find_index


def quote_text(text: str, max_length: int = 40) -> str:
    """Truncates `text` and escapes its line breaks, for a message."""
    return repr(text if len(text) <= max_length else text[: max_length - 1] + "...")


def format_list(texts: Sequence[str], max_count: int = 12) -> str:
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(map(quote_text, texts[:max_count])) + suffix
