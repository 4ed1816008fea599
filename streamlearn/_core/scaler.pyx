"""Running means and deviations, at a cost set by a row's non-zeros."""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# The table's columns. CURRENT is the total weight when the feature was last brought up to date.
cdef enum:
    WEIGHT, MEAN, SQUARES, CURRENT, N_COLUMNS

cdef double CLIP_AFTER = 10  # samples
cdef double RESCALE_AT = 1e20


cdef class Scaler:
    """Welford's update for each feature. An absent feature is zero, and NaN is left out.

    The zeros since a feature's last entry are folded in when it is next read. Forgetting
    multiplies the weight of each new sample instead of decaying the old. A value more than
    `clip` deviations out counts as being that far, so that one wild row cannot erase a feature.
    """

    def __init__(self, double forgetting=1.0, double clip=INFINITY):
        self.forgetting = forgetting
        self.clip = clip
        self.unit = 1
        self.table = np.zeros((1, N_COLUMNS))

    cdef int reserve(self, Py_ssize_t width) except -1:
        if width > self.table.shape[0]:
            self.table = grown(self.table, capacity_for(width), N_COLUMNS)
        return 0

    cdef int forget(self, slots) except -1:
        np.asarray(self.table)[slots] = 0
        return 0

    cdef void update(self, Row row, double weight) noexcept nogil:
        cdef Py_ssize_t i, slot
        cdef Moments m
        cdef double gap, reach, total
        self.unit /= self.forgetting
        if self.unit > RESCALE_AT:
            _rescale(self)
        weight *= self.unit
        total = self.total + weight
        for i in range(row.nnz):
            slot = row.slots[i]
            m = self.moments(slot)
            gap = row.values[i] - m.mean
            if gap == gap and weight > 0:
                if m.squares > 0 and m.weight >= CLIP_AFTER * self.unit:
                    reach = self.clip * self.clip * m.squares
                    if gap * gap * m.weight > reach:
                        gap = copysign(sqrt(reach / m.weight), gap)
                _absorb(&m, gap, weight)
            self.table[slot, WEIGHT] = m.weight
            self.table[slot, MEAN] = m.mean
            self.table[slot, SQUARES] = m.squares
            self.table[slot, CURRENT] = total
        self.total = total

    cdef Moments moments(self, Py_ssize_t slot) noexcept nogil:
        cdef Moments m
        cdef double zeros = self.total - self.table[slot, CURRENT]
        m.weight = self.table[slot, WEIGHT]
        m.mean = self.table[slot, MEAN]
        m.squares = self.table[slot, SQUARES]
        if zeros > 0:
            _absorb(&m, -m.mean, zeros)
        return m

    cdef double mean(self, Py_ssize_t slot) noexcept nogil:
        return self.moments(slot).mean

    cdef double deviation(self, Py_ssize_t slot) noexcept nogil:
        """The standard deviation; zero for a feature that is constant up to rounding."""
        cdef Moments m = self.moments(slot)
        cdef double deviation = sqrt(m.squares / m.weight) if m.weight > 0 else 0
        return deviation if deviation > max(1e-14 * fabs(m.mean), 1e-140) else 0

    cdef int average(self, list others, list alignments) except -1:
        """Pool the others' moments, at their mean weight. An alignment is (their slots, ours)."""
        cdef Scaler other
        cdef Moments m
        cdef double[:, :, ::1] parts = np.zeros((3, len(others), self.table.shape[0]))
        cdef Py_ssize_t i, theirs, ours
        for i, other in enumerate(others):
            parts[WEIGHT, i, :] = other.total / other.unit  # a feature that it lacks was all zeros
            for theirs, ours in zip(*alignments[i]):
                m = other.moments(theirs)
                parts[WEIGHT, i, ours] = m.weight / other.unit
                parts[MEAN, i, ours] = m.mean
                parts[SQUARES, i, ours] = m.squares / other.unit
        weights, means, squares = np.asarray(parts)
        mean = (weights * means).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        self.unit, self.total = 1, np.mean([other.total / other.unit for other in others])
        self.table = np.column_stack([
            weights.mean(axis=0), mean, (squares + weights * (means - mean) ** 2).mean(axis=0),
            np.full(len(mean), self.total),
        ])
        return 0

    cdef dict dump(self, Py_ssize_t width):
        return {"total": self.total, "unit": self.unit, "table": np.array(self.table[:width])}

    cdef int load(self, fields, Py_ssize_t width) except -1:
        self.total = fields.real("total", 0)
        self.unit = fields.real("unit", 1, RESCALE_AT)
        table = fields.array("table", (width, N_COLUMNS))
        fields.require((table[:, [WEIGHT, SQUARES, CURRENT]] >= 0).all(), "table", "is negative")
        self.table = grown(table, capacity_for(width), N_COLUMNS)
        return 0


cdef inline void _absorb(Moments* m, double gap, double weight) noexcept nogil:
    """Add a point of this weight, which lies `gap` above the mean."""
    cdef double shift = gap * (weight / (m.weight + weight))
    m.squares += m.weight * gap * shift
    m.mean += shift
    m.weight += weight


cdef void _rescale(Scaler scaler) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(scaler.table.shape[0]):
        scaler.table[slot, WEIGHT] /= scaler.unit
        scaler.table[slot, SQUARES] /= scaler.unit
        scaler.table[slot, CURRENT] /= scaler.unit
    scaler.total /= scaler.unit
    scaler.unit = 1
