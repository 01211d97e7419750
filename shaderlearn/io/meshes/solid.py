"""A mesh, possibly non-manifold or open, as a solid with an interior and a surface."""

import os
from functools import cached_property
from typing import Any

import igl  # type: ignore[import-untyped]
import numpy as np
from scipy.spatial import KDTree  # type: ignore[import-untyped]

from . import reading
from .orientation import orient_mesh

_INSET = 2e-3
_PROBE_COUNT, _PROBE_SPACINGS = 20_000, 4
_SHARP_ANGLE = np.radians(40)
_FULL_EDGE_LENGTH = 8.0  # the total sharp-edge length that receives the full point count


class Solid:
    """A mesh, translated and scaled so that its bounding box fits -1 to 1.

    A point is inside where the generalized winding number exceeds 0.5 (Jacobson et al., 2013),
    which closes holes and takes the union of overlapping parts.
    """

    def __init__(self, source: Any) -> None:
        self.name = str(source) if isinstance(source, str | os.PathLike) else "the mesh"
        corners = reading.read_triangles(source, self.name)
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        self.centre, self.scale = (low + high) / 2, float((high - low).max()) / 2
        if not 1e-20 < self.scale < 1e20:
            raise ValueError(f"{self.name} is {2 * self.scale:g} across, which is no usable size")
        self.half_extents = (high - low) / 2 / self.scale
        try:
            self._surface, self.notes = orient_mesh((corners - self.centre) / self.scale)
        except ValueError as error:
            raise ValueError(f"{self.name} {error}") from None

    def contains(self, points: np.ndarray) -> np.ndarray:
        return abs(self._surface.compute_winding(points)) > 0.5

    def sample_surface_points(self, count: int, seed: int) -> np.ndarray:
        """Samples up to `count` points, excluding those on faces that do not bound the solid."""
        points, triangles = self._sample_points(count, seed)
        return points[~self._is_non_boundary(points, triangles)]

    def sample_edge_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Samples up to `count` points on sharp edges, in proportion to their total length."""
        surface = self._surface
        order = np.argsort(surface.edges.ravel())
        is_pair = np.diff(surface.edges.ravel()[order]) == 0
        (first, corner_index), second = np.divmod(order[:-1][is_pair], 3), order[1:][is_pair] // 3
        cosines = (surface.normals[first] * surface.normals[second]).sum(axis=1)
        is_sharp = cosines < np.cos(_SHARP_ANGLE)
        ends = surface.vertices[surface.faces[first, [corner_index, corner_index - 2]].T[is_sharp]]
        lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        count = int(count * min(1.0, lengths.sum() / _FULL_EDGE_LENGTH))
        if not count:
            return np.empty((0, 3))
        edges = rng.choice(ends, count, p=lengths / lengths.sum())
        fractions = rng.random((count, 1))
        return fractions * edges[:, 0] + (1 - fractions) * edges[:, 1]

    def compute_signed_distance(self, points: np.ndarray, on_surface: np.ndarray) -> np.ndarray:
        """If the nearest triangle does not bound the solid, uses the nearest of `on_surface`."""
        surface = self._surface
        squared, triangles, nearest = igl.point_mesh_squared_distance(
            points, surface.vertices, surface.faces
        )
        distances, inside = np.sqrt(squared), self.contains(points)
        # The nearest point is often on an edge, where the triangle's two sides are ambiguous.
        inward = surface.centres[triangles] - nearest
        lengths = np.linalg.norm(inward, axis=1)[:, None].clip(_INSET)
        inset_points = nearest + _INSET * inward / lengths
        has_area = surface.areas[triangles] > 1e-14
        needs_fallback = self._is_non_boundary(inset_points, triangles) & has_area
        if needs_fallback.any():
            distances[needs_fallback] = KDTree(on_surface).query(points[needs_fallback])[0]
        return np.where(inside, -distances, distances)

    def _sample_points(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns points sampled uniformly by area, and the triangle index of each."""
        surface, rng = self._surface, np.random.default_rng(seed)
        triangles = rng.choice(len(surface), count, p=surface.areas / surface.areas.sum())
        return surface.sample_points(triangles, rng), triangles

    def _is_non_boundary(self, points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """`_test_non_boundary`, run only near positive probes, because winding numbers are slow."""
        radius = _PROBE_SPACINGS * np.sqrt(self._surface.areas.sum() / _PROBE_COUNT)
        is_non_boundary = (
            self._non_boundary_probes.query(points, distance_upper_bound=radius)[0] < radius
        )
        is_non_boundary[is_non_boundary] = self._test_non_boundary(
            points[is_non_boundary], triangles[is_non_boundary]
        )
        return is_non_boundary

    @cached_property
    def _non_boundary_probes(self) -> KDTree:
        points, triangles = self._sample_points(_PROBE_COUNT, 0)
        return KDTree(points[self._test_non_boundary(points, triangles)])

    def _test_non_boundary(self, points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """Whether each point's triangle is interior, or is cancelled by a coincident one."""
        front, back = self._surface.compute_side_windings(points, self._surface.normals[triangles])
        return ((abs(front) > 0.5) & (abs(back) > 0.5)) | (abs(front - back) < 0.5)
