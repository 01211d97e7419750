"""Fitting images, and the `fit-image` command."""

import runpy
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

import shaderlearn as sl
from shaderlearn import fields, window
from shaderlearn.cli import main
from tests.support.export_hosts import EXAMPLES, run_in_desktop_gl
from tests.support.helpers import run_python

RAMP = np.linspace(0, 1, 24).reshape(4, 6)
COLOURS = np.rint(255 * np.dstack([RAMP, 1 - RAMP, RAMP[::-1]])).astype(np.uint8)
QUICK_OPTIONS = ["--size", "tiny", "--steps", "300"]


def compute_psnr(rendered, expected):
    return -10 * np.log10(np.mean((rendered - expected) ** 2))


def test_the_flower_reaches_28_db_in_64_kb(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = runpy.run_path(str(EXAMPLES / "field_image.py"))
    field, flower = namespace["field"], np.asarray(namespace["photo"]) / 255
    rendered = run_in_desktop_gl(
        "shadertoy", (tmp_path / "field_image.glsl").read_text(), (192, 128)
    )
    assert compute_psnr(rendered[..., :3], flower) >= 28
    assert field.psnr == pytest.approx(compute_psnr(rendered[..., :3], flower), abs=0.01)
    assert Image.open("field_image.png").size == (768, 256)
    for target in ("shadertoy", "touchdesigner", "godot", "isf", "html"):
        assert len(field.export(target)) <= 64_000


def test_a_detailed_photograph_beats_the_plain_sine_network():
    """2-32-32-32-3 reaches 23.7 dB on it in 6,000 steps of 2,048 pixels."""
    original = Image.fromarray(load_sample_image("china.jpg"))
    china = original.resize((192, 128), Image.Resampling.LANCZOS)
    rendered = run_in_desktop_gl(
        "shadertoy", fields.fit_image(china).export("shadertoy"), china.size
    )
    assert compute_psnr(rendered[..., :3], np.asarray(china) / 255) > 23.7


def test_the_command_writes_a_shader_a_preview_a_model_and_a_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(COLOURS).save("a.png")
    assert main(["fit-image", "a.png", "--save", "a.model", "--name", "f", *QUICK_OPTIONS]) == 0
    source = (tmp_path / "a.glsl").read_text()
    assert source == sl.load("a.model").export("shadertoy", "f")

    rendered = run_in_desktop_gl("shadertoy", source, (6, 4))[..., :3]
    np.testing.assert_allclose(np.asarray(Image.open("a.preview.png")) / 255, rendered, atol=0.003)
    captured = capsys.readouterr()
    assert f"PSNR {compute_psnr(rendered, COLOURS / 255):.1f} dB at 6 x 4" in captured.out
    assert "100%" in captured.err


def test_twenty_megapixels_on_their_side_are_drawn_upright_and_in_proportion(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(COLOURS).resize((5472, 3648), Image.Resampling.BILINEAR)
    stored.save(tmp_path / "large.jpg", exif=exif)
    field = fields.fit_image(tmp_path / "large.jpg", size="tiny", steps=1000)
    assert "scaled down from 3648 x 5472" in field.report
    assert field.preview.size == (418, 627)

    rendered = run_in_desktop_gl("shadertoy", field.export("shadertoy"), (60, 30))[..., :3]
    upright = np.rot90(stored.resize((30, 20), Image.Resampling.BOX), -1) / 255
    assert compute_psnr(rendered[:, 20:40], upright) > 30
    assert not rendered[:, :20].any()
    assert not rendered[:, 40:].any()


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_grey_and_alpha_are_drawn(channels):
    pixels = np.dstack([COLOURS, 255 - COLOURS[..., 0] // 2])[..., 4 - channels :].squeeze()
    image = Image.fromarray(pixels)
    field = fields.fit_image(image, size="tiny", steps=600)
    assert field.model.state.network.outputs == channels
    assert field.psnr > 40
    np.testing.assert_allclose(field.preview.convert("RGBA"), image.convert("RGBA"), atol=6)


def test_an_array_fits_as_its_image_does():
    options = {"size": "tiny", "steps": 50}
    expected = fields.fit_image(Image.fromarray(COLOURS), **options).export("glsl")
    assert fields.fit_image(COLOURS, **options).export("glsl") == expected
    assert fields.fit_image(COLOURS * 1.0, white=255, **options).export("glsl") == expected


def test_show_trains_in_the_window(tmp_path, monkeypatch):
    def record_headless(setup, steps, size):
        window.record_setup(setup, tmp_path / "window.png", steps, 1, size, False)

    monkeypatch.setattr(window, "run_window", record_headless)
    monkeypatch.chdir(tmp_path)
    Image.fromarray(COLOURS).save("a.png")
    assert main(["fit-image", "a.png", "--to", "godot", "--show", *QUICK_OPTIONS]) == 0
    assert (tmp_path / "window.png").exists()
    rendered = run_in_desktop_gl("godot", (tmp_path / "a.gdshader").read_text(), (6, 4))
    assert compute_psnr(rendered[..., :3], COLOURS / 255) > 30


def build_png_header(size):
    header = b"IHDR" + struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0)
    chunks = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, b"IDAT")
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["missing.png"], "No such file"),
        (["text.png"], "not an image"),
        (["cut.png"], "damaged"),
        (["huge.png"], "900,000,000 pixels"),
        (["nan.tif"], "not finite"),
        (["bytes.tif"], "--white"),
        (["a.png", "--white", "0"], "white"),
        (["a.png", "--fps", "0"], "fps"),
        (["a.png", "-o", "a.png"], "input"),
        (["a.png", "--preview", "a.png"], "input"),
        (["a.png", "-o", "x", "--save", "x"], "of their own"),
        (["a.png", "-o", "nowhere/a.glsl"], "no directory"),
        (["a.png", "--preview", "a.txt"], "extension"),
        (["a.png", "--to", "touchdesigner-trainer"], "unknown target"),
        (["a.png", "--name", "main"], "reserved"),
        (["a.png", "--steps", "0"], "steps"),
    ],
)
def test_bad_input_is_rejected_before_training(tmp_path, monkeypatch, capsys, arguments, reason):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(sl.Sequential, "fit")
    Image.fromarray(COLOURS).save("a.png")
    Image.fromarray(np.float32([[np.nan]])).save("nan.tif")
    Image.fromarray(COLOURS).convert("F").save("bytes.tif")
    contents = {
        "text.png": b"hello",
        "cut.png": build_png_header(9),
        "huge.png": build_png_header(30_000),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    assert main(["fit-image", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_fitting_without_show_does_not_import_the_window():
    script = (
        "import sys, numpy\nfrom shaderlearn import fields, filters\n"
        "fields.fit_image(numpy.eye(4), size='tiny', steps=1)\n"
        "filters.fit_filter(numpy.eye(32), denoise=9, size='tiny', steps=1)\n"
        "print('shaderlearn.window' in sys.modules)"
    )
    assert run_python("-c", script).stdout == "False\n"
