"""Reads the triangles of a 3MF file's build, in the unit of its root model."""

import io
import zipfile
from collections.abc import Iterator
from functools import cache
from xml.etree import ElementTree

import numpy as np

from .polygons import gather_corners, transform_triangles

_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_UNSUPPORTED_TAGS = "beamlattice", "booleanshape", "displacementmesh", "levelset"


def read_triangles(content: bytes) -> Iterator[np.ndarray]:
    """Yields each mesh instance's triangles."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = {name.lower(): name for name in archive.namelist()}

    @cache
    def parse_part(path: str) -> ElementTree.Element:
        root = ElementTree.fromstring(archive.read(names[path.lower().lstrip("/")]))
        for tag in _UNSUPPORTED_TAGS:
            if root.find(f".//{{*}}{tag}") is not None:
                raise ValueError(f"it uses 3MF's {tag}: export it as plain triangles")
        return root

    @cache
    def index_objects(path: str) -> dict[str, ElementTree.Element]:
        return {
            element.attrib["id"]: element
            for element in parse_part(path).iterfind("{*}resources/{*}object")
        }

    def instantiate_object(reference: ElementTree.Element, path: str) -> Iterator[np.ndarray]:
        path = reference.get(_PATH, path)
        numbers = reference.get("transform", "1 0 0 0 1 0 0 0 1 0 0 0").split()
        transform = np.array(numbers, float).reshape(4, 3).T
        element = index_objects(path)[reference.attrib["objectid"]]
        if element.get("type", "model") == "model":  # excludes printer supports
            yield transform_triangles(_read_mesh(element), transform)
            for component in element.iterfind("{*}components/{*}component"):
                yield from (
                    transform_triangles(corners, transform)
                    for corners in instantiate_object(component, path)
                )

    main = next(
        relationship
        for relationship in parse_part("_rels/.rels")
        if relationship.attrib["Type"].endswith("/3dmodel")
    )
    for item in parse_part(main.attrib["Target"]).iterfind("{*}build/{*}item"):
        yield from instantiate_object(item, main.attrib["Target"])


def _read_mesh(element: ElementTree.Element) -> np.ndarray:
    positions = [
        [vertex.get(axis) for axis in "xyz"] for vertex in element.iterfind(".//{*}vertex")
    ]
    faces = [[face.get(f"v{k}") for k in "123"] for face in element.iterfind(".//{*}triangle")]
    return gather_corners(np.array(positions, float), np.array(faces, int))
