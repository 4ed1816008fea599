"""The diagonal in front of the learned matrix: each feature's unit, times its relevance.

The unit is the standard deviation, widened for a feature that is mostly zero: otherwise a rare
word would outweigh every common one. The relevance compares a feature's gaps in dissimilar and
in similar pairs, as Relief does (Kira and Rendell, 1992). With n numbers to estimate and not n^2,
it finds noise columns long before the matrix can, and it has no step size to go wrong. The values
of a column of categories share one relevance, which a stream of labelled rows takes from random
pairs.
"""

cimport cython
from libc.math cimport NAN, fabs, sqrt

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport FeatureRanges, is_far
from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer

from streamlearn._core.layout import Array, Axis, Child, Integer, Real

cdef double FORGETTING = 1 - 1 / 5000.0
cdef long long YOUNG = 32  # rows, in which one zero can change the unit of its feature much
cdef double WIDEST_GAP = 4  # deviations, in the evidence
cdef double PRIOR_GAPS = 20  # the evidence that a feature starts with, on both sides
cdef double GAP_MEMORY = 1000  # pairs that have the feature
# A heavy feature picks neighbours that are close in it, which makes it look more relevant still.
cdef double HIGHEST_RATIO = 2.5


@cython.final
cdef class FeatureScales(Part):
    """Far values stay out of the moments, so that a unit is that of the ordinary values."""

    FIELDS = (
        Axis("columns", "features.columns.width"),
        Child("ranges"),
        Child("moments"),
        Integer("rows"),
        Real("similar_share", 0, 1),
        Array("units", ("slots",), low=0, high=1e150),
        Array("relevance", ("slots",), low=1e-9, high=1e9, fill=1),
        Array("factors", ("slots",), stored=False),
        Array("last_seen", ("slots",), low=0),
        Array("gaps", ("slots", 2), low=0, high=1e150),
        Array("column_gaps", ("columns", 2), low=0, high=1e150),
    )

    def __init__(self, FeatureIndex features, bint standardize):
        self.features, self.standardize, self.similar_share = features, standardize, 0.5
        self.ranges, self.moments = FeatureRanges(), Standardizer(features, FORGETTING)
        self.allocate()

    cdef void observe(self, Row row, Workspace work) noexcept nogil:
        cdef double* values = work.buffer(FILLED + 1)
        cdef Py_ssize_t i
        self.features.presence.observe(row.nnz, row.slots, row.values)
        if self.ranges.observe(row):
            row = self.ranges.softened(row, &work.filled_slots[1, 0], values)
            for i in range(row.nnz):
                if is_far(self.ranges.cuts_of(row.slots[i]), row.values[i]):
                    values[i] = NAN
        for i in range(self.ranges.n_narrowed):
            self.moments.restart(self.ranges.narrowed[i])
        self.moments.observe(row, 1)
        self.rows += 1
        for i in range(row.nnz):
            self.last_seen[row.slots[i]] = self.rows
            _rescale(self, row.slots[i])
        for i in range(row.width if self.rows <= YOUNG else 0):
            _rescale(self, i)

    cdef void weigh(self, Row u, bint similar, double weight, Kinds kinds) noexcept nogil:
        """Count the gaps of a scaled difference as evidence for these kinds of feature."""
        cdef Py_ssize_t i
        cdef double* gaps
        cdef double gap, kept = 1 - weight / GAP_MEMORY
        for i in range(u.nnz):
            if not kinds & (NUMBERS if self.features.column_ids[u.slots[i]] < 0 else CATEGORIES):
                continue
            gaps = _gaps_of(self, u.slots[i])
            gap = weight * min(fabs(u.values[i]) / self.relevance[u.slots[i]], WIDEST_GAP)
            gaps[0] = kept * gaps[0] + (gap if similar else 0)
            gaps[1] = kept * gaps[1] + (0 if similar else gap)

    cdef void revise(self, Row u) noexcept nogil:
        """Bring the relevance of a difference's features up to date with the evidence."""
        cdef Py_ssize_t i
        for i in range(u.nnz):
            _revise(self, u.slots[i])

    cdef double balance(self, bint similar) noexcept nogil:
        """The weight that makes a lone pair's kind count as half of the stream."""
        self.similar_share += (similar - self.similar_share) / min(self.rows / 2.0 + 2, 1000)
        return 0.5 / max(self.similar_share if similar else 1 - self.similar_share, 0.01)

    def refresh(self):
        """Work out every unit and relevance from the moments and the gaps."""
        cdef Py_ssize_t slot
        for slot in range(self.features.width):
            _revise(self, slot)
            _rescale(self, slot)

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t slot
        for slot in range(self.features.width):
            self.factors[slot] = self.units[slot] * self.relevance[slot]
        return 0


cdef inline double* _gaps_of(FeatureScales scales, Py_ssize_t slot) noexcept nogil:
    cdef int column = scales.features.column_ids[slot]
    return &scales.gaps[slot, 0] if column < 0 else &scales.column_gaps[column, 0]


cdef inline void _revise(FeatureScales scales, Py_ssize_t slot) noexcept nogil:
    cdef const double* gaps = _gaps_of(scales, slot)
    cdef double ratio = min((gaps[1] + PRIOR_GAPS) / (gaps[0] + PRIOR_GAPS), HIGHEST_RATIO)
    scales.relevance[slot] = ratio * ratio * ratio
    scales.factors[slot] = scales.units[slot] * scales.relevance[slot]


cdef inline void _rescale(FeatureScales scales, Py_ssize_t slot) noexcept nogil:
    cdef double deviation, share
    if scales.standardize:
        deviation, share = scales.moments.deviation(slot), 2 * scales.moments.share(slot)
        scales.units[slot] = (sqrt(share) if share < 1 else 1) / deviation if deviation else 0
        scales.factors[slot] = scales.units[slot] * scales.relevance[slot]
