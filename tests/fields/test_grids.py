"""Fields with grids: `--size full`, and `fit-material`."""

import io
import re
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest
import trimesh
from PIL import Image
from sklearn.datasets import load_sample_image

import shaderlearn as sl
from shaderlearn import fields, window
from shaderlearn.cli import main
from shaderlearn.fields import maps
from tests.support.export_hosts import Shader

CENTRES = (np.arange(64) + 0.5) / 64
U, V = np.meshgrid(CENTRES, CENTRES)
WAVES = 0.5 + 0.4 * np.sin(2 * np.pi * np.dstack([3 * U + V, 2 * V, U - 4 * V]))
TILTED = np.dstack([0.5 + 0.3 * np.cos(2 * np.pi * U), np.full((64, 64, 2), (0.5, 0.9))])
MATERIAL = {"brick_color": WAVES, "brick_normal": TILTED, "brick_rough": WAVES[..., 1]}
FILES = [f"{name}.png" for name in MATERIAL]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, texels in MATERIAL.items():
        Image.fromarray(np.uint8(np.rint(255 * texels))).save(f"{name}.png")


def compute_psnr(result, expected):
    return -10 * np.log10(np.mean((result.clip(0, 1) - expected) ** 2))


def run_export(stem, points, outputs):
    """What the written `glsl` export gives for points of shape (rows, columns, inputs)."""
    inputs = points.shape[-1]
    caller = f"""uniform sampler2D points; uniform int which; out vec4 found;
    void main() {{
        vec4 point = texelFetch(points, ivec2(gl_FragCoord), 0);
        float x[{inputs}], y[{outputs}];
        for (int k = 0; k < {inputs}; k++) x[k] = point[k];
        predict(x, y);
        found = vec4(y[min(which, {outputs - 1})], which, 0, 0);
    }}"""
    shader = Shader(Path(f"{stem}.glsl").read_text() + caller, points.shape[1::-1])
    textures = [np.pad(points, ((0, 0), (0, 0), (0, 4 - inputs)))]
    textures.append(np.asarray(Image.open(f"{stem}.grid.png")) / 255)
    rendered = [
        shader.draw(textures, predict_grid=1, which=index)[..., 0] for index in range(outputs)
    ]
    return np.dstack(rendered)


def test_a_full_image_is_sharp_and_keeps_its_coordinates(capsys):
    photo = Image.fromarray(load_sample_image("flower.jpg")).resize((96, 64))
    photo.save("a.png")
    assert main(["fit-image", "a.png", "--size", "full", "--steps", "200", "--save", "m"]) == 0
    points = np.dstack(np.meshgrid((np.arange(96) - 47.5) / 48, (31.5 - np.arange(64)) / 48))
    result, report = run_export("a", points, 3), capsys.readouterr().out
    assert compute_psnr(result, np.asarray(photo) / 255) > 35
    assert f"PSNR {compute_psnr(result, np.asarray(photo) / 255):.1f} dB" in report
    assert "--size full" not in report
    saved = sl.load("m").predict(points.reshape(-1, 2))
    np.testing.assert_allclose(saved, result.reshape(-1, 3), atol=1e-4)


def test_a_smaller_size_suggests_full_only_at_low_psnr():
    options = {"size": "tiny", "steps": 300}
    assert (
        "--size full"
        in fields.fit_image(np.random.default_rng(0).random((24, 24)), **options).report
    )
    assert "--size full" not in fields.fit_image(np.full((24, 24), 0.5), **options).report


@pytest.mark.parametrize("hashed", [True, False])
def test_a_full_animation_tells_its_frames_apart(hashed):
    frames = np.stack([np.roll(WAVES, 7 * index, axis=1)[:24] for index in range(3)])
    field = fields.fit_image(frames, size="full", steps=150, hashed=hashed)
    assert compute_psnr(np.stack(field.frames) / 255, frames) > 30
    assert (field.model.layers[1].count_dense_levels(3) == field.model.layers[1].levels) != hashed


def test_a_full_shape_keeps_its_units_and_its_edges(capsys):
    centre, halves = np.array([100, -20, 5]), np.array([8, 3, 5])
    trimesh.creation.box(2 * halves).apply_translation(centre).export("box.obj")
    assert main(["fit-sdf", "box.obj", "--size", "full", "--steps", "200", "-q"]) == 0
    points = np.random.default_rng(0).uniform(-1, 1, (100, 1000, 3)) * (halves + 1.6)
    beyond = abs(points) - halves
    expected = np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(axis=-1).clip(max=0)
    result = run_export("box", centre + points, 1)[..., 0]
    measured = ((result < 0) & (expected < 0)).sum() / ((result < 0) | (expected < 0)).sum()
    assert measured > 0.995
    assert abs(result - expected).mean() < 0.15
    assert float(capsys.readouterr().out.split()[3][:-1]) == pytest.approx(measured, abs=0.002)


def test_a_material_is_reported_as_its_export_decodes_it(capsys):
    assert main(["fit-material", *FILES, "--size", "full", "--steps", "300", "--save", "m"]) == 0
    report, result = capsys.readouterr().out, run_export("material", np.dstack([U, V]), 7)
    roles = "albedo", "normal", "roughness"
    for name, role, channels in zip(MATERIAL, roles, np.split(result, [3, 6], axis=2), strict=True):
        measured = compute_psnr(channels, np.atleast_3d(Image.open(f"{name}.png")) / 255)
        assert measured > 35
        assert f"{name} ({role}): {measured:.1f} dB" in report

    model = sl.load("m")
    levels, weights = model.layers[0].levels, [array.size for array in model.get_weights()]
    texture = Image.open("material.grid.png")
    bits = 32 * (texture.width * texture.height + sum(weights[levels:])) / U.size
    (reported,) = re.findall(r"([\d.]+) bits a texel", report)
    assert -0.02 < bits - float(reported) < 32 * (texture.width + 2) / U.size  # a row's padding
    assert "It tiles" in report
    left, right = (model.predict(np.c_[np.full(64, u), CENTRES]) for u in (1e-5, 1 - 1e-5))
    np.testing.assert_allclose(left, right, atol=0.002)
    assert Image.open("material.preview.png").size == (512, 512)


def test_the_preview_is_lit_and_the_window_trains_a_material(monkeypatch):
    def record_headless(setup, steps, size):
        window.record_setup(setup, "window.png", steps, 1, size, False)

    monkeypatch.setattr(window, "run_window", record_headless)
    field = fields.fit_material({"normal": TILTED}, steps=100, show=True)
    assert Image.open("window.png").size == window.DEFAULT_SIZE
    assert field.psnr > 30
    towards_lamp, away = np.asarray(field.preview.convert("L"))[256, [256, 0]].tolist()
    assert towards_lamp > away + 50
    assert Image.open(io.BytesIO(field.export_files("godot")["model.grid.png"])).mode == "RGBA"


@pytest.mark.parametrize("size", ["tiny", "small", "medium", "large", "full"])
def test_a_size_keeps_to_its_fraction_of_block_compressions_bits(size, monkeypatch):
    monkeypatch.setattr(sl.Sequential, "fit", lambda *_, **__: None)
    monkeypatch.setattr(sl.Sequential, "predict", lambda _, x: np.zeros((len(x), 7)))
    monkeypatch.setattr(fields.material, "picture", lambda *_: None)
    flat = np.zeros((256, 512, 3))
    field = fields.fit_material({"a": flat, "b": flat, "c": flat[..., 0]}, size=size)
    allowed = {"tiny": 1.5, "small": 3, "medium": 6, "large": 9, "full": 12}[size]
    assert 0.9 * allowed < field.bits_per_texel <= allowed


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        ("Metal032_2K_Color Metal032_2K_NormalGL Metal032_2K_Metalness", "albedo normal metallic"),
        ("rough_wood_diff rough_wood_nor_gl rough_wood_ao", "albedo normal occlusion"),
        ("metal_BaseColor metal_arm metal_extra metal_NormalDX", "albedo other other other"),
        ("DIFFUSE Height roughness albedo", "albedo height roughness other"),
    ],
)
def test_names_give_roles(names, roles):
    result = maps.read_maps(dict.fromkeys(names.split(), WAVES))
    assert [entry.role for entry in result.maps] == roles.split()


def test_maps_tile_only_if_both_pairs_of_edges_meet():
    assert maps.read_maps(MATERIAL).is_tileable()
    for ramp in U, V:
        assert not maps.read_maps({**MATERIAL, "height": ramp}).is_tileable()
    assert not maps.read_maps({"a": load_sample_image("china.jpg")}).is_tileable()


def test_maps_keep_their_values_under_alpha_and_share_the_largest_size():
    cut_out = np.dstack([WAVES, U > 0.5])
    result = maps.read_maps({"albedo": cut_out, "height": np.full((16, 16), 0.25)})
    np.testing.assert_allclose(result.texels, np.dstack([cut_out, 0.25 + 0 * U]), atol=1e-6)
    assert result.notes == ("height was enlarged from 16 x 16.",)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["fit-material", *FILES, "--to", "shadertoy"], "needs a texture"),
        (["fit-image", FILES[0], "--size", "full", "--to", "shadertoy"], "needs a texture"),
        (["fit-sdf", "a.obj", "--size", "full", "--to", "shadertoy"], "needs a texture"),
        (["fit-material", *FILES, "wide.png"], "same proportions"),
        (["fit-material", "clip.gif"], "animation"),
        (["fit-material", *FILES, "missing.png"], "No such file"),
        (["fit-material", *FILES * 3], "1 to 8 maps"),
        (["fit-material", *FILES, "--preview", FILES[2]], "input"),
        (["fit-material", "wide.grid.png", "-o", "wide.glsl"], "input"),
        (["fit-material", *FILES, "-o", "/dev/stdout"], "name a file"),
        (["fit-material", *FILES, "--save", "material.grid.png"], "of their own"),
        (["fit-image", "wide.png", "--size", "full"], "wide.grid.png exists"),
    ],
)
def test_bad_input_is_rejected_before_training(monkeypatch, capsys, arguments, reason):
    monkeypatch.delattr(sl.Sequential, "fit")
    for name in "wide.png", "wide.grid.png":
        Image.new("L", (64, 32)).save(name)
    Image.new("L", (8, 8)).save(
        "clip.gif", save_all=True, append_images=[Image.new("L", (8, 8), 9)]
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}

    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_directory_stands_for_its_images_without_a_fits_outputs(capsys):
    Path("notes.txt").write_text("not an image")
    for _ in range(2):
        assert main(["fit-material", ".", "--steps", "2", "-q", "-o", "m.glsl", "--save", "m"]) == 0
        assert [entry["name"] for entry in sl.load("m").metadata["field"]["maps"]] == [*MATERIAL]
    np.testing.assert_array_equal(maps.read_maps(".").texels, maps.read_maps(FILES).texels)
    assert main(["fit-material", ".", "-o", "m.glsl", "--preview", FILES[0]]) == 1
    assert "it is an input" in capsys.readouterr().err


def test_alpha_does_not_change_the_colour_space_of_an_albedo_map():
    linear = np.full((4, 4, 4), (0.2, 0.2, 0.2, 1), np.float32)
    linear[0, 0] = 0
    assert oiio.ImageBuf(linear).write("albedo.exr")
    texels = maps.read_maps(["albedo.exr"]).texels
    np.testing.assert_allclose(texels[1:, :, :3], 1.055 * 0.2 ** (1 / 2.4) - 0.055, atol=1e-3)
