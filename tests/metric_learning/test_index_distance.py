"""Where the index's distance starts, and what feedback makes of it."""

import copy
import functools
import random

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from streamlearn import parallel
from streamlearn.metric_learning import SimilarityIndex
from streamlearn.metric_learning._store import store
from tests.metric_learning.test_index import filled, keys, people, reloaded
from tests.support.contract import assert_same_state


def distances(index, queries):
    """To every item, in order of key."""
    found = index.search_many(queries, len(index))
    return np.array([[m.distance for m in sorted(each, key=lambda m: m.key)] for each in found])


def precision(index, labels, queries, wanted):
    found = [keys(each) for each in index.search_many(queries, 10)]
    return 100 * np.mean(labels[found] == wanted[:, None])


def exact_precision(gaps, labels, wanted):
    return 100 * np.mean(labels[gaps.argpartition(9)[:, :10]] == wanted[:, None])


def as_bags(counts):
    rows = sparse.lil_array(counts)
    return [
        {f"w{j}": value for j, value in zip(*row, strict=True)}
        for row in zip(rows.rows, rows.data, strict=True)
    ]


# The start


@pytest.mark.parametrize("form", [sparse.csr_array, as_bags, np.asarray])
def test_counts_start_from_scikit_learns_tfidf(form):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.append([3, 2], np.full(1998, 0.015)), (19, 2000))
    index = filled(form(counts[:15]))  # so few that none waits to be counted
    weighted = TfidfTransformer().fit(counts[:15]).transform(counts).toarray()
    expected = cdist(weighted[15:], weighted[:15], "cosine")
    assert distances(index, form(counts[15:])) == pytest.approx(expected)


def test_sparse_weights_are_not_weighted_again():
    weights = sparse.random_array((60, 1000), density=0.02, rng=0).tocsr()
    expected = cdist(weights[50:].toarray(), weights[:50].toarray(), "cosine")
    assert distances(filled(weights[:50]), weights[50:]) == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_vectors_keep_their_own_geometry(form):
    X, y = load_digits(return_X_y=True)
    X = PCA(60, random_state=0).fit_transform(X)
    ours = precision(filled(form(X[::2])), y[::2], form(X[1::2]), y[1::2])
    assert ours > exact_precision(cdist(X[1::2], X[::2], "cosine"), y[::2], y[1::2]) - 0.5 > 90
    assert distances(filled(form(X[:40])), form(X[40:44])) == pytest.approx(cdist(X[40:44], X[:40]))


def test_records_start_from_scaled_columns():
    frame = load_wine(as_frame=True).data.sample(frac=1, random_state=0)
    expected = cdist(frame[:20], frame, "seuclidean", V=frame.var())
    assert distances(filled(frame), frame[:20]) == pytest.approx(expected, rel=0.06)
    assert distances(filled(frame.to_numpy(), "scaled"), frame[:20].to_numpy()) == pytest.approx(
        expected, rel=0.06
    )


@pytest.mark.parametrize("n_dummies", [6, 600])
@pytest.mark.parametrize("names_zeros", [False, True])
def test_an_income_beside_dummies_or_words_is_one_column(n_dummies, names_zeros):
    rng = random.Random(0)
    zeros = {f"d{j}": 0 for j in range(n_dummies * names_zeros)}
    rows = [
        zeros | {"income": rng.gauss(30_000, 5_000), f"d{i % n_dummies}": 1} for i in range(1200)
    ]
    index = filled(rows)
    for gap, expected in (0, 0), (5_000, 1):
        (match,) = index.search(rows[0] | {"income": rows[0]["income"] + gap}, keys=[0])
        assert match.distance == pytest.approx(expected / (1 + (n_dummies > 256)), rel=0.2)


@pytest.mark.parametrize("at", [0, 250, 500])
@pytest.mark.parametrize("form", [lambda a, b: {"amount": a, "age": b}, lambda *x: np.array(x)])
def test_a_far_amount_is_found_by_one_near_it(at, form):
    rng = np.random.default_rng(0)
    rows = [form(*x) for x in rng.normal(45, 5, (500, 2)).tolist()]
    rows[at:at] = form(50_000, 47), form(5_000, 45)
    index = filled(rows)
    assert keys(index.search(form(49_000, 45), 1)) == [at]
    ordinary = index.search(form(52, 45), 5)
    assert max(abs(next(iter(match.x.values())) - 52) for match in ordinary) < 2


def test_columns_are_read_as_everywhere_else():
    frame = pd.DataFrame(people(100)).assign(income=np.linspace(1e4, 9e4, 100))
    index, x = filled(frame), frame.iloc[3].to_dict()
    assert keys(index.search_many(frame[3:4].to_numpy(), 1)[0]) == [3]
    assert index.search(x | {"plan": f" {x['plan']} "}, 1)[0].distance == 0
    without = {name: value for name, value in x.items() if name != "income"}
    assert index.search(without) == index.search(x | {"income": None})
    with pytest.raises(ValueError, match="income"):
        index.search_many(frame.rename(columns={"income": "salary"}))


@functools.cache
def clinc_words(folder):
    texts = pd.read_json(folder / "clinc150_train.jsonl.gz", lines=True)
    texts = texts.sample(frac=1, random_state=0)[:8000]
    return CountVectorizer().fit_transform(texts.text), pd.factorize(texts.label)[0]


def test_words_match_tfidf_and_are_ahead_after_200_clicks(shared_data):
    counts, y = clinc_words(shared_data)
    weighted = TfidfTransformer().fit(counts[:6000]).transform(counts)
    gaps = -(weighted[7000:] @ weighted[:6000].T).toarray()
    index, tfidf = filled(counts[:6000]), exact_precision(gaps, y, y[7000:])
    assert precision(index, y, counts[7000:], y[7000:]) == pytest.approx(tfidf, abs=0.5)
    bags = [dict(zip(row.indices.tolist(), row.data, strict=True)) for row in counts[6000:6300]]
    for click in clicks(index, y, bags, y[6000:6300])[:200]:
        index.learn_clicks(*click)
    assert precision(index, y, counts[7000:], y[7000:]) > tfidf + 0.5


def test_near_duplicates_are_found_as_cosine_finds_them():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 3001)
    counts = rng.multinomial(12, shares / shares.sum(), 1000)
    edited = rng.binomial(counts[:200], 0.6) + rng.multinomial(4, shares / shares.sum(), 200)
    found = filled(as_bags(counts)).search_many(as_bags(edited), 1)
    ours = np.mean([each[0].key == i for i, each in enumerate(found)])
    cosines = sparse.csr_array(edited) @ (counts / np.linalg.norm(counts, axis=1)[:, None]).T
    assert ours >= max(np.mean(cosines.argmax(axis=1) == np.arange(200)), 0.94)


# Feedback


def clicks(index, labels, queries, wanted, only_top=False):
    """A relevant and an irrelevant item of each query's top 20."""
    rng, log = random.Random(0), []
    for query, label, found in zip(queries, wanted, index.search_many(queries, 20), strict=True):
        good = [key for key in keys(found) if labels[key] == label]
        bad = [key for key in keys(found) if labels[key] != label]
        if good and bad and not only_top:
            log.append((query, rng.choice(good), rng.choice(bad)))
        elif good and bad[:1] == [found[0].key]:
            log.append((query, good[0], bad[0]))
    return log


def taught(index, log):
    index = copy.deepcopy(index)
    for click in log:
        index.learn_clicks(*click)
    return index


def with_mistakes(log, share, seed=1):
    rng = random.Random(seed)
    return [(x, b, a) if rng.random() < share else (x, a, b) for x, a, b in log]


@functools.cache
def problem(kind):
    """Items of 20 subjects, with much that says nothing of the subject; and queries."""
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=2400)
    if kind == "words":
        subjects, styles = rng.integers(4, size=(2400, 2)), rng.integers(30, size=2400)
        X = [
            {f"s{label}-{j}": 1 for j in words} | {f"f{style}-{j}": 1 for j in range(2)}
            for label, words, style in zip(y, subjects, styles, strict=True)
        ]
    else:
        X = np.hstack([2 * rng.normal(size=(20, 6))[y], np.zeros((2400, 18))])
        X += rng.normal(size=X.shape) * np.repeat([1, 2], [6, 18])
        X = X @ linalg.qr(rng.normal(size=(24, 24)))[0]
    if kind == "records":
        X = pd.DataFrame(X * 10.0 ** rng.integers(-3, 4, 24)).add_prefix("x")
        X = X.assign(shop=rng.choice(list("abc"), 2400)).to_dict("records")
    return filled(X[:800]), y, X


@pytest.mark.parametrize("kind", ["vectors", "records", "words"])
def test_clicks_help_and_bad_logs_do_no_harm(kind):
    index, y, X = problem(kind)
    log, start = clicks(index, y, X[800:1800], y[800:1800]), precision(index, y, X[1800:], y[1800:])

    def gain(log):
        return precision(taught(index, log), y, X[1800:], y[1800:]) - start

    assert gain(log) > 15
    assert gain(with_mistakes(log, 0.1)) > 10
    assert np.mean([gain(with_mistakes(log, 0.5, seed)) for seed in range(3)]) > -1
    assert gain([(x, clicked, []) for x, clicked, _ in log]) > 0
    hardest = clicks(index, y, X[800:1000], y[800:1000], only_top=True)[:40]
    assert gain(random.Random(0).choices(hardest, k=2000)) >= 0


def twin_matrix(gaps, masks):
    """From the gaps to clicked and to skipped items. A mask picks the entries that a step moves."""
    _, n, width = gaps.shape
    root, ridge, first = np.eye(width), (1 + 0.3 * n / width) * np.eye(width), []
    lengths = (gaps**2).sum(axis=2)
    opening = min(2 * np.minimum(2 / (1 + (lengths[1] / lengths[0]) ** 4), 1).mean(), 1) ** 0.5
    for number, mask in enumerate(masks * 3):
        moved = gaps @ root
        squares = (moved**2).sum(axis=2)
        slopes = np.minimum(2 / (1 + (squares[1] / squares[0]) ** 4), 1)
        weights = slopes if number >= len(masks) else 1
        near, far = np.einsum("sij,sik,si->sijk", moved, moved, weights / squares) * mask
        noise = ((far - near) ** 2).sum()
        if np.ndim(mask):
            products = np.einsum("ijj,kjj->ikj", far - near, far - near)[~np.eye(n, dtype=bool)]
            noise += np.sqrt(2 * (products**2).sum())
        signal = max(1 - noise / ((far - near).sum(0) ** 2).sum(), 0)
        trust = max(first[number % len(masks) :]) if number >= len(masks) else opening
        first += [signal] * (number < len(masks))
        step = linalg.logm(far.sum(0) + ridge) - linalg.logm(near.sum(0) + ridge)
        root = root @ linalg.expm(signal**0.5 * trust * step)
    judged = gaps / np.linalg.norm(gaps, axis=2, keepdims=True)
    return root @ root.T / ((judged @ root) ** 2).sum(axis=2).mean()


@pytest.mark.filterwarnings("ignore:logm result")
@pytest.mark.parametrize(("width", "n_clicks"), [(5, 60), (130, 8)])
def test_the_metric_is_the_one_in_the_docstring(width, n_clicks):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(300, width)), rng.normal(size=(n_clicks, width))
    X[:, 0] *= width**0.5
    order = np.abs(queries[:, :1] - X[:, 0]).argsort()
    log = list(zip(queries, order[:, 0].tolist(), order[:, 150].tolist(), strict=True))
    index = taught(filled(X), log * 2)  # twice, so that none waits to be counted
    M = twin_matrix(queries - X[order[:, [0, 150]].T], [np.eye(width), 1] if width < 99 else [1])
    assert M[0, 0] > 1.5 * M[1, 1]
    asked = np.vstack([queries[:4], X[:2], X[:2] + 1e-7])
    expected = cdist(asked, X, "mahalanobis", VI=M)
    assert distances(index, asked) == pytest.approx(expected, rel=1e-6)
    assert keys(index.search(asked[0], 9)) == expected[0].argsort()[:9].tolist()
    embed = index.learned_metric.transform_many
    assert cdist(embed(asked), embed(X)) == pytest.approx(expected, rel=1e-6, abs=1e-12)
    shares = list(index.learned_metric.feature_importances.values())
    assert shares == pytest.approx(np.diag(M) / np.trace(M))


@pytest.mark.parametrize("kind", ["vectors", "words"])
def test_feedback_is_the_same_however_it_arrives(kind, tmp_path):
    index, y, X = problem(kind)
    log = list({str(each[0]): each for each in clicks(index, y, X[800:900], y[800:900])}.values())
    twice, by_rows = taught(index, log * 2), copy.deepcopy(index)
    for x, clicked, skipped in log:
        by_rows.learn_triplet(x, index[clicked], index[skipped])
        by_rows.search(x)
    for x, clicked, skipped in log[::-1]:
        by_rows.learn_pair(x, index[clicked], True)
        by_rows.learn_pair(x, index[skipped], False)
    merged = parallel.merge([taught(index, log[:50] * 2), taught(index, log[50:] * 2)])
    expected = distances(twice, X[-3:])
    assert expected != pytest.approx(distances(index, X[-3:]), rel=0.01)
    for other in by_rows, taught(index, log * 30), reloaded(twice, tmp_path):
        assert distances(other, X[-3:]) == pytest.approx(expected)
    assert distances(merged, X[-3:]) == pytest.approx(expected, rel=0.05)


def test_a_weight_says_how_much_a_query_counts():
    index, y, X = problem("vectors")
    log, start = clicks(index, y, X[800:1200], y[800:1200]), precision(index, y, X[1800:], y[1800:])
    right, wrong = log[::2], with_mistakes(log[1::2], 1)
    for w_right, w_wrong, sign in (1, 0.1, 1), (0.1, 1, -1):
        weighted = [(*click, w_right) for click in right] + [(*click, w_wrong) for click in wrong]
        assert sign * (precision(taught(index, weighted), y, X[1800:], y[1800:]) - start) > 5
    assert_same_state(taught(index, [(*log[0], 0)]), index)


def test_clicks_take_one_key_or_many():
    index = SimilarityIndex()
    index.add_many(np.eye(4), ["ab", ("c", 1), 2, 3])
    x, expected = np.ones(4), taught(index, [(np.ones(4), [("c", 1)], [2, 3])])
    for skipped in (2, 3), np.array([2, 3]), pd.Index([2, 3]), iter([2, ("c", 1), 3, 3]):
        assert_same_state(taught(index, [(x, ("c", 1), skipped)]), expected)
    before = copy.deepcopy(index)
    with pytest.raises(KeyError, match="absent"):
        index.learn_clicks(x, "ab", [2, "absent"])
    with pytest.raises(ValueError, match="negative"):
        index.learn_clicks(x, "ab", 2, w=-1)
    with pytest.raises(ValueError, match="finite"):
        index.learn_triplet({"new": 1}, x, {0: np.inf})
    assert_same_state(index, before)


def test_the_lesson_outlives_items_that_are_pushed_out_or_added_again():
    index, y, X = problem("vectors")
    index = taught(index, clicks(index, y, X[800:1400], y[800:1400]))
    shares = index.learned_metric.feature_importances
    index.add_many(X[:800], range(800))
    index.capacity = 10
    assert index.learned_metric.feature_importances == pytest.approx(shares)


def test_a_full_log_follows_the_newest_feedback(monkeypatch):
    monkeypatch.setattr(store, "MOST_VERDICTS", 600)
    index, y, X = problem("vectors")
    log, start = clicks(index, y, X[800:1800], y[800:1800]), precision(index, y, X[1800:], y[1800:])
    index = taught(index, with_mistakes(log[:600], 1) + log[600:])
    assert len(index._state.log) < 650
    assert precision(index, y, X[1800:], y[1800:]) > start + 10


def test_clicks_on_sentence_embeddings(shared_data):
    stored = np.load(shared_data / "clinc150_minilm.npz")
    order = np.random.default_rng(0).permutation(15_000)
    X, y = stored["X_train"][order], np.unique(stored["y_train"], return_inverse=True)[1][order]
    index = filled(X[:6000])
    start = precision(index, y, X[-1000:], y[-1000:])
    log = clicks(index, y, X[6000:10_000], y[6000:10_000])[:2000]
    hardest = clicks(index, y, X[6000:13_000], y[6000:13_000], only_top=True)[:588]
    replayed = random.Random(0).choices(hardest, k=10_000)
    assert precision(taught(index, log), y, X[-1000:], y[-1000:]) > start + 6
    assert precision(taught(index, replayed), y, X[-1000:], y[-1000:]) > start + 2
