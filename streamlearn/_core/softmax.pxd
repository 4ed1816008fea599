"""The softmax and the log-sum-exp. The largest score is taken out first, so nothing overflows."""

from libc.math cimport INFINITY, exp, log


cdef inline double largest(Py_ssize_t n, const double* scores) noexcept nogil:
    cdef Py_ssize_t k
    cdef double top = -INFINITY
    for k in range(n):
        top = max(top, scores[k])
    return top


cdef inline double softmax(Py_ssize_t n, const double* scores, double* out) noexcept nogil:
    """Write the probabilities to `out`, which may be `scores`, and return the log-sum-exp.

    A score of minus infinity gets zero. If all do, so is the result, and `out` is not written.
    """
    cdef Py_ssize_t k
    cdef double top = largest(n, scores), total = 0, share
    if top == -INFINITY:
        return top
    for k in range(n):
        out[k] = exp(scores[k] - top)
        total += out[k]
    share = 1 / total
    for k in range(n):
        out[k] *= share
    return top + log(total)


cdef inline double log_sum_exp(Py_ssize_t n, const double* scores) noexcept nogil:
    cdef Py_ssize_t k
    cdef double top = largest(n, scores), total = 0
    if top == -INFINITY:
        return top
    for k in range(n):
        total += exp(scores[k] - top)
    return top + log(total)
