"""A linear model learned by FTRL, at a cost set by each row's non-zeros."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn._core import layout
from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn._core.standardizer import Standardizer, pooled_sums
from streamlearn.linear_model._solvers.interface import BaseSolver, Copy
from streamlearn.linear_model._solvers.settings import Settings
from streamlearn.linear_model._solvers.solver import GradientSteps, Solver
from streamlearn.optim._batch import Array
from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._merging import Parts, merged
from streamlearn.penalties import Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout

PACE = 0.8  # the learning rate times a row's typical length, at the start
# The curvature that an implicit step allows for. Without it, log loss on words is 11% higher.
LOGISTIC_CURVATURE = 0.1
CLASS_LEVEL, VALUE_LEVEL = 0.32, 0.5  # the automatic strength, in standard errors of the gradient
SETTLING_ROUNDS = 6
STIFFNESS = 15  # of a classifier's loss, as `merged` takes it
AVERAGED = ("length", "noise", "gain", "rate_multiplier", "rare_feature_penalty", "tuning_squares")


class Handover(NamedTuple):
    """What the quadratic solver leaves to FTRL, in raw units and by column."""

    shares: Array  # of the rows, in which each feature was not zero
    means: Array
    variances: Array
    targets: Array  # the weight, mean and variance of each
    weights: Array
    intercepts: Array
    gradient: Array
    noise: float  # the mean square of the loss's slope in a row's score


class GradientSolver(BaseSolver, GradientSteps):
    """`GradientSteps` has the method. The table follows new names at the next `refresh`."""

    FIELDS = (
        *Solver.FIELDS,
        *map(layout.Child, ("loss", "table", "intercepts", "standardizer")),
        layout.Array("targets", ("columns", 3)),
        *[layout.Real(name, 0) for name in ("length", "noise", "tuning_squares")],
        *[layout.Real(name, 1e-300) for name in ("gain", "rate")],
        *[layout.Real(name, 1e-100) for name in ("rate_multiplier", "rare_feature_penalty")],
        *[
            layout.Array(name, ("columns",), stored=False)
            for name in ("scores", "gradient", "shifts", "curvatures")
        ],
        layout.Array("rates", ("slots",), stored=False, by_position=False),
    )

    def __init__(self, settings: Settings, features: NameIndex, outputs: Any) -> None:
        super().__init__(settings, features, outputs)
        penalty, rate, forgetting = settings.penalty, settings.rate or 1, settings.forgetting
        self.is_automatic = protocol.is_automatic(penalty)
        self.is_adaptive = self.is_automatic and all(
            part.alpha is None for part in protocol.with_strengths(penalty)
        )
        self.pace = 0 if settings.rate else PACE
        self.learns_rate = not settings.rate and not self.regression
        self.curvature = 1 if self.regression else LOGISTIC_CURVATURE
        self.level = VALUE_LEVEL if self.regression else CLASS_LEVEL
        if settings.loss == "quantile":
            self.imbalance = 1 / math.sqrt(settings.quantile * (1 - settings.quantile))
        self.table = make_ftrl(
            penalty, rate, features, outputs, joint=settings.joint, forgetting=forgetting
        )
        self.intercepts = make_ftrl(None, rate, forgetting=forgetting)
        self.standardizer, self.correlations = Standardizer(features, forgetting), {}
        self.allocate()

    def after_load(self, fields: Fields) -> int:
        sizes = self.table.n_outputs, self.intercepts.n_outputs, self.intercepts.n_rows
        n = self.n_columns
        fields.require(sizes == (n, n, n > 0), "table", "does not fit the outputs")
        fields.require(np.asarray(self.targets)[:, ::2].min() >= 0, "targets", "are negative")
        return super().after_load(fields)

    def _blank(self, n_outputs: int) -> Self:
        blank = type(self)(self.settings, self.features, self.outputs)
        blank.set_correlations(self.correlations)
        blank.set_layout(n_outputs)
        blank.make_room(blank.n_columns)
        blank.widen(n_outputs, blank.n_columns)
        return blank

    def make_room(self, n_columns: int) -> None:
        """For `widen`."""
        self.grow("columns", n_columns)
        self.table.make_room(self.width, n_columns)
        self.intercepts.make_room(n_columns > 0, n_columns)

    def with_outputs(self, n_outputs: int) -> Self:
        binary, positive, n_columns = self.layout_for(n_outputs)
        if (binary, positive) == (self.binary, self.positive):
            self.make_room(n_columns)
            self.widen(n_outputs, n_columns)
            return self
        heir = self._blank(n_outputs)
        heir.standardizer.load(Fields(self.standardizer.dump()))
        if self.n_rows:
            self.refresh()
            squares, factors, *arrays = self.parts()
            weights, held = (grown(array, self.width + 1, n_outputs) for array in arrays)
            for name in (*AVERAGED, "n_rows", "rows_seen", "weight_seen"):
                setattr(heir, name, getattr(self, name))
            heir.adopt(Parts(squares, factors, weights, held), self.table.total)
        return heir

    def set_correlations(self, correlations: dict[str, Any]) -> None:
        self.table.set_correlations(correlations)
        self.correlations = correlations

    def forget(self, slots: Any) -> None:
        """Clear what `Part.clear` cannot reach, for features that are about to be evicted."""
        self.table.forget(slots)

    # Reading

    def coefficients(self) -> tuple[Array, Array]:
        return self._raw(self.table.answers())

    def _raw(self, matrix: Array) -> tuple[Array, Array]:
        centres, gains = self.standardizer.scales()
        weights = matrix * gains[:, None]
        if not self.n_outputs:
            return weights, np.zeros(0)
        intercepts = self.baselines() + self.intercepts.matrix()[0] - centres @ weights
        return self.by_output(weights), self.by_output(intercepts)

    def fills(self) -> Array:
        return self.standardizer.moments()[0]

    def units(self) -> tuple[Array, Array, Array]:
        gains = self.standardizer.scales()[1]
        return *self.standardizer.moments(), self.factors() / np.where(gains > 0, gains, 1)

    def fixed_penalty(self) -> Penalty:
        return protocol.fixed(self.table.fixed_penalty(), Layout((), ()), 0, 1 / self.gain)

    def parts(self) -> Parts:
        """The table in raw units, with a column for every output and a last row of intercepts."""
        squares, factors, matrix, held = self.table.parts()
        gains = self.standardizer.scales()[1][:, None]
        held = np.divide(held, gains, out=np.zeros_like(held), where=gains > 0)
        return Parts(
            np.append(squares, self.intercepts.parts()[0].sum()),
            np.append(factors, 1),
            np.vstack(self._raw(matrix)),
            np.vstack([held * self.signs() if self.binary else held, np.zeros(self.n_outputs)]),
        )

    # Carrying on from elsewhere

    def _assign(self, parts: Parts, total: float, exact: bool = False) -> None:
        """The inverse of `parts`, on the standardizer's present scale."""
        n, weights = self.width, self.by_column(parts.weights)
        held = parts.held[:, self.positive, None] if self.binary else parts.held
        centres, gains = self.standardizer.scales()
        intercepts = weights[n:] + centres @ weights[:n] - self.baselines()
        weights, gains = weights[:n], gains[:, None]
        weights = np.divide(weights, gains, out=np.zeros_like(weights), where=gains > 0)
        self.table.total = total
        self.set_pace()
        self.table.assign(
            parts.squares[:n], self.factors(), weights, held[:n] * gains, total, exact
        )
        self.intercepts.assign(parts.squares[n:], np.ones(1), intercepts, 0 * intercepts, total)

    def adopt(self, parts: Parts, total: float) -> None:
        """Take these weights and gradients. Set all else first."""
        self.table.clock = self.intercepts.clock = self.n_rows
        self._assign(parts, total)
        for _ in range(SETTLING_ROUNDS if self.is_adaptive else 0):
            # The factors depend on z, so the gradients held back must be fitted to them.
            self._assign(self.parts()._replace(weights=parts.weights), total)

    def set_moments(self, total: float, sums: Array) -> None:
        parts = self.parts()
        unit = self.rows_seen / total  # here the mean weight of a row is 1
        self.standardizer.assign(self.rows_seen, sums * [unit, 1, unit, unit])
        self.adopt(parts, self.table.total)

    def set_coefficients(self, weights: Array, intercepts: Array, gradient: Array) -> None:
        total = self.table.total
        held = np.vstack([total * self.gain * gradient, 0 * intercepts])
        parts = self.parts()._replace(weights=np.vstack([weights, intercepts]), held=held)
        self._assign(parts, total, exact=True)

    @classmethod
    def taking_over(cls, old: Any) -> Self:
        """One that carries on from a quadratic solver."""
        new = cls(old.settings, old.features, old.outputs)
        new.correlations = old.correlations
        new = new._blank(old.n_outputs)
        if old.held.count == old.n_rows < old.width and not old.regression:
            new._learn_held_rows(old)
        elif old.n_rows:
            new._take_over(old, old.handover())
        return new

    def _learn_held_rows(self, old: Any) -> None:
        """A classifier's fit to fewer rows than features is too sure of itself to go on from."""
        self.grow("slots", self.width)
        X, Y = np.asarray(old.held.X)[:, : self.width], np.asarray(old.held.Y)
        for i, weight in enumerate(old.held.weights[: old.held.count]):
            slots = np.flatnonzero(X[i]).astype(np.int32)
            self.learn_entries(slots, X[i, slots], Y[i], max(weight, 1e-300))
            self.refresh()

    def _take_over(self, old: Any, left: Handover) -> None:
        rows, share = old.rows_seen, np.clip(left.shares, 1e-9, 1)
        self.n_rows, self.rows_seen, self.weight_seen = old.n_rows, rows, old.weight_seen
        # From the moments of all the values to those of the non-zero ones.
        spread = np.maximum(left.variances - left.means**2 * (1 - share) / share, 0)
        sums = np.column_stack([rows * share, left.means / share, rows * spread, 0 * share])
        self.standardizer.assign(rows, sums)
        self.loss.adopt_scales([(old.loss, np.arange(self.n_columns))])
        unit, self.length, self.noise = 1.0, share.sum(), left.noise
        if self.regression:
            np.asarray(self.targets)[: self.n_columns] = left.targets * [
                rows / old.weight_seen,
                1,
                1,
            ]
            self.gain, variance = self.gauge()
            self.noise *= self.gain**2
            unit = math.sqrt(variance * self.noise) or 1
        squares = rows * np.append(share, 1) * self.noise / unit
        held = np.vstack([rows * self.gain * left.gradient, 0 * left.intercepts])
        weights = self.by_output(np.vstack([left.weights, left.intercepts]))
        held = held * self.signs() if self.binary else held
        self.adopt(Parts(squares, np.ones_like(squares), weights, held), rows)

    def merged(self, copies: Sequence[Copy], n_outputs: int) -> Self:
        whole = self.with_outputs(n_outputs)
        whole.refresh()
        if copies := [copy for copy in copies if copy.solver.n_rows]:
            whole.pool(copies)
        return whole

    def pool(self, copies: Sequence[Copy]) -> None:
        """Take in what copies have learned. This solver has room for all their names."""
        solvers, parts = [copy.solver for copy in copies], self.parts()
        self.standardizer.merge([(own.standardizer, slots) for own, slots, _ in copies])
        # Intercepts are averaged at the data's centre, where the weights' errors matter least.
        centre = np.append(self.standardizer.moments()[0], 0)
        parts.weights[-1] += centre @ parts.weights
        placed = []
        for own, slots, outputs in copies:
            positions, theirs = np.append(slots, self.width), own.parts()
            theirs.weights[-1] += centre[positions] @ theirs.weights
            placed.append((theirs, positions, outputs))
        parts = merged(parts, placed, None if self.regression else STIFFNESS)
        parts.weights[-1] -= centre @ parts.weights
        if self.binary and self.n_outputs == 2:  # a copy may have met only one of the classes
            for array in (parts.weights, parts.held):
                array -= array.mean(axis=1, keepdims=True)
        if self.regression:
            theirs_by_target = [(own.targets, outputs) for own, _, outputs in copies]
            pool_moments(np.asarray(self.targets)[: self.n_columns], theirs_by_target)
            self.loss.adopt_scales([(own.loss, outputs) for own, _, outputs in copies])
        rows = [own.rows_seen for own in solvers]
        for name in AVERAGED:
            setattr(self, name, np.average([getattr(own, name) for own in solvers], weights=rows))
        for name in ("n_rows", "rows_seen", "weight_seen"):
            setattr(self, name, summed(self, solvers, name))
        self.adopt(parts, summed(self.table, [own.table for own in solvers], "total"))


def summed(base: object, copies: Sequence[object], name: str) -> Any:
    """A count, after all that copies have added to the base's."""
    start = getattr(base, name)
    return max(start + sum(getattr(copy, name) - start for copy in copies), 0)


def pool_moments(base: Array, copies: Sequence[tuple[Any, Any]]) -> None:
    """Add to rows of (weight, mean, variance) what copies of them, at these positions, have."""

    def as_sums(moments: Array) -> Array:
        return np.column_stack([moments[:, :2], moments[:, 0] * moments[:, 2]])

    theirs = [(as_sums(np.asarray(moments)[: len(at)]), at) for moments, at in copies]
    sums = pooled_sums(as_sums(base), theirs)
    base[:, :2], base[:, 2] = sums[:, :2], sums[:, 2] / np.where(sums[:, 0] > 0, sums[:, 0], 1)
