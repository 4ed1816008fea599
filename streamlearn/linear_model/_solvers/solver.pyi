from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn._core.part import Part
from streamlearn._core.standardizer import Standardizer
from streamlearn.linear_model._solvers.settings import Settings
from streamlearn.optim._ftrl import FTRL

_View = Any  # a typed memoryview

def commit(*steps: tuple[Any, ...]) -> None: ...

@disjoint_base
class Solver(Part):
    n_outputs: int
    n_columns: int
    positive: int
    binary: bool
    loss: Any
    n_rows: int
    rows_seen: float
    weight_seen: float
    def __init__(self, settings: Settings, features: NameIndex, outputs: Any) -> None: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def features(self) -> NameIndex: ...
    @property
    def outputs(self) -> NameIndex: ...
    @property
    def forgetting(self) -> float: ...
    @property
    def regression(self) -> bool: ...
    @property
    def exclusive(self) -> bool: ...
    @property
    def is_sorted(self) -> bool: ...
    def forget_room(self) -> None: ...

@disjoint_base
class GradientSteps(Solver):
    table: FTRL
    intercepts: FTRL
    standardizer: Standardizer
    is_automatic: bool
    is_adaptive: bool
    learns_rate: bool
    weighs_as_words: bool
    pace: float
    curvature: float
    level: float
    imbalance: float
    rate: float
    rate_multiplier: float
    rare_feature_penalty: float
    tuning_squares: float
    length: float
    noise: float
    gain: float
    targets: _View
    def refresh(self) -> None: ...
    def widen(self, n_outputs: int, n_columns: int) -> None: ...
    def learn_entries(self, slots: Any, values: Any, y: Any, weight: float) -> None: ...
    def baselines(self) -> NDArray[np.float64]: ...
    def factors(self) -> NDArray[np.float64]: ...
    def gauge(self) -> tuple[float, float]: ...
    def set_pace(self) -> None: ...

@final
class RowStore(Part):
    count: int
    n_entries: int
    ends: _View
    slots: _View
    values: _View
    classes: _View
    weights: _View
    def __init__(self) -> None: ...
    def make_room(self, n_entries: int) -> None: ...
    def part(self, start: int, stop: int, step: int) -> RowStore: ...
    def check(self, fields: Fields, width: int, n_classes: int) -> None: ...

@disjoint_base
class WaitingRows(Part):
    n_names: int
    n_waiting: int
    count: int
    next_count: int
    X: _View
    weights: _View
    @property
    def is_full(self) -> bool: ...
