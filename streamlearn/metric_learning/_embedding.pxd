cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._metric cimport Metric


@cython.final
cdef class Embedding:
    cdef Metric metric
    cdef double[:, ::1] projection
    cdef int64_t projected_at

    cdef tuple _outputs(self)
    cdef void _embed(self, Row row, double* out) noexcept nogil
