cdef class Loss:
    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil
