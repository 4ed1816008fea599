cimport cython

from streamlearn._core.rows cimport Row


@cython.final
cdef class WildValues:
    cdef readonly Py_ssize_t width
    cdef double n_rows
    cdef double[:, ::1] hulls
    cdef double[:, ::1] sketches

    # The features for which even zero is wild, ascending.
    cdef Py_ssize_t n_never_zero
    cdef int[::1] never_zero

    # What the last `observe` or `tamed` found: its row, and the features that began again.
    cdef double[::1] values
    cdef int[::1] slots
    cdef Py_ssize_t n_restarted
    cdef int[::1] restarted

    # What the user has yet to be told: for each slot, and as a list of slots.
    cdef unsigned char[::1] news
    cdef Py_ssize_t n_unreported
    cdef int[::1] unreported

    cpdef int reserve(self, Py_ssize_t width) except -1
    cdef int forget(self, slots) except -1
    cdef Row observe(self, Row row) noexcept nogil
    cdef void bounds(self, Py_ssize_t slot, double* low, double* high) noexcept nogil
    cdef bint is_wild(self, Py_ssize_t slot, double value) noexcept nogil
    cdef double n_wild(self, Py_ssize_t slot) noexcept nogil
    cdef Row tamed(self, Row row) noexcept nogil
    cdef Row tamed_into(self, Row row, int* slots, double* values) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1
