"""Cubic B-splines. A feature's knots are its two ends and the points between, in order."""

from libc.math cimport NAN, isnan

import numpy as np


cdef Py_ssize_t evaluate(
    const double* knots, Py_ssize_t n_knots, double x, double* values
) noexcept nogil:
    """Write the four splines that are not zero at x, within the ends; return the first one.

    This is de Boor's recurrence. If the ends coincide, all the splines are zero.
    """
    cdef Py_ssize_t degree, r, span = 0, last = n_knots - 1
    cdef double left, right, carried, share
    values[0] = knots[0] < knots[last]
    values[1] = values[2] = values[3] = 0
    if values[0] == 0:
        return 0
    x = min(max(x, knots[0]), knots[last])
    while span < last - 1 and knots[span + 1] <= x and knots[span + 1] < knots[last]:
        span += 1
    for degree in range(1, 4):
        carried = 0
        for r in range(degree):
            left = x - knots[max(span + 1 - degree + r, 0)]
            right = knots[min(span + 1 + r, last)] - x
            share = values[r] / (left + right)
            values[r] = carried + right * share
            carried = left * share
        values[degree] = carried
    return span


def expand(const double[:, :] X, const double[:, ::1] knots):
    """The splines of each value, by row, feature and spline. Those of NaN are NaN."""
    cdef Py_ssize_t i, j, r, first, n_knots = knots.shape[1]
    cdef double[:, :, ::1] out = np.zeros((X.shape[0], X.shape[1], n_knots + 2))
    cdef double[4] values
    if knots.shape[0] != X.shape[1] or n_knots < 2:
        raise ValueError("each feature needs its own knots")
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                if isnan(X[i, j]):
                    out[i, j, :] = NAN
                    continue
                first = evaluate(&knots[j, 0], n_knots, X[i, j], values)
                for r in range(4):
                    out[i, j, first + r] = values[r]
    return np.asarray(out)
