"""The losses of a chain. Each leaves its gradient in `marginals` and `transition_counts`."""

from libc.string cimport memset

from streamlearn.inference._chain cimport Chain
from streamlearn.inference._memory cimport hear_signals


cdef void _count_path(Chain chain, const int* labels, double sign) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(chain.length):
        chain.marginals[i * chain.width + labels[i]] += sign
        if i:
            chain.transition_counts[labels[i - 1] * chain.width + labels[i]] += sign


cdef double log_loss(Chain chain, const int* truth) noexcept nogil:
    """log Z - score(truth)."""
    cdef double loss = chain.forward_backward() - chain.score(truth)
    _count_path(chain, truth, -1)
    return loss


cdef double margin_loss(Chain chain, const int* truth) noexcept nogil:
    """The greatest score(y) + Hamming(y, truth) - score(truth)."""
    cdef Py_ssize_t i
    cdef double loss
    for i in range(chain.length):
        chain.scores[i * chain.width + truth[i]] -= 1
    loss = chain.viterbi() - chain.score(truth)
    memset(chain.marginals, 0, chain.length * chain.width * sizeof(double))
    memset(chain.transition_counts, 0, chain.n_labels * chain.width * sizeof(double))
    _count_path(chain, chain.path, 1)
    _count_path(chain, truth, -1)
    return loss


def summed_log_loss(
    double[:, ::1] scores, const double[:, ::1] links, double[:, ::1] slopes,
    const Py_ssize_t[::1] starts, const int[::1] truth,
):
    """Over many sentences. `scores` becomes its gradient, and `slopes` gains that of `links`."""
    cdef Chain chain = Chain()
    cdef Py_ssize_t s, i, j, k, first, n, m = scores.shape[1]
    cdef double total = 0
    with nogil:
        for s in range(starts.shape[0] - 1):
            first, n = starts[s], starts[s + 1] - starts[s]
            if s % 64 == 0:
                hear_signals()
            chain.reset(n, m)
            for k in range(m):
                for i in range(n):
                    chain.scores[i * chain.width + k] = scores[first + i, k]
                for j in range(m):
                    chain.transitions[j * chain.width + k] = links[AFTER + j, k]
                chain.scores[k] += links[FIRST, k]
                chain.scores[(n - 1) * chain.width + k] += links[LAST, k]
            total += log_loss(chain, &truth[first])
            for k in range(m):
                for i in range(n):
                    scores[first + i, k] = chain.marginals[i * chain.width + k]
                for j in range(m):
                    slopes[AFTER + j, k] += chain.transition_counts[j * chain.width + k]
                slopes[FIRST, k] += scores[first, k]
                slopes[LAST, k] += scores[first + n - 1, k]
    return total
