cimport cython

from streamlearn._core.rows cimport Row

cdef enum:
    WIDEST_SCATTER = 1024  # coordinates


@cython.final
cdef class Scatter:
    cdef Py_ssize_t n
    cdef double[:, :, ::1] sums  # lower triangles: of dissimilar pairs, then of similar ones
    cdef double[2] totals  # their weights

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void add(self, Row u, bint similar, double weight) noexcept nogil
    cdef void fade(self, double kept) noexcept nogil
    cdef object means(self)
    cdef int average(self, list others, list alignments) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1
