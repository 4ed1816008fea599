from typing import final

from streamlearn._core.index import NameIndex

@final
class Eviction: ...

@final
class Vocabulary(NameIndex): ...
