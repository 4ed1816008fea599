"""A smooth loss over many rows, as the sum of each row's quadratic approximation.

A row with score s, slope g and curvature h adds `h (score - z)² / 2`, where z = s - g / h. That is
weighted least squares, so covariances hold it, and any penalty's optimum can be had from them.

The squared loss has constant curvature and z = y, so nothing is lost. For another loss, an
approximation goes stale as the weights move, most of all for the rows of large curvature. Those are
*held* as they came, and expanded anew at each fit. The others are *settled* for good. While the
inputs are too many for a matrix, all rows are held.

In a table sorted by its target, the weights are nowhere near their last values until the last rows
have come. So none of its rows is settled, and a weighted sample of them is held instead.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from operator import setitem
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import layout
from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.linear_model._solvers import capacity, rearranging
from streamlearn.linear_model._solvers.gradient import Handover
from streamlearn.linear_model._solvers.interface import BaseSolver, Copy
from streamlearn.linear_model._solvers.quadratic_steps import (
    MEAN,
    MEMORIES,
    MISSING,
    NONZEROS,
    VARIANCE,
    Drift,
    HeldRows,
    QuadraticSteps,
    Selector,
)
from streamlearn.linear_model._solvers.sampling import light_pairs
from streamlearn.linear_model._solvers.settings import Settings
from streamlearn.linear_model._solvers.solver import Solver, commit
from streamlearn.linear_model._solvers.strengths import ERRORS, UNJUDGED, Candidates, Fit
from streamlearn.optim import _covariances
from streamlearn.optim._batch import Array, Report
from streamlearn.optim._covariances import Rows, Summary
from streamlearn.optim._moments import Covariances
from streamlearn.optim._problem import Binding, Effort, Problem
from streamlearn.optim._wide import WIDE, LeastSquares
from streamlearn.penalties import Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout
from streamlearn.penalties._term import Stage

# A held row's expansion follows its score half way. A whole step can swing for ever, since each
# class's curvature ignores the other classes.
DAMPING = 0.5
# In rows. It ends the climb of the scores while classes can be told apart without error.
LEAST_CURVATURE = 0.1
WIDEST_MARGIN = 12  # in log odds. Past it that fades, or it would hold on to scores that overshot.
WORSE, MOST_HALVINGS = 1.25, 5  # the most that a fit may multiply the held rows' loss by
SWOLLEN = 30  # times a feature's deviation at the last fit
ABSURD, ABSURD_LOG = 10, 100  # terms: in the target's deviations, and in logs
MOST_ROUNDS = 300  # of Newton's method
# The rows grow by this share between two fits. Surprising rows bring a fit forward.
GROWTH, SORTED_GROWTH, LONGEST_WAIT = 1 / 4, 1 / 16, 2048
AT_REST, UNSETTLED_WAIT = 0.03, 4  # a share of the loss that one fit changes; and rows
WEIGHT, TARGET_MEAN, TARGET_VARIANCE, CONCENTRATION = range(4)  # columns of `targets`

Step = tuple[Any, ...]  # of a `commit`


@dataclasses.dataclass
class Scaling:
    """The inputs as the penalty sees them. Raw weights are by candidate, column and input."""

    loss: LeastSquares
    to_scaled: Callable[[Array], Array]
    to_raw: Callable[[Array], Array]
    centres: Array
    gains: Array  # one over each input's deviation


@dataclasses.dataclass
class Approximation:
    """The least-squares problem of all the rows, with the held ones expanded at `points`."""

    summary: Summary
    scaling: Scaling
    problem: Problem
    curvatures: Array  # of each column's mean loss, in its score
    offset: float  # what the mean loss has over the problem's
    inputs: Array  # of the held rows
    points: Array

    def intercepts(self, raw: Array, at: Array | float) -> Array:
        """The best scores at these inputs, given the weights."""
        return self.summary.mean_y + (raw * (at - self.summary.mean_x)).sum(axis=-1)

    def followed(self, scores: Array) -> Array:
        """The points, moved towards these scores."""
        return self.points + DAMPING * (scores - self.points)


class QuadraticSolver(BaseSolver, QuadraticSteps):
    """`QuadraticSteps` takes the rows. This settles them, and fits the weights now and then."""

    FIELDS = (
        *Solver.FIELDS,
        layout.Integer("n_targets", high="n_outputs"),
        layout.Axis("targets", "n_targets"),
        layout.Axis("inputs", "n_inputs"),
        *map(layout.Child, ("loss", "held", "settled", "strengths", "drift")),
        layout.Array("weights", ("strengths.size", "columns", "inputs")),
        layout.Array("intercepts", ("strengths.size", "columns")),
        layout.Array("lipschitz", ("strengths.size",), low=0),
        layout.Array("centres", ("inputs",)),
        layout.Array("gains", ("inputs",), low=0),
        layout.Array("feature_sums", (4, "slots")),
        layout.Array("forgotten", ("slots",), np.uint8, high=1),
        layout.Array("targets", ("targets", 4)),
        *[layout.Array(name, ("columns",), low=0) for name in ("masses", "noise", "loss_shares")],
        *[layout.Real(name, 0) for name in ("strength", "typical_loss", "n_entries", "total")],
        layout.Real("offset"),  # what the settled rows' losses have over their quadratics
        *map(layout.Integer, ("until_fit", "until_settling", "turn")),
        *[layout.Array(name, ("inputs",), stored=False) for name in ("origin", "gaps", "scaled")],
        *[
            layout.Array(name, ("columns",), stored=False)
            for name in ("fit", "scores", "gradient", "curvatures")
        ],
        layout.Array("losses", ("strengths.size",), stored=False),
    )

    BY_SLOT: tuple[str, ...] = ("feature_sums", "forgotten")  # along their last axis
    lipschitz: Array
    _binding: Binding | None

    def __init__(
        self, settings: Settings, features: NameIndex, outputs: NameIndex, n_outputs: int = 0
    ) -> None:
        super().__init__(settings, features, outputs)
        self.set_layout(n_outputs)
        self.n_splines, self.is_exact = settings.n_splines, settings.loss == "squared"
        self.n_targets = min(n_outputs, 1) if self.exclusive else n_outputs
        self.promises_optimum = settings.promises_optimum
        self.candidates = Candidates(settings.penalty)
        self.strengths, self.held = Selector(len(self.candidates.levels)), HeldRows()
        terms = [protocol.term(part, Layout((), ())) for part in protocol.parts(settings.penalty)]
        self.drift = Drift(
            is_on=settings.follows_drift,
            # A user's own penalty may be any constraint, so then only the intercepts move.
            has_slopes=all(term.stage != Stage.GENERAL for term in terms),
            keeps_signs=any(term.constraint for term in terms),
            of_means=settings.loss in ("squared", "poisson"),
        )
        columns = range(self.n_columns)
        self.settled = Covariances(0, [0] * len(columns) if self.is_exact else columns)
        self.strength, self.offset, self.turn = 0.0, 0.0, 0
        self.until_fit = self.until_settling = 1
        self.correlations, self._binding = {}, None
        self.allocate()
        sizes = self.n_columns, self.n_targets, self.width, self.n_inputs
        for axis, size in zip(("columns", "targets", "slots", "inputs"), sizes, strict=True):
            self.grow(axis, size, size)
        np.asarray(self.loss_shares)[:] = not self.regression
        self.make_plans()

    @property
    def cohort_of(self) -> NDArray[np.intp]:
        return np.asarray(self.settled.cohort_of)[: self.n_columns]

    def make_plans(self) -> None:
        """Work out what follows from the features and the cohorts."""
        self.checks_each_row = self.width > capacity.widest_matrices(self, self.settled.n_cohorts)
        self.leaders = _leaders(self.cohort_of)
        self.set_origin()
        self.n_features = self.width

    def after_load(self, fields: Fields) -> int:
        super().after_load(fields)
        n_targets = min(self.n_outputs, 1) if self.exclusive else self.n_outputs
        settled, held, sums = self.settled, self.held, np.asarray(self.feature_sums)
        fits = settled.n_columns == self.n_columns and settled.n_inputs <= self.n_inputs
        fits = fits and (self.is_exact or settled.n_cohorts == self.n_columns)
        fields.require(fits and self.n_targets == n_targets, "settled", "does not fit")
        fields.require(self.turn < self.strengths.size, "turn", "is out of range")
        fields.require(np.delete(sums, MEAN, 0).min() >= 0, "feature_sums", "are negative")
        targets = np.asarray(self.targets)
        sound = (
            np.delete(targets, TARGET_MEAN, 1).min() >= 0 and targets[:, CONCENTRATION].max() < 2
        )
        fields.require(sound, "targets", "are out of range")
        if self.exclusive:
            known = np.isin(np.asarray(held.Y)[: held.count, 0], np.arange(self.n_outputs)).all()
            fields.require(known, "held", "has a row of no class")
        self.make_plans()
        return 0

    def copy(self) -> Self:
        twin = type(self)(self.settings, self.features, self.outputs)
        twin.correlations = self.correlations
        twin.load(Fields(self.dump()))
        return twin

    # Growing

    def n_matrices(self, n_outputs: int) -> int:
        """How many there will be, if new outputs come in one row."""
        if self.is_exact:
            return self.settled.n_cohorts + (n_outputs > self.n_outputs)
        return min(n_outputs, 1) if self.binary and n_outputs <= 2 else n_outputs

    def cohorts_after(self, y: Array) -> NDArray[np.intp]:
        """Targets stay in one cohort for as long as they are missing from the same rows."""
        if self.settled.n_cohorts == self.n_columns:
            return self.cohort_of
        kinds = np.where(np.isinf(y), 2 + np.arange(len(y)), np.isnan(y))
        if (kinds == kinds[self.leaders]).all():
            return self.cohort_of
        return np.unique(self.cohort_of * (len(y) + 2) + kinds, return_inverse=True)[1]

    def prepare(self, y: Array, n_entries: int, scores: Array) -> None:
        self.held.grow("held", self.held.count + 1)
        cohort_of = self.cohorts_after(y)
        if cohort_of.max() >= self.settled.n_cohorts:
            settled = _covariances.rearranged(self.settled, cohort_of, np.arange(self.n_columns))
            commit((setattr, self, "settled", settled), (setattr, self, "n_features", -1))
            self.make_plans()

    def with_outputs(self, n_outputs: int) -> Self:
        if not (self.n_outputs or self.n_rows):
            first = type(self)(self.settings, self.features, self.outputs, n_outputs)
            first.correlations = self.correlations
            return first
        whole = Copy(self, np.arange(self.width), np.arange(self.n_outputs))
        return rearranging.placed(whole, self, n_outputs)

    def merged(self, copies: Sequence[Copy], n_outputs: int) -> Self:
        return rearranging.merged(self, copies, n_outputs)

    def set_correlations(self, correlations: dict[str, Any]) -> None:
        self._binding = None
        self.correlations = correlations

    # The inputs, which a subclass may make from the features in another way

    def inputs_of(self, X: Array) -> Array:
        """Those of held rows, with their means for NaN."""
        return np.where(np.isnan(X), self.feature_moments()[0], X) if math.isnan(X.sum()) else X

    def following_features(self) -> list[Step]:
        """What changes in the inputs as the fresh rows are taken in."""
        return []

    def new_binding(self) -> Binding:
        inputs = [self.features.name(j) for j in range(self.width)]
        outputs = [self.outputs.name(self.positive + k) for k in range(self.n_columns)]
        names = Layout(inputs, outputs, self.exclusive, self.correlations)
        return Binding(self.settings.penalty, names)

    def scaling(self, summary: Summary, sizes: Array) -> Scaling:
        means, deviations = self.feature_moments()
        gains = reciprocal(deviations)
        scales = gains if self.settings.standardize else np.sign(gains)
        inverses = reciprocal(scales)
        return Scaling(
            summary.loss(scales, sizes),
            lambda raw: np.multiply(raw.swapaxes(-1, -2), inverses[:, None], order="C"),
            lambda scaled: scaled.swapaxes(-1, -2) * scales,
            means,
            gains,
        )

    def binding(self) -> Binding:
        if self._binding is None or len(self._binding.layout.inputs) != self.n_inputs:
            self._binding = self.new_binding()
        return self._binding

    # Settling

    def refresh(self) -> None:
        if self.n_features < self.width:
            self.make_plans()
        if not self.n_rows or not self.n_columns:
            self.until_fit = self.until_settling = 1
        if not self.until_fit or not self.until_settling:
            self.settle()
        if not self.until_fit:
            self.refit()

    def take_in(self) -> None:
        """Bring the features' moments, and the weights of all rows, up to date."""
        settled, size = self.settled, max(self.n_splines, 1)
        settled.widen(self.n_inputs)
        if not self.held.n_fresh:
            return
        forgotten, kept = np.asarray(self.forgotten), self.forgetting**self.held.n_fresh
        commit(
            *[(settled.flatten, slot * size, size) for slot in forgotten.nonzero()[0].tolist()],
            *self.following_features(),
            (settled.fade, kept),
            (setattr, self, "offset", kept * self.offset),
            (self.take_in_fresh_rows, settled.mean_x),
        )

    def settle(self, n_held: int | None = None) -> None:
        """Leave only `n_held` rows held. By default that may take several calls, to spread it."""
        n, block, steps = self.held.count, capacity.block(self), []
        self.take_in()
        if not (self.n_splines or self.promises_optimum):
            self._forget_old_units()
        if n_held is None:
            if self.until_settling == block:  # this was done, and the fit that follows was not
                return
            n_held = max(capacity.n_held(self), n - 2 * block)
            if self.is_sorted and not self.is_exact and n > n_held:
                n_held, steps = n, self._thinning(n - capacity.n_sampled(self))
        if n > n_held:
            rows, offsets = self._least_squares(np.asarray(self.held.points)[:n])
            leaving = np.arange(n - n_held)
            if not self.is_exact:
                order = np.argpartition(rows.weights.sum(axis=1), n - n_held - 1)
                leaving = np.sort(order[: n - n_held])
            self.settled.make_matrices()
            steps = [
                (self.settled.add_rows, *rows, leaving),
                (self.held.remove, leaving),
                (setitem, np.asarray(self.forgotten), ..., 0),
                (setattr, self, "offset", self.offset + float(offsets[leaving].sum())),
            ]
        commit(*steps, (setattr, self, "until_settling", block))

    def _thinning(self, excess: int) -> list[Step]:
        """Steps to so many held rows fewer. A row that goes leaves its weight to one like it."""
        if excess <= 0:
            return []
        n = self.held.count
        weights, kinds = np.asarray(self.held.weights)[:n], np.asarray(self.held.Y)[:n, 0]
        kinds = np.zeros(n) if self.regression else np.nan_to_num(kinds, nan=-1)
        leaving, heirs = light_pairs(weights, kinds, np.random.default_rng(self.n_rows), excess)
        return [
            (setitem, weights, heirs, weights[heirs] + weights[leaving]),
            (self.held.remove, np.sort(leaving)),
        ]

    def rows_since_forgetting(self) -> float:
        """The fewest that any feature has had, of those that the settled rows lack."""
        missing = np.asarray(self.feature_sums)[MISSING][np.asarray(self.forgotten) > 0]
        return (
            (1 - missing.max() / (self.total or 1)) * self.rows_seen if len(missing) else math.inf
        )

    def _forget_old_units(self) -> None:
        """A feature has a new unit if it has swollen, and its weight now gives absurd scores."""
        n, k, deviations = self.held.count, self.n_columns, self.feature_moments()[1]
        is_new = np.asarray(self.gains)[: self.width] * deviations > SWOLLEN
        if not is_new.any():
            return
        chosen, limits = self.strengths.chosen, np.full((k, 1), ABSURD_LOG)
        if self.regression and self.settings.loss != "poisson":
            limits = ABSURD * np.sqrt(np.asarray(self.targets)[:k, TARGET_VARIANCE, None])
        is_new &= (np.abs(self._raw_weights()[chosen]) * deviations > limits).any(axis=0)
        slots, weights = np.flatnonzero(is_new).tolist(), self._raw_weights()[chosen] * ~is_new
        gaps = self.inputs_of(np.asarray(self.held.X)[:n, : self.width]) - self.fills()
        points = gaps @ weights.T + np.asarray(self.intercepts)[chosen, :k]
        if slots:
            commit(
                *[(self.forget_feature, slot) for slot in slots],
                *[(self.settled.flatten, slot, 1) for slot in slots],
                (setitem, np.asarray(self.held.points)[:n, :k], ..., points),
            )

    def _least_squares(self, points: Array) -> tuple[Rows, Array]:
        """The held rows expanded at these points, and what each loss has over its quadratic."""
        held, n, k = self.held, len(points), self.n_columns
        X, Y = np.asarray(held.X)[:n, : self.width], np.asarray(held.Y)[:n, : self.n_targets]
        weights, offsets = np.asarray(held.weights)[:n], np.asarray(held.offsets)[:n, :k]
        if self.is_exact:
            masses = weights[:, None] * (Y == Y)
            return Rows(self.inputs_of(X), Y - offsets, masses), np.zeros(n)
        Y = self._targets_of_loss()
        values, slopes, curvatures = self.loss.expand(points + offsets, Y)
        if self.settings.loss in ("logistic", "poisson"):
            curvatures = np.maximum(curvatures, self._least_curvatures(slopes) * (Y == Y))
        steps = slopes * reciprocal(curvatures)
        rows = Rows(self.inputs_of(X), points - steps, curvatures * weights[:, None])
        return rows, weights * (values - (slopes * steps).sum(axis=1) / 2)

    def _targets_of_loss(self) -> Array:
        Y = np.asarray(self.held.Y)[: self.held.count, : self.n_targets]
        return np.ascontiguousarray(self.positive == Y if self.binary else Y, np.float64)

    def _least_curvatures(self, slopes: Array) -> Array:
        targets = np.asarray(self.targets)[: self.n_targets]
        least, means = LEAST_CURVATURE * targets[:, CONCENTRATION], targets[:, TARGET_MEAN]
        if self.regression:
            return least * (means + least * (means == 0))
        margins = -np.log(np.abs(slopes) + 1e-300)
        return least * (WIDEST_MARGIN / np.maximum(margins, WIDEST_MARGIN)) ** 4

    # Fitting

    def approximation(
        self, points: Array | None = None, balanced: bool = False, implicit: bool = False
    ) -> Approximation:
        """With `balanced`, each column's loss has one curvature, so that all take equal steps.

        That is only for a strength that is measured in each column's own noise.
        """
        n, k = self.held.count, self.n_columns
        points = np.array(np.asarray(self.held.points)[:n, :k]) if points is None else points
        rows, offsets = self._least_squares(points) if n else (None, np.zeros(0))
        summary = _covariances.summary(self.settled, rows, implicit or self.n_splines > 0)
        targets = np.asarray(self.targets)[: self.n_targets].repeat(k // self.n_targets, axis=0)
        counts = 1 / np.maximum(targets[:, CONCENTRATION], 1e-30)
        curvatures, sizes, errors = np.ones(k), np.ones(k), None
        if not self.is_exact:
            # A regression takes each target's mean loss over its own rows.
            totals = targets[:, WEIGHT] if self.regression else np.full(k, self.total)
            curvatures = summary.totals * reciprocal(totals)
            sizes = np.full(k, curvatures.sum() / k) if balanced else curvatures
            # Runs of a class spoil the slopes seen. Those of true probabilities have this variance.
            noise = curvatures if self.is_sorted and self.exclusive else np.asarray(self.noise)[:k]
            errors = np.sqrt(noise * sizes / counts) * reciprocal(curvatures)
        scaling = self.scaling(summary, sizes)
        problem = Problem(scaling.loss, counts, self.binding(), errors)
        offset = (self.offset + float(offsets.sum())) / (self.total or 1)
        inputs = np.zeros((0, self.n_inputs)) if rows is None else rows.X
        return Approximation(summary, scaling, problem, curvatures, offset, inputs, points)

    def _start(self, local: Approximation) -> Fit:
        weights = local.scaling.to_scaled(self._raw_weights())
        chosen = self.strengths.winner(*ERRORS)
        if self.is_sorted and self.exclusive:  # each row was judged within a run of its own class
            rivals = range(min(UNJUDGED, self.strengths.size - 1), self.strengths.size)
            chosen = min(rivals, key=lambda candidate: self._akaike(local, candidate))
        return Fit(weights, self.lipschitz.copy(), chosen, self.turn, self.strength)

    def _akaike(self, local: Approximation, candidate: int) -> float:
        """The held rows' loss, and a nat for each weight that was fitted to them (Akaike, 1974)."""
        loss = self._held_loss(self._held_scores(local, candidate))
        n_weights = np.count_nonzero(self._raw_weights()[candidate])
        return loss * self.rows_seen / self.weight_seen + n_weights

    def _held_scores(self, local: Approximation, candidate: int) -> Array:
        weights = self._raw_weights()[candidate]
        at_zero = np.asarray(self.intercepts)[candidate, : self.n_columns] - weights @ self.fills()
        return local.inputs @ weights.T + at_zero

    def _held_loss(self, scores: Array) -> float:
        n, k = scores.shape
        scores = scores + np.asarray(self.held.offsets)[:n, :k]
        losses = self.loss.expand(scores, self._targets_of_loss())[0]
        return np.asarray(self.held.weights)[:n] @ losses

    def _raw_weights(self) -> Array:
        return np.asarray(self.weights)[:, : self.n_columns, : self.n_inputs]

    def refit(self) -> None:
        local = self.approximation(balanced=self.candidates.rescales)
        fit = self._start(local)
        if self.width:
            self.candidates.improve(fit, local.problem)
        self._publish(local, fit, is_step=True)

    def _publish(self, local: Approximation, fit: Fit, *more: Step, is_step: bool = False) -> None:
        """Start to predict with this fit. A mere step towards the optimum may be cut short."""
        n, k, scaling = self.n_inputs, self.n_columns, local.scaling
        raw = scaling.to_raw(fit.weights)
        intercepts = local.intercepts(raw, scaling.centres)
        line = raw[fit.chosen], intercepts[fit.chosen]
        wait = self._wait(float(local.problem.counts.min()))
        if not self.is_exact:
            scores = local.inputs @ line[0].T + (line[1] - line[0] @ scaling.centres)
            change = self._backtrack(local, *line, scores) if is_step else 0
            if self.is_sorted and change > AT_REST:  # each new run takes several steps
                wait = min(wait, UNSETTLED_WAIT)
        values = [
            (self._raw_weights(), raw),
            (np.asarray(self.intercepts)[:, :k], intercepts),
            (np.asarray(self.centres)[:n], scaling.centres),
            (np.asarray(self.gains)[:n], scaling.gains),
            (np.asarray(self.masses)[:k], local.summary.totals),
            (self.lipschitz, fit.lipschitz),
        ]
        if self.regression:
            flat_losses = local.curvatures * local.summary.variances / 2
            values.append((np.asarray(self.loss_shares)[:k], reciprocal(flat_losses)))
        if not self.is_exact:
            points = np.asarray(self.held.points)[: self.held.count, :k]
            values.append((points, local.followed(scores)))
        # Runs of a class can empty a sparse fit, so a classifier goes by its densest candidate.
        used = raw[fit.chosen if self.regression else -1]
        units = scaling.centres, scaling.gains, local.curvatures
        commit(
            (self.drift.follow, self, *line, used, *units),
            *[(setitem, array, ..., value) for array, value in values],
            (self.set_origin,),
            (setattr, self.strengths, "chosen", fit.chosen),
            (setattr, self, "strength", float(fit.strength)),
            (setattr, self, "turn", fit.turn),
            (setattr, self, "until_fit", wait),
            *more,
        )

    def _backtrack(
        self, local: Approximation, weights: Array, intercepts: Array, scores: Array
    ) -> float:
        """Halve a step, in place, for as long as it makes the held rows' true loss much worse.

        Return the share by which that loss changes.
        """
        chosen = self.strengths.chosen
        old, level = self._raw_weights()[chosen], self.intercepts[chosen, : self.n_columns]
        moved = level + old @ (local.scaling.centres - self.fills())
        before = old, moved, self._held_scores(local, chosen)
        start = self._held_loss(before[2])
        for _ in range(MOST_HALVINGS):
            if (end := self._held_loss(scores)) <= WORSE * start:
                break
            for new, was in zip((weights, intercepts, scores), before, strict=True):
                new += (was - new) / 2
        return abs(end - start) / (start or 1)

    def _wait(self, n_rows: float) -> int:
        """How many rows may pass before the next fit, given the effective number so far."""
        wait = n_rows * (SORTED_GROWTH if self.is_sorted else GROWTH)
        if self.forgetting < 1:
            wait = min(wait, max(n_rows / 24, 64))
        if self.n_inputs > WIDE:  # the candidates take turns
            wait = max(wait, min(n_rows / 3, 8 * self.strengths.size)) / self.strengths.size
        return int(min(max(wait, 1), LONGEST_WAIT))

    def _converge(
        self, solve: Callable[[Approximation], tuple[Array, Report]], effort: Effort, balanced: bool
    ) -> tuple[Approximation, Report]:
        """Newton's method on the held rows: solve, and expand them there, until they rest."""
        iterations, points, moved = 0, None, 0.0
        for _ in range(MOST_ROUNDS):
            local = self.approximation(points, balanced)
            weights, report = solve(local)
            iterations += report.iterations
            if not self.is_exact and self.held.count:
                raw, before = local.scaling.to_raw(weights), local.points
                points = local.followed(local.inputs @ raw.T + local.intercepts(raw, 0.0))
                spread = np.abs(before - before.mean(axis=0)).max() or 1
                moved = float(np.abs(points - before).max() / spread)
            # The solver's own error moves the scores too, by more than it leaves in the gradient.
            if (rests := moved <= 100 * effort.tol) or iterations >= effort.max_iter:
                break
        residual = report.residual if rests else max(report.residual, moved)
        objective, converged = report.objective + local.offset, report.converged and rests
        return local, Report(objective, residual, iterations, converged, report.method)

    def solve(self, effort: Effort) -> Report:
        """Move to the optimum for all the rows."""
        if not self.n_rows:
            return Report(0.0, 0.0, 0, True, effort.method)
        self.take_in()
        fits: list[Fit] = []

        def solve(local: Approximation) -> tuple[Array, Report]:
            fits[:] = fits[:] if fits and not self.n_splines else [self._start(local)]
            report = Report(
                float(local.problem.loss.variances.sum()) / 2, 0.0, 0, True, effort.method
            )
            if self.width:
                report = self.candidates.solve(fits[0], local.problem, effort)
            return fits[0].weights[fits[0].chosen], report

        local, report = self._converge(solve, effort, self.candidates.rescales)
        self._publish(local, fits[0], *self._without_drift())
        return report

    def _without_drift(self) -> list[Step]:
        return [(setattr, self.drift, "memories", Selector(1 + len(MEMORIES)))]

    def _caught_up(self) -> Self:
        """A copy that has taken in the fresh rows, for questions that must change nothing."""
        twin = self.copy()
        twin.take_in()
        return twin

    def path(self, alphas: list[float]) -> list[Array]:
        """The optimal raw weights, slots by outputs, at each strength: from the strongest down."""
        twin, found, weights = self._caught_up(), {}, np.zeros((self.width, self.n_columns))
        for alpha in sorted(set(alphas), reverse=True):

            def solve(local: Approximation, alpha: float = alpha) -> tuple[Array, Report]:
                penalty = local.problem.at(alpha, self.strength)
                weights[:], report = local.problem.solve(
                    local.problem.loss, penalty, weights, Effort()
                )
                return weights, report

            local = twin._converge(solve, Effort(), False)[0]
            np.asarray(twin.held.points)[: twin.held.count, : self.n_columns] = local.points
            found[alpha] = self.by_output(local.scaling.to_raw(weights).T)
        return [found[alpha] for alpha in alphas]

    def alpha_max(self) -> float:
        """As `Problem.alpha_max`, with the held rows expanded at zero weights."""
        zeros = np.zeros((self.width, self.n_columns)), Report(0.0, 0.0, 0, True, "apg")
        local = self._caught_up()._converge(lambda _: zeros, Effort(tol=1e-14), False)[0]
        return local.problem.alpha_max(self.strength)

    # Reading

    @property
    def memory(self) -> float:
        return (self.forgetting, *MEMORIES)[self.drift.memories.chosen]

    def line(self) -> tuple[Array, Array]:
        """The weights that answer, by column and input, and the scores at the centres."""
        n, k, chosen = self.n_inputs, self.n_columns, self.strengths.chosen
        weights, intercepts = self._raw_weights()[chosen], np.asarray(self.intercepts)[chosen, :k]
        if memory := self.drift.memories.chosen:
            weights = weights + np.asarray(self.drift.weights)[memory - 1, :k, :n]
            intercepts = intercepts + np.asarray(self.drift.intercepts)[memory - 1, :k]
        return weights + 0.0, intercepts + 0.0

    def coefficients(self) -> tuple[Array, Array]:
        weights, intercepts = self.line()
        return self.by_output(weights.T), self.by_output(intercepts - weights @ self.fills())

    def fills(self) -> Array:
        return np.array(self.centres)[: self.n_inputs]

    def units(self) -> tuple[Array, Array, Array]:
        means, deviations = self._caught_up().feature_moments()
        return (
            means,
            deviations,
            np.where(deviations > 0, deviations, 1) ** self.settings.standardize,
        )

    def fixed_penalty(self) -> Penalty:
        return self.binding().fixed(self.strength)

    def handover(self) -> Handover:
        self.take_in()
        local, (weights, intercepts) = self.approximation(implicit=True), self.line()
        scaled, (means, deviations) = local.scaling.to_scaled(weights), self.feature_moments()
        gradient = local.scaling.to_scaled(local.problem.loss.gradient(scaled).T)
        return Handover(
            np.asarray(self.feature_sums)[NONZEROS, : self.width] / self.n_rows,
            means,
            deviations**2,
            np.array(self.targets)[: self.n_targets, :CONCENTRATION],
            weights.T,
            intercepts - weights @ self.fills(),
            gradient,
            float(np.mean(self.noise[: self.n_columns])),
        )

    # Carrying on from an optimum found elsewhere

    def set_moments(self, total: float, sums: Array) -> None:
        self.take_in()
        weight, mean, squares, missing = sums.T
        known = np.where(total > missing, total - missing, 1)
        means, own = weight * mean / known, np.asarray(self.feature_sums)[:, : self.width]
        own[MISSING], own[MEAN] = missing * self.total / total, means
        own[VARIANCE] = np.abs(squares + weight * mean * (mean - means)) / known

    def set_coefficients(self, weights: Array, intercepts: Array, gradient: Array) -> None:
        """The settled rows are tilted, so that the sum has the true gradient at these weights."""
        self.take_in()
        weights, n, k = self.by_column(weights), self.held.count, self.n_columns
        if not self.is_exact:
            intercepts = self.by_column(intercepts)
            inputs = self.inputs_of(np.asarray(self.held.X)[:n, : self.width])
            np.asarray(self.held.points)[:n, :k] = inputs @ weights + intercepts
            np.asarray(self.held.offsets)[:] = 0
        if not self.is_exact and self.settled.has_matrices:
            self.settle(0)
            gradient = gradient[:, self.positive, None] if self.binary else gradient
            local, matrices = self.approximation(), self.settled.matrices()[self.cohort_of]
            cross = np.einsum("kij,jk->ki", matrices, weights) - (gradient / local.curvatures).T
            np.asarray(self.settled.cross)[:k, : self.width] = cross
            means = intercepts + (local.summary.mean_x * weights.T).sum(axis=1)
            np.asarray(self.settled.mean_y)[:k] = means
        local = self.approximation()
        fit = self._start(local)
        fit.weights[fit.chosen] = local.scaling.to_scaled(weights.T)
        self._publish(local, fit, *self._without_drift())


def reciprocal(values: Array) -> Array:
    """With zero for zero."""
    return 1 / np.where(values > 1e-300, values, np.inf)


def _leaders(cohort_of: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each column, the first of its cohort."""
    return np.unique(cohort_of, return_index=True)[1][cohort_of]
