cimport cython


@cython.final
cdef class Newton:
    cdef Py_ssize_t n
    cdef double doubt
    cdef double drift
    cdef double[::1] weights
    cdef double[:, ::1] covariance  # of the first weights
    cdef double[::1] variances  # of the others
    cdef double[::1] direction

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void step(self, const double* x, double slope, double curvature) noexcept nogil
    cdef void forget(self, Py_ssize_t j) noexcept nogil
    cdef int average(self, list parts, list places) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1
