import numpy as np
from numpy.typing import NDArray

def soft_in_place(x: NDArray[np.float64], tau: float) -> None: ...
