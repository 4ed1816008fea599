# The one way to choose among candidates.

cdef double CLOSE = 0.01  # of the best loss


@cython.final
cdef class Selector(Part):
    """Chooses among candidates by their recent losses on rows that none of them had learned.

    They are in order of preference, and the first that is not clearly beaten wins. `spreads` sums
    the squares of the differences between their losses.
    """

    cdef readonly Py_ssize_t size
    cdef public Py_ssize_t chosen
    cdef public double[::1] losses
    cdef public double[:, ::1] spreads

    FIELDS = (
        Integer("chosen"),
        Array("losses", ("size",), low=0),
        Array("spreads", ("size", "size"), low=0),
    )

    def __init__(self, Py_ssize_t size):
        self.size = size
        self.allocate()

    cdef void record(self, const double* losses, double weight, double kept) noexcept nogil:
        """Add the candidates' losses on one row, after keeping this share of the earlier ones."""
        cdef Py_ssize_t a, b
        cdef double gap
        for a in range(self.size):
            self.losses[a] = kept * self.losses[a] + weight * losses[a]
            for b in range(a):
                gap = weight * (losses[a] - losses[b])
                self.spreads[a, b] = kept * kept * self.spreads[a, b] + gap * gap

    cdef Py_ssize_t _winner(
        self, double close_errors, double far_errors, double slack
    ) noexcept nogil:
        cdef Py_ssize_t i, best = 0
        cdef double excess, errors
        for i in range(self.size):
            if self.losses[i] < self.losses[best]:
                best = i
        for i in range(best):
            excess = self.losses[i] - self.losses[best]
            errors = close_errors if excess <= CLOSE * self.losses[best] else far_errors
            if excess <= slack + errors * sqrt(self.spreads[best, i]):
                return i
        return best

    def winner(self, double close_errors, double far_errors):
        """The first that is within so many standard errors of the best, if it is close or far."""
        return self._winner(close_errors, far_errors, 0)

    cpdef int after_load(self, fields) except -1:
        fields.require(self.chosen < self.size, "chosen", "is out of range")
        return 0
