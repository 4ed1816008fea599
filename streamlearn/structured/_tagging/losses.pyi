import numpy as np
from numpy.typing import NDArray

def summed_log_loss(
    scores: NDArray[np.float64],
    links: NDArray[np.float64],
    slopes: NDArray[np.float64],
    starts: NDArray[np.intp],
    truth: NDArray[np.int32],
    weights: NDArray[np.float64],
) -> float: ...
