"""No wild value can erase a feature, in any learner that takes rows of numbers."""

import copy
import functools
import warnings

import numpy as np
import pytest

from tests.support.contract import assert_same_state
from tests.support.learners import answer
from tests.support.tables import (
    LEARNERS,
    PREDICTORS,
    assert_as_good,
    is_regressor,
    loss,
    make,
    numbers,
    predictions,
    taught,
    taught_by_row,
)

every_learner = pytest.mark.parametrize("name", LEARNERS)
every_predictor = pytest.mark.parametrize("name", PREDICTORS)
pytestmark = pytest.mark.filterwarnings("ignore:feature .* (wild|changed)")

LATER = numbers(1500, seed=1)
EVERY_33RD = slice(5, None, 33)
# The rows of the stream, those whose best cell is spoiled, and what becomes of it.
FAULTS = {
    "first rows": (1200, [0, 6], lambda x: -9999),
    "fill values": (1200, EVERY_33RD, lambda x: -99999),
    "small fill values": (1200, EVERY_33RD, lambda x: -999),
    "five slips": (1200, slice(500, 505), lambda x: x * 1000),
    "a short slip": (1200, slice(500, 600), lambda x: x * 1e6),
    "a long slip": (6000, slice(300, 1300), lambda x: x * 1e6),
}


@functools.cache
def clean(name, n):
    return taught(make(name), *numbers(n))


@every_predictor
@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoiled_column_is_not_lost(name, fault):
    n, rows, spoil = FAULTS[fault]
    X, signal = numbers(n)
    X[rows, 0] = spoil(X[rows, 0])
    model = taught(make(name), X, signal)
    assert list(model.wild_counts) == [0]
    assert_as_good(model, clean(name, n), *LATER)


@every_predictor
@pytest.mark.parametrize("rows", [[3], EVERY_33RD])
def test_zero_is_wild_in_a_feature_that_lies_far_from_it(name, rows):
    (X, signal), (later, truth) = numbers(1200), LATER
    level = np.array([1000, 0, 0, 0])
    reference, X = taught(make(name), X + level, signal), X + level
    X[rows, 0] = 0
    model = taught(make(name), X, signal)
    assert list(model.wild_counts) == [0]
    assert_as_good(model, reference, later + level, truth)


@every_predictor
def test_a_lasting_change_of_unit_is_followed(name):
    (X, signal), (later, truth) = numbers(3000), LATER
    X[500:, 0] *= 1000
    with pytest.warns(UserWarning, match="feature 0 has changed its level or unit"):
        model = taught(make(name), X, signal)
    allowed = loss(clean(name, 1200), later, truth)
    allowed = 1.15 * allowed if is_regressor(model) else allowed + 0.02
    assert loss(model, later * [1000, 1, 1, 1], truth) <= allowed


@every_learner
def test_wild_values_are_counted_and_the_first_warns(name):
    X, signal = numbers(100)
    X[[40, 60, 80], 0], X[70, 2] = -9999, 1e9
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        looped = taught_by_row(make(name), X, signal)
    assert [str(warning.message)[:31] for warning in caught] == [
        "feature 0 has had a wild value,",
        "feature 2 has had a wild value,",
    ]
    assert answer(looped, np.array([1e30, 1, 0, 0])) == answer(looped, np.array([np.nan, 1, 0, 0]))
    assert looped.wild_counts == copy.deepcopy(looped).wild_counts == {0: 3, 2: 1}
    assert_same_state(taught(make(name), X, signal), looped)


@every_learner
def test_a_warning_that_is_raised_finds_the_row_learned(name):
    X, signal = numbers(50)
    X[-1, 0] = 1e9
    model = make(name)
    with warnings.catch_warnings(), pytest.raises(UserWarning, match="wild"):
        warnings.simplefilter("error")
        taught_by_row(model, X, signal)
    assert_same_state(model, taught(make(name), X, signal))


@every_learner
def test_batches_equal_rows_through_restarts(name):
    X, signal = numbers(300)
    X[0, 1], X[40:, 0] = -9999, X[40:, 0] * 1e4
    assert_same_state(taught(make(name), X, signal), taught_by_row(make(name), X, signal))


@every_predictor
def test_a_rare_large_value_keeps_its_meaning(name):
    rng = np.random.default_rng(0)
    gain = np.where(rng.random(2000) < 0.05, rng.lognormal(9, 0.5, 2000), 0)
    X = np.column_stack([gain, rng.normal(size=2000)])
    model = taught(make(name), X, np.where(gain > 0, gain / 8000, -1))
    assert model.wild_counts == {}
    low, high = predictions(model, np.array([[0, 0.1], [20_000, 0.1]]))
    assert (low < -0.5 and high > 1) if is_regressor(model) else (low, high) == (0, 1)


@every_predictor
def test_a_column_that_varies_by_float32_rounding_is_constant(name):
    (X, signal), (later, _) = numbers(1200), LATER
    shares = np.random.default_rng(0).dirichlet(np.ones(7), len(X)).astype(np.float32)
    total = shares.sum(axis=1)
    assert len(set(total)) > 1
    model = taught(make(name), np.column_stack([X, total]), signal)
    before, after = (np.column_stack([later, np.full(len(later), v)]) for v in (1, 0.9999))
    np.testing.assert_allclose(predictions(model, after), predictions(model, before), atol=1e-3)
