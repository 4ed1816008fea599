"""Labels the arcs of a finished tree, as a second stage (McDonald, Lerman and Pereira, 2006)."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from streamlearn._core.random cimport mix


@cython.final
cdef class Labeller:
    """A max-margin classifier of the arc whose features `parts.relation` has just made.

    Labels are fingerprints. A feature joined with a label is one more feature of the parser's last
    model, so it takes room only once it has had a gradient.
    """

    cdef Parts parts
    cdef HashedWeights weights
    cdef uint64_t[MAX_KEYS] _keys

    def __init__(self, Parts parts, HashedWeights weights):
        self.parts, self.weights = parts, weights

    cdef inline void _conjoin(self, uint64_t label) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.parts.n_keys):
            self._keys[i] = mix(self.parts.keys[i] ^ label) | 1

    cdef double score(self, uint64_t label) noexcept nogil:
        self._conjoin(label)
        return self.weights.score(self._keys, self.parts.n_keys)[1]

    cdef int best(self, const uint64_t[::1] labels, int truth) noexcept nogil:
        """The number of the best label, or -1 if there are none. `truth`, unless -1, loses 1."""
        cdef int k, winner = -1
        cdef double score, top = -INFINITY
        for k in range(labels.shape[0]):
            score = self.score(labels[k]) - (k == truth)
            if score > top:
                winner, top = k, score
        return winner

    cdef int add_slopes(self, const uint64_t[::1] labels, int truth) except -1 nogil:
        cdef int rival = self.best(labels, truth), last = self.weights.second is not None
        if rival != truth and rival >= 0:
            self._conjoin(labels[rival])
            self.weights.add_slope(self._keys, self.parts.n_keys, 1, last)
            self._conjoin(labels[truth])
            self.weights.add_slope(self._keys, self.parts.n_keys, -1, last)
        return 0
