from libc.math cimport copysign, fabs


cdef inline double soft(double x, double tau) noexcept nogil:
    """The proximal step of tau |x|."""
    return 0.0 if fabs(x) <= tau else x - copysign(tau, x)
