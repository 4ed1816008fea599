"""An additive model as a group lasso on whitened splines, whose knots follow the stream."""

import collections
import dataclasses
import math
from collections.abc import Hashable, Sequence
from operator import setitem
from typing import Any, Self

import numpy as np

from streamlearn._core import layout
from streamlearn._core.categories import column_of
from streamlearn._core.fields import Fields
from streamlearn.linear_model._curves import knots as _knots
from streamlearn.linear_model._curves.knots import SKETCH_SIZE, matrix_power
from streamlearn.linear_model._solvers import capacity
from streamlearn.linear_model._solvers.quadratic import (
    CONCENTRATION,
    QuadraticSolver,
    Scaling,
    Step,
    reciprocal,
)
from streamlearn.linear_model._solvers.quadratic_steps import MISSING, splines_of
from streamlearn.linear_model._solvers.solver import commit
from streamlearn.optim._batch import Array
from streamlearn.optim._covariances import Summary
from streamlearn.optim._moments import Gram
from streamlearn.optim._problem import Binding
from streamlearn.optim._wide import WIDE, Indices, LeastSquares, WideQuadratic
from streamlearn.penalties import GroupLasso
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout

# Each curve's bends are penalised as if by this many rows, which steadies it where data is thin.
SMOOTHING_ROWS = 3.0
WIDE_MOVES = 12  # features whose knots move at once in a wide model, so that no row waits long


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


class CurveSolver(QuadraticSolver):
    """The inputs are each feature's splines. `sketch` has its quantiles, which place the knots."""

    FIELDS = (
        *QuadraticSolver.FIELDS,
        layout.Array("knots", ("slots", "n_knots")),
        layout.Array("sketch", (SKETCH_SIZE, "slots")),
    )

    BY_SLOT = (*QuadraticSolver.BY_SLOT, "sketch")
    sketch: Array

    @property
    def n_knots(self) -> int:
        return self.n_splines - 2

    def _knots(self) -> Array:
        return np.asarray(self.knots)[: self.width]

    def _known_weights(self) -> Array:
        """Of the rows taken in, those that had each feature."""
        known = self.total - np.asarray(self.feature_sums)[MISSING, : self.width]
        return np.where(known > 1e-12 * self.total, known, 0)

    def after_load(self, fields: Fields) -> int:
        fields.require((np.diff(self._knots()) >= 0).all(), "knots", "are out of order")
        return super().after_load(fields)

    def inputs_of(self, X: Array) -> Array:
        splines = splines_of(X, self._knots())
        if math.isnan(X.sum()):
            means = splines_of(self.sketch[:, : self.width], self._knots()).mean(axis=0)
            splines = np.where(np.isnan(splines), means, splines)
        return splines.reshape(len(X), self.n_inputs)

    def new_binding(self) -> Binding:
        grouping, m = self.settings.penalty, self.n_splines
        assert isinstance(grouping, GroupLasso)
        names = [self.features.name(j) for j in range(self.width)]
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
        penalty = GroupLasso(grouping.alpha, members, weights)
        return Binding(penalty, Layout(range(self.n_inputs), [0]))

    def scaling(self, summary: Summary, sizes: Array) -> Scaling:
        n, m, gram, size = self.width, self.n_splines, summary.grams[0], float(sizes[0])
        bends = np.diff(np.eye(m), 2, axis=0)
        roughness = SMOOTHING_ROWS * self.targets[0, CONCENTRATION] * bends.T @ bends
        blocks = gram.diagonal_blocks(m) + roughness
        whitening = matrix_power(blocks, -0.5)
        roots = blocks @ whitening
        diagonal = size * (whitening * roots.swapaxes(1, 2)).sum(axis=2).ravel()
        cross = size * (whitening @ summary.cross.reshape(n, m, 1)).reshape(n * m, 1)
        grams = [_Whitened(gram, roughness, math.sqrt(size) * whitening, diagonal)]
        loss: LeastSquares = WideQuadratic(
            grams, summary.cohort_of, cross, size * summary.variances
        )
        if n * m <= WIDE:
            loss = loss.restricted(np.arange(n * m), np.zeros(1, np.intp))

        def mapped(maps: Array, weights: Array, *shape: int) -> Array:
            lead = weights.shape[:-2]
            return (maps @ weights.reshape(*lead, n, m, 1)).reshape(*lead, *shape)

        spreads = gram.diagonal.reshape(n, m)
        spreads = (spreads + spreads.mean(axis=1, keepdims=True) / 10).ravel()
        return Scaling(
            loss,
            lambda raw: mapped(roots, raw, n * m, 1),
            lambda scaled: mapped(whitening, scaled, 1, n * m),
            summary.mean_x[0],
            reciprocal(np.sqrt(spreads * (spreads > 1e-20))),
        )

    # Knots

    def following_features(self) -> list[Step]:
        """While all the rows are held, the knots are those that suit them. Then they move less."""
        held, old = self.held, self.sketch[:, : self.width]
        is_young = self.n_rows <= capacity.MOST_FIRST and not self.settled.has_matrices
        first = 0 if is_young else held.count - held.n_fresh
        X = np.asarray(held.X)[first : held.count, : self.width]
        ages = np.minimum(np.arange(len(X))[::-1], held.n_fresh)
        weights = np.asarray(held.weights)[first : held.count] * self.forgetting**ages
        past = self._known_weights() * (0 if is_young else self.forgetting**held.n_fresh)
        sketch = _knots.sketched(old, past, X, ~np.isnan(X) * weights[:, None])
        wanted = _knots.suggested(sketch, self.n_knots)
        if is_young:
            moving = np.flatnonzero((wanted != self._knots()).any(axis=1))
        else:
            at_rest = (sketch[[0, -1]] == old[[0, -1]]).all(axis=0)
            moving = _knots.stale(self._knots(), wanted, at_rest)
            moving = moving[:WIDE_MOVES] if self.n_inputs > WIDE else moving
        return [*self._moving(moving, wanted[moving], sketch), (setitem, old, ..., sketch)]

    def _moving(self, features: Indices, knots: Array, sketch: Array) -> list[Step]:
        """Steps to nearly the same curves and settled rows, on new knots for these features."""
        if not len(features):
            return []
        m, sketch, old = self.n_splines, sketch[:, features], self._knots()[features]
        inputs = features[:, None] * m + np.arange(m)
        steps: list[Step] = []
        back = _knots.conversion(sketch, knots, old)[0]
        centres = np.array(self.centres)
        centres[inputs] = splines_of(sketch, knots).mean(axis=0)
        if self.settled.has_matrices:
            maps, offsets = _knots.conversion(sketch, old, knots)
            centres[inputs] = (np.asarray(self.centres)[inputs][:, None] @ maps)[:, 0] + offsets
            steps.append((self.settled.transform, features, maps, offsets))
        for weights in np.asarray(self.weights), np.asarray(self.drift.weights):
            moved = weights.copy()
            moved[:, 0, inputs] = (back @ weights[:, 0, inputs, None])[..., 0]
            steps.append((setitem, weights, ..., moved))
        every = self._knots().copy()
        every[features] = knots
        return [
            *steps,
            (setitem, np.asarray(self.centres), ..., centres),
            (setitem, self._knots(), ..., every),
            (self.set_origin,),
        ]

    def share_knots(self, copies: Sequence[Self]) -> None:
        """Move this solver and its copies to the knots that suit them all."""
        n = self.width
        values = np.vstack([copy.sketch[:, :n] for copy in copies])
        weights = np.array([copy._known_weights() for copy in copies]).repeat(SKETCH_SIZE, axis=0)
        sketch = _knots.sketched(self.sketch[:, :n], np.zeros(n), values, weights / SKETCH_SIZE)
        knots = _knots.suggested(sketch, self.n_knots)
        for solver in self, *copies:
            commit(*solver._moving(np.arange(n), knots, solver.sketch[:, :n]))
        self.sketch[:, :n] = sketch

    # Reading

    def component(self, slot: int, values: Array) -> Array:
        """A feature's curve at these values. It is zero at NaN."""
        inputs = slice(slot * self.n_splines, (slot + 1) * self.n_splines)
        splines = splines_of(values[:, None], self._knots()[slot : slot + 1])[:, 0]
        heights = (splines - self.fills()[inputs]) @ self.line()[0][:, inputs].sum(axis=0)
        return np.where(np.isnan(values), 0, heights)

    def ends(self) -> dict[Hashable, Any]:
        """The range of each curve that is not flat, by feature."""
        active = np.abs(self.line()[0]).sum(axis=0).reshape(self.width, self.n_splines).sum(axis=1)
        slots = zip(self.features.names(), self.features.slots(), strict=True)
        return {name: self._knots()[j, [0, -1]] for name, j in slots if active[j]}
