"""`fit-filter`: its patches, what it learns, and which images it takes."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

import shaderlearn as sl
from shaderlearn import filters, gpu
from shaderlearn.cli import main
from shaderlearn.data.examples import Examples, RowLayout
from shaderlearn.filters import sources, stills
from shaderlearn.filters.network import Design, Gains
from shaderlearn.filters.patches import Patches
from shaderlearn.filters.regions import Region, Task, sample_regions
from shaderlearn.plans import DeviceDataset
from tests.support.export_filters import UNEVEN_BORDERS, create_uneven_border_case
from tests.support.export_players import run_in_mpv
from tests.support.helpers import assert_close, patch_profile

CHINA, FLOWER = (
    np.asarray(Image.fromarray(load_sample_image(f"{name}.jpg")).resize((240, 160)))
    for name in ("china", "flower")
)
UNSEEN = FLOWER[30:126, 60:156]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compute_psnr(one, other):
    return -10 * np.log10(np.mean((one - other) ** 2))


def build_features(images, gains):
    """What the training network takes, for (images, height, width, channels)."""
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), (1, 2))
    taps = windows.reshape(*windows.shape[:4], 9).swapaxes(3, 4)
    features = gains.difference * (taps - taps[..., 4:5, :])
    features[..., 4, :] = gains.level * (taps[..., 4, :] - 0.5)
    return features.reshape(*taps.shape[:3], -1)


def resize_bicubic(band, scale):
    size = round(band.shape[1] * scale), round(band.shape[0] * scale)
    return np.asarray(Image.fromarray(np.float32(band)).resize(size, Image.Resampling.BICUBIC))


def sample_patches(region, task, channels, rows=48):
    """Patches of 20 x 20 as features and targets, and their gains."""
    layout = RowLayout(
        9 * channels, channels * task.scale**2, image_size=(18, 18), label_pixels=256
    )
    x, y = np.zeros((rows, 18, 18, layout.inputs)), np.zeros((rows, 16, 16, layout.targets))
    with gpu.get_device().make_current() as device:
        patches = Patches(device, [region], task, channels, margin=2)
        dataset = DeviceDataset(device, Examples(layout, x, y), None)
        patches.fill_dataset(dataset, np.random.default_rng(0))
        packed = dataset.get_inputs()["data"].read().reshape(rows, -1)
    features, labels = np.split(packed, [layout.weight_column], axis=1)
    features, labels = features.reshape(rows, 18, 18, -1), labels.reshape(rows, 16, 16, -1)
    assert (labels[..., 0] == 1).all()
    return features[..., : layout.inputs], labels[..., 1 : 1 + layout.targets], patches.gains


@pytest.mark.parametrize("scale", [2, 3])
def test_patches_are_the_image_in_all_eight_orientations(scale):
    large = np.random.default_rng(0).random((21 * scale, 22 * scale, 1), np.float32)
    features, targets, gains = sample_patches(
        Region(large, large, large[..., 0] < 2), Task(scale), 1
    )
    small = resize_bicubic(large[..., 0], 1 / scale)
    change, variants = large[..., 0] - resize_bicubic(small, scale), {}
    for top, left, rotations, flip in np.ndindex(2, 3, 4, 2):
        x, y = (
            np.rot90(pixels[k * top :, k * left :][: 20 * k, : 20 * k][:: 1 - 2 * flip], rotations)
            for pixels, k in ((small, 1), (change, scale))
        )
        y = y.reshape(20, scale, 20, scale)[2:-2, :, 2:-2].swapaxes(1, 2).reshape(16, 16, -1)
        variants[top, left, rotations, flip] = build_features(x[None, ..., None], gains)[0], y
    matches = [
        min(variants, key=lambda variant: abs(variants[variant][0] - patch).max())
        for patch in features
    ]
    assert_close(features, [variants[variant][0] for variant in matches])
    assert_close(targets / gains.change, [variants[variant][1] for variant in matches])
    assert (
        len({variant[:2] for variant in matches}),
        len({variant[2:] for variant in matches}),
    ) == (6, 8)


def test_noise_is_normal_and_fresh_and_the_target_undoes_it():
    flat = np.full((20, 20, 3), 0.5, np.float32)
    features, targets, gains = sample_patches(
        Region(flat, flat, flat[..., 0] > 0), Task(sigma=0.1), 3
    )
    noise = features[:, 1:-1, 1:-1, 12:15] / gains.level
    assert_close(targets / gains.change, -noise)
    assert_close([noise.mean(), noise.std(), np.mean(abs(noise) > 0.2)], [0, 0.1, 0.0455], 0.004)
    is_grey = (noise[..., 0] == noise[..., 1]).all(axis=(1, 2))
    assert 0.05 < is_grey.mean() < 0.4
    for axis in range(4):
        assert abs(np.mean(noise[~is_grey] * np.roll(noise[~is_grey], 1, axis))) < 3e-4


@pytest.mark.parametrize(("channels", "scale"), [(3, 1), (1, 4)])
def test_the_finished_model_is_the_trained_one_added_to_the_baseline(channels, scale):
    rng, design, gains = np.random.default_rng(0), Design((4,), channels, scale), Gains(2, 5, 7)
    learner = sl.Sequential(design.build_training_layers()).build(9 * channels)
    learner.set_weights([rng.normal(0, 0.3, array.shape) for array in learner.get_weights()])
    image = rng.random((1, 9, 11, channels))
    change = learner.predict(build_features(image, gains))[0] / gains.change
    change = change.reshape(5, 7, channels, scale, scale).transpose(0, 3, 1, 4, 2)
    baseline = np.dstack(
        [resize_bicubic(image[0, ..., channel], scale) for channel in range(channels)]
    )
    inner = np.s_[2 * scale : -2 * scale, 2 * scale : -2 * scale]
    build_model = design.build_model(learner.get_weights(), gains, 0).predict(image)[0]
    assert_close(
        build_model[inner], baseline[inner] + change.reshape(5 * scale, 7 * scale, channels)
    )


@pytest.fixture(scope="module")
def upscaler():
    grey_with_alpha = np.dstack([CHINA[:90, :70, 1], np.tri(90, 70, 30, np.uint8) * 255])
    return filters.fit_filter(
        [CHINA, grey_with_alpha, CHINA[:9]], upscale=2, size="tiny", steps=200
    )


def test_an_upscaler_beats_bicubic_on_an_image_that_it_never_saw(upscaler):
    small = Image.fromarray(UNSEEN).resize((48, 48))
    baseline = np.asarray(small.resize((96, 96))) / 255
    assert (
        compute_psnr(upscaler.apply(small), UNSEEN / 255)
        > compute_psnr(baseline, UNSEEN / 255) + 0.5
    )
    assert upscaler.psnr > upscaler.baseline + 0.3
    assert "image 3 is 240 x 9" in upscaler.report
    assert upscaler.preview.size == (3 * 240 + 8, 160)


def test_a_luma_model_keeps_colour_and_transparent_pixels_darken_no_edge(upscaler):
    sprite = np.zeros((12, 10, 4), np.uint8)
    sprite[3:9, 2:7] = 200, 120, 40, 255
    large = upscaler.apply(sprite)
    visible = large[large[..., 3] >= 0.5 / 255, :3]
    assert_close(visible, np.broadcast_to([200, 120, 40], visible.shape) / 255, 0.01)
    assert_close(large[0, 0, :3], [0, 0, 0], 0.01)
    assert_close(large[..., 3], resize_bicubic(sprite[..., 3] / 255, 2).clip(0, 1))
    assert upscaler.apply(sprite[..., 0]).shape == (24, 20, 1)


def test_chroma_and_alpha_lose_the_border_that_a_model_loses():
    model = sl.Sequential([sl.Conv2D(1, 5, padding="valid", bias=False)])
    model.set_weights([np.pad([[1]], 2)[..., None, None]])
    pixels = np.random.default_rng(0).integers(1, 256, (9, 12, 4), np.uint8)
    assert_close(filters.apply(model, pixels), pixels[2:-2, 2:-2] / 255)


@pytest.mark.parametrize("case", UNEVEN_BORDERS)
def test_chroma_and_alpha_follow_an_uneven_border(case):
    pixels = np.random.default_rng(0).integers(1, 256, (9, 12, 4), np.uint8)
    model, expected = create_uneven_border_case(case, pixels)
    assert_close(filters.apply(model, pixels), expected)


def test_a_sprite_is_measured_where_it_is_opaque():
    sprite = np.pad(np.dstack([UNSEEN, UNSEEN[..., 0] | 255]), [(50, 50), (50, 50), (0, 0)])
    assert 25 < filters.fit_filter(sprite, upscale=2, size="tiny", steps=1).baseline < 40


def test_apply_takes_onnx(upscaler):
    upscaler.model.to_onnx("twice.onnx")
    Image.fromarray(UNSEEN).save("small.png")
    assert main(["apply", "twice.onnx", "small.png"]) == 0
    assert abs(Image.open("small.twice.png") - 255 * upscaler.apply(UNSEEN)).max() < 0.51


def test_mpv_shows_what_apply_gives(upscaler, tmp_path):
    grey = np.ascontiguousarray(UNSEEN[:48, :64, 1:2])
    displayed = run_in_mpv(upscaler.export("mpv"), grey, (128, 96), tmp_path)
    assert abs(displayed - 255 * upscaler.apply(grey)).max() <= 2


def test_the_default_upscaler_is_small():
    assert filters.Training(CHINA, upscale=2).model().state.network.size <= 4000


def test_the_largest_filter_fits_the_smallest_textures(monkeypatch):
    patch_profile(monkeypatch, max_texture_size=1024)
    assert filters.Training(CHINA, denoise=25, size="large").trainer.dataset.is_resident


def test_a_denoiser_gains_on_colour_and_on_grey():
    denoiser = filters.fit_filter(CHINA, denoise=25, size="tiny", steps=400)
    assert 20 * np.log10(255 / 25) < denoiser.baseline < 22  # the white sky clips some noise
    for clean in UNSEEN / 255, UNSEEN[..., 1:2] / 255:
        noisy = np.random.default_rng(0).normal(clean, 25 / 255).clip(0, 1)
        assert denoiser.apply(noisy).shape == clean.shape
        assert compute_psnr(denoiser.apply(noisy), clean) > compute_psnr(noisy, clean) + 4


def blur_rightwards(image):
    """To the right only."""
    return np.uint8(ndimage.convolve1d(image / 1, [0, 0.5, 0.5], axis=1, mode="nearest").round())


def test_the_command_learns_an_edit_with_a_direction_from_directories(capsys):
    for name, image in ("one", CHINA[:, :130]), ("two", CHINA[40:, 130:]):
        for directory, file, pixels in (
            ("in", f"{name}.png", image),
            ("out", f"{name.upper()}.TIF", blur_rightwards(image)),
        ):
            Path(directory).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(Path(directory, file))
    Path("in/notes.txt").write_text("not an image")
    Path("in/._one.png").write_text("nor is this")
    command = ["fit-filter", "in", "--after", "out", "--size", "tiny", "--steps", "300", "-q"]
    assert main([*command, "--save", "edit.safetensors"]) == 0
    assert "dB on held-out parts, against" in capsys.readouterr().out
    assert "//!HOOK MAIN" in Path("edit.hook").read_text()
    Image.fromarray(UNSEEN).save("new.png")
    assert main(["apply", "edit.safetensors", "new.png", "-o", "edited.png"]) == 0
    edited, target_image = np.asarray(Image.open("edited.png")) / 255, blur_rightwards(UNSEEN) / 255
    assert compute_psnr(edited, target_image) > compute_psnr(UNSEEN / 255, target_image) + 8

    assert main([*command, "-o", "x.hook", "--preview", "in/one.png"]) == 1
    assert "it is an input" in capsys.readouterr().err


def test_a_host_rejects_before_the_training(monkeypatch, capsys):
    Image.fromarray(CHINA).save("china.png")
    monkeypatch.setattr(filters.Training, "step", lambda *_: pytest.fail("it began to train"))
    assert main(["fit-filter", "china.png", "--upscale", "2", "--to", "godot"]) == 1
    assert "mpv" in capsys.readouterr().err


def test_pairs_go_by_name_or_else_in_order():
    by_name = sources.pair_sources(["a/1.png", "a/2.png"], ["b/2.jpg", "b/1.jpg"])
    assert by_name == [("a/1.png", "b/1.jpg"), ("a/2.png", "b/2.jpg")]
    in_order = sources.pair_sources(["2.png", "1.png"], ["x.png", "y.png"])
    assert in_order == [("2.png", "x.png"), ("1.png", "y.png")]


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (["a/1.png", "a/2.png"], {"after": ["b/1.png", "b/3.png"]}, "for a/2.png, b/3.png"),
        (["1.png", "2.png"], {"after": "x.png"}, "leaves 2.png without a match"),
        (["a/1.png", "a/1.jpg"], {"after": "b/1.png"}, "these share one: a/1.png, a/1.jpg"),
        (CHINA, {"after": CHINA[1:]}, "240 x 160 and edited image 1 is 240 x 159"),
        (CHINA[:40], {"upscale": 2}, "240 x 40: this filter needs images of at least 55 x 55"),
        (np.zeros((60, 60, 4), np.uint8), {"denoise": 9}, "all transparent"),
        (".", {"upscale": 2}, "no images in"),
        ([], {"upscale": 2}, "no images were given"),
        (CHINA, {"upscale": 5}, "2, 3 or 4"),
        (CHINA, {"denoise": 0.1}, "levels of 255"),
        (CHINA, {"upscale": 2, "denoise": 9}, "one of"),
    ],
)
def test_errors_name_the_cause(images, options, message):
    with pytest.raises(ValueError, match=message):
        filters.fit_filter(images, **options)


@settings(max_examples=25)
@given(st.integers(28, 1400), st.integers(28, 700))
def test_every_pixel_is_trained_on_or_held_out_but_never_both(height, width):
    numbered = np.linspace(0, 1, height * width, dtype=np.float32).reshape(height, width)
    regions, _ = sample_regions([(numbered, None)], 24, 10**7, np.random.default_rng(0))
    parts = [region.split_holdout() for region in regions]
    values = np.concatenate([part.after.ravel() for pair in parts for part in pair])
    np.testing.assert_array_equal(np.sort(values), numbered.ravel())
    assert min(min(training_part.is_visible.shape) for training_part, _ in parts) >= 24


def test_many_images_are_sampled_uniformly_in_bounded_memory():
    images = ((np.full((30, 30), index / 100), None) for index in range(100))
    regions, _ = sample_regions(images, 24, 20 * 900, np.random.default_rng(0))
    assert len(regions) == 20
    assert np.mean([region.after[0, 0, 0] for region in regions]) == pytest.approx(0.5, abs=0.15)
    assert stills.is_grey(regions[0].after)
