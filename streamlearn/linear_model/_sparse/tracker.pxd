from streamlearn.linear_model._sparse.contest cimport Contest

cdef enum:
    LARGEST_LOSS = 10  # variances of the target, or nats: what one row can count in a contest


cdef class Tracker:
    cdef readonly bint automatic, rescales
    cdef bint relaxes
    cdef readonly Py_ssize_t size, chosen
    cdef Py_ssize_t turn
    cdef readonly double strength
    cdef readonly object weights
    cdef readonly Contest contest
    cdef double[::1] levels, lipschitz

    cdef Tracker _draft(self)
    cdef void judge(
        self, const double* losses, double weight, double count, double forgetting
    ) noexcept nogil
