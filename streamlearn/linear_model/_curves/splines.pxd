cdef Py_ssize_t evaluate(
    const double* knots, Py_ssize_t n_knots, double x, double* values
) noexcept nogil
