"""Fitting meshes, and the `fit-sdf` command."""

import runpy
import sys

import numpy as np
import pytest
import trimesh
from PIL import Image

import shaderlearn as sl
from shaderlearn import fields
from shaderlearn.cli import main
from shaderlearn.io.meshes import reading
from tests.support.export_hosts import EXAMPLES, Shader, run_in_desktop_gl

POINTS = np.random.default_rng(1).uniform(-1, 1, (200_000, 3))


def compute_exported_distances(source, points):
    """What the exported function gives, a thousand points to a row of pixels."""
    main = """uniform sampler2D points; out vec4 distance;
    void main() { distance = vec4(predict(texelFetch(points, ivec2(gl_FragCoord), 0).xyz)); }"""
    texels = np.pad(points, ((0, 0), (0, 1))).reshape(-1, 1000, 4)
    return Shader(source + main, texels.shape[1::-1]).draw([texels])[..., 0].ravel()


def compute_iou(one, other):
    return (one & other).sum() / (one | other).sum()


def test_a_torus_in_its_own_units_through_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    centre = np.array([100, -20, 5])
    trimesh.creation.torus(10, 3, 96, 48).apply_translation(centre).export("torus.obj")
    assert main(["fit-sdf", "torus.obj", "-o", "t.glsl", "--up", "z", "--save", "t.model"]) == 0
    assert "Intersection over union 0.99" in capsys.readouterr().out

    x, y, z = 15 * POINTS.T
    expected = np.hypot(np.hypot(x, y) - 10, z) - 3
    result = compute_exported_distances(sl.load("t.model").export("glsl"), centre + 15 * POINTS)
    assert compute_iou(result < 0, expected < 0) >= 0.97
    assert abs(result - expected).mean() < 0.15

    rendered = run_in_desktop_gl("shadertoy", (tmp_path / "t.glsl").read_text(), (320, 240))[
        ..., :3
    ]
    assert abs(np.asarray(Image.open("t.preview.png")) / 255 - rendered).mean() < 0.002
    is_shape = rendered[..., 0] > rendered[..., 2]
    assert is_shape[120, [95, 160, 225]].tolist() == [True, False, True]  # a ring, lying flat


def test_a_chair_of_thin_overlapping_parts_and_its_rotation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = runpy.run_path(str(EXAMPLES / "field_shape.py"))
    field, boxes = result["field"], np.array(result["boxes"])
    assert Image.open("field_shape.png").size == (768, 256)
    points = POINTS * (1.2, 2.2, 1.2)
    inside = ((boxes[:, :1] < points) & (points < boxes[:, 1:])).all(axis=2).any(axis=0)
    measured = compute_iou(compute_exported_distances(field.export("glsl"), points) < 0, inside)
    assert measured >= 0.97
    assert field.iou == pytest.approx(measured, abs=0.005)

    source = field.export("touchdesigner")
    start, later, around = (
        run_in_desktop_gl("touchdesigner", source, (40, 30), seconds=seconds)
        for seconds in (0, 3, 4 * np.pi)
    )
    assert abs(later - start).mean() > 0.01 > 0.001 > abs(around - start).mean()


def test_a_scene_far_from_its_origin_is_moved_and_says_so(tmp_path):
    scene = trimesh.Scene(
        [trimesh.creation.box(), trimesh.creation.box().apply_translation([2, 0, 0])]
    )
    scene.apply_translation([4e6, 0, 0]).export(tmp_path / "far.glb")
    field = fields.fit_sdf(tmp_path / "far.glb", size="tiny", steps=1500)
    assert field.iou > 0.9
    assert "far from its origin" in field.report
    assert "x minus 4000001" in field.export("glsl")
    left, gap, right = field.model.predict([[-1, 0, 0], [0, 0, 0], [1, 0, 0]])[:, 0]
    assert max(left, right) < 0 < gap


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.obj", None, "No such file"),
        ("a.obj", "", "no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "no volume"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "any area"),
        ("a.obj", "v 0 0 0\nv 0 0 0\nv 0 0 0\nf 1 2 3\n", "no usable size"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", "not finite"),
        ("a.ply", "hello", "cannot read a.ply"),
        ("a.txt", "hello", "cannot read a.txt"),
    ],
)
def test_meshes_without_an_inside_are_rejected(
    tmp_path, monkeypatch, capsys, name, content, reason
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(sl.Sequential, "fit")
    if content is not None:
        (tmp_path / name).write_text(content)
    assert main(["fit-sdf", name]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line


def test_triangles_without_vertices_are_rejected():
    with pytest.raises(ValueError, match="vertices are missing"):
        fields.fit_sdf(trimesh.Trimesh(np.eye(3), [[0, 1, 7]], process=False))


def test_limits_and_the_missing_extra(tmp_path, monkeypatch):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is 2,000,000,000"):
        fields.fit_sdf(tmp_path / "huge.stl")
    monkeypatch.setattr(reading, "MAX_TRIANGLES", 11)
    with pytest.raises(ValueError, match="12 triangles; the limit is 11"):
        fields.fit_sdf(trimesh.creation.box())
    monkeypatch.setitem(sys.modules, "igl", None)
    for name in [module for module in sys.modules if module.startswith("shaderlearn.io.meshes")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=r'pip install "\.\[mesh\]"'):
        fields.fit_sdf("a.obj")
