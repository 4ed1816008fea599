from typing import Any

from numpy.typing import NDArray

SLOW_TO_COPY: int
RESERVED: int

def capacity_for(size: int) -> int: ...
def grown(buffer: Any, *shape: int, fill: float = 0) -> NDArray[Any]: ...
def extended(buffer: Any, *shape: int, fill: float = 0, strided: bool = False) -> NDArray[Any]: ...
