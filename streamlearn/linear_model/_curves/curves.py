"""The curves of an additive model, and how their knots follow the stream."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn.linear_model._curves import knots as _knots
from streamlearn.linear_model._curves.knots import SKETCH_SIZE
from streamlearn.linear_model._curves.splines import expand
from streamlearn.linear_model._sparse.tracker import Tracker
from streamlearn.optim._batch import Array
from streamlearn.optim._losses import Loss, Squared
from streamlearn.optim._moments import Moments
from streamlearn.optim._wide import Indices

# The features whose knots have moved, and the maps and offsets from their old splines to the new.
Move = tuple[Indices, Array, Array]


class Rows(NamedTuple):
    X: Array
    y: Array
    weights: Array
    scores: Array  # at which their losses are approximated


@dataclasses.dataclass(frozen=True)
class Curves:
    """Each method returns new curves. `coefficients` is by candidate, feature and spline.

    `sketch` has each feature's quantiles, and `masses` the weight of the rows behind them.
    """

    tracker: Tracker
    sketch: Array
    masses: Array
    knots: Array
    coefficients: Array
    centres: Array  # the mean of each candidate's curve for each feature
    intercept: float = 0.0
    variance: float = 0.0  # twice the mean loss of flat curves
    total: float = 0.0  # the weight of the rows

    @classmethod
    def flat(cls, tracker: Tracker, n_splines: int) -> "Curves":
        sketch, knots = np.zeros((SKETCH_SIZE, 0)), np.zeros((0, n_splines - 2))
        coefficients = np.zeros((tracker.size, 0, n_splines))
        return cls(tracker, sketch, np.zeros(0), knots, coefficients, np.zeros((tracker.size, 0)))

    def widened(self, n: int) -> Self:
        """New features have been zero so far."""
        size, old, m = self.coefficients.shape
        if n == old:
            return self
        return dataclasses.replace(
            self,
            sketch=grown(self.sketch, SKETCH_SIZE, n),
            masses=grown(self.masses, n, fill=self.total),
            knots=grown(self.knots, n, m - 2),
            coefficients=grown(self.coefficients, size, n, m),
            centres=grown(self.centres, size, n),
        )

    def _sketching(self, rows: Rows, forgetting: float, kept: float) -> Self:
        weights = rows.weights * forgetting ** np.arange(len(rows.y))[::-1]
        present, masses = ~np.isnan(rows.X) * weights[:, None], kept * self.masses
        return dataclasses.replace(
            self,
            sketch=_knots.sketched(self.sketch, masses, rows.X, present),
            masses=masses + present.sum(axis=0),
            total=kept * self.total + float(weights.sum()),
        )

    def only(self, rows: Rows, forgetting: float) -> Self:
        """With the knots that suit these rows alone."""
        curves = self._sketching(rows, forgetting, 0)
        wanted = _knots.suggested(curves.sketch, self.knots.shape[1])
        changed = np.flatnonzero((wanted != self.knots).any(axis=1))
        return curves.with_knots(changed, wanted[changed])

    def following(self, rows: Rows, forgetting: float, most: int) -> tuple[Self, Move]:
        """After these further rows, with the knots of at `most` so many features moved."""
        curves = self._sketching(rows, forgetting, forgetting ** len(rows.y))
        wanted = _knots.suggested(curves.sketch, self.knots.shape[1])
        at_rest = (curves.sketch[[0, -1]] == self.sketch[[0, -1]]).all(axis=0)
        stale = _knots.stale(self.knots, wanted, at_rest)[:most]
        return curves.with_knots(stale, wanted[stale]), self.move_to(stale, wanted[stale])

    def move_to(self, features: Indices, knots: Array) -> Move:
        return features, *_knots.conversion(self.sketch[:, features], self.knots[features], knots)

    def with_knots(self, features: Indices, knots: Array) -> Self:
        """Nearly the same curves, on new knots for these features."""
        if not len(features):
            return self
        maps, offsets = _knots.conversion(self.sketch[:, features], knots, self.knots[features])
        every, old = self.knots.copy(), self.coefficients[:, features]
        coefficients, centres = self.coefficients.copy(), self.centres.copy()
        every[features], coefficients[:, features] = knots, np.einsum("jab,cjb->cja", maps, old)
        centres[:, features] -= (old * offsets).sum(axis=2)
        return dataclasses.replace(self, knots=every, coefficients=coefficients, centres=centres)

    def least_squares(self, rows: Rows, loss: Loss) -> tuple[Array, Array, Array]:
        """The inputs, targets and weights of the squared loss that stands in for these rows'."""
        n, m = self.coefficients.shape[1:]
        splines = expand(rows.X, self.knots).reshape(len(rows.y), n * m)
        if isinstance(loss, Squared):
            return splines, rows.y.copy(), rows.weights.copy()
        _, slopes, curvatures = loss.expand(rows.scores[:, None].copy(), rows.y[:, None].copy())
        curvatures = np.maximum(curvatures[:, 0], 1e-200)
        return splines, rows.scores - slopes[:, 0] / curvatures, curvatures * rows.weights

    def scores(self, splines: Array) -> Array:
        """Of the candidate in use."""
        coefficients, centres = (a[self.tracker.chosen] for a in (self.coefficients, self.centres))
        heights = (splines.reshape(len(splines), *coefficients.shape) * coefficients).sum(axis=2)
        return self.intercept + np.nansum(heights - centres, axis=1)

    def centred(self, moments: Moments) -> Self:
        means, target = moments.means()
        centres = (self.coefficients * means.reshape(self.coefficients.shape[1:])).sum(axis=2)
        return dataclasses.replace(self, centres=centres, intercept=float(target[0]))

    def dump(self) -> dict[str, Any]:
        arrays = ("sketch", "knots", "coefficients", "centres")
        return {name: getattr(self, name).copy() for name in arrays} | {
            "weights": self.masses.copy(),
            "tracker": self.tracker.dump(),
            "intercept": self.intercept,
            "variance": self.variance,
            "total": self.total,
        }

    @classmethod
    def load(cls, fields: Fields, tracker: Tracker, m: int, moments: Moments) -> "Curves":
        knots = fields.array("knots", (None, m - 2))
        n = len(knots)
        fields.require((np.diff(knots) >= 0).all(), "knots", "are out of order")
        tracker.load(fields.section("tracker"), n * m, 1)
        arrays = (
            fields.array("sketch", (SKETCH_SIZE, n)),
            fields.array("weights", (n,), low=0),
            knots,
            fields.array("coefficients", (tracker.size, n, m)),
        )
        variance = fields.real("variance", 0)
        if fields.version == 1:
            fields.require(moments.n_inputs == n * m, "moments", "do not fit the knots")
            return cls(tracker, *arrays, np.zeros(0), 0, variance, moments.total).centred(moments)
        centres, intercept = fields.array("centres", (tracker.size, n)), fields.real("intercept")
        return cls(tracker, *arrays, centres, intercept, variance, fields.real("total", 0))


def pooled(
    base: Curves, shared: Moments, copies: Sequence[tuple[Curves, Moments, Indices]], n: int
) -> tuple[Curves, Moments]:
    """All that copies, with the position among n of each of their features, have added to a base.

    The moments given are changed.
    """
    base, m, every = base.widened(n), base.coefficients.shape[2], np.arange(n)
    values, masses = np.zeros((2, len(copies), SKETCH_SIZE, n))
    for i, (own, _, slots) in enumerate(copies):
        masses[i] = own.total / SKETCH_SIZE
        values[i][:, slots], masses[i][:, slots] = own.sketch, own.masses / SKETCH_SIZE
    sketch = _knots.sketched(base.sketch, np.zeros(n), np.vstack([*values]), np.vstack([*masses]))
    knots, parts = _knots.suggested(sketch, m - 2), []
    for own, moments, slots in [(base, shared, every), *copies]:
        # Its features in its own order, and then those that it lacks.
        slots = np.concatenate([slots, np.setdiff1d(every, slots)])
        moments.reserve(n * m, 1)
        moments.transform_all(*own.widened(n).move_to(every, knots[slots]))
        parts.append((moments, (slots[:, None] * m + np.arange(m)).ravel(), np.zeros(1, np.intp)))
    whole = Moments(shared.forgetting)
    whole.reserve(n * m, 1)
    whole.pool(shared, parts[1:])
    totals = [own.total for own, _, _ in copies]
    curves = dataclasses.replace(
        base,
        tracker=base.tracker.pooled([own.tracker for own, _, _ in copies]),
        sketch=sketch,
        masses=np.maximum(masses.sum(axis=(0, 1)) - (len(copies) - 1) * base.masses, base.masses),
        total=max(sum(totals) - (len(copies) - 1) * base.total, *totals),
    )
    return curves.with_knots(every, knots), whole
