"""The fit behind an additive model: a group lasso on whitened splines, in the covariance form."""

import collections
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn.linear_model._curves import knots as _knots
from streamlearn.linear_model._curves.splines import expand
from streamlearn.linear_model._sparse.tracker import Tracker
from streamlearn.optim._batch import Array, Report
from streamlearn.optim._descent import Quadratic
from streamlearn.optim._moments import Moments
from streamlearn.optim._problem import Binding, Effort, Problem
from streamlearn.penalties import GroupLasso
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout, Names

# Each curve's bends are penalised as if by this many rows, which steadies it where data is thin.
SMOOTHING_ROWS = 3.0


class Curves:
    """Takes rows in blocks. Knots move first, so that no block falls outside them for long.

    When a feature's knots move, its moments are carried over by a linear map. `coefficients` is by
    candidate, feature and spline.
    """

    def __init__(self, grouping: GroupLasso, n_splines: int, forgetting: float) -> None:
        self.grouping = grouping
        self.moments = Moments(forgetting)
        self.moments.reserve(0, 1)
        self.tracker = Tracker(grouping)
        self.names: Names = []
        self.binding: Binding | None = None
        self.sketch, self.weights = np.zeros((_knots.SKETCH_SIZE, 0)), np.zeros(0)
        self.knots = np.zeros((0, n_splines - 2))
        self.coefficients = np.zeros((self.tracker.size, 0, n_splines))
        self.waiting, self.variance = 0, 0.0

    def blank(self) -> "Curves":
        return Curves(self.grouping, self.coefficients.shape[2], self.moments.forgetting)

    def widen(self, names: Names) -> None:
        """New features have been zero so far."""
        n, (size, old, m) = len(names), self.coefficients.shape
        if n > old:
            self.sketch = grown(self.sketch, _knots.SKETCH_SIZE, n)
            self.weights = grown(self.weights, n, fill=self.moments.total)
            self.knots = grown(self.knots, n, m - 2)
            self.coefficients = grown(self.coefficients, size, n, m)
            self.moments.reserve(n * m, 1)
            self.names, self.binding = names, None

    def centres(self) -> tuple[Array, float]:
        """The mean of each candidate's curve for each feature, and the mean target."""
        means, target = self.moments.means()
        centres = (self.coefficients * means.reshape(self.coefficients.shape[1:])).sum(axis=2)
        return centres, float(target[0])

    def learn(self, X: Array, y: Array, w: Array) -> None:
        splines = expand(X, self.knots)
        if self.tracker.automatic and self.moments.count > 1 and X.size:
            centres, mean = self.centres()
            curves = np.einsum("ijm,cjm->icj", splines, self.coefficients) - centres
            errors = np.nansum(curves, axis=2) + (mean - y)[:, None]
            self.tracker.validate(errors, w, self.moments, self.variance)
        present = ~np.isnan(X) * w[:, None]
        self.weights *= self.moments.forgetting ** len(X)
        self.sketch, seen = _knots.sketched(self.sketch, self.weights, X, present), self.sketch
        self.weights += present.sum(axis=0)
        wanted = _knots.suggested(self.sketch, self.knots.shape[1])
        if len(stale := _knots.stale(self.knots, wanted)):
            self._move(stale, wanted[stale], seen[:, stale])
            splines = expand(X, self.knots)
        self.moments.add_all(splines.reshape(len(X), -1), y[:, None], w)
        self.waiting -= len(X)
        if self.waiting <= 0 and X.size:
            self.fit(None)

    def _move(self, features: NDArray[np.intp], knots: Array, seen: Array) -> None:
        _, n, m = self.coefficients.shape
        maps, offsets = np.tile(np.eye(m), (n, 1, 1)), np.zeros((n, m))
        maps[features], offsets[features] = _knots.conversion(seen, self.knots[features], knots)
        back = _knots.conversion(self.sketch[:, features], knots, self.knots[features])[0]
        old = self.coefficients[:, features]
        self.coefficients[:, features] = np.einsum("jab,cjb->cja", back, old)
        self.knots[features] = knots
        square, cross, variances = self.moments.covariances()
        means = self.moments.means()[0].reshape(n, 1, m) @ maps + offsets[:, None]
        cross = (cross.reshape(n, 1, m) @ maps).reshape(1, -1)
        self.moments.assign(means.ravel(), _knots.transformed(square, maps), cross, variances)

    def _bound(self) -> Binding:
        if self.binding is None:
            m = self.coefficients.shape[2]
            members: dict[Hashable, list[int]] = collections.defaultdict(list)
            weights = {}
            for j, name in enumerate(self.names):
                given: list[Hashable] = [(g,) for g in protocol.groups_of(self.grouping, name)]
                for group in given or [j]:
                    members[group] += range(j * m, (j + 1) * m)
                    listed = isinstance(group, tuple) and protocol.group_weight(
                        self.grouping, group[0]
                    )
                    weights[group] = listed or math.sqrt(len(members[group]) / m)
            penalty = GroupLasso(self.grouping.alpha, members, weights)
            self.binding = Binding(penalty, Layout(range(len(self.names) * m), [0]))
        return self.binding

    def fit(self, effort: Effort | None) -> Report | None:
        """Solve, or with no effort given take a few steps."""
        size, n, m = self.coefficients.shape
        square, cross, variances = self.moments.covariances()
        diagonal = np.s_[np.arange(n), :, np.arange(n)]
        bends, prior = np.diff(np.eye(m), 2, axis=0), SMOOTHING_ROWS * self.moments.concentration
        square.reshape(n, m, n, m)[diagonal] += prior * bends.T @ bends
        blocks = square.reshape(n, m, n, m)[diagonal]
        whitening = _knots.matrix_power(blocks, -0.5)
        cross = (whitening @ cross.reshape(n, m, 1)).reshape(-1, 1)
        gram = _knots.transformed(square, whitening)
        counts = np.array([1 / self.moments.concentration])
        problem = Problem(
            Quadratic([gram], np.zeros(1, np.intp), cross, variances), counts, self._bound()
        )
        start = np.einsum("jab,cjb->cja", blocks @ whitening, self.coefficients)
        self.tracker.weights = start.reshape(size, n * m, 1)
        report = None
        if effort is None:
            self.tracker.track(problem)
        else:
            report = self.tracker.solve(problem, effort)
        whitened = self.tracker.weights.reshape(size, n, m)
        self.coefficients = np.einsum("jab,cjb->cja", whitening, whitened, order="C")
        self.waiting, self.variance = self.tracker.wait(problem), float(variances[0])
        return report

    def merge(self, others: Sequence[tuple["Curves", NDArray[np.intp]]]) -> None:
        """Take in what copies, with the position here of each of their features, have added."""
        _, n, m = self.coefficients.shape
        values, masses = np.zeros((2, len(others), _knots.SKETCH_SIZE, n))
        for i, (other, slots) in enumerate(others):
            masses[i] = other.moments.total / _knots.SKETCH_SIZE
            values[i][:, slots], masses[i][:, slots] = (
                other.sketch,
                other.weights / _knots.SKETCH_SIZE,
            )
        seen, gained = self.sketch, masses.sum(axis=(0, 1)) - (len(others) - 1) * self.weights
        self.sketch = _knots.sketched(seen, np.zeros(n), np.vstack([*values]), np.vstack([*masses]))
        self.weights = np.maximum(gained, self.weights)
        knots = _knots.suggested(self.sketch, m - 2)
        self._move(np.arange(n), knots, seen)
        parts = []
        for other, slots in others:
            # Its features in its own order, and then those that it lacks.
            slots = np.concatenate([slots, np.setdiff1d(np.arange(n), slots)])
            other.widen([self.names[j] for j in slots])
            other._move(np.arange(n), knots[slots], other.sketch)
            inputs = (slots[:, None] * m + np.arange(m)).ravel()
            parts.append((other.moments, inputs, np.zeros(1, np.intp)))
        pooled = Moments(self.moments.forgetting)
        pooled.reserve(n * m, 1)
        pooled.pool(self.moments, parts)
        self.moments = pooled
        self.tracker.pool([other.tracker for other, _ in others])
        if pooled.count:
            self.fit(None)

    def dump(self) -> dict[str, Any]:
        names = ("sketch", "weights", "knots", "coefficients")
        return {name: getattr(self, name).copy() for name in names} | {
            "moments": self.moments.dump(),
            "tracker": self.tracker.dump(),
            "variance": self.variance,
            "waiting": max(self.waiting, 0),
        }

    def load(self, fields: Fields, names: Names) -> None:
        size, _, m = self.coefficients.shape
        self.knots = fields.array("knots", (None, m - 2))
        n = len(self.knots)
        fields.require(n <= len(names), "knots", "outnumber the features")
        fields.require((np.diff(self.knots) >= 0).all(), "knots", "are out of order")
        self.names = names[:n]
        self.sketch = fields.array("sketch", (_knots.SKETCH_SIZE, n))
        self.weights = fields.array("weights", (n,), low=0)
        self.coefficients = fields.array("coefficients", (size, n, m))
        self.moments.load(fields.section("moments"), n * m, 1)
        self.tracker.load(fields.section("tracker"), n * m, 1)
        self.variance = fields.real("variance", 0)
        self.waiting = fields.integer("waiting")
