from collections.abc import Hashable
from typing import final

from streamlearn.topics._tables.dictionary import Dictionary

@final
class Anchors:
    def __init__(self, dictionary: Dictionary, seed_words: dict[int, list[Hashable]]) -> None: ...
