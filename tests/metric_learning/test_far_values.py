"""Far values are believed: each model learns what they mean in their column."""

import numpy as np
import pytest

from streamlearn.metric_learning import (
    ITML,
    LMNN,
    MDML,
    POLA,
    AdaptiveKNNClassifier,
    AdaptiveKNNRegressor,
    KernelMDML,
    KNNAnomalyDetector,
    KNNClassifier,
    KNNRegressor,
)
from tests.metric_learning.streams import answers, progressive, taught

CLASSIFIERS = [AdaptiveKNNClassifier(), KNNClassifier()]
CLASSIFIERS += [KNNClassifier(metric=metric()) for metric in (ITML, LMNN, POLA, KernelMDML)]
every_classifier = pytest.mark.parametrize(
    "model", CLASSIFIERS, ids=lambda model: str(model.metric)
)
every_regressor = pytest.mark.parametrize("cls", [AdaptiveKNNRegressor, KNNRegressor])
pytestmark = pytest.mark.filterwarnings("error")


def beside_noise(column, seed=0):
    return np.column_stack([column, np.random.default_rng(seed).normal(size=(len(column), 2))])


def chance(model, value):
    return model.predict_proba_one(np.array([value, 0, 0.0]))[True]


@every_classifier
def test_rare_large_payments_are_found_to_be_frauds(model):
    rng = np.random.default_rng(1)
    is_fraud = rng.random(4000) < 0.01
    amounts = np.where(is_fraud, rng.normal(20_000, 3000, 4000), rng.normal(40, 10, 4000))
    hits = progressive(model.clone(), beside_noise(amounts), is_fraud)[1000:]
    assert hits[is_fraud[1000:]].mean() >= 0.95 and hits.mean() > 0.998


@every_classifier
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_label_stays_monotone_far_out(model, sign):
    amounts = np.random.default_rng(2 + sign).lognormal(4, 1, 2000)
    model = taught(model.clone(), beside_noise(sign * amounts), amounts > 200)
    assert chance(model, sign * 20) < 0.05
    assert min(chance(model, sign * amount) for amount in (1000, 2000, 3000, 1e5, 1e12)) > 0.9


@every_classifier
def test_a_reading_of_zero_marks_an_outage(model):
    rng = np.random.default_rng(3)
    is_out = rng.random(2500) < 0.02
    model = taught(model.clone(), beside_noise(rng.normal(230, 3, 2500) * ~is_out), is_out)
    assert chance(model, 0) > 0.95 and chance(model, 229) < 0.02


def test_a_line_goes_on_past_the_values_seen():
    rng = np.random.default_rng(4)
    x = rng.normal(55, 10, 1500)
    model = taught(AdaptiveKNNRegressor(), beside_noise(x), 2 * x + rng.normal(size=1500))
    for value in 110, 2000:
        assert model.predict_one(np.array([value, 0, 0])) == pytest.approx(2 * value, rel=0.03)
        assert 2 * value in model.predict_one(np.array([value, 0, 0]), with_interval=True)


@pytest.mark.parametrize("seed", range(5))
def test_a_chance_slope_is_not_followed_far_out_and_a_small_true_one_is(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 3))
    y = 20 * X[:, 0] + X[:, 1] + rng.normal(0, 0.3, 1000)
    found = taught(AdaptiveKNNRegressor(), X, y).predict_many(np.array([[0, 0, 1e5], [0, 1e5, 0]]))
    assert y.min() < found[0] < y.max()
    assert found[1] == pytest.approx(1e5, rel=0.2)


def test_a_line_stops_where_a_far_row_has_said_otherwise():
    rng = np.random.default_rng(4)
    x = rng.normal(55, 10, 1500)
    y = 2 * x + rng.normal(size=1500)
    x[[700, 900]] *= 1000  # slips of unit
    model = taught(AdaptiveKNNRegressor(), beside_noise(x), y)
    assert y.min() < model.predict_one(np.array([500_000, 0, 0])) < 2 * y.max()


@every_regressor
def test_a_tenth_of_large_quantities_keep_their_price(cls):
    rng = np.random.default_rng(5)
    count = np.where(rng.random(2500) < 0.1, rng.integers(100, 301, 2500), rng.integers(1, 5, 2500))
    model = taught(cls(), beside_noise(count), 3 * count + rng.normal(0, 0.3, 2500))
    found = model.predict_many(np.array([[2.0, 0, 0], [200, 0, 0]]))
    assert found == pytest.approx([6, 600], rel=0.1)


@every_regressor
@pytest.mark.parametrize("share", [0.01, 0.05])
def test_a_rare_promotion_lifts_sales(cls, share):
    rng = np.random.default_rng(6)
    flag = rng.random(3000) < share
    model = taught(cls(), beside_noise(flag), rng.normal(np.where(flag, 600, 20), 2))
    found = model.predict_many(np.array([[0.0, 0, 0], [1, 0, 0]]))
    assert found == pytest.approx([20, 600], rel=0.1)


@every_regressor
@pytest.mark.parametrize(("period", "high"), [(2000, 1000), (400, 100)])
def test_a_machine_is_followed_from_its_second_switch_on(cls, period, high):
    rng, steps = np.random.default_rng(7), np.arange(int(2.6 * period))
    load = rng.normal(np.where(steps % period >= period - high, 900, 20), 1)
    errors = np.abs(answers(cls(window_size=2500), beside_noise(load), 2 * load) - 2 * load)
    assert np.count_nonzero(errors[period:] > 30) <= 2


@every_regressor
def test_a_month_given_as_a_number_is_never_lost(cls):
    rng = np.random.default_rng(8)
    month = np.repeat([11, 12, 1], 720)
    hour, level = np.arange(len(month)) % 24, np.select([month == 11, month == 12], [10, 25], 5)
    y = level + 3 * np.sin(hour / 24 * 2 * np.pi) + rng.normal(0, 0.3, len(month))
    errors = np.abs(answers(model := cls(window_size=3000), np.column_stack([month, hour]), y) - y)
    assert errors[1440 + 50 :].mean() < 0.6
    assert model.predict_many(np.array([[12, 0], [1, 0]])) == pytest.approx([25, 5], abs=1.5)


@every_regressor
def test_steady_growth_is_followed(cls):
    series = 100 * np.cumprod(np.random.default_rng(9).normal(1.05, 0.01, 400))
    found = answers(cls(), series[:-1, None], series[1:])
    assert np.abs(found / series[1:] - 1)[50:].mean() < 0.11


def test_a_target_that_rises_with_unix_time_is_carried_forward():
    rng, steps = np.random.default_rng(10), np.arange(3100)
    X, trend = beside_noise(1.7e9 + 3600 * steps), 0.12 * steps
    model = taught(AdaptiveKNNRegressor(), X[:3000], trend[:3000] + rng.normal(size=3000))
    assert np.abs(model.predict_many(X[3000:]) - trend[3000:]).max() < 3


@pytest.mark.parametrize(
    "cls", [AdaptiveKNNClassifier, AdaptiveKNNRegressor, KNNClassifier, KNNRegressor]
)
def test_shifting_or_scaling_a_dense_column_changes_nothing(cls):
    rng = np.random.default_rng(11)
    X = rng.integers(1, 2**12, (500, 3)) * rng.choice([1, 2**9], (500, 3), p=[0.98, 0.02])
    signal = np.log(X[:, 0] / X[:, 1])
    y = signal > 0 if "Classifier" in cls.__name__ else signal
    plain, moved = (
        answers(cls(), rows, y) for rows in (X, (X + np.array([2**13, 0, 7])) * [1, 2**-20, 8])
    )
    np.testing.assert_allclose(moved, plain, atol=2e-3)


def test_far_values_keep_their_order_in_distances_and_scores():
    X = np.random.default_rng(12).normal(size=(500, 3))
    metric, detector = taught(MDML(), X, X[:, 0] > 0), KNNAnomalyDetector()
    detector.learn_many(X)
    far = np.outer([5, 50, 5e3, 5e6, 5e12], [1, 0, 0])
    assert (np.diff([metric.distance(x, np.zeros(3)) for x in far]) > 0).all()
    assert (np.diff(detector.score_many(far)) > 0).all()
