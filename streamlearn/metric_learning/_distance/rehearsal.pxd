cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.rows cimport Row

cdef enum:
    N_KEPT = 256  # pairs of each kind


@cython.final
cdef class Rehearsal:
    cdef int64_t[2] counts  # of dissimilar pairs, then of similar ones
    cdef bint run_kind
    cdef int64_t run_length
    cdef uint64_t random_state

    # Kind k's differences are in the N_KEPT rows from k * N_KEPT.
    cdef int[::1] lengths
    cdef int[:, ::1] slots
    cdef double[:, ::1] values

    cdef int reserve(self, Py_ssize_t nnz) except -1
    cdef void keep(self, Row u, bint similar) noexcept nogil
    cdef bint is_due(self, double other_share) noexcept nogil
    cdef Row draw(self) noexcept nogil
    cdef void erase(self, const unsigned char* leaving) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1
