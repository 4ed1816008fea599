cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.metric cimport Metric


@cython.final
cdef class Embedding:
    cdef Metric metric
    cdef int64_t made_at
    cdef list names
    cdef object columns  # where `embed` puts each name
    cdef Py_ssize_t length  # how much it writes
    cdef double[:, ::1] projection

    cdef bint is_current(self) noexcept
    cdef void embed(self, Row row, double* out) noexcept nogil
