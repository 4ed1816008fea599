"""A regressor believes true extremes, and is not harmed by false ones."""

import numpy as np
import pytest

from streamlearn import topics
from tests.topics.corpora import REGRESSORS, build, planted

pytestmark = pytest.mark.parametrize("kind", REGRESSORS)
N, rng = 12_000, np.random.default_rng(0)
X, SHARES = planted(N, length=20)
LEVEL = 1 + SHARES @ np.arange(5)
SKEWED = {
    "90% zeros": LEVEL * rng.lognormal(size=N) * (rng.random(N) < 0.1),
    "98% zeros": LEVEL * rng.lognormal(0, 0.5, N) * (rng.random(N) < 0.02),
    "2% a hundred times larger": LEVEL * np.where(rng.random(N) < 0.02, 100, 1),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["partial", "full"])
@pytest.mark.parametrize("name", SKEWED)
def test_predictions_add_up_to_a_skewed_total(kind, form, name):
    model, y = build(kind, 8, form=form), SKEWED[name]
    model.learn_many(X, y)
    assert model.predict_many(X).sum() / y.sum() == pytest.approx(1, abs=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("share", [0.01, 0.05])
def test_a_rare_subject_that_lifts_the_target_is_learned(kind, share):
    is_promoted = np.random.default_rng(1).random(N) < share
    documents = np.hstack([X * ~is_promoted[:, None], np.outer(is_promoted, [5, 5, 5, 5])])
    model = build(kind, 8)
    model.learn_many(documents, np.where(is_promoted, 600, 20) + LEVEL - 3)
    predictions = model.predict_many(documents)
    # LDA's dense shares leak a part of the lift, where the subject has no topic to itself.
    assert predictions[is_promoted].mean() > (540 if kind is topics.MedSTCRegressor else 360)
    assert predictions[~is_promoted].mean() == pytest.approx(20, abs=5)


@pytest.mark.parametrize("rows", [(0, 700), (5, 6), (300, 700)])
def test_two_targets_of_1e12_do_no_lasting_harm(kind, rows):
    model, y = build(kind, 8), LEVEL[:2000].copy()
    y[list(rows)] = 1e12
    with pytest.warns(UserWarning, match="was set aside"):
        model.learn_many(X[:2000], y)
    assert (
        np.square(model.predict_many(X[2000:3000]) - LEVEL[2000:3000]).mean() < 0.15 * LEVEL.var()
    )
