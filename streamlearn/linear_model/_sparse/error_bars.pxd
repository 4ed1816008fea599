cimport cython


@cython.final
cdef class ErrorBars:
    cdef list intervals
    cdef Py_ssize_t[::1] addresses
    cdef double[:, ::1] lines

    cpdef int reserve(self, Py_ssize_t n_targets) except -1
    cdef void record(self, Py_ssize_t k, double prediction, double target) noexcept nogil
