"""The fit behind an additive model: a group lasso on whitened splines, in the covariance form."""

import collections
import dataclasses
import math
from collections.abc import Hashable

import numpy as np

from streamlearn._core.categories import column_of
from streamlearn.linear_model._curves.curves import Curves
from streamlearn.linear_model._curves.knots import matrix_power
from streamlearn.optim._batch import Array, Report
from streamlearn.optim._gram import Gram
from streamlearn.optim._moments import Moments
from streamlearn.optim._problem import Binding, Effort, Problem
from streamlearn.optim._wide import WIDE, Indices, LeastSquares, WideQuadratic
from streamlearn.penalties import GroupLasso
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout, Names

# Each curve's bends are penalised as if by this many rows, which steadies it where data is thin.
SMOOTHING_ROWS = 3.0


def binding(grouping: GroupLasso, names: Names, m: int) -> Binding:
    """The penalty on the splines, of which each feature has m."""
    members: dict[tuple[bool, Hashable], list[int]] = collections.defaultdict(list)
    weights = {}
    for j, name in enumerate(names):
        listed = [(True, group) for group in protocol.groups_of(grouping, name)]
        for key in listed or [(False, column_of(name))]:
            members[key] += range(j * m, (j + 1) * m)
    for key, splines in members.items():
        given = [names[i // m] for i in splines[::m]]
        fixed = protocol.group_weight(grouping, key[1], given) if key[0] else None
        weights[key] = math.sqrt(len(given)) if fixed is None else fixed
    return Binding(GroupLasso(grouping.alpha, members, weights), Layout(range(len(names) * m), [0]))


@dataclasses.dataclass(frozen=True)
class _Whitened:
    """The splines' covariances, with `roughness` added to each feature's, after its map."""

    gram: Gram
    roughness: Array
    maps: Array
    diagonal: Array

    def times(self, vectors: Array) -> Array:
        raw = self.maps @ vectors.reshape(*self.maps.shape[:2], -1)
        product = self.gram.times(raw.reshape(vectors.shape)).reshape(raw.shape)
        return (self.maps @ (product + self.roughness @ raw)).reshape(vectors.shape)

    def block(self, inputs: Indices) -> Array:
        """The inputs are all those of some features."""
        m = len(self.roughness)
        maps, square = self.maps[inputs[::m] // m], self.gram.block(inputs)
        n = len(maps)
        square.reshape(n, m, n, m)[np.arange(n), :, np.arange(n)] += self.roughness
        for _ in range(2):
            square = (maps @ square.reshape(n, m, n * m)).reshape(n * m, n * m).T
        return np.ascontiguousarray(square)


def refit(
    curves: Curves, moments: Moments, penalty: Binding, noise: float | None, effort: Effort | None
) -> tuple[Curves, int, Report]:
    """The optimum, or with no effort given a few steps towards it; and the rows until the next.

    `noise` is the variance of the mean loss's slope, or None to take it from the residuals.
    """
    size, n, m = curves.coefficients.shape
    gram, cross, variances = moments.implicit_covariances()
    curvature = 1 if noise is None else moments.total / curves.total
    variances, report = curvature * variances, Report(float(variances[0]) / 2, 0.0, 0, True, "apg")
    curves = dataclasses.replace(curves, variance=float(variances[0]))
    if not n:
        return curves.centred(moments), 1, report
    bends = np.diff(np.eye(m), 2, axis=0)
    roughness = SMOOTHING_ROWS * moments.concentration * bends.T @ bends
    blocks = gram.diagonal_blocks(m) + roughness
    whitening = matrix_power(blocks, -0.5)
    roots, maps = blocks @ whitening, math.sqrt(curvature) * whitening
    diagonal = curvature * np.einsum("jab,jba->ja", whitening, roots).ravel()
    cross = curvature * (whitening @ (cross * gram.varies).reshape(n, m, 1)).reshape(-1, 1)
    only = np.zeros(1, np.intp)
    loss: LeastSquares = WideQuadratic(
        [_Whitened(gram, roughness, maps, diagonal)], only, cross, variances
    )
    if n * m <= WIDE:
        loss = loss.restricted(np.arange(n * m), only)
    errors = None if noise is None else np.sqrt([noise / curvature])
    problem = Problem(loss, np.array([1 / moments.concentration]), penalty, errors)
    start = np.einsum("jab,cjb->cja", roots, curves.coefficients).reshape(size, n * m, 1)
    if effort is None:
        tracker = curves.tracker.moved(start).tracked(problem)
    else:
        tracker, report = curves.tracker.moved(start).solved(problem, effort)
    whitened = tracker.weights.reshape(size, n, m)
    coefficients = np.einsum("jab,cjb->cja", whitening, whitened, order="C")
    curves = dataclasses.replace(curves, tracker=tracker, coefficients=coefficients)
    return curves.centred(moments), tracker.wait(problem), report
