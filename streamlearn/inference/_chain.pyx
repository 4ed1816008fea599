"""The best labellings of a chain, and the marginals of its labels."""

cimport cython
from libc.math cimport INFINITY, NAN, exp, isnan, log
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from streamlearn._core.simd cimport dot
from streamlearn._core.softmax cimport softmax
from streamlearn.inference._memory cimport ensure, hear_signals

import numpy as np


cdef extern from "streamlearn/inference/chain.h" nogil:
    enum: LANES "SL_LANES"
    void add_best "sl_add_best" (
        Py_ssize_t m, Py_ssize_t width, const double* x, const double* A, double* out
    ) noexcept
    void mix_rows "sl_mix_rows" (
        Py_ssize_t m, Py_ssize_t width, const double* x, Py_ssize_t step, const double* A,
        double* out,
    ) noexcept

# While transitions differ by less than this, no probability that underflows can matter later.
cdef double SAFE_SPREAD = 150
# A forbidden transition can make any matter. Products of shares above this do not underflow.
cdef double SAFE_SHARE = 1e-100

MAX_PATH_LABELS = 10**7  # in all the paths of one answer, which then take about 400 MB


cdef struct Detour:
    # The best path that follows path `parent` after `position`, and takes `label` there.
    double score
    Py_ssize_t parent
    int position
    int label


cdef inline Py_ssize_t _padded(Py_ssize_t n_labels) noexcept nogil:
    return (n_labels + LANES - 1) // LANES * LANES


@cython.final
cdef class Chain:
    """A reusable workspace for chains of at least one position and one label."""

    def __dealloc__(self):
        free(self.scores)

    cdef int reserve(self, Py_ssize_t length, Py_ssize_t n_labels) except -1 nogil:
        """Make room for any chain up to this size. It loses the chain that was there."""
        cdef Py_ssize_t cells = 4 * (length + n_labels) * _padded(n_labels) + length
        return ensure(&self.scores, &self._room, cells * sizeof(double))

    cdef void clear(self, Py_ssize_t length, Py_ssize_t n_labels) noexcept nogil:
        """Lay out a chain for which there is room, with scores of zero."""
        cdef Py_ssize_t width = _padded(n_labels), nodes = length * width, edges = n_labels * width
        self.length, self.n_labels, self.width = length, n_labels, width
        self.transitions = self.scores + nodes
        self._odds = self.transitions + edges
        self._odds_transposed = self._odds + edges
        self.transition_counts = self._odds_transposed + edges
        self.marginals = self.transition_counts + edges
        self._forward = self.marginals + nodes
        self._backward = self._forward + nodes
        self.path = <int*>(self._backward + nodes)
        memset(self.scores, 0, (nodes + 3 * edges) * sizeof(double))

    cdef int reset(self, Py_ssize_t length, Py_ssize_t n_labels) except -1 nogil:
        self.reserve(length, n_labels)
        self.clear(length, n_labels)
        return 0

    cdef void copy(self, Chain other) noexcept nogil:
        """Take the scores and transitions of a chain for which there is room."""
        self.clear(other.length, other.n_labels)
        memcpy(self.scores, other.scores, (self._odds - self.scores) * sizeof(double))

    cdef void pin(self, Py_ssize_t position, Py_ssize_t label) noexcept nogil:
        """Forbid every other label at this position."""
        cdef Py_ssize_t k
        for k in range(self.n_labels):
            if k != label:
                self.scores[position * self.width + k] = -INFINITY

    cdef double score(self, const int* labels) noexcept nogil:
        cdef double total = self.scores[labels[0]]
        cdef Py_ssize_t i
        for i in range(1, self.length):
            total += self.transitions[labels[i - 1] * self.width + labels[i]]
            total += self.scores[i * self.width + labels[i]]
        return total

    cdef double viterbi(self) noexcept nogil:
        """Find the best path and return its score, which is -inf if every path is forbidden."""
        cdef Py_ssize_t i, width = self.width, last = self.length - 1
        cdef double* best = self._forward
        memcpy(best, self.scores, self.length * width * sizeof(double))
        for i in range(last):
            add_best(
                self.n_labels, width, best + i * width, self.transitions, best + (i + 1) * width
            )
        self._backtrack(self.path, self.length)
        return best[last * width + self.path[last]]

    cdef inline double _through(
        self, const int* path, Py_ssize_t position, int label
    ) noexcept nogil:
        """The score of the best start that ends in this label, with its step onto `path`."""
        cdef double score = self._forward[position * self.width + label]
        if position + 1 < self.length:
            score += self.transitions[label * self.width + path[position + 1]]
        return score

    cdef void _backtrack(self, int* path, Py_ssize_t stop) noexcept nogil:
        """Fill the path before `stop`. Searching again costs less than keeping back pointers."""
        cdef Py_ssize_t i
        cdef int k, winner
        cdef double best, score
        for i in range(stop - 1, -1, -1):
            winner, best = 0, -INFINITY
            for k in range(self.n_labels):
                score = self._through(path, i, k)
                if score > best:
                    winner, best = k, score
            path[i] = winner

    cdef int _runner_up(self, const int* path, Py_ssize_t position) noexcept nogil:
        """The label that ranks just below the path's own at this position, or -1."""
        cdef int k, winner = -1, own = path[position]
        cdef double score, best = -INFINITY, ceiling = self._through(path, position, own)
        for k in range(self.n_labels):
            score = self._through(path, position, k)
            if score > best and (score < ceiling or (score == ceiling and k > own)):
                winner, best = k, score
        return winner

    cdef list best_paths(self, Py_ssize_t n):
        """Up to n (labels, score) pairs, best first.

        Each path is a detour from an earlier one (Lawler, 1972), so it costs O(length * labels).
        """
        cdef Py_ssize_t i, n_paths = 0, n_detours = 0, paths_room = 0, heap_room = 0
        cdef Py_ssize_t length = self.length
        cdef int* paths = NULL
        cdef int* path
        cdef Detour* heap = NULL
        cdef Detour taken, detour
        cdef list found = []
        cdef Py_ssize_t most = max(MAX_PATH_LABELS // (length + 4), 1)  # a path costs four more
        if n > most and self._count_paths(most + 1) > most:
            raise ValueError(
                f"n is {n}, but at most {most} labellings of {length} positions can be listed"
            )
        with nogil:
            taken.score = self.viterbi()
        taken.position, taken.label = length - 1, self.path[length - 1]
        try:
            while n_paths < n and taken.score > -INFINITY:
                with nogil:
                    hear_signals()
                    ensure(&paths, &paths_room, (n_paths + 1) * length * sizeof(int))
                    ensure(&heap, &heap_room, (n_detours + length) * sizeof(Detour))
                    path = paths + n_paths * length
                    if n_paths:
                        memcpy(path, paths + taken.parent * length, length * sizeof(int))
                    path[taken.position] = taken.label
                    self._backtrack(path, taken.position)
                    for i in range(taken.position + 1):
                        detour = Detour(taken.score, n_paths, <int>i, self._runner_up(path, i))
                        if detour.label >= 0:
                            detour.score -= (
                                self._through(path, i, path[i])
                                - self._through(path, i, detour.label)
                            )
                            _push(heap, n_detours, detour)
                            n_detours += 1
                found.append(([path[i] for i in range(length)], taken.score))
                if not n_detours:
                    break
                n_paths += 1
                taken = _pop(heap, n_detours)
                n_detours -= 1
        finally:
            free(paths)
            free(heap)
        return found

    cdef double _count_paths(self, double enough) noexcept nogil:
        """How many paths are allowed, exactly if they are fewer than `enough`."""
        cdef Py_ssize_t i, j, k, m = self.n_labels, width = self.width
        cdef double count, total = 0
        for i in range(self.length):
            total = 0
            for k in range(m):
                count = i == 0
                for j in range(m if i else 0):
                    if self.transitions[j * width + k] > -INFINITY:
                        count += self._forward[(i - 1) * width + j]
                count = min(count, enough) if self.scores[i * width + k] > -INFINITY else 0
                self._forward[i * width + k] = count
                total += count
        return total

    cdef double forward_backward(self) noexcept nogil:
        """Find the marginals and return log Z, which is -inf if every path is forbidden."""
        cdef double score, low = INFINITY, high = -INFINITY, log_z = NAN
        cdef bint forbids = False
        cdef Py_ssize_t j, k
        for j in range(self.n_labels):
            for k in range(self.n_labels):
                score = self.transitions[j * self.width + k]
                forbids |= score == -INFINITY
                low, high = low if score == -INFINITY else min(low, score), max(high, score)
        if 0 <= high - low < SAFE_SPREAD:
            log_z = self._sum_scaled(high, forbids)
        return self._sum_logs() if isnan(log_z) else log_z

    cdef double _sum_scaled(self, double shift, bint wary) noexcept nogil:
        """Sum probabilities, rescaled at each position (Rabiner, 1989).

        If it is to be `wary`, it gives up with NaN before any can underflow.
        """
        cdef Py_ssize_t i, j, k, n = self.length, m = self.n_labels, width = self.width
        cdef double top, total, log_z = (n - 1) * shift
        cdef double* forward
        cdef double* evidence
        cdef double* marginal
        cdef double* counts
        for j in range(m):
            for k in range(m):
                self._odds[j * width + k] = exp(self.transitions[j * width + k] - shift)
                self._odds_transposed[k * width + j] = self._odds[j * width + k]
        memset(self._backward, 0, n * width * sizeof(double))
        for i in range(n):
            forward, evidence = self._forward + i * width, self._backward + i * width
            top = -INFINITY
            for k in range(m):
                top = max(top, self.scores[i * width + k])
            if top == -INFINITY:
                return top
            for k in range(m):
                evidence[k] = exp(self.scores[i * width + k] - top)
            if i:
                mix_rows(m, width, forward - width, 1, self._odds, forward)
            else:
                for k in range(width):
                    forward[k] = 1
            for k in range(m if wary else 0):
                if forward[k] == 0:
                    evidence[k] = 0  # out of reach, so nothing may flow back through it
                elif forward[k] * evidence[k] < SAFE_SHARE:
                    if self.scores[i * width + k] > -INFINITY:
                        return NAN
            total = dot(width, forward, evidence)
            if total == 0:
                return -INFINITY
            log_z += log(total) + top
            total = 1 / total
            for k in range(width):
                evidence[k] *= total
                forward[k] *= evidence[k]
        for i in range(n - 1, -1, -1):
            marginal, evidence = self.marginals + i * width, self._backward + i * width
            if i + 1 < n:
                mix_rows(m, width, evidence + width, 1, self._odds_transposed, marginal)
            else:
                for k in range(width):
                    marginal[k] = 1
            for k in range(width):
                evidence[k] *= marginal[k]
                marginal[k] *= self._forward[i * width + k]
        for j in range(m):
            counts = self.transition_counts + j * width
            mix_rows(n - 1, width, self._forward + j, width, self._backward + width, counts)
            for k in range(width):
                counts[k] *= self._odds[j * width + k]
        return log_z

    cdef double _sum_logs(self) noexcept nogil:
        """The same for scores of any size: filter forwards in logs, then smooth backwards."""
        cdef Py_ssize_t i, j, k, n = self.length, m = self.n_labels, width = self.width
        cdef double total, flow, log_z = 0
        cdef double* forward
        cdef double* shares = self._odds
        for i in range(n):
            forward = self._forward + i * width
            for k in range(m):
                forward[k] = self.scores[i * width + k]
                if i:
                    for j in range(m):
                        shares[j] = forward[j - width] + self.transitions[j * width + k]
                    forward[k] += softmax(m, shares, shares)
            memcpy(shares, forward, m * sizeof(double))
            total = softmax(m, shares, shares)
            if total == -INFINITY:
                return total
            log_z += total
            for k in range(m):
                forward[k] -= total
        memset(self.marginals, 0, n * width * sizeof(double))
        memset(self.transition_counts, 0, m * width * sizeof(double))
        memcpy(self.marginals + (n - 1) * width, shares, m * sizeof(double))
        for i in range(n - 2, -1, -1):
            for k in range(m):
                if self.marginals[(i + 1) * width + k] == 0:
                    continue
                for j in range(m):
                    shares[j] = self._forward[i * width + j] + self.transitions[j * width + k]
                softmax(m, shares, shares)
                for j in range(m):
                    flow = shares[j] * self.marginals[(i + 1) * width + k]
                    self.marginals[i * width + j] += flow
                    self.transition_counts[j * width + k] += flow
        return log_z


cdef void _push(Detour* heap, Py_ssize_t size, Detour item) noexcept nogil:
    while size and heap[(size - 1) // 2].score < item.score:
        heap[size] = heap[(size - 1) // 2]
        size = (size - 1) // 2
    heap[size] = item


cdef Detour _pop(Detour* heap, Py_ssize_t size) noexcept nogil:
    cdef Detour top = heap[0]
    cdef Py_ssize_t hole = 0, child = 1
    while child < size - 1:
        child += heap[child + 1].score > heap[child].score
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    _push(heap, hole, heap[size - 1])
    return top


cdef object _matrix(Chain chain, double* start, Py_ssize_t n_rows):
    cdef double[:, ::1] padded = <double[:n_rows, :chain.width]>start
    return np.asarray(padded)[:, :chain.n_labels]


cdef Chain _filled(scores, transitions):
    cdef Chain chain = Chain()
    chain.reset(scores.shape[0], scores.shape[1])
    _matrix(chain, chain.scores, chain.length)[:] = scores
    _matrix(chain, chain.transitions, chain.n_labels)[:] = transitions
    return chain


def best_paths(scores, transitions, Py_ssize_t n):
    return _filled(scores, transitions).best_paths(n)


def marginals(scores, transitions):
    cdef Chain chain = _filled(scores, transitions)
    cdef double log_z
    with nogil:
        log_z = chain.forward_backward()
    return (
        _matrix(chain, chain.marginals, chain.length).copy(),
        _matrix(chain, chain.transition_counts, chain.n_labels).copy(),
        log_z,
    )
