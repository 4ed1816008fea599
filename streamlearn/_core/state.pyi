from typing import Any

from typing_extensions import disjoint_base

from streamlearn._core.index import NameIndex

@disjoint_base
class State:
    def export(self) -> dict[str, Any]: ...
    def restore(self, exported: dict[str, Any], version: int = ...) -> None: ...

@disjoint_base
class RowState(State):
    def __init__(self, max_features: int, refusal: str | None = None, **reading: Any) -> None: ...
    @property
    def features(self) -> NameIndex: ...
