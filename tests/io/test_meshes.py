"""Mesh files in the variants that real programs write."""

import base64
import io
import json
import struct
import zipfile

import numpy as np
import pytest
import trimesh

from shaderlearn.io.meshes import Solid, polygons, reading

CUBE = np.argwhere(np.ones((2, 2, 2))).astype(float)
QUADS = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
OUTLINE = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
U = np.array([(*point, z) for z in (0, 1) for point in OUTLINE], float)
U_FACES = [[*range(7, -1, -1)], [*range(8, 16)]]
U_FACES += [[i, (i + 1) % 8, (i + 1) % 8 + 8, i + 8] for i in range(8)]


def format_lines(rows, *start):
    return "".join(" ".join(map(str, [*start, *row])) + "\n" for row in rows)


def encode_obj(vertices=CUBE, faces=QUADS, first=1):
    return format_lines(vertices, "v") + format_lines(
        ([index + first for index in face] for face in faces), "f"
    )


def encode_off(vertices, faces):
    return f"OFF\n{len(vertices)} {len(faces)} 0\n" + format_lines(
        [*vertices, *([len(face), *face] for face in faces)]
    )


def encode_ply(vertices, faces, order=None):
    encoding = {None: "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = (
        f"ply\nformat {encoding} 1.0\ncomment caf\xe9\nelement vertex {len(vertices)}\n"
        + format_lines("xyz", "property double")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
        + "property uchar red\nend_header\n"
    ).encode("latin-1")
    if not order:
        return (
            header + format_lines([*vertices, *([len(face), *face, 9] for face in faces)]).encode()
        )
    rows = (struct.pack(f"{order}B{len(face)}iB", len(face), *face, 9) for face in faces)
    return header + vertices.astype(order + "f8").tobytes() + b"".join(rows)


BOX = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)])
STL, TEXT_STL = BOX.export(file_type="stl"), BOX.export(file_type="stl_ascii")


def write_file(path, content):
    path.write_bytes(content.encode("latin-1") if isinstance(content, str) else content)
    return path


def measure_mesh(path):
    """Returns the area, the volume, and the corners of the bounding box."""
    corners = reading.read_triangles(path, path.name)
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    return [
        trimesh.triangles.area(corners).sum(),
        np.linalg.det(corners - low).sum() / 6,
        *low,
        *high,
    ]


def encode_3mf(build, extra=""):
    """Stores the mesh in a separate part, as slicers do."""
    vertices = "".join(
        '<vertex x="{}" y="{}" z="{}"/>'.format(*vertex) for vertex in BOX.vertices - 1
    )
    faces = "".join('<triangle v1="{}" v2="{}" v3="{}"/>'.format(*face) for face in BOX.faces)
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles>{extra}</mesh>"
    component = '<component p:path="/3D/B.model" objectid="1" transform="1 0 0 0 1 0 0 0 1 1 1 1"/>'
    namespace = "http://schemas.microsoft.com/3dmanufacturing"
    model = (
        f'<model xmlns="{namespace}/core/2015/02" xmlns:p="{namespace}/production/2015/06">'
        '<resources><object id="1">{}</object></resources><build>{}</build></model>'
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        link = f'<Relationship Target="/3D/a.model" Type="{namespace}/2013/01/3dmodel"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr("3D/a.model", model.format(f"<components>{component}</components>", build))
        archive.writestr("3D/b.model", model.format(mesh, ""))
    return content.getvalue()


CUBES = {
    "latin-1.obj": "# caf\xe9\nmtllib caf\xe9.mtl\nusemtl \xe9\n" + encode_obj(),
    "tabs.obj": encode_obj().replace(" ", "\t"),
    "mark.OBJ": encode_obj().encode("utf-8-sig"),
    "wide.obj": encode_obj().encode("utf-16"),
    "mac.obj": encode_obj().replace("\n", "\r"),
    "comments.obj": encode_obj().replace("\n", " # C:\\\r\n  "),
    "continued.obj": encode_obj().replace("f 1 2", "f 1 \\\r\n 2"),
    "extras.obj": encode_obj(np.hstack([CUBE, CUBE])).replace("f 1 2", "vt 0 0\nl 1 2\nf 1/1 2//1"),
    "a.off": encode_off(CUBE, QUADS).replace("OFF\n", "# hello\nCOFF "),
    "text.ply": encode_ply(CUBE, QUADS).replace(b"\n", b"\r\n"),
    "big.ply": encode_ply(CUBE, QUADS, ">"),
    "trimesh.ply": BOX.export(file_type="ply"),
    "solid.stl": b"solid" + STL[5:] + b"\0\0",
    "uncounted.stl": STL[:80] + bytes(4) + STL[84:],
    "upper.stl": TEXT_STL.upper().replace("SOLID", "SOLID vertex caf\xe9 a b", 1),
    "a.glb": BOX.export(file_type="glb"),
    "a.3mf": encode_3mf('<item objectid="1"/>'),
}


@pytest.mark.parametrize("name", CUBES)
def test_a_cube_in_every_file_variant(tmp_path, name):
    assert measure_mesh(write_file(tmp_path / name, CUBES[name])) == pytest.approx(
        [6, 1, 0, 0, 0, 1, 1, 1]
    )


def test_negative_indices_are_relative_to_the_latest_vertex(tmp_path):
    path = write_file(tmp_path / "a.obj", encode_obj(first=-8) + encode_obj(CUBE + 2, first=-8))
    assert measure_mesh(path) == pytest.approx([12, 2, 0, 0, 0, 3, 3, 3])
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, "directory/a.obj")
        archive.writestr("__MACOSX/directory/._a.obj", "v")
    assert measure_mesh(tmp_path / "a.zip") == measure_mesh(path)


def test_quads_with_both_windings_are_solid(tmp_path):
    warped = CUBE + np.random.default_rng(0).uniform(-0.1, 0.1, (8, 3))
    path = write_file(
        tmp_path / "a.obj", encode_obj(warped, QUADS + [quad[::-1] for quad in QUADS])
    )
    assert Solid(path).contains(np.array([[0, 0, 0.5], [0, 0, 1.1]])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.obj", encode_obj),
        ("a.off", encode_off),
        ("a.ply", encode_ply),
        ("b.ply", lambda *mesh: encode_ply(*mesh, "<")),
    ],
)
def test_a_u_in_survey_coordinates_has_true_distances(tmp_path, name, write):
    solid = Solid(write_file(tmp_path / name, write(U + 5_000_000.1, U_FACES)))
    points = np.array([[1.5, 2, 1], [1.4, 2.5, 0], [1.5, 1.2, 1.01], [0.3, 2, 0.5]])
    points = (points + 5_000_000.1 - solid.centre) / solid.scale
    distances = solid.scale * solid.compute_signed_distance(
        points, solid.sample_surface_points(100, 0)
    )
    np.testing.assert_allclose(distances, [0.5, 0.4, np.hypot(0.2, 0.01), -0.3], atol=1e-6)


@pytest.mark.parametrize("size", [4, 5, 9, 40])
def test_any_simple_polygon_is_covered_once(size):
    rng = np.random.default_rng(size)
    for _ in range(50):
        angles = 2 * np.pi * (np.arange(size) + rng.uniform(0, 0.9, size)) / size
        x, y = rng.uniform(0.1, 1, size) * [np.cos(angles), np.sin(angles)]
        axes = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
        a, b, c = polygons.triangulate(
            np.c_[x, y] @ axes, np.arange(size), np.array([size])
        ).swapaxes(0, 1)
        areas = np.cross(b - a, c - a) @ np.cross(*axes)
        assert areas.min() >= 0
        assert areas.sum() == pytest.approx(x @ np.roll(y, -1) - y @ np.roll(x, -1))


def test_a_3mf_transforms_every_item_and_component(tmp_path):
    mirrored = '<item objectid="1" partnumber="bolt" transform="-1 0 0 0 1 0 0 0 1 3 0 0"/>'
    path = write_file(
        tmp_path / "a.3mf", encode_3mf('<item objectid="1" partnumber="bolt"/>' + mirrored)
    )
    assert measure_mesh(path) == pytest.approx([12, 2, 0, 0, 0, 3, 1, 1])


class Gltf(dict):
    """A mutable scene with one unit cube."""

    def __init__(self, positions=None, **accessor):
        super().__init__(asset={"version": "2.0"}, accessors=[], bufferViews=[], buffers=[])
        self.vertices = np.float32(BOX.vertices)
        first = self.add_accessor(self.vertices if positions is None else positions, **accessor)
        indices = self.add_accessor(np.uint16(BOX.faces).reshape(-1, 1))
        self.primitive = {"attributes": {"POSITION": first}, "indices": indices}
        self.node = {"mesh": 0}
        self.update(
            meshes=[{"primitives": [self.primitive]}], nodes=[self.node], scenes=[{"nodes": [0]}]
        )

    def add_accessor(self, values, **accessor):
        index, content = len(self["buffers"]), base64.b64encode(values.tobytes()).decode()
        component_type = {"h": 5122, "H": 5123, "f": 5126}[values.dtype.char]
        shape = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values.shape[1]]
        self["buffers"].append({"uri": f"data:application/octet-stream;base64,{content}"})
        self["bufferViews"].append({"buffer": index, "byteStride": values.strides[0]})
        description = {
            "bufferView": index,
            "componentType": component_type,
            "type": shape,
            "count": len(values),
        }
        self["accessors"].append(description | accessor)
        return index

    def measure_mesh(self, directory):
        return pytest.approx(
            measure_mesh(write_file(directory / "a.gltf", json.dumps(self))), abs=1e-6
        )


def test_gltf_quantised_positions(tmp_path):
    scene = Gltf(np.int16(32767 * np.c_[BOX.vertices, np.zeros(8)]), type="VEC3", normalized=True)
    scene["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_texture_transform"]
    assert scene.measure_mesh(tmp_path) == [6, 1, 0, 0, 0, 1, 1, 1]


def test_gltf_nested_and_mirrored_nodes_of_the_chosen_scene(tmp_path):
    scene = Gltf()
    scene.node |= {"scale": [-2, 1, 1], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]}
    scene["nodes"] += [
        {"children": [0], "matrix": [*np.eye(4).ravel()[:12], 5, 0, 0, 1]},
        {"mesh": 0},
    ]
    scene |= {"scenes": [{"nodes": [2]}, {"nodes": [1]}], "scene": 1}
    assert scene.measure_mesh(tmp_path) == [10, 2, 4, -2, 0, 5, 0, 1]


def test_gltf_sparse_morph_targets(tmp_path):
    scene = Gltf()
    top = np.uint16(np.flatnonzero(scene.vertices[:, 2]))[:, None]
    sparse = {
        "count": 4,
        "indices": {"bufferView": scene.add_accessor(top), "componentType": 5123},
        "values": {"bufferView": scene.add_accessor(np.float32([[0, 0, 2]] * 4))},
    }
    scene["accessors"].append({"componentType": 5126, "type": "VEC3", "count": 8, "sparse": sparse})
    scene.primitive["targets"], scene["meshes"][0]["weights"] = [{"POSITION": 4}], [0.5]
    assert scene.measure_mesh(tmp_path) == [10, 2, 0, 0, 0, 1, 1, 2]
    scene.node["weights"] = [1]
    assert scene.measure_mesh(tmp_path) == [14, 3, 0, 0, 0, 1, 1, 3]


def test_gltf_skins_are_transformed_only_by_their_joints(tmp_path):
    scene, unbind = Gltf(), np.float32([np.eye(4)] * 2)
    unbind[1, 3, 2] = -1
    joints = np.uint16(np.outer(scene.vertices[:, 2], [1, 0, 0, 0]))
    weights = np.float32([[1, 0, 0, 0]] * 8)
    scene.primitive["attributes"] |= {
        "JOINTS_0": scene.add_accessor(joints),
        "WEIGHTS_0": scene.add_accessor(weights),
    }
    scene["skins"] = [
        {"joints": [1, 2], "inverseBindMatrices": scene.add_accessor(unbind.reshape(2, 16))}
    ]
    scene["nodes"] += [{"children": [2], "translation": [1, 0, 0]}, {"translation": [0, 0, 3]}]
    scene.node |= {"skin": 0, "scale": [100] * 3}
    assert scene.measure_mesh(tmp_path) == [14, 3, 1, 0, 0, 2, 1, 3]


def test_gltf_instances_and_hidden_nodes(tmp_path):
    scene = Gltf()
    moves = {"TRANSLATION": scene.add_accessor(np.float32([[0, 0, 0], [2, 0, 0]]))}
    scene.node |= {
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": moves}},
        "children": [1],
    }
    scene["nodes"].append({"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": False}}})
    assert scene.measure_mesh(tmp_path) == [12, 2, 0, 0, 0, 3, 1, 1]


@pytest.mark.parametrize(("mode", "indices"), [(5, [1, 5, 3, 7]), (6, [1, 5, 7, 3])])
def test_gltf_strips_and_fans(tmp_path, mode, indices):
    scene = Gltf(np.ascontiguousarray(CUBE, np.float32))
    scene.primitive |= {"mode": mode, "indices": scene.add_accessor(np.uint16(indices)[:, None])}
    a, b, c = reading.read_triangles(
        write_file(tmp_path / "a.gltf", json.dumps(scene)), ""
    ).swapaxes(0, 1)
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1]] * 2
    assert (a + b + c).sum(axis=0).tolist() == [3, 3, 6]


INVALID_FILES = {
    **{
        f"{extension}.gltf": (json.dumps(Gltf() | {"extensionsRequired": [extension]}), extension)
        for extension in ("KHR_draco_mesh_compression", "EXT_meshopt_compression")
    },
    "lattice.3mf": (encode_3mf('<item objectid="1"/>', "<beamlattice/>"), "beamlattice"),
    "nurbs.obj": (encode_obj() + "surf 0 1 0 1 1 2 3 4\n", "free-form"),
    "zero.obj": (encode_obj(first=0), "vertices are missing"),
    "before.obj": (encode_obj(first=-9), "vertices are missing"),
    "cut.off": (encode_off(CUBE, QUADS)[:-10], "truncated"),
    "cut.ply": (encode_ply(CUBE, QUADS)[:-9], "truncated"),
    "cut binary.ply": (encode_ply(U, U_FACES, "<")[:-9], "truncated"),
    "cut.stl": (STL[:-50], "truncated"),
    "cut text.stl": (TEXT_STL[: TEXT_STL.rindex("facet normal")], "truncated"),
    "cut.glb": (CUBES["a.glb"][:-9], "truncated"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_an_unsupported_or_truncated_file_is_rejected_with_its_cause(tmp_path, name):
    content, reason = INVALID_FILES[name]
    with pytest.raises(ValueError, match=f"cannot read .*: .*{reason}"):
        Solid(write_file(tmp_path / name, content))
