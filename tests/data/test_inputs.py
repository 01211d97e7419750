"""Accepted forms of data and arguments, and the errors for invalid ones."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import shaderlearn as sl
from tests.support.helpers import CORNERS, XOR, assert_same, build_small_model, flatten_weights

X, Y = np.array([[0, 1], [1, 0], [1, 1], [0, 0], [1, 0]]), np.array([1, 0, 1, 1, 0])
FORMS = {
    "list": lambda array: array.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": lambda array: np.broadcast_to(array, array.shape),
    "masked, with nothing masked": np.ma.asarray,
    "decimals": lambda array: np.vectorize(lambda value: Decimal(int(value)))(array),
    "frame": pd.DataFrame,
    "nullable frame": lambda array: pd.DataFrame(array).astype("Int64"),
    "mixed frame": lambda array: pd.DataFrame(array).astype({0: bool}),
} | {
    str(dtype): lambda array, dtype=dtype: array.astype(dtype)
    for dtype in (bool, np.uint8, np.int16, np.uint64, np.float16, np.longdouble, ">f4", object)
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_gives_the_same_model(form):
    plain, other, convert = build_small_model(), build_small_model(), FORMS[form]
    plain.fit(X, Y, 2, sample_weight=Y)
    other.fit(convert(X), convert(Y), 2, sample_weight=convert(Y))
    assert_same(plain, other)
    assert other.predict(convert(X)).tolist() == plain.predict(X).tolist()


def test_predictions_are_float32_rows():
    model = sl.Sequential([sl.Dense(3)])
    assert model.predict([1, 2, 3, 4]).shape == (4, 3)
    assert model.predict([[1]]).dtype == np.float32
    assert model.predict([]).shape == model.predict(np.empty((0, 1))).shape == (0, 3)
    assert sl.Sequential([sl.Dense(3)]).predict([]).shape == (0, 3)


def test_a_frames_columns_are_matched_by_name():
    frame, model = pd.DataFrame(X, columns=["a", "b"]), build_small_model()
    model.fit(frame, Y, 1)
    assert model.predict(frame[["b", "a"]]).tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match=r"\('a', 'c'\), but the model knows \('a', 'b'\)"):
        model.predict(frame.rename(columns={"b": "c"}))


@given(st.integers(0, 99_999), st.integers(0, 1), st.sampled_from([np.nan, np.inf, -np.inf, 1e39]))
def test_invalid_value_is_reported_by_row_and_column(row, column, value):
    x = np.zeros((100_000, 2))
    x[row, column] = value
    with pytest.raises(ValueError, match=f"X, row {row}, column {column} is .*finite"):
        build_small_model().predict(x)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [0, np.nan, 0, 0]}, "y, row 1, column 0 is NaN"),
        ({"X": [[0, 0]] * 3 + [[0, 10**400]]}, "X holds a number beyond float32"),
        ({"X": [[0, 0]] * 3 + [[0, None]]}, "X, row 3, column 1 is None"),
        ({"X": [[0, 0]] * 3 + [[0, "1.5"]]}, "X, row 3, column 1 is '1.5'"),
        ({"X": pd.DataFrame({"a": range(4), "b": list("wxyz")})}, "row 0, column 'b' is 'w'"),
        ({"X": np.ma.masked_equal(CORNERS, 1)}, "row 1, column 1 is NaN"),
        ({"X": CORNERS + 1j}, "real numbers"),
        ({"X": CORNERS.astype("datetime64[s]")}, "real numbers"),
        ({"X": scipy.sparse.csr_matrix(CORNERS)}, "dense array"),
        ({"X": None}, "X must be a list"),
        ({"X": [[0, 0], [0], [1, 1], [1, 0]]}, "different lengths"),
        ({"X": np.zeros((4, 2, 2))}, r"shape \(rows, columns\)"),
        ({"X": np.zeros((4, 0))}, "no columns"),
        ({"X": np.zeros((0, 2)), "y": []}, "no rows"),
        ({"y": [0, 1, 1]}, "X has 4 rows, but y has 3"),
        ({"y": CORNERS}, "y has 2 columns, but the last layer has 1"),
        ({"y": [0, 1, 2, 1]}, "y, row 2, column 0 is 2: .* 0 to 1"),
        ({"y": [1, 1, 1, 1]}, "every label in y is the same"),
        ({"sample_weight": [1, -1, 1, 1]}, "sample_weight, row 1.*negative"),
        ({"sample_weight": [0, 0, 0, 0]}, "sample_weight is zero"),
        ({"sample_weight": [1, 1]}, "sample_weight has 2"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"batch_size": 2.5}, "batch_size must be an integer"),
        ({"epochs": -1}, "epochs"),
        ({"shuffle": "no"}, "shuffle"),
        ({"restarts": 0}, "restarts"),
        ({"callbacks": print}, "callbacks must be a list"),
        ({"target_loss": np.nan}, "target_loss"),
        ({"patience": 3}, "patience needs validation"),
        ({"X": CORNERS[:2], "y": XOR[:2], "patience": 3, "validation_split": 0.5}, "too few rows"),
        ({"validation_split": 1}, "validation_split"),
        ({"validation_split": 0.25, "validation_data": (CORNERS, XOR)}, "not both"),
        ({"validation_data": CORNERS}, "validation_data must be"),
        ({"validation_data": ([[1, 2, 3]], [1])}, "validation_data X has 3 columns"),
    ],
)
def test_fit_rejects_invalid_arguments_before_any_change(changes, message):
    model = sl.Sequential([sl.Standardize(), sl.Dense(1, "sigmoid")])
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(**{"X": CORNERS, "y": XOR} | changes)
    with pytest.raises(ValueError, match="no weights"):
        model.get_weights()


@pytest.mark.parametrize(
    ("layer", "loss", "y", "message"),
    [
        (sl.Dense(3, "softmax"), None, [0, 3], "row 1.*indices from 0 to 2"),
        (sl.Dense(3, "softmax"), None, [0, -1], "indices"),
        (sl.Dense(3, "softmax"), None, [0, 1.5], "indices"),
        (sl.Dense(3, "softmax"), None, [0, 1e30], "indices"),
        (sl.Dense(2, "softmax"), None, [[1, 0], [1, 1]], "row 1.*sum to 1"),
        (sl.Dense(1), "hinge", [1, 2], "hinge takes"),
        (sl.Dense(1, "softplus"), "poisson", [1, -2], "not negative"),
    ],
)
def test_labels_outside_the_loss_domain_are_rejected(layer, loss, y, message):
    with pytest.raises(ValueError, match=message):
        sl.Sequential([layer], loss).trainer([0, 1], y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.Dense(0), "units"),
        (lambda: sl.Dense(True), "units"),
        (lambda: sl.Dense(1, "rleu"), "unknown activation 'rleu'.*relu"),
        (lambda: sl.Dense(1, np.tanh), "activation must be given by name"),
        (lambda: sl.Dense(1, init="xavier"), "unknown init"),
        (lambda: sl.Dense(1, l2=-1), "l2"),
        (lambda: sl.Dropout(1), "rate"),
        (lambda: sl.FourierFeatures(0), "n must"),
        (lambda: sl.LeakyReLU(-1), "slope"),
        (lambda: sl.SGD(-0.1), "learning rate"),
        (lambda: sl.SGD(np.nan), "learning rate"),
        (lambda: sl.SGD("0.1"), "learning rate"),
        (lambda: sl.SGD(0.1, nesterov=True), "nesterov needs a momentum"),
        (lambda: sl.Adam(betas=(0.9, 1)), "betas"),
        (lambda: sl.Adam(eps=0), "eps"),
        (lambda: sl.Adam(clip_norm=0), "clip_norm"),
        (lambda: sl.Adam(schedule=abs), "schedule"),
        (lambda: sl.CosineDecay(5, warmup=5), "warmup"),
        (lambda: sl.Sequential([]), "end with a Dense"),
        (lambda: sl.Sequential([sl.Dense(1), sl.Dropout(0.1)]), "end with a Dense"),
        (lambda: sl.Sequential([sl.Dense]), r"layers\[0\]"),
        (lambda: sl.Sequential([sl.Dense(1), sl.Standardize(), sl.Dense(1)]), "come first"),
        (lambda: sl.Sequential([sl.Dense(1), sl.FourierFeatures(1), sl.Dense(1)]), "come first"),
        (lambda: sl.Sequential([sl.Dense(1)], "l2"), "unknown loss"),
        (lambda: sl.Sequential([sl.Dense(1)], "binary_crossentropy"), "sigmoid"),
        (lambda: sl.Sequential([sl.Dense(1, "softmax")]), "at least 2"),
        (lambda: sl.Sequential([sl.Dense(1)], optimizer=sl.Adam), "optimizer must be"),
        (lambda: sl.Sequential([sl.Dense(1)], seed=-1), "seed"),
        (lambda: sl.Sequential([sl.Dense(1)], context="egl"), "context"),
        (lambda: build_small_model().predict([1, 2]), r"single row as \[row\]"),
        (lambda: build_small_model().trainer(CORNERS, XOR).step(-1), "n must"),
    ],
)
def test_invalid_arguments_are_rejected(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    "source", ["z; } void f() {", "z) + (z", "z // a", "#define", "{{ z }}", ""]
)
def test_an_activation_is_one_expression(source):
    with pytest.raises(ValueError, match="one GLSL expression"):
        sl.Activation(source, "1.0")


def test_an_activation_that_does_not_compile_shows_the_drivers_reason():
    model = sl.Sequential([sl.Dense(1, sl.Activation("z", "slop"))])
    for use in lambda: model.fit(CORNERS, XOR), lambda: model.predict(CORNERS):
        with pytest.raises(ValueError, match=r"(?s)not valid GLSL.*slop"):
            use()


def test_set_weights_validates_before_any_change():
    model = build_small_model()
    weights = model.get_weights()
    with pytest.raises(ValueError, match=r"shapes \[\(2, 3\), \(3,\), \(3, 1\), \(1,\)\]"):
        model.set_weights(weights[:3])
    with pytest.raises(ValueError, match=r"arrays\[3\].*NaN"):
        model.set_weights([array + 1 for array in weights[:3]] + [[np.nan]])
    weights[0][:] = 0  # a copy
    assert flatten_weights(model).tolist() == flatten_weights(build_small_model()).tolist()


def test_an_output_that_overflows_is_an_error():
    model = sl.Sequential([sl.Dense(1, init=10)])
    with pytest.raises(ValueError, match=r"row 1.*overflows"):
        model.predict([1, 3e38])


def test_prediction_that_exceeds_memory_is_rejected_with_its_size():
    model = sl.Sequential([sl.Conv2D(1, 1), sl.Upsample(64), sl.Upsample(64)])
    with pytest.raises(ValueError, match=r"\(4, 1048576, 1048576, 1\), needs 16,384\.0 GiB"):
        model.predict(np.zeros((4, 256, 256, 1)))
