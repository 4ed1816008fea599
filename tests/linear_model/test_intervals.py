"""Intervals hold their share of every kind of row, and own up to what is unknown."""

import numpy as np
import pandas as pd
import pytest

from tests.linear_model.test_far_values import REGRESSORS, beside_noise, fitted, regressors
from tests.linear_model.test_streams import learned, line


def bounds(model, X):
    found = model.predict_many(X, with_interval=True)
    return np.asarray(found[0] if isinstance(found, dict) else found).T


@regressors
@pytest.mark.parametrize("kind", ["flag", "size"])
def test_intervals_follow_the_noise_of_the_row(name, kind):
    rng = np.random.default_rng(0)
    X = beside_noise(rng, rng.random(9000) < 0.1 if kind == "flag" else rng.uniform(size=9000))
    is_noisy = X[:, 0] > 0.9
    y = rng.normal(3 * X[:, 1], 5 ** X[:, 0])
    lower, upper = bounds(fitted(REGRESSORS, name, X[:4000], y[:4000]), X[4000:])
    held, is_noisy = (lower <= y[4000:]) & (y[4000:] <= upper), is_noisy[4000:]
    assert held[is_noisy].mean() > 0.9 and 0.92 < held[~is_noisy].mean() < 0.98


@regressors
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_category_never_seen_gets_the_mean_and_a_wide_interval(name, loss):
    rng, levels = np.random.default_rng(0), np.array([10, 20, 30, 200, 500])
    cities = rng.integers(5, size=4000)
    X = pd.DataFrame({"city": np.array(list("abcde"))[cities], "x": rng.normal(size=4000)})
    y = rng.poisson(levels[cities])
    model = fitted(REGRESSORS, name, X, y, loss=loss, nominal_attributes=["city"])
    asked = pd.DataFrame({"city": ["new", "d"], "x": 0.0})
    assert np.ravel(model.predict_many(asked)) == pytest.approx([y.mean(), 200], rel=0.08)
    (lower, known_lower), (upper, known_upper) = bounds(model, asked)
    assert lower < 20 and upper > 480 and known_upper - known_lower < 100


@regressors
def test_an_interval_far_along_the_line_holds_the_truth(name):
    rng = np.random.default_rng(0)
    X = beside_noise(rng, rng.normal(55, 10, 2000))
    model = fitted(REGRESSORS, name, X, rng.normal(2 * X[:, 0], 5))
    (lower, near_lower), (upper, near_upper) = bounds(model, np.array([[2000.0, 0, 0], [55, 0, 0]]))
    assert upper - lower > 3 * (near_upper - near_lower)
    assert name != "default" or lower < 4000 < upper


@pytest.mark.parametrize("name", ["default", "additive"])
def test_an_interval_is_unbounded_until_there_are_errors(name):
    model, (X, y) = REGRESSORS[name](), line(5)
    for _ in range(2):
        interval = model.predict_one(X[0], with_interval=True)
        assert (interval.lower, interval.upper) == (-np.inf, np.inf)
        assert bounds(model, X).tolist() == [[-np.inf] * 5, [np.inf] * 5]
        model.learn_many(X, y)


def test_many_intervals_are_those_of_each_row():
    X, y = line(300)
    frame = pd.DataFrame(X, index=np.arange(300) + 7, columns=list("abcdef"))
    model = learned(REGRESSORS["default"](), frame, y)
    found = model.predict_many(frame, with_interval=True)
    one = model.predict_one(frame.iloc[9].to_dict(), with_interval=True)
    assert found.loc[16].to_dict() == {"lower": one.lower, "upper": one.upper}
    assert model.predict_many(frame.to_dict("records"), with_interval=True).shape == (300, 2)
