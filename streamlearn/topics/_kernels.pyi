from collections.abc import Hashable
from typing import Any, final

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn._core.batch import Batch
from streamlearn._core.part import Part
from streamlearn._core.state import RowState

_Array = NDArray[Any]
_Names = list[Hashable]

def decay(start: int, stop: int, horizon: float) -> float: ...
def balance(table: _Array, row_sums: _Array, column_sums: _Array) -> None: ...

@disjoint_base
class Dictionary(Part):
    def __init__(self, n_topics: int, horizon: float, use_idf: bool, random: int) -> None: ...

@final
class AdditiveDictionary(Dictionary):
    def __init__(
        self, n_topics: int, horizon: float, use_idf: bool, random: int, penalty: float
    ) -> None: ...
    def settle(self, n_words: int, max_sweeps: int) -> tuple[_Array, _Array]: ...

@disjoint_base
class Coder:
    def __init__(self, n_iterations: int, alpha: float) -> None: ...

@final
class SparseCoder(Coder):
    def __init__(
        self,
        n_iterations: int,
        document_penalty: float,
        word_penalty: float,
        coupling: float,
        max_active: int,
    ) -> None: ...

@disjoint_base
class Head(Part):
    def __init__(
        self, n_topics: int, aggressiveness: float, supervision: float, horizon: float
    ) -> None: ...

@final
class ClassHead(Head): ...

@final
class TargetHead(Head):
    def __init__(
        self,
        n_topics: int,
        aggressiveness: float,
        supervision: float,
        horizon: float,
        epsilon: float,
        full: bool,
    ) -> None: ...

@disjoint_base
class CorpusState(RowState):
    def names(self) -> tuple[_Names, _Names]: ...
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None: ...
    def learn_many(self, batch: Batch, labels: list[Any] | None, weights: Any = None) -> None: ...

@final
class ClassCounts(CorpusState):
    def __init__(self, max_words: int, saturation: float, penalty: float) -> None: ...
    def set_penalty(self, penalty: float) -> None: ...
    def predict_one(self, x: Any) -> tuple[list[float], _Names]: ...
    def predict_many(self, batch: Batch) -> tuple[_Array, _Names]: ...
    def sizes(self) -> tuple[int, int, int]: ...
    def fitted(self) -> tuple[_Names, _Names, _Array, _Array]: ...

@final
class TopicState(CorpusState):
    def __init__(
        self,
        max_words: int,
        saturation: float,
        dictionary: Dictionary,
        coder: Coder,
        head: Head | None = None,
        numeric: bool = False,
        seed_words: dict[int, _Names] | None = None,
    ) -> None: ...
    def transform_one(self, x: Any, facet: Hashable = None) -> dict[int, float]: ...
    def transform_many(
        self, batch: Batch, n_threads: int = 1, facets: list[Any] | None = None
    ) -> _Array: ...
    def predict_one(self, x: Any) -> tuple[list[float], _Names]: ...
    def predict_many(self, batch: Batch) -> tuple[_Array, _Names]: ...
    def explain(self, x: Any, exact: bool = False) -> dict[str, Any] | None: ...
    def topic_table(self) -> tuple[_Names, _Array]: ...
    def events(self) -> list[Any]: ...
    def sizes(self) -> tuple[int, int, int]: ...
    def effects_by_word(self) -> dict[Hashable, float]: ...
    def topic_sizes(self) -> _Array: ...
