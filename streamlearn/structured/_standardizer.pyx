"""Standardises rows and keeps sparse ones sparse."""

cimport cython
from libc.math cimport fabs

from streamlearn._core.rows cimport Row
from streamlearn._core.scaler cimport Scaler

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef double REACH = 4  # in deviations, beyond which a value is clipped


cdef inline double _centre(double mean, double deviation) noexcept nogil:
    """Rises smoothly to the mean, from zero for any feature that is zero four times in five."""
    return mean - deviation / mean * deviation / 4 if 2 * fabs(mean) > deviation else 0


@cython.final
cdef class Standardizer:
    """Only common features are centred, so a row gains few entries. `_centred` lists them."""

    def __cinit__(self):
        self.scaler = Scaler(clip=10)
        self._centred, self._slots = np.zeros(0, np.int32), np.zeros(0, np.int32)
        self.reserve(1)

    cdef int reserve(self, Py_ssize_t width) except -1:
        if width > self._slots.shape[0]:
            self._centred = grown(self._centred, capacity_for(width))
            self._values = np.zeros(capacity_for(width))
            self._slots = np.zeros(capacity_for(width), np.int32)
        return self.scaler.reserve(width)

    cdef Row transform(self, Row row, bint learning) noexcept nogil:
        """The standardised row, valid until the next call. A missing value becomes the mean."""
        cdef Py_ssize_t i = 0, j = 0, n = 0
        cdef double value, mean, deviation
        cdef int slot
        if learning:
            self.scaler.update(row, 1)
        while i < row.nnz or j < self._n_centred:
            if j == self._n_centred or (i < row.nnz and row.slots[i] <= self._centred[j]):
                slot, value = row.slots[i], row.values[i]
                i += 1
                j += j < self._n_centred and self._centred[j] == slot
            else:
                slot, value = self._centred[j], 0
                j += 1
            mean, deviation = self.scaler.mean(slot), self.scaler.deviation(slot)
            value = (value if value == value else mean) - _centre(mean, deviation)
            self._slots[n] = slot
            self._values[n] = min(max(value / deviation, -REACH), REACH) if deviation else 0
            n += 1
        if learning:
            self._n_centred = 0
            for i in range(n):
                slot = self._slots[i]
                self._centred[self._n_centred] = slot
                self._n_centred += _is_centred(self.scaler, slot)
        return Row(n, &self._slots[0], &self._values[0], row.width, row.n_features)

    cdef void survey(self, Py_ssize_t width) noexcept:
        """Call this after the scaler has been changed wholesale."""
        cdef int slot
        self._n_centred = 0
        for slot in range(width):
            self._centred[self._n_centred] = slot
            self._n_centred += _is_centred(self.scaler, slot)


cdef inline bint _is_centred(Scaler scaler, int slot) noexcept nogil:
    return _centre(scaler.mean(slot), scaler.deviation(slot)) != 0
