cimport cython

from streamlearn._core.rows cimport Row
from streamlearn._core.scaler cimport Scaler


@cython.final
cdef class Standardizer:
    cdef Scaler scaler
    cdef int[::1] _centred
    cdef Py_ssize_t _n_centred
    cdef int[::1] _slots
    cdef double[::1] _values

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef Row transform(self, Row row, bint learning) noexcept nogil
    cdef void survey(self, Py_ssize_t width) noexcept
