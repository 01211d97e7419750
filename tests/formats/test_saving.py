"""The model file, and pickles."""

import copy
import io
import json
import os
import pickle
import signal
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderlearn as sl
from tests.support.helpers import (
    assert_close,
    assert_same,
    build_small_model,
    flatten_weights,
    get_fuzz_example_count,
    run_python,
    sample_problem,
)
from tests.support.reference import GAUSSIAN

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, Y = sample_problem(23, 2, 3, "categorical_crossentropy")


def create_full_model():
    """Uses every type of object that a file can contain."""
    layers = [
        sl.Standardize(),
        sl.FourierFeatures(2, scale=0.2),
        sl.Dense(3, GAUSSIAN, l1=0.001, init=sl.Normal(0.5)),
        sl.Dropout(0.1),
        sl.Dense(4, sl.LeakyReLU(0.3), bias=False, l2=0.01),
        sl.Dense(3, "softmax"),
    ]
    optimizer = sl.AdamW(0.02, clip_norm=1.0, schedule=sl.CosineDecay(100, warmup=3))
    model = sl.Sequential(layers, optimizer=optimizer, seed=5)
    model.metadata = {"type": "Dense", "classes": ["α", "b", "c"]}  # noqa: RUF001
    return model


def create_trainer(model):
    return model.trainer(pd.DataFrame(X, columns=["u", "v"]), Y, 5, shuffle=True)


def save_and_load(model, directory):
    model.save(directory / "model.safetensors")
    return sl.load(directory / "model.safetensors")


def write_modified_file(path, change):
    tensors = safetensors.numpy.load_file(FIXTURES / "format-1.safetensors")
    with safetensors.safe_open(FIXTURES / "format-1.safetensors", "numpy") as file:
        header = json.loads(file.metadata()["shaderlearn"])
    change(header, tensors)
    safetensors.numpy.save_file(tensors, path, {"shaderlearn": json.dumps(header)})


@pytest.mark.parametrize(
    "round_trip",
    [
        save_and_load,
        lambda model, _: pickle.loads(pickle.dumps(model)),
        lambda model, _: copy.deepcopy(model),
    ],
    ids=["file", "pickle", "deepcopy"],
)
def test_resuming_in_mid_epoch_equals_an_uninterrupted_run(round_trip, tmp_path):
    uninterrupted, interrupted = create_full_model(), create_full_model()
    create_trainer(uninterrupted).step(30)
    create_trainer(interrupted).step(13)
    loaded = round_trip(interrupted, tmp_path)
    assert (repr(loaded), loaded.metadata) == (repr(interrupted), interrupted.metadata)
    trainer = create_trainer(loaded)
    assert trainer.cost == create_trainer(interrupted).cost
    trainer.step(17)
    assert_same(loaded, uninterrupted)
    assert loaded.predict(X).tolist() == uninterrupted.predict(X).tolist()
    trainer.reset()
    create_trainer(uninterrupted).reset()
    assert_same(loaded, uninterrupted)


def test_a_model_without_weights_saves_too(tmp_path):
    loaded, fresh = save_and_load(create_full_model(), tmp_path), create_full_model()
    create_trainer(loaded).step(3)
    create_trainer(fresh).step(3)
    assert_same(loaded, fresh)


def test_format_1_loads_completely():
    model = sl.load(FIXTURES / "format-1.safetensors")
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    assert (repr(model), model.metadata) == (
        repr(create_full_model()),
        create_full_model().metadata,
    )
    assert_close(
        model.predict(pd.DataFrame(X[:, ::-1], columns=["v", "u"])), expected["predictions"]
    )
    create_trainer(model).step(5)
    assert_close(flatten_weights(model), expected["weights five steps on"])


def create_zip(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return content.getvalue()


FOREIGN_FILES = {
    "model.pth": (create_zip("model/data.pkl", "model/data/0"), "PyTorch.*ONNX with torch.onnx"),
    "legacy.bin": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch.*ONNX with torch.onnx"),
    "model.keras": (create_zip("config.json", "model.weights.h5"), "Keras.*ONNX with model.export"),
    "model.h5": (b"\x89HDF\r\n\x1a\n" + bytes(64), "Keras.*ONNX with model.export"),
    "model.tflite": (b"\x1c\0\0\0TFL3", "TensorFlow.*ONNX with tf2onnx"),
    "model.sav": (pickle.dumps(print), "a pickle: convert it to ONNX"),
    "model.joblib": (b"x\x9c" + bytes(64), "a pickle: convert it to ONNX"),
    "model.pickle": ((FIXTURES / "format-2/grid.pickle").read_bytes(), "use pickle.load"),
}


@pytest.mark.parametrize("name", FOREIGN_FILES)
def test_another_frameworks_file_gets_conversion_advice(name, tmp_path):
    content, message = FOREIGN_FILES[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"cannot load .*{name}: .*{message}"):
        sl.load(tmp_path / name)


def test_a_truncated_or_foreign_file(tmp_path):
    original, path = (FIXTURES / "format-1.safetensors").read_bytes(), tmp_path / "bad"
    for content in (
        b"",
        original[:5],
        original[:200],
        original[:-1],
        b"a,b\n1,2\n" * 9,
        create_zip("xl/a"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"bad: it is truncated, or not a safetensors file"):
            sl.load(path)
    safetensors.numpy.save_file({"w": np.zeros(3)}, path)
    with pytest.raises(ValueError, match=r"another program.*convert it to ONNX"):
        sl.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, t: h.update(version=99, layers=[{"type": "New"}]), "version 99.*upgrade"),
        (lambda h, t: h.update(inputs=10**12), "limit"),
        (lambda h, t: h.update(inputs=10**6), "shape"),
        (lambda h, t: h["layers"][2].update(units=10**6), "shape"),
        (lambda h, t: h["layers"][0].update(type="os.system"), "unknown type"),
        (lambda h, t: h["layers"][5].update(activation="../../passes/job"), "unknown activation"),
        (lambda h, t: h["layers"][2]["activation"].update(value="z; } //"), "one GLSL expression"),
        (lambda h, t: h.update(names=["u"]), "does not name 2 inputs"),
        (lambda h, t: h.update(step=-1), "step"),
        (lambda h, t: t.pop("moment1.0"), "lacks 'moment1.0'"),
        (lambda h, t: t.update(extra=np.zeros(1)), "unexpected tensors.*extra"),
        (lambda h, t: t["weights.0"].fill(np.nan), "not finite"),
        (lambda h, t: t["spread"].fill(0), "spread"),
    ],
)
def test_an_inconsistent_file_is_rejected(tmp_path, change, message):
    write_modified_file(tmp_path / "bad", change)
    with pytest.raises(ValueError, match=f"cannot load .*{message}"):
        sl.load(tmp_path / "bad")


def iterate_entries(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from iterate_entries(child)


def assert_loads_or_is_rejected(path):
    try:
        outcome = np.isfinite(flatten_weights(sl.load(path))).all()
    except ValueError as error:
        outcome = "cannot load" in str(error) or "no weights" in str(error)
    assert outcome


@settings(max_examples=get_fuzz_example_count(200))
@given(
    st.integers(0, 10**6),
    st.sampled_from([None, True, -1, 0, 2**70, 1e400, 0.5, "", "x", [], [1], {}, {"type": []}]),
)
def test_fuzzed_headers(tmp_path, index, value):
    def change(header, _):
        entries = list(iterate_entries(header))
        container, key = entries[index % len(entries)]
        container[key] = value

    write_modified_file(tmp_path / "fuzzed", change)
    assert_loads_or_is_rejected(tmp_path / "fuzzed")


@settings(max_examples=get_fuzz_example_count(200))
@given(st.dictionaries(st.integers(0, 10**6), st.integers(0, 255), min_size=1, max_size=3))
def test_fuzzed_bytes(tmp_path, changes):
    content = bytearray((FIXTURES / "format-1.safetensors").read_bytes())
    for index, byte in changes.items():
        content[index % len(content)] = byte
    (tmp_path / "fuzzed").write_bytes(content)
    assert_loads_or_is_rejected(tmp_path / "fuzzed")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    build_small_model().save(path)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*model\.safetensors"):
        build_small_model(seed=1).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert_same(sl.load(path), build_small_model())


def test_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.safetensors"
    build_small_model().save(path)
    script = (
        "import os, sys, shaderlearn as sl\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "sl.Sequential([sl.Dense(1)]).save(sys.argv[1])"
    )
    assert run_python("-c", script, path).returncode == -signal.SIGKILL
    assert_same(sl.load(path), build_small_model())


def test_saving_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    build_small_model().save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert_same(sl.load(real), build_small_model())
