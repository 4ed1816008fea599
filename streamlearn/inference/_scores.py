"""The one check on arrays of scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.values import LARGEST
from streamlearn.inference._graphs.kernels import are_scores

Array = NDArray[np.float64]


def to_scores(name: str, values: Any) -> Array:
    """A C-ordered copy as floats. Each must be finite, or -inf for what is forbidden."""
    given = np.asarray(values)
    try:
        if given.dtype.kind not in "fiubO":
            raise TypeError
        scores = given.astype(np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be real numbers, not {given.dtype}") from None
    if not are_scores(scores.ravel()):
        place = np.argwhere(~((np.abs(scores) <= LARGEST) | np.isneginf(scores)))[0].tolist()
        raise ValueError(
            f"{name}{place or ''} is {scores[tuple(place)]}: a score must be finite and within "
            f"{LARGEST:g}, or -inf to forbid"
        )
    return scores
