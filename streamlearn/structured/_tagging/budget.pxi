"""Strengthens a penalty just enough to keep a given number of features, or of groups."""

cimport cython
from libc.math cimport sqrt

from streamlearn._core.part cimport Part
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tables cimport refresh_if_due

import numpy as np

from streamlearn._core.layout import Array, Axis, Integer, Real

# Trimming leaves this share of the budget in use, so that its cost is spread over many samples.
cdef double TRIMMED = 0.95


@cython.final
cdef class Budget(Part):
    """The budget of Martins, Smith, Aguiar and Figueiredo (2011), held after every sample.

    FTRL zeroes a row whose z is under a threshold, which is `level` times the penalty's alpha.
    The level never falls, so a row can gain weights only by being updated. Marking such rows
    bounds the count without a pass over the table.
    """

    cdef readonly FTRL ftrl
    cdef Py_ssize_t size
    cdef readonly bint counts_groups
    cdef public double level
    cdef public Py_ssize_t n_marked
    cdef public int[::1] marked
    cdef public unsigned char[::1] is_marked
    cdef public double[::1] _weights

    FIELDS = (
        Axis("slots", "ftrl.n_rows"),
        Axis("labels", "ftrl.n_outputs"),
        Real("level", 0),
        Integer("n_marked"),
        Array("marked", ("n_marked",), np.int32, low=0),
        Array("is_marked", ("slots",), np.uint8, stored=False),
        Array("_weights", ("labels",), stored=False),
    )

    def __init__(self, FTRL ftrl, Py_ssize_t size, bint counts_groups):
        self.ftrl, self.size, self.counts_groups = ftrl, size, counts_groups
        self.allocate()

    cpdef int after_load(self, fields) except -1:
        marked = np.asarray(self.marked)[:self.n_marked]
        are_rows = len(np.unique(marked)) == len(marked) and (marked < self.ftrl.n_rows).all()
        fields.require(are_rows, "marked", "are not distinct rows")
        fields.require(self.ftrl.strength >= 1, "level", "is under the penalty's own")
        np.asarray(self.is_marked)[marked] = True
        return self.reserve()

    cdef int reserve(self) except -1:
        self.grow("slots", self.ftrl.n_rows)
        self.grow("n_marked", self.ftrl.n_rows)
        return self.grow("labels", self.ftrl.n_outputs)

    cdef bint has_weights(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t k
        if self.ftrl.weights(row, &self._weights[0]):
            for k in range(self.ftrl.n_outputs):
                if self._weights[k]:
                    return True
        return False

    cdef void note(self, Py_ssize_t row) noexcept nogil:
        """Call this after updating a row."""
        if not self.counts_groups and not self.is_marked[row] and self.has_weights(row):
            self.marked[self.n_marked], self.is_marked[row] = row, True
            self.n_marked += 1

    cdef int enforce(self) except -1 nogil:
        """Call this after each sample. The penalties that a budget takes refresh with no Python."""
        refresh_if_due(self.ftrl)
        self.ftrl.tune(0, max(1, self.level / self.ftrl.total))
        if self.counts_groups and self._count(self.ftrl.strength) > self.size:
            self._trim(self.size)
        elif self.n_marked > self.size:
            self._trim(max(1, <int>(TRIMMED * self.size)))
        self.level = self.ftrl.strength * self.ftrl.total
        return 0

    cpdef int recount(self) except -1:
        """Call this after rows have been changed wholesale."""
        cdef Py_ssize_t row
        if self.ftrl.total:
            self.ftrl.tune(0, max(1, self.level / self.ftrl.total))
            for row in range(self.ftrl.n_rows):
                self.note(row)
            self.enforce()
        return 0

    cdef Py_ssize_t _count(self, double strength) except -1 nogil:
        """Set the strength, and count what is then kept."""
        cdef Py_ssize_t i, count = 0
        self.ftrl.tune(0, strength)
        if self.counts_groups:
            with gil:
                return self.ftrl.n_kept()
        for i in range(self.n_marked):
            count += self.has_weights(self.marked[i])
        return count

    cdef int _trim(self, Py_ssize_t target) except -1 nogil:
        cdef Py_ssize_t i, row, n = self.n_marked
        cdef double low = self.ftrl.strength, high = low, step = 1.1
        while high < 1e200 and self._count(high) > target:  # a damaged row may never drop
            low, high, step = high, high * step, min(step * step, 1e3)
        while high > 1.01 * low:
            if self._count(sqrt(low) * sqrt(high)) > target:
                low = sqrt(low) * sqrt(high)
            else:
                high = sqrt(low) * sqrt(high)
        self.ftrl.tune(0, high)
        self.n_marked = 0
        for i in range(n):
            row = self.marked[i]
            self.is_marked[row] = False
            self.note(row)
        return 0
