import numpy as np
from numpy.typing import NDArray

def expand(X: NDArray[np.float64], knots: NDArray[np.float64]) -> NDArray[np.float64]: ...
