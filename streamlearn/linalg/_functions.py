"""The checked, NumPy-facing side of the linear algebra kernels."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn._core import params
from streamlearn.linalg._rank_one import RankOne


def rank_one_update(
    w: ArrayLike, V: ArrayLike, u: ArrayLike, sigma: float = 1.0, *, n_threads: int = 1
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The eigendecomposition of `V diag(w) V' + sigma uu'`.

    It deflates, solves the secular equation with one root in each SIMD lane, and forms the
    vectors as in Gu and Eisenstat, "A stable and efficient algorithm for the rank-one
    modification of the symmetric eigenproblem" (1994). The arguments are left unchanged.

    Parameters
    ----------
    w
        The n eigenvalues, in any order.
    V
        An n by n matrix with their orthonormal eigenvectors as columns. That is not checked.
    u
        The direction of the update.
    sigma
        Its strength, of either sign.
    n_threads
        Threads that share the search for the eigenvalues, with the same result. Most of the time
        goes on a matrix product, which they do not share, so expect no gain.

    Returns
    -------
    The eigenvalues, ascending, and the eigenvectors as columns, as `numpy.linalg.eigh` does.

    Examples
    --------
    >>> import numpy as np
    >>> from streamlearn import linalg
    >>> w, V = linalg.rank_one_update([1.0, 1.0], np.eye(2), [1.0, 1.0])
    >>> w.round(12)
    array([1., 3.])
    >>> (V * w @ V.T).round(12)
    array([[2., 1.],
           [1., 2.]])
    """
    values, direction = _reals("w", w), _reals("u", u)
    vectors = _reals("V", np.asarray(V).T)
    n = values.size
    if (values.shape, vectors.shape, direction.shape) != ((n,), (n, n), (n,)):
        raise ValueError(
            "w, V and u must have shapes (n,), (n, n) and (n,), not "
            f"{values.shape}, {vectors.T.shape} and {direction.shape}"
        )
    if not math.isfinite(sigma):
        raise ValueError(f"sigma must be finite, not {sigma}")
    if n_threads != 1:
        params.integer("n_threads", n_threads, 1, 1024)
    if not n:
        return values.copy(), vectors.copy()
    result = RankOne().updated(values, vectors, direction, sigma, n_threads)
    if result is None:
        for name, array in ("w", values), ("V", vectors), ("u", direction):
            if not np.isfinite(array).all():
                raise ValueError(f"{name} must be finite, but holds NaN or infinity")
        raise ValueError("the updated matrix would overflow: rescale w, u or sigma")
    return result[0], result[1].T


def soft_threshold(x: ArrayLike, tau: float) -> NDArray[np.float64]:
    """`sign(x) max(|x| - tau, 0)`, the proximal step of `tau |x|`, for an array of any shape.

    Examples
    --------
    >>> from streamlearn import linalg
    >>> linalg.soft_threshold([-3.0, 0.5, 2.0], 1.0)
    array([-2.,  0.,  1.])
    """
    given, bound = _reals("x", x), params.real("tau", tau)
    return given - given.clip(-bound, bound)


def _reals(name: str, given: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array.astype(np.float64, "C", copy=not array.flags.aligned)
