"""Chooses among candidates by their losses on rows that none of them has learned."""

cimport cython
from libc.math cimport sqrt

import numpy as np

cdef double CLOSE = 0.01  # of the best loss


@cython.final
cdef class Contest:
    """The candidates' recent losses, and the squares of their differences."""

    def __init__(self, Py_ssize_t size):
        self.size = size
        self.losses, self.spreads = np.zeros(size), np.zeros((size, size))

    cdef void record(self, const double* losses, double weight, double kept) noexcept nogil:
        """Add the candidates' losses on one row, after keeping this share of the earlier ones."""
        cdef Py_ssize_t a, b
        cdef double gap
        for a in range(self.size):
            self.losses[a] = kept * self.losses[a] + weight * losses[a]
            for b in range(self.size):
                gap = weight * (losses[a] - losses[b])
                self.spreads[a, b] = kept * kept * self.spreads[a, b] + gap * gap

    cdef Py_ssize_t winner(self, double close_errors, double far_errors) noexcept nogil:
        """The first that is within so many standard errors of the best, if it is close or far."""
        cdef Py_ssize_t i, best = 0
        cdef double excess, errors
        for i in range(self.size):
            if self.losses[i] < self.losses[best]:
                best = i
        for i in range(best):
            excess = self.losses[i] - self.losses[best]
            errors = close_errors if excess <= CLOSE * self.losses[best] else far_errors
            if excess <= errors * sqrt(self.spreads[best, i]):
                return i
        return best

    def pooled(self, list others):
        """A new contest that judges as these do on average."""
        cdef Contest other, pooled = Contest(self.size)
        pooled.losses = np.mean([other.losses for other in others], axis=0)
        pooled.spreads = np.mean([other.spreads for other in others], axis=0)
        return pooled

    def dump(self):
        return {"losses": np.array(self.losses), "spreads": np.array(self.spreads)}

    def load(self, fields):
        self.losses = fields.array("losses", (self.size,), low=0)
        self.spreads = fields.array("spreads", (self.size, self.size), low=0)
