"""A linear model's batch problem, for data that is too large or too far away to pass through it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from streamlearn._core.frames import Table
from streamlearn.linear_model._solvers.interface import BaseSolver
from streamlearn.optim._batch import Array, Report, apg, pooled
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout, Names


class Optimum(NamedTuple):
    """In raw units, with the gradient of the mean loss in the weights."""

    weights: Array
    intercepts: Array
    gradient: Array


class Objective:
    """A smooth mean loss plus the penalty, over the features and outputs that a model has seen.

    It can be pickled, and holds no data. A point has a row for each slot and a last row for the
    intercepts, on a scale where the problem is well conditioned. `sums` of separate batches add.
    """

    def __init__(self, solver: BaseSolver) -> None:
        settings = solver.settings
        self.exclusive, self.binary, self.positive = (
            settings.exclusive,
            solver.binary,
            solver.positive,
        )
        # A regression takes each target's mean loss over its own rows.
        self.apart = settings.regression
        self.losses = [(solver.loss, slice(None))]
        if self.apart:
            self.losses = [
                (solver.loss.of_output(k), slice(k, k + 1)) for k in range(solver.n_outputs)
            ]
        self.features = dict(zip(solver.features.names(), solver.features.slots(), strict=True))
        self.outputs = {solver.outputs.name(k): k for k in range(solver.n_outputs)}
        self.means, self.deviations, self.scales = solver.units()
        weights, intercepts = solver.coefficients()
        point = np.vstack([weights * self.scales[:, None], intercepts + self.means @ weights])
        self.start = solver.by_column(point)
        self.used = np.sort(solver.features.slots())
        inputs = [solver.features.name(slot) for slot in self.used]
        outputs = [solver.outputs.name(self.positive)] if self.binary else list(self.outputs)
        self.signs = solver.signs()
        self.layout = Layout(inputs, outputs, settings.joint, solver.correlations)
        self.penalty = solver.fixed_penalty()

    def sums(self, point: Array, X: Table, y: Table, w: Array) -> Array:
        """Over a batch that the model has learned: the gradient, then the losses and the weights.

        Features that the model has evicted are left out.
        """
        (names, matrix), targets = X, self._targets(*y)
        known = [j for j, name in enumerate(names) if name in self.features]
        slots = np.array([self.features[names[j]] for j in known], np.intp)
        matrix = matrix[:, known]
        if sparse.issparse(matrix):
            gaps = np.isnan(matrix.data)
            matrix.data[gaps] = self.means[slots[matrix.indices[gaps]]]
        else:
            matrix = np.where(np.isnan(matrix), self.means[slots], matrix)
        weights, intercepts = self._raw(point)
        scores = matrix @ weights[slots] + intercepts
        slopes, values = np.zeros_like(scores), np.zeros(scores.shape[1])
        for loss, at in self.losses:
            given = np.ascontiguousarray(targets if self.exclusive else targets[:, at])
            losses, slopes[:, at], _ = loss.expand(np.ascontiguousarray(scores[:, at]), given)
            values[at] = w @ losses / len(values[at])
        slopes *= w[:, None]
        totals = slopes.sum(axis=0)
        gradient = -np.outer(self.means, totals)
        gradient[slots] += matrix.T @ slopes
        masses = w @ ~np.isnan(targets) if self.apart else np.full(len(totals), w.sum())
        return np.vstack([gradient / self.scales[:, None], totals, values, masses])

    def _targets(self, names: Names, given: Array) -> Array:
        slots = np.array([self.outputs[name] for name in names], np.intp)
        if self.exclusive:
            classes = slots[given.astype(np.intp)]
            return (classes == self.positive if self.binary else classes).astype(np.float64)
        targets = np.full((len(given), len(self.outputs)), np.nan)
        targets[:, slots] = given
        return targets

    def _raw(self, point: Array) -> tuple[Array, Array]:
        weights = point[:-1] / self.scales[:, None]
        return weights, point[-1] - self.means @ weights

    def minimize(
        self, total: Callable[[Array], Array], tol: float = 1e-8, max_iter: int = 10_000
    ) -> tuple[Optimum, Report]:
        """`total` gives the `sums` of all the data at a point. It is called once a step."""
        rows = np.append(self.used, len(self.start) - 1)

        def placed(compact: Array) -> Array:
            point = np.zeros_like(self.start)
            point[rows] = compact
            return point

        def loss(compact: Array) -> tuple[float, Array]:
            sums = total(placed(compact))
            means = sums[:-1] / np.where(sums[-1] > 0, sums[-1], 1)
            return float(means[-1].sum()), means[rows]

        operator = protocol.bind(self.penalty, self.layout)
        spread = (self.deviations / self.scales)[self.used] ** 2
        curvatures = np.append(pooled(spread, operator.partition(0)), 1)
        best, report = apg(loss, operator, self.start[rows], curvatures, tol, max_iter)
        weights, intercepts = self._raw(placed(best))
        gradient = placed(loss(best)[1])[:-1] * self.scales[:, None]
        if self.binary:
            signs = self.signs
            return Optimum(weights * signs / 2, intercepts * signs / 2, gradient * signs), report
        return Optimum(weights, intercepts, gradient), report
