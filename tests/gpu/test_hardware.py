"""The layouts that a GPU gets, run on the software renderer; and drivers that fail silently."""

from contextlib import contextmanager
from unittest import mock

import moderngl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.gpu import probes
from tests.support.helpers import (
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    build_small_model,
    flatten_weights,
    force_plan,
    sample_problem,
    use_profile,
)
from tests.support.reference import Reference


def build_network(*widths, activation="tanh", **options):
    inputs, *hidden, outputs = widths
    last = sl.Dense(outputs, "softmax" if outputs > 1 else "linear")
    layers = [*(sl.Dense(units, activation) for units in hidden), last]
    return build_model(layers, inputs, **{"optimizer": sl.SGD(0.05, momentum=0.5)} | options)


@contextmanager
def collect_draws():
    draws, run = [], gpu.Replay.run
    with mock.patch.object(
        gpu.Replay, "run", lambda replay: (draws.extend(replay.commands), run(replay))
    ):
        yield draws


@pytest.mark.parametrize(
    ("widths", "batch_size", "plan", "draws"),
    [
        ((2, 1), 4, "resident", 2),
        ((2, 1), 5000, "reduced", 3),
        ((2, 10, 8, 3), 16, "fused", 2),
        ((2, 16, 16, 1), 600, "fused", 3),
        ((2, 26, 26, 1), 600, "fused", 3),
        ((2, 32, 32, 32, 3), 32, "fused", 3),
        ((32, 32, 32, 32, 32), 4096, "fused", 4),
        ((64, 64, 10), 64, "layered", 8),
        ((784, 128, 10), 128, "layered", 9),
    ],
)
def test_a_gpus_plan_follows_the_reference(as_hardware, widths, batch_size, plan, draws):
    if gpu.get_device().context.version_code < 400:  # such cards get fewer registers
        if max(widths) in (26, 32):
            plan = draws = None
        elif max(widths) == 16:
            draws += 1  # forwards and backwards take one each
    model = build_network(*widths)
    x, y = sample_problem(batch_size + 7, widths[0], widths[-1], model.loss)
    reference = assert_trains_like_reference(model, x, y, 2, batch_size, shuffle=True)
    assert_close(model.predict(x), reference.predict(x))
    assert_close(model.evaluate(x, y), reference.evaluate(x, y))

    trainer = model.trainer(x, y, batch_size, shuffle=True)
    with collect_draws() as drawn:
        trainer.step()
    assert (trainer.plan, len(drawn)) == (plan or trainer.plan, draws or len(drawn))


@settings(max_examples=8)
@given(
    st.lists(st.integers(1, 33), min_size=2, max_size=4),
    st.sampled_from(["tanh", "gelu", "softmax"]),
    st.sampled_from([1, 5, 128, 129, 300]),
    st.sampled_from([None, 0.1]),
)
def test_the_fused_plan_on_any_widths(as_hardware, widths, activation, batch_size, clip_norm):
    model = build_network(
        *widths, activation=activation, optimizer=sl.SGD(0.1, clip_norm=clip_norm)
    )
    x, y = sample_problem(batch_size + 3, widths[0], widths[-1], model.loss)
    with force_plan("fused"):
        reference = assert_trains_like_reference(model, x, y, 1, batch_size, shuffle=True)
        assert_close(model.predict(x), reference.predict(x))


@pytest.mark.parametrize("widths", [(784, 128, 10), (3, 400, 1), (5, 900)])
def test_long_sums_are_split_among_many_fragments(as_hardware, widths):
    model = build_network(*widths)
    x, y = sample_problem(128, widths[0], widths[-1], model.loss)
    with collect_draws() as drawn:
        assert_trains_like_reference(model, x, y, 1)
    assert max(draw.iteration_count for draw in drawn if draw.program.name == "layered/tiles") < 80


@pytest.mark.parametrize(
    ("first", "shape"),
    [([sl.Grid(2, 2, 3, 5)], (2,)), ([sl.Conv2D(5, 2), sl.Flatten()], (2, 5, 1))],
    ids=["grid", "images"],
)
def test_the_smaller_tiles_of_legacy_hardware(monkeypatch, first, shape):
    use_profile(monkeypatch, "old hardware")
    model = build_model(
        [*first, sl.Dense(60, "tanh"), sl.Dense(3, "softmax")], shape, None, sl.SGD(0.1)
    )
    x, y = np.random.default_rng(0).random((23, *shape)), np.arange(23) % 3
    with force_plan("layered"):
        reference = assert_trains_like_reference(model, x, y, 2, 10, shuffle=True)
        assert_close(model.predict(x), reference.predict(x))


def test_parallel_restarts_select_the_same_replica_in_any_plan(as_hardware):
    x, y = sample_problem(200, 2)
    fused_model, chunked = (build_network(2, 12, 1) for _ in range(2))
    assert fused_model.trainer(x, y, 150).plan == "fused"
    fused_model.fit(x, y, 3, 150, restarts=5)
    with force_plan("reduced"):
        chunked.fit(x, y, 3, 150, restarts=5)
    assert_close(flatten_weights(fused_model), flatten_weights(chunked))


@contextmanager
def skip_passes(is_skipped):
    """A driver that accepts some passes and draws nothing for them."""
    run = gpu.Replay.run

    def run_remaining(replay):
        others = [draw for draw in replay.commands if not is_skipped(draw.program.name)]
        run(gpu.Replay(gpu.get_device(), others))

    with mock.patch.object(gpu.Replay, "run", run_remaining):
        yield


def test_a_shader_that_the_driver_skips_is_an_error_at_the_next_read():
    x, y = sample_problem(10, 2)
    model, other_model = build_network(2, 5, 7, 1, activation="softsign"), build_small_model()
    before, other = flatten_weights(model), other_model.trainer(x, y)
    with force_plan("fused"), skip_passes(lambda name: name == "fused/rows"):
        trainer = model.trainer(x, y)
        trainer.step(3)
        other.step()
        for _ in range(2):
            with pytest.raises(sl.ContextError, match="did not run the pass 'fused/rows'"):
                trainer.cost  # noqa: B018
            assert flatten_weights(model).tolist() == before.tolist()
            trainer.step()
        # Its steps were queued when the driver failed, so they cannot be trusted either.
        with pytest.raises(sl.ContextError):
            other.cost  # noqa: B018
    assert_same(other_model, build_small_model())


@pytest.mark.parametrize("read", ["fit", "predict", "evaluate"])
def test_a_gpu_that_has_stopped_drawing_never_gives_stale_numbers(plan, read):
    x, y = sample_problem(10, 2)
    model, reference = build_small_model(), build_small_model()
    uses = {"fit": (x, y, 2), "predict": (x,), "evaluate": (x, y)}
    for each in model, reference:
        getattr(each, read)(*uses[read])
    with skip_passes(lambda name: True), pytest.raises(sl.ContextError, match="did not run"):
        getattr(model, read)(*uses[read])
    for each in model, reference:
        each.fit(x, y, 2)
    assert_same(model, reference)


def test_image_prediction_recovers_after_skipped_draws(as_hardware):
    model = sl.Sequential([sl.Conv2D(5, 3, "tanh"), sl.Conv2D(1)], seed=0).build(1)
    x = np.random.default_rng(0).random((1, 128, 129, 1))
    with skip_passes(lambda name: True), pytest.raises(sl.ContextError, match="did not run"):
        model.predict(x)
    assert_close(model.predict(x), Reference(model).predict(x))


def test_a_long_queue_is_flushed(plan, monkeypatch):
    trainer, flush = build_small_model().trainer(*sample_problem(10, 2)), mock.Mock()
    monkeypatch.setattr(gpu.get_device().functions, "flush", flush)
    trainer.step(100_000 if plan.endswith("resident") else 1000)
    assert flush.call_count >= 3


def test_a_steady_step_sets_only_its_clock(as_hardware):
    trainer = build_network(2, 10, 8, 3, optimizer="adam").trainer(
        *sample_problem(64, 2, 3, "categorical_crossentropy"), 16
    )
    real = moderngl.Uniform.write
    with mock.patch.object(moderngl.Uniform, "write", autospec=True, side_effect=real) as write:
        trainer.step(4)
        write.reset_mock()
        trainer.step(10)
    assert [
        call.args[0].name for call in write.call_args_list if "first" not in call.args[0].name
    ] == ["counters"] * 20


def test_quad_sums_are_used_only_if_they_are_correct():
    with gpu.get_device().make_current() as device:
        is_offered = device.stage == "fragment" and probes.has_fine_derivatives(device)
        assert (is_offered and probes.has_exact_quad_sums(device)) == is_offered
        coarse = np.tile(np.float32([0x0022, 2, 4, 0]), (8, 1))
        with mock.patch.object(gpu.Buffer, "read_unverified", return_value=coarse):
            assert not probes.has_exact_quad_sums(device)
