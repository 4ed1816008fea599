from collections.abc import Hashable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.state import State
from streamlearn.penalties import Penalty
from streamlearn.structured._schemes import Scheme
from streamlearn.structured._tagging.vocabulary import Vocabulary

_Names = list[Hashable]
_Array = NDArray[np.float64]

MAX_LABELS: int

@final
class ChainState(State):
    def __init__(
        self,
        by_margin: bool,
        penalty: Penalty,
        rate: float,
        paced: bool,
        budget: int | None,
        max_features: int,
        scheme: Scheme | None,
    ) -> None: ...
    @property
    def features(self) -> Vocabulary: ...
    def check(self, samples: list[tuple[Any, Any, float]]) -> None: ...
    def learn(self, samples: list[tuple[Any, Any, float]], start: int) -> int: ...
    def best(self, x: Any, known: Any, row: int | None = None) -> list[Any] | None: ...
    def top(self, x: Any, n: int, known: Any) -> list[tuple[list[Any], float]]: ...
    def probabilities(
        self, x: Any, known: Any, row: int | None = None
    ) -> list[dict[Any, float]]: ...
    def label_names(self) -> _Names: ...
    def sizes(self) -> tuple[int, int, int]: ...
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
