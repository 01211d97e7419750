"""Follows the instructions in a filter's export, as a user of each host would.

Each function takes the source text, an image of RGBA bytes and the result's size, and gives RGBA
floats. Images have their top row first.
"""

import re
from types import SimpleNamespace

import numpy as np

import shaderlearn as sl
from tests.support.export_hosts import (
    Shader,
    TouchDesigner,
    choose_image,
    read_canvas,
    run_in_desktop_gl,
    wrap_in_host,
)
from tests.support.reference import Reference

BT601 = np.array([0.299, 0.587, 0.114])


def make_upscaler_layers(width, padding="same", kernel_size=3):
    hidden = [sl.Conv2D(width, kernel_size, "leaky_relu", padding=padding) for _ in range(2)]
    detail = [*hidden, sl.Conv2D(4, 1), sl.PixelShuffle(2)]
    return [sl.Residual(detail, [sl.Upsample(2, "bilinear")])]


MIXED_LAYERS = [
    sl.Pad(2, 0, 1, 1, "reflect"),
    sl.Conv2D(5, (2, 3), "tanh", strides=2),
    sl.Conv2D(3, (1, 2), padding="wrap"),
    sl.Upsample(2),
    sl.Pad(-1, -1, 0, -2),
]


def build_filter_model(layers, channels, seed=0):
    """Its outputs mostly lie between 0 and 1, and its biases are not zero."""
    model, rng = (
        sl.Sequential(layers, "mse", seed=seed).build(channels),
        np.random.default_rng(seed),
    )
    arrays = model.get_weights()
    model.set_weights(
        [rng.normal(0.2, 0.1, len(array)) if array.ndim == 1 else array / 1.5 for array in arrays]
    )
    return model


def make_random_image(width, height, channels=4):
    return np.random.default_rng(0).integers(256, size=(height, width, channels), dtype=np.uint8)


def compute_expected_image(model, image):
    """An export's expected output for RGBA bytes, from the float64 reference."""
    rgba, inputs = image / 255, model.state.network.inputs
    y = Reference(model).predict(
        (rgba[..., :3] @ BT601[:, None] if inputs == 1 else rgba[..., :inputs])[None]
    )[0]
    result = rgba
    for axis in 0, 1:
        result = _resample_axis(model, result, axis, y.shape[axis])
    if inputs == y.shape[-1] == 1:
        result[..., :3] += y - result[..., :3] @ BT601[:, None]
    else:
        result[..., : max(3, y.shape[-1])] = y
    return result


def _resample_axis(model, image, axis, output_length):
    """Linear interpolation by the model's scale, without half of the border that it loses."""
    network = model.state.network
    small, large = (
        network.with_input_shape((length, length, network.inputs)).output_shape[axis]
        for length in (60, 120)
    )
    scale, border = (large - small) / 60, large - 2 * small
    # MIXED_LAYERS pad unevenly: 2 - 1 pixels at the top, and 1 at the left.
    crop = -1 if list(model.layers) == MIXED_LAYERS else int(border / 2)
    positions = (np.arange(output_length) + 0.5 + crop) / scale - 0.5
    return np.apply_along_axis(
        lambda line: np.interp(positions, range(len(line)), line), axis, image
    )


def premultiply(rgba):
    return np.dstack([rgba[..., :3] * rgba[..., 3:], rgba[..., 3]])


def run_in_glsl(source, image, size):
    textures = {"source": image / 255}
    for name, parameters in re.findall(
        r"^vec4 (predict\w*)\(ivec2 place(.*)\) {", source, re.MULTILINE
    ):
        samplers = re.findall(r"sampler2D (\w+)", parameters)
        main = f"{source}\nuniform sampler2D {', '.join(samplers)};\n"
        main += "out vec4 c; void main() { c = %s; }"
        size_query = main.replace("%s", f"vec4({name}_size(ivec2{image.shape[1::-1]}), 0, 0)")
        pass_size = tuple(map(int, Shader(size_query, (1, 1)).draw()[0, 0, :2]))
        shader = Shader(
            main.replace("%s", f"{name}(ivec2(gl_FragCoord.xy), {', '.join(samplers)})"), pass_size
        )
        output = shader.draw(
            [textures[key] for key in samplers], **_assign_texture_units(shader, samplers)
        )
        textures[name.removeprefix("predict_")] = output
    return output


def run_in_shadertoy(source, image, size):
    textures = {"the image": image[::-1] / 255}
    for tab, number, channels in re.findall(r"//   (Image|Buffer [A-D]): PASS (\d)(.*)", source):
        names, contents = zip(*re.findall(r"(iChannel[0-3]) = ([\w ]+)", channels), strict=True)
        shader = Shader(
            wrap_in_host("shadertoy.frag", _select_pass(source, number), size, ALPHA="colour.a"),
            size,
        )
        textures[tab] = shader.draw(
            [textures[key] for key in contents], **_assign_texture_units(shader, names)
        )
    return textures["Image"][::-1]


def run_in_touchdesigner(source, image, size):
    textures = {"the image": premultiply(image[::-1] / 255)}
    me = SimpleNamespace(inputs=[SimpleNamespace(width=image.shape[1], height=len(image))])
    for number, inputs, *expressions in re.findall(
        r"//   PASS (\d+)(.*)\n.*: (.*)\n.*: (.*)", source
    ):
        connected_inputs = [textures[key] for key in re.findall(r"= ([\w ]+)", inputs)]
        resolution = tuple(eval(expression, {"me": me}) for expression in expressions)
        output = TouchDesigner(
            _select_pass(source, number), resolution, len(connected_inputs)
        ).draw(connected_inputs)
        textures[f"pass {number}"] = output
    return output[::-1]


def run_in_godot(source, image, size):
    return run_in_desktop_gl("godot", source, size, image)


def run_in_isf(browser, source, image, size):
    # This renderer gives each pass the other passes' outputs of the previous frame.
    return browser.draw_isf(source, size, image, frames=2 + source.count('"TARGET"'))


def run_in_page(browser, source, image, size):
    with browser.open_page(source, (40, 30)) as page:
        choose_image(page, image)
        return read_canvas(page)


def _select_pass(source, number):
    return source.replace("#define PASS 1\n", f"#define PASS {number}\n")


def _assign_texture_units(shader, samplers):
    return {name: unit for unit, name in enumerate(samplers) if shader.program.get(name, None)}


#: A `Pad`, the size of the valid convolution after it, and the position of that kernel's only tap.
UNEVEN_BORDERS = {
    "crop": (sl.Pad(-4, 0, 0, -2), 1, 0),
    "crop and convolution": (sl.Pad(0, -1, -3, 0), 3, 1),
    "shift": (sl.Pad(-2, 2, 3, -3, "edge"), 1, 0),
    "added border": (sl.Pad(3, 0, 1, 2, "edge"), 1, 0),
    "causal padding": (sl.Pad(2, 0, 2, 0, "edge"), 3, 2),
}


def create_uneven_border_case(case, image):
    """A model that only moves luma, and the expected result: all channels moved alike."""
    pad, size, tap = UNEVEN_BORDERS[case]
    model = sl.Sequential([pad, sl.Conv2D(1, size, padding="valid", bias=False)])
    kernel = np.zeros((size, size, 1, 1))
    kernel[tap, tap] = 1
    model.set_weights([kernel])
    height, width, _ = image.shape
    rows = np.arange(-pad.top, height + pad.bottom - size + 1) + tap
    columns = np.arange(-pad.left, width + pad.right - size + 1) + tap
    return model, image[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))] / 255
