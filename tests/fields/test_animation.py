"""Reading animations, fitting them, and playing them in every host."""

import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from shaderlearn import fields
from shaderlearn.cli import main
from shaderlearn.fields import image
from shaderlearn.io import images
from tests.support.export_hosts import Shader, launch_chromium, read_canvas, run_in_desktop_gl

FRAMES = np.zeros((4, 8, 12, 3), np.uint8)
for index, colour in enumerate([(250, 0, 0), (0, 250, 0), (0, 0, 250), (200, 200, 0)]):
    FRAMES[index, :, 3 * index : 3 * index + 3] = colour
DURATIONS = 0.1, 0.1, 1.5, 0.3
#: Times, and the frames that show then.
SCHEDULE = {0: 0, 0.09: 0, 0.1: 1, 0.2: 2, 1.69: 2, 1.7: 3, 1.99: 3, 2: 0, 600.15: 1}


def save_animation(path, frames=FRAMES, milliseconds=(100, 100, 1500, 300), **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(
        path, save_all=True, append_images=rest, duration=[*milliseconds], lossless=True, **options
    )
    return path


def identify_frame(rendered):
    errors = ((FRAMES / 255 - rendered[..., :3]) ** 2).mean(axis=(1, 2, 3))
    assert errors.min() < 0.002
    return errors.argmin()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("animation")
    arguments = (
        save_animation(directory / "a.gif"),
        "-o",
        directory / "a.glsl",
        "--save",
        directory / "a.model",
    )
    assert main(["fit-image", *map(str, arguments), "--size", "small", "--steps", "1500"]) == 0
    return directory


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_frames_and_their_durations_are_read(tmp_path, name):
    opened = Image.open(save_animation(tmp_path / name))
    opened.seek(2)
    for source in tmp_path / name, opened:
        decoded = images.read(source)
        np.testing.assert_allclose(decoded.frames, FRAMES / 255, atol=1e-6)
        assert decoded.durations == DURATIONS
    assert opened.tell() == 2


def test_what_a_browser_shows_is_what_is_read(tmp_path):
    assert images.read(
        save_animation(tmp_path / "a.gif", milliseconds=(0, 10, 20, 0))
    ).durations == (
        0.1,
        0.1,
        0.02,
        0.1,
    )
    decoded = images.read(
        save_animation(tmp_path / "a.png", milliseconds=(30, 40, 50), default_image=True)
    )
    np.testing.assert_allclose(decoded.frames, FRAMES[1:] / 255, atol=1e-6)
    assert decoded.durations == (0.03, 0.04, 0.05)

    cut_out = np.concatenate([FRAMES, 255 * np.uint8(FRAMES.any(axis=3, keepdims=True))], axis=3)
    decoded = images.read(save_animation(tmp_path / "b.gif", cut_out, disposal=2))
    np.testing.assert_allclose(decoded.frames, cut_out / 255, atol=1e-6)


@pytest.mark.parametrize("target", ["shadertoy", "touchdesigner", "godot"])
def test_desktop_hosts_play_it(directory, target):
    source = sl.load(directory / "a.model").export(target)
    for seconds in 0.1, 1.69, 2.0:
        assert (
            identify_frame(run_in_desktop_gl(target, source, (12, 8), seconds=seconds))
            == SCHEDULE[seconds]
        )


def test_browsers_play_it(directory):
    model = sl.load(directory / "a.model")
    clock = "<script>requestAnimationFrame = (draw) => { window.next = draw; }</script>"
    with launch_chromium() as browser:
        for seconds in 0, 1.75:  # the renderer's own clock starts at 0
            source = model.export("isf").replace("TIME)", f"{seconds:.2f} + 0.001 * TIME)")
            assert identify_frame(browser.draw_isf(source, (12, 8))) == (3 if seconds else 0)
        html = model.export("html").replace("<title>", clock + "<title>")
        with browser.open_page(html, (12, 8)) as page:
            page.wait_for_timeout(200)  # for the first resizing to pass
            for seconds, frame in SCHEDULE.items():
                page.evaluate(f"window.next({1000 * seconds})")
                assert identify_frame(read_canvas(page)) == frame


def test_the_bare_function_comes_with_its_timing(directory):
    model = sl.load(directory / "a.model")
    body = "uniform float t; out vec4 o; void main() { o = vec4(predict_frame(t)); }"
    shader = Shader(model.export("glsl") + body, (1, 1))
    assert {seconds: shader.draw(t=seconds)[0, 0, 0] for seconds in SCHEDULE} == SCHEDULE
    assert "predict_frame(" in model.export("hlsl")
    assert "predict_frame(" in model.export("wgsl")
    np.testing.assert_allclose(model.predict([[0.25, 0, 2]]), [[0, 0, 1]], atol=0.15)
    model.metadata["field"]["durations"] = ["1); }"]
    with pytest.raises(ValueError, match="damaged"):
        model.export("glsl")


def test_the_preview_plays_too(directory):
    preview = images.read(directory / "a.preview.png")
    assert ([*map(identify_frame, preview.frames)], preview.durations) == ([0, 1, 2, 3], DURATIONS)


def test_an_array_of_frames_shares_the_working_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(image, "WORKING_ANIMATION_PIXELS", 4 * 24)
    np.save(tmp_path / "a.npy", FRAMES)
    field = fields.fit_image(tmp_path / "a.npy", size="tiny", steps=200, fps=8)
    assert "at 6 x 4" in field.report
    assert "4 frames in 0.5 s" in field.report
    expected = images.read(FRAMES, max_pixels=lambda frames: 24).frames
    rendered = [
        run_in_desktop_gl("shadertoy", field.export("shadertoy"), (6, 4), seconds=index / 8)
        for index in range(4)
    ]
    error = np.mean((np.array(rendered)[..., :3] - expected) ** 2)
    assert field.psnr == pytest.approx(-10 * np.log10(error), abs=0.01)
