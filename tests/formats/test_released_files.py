"""Format 2 model files and pickles load, predict the recorded values and resume training."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shaderlearn as sl
from shaderlearn import cli
from tests.fixtures.make_format_2 import RESUMED_STEP_COUNT, create_models
from tests.support.helpers import assert_close

FIXTURES = Path(__file__).parents[1] / "fixtures/format-2"
RECORD = dict(np.load(FIXTURES / "record.npz"))


@pytest.mark.parametrize("suffix", ["safetensors", "pickle"])
@pytest.mark.parametrize("name", create_models())
def test_model_predicts_and_resumes(name, suffix):
    path = FIXTURES / f"{name}.{suffix}"
    model = pickle.loads(path.read_bytes()) if suffix == "pickle" else sl.load(path)
    untrained, x, y = create_models()[name]
    assert repr(model) == repr(untrained)
    assert_close(model.predict(x), RECORD[f"{name}.saved"])
    model.trainer(x, y, 5, shuffle=True).step(RESUMED_STEP_COUNT)
    assert_close(model.predict(x), RECORD[f"{name}.resumed"])


@pytest.mark.parametrize("name", ["image", "image-grid", "material", "upscaler", "grade"])
def test_fitted_model_predicts_and_exports(name):
    model = sl.load(FIXTURES / f"{name}.safetensors")
    assert_close(model.predict(RECORD[f"{name}.x"]), RECORD[f"{name}.saved"])
    assert b"<canvas" in model.export_files("html")["model.html"]


@pytest.mark.parametrize("target", ["kind", "price"])
def test_table_model_predicts(target, tmp_path):
    tables, output_path = FIXTURES / "tables", tmp_path / "predictions.csv"
    arguments = tables / f"{target}.safetensors", tables / "new.csv", "-o", output_path
    assert cli.main(["predict", *map(str, arguments)]) == 0
    expected = pd.read_csv(tables / f"{target}.csv")
    origin = {"kind": 0, "price": 1e9}[target]
    actual = pd.read_csv(output_path)
    if origin:  # a relative tolerance would hide any error beside the origin
        actual, expected = actual - origin, expected - origin
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-5, atol=1e-6)
