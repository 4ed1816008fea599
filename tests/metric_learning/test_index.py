import copy

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import streamlearn
from streamlearn.metric_learning import MDML, SimilarityIndex
from tests.metric_learning.streams import diagonal_classes, rows
from tests.support.contract import assert_same_state


def keys(found):
    return [neighbor.key for neighbor in found]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_search_matches_brute_force(metric):
    X, index = np.random.default_rng(0).normal(size=(520, 8)), SimilarityIndex(metric)
    index.add_many(X[:500], range(500))
    for x, exact in zip(X[500:], cdist(X[500:], X[:500], metric), strict=True):
        order = exact.argsort().tolist()
        assert keys(index.search(x, 10)) == order[:10]
        assert keys(index.search(x, radius=exact[order[30:32]].mean())) == order[:31]
        odd = index.search(x, 3, where=lambda key, y: key % 2 and y is None)
        assert keys(odd) == [key for key in order if key % 2][:3]


def test_items_are_replaced_removed_and_pushed_out():
    index = SimilarityIndex(capacity=3)
    assert index
    assert index.search({"a": 1}, 5) == []
    for value, key in enumerate("pqrps"):
        index.add({"a": value}, key)
    assert {n.key: n.x["a"] for n in index.search({}, 9)} == {"r": 2, "p": 3, "s": 4}
    index.remove("p")
    with pytest.raises(KeyError):
        index.remove("q")
    assert (len(index), "r" in index, "p" in index) == (2, True, False)
    index.capacity = 1
    assert keys(index.search({}, 9)) == ["s"]


def test_a_fixed_distance_refuses_feedback():
    index = SimilarityIndex("cosine")
    index.add({"a": 1}, 0)
    before = copy.deepcopy(index)
    with pytest.raises(ValueError, match="cannot learn from feedback"):
        index.learn_pair({"a": 1}, {"b": 1}, True)
    assert_same_state(index, before)


def teach_by_pairs(index, X, y):
    for i in range(0, len(X), 2):
        index.learn_pair(X[i], X[i + 1], y[i] == y[i + 1])


def teach_by_triplets(index, X, y):
    for anchor, positive, negative in zip(X[y][::2], X[y][1::2], X[~y], strict=False):
        index.learn_triplet(anchor, positive, negative)


def teach_the_metric_by_pairs(index, X, y):
    index.metric.learn_pairs(X[::2], X[1::2], y[::2] == y[1::2])


def teach_the_metric_by_labels(index, X, y):
    index.metric.learn_many(X, y)


@pytest.mark.parametrize(
    "teach",
    [teach_by_pairs, teach_by_triplets, teach_the_metric_by_pairs, teach_the_metric_by_labels],
)
def test_the_search_follows_what_the_metric_learns_after_the_items_are_in(teach, tmp_path):
    X, y = diagonal_classes(1, 3060, 20)
    index = SimilarityIndex(MDML())
    index.add_many(X[:1000], range(1000))

    def precision():
        return np.mean([y[keys(index.search(X[i], 5))] == y[i] for i in range(3000, 3060)])

    before = precision()
    teach(index, X[1000:3000], y[1000:3000])
    assert precision() > before + 0.1
    streamlearn.save(index, tmp_path / "index")
    loaded = streamlearn.load(tmp_path / "index")
    for x in rows(X[3000:3010]):
        exact = np.argsort([index.metric.distance(x, z) for z in X[:1000]])
        assert keys(index.search(x, 5)) == keys(loaded.search(x, 5)) == exact[:5].tolist()
