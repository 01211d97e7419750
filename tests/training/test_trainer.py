"""The per-frame loop: the parameter pixel, reset, and streams of data."""

import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.plans import dataset
from tests.support.helpers import (
    assert_close,
    assert_same,
    build_model,
    build_small_model,
    count_compiles,
    flatten_weights,
    forbid_readback,
    force_plan,
    patch_profile,
    sample_problem,
)
from tests.support.reference import Reference


def build_neuron():
    layer = sl.Dense(1, "sigmoid", init=0.001)
    return sl.Sequential([layer], "binary_crossentropy", sl.SGD(0.5))


def read_pixel(trainer):
    assert trainer.parameters.size == (1, 1)
    return np.frombuffer(trainer.parameters.read(), np.float32)


def sample_points(rows):
    x = np.random.default_rng(0).random((rows, 2))
    return x, x[:, 1] > 0.5


def assert_pixel_follows_reference(x, y, steps):
    model = build_neuron()
    trainer = model.trainer(x, y)
    reference = Reference(model)
    for _ in range(steps):
        cost = reference.step(x, y)
        trainer.step()
        assert_close(read_pixel(trainer), [*flatten_weights(reference), cost], 2e-6)
        assert trainer.cost == read_pixel(trainer)[3]
    return trainer


def test_the_pixel_is_weights_bias_and_cost(plan):
    trainer = assert_pixel_follows_reference(*sample_points(10), steps=20)
    trainer.reset()
    assert read_pixel(trainer).tolist() == np.float32([0.001, 0.001, 0, 0]).tolist()
    assert trainer.steps == 0


def test_the_pixel_on_a_million_rows(without_workgroups):
    assert assert_pixel_follows_reference(*sample_points(1_000_000), steps=3).plan == "reduced"


def test_the_pixel_ping_pongs():
    trainer = build_neuron().trainer(*sample_points(10))
    names = []
    for _ in range(3):
        names.append(trainer.parameters.glo)
        trainer.step()
    assert names[0] == names[2] != names[1]


def test_steps_read_nothing_back(plan):
    trainer = build_small_model(sl.Adam(clip_norm=1)).trainer(
        *sample_problem(50, 2), 8, shuffle=True
    )
    with forbid_readback():
        trainer.step(100)
    assert trainer.steps == 100


def test_reset_repeats_the_run(plan):
    model = build_small_model()
    start, trainer = flatten_weights(model), model.trainer(*sample_problem(10, 2), 4, shuffle=True)
    trainer.step(7)
    first = flatten_weights(model)
    trainer.reset()
    assert flatten_weights(model).tolist() == start.tolist()
    trainer.step(7)
    assert flatten_weights(model).tolist() == first.tolist()


def test_trainers_and_fits_share_one_model():
    x, y = sample_problem(10, 2)
    model = build_small_model()
    reference, trainer = Reference(model), model.trainer(x, y)
    trainer.step(2)
    model.fit(x, y, 3, None)
    model.trainer(x, y).step(4)
    trainer.step()
    reference.fit(x, y, 10)
    assert_close(flatten_weights(model), flatten_weights(reference))


def test_streams_keep_the_optimizer_and_the_shaders(plan):
    x, y = sample_problem(60, 2)
    model = build_small_model(sl.Adam(0.02))
    reference, trainer = Reference(model), model.trainer(x[:1], y[:1])
    trainer.add_data(x[1:2], y[1:2])
    trainer.step()
    reference.step(x[:2], y[:2])
    with count_compiles() as compiles:
        for rows in slice(2, 5), slice(5, 6), slice(6, 20):
            trainer.set_data(x[rows], y[rows])
            trainer.step()
            reference.step(x[rows], y[rows])
        for end in range(25, 61, 5):
            trainer.add_data(x[end - 5 : end], y[end - 5 : end])
            trainer.step()
            reference.step(x[6:end], y[6:end])
    assert compiles.call_count == 0
    assert_close(flatten_weights(model), flatten_weights(reference))


def test_a_shuffled_stream_may_outgrow_its_batch():
    x, y = sample_problem(30, 2)
    streamed, fitted = build_small_model(), build_small_model()
    trainer = streamed.trainer(x[:5], y[:5], 8, shuffle=True)
    trainer.step(2)
    trainer.add_data(x[5:], y[5:])
    trainer.step(4)
    fitted.fit(x[:5], y[:5], 2, 8)
    fitted.fit(x, y, 1, 8)
    assert_same(streamed, fitted)


def test_a_growing_dataset_changes_plan():
    x, y = sample_problem(70_000, 2)
    model = build_small_model(sl.SGD(0.1))
    reference, trainer = Reference(model), model.trainer(x[:4], y[:4])
    trainer.add_data(x[4:], y[4:])
    trainer.step()
    assert_close(trainer.cost, reference.step(x, y))


def test_bad_data_leaves_the_stream_as_it_was():
    x, y = sample_problem(6, 2)
    model = build_small_model()
    trainer = model.trainer(x, y)
    for change in trainer.set_data, trainer.add_data:
        with pytest.raises(ValueError, match="row 0, column 1 is NaN"):
            change([[0, np.nan]], [0])
    expected = Reference(model).step(x, y)
    trainer.step()
    assert_close(trainer.cost, expected)


def test_other_rates_and_a_second_model_compile_nothing(plan):
    def build_adam_model(rate):
        layers = [sl.Dense(3, "tanh", l2=rate), sl.Dropout(rate), sl.Dense(1)]
        return build_model(layers, 2, optimizer=sl.Adam(rate))

    x, y = sample_problem(10, 2)
    model = build_adam_model(0.01)
    reference, trainer = Reference(model), model.trainer(x, y)
    trainer.step(3)
    reference.fit(x, y, 3)
    with count_compiles() as compiles:
        model.optimizer = reference.optimizer = sl.Adam(0.05, betas=(0.8, 0.9))
        trainer.step(3)
        build_adam_model(0.2).trainer(*sample_problem(13, 2)).step()
    reference.fit(x, y, 3)
    assert compiles.call_count == 0
    assert_close(flatten_weights(model), flatten_weights(reference))


def test_another_optimizer_type_resets_the_state():
    x, y = sample_problem(10, 2)
    model = build_small_model(sl.SGD(0.1))
    trainer = model.trainer(x, y)
    trainer.step(5)
    model.optimizer = sl.Adam(0.01)
    reference = Reference(model)
    trainer.step(3)
    reference.fit(x, y, 3)
    assert_close(flatten_weights(model), flatten_weights(reference))


@pytest.mark.parametrize("shuffle", [False, True])
def test_two_trainers_on_one_model_each_go_through_their_own_rows(plan, shuffle):
    # With no input and a rate of 0, a batch's cost is the mean of its targets.
    model = sl.Sequential([sl.Dense(1, init=0)], "mae", sl.SGD(0))
    targets = [2.0 ** np.arange(20), 1e3 * np.arange(100) ** 2]
    trainers = [model.trainer(0 * y, y, 10, shuffle) for y in targets]
    costs = [[(trainer.step(), trainer.cost)[1] for trainer in trainers] for _ in range(10)]
    assert_close(np.mean(costs, axis=0), [y.mean() for y in targets])


def test_arrays_within_the_stated_bound_are_copied(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_RESIDENT_BYTES", 4 * 4 * 1000)
    monkeypatch.setattr(dataset, "WINDOW_BYTES", 1600)
    # The second size cannot hold all the rows.
    for size in gpu.get_device().profile.max_texture_size, 32:
        patch_profile(monkeypatch, max_texture_size=size)
        x, y = sample_problem(1000, 3)
        model = build_model([sl.Dense(1)], 3, optimizer=sl.SGD(0))
        expected = Reference(model).evaluate(x, y)
        with force_plan("reduced"):
            trainer = model.trainer(x, y)
        x[:], y[:] = 9, 9
        trainer.step()
        assert_close(trainer.cost, expected)
