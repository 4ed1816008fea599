from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class RankOne:
    sweeps: int
    @property
    def fallbacks(self) -> int: ...
    def updated(
        self,
        w: NDArray[np.float64],
        vectors: NDArray[np.float64],
        u: NDArray[np.float64],
        sigma: float,
        n_threads: int,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None: ...
