"""Which directions `n_components` keeps, and the linear map onto them.

In the learned space, where the distance is Euclidean, it keeps the subspace that maximises

    trace((W + wI)^-1 B),

where B and W are the mean of uu' over dissimilar and over similar pairs, and w is W's mean
eigenvalue. That is Fisher's criterion, shrunk towards the learned metric as regularised
discriminant analysis shrinks it towards the identity (Friedman, 1989). Rows are then projected
orthogonally, so a cut never lengthens a distance, and one that keeps everything changes none.
"""

import dataclasses
import functools

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.metric_learning._distance.readout import Floats, Readout

SPARE = 8  # directions followed beyond those that are kept, any of which may overtake
SOLVED_WHOLE = 64  # coordinates; with more, the subspace is improved a step at a time


@dataclasses.dataclass(frozen=True)
class Cut:
    """The largest eigenvalues' directions, for a metric that has no scatter to go by.

    `anchor` is a recent basis of the kept subspace. Outputs are turned to match it, so that they
    neither flip nor swap as the metric learns.
    """

    metric: Readout
    n_components: float
    anchor: Floats

    @functools.cached_property
    def _kept(self) -> tuple[Floats, Floats]:
        """Orthonormal directions, best first, and the map from scaled rows onto them."""
        values, directions = self.metric.leading(self.n_components)
        return directions, np.sqrt(values)[:, None] * directions

    @functools.cached_property
    def _rotation(self) -> Floats:
        directions = self._kept[0]
        left, _, right = np.linalg.svd(grown(self.anchor, *directions.shape) @ directions.T)
        return np.asarray(left @ right)  # orthogonal Procrustes

    def renewed(self) -> tuple[Floats, Floats]:
        """The anchor, and the subspace to start from, for the cuts to come."""
        return self._rotation @ self._kept[0], np.zeros((0, 0))

    def components(self) -> Floats:
        return self.metric.in_raw_units(self._kept[1])[:, self.metric.slots]

    def table(self) -> Floats:
        """The embedding as one row a slot, in raw units, and a last row for the offset."""
        linear = self.metric.in_raw_units(self._rotation @ self._kept[1]).T
        table = np.vstack([linear, -self.metric.centres @ linear])
        width = self.n_components if isinstance(self.n_components, int) else linear.shape[1]
        if not self.metric.names:  # zeros, since a next step cannot take a frame with no columns
            return np.zeros((len(table), max(width, 1)))
        return grown(table, len(table), min(width, len(self.metric.names)))


@dataclasses.dataclass(frozen=True)
class SeparatingCut(Cut):
    """`scatter` holds B and W on standardised rows, and `start` the last subspace found."""

    scatter: Floats
    start: Floats

    @functools.cached_property
    def _count(self) -> int:
        if isinstance(self.n_components, int):
            return min(self.n_components, self.metric.rank())
        return len(self.metric.leading(self.n_components)[0])

    @functools.cached_property
    def _kept(self) -> tuple[Floats, Floats]:
        directions = np.ascontiguousarray(np.linalg.qr(self._followed[: self._count].T).Q.T)
        return directions, self._root(directions)

    def renewed(self) -> tuple[Floats, Floats]:
        return super().renewed()[0], self._followed

    def _root(self, directions: Floats) -> Floats:
        """What a standardised row is multiplied by, to give its coordinates along these."""
        return self.metric.times_root(directions) * self.metric.relevance

    @functools.cached_property
    def _ridge(self) -> float:
        """The mean eigenvalue of W in the learned space."""
        within = self.scatter[1]
        return max(self.metric.trace_with(within) / max(self.metric.rank(), 1), 1e-300)

    @functools.cached_property
    def _followed(self) -> Floats:
        """The leading solutions of B v = ratio (W + wI) v, as rows of length 1."""
        varying, size = self.metric.varying, self._count + SPARE
        if not self._count:
            return np.zeros((0, len(self.metric.factors)))
        if len(varying) <= max(SOLVED_WHOLE, 3 * size):
            return self._best_within(np.eye(len(self.metric.factors))[varying], size)[0]
        found, residuals = self._best_within(self._span(self._first_guess(size)), size)
        return self._best_within(self._span(np.vstack([found, residuals])), size)[0]

    def _first_guess(self, size: int) -> Floats:
        """The last subspace, and the features that separate best alone: a few, or what it lacks."""
        varying, start = self.metric.varying, self.start[:size]
        between, within = np.diagonal(self.scatter, axis1=1, axis2=2)[:, varying]
        best = np.argsort(within / between, kind="stable")[: size + SPARE - len(start)]
        guess = grown(start, size + SPARE, len(self.metric.factors))
        guess[np.arange(len(start), len(guess)), varying[best]] = 1
        return guess

    def _span(self, rows: Floats) -> Floats:
        varying = self.metric.varying
        basis = np.zeros_like(rows)
        basis[:, varying] = np.linalg.qr(rows[:, varying].T).Q.T
        return basis

    def _best_within(self, basis: Floats, size: int) -> tuple[Floats, Floats]:
        """A Rayleigh-Ritz step on orthonormal rows: its best solutions, and their residuals."""
        maps = self._root(basis) / np.sqrt(self._ridge)
        between, within = maps @ self.scatter
        spreads, axes = np.linalg.eigh(within @ maps.T)
        whitening = axes / np.sqrt(spreads.clip(0) + 1)
        ratios, mixes = np.linalg.eigh(whitening.T @ (between @ maps.T) @ whitening)
        ratios, mixes = ratios[::-1][:size, None], (whitening @ mixes[:, ::-1][:, :size]).T
        mixes /= np.linalg.norm(mixes, axis=1, keepdims=True)
        found = mixes @ basis
        gaps = (mixes @ between - ratios * (mixes @ within)) * self.metric.relevance
        return found, self.metric.times_root(gaps) / np.sqrt(self._ridge) - ratios * found
