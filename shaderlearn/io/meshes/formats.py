"""OBJ, OFF, PLY and STL, of which only positions and faces are read.

The readers of trimesh, libigl, Assimp and MeshLab each misread some valid files silently: they
fan-triangulate concave polygons, drop faces, or round survey coordinates to float32.
"""

import codecs
import re
import struct
from array import array
from collections.abc import Iterator

import numpy as np

from .polygons import Polygons, gather_corners

_PLY_TYPES = {
    **{b"char": "b", b"uchar": "B", b"short": "h", b"ushort": "H", b"int": "i", b"uint": "I"},
    **{b"int8": "b", b"uint8": "B", b"int16": "h", b"uint16": "H", b"int32": "i", b"uint32": "I"},
    **{b"float": "f", b"double": "d", b"float32": "f", b"float64": "d", b"int64": "q"},
}
_PLY_ORDERS = {b"ascii": "", b"binary_little_endian": "<", b"binary_big_endian": ">"}
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def read_obj(content: bytes) -> Polygons:
    positions, indices, sizes = array("d"), array("q"), array("q")
    for keyword, *words in _tokenize_lines(content):
        if keyword == b"v":
            x, y, z = map(float, words[:3])
            positions.extend((x, y, z))
        elif keyword == b"f":
            # Positive indices start at 1. Negative ones are relative to the latest vertex.
            file_indices = (int(word.partition(b"/")[0]) for word in words)
            count = len(positions) // 3
            indices.extend(count + index if index < 0 else index - 1 for index in file_indices)
            sizes.append(len(words))
        elif keyword == b"surf":
            raise ValueError("it has free-form surfaces: export them as polygons")
    return Polygons(np.reshape(positions, (-1, 3)), np.asarray(indices), np.asarray(sizes))


def read_off(content: bytes) -> Polygons:
    lines = _tokenize_lines(content)
    header = re.fullmatch(rb"(?:ST)?C?N?OFF([\d ]*)", b" ".join(next(lines, [])))
    if not header:
        raise ValueError("it has no text OFF header")
    vertex_count, face_count = map(int, (header[1].split() or next(lines))[:2])
    rows = list(lines)
    if len(rows) < vertex_count + face_count:
        raise ValueError("it is truncated")
    faces = [row[1 : 1 + int(row[0])] for row in rows[vertex_count : vertex_count + face_count]]
    return Polygons.from_faces(np.array([row[:3] for row in rows[:vertex_count]], float), faces)


def read_stl(content: bytes) -> np.ndarray:
    """A binary file may also begin with "solid", but only it has zero bytes in its count field."""
    count = int.from_bytes(content[80:84], "little")
    fits = len(content) >= 84 + count * _STL_TRIANGLE.itemsize
    if len(content) >= 84 and (fits or (b"\0" in content[80:84] and not _is_utf16(content))):
        if not fits:
            raise ValueError("it is truncated")
        # Some writers leave the count at zero, and some append bytes after the last triangle.
        count = count or (len(content) - 84) // _STL_TRIANGLE.itemsize
        positions = np.frombuffer(content, _STL_TRIANGLE, count, 84)["corners"].reshape(-1, 3)
    else:
        text = _decode_text(content).lower()
        if b"endsolid" not in text[text.rfind(b"endloop") :].replace(b" ", b""):
            raise ValueError("it is truncated, or is not an STL file")
        rows = re.findall(rb"\svertex\s+([-+.\dni]\S*)\s+(\S+)\s+(\S+)", text)
        if len(rows) != 3 * text.count(b"endloop"):
            raise ValueError("it has facets that are not triangles")
        positions = np.array(rows, float)
    return gather_corners(positions, np.arange(len(positions)))


def read_ply(content: bytes) -> Polygons:
    end = re.search(rb"[\r\n]end_header[ \t]*(\r\n|\n|\r)", content)
    if not end:
        raise ValueError("it has no PLY header")
    order, elements = "", {}
    for keyword, *words in map(
        bytes.split, filter(bytes.strip, content[: end.start()].splitlines())
    ):
        if keyword == b"format":
            order = _PLY_ORDERS[words[0]]
        elif keyword == b"element":
            properties: dict[bytes, str] = {}
            elements[words[0]] = int(words[1]), properties
        elif keyword == b"property":  # a list has two types: of its length, and of its items
            properties[words[-1]] = "".join(
                _PLY_TYPES[word] for word in words[:-1] if word != b"list"
            )
    if b"tristrips" in elements:
        raise ValueError("it has triangle strips: export it with plain faces")

    body = content[end.end() :]
    if not order:  # a parsed text file equals a binary one in which every type is double
        body = np.array(list(map(float, body.split()))).tobytes()
    offset, tables = 0, {}
    for name, (count, properties) in elements.items():
        types = [codes if order else "d" * len(codes) for codes in properties.values()]
        columns, offset = _read_ply_columns(body, offset, count, types, order or "=")
        tables[name] = dict(zip(properties, columns, strict=True))
    positions = np.column_stack([tables[b"vertex"][axis] for axis in (b"x", b"y", b"z")])
    faces = tables.get(b"face", {})
    return Polygons.from_faces(
        positions, faces.get(b"vertex_indices", faces.get(b"vertex_index", []))
    )


def _read_ply_columns(
    body: bytes, offset: int, count: int, types: list[str], order: str
) -> tuple[list, int]:
    """Returns an element's values by property, and the byte offset after them."""

    def unpack_values(code: str, length: int = 1) -> tuple:
        nonlocal offset
        layout = struct.Struct(f"{order}{length}{code}")
        if (offset := offset + layout.size) > len(body):
            raise ValueError("it is truncated")
        return layout.unpack_from(body, offset - layout.size)

    def read_row() -> list:
        return [
            unpack_values(codes[1], int(*unpack_values(codes[0])))
            if codes[1:]
            else unpack_values(codes)[0]
            for codes in types
        ]

    if not count or not types:
        return [[] for _ in types], offset
    start, first = offset, read_row()
    # If every list has the same length as in the first row, numpy reads all rows at once.
    fields: list[tuple] = []
    for index, (codes, value) in enumerate(zip(types, first, strict=True)):
        fields += [(f"length{index}", order + codes[0])] * (len(codes) - 1)
        fields.append((str(index), order + codes[-1], np.shape(value)))
    end = start + count * (offset - start)
    if end <= len(body):
        rows = np.frombuffer(body, fields, count, start)
        if not any(np.ptp(rows[name]) for name, *_ in fields if name.startswith("length")):
            return [rows[str(index)] for index in range(len(types))], end
    columns = list(zip(first, *(read_row() for _ in range(count - 1)), strict=True))
    return columns, offset


def _tokenize_lines(content: bytes) -> Iterator[list[bytes]]:
    """Yields the tokens of each non-empty line. A backslash outside a comment continues a line."""
    joined = re.sub(
        rb"\\[ \t]*\r?\n(?![ \t]*[A-Za-z])", b" ", re.sub(rb"#[^\r\n]*", b"", _decode_text(content))
    )
    return filter(None, map(bytes.split, joined.splitlines()))


def _decode_text(content: bytes) -> bytes:
    """Keywords and numbers are ASCII, so the encoding of names and comments does not matter."""
    if _is_utf16(content):
        return content.decode("utf-16").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def _is_utf16(content: bytes) -> bool:
    return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
