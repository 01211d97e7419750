"""`fit` and its options."""

import io
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import shaderlearn as sl
from shaderlearn.plans import dataset
from shaderlearn.training import progress
from tests.support.helpers import (
    CORNERS,
    XOR,
    assert_close,
    assert_same,
    assert_trains_like_reference,
    build_model,
    build_small_model,
    flatten_weights,
    sample_problem,
)
from tests.support.reference import Reference


def create_xor_model(seed):
    return sl.Sequential(
        [sl.Dense(2, "sigmoid"), sl.Dense(1, "sigmoid")], "mse", sl.Adam(0.1), seed=seed
    )


def make_overfitting_problem():
    x, y = sample_problem(40, 2)
    return {"X": x[:6], "y": y[:6], "validation_data": (x[6:], y[6:]), "batch_size": None}


def test_seed_determines_the_weights():
    def train(seed):
        model = create_xor_model(seed)
        model.fit(CORNERS, XOR, 5, 2)
        return model

    assert_same(train(1), train(1))
    assert flatten_weights(train(1)).tolist() != flatten_weights(train(2)).tolist()
    unseeded = train(None)
    assert_same(unseeded, train(unseeded.seed))


@pytest.mark.parametrize(
    ("layer", "std"),
    [
        (sl.Dense(300, "tanh"), (2 / 500) ** 0.5),
        (sl.Dense(300, "relu"), (2 / 200) ** 0.5),
        (sl.Dense(300, "selu"), (1 / 200) ** 0.5),
        (sl.Dense(300, "sine", init=sl.Siren(30)), 30 / 200 / 3**0.5),
        (sl.Dense(300, "relu", init="glorot"), (2 / 500) ** 0.5),
        (sl.Dense(300, init="he"), (2 / 200) ** 0.5),
        (sl.Dense(300, init="normal"), 1),
        (sl.Dense(300, init=sl.Normal(0.3)), 0.3),
    ],
)
def test_initialisers(layer, std):
    kernel = build_model([layer], 200).get_weights()[0]
    assert kernel.std() == pytest.approx(std, rel=0.02)
    assert abs(kernel.mean()) < 0.02 * std


def test_a_sine_network_starts_with_fine_detail():
    def count_extrema(init):
        model = sl.Sequential([sl.Dense(64, "sine", init=init) for _ in range(3)], seed=0)
        differences = np.diff(model.predict(np.linspace(-1, 1, 400)), axis=0)
        return (differences[1:] * differences[:-1] < 0).sum(axis=0).mean()

    assert count_extrema("auto") > 5
    assert count_extrema("glorot") < 1


def test_integer_sample_weights_equal_repeated_rows(plan):
    x, y = sample_problem(5, 2)
    counts = np.array([0, 1, 2, 3, 4])
    weighted, repeated = build_small_model(sl.SGD(0.1)), build_small_model(sl.SGD(0.1))
    one = weighted.fit(x, y, 5, None, sample_weight=counts)
    other = repeated.fit(x.repeat(counts, 0), y.repeat(counts, 0), 5, None)
    assert_close(one.loss, other.loss)
    assert_close(flatten_weights(weighted), flatten_weights(repeated))
    assert_close(
        weighted.evaluate(x, y, counts), repeated.evaluate(x.repeat(counts, 0), y.repeat(counts, 0))
    )


def test_standardize_handles_zero_constant_and_offset_columns(plan):
    x, y = sample_problem(20, 4)
    x = x * [0, 0, 1e-3, 1e5] + [0, 0.1, 1.7e9, 0]
    model = build_model([sl.Standardize(), sl.Dense(1)], 4, "mse", sl.SGD(0.1))
    reference_model = Reference(model)
    reference_model.fit(x - x[0], y, 5)
    model.fit(x, y, 5, None)
    assert_close(
        model.predict(x), reference_model.predict(x - x[0]), 1e-3
    )  # float64 holds 1.7e9 to 2e-7
    assert len(model.get_weights()) == 2


def test_standardize_learns_only_at_the_first_fit():
    x, y = sample_problem(20, 4)
    model = build_model([sl.Standardize(), sl.Dense(1)], 4, "mse", sl.SGD(0.1))
    reference_model = assert_trains_like_reference(model, x, y)
    assert_close(model.fit(x + 1, y, 2, None).loss, reference_model.fit(x + 1, y, 2))


def test_dropout_rate_applies_only_in_training(plan):
    model = sl.Sequential([sl.Dropout(0.3), sl.Dense(1, init=1, bias=False)], "mse", sl.SGD(0))
    ones = np.ones(1000)
    # A unit that is dropped with probability p and otherwise scaled up has variance p / (1 - p).
    assert np.mean(model.fit(ones, ones, 20, 500).loss) == pytest.approx(0.3 / 0.7, rel=0.03)
    assert model.evaluate(ones, ones) == 0


@pytest.mark.parametrize(
    ("layer", "loss"),
    [
        (sl.Dense(3, "softmax"), "categorical_crossentropy"),
        (sl.Dense(30, "softmax"), "categorical_crossentropy"),
        (sl.Dense(2, "sigmoid"), "binary_crossentropy"),
        (sl.Dense(1), "hinge"),
    ],
)
def test_accuracy_in_the_history(plan, layer, loss):
    x, y = sample_problem(200, 2, layer.units, loss)
    model = build_model([layer], 2, loss, sl.SGD(0))
    outputs = Reference(model).predict(x)
    if layer.activation == "softmax":
        is_correct = outputs.argmax(axis=1) == y
    else:
        is_correct = (outputs > (0 if loss == "hinge" else 0.5)) == (y > 0)
    history = model.fit(x[:150], y[:150], 2, 32, validation_data=(x[150:], y[150:]))
    assert_close(history.accuracy, [is_correct[:150].mean()] * 2)
    assert_close(history.val_accuracy, [is_correct[150:].mean()] * 2)


def test_validation_is_measured_after_each_epoch():
    model, arguments, seen = build_small_model(), make_overfitting_problem(), []
    history = model.fit(
        **arguments,
        epochs=3,
        callbacks=[lambda model, _: seen.append(model.evaluate(*arguments["validation_data"]))],
    )
    assert history.val_loss == seen
    assert len(set(seen)) == 3
    assert history.accuracy == history.val_accuracy == []


def test_the_validation_split_is_shuffled_and_held_out():
    # With constant inputs, the loss is the fraction of rows whose target is 1.
    y = np.repeat([0, 1], [750, 250])
    model = sl.Sequential([sl.Dense(1)], "mse", sl.SGD(0), seed=0)
    history = model.fit(np.zeros(1000), y, 1, validation_split=0.25)
    assert history.val_loss[0] == pytest.approx(0.25, abs=0.07)
    assert 750 * history.loss[0] + 250 * history.val_loss[0] == pytest.approx(250)


def test_a_callback_can_predict_and_stop():
    x, y = sample_problem(10, 2)
    model, plain, predictions = build_small_model(), build_small_model(), []

    def record_prediction(model, history):
        predictions.append(model.predict(x))
        return len(history.loss) == 4

    assert (
        len(model.fit(x, y, 100, 4, callbacks=[record_prediction, lambda *_: "ignored"]).loss) == 4
    )
    plain.fit(x, y, 4, 4)
    assert_same(model, plain)
    assert predictions[-1].tolist() == plain.predict(x).tolist() != predictions[0].tolist()


def test_callback_can_change_the_optimizer_type():
    def switch(model, _):
        model.optimizer = sl.SGD(0.001)

    x, y = sample_problem(3000, 2)
    model, plain = build_small_model(), build_small_model()
    history = model.fit(x, y, 3, 1, callbacks=[switch])
    losses = plain.fit(x, y, 1, 1).loss
    switch(plain, None)
    assert history.loss == losses + plain.fit(x, y, 2, 1).loss
    assert_same(model, plain)


def test_divergence_within_a_single_epoch(plan):
    x, y = sample_problem(40, 2)
    model = build_model([sl.Dense(1)], 2, "mse", sl.SGD(1.3))
    with pytest.raises(sl.DivergedError, match="the loss grew"):
        model.fit(x, y, 1, 4)


def test_early_stopping_restores_the_best_weights():
    model, arguments = build_small_model(sl.Adam(0.05)), make_overfitting_problem()
    history = model.fit(**arguments, epochs=1000, patience=7)
    assert history.best_epoch == np.argmin(history.val_loss) == len(history.loss) - 8
    assert model.evaluate(*arguments["validation_data"]) == min(history.val_loss)


def test_target_loss_stops_at_the_exact_epoch():
    x, y = sample_problem(6, 2)
    model, plain = build_small_model(sl.Adam(0.01)), build_small_model(sl.Adam(0.01))
    losses = model.fit(x, y, 100_000, 4, target_loss=0.01).loss
    assert losses[-1] < 0.01 <= min(losses[:-1])
    plain.fit(x, y, len(losses), 4)
    assert_same(model, plain)


def create_restart_models(create_model, count, is_parallel):
    """One model for each of the initializations that `restarts=count` tries."""
    sample_weights = create_model().state.sample_weights
    starts = (
        sample_weights(1, count)
        if is_parallel
        else [sample_weights(1 + index)[0] for index in range(count)]
    )
    models = [create_model() for _ in range(count)]
    for model, start in zip(models[1:], starts[1:], strict=True):
        model.state.restart(start)
    return models


@pytest.mark.parametrize("units", [3, 30])
def test_restarts_keep_the_best_start(plan, units):
    def create_model():
        return build_model([sl.Dense(units, "tanh"), sl.Dense(1)], 2, "mse", sl.Adam(clip_norm=0.5))

    x, y = sample_problem(6, 2)
    singles = create_restart_models(
        create_model, 6, is_parallel=plan not in ("layered", "workgroup_tiled")
    )
    histories = [model.fit(x, y, 10, 4) for model in singles]
    losses = [model.evaluate(x, y) for model in singles]
    assert len(set(losses)) == 6
    restarted = create_model()
    assert_close(restarted.fit(x, y, 10, 4, restarts=6).loss, histories[np.argmin(losses)].loss)
    assert_close(flatten_weights(restarted), flatten_weights(singles[np.argmin(losses)]))


def test_restarts_with_patience_choose_by_the_best_validation_loss():
    def create_model():
        return build_small_model(sl.Adam(0.05))

    arguments = make_overfitting_problem() | {"epochs": 200, "patience": 5}
    bests = [
        min(model.fit(**arguments).val_loss)
        for model in create_restart_models(create_model, 5, True)
    ]
    assert_close(min(create_model().fit(**arguments, restarts=5).val_loss), min(bests))


def test_restarts_survive_a_diverging_initialization():
    x, y = sample_problem(10, 2)
    model = build_small_model(sl.SGD(0.01))
    model.set_weights([array * 1e30 for array in model.get_weights()])
    assert model.fit(x, y, 20, restarts=3).loss[-1] < 2


def test_more_restarts_than_parallel_replicas():
    assert create_xor_model(0).fit(CORNERS, XOR, 200, restarts=2500).loss[-1] < 0.002


@pytest.mark.parametrize(
    ("scale", "rate", "activation"),
    [(1e6, 0.01, "linear"), (1, 1e6, "linear"), (1e6, 1, "sigmoid")],
)
def test_divergence(plan, scale, rate, activation):
    x, y = sample_problem(20, 2, 1, "binary_crossentropy")
    model = build_model([sl.Dense(1, activation)], 2, optimizer=sl.SGD(rate))
    before = flatten_weights(model)
    with pytest.raises(sl.DivergedError, match=r"smaller learning rate.*scale"):
        model.fit(x + scale, y, 50, 5)
    assert flatten_weights(model).tolist() == before.tolist()
    model.optimizer = sl.SGD(0.1)
    assert model.fit(x, y, 50, 5).loss[-1] < 1


@pytest.mark.parametrize("reader", ["cost", "predict", "get_weights"])
def test_trainer_divergence_is_raised_at_the_next_read(reader):
    x, y = sample_problem(10, 2)
    model = build_small_model(sl.SGD(1e6))
    trainer = model.trainer(x, y)
    trainer.step(100)
    readers = {"cost": lambda: trainer.cost, "predict": lambda: model.predict(x)}
    with pytest.raises(sl.DivergedError):
        readers.get(reader, model.get_weights)()
    assert_same(model, build_small_model())


def test_a_late_divergence_keeps_the_progress_before_it():
    x, y = sample_problem(10, 2)
    model = build_small_model(sl.SGD(0.05))
    start = model.evaluate(x, y)

    def raise_learning_rate(model, history):
        if len(history.loss) == 50:
            model.optimizer = sl.SGD(1e9)

    with pytest.raises(sl.DivergedError):
        model.fit(x, y, 100, callbacks=[raise_learning_rate])
    assert model.evaluate(x, y) < 0.9 * start


def test_a_memory_mapped_array_trains_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_RESIDENT_BYTES", 4 << 20)
    monkeypatch.setattr(dataset, "WINDOW_BYTES", 2 << 20)
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float64, (500_000, 14))
    x[:] = np.random.default_rng(0).normal(3, 2, x.shape)
    y = x[:, 0] > x[:, 1]
    model = sl.Sequential([sl.Standardize(), sl.Dense(1, "sigmoid")], None, sl.Adam(0.1), seed=0)
    model.fit(x[:9000], y[:9000], 1, 4096)
    tracemalloc.start()
    try:
        history = model.fit(np.load(tmp_path / "x.npy", mmap_mode="r"), y, 1, 4096)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert history.loss[0] < 0.2
    assert np.mean((model.predict(x[-9000:])[:, 0] > 0.5) == y[-9000:]) > 0.98
    assert peak < x.nbytes / 10


@pytest.mark.parametrize(
    ("is_terminal", "verbose", "is_shown"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_the_progress_bar(monkeypatch, is_terminal, verbose, is_shown):
    stream = type("Screen", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    build_small_model().fit(*sample_problem(10, 2), 7, verbose=verbose)
    assert ("epoch 7/7" in stream.getvalue() and "loss=" in stream.getvalue()) == is_shown


def test_summary(capsys):
    layers = [
        sl.Standardize(),
        sl.FourierFeatures(4),
        sl.Dense(500, "relu"),
        sl.Dense(1, bias=False),
    ]
    sl.Sequential([sl.Dense(1)]).summary()
    assert capsys.readouterr().out.splitlines()[2].split() == ["Dense(1)", "1", "?"]
    build_model(layers, 3).summary()
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:7] == [
        "FourierFeatures(4) 8 0",
        "Dense(500, activation='relu') 500 4,500",
        "Dense(1, bias=False) 1 500",
        "total 5,000",
    ]


@pytest.mark.parametrize("epochs", [1, 30])
def test_the_loss_plot_has_both_curves(tmp_path, epochs):
    from PIL import Image

    from shaderlearn import plots

    build_small_model().fit(**make_overfitting_problem(), epochs=epochs).plot(tmp_path / "loss.png")
    with Image.open(tmp_path / "loss.png") as image:
        colours = {colour for _, colour in image.getcolors(1 << 20)}
    assert {plots.colour(0), plots.colour(1)} <= colours


def test_a_schedule_starts_when_it_is_assigned(plan, tmp_path):
    # Far from its target under mae, the bias rises by exactly the rate at every step.
    model = sl.Sequential([sl.Dense(1, init=0)], "mae", sl.SGD(1))

    def measure_bias_change(model, steps):
        before = model.get_weights()[1][0]
        model.fit([0], [1e6], steps)
        return model.get_weights()[1][0] - before

    model.build(1)
    assert measure_bias_change(model, 100) == 100
    for _ in range(2):  # the second time, the same schedule has ended
        model.optimizer = sl.SGD(1, schedule=sl.CosineDecay(100))
        first = measure_bias_change(model, 30)
        model.optimizer = sl.SGD(1, schedule=sl.CosineDecay(100))
        model.save(tmp_path / "model")
        assert_close(
            [
                first + measure_bias_change(candidate, 70)
                for candidate in (sl.load(tmp_path / "model"), model)
            ],
            [50.5] * 2,
        )
    with pytest.warns(UserWarning, match="rate was zero throughout.*schedule has ended"):
        assert measure_bias_change(model, 5) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("rate", [3.0, 1e9])
def test_patience_keeps_the_best_weights_after_divergence(rate):
    def raise_learning_rate(model, history):
        if len(history.loss) == 5:
            model.optimizer = sl.SGD(rate)

    x, y = sample_problem(40, 2)
    model, plain = (build_model([sl.Dense(1)], 2, "mse", sl.SGD(0.05)) for _ in range(2))
    history = model.fit(
        x, y, 100, None, validation_data=(x, y), patience=9, callbacks=[raise_learning_rate]
    )
    plain.fit(x, y, 5, None)
    assert history.best_epoch == 4
    assert_same(model, plain)


def test_divergence_in_the_last_step(plan):
    x = np.linspace(0, 2000, 20)
    model = build_model([sl.Dense(1)], 1, "mse", sl.SGD(0.01))
    before = flatten_weights(model)
    with pytest.raises(sl.DivergedError, match="the loss grew"):
        model.fit(x, 2 * x, 1, None)
    assert flatten_weights(model).tolist() == before.tolist()


@pytest.mark.parametrize("batch_size", [1, None])
@pytest.mark.parametrize("layers", [[sl.Dropout(0.2), sl.Dense(1)], [sl.Dense(1)]])
def test_exact_weights_for_large_targets_have_not_diverged(layers, batch_size):
    x = 1e5 * sample_problem(50, 2)[0]
    model = sl.Sequential(layers, "mse", sl.Adam(0.01), seed=0)
    model.set_weights([[[3], [1]], [1]])
    assert len(model.fit(x, x @ [3, 1], 5, batch_size).loss) == 5


def test_unmeasured_scaling_is_rejected_and_scaling_can_be_copied():
    x, y = sample_problem(50, 2)
    a, b = (build_model([sl.Standardize(), sl.Dense(1)], 2) for _ in range(2))
    a.fit(100 * x + 7, y, 3)
    b.set_weights(a.get_weights())
    assert b.scaling is None
    for use in lambda: b.predict(x), lambda: b.evaluate(x, y), lambda: b.export("glsl"):
        with pytest.raises(ValueError, match=r"measured nothing.*model\.scaling"):
            use()
    b.scaling = a.scaling
    assert_close(b.scaling, [100 * x.mean(0) + 7, 100 * x.std(0)])
    assert b.predict(x).tolist() == a.predict(x).tolist()
    b.scaling = [1, 2], [4, 8]
    assert_close(b.predict(x), (x - [1, 2]) / [4, 8] @ b.get_weights()[0] + b.get_weights()[1])
    for invalid, message in (
        (([0, 0], [1, 0]), "above 0"),
        (([0], [1]), "takes 2"),
        (([0], [1, 1]), "each"),
    ):
        with pytest.raises(ValueError, match=message):
            b.scaling = invalid


def test_standardize_does_not_amplify_rare_values():
    rare = np.arange(1000) < 2
    x = np.column_stack([rare, ~rare, 255 * rare, rare * np.arange(3, 1003), np.arange(1000)])
    model = sl.Sequential([sl.Standardize(), sl.Dense(1)])
    model.trainer(x, x[:, 0])
    assert_close(model.scaling[1], [1, 1, 255, 12.5**0.5, np.arange(1000).std()])


@pytest.mark.parametrize("huge", [1e20, 3e38])
def test_a_row_of_weight_zero_has_no_effect(plan, huge):
    x, y = sample_problem(20, 2)
    x = 100 + x / 1000
    clean, contaminated = (
        build_model([sl.Standardize(), sl.Dense(1)], 2, "mse", sl.SGD(0.1)) for _ in range(2)
    )
    clean.fit(x[1:], y[1:], 3, None)
    x[0] = y[0] = huge
    contaminated.fit(x, y, 3, None, sample_weight=np.arange(20) > 0)
    assert_close(contaminated.scaling, clean.scaling, 1e-9)
    assert_close(flatten_weights(contaminated), flatten_weights(clean))
    assert contaminated.state.columns.extent.max() < 101


@pytest.mark.parametrize("names", [["u", "v"], ["u", 2020], [2021, 2020], [0, 1], [1, 0]])
def test_frames_are_matched_by_name(names):
    x, y = (pd.DataFrame(array, columns=names) for array in sample_problem(20, 2, 2))
    model = build_model([sl.Dense(2)], 2, "mse", sl.SGD(1e-9))
    history = model.fit(x, y, 1, validation_data=(x[names[::-1]], y[names[::-1]]))
    model = pickle.loads(pickle.dumps(model))
    expected = model.evaluate(x.to_numpy(), y.to_numpy())
    assert_close(
        [*history.val_loss, model.evaluate(x[names[::-1]], y[names[::-1]])], [expected] * 2
    )
    if names != [0, 1]:
        with pytest.raises(ValueError, match="y has columns"):
            model.evaluate(x, y.set_axis(["p", "q"], axis=1))
