"""Ctrl-C, an unwritable output or a closed pipe discards no training."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import shaderlearn as sl
from shaderlearn import fields, filters
from shaderlearn.cli import main
from shaderlearn.cli._recovery import Recovery
from tests.support.helpers import assert_same, build_small_model

PIXELS = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
QUICK_OPTIONS = ["--size", "tiny", "--steps", "20", "-q"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Image.fromarray(PIXELS).save("in/a.png")


def fail_during_training(output, get_model, error):
    """Returns the notes that `Recovery` added to `error`."""
    with pytest.raises(type(error)), Recovery(output) as recovery:  # noqa: PT012
        recovery.track_training(get_model)
        raise error
    return getattr(error, "__notes__", [])


def test_a_recovery_file_replaces_nothing_and_survives_a_second_interrupt():
    def get_model():
        signal.raise_signal(signal.SIGINT)
        return build_small_model()

    Path("a.interrupted.safetensors").write_text("existing")
    notes = fail_during_training("a.glsl", get_model, KeyboardInterrupt())
    assert notes == ["the model so far is saved as a.interrupted-2.safetensors"]
    assert_same(sl.load("a.interrupted-2.safetensors"), build_small_model())
    assert Path("a.interrupted.safetensors").read_text() == "existing"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_nothing_is_saved_without_a_model_or_after_rejected_input():
    assert fail_during_training("a.glsl", lambda: None, KeyboardInterrupt()) == []
    assert fail_during_training("a.glsl", build_small_model, ValueError()) == []
    assert list(Path().iterdir()) == [Path("in")]


def test_the_last_resort_is_a_private_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Path("deleted").mkdir()
    os.chdir("deleted")
    (tmp_path / "deleted").rmdir()
    (note,) = fail_during_training("a.glsl", build_small_model, OSError())
    path = Path(note.partition(" saved as ")[2])
    assert_same(sl.load(path), build_small_model())
    assert (path.parent.parent, path.parent.stat().st_mode & 0o077) == (tmp_path, 0)


def run_after_call(monkeypatch, owner, name, action):
    method = getattr(owner, name)

    def call_then_act(*arguments, **options):
        result = method(*arguments, **options)
        action()
        return result

    monkeypatch.setattr(owner, name, call_then_act)


def send_interrupt():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "command",
    [
        "fit-image in/a.png --size tiny",
        "fit-image in/a.png --size full",
        "fit-sdf in/box.obj --size tiny",
        "fit-material in",
    ],
)
def test_an_interrupted_field_is_saved_in_its_own_units_with_its_metadata(
    command, monkeypatch, capsys
):
    """The interrupt follows the last step, so an uninterrupted run is the reference."""
    trimesh.creation.box().apply_translation([9, 0, 0]).export("in/box.obj")
    command = [*command.split(), "--steps", "20", "-q"]
    assert main([*command, "-o", "a.glsl", "--save", "a.safetensors"]) == 0
    before = {path: path.read_bytes() for path in Path().glob("a.*")}
    run_after_call(monkeypatch, sl.Sequential, "fit", send_interrupt)

    assert main([*command, "-o", "a.glsl", "--save", "a.safetensors"]) == 130
    assert "saved as a.interrupted.safetensors" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in before} == before
    model, expected = sl.load("a.interrupted.safetensors"), sl.load("a.safetensors")
    assert model.metadata == expected.metadata
    assert model.export("glsl") == expected.export("glsl")


def test_an_interrupted_filter_has_the_steps_taken_so_far(monkeypatch):
    training = filters.Training(PIXELS, denoise=20, size="tiny")
    training.step(32)
    run_after_call(monkeypatch, filters.Training, "step", send_interrupt)
    assert main(["fit-filter", "in", "--denoise", "20", "--size", "tiny", "-q"]) == 130
    assert_same(sl.load("denoise.interrupted.safetensors"), training.model())


def test_an_interrupted_grade_is_a_complete_grade(monkeypatch):
    def interrupt_second_stage(step, get_image):
        if step > 3072:
            send_interrupt()

    Image.fromarray(PIXELS // 2).save("in/dark.png")
    monkeypatch.setattr(
        filters.grade, "open_image_observer", lambda *_: nullcontext(interrupt_second_stage)
    )
    assert main(["fit-grade", "in/a.png", "in/dark.png", "-q"]) == 130
    result = filters.apply(sl.load("dark.interrupted.safetensors"), PIXELS)
    assert abs(255 * result - PIXELS // 2).mean() < 1


@contextmanager
def drop_root_privileges():
    """Root ignores permission bits."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_read_only_directory_is_rejected_before_training(monkeypatch, capsys):
    monkeypatch.delattr(sl.Sequential, "fit")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o555)
        with drop_root_privileges():
            assert main(["fit-image", "in/a.png", "-o", f"{directory}/a.glsl"]) == 1
    assert f"cannot write {directory}/a.glsl: Permission denied" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["-o", "--save", "--preview"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [("x" * 300 + ".png", "too long"), ("link.png", "no directory")],
    ids=["long", "link"],
)
def test_every_unwritable_output_is_rejected_before_training(
    option, name, cause, monkeypatch, capsys
):
    monkeypatch.delattr(sl.Sequential, "fit")
    Path("link.png").symlink_to("missing/a.png")
    assert main(["fit-image", "in/a.png", option, name]) == 1
    assert cause in capsys.readouterr().err


def test_a_failed_write_keeps_the_model_elsewhere(monkeypatch, capsys):
    expected = fields.fit_image(PIXELS, size="tiny", steps=20).model
    Path("out").mkdir()
    run_after_call(monkeypatch, sl.Sequential, "fit", Path("out").rmdir)
    assert main(["fit-image", "in/a.png", "-o", "out/a.glsl", *QUICK_OPTIONS]) == 1
    cause, note = capsys.readouterr().err.splitlines()
    assert "out/a.glsl" in cause
    assert note.endswith("saved as a.recovered.safetensors")
    assert_same(sl.load("a.recovered.safetensors"), expected)


def test_a_closed_pipe_loses_no_file_and_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "shaderlearn", "fit-image", "in/a.png", *QUICK_OPTIONS]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
    assert sorted(map(str, Path().iterdir())) == ["a.glsl", "a.preview.png", "in"]
