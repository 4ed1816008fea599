"""Strengthens a penalty just enough to keep a given number of features, or of groups."""

cimport cython
from libc.math cimport sqrt

from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tables cimport refresh_if_due

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# Trimming leaves this share of the budget in use, so that its cost is spread over many samples.
cdef double TRIMMED = 0.95


@cython.final
cdef class Budget:
    """The budget of Martins, Smith, Aguiar and Figueiredo (2011), held after every sample.

    FTRL zeroes a row whose z is under a threshold, which is `level` times the penalty's alpha.
    The level never falls, so a row can gain weights only by being updated. Marking such rows
    bounds the count without a pass over the table.
    """

    def __init__(self, FTRL ftrl, Py_ssize_t size, bint counts_groups):
        self.ftrl, self.size, self.counts_groups = ftrl, size, counts_groups
        self.marked, self.is_marked = np.zeros(0, np.int32), np.zeros(0, np.uint8)
        self._weights = np.zeros(1)

    cdef int reserve(self) except -1:
        if self.ftrl.n_rows > self.is_marked.shape[0]:
            self.marked = grown(self.marked, capacity_for(self.ftrl.n_rows))
            self.is_marked = grown(self.is_marked, self.marked.shape[0])  # last, as it is the test
        if self.ftrl.n_outputs > self._weights.shape[0]:
            self._weights = np.zeros(self.ftrl.n_outputs)
        return 0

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

    cdef int recount(self) except -1:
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

    cdef dict dump(self):
        return {"level": self.level, "marked": np.array(self.marked[:self.n_marked])}

    cdef int load(self, fields) except -1:
        marked = fields.array("marked", (None,), np.int32, low=0, high=self.ftrl.n_rows - 1)
        fields.require(len(np.unique(marked)) == len(marked), "marked", "repeats a row")
        fields.require(self.ftrl.strength >= 1, "level", "is under the penalty's own")
        self.level, self.n_marked = fields.real("level", 0), len(marked)
        self.reserve()
        np.asarray(self.marked)[:self.n_marked] = marked
        np.asarray(self.is_marked)[marked] = True
        return 0
