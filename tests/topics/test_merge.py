import copy
import pickle

import numpy as np
import pytest

from streamlearn import topics
from tests.support.contract import assert_same_state
from tests.topics.corpora import (
    CLASSIFIERS,
    MODELS,
    REGRESSORS,
    TOPIC_MODELS,
    build,
    planted,
    recovered,
    reviews,
    targets,
)

X, SHARES = planted(4400)


def learn(model, rows):
    model.learn_many(X[rows], *targets(model, SHARES[rows]))
    return model


def sharded(model, head_start, n_rounds=1):
    learn(model, slice(head_start))
    for rows in np.array_split(np.arange(head_start, 4000), n_rounds):
        shards = [learn(copy.deepcopy(model), rows[i::4]) for i in range(4)]
        before = copy.deepcopy(shards[0])
        model._merge(shards)
        assert_same_state(shards[0], before)
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("head_start", [0, 100])
def test_sage_counts_merge_exactly(head_start):
    merged = sharded(topics.SAGEClassifier(), head_start)
    whole = learn(topics.SAGEClassifier(), slice(4000))
    for label, eta in whole.deviations.items():
        assert merged.deviations[label] == pytest.approx(eta, abs=1e-9)
    assert merged.predict_proba_one({}) == pytest.approx(whole.predict_proba_one({}))


@pytest.mark.parametrize("kind", TOPIC_MODELS)
@pytest.mark.parametrize("head_start", [0, 2, 400])
def test_matched_topics_are_as_good_as_one_streams(kind, head_start):
    # A supervised start may hold two themes in one topic, which takes more than a shard to undo.
    n_rounds = 8 if head_start == 400 and kind in CLASSIFIERS + REGRESSORS else 1
    merged, whole = (
        sharded(build(kind, 8), head_start, n_rounds),
        learn(build(kind, 8), slice(4000)),
    )
    assert len(recovered(merged)) == 5
    if kind in CLASSIFIERS + REGRESSORS:
        y = targets(whole, SHARES[4000:])[0]
        errors = [model.predict_many(X[4000:]) - y for model in (merged, whole)]
        ours, theirs = (
            (e != 0).mean() if kind in CLASSIFIERS else e @ e / y.var() / len(y) for e in errors
        )
        assert ours < theirs + 0.03
        assert kind in CLASSIFIERS or merged.predict_one({}) == pytest.approx(whole.predict_one({}))
    learn(merged, slice(4000, None))
    assert len(recovered(merged)) == 5


@pytest.mark.parametrize("kind", REGRESSORS)
def test_regressors_that_never_met_merge_to_the_quality_of_one_stream(kind):
    (words, y), (test_words, test_y) = reviews(4000, 0, 5), reviews(1000, 1, 5)
    whole, merged, *shards = (build(kind, 20) for _ in range(6))
    whole.learn_many(words, y)
    for i, shard in enumerate(shards):
        shard.learn_many(words[i::4], y[i::4])
    merged._merge(shards)
    ours, theirs = (np.square(m.predict_many(test_words) - test_y).mean() for m in (merged, whole))
    assert ours < theirs + 0.03 < 0.4


def test_topics_with_like_words_are_paired_by_what_they_predict():
    model, *shards = (build(topics.MedLDARegressor, 2) for _ in range(3))
    for shard, subjects in zip(shards, ("ab", "ba"), strict=True):
        for _ in range(200):
            shard.learn_one({subjects[0]: 9, "good": 1}, 1)
            shard.learn_one({subjects[1]: 9, "bad": 1}, -1)
    model._merge(shards)
    assert model.predict_one({"good": 9}) > 0.5 > -0.5 > model.predict_one({"bad": 9})


@pytest.mark.parametrize("kind", TOPIC_MODELS)
def test_merging_one_shard_gives_that_shard(kind):
    model = learn(build(kind, horizon=200), slice(300))
    shard = learn(copy.deepcopy(model), slice(300, 600))
    model._merge([shard])
    tolerance = 0.1 if kind is topics.SAGE else 1e-5  # merging also settles SAGE's fit
    np.testing.assert_allclose(model.components, shard.components, rtol=tolerance)


@pytest.mark.parametrize("kind", MODELS)
def test_empty_shards_merge_and_the_cap_holds(kind):
    model = build(kind, max_words=30)
    model._merge([copy.deepcopy(model)])
    assert model.vocabulary == []
    shards = [copy.deepcopy(model) for _ in range(3)]
    for i, shard in enumerate(shards[1:]):
        shard.learn_one({(i, j): 1 for j in range(25)}, *([i] if model._supervised else []))
    model._merge(shards)
    assert len(model.vocabulary) == 30


def test_facets_are_aligned_by_name():
    model = build(topics.SAGE)
    shards = [copy.deepcopy(model) for _ in range(2)]
    for i, shard in enumerate(shards):
        regions = (np.arange(1000) + i) % 2
        rows = np.hstack([X[1000 * i :][:1000], 2 * np.eye(2)[regions]])
        shard.learn_many(rows, np.array(["north", "south"])[regions])
    model._merge(shards)
    assert model.facet_words(1) == {"north": [100], "south": [101]}
