"""Grades: `fit-grade`, the `cube` export, and `apply`."""

import subprocess
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.datasets import load_sample_image

import shaderlearn as sl
from shaderlearn import filters
from shaderlearn.cli import main
from shaderlearn.export import TARGETS
from shaderlearn.filters.curves import KNOTS, Curves, build_hinge_layers
from tests.support import reference
from tests.support.helpers import assert_close, assert_trains_like_reference, build_model

LATTICE = np.indices((6, 6, 6)).reshape(3, -1).T / 5
FLOWER, CHINA = (load_sample_image(f"{name}.jpg")[::4, ::4] for name in ("flower", "china"))


def apply_warm_grade(colours):
    curved = colours ** np.array([0.8, 0.95, 1.2])
    luma = (curved @ [0.3, 0.6, 0.1])[..., None]
    return (luma + 1.25 * (curved - luma)).clip(0, 1)


def apply_local_grade(colours):
    nearness = np.exp(-((colours - [0.85, 0.45, 0.2]) ** 2).sum(axis=-1, keepdims=True) / 0.03)
    return (apply_warm_grade(colours) + nearness * [-0.1, 0.15, 0]).clip(0, 1)


def quantize(colours):
    return np.rint(255 * colours).astype(np.uint8)


def compute_psnr(one, other):
    return -10 * np.log10(np.mean((one - other) ** 2))


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(FLOWER).save("before.png")
    Image.fromarray(quantize(apply_warm_grade(FLOWER / 255))).save("after.png")


@pytest.fixture(scope="module")
def grade():
    return filters.fit_grade(FLOWER, quantize(apply_warm_grade(FLOWER / 255)))


def build_swap_model():
    """Red and blue change places."""
    model = sl.Sequential([sl.Dense(3, bias=False)])
    model.set_weights([np.eye(3)[::-1]])
    return model


def test_a_grade_extrapolates_to_colours_that_it_never_saw(grade):
    assert np.linalg.norm(FLOWER / 255 - [0, 0, 1], axis=-1).min() > 0.5
    assert_close(grade.model.predict([[0, 0, 1]]), apply_warm_grade(np.array([[0, 0, 1]])), 0.06)
    for colours in LATTICE, CHINA.reshape(-1, 3) / 255:  # the flower has no bright blue at all
        assert (
            compute_psnr(grade.model.predict(colours), apply_warm_grade(colours))
            > compute_psnr(colours, apply_warm_grade(colours)) + 4
        )
    assert abs(grade.model.predict(LATTICE) - 0.5).max() < 0.5 + 1e-6


def test_an_image_with_all_tones_gives_the_grade_of_another():
    grade = filters.fit_grade(CHINA, quantize(apply_warm_grade(CHINA / 255)))
    assert compute_psnr(grade.apply(FLOWER), apply_warm_grade(FLOWER / 255)) > 40


def test_its_metrics_match_the_reference(grade):
    after = quantize(apply_warm_grade(FLOWER / 255)) / 255
    assert grade.psnr > 50
    assert grade.psnr == pytest.approx(compute_psnr(grade.apply(FLOWER), after), abs=0.5)
    assert grade.baseline == pytest.approx(compute_psnr(FLOWER / 255, after), abs=0.5)


def test_a_change_to_some_colours_is_local():
    grade = filters.fit_grade(FLOWER, quantize(apply_local_grade(FLOWER / 255)))
    assert grade.psnr > 46
    far = LATTICE[LATTICE[:, 2] > LATTICE[:, 0] + 0.5]
    assert compute_psnr(grade.model.predict(far), apply_warm_grade(far)) > 24


def test_a_watermark_and_hidden_pixels_are_ignored():
    after = np.dstack(
        [quantize(apply_warm_grade(FLOWER / 255)), np.full(FLOWER.shape[:2], 255, np.uint8)]
    )
    after[10:14, 20:100, :3], after[:, 110:] = 255, 0
    assert (
        compute_psnr(filters.fit_grade(FLOWER, after).apply(FLOWER), apply_warm_grade(FLOWER / 255))
        > 45
    )


def test_a_grey_image_can_be_tinted():
    grey = FLOWER[..., 0]
    sepia = grey[..., None] / 255 * [1, 0.8, 0.5]
    assert compute_psnr(filters.fit_grade(grey, sepia).apply(grey), sepia) > 45


def evaluate_curves(layer, x, arrays, run):
    runs = np.clip(x[:, None], KNOTS[:-1, None], KNOTS[1:, None]) - KNOTS[:-1, None]
    holds = (x[:, None] >= KNOTS[:-1, None]) & (x[:, None] < KNOTS[1:, None])
    gradients = 1 + arrays[0]

    def backward(dy):
        weight_gradient = (runs * dy[:, None]).sum(axis=0) + 2 * layer.l2 * arrays[0]
        return dy * (holds * gradients).sum(axis=1), [weight_gradient]

    return (runs * gradients).sum(axis=1), backward


def test_curves_train_like_the_reference(plan, monkeypatch):
    monkeypatch.setitem(reference.LAYERS, Curves, (evaluate_curves, lambda _: 1))
    model = build_model([sl.Dense(3), Curves(0.01), sl.Dense(3)], 3, "mse", sl.SGD(0.5))
    assert_trains_like_reference(model, *np.random.default_rng(0).random((2, 16, 3)), 2, 8)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_hinges_are_the_curves(seed):
    rng = np.random.default_rng(seed)
    gradients, matrix, offset, x = (
        rng.normal(size=shape) for shape in [(20, 3), (3, 3), 3, (9, 3)]
    )
    layers, weights = build_hinge_layers(
        gradients, KNOTS[:, None].repeat(3, axis=1), matrix, offset
    )
    model = sl.Sequential(layers)
    model.set_weights(weights)
    heights = np.cumsum(np.vstack([np.zeros(3), gradients * np.diff(KNOTS)[:, None]]), axis=0)
    curved = np.column_stack([np.interp(x[:, k], KNOTS, heights[:, k]) for k in range(3)])
    assert_close(model.predict(x), curved @ matrix + offset, 1e-4)


def test_every_target_can_write_a_grade(grade):
    for target in set(TARGETS) - {"touchdesigner-trainer", "hlsl"}:  # hlsl is made as wgsl is
        assert len(grade.export(target)) > 10_000
    grade.model.to_onnx("look.onnx")
    assert_close(filters.apply(sl.load("look.onnx"), CHINA), grade.apply(CHINA), 1e-4)


def test_the_command_writes_a_lut_that_ffmpeg_applies_as_apply_does(capsys):
    assert main(["fit-grade", "before.png", "after.png", "--save", "look.safetensors", "-q"]) == 0
    assert "held-out" in capsys.readouterr().out
    assert Image.open("after.preview.png").size == (3 * 160 + 8, 107)
    Image.fromarray(CHINA).save("china.png")
    assert main(["apply", "look.safetensors", "china.png"]) == 0
    command = ["ffmpeg", "-v", "error", "-i", "china.png", "-vf", "lut3d=after.cube", "theirs.png"]
    subprocess.run(command, check=True, timeout=60)
    actual, expected = (
        np.asarray(Image.open(name), int) for name in ("china.look.png", "theirs.png")
    )
    assert np.quantile(abs(actual - expected), 0.99) <= 2
    assert abs(actual - CHINA).mean() > 5


def test_a_lut_has_red_change_fastest():
    title, size, *rows = build_swap_model().export("cube", "look").splitlines()
    assert (title, size, len(rows)) == ('TITLE "look"', "LUT_3D_SIZE 33", 33**3)
    assert_close(np.loadtxt([rows[1], rows[33]]), np.array([[0, 0, 1], [0, 1, 0]]) / 32)


@pytest.mark.parametrize(
    "model",
    [
        build_model([sl.Dense(3)], 2),
        build_model([sl.Dense(3, "softmax")], 3),
        build_model([sl.Dense(4)], 3),
    ],
)
def test_other_models_are_not_grades(model):
    with pytest.raises(ValueError, match="cube holds only a grade"):
        model.export("cube")
    with pytest.raises(ValueError, match="neither a grade"):
        filters.apply(model, FLOWER)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (FLOWER[1:], "before.png is 160 x 107 and other.png is 160 x 106"),
        (CHINA, "other.png is not before.png in other colours"),
        (np.zeros((107, 160, 4), np.uint8), "share 0 opaque pixels"),
    ],
)
def test_a_mismatched_pair_is_rejected_by_name(after, message, capsys):
    Image.fromarray(after).save("other.png")
    assert main(["fit-grade", "before.png", "other.png", "-q"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("other.cube").exists()


def test_the_commands_do_not_replace_their_inputs_and_untyped_names(capsys):
    build_swap_model().save("swap.safetensors")
    for name in "after.cube", "before.swap.png":
        Path(name).write_text("mine")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    fit, apply = ["fit-grade", "before.png", "after.png"], ["apply", "swap.safetensors"]
    assert main(fit) == 1
    assert main([*fit, "-o", "x.cube", "--preview", "before.png"]) == 1
    assert main([*apply, "before.png"]) == 1
    assert main([*apply, "before.png", "-o", "before.png"]) == 1
    assert capsys.readouterr().err.count("exists") == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_apply_keeps_alpha_and_the_colour_of_faint_pixels():
    pixels = np.random.default_rng(0).integers(1, 256, (9, 7, 4), np.uint8)
    filters.apply(build_swap_model(), pixels, "out.png")
    np.testing.assert_array_equal(Image.open("out.png"), pixels[..., [2, 1, 0, 3]])
    with pytest.raises(ValueError, match=r"out\.jpg cannot hold the transparency"):
        filters.apply(build_swap_model(), pixels, "out.jpg")


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_apply_keeps_16_bits(name, channels):
    pixels = np.random.default_rng(0).integers(99, 65536, (9, 7, channels), np.uint16)
    filters.apply(build_swap_model(), pixels, name)
    options = oiio.ImageSpec()
    options.attribute("oiio:UnassociatedAlpha", 1)
    written = oiio.ImageInput.open(name, options).read_image("uint16")
    np.testing.assert_array_equal(written, pixels[..., [2, 1, 0, 3][:channels]])


def test_an_animation_is_rejected_rather_than_truncated():
    with pytest.raises(ValueError, match="has 2 frames"):
        filters.apply(build_swap_model(), np.stack([FLOWER, CHINA]))


@pytest.mark.parametrize("image", [FLOWER, CHINA], ids=["flower", "china"])
@pytest.mark.parametrize(("black", "gamma"), [(0, 1 / 2.2), (0.1, 1), (0.1, 0.5)])
def test_a_grade_keeps_the_black_level_and_shadows_of_a_gamma(image, black, gamma):
    def apply_curve(colours):
        return black + (1 - black) * colours**gamma

    model = filters.fit_grade(image, quantize(apply_curve(image / 255))).model
    shadows = np.arange(32)[:, None].repeat(3, axis=1) / 255
    assert 255 * abs(model.predict(shadows) - apply_curve(shadows)).max() < 2


def test_a_grade_follows_a_curve_that_is_steep_at_white():
    def apply_curve(colours):
        return 1 - (1 - colours) ** (1 / 2.2)

    model = filters.fit_grade(CHINA, quantize(apply_curve(CHINA / 255))).model
    greys = np.arange(256)[:, None].repeat(3, axis=1) / 255
    assert 255 * abs(model.predict(greys) - apply_curve(greys)).max() < 3


@pytest.mark.parametrize("image", [FLOWER, CHINA], ids=["flower", "china"])
@pytest.mark.parametrize("lift", [0, 0.05])
def test_a_grade_keeps_the_shadows_of_a_gamma_after_desaturation(image, lift):
    def apply_grade(colours):
        desaturated = (colours + colours @ [[0.299], [0.587], [0.114]]) / 2
        return (lift + (1 - lift) * desaturated) ** (1 / 2.2)

    model = filters.fit_grade(image, quantize(apply_grade(image / 255))).model
    shadows = np.arange(32)[:, None].repeat(3, axis=1) / 255
    assert 255 * abs(model.predict(shadows) - apply_grade(shadows)).max() < 3


def build_affine_model(scale, offset):
    model = sl.Sequential([sl.Conv2D(3, 1)])
    model.set_weights([scale * np.eye(3)[None, None], np.full(3, offset)])
    return model


@pytest.mark.parametrize(("black", "white"), [(0, 255), (-1, 1)])
def test_outputs_of_another_range_are_rejected_until_it_is_given(black, white, capsys):
    build_affine_model(white - black, black).save("model")
    command = ["apply", "model", "before.png", "-o", "out.png"]
    assert main(command) == 1
    assert "--output-range" in capsys.readouterr().err
    assert not Path("out.png").exists()
    assert main([*command, "--output-range", str(black), str(white)]) == 0
    np.testing.assert_array_equal(Image.open("out.png"), FLOWER)


def test_another_range_is_detected_on_a_nearly_black_image():
    with pytest.raises(ValueError, match="from 0 to 255"):
        filters.apply(build_affine_model(255, 0), np.eye(50))


def test_inputs_are_scaled_to_the_models_range():
    ranges = {"input_range": (0, 255), "output_range": (0, 255)}
    assert_close(filters.apply(build_affine_model(-1, 255), FLOWER, **ranges), 1 - FLOWER / 255)
    with pytest.raises(ValueError, match="input_range must be two different numbers"):
        filters.apply(build_swap_model(), FLOWER, input_range=(1, 1))


@pytest.mark.parametrize("name", ["out.png", "out.webp", "out.tif", "out.tga"])
def test_apply_keeps_the_colour_stored_under_zero_alpha(name):
    pixels = np.random.default_rng(0).integers(256, size=(9, 7, 4), dtype=np.uint8)
    pixels[:5, :, 3] = 0
    Image.fromarray(pixels).save("masked.png")
    filters.apply(build_swap_model(), "masked.png", name)
    np.testing.assert_array_equal(Image.open(name), pixels[..., [2, 1, 0, 3]])
    assert_close(filters.apply(build_affine_model(1, 0), "masked.png"), pixels / 255)
