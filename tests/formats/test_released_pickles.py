"""Released pickles load, predict the recorded values and resume training identically."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.fixtures.make_pickles import create_subjects, predict_sample, resume_training

PICKLES = sorted(Path(__file__).parents[1].glob("fixtures/pickles-*/*.pickle"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_pickle_predicts_and_resumes_training(path):
    with np.load(path.with_name("record.npz")) as archive:
        record = dict(archive)
    x, y = record["x"], record[record[f"{path.stem}.targets"].item()]
    subject = pickle.loads(path.read_bytes())

    if f"{path.stem}.saved" in record:
        saved, trained_on = record[f"{path.stem}.saved"], record[f"{path.stem}.trained_on"]
        np.testing.assert_allclose(predict_sample(subject, x[1]), saved, rtol=1e-5, atol=1e-5)
    else:  # an unfitted object must train like a newly constructed one
        reference_model = next(
            candidate for name, candidate, *_ in create_subjects() if name == path.stem
        )
        resume_training(reference_model, x[1], y[1])
        trained_on = predict_sample(reference_model, x[0])
    resume_training(subject, x[1], y[1])
    np.testing.assert_allclose(predict_sample(subject, x[0]), trained_on, rtol=1e-3, atol=1e-3)


def test_every_object_type_has_a_pickle():
    object_types = {path.stem.split("-")[0] for path in PICKLES}
    assert object_types == {"model", "logistic", "classifier", "regressor"}
