"""A penalised least-squares problem, as the covariance form poses it."""

import functools
import math
from typing import NamedTuple

import numpy as np

from streamlearn.optim import _higt
from streamlearn.optim._batch import SOLVERS, Array, Report, gradient_unit, pooled
from streamlearn.optim._descent import Quadratic
from streamlearn.penalties import Penalty, Sum
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout

METHODS = ("auto", "apg", "spg", "higt")
TOLERANCE, MOST_ITERATIONS = 1e-8, 200_000


class Binding:
    """A penalty on given names. It outlives many problems, since binding is slow."""

    def __init__(self, penalty: Penalty, layout: Layout) -> None:
        self.penalty = penalty
        self.layout = layout
        self.operator = protocol.bind(penalty, layout)
        self.labels = self.operator.partition(0)

    def fixed(self, automatic: float, scale: float = 1.0) -> Penalty:
        return protocol.fixed(self.penalty, self.layout, automatic, scale)


class Effort(NamedTuple):
    method: str = "auto"
    tol: float = TOLERANCE
    max_iter: int = MOST_ITERATIONS


class Problem:
    """`counts` is the effective number of rows behind each output."""

    def __init__(self, loss: Quadratic, counts: Array, binding: Binding) -> None:
        self.loss = loss
        self.counts = counts
        self.binding = binding
        self.diagonal = functools.reduce(np.maximum, [gram.diagonal() for gram in loss.grams])
        self.curvatures = pooled(self.diagonal, binding.labels)

    def solve(
        self, loss: Quadratic, penalty: Penalty, start: Array, effort: Effort
    ) -> tuple[Array, Report]:
        """The optimum, for a loss with this problem's covariances and a penalty from `fixed`."""
        method, limits = effort.method, (self.curvatures, effort.tol, effort.max_iter)
        if method == "auto":
            method = "higt" if _higt.pays(self.binding.operator) else "apg"
        if method == "higt":
            return _higt.higt(loss, penalty, self.binding.layout, start, *limits)
        return SOLVERS[method](loss, protocol.bind(penalty, self.binding.layout), start, *limits)

    def _at(self, alpha: float, automatic: float) -> Penalty:
        """The penalty with `alpha` on its first term, and the others in proportion."""
        parts = protocol.parts(self.binding.fixed(automatic or 1.0))
        if not parts or not parts[0].alpha:
            return Sum([protocol.at(part, alpha) for part in parts[:1]] + parts[1:])
        return self.binding.fixed(automatic or 1.0, alpha / parts[0].alpha)

    def path(self, alphas: list[float], automatic: float) -> list[Array]:
        """The optimum at each strength, found from the strongest down."""
        found, weights = {}, np.zeros_like(self.loss.cross)
        for alpha in sorted(set(alphas), reverse=True):
            weights, _ = self.solve(self.loss, self._at(alpha, automatic), weights, Effort())
            found[alpha] = weights
        return [found[alpha] for alpha in alphas]

    def alpha_max(self, automatic: float) -> float:
        """The least strength beyond which the solution stays as it is, found by bisection."""
        layout, cross = self.binding.layout, self.loss.cross
        parts = protocol.parts(self._at(1.0, automatic))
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
