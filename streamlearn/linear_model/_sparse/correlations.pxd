from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.optim._moments cimport Moments


cdef class Correlations:
    cdef readonly NameIndex index
    cdef readonly Moments moments
    cdef readonly tuple latest
    cdef int64_t next_count
    cdef int[::1] slots
    cdef double[::1] values

    cdef int reserve(self) except -1
    cdef void add(self, Row row, double weight) noexcept nogil
    cdef bint is_due(self) noexcept nogil
    cdef void add_targets(self, const double* y, bint exclusive, double weight) noexcept nogil
