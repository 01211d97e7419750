"""What several test files share."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest import mock

import moderngl
import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.gpu import probes
from shaderlearn.gpu.profile import select_profile
from shaderlearn.plans import selection
from shaderlearn.plans.fragment.reduced import ChunkPropagator
from shaderlearn.plans.workgroup.fused import FusedPropagator
from tests.support.reference import Reference

_COMPILE = gpu.Program.__init__
PLANS = {plan.name: plan for plan in selection.PLANS}
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)
XOR = np.array([0, 1, 1, 0])


@contextmanager
def force_plan(name):
    """Training uses this plan, and prediction the shaders that go with it."""
    plan = PLANS[name]
    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(selection, "PLANS", (plan,)))
        patches.enter_context(mock.patch.object(plan, "is_supported", return_value=True))
        if name.startswith("workgroup"):
            patches.enter_context(with_workgroups())
            selector, default = "select_workgroup_propagator", FusedPropagator
        else:
            patches.enter_context(
                mock.patch.object(selection, "select_workgroup_propagator", return_value=None)
            )
            selector, default = "select_propagator", ChunkPropagator
        propagator = getattr(plan, "propagator_type", default)
        patches.enter_context(mock.patch.object(selection, selector, return_value=propagator))
        yield


@contextmanager
def with_workgroups(**fields):
    """The workgroup plans are available, with these fields of their profile."""
    device = gpu.get_device()
    if device.context.version_code < 430:
        pytest.skip("needs OpenGL 4.3")
    with device.make_current():
        workgroup = replace(
            device.profile.workgroup or probes.query_workgroup_profile(device), **fields
        )
    with (
        mock.patch.object(device, "profile", replace(device.profile, workgroup=workgroup)),
        mock.patch.dict(os.environ, {probes.STAGE_VARIABLE: "compute"}),
    ):  # for the devices of borrowed contexts
        yield


@contextmanager
def forbid_readback():
    with ExitStack() as patches:
        for owner in moderngl.Framebuffer, moderngl.Texture:
            for method in "read", "read_into":
                patches.enter_context(mock.patch.object(owner, method, side_effect=AssertionError))
        yield


@contextmanager
def count_compiles():
    with mock.patch.object(gpu.Program, "__init__", autospec=True, side_effect=_COMPILE) as spy:
        yield spy


def get_fuzz_example_count(default):
    return int(os.environ.get("FUZZ_EXAMPLES", default))


def sample_problem(rows, inputs, outputs=1, loss="mse", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    labels = {
        "categorical_crossentropy": lambda: rng.integers(outputs, size=rows),
        "binary_crossentropy": lambda: rng.integers(2, size=(rows, outputs)),
        "hinge": lambda: rng.choice([-1, 1], (rows, outputs)),
        "poisson": lambda: rng.poisson(2, (rows, outputs)),
    }
    return x, labels.get(loss, lambda: rng.normal(size=(rows, outputs)))()


def build_model(layers, inputs, loss=None, optimizer="adam", seed=0, **options):
    """A model with weights, and with biases that are not zero."""
    model = sl.Sequential(layers, loss, optimizer, seed=seed, **options).build(inputs)
    rng = np.random.default_rng(seed)
    arrays = model.get_weights()
    model.set_weights([rng.normal(0, 0.3, len(a)) if a.ndim == 1 else a for a in arrays])
    return model


def build_small_model(optimizer="adam", **options):
    """One shape for tests that are not about shapes, so that it compiles once."""
    return build_model([sl.Dense(3, "tanh"), sl.Dense(1)], 2, "mse", optimizer, **options)


def flatten_weights(model):
    return np.concatenate([array.ravel() for array in model.get_weights()])


def assert_close(actual, expected, tolerance=2e-5):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_same(one, other):
    np.testing.assert_array_equal(flatten_weights(one), flatten_weights(other))


def assert_trains_like_reference(model, x, y, epochs=3, batch_size=None, shuffle=False, **options):
    reference = Reference(model)
    expected = reference.fit(x, y, epochs, batch_size, shuffle, **options)
    history = model.fit(x, y, epochs, batch_size, shuffle, **options)
    assert_close(history.loss, expected)
    assert_close(flatten_weights(model), flatten_weights(reference))
    return reference


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


DEVICES = "software", "hardware", "old hardware"


def use_profile(monkeypatch, device_type, device=None):
    """Plans get the profile of one of `DEVICES`, and still run on the actual renderer."""
    device = device or gpu.get_device()
    version_code = 330 if device_type == "old hardware" else device.context.version_code
    profile = select_profile(
        device_type == "software", version_code, device.profile.max_texture_size
    )
    profile = replace(profile, has_quad_sums=device.profile.has_quad_sums)
    monkeypatch.setattr(device, "profile", profile)


def patch_profile(monkeypatch, **changes):
    device = gpu.get_device()
    monkeypatch.setattr(device, "profile", replace(device.profile, **changes))
