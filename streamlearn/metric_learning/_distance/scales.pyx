"""The diagonal in front of the learned matrix: each feature's unit, times its relevance.

The unit is the standard deviation, widened for a feature that is mostly zero: otherwise a rare
word would outweigh every common one. The relevance compares a feature's gaps in dissimilar and
in similar pairs, as Relief does (Kira and Rendell, 1992). With n numbers to estimate and not n^2,
it finds noise columns long before the matrix can, and it has no step size to go wrong.
"""

cimport cython
from libc.math cimport fabs, pow, sqrt

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.scaler cimport Scaler

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef double FORGETTING = 1 - 1 / 5000.0
cdef double CLIP = 10  # deviations, in the running moments
cdef double WIDEST_GAP = 4  # deviations, in the evidence
cdef double PRIOR_GAPS = 20  # the evidence that a feature starts with, on both sides
cdef double GAP_MEMORY = 1000  # pairs that have the feature
# A heavy feature picks neighbours that are close in it, which makes it look more relevant still.
cdef double HIGHEST_RATIO = 2.5
cdef Py_ssize_t N_COLUMNS = sizeof(Feature) // sizeof(double)


@cython.final
cdef class Scales:
    """Without `standardize` every factor stays 1, and only the moments are kept."""

    def __init__(self, bint standardize):
        self.scaler = Scaler(FORGETTING, CLIP)
        self.standardize = standardize
        self.similar_share = 0.5
        self.table = np.zeros((0, N_COLUMNS))
        self.factors = np.zeros(0)
        self.reserve(1)

    cdef int reserve(self, Py_ssize_t width) except -1:
        cdef Py_ssize_t before = self.factors.shape[0]
        self.scaler.reserve(width)
        if width > before:
            self.table = grown(self.table, capacity_for(width), N_COLUMNS)
            self.factors = grown(self.factors, capacity_for(width))
            _reset(self, np.arange(before, capacity_for(width)))
        return 0

    cdef int forget(self, slots) except -1:
        self.scaler.forget(slots)
        return _reset(self, slots)

    cdef void observe(self, Row row) noexcept nogil:
        cdef Py_ssize_t i, slot
        cdef double absence
        cdef Feature* feature
        self.scaler.update(row)
        self.rows += 1
        for i in range(row.nnz):
            slot = row.slots[i]
            feature = self.feature(slot)
            absence = self.rows - feature.last_seen
            feature.presence *= FORGETTING if absence == 1 else pow(FORGETTING, absence)
            feature.presence += 1
            feature.last_seen = self.rows
            _rescale(self, slot)

    cdef void weigh(self, Row u, bint similar, double weight) noexcept nogil:
        """Count the gaps of a scaled difference as evidence."""
        cdef Py_ssize_t i
        cdef Feature* feature
        cdef double gap, kept = 1 - weight / GAP_MEMORY
        for i in range(u.nnz):
            feature = self.feature(u.slots[i])
            gap = weight * min(fabs(u.values[i]) / feature.relevance, WIDEST_GAP)
            feature.near = kept * feature.near + (gap if similar else 0)
            feature.far = kept * feature.far + (0 if similar else gap)

    cdef void revise(self, Row u) noexcept nogil:
        """Bring the relevance of a difference's features up to date with the evidence."""
        cdef Py_ssize_t i
        cdef Feature* feature
        for i in range(u.nnz):
            feature = self.feature(u.slots[i])
            feature.relevance = _relevance(feature)
            self.factors[u.slots[i]] = feature.unit * feature.relevance

    cdef double balance(self, bint similar) noexcept nogil:
        """The weight that makes a lone pair's kind count as half of the stream."""
        self.similar_share += (similar - self.similar_share) / min(self.rows / 2.0 + 2, 1000)
        return 0.5 / max(self.similar_share if similar else 1 - self.similar_share, 0.01)

    cdef int average(self, list others, list alignments) except -1:
        """Become the others' mean. An alignment is (their slots, ours)."""
        cdef Scales other
        cdef Feature* feature
        cdef Py_ssize_t slot
        self.scaler.average([other.scaler for other in others], alignments)
        table = np.zeros_like(self.table)
        for other, (theirs, ours) in zip(others, alignments):
            table[ours] += np.asarray(other.table)[theirs] / len(others)
        self.table = table
        self.rows = max([other.rows for other in others])
        self.similar_share = np.mean([other.similar_share for other in others])
        self.scaler.reserve(len(table))
        for slot in range(len(table)):
            feature = self.feature(slot)
            feature.last_seen = self.rows if feature.presence else 0
            feature.relevance = _relevance(feature)
            _rescale(self, slot)
        return 0

    cdef dict dump(self, Py_ssize_t width):
        return {
            "scaler": self.scaler.dump(width),
            "rows": self.rows,
            "similar_share": self.similar_share,
            "table": np.array(self.table[:width]),
        }

    cdef int load(self, fields, Py_ssize_t width) except -1:
        cdef Py_ssize_t slot
        self.scaler.load(fields.section("scaler"), width)
        self.rows = fields.integer("rows")
        self.similar_share = fields.real("similar_share", 0, 1)
        table = fields.array("table", (width, N_COLUMNS), low=0, high=1e150)
        np.asarray(self.table)[:width] = table
        for slot in range(width):
            fields.require(1e-9 < self.feature(slot).relevance < 1e9, "table", "is out of range")
            if self.standardize:
                self.factors[slot] = self.feature(slot).unit * self.feature(slot).relevance
        return 0


cdef inline double _relevance(const Feature* feature) noexcept nogil:
    cdef double ratio = (feature.far + PRIOR_GAPS) / (feature.near + PRIOR_GAPS)
    ratio = min(ratio, HIGHEST_RATIO)
    return ratio * ratio * ratio


cdef inline void _rescale(Scales scales, Py_ssize_t slot) noexcept nogil:
    cdef Feature* feature = scales.feature(slot)
    cdef double deviation, share
    if scales.standardize:
        deviation = scales.scaler.deviation(slot)
        share = 2 * feature.presence * scales.scaler.unit / scales.scaler.total
        feature.unit = (sqrt(share) if share < 1 else 1) / deviation if deviation else 0
        scales.factors[slot] = feature.unit * feature.relevance


cdef int _reset(Scales scales, slots) except -1:
    np.asarray(scales.table)[slots] = 0
    np.asarray(scales.table)[slots, N_COLUMNS - 1] = 1
    np.asarray(scales.factors)[slots] = 0 if scales.standardize else 1
    return 0
