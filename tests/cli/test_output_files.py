"""Commands replace only what the user named, and write to streams in place."""

import os
import pickle
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from shaderlearn.cli import main
from tests.support.helpers import build_small_model

FIT = ["fit-image", "logo.png", "--to", "html", "--size", "small", "--steps", "2", "-q"]
TRAIN = ["train", "table.csv", "--target", "y"]
EXPORT = ["export", "net.safetensors", "--to", "glsl"]
DEFAULTS = [
    (FIT, "logo.html"),
    (FIT, "logo.preview.png"),
    (TRAIN, "model.safetensors"),
    (["demo"], "demo.png"),
]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.arange(192, dtype=np.uint8).reshape(8, 8, 3)).save("logo.png")
    values = np.random.default_rng(0).normal(size=40)
    Path("table.csv").write_text("x,y\n" + "".join(f"{x:.3f},{2 * x:.3f}\n" for x in values))
    build_small_model().save("net.safetensors")


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def run_in_shell(arguments, redirection):
    """The command between two other lines, all with the same redirection."""
    script = f'{{ echo before; "$@" || exit; echo after; }} {redirection}'
    command = ["bash", "-c", script, "-", sys.executable, "-m", "shaderlearn", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(("command", "name"), DEFAULTS, ids=[name for _, name in DEFAULTS])
def test_a_default_name_replaces_nothing_unless_asked(command, name, capsys, monkeypatch):
    Path(name).write_text("mine")
    before = read_directory()
    with monkeypatch.context() as patch:
        patch.setattr(sl.Sequential, "__init__", lambda *_, **__: pytest.fail("it began to train"))
        assert main(command) == 1
    assert f"{name} exists" in capsys.readouterr().err
    assert read_directory() == before
    assert main([*command, "--overwrite"]) == 0
    assert Path(name).read_bytes() != b"mine"


def test_a_default_name_does_not_write_through_a_broken_link():
    Path("demo.png").symlink_to("elsewhere.png")
    assert main(["demo"]) == 1


def test_a_typed_name_and_its_preview_are_replaced():
    for name in "page.html", "page.preview.png":
        Path(name).write_text("old")
    assert main([*FIT, "-o", "page.html"]) == 0
    assert b"old" not in read_directory().values()


def test_a_file_that_appears_during_training_stays(monkeypatch, capsys):
    fit = sl.Sequential.fit

    def fit_beside_another_run(*arguments, **options):
        Path("demo.png").write_text("theirs")
        return fit(*arguments, **options)

    monkeypatch.setattr(sl.Sequential, "fit", fit_beside_another_run)
    assert main(["demo"]) == 0
    assert "Saved demo-2.png" in capsys.readouterr().out
    assert read_directory()["demo.png"] == b"theirs"
    assert read_directory()["demo-2.png"].startswith(b"\x89PNG")


def test_make_demo_may_replace_its_own_image():
    assert "shaderlearn demo --overwrite" in (Path(__file__).parents[2] / "Makefile").read_text()


@pytest.mark.parametrize(("command", "start"), [(EXPORT, b"#ifdef"), (["demo"], b"\x89PNG")])
def test_a_named_pipe_is_written_to(command, start):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool, Path("pipe").open("rb+", buffering=0) as writer:
        received = pool.submit(Path("pipe").read_bytes)
        assert main([*command, "-o", "pipe"]) == 0
        writer.close()
        assert received.result().startswith(start)
    assert stat.S_ISFIFO(Path("pipe").stat().st_mode)


def test_a_device_is_written_to():
    screen, terminal = os.openpty()
    assert main([*EXPORT, "-o", os.ttyname(terminal)]) == 0
    assert os.read(screen, 6) == b"#ifdef"
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("name", "redirection", "expected"),
    [
        ("/dev/stdout", ">> log", "old\nbefore\n{}after\n"),
        ("/dev/stdout", "> log", "before\n{}after\n"),
        ("log", ">> log", "old\nbefore\n{}after\n"),
        ("/dev/fd/3", "3>> log", "old\n{}"),
    ],
)
def test_a_redirected_descriptor_keeps_its_offset(name, redirection, expected):
    Path("log").write_text("old\n")
    run_in_shell([*EXPORT, "-o", name], redirection)
    assert Path("log").read_text() == expected.format(build_small_model().export("glsl"))


def test_a_shader_on_standard_output_comes_without_reports_or_a_preview():
    before = read_directory()
    result = run_in_shell([*FIT, "-o", "/dev/fd/1"], "")
    assert "Wrote" in result.stderr
    assert "Wrote" not in result.stdout
    assert "<canvas" in result.stdout
    assert read_directory() == before


def fit_material(output, seed, *options):
    """Returns the names of the files that the command created or replaced."""
    before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
    command = ["fit-material", "logo.png", "--steps", "2", "-q", "--seed", str(seed)]
    assert main([*command, "-o", output, *options]) == 0
    return {path.name for path in Path().iterdir() if path.stat().st_mtime_ns != before.get(path)}


@pytest.mark.parametrize(
    ("first", "second", "second_stem"),
    [("wall.glsl", "wall.gdshader", "wall.gdshader"), ("wall.frag", "wall", "wall.shader")],
)
def test_two_shaders_with_one_stem_keep_their_own_companions(first, second, second_stem):
    first_files = {first, "wall.grid.png", "wall.preview.png"}
    second_files = {second, f"{second_stem}.grid.png", f"{second_stem}.preview.png"}
    assert fit_material(first, 0) == first_files
    assert fit_material(second, 1, "--overwrite") == second_files
    assert f"{second_stem}.grid.png" in Path(second).read_text()
    assert fit_material(first, 2) == first_files
    assert fit_material(second, 3) == second_files


def test_an_export_does_not_share_a_grid_that_a_later_fit_replaces():
    fit_material("wall.glsl", 0, "--save", "wall.safetensors")
    assert main(["export", "wall.safetensors", "--to", "godot", "-o", "wall.gdshader"]) == 0
    assert "wall.gdshader.grid.png" in Path("wall.gdshader").read_text()
    assert fit_material("wall.glsl", 1) == {"wall.glsl", "wall.grid.png", "wall.preview.png"}


def test_a_companion_without_its_shader_is_not_replaced(capsys):
    Path("wall.grid.png").write_text("mine")
    assert main(["fit-material", "logo.png", "-o", "wall.glsl"]) == 1
    assert "wall.grid.png exists" in capsys.readouterr().err


def test_export_advises_converting_a_pytorch_file_to_onnx(capsys):
    with zipfile.ZipFile("model.pth", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    assert main(["export", "model.pth", "--to", "glsl"]) == 1
    assert "torch.onnx.export" in capsys.readouterr().err
