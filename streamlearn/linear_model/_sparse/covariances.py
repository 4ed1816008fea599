"""From running moments to the quadratic loss that a solver takes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamlearn.optim._batch import Array
from streamlearn.optim._descent import Quadratic
from streamlearn.optim._moments import Moments
from streamlearn.optim._wide import WIDE, Indices, LeastSquares, Rescaled, WideQuadratic

# With more outputs than this, a solver's matrix products repay writing the covariances out.
FEW_OUTPUTS = 4


class Covariances:
    """Those of several cohorts: written out, or else left where they lie if they are wide."""

    def __init__(self, cohorts: Sequence[Moments]) -> None:
        first = cohorts[0]
        awkward = first.keeps_rows or first.n_outputs <= FEW_OUTPUTS
        self.implicit = first.n_inputs > WIDE and awkward
        read = Moments.implicit_covariances if self.implicit else Moments.covariances
        self.grams, self.crosses, self.variances = zip(*map(read, cohorts), strict=True)

    def diagonal(self, i: int) -> Array:
        """Cohort i's variance of each input, which is zero for a constant."""
        gram = self.grams[i]
        return gram.diagonal * gram.varies if self.implicit else gram.diagonal().copy()

    def loss(
        self, cohort_of: Indices, cross: Array, variances: Array, gains: Array, sizes: Array
    ) -> LeastSquares:
        """For the inputs times their gains, with each cohort's loss times its size.

        `cross` is outputs by inputs. This may be called only once.
        """
        cross, variances = (cross * gains).T * sizes[cohort_of], variances * sizes[cohort_of]
        scales = [gains * root for root in np.sqrt(sizes)]
        if not self.implicit:
            for gram, scale in zip(self.grams, scales, strict=True):
                gram *= scale
                gram *= scale[:, None]
            return Quadratic(list(self.grams), cohort_of, cross, variances)
        varies = np.array([gram.varies for gram in self.grams])
        grams = [Rescaled(*pair) for pair in zip(self.grams, scales * varies, strict=True)]
        return WideQuadratic(grams, cohort_of, cross * varies[cohort_of].T, variances)


def is_rounding(variances: Array, means: Array) -> NDArray[np.bool_]:
    """Whether each input varies only as single precision makes a constant vary.

    One that moves by hundredths or more, such as a clock, has a large offset instead.
    """
    return variances <= np.clip(1e-13 * means**2, 1e-200, np.maximum(1e-26 * means**2, 1e-4))


def reciprocal(values: Array) -> Array:
    """With zero for zero."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
