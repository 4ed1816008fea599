"""A linear model's batch problem, for data that is too large or too far away to pass through it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from streamlearn._core import frames, values
from streamlearn._core.batch import Batch
from streamlearn.linear_model._form import Form
from streamlearn.optim import _losses
from streamlearn.optim._batch import Array, Report, apg, pooled
from streamlearn.penalties._base import Layout


class Optimum(NamedTuple):
    """In raw units, with the gradient of the mean loss in the weights."""

    weights: Array
    intercepts: Array
    gradient: Array


class Objective:
    """The mean loss plus the penalty, over the features and outputs that a model has seen.

    It can be pickled, and holds no data. A point has a row for each slot and a last row for the
    intercepts, on a scale where the problem is well conditioned. `sums` of separate batches add.
    """

    def __init__(self, reader: Any, form: Form) -> None:
        settings = form.settings
        if settings.loss == "hinge":
            raise ValueError('the hinge loss has no gradient at its optimum: use loss="logistic"')
        if not (form.width and form.n_outputs):
            raise ValueError("the model must first see the features and the targets")
        self.reader, self.exclusive = reader, settings.exclusive
        self.binary = self.exclusive and form.n_outputs <= 2
        self.loss = "Squared" if settings.loss == "squared" else "Logistic"
        if self.exclusive and not self.binary:
            self.loss = "Softmax"
        self.features = dict(zip(form.features.names(), form.features.slots(), strict=True))
        self.outputs = {form.outputs.name(k): k for k in range(form.n_outputs)}
        self.means, self.deviations, self.scales = form.units()
        weights, intercepts = form.coefficients()
        point = np.vstack([weights * self.scales[:, None], intercepts + self.means @ weights])
        self.start = 2 * point[:, :1] if self.binary else point
        self.used = np.sort(form.features.slots())
        inputs = [form.features.name(slot) for slot in self.used]
        outputs = list(self.outputs)[: self.start.shape[1]]
        self.layout = Layout(inputs, outputs, settings.joint, form.correlations)
        self.penalty = form.fixed_penalty()

    def sums(self, point: Array, X: Any, y: Any, w: Any = 1.0) -> Array:
        """Over a batch: the gradient, then a row of losses and a row of sample weights.

        Features that the model lacks are left out.
        """
        names, matrix = self.reader._table(X)
        Batch(names, matrix).check(values.LARGEST, False)
        targets = self._targets(y, matrix.shape[0])
        w = frames.to_weights(w, matrix.shape[0])
        known = [j for j, name in enumerate(names) if name in self.features]
        slots = np.array([self.features[names[j]] for j in known], np.intp)
        matrix = matrix[:, known]
        if sparse.issparse(matrix):
            gaps = np.isnan(matrix.data)
            matrix.data[gaps] = self.means[slots[matrix.indices[gaps]]]
        else:
            matrix = np.where(np.isnan(matrix), self.means[slots], matrix)
        weights, intercepts = self._raw(point)
        scores = np.ascontiguousarray(matrix @ weights[slots] + intercepts)
        losses, slopes = getattr(_losses, self.loss)()(scores, targets)
        totals = w @ slopes
        gradient = -np.outer(self.means, totals)
        gradient[slots] += matrix.T @ (w[:, None] * slopes)
        if self.loss == "Squared":  # each target has its own mean
            tail = [w @ slopes**2 / 2, w @ ~np.isnan(targets)]
        else:
            tail = [np.full(len(totals), w @ losses / len(totals)), np.full(len(totals), w.sum())]
        return np.vstack([gradient / self.scales[:, None], totals, *tail])

    def _targets(self, y: Any, n_rows: int) -> Array:
        names, given = self.reader._target_table(y, n_rows)
        if unknown := [name for name in names if name not in self.outputs]:
            raise ValueError(f"the model has not seen {unknown!r} among its targets")
        slots = np.array([self.outputs[name] for name in names], np.intp)
        if self.exclusive:
            classes = slots[given.astype(np.intp)]
            return (classes == 0 if self.binary else classes).astype(np.float64)
        targets = np.full((n_rows, len(self.outputs)), np.nan)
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

        operator = self.penalty._bind(self.layout)
        spread = (self.deviations / self.scales)[self.used] ** 2
        curvatures = np.append(pooled(spread, operator.partition(0)), 1)
        best, report = apg(loss, operator, self.start[rows], curvatures, tol, max_iter)
        weights, intercepts = self._raw(placed(best))
        gradient = placed(loss(best)[1])[:-1] * self.scales[:, None]
        if self.binary:
            signs = np.array([1.0, -1.0])[: len(self.outputs)]
            return Optimum(weights * signs / 2, intercepts * signs / 2, gradient * signs), report
        return Optimum(weights, intercepts, gradient), report
