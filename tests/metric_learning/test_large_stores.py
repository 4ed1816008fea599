"""Stores that are large enough to group their rows, against a plain sort of all the distances."""

import copy
import functools
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import streamlearn
from streamlearn.metric_learning import AdaptiveKNNClassifier, KNNClassifier, KNNRegressor
from tests.support.contract import assert_same_state

N = 27_000


@functools.cache
def clusters(width=24):
    rng = np.random.default_rng(0)
    cluster = rng.integers(40, size=N + 400)
    return rng.normal(size=(len(cluster), width)) + 2 * rng.normal(size=(40, width))[
        cluster
    ], cluster


@functools.cache
def filled(width=24, in_order=False):
    X, cluster = clusters(width)
    keys = np.argsort(cluster[:N], kind="stable") if in_order else np.arange(N)
    index = KNNRegressor(metric="euclidean", window_size=2 * N)
    index.learn_many(X[keys], np.zeros(N), keys=keys.tolist())
    assert index._state.export()["neighborhood"]["search"]["current"]["partition"] is not None
    return index


def keys(found):
    return [neighbor.key for neighbor in found]


def recall(index, queries, stored, **question):
    X = clusters(queries.shape[1])[0]
    exact = stored[np.argsort(cdist(queries, X[stored]))[:, :10]]
    found = [keys(index.neighbors(x, 10, **question)) for x in queries]
    return np.mean([np.isin(wanted, given) for wanted, given in zip(exact, found, strict=True)])


@pytest.mark.parametrize(("width", "in_order"), [(2, False), (24, False), (24, True)])
def test_the_nearest_rows_are_found(width, in_order):
    assert recall(filled(width, in_order), clusters(width)[0][N : N + 100], np.arange(N)) > 0.98


def test_a_filter_reaches_past_the_nearest_groups():
    queries, few = clusters()[0][N : N + 3], np.arange(0, N, 2000)
    assert recall(filled(), queries, few, where=lambda key, _: key % 2000 == 0) == 1


def test_removed_rows_are_gone_and_the_rest_stay():
    index, (X, cluster) = copy.deepcopy(filled()), clusters()
    leaving = (cluster[:N] == 0) | (np.arange(N) % 5 == 0)
    for key in np.flatnonzero(leaving).tolist():
        index.remove(key)
    queries = np.vstack([X[:N][cluster[:N] == 0][:5], X[:N:500]])
    for each in index, copy.deepcopy(index):
        assert not any(leaving[keys(each.neighbors(x, 10))].any() for x in queries)
        assert recall(each, queries[5:], np.flatnonzero(~leaving)) > 0.95


def test_a_removed_row_that_was_a_group_by_itself_leaves_no_centre():
    index = copy.deepcopy(filled())
    index.learn_one(np.full(24, 30.0), 0, key="odd")

    def farthest():
        search = index._state.export()["neighborhood"]["search"]
        snapshots = filter(None, [search["current"], search["coming"]])
        return max(np.abs(snapshot["partition"]["centres"]).max() for snapshot in snapshots)

    before = farthest()
    index.remove("odd")
    assert farthest() < before / 2


@pytest.mark.parametrize("kind", [KNNClassifier, AdaptiveKNNClassifier])
def test_a_full_window_learns_and_resumes_exactly(kind, tmp_path):
    X, cluster = clusters()
    X, y = X[:, :8].astype(np.float32), cluster % 2
    (model := kind(window_size=22_000)).learn_many(X[:N], y[:N])
    streamlearn.save(model, tmp_path / "model")
    loaded = streamlearn.load(tmp_path / "model")
    for each in model, loaded:
        each.learn_many(X[N : N + 200], y[N : N + 200])
    assert_same_state(loaded, model)
    votes = y[np.argsort(cdist(X[-200:], X[:N]))[:, :5]].mean(axis=1) > 0.5
    assert np.mean(model.predict_many(X[-200:]) == y[-200:]) >= np.mean(votes == y[-200:]) - 0.02


@pytest.mark.skipif(sys.platform != "linux", reason="others may ration addresses")
def test_a_filling_window_grows_its_tables_in_place():
    X, cluster = clusters()
    model = AdaptiveKNNClassifier(window_size=N)

    def tables():
        store = model._state.neighborhood
        return [np.asarray(each) for each in (store.window.cells, store.vote.forest.table.cells)]

    model.learn_many(X[:17_000], cluster[:17_000] % 2)
    before = tables()
    model.learn_many(X[17_000:N], cluster[17_000:N] % 2)
    for old, new in zip(before, tables(), strict=True):
        assert new.size > old.size
        assert np.shares_memory(old[0], new[0])
    assert np.array_equal(tables()[1][1:25, :N].T, X[:N].astype(np.float32))
