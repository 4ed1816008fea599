import copy

import numpy as np
import pandas as pd
import pytest
from river import anomaly, compose
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from streamlearn.metric_learning import KNNAnomalyDetector
from tests.metric_learning.streams import rows
from tests.support.contract import assert_same_state


def scores(detector, X):
    found = []
    for x in X if isinstance(X, list) else rows(X):
        found.append(detector.score_one(x))
        detector.learn_one(x)
    return np.array(found)


def steady(n=1200, **constants):
    detector = KNNAnomalyDetector(nominal_attributes="auto")
    X = np.random.default_rng(0).normal([0, 50, 7e4], [1, 5, 1e4], (n, 3))
    detector.learn_many([x | constants for x in rows(X)])
    return detector, {0: 0.0, 1: 50.0, 2: 7e4} | constants


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_scores_match_a_twin(metric):
    X, isolations, expected = np.random.default_rng(1).normal(size=(300, 4)), [0.0], [0.0]
    for t in range(1, 300):
        nearest = np.sort(cdist(X[t : t + 1], X[max(t - 100, 0) : t], metric)[0])[:7]
        isolation = np.average(nearest, weights=1 / np.arange(1, len(nearest) + 1))
        recent = np.array(isolations[max(t - 100, 2 * min(t, 100) // 3) :])
        score = np.sum(recent < isolation) / (len(recent) + 1)
        if len(recent) >= 32 and isolation > recent.max():
            score = 1 - (recent.max() / isolation) ** 4 / (len(recent) + 1)
        expected.append(score if t >= 8 else 0)
        isolations.append(isolation)
    np.testing.assert_allclose(scores(KNNAnomalyDetector(7, 100, metric), X), expected)


def test_a_steady_streams_scores_are_uniform_whatever_its_units():
    X = np.random.default_rng(2).normal(size=(4000, 5))
    plain = scores(KNNAnomalyDetector(), X)
    shares = [0.1, 0.5, 0.9, 0.99]
    np.testing.assert_allclose(np.quantile(plain[1500:], shares), shares, atol=0.03)
    rescaled = scores(KNNAnomalyDetector(), X * [1e-6, 1, 10, 1e3, 1e9])
    np.testing.assert_allclose(rescaled, plain, atol=0.01)


@pytest.mark.parametrize("far", [-9999, 1e9, 1e90])
def test_a_far_value_is_a_signal_and_does_not_blind_it(far):
    detector, usual = steady()
    assert detector.score_one(usual | {1: far}) > 0.9999
    detector.learn_one(usual | {1: far})
    assert detector.score_one(usual | {1: far}) > 0.99
    assert detector.score_one(usual | {1: 80}) > 0.99
    assert detector.score_one(usual) < 0.2
    assert detector.score_one(usual | {1: None}) < 0.2


@pytest.mark.parametrize(
    "change", [{"volts": 5.1}, {"volts": 0}, {"errors": 30}, {"site": "b"}, {"new": 30}], ids=str
)
def test_a_change_in_what_never_varied_is_a_signal(change):
    detector, usual = steady(volts=5.0, errors=0, site="a")
    assert detector.score_one(usual) < 0.2
    assert detector.score_one(usual | change) > 0.99


def test_anomalies_that_resemble_each_other_still_stand_out():
    rng = np.random.default_rng(3)
    is_odd = rng.random(3000) < 0.02
    X = np.where(is_odd[:, None], rng.normal(5, 0.1, (3000, 4)), rng.normal(size=(3000, 4)))
    assert roc_auc_score(is_odd[1000:], scores(KNNAnomalyDetector(), X)[1000:]) > 0.85


def test_it_gets_used_to_a_new_normal():
    X = np.random.default_rng(4).normal(size=(3000, 3))
    X[1500:] += 20
    found = scores(KNNAnomalyDetector(window_size=500), X)
    assert found[1500] > 0.9999
    assert 0.4 < found[2500:].mean() < 0.6


def test_a_batch_is_scored_like_its_rows_and_changes_nothing():
    detector, _ = steady(300)
    X = pd.DataFrame(np.random.default_rng(5).normal([0, 50, 7e4], [1, 5, 1e4], (20, 3)))
    X.index += 100
    before, found = copy.deepcopy(detector), detector.score_many(X)
    assert found.to_dict() == {i: detector.score_one(x.to_dict()) for i, x in X.iterrows()}
    assert_same_state(detector, before)


def test_it_works_in_rivers_filters_and_pipelines():
    model = compose.Select(0, 1) | anomaly.ThresholdFilter(KNNAnomalyDetector(), 1.1)
    scores(model, np.random.default_rng(6).normal(size=(300, 3)))
    assert model.score_one({0: 0, 1: 0, 2: 99}) < 0.3
    assert model.score_one({0: 9, 1: 0, 2: 0}) > 0.999


def test_scores_are_shares_while_a_large_window_fills():
    found = scores(
        KNNAnomalyDetector(window_size=5000), np.random.default_rng(7).normal(size=(5000, 4))
    )
    assert 30 <= np.sum(found > 0.99) <= 70
    assert np.mean(found[300:1000] > 0.9) == pytest.approx(0.1, abs=0.035)


@pytest.mark.parametrize("guard", [anomaly.ThresholdFilter, anomaly.QuantileFilter])
@pytest.mark.parametrize("level", [0.95, 0.99])
def test_alarms_stay_near_their_rate_in_a_filter_that_learns_none_of_them(guard, level):
    model, alarms = guard(KNNAnomalyDetector(window_size=400), level), []
    for x in rows(np.random.default_rng(8).normal(size=(5000, 3))):
        alarms.append(model.classify(model.score_one(x)))
        model.learn_one(x)
    assert np.mean(alarms[1000:]) == pytest.approx(1 - level, rel=0.5)
    assert model.classify(model.score_one({0: 6, 1: 0, 2: 0}))


def test_a_quantile_filter_never_stops_learning_in_the_first_rows():
    for seed in range(30):
        model = anomaly.QuantileFilter(KNNAnomalyDetector(), 0.95)
        for x in np.random.default_rng(seed).normal(size=(200, 2 + seed % 9)):
            model.learn_one(x)
        assert len(model.anomaly_detector.neighbors(x, 200)) > 140


def test_questions_that_are_not_part_of_a_filter_teach_nothing():
    X, (asked, usual), (plain, _) = (
        np.random.default_rng(9).normal(size=(20, 3)),
        steady(),
        steady(),
    )
    for x in rows(X * [1, 5, 1e4] + [0, 50, 7e4]):
        asked.score_one(usual | {0: 99})
        asked.learn_one(x)
        plain.learn_one(x)
    assert_same_state(asked, plain)


@pytest.mark.parametrize(("odd_share", "scale"), [(0, 1), (0.1, 3), (0.1, 20), (1, 20)])
def test_scoring_many_other_rows_leaves_the_streams_scores_uniform(odd_share, scale):
    rng, detector, found = np.random.default_rng(10), KNNAnomalyDetector(), []
    for x in rows(rng.normal(size=(4000, 3))):
        for other in rng.normal(size=(2, 3)):
            detector.score_one(other * (scale if rng.random() < odd_share else 1))
        found.append(detector.score_one(x))
        detector.learn_one(x)
    shares = [0.5, 0.9, 0.99]
    np.testing.assert_allclose(np.quantile(found[1000:], shares), shares, atol=0.02)
