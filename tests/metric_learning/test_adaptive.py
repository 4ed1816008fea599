"""The adaptive neighbour models: their twins, and what they promise."""

import re

import numpy as np
import pytest
from river.conf import Interval
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from streamlearn.metric_learning import AdaptiveKNNClassifier, AdaptiveKNNRegressor
from tests.metric_learning import adaptive_twins as twins


def neighborhood(X, x):
    """The 64 nearest rows' positions, squared distances and ages."""
    squares = np.square(X - x).sum(axis=1)
    nearest = np.argsort(squares)[:64]
    return nearest, squares[nearest], len(X) - nearest


def running_moments(X):
    fading = (1 - 1 / 5000) ** np.arange(len(X))[::-1]
    mean = np.average(X, axis=0, weights=fading)
    return mean, np.sqrt(np.average((X - mean) ** 2, axis=0, weights=fading))


def standard_input(X, i):
    """Row i, standardised by the rows before it."""
    if i < 2:
        return np.zeros(X.shape[1])
    mean, deviation = running_moments(X[:i])
    return ((X[i] - mean) / deviation).clip(-4, 4)


def test_the_classifier_answers_and_learns_as_its_twin_does():
    rng, model = np.random.default_rng(0), AdaptiveKNNClassifier(metric="euclidean")
    X = rng.normal(size=(320, 3))
    y = np.append([0, 1, 2], (X[3:] + rng.normal(0, 0.7, (317, 3))).argmax(axis=1))
    inputs = np.array([standard_input(X, i) for i in range(len(X))])
    model.learn_many(X[:300], y[:300])
    for i in range(300, 320):
        vote, (nearest, squares, ages) = (
            model._state.export()["neighborhood"]["vote"],
            neighborhood(X[:i], X[i]),
        )
        evidence = twins.class_evidence(
            *(vote, squares, ages, y[nearest]),
            vote["linear"]["weights"] @ np.append(1, inputs[i]),
            twins.discriminant_scores(inputs[i], inputs[:i], y[:i], 3),
            twins.forest_scores(vote["forest"], X[i], i),
        )
        probabilities, weights = twins.class_step(vote["mix"], evidence, y[i])
        found = list(model.predict_proba_one(X[i]).values())
        np.testing.assert_allclose(found, probabilities, atol=1e-4)
        model.learn_one(X[i], y[i])
        learned = model._state.export()["neighborhood"]["vote"]["mix"]["weights"]
        np.testing.assert_allclose(learned, weights, atol=1e-4)


def test_the_regressor_answers_and_learns_as_its_twin_does():
    rng, model = np.random.default_rng(0), AdaptiveKNNRegressor(metric="euclidean")
    X = rng.normal(size=(320, 3))
    y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.2, 320)
    model.learn_many(X[:300], y[:300])
    for i in range(300, 320):
        vote, (nearest, squares, ages) = (
            model._state.export()["neighborhood"]["vote"],
            neighborhood(X[:i], X[i]),
        )
        slopes = vote["line"]["fit"]["weights"] / running_moments(X[:i])[1]
        edge = X[i].clip(X[:i].min(axis=0), X[:i].max(axis=0))
        rises = (edge - X[nearest]) @ slopes
        own_score = twins.forest_scores(vote["forest"], X[i], i)[0]
        answer, differences = twins.value_answer(
            vote, squares, ages, y[nearest], rises, vote["forest"]["scores"][0, nearest], own_score
        )
        answer += (X[i] - edge) @ slopes * np.sqrt(vote["targets"]["moments"][2])
        intercept = 2 * vote["shortfall"] / vote["targets"]["moments"][0]
        intercept = np.clip(intercept, *0.1 * vote["typical_error"] * np.array([-1, 1]))
        assert model.predict_one(X[i]) == pytest.approx(answer + intercept, abs=1e-4)
        model.learn_one(X[i], y[i])
        after = model._state.export()["neighborhood"]["vote"]
        unit = after["typical_error"]
        weights = twins.newton_step(vote["mix"], differences / unit, (y[i] - answer) / unit, 1)
        np.testing.assert_allclose(after["mix"]["weights"], weights, atol=1e-4)


def test_the_forest_keeps_the_stored_rows_scores_up_to_date():
    X, model = np.random.default_rng(0).normal(size=(700, 3)), AdaptiveKNNClassifier()
    model.learn_many(X[:600], X[:600, 0] * X[:600, 1] > 0)
    for x in X[600:]:  # until no tree is half applied
        if (forest := model._state.export()["neighborhood"]["vote"]["forest"])["stage"] != 3:
            break
        model.learn_one(x, x[0] * x[1] > 0)
    expected = np.array([twins.forest_scores(forest, x, i) for i, x in enumerate(X[:600])])
    errors = forest["scores"].T[:600] - expected  # the trees that have left the ring
    assert np.abs(errors).max() < 0.05 * np.abs(expected).max()


def risks(n, seed=0):
    """A threshold rule on two columns and a slope on a third, among five that say nothing."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8))
    p = 1 / (1 + np.exp(2 - 3 * ((X[:, 0] > 0.3) & (X[:, 1] < 0.5)) - X[:, 2]))
    return X, rng.random(n) < p, p


def test_probabilities_are_calibrated_and_close_to_batch_boostings():
    (X, y, _), (later, truth, p), model = risks(5000), risks(3000, 1), AdaptiveKNNClassifier()
    model.learn_many(X, y)
    ours = np.zeros(len(later))
    for i, x in enumerate(later):
        ours[i] = model.predict_proba_one(x)[True]
        model.learn_one(x, truth[i])
    with threadpool_limits(1):
        theirs = HistGradientBoostingClassifier(random_state=0).fit(X, y).predict_proba(later)
    assert log_loss(truth, ours) < 1.03 * log_loss(truth, theirs)
    gaps = [ours[rows].mean() - p[rows].mean() for rows in np.array_split(np.argsort(ours), 10)]
    assert np.abs(gaps).mean() < 0.025  # the expected calibration error


def test_one_duplicate_cannot_overrule_fifty_neighbours():
    X, y, _ = risks(3000)
    (model := AdaptiveKNNClassifier()).learn_many(X, y)
    x = np.array([1.0, -1, 1, 0, 0, 0, 0, 0])
    model.learn_many(x + np.random.default_rng(1).normal(0, 0.1, (50, 8)), [True] * 50)
    model.learn_one(x, False)
    assert model.predict_proba_one(x)[True] > 0.6


def test_a_rare_class_outlives_the_window_and_never_has_probability_zero():
    X, y, _ = risks(2000)
    model, odd = AdaptiveKNNClassifier(window_size=300), np.full(8, 3.0)
    model.learn_many(odd + X[:5] / 10, ["rare"] * 5)
    model.learn_many(X, y)
    assert [neighbor.y for neighbor in model.neighbors(odd)] == ["rare"] * 5
    assert model.predict_one(odd) == "rare"
    assert min(min(model.predict_proba_one(x).values()) for x in 10 * X[:200]) > 1e-6


def test_with_late_labels_it_does_not_lean_on_the_latest_rows():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.random(150) < 0.5, 25)  # in runs, so a prompt label gives the next away
    X, gaps = rng.normal(size=(len(y), 3)) + y[:, None] * [1, 0, 0], {}
    for told in 0, 100:
        model, confidences, hits = AdaptiveKNNClassifier(300, label_delay=told), [], []
        for i in range(100, len(y)):
            model.learn_one(X[i - 100], y[i - 100])
            shares = model.predict_proba_one(X[i])
            confidences.append(max(shares.values()))
            hits.append(max(shares, key=shares.get) == y[i])
        gaps[told] = np.mean(confidences[1000:]) - np.mean(hits[1000:])
    assert abs(gaps[100]) < 0.04 < 0.1 < gaps[0]


def test_the_slope_carries_a_trend_past_the_stored_rows():
    rng, model = np.random.default_rng(0), AdaptiveKNNRegressor()
    X = rng.uniform(-1, 1, (2000, 6))
    model.learn_many(X, X.sum(axis=1) + rng.normal(0, 0.1, 2000))
    nearest = [neighbor.y for neighbor in model.neighbors(np.ones(6), 10)]
    assert max(nearest) < model.predict_one(np.ones(6)) < 6.3


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_hold_their_share_and_follow_the_local_noise(level):
    rng, model = np.random.default_rng(0), AdaptiveKNNRegressor(confidence_level=level)
    X = rng.uniform(0, 1, (4000, 2))
    y, intervals = 5 * X[:, 0] + rng.normal(0, np.where(X[:, 0] > 0.5, 1, 0.2)), []
    for x, target in zip(X, y, strict=True):
        intervals.append(model.predict_one(x, with_interval=True))
        model.learn_one(x, target)
    assert isinstance(intervals[0], Interval)
    held = np.array([target in interval for target, interval in zip(y, intervals, strict=True)])
    widths, later = np.array([interval.width for interval in intervals]), np.arange(4000) > 1000
    noisy, quiet = later & (X[:, 0] > 0.6), later & (X[:, 0] < 0.4)
    assert [held[noisy].mean(), held[quiet].mean()] == pytest.approx([level] * 2, abs=0.04)
    assert widths[noisy].mean() > 3 * widths[quiet].mean()


def parts(report):
    return {
        kind: float(value)
        for kind, value in re.findall(r"([a-z][a-z ]*[a-z]) +([-+]?\d[-+.e\d]*)\n", report)
    }


def test_the_evidence_adds_up_to_the_log_odds():
    X, y, _ = risks(500)
    model = AdaptiveKNNClassifier()
    assert model.debug_one(X[0]) == "Nothing learned yet"
    model.learn_many(X[1:], y[1:], keys=[f"case-{i}" for i in range(1, 500)])
    report, shares = model.debug_one(X[0], n_cases=3), model.predict_proba_one(X[0])
    evidence = parts(report.split("Share")[0])
    odds = abs(np.log(shares[True] / shares[False]))
    assert evidence.pop("total") == pytest.approx(odds, abs=2e-3)
    assert sum(evidence.values()) == pytest.approx(odds, abs=5e-3)
    cases = re.findall(r"case-\d+", report)
    assert len(cases) == 3 and set(cases) <= {found.key for found in model.neighbors(X[0], 80)}


def test_the_parts_add_up_to_the_prediction():
    X, _, p = risks(500)
    (model := AdaptiveKNNRegressor()).learn_many(X[1:], p[1:])
    evidence = parts(model.debug_one(X[0]).split("Share")[0])
    assert evidence.pop("prediction") == pytest.approx(model.predict_one(X[0]), rel=1e-5)
    assert sum(evidence.values()) == pytest.approx(model.predict_one(X[0]), abs=1e-5)


def test_a_delay_longer_than_the_window_is_refused():
    with pytest.raises(ValueError, match="window_size must be larger"):
        AdaptiveKNNClassifier(window_size=100, label_delay=100)


@pytest.mark.parametrize("cls", [AdaptiveKNNClassifier, AdaptiveKNNRegressor])
@pytest.mark.parametrize("metric", [None, "euclidean"])
def test_the_columns_that_matter_have_the_importance(cls, metric):
    X, model = np.random.default_rng(0).normal(size=(1000, 3)), cls(metric=metric)
    assert model.feature_importances == {}
    table = [{"a": a, "noise": b, "plan": "pq"[int(c > 0)]} for a, b, c in X]
    model.learn_many(table, (X[:, 0] > 0) ^ (X[:, 2] > 0))
    shares = model.feature_importances
    assert shares.keys() == {"a", "noise", "plan"} and sum(shares.values()) == pytest.approx(1)
    assert shares["noise"] < 0.05 < min(shares["a"], shares["plan"])
