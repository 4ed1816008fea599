from typing import final

from streamlearn._core.index import NameIndex

@final
class Tokens:
    def __init__(self, index: NameIndex) -> None: ...
