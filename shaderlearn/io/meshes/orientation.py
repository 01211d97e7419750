"""Orients a mesh's triangles outward from the solid that they bound.

Orientation is significant: an inward-facing shell within another is a cavity. So the file's
orientation is kept, except where it is inconsistent or cannot describe a solid.
"""

import igl  # type: ignore[import-untyped]
import numpy as np
from scipy import optimize, sparse  # type: ignore[import-untyped]

from .surface import Surface, compute_group_means, compute_group_minima, find_unique_rows

_WELD_DISTANCE = 1e-8  # corners within this distance are merged
_GENERIC_DIRECTION = np.array([0.5377, 0.3188, 0.7805])  # a direction parallel to no typical face
_TOTAL_PROBES, _MIN_PROBES = 20_000, 24  # in total, and per part
_SOLVER_TIMEOUT_SECONDS = 60


def orient_mesh(corners: np.ndarray) -> tuple[Surface, list[str]]:
    """Returns the oriented surface of triangles within -1 to 1, and notes for the user."""
    points = corners.reshape(-1, 3)
    first_indices, inverse = find_unique_rows(np.rint(points / _WELD_DISTANCE))
    surface = Surface(points[first_indices], inverse.reshape(-1, 3))
    # A triangle with collinear corners is kept, because it may connect its neighbours.
    surface = surface[(surface.faces != np.roll(surface.faces, 1, axis=1)).all(axis=1)]
    if not surface.areas.sum() > 1e-12:
        raise ValueError("has no triangles with any area")

    is_two_sided = _find_two_sided(surface)
    retained = ~is_two_sided | (surface.normals @ _GENERIC_DIRECTION > 0)
    surface, is_oriented = surface[retained], ~is_two_sided[retained]
    surface, retained = _separate_parts(surface)
    surface, agreement = _orient_consistently(surface, is_oriented[retained])
    if not len(surface):
        raise ValueError("has only faces that cancel each other, and so no volume")
    parts, is_open = _find_parts(surface)
    is_certain = compute_group_means(parts, agreement, surface.areas) > 0.5
    signs = _compute_part_signs(surface, parts, is_certain)[parts]

    notes = {
        "The mesh is not watertight: holes were bridged.": is_open,
        "Faces that were given from both sides count once.": is_two_sided.any(),
        "Some triangles faced the wrong way, and were turned.": (
            (agreement * signs < 0).any() and (agreement * signs > 0).any()
        ),
    }
    return surface.apply_weights(signs), [note for note, applies in notes.items() if applies]


def _find_two_sided(surface: Surface) -> np.ndarray:
    """Marks the components that exist in both orientations, and so have zero winding number."""
    components = surface.find_components()
    has_no_volume = (
        abs(surface.compute_volumes(components))
        <= 1e-5 * np.bincount(components, surface.areas) ** 1.5
    )
    selected = has_no_volume[components]
    sides = np.ones((2, len(surface)))
    sides[:, selected] = surface.compute_side_windings(
        surface.centres[selected], surface.normals[selected]
    )
    is_cancelled = (
        compute_group_means(components, abs(sides[0] - sides[1]) < 0.5, surface.areas) > 0.99
    )
    # A part that exactly fills a cavity also cancels, but inside the solid.
    is_exterior = compute_group_minima(components, abs(sides).max(axis=0)) < 0.25
    is_two_sided = is_cancelled & is_exterior
    if is_two_sided.all():
        return is_two_sided[components]
    # Beside solid parts, an open sheet such as a leaf encloses nothing, so it stays cancelled.
    layer = is_two_sided[components] & (surface.normals @ _GENERIC_DIRECTION > 0)
    is_boundary = np.bincount(surface.edges[layer].ravel(), minlength=surface.edges.max() + 1) % 2
    boundary_lengths = np.bincount(
        components, layer * (is_boundary * surface.edge_lengths)[surface.edges].sum(axis=1)
    )
    is_nearly_closed = boundary_lengths**2 < 4 * np.bincount(components, layer * surface.areas)
    return (is_two_sided & is_nearly_closed)[components]


def _separate_parts(surface: Surface) -> tuple[Surface, np.ndarray]:
    """Gives each closed run of triangles its own vertices, so that touching parts stay separate.

    Files list parts consecutively, even if triangles share no vertices. Complete or partial
    duplicates of a part are dropped: the second result is the mask of the kept triangles.
    """
    rng = np.random.default_rng(0)
    tokens = rng.integers(1, 2**63, surface.edges.max() + 1)[surface.edges]
    # The XOR of the tokens is zero once every edge so far has occurred an even number of times.
    is_last = np.bitwise_xor.accumulate(np.bitwise_xor.reduce(tokens, axis=1)) == 0
    runs = np.cumsum(is_last) - is_last
    triangles = find_unique_rows(np.sort(surface.faces))[1]
    distinct = np.bincount(runs[find_unique_rows(np.column_stack([runs, triangles]))[0]])
    is_part = distinct == np.bincount(runs)
    is_part[-1] &= is_last[-1]
    in_part, count = is_part[runs], len(surface.vertices)
    owners = np.where(in_part, runs + 1, 0)[:, None]
    owned, faces = np.unique(owners * count + surface.faces, return_inverse=True)
    separated = Surface(surface.vertices[owned % count], faces.reshape(-1, 3))

    fingerprints = np.zeros(len(is_part), np.int64)
    hashes = rng.integers(1, 2**63, len(surface))[triangles] * _compute_parity(surface.faces)
    np.add.at(fingerprints, runs, hashes)
    is_first = np.isin(runs, np.unique(fingerprints, return_index=True)[1])
    components = separated.find_components()
    is_partial_duplicate = (
        compute_group_minima(components, np.isin(triangles, triangles[in_part]))[components] > 0
    )
    retained = np.where(in_part, is_first, ~is_partial_duplicate)
    return separated[retained], retained


def _orient_consistently(surface: Surface, is_oriented: np.ndarray) -> tuple[Surface, np.ndarray]:
    """Orients neighbours consistently. Also returns each one's agreement with the file, -1 to 1."""
    first_indices, inverse = find_unique_rows(np.sort(surface.faces))
    faces, patches = igl.bfs_orient(surface.faces[first_indices])  # stops at non-manifold edges
    deduplicated, duplicate_counts = Surface(surface.vertices, faces), np.bincount(inverse)
    orientation = _compute_parity(surface.faces) * _compute_parity(faces)[inverse]
    agreement = np.bincount(inverse, orientation * is_oriented) / duplicate_counts

    votes = compute_group_means(patches, agreement, deduplicated.areas)
    layers = compute_group_minima(patches, duplicate_counts)
    weights = _compute_patch_weights(deduplicated, patches, votes, layers)[patches]
    agreement = np.repeat(agreement * np.sign(weights), abs(weights))
    return deduplicated.apply_weights(weights), agreement


def _compute_parity(faces: np.ndarray) -> np.ndarray:
    """1 or -1, equal for triangles with the same vertices and the same winding."""
    return np.sign(np.roll(faces, -1, axis=1) - faces).sum(axis=1)


def _compute_patch_weights(
    surface: Surface, patches: np.ndarray, votes: np.ndarray, layers: np.ndarray
) -> np.ndarray:
    """Returns each patch's signed multiplicity.

    An isolated patch takes its majority orientation. At a non-manifold edge, a closed surface needs
    equally many traversals in each direction. An integer program finds the minimum change that
    achieves this: each layer of a patch faces forward, faces backward or is dropped.
    """
    # The layers of a duplicated patch with no majority orientation cancel.
    weights = np.where(votes < 0, -1, 1) * ((layers == 1) | (abs(votes) > 0.1))
    is_seam = np.bincount(surface.edges.ravel()) > 2
    seams = surface.compute_boundaries(patches)[np.flatnonzero(is_seam)]
    joined = np.unique(seams.indices)
    seams, votes, layers = seams[:, joined], votes[joined], layers[joined]
    forward = np.rint(layers * (1 + votes) / 2)
    weights[joined] = 2 * forward - layers
    if not (seams @ weights[joined]).any():
        return weights

    areas = np.bincount(patches, surface.areas)[joined]
    areas /= areas.mean() or 1
    # An open seam outweighs all other costs.
    gap_costs = np.full(seams.shape[0], 10 * areas @ layers + 1)
    each_seam, each_patch = sparse.identity(len(gap_costs)), sparse.identity(len(joined))
    constraints = sparse.bmat(
        [[seams, -seams, None, each_seam, -each_seam], [*[each_patch] * 3, None, None]]
    )
    totals = np.r_[0 * gap_costs, layers]
    best = optimize.milp(
        np.r_[areas * (1 - votes) / 2, areas * (1 + votes) / 2, 2 * areas, gap_costs, gap_costs],
        constraints=optimize.LinearConstraint(constraints, totals, totals),
        integrality=np.r_[np.ones(3 * len(joined)), 0 * gap_costs, 0 * gap_costs],
        options={"time_limit": _SOLVER_TIMEOUT_SECONDS},
    )
    if not best.success:
        raise ValueError(
            f"has inconsistently oriented triangles around {len(gap_costs):,} non-manifold edges, "
            "so its interior is ambiguous. Recalculate its normals first."
        )
    forward, backward = np.rint(best.x[: 2 * len(joined)]).reshape(2, -1)
    weights[joined] = forward - backward
    return weights


def _find_parts(surface: Surface) -> tuple[np.ndarray, bool]:
    """Returns each triangle's part index, and whether any part is open.

    Components with long boundaries enclose a volume only together, so they form one part.
    """
    components = surface.find_components()
    boundary_lengths = surface.edge_lengths @ abs(surface.compute_boundaries(components))
    is_nearly_closed = boundary_lengths**2 < np.bincount(components, surface.areas)
    labels = np.where(is_nearly_closed[components], components, -1)
    parts = np.unique(labels, return_inverse=True)[1]
    return parts, bool(boundary_lengths.any())


def _compute_part_signs(surface: Surface, parts: np.ndarray, is_certain: np.ndarray) -> np.ndarray:
    """Returns -1 for each part to flip, and 1 for the others.

    A part that extends outside all others cannot be a cavity, so it faces outward. An enclosed part
    flips with its enclosure. If either orientation is uncertain, nested shells alternate between
    solid and hollow.
    """
    outward = np.where(surface.compute_volumes(parts) < 0, -1, 1)
    if len(outward) == 1 or (is_certain.all() and not np.ptp(outward)):
        return outward
    probe_count = max(_MIN_PROBES, _TOTAL_PROBES // len(outward))
    probes, normals = _sample_probes(surface, parts, probe_count)
    normals = normals * np.repeat(outward, probe_count)[:, None]

    def count_enclosures(selected: np.ndarray) -> np.ndarray:
        """Counts the `selected` parts that enclose each probe's outer side, and its inner side."""
        enclosure = surface.apply_weights((outward * selected)[parts])
        sides = enclosure.compute_side_windings(probes, normals)
        return np.rint(abs(sides)).reshape(2, -1, probe_count)

    def compute_enclosed_fraction(selected: np.ndarray) -> np.ndarray:
        return (count_enclosures(selected)[1] > 0).mean(axis=1)

    outer, inner = count_enclosures(np.ones_like(is_certain))
    # A probe near a sharp edge may miss its own part. Its two sides are then equal.
    depths = np.where(inner > outer, inner - 1, len(outward)).min(axis=1).astype(int)
    is_outermost = depths == 0
    is_enclosed = ~is_outermost & (compute_enclosed_fraction(is_outermost) > 0.5)
    in_retained, in_flipped = (
        compute_enclosed_fraction(is_outermost & is_certain & (outward == sign)) for sign in (1, -1)
    )
    is_known = is_certain & (np.maximum(in_retained, in_flipped) > 0.5)
    enclosed_signs = np.where(
        is_known, np.where(in_flipped > in_retained, -1, 1), outward * (-1) ** depths
    )
    return np.where(is_enclosed, enclosed_signs, outward)


def _sample_probes(
    surface: Surface, parts: np.ndarray, probe_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `probe_count` points per part, distributed by area, and their normals."""
    rng, order = np.random.default_rng(0), np.argsort(parts, kind="stable")
    totals = np.bincount(parts, surface.areas)
    area_offsets = (
        np.cumsum(totals)[:, None] - totals[:, None] * (np.arange(probe_count) + 0.5) / probe_count
    )
    indices = np.searchsorted(np.cumsum(surface.areas[order]), area_offsets.ravel())
    triangles = order[indices.clip(max=len(order) - 1)]
    return surface.sample_points(triangles, rng), surface.normals[triangles]
