cimport cython
from libc.stdint cimport uint64_t

from streamlearn.structured._parsing.parts cimport MAX_KEYS, Parts
from streamlearn.structured._parsing.weights cimport HashedWeights


@cython.final
cdef class Labeller:
    cdef Parts parts
    cdef HashedWeights weights
    cdef uint64_t[MAX_KEYS] _keys

    cdef int best(self, const uint64_t[::1] labels, int truth) noexcept nogil
    cdef double score(self, uint64_t label) noexcept nogil
    cdef int add_slopes(self, const uint64_t[::1] labels, int truth) except -1 nogil
    cdef void _conjoin(self, uint64_t label) noexcept nogil
