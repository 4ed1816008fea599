"""Keeps weights near their optimum for several strengths of the penalty at once."""

import dataclasses
import math

import numpy as np

from streamlearn.optim._batch import Array, Report, step_cost
from streamlearn.optim._descent import Descent, Quadratic
from streamlearn.optim._problem import Effort, Problem
from streamlearn.optim._wide import WIDE
from streamlearn.penalties import L2, GraphFusedLasso, Penalty
from streamlearn.penalties import _protocol as protocol

# The candidates' strengths, sparsest first, in units of the least that keeps noise out.
LEVELS = 1.3, 1.0, 0.4, 0.12, 0.015
RELAXED, PILOT, UNJUDGED = 0, 1, 3  # the last is the sparsest to use where no row is a fair test
# A sparser candidate is used until it is this many standard errors worse: if it is within 1% of
# the best, and otherwise. Simply taking the best keeps twice the features, for 0.6% of the error.
ERRORS = 2.5, 0.5
STEPS = 20  # for each candidate, between two rows; up to ten times as many if they are cheap
CHEAP_WORK = 600_000  # multiplications, which cost no more than a fit's other work


@dataclasses.dataclass
class Fit:
    """Each candidate's weights, by input and column, on the penalty's scale."""

    weights: Array
    lipschitz: Array
    chosen: int
    turn: int = 0  # the candidate that moves next, if the problem is wide
    strength: float = 0.0  # of the chosen one, where the penalty has none given


class Candidates:
    """One set of weights if all strengths are given, and otherwise one for each of `LEVELS`.

    A level is a multiple of noise / sqrt(rows), where the noise is the pilot's residual deviation,
    as in the scaled lasso (Sun and Zhang, 2012). The sparsest candidate also gives back the
    shrinkage of the weights that the pilot found large, as an adaptive lasso does, which leaves a
    third of the excess error where the truth is sparse.
    """

    def __init__(self, penalty: Penalty) -> None:
        parts = protocol.with_strengths(penalty)
        self.automatic = protocol.is_automatic(penalty)
        self.relaxes = self.automatic and all(
            part.alpha is None and not isinstance(part, L2) for part in parts
        )
        # Each target is measured in its own noise, unless that would change a term's meaning.
        self.rescales = self.relaxes and not any(isinstance(p, GraphFusedLasso) for p in parts)
        self.levels = LEVELS if self.automatic else (1.0,)

    def improve(self, fit: Fit, problem: Problem) -> None:
        """Take a bounded number of steps for each candidate, or for one if the problem is wide."""
        scaled = _InNoiseUnits(self, fit, problem)
        tolerance = 1e-5 * math.sqrt(scaled.loss.variances.min())
        if len(problem.diagonal) > WIDE:
            i, fit.turn = fit.turn, (fit.turn + 1) % len(self.levels)
            if i == RELAXED and self.relaxes:
                scaled.relax()
            fit.weights[i] = problem.improve(
                scaled.loss, scaled.strength(i), fit.weights[i], STEPS, tolerance
            )
        else:
            self._improve_all(fit, problem, scaled, tolerance)
        scaled.finish()

    def _improve_all(
        self, fit: Fit, problem: Problem, scaled: "_InNoiseUnits", tolerance: float
    ) -> None:
        penalty = problem.binding.operator
        descent = Descent(penalty, 0.0, problem.curvatures)
        steps = STEPS * int(min(max(CHEAP_WORK / step_cost(penalty) / STEPS, 1), 10))
        for i in reversed(range(len(self.levels))):
            if i == RELAXED and self.relaxes:
                scaled.relax()
            assert isinstance(scaled.loss, Quadratic)
            penalty.set_strengths(scaled.strength(i), 1)
            start = max(0.9 * fit.lipschitz[i], 1)
            descent.improve(scaled.loss, fit.weights[i], start, steps, tolerance)
            fit.lipschitz[i] = descent.lipschitz

    def solve(self, fit: Fit, problem: Problem, effort: Effort) -> Report:
        """Move the chosen candidate to its optimum."""
        if not self.automatic:
            return self._solve(fit, problem, effort, [0])
        if problem.errors is None:
            self._solve(fit, problem, effort, [PILOT])  # to settle the noise
        wanted = [PILOT, RELAXED] if fit.chosen == RELAXED else [fit.chosen]
        report, weights = self._solve(fit, problem, effort, wanted), fit.weights[fit.chosen]
        problem.binding.operator.set_strengths(fit.strength, 1)
        objective = problem.loss(weights)[0] + problem.binding.operator.value(weights)
        return report._replace(objective=objective)  # which was in units of the noise

    def _solve(self, fit: Fit, problem: Problem, effort: Effort, wanted: list[int]) -> Report:
        scaled = _InNoiseUnits(self, fit, problem)
        for i in wanted:
            if i == RELAXED and self.relaxes:
                scaled.relax()
            penalty = problem.binding.fixed(scaled.strength(i))
            fit.weights[i], report = problem.solve(scaled.loss, penalty, fit.weights[i], effort)
        scaled.finish()
        return report


class _InNoiseUnits:
    """A problem with each column in `units` of its own noise. So is the fit, until `finish`."""

    def __init__(self, candidates: Candidates, fit: Fit, problem: Problem) -> None:
        self.levels, self.fit, self.problem = candidates.levels, fit, problem
        self.loss, self.units, self.level = problem.loss, None, 0.0
        errors = self._residual_errors(PILOT if candidates.automatic else 0)
        if not candidates.automatic:
            return
        errors = errors if problem.errors is None else problem.errors
        self.error = math.sqrt(errors @ errors / len(errors)) or 1  # the columns' typical one
        n_varying = np.count_nonzero(problem.diagonal)
        self.level = self.error * math.sqrt(problem.diagonal.sum() / max(n_varying, 1))
        if candidates.rescales and len(errors) > 1:
            self.units = units = np.where(errors > 0, errors / self.error, 1)
            self.loss = self.loss.retargeted(
                self.loss.cross / units, self.loss.variances / units**2
            )
            fit.weights /= units

    def _residual_errors(self, pilot: int) -> Array:
        """Each column's noise over the root of its rows. Weights worse than none are dropped."""
        loss, weights = self.loss, self.fit.weights[pilot]
        unexplained = loss.variances + (weights * (loss.gradient(weights) - loss.cross)).sum(axis=0)
        if not (is_sound := unexplained <= 2 * loss.variances).all():
            self.fit.weights[:, :, ~is_sound] = 0
            unexplained = np.where(is_sound, unexplained, loss.variances)
        freedom = self.problem.counts - 1 - (weights != 0).sum(axis=0)
        return np.sqrt(np.maximum(unexplained, 1e-12 * loss.variances) / np.maximum(freedom, 1))

    def strength(self, candidate: int) -> float:
        return self.levels[candidate] * self.level

    def relax(self) -> None:
        """Tilt the loss to cancel the penalty's pull on weights that are many errors from zero."""
        weights, pull = self.fit.weights[PILOT], self.levels[RELAXED] / self.levels[PILOT]
        sizes = np.abs(weights) * (np.sqrt(self.problem.diagonal) / (3 * self.error))[:, None]
        sizes = np.minimum(sizes, 1e6) ** 2
        tilt = sizes / (1 + sizes) * pull * self.loss.gradient(weights)
        self.loss = self.loss.retargeted(self.loss.cross - tilt, self.loss.variances)

    def finish(self) -> None:
        self.fit.strength = self.strength(self.fit.chosen)
        if self.units is not None:
            self.fit.weights *= self.units
