from collections.abc import Hashable
from typing import final

from streamlearn._core.index import NameIndex
from streamlearn.topics._heads.head import Head
from streamlearn.topics._tables.dictionary import Dictionary

@final
class Roster:
    def __init__(
        self,
        features: NameIndex,
        dictionary: Dictionary,
        head: Head | None,
        seed_words: dict[int, list[Hashable]],
    ) -> None: ...
