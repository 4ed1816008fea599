from collections.abc import Hashable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.index import NameIndex
from streamlearn._core.state import State
from streamlearn.penalties import Penalty
from streamlearn.penalties._term import Term
from streamlearn.structured._schemes import Scheme

@final
class Vocabulary(NameIndex): ...

def flatten(x: Any, row: int) -> tuple[list[int], list[Hashable], list[float]]: ...
def summed_log_loss(
    scores: NDArray[np.float64],
    links: NDArray[np.float64],
    slopes: NDArray[np.float64],
    starts: NDArray[np.intp],
    truth: NDArray[np.int32],
    weights: NDArray[np.float64],
) -> float: ...

@final
class LaplaceTerm(Term):
    def __init__(self, lam: float) -> None: ...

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
        normalizes: bool,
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
    def centres(self) -> dict[Hashable, float]: ...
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
