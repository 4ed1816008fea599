from typing import Any, Self, final

from numpy.typing import NDArray

from streamlearn._core.rows import RowBlock
from streamlearn.topics._coders.coder import Coder
from streamlearn.topics._documents.document import Document
from streamlearn.topics._tables.dictionary import Dictionary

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
