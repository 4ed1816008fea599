from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn._core.part import Part
from streamlearn.linear_model._solvers.solver import Solver

_Array = NDArray[np.float64]
_View = Any  # a typed memoryview

MISSING: int
MEAN: int
VARIANCE: int
NONZEROS: int
MEMORIES: tuple[float, ...]

@final
class HeldRows(Part):
    count: int
    n_fresh: int
    X: _View
    Y: _View
    offsets: _View
    points: _View
    weights: _View
    numbers: _View
    def __init__(self) -> None: ...
    def remove(self, leaving: NDArray[np.intp]) -> None: ...

@final
class Selector(Part):
    chosen: int
    losses: _View
    spreads: _View
    def __init__(self, size: int) -> None: ...
    @property
    def size(self) -> int: ...
    def winner(self, close_errors: float, far_errors: float) -> int: ...

@final
class Drift(Part):
    is_on: bool
    keeps_signs: bool
    memories: Selector
    weights: _View
    intercepts: _View
    paces: _View
    def __init__(
        self, *, is_on: bool, has_slopes: bool, keeps_signs: bool, of_means: bool
    ) -> None: ...
    def follow(
        self,
        solver: QuadraticSteps,
        weights: _Array,
        intercepts: _Array,
        used: _Array,
        centres: _Array,
        gains: _Array,
        curvatures: _Array,
    ) -> None: ...

@disjoint_base
class QuadraticSteps(Solver):
    held: HeldRows
    strengths: Selector
    drift: Drift
    n_splines: int
    n_targets: int
    n_features: int
    checks_each_row: bool
    promises_optimum: bool
    until_fit: int
    until_settling: int
    typical_loss: float
    n_entries: float
    total: float
    weights: _View
    intercepts: _View
    knots: _View
    targets: _View
    feature_sums: _View
    centres: _View
    gains: _View
    masses: _View
    noise: _View
    loss_shares: _View
    leaders: _View
    forgotten: _View
    @property
    def n_inputs(self) -> int: ...
    def feature_moments(self) -> tuple[_Array, _Array]: ...
    def take_in_fresh_rows(self, settled_means: _View) -> None: ...
    def forget_feature(self, slot: int) -> None: ...
    def set_origin(self) -> None: ...

def splines_of(X: _Array, knots: _Array) -> _Array: ...
