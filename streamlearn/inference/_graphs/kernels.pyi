from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

STATUSES: dict[int, str]

def are_scores(values: NDArray[np.float64]) -> bool: ...

@final
class Problem:
    def __init__(self, scores: NDArray[np.float64], sizes: NDArray[np.intp]) -> None: ...
    def add_table(self, variables: tuple[int, ...], table: NDArray[np.float64]) -> None: ...
    def add_range(
        self, variables: tuple[int, ...], costs: Sequence[float], low: float, high: float
    ) -> None: ...
    def add_oracle(
        self, variables: tuple[int, ...], oracle: Callable[[list[float]], tuple[list[bool], float]]
    ) -> None: ...
    def solve(
        self, exact: bool, scale: float, max_rounds: int, max_nodes: int, tolerance: float
    ) -> tuple[Any, ...]: ...
