"""Prediction intervals from recent errors: split conformal prediction on a sliding window.

A model records each error before it learns the row, divided by whatever scale it expected there.
The interval is its prediction plus that scale times the errors' quantiles (Lei, G'Sell, Rinaldo,
Tibshirani and Wasserman, "Distribution-free predictive inference for regression", 2018).
"""

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.string cimport memmove

from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Value

cdef enum:
    MEMORY = 500  # errors


@cython.final
cdef class Intervals(Part):
    FIELDS = (Value("errors"),)

    def __init__(self):
        self.ring, self.ascending = np.zeros(MEMORY), np.zeros(MEMORY + 1)

    cdef void record(self, double error) noexcept nogil:
        """Take an error, which is the target minus the prediction, in place of the oldest."""
        if not isfinite(error):  # it has no place in the order
            return
        cdef Py_ssize_t oldest = self.arrivals % MEMORY, free = self.count
        cdef double* ascending = &self.ascending[0]
        cdef Py_ssize_t at = _first_not_below(ascending, self.count, error)
        if self.count == MEMORY:
            free = _first_not_below(ascending, self.count, self.ring[oldest])
        if free < at:
            at -= 1
            memmove(ascending + free, ascending + free + 1, (at - free) * sizeof(double))
        else:
            memmove(ascending + at + 1, ascending + at, (free - at) * sizeof(double))
        ascending[at] = self.ring[oldest] = error
        self.count += self.count < MEMORY
        self.arrivals += 1

    cdef void bounds(self, double confidence, double* low, double* high) noexcept nogil:
        """What the next error lies between. With too few errors, that is anything."""
        cdef Py_ssize_t outside = <Py_ssize_t>((self.count + 1) * (1 - confidence) / 2 + 1e-9)
        low[0] = self.ascending[outside - 1] if outside else -INFINITY
        high[0] = self.ascending[self.count - outside] if outside else INFINITY

    def at(self, double confidence):
        cdef double low, high
        self.bounds(confidence, &low, &high)
        return low, high

    cpdef int pool(self, list others) except -1:
        """Record the others' errors, taking turns, with the newest last."""
        cdef Intervals other
        cdef Py_ssize_t age
        for age in range(MEMORY, 0, -1):
            for other in others:
                if age <= other.count:
                    self.record(other.ring[(other.arrivals - age) % MEMORY])
        return 0

    @property
    def errors(self):
        """Oldest first."""
        return np.roll(self.ring[:self.count], -(self.arrivals % max(self.count, 1)))

    @errors.setter
    def errors(self, fields):
        for error in fields.array("errors", (None,)).tolist():
            self.record(error)


cdef inline Py_ssize_t _first_not_below(
    const double* ascending, Py_ssize_t count, double value
) noexcept nogil:
    """A binary search with no branch on the values, which would often be mispredicted."""
    cdef Py_ssize_t low = 0, half
    while count > 1:
        half = count // 2
        low += half * (ascending[low + half - 1] < value)
        count -= half
    return low + (count > 0 and ascending[low] < value)
