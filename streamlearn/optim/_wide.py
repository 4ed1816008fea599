"""Least squares on so many inputs that their covariance matrix is never written out."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from streamlearn.optim._batch import Array
from streamlearn.optim._descent import Quadratic
from streamlearn.optim._moments import Gram

WIDE = 512  # inputs, beyond which a step on all of them stalls a stream
LARGEST_BLOCK = 2048  # of a matrix, that is written out for a solver's working set

Indices = NDArray[np.intp]


class Matrix(Protocol):
    """A symmetric matrix. See `Gram`."""

    @property
    def diagonal(self) -> Array: ...
    def times(self, vectors: Array) -> Array: ...
    def block(self, inputs: Indices) -> Array: ...


@dataclasses.dataclass(frozen=True)
class Rescaled:
    """The covariances of the inputs times their gains."""

    gram: Gram
    gains: Array

    @property
    def diagonal(self) -> Array:
        return self.gram.diagonal * self.gains**2

    def times(self, vectors: Array) -> Array:
        return self.gains[:, None] * self.gram.times(self.gains[:, None] * vectors)

    def block(self, inputs: Indices) -> Array:
        block = self.gram.block(inputs)
        block *= self.gains[inputs]
        block *= self.gains[inputs, None]
        return block


@dataclasses.dataclass(frozen=True)
class _Part:
    whole: Matrix
    inputs: Indices

    @property
    def diagonal(self) -> Array:
        return self.whole.diagonal[self.inputs]

    def times(self, vectors: Array) -> Array:
        padded = np.zeros((len(self.whole.diagonal), vectors.shape[1]))
        padded[self.inputs] = vectors
        return self.whole.times(padded)[self.inputs]

    def block(self, inputs: Indices) -> Array:
        return self.whole.block(self.inputs[inputs])


@dataclasses.dataclass(frozen=True)
class WideQuadratic:
    """As `Quadratic`."""

    grams: Sequence[Matrix]
    gram_of: Indices
    cross: Array
    variances: Array

    def gradient(self, weights: Array) -> Array:
        gradient = -self.cross
        for i, gram in enumerate(self.grams):
            if (members := weights[:, self.gram_of == i]).any():
                gradient[:, self.gram_of == i] += gram.times(members)
        return gradient

    def __call__(self, weights: Array) -> tuple[float, Array]:
        gradient = self.gradient(weights)
        twice = self.variances.sum() + np.vdot(weights, gradient - self.cross)
        return max(float(twice) / 2, 0), gradient

    def retargeted(self, cross: Array, variances: Array) -> "WideQuadratic":
        return WideQuadratic(self.grams, self.gram_of, cross, variances)

    def restricted(self, rows: Indices, columns: Indices) -> "LeastSquares":
        used, gram_of = np.unique(self.gram_of[columns], return_inverse=True)
        targets = self.cross[np.ix_(rows, columns)], self.variances[columns]
        if len(rows) > LARGEST_BLOCK:
            return WideQuadratic([_Part(self.grams[i], rows) for i in used], gram_of, *targets)
        return Quadratic([self.grams[i].block(rows) for i in used], gram_of, *targets)

    def diagonal(self) -> Array:
        return np.max([gram.diagonal for gram in self.grams], axis=0)


LeastSquares = Quadratic | WideQuadratic
