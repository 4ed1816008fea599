"""A mean is a mean, and an interval holds what it says."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import datasets, evaluate, metrics

from benchmarks import data
from streamlearn.metric_learning import AdaptiveKNNRegressor, KNNClassifier, KNNRegressor
from tests.metric_learning.streams import answers, rows, taught

every_regressor = pytest.mark.parametrize("cls", [AdaptiveKNNRegressor, KNNRegressor])
SKEWED = {
    "claims": lambda rng, n: (rng.random(n) < 0.1) * rng.lognormal(7, 1, n),
    "rare claims": lambda rng, n: (rng.random(n) < 0.02) * rng.lognormal(7, 1, n),
    "large orders": lambda rng, n: rng.gamma(9, 5, n) * np.where(rng.random(n) < 0.02, 100, 1),
}


@every_regressor
@pytest.mark.parametrize("kind", SKEWED)
@pytest.mark.filterwarnings("error")
def test_predictions_sum_to_the_total_and_are_never_negative(cls, kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, 4))  # with far fewer, even the running mean is 10% off by chance
    y = SKEWED[kind](rng, len(X)) * np.exp(0.3 * X[:, 0])
    found = answers(cls(), X, y)
    assert found.sum() / y.sum() == pytest.approx(1, abs=0.1)
    assert found.min() >= 0


@every_regressor
@pytest.mark.parametrize(
    ("name", "column"),
    [("adult", "capital_gain"), ("nsl_kdd", "duration"), ("metro_traffic", "rain_1h")],
)
@pytest.mark.usefixtures("shared_data")
@pytest.mark.filterwarnings("ignore:feature 'weather_description'")
def test_predictions_of_real_mostly_zero_targets_sum_to_their_total(cls, name, column):
    X, _ = data.stream(name)
    y, model, total = X.pop(column), cls(), 0
    for x, target in zip(X.to_dict("records"), y.tolist(), strict=True):
        total += model.predict_one(x)
        model.learn_one(x, target)
    assert total / y.sum() == pytest.approx(1, abs=0.1)


@every_regressor
@pytest.mark.parametrize("at", [[0, 5], [300, 700]])
def test_two_false_targets_do_no_lasting_harm(cls, at):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1300, 2))
    y = X[:, 0] + rng.normal(0, 0.2, 1300)
    spoiled = y.copy()
    spoiled[at] = 1e12
    with pytest.warns(UserWarning, match="set aside"):
        models = [taught(cls(), X[:900], targets[:900]) for targets in (y, spoiled)]
    clean, harmed = (np.std(model.predict_many(X[900:]) - y[900:]) for model in models)
    assert harmed < 1.08 * clean
    assert models[1].wild_counts == {"target": 2}


@every_regressor
@pytest.mark.parametrize("seed", range(3))
def test_predictions_stay_finite_and_near_the_targets(cls, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_cauchy((800, 3)) * 10.0 ** rng.integers(-9, 9, 3)
    y = rng.standard_t(2, 800) * 10.0 ** rng.integers(-9, 9) + np.sign(X[:, 0])
    found = taught(cls(), X, y).predict_many(rng.permuted(X, axis=0))
    assert y.min() - np.ptp(y) < found.min() and found.max() < y.max() + np.ptp(y)


def shops(n=2500):
    rng = np.random.default_rng(2)
    shop, size = rng.integers(8, size=n), rng.normal(size=n)
    y = np.array([10, 20, 30, 50, 80, 120, 160, 250])[shop] + 20 * size + rng.normal(size=n)
    return pd.DataFrame({"shop": [f"shop {at}" for at in shop], "size": size}), y + 100


@every_regressor
def test_a_category_never_seen_gets_the_overall_mean(cls):
    X, y = shops()
    model = taught(cls(nominal_attributes="auto"), X, y)
    for size in -1, 1:
        found = model.predict_one({"shop": "new", "size": size})
        assert found == pytest.approx(y.mean() + 20 * size, abs=10)


def test_a_category_never_seen_gets_an_interval_that_holds_the_others():
    model = taught(AdaptiveKNNRegressor(), *shops())
    new, known = (model.predict_one({"shop": s, "size": 0}, True) for s in ("new", "shop 3"))
    assert 110 in new and 300 in new and known.width < 15


def held(model, X, y, delay=0):
    found = []
    for i in range(delay, len(y)):
        found.append(y[i] in model.predict_one(X[i], with_interval=True))
        model.learn_one(X[i - delay], y[i - delay])
    return np.array(found)


def test_intervals_follow_a_flag_that_changes_only_the_noise():
    rng = np.random.default_rng(3)
    X, flag = rng.normal(size=(4000, 3)), rng.random(4000) < 0.1
    y = 3 * X[:, 0] + rng.normal(0, np.where(flag, 5, 1))
    holds = held(AdaptiveKNNRegressor(), np.column_stack([X, flag]), y)[1000:]
    assert holds[flag[1000:]].mean() >= 0.9
    assert holds[~flag[1000:]].mean() == pytest.approx(0.95, abs=0.02)


def test_intervals_hold_under_late_labels():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(9000, 2))
    y = np.repeat(rng.normal(0, 5, 60), 150) + X[:, 0] + rng.normal(size=9000)
    holds = held(AdaptiveKNNRegressor(label_delay=138, confidence_level=0.9), X, y, 138)
    assert holds[1000:].mean() == pytest.approx(0.9, abs=0.04)


def test_a_first_interval_is_unbounded():
    interval = AdaptiveKNNRegressor().predict_one({"a": 1}, with_interval=True)
    assert (interval.lower, interval.upper) == (-np.inf, np.inf)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, None])
def test_a_batch_of_intervals_is_that_of_its_rows(library):
    X = np.random.default_rng(5).normal(size=(100, 2))
    X = X if library is None else library({"a": X[:, 0], "b": X[:, 1]})
    model = taught(AdaptiveKNNRegressor(), X, np.asarray(X).sum(axis=1))
    found = model.predict_many(X[:5], with_interval=True)
    assert type(found) is type(X) and (library is None or list(found.columns) == ["lower", "upper"])
    by_row = (
        np.asarray(X)[:5] if library is None else [{"a": a, "b": b} for a, b in X.to_numpy()[:5]]
    )
    expected = [model.predict_one(x, with_interval=True) for x in by_row]
    assert np.asarray(found).tolist() == [[each.lower, each.upper] for each in expected]


@every_regressor
def test_a_stream_may_bring_keys(cls):
    stream = [(x, x[0], {"key": i}) for i, x in enumerate(rows(np.arange(30.0)[:, None]))]
    evaluate.progressive_val_score(stream, model := cls(), metrics.MAE())
    assert model.neighbors({0: 7}, 1)[0].key == 7


@pytest.mark.parametrize("metric", [None, "euclidean"])
def test_the_plain_vote_gives_no_class_probability_zero(metric):
    model, chances = KNNClassifier(metric=metric), []
    for x, y in datasets.Phishing():
        shares = model.predict_proba_one(x)
        chances += [shares[y]] if y in shares else []
        model.learn_one(x, y)
    assert sum(shares.values()) == pytest.approx(1)
    assert min(chances) > 0.01 and -np.log(chances).mean() < 0.35
