"""ONNX files in the commands, and as shaders in their hosts."""

import io
import os

import numpy as np
import pandas as pd
import pytest

import shaderlearn as sl
from shaderlearn import cli, library, tables
from tests.support.export_filters import make_random_image
from tests.support.export_hosts import ES_VERSION, Shader, run_glslang, wrap_in_host
from tests.support.export_players import run_in_mpv
from tests.support.helpers import assert_close, run_python
from tests.support.onnx_files import (
    FIXTURES,
    convert_layout,
    create_example_input,
    predict_in_onnxruntime,
    write_graph,
)

MLP = str(FIXTURES / "mlp-dynamo.onnx")


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript", "keras"])
@pytest.mark.parametrize("network", ["mlp", "sine", "activations"])
def test_exported_functions_agree_with_onnxruntime(network, exporter):
    path = FIXTURES / f"{network}-{exporter}.onnx"
    expected = predict_in_onnxruntime(path, x := create_example_input(path, [16]))
    counts = {"INPUTS": x.shape[1], "OUTPUTS": expected.shape[1]}
    source = wrap_in_host("rows.frag", sl.from_onnx(path).export("glsl"), **counts)
    run_glslang(ES_VERSION + source, "frag")
    actual = Shader(source, expected.shape).draw([np.dstack([x] * 4)])
    assert_close(actual[..., 0].T, expected, 1e-4)


@pytest.mark.parametrize("name", ["espcn-torchscript", "fsrcnn-keras", "upscaler-dynamo"])
def test_upscalers_play_in_mpv_as_in_onnxruntime(name, tmp_path):
    path, hook = FIXTURES / f"{name}.onnx", tmp_path / "export_with_atlas.hook"
    assert cli.main(["export", str(path), "--to", "mpv", "-o", str(hook)]) == 0
    model = sl.from_onnx(path)
    image = make_random_image(24, 18, model.state.network.inputs)
    x = np.float32(image[None] / 255)
    x = x.transpose(0, 3, 1, 2) if model.metadata["onnx"]["input"] == "nchw" else x
    expected = convert_layout(model, "output", predict_in_onnxruntime(path, x))[0].clip(0, 1) * 255
    assert expected.std() > 3
    actual = run_in_mpv(hook.read_text(), image, (48, 36), tmp_path)
    assert abs(actual - expected).max() <= 2


def test_export_needs_no_opengl(tmp_path):
    script = f"""
import sys
from shaderlearn import cli, gpu
gpu.get_device = None
assert cli.main(["export", {MLP!r}, "--to", "onnx", "-o", "again.ONNX"]) == 0
sys.exit(cli.main(["export", "again.ONNX", "--to", "glsl"]))
"""
    root = str(library.SHADERS.parent)
    process = run_python("-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": root})
    expected = sl.from_onnx(MLP).export("glsl").replace("mlp-dynamo.onnx", "again.ONNX")
    assert (process.stderr, process.stdout) == ("", expected)


@pytest.mark.parametrize("network", ["mlp", "upscaler"])
def test_header_names_the_imported_file(network, tmp_path):
    path = tmp_path / 'net "1" <b>.onnx'
    sl.from_onnx(FIXTURES / f"{network}-dynamo.onnx").to_onnx(path)
    sl.from_onnx(path).save(tmp_path / "saved.safetensors")
    model = sl.load(tmp_path / "saved.safetensors")
    for target in "glsl", "isf", "html":
        source = model.export(target)
        assert "imported from net 1 b>.onnx" in source
        assert "trained" not in source
        assert tmp_path.name not in source


def test_rejected_import_writes_no_output(tmp_path, capsys):
    path, output = write_graph(tmp_path, "N,2", "y = Floor(x)"), tmp_path / "shader.glsl"
    assert cli.main(["export", str(path), "--to", "glsl", "-o", str(output)]) == 1
    assert "node 'y' (Floor)" in capsys.readouterr().err
    assert not output.exists()


def test_the_missing_extra_is_named():
    script = f"import sys, shaderlearn as sl\nsys.modules['onnx'] = None\nsl.from_onnx({MLP!r})"
    assert 'pip install ".[onnx]"' in run_python("-c", script).stderr


def test_predict_takes_columns_in_order(tmp_path, capsys):
    (table := tmp_path / "rows.csv").write_text("a;id;b;c\n0,5;p;1;2\n-1;q;0;3,25\n")
    assert cli.main(["predict", MLP, str(table), "--keep", "id"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("id,prediction_1,prediction_2\np,")
    expected = predict_in_onnxruntime(MLP, np.float32([[0.5, 1, 2], [-1, 0, 3.25]]))
    assert_close(np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, usecols=(1, 2)), expected)
    for content, message in [
        ("a,b,c,d\n1,2,3,4\n", "takes 3 inputs"),
        ("a,b,c\n1,2,3\n1,,3\n", "row 3, column 'b'"),
        ("a,b,c\n1,2,3 kg\n", "kg"),
    ]:
        table.write_text(content)
        assert cli.main(["predict", MLP, str(table)]) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("activation", "loss", "prefix"),
    [("sigmoid", None, "probability"), ("linear", "hinge", "score")],
)
def test_predict_uses_stored_names_and_labels(activation, loss, prefix, tmp_path, capsys):
    frame = pd.DataFrame({"size": [0.5, 2, -1], "weight": [3, 1.75, 0.5]})
    model = sl.Sequential([sl.Dense(1, activation)], loss)
    model.fit(frame, ["no", "yes", "no"], 1)
    model.set_weights([[[1.0], [-1.0]], [0.0]])
    model.to_onnx(path := tmp_path / "model.onnx")
    command = ["predict", str(path), str(table := tmp_path / "rows.csv")]

    frame[["weight", "size"]].assign(unused=7).to_csv(table, index=False)
    assert cli.main(command) == 0
    result = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert result.prediction.tolist() == ["no", "yes", "no"]
    assert_close(
        result[[f"{prefix}_yes"]].to_numpy(), predict_in_onnxruntime(path, np.float32(frame))
    )

    frame.to_csv(table, index=False, header=False)
    assert cli.main([*command, "--no-header"]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).equals(result)

    frame.rename(columns={"size": "height"}).to_csv(table, index=False)
    assert cli.main(command) == 1
    assert "no column 'size'" in capsys.readouterr().err


def test_a_table_model_keeps_its_columns_as_onnx(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [f"{row % 7},{'uv'[row % 2]},{['no', 'yes'][row % 7 > 3]}" for row in range(28)]
    (tmp_path / "t.csv").write_text("\n".join(["size,kind,fits", *rows]))
    table = tables.prepare("t.csv")
    model = sl.Sequential([sl.Standardize(), table.output_layer()], seed=0)
    model.fit(table.X, table.y, 1)
    table.attach(model).save("m.safetensors")
    assert cli.main(["export", "m.safetensors", "--to", "onnx", "-o", "m.onnx"]) == 0
    results = []
    for name in "m.safetensors", "m.onnx":
        assert cli.main(["predict", name, "t.csv"]) == 0
        results.append(np.loadtxt(io.StringIO(capsys.readouterr().out), str, delimiter=","))
    assert results[0][:, 0].tolist() == results[1][:, 0].tolist()
    assert_close(*(result[1:, 1:].astype(float) for result in results))
