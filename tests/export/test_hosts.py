"""Exports are executed in their hosts, and agree with `predict`."""

import re
from itertools import pairwise

import numpy as np
import pytest

import shaderlearn as sl
from tests.support.export_assertions import (
    PHOTO,
    SIZE,
    UV,
    assert_export_close,
    assert_host_output_close,
    convert_srgb_to_linear,
    predict_pixels,
)
from tests.support.export_filters import build_filter_model, make_random_image, premultiply
from tests.support.export_hosts import (
    Shader,
    choose_image,
    convert_godot_to_glsl,
    launch_chromium,
    read_canvas,
    run_glslang,
    run_in_desktop_gl,
    run_in_wgpu,
    wrap_in_host,
)
from tests.support.helpers import build_model, sample_problem
from tests.support.reference import ACTIVATIONS

RENDERING_HOSTS = ["shadertoy", "shadertoy in WebGL2", "touchdesigner", "godot", "isf", "html"]
CUSTOM_ACTIVATIONS = [
    sl.Activation("max(2 * z, (z + 1) / 4) - 1.5f", "1.0"),
    sl.Activation(
        "asinh(z) + sinh(z / 9.) - trunc(cosh(z * 1e-2) + 0.5) + atanh(tanh(z) * .5)", "1.0"
    ),
]


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as instance:
        yield instance


def render_in_host(browser, host, model, image=None, size=SIZE):
    source = model.export(host.split()[0])
    if host == "isf":
        return browser.draw_isf(source, size, image)
    if host == "shadertoy in WebGL2":
        texels = None if image is None else image[::-1] / 255
        return browser.draw_webgl2(wrap_in_host("shadertoy.frag", source, size), size, texels)
    if host != "html":
        return run_in_desktop_gl(host, source, size, image)
    with browser.open_page(source, size) as page:
        if image is not None:
            choose_image(page, image)
        return read_canvas(page)


def assert_function_agrees(browser, model, x, directory):
    expected = model.predict(x)
    size, outputs = expected.shape, expected.shape[1]
    counts, table = {"INPUTS": x.shape[1], "OUTPUTS": outputs}, np.dstack([x] * 4)
    glsl = wrap_in_host("rows.frag", model.export("glsl"), **counts)
    assert_export_close(Shader(glsl, size).draw([table])[..., 0].T, expected)
    assert_export_close(browser.draw_webgl2(glsl, size, table)[::-1, :, 0].T, expected)

    assert_export_close(
        run_in_wgpu(wrap_in_host("rows.wgsl", model.export("wgsl"), **counts), x, outputs),
        expected,
    )
    spirv, hlsl = directory / "hlsl.spv", wrap_in_host("rows.hlsl", model.export("hlsl"), **counts)
    run_glslang(hlsl, "comp", "-D", "-V", "-e", "main", "-o", spirv)
    assert_export_close(run_in_wgpu(spirv.read_bytes(), x, outputs), expected)


@pytest.mark.parametrize("activation", [*ACTIVATIONS, *CUSTOM_ACTIVATIONS], ids=str)
def test_every_activation_agrees_in_every_host(browser, activation, tmp_path):
    model = build_model([sl.Dense(5, activation), sl.Dense(3)], 2, "mse")
    assert_function_agrees(browser, model, 2 * sample_problem(16, 2)[0], tmp_path)
    for host in RENDERING_HOSTS[1:-1]:
        assert_export_close(
            render_in_host(browser, host, model)[..., :3], predict_pixels(model, 2 * UV - 1)
        )


def test_input_features_agree_in_every_host(browser, tmp_path):
    model = build_model([sl.InputFeatures(squares=True, products=True, sines=True), sl.Dense(3)], 2)
    assert_function_agrees(browser, model, sample_problem(16, 2)[0], tmp_path)
    for host in RENDERING_HOSTS[1:-1]:
        assert_export_close(
            render_in_host(browser, host, model)[..., :3], predict_pixels(model, 2 * UV - 1)
        )


@pytest.mark.parametrize("activation", ["tanh", "gelu", "sigmoid", "softplus", "elu", "softmax"])
def test_large_sums_stay_finite(browser, activation):
    model = sl.Sequential([sl.Dense(3, activation), sl.Dense(3)], "mse")
    model.set_weights([[[100, -45, 1], [0, 45, 300]], np.zeros(3), np.eye(3) / 300, np.zeros(3)])
    assert_export_close(
        render_in_host(browser, "isf", model)[..., :3], predict_pixels(model, 2 * UV - 1)
    )


@pytest.mark.parametrize(
    ("inputs", "layers"),
    [
        (1, [sl.Dense(1, bias=False)]),
        (3, [sl.Standardize(), sl.FourierFeatures(5), sl.Dense(6, "relu"), sl.Dense(2)]),
        (9, [sl.Standardize(), sl.Dense(7, "softmax"), sl.Dropout(0.5), sl.Dense(5, "softmax")]),
        (4, [sl.Dense(1, sl.Activation("log(abs(z))", "1.0 / z")), sl.Dense(4, "selu")]),
        (66, [sl.Dense(2, "tanh")]),
    ],
)
def test_scaling_encodings_and_odd_widths_agree(browser, inputs, layers, tmp_path):
    x, y = sample_problem(8, inputs, layers[-1].units)
    if isinstance(layers[0], sl.Standardize):
        x = np.float32(3 * x + 10.0 ** (np.arange(inputs) % 7))  # up to a million from zero
    model = build_model(layers, inputs, "mse")
    model.fit(x, y, epochs=2)
    assert_function_agrees(browser, model, x, tmp_path)


@pytest.mark.parametrize("host", RENDERING_HOSTS)
def test_two_inputs_are_drawn_over_their_training_range(browser, host):
    corners = np.array([[10, -3], [30, 5]])
    model = build_model([sl.Standardize(), sl.Dense(4, "tanh"), sl.Dense(3, "sigmoid")], 2, "mse")
    model.fit(corners, np.eye(2, 3), epochs=1)
    expected = predict_pixels(model, corners[0] + UV * (corners[1] - corners[0]))
    assert_host_output_close(host, render_in_host(browser, host, model)[..., :3], expected)


@pytest.mark.parametrize("host", RENDERING_HOSTS)
def test_colour_to_colour_filters_the_input_image(browser, host):
    model = build_model([sl.Dense(4, "tanh"), sl.Dense(3, "sigmoid")], 3, "mse")
    actual = render_in_host(browser, host, model, PHOTO)
    assert_host_output_close(host, actual[..., :3], predict_pixels(model, PHOTO[..., :3] / 255))
    assert_export_close(actual[..., 3], 1)


@pytest.mark.parametrize("host", ["shadertoy in WebGL2", "touchdesigner", "html"])
def test_a_filter_without_an_image_shows_a_chart(browser, host):
    model = sl.Sequential([sl.Dense(3)])
    model.set_weights([np.eye(3), np.zeros(3)])
    chart = render_in_host(browser, host, model)[..., :3]
    assert chart[0].min() > 0.8 > 0.2 > chart[-1].max()
    assert chart[3].argmax(axis=1).tolist() == [0, 1, 1, 1, 2, 2, 2, 0]


@pytest.mark.parametrize("host", RENDERING_HOSTS[1:])
def test_default_views_render_regression_classes_and_curves(browser, host):
    blue, orange = np.array([0, 114, 178]) / 255, np.array([230, 159, 0]) / 255
    prices = sl.Sequential([sl.Dense(1)])
    prices.set_weights([[[5e4], [0], [7], [7], [7]], [3e5]])
    actual = render_in_host(browser, host, prices)
    np.testing.assert_allclose(actual[:, 0, :3], [1 + 0.875 * (blue - 1)] * 6, atol=0.005)
    np.testing.assert_allclose(actual[:, -1, :3], [1 + 0.875 * (orange - 1)] * 6, atol=0.005)

    classes = sl.Sequential([sl.Dense(2, "softmax")])
    classes.set_weights([[[0, 0], [-99, 99]], [0, 0]])
    np.testing.assert_allclose(
        render_in_host(browser, host, classes)[[-1, 0], 0, :3], [blue, orange], atol=0.005
    )

    line = sl.Sequential([sl.Dense(1)])
    line.set_weights([[[200]], [1000]])
    darkest = render_in_host(browser, host, line, size=(50, 50))[..., 0].argmin(axis=0)
    np.testing.assert_allclose(darkest, np.linspace(44, 5, 50), atol=2)


@pytest.mark.parametrize("host", RENDERING_HOSTS)
def test_an_image_keeps_its_proportions_and_its_alpha(browser, host):
    model = sl.Sequential([sl.Dense(2)])
    model.set_weights([[[0.1, 0], [0.2, 0]], [0.25, 0.5]])
    model.metadata["field"] = {"kind": "image", "box": [[-2 / 3, -1], [2 / 3, 1]]}
    points = (2 * UV - 1) * (4 / 3, 1)
    grey, alpha = np.moveaxis(predict_pixels(model, points) * (abs(points[..., :1]) < 2 / 3), -1, 0)
    actual = render_in_host(browser, host, model)
    is_premultiplied = host.startswith(("shadertoy", "touchdesigner"))
    assert_host_output_close(host, actual[..., 1], grey if is_premultiplied else 2 * grey)
    assert_host_output_close(
        host, actual[..., 3], np.ones_like(alpha) if "shadertoy" in host else alpha
    )


def build_octahedron(replica_count):
    """Each unit is repeated `replica_count` times, which changes only the parameter count."""
    width = 6 * replica_count
    model = sl.Sequential([sl.Dense(width, "relu"), sl.Dense(1)])
    directions = np.tile(np.hstack([np.eye(3), -np.eye(3)]), replica_count)
    output_weights = np.full((width, 1), 3**-0.5 / replica_count)
    model.set_weights([directions, np.zeros(width), output_weights, [-(3**-0.5)]])
    model.metadata["field"] = {"kind": "shape", "box": [[-1.1] * 3, [1.1] * 3]}
    return model


def test_only_large_networks_in_loops_add_the_zero_matrix(browser, tmp_path):
    model = build_octahedron(22)
    assert "predict_zero" not in build_octahedron(1).export("glsl")
    assert "predict_zero" in model.export("glsl")
    assert_function_agrees(browser, model, np.linspace(-1, 1, 27).reshape(9, 3), tmp_path)
    del model.metadata["field"]
    assert "predict_zero" not in model.export("glsl")
    assert "predict_zero" in model.export("shadertoy", view="plane")


@pytest.mark.parametrize("replica_count", [1, 22])
@pytest.mark.parametrize("host", RENDERING_HOSTS[1:])
def test_a_shape_is_ray_marched(browser, host, replica_count):
    actual = render_in_host(browser, host, build_octahedron(replica_count), size=(40, 30))
    is_shape = actual[..., 0] > actual[..., 2]
    assert is_shape[15, 20]
    assert 0.05 < is_shape.mean() < 0.15
    assert np.ptp(actual[is_shape, 0]) > 0.15  # its faces are lit differently


@pytest.mark.parametrize("host", RENDERING_HOSTS[1:])
def test_labels_are_sanitized(browser, host):
    model = build_model([sl.Dense(3, "sigmoid")], 2, "mse")
    model.metadata["inputs"] = ["a\n#error */ b\\", "</script><script>alert(1)</script><!--"]
    model.metadata["outputs"] = ["$` IMG_PIXEL(a) $'", '"\r\u2028\0{{ 1 }}', "größe 高さ\\"]
    assert_host_output_close(
        host, render_in_host(browser, host, model)[..., :3], predict_pixels(model, 2 * UV - 1)
    )


@pytest.mark.parametrize("inputs", [2, 3])
def test_godot_applies_the_nodes_modulate(inputs):
    model, tint = build_model([sl.Dense(3, "sigmoid")], inputs, "mse"), (1.0, 0.5, 0.25, 0.75)
    source = wrap_in_host(
        "godot.frag", convert_godot_to_glsl(model.export("godot")), SIZE, MODULATE=f"vec4{tint}"
    )
    actual = Shader(source, SIZE).draw([PHOTO / 255])[::-1]
    colours = predict_pixels(model, PHOTO[..., :3] / 255 if inputs == 3 else 2 * UV - 1)
    assert_export_close(actual, np.dstack([colours, np.ones((6, 8))]) * tint)


@pytest.mark.parametrize("view", ["plane", "filter", "convolution"])
def test_godot_hdr_2d_switch_converts_linear_colours(view):
    colours = PHOTO[..., :3] / 255
    if view == "convolution":
        model = build_filter_model([sl.Conv2D(3, 3, "sigmoid")], 3)
        expected = model.predict(colours[None])[0]
    else:
        inputs = colours if view == "filter" else 2 * UV - 1
        model = build_model([sl.Dense(3, "sigmoid")], inputs.shape[-1], "mse")
        expected = predict_pixels(model, inputs)
    source = model.export("godot")
    assert "// parameter predict_hdr_2d" in source
    source = convert_godot_to_glsl(
        source.replace("predict_hdr_2d = false", "predict_hdr_2d = true")
    )
    shader = Shader(wrap_in_host("godot.frag", source, SIZE), SIZE)
    actual = shader.draw([convert_srgb_to_linear(PHOTO / 255)])[::-1, :, :3]
    assert_export_close(actual, convert_srgb_to_linear(expected))


def test_touchdesigner_grade_receives_straight_alpha():
    model, image = build_model([sl.Dense(3, "sigmoid")], 3, "mse"), make_random_image(*SIZE) / 255
    expected = premultiply(np.dstack([predict_pixels(model, image[..., :3]), image[..., 3]]))
    source = model.export("touchdesigner")
    assert_export_close(
        run_in_desktop_gl("touchdesigner", source, SIZE, 255 * premultiply(image)), expected
    )


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("godot", "source_color hint_range render_mode filter_linear SCREEN_UV NORMAL bitCount"),
        ("wgsl", "diagnostic abstract Self concept const_assert static_cast"),
        ("hlsl", "Texture2D Buffer min16float2 groupshared SamplerState"),
        ("isf", "VVSAMPLER_2DBYNORM"),
    ],
)
def test_reserved_words_are_rejected_only_in_their_host(target, names):
    model = build_model([sl.Dense(1)], 2)
    for name in names.split():
        with pytest.raises(ValueError, match=f"{name}' is reserved in {target}"):
            model.export(target, name)
        run_glslang(f"#version 330\n{model.export('glsl', name)}void main() {{}}", "frag")


@pytest.mark.parametrize("name", ["gl", "webgl"])
def test_name_that_forms_reserved_prefix_is_rejected(name):
    with pytest.raises(ValueError, match="is reserved"):
        build_model([sl.Dense(1)], 2).export("html", name)


def export_flat_colour(colour, inputs=2):
    model = sl.Sequential([sl.Dense(3)])
    model.set_weights([np.zeros((inputs, 3)), colour])
    return model.export("html")


#: As a notebook shows an output: the markup first, and then its scripts from somewhere else.
INSERT_LIKE_NOTEBOOK = """html => {
  const cell = Object.assign(document.createElement("div"), {innerHTML: html});
  document.body.append(cell);
  for (const {text} of cell.querySelectorAll("script:not([type])"))
    document.head.append(Object.assign(document.createElement("script"), {text}));
}"""


@pytest.mark.parametrize("is_notebook", [False, True])
def test_embedded_pages_are_isolated(browser, is_notebook):
    colours = np.eye(3)[np.arange(20) % 3]  # more than a browser has contexts, with repeats
    exports = [export_flat_colour(colour, inputs=2 + (i == 1)) for i, colour in enumerate(colours)]
    host = "<!doctype html><title>Mine</title><script>const canvas = 1, gl = 2, draw = 3</script>"
    host += "<body><p>Text</p><canvas></canvas><output>Kept</output>"
    get_styles = """() => [document.title, ...["body", "p", "canvas", "output"].map((tag) => {
      const style = getComputedStyle(document.querySelector(tag));
      return [style.color, style.backgroundColor, style.position, style.margin];
    })]"""
    with browser.open_page(host, (40, 30)) as page:
        original_styles = page.evaluate(get_styles)
    with browser.open_page(host + ("" if is_notebook else "".join(exports)), (40, 30)) as page:
        for html in exports if is_notebook else []:
            page.evaluate(INSERT_LIKE_NOTEBOOK, html)
        assert page.evaluate(get_styles) == original_styles
        for index, colour in enumerate(colours):
            assert (read_canvas(page, 1 + index) == [*colour, 1]).all()
        boxes = [canvas.bounding_box() for canvas in page.locator("canvas").all()]
        assert all(a["y"] + a["height"] <= b["y"] for a, b in pairwise(boxes))


@pytest.mark.parametrize("widths", [(2, 2048, 3), (3072, 4, 1), (2, *[4] * 200)], ids=len)
def test_wgsl_nests_far_less_deeply_than_browsers_allow(widths):
    source = build_model([sl.Dense(units, "tanh") for units in widths[1:]], widths[0]).export(
        "wgsl"
    )
    # Each level of an expression takes an operator or a call. Chromium stops at 512.
    levels = (len(re.findall(r" [-+*/] |predict\w*\(", line)) for line in source.splitlines())
    assert max(levels) < 128


@pytest.mark.parametrize(("mean", "std"), [(1.7e9, 200), (48.8583, 1e-5)])
def test_large_inputs_are_relative_to_origin_in_header(mean, std):
    x, y = sample_problem(8, 2)
    x[:, 0] = mean + std * x[:, 0]
    model = build_model([sl.Standardize(), sl.Dense(3, "tanh"), sl.Dense(1)], 2)
    model.fit(x, y, 2)
    source = model.export("glsl")
    ((index, origin),) = re.findall(r"// x\[(\d)\]: the input minus ([\d.]+),", source)
    table = np.dstack([x - np.eye(2)[int(index)] * float(origin)] * 4)
    actual = Shader(wrap_in_host("rows.frag", source, INPUTS=2, OUTPUTS=1), (8, 1)).draw([table])
    assert_export_close(actual[..., 0].T, model.predict(x))
