from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn._core.features import FeatureIndex

@disjoint_base
class Cells:
    def __init__(self, features: FeatureIndex | None, kind: str) -> None: ...
    def names(self) -> list[Hashable]: ...
    def position(self, name: Hashable) -> int: ...
    def from_dicts(
        self, rows: Sequence[Mapping[Hashable, Any]]
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
    def from_column(
        self, column: Hashable, cells: list[Any], declared: bool = False
    ) -> tuple[NDArray[Any], NDArray[Any]]: ...
