from streamlearn.penalties._operator cimport Operator


cdef class Quadratic:
    cdef readonly list grams
    cdef readonly object gram_of, cross, variances
    cdef Py_ssize_t[::1] _addresses
    cdef const double[:, ::1] _cross
    cdef double[:, ::1] _transposed

    cdef void evaluate(self, const double* w, double* gradient) noexcept nogil


cdef class Descent:
    cdef Operator operator
    cdef const double[::1] curvatures
    cdef double[::1] steps, roots, inverses  # the last two of the curvatures
    cdef double[:, :, ::1] buffers
    cdef double momentum, steepest, dual_unit
    cdef readonly double lipschitz
    # The largest violation of optimality, with each row's gradient over the root of its curvature.
    cdef readonly double residual
    cdef readonly Py_ssize_t iterations

    cdef void restart(self, const double* start, double lipschitz) noexcept nogil
    cdef bint iterate(self, Quadratic loss, Py_ssize_t n_steps, double tolerance) noexcept nogil
    cdef void store(self, double* weights) noexcept nogil
    cdef void _copy(self, int source, int target) noexcept nogil
    cdef bint _verify(self) noexcept nogil
    cdef void _step(self) noexcept nogil
