cimport cython

from streamlearn._core.part cimport Part


@cython.final
cdef class Presence(Part):
    cdef public long long n_rows
    cdef public long long[::1] gaps
    cdef public unsigned char[::1] kinds
    cdef public int[::1] followed  # the features whose kind is not DROPPED, ascending
    cdef Py_ssize_t n_followed

    cdef void observe(self, Py_ssize_t n, const int* slots, const double* values) noexcept nogil
    cdef bint is_opening(self) noexcept nogil
    cdef bint expects(self, Py_ssize_t slot, Py_ssize_t n_plain) noexcept nogil


cdef double omitted() noexcept nogil
