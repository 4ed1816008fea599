"""The losses of a chain. Each leaves its gradient in `marginals` and `transition_counts`.

Where labels are unknown, the truth is the set of paths that agree with the known ones. Those are
searched in `clamped`, a second chain with as much room. If all are forbidden, the loss is zero.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from streamlearn._core.simd cimport axpy
from streamlearn.inference._chain cimport Chain
from streamlearn.inference._memory cimport hear_signals


cdef void add_links(Chain chain, const double* links) noexcept nogil:
    """Add a table of links, with a column for each label, to the chain's scores."""
    cdef Py_ssize_t j, k, m = chain.n_labels
    for k in range(m):
        chain.scores[k] += links[FIRST * m + k]
        chain.scores[(chain.length - 1) * chain.width + k] += links[LAST * m + k]
    for j in range(m):
        for k in range(m):
            chain.transitions[j * chain.width + k] += links[(AFTER + j) * m + k]


cdef double log_loss(Chain chain, Chain clamped, const int* truth) noexcept nogil:
    """log Z - log Z of the paths that agree with the truth."""
    cdef double loss, agreeing
    if _is_complete(chain, truth):
        loss = chain.forward_backward() - chain.score(truth)
        _count_path(chain, truth, -1)
        return loss
    _clamp(clamped, chain, truth)
    agreeing = clamped.forward_backward()
    if agreeing == -INFINITY:
        return _no_loss(chain)
    loss = chain.forward_backward() - agreeing
    axpy(chain.length * chain.width, -1, clamped.marginals, chain.marginals)
    axpy(chain.n_labels * chain.width, -1, clamped.transition_counts, chain.transition_counts)
    return loss


cdef double margin_loss(Chain chain, Chain clamped, const int* truth) noexcept nogil:
    """The greatest score(y) + Hamming(y, truth), less the best score that agrees with the truth."""
    cdef const int* best = truth
    cdef Py_ssize_t i
    cdef double loss
    if not _is_complete(chain, truth):
        _clamp(clamped, chain, truth)
        if clamped.viterbi() == -INFINITY:
            return _no_loss(chain)
        best = clamped.path
    for i in range(chain.length):
        if truth[i] != UNKNOWN:
            chain.scores[i * chain.width + truth[i]] -= 1
    loss = chain.viterbi() - chain.score(best)
    _no_loss(chain)
    _count_path(chain, chain.path, 1)
    _count_path(chain, best, -1)
    return loss


cdef bint _is_complete(Chain chain, const int* truth) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(chain.length):
        if truth[i] == UNKNOWN:
            return False
    return True


cdef void _clamp(Chain clamped, Chain chain, const int* truth) noexcept nogil:
    cdef Py_ssize_t i
    clamped.copy(chain)
    for i in range(chain.length):
        if truth[i] != UNKNOWN:
            clamped.pin(i, truth[i])


cdef double _no_loss(Chain chain) noexcept nogil:
    memset(chain.marginals, 0, chain.length * chain.width * sizeof(double))
    memset(chain.transition_counts, 0, chain.n_labels * chain.width * sizeof(double))
    return 0


cdef void _count_path(Chain chain, const int* labels, double sign) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(chain.length):
        chain.marginals[i * chain.width + labels[i]] += sign
        if i:
            chain.transition_counts[labels[i - 1] * chain.width + labels[i]] += sign

# Rows of the weights that link labels: the first label, the last, then what follows each label.
cdef enum:
    FIRST, LAST, AFTER


cdef enum:
    UNKNOWN = -1  # in the truth, a token that has no label


def summed_log_loss(
    double[:, ::1] scores, const double[:, ::1] links, double[:, ::1] slopes,
    const Py_ssize_t[::1] starts, const int[::1] truth, const double[::1] weights,
):
    """Over many sentences. `scores` becomes its gradient, and `slopes` gains that of `links`."""
    cdef Chain chain = Chain(), clamped = Chain()
    cdef Py_ssize_t s, i, j, k, first, n, m = scores.shape[1]
    cdef double total = 0
    with nogil:
        for s in range(starts.shape[0] - 1):
            first, n = starts[s], starts[s + 1] - starts[s]
            if s % 64 == 0:
                hear_signals()
            chain.reset(n, m)
            clamped.reserve(n, m)
            for i in range(n):
                for k in range(m):
                    chain.scores[i * chain.width + k] = scores[first + i, k]
            add_links(chain, &links[0, 0])
            total += weights[s] * log_loss(chain, clamped, &truth[first])
            for k in range(m):
                for i in range(n):
                    scores[first + i, k] = weights[s] * chain.marginals[i * chain.width + k]
                for j in range(m):
                    slopes[AFTER + j, k] += (
                        weights[s] * chain.transition_counts[j * chain.width + k]
                    )
                slopes[FIRST, k] += scores[first, k]
                slopes[LAST, k] += scores[first + n - 1, k]
    return total
