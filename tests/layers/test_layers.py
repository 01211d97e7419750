"""A new layer is one class, one GLSL file and one reference function, and then works everywhere."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn import compiler, layers, library
from shaderlearn.layers.layer import Layer, Tensor, count_groups
from tests.support import reference
from tests.support.export_hosts import run_in_desktop_gl
from tests.support.helpers import (
    assert_close,
    assert_trains_like_reference,
    build_model,
    sample_problem,
)


@dataclass(frozen=True)
class Gain(Layer):
    formula = "gain"

    def get_tensors(self, shape):
        return (Tensor("gain", shape, lambda rng, size, _: rng.uniform(0.5, 1.5, size), (1,)),)

    def get_block_shape(self, shape):
        return 1, count_groups(shape)


def apply_gain(layer, x, arrays, run):
    return x * arrays[0], lambda dy: (dy * arrays[0], [(x * dy).sum(axis=0)])


@pytest.fixture(autouse=True)
def register_gain_layer(monkeypatch):
    source = Path(__file__).with_name("gain.glsl").read_text()
    loader = compiler.render.get_environment().loader
    monkeypatch.setattr(
        loader, "load_func", lambda name: source if "gain" in name else library.read_shader(name)
    )
    monkeypatch.setitem(reference.LAYERS, Gain, (apply_gain, lambda _: 1))


def build_model_with_gains():
    return build_model(
        [sl.Dense(6, "tanh"), Gain(), sl.Dense(1, "sigmoid")], 2, "mse", sl.Adam(0.02)
    )


def test_new_layer_trains_and_predicts(plan):
    model, (x, y) = build_model_with_gains(), sample_problem(20, 2)
    reference_model = assert_trains_like_reference(model, x, y, 3, 8, shuffle=True)
    assert_close(model.predict(x), reference_model.predict(x))


def test_new_layer_is_exported_and_summarized(capsys):
    model = build_model_with_gains()
    low, high = (model.predict([[value, value]])[0, 0] for value in (-0.5, 0.5))
    rendered = run_in_desktop_gl("shadertoy", model.export("shadertoy"), (2, 2))
    # The plane view goes from white towards a colour as the output leaves a half.
    shades = [1 - rendered[1, 0, 2 if low > 0.5 else 0], 1 - rendered[0, 1, 2 if high > 0.5 else 0]]
    full = (
        1
        - sl.plots.PALETTE[[int(low > 0.5), int(high > 0.5)], [2 * (low > 0.5), 2 * (high > 0.5)]]
        / 255
    )
    assert_close(shades, abs(2 * np.array([low, high]) - 1) * full, 2e-3)
    model.summary()
    assert re.search(r"Gain\(\) +6 +6\n", capsys.readouterr().out)


def test_layer_without_a_required_macro_is_rejected():
    @dataclass(frozen=True)
    class Rescale(Layer):
        formula = "standardize"

    with pytest.raises(ValueError, match="Rescale cannot be used here: it has no x_gradient"):
        sl.Sequential([sl.Dense(2), Rescale(), sl.Dense(1)]).fit([0, 1], [0, 1], 1)


def test_every_layer_has_a_reference():
    assert set(layers.LAYER_TYPES) == set(reference.LAYERS) - {Gain}


def test_consecutive_dropouts_use_independent_masks(plan):
    model = build_model([sl.Dropout(0.3), sl.Dropout(0.3), sl.Dense(1)], 3, optimizer=sl.SGD(0.1))
    assert_trains_like_reference(model, *sample_problem(20, 3))


def test_no_shader_pastes_tokens():
    """Apple's compiler has rejected the ## operator."""
    assert [path for path in library.SHADERS.rglob("*.*") if "##" in path.read_text()] == []
