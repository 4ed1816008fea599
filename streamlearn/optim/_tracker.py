"""Keeps the covariance form's weights near their optimum, and picks the penalty's strength."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn.optim._batch import Array, Report, step_cost
from streamlearn.optim._descent import Descent, Quadratic
from streamlearn.optim._moments import Moments
from streamlearn.optim._problem import Effort, Problem
from streamlearn.penalties import L2, GraphFusedLasso, Penalty

# The candidates' strengths, sparsest first, in units of the least that keeps noise out.
LEVELS = (1.3, 1.0, 0.4, 0.12, 0.015)
RELAXED, PILOT = 0, 1
LARGEST_LOSS = 10.0  # variances of the target: what one row can count in validation
STEPS = 20
# Solving costs about this many multiplications a row, or as many as the row's own update.
WORK_A_ROW = 40_000
OVERHEAD = 600_000
LONGEST_WAIT = 2048

Solver = Callable[[int, Quadratic, float, Array], Array]


class Tracker:
    """The weights of one model, or of several candidates if a strength was left open.

    Candidates' strengths are multiples of noise / sqrt(rows), where the noise is the pilot's
    residual deviation, as in the scaled lasso (Sun and Zhang, 2012). The sparsest one also gives
    back the shrinkage of the weights that the pilot found large, as an adaptive lasso does. The
    owner scores every candidate on each row before learning it, and the sparsest that is not
    clearly beaten is used.
    """

    def __init__(self, penalty: Penalty) -> None:
        parts = penalty._parts
        self.automatic = penalty._automatic
        self.relaxes = all(part.alpha is None and not isinstance(part, L2) for part in parts)
        # Each target is measured in its own noise, unless that would change a term's meaning.
        self.rescales = self.relaxes and not any(isinstance(p, GraphFusedLasso) for p in parts)
        self.size = len(LEVELS) if self.automatic else 1
        self.weights = np.zeros((self.size, 0, 0))
        self.lipschitz = np.ones(self.size)
        # The candidates' recent losses, and the squares of their differences.
        self.losses, self.spreads = np.zeros(self.size), np.zeros((self.size, self.size))
        self.chosen = 0
        self.strength = 0.0

    def wait(self, problem: Problem) -> int:
        """How many rows may pass before the next `track`."""
        n_inputs, n_outputs = problem.loss.cross.shape
        cost = self.size * (STEPS * step_cost(problem.binding.operator) / 4 + OVERHEAD)
        rows = float(problem.counts.min())
        affordable = cost / max(WORK_A_ROW, n_inputs * (n_inputs + n_outputs))
        longest = rows / (8 if cost < 1e8 else 2)
        return max(int(min(max(affordable, min(rows / 24, LONGEST_WAIT)), longest)), 1)

    def track(self, problem: Problem) -> None:
        """A bounded number of steps for each candidate, from where it stood."""
        operator = problem.binding.operator
        steps = STEPS * int(min(max(OVERHEAD / step_cost(operator) / STEPS, 1), 10))

        def solver(i: int, loss: Quadratic, strength: float, start: Array) -> Array:
            operator.set_strengths(strength, 1)
            descent = Descent(operator, start, problem.curvatures, max(0.9 * self.lipschitz[i], 1))
            descent.run(loss, steps, 1e-5 * math.sqrt(loss.variances.min()))
            self.lipschitz[i] = descent.lipschitz
            return descent.weights

        self._choose()
        self._update(problem, solver, range(self.size))

    def solve(self, problem: Problem, effort: Effort) -> Report:
        """Take the candidate in use to its optimum."""
        reports = []

        def solver(i: int, loss: Quadratic, strength: float, start: Array) -> Array:
            weights, report = problem.solve(loss, problem.binding.fixed(strength), start, effort)
            reports.append(report)
            return weights

        self._choose()
        if self.automatic:
            self._update(problem, solver, range(PILOT, PILOT + 1))  # to settle the noise
        self._update(problem, solver, range(self.chosen, self.chosen + 1))
        if self.automatic:  # that report is in units of the noise
            weights = self.weights[self.chosen]
            problem.binding.operator.set_strengths(self.strength, 1)
            objective = problem.loss(weights)[0] + problem.binding.operator.value(weights)
            return reports[-1]._replace(objective=objective)
        return reports[-1]

    def validate(self, errors: Array, weights: Array, moments: Moments, variance: float) -> None:
        """Score the candidates, by their errors on rows that `moments` is about to take in."""
        rows = len(errors)
        kept = min((moments.count / (moments.count + rows)) ** 4, moments.forgetting**rows)
        if variance > 0:
            with np.errstate(over="ignore"):
                losses = np.minimum(errors**2 / variance, LARGEST_LOSS)
            losses *= (weights / (moments.total + weights.sum()) * (moments.count + rows))[:, None]
            self.losses[:] = kept * self.losses + losses.sum(axis=0)
            gaps = losses[:, None] - losses[:, :, None]
            self.spreads[:] = kept**2 * self.spreads + (gaps**2).sum(axis=0)

    def pool(self, others: list["Tracker"]) -> None:
        """Judge the candidates as these trackers do on average."""
        self.losses[:] = np.mean([other.losses for other in others], axis=0)
        self.spreads[:] = np.mean([other.spreads for other in others], axis=0)

    def place(self, weights: Array) -> None:
        """Put the candidate in use at these weights."""
        self.weights = grown(self.weights, self.size, *weights.shape)
        self.weights[self.chosen] = weights

    def _choose(self) -> None:
        best = self.losses.argmin()
        excess, error = self.losses - self.losses[best], np.sqrt(self.spreads[best])
        small = excess <= 0.01 * self.losses[best]
        self.chosen = int(np.argmax(excess <= np.where(small, 2.5, 0.5) * error))

    def _update(self, problem: Problem, solver: Solver, wanted: range) -> None:
        loss = problem.loss
        weights = grown(self.weights, self.size, *loss.cross.shape)
        # After a wild row, the old weights can be worse than none.
        with np.errstate(all="ignore"):
            anchor = weights[PILOT if self.automatic else 0]
            unexplained = loss.variances + (anchor * (loss.gradient(anchor) - loss.cross)).sum(0)
        if not (sound := unexplained <= 2 * loss.variances).all():
            weights[:, :, ~sound] = 0
            unexplained = np.where(sound, unexplained, loss.variances)
        if not self.automatic:
            weights[0] = solver(0, loss, 0, weights[0])
            self.weights = weights
            return
        freedom = np.maximum(problem.counts - np.count_nonzero(anchor, axis=0) - 1, 1)
        errors = np.sqrt(np.maximum(unexplained, 1e-12 * loss.variances) / freedom)
        typical = math.sqrt(errors @ errors / len(errors)) or 1.0
        units = np.where(errors > 0, errors / typical, 1) if self.rescales else np.ones(len(errors))
        level = typical * math.sqrt(
            problem.diagonal.sum() / (np.count_nonzero(problem.diagonal) or 1)
        )
        plain = Quadratic(loss.grams, loss.gram_of, loss.cross / units, loss.variances / units**2)
        for i in sorted({*wanted, PILOT} if RELAXED in wanted else wanted, reverse=True):
            posed = plain
            if i == RELAXED and self.relaxes:
                posed = _relaxed(plain, weights[PILOT] / units, problem.diagonal, typical)
            weights[i] = solver(i, posed, LEVELS[i] * level, weights[i] / units) * units
        self.weights, self.strength = weights, LEVELS[self.chosen] * level

    def dump(self) -> dict[str, Any]:
        names = ("weights", "lipschitz", "losses", "spreads")
        arrays = {name: getattr(self, name).copy() for name in names}
        return arrays | {"chosen": self.chosen, "strength": float(self.strength)}

    def load(self, fields: Fields, n_inputs: int, n_outputs: int) -> None:
        self.weights = fields.array("weights", (self.size, None, None))
        fits = self.weights.shape[1] <= n_inputs and self.weights.shape[2] <= n_outputs
        fields.require(fits, "weights", "outnumber the names")
        self.lipschitz[:] = fields.array("lipschitz", (self.size,), low=0)
        self.losses[:] = fields.array("losses", (self.size,), low=0)
        self.spreads[:] = fields.array("spreads", (self.size, self.size), low=0)
        self.chosen = fields.integer("chosen", 0, self.size - 1)
        self.strength = fields.real("strength", 0)


def _relaxed(loss: Quadratic, pilot: Array, diagonal: Array, error: float) -> Quadratic:
    """The loss, tilted to cancel the penalty's pull on weights that are many errors from zero."""
    size = np.minimum(np.abs(pilot) * np.sqrt(diagonal)[:, None] / (3 * error), 1e6) ** 2
    pull = LEVELS[RELAXED] / LEVELS[PILOT] * loss.gradient(pilot)
    cross = loss.cross - size / (1 + size) * pull
    return Quadratic(loss.grams, loss.gram_of, cross, loss.variances)
