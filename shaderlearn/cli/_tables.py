"""The options of the commands that read a table."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    "encoding": {"metavar": "NAME", "help": "of a text file that is not UTF-8, such as cp1252"},
    "sheet": {"metavar": "NAME", "help": "of a workbook that has several"},
    "header": {
        "action": BooleanOptionalAction,
        "help": "whether the first row names the columns; if not, they are called 1, 2, 3...",
    },
    "decimal": {
        "choices": (".", ","),
        "metavar": "MARK",
        "help": "the decimal mark, . or , for a file in which 1,234 is ambiguous",
    },
    "date_order": {
        "choices": ("dmy", "mdy", "ymd"),
        "help": "for a column in which 01/02/03 is ambiguous",
    },
    "first_year": {
        "type": int,
        "metavar": "YEAR",
        "help": "two-digit years lie in the 100 years that start with this one",
    },
    "header_row": {
        "type": int,
        "metavar": "N",
        "help": "the header is in line N; all rows above it are skipped",
    },
    "keep_totals": {
        "action": "store_const",
        "const": True,
        "help": "use rows that are, or are labelled as, the sum of other rows",
    },
}
_REPEATABLE = {"action": "append", "default": [], "metavar": "COLUMN"}
_TRAINING_OPTIONS: dict[str, dict[str, Any]] = {
    "task": {
        "choices": ("classification", "regression"),
        "help": "by default, inferred from the target's values",
    },
    "ignore": _REPEATABLE | {"help": "leave this column out; repeatable"},
    "categories": _REPEATABLE | {"help": "read this column as categories; repeatable"},
    "numbers": _REPEATABLE | {"help": "read this column as numbers; repeatable"},
    "spellings": {
        "choices": ("merge", "keep"),
        "help": "merge all labels that differ only in case, or keep every spelling, NA included",
    },
}


def add_table_options(parser: ArgumentParser, training: bool = True) -> None:
    group = parser.add_argument_group("reading a table")
    for name, settings in ((_TRAINING_OPTIONS if training else {}) | _FILE_OPTIONS).items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def get_table_options(arguments: Namespace) -> dict[str, Any]:
    """Returns the options that the user gave, as keywords of `tables.prepare`."""
    values = {name: getattr(arguments, name, None) for name in _TRAINING_OPTIONS | _FILE_OPTIONS}
    return {name: value for name, value in values.items() if value not in (None, [])}
