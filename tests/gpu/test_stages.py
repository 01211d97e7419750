"""The same passes as compute shaders, and as fragment shaders with no extension."""

from dataclasses import replace
from unittest import mock

import pytest

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.gpu import device, probes
from tests.support.helpers import (
    assert_close,
    assert_trains_like_reference,
    build_model,
    sample_problem,
)


@pytest.fixture(
    scope="module", params=[pytest.param("compute", marks=pytest.mark.gl43), "fragment"]
)
def plain_device(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(probes.STAGE_VARIABLE, request.param)
        other = gpu.Device()
        assert other.stage == request.param
        other.profile = replace(other.profile, has_quad_sums=False)
        patch.setitem(device._devices, id(None), other)
        yield other


def test_every_plan_follows_the_reference(plain_device, plan):
    layers = [
        sl.Standardize(),
        sl.Dense(5, "gelu", l2=0.01),
        sl.Dropout(0.2),
        sl.Dense(3, "softmax"),
    ]
    model = build_model(layers, 3, optimizer=sl.Adam(0.01, clip_norm=0.5))
    x, y = sample_problem(700, 3, 3, model.loss)
    reference = assert_trains_like_reference(model, x, y, 2, 301, shuffle=True)
    assert model.state.device is plain_device
    assert_close(model.predict(x), reference.predict(x))
    assert_close(model.evaluate(x, y), reference.evaluate(x, y))


def test_a_draw_that_is_cut_into_bands(plain_device, monkeypatch):
    monkeypatch.setattr(gpu.program, "WORK_BUDGET", 64 * 64)
    x, y = sample_problem(300, 200, 150)
    assert_trains_like_reference(build_model([sl.Dense(150)], 200, optimizer="sgd"), x, y, 1)


@pytest.mark.parametrize(
    ("is_software", "version_code", "requested", "expected"),
    [
        (False, 460, "", "compute"),
        (False, 410, "", "fragment"),
        (False, 410, "compute", "fragment"),
        (False, 430, "fragment", "fragment"),
        (True, 450, "", "fragment"),
        (True, 450, "compute", "compute"),
    ],
)
def test_the_default_stage(monkeypatch, is_software, version_code, requested, expected):
    monkeypatch.setenv(probes.STAGE_VARIABLE, requested)
    candidate = mock.Mock(is_software=is_software, context=mock.Mock(version_code=version_code))
    assert probes.select_stage(candidate) == expected
