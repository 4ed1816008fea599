"""A snapshot of a metric, and the matrices that users read from it."""

import dataclasses
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.arrays import grown

Floats = NDArray[np.float64]
MOST_ENTRIES = 10**8  # of a dense matrix that a property may build


@dataclasses.dataclass(frozen=True)
class Readout:
    """M = floor I + vectors' diag(weights - floor) vectors, on (x - centres) * scales.

    Arrays are ordered by slot, and `slots` holds those of `names`. A coordinate with scale zero
    has been constant, and counts for nothing.
    """

    names: list[Hashable]
    slots: NDArray[np.int32]
    scales: Floats
    centres: Floats
    floor: float
    weights: Floats
    vectors: Floats

    @property
    def _unstored(self) -> int:
        """How many directions have the floor as their eigenvalue."""
        return max(int(np.count_nonzero(self.scales[self.slots])) - len(self.weights), 0)

    def eigenvalues(self) -> Floats:
        values = np.concatenate([self.weights, np.full(self._unstored, self.floor)])
        return grown(np.sort(values)[::-1], len(self.names))

    def matrix(self) -> Floats:
        self._check_size(len(self.names))
        floor = self.floor if self._unstored else 0.0
        vectors, scales = self.vectors[:, self.slots], self.scales[self.slots]
        scaled = vectors.T * (self.weights - floor) @ vectors + floor * np.eye(len(scales))
        return (scaled + scaled.T) / 2 * np.outer(scales, scales)

    def importances(self) -> dict[Hashable, float]:
        diagonal = self.floor + (self.weights - self.floor) @ self.vectors**2
        shares = (np.maximum(diagonal, 0) * (self.scales > 0))[self.slots]
        return dict(zip(self.names, (shares / (shares.sum() or 1)).tolist(), strict=True))

    def components(self, n_components: float | None) -> Floats:
        values, directions = self._leading(n_components)
        return (np.sqrt(values)[:, None] * directions * self.scales)[:, self.slots]

    def aligned(self, n_components: float, anchor: Floats) -> tuple[Floats, Floats]:
        """The leading subspace's basis that is nearest to `anchor`, and the root of M in it."""
        values, directions = self._leading(n_components)
        left, _, right = np.linalg.svd(grown(anchor, *directions.shape) @ directions.T)
        rotation = left @ right  # orthogonal Procrustes
        return rotation @ directions, rotation * np.sqrt(values) @ directions

    def projection(self, n_components: float, anchor: Floats) -> Floats:
        """The embedding as one row a slot, in raw units, and a last row for the offset."""
        linear = (self.aligned(n_components, anchor)[1] * self.scales).T
        table = np.vstack([linear, -self.centres @ linear])
        width = n_components if isinstance(n_components, int) else linear.shape[1]
        return grown(table, len(table), min(width, len(self.names)))

    def _leading(self, n_components: float | None) -> tuple[Floats, Floats]:
        """The leading eigenpairs that are not zero: all, a count, or a share of the trace."""
        spectrum = self.eigenvalues()
        count = int(np.count_nonzero(spectrum))
        if isinstance(n_components, int):
            count = min(count, n_components)
        elif n_components is not None and count:
            energy = np.cumsum(spectrum)
            count = min(count, int(np.searchsorted(energy, n_components * energy[-1])) + 1)
        self._check_size(count)
        n_floor = min(self._unstored, max(count - int(np.sum(self.weights >= self.floor)), 0))
        values = np.concatenate([self.weights, np.full(n_floor, self.floor)])
        order = np.argsort(-values, kind="stable")[:count]
        return values[order], np.vstack([self.vectors, self._complement(n_floor)])[order]

    def _complement(self, count: int) -> Floats:
        """Unit vectors orthogonal to the stored ones, among the coordinates that vary."""
        result = np.zeros((count, len(self.scales)))
        if count:
            varying = np.sort(self.slots[self.scales[self.slots] > 0])
            # Householder's Q is orthogonal even where the padding depends on the vectors.
            padded = np.hstack([self.vectors[:, varying].T, np.eye(len(varying), count)])
            result[:, varying] = np.linalg.qr(padded).Q[:, len(self.weights) :].T
        return result

    def _check_size(self, n_rows: int) -> None:
        if n_rows * len(self.names) > MOST_ENTRIES:
            raise ValueError(
                f"a dense {n_rows} by {len(self.names)} matrix is too large to build: set "
                "n_components to a small count and read components"
            )
