"""A fully convolutional model on large images, in tiles, and on the caller's textures."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from shaderlearn.inference import literal_weights, pixels, tiling
from tests.support.export_filters import MIXED_LAYERS, build_filter_model, make_upscaler_layers
from tests.support.helpers import (
    DEVICES,
    assert_close,
    count_compiles,
    forbid_readback,
    patch_profile,
    use_profile,
)
from tests.support.reference import Reference

NETWORKS = {
    "upscaler": (1, make_upscaler_layers(5, "edge")),
    "mixed": (3, MIXED_LAYERS),
    "wide": (6, [sl.Conv2D(36, 1, "softmax"), sl.PixelShuffle(3), sl.Conv2D(34, (1, 2))]),
    "pools": (2, [sl.MaxPool2D((3, 2)), sl.Conv2D(2, 5, padding="wrap"), sl.AveragePool2D()]),
    "shifted": (1, [sl.Pad(5, -5, -4, 4, "wrap"), sl.Conv2D(1, 4, strides=3, padding="edge")]),
}


def sample_images(*shape):
    return np.random.default_rng(0).normal(size=shape)


@st.composite
def resizing_layers(draw):
    def draw_pair(low, high):
        return draw(st.tuples(st.integers(low, high), st.integers(low, high)))

    padding = draw(st.sampled_from(["same", "valid", "edge", "wrap"]))
    mode = draw(st.sampled_from(["zeros", "edge", "wrap", "reflect"]))
    layers = [
        sl.Conv2D(5, 3, "tanh", padding=padding),
        sl.Conv2D(2, draw_pair(1, 4), strides=draw_pair(1, 3), padding=padding),
        sl.Pad(*draw_pair(-2, 3), *draw_pair(-2, 3), mode),
        sl.Upsample(2, draw(st.sampled_from(["nearest", "bilinear"]))),
        sl.AveragePool2D(draw_pair(1, 2)),
    ]
    return draw(st.sampled_from(layers))


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(pixels, "is_preferred", lambda *_: True)
    monkeypatch.setattr(tiling, "TILE_BYTES", 1)


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=4)
@given(height=st.integers(6, 150), width=st.integers(6, 90))
def test_tiles_leave_no_seams(small_tiles, name, height, width):
    channels, layers = NETWORKS[name]
    shrink = 3 if name == "wide" else 1
    model, x = (
        build_filter_model(layers, channels),
        sample_images(2, height // shrink, width // shrink, channels),
    )
    assert_close(model.predict(x), Reference(model).predict(x))


@settings(max_examples=15)
@given(
    layers=st.lists(resizing_layers(), min_size=1, max_size=3),
    shape=st.tuples(st.integers(40, 70), st.integers(40, 70)),
    are_literal=st.booleans(),
    device=st.sampled_from(DEVICES),
)
@example(
    layers=[sl.Pad(30, 25, 20, 35, "reflect")], shape=(41, 40), are_literal=False, device="hardware"
)
@example(
    layers=[sl.Pad(30, 25, 20, 35, "edge"), sl.Upsample(2, "bilinear")],
    shape=(41, 40),
    are_literal=True,
    device="software",
)
def test_a_tile_has_all_that_its_layers_read(
    small_tiles, monkeypatch, layers, shape, are_literal, device
):
    monkeypatch.setattr(literal_weights, "is_profitable", lambda *_: are_literal)
    use_profile(monkeypatch, device)
    model = build_filter_model([sl.Conv2D(3, 3), *layers, sl.Conv2D(1, 2)], 2)
    x = sample_images(1, *shape, 2)
    assert_close(model.predict(x), Reference(model).predict(x))


def test_a_sum_of_more_values_than_a_shader_has_samplers(small_tiles):
    layers = [sl.Conv2D(1, 1)]
    for _ in range(18):
        layers = [sl.Residual([sl.Conv2D(1, 1), *layers])]
    model, x = build_filter_model(layers, 1), sample_images(1, 3, 4, 1)
    assert_close(model.predict(x), Reference(model).predict(x))


def test_literal_weights_follow_the_model(small_tiles, monkeypatch):
    monkeypatch.setattr(literal_weights, "is_profitable", lambda *_: True)
    model, x = (
        sl.Sequential([sl.Standardize(), *make_upscaler_layers(5)], seed=0),
        3 * sample_images(1, 20, 30, 1) + 9,
    )
    for _ in range(2):
        model.fit(x[:, :4, :4], sample_images(1, 8, 8, 1), 1)
        reference = Reference(model)
        reference.mean, reference.std = model.scaling
        assert_close(model.predict(x), reference.predict(x))
    with count_compiles() as compiles:
        model.predict(x)
    assert compiles.call_count == 0


@pytest.mark.parametrize(("filters", "recompiles"), [(4, True), (24, False)])
def test_only_small_networks_get_literal_weights(filters, recompiles):
    model = build_filter_model([sl.Conv2D(filters), sl.Conv2D(filters), sl.Conv2D(1, 1)], 1)
    x = sample_images(1, 512, 512, 1)
    model.predict(x)
    model.set_weights([array * 0.9 for array in model.get_weights()])
    with count_compiles() as compiles:
        corner = model.predict(x)[:, :30, :30]
    assert (compiles.call_count > 0) == recompiles
    assert_close(corner, Reference(model).predict(x[:, :32, :32])[:, :30, :30])


def test_a_image_past_the_largest_texture_takes_bounded_memory(monkeypatch):
    patch_profile(monkeypatch, max_texture_size=128)
    for module in pixels, tiling:
        monkeypatch.setattr(module, "TILE_BYTES", 200_000)
    model, x = build_filter_model(MIXED_LAYERS, 3), sample_images(1, 70, 1001, 3)
    assert_close(model.predict(x), Reference(model).predict(x))
    runner = model.state.evaluator._runner
    textures = [
        runner._input_image.texels,
        *(storage.buffer.texels for storage in runner._buffers.values()),
    ]
    assert max(max(texture.size) for texture in textures) <= 128
    assert sum(16 * np.prod(texture.size) for texture in textures) <= 200_000


@pytest.mark.parametrize("name", ["upscaler", "mixed"])
def test_textures_are_filtered_without_reading_or_compiling(own_context, small_tiles, name):
    channels, layers = NETWORKS[name]
    model = sl.Sequential(layers, seed=0, context=own_context).build(channels)
    image = np.float32(sample_images(61, 10, 4))
    height, width, _ = Reference(model).predict(image[None, ..., :channels])[0].shape
    x = own_context.texture((10, 61), 4, image, dtype="f4")
    out = own_context.texture((width, height), 4, dtype="f4")
    model.predict_texture(x, out)
    model.set_weights([array + 0.1 for array in model.get_weights()])
    with forbid_readback(), count_compiles() as compiles:
        model.predict_texture(x, out)
    assert compiles.call_count == 0
    drawn = np.frombuffer(out.read(), np.float32).reshape(height, width, 4)
    assert_close(drawn[..., :channels], Reference(model).predict(image[None, ..., :channels])[0])
    assert (drawn[..., 3] == 1).all()
    with pytest.raises(ValueError, match=rf"size \({width}, {height}\)"):
        model.predict_texture(x, own_context.texture((3, 3), 4))


def test_a_classifier_cannot_fill_a_texture(own_context):
    model = sl.Sequential([sl.Conv2D(2), sl.GlobalAveragePool2D()], context=own_context)
    with pytest.raises(ValueError, match="does not give images"):
        model.predict_texture(*(own_context.texture((3, 3), 4) for _ in range(2)))
