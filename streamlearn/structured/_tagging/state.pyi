from collections.abc import Hashable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.state import RowState
from streamlearn.penalties import Penalty

_Names = list[Hashable]
_Array = NDArray[np.float64]

MAX_LABELS: int

@final
class ChainState(RowState):
    def __init__(
        self, by_margin: bool, penalty: Penalty, rate: float, budget: int | None, max_features: int
    ) -> None: ...
    def check(self, samples: list[tuple[Any, Any]]) -> None: ...
    def learn(self, samples: list[tuple[Any, Any]], start: int) -> int: ...
    def best(self, x: Any, known: Any, row: int | None = None) -> list[Any] | None: ...
    def top(self, x: Any, n: int, known: Any) -> list[tuple[list[Any], float]]: ...
    def probabilities(
        self, x: Any, known: Any, row: int | None = None
    ) -> list[dict[Any, float]]: ...
    def label_names(self) -> _Names: ...
    def link_weights(self) -> tuple[_Names, _Array]: ...
    def feature_weights(self) -> tuple[_Names, _Names, _Array]: ...
    def assign(
        self,
        features: _Names,
        labels: _Names,
        weights: _Array,
        links: _Array,
        slopes: _Array,
        n_samples: float,
    ) -> None: ...
    def merge(self, others: list[ChainState]) -> None: ...
