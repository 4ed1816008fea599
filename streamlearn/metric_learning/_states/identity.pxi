"""Rows as they are: what a metric that has learned nothing makes of them."""

from libc.limits cimport INT_MAX

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState

import numpy as np


cdef class Identity(RowState):
    """It serves one call. A category becomes a 1 under (column, value)."""

    def __init__(self, nominal):
        RowState.__init__(self, INT_MAX, None, nominal, keeps_missing=True, names_zeros=True)

    cdef int reserve(self, Py_ssize_t width) except -1:
        return 0

    def transform_one(self, x):
        self.admit(x)
        return dict(zip(self.features.names(), np.nan_to_num(_table(self)[0]).tolist()))

    def transform_many(self, Batch batch):
        """Each run's rows, with their column names."""
        runs = []
        while batch.advance():
            self.admit_run(batch)
            runs.append((_table(self), self.features.names()))
        return runs or [(np.zeros((0, 0)), [])]


cdef object _table(Identity state):
    cdef double[:, ::1] table = np.zeros((state.rows.n_rows, state.features.width))
    cdef Py_ssize_t i, j
    cdef Row row
    for i in range(state.rows.n_rows):
        row = state.rows.row(i)
        for j in range(row.nnz):
            table[i, row.slots[j]] = row.values[j]
    return np.asarray(table)[:, state.features.slots()]
