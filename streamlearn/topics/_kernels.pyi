from collections.abc import Hashable
from typing import Any, Self, final

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn._core.batch import Batch
from streamlearn._core.index import NameIndex
from streamlearn._core.rows import RowBlock
from streamlearn._core.state import RowState

@disjoint_base
class Document:
    def __init__(self, n_topics: int, saturation: float) -> None: ...

@disjoint_base
class CorpusState(RowState):
    def __init__(self, max_words: int, document: Document, numeric: bool = False) -> None: ...
    def names(self) -> tuple[list[Hashable], list[Hashable]]: ...
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None: ...
    def learn_many(self, batch: Batch, labels: list[Any] | None, weights: Any = None) -> None: ...

def decay(start: int, stop: int, horizon: float) -> float: ...

@disjoint_base
class Dictionary:
    def __init__(self, n_topics: int, horizon: float, use_idf: bool, random: int) -> None: ...

@final
class AdditiveDictionary(Dictionary):
    def __init__(
        self, n_topics: int, horizon: float, use_idf: bool, random: int, penalty: float
    ) -> None: ...
    def settle(
        self, exported: dict[str, Any], max_sweeps: int
    ) -> tuple[dict[str, Any], NDArray[Any], NDArray[Any]]: ...

def balance(table: NDArray[Any], row_sums: NDArray[Any], column_sums: NDArray[Any]) -> None: ...

@final
class ClassCounts(CorpusState):
    def __init__(self, max_words: int, saturation: float, penalty: float) -> None: ...
    def set_penalty(self, penalty: float) -> None: ...
    def predict_one(self, x: Any) -> tuple[list[float], list[Hashable]]: ...
    def predict_many(self, batch: Batch) -> tuple[NDArray[Any], list[Hashable]]: ...
    def sizes(self) -> tuple[int, int, int]: ...
    def fitted(self) -> tuple[list[Hashable], list[Hashable], NDArray[Any], NDArray[Any]]: ...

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

@final
class Reader:
    def __init__(self, dictionary: Dictionary, document: Document, coder: Coder) -> None: ...
    def fill(
        self, rows: RowBlock, facets: NDArray[Any], first: int, step: int, out: NDArray[Any]
    ) -> None: ...

@final
class Readers:
    def __init__(self, first: Reader, n_threads: int) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...
    def shares(self, rows: RowBlock, facets: NDArray[Any]) -> NDArray[Any]: ...

@disjoint_base
class Head:
    def __init__(
        self, n_topics: int, aggressiveness: float, supervision: float, horizon: float
    ) -> None: ...

@final
class ClassHead(Head): ...

def likely_owners(weights: NDArray[Any]) -> NDArray[Any]: ...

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

@final
class TopWords:
    def __init__(self, dictionary: Dictionary) -> None: ...

@final
class SeedWords:
    def __init__(self, dictionary: Dictionary, seed_words: dict[int, list[Hashable]]) -> None: ...

KINDS: tuple[str, ...]

@final
class EventLog:
    def __init__(self, features: NameIndex, n_topics: int) -> None: ...

def exported(events: list[Any], n_documents: int) -> dict[str, Any]: ...
def events_of(export: dict[str, Any], n_topics: int) -> list[Any]: ...

@final
class Roster:
    def __init__(
        self,
        features: NameIndex,
        dictionary: Dictionary,
        head: Head | None,
        seed_words: dict[int, list[Hashable]],
    ) -> None: ...

@final
class Trials:
    def __init__(self, roster: Roster) -> None: ...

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
        seed_words: dict[int, list[Hashable]] | None = None,
    ) -> None: ...
    def transform_one(self, x: Any, facet: Hashable = None) -> dict[int, float]: ...
    def transform_many(
        self, batch: Batch, n_threads: int = 1, facets: list[Any] | None = None
    ) -> NDArray[Any]: ...
    def predict_one(self, x: Any) -> tuple[list[float], list[Hashable]]: ...
    def predict_many(self, batch: Batch) -> tuple[NDArray[Any], list[Hashable]]: ...
    def explain(self, x: Any, exact: bool = False) -> dict[str, Any] | None: ...
    def topic_table(self) -> tuple[list[Hashable], NDArray[Any]]: ...
    def events(self) -> list[Any]: ...
    def sizes(self) -> tuple[int, int, int]: ...
    def topic_sizes(self) -> NDArray[Any]: ...
