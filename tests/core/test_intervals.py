"""Conformal intervals, against sorting in exact arithmetic and against their promise."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from streamlearn._core.fields import Fields
from streamlearn._core.intervals import Intervals

WINDOW = 500


def record(intervals, errors):
    intervals.load(Fields({"errors": np.array(errors, float)}))
    return intervals


def narrowest(errors, percent):
    """Drop errors from both ends while the next one still falls inside often enough.

    It is as likely to fall in any of the gaps between n errors, or beyond either end.
    """
    inside = [-np.inf, *sorted(errors), np.inf]
    while len(inside) > 2 and Fraction(len(inside) - 3, len(errors) + 1) >= Fraction(percent, 100):
        inside = inside[1:-1]
    return inside[0], inside[-1]


@pytest.mark.parametrize("decimals", [0, 8], ids=["ties", "distinct"])
def test_the_interval_is_the_narrowest_that_the_recent_errors_allow(decimals):
    errors = np.random.default_rng(0).standard_t(2, 1300).round(decimals).tolist()
    intervals = Intervals()
    assert intervals.at(0.9) == (-np.inf, np.inf)
    for n, error in enumerate(errors, 1):
        record(intervals, [error])
        if n < 45 or n % 33 == 4 or abs(n - WINDOW) < 3:
            recent = errors[:n][-WINDOW:]
            assert intervals.dump()["errors"].tolist() == recent
            for percent in 1, 50, 80, 90, 95, 99:
                assert intervals.at(percent / 100) == narrowest(recent, percent), (n, percent)


@pytest.mark.parametrize("confidence", [0.5, 0.9])
def test_skewed_errors_fall_inside_as_often_as_promised(confidence):
    intervals, below, above = Intervals(), [], []
    for error in np.random.default_rng(0).lognormal(size=6000):
        low, high = intervals.at(confidence)
        below.append(error < low)
        above.append(error > high)
        record(intervals, [error])
    assert [np.mean(below), np.mean(above)] == pytest.approx([(1 - confidence) / 2] * 2, abs=0.006)


def test_pooling_takes_the_newest_errors_in_turns():
    long, short, pooled = (
        record(Intervals(), range(700)),
        record(Intervals(), [-2, -1]),
        Intervals(),
    )
    pooled.pool([long, short, Intervals()])
    expected = [*range(202, 698), 698, -2, 699, -1]
    assert pooled.dump()["errors"].tolist() == expected
    assert pooled.at(0.9) == narrowest(expected, 90)


def test_an_error_that_is_not_finite_is_left_out():
    intervals, errors = Intervals(), np.tile([1.0, np.nan, 2.0, np.inf, -np.inf], 400)
    intervals.load(SimpleNamespace(array=lambda *_: errors))  # `Fields` would refuse them
    assert intervals.dump()["errors"].tolist() == [1, 2] * 250
    assert intervals.at(0.9) == (1, 2)
