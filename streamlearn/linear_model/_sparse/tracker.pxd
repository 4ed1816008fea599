cdef class Tracker:
    cdef readonly bint automatic
    cdef bint relaxes, rescales
    cdef readonly Py_ssize_t size, chosen
    cdef readonly double strength
    cdef public object weights
    cdef double[::1] lipschitz
    # The candidates' recent losses, and the squares of their differences.
    cdef double[::1] losses
    cdef double[:, ::1] spreads

    cdef void record(self, const double* losses, double weight, double kept) noexcept nogil
    cdef void _choose(self) noexcept
