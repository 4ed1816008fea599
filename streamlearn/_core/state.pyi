from collections.abc import Hashable
from typing import Any

from typing_extensions import disjoint_base

from streamlearn._core.index import NameIndex
from streamlearn._core.part import Part

@disjoint_base
class State(Part):
    def export(self) -> dict[str, Any]: ...
    def restore(self, exported: dict[str, Any]) -> None: ...

@disjoint_base
class RowState(State):
    def __init__(
        self,
        max_features: int,
        refusal: str | None = None,
        nominal: Any = False,
        **reading: Any,
    ) -> None: ...
    def wild_counts(self) -> dict[Hashable, int]: ...
    @property
    def features(self) -> NameIndex: ...
