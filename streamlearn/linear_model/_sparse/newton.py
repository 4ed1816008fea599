"""The weights that minimise a sum of expansions plus a penalty."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from streamlearn.linear_model._sparse.covariances import Covariances, reciprocal
from streamlearn.linear_model._sparse.expansions import WEIGHT, Expansions
from streamlearn.optim._batch import Array, Report
from streamlearn.optim._moments import Moments
from streamlearn.optim._problem import Effort, Problem

if TYPE_CHECKING:
    from streamlearn.linear_model._sparse.newton_form import NewtonForm

MOST_ROUNDS = 300


@dataclasses.dataclass
class Approximation:
    """The least-squares problem that some expansions make. Its weights times `gains` are raw."""

    expansions: Expansions
    columns: list[Moments]
    problem: Problem
    gains: Array
    curvatures: Array  # of each column's mean loss, in its score
    offset: float  # what the mean loss has over the problem's

    def intercepts(self, raw: Array) -> Array:
        """For raw weights by candidate, column and input."""
        inputs, targets = zip(*(moments.means() for moments in self.columns), strict=True)
        return np.concatenate(targets) - (raw * np.array(inputs)).sum(axis=-1)

    def followed(self, weights: Array) -> Expansions:
        """The expansions, after their points have moved towards the scores of these weights."""
        raw = weights * self.gains[:, None]
        return self.expansions.following(raw, self.intercepts(raw.T))


def approximate(
    form: "NewtonForm", expansions: Expansions, n_held: int, balanced: bool
) -> Approximation:
    """With `balanced`, each column's loss is scaled to one curvature, so that all take equal steps.

    That is only for a strength that is measured in each column's own noise.
    """
    width, k = form.width, len(expansions.settled)
    positive = form.positive if form.binary else None
    keeps = form.keeps(len(expansions.held.X), width, k)
    expansions, columns, offset = expansions.expanded(form.loss, positive, n_held, keeps)
    # A regression takes each target's mean loss over its own rows.
    totals = np.full(k, expansions.total)
    if form.settings.regression:
        totals = expansions.targets[:, WEIGHT]
    curvatures = np.array([moments.total for moments in columns]) * reciprocal(totals)
    sizes = np.full(k, curvatures.mean()) if balanced else curvatures
    gains = reciprocal(expansions.deviations)
    if not form.settings.standardize:
        gains = np.sign(gains)
    found = Covariances(columns)
    cross, variances = np.vstack(found.crosses), np.concatenate(found.variances)
    loss = found.loss(np.arange(k), cross, variances, gains, sizes)
    counts = np.full(k, 1 / expansions.concentration)
    errors = np.sqrt(form.noise() * sizes / counts) * reciprocal(curvatures)
    problem = Problem(loss, counts, form.bound(), errors)
    return Approximation(expansions, columns, problem, gains, curvatures, offset / expansions.total)


def converge(
    form: "NewtonForm",
    expansions: Expansions,
    solve: Callable[[Approximation], tuple[Array, Report]],
    effort: Effort,
    balanced: bool = False,
) -> tuple[Approximation, Array, Report]:
    """Newton's method on the held rows: solve, and expand them there, until their scores rest."""
    iterations = 0
    for _ in range(MOST_ROUNDS):
        local = approximate(form, expansions, len(expansions.held.X), balanced)
        weights, report = solve(local)
        iterations += report.iterations
        expansions, before = local.followed(weights), expansions.held.points
        spread = np.abs(before - before.mean(axis=0)).max(initial=0) or 1
        moved = float(np.abs(expansions.held.points - before).max(initial=0) / spread)
        # The solver's own error moves the scores too, by more than it leaves in the gradient.
        rests = moved <= 100 * effort.tol
        if rests or iterations >= effort.max_iter:
            break
    residual = report.residual if rests else max(report.residual, moved)
    objective = report.objective + local.offset
    report = Report(objective, residual, iterations, report.converged and rests, report.method)
    return local, weights, report


def path(form: "NewtonForm", expansions: Expansions, alphas: list[float]) -> list[Array]:
    """The optimal raw weights at each strength, found from the strongest down."""
    found, weights = {}, np.zeros((form.width, len(expansions.settled)))
    for alpha in sorted(set(alphas), reverse=True):

        def solve(local: Approximation, alpha: float = alpha) -> tuple[Array, Report]:
            penalty = local.problem.at(alpha, form.tracker.strength)
            weights[:], report = local.problem.solve(local.problem.loss, penalty, weights, Effort())
            return weights, report

        local = converge(form, expansions, solve, Effort())[0]
        expansions, found[alpha] = local.expansions, weights * local.gains[:, None]
    return [found[alpha] for alpha in alphas]


def alpha_max(form: "NewtonForm", expansions: Expansions) -> float:
    """As `Problem.alpha_max`, with the held rows expanded at zero weights."""
    zeros = np.zeros((form.width, len(expansions.settled))), Report(0.0, 0.0, 0, True, "apg")
    local = converge(form, expansions, lambda _: zeros, Effort(tol=1e-14))[0]
    return local.problem.alpha_max(form.tracker.strength)
