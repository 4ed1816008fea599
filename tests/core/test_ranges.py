"""The ranges on their own, and under a linear model and a nearest neighbour in NumPy."""

import numpy as np
import pytest

from streamlearn._core.fields import Fields
from streamlearn._core.layout import Axis, Child
from streamlearn._core.part import Part
from streamlearn._core.ranges import FeatureRanges

N = 3000
STEP = np.arange(N)


class Followed:
    """A column's cuts after each row, and the rows at which it narrowed."""

    def __init__(self, column, ranges=None):
        self.ranges = ranges or FeatureRanges()
        self.ranges.grow("slots", 1)
        self.column, self.narrowings, cuts = np.asarray(column, float), [], []
        for row, value in enumerate(self.column):
            slots = np.zeros(int(value != 0), np.int32)
            self.ranges.observe_row(slots, np.full(len(slots), value))
            self.narrowings += [row] * self.ranges.n_narrowed
            cuts.append((self.ranges.cuts[0, 0], self.ranges.cuts[0, 1] or np.inf))
        self.median, self.reach = np.transpose(cuts)
        self.is_far = np.abs(self.column - self.median) > self.reach

    def split(self, values, at=-1):
        cut = np.clip(values, self.median[at] - self.reach[at], self.median[at] + self.reach[at])
        return cut, values - cut

    def line(self, targets, values):
        """Least squares on what a learner saw at the time, since the last narrowing."""

        def terms(cut, excess):
            far = [excess > 0, excess < 0, np.maximum(excess, 0), np.minimum(excess, 0)]
            return np.transpose([cut * 0 + 1, cut, *far])

        kept = slice(max(self.narrowings, default=0), None)
        seen = terms(*self.split(self.column[kept], kept))
        return terms(*self.split(values)) @ np.linalg.lstsq(seen, targets[kept], rcond=1e-15)[0]

    def nearest(self, targets, values):
        def soft(values):
            (cut, excess), width = self.split(values), self.reach[-1] / 4
            return cut + np.sign(excess) * width * np.log1p(np.abs(excess) / width)

        return targets[np.abs(soft(values)[:, None] - soft(self.column)).argmin(axis=1)]


def normal(seed=0):
    return np.random.default_rng(seed).normal(size=N)


def rare(share, seed=1):
    return np.random.default_rng(seed).random(N) < share


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", [lambda x: x, np.exp], ids=["normal", "log-normal"])
def test_the_cuts_lie_about_four_ranges_from_the_median(shape, seed):
    followed = Followed(shape(normal(seed)))
    low, median, high = np.quantile(followed.column, [0.05, 0.5, 0.95])
    assert abs(followed.median[-1] - median) < (high - low) / 3
    assert 1.5 < followed.reach[-1] / (high - low) < 9
    assert len(set(followed.reach[200:])) <= 4


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6), (-0.125, 3), (4096, -4096)])
def test_a_shift_or_a_scale_moves_the_cuts_with_it(scale, shift):
    column = np.where(rare(0.02), 500, np.round(2 * normal()))  # with zeros, and shifted onto them
    plain, moved = Followed(column), Followed(column * scale + shift)
    both = (plain.column != 0) & (moved.column != 0)  # a zero is noticed with the next entry
    np.testing.assert_allclose(moved.median[both], plain.median[both] * scale + shift)
    np.testing.assert_allclose(moved.reach[both], plain.reach[both] * abs(scale))
    np.testing.assert_array_equal(moved.is_far, plain.is_far)


ORDINARY = {
    "a constant": np.full(N, 7),
    "a rare flag": rare(0.01),
    "a flag that is nearly always set": ~rare(0.01),
    "small counts": np.random.default_rng(0).poisson(0.2, N),
    "rare amounts": rare(0.05) * (8000 + 1000 * normal()),
    "months": (10 + STEP // 200) % 12 + 1,
    "Unix times": 1.7e9 + 60 * STEP,
    "steady growth": 1.001**STEP,
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_column_has_no_far_value(kind):
    followed = Followed(ORDINARY[kind])
    assert not followed.is_far.any() and not followed.narrowings


@pytest.mark.parametrize(
    ("usual", "far"),
    [
        (normal(), -9999),
        (230 + 3 * normal(), 0),
        (rare(0.3, seed=2), 999),
        (rare(0.1, seed=2) * (5 + normal()), -999),
    ],
)
def test_a_fiftieth_of_the_rows_stays_far(usual, far):
    followed = Followed(np.where(rare(0.02), far, usual))
    np.testing.assert_array_equal(followed.is_far[300:], rare(0.02)[300:])
    assert followed.ranges.counts()[0] == followed.is_far.sum()


@pytest.mark.parametrize("is_high", [STEP // 750 % 2, STEP % 400 >= 300])
def test_levels_that_alternate_end_in_one_range(is_high):
    followed = Followed(20 + 880 * is_high + normal())
    assert not followed.is_far[1500:].any() and not followed.narrowings


def test_a_feature_that_stops_coming_stops_costing():
    assert Followed((230 + normal())[:500]).ranges.n_far_at_zero == 1
    assert Followed((230 + normal()) * (STEP < 500)).ranges.n_far_at_zero == 0


FAULTS = {
    "first rows": ([0, 6], lambda x: -9999),
    "fill values": (rare(0.02), lambda x: -999),
    "scattered slips": (rare(0.02), lambda x: x * 1000),
    "a short slip": (slice(500, 600), lambda x: x * 1e6),
    "a long slip": (slice(100, 600), lambda x: x * 1e6),
    "an old unit": (slice(0, 500), lambda x: x * 1000),
    "a new unit": (slice(0, 500), lambda x: x / 1000),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_false_values_do_a_line_no_harm(fault):
    (rows, spoil), column, asked = FAULTS[fault], normal(), np.array([-2.0, 0, 2])
    targets = column + 0.3 * normal(1)
    column[rows] = spoil(column[rows])
    np.testing.assert_allclose(Followed(column).line(targets, asked), asked, atol=0.1)


@pytest.mark.parametrize("row", [0, 1, 5])
def test_an_early_zero_is_found_out_like_any_value(row):
    assert len(Followed(np.where(row == STEP, 0, 1000 + 5 * normal())).narrowings) >= 1


@pytest.mark.parametrize("model", [Followed.line, Followed.nearest])
def test_true_far_values_are_learned(model):
    marked = rare(0.01)
    frauds = Followed(np.where(marked, 20_000 + 2000 * normal(1), 40 + 10 * normal()))
    outages = Followed(np.where(marked, 0, 230 + 3 * normal()))
    np.testing.assert_allclose(model(frauds, marked, np.array([45, 21_000])), [0, 1], atol=0.05)
    np.testing.assert_allclose(model(outages, marked, np.array([228, 0])), [0, 1], atol=0.05)
    quantities = Followed(np.where(rare(0.1), 100 + STEP % 200, 1 + STEP % 4))
    found = model(quantities, 3 * quantities.column, np.array([2, 200]))
    np.testing.assert_allclose(found, [6, 600], rtol=0.02)


@pytest.mark.parametrize("far", [-99, -9999, 9999.9, 65535, -32768, 1e12, 9.96921e36])
def test_a_fill_value_is_told_once(far):
    followed = Followed(np.where(rare(0.02), far, normal()))
    assert followed.ranges.take_fill_value() == (0, far)
    assert Followed(followed.column, followed.ranges).ranges.take_fill_value() is None


@pytest.mark.parametrize("far", [0, 999, 20_000, 9999 + STEP % 7])
def test_other_far_values_are_not(far):
    followed = Followed(np.where(rare(0.02), far, 230 + normal()))
    assert followed.is_far.any() and followed.ranges.take_fill_value() is None


class Holder(Part):
    FIELDS = (Axis("slots", "width"), Child("ranges"))
    width = 1

    def __init__(self, ranges):
        self.ranges = ranges


@pytest.mark.parametrize("stop", [3, 700])
def test_a_loaded_copy_goes_on_alike(stop):
    column, copy = np.where(rare(0.02), 0, 230 + normal()), Holder(FeatureRanges())
    copy.load(Fields(Holder(Followed(column[:stop]).ranges).dump()))
    Followed(column[stop:], copy.ranges)
    np.testing.assert_equal(copy.dump(), Holder(Followed(column).ranges).dump())


def beside_a_vocabulary(column):
    """Which of a column's values are far in a model with a thousand features, and its ranges."""
    ranges, is_far = FeatureRanges(), []
    ranges.grow("slots", 1000)
    for value in column.tolist():
        slots = np.zeros(int(value != 0), np.int32)
        is_far.append(ranges.observe_row(slots, np.full(len(slots), float(value))))
    return np.array(is_far, bool), ranges


def test_a_word_is_not_sampled_but_a_fill_value_in_its_place_is_far():
    counts = np.random.default_rng(0).geometric(0.5, N) * (STEP % 10 == 9)
    counts[9] = 1
    is_far, ranges = beside_a_vocabulary(counts)
    assert not is_far.any() and not len(ranges.sampled)
    is_filled = STEP % 500 == 19
    assert (beside_a_vocabulary(np.where(is_filled, -999, counts))[0] == is_filled).all()


@pytest.mark.parametrize("size", [100, 1e6])
def test_a_rare_amount_that_begins_like_a_word_soon_has_a_range_of_its_own(size):
    amounts = size * np.random.default_rng(0).uniform(1, 2, N) * (STEP % 10 == 9)
    amounts[9] = 1
    assert beside_a_vocabulary(amounts)[0].sum() <= 8
