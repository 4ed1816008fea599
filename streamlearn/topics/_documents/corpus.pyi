from collections.abc import Hashable
from typing import Any

from typing_extensions import disjoint_base

from streamlearn._core.batch import Batch
from streamlearn._core.state import RowState
from streamlearn.topics._documents.document import Document

@disjoint_base
class CorpusState(RowState):
    def __init__(self, max_words: int, document: Document, numeric: bool = False) -> None: ...
    def names(self) -> tuple[list[Hashable], list[Hashable]]: ...
    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None: ...
    def learn_many(self, batch: Batch, labels: list[Any] | None, weights: Any = None) -> None: ...
