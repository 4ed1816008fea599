from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

def compress(
    rows: Sequence[Mapping[Hashable, Any]], kind: str
) -> tuple[list[Hashable], tuple[NDArray[Any], NDArray[Any], NDArray[Any]]]: ...
