"""A pipeline transforms its first batch before a topic model with a target has learned it."""

import numpy as np
import pandas as pd
import pytest

from streamlearn.linear_model import SparseClassifier, SparseRegressor
from tests.support.contract import assert_same_state
from tests.topics.corpora import CLASSIFIERS, REGRESSORS, build, planted, targets

pytestmark = [
    pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS),
    pytest.mark.filterwarnings("error"),
]
COUNTS, SHARES = planted(1500)
X = pd.DataFrame(COUNTS).add_prefix("w")


def loss_after_one_batch(kind, seed):
    """Over that of the best constant."""
    rows, later = np.split(np.random.default_rng(seed).permutation(1500), [1000])
    step, classifies = build(kind, 10, seed=seed), kind in CLASSIFIERS
    pipeline = step | (SparseClassifier() if classifies else SparseRegressor())
    y = pd.Series(*targets(step, SHARES))
    pipeline.learn_many(X.iloc[rows], y[rows])
    errors = pipeline.predict_many(X.iloc[later]).to_numpy() - y[later]
    return (errors != 0).mean() / 0.8 if classifies else (errors**2).mean() / y.var()


def test_the_next_step_learns_from_it(kind):
    losses = [loss_after_one_batch(kind, seed) for seed in range(8)]
    assert np.median(losses) < 0.2 and max(losses) < 0.5


def test_only_the_numbers_of_the_topics_depend_on_it(kind):
    asked, unasked = (build(kind, 8, seed_words={2: ["w0"]}) for _ in range(2))
    asked.transform_many(X)
    assert_same_state(asked, unasked)
    for model in asked, unasked:
        model.learn_many(X, *targets(model, SHARES))
    order = [unasked.top_words().index(words) for words in asked.top_words()]
    assert order[2] == 2 and sorted(order) == list(range(8))
    np.testing.assert_allclose(asked.components, unasked.components[order])
    np.testing.assert_allclose(asked.predict_many(X), unasked.predict_many(X), atol=1e-3)
    assert [order[event.topic] for event in asked.events] == [e.topic for e in unasked.events]
