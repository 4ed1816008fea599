"""A regressor believes true extremes, and is not harmed by false ones."""

import numpy as np
import pytest

from streamlearn import parallel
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


def promotions(share, seed, is_subject):
    """A promotion is a subject with words of its own, or one word in an ordinary document."""
    is_promoted = np.random.default_rng(seed).random(N) < share
    subject = np.hstack([X * ~is_promoted[:, None], np.outer(is_promoted, [5, 5, 5, 5])])
    documents = subject if is_subject else np.column_stack([X, is_promoted])
    return documents, np.where(is_promoted, 600, 20) + LEVEL - 3, is_promoted


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("share", [0.01, 0.05])
@pytest.mark.parametrize("is_subject", [True, False])
def test_a_promotion_that_lifts_the_target_is_learned(kind, is_subject, share, seed):
    documents, y, is_promoted = promotions(share, seed, is_subject)
    model = build(kind, 8, seed=seed)
    model.learn_many(documents, y)
    predictions = model.predict_many(documents)
    assert predictions[is_promoted].mean() == pytest.approx(600, rel=0.1)
    assert predictions[~is_promoted].mean() == pytest.approx(20, abs=5)


def test_a_words_effect_is_named_and_survives_a_merge(kind):
    documents, y, is_promoted = promotions(0.02, 0, False)
    models = [build(kind, 8), build(kind, 8)]
    for model, rows in zip(models, (slice(0, 6000), slice(6000, N)), strict=True):
        model.learn_many(documents[rows], y[rows])
    for model in models[0], parallel.merge(models):
        assert model.word_effects[100] == pytest.approx(580, rel=0.03)
        assert model.predict_one(documents[is_promoted][0]) == pytest.approx(600, rel=0.03)


@pytest.mark.parametrize("name", SKEWED)
def test_large_targets_that_come_by_chance_give_no_word_an_effect(kind, name):
    rare_words = np.random.default_rng(2).random((N, 300)) < 0.001
    model = build(kind, 8)
    model.learn_many(np.hstack([X, rare_words]), SKEWED[name])
    assert not model.word_effects


@pytest.mark.parametrize("rows", [(0, 700), (5, 6), (300, 700)])
def test_two_targets_of_1e12_do_no_lasting_harm(kind, rows):
    model, y = build(kind, 8), LEVEL[:2000].copy()
    y[list(rows)] = 1e12
    with pytest.warns(UserWarning, match="was set aside"):
        model.learn_many(X[:2000], y)
    assert (
        np.square(model.predict_many(X[2000:3000]) - LEVEL[2000:3000]).mean() < 0.15 * LEVEL.var()
    )
