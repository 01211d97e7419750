"""Recorded draws as JSON-compatible data, for an executor outside Python.

    programs  Each has a name, and its vertex and fragment source.
    buffers   Each has a width, a height and an attachment count. A table is one 2D texture for each
              attachment, and has initial contents. Any other buffer is one array texture.
    commands  Each has indices into those two lists, uniforms by their GLSL names, and counts.

An executor draws with a viewport of twice the target's size. A command without `point_count` is one
triangle. `variables` lists the uniforms that the host updates between steps.
"""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from .buffer import Table, Target
from .commands import Command, Variable
from .points import PointProgram
from .program import Draw, Program


def serialize_commands(commands: Iterable[Command]) -> dict[str, Any]:
    """The device must be current, because the tables' contents are read back."""
    programs: dict[Program, int] = {}
    buffers: dict[Target, int] = {}
    serialized = []
    for command in commands:
        if not (isinstance(command, Draw) and command.program.vertex_source):
            raise ValueError("commands must be draws in the fragment stage")
        serialized.append(_serialize_draw(command, programs, buffers))
    return {
        "programs": [
            {"name": program.name, "vertex": program.vertex_source, "fragment": program.source}
            for program in programs
        ],
        "buffers": [_serialize_buffer(buffer) for buffer in buffers],
        "commands": serialized,
    }


def _serialize_draw(
    draw: Draw, programs: dict[Program, int], buffers: dict[Target, int]
) -> dict[str, Any]:
    """Adds the draw's program and buffers to the two indices."""
    inputs, binder = draw.get_uniforms(), draw.program.binder
    textures, uniforms, variables = {}, {}, []
    for name, member, _ in binder.samplers:
        # An input is a buffer, or a struct that refers to one.
        value = inputs[name]
        buffer = getattr(value, "table", None) or getattr(value, "buffer", value)
        attachment = [texture for texture, _ in buffer.attachments].index(getattr(value, member))
        index = buffers.setdefault(buffer, len(buffers))
        textures[f"{name}.{member}"] = {"buffer": index, "attachment": attachment}
    for name, member, uniform in binder.uniforms:
        value = getattr(inputs[name], member) if member else inputs[name]
        if isinstance(value, Variable):
            variables.append(uniform.name)
            value = struct.unpack(value.struct_format, value.content)
        components = np.ravel(value)[: uniform.array_length * uniform.dimension]
        uniforms[uniform.name] = components.tolist()
    command = {
        "program": programs.setdefault(draw.program, len(programs)),
        "target": buffers.setdefault(draw.target, len(buffers)),
        "first": draw.first,
        "count": draw.count,
        "textures": textures,
        "uniforms": uniforms,
        "variables": variables,
    }
    if isinstance(draw.program, PointProgram):
        command |= {"point_count": draw.point_count, "is_additive": draw.is_additive}
    return command


def _serialize_buffer(buffer: Target) -> dict[str, Any]:
    is_table = isinstance(buffer, Table)
    attachments = range(buffer.attachment_count * is_table)
    return {
        "width": buffer.width,
        "height": buffer.height,
        "attachment_count": buffer.attachment_count,
        "is_table": is_table,
        # Texels that were never written may hold NaN, which JSON cannot represent.
        "contents": [
            np.nan_to_num(buffer.read(attachment=index)).ravel().tolist() for index in attachments
        ],
    }
