"""A penalised least-squares problem, as the covariance form hands it to a solver."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.optim import _higt
from streamlearn.optim._batch import (
    SOLVERS,
    Array,
    Report,
    descend,
    gradient_unit,
    pooled,
    step_cost,
)
from streamlearn.optim._descent import Descent
from streamlearn.optim._wide import Indices, LeastSquares
from streamlearn.penalties import Penalty, Sum
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout

METHODS = ("auto", "apg", "spg", "higt")
TOLERANCE, MOST_ITERATIONS = 1e-8, 200_000
WORKING_SET, FEWEST_NEWCOMERS = 256, 16  # rows of weights that `improve` moves


class Binding:
    """A penalty on given names. It outlives many problems, since binding is slow."""

    def __init__(self, penalty: Penalty, layout: Layout) -> None:
        self.penalty = penalty
        self.layout = layout
        self.operator = protocol.bind(penalty, layout)
        self.labels = self.operator.partition(0)
        self._at_unit_noise = protocol.parts(protocol.fixed(penalty, layout, 1.0))

    def fixed(self, automatic: float, scale: float = 1.0) -> Penalty:
        """As `protocol.fixed`. Constraints come last."""
        parts = [
            protocol.at(part, scale * (part.alpha or 0) * (automatic if given.alpha is None else 1))
            for given, part in zip(protocol.parts(self.penalty), self._at_unit_noise, strict=True)
        ]
        weighted = protocol.with_strengths(Sum(parts))
        return Sum(weighted + [part for part in parts if part not in weighted])


class Effort(NamedTuple):
    method: str = "auto"
    tol: float = TOLERANCE
    max_iter: int = MOST_ITERATIONS


class Problem:
    """`counts` is the effective number of rows behind each output.

    `errors` is each output's standard error of a weight, on inputs of unit variance. With None it
    follows from the residuals.
    """

    def __init__(
        self, loss: LeastSquares, counts: Array, binding: Binding, errors: Array | None = None
    ) -> None:
        self.errors = errors
        self.loss = loss
        self.counts = counts
        self.binding = binding
        self.diagonal = loss.diagonal()
        self.curvatures = pooled(self.diagonal, binding.labels)

    def solve(
        self, loss: LeastSquares, penalty: Penalty, start: Array, effort: Effort
    ) -> tuple[Array, Report]:
        """The optimum, for a loss with this problem's covariances and a penalty from `fixed`."""
        method, limits = effort.method, (self.curvatures, effort.tol, effort.max_iter)
        if method == "auto":
            method = "higt" if _higt.pays(self.binding.operator) else "apg"
        if method == "higt":
            return _higt.higt(loss, penalty, self.binding.layout, start, *limits)
        return SOLVERS[method](loss, protocol.bind(penalty, self.binding.layout), start, *limits)

    def improve(
        self, loss: LeastSquares, automatic: float, start: Array, steps: int, tolerance: float
    ) -> Array:
        """Take some steps on the few rows that most need them, at one full gradient's cost."""
        gradient = loss.gradient(start)
        rows, columns = self._working_set(automatic, start, gradient), np.arange(start.shape[1])
        weights = start.copy()
        if len(rows):
            part = loss.restricted(rows, columns)
            # The other rows stay where they are, so their pull joins the targets'.
            pull = part.gradient(start[rows]) - gradient[rows]
            part = part.retargeted(part.cross + pull, part.variances)
            layout = self.binding.layout.narrowed(rows.tolist(), columns.tolist())
            operator = protocol.bind(self.binding.fixed(automatic), layout)
            descent = Descent(operator, start[rows], self.curvatures[rows])
            cost = step_cost(operator)
            descend(descent, part, cost, tolerance, steps * int(min(max(1e5 / cost, 1), 5)))
            weights[rows] = descent.weights
        return weights

    def _working_set(self, automatic: float, weights: Array, gradient: Array) -> Indices:
        """The rows in use if they are few, and those that one proximal step would move furthest."""
        operator, labels = self.binding.operator, self.binding.labels
        moved = weights - gradient / self.curvatures[:, None]
        operator.set_strengths(automatic, 1)
        operator.reset_duals()
        operator.prox(moved, 1 / self.curvatures, 4, 0)
        sizes = np.bincount(labels)
        need = np.bincount(labels, self.curvatures * ((moved - weights) ** 2).sum(axis=1)) / sizes
        used = np.bincount(labels, weights.any(axis=1)) > 0
        if (n_used := sizes[used].sum()) < WORKING_SET - FEWEST_NEWCOMERS:
            need[used] = np.inf
        wanted = np.flatnonzero(need > 0)
        wanted = wanted[np.argsort(-need[wanted], kind="stable")]
        room = min(n_used + max(n_used, FEWEST_NEWCOMERS), WORKING_SET)
        taken = wanted[: np.searchsorted(np.cumsum(sizes[wanted]), room) + 1]
        return np.flatnonzero(np.isin(labels, taken))

    def at(self, alpha: float, automatic: float) -> Penalty:
        """The penalty with `alpha` on its first term, and the others in proportion."""
        parts = protocol.parts(self.binding.fixed(automatic or 1.0))
        if not parts or not parts[0].alpha:
            return Sum([protocol.at(part, alpha) for part in parts[:1]] + parts[1:])
        return self.binding.fixed(automatic or 1.0, alpha / parts[0].alpha)

    def path(self, alphas: list[float], automatic: float) -> list[Array]:
        """The optimum at each strength, found from the strongest down."""
        found, weights = {}, np.zeros_like(self.loss.cross)
        for alpha in sorted(set(alphas), reverse=True):
            weights, _ = self.solve(self.loss, self.at(alpha, automatic), weights, Effort())
            found[alpha] = weights
        return [found[alpha] for alpha in alphas]

    def alpha_max(self, automatic: float) -> float:
        """The least strength beyond which the solution stays as it is, found by bisection."""
        layout, cross = self.binding.layout, self.loss.cross
        parts = protocol.parts(self.at(1.0, automatic))
        # A smooth term has no slope at zero, so it moves no threshold.
        parts = [p for p in parts if protocol.term(p, layout).stage.name != "SMOOTH"]
        if not (largest := float(np.abs(cross).max())):
            return 0.0
        if not parts:
            return math.inf
        operator = protocol.bind(Sum(parts), layout)

        def pushed(gradient: Array, alpha: float) -> Array:
            moved = gradient.copy()
            operator.set_strengths(0, alpha)
            operator.prox(moved, np.ones(len(moved)), 300, 1e-11 * largest)
            return moved

        high = 1e6 * largest * cross.size
        if pushed(cross, high).any():  # some weights go unpenalised: fit those first
            strong = Sum([protocol.at(part, high * (part.alpha or 0)) for part in parts])
            weights, _ = self.solve(self.loss, strong, np.zeros_like(cross), Effort())
            cross = -self.loss.gradient(weights)
        limit, low = pushed(cross, high), 1e-12 * largest
        slack = 0 if operator.exact else 1e-8 * gradient_unit(cross, np.ones(len(cross)))
        while high > low * (1 + (1e-12 if operator.exact else 1e-4)):
            middle = math.sqrt(low) * math.sqrt(high)
            if np.abs(pushed(cross, middle) - limit).max() <= slack:
                high = middle
            else:
                low = middle
        return high
