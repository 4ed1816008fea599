import enum
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from typing_extensions import disjoint_base

class Stage(enum.IntEnum):
    GENERAL = 0
    ENTRY = 1
    GROUP = 2
    ROW = 3
    ROWS = 4
    SMOOTH = 5

@disjoint_base
class Term:
    given: float | None
    noise_level: float
    def __init__(
        self, stage: Stage = ..., by_row: bool = False, homogeneous: bool = False
    ) -> None: ...
    @property
    def alpha(self) -> float: ...
    @property
    def stage(self) -> Stage: ...
    @property
    def by_row(self) -> bool: ...
    @property
    def homogeneous(self) -> bool: ...
    @property
    def iterative(self) -> bool: ...
    @property
    def constraint(self) -> bool: ...
    @property
    def overlap(self) -> float: ...
    def ties(self, axis: int, size: int) -> tuple[NDArray[Any], NDArray[Any]]: ...

@disjoint_base
class PythonTerm(Term):
    def __init__(self, unit_value: Callable[..., float], unit_prox: Callable[..., Any]) -> None: ...
