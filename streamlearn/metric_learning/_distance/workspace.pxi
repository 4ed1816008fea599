"""Scratch memory for measuring. Each caller brings its own, so a metric has many readers."""

cimport cython

import numpy as np

from streamlearn._core.arrays import extended


@cython.final
cdef class Workspace:
    def __init__(self):
        self.numbers, self.gap_slots = np.zeros((GAPS + N_GAPS, 1)), np.zeros((N_GAPS, 1), np.int32)
        self.filled_slots = np.zeros((2, 1), np.int32)

    cdef int reserve(self, Py_ssize_t length) except -1:
        """What the buffers held may be lost."""
        return _lengthen(self, length) if length > self.numbers.shape[1] else 0

    cdef void wipe(self) noexcept:
        self.numbers[:, :] = 0
        self.gap_slots[:, :] = 0
        self.filled_slots[:, :] = 0


cdef int _lengthen(Workspace work, Py_ssize_t length) except -1:
    work.gap_slots = np.zeros((N_GAPS, length), np.int32)
    work.filled_slots = np.zeros((2, length), np.int32)
    work.numbers = extended(np.zeros((0, 0)), GAPS + N_GAPS, length)  # most is never touched
    return 0
