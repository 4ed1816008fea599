"""A few steps of ADMM (Boyd, Parikh, Chu, Peleato and Eckstein, 2011) on a table of FTRL."""

import numpy as np
from numpy.typing import NDArray

from streamlearn.optim._batch import Array
from streamlearn.penalties._operator import Operator

STEPS, SWEEPS = 8, 4


def settle(
    penalty: Operator,
    components: NDArray[np.intp],
    z: Array,
    h: Array,
    slopes: Array,
    dropped: NDArray[np.uint8],
) -> tuple[Array, Array]:
    """Nearly the w that minimises `z w + h w² / 2 + penalty(w)`, and the penalty's slopes there.

    It starts from the last slopes and zeros. Rows that the penalty ties share a component.
    """
    penalty.reset_duals()
    mean_logs = np.bincount(components, np.log(h[:, 0])) / np.bincount(components)
    steps = np.exp(-mean_logs)[components]
    rho = 1 / steps[:, None]
    weights = np.where(dropped, 0, -(z + slopes) / h)
    for _ in range(STEPS):
        target = (rho * weights - z - slopes) / (h + rho) + slopes / rho
        weights = target.copy()
        penalty.prox(weights, steps, SWEEPS, 0)
        slopes = rho * (target - weights)
    return weights, slopes
