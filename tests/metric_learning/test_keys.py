"""Keys, removal, filters and resizing, on every neighbour model."""

import copy
import pickle
import random
import struct
import threading

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import streamlearn
from streamlearn import parallel
from streamlearn.metric_learning import (
    MDML,
    AdaptiveKNNClassifier,
    AdaptiveKNNRegressor,
    KNNClassifier,
    KNNRegressor,
)
from tests.metric_learning.streams import diagonal_classes, rows
from tests.support.contract import assert_same_state

MODELS = [KNNClassifier, KNNRegressor, AdaptiveKNNClassifier, AdaptiveKNNRegressor]
every_model = pytest.mark.parametrize("cls", MODELS)


def keys_of(model):
    return {neighbor.key for neighbor in model.neighbors({}, 10**6)}


def filled(cls, n=200, **settings):
    X, y = diagonal_classes(0, n, 4)
    model = cls(**settings)
    model.learn_many(X, y, keys=range(n))
    return model, X, y


@every_model
def test_a_neighbor_unpacks_as_three_and_has_its_key(cls):
    model, X, y = filled(cls)
    (nearest,) = model.neighbors(X[17], 1)
    x, target, distance = nearest
    assert (x, target, distance, nearest.key) == (rows(X)[17], y[17], 0, 17)
    assert pickle.loads(pickle.dumps(nearest)).key == 17


@every_model
def test_any_sequence_of_calls_keeps_what_a_dict_would(cls):
    rng, model, kept = random.Random(0), cls(window_size=40, metric="euclidean"), {}
    for step in range(1500):
        key, x = rng.randrange(60), {j: rng.random() for j in rng.sample(range(6), 3)}
        if rng.random() < 0.2 and key in kept:
            model.remove(key)
            del kept[key]
        elif rng.random() < 0.02:
            model.window_size = rng.randrange(10, 50)
        elif rng.random() < 0.02:
            model = pickle.loads(pickle.dumps(model))
        else:
            model.learn_one(x, 1, key=key)
            kept.pop(key, None)
            kept[key] = x
        kept = dict(list(kept.items())[-model.window_size :])
        if step % 10 == 0:
            stored = {n.key: {j: v for j, v in n.x.items() if v} for n in model.neighbors(x, 99)}
            assert stored == kept


@every_model
def test_a_batch_with_repeated_keys_equals_a_loop(cls):
    X, y = diagonal_classes(1, 400, 4)
    keys = [None if i % 7 == 0 else ("row", i * i % 53) for i in range(400)]
    looped, batched = cls(window_size=30), cls(window_size=30)
    for x, target, key in zip(X, y.tolist(), keys, strict=True):
        looped.learn_one(x, target, key=key)
    batched.learn_many(X, y, keys=keys)
    assert_same_state(looped, batched)


@every_model
def test_a_removed_row_is_in_no_later_file(cls, tmp_path):
    model, X, y = filled(cls)
    secret = [0.123456789012, -0.987654321098, 0.555555555123, 0.777777777456]
    model.learn_one(dict(enumerate(secret)), True, key="a secret key")
    model.learn_many(X[:5], y[:5])
    marks = [b"a secret key", *(struct.pack("d", value) for value in secret)]
    assert all(mark in pickle.dumps(model) for mark in marks)
    model.remove("a secret key")
    streamlearn.save(model, tmp_path / "model")
    for stored in model, streamlearn.load(tmp_path / "model"):
        assert not any(mark in pickle.dumps(stored) for mark in marks)
        assert stored.neighbors(dict(enumerate(secret)), 1)[0].distance > 0


@every_model
def test_a_refused_call_changes_nothing(cls):
    model, X, y = filled(cls)
    before = copy.deepcopy(model)
    with pytest.raises(KeyError, match="absent"):
        model.remove("absent")
    with pytest.raises(TypeError, match="key must be hashable"):
        model.learn_one({"new": 1}, 1, key=[1])
    with pytest.raises(ValueError, match="row 1 is nan"):
        model.learn_many(X[:2], y[:2], keys=[3, float("nan")])
    with pytest.raises(ValueError, match="keys"):
        model.learn_many(X[:2], y[:2], keys=[3])
    with pytest.raises(TypeError):
        model.learn_one({0: object()}, 1, key=3)
    with pytest.raises(ZeroDivisionError):
        model.neighbors(X[0], where=lambda key, y: 1 / 0)
    with pytest.raises(RuntimeError):
        model.neighbors(X[0], where=lambda key, y: model.remove(key))
    with pytest.raises(ValueError, match="radius"):
        model.neighbors(X[0], radius=-1)
    assert_same_state(model, before)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [5, 400])
def test_filters_and_radii_match_brute_force(metric, width):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(900, width)) * (rng.random((900, width)) < max(0.1, 4.9 / width))
    model = KNNClassifier(metric=metric)
    model.learn_many(X[:880], np.arange(880) % 3, keys=range(880))
    for x, exact in zip(X[880:], cdist(X[880:], X[:880], metric), strict=True):
        found = model.neighbors(x, 4, where=lambda key, y: key % 50 == 0 and y == 1)
        np.testing.assert_allclose([exact[n.key] for n in found], np.sort(exact[100::150])[:4])
        assert all(n.key % 150 == 100 for n in found)
        radius = np.sort(exact)[199:201].mean()
        within = model.neighbors(x, radius=radius)
        np.testing.assert_allclose([n.distance for n in within], np.sort(exact)[:200], atol=1e-12)
        assert len(model.neighbors(x, 7, radius=radius)) == 7


def test_fixed_distances_count_features_that_only_the_query_has():
    plain, cosine = KNNClassifier(metric="euclidean"), KNNClassifier(metric="cosine")
    for model in plain, cosine:
        model.learn_many([{"known": 2}, {}], ["word", "empty"])
    query = dict.fromkeys("abcde", 1) | {"known": 2}
    assert [n.distance for n in plain.neighbors(query)] == pytest.approx([5**0.5, 3])
    assert [n.distance for n in cosine.neighbors(query)] == pytest.approx([1 / 3, 1])


@every_model
def test_a_row_comes_back_as_it_was_given(cls):
    model = cls(nominal_attributes="auto")
    given = [{"pulse": 60.0 + i, "ward": "ab"[i % 2], "id": f"p{i}"} for i in range(300)]
    given[-1]["pulse"] = given[-2]["ward"] = None
    with pytest.warns(UserWarning, match="id"):
        model.learn_many(given, [i % 2 for i in range(300)], keys=range(300))
    for stored in model, pickle.loads(pickle.dumps(model)):
        assert {n.key: n.x for n in stored.neighbors(given[0], 300)} == dict(enumerate(given))


@every_model
def test_a_merge_keeps_the_newest_row_of_a_key_and_honours_removals(cls):
    start, X, _ = filled(cls, 20)
    first, second = copy.deepcopy(start), copy.deepcopy(start)
    first.remove(3)
    first.learn_one(X[0] + 1, 1, key="shared")
    second.learn_one(X[0] + 2, 0, key="shared")
    second.learn_one(X[0] + 3, 0, key=4)
    merged = parallel.merge([first, second], start=start)
    assert keys_of(merged) == {*range(20), "shared"} - {3}
    assert merged.neighbors(X[0] + 3, 1)[0].key == 4
    assert len(merged.neighbors({}, 99)) == 20


def test_a_neighbors_weight_counts_in_the_vote():
    model = KNNRegressor(2, metric="euclidean")
    model.learn_many([{0: -1}, {0: 2}, {0: 0}], [0, 10, 99], w=[1, 6, 0])
    assert model.predict_one({0: 0}) == pytest.approx(10 * (6 / 2) / (1 + 6 / 2))


def test_models_that_share_a_metric_keep_their_own_rows():
    X, y = diagonal_classes(3, 300, 4)
    metric = MDML()
    first, second = KNNClassifier(metric=metric), KNNRegressor(metric=metric)
    first.learn_many(X[:100], y[:100], keys=range(100))
    second.learn_many(X[100:200], X[100:200, 0], keys=range(100, 200))
    metric.learn_many(rows(np.hstack([X, X])[200:]), y[200:])
    assert keys_of(first) == set(range(100))
    assert keys_of(second) == set(range(100, 200))
    (nearest,) = first.neighbors(x := rows(X)[250], 1)
    assert nearest.distance == metric.distance(x, nearest.x)


def test_readers_do_not_take_turns():
    model, X, _ = filled(KNNClassifier)
    both, met = threading.Barrier(2), []

    def ask(i):
        met.extend(model.neighbors(X[i], 1, where=lambda key, y: key == i and both.wait(20) >= 0))

    threads = [threading.Thread(target=ask, args=(i,)) for i in (3, 4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted((n.key, n.distance) for n in met) == [(3, 0), (4, 0)]


def test_a_file_is_hardly_larger_than_its_rows(tmp_path):
    X, y = diagonal_classes(4, 4000, 64)
    model = KNNClassifier(window_size=4000)
    model.learn_many(X, y)
    streamlearn.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2.5 * X.astype(np.float32).nbytes
