from typing import Any, final

from streamlearn._core.index import NameIndex

KINDS: tuple[str, ...]

@final
class Journal:
    def __init__(self, features: NameIndex, n_topics: int) -> None: ...

def exported(events: list[Any], n_documents: int) -> dict[str, Any]: ...
def events_of(export: dict[str, Any], n_topics: int) -> list[Any]: ...
