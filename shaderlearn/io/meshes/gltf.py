"""Reads the triangles of a glTF 2 scene, in its pose before any animation."""

import base64
import json
import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation  # type: ignore[import-untyped]

from .polygons import gather_corners, transform_triangles

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_INSTANCING, _VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"
_SUPPORTED_EXTENSIONS = "KHR_mesh_quantization", _INSTANCING, _VISIBILITY
_APPEARANCE_KEYWORDS = "material", "texture", "light", "technique"  # substrings of extension names


def read_triangles(content: bytes, read_file: Callable[[str], bytes]) -> Iterator[np.ndarray]:
    """Yields each mesh instance's triangles. `read_file` loads a file that the asset references."""
    return _Asset(content, read_file).iterate_triangles()


class _Asset:
    def __init__(self, content: bytes, read_file: Callable[[str], bytes]) -> None:
        self._read_file, self._binary_chunk = read_file, b""
        self._get_buffer = cache(self._read_buffer)
        if content.startswith(b"glTF"):
            if struct.unpack_from("<I", content, 8)[0] > len(content):
                raise ValueError("it is truncated")
            end = 20 + struct.unpack_from("<I", content, 12)[0]
            content, self._binary_chunk = content[20:end], content[end + 8 :]
        self._json = json.loads(content)
        if not str(self._json["asset"].get("version")).startswith("2"):
            raise ValueError("it is not glTF 2")
        for name in self._json.get("extensionsRequired", []):
            affects_only_appearance = any(word in name for word in _APPEARANCE_KEYWORDS)
            if name not in _SUPPORTED_EXTENSIONS and not affects_only_appearance:
                raise ValueError(f"it needs the glTF extension {name}: export it without that")

        # A file without nodes is a library of meshes.
        library: Any = [{"mesh": index} for index in range(len(self._json.get("meshes", [])))]
        self._nodes: list[Any] = self._json.get("nodes") or library
        children = {child for node in self._nodes for child in node.get("children", [])}
        self._roots = sorted(set(range(len(self._nodes))) - children)
        self._world_transforms = dict(self._traverse_nodes(self._roots))

    def iterate_triangles(self) -> Iterator[np.ndarray]:
        scenes = self._json.get("scenes")
        roots = scenes[self._json.get("scene", 0)].get("nodes", []) if scenes else self._roots
        for index, transform in self._traverse_nodes(roots, only_visible=True):
            if "mesh" in self._nodes[index]:
                yield from self._instantiate_mesh(self._nodes[index], transform)

    def _instantiate_mesh(self, node: Any, transform: np.ndarray) -> Iterator[np.ndarray]:
        mesh = self._json["meshes"][node["mesh"]]
        morphs = node.get("weights", mesh.get("weights", []))
        for primitive in mesh["primitives"]:
            attributes = primitive["attributes"]
            if primitive.get("mode", _TRIANGLES) < _TRIANGLES or "POSITION" not in attributes:
                continue
            positions = self._read_accessor(attributes["POSITION"]).astype(np.float64)
            for weight, target in zip(morphs, primitive.get("targets", []), strict=False):
                if weight and "POSITION" in target:
                    positions += weight * self._read_accessor(target["POSITION"])
            faces = self._read_faces(primitive, len(positions))
            if "skin" in node and "JOINTS_0" in attributes:  # only its joints transform it
                yield gather_corners(self._apply_skin(positions, node["skin"], attributes), faces)
            else:
                corners = gather_corners(positions, faces)
                yield from (
                    transform_triangles(corners, transform @ instance)
                    for instance in self._iterate_instances(node)
                )

    def _read_faces(self, primitive: Any, count: int) -> np.ndarray:
        accessor_index = primitive.get("indices")
        indices = (
            np.arange(count)
            if accessor_index is None
            else self._read_accessor(accessor_index).ravel()
        )
        mode, k = primitive.get("mode", _TRIANGLES), np.arange(len(indices) - 2)
        if mode == _STRIP:
            return indices[np.column_stack([k, k + 1 + k % 2, k + 2 - k % 2])]
        if mode == _FAN:
            return indices[np.column_stack([0 * k, k + 1, k + 2])]
        return indices.reshape(-1, 3)

    def _apply_skin(self, positions: np.ndarray, index: int, attributes: Any) -> np.ndarray:
        skin = self._json["skins"][index]
        joints = np.array([self._world_transforms[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            inverse_binds = self._read_accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
            joints = joints @ inverse_binds[: len(joints)].transpose(0, 2, 1)
        points = np.column_stack([positions, np.ones(len(positions))])
        skinned = np.zeros_like(points)
        for name in (key for key in attributes if key.startswith("JOINTS_")):
            joint_indices = self._read_accessor(attributes[name])
            weights = self._read_accessor(attributes[name.replace("JOINTS", "WEIGHTS")])
            for joint, weight in zip(joint_indices.T, weights.T, strict=True):
                skinned += weight[:, None] * np.einsum("vij,vj->vi", joints[joint], points)
        if not skinned[:, 3].all():
            raise ValueError("its skin has vertices whose joint weights are all zero")
        return skinned[:, :3] / skinned[:, 3:]

    def _iterate_instances(self, node: Any) -> Iterator[np.ndarray]:
        attributes = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes", {})
        columns = {name.lower(): self._read_accessor(index) for name, index in attributes.items()}
        for row in zip(*columns.values(), strict=True) if columns else [()]:
            yield _get_local_transform(dict(zip(columns, row, strict=True)))

    def _traverse_nodes(
        self, roots: list[int], only_visible: bool = False
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yields the nodes under `roots`, each with its world transform."""
        pending, seen = [(root, np.eye(4)) for root in roots], set()
        while pending:
            index, parent_transform = pending.pop()
            if index in seen:
                raise ValueError("its nodes do not form a tree")
            seen.add(index)
            node = self._nodes[index]
            is_visible = node.get("extensions", {}).get(_VISIBILITY, {}).get("visible", True)
            if is_visible or not only_visible:
                transform = parent_transform @ _get_local_transform(node)
                yield index, transform
                pending += [(child, transform) for child in node.get("children", [])]

    def _read_accessor(self, index: int) -> np.ndarray:
        accessor = self._json["accessors"][index]
        dtype, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        values = self._read_view(accessor, dtype, (accessor["count"], width))
        if sparse := accessor.get("sparse"):
            count, rows = sparse["count"], sparse["indices"]
            changed = self._read_view(
                rows, np.dtype(_COMPONENTS[rows["componentType"]]), (count, 1)
            )
            values[changed[:, 0]] = self._read_view(sparse["values"], dtype, (count, width))
        return (
            np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values
        )

    def _read_view(self, reference: Any, dtype: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        if "bufferView" not in reference:
            return np.zeros(shape, dtype)
        view = self._json["bufferViews"][reference["bufferView"]]
        start = view.get("byteOffset", 0) + reference.get("byteOffset", 0)
        strides = view.get("byteStride") or shape[1] * dtype.itemsize, dtype.itemsize
        return np.ndarray(shape, dtype, self._get_buffer(view["buffer"]), start, strides).copy()

    def _read_buffer(self, index: int) -> bytes:
        uri = self._json["buffers"][index].get("uri")
        if uri is None:
            return self._binary_chunk
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return self._read_file(unquote(uri))


def _get_local_transform(node: Any) -> np.ndarray:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
    matrix[:3, :3] *= node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
