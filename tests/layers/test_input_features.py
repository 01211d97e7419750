"""`InputFeatures`. tests/export/test_hosts.py runs it in the export targets."""

import numpy as np
import pytest

import shaderlearn as sl
from tests.support.helpers import (
    assert_close,
    assert_trains_like_reference,
    build_model,
    sample_problem,
)
from tests.support.reference import Reference

ALL_FEATURES = sl.InputFeatures(squares=True, products=True, sines=True)


def test_training_and_prediction_match_the_reference(plan):
    model, (x, y) = (
        build_model([sl.Standardize(), ALL_FEATURES, sl.Dense(1)], 3),
        sample_problem(20, 3),
    )
    reference_model = assert_trains_like_reference(model, x, y, 3, 8)
    assert_close(model.predict(x), reference_model.predict(x))


@pytest.mark.parametrize(
    ("inputs", "layer"),
    [(1, ALL_FEATURES), (5, sl.InputFeatures(products=True)), (64, sl.InputFeatures(sines=True))],
)
def test_other_widths_and_options(inputs, layer, as_hardware):
    model, (x, _) = build_model([layer, sl.Dense(2)], inputs), sample_problem(9, inputs)
    assert_close(model.predict(x), Reference(model).predict(x))


def test_outputs_match_their_names():
    model = sl.Sequential([ALL_FEATURES, sl.Dense(7, bias=False)]).build(2)
    model.set_weights([np.eye(7)])
    expected = {
        "a": 0.5,
        "b": 3,
        "a^2": 0.25,
        "b^2": 9,
        "a * b": 1.5,
        "sin(pi a)": 1,
        "sin(pi b)": 0,
    }
    assert ALL_FEATURES.get_output_names("ab") == list(expected)
    assert_close(model.predict([[0.5, 3]])[0], list(expected.values()))


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match="must come first"):
        sl.Sequential([sl.Dense(2), ALL_FEATURES, sl.Dense(1)])
    with pytest.raises(ValueError, match="up to 64 inputs, not 65"):
        sl.Sequential([ALL_FEATURES, sl.Dense(1)]).build(65)
    with pytest.raises(TypeError, match="squares"):
        sl.InputFeatures(squares="yes")
