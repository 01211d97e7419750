"""Exports of models with a Grid read its PNG file in every host, and agree with `predict`."""

import base64
import copy
import io
import re

import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from shaderlearn import cli
from shaderlearn.export import grids, validate_request
from shaderlearn.fields import field
from tests.support.export_assertions import (
    PHOTO,
    SIZE,
    UV,
    assert_export_close,
    assert_host_output_close,
    convert_srgb_to_linear,
    predict_pixels,
)
from tests.support.export_hosts import (
    ES_VERSION,
    Shader,
    TouchDesigner,
    convert_godot_to_glsl,
    launch_chromium,
    read_canvas,
    run_glslang,
    wrap_in_host,
)
from tests.support.helpers import build_model

MAPS = [("albedo", 3), ("height", 1), ("normal", 2), ("roughness", 1)]


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as instance:
        yield instance


def build_grid_model(grid, inputs=2, outputs=3, before=()):
    """Each level's features have their own ranges, and one is constant."""
    model = build_model(
        [*before, grid, sl.Dense(5, "tanh"), sl.Dense(outputs, "sigmoid")], inputs, "mse"
    )
    rng, arrays = np.random.default_rng(1), model.get_weights()
    for level in arrays[: grid.levels]:
        scale, offset = rng.uniform(0.3, 2, (2, grid.features))
        level[:] = scale * rng.normal(size=level.shape) + offset - 1
    arrays[0][:, 0] = 0.25
    model.set_weights(arrays)
    return model


def quantize_model(model):
    (grid,) = (layer for layer in model.layers if isinstance(layer, sl.Grid))
    quantized = copy.deepcopy(model)
    quantized.set_weights(grid.quantised(model.get_weights()))
    return quantized


def build_material(tiles=True, finest=32, before=()):
    model = build_grid_model(sl.Grid(2, 4, 3, finest, wrap=tiles), outputs=7, before=before)
    maps = [{"name": role, "role": role, "channels": count} for role, count in MAPS]
    box, size = [[0, 0], [1, 1]], [2 * finest] * 2
    model.metadata["field"] = {"kind": "material", "box": box, "maps": maps}
    model.metadata["field"] |= {"size": size, "tiles": tiles}
    return model


def export_with_atlas(model, target):
    """The shader, and the image's bytes with the top row first."""
    shader, png = model.export_files(target).values()
    image = Image.open(io.BytesIO(png))
    assert (image.format, image.mode) == ("PNG", "RGBA")
    return shader.decode(), np.asarray(image)


def remove_godot_hints(source):
    """Godot takes samplers as uniforms with hints. The mock binds them to unit 0."""
    assert source.count("predict_grid : filter_nearest, repeat_disable;") == 1
    return source.replace(" : filter_nearest, repeat_disable", "")


def run_in_opengl(source, image, x, outputs):
    rows = Shader(
        wrap_in_host("rows.frag", source, INPUTS=x.shape[1], OUTPUTS=outputs), (len(x), outputs)
    )
    return rows.draw([np.dstack([x] * 4), image / 255], predict_grid=1)[..., 0].T


def run_in_wgpu(shader, image, x, outputs):
    import wgpu

    device, size = wgpu.utils.get_default_device(), (*image.shape[1::-1], 1)
    texture = device.create_texture(
        size=size, format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST"
    )
    device.queue.write_texture({"texture": texture}, image, {"bytes_per_row": 4 * size[0]}, size)
    table = device.create_buffer_with_data(data=np.float32(x), usage="STORAGE")
    results = device.create_buffer(size=4 * len(x) * outputs, usage="STORAGE|COPY_SRC")
    stage = {"module": device.create_shader_module(code=shader), "entry_point": "main"}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    encoder = device.create_command_encoder()
    compute_pass = encoder.begin_compute_pass()
    compute_pass.set_pipeline(pipeline)
    for group, bound in enumerate(
        [[{"buffer": table}, {"buffer": results}], [texture.create_view()]]
    ):
        entries = [{"binding": index, "resource": resource} for index, resource in enumerate(bound)]
        layout = pipeline.get_bind_group_layout(group)
        compute_pass.set_bind_group(group, device.create_bind_group(layout=layout, entries=entries))
    compute_pass.dispatch_workgroups(len(x))
    compute_pass.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(results), np.float32).reshape(-1, outputs)


def render_in_host(browser, host, model, size=SIZE):
    if host == "preview":
        return field.render_frames(model, *size, [0.0])[0]
    if host == "html":
        (page,) = model.export_files("html").values()
        with browser.open_page(page.decode(), size) as tab:
            return read_canvas(tab)
    source, image = export_with_atlas(model, host)
    if host == "isf":
        png = base64.b64encode(model.export_files("isf")["model.grid.png"]).decode()
        return browser.draw_isf(source, size, images={"predict_grid": f"data:;base64,{png}"})
    if host == "touchdesigner":  # it loads a file with the bottom row first
        return TouchDesigner(source, size, 1).draw([image[::-1] / 255])[::-1]
    source = convert_godot_to_glsl(remove_godot_hints(source))
    return Shader(wrap_in_host("godot.frag", source, size), size).draw([image / 255])[::-1]


GRIDS = [
    (1, sl.Grid(3, 1, 2, 9)),
    (2, sl.Grid(3, 2, 3, 21, wrap=True)),
    (3, sl.Grid(2, 4, 3, 11, table_size=101)),
    (4, sl.Grid(2, 8, 2, 4)),
]


@pytest.mark.parametrize(("inputs", "grid"), GRIDS, ids=str)
def test_the_function_agrees_in_every_language(inputs, grid, tmp_path):
    model, x = (
        build_grid_model(grid, inputs),
        np.random.default_rng(0).uniform(-0.2, 1.2, (24, inputs)),
    )
    expected, counts = quantize_model(model).predict(x), {"INPUTS": inputs, "OUTPUTS": 3}
    assert abs(expected - model.predict(x)).max() > 2e-4  # so the rounding is what is compared

    source, image = export_with_atlas(model, "glsl")
    assert source == model.export("glsl")
    assert_export_close(run_in_opengl(source, image, x, 3), expected)
    assert_export_close(run_in_opengl(source, image[::-1], x, 3), expected)
    run_glslang(ES_VERSION + wrap_in_host("rows.frag", source, **counts), "frag")
    source = remove_godot_hints(model.export("godot-function"))
    assert_export_close(run_in_opengl(source, image, x, 3), expected)

    source, image = export_with_atlas(model, "wgsl")
    assert_export_close(
        run_in_wgpu(wrap_in_host("rows.wgsl", source, **counts), image, x, 3), expected
    )
    source, spirv = wrap_in_host("rows.hlsl", model.export("hlsl"), **counts), tmp_path / "hlsl.spv"
    source = source.replace("Texture2D", "[[vk::binding(0, 1)]] Texture2D")
    run_glslang(source, "comp", "-D", "-V", "-e", "main", "-o", spirv)
    assert_export_close(run_in_wgpu(spirv.read_bytes(), image, x, 3), expected)


@pytest.mark.parametrize("host", ["preview", "touchdesigner", "godot", "isf", "html"])
def test_every_host_renders_a_grid(browser, host):
    for features in 1, 2, 4:
        model = build_grid_model(sl.Grid(3, features, 3, 21, wrap=True))
        actual = render_in_host(browser, host, model)[..., :3]
        assert_host_output_close(host, actual, predict_pixels(quantize_model(model), 2 * UV - 1))


def test_a_grid_may_follow_standardize():
    model = build_grid_model(sl.Grid(2, 4, 3, 9), before=[sl.Standardize()])
    model.scaling = [10, -3], [20, 8]
    x = [10, -3] + [20, 8] * UV.reshape(-1, 2)
    assert_export_close(
        run_in_opengl(*export_with_atlas(model, "glsl"), x, 3), quantize_model(model).predict(x)
    )

    surface = build_material(before=[sl.Standardize()])
    surface.scaling = [-1, 0], [2, 1]
    assert_export_close(
        render_filtered_maps(surface, 64), supersample_maps(quantize_model(surface), 64, 1)
    )


def test_a_filter_in_touchdesigner_has_the_grid_as_its_second_input():
    model = build_grid_model(sl.Grid(2, 4, 3, 5), inputs=3)
    source, image = export_with_atlas(model, "touchdesigner")
    actual = TouchDesigner(source, SIZE, 2).draw([PHOTO / 255, image[::-1] / 255])
    assert_export_close(
        actual[..., :3], predict_pixels(quantize_model(model), PHOTO[..., :3] / 255)
    )


def test_converted_or_mismatched_atlas_gives_magenta():
    model, x = build_grid_model(sl.Grid(2, 4, 3, 9)), np.full((1, 2), 0.5)
    source, image = export_with_atlas(model, "glsl")
    colours, alpha = image[..., :3], image[..., 3:]
    for wrong in (
        np.dstack([colours * (alpha / 255), alpha]),
        np.dstack([255 * (colours / 255) ** 2.2, alpha]),
        np.dstack([colours, np.full_like(alpha, 255)]),
        export_with_atlas(build_grid_model(sl.Grid(2, 4, 4, 9)), "glsl")[1],
    ):
        assert run_in_opengl(source, wrong, x, 3).tolist() == [[1, 0, 1]]


def render_filtered_maps(model, pixels, shift=0.0, footprint=1.0):
    """The maps as the export filters them for a square of that size."""
    source, image = export_with_atlas(model, "glsl")
    main = f"""uniform int first; out vec4 colour; void main() {{
        float y[7];
        vec2 uv = (gl_FragCoord.xy + {shift}) / {pixels}.0;
        predict_filtered(uv, {footprint} * dFdx(uv), {footprint} * dFdy(uv), y);
        colour = first == 0 ? vec4(y[0], y[1], y[2], y[3]) : vec4(y[4], y[5], y[6], 0.0);
    }}"""
    shader = Shader(source + main, (pixels, pixels))
    return np.dstack([shader.draw([image / 255], first=first) for first in (0, 4)])[..., :7]


def supersample_maps(model, pixels, samples, shift=0.0):
    along = (np.arange(pixels * samples) + 0.5 + shift * samples) / (pixels * samples)
    maps = predict_pixels(model, np.dstack(np.meshgrid(along, along)))
    return maps.reshape(pixels, samples, pixels, samples, -1).mean((1, 3))


@pytest.mark.parametrize("tiles", [True, False])
def test_material_is_exact_when_magnified_and_box_filtered_when_minified(tiles):
    model = build_material(tiles)
    assert_export_close(
        render_filtered_maps(model, 64), supersample_maps(quantize_model(model), 64, 1)
    )
    # Where pixels are the texels of the mipmap that is chosen, only its rounding is left.
    for pixels in 8, 2:
        exact = supersample_maps(model, pixels, 64 // pixels)
        actual = render_filtered_maps(model, pixels, footprint=2**0.75)
        np.testing.assert_allclose(actual, exact, atol=0.5 / 255 + 1e-5)
    for pixels in 24, 11, 5:
        shift = 0.375 * tiles
        exact = supersample_maps(model, pixels, 16, shift)
        error = np.mean((render_filtered_maps(model, pixels, shift) - exact) ** 2)
        assert error < np.mean((supersample_maps(model, pixels, 1, shift) - exact) ** 2) / 4


@pytest.mark.parametrize("host", ["touchdesigner", "godot", "isf", "html"])
def test_every_host_lights_a_material_as_the_preview_does(browser, host):
    model, size = build_material(), (10, 8)  # where the network and the mipmaps are mixed
    expected = render_in_host(browser, "preview", model, size)
    assert (expected[:, [0, -1]] == 0).all()
    assert expected[:, 1:-1, :3].std() > 0.02
    actual = render_in_host(browser, host, model, size)
    if host == "isf":  # gl_FragColor is mediump, and Mesa rounds this one to half floats
        np.testing.assert_allclose(actual, expected, atol=2**-12 + 1e-5, rtol=0)
    else:
        assert_host_output_close(host, actual, expected)


@pytest.mark.parametrize("language", ["hlsl", "wgsl"])
def test_a_materials_filter_is_translated(language):
    assert re.search(r"(fn|void) predict_filtered\(", build_material().export(language))


def render_on_mesh(source, size, expression, image=PHOTO, is_compatibility=True):
    assert source.startswith("shader_type spatial;\n")
    rest = re.sub(r"uniform (vec2 .*=)", r"const \1", source.partition("\n")[2])
    flag = str(is_compatibility).lower()
    source = wrap_in_host(
        "godot_spatial.frag", rest, size, OUTPUT_COLOUR=expression, IS_COMPATIBILITY=flag
    )
    run_glslang(ES_VERSION + source, "frag")
    return Shader(source, size).draw([image / 255])[::-1, :, :3]


def test_godots_spatial_material_gives_each_map_its_role():
    model = build_material(finest=4)
    source, image = export_with_atlas(model, "godot-spatial")
    source, maps = remove_godot_hints(source), supersample_maps(quantize_model(model), 8, 1)
    albedo = maps[..., :3]
    assert_export_close(render_on_mesh(source, (8, 8), "ALBEDO", image), albedo)
    linear = convert_srgb_to_linear(albedo)
    assert_export_close(
        render_on_mesh(source, (8, 8), "ALBEDO", image, is_compatibility=False), linear
    )
    assert_export_close(
        render_on_mesh(source, (8, 8), "NORMAL_MAP.xy, ROUGHNESS", image), maps[..., 4:]
    )


def test_godots_spatial_material_shows_ordinary_models():
    image = build_model([sl.Dense(3, "sigmoid")], 2, "mse")
    image.metadata["field"] = {"kind": "image", "box": [[-1, -0.5], [1, 0.5]]}
    actual = render_on_mesh(image.export("godot-spatial"), SIZE, "ALBEDO")
    assert_export_close(actual, predict_pixels(image, (2 * UV - 1) * (1, 0.5)))
    grade = build_model([sl.Dense(3, "sigmoid")], 3, "mse")
    actual = render_on_mesh(grade.export("godot-spatial"), SIZE, "ALBEDO")
    assert_export_close(actual, predict_pixels(grade, PHOTO[..., :3] / 255))


def test_atlas_has_one_byte_per_value_and_is_exempt_from_parameter_limit():
    model = build_grid_model(sl.Grid(2, 1, 100, 400))
    assert grids.count_atlas_bits(model.describe()) == (8 * (100**2 + 400**2), 0)
    source, image = export_with_atlas(model, "godot")
    assert 0 < image.size - (100**2 + 400**2) <= 4 * image.shape[1] + 8
    assert len(source) < 10_000
    assert grids.count_atlas_bits(build_material().describe()).mipmaps == 64 * (
        8**2 + 4**2 + 2**2 + 1
    )


def test_unsupported_grid_exports_are_rejected():
    for target in "shadertoy", "mpv", "touchdesigner-trainer":
        with pytest.raises(ValueError, match=r"a Grid needs a texture.* use glsl"):
            validate_request(target, "predict", has_grid=True)
    with pytest.raises(ValueError, match="a Grid needs a texture"):
        build_material().export("shadertoy")
    with pytest.raises(ValueError, match="hashed Grid"):
        build_grid_model(sl.Grid(2, 4, 3, 11, table_size=50)).export("isf")
    with pytest.raises(ValueError, match="is reserved"):
        build_material().export("godot", "roughness")
    with pytest.raises(ValueError, match="without a directory"):
        build_material().export_files("glsl", stem="a/b")


@pytest.mark.parametrize(
    "damage", [{"maps": []}, {"maps": [{"role": "albedo", "channels": 3}]}, {"size": ["1", 1]}]
)
def test_damaged_material_metadata_is_rejected(damage):
    model = build_material()
    model.metadata["field"] |= damage
    with pytest.raises(ValueError, match="damaged"):
        model.export("glsl")


def test_atlas_file_name_is_sanitized():
    stem = 'a"\\\n#error größe *'
    shader, _ = build_material().export_files("godot", stem=stem).values()
    assert "// Its grid is in a error gro U+00DF e x.grid.png," in shader.decode("ascii")


def test_command_writes_atlas_without_overwriting_another(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model, command = (
        build_grid_model(sl.Grid(2, 4, 3, 9)),
        ["export", "m.safetensors", "--to", "godot"],
    )
    model.save("m.safetensors")
    assert cli.main(command) != 0
    assert "name a file with -o" in capsys.readouterr().err

    command += ["-o", "wall.gdshader"]
    image, expected = tmp_path / "wall.grid.png", model.export_files("godot", stem="wall")
    image.write_bytes(b"mine")
    assert cli.main(command) != 0
    assert "--overwrite" in capsys.readouterr().err
    assert (image.read_bytes(), (tmp_path / "wall.gdshader").exists()) == (b"mine", False)
    assert cli.main([*command, "--overwrite"]) == cli.main(command) == 0
    assert {path.name: path.read_bytes() for path in tmp_path.glob("wall*")} == expected


def test_every_grid_template_variable_is_reserved():
    """It would hide the function. A new one belongs in reserved.txt."""
    hashed, words = build_grid_model(sl.Grid(2, 2, 3, 9, table_size=20)), set()
    for source in (
        build_material().export("godot"),
        build_material().export("isf"),
        hashed.export("godot"),
    ):
        code = re.sub(r"//.*", "", source)
        words |= set(re.findall(r"\b(?:float|int|[iu]?vec\d) (?!predict)(\w+)", code))
    assert {"mipmap_weight", "sum0", "slot"} < words
    ordinary = build_model([sl.Dense(1, "tanh"), sl.Dense(1, "sigmoid")], 1).export("isf")
    for word in sorted(words - set(re.findall(r"\w+", ordinary))):
        with pytest.raises(ValueError, match=f"{word}' is reserved"):
            validate_request("godot", word, has_grid=True)
