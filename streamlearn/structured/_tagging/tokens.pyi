from collections.abc import Hashable
from typing import Any, final

from streamlearn.structured._tagging.vocabulary import Vocabulary

@final
class Tokens:
    def __init__(self, vocabulary: Vocabulary) -> None: ...

def flatten(x: Any, row: int) -> tuple[list[int], list[Hashable], list[float]]: ...
