"""Ctrl-C at any line leaves the model consistent, and every later result correct."""

import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn.gpu import binding
from tests.support.helpers import build_small_model, flatten_weights, sample_problem
from tests.support.interrupts import run_interrupted

X, Y = sample_problem(12, 2)


def train_weights(steps, rate=0.01):
    model = build_small_model(sl.Adam(rate))
    model.trainer(X, Y, 5, shuffle=True).step(steps)
    return flatten_weights(model).tolist()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupted_trainer_resumes_exactly(plan):
    expected, other = train_weights(9), train_weights(2, rate=0.3)

    def start_training():
        model = build_small_model(sl.Adam(0.01))
        trainer = model.trainer(X, Y, 5, shuffle=True)
        return model, trainer, lambda: (trainer.step(4), trainer.cost, model.predict(X))

    start_training()[2]()
    lines = run_interrupted(start_training()[2], None)
    for line in np.random.default_rng(0).permutation(lines)[:300]:
        model, trainer, work = start_training()
        run_interrupted(work, line)
        assert train_weights(2, rate=0.3) == other
        trainer.step(9 - trainer.steps)
        assert flatten_weights(model).tolist() == expected


def test_interrupted_weights_are_the_old_ones_or_the_new():
    model = build_small_model()
    trainer = model.trainer(X, Y)
    sets = [[np.full_like(array, value) for array in model.get_weights()] for value in (0.25, 0.5)]
    predictions = {}
    for arrays in sets:
        model.set_weights(arrays)
        predictions[flatten_weights(model)[0]] = model.predict(X).tolist()
    for line in range(run_interrupted(lambda: model.set_weights(sets[0]), None)):
        trainer.step()
        model.set_weights(sets[1])
        run_interrupted(lambda: model.set_weights(sets[0]), line)
        assert model.predict(X).tolist() == predictions[flatten_weights(model)[0]]


def test_the_next_call_releases_a_context_that_an_interrupt_left_current():
    trainer = build_small_model().trainer(X, Y)
    trainer.step(2)
    for line in range(run_interrupted(trainer.step, None)):
        run_interrupted(trainer.step, line)
        trainer.step()
        assert binding.get_current() is None
