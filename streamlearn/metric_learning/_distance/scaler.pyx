"""Running means and deviations, at a cost set by a row's non-zeros."""

cimport cython
from libc.math cimport copysign, fabs, sqrt

from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# The table's columns. CURRENT is the total weight when the feature was last brought up to date.
# HELD is its largest value, which stays outside the sums until there are enough to judge it by.
cdef enum:
    WEIGHT, MEAN, SQUARES, CURRENT, HELD, HELD_WEIGHT, N_COLUMNS

cdef double CLIP_AFTER = 10  # samples
cdef double RESCALE_AT = 1e20


@cython.final
cdef class Scaler:
    """Welford's update for each feature. An absent feature is zero, and NaN is left out.

    The zeros since a feature's last entry are folded in when it is next read. Forgetting
    multiplies the weight of each new sample instead of decaying the old. A value more than
    `clip` deviations out counts as being that far, so that one wild row cannot erase a feature.
    """

    def __init__(self, double forgetting, double clip):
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

    cdef void update(self, Row row) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* entry
        cdef double value, weight, share, total
        cdef Moments m
        self.unit /= self.forgetting
        if self.unit > RESCALE_AT:
            _rescale(self)
        weight = self.unit
        total = self.total + weight
        for i in range(row.nnz):
            entry = &self.table[row.slots[i], 0]
            m = _summed(entry, self.total)
            value, share = row.values[i], weight
            if value == value:
                if m.weight >= CLIP_AFTER * self.unit:
                    _absorb_clipped(&m, value, weight, self.clip)
                    value, share = entry[HELD], entry[HELD_WEIGHT]
                    entry[HELD] = entry[HELD_WEIGHT] = 0
                    if share > 0:
                        _absorb_clipped(&m, value, share, self.clip)
                else:
                    if fabs(value) > fabs(entry[HELD]):
                        value, entry[HELD] = entry[HELD], value
                        share, entry[HELD_WEIGHT] = entry[HELD_WEIGHT], share
                    if share > 0:
                        _absorb(&m, value - m.mean, share)
            entry[WEIGHT], entry[MEAN], entry[SQUARES] = m.weight, m.mean, m.squares
            entry[CURRENT] = total
        self.total = total

    cdef Moments moments(self, Py_ssize_t slot) noexcept nogil:
        cdef const double* entry = &self.table[slot, 0]
        cdef Moments m = _summed(entry, self.total)
        if entry[HELD_WEIGHT] > 0:
            _absorb(&m, entry[HELD] - m.mean, entry[HELD_WEIGHT])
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
            np.full(len(mean), self.total), np.zeros((len(mean), 2)),
        ])
        # Spare slots are not exported, so they must be as a load would leave them.
        used = np.concatenate([alignment[1] for alignment in alignments])
        self.forget(np.setdiff1d(np.arange(len(mean)), used))
        return 0

    cdef dict dump(self, Py_ssize_t width):
        return {"total": self.total, "unit": self.unit, "table": np.array(self.table[:width])}

    cdef int load(self, fields, Py_ssize_t width) except -1:
        self.total = fields.real("total", 0)
        self.unit = fields.real("unit", 1, RESCALE_AT)
        table = fields.array("table", (width, N_COLUMNS))
        sums = table[:, [WEIGHT, SQUARES, CURRENT, HELD_WEIGHT]]
        fields.require((sums >= 0).all(), "table", "has a negative weight")
        self.table = grown(table, capacity_for(width), N_COLUMNS)
        return 0


cdef inline void _absorb(Moments* m, double gap, double weight) noexcept nogil:
    """Add a point of this weight, which lies `gap` above the mean."""
    cdef double shift = gap * (weight / (m.weight + weight))
    m.squares += m.weight * gap * shift
    m.mean += shift
    m.weight += weight


cdef inline void _absorb_clipped(
    Moments* m, double value, double weight, double clip
) noexcept nogil:
    cdef double gap = value - m.mean, reach = clip * clip * m.squares
    if m.squares > 0 and gap * gap * m.weight > reach:
        gap = copysign(sqrt(reach / m.weight), gap)
    _absorb(m, gap, weight)


cdef inline Moments _summed(const double* entry, double total) noexcept nogil:
    """A feature's sums, with the zeros since its last entry."""
    cdef Moments m = Moments(entry[WEIGHT], entry[MEAN], entry[SQUARES])
    if total > entry[CURRENT]:
        _absorb(&m, -m.mean, total - entry[CURRENT])
    return m


cdef void _rescale(Scaler scaler) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(scaler.table.shape[0]):
        scaler.table[slot, WEIGHT] /= scaler.unit
        scaler.table[slot, SQUARES] /= scaler.unit
        scaler.table[slot, CURRENT] /= scaler.unit
        scaler.table[slot, HELD_WEIGHT] /= scaler.unit
    scaler.total /= scaler.unit
    scaler.unit = 1
