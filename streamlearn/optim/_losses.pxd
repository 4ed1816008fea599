from streamlearn._core.part cimport Part


cdef class Loss(Part):
    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil
    cdef void curve(
        self, Py_ssize_t n, const double* scores, const double* y, const double* gradient,
        double* curvatures,
    ) noexcept nogil
    cdef void observe(
        self, Py_ssize_t n, const double* scores, const double* y, double share
    ) noexcept nogil
    cdef double respond(self, Py_ssize_t k, double score) noexcept nogil
    cdef double link(self, double y) noexcept nogil


cdef class Scaled(Loss):
    cdef public double[::1] scales
