"""True far values are learned, false ones do no harm, and a mean is a mean."""

import itertools
import pickle
import re

import numpy as np
import pytest

from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseMultiLabelClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.penalties import L1, TreeLasso
from tests.linear_model.test_shards import merged
from tests.linear_model.test_streams import learned, line
from tests.support.contract import assert_same_state

pytestmark = pytest.mark.filterwarnings("ignore:.*(set aside|again and again)")

REGRESSORS = {
    "default": SparseRegressor,
    "ftrl": lambda **options: SparseRegressor(solver="ftrl", **options),
    "additive": AdditiveRegressor,
    "targets": SparseMultiTargetRegressor,
}
CLASSIFIERS = {
    "default": SparseClassifier,
    "ftrl": lambda: SparseClassifier(solver="ftrl"),
    "hinge": lambda: SparseClassifier(loss="hinge"),
    "labels": SparseMultiLabelClassifier,
    "codes": lambda: OutputCodeClassifier(seed=0),
}
LOSSES = "squared", "huber", "poisson", "quantile"
regressors = pytest.mark.parametrize("name", REGRESSORS)
classifiers = pytest.mark.parametrize("name", CLASSIFIERS)


def fitted(kinds, name, X, y, **options):
    return learned(kinds[name](**options), X, y[:, None] if name in ("targets", "labels") else y)


def predicted(model, X):
    return model.predict_many(np.array(X, float)).ravel()


def progressive(model, X, y):
    several, predictions = isinstance(model, SparseMultiTargetRegressor), []
    for x, target in zip(X, y.tolist(), strict=True):
        said = model.predict_one(x)
        predictions.append(said.get(0, 0.0) if several else said)
        model.learn_one(x, {0: target} if several else target)
    return np.array(predictions)


def chance(model, X):
    """Of True."""
    shares = model.predict_proba_many(np.array(X, float))
    several = isinstance(model, SparseMultiLabelClassifier)
    return shares[:, 0 if several else list(model.predict_proba_one({})).index(True)]


def beside_noise(rng, column):
    return np.column_stack([column, rng.normal(size=(len(column), 2))])


# True extremes


@classifiers
def test_frauds_are_found(name):
    rng = np.random.default_rng(0)
    y = rng.random(8000) < 0.01
    X = beside_noise(rng, np.where(y, rng.normal(20_000, 3000, 8000), rng.normal(40, 10, 8000)))
    found = predicted(fitted(CLASSIFIERS, name, X[:5000], y[:5000]), X[5000:])
    assert found[y[5000:]].mean() >= 0.95 and found[~y[5000:]].mean() < 0.002


@classifiers
@pytest.mark.parametrize("seed", range(2))
def test_a_monotone_label_stays_monotone_far_out(name, seed):
    rng, sign = np.random.default_rng(seed), (-1) ** seed
    X = beside_noise(rng, sign * rng.lognormal(4, 1, 4000))
    model = fitted(CLASSIFIERS, name, X, sign * X[:, 0] > 200)
    shares = chance(model, [[sign * amount, 0, 0] for amount in (50, 2e3, 3e3, 1e5, 1e9)])
    assert shares[0] < 0.2 and shares[1] > 0.97 and (np.diff(shares) > -1e-9).all()


@classifiers
def test_a_reading_of_zero_marks_an_outage(name):
    rng = np.random.default_rng(0)
    y = rng.random(5000) < 0.01
    model = fitted(CLASSIFIERS, name, beside_noise(rng, ~y * rng.normal(230, 3, 5000)), y)
    outage, usual = chance(model, [[0, 0.1, 0.1], [229, 0.1, 0.1]])
    assert outage > (0.7 if name == "hinge" else 0.9) and usual < (0.3 if name == "hinge" else 0.05)


@regressors
def test_the_line_goes_on(name):
    rng = np.random.default_rng(0)
    X = beside_noise(rng, rng.normal(55, 10, 2000))
    model = fitted(REGRESSORS, name, X, 2 * X[:, 0] + rng.normal(size=2000))
    assert predicted(model, [[2000, 0, 0], [-2000, 0, 0]]) == pytest.approx([4000, -4000], rel=0.05)


@regressors
@pytest.mark.parametrize("share", [0.02, 0.1])
def test_large_quantities_keep_their_price(name, share):
    rng = np.random.default_rng(0)
    quantities = np.where(
        rng.random(4000) < share, rng.integers(100, 301, 4000), rng.integers(1, 5, 4000)
    )
    model = fitted(REGRESSORS, name, beside_noise(rng, quantities), rng.normal(3 * quantities))
    assert predicted(model, [[200, 0, 0], [2, 0, 0]]) == pytest.approx([600, 6], rel=0.02, abs=1)
    if name == "default":
        assert model.weights[0] == pytest.approx(3, abs=0.1) and set(model.weights) <= {0, 1, 2}


# FTRL moves a weight by a bounded step a row under these two losses, so it needs many more rows.
SLOW = {("ftrl", "huber"), ("ftrl", "quantile")}


@pytest.mark.parametrize(
    ("name", "loss"), sorted(set(itertools.product(REGRESSORS, LOSSES)) - SLOW)
)
@pytest.mark.parametrize("share", [0.01, 0.05])
def test_a_promotion_lifts_sales(name, loss, share):
    rng = np.random.default_rng(0)
    X = beside_noise(rng, rng.random(6000) < share)
    model = fitted(REGRESSORS, name, X, rng.poisson(20 + 580 * X[:, 0]), loss=loss)
    assert predicted(model, [[1, 0, 0], [0, 0, 0]]) == pytest.approx([600, 20], rel=0.1)


@regressors
@pytest.mark.parametrize(("high", "period"), [(1000, 2000), (100, 400)])
def test_regimes_are_right_from_the_second_on(name, high, period):
    rng, rows = np.random.default_rng(0), np.arange(3 * period)
    X = beside_noise(rng, rng.normal(np.where(rows % period < period - high, 20, 900), 2))
    y = 0.5 * X[:, 0] + rng.normal(size=len(X))
    errors = np.abs(progressive(REGRESSORS[name](), X, y) - y)[period:]
    assert np.mean(errors > 44) < 0.01  # a tenth of the switch
    assert name == "ftrl" or np.mean(errors > 10) < 0.02


@regressors
def test_january_follows_december(name):
    rng = np.random.default_rng(0)
    months = np.repeat([11.0, 12, 1, 2, 12], 720)
    X = beside_noise(rng, months)
    y = 1.5 * months + 3 * X[:, 1] + rng.normal(size=len(X))
    errors = np.abs(progressive(REGRESSORS[name](), X, y) - y)
    assert errors[1440:2160].mean() < 1.2 and errors[2880:].mean() < 1.2  # noise alone gives 0.8


@regressors
def test_growth_is_followed(name):
    series = 1.05 ** np.arange(301) * np.random.default_rng(0).normal(1, 0.02, 301)
    predictions = progressive(REGRESSORS[name](), series[:-1, None], series[1:])
    assert np.mean(np.abs(predictions / series[1:] - 1)[50:]) < (0.17 if name == "ftrl" else 0.11)


@pytest.mark.parametrize("name", ["default", "additive"])
def test_a_trend_in_unix_time_goes_on(name):
    rng, rows = np.random.default_rng(0), np.arange(2100)
    X = beside_noise(rng, 1.7e9 + 3600.0 * rows)
    model = fitted(REGRESSORS, name, X[:2000], 0.1 * rows[:2000] + rng.normal(size=2000))
    assert predicted(model, X[-1:])[0] == pytest.approx(209.9, abs=3)


@regressors
def test_far_rows_can_say_that_the_line_ends(name):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(4000) < 0.02, rng.uniform(1e3, 1e4, 4000), rng.normal(size=4000))
    y = rng.normal(np.where(x > 100, -7, 2 * x), 0.3)
    model = fitted(REGRESSORS, name, beside_noise(rng, x), y)
    assert predicted(model, [[1, 0, 0], [5e3, 0, 0]]) == pytest.approx([2, -7], abs=0.3)
    terms = re.findall(r"(-?[\d,]+\.\d+) *$", model.debug_one(np.array([5e3, 0, 0])), re.MULTILINE)
    assert sum(map(float, terms)) == pytest.approx(predicted(model, [[5e3, 0, 0]])[0], abs=1e-3)


# False ones


def error(model):
    X, y = line(1000, seed=1)
    return np.sqrt(np.mean((predicted(model, X + 5) - y) ** 2))


def spoiled(fault, X, rng):
    X, hit = X.copy(), rng.random(X.shape) < 0.02
    if fault == "fill values":
        X[hit] = -9999
    elif fault == "whole rows":
        X[hit[:, 0]] = 9999
    elif fault == "slips of unit":
        X[hit] *= 1000
    else:
        X[fault, 0] = 1e30 if fault % 2 else -1e4
    return X


@pytest.mark.parametrize("name", ["default", "ftrl", "additive"])
@pytest.mark.parametrize("fault", ["fill values", "whole rows", "slips of unit", 0, 3, 7, 12, 1000])
def test_false_cells_leave_the_error_within_eight_percent(name, fault):
    X, y = line(3000)
    y = y + np.random.default_rng(2).normal(0, 0.2, 3000)
    dirty = spoiled(fault, X + 5, np.random.default_rng(1))
    clean, found = (
        np.hypot(error(fitted(REGRESSORS, name, own, y)), 0.2) for own in (X + 5, dirty)
    )
    assert found < 1.08 * clean


@classifiers
@pytest.mark.parametrize("fault", ["fill values", "slips of unit", 0, 7])
def test_false_cells_cost_a_classifier_as_little(name, fault):
    (X, y), rng = line(8000), np.random.default_rng(1)
    y = y + rng.logistic(size=8000) > 0
    clean, found = (
        np.mean(
            predicted(fitted(CLASSIFIERS, name, own[:4000], y[:4000]), X[4000:] + 5) != y[4000:]
        )
        for own in (X + 5, spoiled(fault, X + 5, rng))
    )
    assert found < 1.08 * clean


@regressors
def test_a_fill_value_is_predicted_as_a_missing_one(name):
    X, y = line(3000)
    model = fitted(REGRESSORS, name, spoiled("fill values", X, np.random.default_rng(1)), y)
    filled, missing = predicted(model, [[-9999, 1, 0, 0, 0, 0], [np.nan, 1, 0, 0, 0, 0]])
    assert filled == pytest.approx(missing, abs=0.7)  # the feature's term has a deviation of 2


@regressors
@pytest.mark.parametrize("rows", [[0, 1500], [7, 9], [12, 13], [500, 1000]], ids=str)
def test_two_huge_targets_do_no_lasting_harm(name, rows):
    X, y = line(2000)
    y[rows] = 1e12
    assert error(fitted(REGRESSORS, name, X + 5, y)) < 0.13  # the noise is 0.1


def test_a_sensor_that_drops_to_zero_for_a_while_does_no_harm():
    X, y = line(2000)
    X[:, 0] += 1e4
    X[500:510, 0] = 0
    assert learned(SparseRegressor(), X, y).weights[0] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_lasting_change_of_unit_is_learned(unit):
    X, y = line(5000)
    X += 5
    X[:500, 0] *= unit
    assert error(learned(SparseRegressor(), X, y)) < 0.15


@pytest.mark.parametrize("model", [SparseRegressor(L1(0)), SparseRegressor(solver="covariance")])
def test_an_exact_model_keeps_every_row(model):
    X, y = line(200)
    y[[3, 100]], X[50, 0] = 1e6, 1e4
    model = learned(model.clone(), X, y)
    assert model.predict_many(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize(
    "model",
    [REGRESSORS[name]() for name in ("default", "ftrl", "additive")]
    + [SparseMultiTargetRegressor(TreeLasso())],
)
def test_a_copy_resumes_through_false_values(model):
    X, y = line(300)
    X, y[[2, 50]] = spoiled("fill values", X, np.random.default_rng(1)), 1e9
    y = y[:, None] if isinstance(model, SparseMultiTargetRegressor) else y
    twin = model.clone()
    for rows in slice(11), slice(11, 150), slice(150, None):
        twin = pickle.loads(pickle.dumps(learned(twin, X[rows], y[rows])))
    assert_same_state(learned(model.clone(), X, y), twin)


def test_a_merged_model_knows_what_far_values_mean():
    X, y = line(3000)
    X = spoiled("fill values", X + 5, np.random.default_rng(1))
    model = merged(SparseRegressor(), [(X[i::2], y[i::2]) for i in range(2)])
    assert abs(predicted(model, [[-9999, 5, 5, 5, 5, 5]])[0]) < 1
    assert error(learned(model, X, y)) < 0.12


# Means


def claims(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12_000, 3))
    y, chances = rng.lognormal(3 + 0.3 * X[:, 0], 1), rng.random(12_000)
    if kind == "large orders":
        return X, y * np.where(chances < 0.02, 100, 1)
    return X, y * (chances > int(kind[:2]) / 100)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("kind", ["98% zeros", "large orders"])
def test_a_spell_without_a_large_claim_is_no_drift(loss, kind):
    for seed in range(8):
        X, y = claims(kind, seed)
        model = learned(SparseRegressor(loss=loss), X, y)
        assert predicted(model, X).sum() == pytest.approx(y.sum(), rel=0.1)


@regressors
@pytest.mark.parametrize("kind", ["90% zeros", "98% zeros", "large orders"])
def test_predictions_add_up_to_the_total(name, kind):
    X, y = claims(kind, 0)
    model = REGRESSORS[name]()
    assert progressive(model, X, y).sum() == pytest.approx(y.sum(), rel=0.1)
    if name != "ftrl":  # whose last weights are those of its last few hundred rows
        assert predicted(model, X).sum() == pytest.approx(y.sum(), rel=0.1)


# Properties


@pytest.mark.parametrize("name", ["default", "ftrl", "additive"])
@pytest.mark.parametrize("seed", range(2))
def test_shifting_or_scaling_a_dense_column_changes_nothing(name, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (600, 3))
    y = np.tanh(X[:, 0]) + 0.3 * X[:, 1] + rng.normal(0, 0.3, 600)
    moved = X * 10 ** rng.uniform(-4, 4, 3)
    moved += rng.uniform(-100, 100, 3) * moved.std(axis=0)
    plain, found = (predicted(fitted(REGRESSORS, name, own, y), own) for own in (X, moved))
    np.testing.assert_allclose(found, plain, atol=1e-3)


@pytest.mark.parametrize("name", ["default", "ftrl", "additive"])
@pytest.mark.parametrize("loss", LOSSES)
def test_predictions_stay_near_the_targets_range(name, loss):
    for seed in range(10 if loss == "quantile" else 2):
        rng = np.random.default_rng(seed)
        X = beside_noise(rng, rng.random(1200) < 0.05)
        y = rng.poisson(20 + 80 * X[:, 0])
        options = {"quantile": (0.5, 0.9, 0.05)[seed % 3]} if loss == "quantile" else {}
        predictions = progressive(REGRESSORS[name](loss=loss, **options), X, y)
        assert -y.max() / 2 < predictions.min() and predictions.max() < 2 * y.max()
