"""A mini-batch in C memory, handed to a kernel in short runs of rows."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport int64_t

from time import perf_counter

import numpy as np

from streamlearn._core import values
from streamlearn._core.progress import current as current_bars

# Between runs the lock is free and Ctrl-C is heard. Their lengths never change a result.
cdef double RUN_SECONDS = 0.01
cdef Py_ssize_t RUN_ENTRIES = 1 << 16
cdef Py_ssize_t RUN_ROWS = 1024


cdef class Batch:
    """Rows of floats under column names, with NaN for missing. It can be gone through once.

    `matrix` is a two-dimensional array, or a SciPy CSR matrix without duplicate entries.
    Each `group` consecutive rows are one sample, such as a pair, and stay in one run.
    """

    def __init__(self, names, matrix, Py_ssize_t group=1):
        self.names = names
        self.n_rows = matrix.shape[0]
        self.group = group
        self.is_dense = isinstance(matrix, np.ndarray)
        if len(names) != matrix.shape[1] or group < 1 or self.n_rows % group:
            raise ValueError("the names or the grouping do not fit the matrix")
        if self.is_dense:
            self.values = np.ascontiguousarray(matrix, np.float64).reshape(-1)
            self.starts = np.arange(self.n_rows + 1, dtype=np.int64) * len(names)
        else:
            self.values = np.ascontiguousarray(matrix.data, np.float64)
            self.starts = np.ascontiguousarray(matrix.indptr, np.int64)
            self.columns = np.ascontiguousarray(matrix.indices, np.int32)
        self.array_width = len(names) if self.is_dense and type(names) is range else 0
        self.evictions = -1
        self._run_length = 1

    def __len__(self):
        return self.n_rows // self.group

    def labelled(self, targets, weights=None):
        """This batch, carrying checked targets and weights. The weights default to 1."""
        self.targets = targets
        self.weights = np.ones(len(self)) if weights is None else weights
        return self

    def check(self, double largest, bint counts):
        """Refuse the batch if a value is beyond `largest`, or is a negative count."""
        cdef Py_ssize_t row
        cdef int64_t entry = 0, end = self.starts[self.n_rows]
        cdef double value = 0
        with nogil:
            while entry < end:
                value = self.values[entry]
                if fabs(value) > largest or (counts and value < 0):
                    break
                entry += 1
        if entry < end:
            row = np.searchsorted(self.starts, entry, side="right") - 1
            name = self.names[self.column(row, entry)]
            subject = values.describe("feature", name, row // self.group)
            raise values.out_of_range(value, subject, largest)

    cpdef bint advance(self) except -1:
        """Move to the next run, and say whether there is one. Call it without the lock."""
        if (bars := current_bars()) is not None:
            bars.show(self.stop // self.group, len(self), "row")
        cdef double now = perf_counter()
        if self.stop == self.n_rows:
            return False
        if self.stop:
            PyErr_CheckSignals()
            if now - self._run_began < RUN_SECONDS:
                self._run_length = min(2 * (self.stop - self.start) // self.group, RUN_ROWS)
            else:
                self._run_length = max(self._run_length // 4, 1)
        self._run_began = now
        self.start = self.stop
        self.stop += self.group
        for _ in range(self._run_length - 1):
            if self.stop == self.n_rows:
                break
            if self.starts[self.stop] - self.starts[self.start] > RUN_ENTRIES:
                break
            self.stop += self.group
        return True
