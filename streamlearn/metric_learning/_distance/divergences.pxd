cdef class Divergence:
    cdef double identity
    cdef double lowest
    cdef double highest

    cdef double weight(self, double value) noexcept nogil
    cdef double shrink(self, double value, double tau) noexcept nogil
    cdef double stride(self, double descent, double form) noexcept nogil
    cdef double length(self, double norm2, double form, double unit, double mu) noexcept nogil
    cdef double moved(self, double threshold, double ascent) noexcept nogil
