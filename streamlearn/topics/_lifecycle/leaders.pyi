from typing import final

from streamlearn.topics._tables.dictionary import Dictionary

@final
class Leaders:
    def __init__(self, dictionary: Dictionary) -> None: ...
