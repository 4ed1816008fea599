import numpy as np
import pytest
from scipy.special import softmax

from streamlearn.metric_learning import KNNClassifier, KNNRegressor
from tests.metric_learning.streams import diagonal_classes, progressive, rows


def vote_of(model):
    return model.__getstate__()["state"]["neighborhood"]["vote"]


def cues(model, X, x, exact=False):
    """The voters' targets and cues. X is the stream; `exact` ranks them as a prediction does."""
    state = model.__getstate__()["state"]["neighborhood"]
    search, window = state["search"]["current"], state["rows"]
    vectors = search["vectors"].reshape(len(x), -1).astype(float)
    root = np.sqrt(search["floor"]) * np.eye(len(x)) + vectors * search["gains"] @ vectors.T
    gaps = X[window["stamps"]] - x
    offsets = gaps * search["scales"] @ root
    distances = np.linalg.norm(offsets, axis=1)
    if exact:
        distances = np.sqrt(np.sum(gaps @ model.learned_metric.matrix * gaps, axis=1))
    voters = distances.argsort()[: model.n_neighbors]
    u, distances = offsets[voters], distances[voters]
    agreed, met = state["vote"]["records"].astype(float)[window["positions"][voters]].T
    table = [
        -np.log(distances / distances[-1] + 0.1),
        np.log(1 + 10 / (window["arrivals"] - window["stamps"][voters])),
        np.log((agreed + 1) / (met + 2)),
        -2 * u @ u.mean(axis=0) / np.mean(np.sum(u**2, axis=1)),
    ]
    return window["targets"][voters], np.column_stack(table)


def tilts(vote, targets):
    """What the voters' targets add to their scores."""
    if vote["targets"] is None:
        return 0
    _, mean, variance = vote["targets"]["moments"]
    return vote["tilt"] * np.clip((targets - mean) / np.sqrt(variance), -3, 3)


def brier(weights, targets, y, _):
    return 2 * sum((weights[targets == label].sum() - (y == label)) ** 2 for label in range(3))


def squared(weights, targets, y, unit):
    return ((weights @ targets - y) / unit) ** 2 / 2


@pytest.mark.parametrize(("cls", "loss"), [(KNNClassifier, brier), (KNNRegressor, squared)])
def test_the_trust_takes_an_adagrad_step_on_the_loss(cls, loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(260, 4))
    y = X[:, 0] + rng.normal(size=260)
    y = np.digitize(y, [-0.5, 0.5]) if cls is KNNClassifier else y
    y[:3] = 0, 1, 2  # so that each class is its own slot
    model = cls(window_size=70)
    model.learn_many(X[:200], y[:200])
    for x, target in zip(X[200:], y[200:].tolist(), strict=True):
        (targets, table), before = cues(model, X, x), vote_of(model)
        model.learn_one(dict(enumerate(x)), target)
        after = vote_of(model)
        scores = table @ before["trust"] + tilts(after | {"tilt": before["tilt"]}, targets)
        shifted = [
            loss(softmax(scores + table @ h), targets, target, after["typical_error"])
            for h in 1e-6 * np.vstack([np.eye(4), -np.eye(4)])
        ]
        gradient = np.subtract(shifted[:4], shifted[4:]) / 2e-6
        squares = before["squares"] * (1 - 1 / 5000) + gradient**2
        expected = np.maximum(before["trust"] - 0.3 * gradient / np.sqrt(1 + squares), 0)
        expected[2] *= not isinstance(model, KNNRegressor)
        np.testing.assert_allclose(after["trust"], expected, atol=1e-5)


def test_a_prediction_is_a_weighted_mean_of_its_neighbors():
    X, _ = diagonal_classes(1, 400, 5)
    model = KNNRegressor()
    model.learn_many(X[:300], X[:300, 0])
    for x in X[300:340]:
        targets, table = cues(model, X, x, exact=True)
        vote = vote_of(model)
        expected = softmax(table @ vote["trust"] + tilts(vote, targets)) @ targets
        assert model.predict_one(x) == pytest.approx(expected, abs=1e-5)
    assert model.predict_one(rows(X)[250]) == X[250, 0]


def test_recency_is_trusted_only_when_labels_come_in_runs():
    X, _ = diagonal_classes(2, 3000, 2)
    runs = np.arange(3000) // 20 % 2
    ordered, shuffled = KNNClassifier(window_size=80), KNNClassifier(window_size=80)
    assert progressive(ordered, X, runs).mean() > 0.55
    shuffled.learn_many(X, np.random.default_rng(0).permutation(runs))
    assert vote_of(shuffled)["trust"][1] < 0.5 < vote_of(ordered)["trust"][1]


def test_rows_sorted_by_class_still_predict_every_class():
    X, y = diagonal_classes(3, 1500, 4)
    order = y[:1000].argsort(kind="stable")
    model = KNNClassifier()
    model.learn_many(X[order], y[order])
    assert (model.predict_many(X[1000:]) == y[1000:]).mean() > 0.9


def test_mislabelled_rows_earn_a_worse_record():
    X, y = diagonal_classes(4, 1000, 2)
    flipped = np.arange(1000) % 10 == 0
    model = KNNClassifier()
    model.learn_many(X, y ^ flipped)
    agreed, met = vote_of(model)["records"].T
    assert agreed[flipped].sum() / met[flipped].sum() < 0.25
    assert agreed[~flipped].sum() / met[~flipped].sum() > 0.75


@pytest.mark.parametrize("at", [0, 1, 300])
def test_a_wild_target_does_no_harm_once_it_has_left_the_window(at):
    X, _ = diagonal_classes(5, 1200, 3)
    errors = []
    for wild in (X[at, 0], 1e100):
        y = X[:, 0].copy()
        y[at] = wild
        model = KNNRegressor(window_size=300)
        model.learn_many(X[:1000], y[:1000])
        errors.append(np.abs(model.predict_many(X[1000:]) - y[1000:]).mean())
    assert errors[1] < 1.3 * errors[0]


@pytest.mark.parametrize("wild", [-9999, 1e12, 1e100])
def test_a_wild_target_is_outvoted_while_it_is_in_the_window(wild):
    X, _ = diagonal_classes(6, 900, 2)
    y = X[:, 0].copy()
    y[[300, 450, 599]] = wild
    model = KNNRegressor()
    model.learn_many(X[:600], y[:600])
    assert np.abs(model.predict_many(X[600:]) - y[600:]).max() < 1


def test_a_lasting_jump_in_the_target_is_believed():
    X, _ = diagonal_classes(7, 1500, 2)
    y = X[:, 0] + 1e6 * (X[:, 1] > 0) * (np.arange(1500) >= 300)
    model = KNNRegressor(window_size=500)
    model.learn_many(X[:1000], y[:1000])
    assert np.median(np.abs(model.predict_many(X[1000:]) - y[1000:])[X[1000:, 1] > 0]) < 1


def test_targets_that_are_mostly_zero_are_not_taken_for_wild():
    rng = np.random.default_rng(8)
    X, y = rng.normal(size=(9000, 2)), 500.0 * (rng.random(9000) < 0.2)
    model = KNNRegressor(window_size=3000)
    model.learn_many(X[:6000], y[:6000])
    assert model.predict_many(X[6000:]).mean() == pytest.approx(y.mean(), rel=0.1)
