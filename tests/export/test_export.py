"""The text of exports, rejected requests, and the command."""

import os
import re
import sys

import numpy as np
import pandas as pd
import pytest

import shaderlearn as sl
from shaderlearn import library
from shaderlearn.cli import main
from shaderlearn.compiler import literals
from shaderlearn.export import TARGETS, get_file_suffix
from tests.support.export_hosts import (
    DESKTOP_VERSION,
    ES_VERSION,
    Shader,
    run_glslang,
    wrap_in_host,
)
from tests.support.helpers import (
    assert_close,
    build_model,
    build_small_model,
    run_python,
    sample_problem,
)

SHADERS = [target for target in TARGETS if target != "cube"]  # which holds outputs, and not weights


def test_float32_literals_round_trip():
    values = np.random.default_rng(0).integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    values = values[abs(values) >= np.finfo(np.float32).tiny]
    texts = [literals.format_float(value) for value in values.tolist()]
    assert all(re.fullmatch(r"-?\d+\.\d+(e[+-]\d+)?", text) for text in texts)
    np.testing.assert_array_equal(np.float32([float(text) for text in texts]), values)


@pytest.mark.parametrize("target", SHADERS)
def test_weights_are_exported_exactly(target):
    model = build_model([sl.Dense(5, "tanh"), sl.Dense(3)], 3, "mse")
    model.set_weights(
        [array * 10.0 ** -(np.arange(array.shape[-1]) ** 2) for array in model.get_weights()]
    )
    numbers = re.findall(r"\d+\.\d+(?:e[+-]\d+)?", model.export(target))
    for array in model.get_weights():
        assert np.isin(abs(array), np.float32([float(text) for text in numbers])).all()


def test_two_exports_and_their_overloads_share_a_shader():
    one = build_model([sl.Dense(3, "selu"), sl.Dense(3, "softmax")], 1)
    two = build_model([sl.Dense(3, "selu"), sl.Dense(1, "silu")], 4, seed=1)
    source = one.export("glsl", "one") + two.export("glsl", name="two")
    assert "#version" not in source
    source += "out vec4 c; void main() { c = vec4(one(0.5), two(vec4(1.0, 2.0, 3.0, 4.0))); }"
    for version in (DESKTOP_VERSION, ES_VERSION):
        run_glslang(version + source, "frag")
    expected = np.hstack([one.predict([0.5]), two.predict([[1, 2, 3, 4]])])
    assert_close(Shader(source, (1, 1)).draw()[0], expected)


@pytest.mark.parametrize(
    "target", [target for target, host in TARGETS.items() if not host.is_filter_only]
)
def test_header_labels_inputs_and_outputs(target):
    model = sl.Sequential([sl.Dense(1)])
    x, y = sample_problem(4, 2)
    model.fit(pd.DataFrame(x, columns=["größe (m/s)", "高"]), y, epochs=1)
    model.metadata = {"inputs": 7, "outputs": ["income <= 50K; >3"]}
    source = model.export(target)
    assert "// x[0]: gro U+00DF e (m/s)\n// x[1]: U+9AD8\n// y[0]: income <= 50K; >3\n" in source
    model.metadata["inputs"] = ["first", "second"]
    assert "// x[1]: second\n" in model.export(target)


@pytest.mark.parametrize(
    "name", ["", "a b", "x(){}", "2d", "a__b", "gl_x", "é", "sin", "main", "float", "vec3", "fn"]
)
def test_invalid_function_names_are_rejected(name):
    with pytest.raises(ValueError, match="name"):
        build_small_model().export("glsl", name)


def build_model_for_each_view():
    shape, image = build_model([sl.Dense(1)], 3), build_model([sl.Dense(4)], 2)
    shape.metadata["field"] = {"kind": "shape", "box": [[0, 0, 0], [1, 1, 1]]}
    image.metadata["field"] = {"kind": "image", "box": [[0, 0], [1, 1]]}
    return [*(build_model([sl.Dense(width)], width) for width in (1, 2, 3, 4)), shape, image]


def test_touchdesigner_exports_are_valid_in_its_own_glsl_version():
    for model in build_model_for_each_view():
        source = wrap_in_host("touchdesigner.frag", model.export("touchdesigner"), INPUT_COUNT=1)
        run_glslang("#version 460\n" + source, "frag")


def test_every_template_identifier_is_reserved():
    """Such a variable would hide the function. A new one belongs in reserved.txt."""
    words, tiny = set(), build_model([sl.Dense(1)], 1)
    for model in build_model_for_each_view():
        for target in ("shadertoy", "touchdesigner", "godot", "isf", "html"):
            source = model.export(target).split("</script>\n\n<script>")[0].split("300 es")[-1]
            code = re.sub(r"(?s:/\*.*\*/)|//.*|#.*", "", source)
            words |= set(re.findall(r"(?<![\w.])(?!predict)[A-Za-z]\w*", code))

    def is_accepted(name):
        try:
            return bool(tiny.export("glsl", name))
        except ValueError:
            return False

    assert {"uv", "normal", "fragColor", "h1_0"} < words
    assert sorted(filter(is_accepted, words - {"location"})) == []


@pytest.mark.parametrize("target", SHADERS)
def test_oversized_model_error_gives_size_and_limit(target):
    limit = TARGETS[target].max_parameters
    model = sl.Sequential([sl.Dense(1)])
    model.set_weights([np.zeros((limit, 1)), np.zeros(1)])
    with pytest.raises(ValueError, match=f"has {limit + 1:,} parameters.* {target} is {limit:,}"):
        model.export(target)


@pytest.mark.parametrize("value", ["z * (1 / 2)", "z + (1 + 2) / -(4)", "float(int(z))"])
def test_integer_arithmetic_in_activation_is_rejected(value):
    with pytest.raises(ValueError, match="integers"):
        build_model([sl.Dense(1, sl.Activation(value, "1.0"))], 1).export("glsl")


def test_invalid_requests_are_rejected(monkeypatch):
    model = build_small_model()
    with pytest.raises(ValueError, match=r"unknown target 'metal'.*shadertoy"):
        model.export("metal")
    with pytest.raises(ValueError, match="no weights"):
        sl.Sequential([sl.Dense(1)]).export("glsl")
    with pytest.raises(ValueError, match="'filter' does not suit"):
        model.export("isf", view="filter")
    with pytest.raises(ValueError, match=r"mpv only filters images.*glsl"):
        model.export("mpv")
    with pytest.raises(ValueError, match="draws nothing"):
        model.export("glsl", view="plane")
    with pytest.raises(ValueError, match=r"Slang cannot translate.*nonsense"):
        build_model([sl.Dense(1, sl.Activation("nonsense(z)", "1.0"))], 1).export("wgsl")
    monkeypatch.setitem(sys.modules, "slangpy", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[translate\]"'):
        model.export("hlsl")


@pytest.mark.parametrize("box", [None, "0); discard; (", [[0, 0], [0, 1]], [[0], [1]], [{}] * 4])
def test_damaged_field_metadata_is_rejected(box):
    model = build_small_model()
    model.metadata["field"] = {"kind": "image", "box": box}
    with pytest.raises(ValueError, match="damaged"):
        model.export("html")


@pytest.mark.parametrize(
    ("layers", "input_count", "target", "view"),
    [
        ([sl.Grid(2, 4, 3, 11, table_size=50), sl.Dense(2)], 2, "shadertoy", None),
        ([sl.Dense(1)], 30_000, "godot", None),
        ([sl.Dense(3)], 3, "mpv", "plane"),
        ([sl.Conv2D(3)], 3, "cube", None),
    ],
)
def test_suggested_targets_accept_the_model(layers, input_count, target, view):
    model = sl.Sequential(layers).build(input_count)
    with pytest.raises(ValueError, match="Export it to ") as error:
        model.export(target, view=view)
    suggested = str(error.value).partition("Export it to ")[2].split(" or ")
    for alternative in set(suggested) - {"hlsl", "wgsl"}:  # Slang is slow, and has glsl's limits.
        assert "predict" in model.export(alternative, view=view)


def test_the_view_can_be_chosen():
    model = build_model([sl.Dense(3)], 3)
    assert "predict_filter_colour" in model.export("godot")
    assert "predict_filter_colour" not in model.export("godot", view="plane")


def test_the_command_needs_no_opengl(tmp_path):
    model = build_model([sl.Dense(3)], 3)
    model.fit(*sample_problem(5, 3, 3), epochs=2)
    model.save(tmp_path / "m.safetensors")
    script = f"""
import sys
from shaderlearn import cli, gpu
gpu.get_device = None
for target in {SHADERS}:
    assert cli.main(["export", "m.safetensors", "--to", target, "--name", "f", "-o", target]) == 0
sys.exit(cli.main(["export", "m.safetensors", "--to", "glsl"]))
"""
    root = str(library.SHADERS.parent)
    process = run_python("-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": root})
    assert (process.stderr, process.stdout) == ("", model.export("glsl"))
    for target in SHADERS:
        assert (tmp_path / target).read_text() == model.export(target, "f")
    assert [get_file_suffix(target) for target in ("godot", "isf", "wgsl")] == [
        ".gdshader",
        ".fs",
        ".wgsl",
    ]


def test_failed_command_preserves_input_and_existing_output(tmp_path, capsys):
    model, old = tmp_path / "m.safetensors", tmp_path / "old.glsl"
    build_small_model().save(model)
    old.write_text("old")
    before = model.read_bytes()
    assert main(["export", str(model), "--to", "glsl", "-o", str(model)]) == 1
    assert main(["export", str(model), "--to", "nothing", "-o", str(old)]) == 1
    assert (model.read_bytes(), old.read_text()) == (before, "old")
    assert len(capsys.readouterr().err.splitlines()) == 2
