"""The mpv export, played in mpv's two renderers and in ffmpeg's libplacebo."""

import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from shaderlearn import filters
from tests.support.export_filters import (
    BT601,
    MIXED_LAYERS,
    build_filter_model,
    make_upscaler_layers,
)
from tests.support.export_players import Video, run_in_ffmpeg, run_in_mpv, run_player
from tests.support.helpers import build_model

MANUAL = Path(__file__).parents[2] / "docs/export.md"
SIZE, DOUBLE_SIZE = (50, 38), (100, 76)
PHOTO = np.random.default_rng(0).integers(256, size=(38, 50, 3), dtype=np.uint8)
LUMA = PHOTO[..., 0] / 255
CHROMA = -0.05, 0.08


@pytest.fixture(params=["gpu", "gpu-next"])
def play(request, tmp_path):
    return partial(play_model, tmp_path, f"--vo={request.param}")


def play_model(directory, option, model, frame, window_size, *more_options):
    return run_in_mpv(model.export("mpv"), frame, window_size, directory, option, *more_options)


def assert_within_two_levels(actual, expected):
    assert expected.clip(0, 1).std() > 0.05
    assert abs(actual - 255 * expected.clip(0, 1)).max() <= 2


def build_inverter(channel_count, *more_layers):
    model = sl.Sequential([sl.Conv2D(channel_count, 1), *more_layers])
    model.set_weights([-np.eye(channel_count)[None, None], np.ones(channel_count)])
    return model


@pytest.mark.parametrize(("bit_depth", "is_full_range"), [(8, False), (10, False), (8, True)])
def test_tone_filter_matches_apply_on_video(play, bit_depth, is_full_range):
    model = sl.Sequential([sl.Conv2D(1, 1, "sigmoid")])
    model.set_weights([np.full((1, 1, 1, 1), 6.0), [-2.0]])
    video = Video(LUMA, CHROMA, bit_depth, is_full_range)
    assert_within_two_levels(play(model, video, SIZE), filters.apply(model, video.decode_rgb()))


def test_luma_upscaler_runs_on_rgb_source(play):
    model = build_filter_model(make_upscaler_layers(6, "edge"), 1)
    image = PHOTO[..., :1] // 2 + np.uint8([90, 50, 20])
    assert_within_two_levels(play(model, image, DOUBLE_SIZE), filters.apply(model, image))


def test_upscaler_is_skipped_in_window_of_source_size(play):
    video = Video(LUMA, CHROMA)
    actual = play(build_inverter(1, sl.Upsample(2)), video, SIZE)
    assert_within_two_levels(actual, video.decode_rgb())


def test_only_upscalers_have_a_condition():
    for layer in sl.Pad(1, 1, 1, 1), sl.AveragePool2D(), sl.Upsample(1):
        assert "//!WHEN" not in build_inverter(1, layer).export("mpv")
    source = build_filter_model(make_upscaler_layers(6), 1).export("mpv")
    assert source.count("//!WHEN") == source.count("//!HOOK")


def test_valid_padding_keeps_luma_and_chroma_aligned(play):
    model, kernel = sl.Sequential([sl.Conv2D(1, 5, padding="valid")]), np.zeros((5, 5, 1, 1))
    kernel[2, 2] = -0.5
    model.set_weights([kernel, [0.75]])
    cropped = PHOTO[2:-2, 2:-2] / 255
    expected = cropped + 0.75 - 1.5 * cropped @ BT601[:, None]
    assert_within_two_levels(play(model, PHOTO, (46, 34)), expected)


@pytest.mark.parametrize("is_convolutional", [False, True])
def test_model_receives_straight_alpha(play, is_convolutional):
    model = build_inverter(3)
    if not is_convolutional:
        model = sl.Sequential([sl.Dense(3)])
        model.set_weights([-np.eye(3), np.ones(3)])
    image = np.dstack([PHOTO, np.broadcast_to(np.uint8([0, 64, 128, 192, 255] * 10), (38, 50))])
    expected_over_black = (1 - PHOTO / 255) * image[..., 3:] / 255
    assert_within_two_levels(play(model, image, SIZE, "--alpha=blend"), expected_over_black)


def test_transparent_pixels_do_not_darken_their_neighbours(tmp_path):
    model = sl.Sequential([sl.Conv2D(3, 3, padding="edge")])
    model.set_weights([np.tile(np.eye(3) / 9, (3, 3, 1, 1)), np.zeros(3)])
    image = np.zeros((38, 50, 4), np.uint8)
    image[10:20, 10:20] = 200, 100, 50, 255
    actual = run_in_mpv(model.export("mpv"), image, SIZE, tmp_path, "--alpha=blend")
    assert_within_two_levels(actual, image[..., :3] / 255)


@pytest.mark.parametrize("run", [run_in_mpv, run_in_ffmpeg])
def test_grade_matches_predict(run, tmp_path):
    model = build_model([sl.Dense(5, "tanh"), sl.Dense(3, "sigmoid")], 3, "mse")
    expected = model.predict(PHOTO.reshape(-1, 3) / 255).reshape(PHOTO.shape)
    assert_within_two_levels(run(model.export("mpv"), PHOTO, SIZE, tmp_path), expected)


@pytest.mark.parametrize("run", [run_in_mpv, run_in_ffmpeg])
@pytest.mark.parametrize(
    ("channel_count", "layers"),
    [(1, make_upscaler_layers(6, "edge")), (3, MIXED_LAYERS)],
    ids=["luma", "colour"],
)
def test_convolutional_model_matches_predict_at_borders(run, channel_count, layers, tmp_path):
    model, image = build_filter_model(layers, channel_count), PHOTO[1:, :, :channel_count]
    expected = model.predict(image[None] / 255)[0]
    actual = run(model.export("mpv"), image, expected.shape[1::-1], tmp_path)
    assert_within_two_levels(actual, expected)


def test_rotated_video_is_filtered_as_displayed(tmp_path):
    model, video = build_filter_model(make_upscaler_layers(4), 1), Video(LUMA)
    expected = model.predict(np.rot90(video.decode_rgb()[..., :1], -1)[None])[0]
    actual = run_in_mpv(model.export("mpv"), video, (76, 100), tmp_path, "--video-rotate=90")
    assert_within_two_levels(actual, expected)


def test_widest_accepted_layer_plays(tmp_path):
    model, image = build_filter_model([sl.Conv2D(56, 1), sl.Conv2D(1, 1)], 1), PHOTO[..., :1]
    kernel = np.linspace(0, 1 / 28, 56).reshape(1, 1, 56, 1)
    model.set_weights([np.ones((1, 1, 1, 56)), np.zeros(56), kernel, [0.0]])
    actual = run_in_mpv(model.export("mpv"), image, SIZE, tmp_path)
    assert_within_two_levels(actual, model.predict(image[None] / 255)[0])


@pytest.mark.parametrize("bit_depth", [8, 10])
def test_ffmpeg_command_in_manual_upscales_video(bit_depth, tmp_path):
    def run_ffmpeg(arguments):
        run_player(["ffmpeg", "-v", "error", *shlex.split(arguments)], tmp_path)

    video = Video(np.tile(np.linspace(0.1, 0.9, 50), (38, 1)), bit_depth=bit_depth)
    (tmp_path / "frame.y4m").write_bytes(video.encode_y4m())
    (tmp_path / "upscaler.hook").write_text(build_inverter(1, sl.Upsample(2)).export("mpv"))
    run_ffmpeg("-i frame.y4m -c:v ffv1 video.mkv")

    (arguments,) = re.findall(r"^ffmpeg (.*)", MANUAL.read_text().replace("\\\n", ""), re.MULTILINE)
    # The command's encoder is lossy, so the lossless option goes before its output file.
    run_ffmpeg(arguments.replace(" large.mkv", " -qp 0 large.mkv"))
    run_ffmpeg("-i large.mkv -pix_fmt gray large.png")
    expected = 1 - video.decode_rgb()[..., 0].repeat(2, 0).repeat(2, 1)
    assert_within_two_levels(np.asarray(Image.open(tmp_path / "large.png")), expected)
