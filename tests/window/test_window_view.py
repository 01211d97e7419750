"""The window's view rendered offscreen, and the logic that needs no rendering."""

import math
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import shaderlearn as sl
from shaderlearn import cli, datasets, gpu
from shaderlearn.gpu.canvas import ImageSurface
from shaderlearn.plots import PALETTE
from shaderlearn.window import atlases, metrics, record, theme
from shaderlearn.window.dashboard import Dashboard
from shaderlearn.window.playground import Playground
from shaderlearn.window.presets import PRESETS
from shaderlearn.window.scheduler import StepScheduler
from tests.support.helpers import CORNERS, XOR, assert_close, build_model, run_python
from tests.support.window_driver import (
    classify_colour,
    create_preset_setup,
    create_user_setup,
    get_plot_pixel,
)

TEN_POINTS = datasets.ten_points()


class OffscreenView:
    def __init__(self, playground, dashboard, surface):
        self.playground, self.dashboard, self._surface = playground, dashboard, surface

    def capture_frame(self, frames=1):
        for _ in range(frames):
            self.dashboard.draw(self._surface, 0.1)
        self.pixels = self._surface.read_rgb().astype(int)
        return self

    def get_colour_at(self, *position):
        return self.pixels[get_plot_pixel(self.dashboard, self.playground.slice, *position)[::-1]]


@contextmanager
def open_view(setup, steps=0, frames=2):
    with (
        gpu.get_device().make_current() as device,
        closing(Playground(setup, device.context)) as playground,
        closing(Dashboard(device, playground, is_offline=False)) as dashboard,
    ):
        playground.run.step(steps)
        playground.run.measure_metrics()
        yield OffscreenView(playground, dashboard, ImageSurface(device, (1280, 720))).capture_frame(
            frames
        )


def assert_field_shows_predictions(view):
    """Compares at random positions with a confident prediction and no data point nearby."""
    run, plane = view.playground.run, view.playground.slice
    low, high = plane.bounds
    positions = low + (high - low) * np.random.default_rng(0).uniform(0.03, 0.97, (300, 2))
    points = np.vstack([rows.x for rows in (run.problem.train, run.problem.test) if rows])[
        :, plane.axes
    ]
    is_clear = (abs(positions[:, None] - points) / (high - low)).max(axis=2).min(axis=1) > 0.025
    outputs = run.model.predict(plane.get_inputs_at(positions))
    probabilities = np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs
    chosen = is_clear & (probabilities.max(axis=1) > 0.9)
    expected = probabilities[chosen].argmax(axis=1).tolist()
    assert len(set(expected)) == probabilities.shape[1]
    assert [
        classify_colour(view.get_colour_at(*position)) for position in positions[chosen]
    ] == expected


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "sine"])
def test_each_preset_converges_within_30_seconds_and_is_drawn(name):
    with open_view(create_preset_setup(name), 30 * PRESETS[name].speed) as view:
        latest = view.playground.run.measurements[-1]
        assert np.nanmin([latest.train_accuracy, latest.test_accuracy]) > 0.97
        assert_field_shows_predictions(view)


def test_one_input_shows_the_fitted_curve():
    with open_view(create_preset_setup("sine"), 3000) as view:
        assert view.playground.run.measurements[-1].test_loss < 0.003
        for x in 0.3, 1.0, 1.6, 2.8:
            y = view.playground.run.model.predict([[x]])[0, 0]
            assert view.get_colour_at(x, y).max() < 110
            assert view.get_colour_at(x, y - 0.25).min() > 200


def test_the_diagram_shows_each_neurons_field_and_the_signs_of_weights():
    model = sl.Sequential([sl.Dense(2, "tanh"), sl.Dense(1, "sigmoid")])
    model.set_weights([9 * np.eye(2), np.full(2, -4.5), np.array([[5], [-5]]), np.zeros(1)])
    with open_view(create_user_setup(model, CORNERS, XOR)) as view:
        first, second, output = np.vstack(view.dashboard.diagram.boxes[1:])

    def get_corner_classes(left, top, right, bottom):
        rows, columns = (int(top) + 4, int(bottom) - 4), (int(left) + 4, int(right) - 4)
        return [[classify_colour(view.pixels[row, column]) for column in columns] for row in rows]

    def get_edge_colour(box):
        return view.pixels[
            int(box[1] + box[3] + output[1] + output[3]) // 4, int(box[2] + output[0]) // 2
        ]

    assert get_corner_classes(*first) == [[0, 1], [0, 1]]
    assert get_corner_classes(*second) == [[1, 1], [0, 0]]
    assert [classify_colour(get_edge_colour(box)) for box in (first, second)] == [1, 0]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_grid_of_colours_is_drawn_as_an_image(channels):
    x = np.stack(np.meshgrid(np.linspace(0, 1, 600), np.linspace(0, 1, 400)), -1).reshape(-1, 2)
    kernel, bias = np.array([[0.5, 0, 0.2, 0], [0, 0.5, 0.2, 0.3]]), np.array([0, 0.5, 0, 0.7])
    model = sl.Sequential([sl.Dense(channels)])
    model.set_weights([kernel[:, :channels], bias[:channels]])
    with open_view(
        create_user_setup(model, x, (x @ kernel + bias)[:, :channels], 512), frames=9
    ) as view:
        assert_close(view.dashboard.plot.box.width / view.dashboard.plot.box.height, 1.5, 0.03)
        for position in (0.2, 0.9), (0.8, 0.3):
            r, g, b, a = position @ kernel + bias
            colour = [[r] * 3, [r + 1 - g] * 3, [r, g, b], np.add([r, g, b], 1 - a)][channels - 1]
            assert abs(view.get_colour_at(*position) - 255 * np.clip(colour, 0, 1)).max() < 2


def test_a_signed_distance_is_sliced_with_the_points_near_the_slice():
    x = np.random.default_rng(0).uniform(-1, 1, (100_000, 3))
    model = sl.Sequential([sl.Dense(1)])
    model.set_weights([np.array([[1.0], [0], [1]]), np.zeros(1)])
    with open_view(create_user_setup(model, x, x[:, 0] + x[:, 2], 512)) as view:
        plane = view.playground.slice
        assert [classify_colour(view.get_colour_at(x_value, 1.12)) for x_value in (-0.4, 0.4)] == [
            0,
            1,
        ]
        plane.anchor[2] = 0.8
        assert classify_colour(view.capture_frame().get_colour_at(-0.4, 1.12)) == 1
        view.playground.add_point(np.zeros(3), np.zeros(1))
        problem = view.playground.run.problem
        *near, added = plane.select_nearest_rows(problem.train, problem.added_count)
        assert (len(near), added) == (600, 100_000)
        assert abs(x[near, 2] - 0.8).max() < 0.1


def test_a_network_too_wide_for_a_gpus_registers_is_drawn_from_predictions(as_hardware):
    model = sl.Sequential([sl.Dense(120), sl.Dense(1, "sigmoid")])
    model.set_weights([np.ones((2, 120)), np.full(120, -1), np.full((120, 1), 0.2), np.zeros(1)])
    with open_view(create_user_setup(model, CORNERS, XOR)) as view:
        assert atlases.create_live_function(model.state) is None
        assert_field_shows_predictions(view)


@pytest.mark.parametrize("inputs", [6, 300], ids=["in one fragment", "too wide for that"])
def test_a_wide_table_opens_on_its_most_correlated_inputs(inputs):
    x = np.random.default_rng(0).normal(500, 20, (120, inputs))
    kernel = np.zeros((inputs, 3))
    kernel[[4, 2], [1, 2]] = 20
    model = sl.Sequential([sl.Standardize(), sl.Dense(3, "softmax")])
    model.set_weights([kernel, np.zeros(3)])
    with open_view(create_user_setup(model, x, ((x - 500) @ kernel).argmax(axis=1))) as view:
        assert (atlases.create_live_function(model.state) is None) == (inputs == 300)
        assert set(view.playground.slice.axes) == {2, 4}
        assert_field_shows_predictions(view)


@pytest.mark.parametrize(
    ("layers", "loss", "y", "plot_type", "label"),
    [
        ([sl.Dense(1, "sigmoid")], "mse", XOR > 0, "classes", [1]),
        ([sl.Dense(1)], "hinge", 2 * XOR - 1, "classes", [1]),
        ([sl.Dense(2, "leaky_relu")], "euclidean", np.eye(2)[XOR], "classes", [0, 1]),
        ([sl.Dense(11, "softmax")], None, [0, 1, 5, 10], "classes", [1]),
        ([sl.Grid(2, 2, 2, 4), sl.Dense(1, "sigmoid")], "mse", XOR > 0, "classes", [1]),
        ([sl.Dense(6)], "mae", np.arange(24).reshape(4, 6), "values", None),
        (
            [sl.FourierFeatures(2), sl.Dropout(0.1), *[sl.Dense(1, "relu")] * 9, sl.Dense(1)],
            "mse",
            [3, 3, 3, 3],
            "values",
            None,
        ),
    ],
)
def test_any_model_is_drawn(layers, loss, y, plot_type, label):
    model = build_model(layers, 2, loss)
    with open_view(create_user_setup(model, CORNERS, y), steps=2) as view:
        run = view.playground.run
        assert run.style.type == plot_type
        assert_close(run.measurements[-1].train_loss, model.evaluate(CORNERS, y))
        assert view.get_colour_at(0.3, 0.5).min() < 255
        if label:
            assert run.style.encode_label(1, run.problem.train.y.shape[1]).tolist() == label
            predicted, expected = map(
                run.style.get_classes, (model.predict(CORNERS), run.problem.train.y)
            )
            assert run.measurements[-1].train_accuracy == (predicted == expected).mean()


def test_the_region_of_a_class_beyond_the_first_64_is_not_given_to_another():
    kernel, bias = np.zeros((2, 70)), np.zeros(70)
    kernel[0, 69], bias[[1, 69]] = 20, (9, -1)
    model = sl.Sequential([sl.Dense(70, "softmax")])
    model.set_weights([kernel, bias])
    assert model.predict([[0.2, 0.5], [0.8, 0.5]]).argmax(axis=1).tolist() == [1, 69]
    with open_view(create_user_setup(model, CORNERS, [1, 1, 69, 69])) as view:
        assert classify_colour(view.get_colour_at(0.2, 0.5)) == 1
        assert view.get_colour_at(0.8, 0.5).min() == 255


def test_points_keep_their_colours_after_a_grid_has_scattered_its_gradient():
    model = build_model([sl.Grid(1, 1, 4, 4), sl.Dense(1, "sigmoid")], 2)
    with open_view(create_user_setup(model, *TEN_POINTS), steps=2) as view:
        assert view.get_colour_at(*TEN_POINTS[0][0]).tolist() == PALETTE[0].tolist()


def test_the_last_point_stays_and_the_callers_arrays_are_untouched():
    x, y = CORNERS.copy(), XOR.copy()
    with open_view(
        create_user_setup(build_model([sl.Dense(1, "sigmoid")], 2), x, y, validation_data=(x, y))
    ) as view:
        for is_test in 4 * [False, True]:
            view.playground.remove_point(is_test, 0)
        problem = view.capture_frame().playground.run.problem
        assert (len(problem.train.x), problem.test) == (1, None)
        assert "last training point" in view.playground.message
    assert (x.tolist(), y.tolist()) == (CORNERS.tolist(), XOR.tolist())


def test_the_measurement_history_is_bounded_and_evenly_spaced():
    with open_view(create_preset_setup("neuron")) as view:
        run = view.playground.run
        for _ in range(1500):
            run.step(3)
            run.measure_metrics()
    steps = [reading.step for reading in run.measurements]
    assert (steps[0], steps[-1]) == (0, 4500)
    assert 150 < len(steps) <= 400
    assert np.diff(steps).max() < 45


def test_both_loss_curves_fall_across_their_chart():
    with open_view(create_preset_setup("blobs")) as view:
        run = view.playground.run
        for _ in range(20):
            run.step(15)
            run.measure_metrics()
        chart = view.capture_frame().pixels[100:250, 910:1258]
        assert_close(run.measurements[-1].test_loss, run.model.evaluate(*run.problem.test))
    for colour in theme.FOREGROUND, theme.get_class_colour(5):
        rows, columns = np.nonzero(abs(chart - 255 * np.array(colour[:3])).max(axis=2) < 40)
        assert np.ptp(columns) > 150
        assert np.corrcoef(rows, columns)[0, 1] > 0.9


@given(st.lists(st.floats(0, 2.0**100, width=32), min_size=1))
def test_the_loss_axis_contains_every_loss_and_at_least_three_ticks(losses):
    low, high = metrics.compute_log_range(np.array(losses))
    assert all(low <= loss <= high for loss in losses if loss)
    assert 3 <= len(metrics.compute_log_ticks(low, high)) <= 7


def test_a_slice_fixes_co_occurring_categories_and_fades_other_points():
    rng = np.random.default_rng(0)
    levels = rng.choice(3, 60, p=[0.4, 0.3, 0.3])
    x = np.column_stack([rng.normal(size=(60, 2)), np.eye(3)[levels], np.where(levels, 7, 4)])
    with open_view(
        create_user_setup(build_model([sl.Dense(1, "sigmoid")], 6), x, x[:, 0] > 0)
    ) as view:
        plane = view.playground.slice
        assert [category.inputs for category in plane.categories] == [[2, 3, 4], [5]]
        is_near = (x[:, 2:] == plane.anchor[2:]).all(axis=1)
        assert is_near.sum() == np.bincount(levels).max()
        is_solid = [view.get_colour_at(*row[plane.axes]).tolist() in PALETTE.tolist() for row in x]
        assert np.array(is_solid)[is_near].all()
        assert np.array(is_solid)[~is_near].mean() < 0.1  # a few are covered by near points


def test_the_error_is_the_root_mean_square_under_any_loss():
    model, (x, y) = (
        build_model([sl.Dense(2)], 2, "mae"),
        np.random.default_rng(0).normal(size=(2, 9, 2)),
    )
    with open_view(create_user_setup(model, x, y, target_scaling=(5.0, 100.0))) as view:
        error = view.playground.run.measurements[-1].train_error
    assert_close(error, 100 * np.sqrt(np.mean((model.predict(x) - y) ** 2)))


def simulate_frames(speed, draw_seconds, step, frames=200):
    """Returns frames and steps per second for the given draw and step durations."""
    scheduler, elapsed, log = StepScheduler(speed), draw_seconds, []
    for _ in range(frames):
        if steps := scheduler.schedule_steps(elapsed, draw_seconds):
            scheduler.record_steps(steps, steps * step)
        elapsed = draw_seconds + steps * step
        scheduler.record_frame(steps, elapsed)
        log.append((1, steps, elapsed))
    frames, steps, seconds = np.sum(log[20:], axis=0)
    assert scheduler.steps_per_second == pytest.approx(steps / seconds, rel=0.15)
    return frames / seconds, steps / seconds


def test_the_scheduler_maintains_speed_and_full_speed_fills_the_budget():
    assert simulate_frames(10, 0.016, 1e-5)[1] == pytest.approx(10, rel=0.05)
    assert simulate_frames(1000, 0.016, 1e-5)[1] == pytest.approx(1000, rel=0.01)
    frames, steps = simulate_frames(math.inf, 0.005, 1e-5)
    assert frames > 30
    assert steps * 1e-5 > 0.8
    # A slow model spends most time training.
    assert simulate_frames(math.inf, 0.05, 0.02)[1] * 0.02 > 0.6


def test_a_run_is_saved_as_a_gif_or_a_png(tmp_path):
    model, reference_model = (
        build_model([sl.Dense(1, "sigmoid")], 2, None, sl.SGD(1.0)) for _ in range(2)
    )
    record(model, *TEN_POINTS, tmp_path / "run.gif", steps=200, frames=6, size=(640, 360))
    reference_model.fit(*TEN_POINTS, epochs=200, batch_size=None)
    assert_close(model.predict(TEN_POINTS[0]), reference_model.predict(TEN_POINTS[0]))
    with Image.open(tmp_path / "run.gif") as gif:
        assert (gif.size, gif.n_frames) == ((640, 360), 6)
        gif.seek(5)
        assert [classify_colour(gif.convert("RGB").getpixel((170, y))) for y in (50, 295)] == [1, 0]

    command = ["play", "neuron", "-o", str(tmp_path / "end.png"), "--steps", "200"]
    assert cli.main(command) == 0
    saved = (tmp_path / "end.png").read_bytes()
    with Image.open(tmp_path / "end.png") as end:
        assert [classify_colour(end.getpixel((340, y))) for y in (100, 590)] == [1, 0]
    assert cli.main([*command, "--size", "640", "360"]) == 1
    assert (tmp_path / "end.png").read_bytes() == saved
    assert cli.main([*command, "--size", "640", "360", "--overwrite"]) == 0
    assert (tmp_path / "end.png").read_bytes() != saved


def test_a_recording_that_diverges_raises_and_writes_nothing(tmp_path):
    model = build_model([sl.Dense(1)], 2, "mse", sl.SGD(1e6))
    with pytest.raises(sl.DivergedError):
        record(model, *TEN_POINTS, tmp_path / "run.png")
    assert np.isfinite(model.predict(TEN_POINTS[0])).all()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "neuron"}, "model must be"),
        (
            {"model": sl.Sequential([sl.Conv2D(1, 3)]), "X": np.ones((10, 4, 4, 1))},
            "takes images",
        ),
        ({"y": [0, 1]}, "X has 10 rows, but y has 2"),
        ({"X": np.full((10, 2), np.nan)}, "X, row 0, column 0 is NaN"),
        ({"validation_data": ([[1, 2, 3]], [0])}, "validation_data X has 3 columns"),
        ({"validation_data": (*TEN_POINTS, np.ones(10))}, "no sample weights"),
        ({"batch_size": 0}, "batch_size"),
        ({"steps": -1}, "steps"),
        ({"speed": 0}, "speed"),
        ({"size": (10, 10)}, "size"),
        ({"size": (10**6, 720)}, "size"),
        ({"input_names": ["a"]}, "1 names for 2 inputs"),
        ({"class_names": ["a", "b", "c"]}, "3 names for 2 classes"),
    ],
)
def test_invalid_arguments_are_rejected_before_a_window_opens(options, message):
    arguments = {
        "model": sl.Sequential([sl.Dense(1, "sigmoid")]),
        "X": TEN_POINTS[0],
        "y": TEN_POINTS[1],
    }
    with pytest.raises((ValueError, TypeError), match=message):
        sl.show(**arguments | options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spiral"], "not a file, nor one of neuron, or, xor"),
        (["xor", "--target", "y"], "not a file, which --target needs"),
        (["xor", "-o", "run.txt"], "image format"),
        (["xor", "-o", "run.gif", "--frames", "0"], "frames must be at least 1"),
    ],
)
def test_the_command_names_an_invalid_argument(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["play", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_importing_loads_no_window_library():
    check = "import sys, shaderlearn; print({'glfw', 'slimgui', 'PIL'} & set(sys.modules))"
    assert run_python("-c", check).stdout == "set()\n"
