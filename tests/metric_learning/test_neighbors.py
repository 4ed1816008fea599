import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from streamlearn.metric_learning import MDML, KernelMDML, KNNClassifier, KNNRegressor
from streamlearn.metric_learning._states import states
from tests.metric_learning.streams import diagonal_classes, progressive, rows
from tests.support.contract import assert_same_state


def documents(seed, n_rows, n_words):
    """Sparse counts in which words 0 to 9 mark one class, and 10 to 19 the other."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    words = np.hstack(
        [rng.integers(0, 10, (n_rows, 3)) + 10 * y[:, None], rng.integers(20, n_words, (n_rows, 9))]
    )
    counts = (rng.uniform(1, 2, words.size), (np.repeat(np.arange(n_rows), 12), words.ravel()))
    return sparse.csr_array(counts, (n_rows, n_words)), y


def sparse_rows(X):
    return [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X]


@pytest.mark.parametrize(("k", "window"), [(1, 1), (5, 150), (40, 333), (7, 5)])
def test_euclidean_votes_match_scikit_learn(k, window):
    X, y = diagonal_classes(0, 540, 5)
    X, values, kept = X * [1, 2, 3, 4, 5] + 1e6, X[:, 0], slice(500 - window, 500)
    classifier, regressor = (cls(k, window, "euclidean") for cls in (KNNClassifier, KNNRegressor))
    classifier.learn_many(X[:500], y[:500])
    regressor.learn_many(X[:500], values[:500])
    settings = {"n_neighbors": min(k, window), "weights": "distance", "algorithm": "kd_tree"}
    expected = KNeighborsRegressor(**settings).fit(X[kept], values[kept]).predict(X[500:])
    np.testing.assert_allclose(regressor.predict_many(X[500:]), expected)
    expected = KNeighborsClassifier(**settings).fit(X[kept], y[kept]).predict(X[500:])
    np.testing.assert_array_equal(classifier.predict_many(X[500:]), expected)


@pytest.mark.parametrize("layout", ["narrow", "wide", "sparse", "kernel"])
def test_neighbors_are_those_of_a_brute_force_search(layout):
    if layout == "sparse":
        X, y = documents(1, 1800, 600)
        points = sparse_rows(X)
    else:
        X, y = diagonal_classes(1, 1800, 200 if layout == "wide" else 6)
        points = rows(X)
    metric = KernelMDML(budget=16) if layout == "kernel" else MDML(max_rank=8)
    model = KNNClassifier(window_size=300, metric=metric)
    model.learn_many(X[:900], y[:900])
    assert model.__getstate__()["state"]["neighborhood"]["search"]["current"]["sparse"] == (
        layout == "sparse"
    )
    recalled = 0
    for t in range(900, 1800, 30):  # at snapshots of every age
        x, window = points[t], points[t - 300 : t]
        found = model.neighbors(x)
        exact = np.array([metric.distance(x, z) for z in window])
        recalled += np.isin([window.index(n.x) for n in found], exact.argsort()[:5]).sum()
        assert [n.distance for n in found] == sorted(metric.distance(x, n.x) for n in found)
        model.learn_many(X[t : t + 30], y[t : t + 30])
    assert recalled == 5 * 30
    assert model.neighbors(points[-1], 1) == [(points[-1], y[-1], 0)]


def test_the_newest_of_equal_points_wins():
    model = KNNClassifier(1, window_size=7)
    for label in range(20):
        model.learn_one({"a": 1}, label)
        assert model.predict_one({"a": 1}) == label


def test_a_prediction_and_the_learning_that_follows_share_a_search():
    model = KNNClassifier()
    progressive(model, *diagonal_classes(2, 300, 4))
    assert model._state.count_searches() <= 301  # the very first row brings new features


def test_a_late_class_is_learned():
    X, y = diagonal_classes(3, 5040, 4)
    model = KNNClassifier()
    model.learn_many(X[:5000], y[:5000])
    model.learn_many(X[5000:] + 6, ["late"] * 40)
    shares = model.predict_proba_one(dict.fromkeys(range(4), 6))
    assert shares == pytest.approx({False: 0, True: 0, "late": 1}, abs=0.01)


def test_a_copy_made_after_the_window_wraps_goes_on_alike():
    X, y = diagonal_classes(4, 700, 150)
    model = KNNClassifier(window_size=90, metric=MDML(max_rank=6, n_components=2))
    model.learn_many(X[:333], y[:333])
    twin = pickle.loads(pickle.dumps(model))
    twin.learn_many(X[333:], y[333:])
    progressive(model, X[333:], y[333:].tolist())
    assert_same_state(model, twin)
    assert twin.metric._state is twin._state.source


@pytest.mark.parametrize("model", [MDML(), KNNClassifier()], ids=str)
def test_memory_is_set_by_the_window(model):
    X, y = diagonal_classes(5, 100_000, 4)
    X[X < -1] = 0  # rows of many lengths
    model, held = model.clone(), []
    tracemalloc.start()
    try:
        for part in np.split(np.arange(100_000), 5):
            model.learn_many(X[part], y[part])
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert 50_000 < held[0] < 2_000_000
    assert max(held) < held[0] + 40_000  # less than a byte for every two rows


def test_rows_of_any_length_stay_whole_while_the_window_packs_them():
    rng, model, kept = np.random.default_rng(0), KNNClassifier(5, 200, "euclidean"), {}
    for key in range(3000):
        names = rng.choice(90, rng.integers(1 + key % 700 // 10), replace=False).tolist()
        kept[key] = {name: 1.0 + key + name / 100 for name in names}
        model.learn_one(kept[key], 0, key=key)
        if len(kept) > 200:
            del kept[min(kept)]
        if key % 7 == 0:
            model.remove(leaving := rng.choice(list(kept)).item())
            del kept[leaving]
        if key % 50 == 0:
            found = {each.key: each.x for each in model.neighbors({}, 200)}
            assert {k: {n: v for n, v in x.items() if v} for k, x in found.items()} == kept


@pytest.mark.parametrize("make_metric", [lambda: MDML(max_rank=4), lambda: KernelMDML(budget=8)])
def test_an_endless_vocabulary_evicts_the_stalest_features(monkeypatch, make_metric):
    monkeypatch.setattr(states, "MOST_FEATURES", 200)
    X, y = diagonal_classes(6, 1500, 3)
    stream = [x | {("id", i): 1.0} for i, x in enumerate(rows(X))]
    looped, batched = (KNNClassifier(window_size=300, metric=make_metric()) for _ in range(2))
    assert progressive(looped, stream, y.tolist())[-500:].mean() > 0.85
    batched.learn_many(stream, y)
    assert_same_state(looped, batched)
    assert {0, 1, 2, ("id", 1499)} <= set(looped.metric.feature_names)
    assert len(looped.metric.feature_names) <= 200
    assert {k for k, v in looped.neighbors(stream[1210], 1)[0].x.items() if v} == {0, 1, 2}


def test_endless_labels_are_capped():
    model = KNNClassifier(window_size=10, metric="euclidean")
    model.learn_many(np.arange(25_000.0)[:, None], range(25_000))
    assert model.predict_one({0: 24_995}) == 24_995
    assert len(model.predict_proba_one({0: 0})) <= 10_010


def test_a_dense_metric_refuses_too_many_features_and_stays_as_it_was():
    model = MDML.published("hinge", "frobenius", 1, 0)
    wide = sparse.eye_array(2001, format="csr")
    with pytest.raises(ValueError, match="set max_rank"):
        model.learn_many(wide, range(2001))
    with pytest.raises(ValueError, match="set max_rank"):
        model.learn_one(dict.fromkeys(range(2001), 1.0), 0)
    assert_same_state(model, model.clone())


def test_a_bag_of_words_is_learned_and_stays_sparse():
    X, y = documents(7, 2000, 20_000)
    model = KNNClassifier()
    assert progressive(model, sparse_rows(X), y)[1000:].mean() > 0.95
    assert model._state.neighborhood.search.current.height < 100


def test_it_recovers_when_the_informative_features_change():
    model = KNNClassifier()
    model.learn_many(*diagonal_classes(8, 30_000, 12))
    hits = progressive(model, *diagonal_classes(9, 4000, 12, (5, 6)))
    assert hits[:200].mean() < 0.7
    assert hits[3000:].mean() > 0.95


@pytest.mark.parametrize("row", [0, 3, 1000])
def test_one_far_row_does_not_blind_it(row):
    X, y = diagonal_classes(10, 2000, 6)
    X[row, 0] = 1e90
    assert progressive(KNNClassifier(), X, y)[1001:].mean() > 0.94


def test_the_regressor_learns_which_features_matter():
    X = np.random.default_rng(11).normal(size=(3000, 15))
    y, errors = np.sin(2 * X[:, 0]) + X[:, 1], []
    for metric in None, "euclidean":
        model = KNNRegressor(metric=metric)
        model.learn_many(X[:2500], y[:2500])
        errors.append(np.abs(model.predict_many(X[2500:]) - y[2500:]).mean())
    assert errors[0] < errors[1] / 3


def test_a_kernel_separates_a_class_that_surrounds_another():
    rng = np.random.default_rng(12)
    outer = rng.random(3000) < 0.5
    X = rng.normal(size=(3000, 20)) * (1 + outer[:, None])
    assert progressive(KNNClassifier(metric=KernelMDML()), X, outer).mean() > 0.9


def test_a_polynomial_kernel_learns_a_quadratic_boundary():
    X = np.random.default_rng(16).normal(size=(3000, 8))
    y = np.square(X).sum(axis=1) > 7.3
    linear, quadratic = (
        progressive(KNNClassifier(metric=KernelMDML(kernel)), X, y)[1500:].mean()
        for kernel in ("linear", "polynomial")
    )
    assert quadratic > linear + 0.08


@pytest.mark.parametrize("kernel", ["rbf", "polynomial", "linear"])
def test_kernel_coordinates_reproduce_the_kernel_on_the_basis(kernel):
    X = np.random.default_rng(13).normal(size=(11, 4)) * [1, 10, 100, 1000]
    model = KernelMDML(kernel, budget=11)
    model.learn_many(X[[*range(11), 0]], [0] * 12)  # one class: M stays I
    fading = (1 - 1 / 5000) ** np.arange(11)[::-1]
    centred = X - np.average(X, axis=0, weights=fading)
    S = centred / np.sqrt(np.average(centred**2, axis=0, weights=fading))
    S /= np.sqrt(np.median(np.square(S).sum(axis=1)))
    K = {
        "rbf": np.exp(-cdist(S, S, "sqeuclidean") / 2),
        "polynomial": ((1 + S @ S.T) / 2) ** 2,
        "linear": S @ S.T,
    }[kernel]
    embedded = model.transform_many(X)
    expected = np.diag(K)[:, None] + np.diag(K) - 2 * K
    np.testing.assert_allclose(cdist(embedded, embedded, "sqeuclidean"), expected, atol=1e-7)


def test_merging_averages_the_mirror_images_by_name():
    X, y = diagonal_classes(14, 200, 3)
    parts = [MDML.published("logistic", "frobenius", 0.05, 0) for _ in range(2)]
    for part, names in zip(parts, ["abc", "dcb"], strict=True):
        part.learn_many([dict(zip(names, x, strict=True)) for x in X], y)
    merged = parts[0].clone()
    merged._merge(parts)
    first, second = np.eye(4), np.eye(4)
    first[:3, :3], second[1:, 1:] = parts[0].matrix, parts[1].matrix[::-1, ::-1]
    assert merged.feature_names == list("abcd")
    np.testing.assert_allclose(merged.matrix, (first + second) / 2, atol=1e-12)


def test_four_merged_shards_are_nearly_as_good_as_one_stream():
    X, y = diagonal_classes(15, 5000, 15)
    whole, merged = KNNClassifier(), KNNClassifier()
    whole.learn_many(X[:4000], y[:4000])
    for rounds in np.split(np.arange(4000), 2):
        parts = [copy.deepcopy(merged) for _ in range(4)]
        for part, shard in zip(parts, np.split(rounds, 4), strict=True):
            part.learn_many(X[shard], y[shard])
        merged._merge(parts)
    scores = [np.mean(m.predict_many(X[4000:]) == y[4000:]) for m in (whole, copy.deepcopy(merged))]
    assert scores[1] > scores[0] - 0.02
    with pytest.raises(NotImplementedError, match="basis"):
        KernelMDML()._merge([KernelMDML()])


def test_a_coarse_feature_does_not_drown_a_fine_one():
    """Neighbours always agree on the flags, so the flags' gaps alone make them look decisive."""
    rng = np.random.default_rng(0)
    flags, (u, v) = rng.integers(0, 2, (2, 3000)), rng.random((2, 3000))
    y = flags.sum(axis=0) + (v < 0.5 + 0.3 * np.sin(3 * np.pi * u)) >= 2
    model = KNNClassifier()
    assert progressive(model, np.column_stack([*flags, u, v]), y)[2000:].mean() > 0.95
