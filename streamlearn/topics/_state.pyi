from collections.abc import Hashable
from typing import Any, final

from numpy.typing import NDArray

from streamlearn._core.batch import Batch
from streamlearn.topics._coders.coder import Coder
from streamlearn.topics._documents.corpus import CorpusState
from streamlearn.topics._heads.head import Head
from streamlearn.topics._tables.dictionary import Dictionary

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
