"""The index as a store: what goes in comes out, and a search is exact."""

import copy
import math
import pickle
import random
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import feature_extraction
from scipy import sparse
from scipy.spatial.distance import cdist

import streamlearn
from streamlearn.metric_learning import MDML, KernelMDML, SimilarityIndex
from streamlearn.metric_learning._store import groups, store
from tests.metric_learning.streams import diagonal_classes
from tests.persist import surgery, test_damage
from tests.persist.make_fixtures import FIXTURES, STORED
from tests.support.contract import assert_same_state
from tests.support.faults import stopped_somewhere_new


def keys(found):
    return [match.key for match in found]


def saved(index, folder):
    streamlearn.save(index, folder / "index")
    return (folder / "index").read_bytes()


def reloaded(index, folder):
    saved(index, folder)
    return streamlearn.load(folder / "index")


def filled(X, metric=None, **options):
    index = SimilarityIndex(metric, **options)
    index.add_many(X, range(X.shape[0] if hasattr(X, "shape") else len(X)))
    return index


# Searching


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [2, 70])
def test_a_search_matches_brute_force(metric, width):
    X = np.random.default_rng(0).normal(size=(720, width))
    index, distances = filled(X[:700], metric), cdist(X[700:], X[:700], metric)
    for x, together, exact in zip(X[700:], index.search_many(X[700:], 10), distances, strict=True):
        order = exact.argsort().tolist()
        assert keys(together) == order[:10]
        assert together == index.search(x, 10)
        assert [match.distance for match in together] == pytest.approx(exact[order[:10]], abs=1e-12)
        assert keys(index.search(x, radius=exact[order[30:32]].mean())) == order[:31]
        odd = index.search(x, 3, where=lambda key, y: key % 2 and y is None)
        assert keys(odd) == [key for key in order if key % 2][:3]
        for step in 2, 100:  # a scan that passes over the others, and no scan
            allowed = index.search(x, 3, where=lambda key, _: key > 0, keys=range(0, 900, step))
            assert keys(allowed) == [key for key in order if key and key % step == 0][:3]


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1.7e9,
        lambda X: X * 1e90,
        lambda X: X * 1e-90,
        lambda X: X * [1e9, 1, 1e-9] + 1e6 * np.sign(X),
        lambda X: X + 1e12 * (np.arange(len(X)) % 2)[:, None],
        lambda X: X / (X[:, :1] ** 4 + 1e-9),
    ],
    ids=["offset", "huge", "tiny", "uneven", "two places", "long tails"],
)
def test_rounding_to_bytes_loses_no_neighbour(change):
    X = change(np.random.default_rng(0).normal(size=(1520, 3)))
    found = filled(X[20:]).search_many(X[:20], 4)
    assert [keys(each) for each in found] == cdist(X[:20], X[20:]).argsort()[:, :4].tolist()


def test_of_equal_items_the_newest_come_first():
    index = filled(np.ones((1000, 3)))
    assert keys(index.search(np.ones(3), 3)) == [999, 998, 997]
    assert len(index.search(np.ones(3), radius=0)) == 1000


def test_any_sequence_of_calls_agrees_with_a_dict(tmp_path):
    rng, index, kept = random.Random(0), SimilarityIndex("cosine", capacity=60), {}

    def cosine(x, z):
        dot = sum(value * z.get(word, 0) for word, value in x.items())
        return 1 - dot / math.hypot(*x.values()) / math.hypot(*z.values())

    for step in range(700):
        key = rng.randrange(90)
        x = {f"w{rng.randrange(5 + step)}": rng.random() for _ in range(rng.randint(1, 40))}
        if rng.random() < 0.15 and key in kept:
            index.remove(key)
            del kept[key]
        else:
            index.add(x, key, step)
            kept.pop(key, None)
            kept = dict([*kept.items(), (key, (x, step))][-60:])
        if step % 50 == 0:
            index = reloaded(index, tmp_path)
        assert list(index) == list(kept)
        found = index.search(x, 3)
        assert [(match.x, match.y) for match in found] == [kept[key] for key in keys(found)]
        exact = sorted(cosine(x, z) for z, _ in kept.values())[:3]
        assert [match.distance for match in found] == pytest.approx(exact, abs=1e-12)
    assert len(index._state.features) < 1.2 * len({word for x, _ in kept.values() for word in x})


def test_a_match_is_a_triple_that_outlives_its_item():
    index = SimilarityIndex("euclidean")
    index.add({"b": 3, "a": 0}, "k", {"title": "first"})
    (match,) = index.search({"b": 1}, where=lambda key, y: index[key]["b"] and y["title"])
    index.remove("k")
    index.add({"c": 1, "d": 2})
    x, y, distance = match
    assert (list(x.items()), y, distance) == ([("b", 3), ("a", 0)], {"title": "first"}, 2)
    assert pickle.loads(pickle.dumps(match)).key == match.key == "k"


def test_an_error_in_a_filter_reaches_the_caller():
    index = filled(np.eye(3))
    with pytest.raises(ZeroDivisionError):
        index.search(np.ones(3), where=lambda key, _: 1 / key)
    with pytest.raises(TypeError, match="collection of keys"):
        index.search(np.ones(3), keys="abc")
    assert index.search(np.ones(3), keys=[]) == []
    assert keys(index.search(np.ones(3), keys=pd.Series([1, 1, 7]))) == [1]


def test_threads_search_while_another_adds_and_teaches():
    X = np.random.default_rng(0).normal(size=(500, 8))
    index, found = filled(X[:200]), []

    def ask():
        found.extend(keys(index.search(X[i], 1)) == [i] for i in range(200))

    threads = [threading.Thread(target=ask) for _ in range(3)]
    for thread in threads:
        thread.start()
    for i in range(200, 500):
        index.add(X[i], i)
        index.learn_clicks(X[i], i - 1, i - 2)
    for thread in threads:
        thread.join()
    assert found == [True] * 600


# Large stores


def clusters(width, spread):
    rng, n = np.random.default_rng(0), groups.LARGE + 3000
    centres = spread * rng.normal(size=(40, width))
    return (rng.normal(size=(n, width)) + centres[np.sort(rng.integers(40, size=n))]).astype("f")


@pytest.mark.parametrize(("width", "spread"), [(2, 2), (24, 2), (24, 0)])
def test_a_large_store_finds_the_nearest(width, spread):
    X = clusters(width, spread)
    queries, X = X[::300], np.delete(X, np.s_[::300], axis=0)
    index, distances = filled(X), cdist(queries, X)

    def recall(allowed, **question):
        exact = allowed[distances[:, allowed].argpartition(9)[:, :10]]
        found = index.search_many(queries, 10, **question)
        return np.mean([np.isin(a, keys(b)) for a, b in zip(exact, found, strict=True)])

    every = np.arange(len(X))
    assert recall(every) > 0.98
    assert recall(every[::5], keys=every[::5]) == 1
    assert recall(every[::2000], where=lambda key, _: key % 2000 == 0) == 1
    assert [keys(each) for each in index.search_many(X[::500], 1)] == every[::500, None].tolist()
    radius = np.quantile(distances[0], 0.01)
    assert len(index.search(queries[0], radius=radius)) == (distances[0] <= radius).sum()
    for key in range(500):
        index.remove(key)
    assert recall(every[500:]) > 0.97


def test_vectors_take_little_more_than_their_own_memory():
    X = np.random.default_rng(0).normal(size=(2000, 384)).astype(np.float32)
    tracemalloc.start()
    index = filled(X)
    index.search(X[0])
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert X.nbytes < used < 1.7 * X.nbytes


# Nothing is lost


def test_an_item_comes_back_as_it_was_given(tmp_path):
    given = {
        "tenth": {"a": 0.1, "b": 0.0, "plan": "gold"},
        "gap": {"a": None, "b": 2.0**60, "plan": None},
        ("a", 1): {"c": -0.3},
        "empty": {},
    }
    one, many = SimilarityIndex(), SimilarityIndex()
    for index in one, many:
        index.add_many([{"a": i + 0.5, "b": 1} for i in range(30)])
    for key, x in given.items():
        one.add(x, key, [key])
    many.add_many(list(given.values()), list(given), [[key] for key in given])
    for index in one, many, reloaded(one, tmp_path):
        assert {key: index[key] for key in index} == given
        assert [index.search(x, 1)[0].y for x in given.values()] == [[key] for key in given]
        assert len(index) == 34
    with pytest.raises(KeyError, match="absent"):
        one["absent"]


def test_every_item_keeps_a_word_of_its_own():
    n = 60_000
    index = filled([{f"own{i}": 1, f"shared{i % 7}": 2} for i in range(n)])
    for i in 0, 1, 30_000, n - 1:
        assert index[i] == {f"own{i}": 1, f"shared{i % 7}": 2}
        assert keys(index.search({f"own{i}": 1}, 1)) == [i]


def test_an_early_post_is_found_by_its_own_word(shared_data):
    texts = pd.read_json(shared_data / "20newsgroups_train.jsonl.gz", lines=True).text
    bags = [dict.fromkeys(text.split(), 1) for text in texts[::2]]
    index, later = filled(bags), set().union(*bags[3:])
    assert len(later) > 100_000
    for i in range(3):
        assert index[i] == bags[i]
        own = min(bags[i].keys() - later.union(*bags[:i], *bags[i + 1 : 3]))
        assert keys(index.search({own: 1}, 1)) == [i]


def test_nothing_leaves_unless_there_is_a_capacity(monkeypatch):
    index = filled(np.arange(4.0)[:, None])
    assert index.capacity is None
    monkeypatch.setattr(store, "MOST_ITEMS", 5)
    before = copy.deepcopy(index)
    with pytest.raises(ValueError, match="at most 5 items"):
        index.add_many(np.ones((3, 1)), [0, 4, 5])
    assert_same_state(index, before)
    index.add_many(np.ones((2, 1)), [0, 4])
    with pytest.raises(ValueError, match="at most 5 items"):
        index.add(np.ones(1))
    index.add(np.ones(1), 2)
    assert list(index) == [1, 3, 0, 4, 2]


@pytest.mark.parametrize("metric", [lambda: None, MDML])
def test_items_are_replaced_removed_and_pushed_out(metric):
    index = SimilarityIndex(metric(), capacity=3)
    assert index
    assert index.search({"a": 1}, 5) == []
    for value, key in enumerate("pqrps"):
        index.add({"a": value}, key)
    assert {n.key: n.x["a"] for n in index.search({}, 9)} == {"r": 2, "p": 3, "s": 4}
    index.remove("p")
    with pytest.raises(KeyError):
        index.remove("q")
    assert (len(index), "r" in index, "p" in index) == (2, True, False)
    assert list(index.clone({"capacity": 1}, include_attributes=True)) == ["s"]
    index.capacity = 1
    assert keys(index.search({}, 9)) == ["s"]


def test_a_clone_can_start_from_another_distance():
    X = np.random.default_rng(0).normal(size=(100, 3))
    (index := filled(X)).remove(0)
    clone = index.clone({"metric": "cosine"}, include_attributes=True)
    assert clone.search(3 * X[1], 1)[0].distance == pytest.approx(0, abs=1e-12)


def people(n):
    rng = random.Random(0)
    return [
        {"age": rng.randrange(20, 25), "plan": rng.choice("ab"), "mail": f"user{i}@example.org"}
        for i in range(n)
    ]


@pytest.mark.parametrize("table", [list, pd.DataFrame])
def test_a_record_is_found_by_its_exact_copy(table):
    records = people(1000)
    found = filled(table(records)).search_many(table(records), 2)
    assert [(first.key, first.distance) for first, _ in found] == [(i, 0) for i in range(1000)]
    assert min(second.distance for _, second in found) > 1


@pytest.mark.parametrize("n_others", [0, 2, 300])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_removed_item_leaves_nothing_in_the_file(n_others, is_replaced, tmp_path):
    secret = {"age": 61.234567, "plan": "SECRET-plan", "mail": "SECRET@mail", "SECRET-word": 1}
    index = SimilarityIndex()
    index.add(secret, "gone", "SECRET-payload")
    index.add_many(people(n_others), range(n_others))
    others = list(range(min(n_others, 2)))
    index.learn_clicks({"mail": "SECRET-query"}, "gone", others)
    index.learn_clicks({"mail": "SECRET@mail"}, others[:1], others[1:])
    index.learn_clicks({"mail": "unrelated"}, others[:1], ["gone", *others[1:]])
    index.learn_pair(secret, people(1)[0], False)
    index.search(secret)
    number = np.float64(secret["age"]).tobytes()
    assert all(trace in saved(index, tmp_path) for trace in (b"SECRET", number))
    if is_replaced:
        index.add(people(1)[0], "gone")
    else:
        index.remove("gone")
    for data in saved(index, tmp_path), pickle.dumps(index):
        assert b"SECRET" not in data
        assert number not in data
        assert (b"gone" in data) == is_replaced
        assert (b"unrelated" in data) == (n_others > 0)
    assert [index[i] for i in range(n_others)] == people(n_others)
    assert index.search(secret) == reloaded(index, tmp_path).search(secret)


def test_a_row_of_missing_values_is_refused():
    X = np.random.default_rng(0).normal(size=(50, 8))
    index, blank = filled(X), np.full(8, np.nan)
    before, X[7] = copy.deepcopy(index), np.nan
    for call in index.add, index.search, lambda x: index.learn_clicks(x, 0, 1):
        for row in blank, dict.fromkeys(range(8)):
            with pytest.raises(ValueError, match="only missing values"):
                call(row)
    for batch in X, pd.DataFrame(X), sparse.csr_array(X):
        with pytest.raises(ValueError, match="row 7 has only missing values"):
            index.add_many(batch)
    assert_same_state(index, before)
    index.add(np.append(blank[1:], 0))
    assert len(index) == 51


def test_a_mostly_missing_vector_is_not_near_to_everything():
    X = np.random.default_rng(0).normal(size=(700, 64))
    X[0, 1:] = np.nan
    index = filled(X[:500])
    assert np.mean([0 in keys(found) for found in index.search_many(X[500:], 10)]) < 0.03
    assert keys(index.search(X[0], 1)) == [0]


def test_a_pipeline_passes_the_key_and_makes_the_query():
    index = SimilarityIndex()
    pipeline = feature_extraction.BagOfWords() | index
    for key, text in enumerate(["reset my password", "refund my order", "close the account"]):
        pipeline.learn_one(text, key=key)
    pipeline.learn_many(pd.Series(["lost card", "new address"]), keys=[3, 4])
    assert list(index) == [0, 1, 2, 3, 4]
    assert index[3] == {"lost": 1, "card": 1}
    assert keys(index.search(pipeline.transform_one("where is the refund for my order"), 1)) == [1]


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_as_keys_are_saved(zone, tmp_path):
    frame = pd.DataFrame(np.eye(3), pd.date_range("2024-01-01", periods=3, tz=zone))
    index = SimilarityIndex()
    index.add_many(frame, frame.index)
    loaded = reloaded(index, tmp_path)
    assert list(loaded) == list(frame.index)
    assert keys(loaded.search(np.ones(3), keys=frame.index[:1])) == [frame.index[0]]


# Exceptions and damage


def busy_index():
    """With keys, a stored start, and feedback that is partly in force."""
    index = filled(people(40))
    for i, x in enumerate(people(20)):
        index.learn_clicks(x | {"word": 1}, (i + 5) % 40, [i + 1, i + 2])
    index.remove(39)
    return index


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.remove(7),
        lambda index: index.add({"age": 1, "mail": "new"}, 7, "payload"),
        lambda index: index.learn_clicks({"age": 1, "other": 2}, [1, 2, 3], 4),
        lambda index: index.search_many(people(2), keys=range(9)),
        lambda index: index.mutate({"capacity": 30}),
    ],
    ids=["remove", "replace", "click", "search", "shrink"],
)
def test_a_call_that_is_stopped_anywhere_can_be_made_again(call):
    index, expected, tried = busy_index(), busy_index(), set()

    def sizes(index):
        return len(index), index._state.arrivals, len(index._state.log)

    before = sizes(index)
    assert index.learned_metric.feature_importances  # so that no call must work out the lesson
    call(expected)
    while stopped_somewhere_new(lambda: call(index), tried, 1, lambda: None):
        if sizes(index) == sizes(expected) != before:
            break  # it was stopped on its way out
    assert len(tried) > 3
    assert_same_state(index, expected)
    assert index.search_many(people(9)) == expected.search_many(people(9))
    assert [key for key in range(40) if key in index] == sorted(expected)


def test_a_damaged_file_is_refused_or_works(tmp_path):
    data, rng, outcomes = saved(busy_index(), tmp_path), random.Random(0), set()
    for _ in range(150):
        (tmp_path / "damaged").write_bytes(test_damage.damaged(data, surgery.opened(data), rng))
        with np.errstate(all="ignore"):
            outcomes.add(test_damage.try_file(tmp_path / "damaged", [(x, None) for x in people(2)]))
    assert outcomes == {"refused", "loaded"}


# Under a metric learner of the user's


def teach_by_pairs(index, X, y):
    for i in range(0, len(X), 2):
        index.learn_pair(X[i], X[i + 1], y[i] == y[i + 1])


def teach_by_triplets(index, X, y):
    for anchor, positive, negative in zip(X[y][::2], X[y][1::2], X[~y], strict=False):
        index.learn_triplet(anchor, positive, negative)


def teach_the_metric_by_labels(index, X, y):
    index.metric.learn_many(X, y)


@pytest.mark.parametrize("teach", [teach_by_pairs, teach_by_triplets, teach_the_metric_by_labels])
def test_the_search_follows_what_a_given_metric_learns(teach, tmp_path):
    X, y = diagonal_classes(1, 3060, 20)
    index = filled(X[:1000], MDML())

    def precision():
        found = index.search_many(X[3000:], 5)
        return np.mean(y[[keys(each) for each in found]] == y[3000:, None])

    before = precision()
    teach(index, X[1000:3000], y[1000:3000])
    assert precision() > before + 0.1
    loaded = reloaded(index, tmp_path)
    for x in X[3000:3005]:
        exact = np.argsort([index.metric.distance(x, z) for z in X[:1000]])
        assert keys(index.search(x, 5)) == keys(loaded.search(x, 5)) == exact[:5].tolist()
        assert keys(loaded.search(x, 2, keys=exact[1::2])) == exact[[1, 3]].tolist()


@pytest.mark.parametrize("kind", [MDML, KernelMDML])
def test_a_given_metric_takes_clicks_as_triplets(kind):
    X = np.random.default_rng(0).normal(size=(30, 4))
    by_clicks, by_triplets = filled(X[1:], kind()), filled(X[1:], kind())
    by_clicks.learn_clicks(X[0], 0, [1, 2])
    for skipped in X[2:4]:
        by_triplets.learn_triplet(X[0], X[1], skipped)
    assert_same_state(by_clicks, by_triplets)
    with pytest.raises(ValueError, match="cannot weigh a click"):
        by_clicks.learn_clicks(X[0], 0, 1, w=2)


# Files of release 0.2.0


@pytest.mark.parametrize(("name", "age"), [("SimilarityIndex", 120), ("SimilarityIndex-long", 700)])
def test_an_old_index_without_feedback_keeps_its_items(name, age):
    index = streamlearn.load(FIXTURES / "format2" / f"{name}.model")
    rows = [x for x, _ in STORED[name].stream(age)][-index.capacity :]
    assert (len(index), index.metric) == (len(rows), None)
    for x in rows:
        (match,) = index.search(x, 1)
        assert match.distance == 0
        assert {k: v for k, v in match.x.items() if v} == {
            k: v for k, v in x.items() if pd.notna(v) and v
        }


def test_an_old_index_keeps_what_its_metric_learned(tmp_path):
    """Release 0.2.0 wrote this file after 200 triplets, and gave these answers."""
    index = streamlearn.load(Path(__file__).with_name("stored") / "taught_index_format2.model")
    assert (index.capacity, type(index.metric)) == (None, MDML)
    assert list(index) == [*(key for key in range(60) if key not in (3, 5)), 3]
    for key in index:
        assert index[key] == {
            "a": key % 10,
            "b": key * 7 % 13 / 2,
            "mail": f"user{key}@example.org",
        }
    for each in index, reloaded(index, tmp_path):
        found = {match.key: match.distance for match in each.search({"a": 4, "b": 1}, 4)}
        assert found == pytest.approx({54: 0.0001, 34: 0.0001, 44: 0.0005, 4: 0.4344}, abs=1e-4)
    index.remove(4)
    index.add({"a": 4, "b": 1}, "new", "payload")
    assert index.search({"a": 4, "b": 1}, 1)[0].y == "payload"
