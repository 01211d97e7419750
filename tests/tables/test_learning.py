"""Model selection and the report, compared with scikit-learn and with synthetic tables."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, linear_model, metrics

import shaderlearn as sl
from shaderlearn import tables
from shaderlearn.tables import features, networks, selection
from tests.support.helpers import flatten_weights


@pytest.fixture
def prepare_columns(tmp_path):
    def prepare_columns(columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
        return tables.prepare(tmp_path / "data.csv", **options)

    return prepare_columns


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def train_and_score(table):
    return tables.Report(tables.train(table).model, table).score


def create_linear_model(kernel, activation="linear"):
    kernel = np.array(kernel, float)
    model = sl.Sequential([sl.Dense(kernel.shape[1], activation)])
    model.set_weights([kernel, np.zeros(kernel.shape[1])])
    return model


def test_a_small_table_scores_as_well_as_ridge(prepare_columns):
    table = prepare_columns(datasets.load_diabetes(as_frame=True).frame[:100])
    mean, std = table.X.mean(axis=0), table.X.std(axis=0)
    ridge = linear_model.Ridge().fit((table.X - mean) / std, table.y)
    assert (
        train_and_score(table)
        > ridge.score((table.held_out[0] - mean) / std, table.held_out[1]) - 0.01
    )


def test_a_small_nonlinear_table_selects_a_network(prepare_columns):
    x = np.linspace(-1, 1, 30)
    assert train_and_score(prepare_columns({"x": x, "y": x * x})) > 0.95


def test_the_linear_candidate_reaches_the_optimum(prepare_columns):
    table = prepare_columns(datasets.load_breast_cancer(as_frame=True).frame)
    x = features.RotatedFeatures(table).transform_inputs(table.X)
    actual = networks.LINEAR.fit_model(table, x, table.y, 0).predict(x)
    expected = linear_model.LogisticRegression(tol=1e-8, max_iter=999).fit(x, table.y)
    np.testing.assert_allclose(actual, expected.predict_proba(x), atol=0.01)


@pytest.mark.parametrize("column_count", [60, 900])
def test_nearly_collinear_columns_reach_the_ridge_optimum(prepare_columns, rng, column_count):
    factors = rng.normal(size=(100, 6))
    spectra = factors * 0.3 ** np.arange(6) @ rng.normal(1, 0.3, (6, column_count))
    table = prepare_columns(pd.DataFrame(spectra).add_prefix("x").assign(y=factors.sum(axis=1)))
    x = features.RotatedFeatures(table).transform_inputs(table.X).astype(float)
    expected = linear_model.Ridge().fit(x, table.y).predict(x)
    actual = networks.LINEAR.fit_model(table, x, table.y, 0).predict(x)
    np.testing.assert_allclose(actual[:, 0], expected, atol=0.01)


def test_hours_and_weekdays_are_learned_despite_an_uninformative_column(prepare_columns, rng):
    timestamps = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 8760, 2500), "h")
    rentals = np.isin(timestamps.hour, (8, 17, 18)) * (
        timestamps.day_of_week < 5
    ) * 10 + rng.normal(0, 1, 2500)
    zones = [f"zone {zone}" for zone in rng.integers(0, 200, 2500)]
    table = prepare_columns({"when": timestamps, "zone": zones, "rentals": rentals})
    assert len(table.schema.inputs[1].labels) > 190
    assert (
        train_and_score(table) > 1 - 1.25 / rentals.var()
    )  # the noise alone lowers R2 by 1 / variance


def test_an_informative_high_cardinality_column_is_used(prepare_columns, rng):
    zones = rng.integers(0, 150, 2000)
    y = rng.normal(size=150)[zones] + rng.normal(0, 0.1, 2000)
    table = prepare_columns(
        {"zone": [f"z{zone}" for zone in zones], "x": rng.normal(size=2000), "y": y}
    )
    with mock.patch.object(networks, "_MAX_STEP_COUNT", 100):
        assert train_and_score(table) > 0.95


@pytest.mark.parametrize("drops_high_cardinality", [False, True])
@pytest.mark.parametrize(
    "feature_type", [features.ScaledFeatures, features.RotatedFeatures, features.BinnedFeatures]
)
def test_the_saved_model_is_the_one_that_was_trained(
    prepare_columns, rng, feature_type, drops_high_cardinality
):
    columns = {"far": 1.7e9 + rng.normal(size=400), "skewed": rng.lognormal(0, 3, 400)}
    zones = [f"z{zone}" for zone in rng.integers(0, 40, 400)]
    table = prepare_columns(columns | {"zone": zones, "y": rng.normal(size=400)})
    transform = feature_type(table, drops_high_cardinality)
    values = transform.transform_inputs(table.held_out[0])
    model = sl.Sequential([sl.Dense(4, "tanh"), sl.Dense(1)], seed=0)
    expected = model.predict(values)
    assert expected.std() > 0.05
    np.testing.assert_allclose(
        transform.build_model(model.layers, model.get_weights()).predict(table.held_out[0]),
        expected,
        atol=1e-5,
    )


def test_selection_does_not_depend_on_the_held_out_rows(prepare_columns, rng):
    table = prepare_columns({"x": rng.normal(size=30), "y": rng.normal(size=30)})
    corrupted = replace(table, held_out=tuple(np.nan * array for array in table.held_out))
    with mock.patch.object(networks, "_MAX_STEP_COUNT", 10):
        np.testing.assert_array_equal(
            *(flatten_weights(tables.train(data).model) for data in (table, corrupted))
        )


@pytest.mark.parametrize("sizes", [(11, 1), (40, 2, 1), (60_000, 3)])
def test_every_fold_trains_on_every_class(prepare_columns, sizes):
    y = np.repeat(list("abc"[: len(sizes)]), sizes)
    table = prepare_columns({"x": np.arange(len(y)) % 7, "y": y})
    rows, folds = selection._assign_folds(table)
    assert len(set(rows)) == len(rows) < 20_010
    assert folds.max() >= 0
    for fold in range(folds.max() + 1):
        assert (folds == fold).any()
        assert len(set(table.y[rows[folds != fold]])) == len(sizes)


def test_the_classification_report_matches_sklearn(prepare_columns, rng):
    x = rng.normal(size=(3000, 15))
    y = (x + rng.normal(0, 0.5, x.shape)).argmax(axis=1)
    table = prepare_columns(np.column_stack([x, y]))
    report = tables.Report(model := create_linear_model(np.eye(15), "softmax"), table)
    targets, predictions = table.held_out[1], model.predict(table.held_out[0]).argmax(axis=1)
    np.testing.assert_array_equal(report.confusion, metrics.confusion_matrix(targets, predictions))
    assert report.score == pytest.approx(metrics.accuracy_score(targets, predictions))
    recall, lines = metrics.recall_score(targets, predictions, average=None), report.lines()
    assert [line.split()[-3] for line in lines[2:17]] == [f"{value:.1%}" for value in recall]
    error_counts = np.bincount(predictions[(targets == 0) & (predictions != 0)])
    assert f"'{error_counts.argmax()}.0' ({error_counts.max()})" in lines[2]
    assert report.render_image().size == (960, 440)


def test_the_regression_report_of_a_wide_table(prepare_columns, rng):
    x, weights = rng.normal(size=(2000, 100)), np.eye(100)[:, [90, 7]] @ [300, 100]
    y = x @ weights + rng.normal(0, 50, 2000)
    table = prepare_columns(
        {f"x{index}": column for index, column in enumerate(x.T)}
        | {"y": [f"{value:.0f} kg" for value in y]}
    )
    report = tables.Report(create_linear_model(weights[:, None] / table.target_std), table)
    errors = table.held_out[1] * table.target_std - table.held_out[0] @ weights
    assert f"within {np.median(np.abs(errors)):.4g} kg" in report.lines()[1]
    assert f"RMSE: {np.mean(errors**2) ** 0.5:.4g}," in report.lines()[0]
    expected, variance = {}, (table.held_out[1] * table.target_std).var()
    for index in 90, 7:  # the expectation over all pairs of rows
        term = table.held_out[0][:, index] * weights[index]
        expected[f"x{index}"] = (
            np.mean(((errors + term)[:, None] - term) ** 2 - errors**2) / variance
        )
    assert dict(list(report.importance.items())[:2]) == pytest.approx(expected, rel=0.1)
    assert len(report.lines()) == 3


def test_a_column_that_leaks_the_target_is_named(prepare_columns, rng):
    y = rng.choice(["left", "stayed"], 100)
    table = prepare_columns(
        {"x": rng.normal(size=100), "fee": np.where(y == "left", "due", "none"), "y": y}
    )
    report = tables.Report(create_linear_model([[0, 0], [1, 0], [0, 1]], "softmax"), table)
    assert "'fee' probably leaks the target" in report.lines()[-1]

    a, b = rng.normal(size=(2, 100))
    table = prepare_columns({"a": a, "b": b, "total": a + b})
    model = create_linear_model([[1 / table.target_std]] * 2)
    model.set_weights([model.get_weights()[0], np.array([-table.target_mean / table.target_std])])
    assert "may leak the target" in tables.Report(model, table).lines()[-1]
