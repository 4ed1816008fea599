cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.part cimport Part


@cython.final
cdef class Intervals(Part):
    cdef int64_t arrivals
    cdef Py_ssize_t count
    cdef double[::1] ring
    cdef double[::1] ascending

    cdef void record(self, double error) noexcept nogil
    cdef void bounds(self, double confidence, double* low, double* high) noexcept nogil
    cpdef int pool(self, list others) except -1
