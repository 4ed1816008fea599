cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row


@cython.final
cdef class Window:
    cdef Py_ssize_t size
    cdef Py_ssize_t count
    cdef int64_t arrivals
    cdef double[::1] targets

    # The rows lie end to end, oldest first, from `head` to `tail`.
    cdef int64_t[:, ::1] spans
    cdef Py_ssize_t head
    cdef Py_ssize_t tail
    cdef int[::1] slots
    cdef double[::1] values

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1
    cdef Py_ssize_t push(self, Row row, double target) noexcept nogil
    cdef Row row(self, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t newest(self) noexcept nogil
    cdef Py_ssize_t age(self, Py_ssize_t position) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1
