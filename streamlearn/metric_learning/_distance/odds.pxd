cimport cython
from libc.stdint cimport int64_t

cdef enum:
    N_DISTANCES = 256  # of each kind of pair


@cython.final
cdef class PairOdds:
    # Each has dissimilar pairs first, then similar ones.
    cdef double[2][N_DISTANCES] logs  # of the latest squared distances
    cdef int64_t[2] counts
    cdef double[2] frequencies

    # The fit, and what it was made for.
    cdef double[2] line
    cdef int64_t fitted_count
    cdef double fitted_threshold

    cdef void count(self, double similar) noexcept nogil
    cdef void record(self, double square, bint similar) noexcept nogil
    cdef double share(self, bint similar) noexcept nogil
    cdef double probability(self, double square, double threshold) noexcept nogil
    cdef void pool(self, list others) noexcept
    cdef dict dump(self)
    cdef int load(self, fields) except -1
