from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn._core.part import Part

_Array = NDArray[np.float64]
_Indices = NDArray[np.intp]
_View = Any  # a typed memoryview

@disjoint_base
class Covariances(Part):
    n_inputs: int
    n_columns: int
    n_cohorts: int
    has_matrices: bool
    cohort_of: _View
    totals: _View
    mean_x: _View
    mean_y: _View
    cross: _View
    variances: _View
    square: _View
    def __init__(
        self, n_inputs: int = 0, cohort_of: Sequence[int] = (), has_matrices: bool = False
    ) -> None: ...
    def widen(self, n_inputs: int) -> None: ...
    def make_matrices(self) -> None: ...
    def copy(self) -> Covariances: ...
    def add_rows(self, X: _Array, Y: _Array, weights: _Array, chosen: _Indices) -> None: ...
    def fade(self, kept: float) -> None: ...
    def flatten(self, first: int, size: int) -> None: ...
    def transform(self, runs: _Indices, maps: _Array, offsets: _Array) -> None: ...
    def matrices(self) -> _Array: ...

@disjoint_base
class Gram:
    def __init__(
        self, triangle: _Array | None, kept: float, rows: _Array, factors: _Array
    ) -> None: ...
    @property
    def diagonal(self) -> _Array: ...
    def times(self, vectors: _Array) -> _Array: ...
    def diagonal_blocks(self, size: int) -> _Array: ...
    def block(self, inputs: _Indices) -> _Array: ...
