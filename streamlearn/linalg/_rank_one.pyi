from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class RankOne:
    sweeps: int
    def __init__(self, rank: int = 1, length: int = 1) -> None: ...
    @property
    def fallbacks(self) -> int: ...
    def apply(
        self,
        d: NDArray[np.float64],
        vectors: NDArray[np.float64],
        u: NDArray[np.float64],
        sigma: float,
        n_threads: int,
    ) -> bool: ...
