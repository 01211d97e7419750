"""The real window under Xvfb, driven by real key and mouse events."""

import ctypes
import gc
import math
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import glfw
import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from benchmarks.xvfb import open_virtual_display
from shaderlearn import cli, datasets, filters, gpu
from shaderlearn.gpu import binding
from shaderlearn.plots import PALETTE
from shaderlearn.window import comparison, loop, widgets
from tests.support.helpers import assert_close, assert_same, flatten_weights, run_python
from tests.support.window_driver import (
    TIMEOUT_SECONDS,
    capture_window,
    classify_colour,
    create_preset_setup,
    create_user_setup,
    drive_window,
    get_title,
    run_xdotool,
)

TEN_POINTS = datasets.ten_points()


@pytest.fixture(scope="module", autouse=True)
def start_display():
    with open_virtual_display():
        yield


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_neuron(**options):
    return sl.Sequential([sl.Dense(1, "sigmoid")], optimizer=sl.SGD(1.0), seed=0, **options)


def create_line_setup(rate):
    model = sl.Sequential([sl.Dense(1)], optimizer=sl.SGD(rate), seed=0)
    x = np.linspace(-2, 2, 9)
    return create_user_setup(model, x, 2 * x + 1)


def count_compiles():
    return mock.patch.object(gpu.Context, "program", autospec=True, side_effect=gpu.Context.program)


def test_keys_and_title():
    with drive_window(create_preset_setup("neuron"), paused=False) as driver:
        assert {"R", "reset", "Space", "pause", "S", "one step", "Esc"} <= set(driver.texts)
        driver.wait_until(lambda: driver.run.steps >= 3)
        assert get_title().startswith(f"shaderlearn - step {driver.run.steps} ")

        driver.press_key("space")
        steps = driver.run.steps
        driver.run_frames(5)
        assert driver.run.steps == steps
        driver.press_key("s")
        assert f"step {steps + 1} (paused)" in get_title()

        driver.press_key("r")
        driver.run_frames(5)
        assert "step 0 (paused)" in get_title()
        assert_close(flatten_weights(driver.run.model), [0.001, 0.001, 0])
        assert [reading.step for reading in driver.run.measurements] == [0]

        driver.press_key("space")
        driver.wait_until(lambda: driver.run.steps >= 8)
        driver.press_key("r")
        assert driver.run.steps < 8
        driver.wait_until(lambda: driver.run.steps >= 8)

        assert driver.window.is_open
        driver.press_key("Escape")
        assert not driver.window.is_open
    assert get_title() == ""


def test_the_field_reads_the_parameter_texture():
    with drive_window(create_preset_setup("neuron")) as driver:
        for sign in 1, -1:
            # Bypasses the host, whose copy of the weights is still 0.001.
            driver.run.trainer.parameters.write(np.float32([0, 20 * sign, -10 * sign, 0]))
            driver.run_frames(1)
            assert classify_colour(driver.get_colour_at(0.9, 0.9)) == (sign > 0)
            assert classify_colour(driver.get_colour_at(0.9, 0.1)) == (sign < 0)
            assert driver.get_colour_at(0.4, 0.47).min() > 200  # low confidence
        assert_close(flatten_weights(driver.run.model), [0.001, 0.001, 0])
        for position, label in zip(*TEN_POINTS, strict=True):
            assert driver.get_colour_at(*position).tolist() == PALETTE[label].tolist()


def test_the_pixel_metrics_and_tooltip_match_the_model():
    with drive_window(create_preset_setup("neuron"), steps=200, paused=False) as driver:
        driver.playground.scheduler.speed = math.inf
        driver.wait_until(lambda: driver.playground.is_paused)
        model = driver.run.model
        texel = np.frombuffer(driver.run.trainer.parameters.read(), np.float32)
        shown = {
            "200",
            "100.0%",
            f"{model.evaluate(*TEN_POINTS):.4f}",
            *(f"{value:.3f}" for value in texel),
        }
        assert shown <= set(driver.texts)

        driver.move_mouse(*driver.get_pixel(0.9, 0.6))
        tip = next(text for text in driver.texts if "\n" in text)
        x0, x1, percent = map(
            float, re.fullmatch(r"x0 = (.*)\nx1 = (.*)\nclass 1: (.*)%", tip).groups()
        )
        assert_close([x0, x1], [0.9, 0.6], 0.005)
        assert abs(percent / 100 - model.predict([[x0, x1]])[0, 0]) < 0.001


def test_the_mouse_adds_and_removes_points_during_training():
    with drive_window(create_preset_setup("neuron"), paused=False) as driver:
        driver.click("class1")
        driver.click_at(*driver.get_pixel(0.95, 0.1))
        x, y = driver.run.problem.train
        assert_close([*x[-1], *y[-1]], [0.95, 0.1, 1], 0.005)
        assert driver.run.trainer.dataset.row_count == 11
        driver.move_mouse(0, 0)
        assert driver.get_colour_at(0.95, 0.1).tolist() == PALETTE[1].tolist()

        driver.click_at(*driver.get_pixel(*TEN_POINTS[0][2]), button=3)
        driver.click_at(*driver.get_pixel(0.1, 0.95), button=3)  # nothing is there
        assert_close(driver.run.problem.train.x, np.delete(x, 2, axis=0))
        assert driver.run.trainer.dataset.row_count == 10

        steps = driver.run.steps
        driver.wait_until(lambda: driver.run.steps > steps)

        driver.move_mouse(*driver.get_pixel(0.1, 0.95))
        run_xdotool("mousedown", 1)
        for x_value in 0.1, 0.3, 0.5:
            driver.move_mouse(*driver.get_pixel(x_value, 0.95))
        run_xdotool("mouseup", 1)
        assert_close(driver.run.problem.train.x[10:, 0], [0.1, 0.3, 0.5], 0.005)


def test_a_click_on_a_curve_adds_its_height():
    with drive_window(create_line_setup(0.1)) as driver:
        driver.click_at(*driver.get_pixel(1.0, -2.0))
        x, y = driver.run.problem.train
        assert_close([*x[-1], *y[-1]], [1, -2], 0.02)


def test_rates_change_without_compiling_or_resetting():
    setup = create_user_setup(create_neuron(), *TEN_POINTS)
    with drive_window(setup) as driver:
        driver.click("L2 penalty", 0.5)
        driver.click("Step")
        before = flatten_weights(driver.run.model)
        with count_compiles() as compiles:
            driver.click("Learning rate", 0.3)
            driver.click("L2 penalty", 0.9)
            model = driver.run.model
            assert 0.001 < model.optimizer.lr < 0.01
            assert 0.01 < model.layers[0].l2 < 0.1
            assert (driver.run.steps, flatten_weights(model).tolist()) == (1, before.tolist())
            driver.press_key("s")
        assert not compiles.called

        errors = 1 / (1 + np.exp(-TEN_POINTS[0] @ before[:2] - before[2])) - TEN_POINTS[1]
        gradient = [
            *(errors @ TEN_POINTS[0] / 10 + 2 * model.layers[0].l2 * before[:2]),
            errors.mean(),
        ]
        assert_close(flatten_weights(model), before - model.optimizer.lr * np.array(gradient), 1e-6)
    assert_same(setup.model, model)  # the caller's model receives the rebuilt model's weights


def test_the_panel_changes_the_data_the_network_and_the_training():
    user_setup = create_user_setup(create_neuron(), *TEN_POINTS)
    with drive_window(user_setup) as driver:
        driver.click("Step")
        driver.select_option("Data set", "Blobs")
        assert get_title().endswith("Blobs")
        driver.click_at(*driver.get_pixel(0.7, -0.7))
        low_noise = driver.run.problem.train.x
        driver.click("Noise", 0.9)
        noisy = driver.run.problem.train.x
        assert noisy[:-1:2].std() > 1.5 * low_noise[:-1:2].std()
        assert noisy[-1].tolist() == low_noise[-1].tolist()  # the added point is kept

        driver.click("More")
        driver.select_option("Neurons 1", "3")
        driver.select_option("Activation", "relu")
        assert driver.run.model.layers[:-1] == (sl.Dense(2, "relu"), sl.Dense(3, "relu"))
        driver.click("Fewer")
        assert [kernel.shape for kernel in driver.run.model.get_weights()[::2]] == [(2, 2), (2, 1)]

        driver.select_option("Optimizer", "RMSprop")
        driver.select_option("Batch size", "8")
        driver.select_option("Speed", "full speed")
        assert driver.run.model.optimizer == sl.RMSprop(0.05)
        assert (driver.run.trainer.batch_size, driver.playground.scheduler.speed) == (8, math.inf)
        driver.click("Run")
        driver.wait_until(lambda: driver.run.measurements[-1].test_accuracy > 0.7)
        driver.click("Pause")

        driver.select_option("Data set", "Mine")
        assert (driver.run.model, driver.run.steps) == (user_setup.model, 1)
        driver.click("Reset")
        assert driver.run.steps == 0
        driver.click("More")
        deeper = driver.run.model
        driver.select_option("Data set", "OR")
    assert driver.playground.result is deeper
    assert len(deeper.layers) == 2


def test_esc_closes_an_open_list_and_only_then_the_window():
    with drive_window(create_preset_setup("neuron")) as driver:
        for control, option in ("Data set", "XOR"), ("Export", "godot"):
            driver.click(control)
            assert option in driver.controls
            driver.press_key("Escape")
            driver.run_frames(2)
            assert option not in driver.controls
            assert driver.window.is_open
        driver.press_key("Escape")
        assert not driver.window.is_open


def test_the_pixel_has_its_own_colour():
    with drive_window(create_preset_setup("neuron")) as driver:
        left, top, _ = map(int, driver.controls["pixel"])
        for weights, colour in ([0.2, 0.6], (51, 153, 102)), ([-3, 7], (0, 255, 102)):
            driver.run.model.set_weights([np.reshape(weights, (2, 1)), [0.4]])
            driver.run_frames(1)
            assert tuple(driver.capture_screen()[top + 40, left + 20]) == colour


def test_n_reinitializes_the_weights_and_r_restores_them():
    with drive_window(create_preset_setup("neuron")) as driver:  # has a constant initializer
        starts = [flatten_weights(driver.run.model).tolist()]
        for reinitialize in lambda: driver.press_key("n"), lambda: driver.click("New weights"):
            driver.press_key("s")
            reinitialize()
            assert driver.run.steps == 0
            assert flatten_weights(driver.run.model).tolist() not in starts
            starts.append(flatten_weights(driver.run.model).tolist())
        driver.press_key("s")
        driver.press_key("r")
        assert flatten_weights(driver.run.model).tolist() == starts[-1]


def test_features_let_one_neuron_learn_circles_and_are_saved_and_exported():
    x, y = datasets.circles(100)
    Path("shaderlearn-1.gdshader").write_text("existing")
    with drive_window(create_user_setup(create_neuron(), x, y)) as driver:
        for switch in "x*y", "x^2", "x*y":
            driver.click(switch)
        model = driver.run.model
        assert model.layers[0] == sl.InputFeatures(squares=True)
        assert {"x0", "x1^2"} <= set(driver.texts)
        driver.playground.train_steps(300)
        driver.run_frames(1)
        assert [
            classify_colour(driver.get_colour_at(value, value)) for value in (-0.9, 0.3, 0.9)
        ] == [0, 1, 0]

        driver.click("Save model")
        driver.select_option("Export", "godot")
        assert Path("shaderlearn-1.gdshader").read_text() == "existing"
        assert Path("shaderlearn-2.gdshader").read_text() == model.export("godot")
        driver.click("x^2")
        assert len(driver.run.model.layers) == 1
    assert ((sl.load("shaderlearn-1.safetensors").predict(x)[:, 0] > 0.5) == y).all()


def test_a_grid_export_writes_its_texture_and_overwrites_nothing():
    model, (x, y) = sl.Sequential([sl.Grid(2, 2, 4, 8), sl.Dense(1, "sigmoid")]), TEN_POINTS
    existing_name = list(model.build(2).export_files("glsl", stem="shaderlearn-1"))[1]
    Path(existing_name).write_text("existing")
    with drive_window(create_user_setup(model, x, y)) as driver:
        driver.press_key("n")
        driver.select_option("Export", "glsl")
    saved = {path.name: path.read_bytes() for path in Path().iterdir()}
    assert saved == {existing_name: b"existing", **model.export_files("glsl", stem="shaderlearn-2")}


def create_two_input_setup():
    """Each hidden neuron follows one input, and the output follows mostly the first neuron."""
    model = sl.Sequential([sl.Dense(2, "tanh"), sl.Dense(1, "sigmoid")], optimizer=sl.SGD(0.01))
    model.set_weights([9 * np.eye(2), np.full(2, -4.5), np.array([[8], [0.25]]), np.zeros(1)])
    corners = datasets.xor()[0]
    return create_user_setup(model, corners, corners[:, 0])


def test_hovering_a_neuron_shows_it_on_the_large_plot():
    def get_classes():
        return [
            classify_colour(driver.get_colour_at(*position))
            for position in ((0.2, 0.8), (0.8, 0.2))
        ]

    with drive_window(create_two_input_setup()) as driver:
        with count_compiles() as compiles:
            driver.move_mouse(*driver.get_neuron_centre(1, 1))
        assert get_classes() == [1, 0]
        assert not compiles.called
        driver.move_mouse(5, 5)
        assert get_classes() == [0, 1]


def test_a_residual_is_drawn_as_a_sum_and_the_panel_edits_its_layers():
    model = sl.Sequential([sl.Residual([sl.Dense(2, "tanh"), sl.Dense(2)])])
    model.set_weights([np.eye(2), np.zeros(2), np.diag([0.0, -9.0]), np.zeros(2)])
    x = datasets.moons(20)[0]
    with drive_window(create_user_setup(model, x, -x)) as driver:
        assert len(driver.window.dashboard.diagram.boxes) == 4
        for unit, expected in enumerate([1, 0]):  # x0 passes through, and x1 is outweighed
            driver.move_mouse(*driver.get_neuron_centre(3, unit))
            assert classify_colour(driver.get_colour_at(0.8, 0.8)) == expected
        driver.click("More")
        driver.click("L2 penalty", 0.5)
        (block,) = driver.run.model.layers
        assert all(layer.l2 > 0 for layer in block.layers)


def test_a_weight_is_read_typed_and_dragged():
    with drive_window(create_two_input_setup()) as driver:
        model = driver.run.model
        edge_centre = (driver.get_neuron_centre(1, 1) + driver.get_neuron_centre(2, 0)) / 2
        start = flatten_weights(model)
        driver.move_mouse(*edge_centre)
        assert "from layer 1, neuron 2 to layer 2, neuron 1: 0.25" in "".join(driver.texts)
        for text, message in ("snr", "'snr' is not a number"), ("1e30", "below 1e+06"):
            driver.click_at(*edge_centre)
            driver.type_text(text)  # S, N and R are not shortcuts here
            assert message in driver.playground.message
            assert flatten_weights(model).tolist() == start.tolist()

        driver.click_at(*edge_centre)
        driver.type_text("-40")
        assert flatten_weights(model).tolist() == [*start[:7], -40, 0]
        assert not driver.playground.message
        assert classify_colour(driver.get_colour_at(0.8, 0.8)) == 0
        # A loss thousands of times the initial one is not divergence after an edit.
        driver.press_key("s")
        assert driver.run.steps == 1

        driver.click_at(*driver.get_neuron_centre(1, 0))
        driver.click("Drag weight", 0.75)
        driver.press_key("Escape")
        assert 2 < model.get_weights()[1][0] < 3
        driver.run_frames(1)
        driver.press_key("r")
        assert flatten_weights(model).tolist() == start.tolist()


def test_resplit_and_resampled_data_stays_within_the_plot():
    def get_row_sets():
        problem = driver.run.problem
        return [set(map(tuple, subset.x.tolist())) for subset in (problem.train, problem.test)]

    with drive_window(create_preset_setup("blobs")) as driver:
        driver.click_at(*driver.get_pixel(0.7, -0.7))
        driver.press_key("s")
        before = set.union(*get_row_sets())
        driver.select_option("Test share", "90%")
        assert (list(map(len, get_row_sets())), set.union(*get_row_sets())) == ([45, 396], before)
        assert (driver.run.steps, driver.run.trainer.dataset.row_count) == (0, 45)
        driver.click("New data")
        assert list(map(len, get_row_sets())) == [45, 396]
        assert len(set.union(*get_row_sets()) & before) == 1  # the added point

        driver.click("Noise", 0.97)
        (low, high) = driver.playground.slice.bounds
        points = np.array([*set.union(*get_row_sets())])
        assert abs(points).max() > 1.5
        assert ((low < points) & (points < high)).all()


def test_colour_bar_error_and_slice_use_the_tables_units():
    rng = np.random.default_rng(0)
    towns = rng.choice(["Ayr", "Bath", "Bath", "Cork"], 90)
    (area, age) = rng.uniform(9, 99, (2, 90))
    prices = (3000 * area - 900 * age + 90_000 * (towns == "Cork") + 200_000).round()
    rows = (",".join(map(str, row)) for row in zip(towns, area, age, prices, strict=True))
    Path("homes.csv").write_text("\n".join(["town,area,age,price", *rows]))
    with drive_window(create_preset_setup("neuron")) as driver:
        driver.drop_files("homes.csv")
        driver.playground.train_steps(100)
        driver.click("Save model")
        problem, plane = driver.run.problem, driver.playground.slice
        predicted = sl.load("shaderlearn-1.safetensors").predict(problem.test.x)
        error = np.sqrt(np.mean((predicted - problem.unscale_targets(problem.test.y)) ** 2))
        assert driver.run.measurements[-1].test_error == pytest.approx(error, rel=1e-3)
        assert widgets.format_number(driver.run.measurements[-1].test_error) in driver.texts
        assert {f"{prices.min():,.0f}", f"{prices.max():,.0f}"} <= set(driver.texts)

        for town, anchor in ("Bath", [0, 1, 0]), ("Cork", [0, 0, 1]):
            driver.select_option("At", town)
            assert (
                plane.anchor[
                    [problem.input_names.index(f"town = {name}") for name in sorted({*towns})]
                ].tolist()
                == anchor
            )
            assert f"It holds town at {town}" in driver.texts
            assert any(
                text.startswith(f"{sum(towns == town)} of 90 points") for text in driver.texts
            )

        driver.click("colour bar", 0.0)
        driver.click_at(*driver.get_pixel(50, 50))
        added = driver.run.problem.added_rows
        assert problem.unscale_targets(added.y[0, 0]) == pytest.approx(prices.min(), rel=0.02)
        assert sorted(added.x[0, :3]) == [0, 0, 1]


def test_saving_overwrites_nothing():
    Path("shaderlearn-1.safetensors").write_text("existing")
    with drive_window(create_preset_setup("neuron")) as driver:
        driver.press_key("s")
        driver.click("Save model")
        assert driver.playground.message == f"Saved {Path('shaderlearn-2.safetensors').resolve()}"
        assert_same(sl.load("shaderlearn-2.safetensors"), driver.run.model)
        assert Path("shaderlearn-1.safetensors").read_text() == "existing"

        driver.click("Screenshot")
        saved = np.array(Image.open("shaderlearn-1.png"))
        # Left of the plot and above its middle are the pressed button and the message.
        assert abs(saved - driver.capture_screen())[200:, 260:].max() <= 1

        with mock.patch("os.fsync", side_effect=OSError(28, "No space left on device")):
            driver.click("Save model")
        assert "No space left" in driver.playground.message
        assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize("rate", [1.0, 1e30], ids=["diverges", "overflows"])
def test_divergence_pauses_with_a_message_and_r_recovers(rate):
    setup = create_line_setup(rate)
    with drive_window(setup, paused=False) as driver:
        driver.wait_until(lambda: driver.playground.is_paused)
        assert re.match(r"Training diverged.*learning rate.*press R", driver.playground.message)
        assert abs(flatten_weights(setup.model)).max() < 10
        warning = (driver.capture_screen() == (0xB3, 0x47, 0)).all(axis=2)
        assert warning.sum() > 5000

        driver.click("Learning rate", 0.6)
        driver.press_key("r")
        assert not (driver.capture_screen() == (0xB3, 0x47, 0)).all(axis=2).any()
        driver.press_key("space")
        driver.wait_until(lambda: driver.run.measurements[-1].train_loss < 1e-4)
    assert_close(flatten_weights(setup.model), [2, 1], 0.02)


def test_a_resized_window_renders_at_native_resolution():
    with drive_window(create_preset_setup("neuron")) as driver:
        window = glfw.get_x11_window(driver.window.handle)
        for size in (2560, 1440), (700, 900), (1280, 720):
            run_xdotool("windowsize", window, *size)
            driver.run_frames()
            screen = driver.capture_screen()
            assert screen.shape[1::-1] == size
            assert driver.get_colour_at(*TEN_POINTS[0][0]).tolist() == PALETTE[0].tolist()
            driver.click("Step")
            if size[0] == 2560:
                # Upscaled text could not go from background to foreground in one pixel.
                assert abs(np.diff(screen[:90, :400, 0], axis=1)).max() > 190
                assert driver.window.dashboard.gui.scale == 2
        assert driver.run.steps == 3


def test_mouse_position_when_screen_coordinates_are_not_pixels():
    with (
        drive_window(create_preset_setup("neuron")) as driver,
        mock.patch.object(glfw, "get_window_size", return_value=(640, 360)),
    ):
        driver.click_at(*np.divide(driver.get_pixel(0.5, 0.5), 2))
        assert_close(driver.run.problem.train.x[-1], [0.5, 0.5], 0.005)


def test_a_slice_follows_the_chosen_inputs():
    model = create_neuron()
    model.set_weights([np.array([[0], [0], [30.0]]), np.zeros(1)])
    corners = np.array([[-1, -1, -1], [1, 1, 1]])
    with drive_window(
        create_user_setup(model, corners, [0, 1], input_names=["a", "b", "c##100%s"])
    ) as driver:
        for fraction, expected in (0.9, 1), (0.1, 0):
            driver.click("At", fraction)
            assert classify_colour(driver.get_colour_at(0.5, -0.5)) == expected
        driver.select_option("Across", "c# #100%s")
        assert [classify_colour(driver.get_colour_at(x_value, 0)) for x_value in (-0.5, 0.5)] == [
            0,
            1,
        ]


def test_a_dropped_table_trains_and_its_model_predicts(capsys):
    x, labels = datasets.blobs(60)
    rows = (
        f"{['cat', 'dog'][y]},{a:.3f},{100 * b + 500:.1f}"
        for (a, b), y in zip(x, labels, strict=True)
    )
    Path("pets.csv").write_text("\n".join(["kind,ear,mass", *rows]))
    Path("image.csv").write_bytes(b"\x89PNG\xff\xfe")
    Path("odd.csv").write_text("a,b,same\n" + "".join(f"{i % 7}.5,{i % 2},x\n" for i in range(20)))
    with drive_window(create_preset_setup("neuron")) as driver:
        for files, message in {
            ("image.csv",): "not UTF-8",
            ("missing.csv",): "No such file",
            ("pets.csv", "odd.csv"): "one file at a time",
            ("odd.csv",): "Another column can be chosen",
        }.items():
            driver.drop_files(*files)
            assert message in driver.playground.message
            assert get_title().endswith("One neuron")
        assert "Target" in driver.controls

        driver.drop_files("pets.csv")
        assert get_title().endswith("pets.csv")
        assert (driver.run.problem.target_name, driver.run.problem.class_names) == ("mass", [])
        driver.select_option("Target", "kind")
        assert {"cat", "dog", "ear", "mass"} <= set(driver.texts)
        driver.press_key("space")
        driver.wait_until(lambda: driver.run.measurements[-1].train_loss < 0.05)
        driver.click("Save model")
    Path("new.csv").write_text("mass,ear\n540,0.4\n460,-0.4\n")
    assert cli.main(["predict", "shaderlearn-1.safetensors", "new.csv"]) == 0
    assert re.findall(r"\b(cat|dog),", capsys.readouterr().out.split("\n", 1)[1]) == ["cat", "dog"]


@contextmanager
def close_when_paused():
    """Presses Esc once the window has paused itself."""
    rest = loop.LiveWindow.wait_for_next_frame

    def press(window):
        if window.playground.is_paused:
            run_xdotool("key", "Escape")
        rest(window)

    with mock.patch.object(loop.LiveWindow, "wait_for_next_frame", press):
        yield


@contextmanager
def capture_comparison(callback):
    """Calls `callback(window, pixels of each box)` after each frame of a comparison window."""
    frame = comparison.Comparison.draw_frame

    def draw_and_capture(window):
        frame(window)
        if window.is_open:
            screen = capture_window(window.handle)
            boxes = {
                name: map(int, (*box.top_left, *box.bottom_right))
                for name, box in window.boxes.items()
            }
            callback(
                window, {name: screen[t + 1 : b, x + 1 : r] for name, (x, t, r, b) in boxes.items()}
            )

    run_xdotool("mousemove", 50, 50)
    with mock.patch.object(comparison.Comparison, "draw_frame", draw_and_capture):
        yield


def test_a_grade_is_shown_beside_its_target_until_esc():
    before = np.stack([*np.meshgrid(*[np.linspace(0, 1, 32)] * 2), np.full((32, 32), 0.5)], -1)
    for name, image in ("before", before), ("after", 0.1 + 0.6 * before**2):
        Image.fromarray(np.uint8(255 * image)).save(f"{name}.png")
    shown = []

    def callback(window, images):
        shown.append({name: pixels[[10, -10]].mean(axis=1) for name, pixels in images.items()})
        if window.measurements[-1][0] == 1024:
            run_xdotool("key", "Escape")

    with capture_comparison(callback):
        command = "fit-grade before.png after.png --size tiny --steps 512 --show -o look.cube"
        assert cli.main(command.split()) == 0
    assert_close(shown[-1]["Before"] / 255, [[0.5, 0, 0.5], [0.5, 1, 0.5]], 0.02)
    assert_close(shown[-1]["Target"] / 255, [[0.3, 0.1, 0.25], [0.3, 0.7, 0.25]], 0.02)
    assert abs(shown[0]["Learned"] - shown[0]["Before"]).max() < 1
    assert abs(shown[-1]["Learned"] - shown[-1]["Target"]).max() < 3
    assert Path("look.cube").exists()


def test_a_filter_pauses_and_finishes_unchanged_after_its_window_is_closed():
    image, paused_at = np.random.default_rng(0).uniform(size=(96, 96)), []
    options = {"denoise": 20, "size": "tiny", "steps": 200}

    def callback(window, _):
        if window.is_paused:
            paused_at.append(window.measurements[-1][0])
        if len(paused_at) == 3 or (not paused_at and len(window.measurements) == 1):
            run_xdotool("key", "Escape" if paused_at else "space")

    with capture_comparison(callback):
        watched = filters.fit_filter(image, **options, show=True)
    assert paused_at[0] == paused_at[-1] < 200
    assert_same(watched.model, filters.fit_filter(image, **options).model)


def test_ctrl_c_in_a_finished_comparison_returns_the_trained_filter():
    image = np.random.default_rng(0).uniform(size=(96, 96))
    options = {"denoise": 20, "size": "tiny", "steps": 20}
    with mock.patch.object(glfw, "wait_events_timeout", side_effect=KeyboardInterrupt) as wait:
        shown = filters.fit_filter(image, **options, show=True)
    assert wait.called
    assert_same(shown.model, filters.fit_filter(image, **options).model)


def test_window_and_headless_training_alternate_on_one_model():
    model, reference_model = create_neuron(), create_neuron()
    with close_when_paused():
        assert sl.show(model, *TEN_POINTS, batch_size=None, steps=30) is model
        model.fit(*TEN_POINTS, epochs=20, batch_size=None)
        sl.show(model, *TEN_POINTS, batch_size=None, steps=50, validation_data=TEN_POINTS)
    reference_model.fit(*TEN_POINTS, epochs=100, batch_size=None)
    assert_close(model.predict(TEN_POINTS[0]), reference_model.predict(TEN_POINTS[0]))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_the_callers_context_is_restored(own_context):
    model, before = create_neuron(context=own_context), binding.get_current()
    trainer = model.trainer(*TEN_POINTS)
    with close_when_paused():
        sl.show(model, *TEN_POINTS, steps=5)
    assert binding.get_current() == before
    trainer.step(2)
    assert (trainer.steps, trainer.parameters.ctx) == (7, own_context)
    assert_close(np.frombuffer(trainer.parameters.read(), np.float32)[:3], flatten_weights(model))


def count_gl_objects(context):
    gc.collect()
    gpu.get_device(context).free_garbage()
    newest = context.texture((1, 1), 4)  # some drivers never reuse a name
    newest.release()
    predicate_type = ctypes.CFUNCTYPE(ctypes.c_ubyte, ctypes.c_uint)
    return {
        object_type: sum(
            map(
                predicate_type(glfw.get_proc_address(f"glIs{object_type}")),
                range(newest.glo + 1000),
            )
        )
        for object_type in ("Texture", "Framebuffer", "Buffer", "Program", "VertexArray")
    }


def test_a_long_run_leaks_no_memory_or_gl_objects():
    def get_resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def run_rounds(rounds):
        for _ in range(rounds):
            playground.open_preset("blobs")
            playground.scheduler.speed = 3000
            playground.add_point(np.zeros(2), np.ones(1))
            driver.run_frames(10)
        return count_gl_objects(driver.run.model.state.context), get_resident_bytes()

    with drive_window(create_preset_setup("blobs"), (640, 360), paused=False) as driver:
        playground = driver.playground
        driver.move_mouse(*driver.get_pixel(0, 0))
        (objects, memory), (objects_later, memory_later) = run_rounds(10), run_rounds(30)
    assert objects_later == objects
    assert memory_later - memory < 4 << 20


@pytest.mark.parametrize("exit_method", ["Escape", "Ctrl-C"])
def test_the_command_ends_cleanly(exit_method):
    Path("t.csv").write_text("size,kind\n" + "".join(f"{i}.5,{'ab'[i > 9]}\n" for i in range(20)))
    arguments = ["neuron"] if exit_method == "Escape" else ["t.csv", "--target", "kind"]
    command = [sys.executable, "-X", "dev", "-m", "shaderlearn", "play", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not re.search(r"step [1-9]", get_title()):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            run_xdotool("key", exit_method) if exit_method == "Escape" else process.send_signal(
                signal.SIGINT
            )
            assert process.communicate(timeout=TIMEOUT_SECONDS)[1] == ""
        finally:
            process.kill()
    assert process.returncode == (0 if exit_method == "Escape" else 130)


def test_ctrl_c_leaves_the_model_trained():
    def interrupt(window):
        if window.playground.run.steps:
            signal.raise_signal(signal.SIGINT)

    model = create_neuron()
    before = model.evaluate(*TEN_POINTS)
    with (
        mock.patch.object(loop.LiveWindow, "wait_for_next_frame", interrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        sl.show(model, *TEN_POINTS)
    assert model.evaluate(*TEN_POINTS) < before
    assert get_title() == ""


def test_without_a_display_the_error_names_the_headless_options():
    hidden = {"DISPLAY", "WAYLAND_DISPLAY"}
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    result = run_python("-m", "shaderlearn", "play", env=environment)
    assert result.returncode == 1
    assert re.fullmatch(
        r"shaderlearn: There is no display.*model\.fit.*-o run\.gif.*\n", result.stderr
    )


def test_a_non_main_thread_is_rejected():
    with ThreadPoolExecutor() as pool, pytest.raises(sl.ContextError, match="main thread"):
        pool.submit(sl.show, create_neuron(), *TEN_POINTS).result()
