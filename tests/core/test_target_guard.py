"""The guard on targets, from both sides: on false targets, and on true ones that look like them."""

import numpy as np
import pytest

from streamlearn._core.target_guard import TargetGuard

N = 3000
STEP = np.arange(N)


def screened(targets, clue=0, n_features=8):
    """Which targets count in the end, and the rows at which the learner had to start again."""
    X = np.random.default_rng(9).normal(size=(N, n_features))
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = clue, STEP, X[:, 3] > 2, STEP % 7
    guard, kept, restarts = TargetGuard(), np.zeros(N, bool), []
    guard.grow("slots", n_features)
    for row, x in enumerate(X):
        slots = np.flatnonzero(x).astype(np.int32)
        kept[row] = guard.screen_row(slots, x[slots], np.array([targets[row]], float))
        if guard.has_retracted:
            kept[:row] = False
            restarts.append(row)
    return kept, restarts


def normal(seed=0):
    return np.random.default_rng(seed).normal(size=N)


def rare(share, seed=1):
    return np.random.default_rng(seed).random(N) < share


@pytest.mark.parametrize("rows", [[0, 1], [0, 6], [3, 11], [5, 900], [400, 900], rare(0.02)])
@pytest.mark.parametrize("usual", [1 + 0.1 * normal(), rare(0.5, seed=2)], ids=["real", "0 or 1"])
@pytest.mark.parametrize("false", [1e12, -9999])
def test_a_number_that_nothing_predicts_is_set_aside(rows, usual, false):
    targets = usual.astype(float)
    targets[rows] = false
    kept, restarts = screened(targets)
    assert max(restarts, default=0) < 40
    assert not kept[rows].any() and kept[40:][targets[40:] != false].all()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("share", [0.02, 0.1, 1])
def test_claims_are_believed(share, seed):
    kept, restarts = screened(rare(share, seed + 10) * np.exp(7 + 1.5 * normal(seed)))
    assert kept.all() and not restarts


@pytest.mark.parametrize(
    "targets",
    [
        20 + 580 * rare(0.01),
        20 + rare(0.05) * (580 + 0.1 * normal()),
        20 + 880 * (STEP // 1000 % 2) + normal(),
        1.05**STEP,
    ],
    ids=["two numbers", "an exact baseline", "two levels", "growth"],
)
def test_true_jumps_are_believed(targets):
    assert screened(targets)[0].all()


def test_far_targets_that_vary_bear_each_other_out():
    kept, _ = screened(normal() + 1e6 * (STEP > 100) * rare(0.01))
    assert np.count_nonzero(~kept) == 1


@pytest.mark.parametrize(
    "clue",
    [rare(0.03), ~rare(0.03), np.where(rare(0.03), 3 + rare(0.5, 3) * normal(4) / 9, normal(4))],
    ids=["a flag", "a zero", "a level"],
)
def test_one_number_is_believed_once_a_feature_predicts_it(clue):
    kept, _ = screened(np.where(rare(0.03), 600, 20 + 0.01 * normal()), clue)
    assert kept[STEP > 600].all()


def test_one_number_that_stays_is_the_new_level():
    kept, _ = screened(np.where(STEP < 1000, 1e6 + normal(), 0))
    assert kept[1500:].all()
