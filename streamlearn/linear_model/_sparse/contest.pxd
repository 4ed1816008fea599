cimport cython


@cython.final
cdef class Contest:
    cdef readonly Py_ssize_t size
    cdef double[::1] losses
    cdef double[:, ::1] spreads

    cdef void record(self, const double* losses, double weight, double kept) noexcept nogil
    cdef Py_ssize_t winner(self, double close_errors, double far_errors) noexcept nogil
