"""Convolutional models are executed in their hosts, and agree with the float64 reference."""

import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn.compiler import sizes
from shaderlearn.compiler.ops import build_ops
from shaderlearn.export import filter_passes, filters
from tests.support.export_assertions import assert_export_close
from tests.support.export_filters import (
    MIXED_LAYERS,
    UNEVEN_BORDERS,
    build_filter_model,
    compute_expected_image,
    create_uneven_border_case,
    make_random_image,
    make_upscaler_layers,
    premultiply,
    run_in_glsl,
    run_in_godot,
    run_in_isf,
    run_in_page,
    run_in_shadertoy,
    run_in_touchdesigner,
)
from tests.support.export_hosts import ES_VERSION, launch_chromium, run_glslang, wrap_in_host

HOSTS = ["glsl", "shadertoy", "touchdesigner", "godot", "isf", "html"]
RESIZING = [sl.Conv2D(1, 3, strides=(2, 3)), sl.Conv2D(1, (4, 2), strides=2, padding="valid")]
RESIZING += [sl.MaxPool2D(), sl.Upsample(2), sl.Upsample(3), sl.Pad(1, 2, 0, -1)]


@pytest.fixture(scope="module")
def runners_by_host():
    with launch_chromium() as browser:
        runners = run_in_glsl, run_in_shadertoy, run_in_touchdesigner, run_in_godot
        yield dict(
            zip(
                HOSTS,
                (*runners, partial(run_in_isf, browser), partial(run_in_page, browser)),
                strict=True,
            )
        )


def assert_filter_matches_reference(runners_by_host, host, model, size=(10, 6)):
    image = make_random_image(*size)
    if host == "html":  # a canvas has 8 bits, and premultiplies them
        image[..., 3] = 255
    image[..., 3] |= 1  # premultiplication by 0 would erase the colour
    expected, source = compute_expected_image(model, image), model.export(host)
    actual = runners_by_host[host](source, image, expected.shape[1::-1])
    assert expected[..., :3].clip(0, 1).std() > 0.05
    if host == "touchdesigner":
        expected = premultiply(expected)
    if host == "html":
        np.testing.assert_allclose(actual, expected.clip(0, 1), atol=1 / 255, rtol=0)
    else:  # WebGL1's samplers give half floats
        np.testing.assert_allclose(
            actual, expected, atol=1 / 255 if host == "isf" else 1e-4, rtol=0
        )
    return source


@pytest.mark.parametrize("host", HOSTS)
def test_luma_upscaler_matches_reference(runners_by_host, host, monkeypatch):
    monkeypatch.setattr(filter_passes, "_PREFERRED_MAX_TERMS", 1)
    # Nine channels fill Shadertoy's buffers, and ISF's one shader is slow to compile.
    layers = make_upscaler_layers(
        9 if host == "shadertoy" else 5, "edge", (2, 1) if host == "isf" else 2
    )
    source = assert_filter_matches_reference(runners_by_host, host, build_filter_model(layers, 1))
    assert (host == "godot") != bool(re.search(r"pass1|PASS 2", source))


@pytest.mark.parametrize("host", HOSTS)
def test_padding_and_stride_match_reference_in_one_pass(runners_by_host, host):
    assert not re.search(
        r"pass1|PASS 2",
        assert_filter_matches_reference(runners_by_host, host, build_filter_model(MIXED_LAYERS, 3)),
    )


@pytest.mark.parametrize("host", ["glsl", "shadertoy"])
def test_valid_padding_crops_chroma_and_alpha(runners_by_host, host):
    model, kernel = sl.Sequential([sl.Conv2D(1, (3, 5), padding="valid")]), np.zeros((3, 5, 1, 1))
    kernel[1, 2] = 1
    model.set_weights([kernel, [0.0]])
    image = make_random_image(10, 6)
    assert_export_close(
        runners_by_host[host](model.export(host), image, (6, 4)), image[1:-1, 2:-2] / 255
    )


@pytest.mark.parametrize("case", UNEVEN_BORDERS)
def test_chroma_and_alpha_follow_an_uneven_border(runners_by_host, case):
    image = make_random_image(12, 9)
    model, expected = create_uneven_border_case(case, image)
    actual = runners_by_host["glsl"](model.export("glsl"), image, expected.shape[1::-1])
    assert_export_close(actual, expected)


@pytest.mark.parametrize("host", ["glsl", "isf"])
def test_long_sum_is_split_into_blocks(runners_by_host, host, monkeypatch):
    monkeypatch.setattr(filter_passes, "_PREFERRED_MAX_TERMS", 1)
    monkeypatch.setattr(filters, "_MAX_BLOCK_TERMS", 2)
    model = build_filter_model(
        [sl.Conv2D(5, (1, 3), "tanh", padding="edge"), sl.Conv2D(3, (1, 2))], 3
    )
    assert "if (size0.x > -2)" in assert_filter_matches_reference(runners_by_host, host, model)


@pytest.mark.parametrize("size", [(7, 5), (8, 9)])
def test_multiple_passes_match_reference_at_odd_sizes(runners_by_host, monkeypatch, size):
    monkeypatch.setattr(filter_passes, "_PREFERRED_MAX_TERMS", 1)
    assert "PASS 2" in assert_filter_matches_reference(
        runners_by_host, "touchdesigner", build_filter_model(MIXED_LAYERS, 3), size
    )


@pytest.mark.parametrize(
    ("channels", "layers"),
    [
        (
            4,
            [
                sl.Conv2D(6, 1, "softmax"),
                sl.MaxPool2D(),
                sl.Dropout(0.5),
                sl.Conv2D(4, 2, padding="valid"),
            ],
        ),
        (1, [sl.Conv2D(27, 1), sl.PixelShuffle(3)]),
        (3, [sl.AveragePool2D((1, 2)), sl.Conv2D(1, 1, bias=False, init=1)]),
    ],
)
def test_pooling_softmax_and_channel_changes_match_reference(runners_by_host, channels, layers):
    assert_filter_matches_reference(
        runners_by_host, "isf", build_filter_model(layers, channels, seed=1)
    )


@pytest.mark.parametrize("name", ["luma", "edge", "place", "inputs"])
def test_name_may_equal_a_helper_function_name(runners_by_host, name):
    model, image = build_filter_model([sl.Conv2D(1, 2, padding="edge")], 1), make_random_image(3, 2)
    run_glslang(
        ES_VERSION + wrap_in_host("shadertoy.frag", model.export("shadertoy", name)), "frag"
    )
    assert f"vec4 {name}(ivec2" in model.export("glsl", name)
    assert runners_by_host["html"](model.export("html", name), image, (3, 2)).shape == (2, 3, 4)


@given(st.lists(st.sampled_from(RESIZING), max_size=5), st.integers(300, 400))
@settings(max_examples=40)
def test_size_formula_matches_output_shape(layers, length):
    model = sl.Sequential([sl.Conv2D(1, 1), *layers]).build(1)
    last = build_ops(model.state.network, "predict").chain[-1]
    stated = [eval(sizes.format_size(last, axis, str(length), "{} // {}")) for axis in (1, 0)]
    assert (*stated, 1) == model.state.get_resized_network((length, length, 1)).output_shape


def test_single_pass_computes_each_neighbour_once():
    source = build_filter_model([sl.Conv2D(1, 3, "relu") for _ in range(3)], 1).export("godot")
    assert source.count("mat4") == 9 * (25 + 9 + 1)


def test_host_limit_error_suggests_other_targets():
    model = build_filter_model([*(sl.Conv2D(12, 3, "relu") for _ in range(3)), sl.Conv2D(3)], 3)
    alternatives = "glsl or touchdesigner or isf or html or mpv$"
    with pytest.raises(ValueError, match=f"godot cannot.*4 passes.*{alternatives}"):
        model.export("godot")
    with pytest.raises(ValueError, match=f"shadertoy cannot.*more channels.*{alternatives}"):
        model.export("shadertoy")
    for target in "wgsl", "hlsl":
        with pytest.raises(ValueError, match=f"{target} cannot run a convolutional.*mpv"):
            model.export(target)
    with pytest.raises(ValueError, match=r"mpv cannot.*16 textures.*glsl"):
        build_filter_model([sl.Conv2D(57, 1), sl.Conv2D(1, 1)], 1).export("mpv")
    with pytest.raises(ValueError, match="'plane' does not suit"):
        model.export("isf", view="plane")


def test_every_suggested_target_exports_espcn():
    hidden = [sl.Conv2D(64, 5, "relu"), sl.Conv2D(64, 3, "relu"), sl.Conv2D(32, 3, "relu")]
    model = build_filter_model([*hidden, sl.Conv2D(9, 3), sl.PixelShuffle(3)], 1)
    assert model.state.network.size == 59_657
    with pytest.raises(ValueError, match=r"mpv cannot.* Export it to glsl or touchdesigner$"):
        model.export("mpv")
    for target in "glsl", "touchdesigner":
        assert "59,657 parameters" in model.export(target)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([sl.Conv2D(3), sl.GlobalAveragePool2D()], "cannot run GlobalAveragePool2D.*ONNX"),
        ([sl.Conv2D(2)], "takes 3 and gives 2"),
        ([sl.Conv2D(3, strides=2, padding="edge")], "Conv2D with both strides.*use Pad"),
    ],
)
def test_unsupported_filter_error_names_the_cause(layers, message):
    with pytest.raises(ValueError, match=message):
        build_filter_model(layers, 3).export("mpv")
