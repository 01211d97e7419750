"""An indexed triangle mesh: its connectivity and its winding numbers."""

from functools import cached_property

import igl  # type: ignore[import-untyped]
import numpy as np
from scipy import sparse  # type: ignore[import-untyped]

#: The distance of a probe from its triangle, in a mesh that spans -1 to 1.
_PROBE_OFFSET = 1e-4


class Surface:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.vertices, self.faces = vertices, np.ascontiguousarray(faces, np.int64)

    def __getitem__(self, selection: np.ndarray) -> Surface:
        return Surface(self.vertices, self.faces[selection])

    def __len__(self) -> int:
        return len(self.faces)

    def apply_weights(self, weights: np.ndarray) -> Surface:
        """Repeats each triangle `abs(weight)` times, and flips those with a negative weight."""
        faces = np.where(weights[:, None] < 0, self.faces[:, ::-1], self.faces)
        return Surface(self.vertices, np.repeat(faces, abs(weights).astype(int), axis=0))

    @cached_property
    def _cross_products(self) -> np.ndarray:
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a)

    @cached_property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(self._cross_products, axis=1) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        return self._cross_products / np.maximum(2 * self.areas[:, None], 1e-300)

    @cached_property
    def centres(self) -> np.ndarray:
        return self.vertices[self.faces].mean(axis=1)

    @cached_property
    def edges(self) -> np.ndarray:
        """Each triangle's three edge indices. Edges with the same endpoints share an index."""
        starts, ends = self.faces, np.roll(self.faces, -1, axis=1)
        keys = np.minimum(starts, ends) * len(self.vertices) + np.maximum(starts, ends)
        return np.unique(keys.ravel(), return_inverse=True)[1].reshape(-1, 3)

    @cached_property
    def edge_lengths(self) -> np.ndarray:
        corners, lengths = self.vertices[self.faces], np.empty(self.edges.max() + 1)
        lengths[self.edges] = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        return lengths

    def compute_boundaries(self, groups: np.ndarray) -> sparse.csr_array:
        """The signed count of each group's traversals of each edge, with shape (edges, groups)."""
        directions = np.sign(np.roll(self.faces, -1, axis=1) - self.faces)
        return sparse.csr_array((directions.ravel(), (self.edges.ravel(), np.repeat(groups, 3))))

    def find_components(self) -> np.ndarray:
        """Returns the index of each triangle's edge-connected component."""
        count = len(self)
        links = np.repeat(np.arange(count), 3), count + self.edges.ravel()
        size = count + self.edges.max() + 1
        graph = sparse.csr_array((np.ones(3 * count, bool), links), shape=(size, size))
        return sparse.csgraph.connected_components(graph, directed=False)[1][:count]

    def compute_volumes(self, groups: np.ndarray) -> np.ndarray:
        """Each group's signed volume about its centroid, negative if it faces inward."""
        centroids = np.stack(
            [compute_group_means(groups, coordinate, self.areas) for coordinate in self.centres.T],
            axis=1,
        )
        cones = np.einsum("ti,ti->t", self.centres - centroids[groups], self._cross_products) / 6
        return np.bincount(groups, cones)

    def sample_points(self, triangles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        barycentric = rng.dirichlet((1, 1, 1), len(triangles))
        return np.einsum("tc,tci->ti", barycentric, self.vertices[self.faces[triangles]])

    def compute_winding(self, points: np.ndarray) -> np.ndarray:
        if not len(self) or not len(points):
            return np.zeros(len(points))
        return self._tree.winding_number(np.ascontiguousarray(points)).ravel()

    def compute_side_windings(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Winding numbers just in front of and behind `points`, with shape (2, points)."""
        return np.stack(
            [self.compute_winding(points + side * _PROBE_OFFSET * normals) for side in (1, -1)]
        )

    @cached_property
    def _tree(self) -> igl.FastWindingNumberBVH:
        tree = igl.FastWindingNumberBVH()
        tree.init(self.vertices, self.faces)
        return tree


def compute_group_means(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(groups, values * weights) / np.maximum(np.bincount(groups, weights), 1e-300)


def compute_group_minima(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    minima = np.full(groups.max() + 1, np.inf)
    np.minimum.at(minima, groups, values.astype(float))
    return minima


def find_unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of each unique row's first occurrence, and the inverse mapping.

    It equals `np.unique` along an axis, which is several times slower.
    """
    order = np.lexsort(rows.T)
    is_new = np.r_[True, np.diff(rows[order], axis=0).any(axis=1)]
    inverse = np.empty(len(rows), int)
    inverse[order] = np.cumsum(is_new) - 1
    return order[is_new], inverse
