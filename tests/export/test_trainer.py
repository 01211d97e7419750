"""The exported trainer, in a mock of a GLSL TOP and its Feedback TOP, matches `model.trainer`."""

import numpy as np
import pytest

import shaderlearn as sl
from tests.support.export_hosts import TouchDesigner, run_glslang, wrap_in_host
from tests.support.helpers import assert_close, build_model, build_small_model, sample_problem
from tests.support.reference import LOG_COSH


def pack_as_top(table, rows=2):
    """Each row of the table in as many pixels as it needs."""
    table = np.reshape(table, (len(table), -1))
    return np.pad(table, ((0, 0), (0, -table.shape[1] % 4))).reshape(rows, -1, 4)


class TopNetwork:
    """The wiring in docs/export.md."""

    def __init__(self, model, x, y):
        self.source, self._texels = (
            model.export("touchdesigner-trainer"),
            model.state.network.texels,
        )
        width = self._texels * (1 + model.optimizer.moment_count) + 1
        assert f"{width} x 1 pixels" in self.source
        self._top = TouchDesigner(self.source, (width, 1), inputs=3)
        self.feedback, self.data = np.ones((1, width, 4)), [pack_as_top(x), pack_as_top(y)]

    def cook_frames(self, frames=1, **uniforms):
        uniforms = {"uReset": 0, "uSteps": 0, "uBatchSize": 0} | uniforms
        for _ in range(frames):
            self.feedback = self._top.draw([self.feedback, *self.data], **uniforms)
        return self.feedback[0, : self._texels]


def read_texels(trainer, count):
    return np.frombuffer(trainer.parameters.read(), np.float32).reshape(-1, 4)[:count]


def assert_state_matches_trainer(state, trainer):
    assert_close(state, read_texels(trainer, len(state)), 1e-4)


def test_single_neuron_trains_in_one_pixel_and_resets():
    x, y = sample_problem(10, 2, loss="binary_crossentropy")
    model = build_model([sl.Dense(1, "sigmoid")], 2, optimizer=sl.SGD(0.5))
    network, trainer = TopNetwork(model, x, y), model.trainer(x, y)
    start = read_texels(trainer, 1)
    for rate in (0.5, 0.05):
        model.optimizer = sl.SGD(rate)
        trainer.step(20)
        assert_state_matches_trainer(network.cook_frames(20, uLearningRate=rate), trainer)
    assert network.feedback[0, 0, 3] == pytest.approx(trainer.cost, abs=1e-5)

    np.testing.assert_array_equal(network.cook_frames(uReset=1), start)
    trainer.reset()
    trainer.step(3)
    assert_state_matches_trainer(network.cook_frames(3), trainer)


@pytest.mark.parametrize(
    "optimizer",
    [
        sl.SGD(0.05, momentum=0.9, nesterov=True, weight_decay=0.01),
        sl.Adagrad(0.1, lr_decay=0.01),
        sl.Adadelta(),
        sl.RMSprop(0.01, momentum=0.5, schedule=sl.ExponentialDecay(0.5, 4, staircase=True)),
        sl.AdamW(0.02, clip_norm=0.1, schedule=sl.CosineDecay(20, warmup=3)),
        sl.Adamax(0.02),
    ],
    ids=lambda optimizer: type(optimizer).__name__,
)
def test_optimizer_matches_trainer_in_shuffled_batches(optimizer):
    model, (x, y) = build_small_model(optimizer), sample_problem(10, 2)
    network, trainer = TopNetwork(model, x, y), model.trainer(x, y, 4, shuffle=True)
    trainer.step(20)
    assert_state_matches_trainer(
        network.cook_frames(4, uLearningRate=optimizer.lr, uSteps=5, uBatchSize=4), trainer
    )


@pytest.mark.parametrize("loss", ["categorical_crossentropy", "mse", LOG_COSH], ids=str)
def test_layer_types_match_trainer_and_predict(loss):
    layers = [sl.Standardize(), sl.FourierFeatures(2, 0.1), sl.Dense(3, "gelu", l1=0.01, l2=0.02)]
    model = build_model([*layers, sl.Dropout(0.25), sl.Dense(5, "softmax")], 5, loss, sl.Adam(0.02))
    x, y = sample_problem(12, 5, 5, loss)
    x = 3 * x + 7
    trainer = model.trainer(x, y)
    network = TopNetwork(model, x, y)
    trainer.step(10)
    assert_state_matches_trainer(network.cook_frames(10, uLearningRate=0.02), trainer)

    second = TouchDesigner(network.source, (12, 2), inputs=2)
    outputs = second.draw([network.feedback, pack_as_top(x)], uPredict=1).reshape(12, 8)[:, :5]
    assert_close(outputs, model.predict(x), 1e-4)
    run_glslang(
        "#version 460\n" + wrap_in_host("touchdesigner.frag", network.source, INPUT_COUNT=3), "frag"
    )


def test_export_declares_only_five_uniforms():
    source = build_small_model().export("touchdesigner-trainer")
    uniforms = [line.split()[2] for line in source.splitlines() if line.startswith("uniform")]
    assert uniforms == ["uLearningRate;", "uReset;", "uBatchSize;", "uSteps;", "uPredict;"]
