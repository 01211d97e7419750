"""The inline generator's code for another shader: only the functions it calls, with one prefix.

With the prefix, several models can coexist in one shader with the host's own functions.
"""

import re
from typing import NamedTuple

from .accessors import collect_definitions
from .inline import Inline
from .ops import OpList
from .render import render_template, resolve_includes

_NOT_CODE = re.compile(r"^#.*|//.*", re.MULTILINE)
# A constant or a function. It ends with its line, or at a closing brace in the first column.
_DEFINITION = re.compile(r"^(?:const )?\w+ (\w+)\b(?:.*[;}] *$|(?s:.*?)^}$)", re.MULTILINE)
_WORD = re.compile(r"\b[A-Za-z_]\w*")


class Standalone(NamedTuple):
    definitions: str
    statements: str  # from the first layer to the last


def build_standalone(
    code: Inline, ops: OpList, name: str, portable: bool, preamble: str = ""
) -> Standalone:
    """`preamble` has additional definitions."""
    statements = render_template("generators/forward.glsl", code=code, ops=ops)
    return add_definitions(statements, ops, name, portable, preamble)


def add_definitions(
    statements: str, ops: OpList, name: str, portable: bool, preamble: str = ""
) -> Standalone:
    layers = (op.node.layer for op in ops.chain[1:])
    library = resolve_includes(preamble + collect_definitions(layers, portable), set())
    defined = {match[1]: match[0] for match in _DEFINITION.finditer(_NOT_CODE.sub("", library))}
    required = defined.keys() & _WORD.findall(statements)
    for word in reversed(defined):  # each calls only those before it
        if word in required:
            required |= defined.keys() & _WORD.findall(defined[word])

    def add_prefix(source: str) -> str:
        return _WORD.sub(
            lambda word: f"{name}_{word[0]}" if word[0] in required else word[0], source
        )

    used = "".join(f"{text}\n" for word, text in defined.items() if word in required)
    return Standalone(add_prefix(used), add_prefix(statements))
