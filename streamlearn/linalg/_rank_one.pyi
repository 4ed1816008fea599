from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class RankOne:
    sweeps: int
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
