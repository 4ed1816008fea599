from collections.abc import Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.part import Part
from streamlearn._core.state import State
from streamlearn.inference._tree import SpanningTree

@final
class Parts: ...

@final
class HashedWeights(Part):
    def __init__(self, n_models: int, rate: float, max_features: int) -> None: ...

@final
class Labeller:
    def __init__(self, parts: Parts, weights: HashedWeights) -> None: ...

@final
class SecondOrder:
    def __init__(self, parts: Parts, weights: HashedWeights, tree: SpanningTree) -> None: ...

_Pairs = tuple[tuple[str, str], ...]
_Labels = tuple[str | int | None, ...]

MAX_LABELS: int

@final
class ParserState(State):
    def __init__(self, order: int, rate: float, max_features: int) -> None: ...
    def check_labels(self, labels: Iterable[str | int | None]) -> None: ...
    def learn(
        self, pairs: _Pairs, truth: NDArray[np.int32], labels: _Labels, weight: float
    ) -> None: ...
    def parse(self, pairs: _Pairs, labelled: bool) -> list[Any] | None: ...
    def label_names(self) -> list[str | int]: ...
    def sizes(self) -> tuple[int, int, int]: ...
    def score(self, pairs: _Pairs, heads: NDArray[np.int32], labels: _Labels) -> float: ...
    def merge(self, others: list[ParserState]) -> None: ...
