"""A snapshot of a metric, and the matrices that users read from it."""

import dataclasses
import functools
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.arrays import grown
from streamlearn._core.categories import by_column

Floats = NDArray[np.float64]
MOST_ENTRIES = 10**8  # of a dense matrix that a property may build
EXACT_UP_TO = 256  # features; past that, leading directions come from a subspace


@dataclasses.dataclass(frozen=True)
class Readout:
    """M = floor I + vectors' diag(weights - floor) vectors, on (x - centres) * factors.

    A factor standardises a feature and multiplies it by its relevance. Spectra and importances
    are those of the metric on standardised features, which is M with the relevance on both sides.
    Arrays are ordered by slot, and `slots` holds those of `names`. A coordinate with factor zero
    has been constant, and counts for nothing.
    """

    names: list[Hashable]
    slots: NDArray[np.int32]
    factors: Floats
    relevance: Floats
    centres: Floats
    floor: float
    weights: Floats
    vectors: Floats

    @functools.cached_property
    def varying(self) -> NDArray[np.int32]:
        return np.sort(self.slots[self.factors[self.slots] > 0])

    @property
    def _unstored(self) -> int:
        """How many directions have the floor as their eigenvalue."""
        return max(len(self.varying) - len(self.weights), 0)

    @property
    def _floor(self) -> float:
        return self.floor if self._unstored else 0.0

    def _form(self, rows: Floats) -> Floats:
        """rows M rows'"""
        floor, inside = self._floor, rows @ self.vectors.T
        form = inside * (self.weights - floor) @ inside.T + floor * (rows @ rows.T)
        return (form + form.T) / 2

    def _dense(self, diagonal: Floats, slots: NDArray[np.int32]) -> Floats:
        """M with a diagonal on both sides, for these slots."""
        if len(slots) ** 2 > MOST_ENTRIES:
            raise ValueError(
                f"a dense matrix for {len(slots)} features is too large to build: set "
                "n_components to a count and read components, or read feature_importances"
            )
        floor, vectors = self._floor, self.vectors[:, slots]
        dense = vectors.T * (self.weights - floor) @ vectors + floor * np.eye(len(slots))
        return (dense + dense.T) / 2 * np.outer(diagonal[slots], diagonal[slots])

    def matrix(self) -> Floats:
        return self._dense(self.factors, self.slots)

    def rank(self) -> int:
        stored = int(np.count_nonzero(self.weights))
        return min(stored + (self._unstored if self.floor else 0), len(self.varying))

    def eigenvalues(self) -> Floats:
        if (self.relevance == 1).all():
            values = np.concatenate([self.weights, np.full(self._unstored, self.floor)])
        else:
            values = np.linalg.eigvalsh(self._dense(self.relevance, self.varying)).clip(0)
        return grown(np.sort(values)[::-1][: self.rank()], len(self.names))

    def _diagonal(self) -> Floats:
        diagonal = self.floor + (self.weights - self.floor) @ self.vectors**2
        return diagonal.clip(0) * self.relevance**2 * (self.factors > 0)

    def importances(self) -> dict[Hashable, float]:
        columns = by_column(self.names, self._diagonal()[self.slots], self.centres[self.slots])
        total = sum(columns.values()) or 1
        return {column: value / total for column, value in columns.items()}

    def components(self) -> Floats:
        values, directions = self.leading(None)
        return self.in_raw_units(np.sqrt(values)[:, None] * directions)[:, self.slots]

    def times_root(self, rows: Floats) -> Floats:
        """rows M^(1/2), with the symmetric root."""
        root = self._floor**0.5
        return rows @ self.vectors.T * (np.sqrt(self.weights) - root) @ self.vectors + root * rows

    def trace_with(self, matrix: Floats) -> float:
        """The trace of the metric on standardised features times a matrix."""
        vectors = self.vectors * self.relevance
        stored = (self.weights - self._floor) @ (vectors @ matrix * vectors).sum(axis=1)
        return float(
            stored + self._floor * self.relevance**2 @ (np.diag(matrix) * (self.factors > 0))
        )

    def in_raw_units(self, rows: Floats) -> Floats:
        return rows * (self.factors / self.relevance)

    def leading(self, n_components: float | None) -> tuple[Floats, Floats]:
        """The leading eigenpairs that are not zero: all, a count, or a share of the trace."""
        count = min(self.rank(), n_components) if isinstance(n_components, int) else self.rank()
        if isinstance(n_components, int) and len(self.varying) > EXACT_UP_TO:
            basis = self._subspace(count)
            values, rotation = np.linalg.eigh(self._form(basis * self.relevance))
            directions = rotation.T @ basis
        else:
            values, rotation = np.linalg.eigh(self._dense(self.relevance, self.varying))
            directions = np.zeros((len(values), len(self.factors)))
            directions[:, self.varying] = rotation.T
        values, directions = values[::-1][:count].clip(0), directions[::-1][:count]
        if isinstance(n_components, float) and count:
            energy = np.cumsum(values)
            count = int(np.searchsorted(energy, n_components * energy[-1])) + 1
        return values[:count], directions[:count]

    def _subspace(self, count: int) -> Floats:
        """Orthonormal rows for a Rayleigh-Ritz step, which is exact where all relevance is 1.

        They span the stored directions and the `count` weightiest features.
        """
        weightiest = np.argsort(-self._diagonal()[self.varying], kind="stable")[:count]
        axes = np.zeros((len(self.varying), count))
        axes[weightiest, np.arange(count)] = 1
        stored = (self.vectors * self.relevance)[:, self.varying].T
        span = np.linalg.qr(np.hstack([stored, axes])).Q
        basis = np.zeros((span.shape[1], len(self.factors)))
        basis[:, self.varying] = span.T
        return basis
