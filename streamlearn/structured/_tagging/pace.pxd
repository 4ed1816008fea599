cimport cython

from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tagging.tokens cimport Span, Tokens


@cython.final
cdef class Pace:
    cdef FTRL emissions, links
    cdef double base
    cdef double n_tokens, squared_norms, n_measurements
    cdef double[:, ::1] moments  # by row: how many values it has measured, and their squares

    cdef int reserve(self, Py_ssize_t n_rows) except -1
    cdef void forget(self, const Py_ssize_t[::1] rows) noexcept
    cdef void observe(self, Tokens tokens, Span sentence) noexcept nogil
    cdef int merge(self, list others) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef bint _is_indicator(self, int slot, double value) noexcept nogil
    cdef double _rescale(self, int slot) noexcept nogil
    cdef void _set_rate(self) noexcept nogil
