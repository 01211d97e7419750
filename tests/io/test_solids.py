"""The interior of meshes whose parts touch, overlap, nest or are inconsistently oriented."""

import numpy as np
import pytest
import trimesh

from shaderlearn.io.meshes import Solid

POINTS = np.random.default_rng(1).uniform(-1, 1, (20_000, 3))
OUTER, CAVITY, CORE = ([(-radius,) * 3, (radius,) * 3] for radius in (1, 0.6, 0.3))


def create_box(bounds, inward=False):
    corners = trimesh.creation.box(bounds=bounds).triangles
    return np.array(corners[:, ::-1] if inward else corners)


def create_solid(*parts):
    """As in an STL file, no vertex is shared."""
    vertices = np.concatenate(parts).reshape(-1, 3)
    return Solid(trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), process=False))


def is_within(points, bounds):
    return ((bounds[0] < points) & (points < bounds[1])).all(axis=1)


def flip_triangles(corners, selection):
    corners = corners.copy()
    corners[selection] = corners[selection, ::-1]
    return corners


def assert_inside(solid, is_expected_inside):
    wrong = solid.contains(POINTS) != is_expected_inside(solid.centre + solid.scale * POINTS)
    assert wrong.sum() <= 2  # of points within rounding of a face


def is_in_wall(points):
    return is_within(points, OUTER) & ~is_within(points, CAVITY)


@pytest.mark.parametrize("inside_out", [False, True])
@pytest.mark.parametrize("selection", [[], [0], [17], [3, 20], slice(0, 24, 2), slice(0, 12, 2)])
def test_a_hollow_box_stays_hollow(selection, inside_out):
    corners = np.concatenate([create_box(OUTER, inside_out), create_box(CAVITY, not inside_out)])
    assert_inside(create_solid(flip_triangles(corners, selection)), is_in_wall)


def test_nested_parts_keep_their_orientation():
    outer = flip_triangles(create_box(OUTER), [5])
    assert_inside(
        create_solid(outer, flip_triangles(create_box(CAVITY), [2])),
        lambda points: is_within(points, OUTER),
    )
    assert_inside(
        create_solid(outer, create_box(CAVITY, True), create_box(CAVITY)),
        lambda points: is_within(points, OUTER),
    )
    assert_inside(create_solid(outer, outer, create_box(CAVITY, True)), is_in_wall)
    nested = create_solid(outer, create_box(CAVITY, True), create_box(CORE))
    assert_inside(nested, lambda points: is_in_wall(points) | is_within(points, CORE))


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(
    "mirror", [(1, 1, 1), (-1, 1, 1)], ids=["same diagonals", "other diagonals"]
)
def test_a_two_sided_hollow_box(mirror, interleaved):
    front = np.concatenate([create_box(OUTER), create_box(CAVITY, True)])
    back = front * mirror if -1 in mirror else front[:, ::-1]
    solid = create_solid(*(np.stack([front, back], axis=1) if interleaved else [front, back]))
    assert_inside(solid, is_in_wall)
    assert solid.notes[0] == "Faces that were given from both sides count once."


def test_a_two_sided_sheet_beside_a_solid_encloses_nothing():
    sheet = create_box(OUTER)[:4]
    solid = create_solid(create_box(CORE), sheet, sheet[:, ::-1])
    assert_inside(solid, lambda points: is_within(points, CORE))
    beside = solid.compute_signed_distance(
        0.99 * sheet.mean(axis=1), solid.sample_surface_points(9000, 0)
    )
    assert beside.min() > 0.6


def test_a_pocket_cut_flush_has_no_lid():
    pocket = [(-0.5, -0.5, 0), (0.5, 0.5, 1)]
    solid = create_solid(create_box(OUTER), create_box(pocket, True))
    assert_inside(solid, lambda points: is_within(points, OUTER) & ~is_within(points, pocket))
    distances = solid.compute_signed_distance(
        np.array([[0.1, 0, 0.99]]), solid.sample_surface_points(90_000, 0)
    )
    assert distances == pytest.approx([0.4], abs=0.003)


def test_a_cup_whose_pieces_do_not_meet_is_not_turned_inside_out():
    tube = trimesh.creation.annulus(0.6, 1, 2, sections=48)
    radial = (tube.face_normals * tube.triangles_center)[:, :2].sum(axis=1)
    cracked = tube.triangles + 1e-5 * np.sign(radial.round(6))[:, None, None]
    radius = np.hypot(*POINTS.T[:2])
    assert compute_iou(create_solid(cracked).contains(POINTS), (radius > 0.6) & (radius < 1)) > 0.99


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("damage", ["none", "shuffled", "mirrored", "flipped", "two-sided"])
def test_boxes_that_touch_and_overlap_are_united(damage, seed):
    """On a coarse grid, they share corners, edges and whole faces."""
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.argwhere(np.ones((3, 3, 2))))[: rng.integers(2, 12)]
    boxes = [(cell, cell + 1) for cell in cells]
    if damage != "two-sided":  # those that pass through the others
        boxes += [((-0.3, 0.2, 0.3), (3.3, 1.4, 1.2)), ((0, 0, 0), (1, 2, 3))]
    is_mirrored = (rng.random(len(boxes)) < 0.5) & (damage == "mirrored")
    # A box that lies within the last would be a cavity if only one of them were mirrored.
    is_mirrored[[low[0] == 0 and low[1] < 2 for low, _ in boxes]] = is_mirrored[-1]
    corners = np.concatenate(list(map(create_box, boxes, is_mirrored, strict=False)))
    if damage == "two-sided":
        corners = np.concatenate([corners, corners[:, ::-1]])
    if damage in ("shuffled", "flipped"):
        corners = flip_triangles(corners, rng.choice(len(corners), 3))
    if damage == "shuffled":
        corners = rng.permutation(corners)
    assert_inside(
        create_solid(corners),
        lambda points: np.any([is_within(points, bounds) for bounds in boxes], axis=0),
    )


def compute_iou(one, other):
    return (one & other).sum() / (one | other).sum()


def create_defective_sphere(defect):
    sphere = trimesh.creation.icosphere(3)
    vertices, faces = np.array(sphere.vertices), np.array(sphere.faces)
    if defect == "open":
        faces = faces[sphere.triangles_center.sum(axis=1) < 1.65]
    if defect == "inside out":
        faces = faces[:, ::-1]
    if defect == "mixed winding":
        faces[::2] = faces[::2, ::-1]
    if defect == "two-sided":
        faces = np.vstack([faces, faces[:, ::-1]])
    if defect == "degenerate":
        vertices = np.vstack([vertices, [[50, 50, 50], [np.nan] * 3]])
        faces = np.vstack([faces, faces[:9], [[0, 0, 1]]])
    if defect == "soup":
        vertices, faces = vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)
    return trimesh.Trimesh(vertices, faces, process=False)


@pytest.mark.parametrize(
    ("defect", "note"),
    [
        ("open", "not watertight"),
        ("inside out", ""),
        ("mixed winding", "turned"),
        ("two-sided", "both sides"),
        ("degenerate", ""),
        ("soup", ""),
    ],
)
def test_defective_meshes_have_the_correct_interior(defect, note):
    solid, points = Solid(create_defective_sphere(defect)), POINTS
    assert compute_iou(solid.contains(points), np.linalg.norm(points, axis=1) < 1) > 0.98
    assert note in " ".join(solid.notes) if note else not solid.notes


def test_faces_inside_another_part_are_not_surface():
    halves = [[(-1, -0.5, -0.5), (0.1, 0.5, 0.5)], [(-0.1, -0.5, -0.5), (1, 0.5, 0.5)]]
    solid = Solid(
        trimesh.util.concatenate([trimesh.creation.box(bounds=bounds) for bounds in halves])
    )
    points = np.array([[0.09, 0, 0], [-0.95, 0, 0], [0, 0.7, 0]])
    distances = solid.compute_signed_distance(points, solid.sample_surface_points(20_000, seed=0))
    np.testing.assert_allclose(distances, [-0.5, -0.05, 0.2], atol=0.005)
