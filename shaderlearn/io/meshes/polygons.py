"""Triangulates faces with any number of vertices."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import mapbox_earcut
import numpy as np


class Polygons(NamedTuple):
    positions: np.ndarray
    #: The concatenated vertex indices of all faces, and each face's vertex count.
    indices: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_faces(cls, positions: np.ndarray, faces: np.ndarray | Sequence[Sequence]) -> Polygons:
        if isinstance(faces, np.ndarray):
            return cls(positions, faces.astype(int).ravel(), np.full(len(faces), faces.shape[1]))
        indices = np.fromiter(map(int, chain.from_iterable(faces)), int)
        return cls(positions, indices, np.fromiter(map(len, faces), int))


def gather_corners(positions: np.ndarray, indices: np.ndarray, size: int = 3) -> np.ndarray:
    """Returns the corner positions of faces that all have `size` vertices."""
    if not indices.size:
        return np.empty((0, size, 3))
    if not 0 <= indices.min() <= indices.max() < len(positions):
        raise ValueError("it has faces whose vertices are missing")
    corners = positions[indices].astype(np.float64, copy=False).reshape(-1, size, 3)
    if not np.isfinite(corners).all():
        raise ValueError("it has vertices that are not finite numbers")
    return corners


def transform_triangles(corners: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Applies an affine `transform`. A reflection reverses the winding, to keep normals outward."""
    moved = corners @ transform[:3, :3].T + transform[:3, 3]
    return moved[:, ::-1] if np.linalg.det(transform[:3, :3]) < 0 else moved


def triangulate(positions: np.ndarray, indices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The triangles keep the order and the winding of their faces."""
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
    offsets, triangles = np.cumsum(counts) - counts, np.empty((counts.sum(), 3, 3))
    for size in np.unique(sizes[sizes >= 3]):
        has_size = sizes == size
        corners = gather_corners(positions, indices[starts[has_size, None] + np.arange(size)], size)
        triangles[offsets[has_size, None] + np.arange(size - 2)] = _split_faces(corners)
    return triangles


def _split_faces(corners: np.ndarray) -> np.ndarray:
    """(faces, n, 3) becomes (faces, n - 2, 3, 3)."""
    count, size, _ = corners.shape
    if size == 3:
        return corners[:, None]
    # Starting at the lexicographic minimum splits a non-planar quad identically for both windings.
    first = np.lexsort(corners.transpose(2, 0, 1))[:, :1]
    corners = corners[np.arange(count)[:, None], (first + np.arange(size)) % size]
    triangle_indices = np.tile(np.arange(size - 2)[:, None] * [0, 1, 1] + [0, 1, 2], (count, 1, 1))

    # A fan is valid unless one of its triangles is inverted or degenerate.
    radials = corners - corners[:, :1]
    fan_normals = np.cross(radials[:, 1:-1], radials[:, 2:])
    normals = fan_normals.sum(axis=1)
    for face in np.flatnonzero((np.einsum("fti,fi->ft", fan_normals, normals) <= 0).any(axis=1)):
        axis = abs(normals[face]).argmax()
        projected = np.ascontiguousarray(radials[face][:, [axis - 2, axis - 1]])
        ring_ends = np.array([size], np.uint32)
        ears = mapbox_earcut.triangulate_float64(projected, ring_ends).reshape(-1, 3)
        ears.sort(axis=1)  # in outline order, they have the outline's winding
        a, b, c = radials[face][ears.T]
        is_backward = np.cross(b - a, c - a)[:, axis] * normals[face, axis] < 0  # around a hole
        triangle_indices[face] = 0
        triangle_indices[face, : len(ears)] = np.where(is_backward[:, None], ears[:, ::-1], ears)
    return corners[np.arange(count)[:, None, None], triangle_indices]
