"""User-supplied text in an export: the function's name, labels and file names."""

import re
import unicodedata
from functools import cache

import numpy as np

from .. import checks, library
from ..data.arrays import has_column_names
from .description import ModelDescription

_MAX_LABEL_LENGTH = 300
# Hosts parse their directives even in comments, and text can end or continue a comment. So only
# these characters are allowed, except a < that could open a tag and the IMG_ of ISF's macros.
_UNSAFE_CHARACTER = re.compile(r"[^A-Za-z0-9 _.,;:=+%/<>'()\[\]-]|<(?![ =\d])|(?<=IMG)_")


def validate_name(name: str, scope: str) -> None:
    """`scope` is a target, or "Grid": see shaders/export/reserved.txt."""
    if _get_reserved_pattern(scope).fullmatch(checks.validate_identifier("name", name)):
        raise ValueError(
            f"name {name!r} is reserved in {scope} code: choose another, such as 'predict'"
        )


def get_provenance(model: ModelDescription) -> str:
    """A phrase for the header comment. The weights may have been trained anywhere."""
    source = model.metadata.get("onnx")
    if not isinstance(source, dict):
        return "exported by shaderlearn"
    return f"imported from {sanitize_label(str(source.get('file', 'an ONNX file')))}"


def format_legend(model: ModelDescription) -> tuple[str, ...]:
    """A comment line for each input and output whose meaning is known."""
    network = model.network
    inputs = _get_labels(model.metadata.get("inputs"), model.input_names, network.inputs)
    classes = tuple(map(str, model.classes or ()))[-network.outputs :]
    outputs = _get_labels(
        model.metadata.get("outputs"), classes or model.target_names, network.outputs
    )
    for index in np.flatnonzero(model.input_origin).tolist():
        inputs[index] = (
            f"{inputs.get(index, 'the input')} minus {model.input_origin[index]:.15g}, because "
            "float32 is too imprecise for the full value"
        )
    return tuple(
        f"{array}[{index}]: {label}".rstrip()
        for array, labels in (("x", inputs), ("y", outputs))
        for index, label in sorted(labels.items())
    )


def _get_labels(labels: object, column_names: tuple[str, ...] | None, count: int) -> dict[int, str]:
    if not (isinstance(labels, list | tuple) and len(labels) == count):
        labels = column_names if column_names and has_column_names(column_names) else ()
    return {index: sanitize_label(str(label)) for index, label in enumerate(labels)}


def sanitize_label(label: str) -> str:
    """WebGL 1 accepts only ASCII. Accents are removed, and other letters become code points."""
    decomposed = unicodedata.normalize("NFKD", label[:_MAX_LABEL_LENGTH])
    text = "".join(character for character in decomposed if not unicodedata.combining(character))
    return " ".join(_UNSAFE_CHARACTER.sub(_escape_character, text.replace("*", "x")).split())


def _escape_character(match: re.Match[str]) -> str:
    return f" U+{ord(match[0]):04X} " if match[0].isalnum() else " "


@cache
def _get_reserved_pattern(scope: str) -> re.Pattern[str]:
    text = re.sub(r"#.*", "", library.read_shader("export/reserved.txt"))
    common, *sections = re.split(r"^only in ", text, flags=re.MULTILINE)
    patterns = common.split()
    for scopes, _, words in (section.partition(":") for section in sections):
        if {scope, scope.partition("-")[0]}.intersection(scopes.split()):
            patterns += words.split()
    return re.compile("|".join(patterns))
