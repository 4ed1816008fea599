"""BoostMetric, the batch baseline of the paper's tables.

Shen, Kim, Wang and van den Hengel, "Positive semidefinite metric learning with boosting" (2009):
minimise log sum_r exp(-margin_r) + v trace(M) over triplets r, adding one rank-one term at a time.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Floats = NDArray[np.float64]


def boost_metric(near: Floats, far: Floats, n_rounds: int, v: float = 1e-7) -> Floats:
    """M from each point's differences to its targets and impostors, both shaped (points, k, n)."""
    n = near.shape[2]
    M, margins = np.zeros((n, n)), np.zeros((len(near), near.shape[1], far.shape[1]))
    pairs = np.concatenate([near, far], axis=1).reshape(-1, n)
    for _ in range(n_rounds):
        weights = special.softmax(-margins)
        signed = np.hstack([-weights.sum(axis=2), weights.sum(axis=1)]).ravel()
        values, vectors = np.linalg.eigh(pairs.T * signed @ pairs)
        if values[-1] <= 2 * v:
            break
        direction = vectors[:, -1]
        gains = (far @ direction)[:, None, :] ** 2 - (near @ direction)[:, :, None] ** 2
        step = _line_search(margins, gains, v)
        M += step * np.outer(direction, direction)
        margins += step * gains
    return M


def _line_search(margins: Floats, gains: Floats, v: float) -> float:
    def slope(step: float) -> float:
        return float(np.vdot(special.softmax(-margins - step * gains), gains)) - v

    high = 1.0
    while slope(high) > 0:
        high *= 4
        if high > 1e6:  # this direction alone separates every triplet
            return high
    return float(optimize.brentq(slope, 0, high, rtol=1e-3))
