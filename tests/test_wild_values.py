"""Far values, true and false, in every learner that takes rows of numbers."""

import copy
import functools
import warnings

import numpy as np
import pytest

from tests.support.contract import assert_same_state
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

REGRESSORS = [name for name in PREDICTORS if is_regressor(make(name))]
every_learner = pytest.mark.parametrize("name", [n for n in LEARNERS if n != "SimilarityIndex"])
every_predictor = pytest.mark.parametrize("name", PREDICTORS)
every_regressor = pytest.mark.parametrize("name", REGRESSORS)
pytestmark = pytest.mark.filterwarnings("ignore:.*See wild_counts")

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


def rare(share, n):
    return np.random.default_rng(7).random(n) < share


def says_yes(model, X):
    """Of a model that was taught a signal of -1 or 1."""
    return (predictions(model, np.array(X, float)) > (0 if is_regressor(model) else 0.5)).tolist()


# False values do no harm


@every_predictor
@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoiled_column_is_not_lost(name, fault):
    n, rows, spoil = FAULTS[fault]
    X, signal = numbers(n)
    X[rows, 0] = spoil(X[rows, 0])
    assert_as_good(taught(make(name), X, signal), clean(name, n), *LATER)


@every_predictor
@pytest.mark.parametrize("rows", [[3], EVERY_33RD])
def test_nor_is_one_in_which_zero_is_the_fill_value(name, rows):
    (X, signal), (later, truth) = numbers(1200), LATER
    level = np.array([1000, 0, 0, 0])
    reference, X = taught(make(name), X + level, signal), X + level
    X[rows, 0] = 0
    assert_as_good(taught(make(name), X, signal), reference, later + level, truth)


@every_predictor
def test_a_lasting_change_of_unit_is_followed(name):
    (X, signal), (later, truth) = numbers(3000), LATER
    X[500:, 0] *= 1000
    model, allowed = taught(make(name), X, signal), loss(clean(name, 1200), later, truth)
    allowed = 1.15 * allowed if is_regressor(model) else allowed + 0.02
    assert loss(model, later * [1000, 1, 1, 1], truth) <= allowed


@every_regressor
@pytest.mark.parametrize("rows", [[0, 6], [400, 900]])
def test_two_huge_targets_do_no_lasting_harm(name, rows):
    X, signal = numbers(1200)
    signal[rows] = 1e12
    with pytest.warns(UserWarning, match="1000000000000 was set aside") as caught:
        model = taught(make(name), X, signal)
    assert len(caught) == 1 and list(model.wild_counts.values()) == [2]
    assert_as_good(model, clean(name, 1200), *LATER)


@every_predictor
def test_a_column_that_varies_by_float32_rounding_is_constant(name):
    (X, signal), (later, _) = numbers(1200), LATER
    shares = np.random.default_rng(0).dirichlet(np.ones(7), len(X)).astype(np.float32)
    total = shares.sum(axis=1)
    assert len(set(total)) > 1
    model = taught(make(name), np.column_stack([X, total]), signal)
    before, after = (np.column_stack([later, np.full(len(later), v)]) for v in (1, 0.9999))
    np.testing.assert_allclose(predictions(model, after), predictions(model, before), atol=1e-3)


# True values are believed


@every_predictor
@pytest.mark.parametrize(
    ("usual", "spread", "far", "far_spread"),
    [(40, 10, 20_000, 2000), (230, 3, 0, 0)],
    ids=["frauds", "outages"],
)
def test_a_rare_far_value_is_learned(name, usual, spread, far, far_spread):
    noise, marked = np.random.default_rng(0).normal(size=(4000, 2)), rare(0.012, 4000)
    column = np.where(marked, far + far_spread * noise[:, 0], usual + spread * noise[:, 0])
    model = taught(make(name), np.column_stack([column, noise[:, 1]]), 2.0 * marked - 1)
    assert says_yes(model, [[usual + spread, 0.3], [far + far_spread, 0.3]]) == [False, True]


@every_predictor
def test_a_monotone_label_stays_so_far_out(name):
    amount = np.random.default_rng(0).lognormal(4, 1, 2000)
    model = taught(make(name), amount[:, None], np.where(amount > 200, 1.0, -1.0))
    assert says_yes(model, [[30], [2000], [3000], [1e6]]) == [False, True, True, True]


@every_predictor
def test_a_rare_large_value_keeps_its_meaning(name):
    rng = np.random.default_rng(0)
    gain = np.where(rng.random(2000) < 0.05, rng.lognormal(9, 0.5, 2000), 0)
    X = np.column_stack([gain, rng.normal(size=2000)])
    model = taught(make(name), X, np.where(gain > 0, gain / 8000, -1))
    assert model.wild_counts == {}
    low, high = predictions(model, np.array([[0, 0.1], [20_000, 0.1]]))
    assert (low < -0.5 and high > 1) if is_regressor(model) else (low, high) == (0, 1)


@every_regressor
def test_a_flag_that_lifts_the_target_is_learned(name):
    noise, flag = np.random.default_rng(0).normal(size=(3000, 2)), rare(0.01, 3000)
    model = taught(make(name), np.column_stack([flag, noise[:, 0]]), 20 + 580 * flag + noise[:, 1])
    assert predictions(model, np.array([[0, 0.1], [1, 0.1]])) == pytest.approx([20, 600], rel=0.1)


@every_predictor
def test_shifting_and_scaling_a_column_with_far_values_changes_nothing(name):
    X, signal = numbers(600)
    X[EVERY_33RD, 0] *= 50
    moved = X * [4, 1, 1, 1] + [512, 0, 0, 0]
    found, expected = (predictions(taught(make(name), each, signal), each) for each in (moved, X))
    assert np.mean(np.abs(found - expected)) < 0.01


# What the user is told


@every_learner
def test_far_values_are_counted_and_a_fill_value_warns_once(name):
    X, signal = numbers(200)
    X[40::20, 0], X[50::20, 1], X[70, 2] = -9999, -9999, 1e9
    with pytest.warns(UserWarning, match="feature 0 is -9999 again and again") as caught:
        looped = taught_by_row(make(name), X, signal)
    assert len(caught) == 1
    assert looped.wild_counts == copy.deepcopy(looped).wild_counts == {0: 8, 1: 8, 2: 1}
    assert_same_state(taught(make(name), X, signal), looped)


@every_learner
def test_a_warning_that_is_raised_finds_the_row_learned(name):
    X, signal = numbers(100)
    X[59::10, 0] = -9999
    model = make(name)
    with warnings.catch_warnings(), pytest.raises(UserWarning, match="again and again"):
        warnings.simplefilter("error")
        taught_by_row(model, X, signal)
    assert_same_state(model, taught(make(name), X, signal))


@every_predictor
@pytest.mark.filterwarnings("error::UserWarning")
def test_word_counts_get_no_warning(name):
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(0, 1.5, (400, 1))
    counts = rng.poisson(lengths * 10 / np.arange(1, 21))
    assert taught(make(name), counts, rng.normal(size=400)).wild_counts


@every_learner
def test_batches_equal_rows_while_cuts_move(name):
    X, signal = numbers(300)
    X[0, 1], X[40:, 0] = -9999, X[40:, 0] * 1e4
    assert_same_state(taught(make(name), X, signal), taught_by_row(make(name), X, signal))
