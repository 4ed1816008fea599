# Cubic B-splines. A feature's knots are its two ends and the points between, in order.

cdef enum:
    MOST_SPLINES = 32  # of one feature


cdef void _add_splines(
    const double* knots, Py_ssize_t n_knots, double x, double* out
) noexcept nogil:
    """Add the splines' values at x, by de Boor's recurrence. If the ends coincide, all are zero.

    The first and last coefficients of a curve are its heights at the ends. Beyond those, it goes
    on along the line through both.
    """
    cdef Py_ssize_t degree, r, span = 0, last = n_knots - 1
    cdef double[4] values = [1, 0, 0, 0]
    cdef double left, right, carried, share, inside = min(max(x, knots[0]), knots[last])
    if not knots[0] < knots[last]:
        return
    share = (x - inside) / (knots[last] - knots[0])
    out[0] -= share
    out[last + 2] += share
    while span < last - 1 and knots[span + 1] <= inside and knots[span + 1] < knots[last]:
        span += 1
    for degree in range(1, 4):
        carried = 0
        for r in range(degree):
            left = inside - knots[max(span + 1 - degree + r, 0)]
            right = knots[min(span + 1 + r, last)] - inside
            share = values[r] / (left + right)
            values[r] = carried + right * share
            carried = left * share
        values[degree] = carried
    for r in range(4):
        out[span + r] += values[r]


def splines_of(const double[:, :] X, const double[:, ::1] knots):
    """The splines of each value, by row, feature and spline. Those of NaN are NaN."""
    cdef Py_ssize_t i, j, r, n_knots = knots.shape[1]
    cdef double[:, :, ::1] out = np.zeros((X.shape[0], X.shape[1], n_knots + 2))
    if knots.shape[0] != X.shape[1] or n_knots < 2:
        raise ValueError("each feature needs its own knots")
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                if not isnan(X[i, j]):
                    _add_splines(&knots[j, 0], n_knots, X[i, j], &out[i, j, 0])
                for r in range(n_knots + 2 if isnan(X[i, j]) else 0):
                    out[i, j, r] = NAN
    return out.base
