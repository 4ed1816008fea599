"""A kernel metric's next basis, from a sample of the stream."""

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.metric_learning._distance.readout import Floats

FARTHEST = 1e3  # deviations
RANK_TOLERANCE = 1e-8  # of the Gram matrix's largest eigenvalue


def framed(sample: Floats, centres: Floats, factors: Floats, budget: int) -> tuple[Floats, Floats]:
    """Each feature's centre and factor, and the sample's points, one a column, in that frame.

    The kernel's width sets itself: the median point is put at distance 1 from the centre.
    """
    standard = ((sample - centres[:, None]) * factors[:, None]).clip(-FARTHEST, FARTHEST)
    radius = np.sqrt(np.median(np.square(standard).sum(axis=0))) or 1.0
    points = grown((standard / radius).clip(-FARTHEST, FARTHEST), len(sample), budget)
    return np.column_stack([centres, factors / radius]), points


def whitened(gram: Floats, before: Floats) -> tuple[Floats, Floats]:
    """The map from kernel values to coordinates, and the points' mean coordinates.

    They are turned to match those that the points had `before` as closely as they can, so that
    the learned matrix carries over.
    """
    count, budget = before.shape
    values, vectors = np.linalg.eigh(gram[:, :count])
    kept = values > RANK_TOLERANCE * max(values.max(), 1e-100)
    whitening = grown((vectors[:, kept] / np.sqrt(values[kept])).T, budget, count)
    after = gram[:, :count] @ whitening.T
    left, _, right = np.linalg.svd(before.T @ after)  # orthogonal Procrustes
    return grown(left @ right @ whitening, budget, budget), left @ right @ after.mean(axis=0)
