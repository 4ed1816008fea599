"""The diagonal in front of the learned matrix: each feature's unit, times its relevance.

The unit is the standard deviation, widened for a feature that is mostly zero: otherwise a rare
word would outweigh every common one. The relevance compares a feature's gaps in dissimilar and
in similar pairs, as Relief does (Kira and Rendell, 1992). With n numbers to estimate and not n^2,
it finds noise columns long before the matrix can, and it has no step size to go wrong. The values
of a column of categories share one relevance, which a stream of labelled rows takes from random
pairs.
"""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn._core.wild cimport WildValues

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.standardizer import pooled_sums

cdef double FORGETTING = 1 - 1 / 5000.0
cdef long long YOUNG = 32  # rows, in which one zero can change the unit of its feature much
cdef double WIDEST_GAP = 4  # deviations, in the evidence
cdef double PRIOR_GAPS = 20  # the evidence that a feature starts with, on both sides
cdef double GAP_MEMORY = 1000  # pairs that have the feature
# A heavy feature picks neighbours that are close in it, which makes it look more relevant still.
cdef double HIGHEST_RATIO = 2.5
cdef Py_ssize_t N_COLUMNS = sizeof(Feature) // sizeof(double)


@cython.final
cdef class FeatureScales:
    """Without `standardize` every factor stays 1, and only the moments are kept.

    Wild values never enter the moments. With `standardize` they count as missing too, and then
    the state shares `wild`: it warns of them, and exports and merges it. It also sets `index`.
    """

    def __init__(self, bint standardize):
        self.wild, self.moments = WildValues(), Standardizer(NameIndex(), FORGETTING)
        self.standardize = standardize
        self.similar_share = 0.5
        self.table, self.column_gaps = np.zeros((0, N_COLUMNS)), np.zeros((0, 2))
        self.factors = np.zeros(0)
        self.reserve(0)

    cdef int reserve(self, Py_ssize_t width) except -1:
        cdef Py_ssize_t room = capacity_for(width)
        cdef double[:, ::1] table, column_gaps
        cdef double[::1] factors
        self.wild.reserve(width)
        self.moments.grow("slots", width)
        if width >= self.factors.shape[0]:
            table = grown(self.table, room, N_COLUMNS)
            table[self.table.shape[0]:, N_COLUMNS - 1] = 1
            column_gaps = grown(self.column_gaps, room, 2)
            factors = grown(self.factors, room, fill=not self.standardize)
            self.table, self.column_gaps, self.factors = table, column_gaps, factors
        return 0

    cdef int forget(self, slots) except -1:
        """Call it while the slots still have their names."""
        cdef const Py_ssize_t[::1] leaving = np.ascontiguousarray(slots, np.intp)
        columns = np.asarray(self.index.column_ids)
        staying = np.append(np.delete(columns, slots), np.int32(-1))
        cdef const int[::1] emptied = np.setdiff1d(columns, staying)
        cdef Py_ssize_t i
        self.moments.clear("slots", slots)
        self.wild.forget(slots)
        for i in range(leaving.shape[0]):
            self.feature(leaving[i])[0] = Feature(0, 0, Evidence(0, 0), 1)
            self.factors[leaving[i]] = not self.standardize
        for i in range(emptied.shape[0]):
            self.column_gaps[emptied[i], :] = 0
        return 0

    cdef void observe(self, Row row) noexcept nogil:
        cdef Py_ssize_t i
        self.index.presence.observe(row.nnz, row.slots, row.values)
        row = self.wild.observe(row)
        for i in range(self.wild.n_restarted):
            self.moments.restart(self.wild.restarted[i])
        self.moments.observe(row, 1)
        self.rows += 1
        for i in range(row.nnz):
            self.feature(row.slots[i]).last_seen = self.rows
            _rescale(self, row.slots[i])
        for i in range(row.width if self.rows <= YOUNG else 0):
            _rescale(self, i)

    cdef void weigh(self, Row u, bint similar, double weight, Kinds kinds) noexcept nogil:
        """Count the gaps of a scaled difference as evidence for these kinds of feature."""
        cdef Py_ssize_t i
        cdef Evidence* gaps
        cdef double gap, kept = 1 - weight / GAP_MEMORY
        for i in range(u.nnz):
            if not kinds & (NUMBERS if self.index.column_ids[u.slots[i]] < 0 else CATEGORIES):
                continue
            gaps = _evidence(self, u.slots[i])
            gap = weight * min(fabs(u.values[i]) / self.feature(u.slots[i]).relevance, WIDEST_GAP)
            gaps.near = kept * gaps.near + (gap if similar else 0)
            gaps.far = kept * gaps.far + (0 if similar else gap)

    cdef void revise(self, Row u) noexcept nogil:
        """Bring the relevance of a difference's features up to date with the evidence."""
        cdef Py_ssize_t i
        cdef Feature* feature
        for i in range(u.nnz):
            feature = self.feature(u.slots[i])
            feature.relevance = _relevance_from(_evidence(self, u.slots[i]))
            self.factors[u.slots[i]] = feature.unit * feature.relevance

    cdef double balance(self, bint similar) noexcept nogil:
        """The weight that makes a lone pair's kind count as half of the stream."""
        self.similar_share += (similar - self.similar_share) / min(self.rows / 2.0 + 2, 1000)
        return 0.5 / max(self.similar_share if similar else 1 - self.similar_share, 0.01)

    cdef int average(self, list others, list alignments) except -1:
        """Become the others' mean. An alignment is (their slots, ours)."""
        cdef FeatureScales other
        cdef Feature* feature
        cdef Py_ssize_t slot
        table, column_gaps = np.zeros_like(self.table), np.zeros_like(self.column_gaps)
        places = [other.index.slots_in(self.index) for other in others]
        for other, (theirs, ours) in zip(others, alignments):
            table[ours] += np.asarray(other.table)[theirs] / len(others)
            columns = other.index.columns.slots_in(self.index.columns)
            kept = np.flatnonzero(columns >= 0)
            column_gaps[columns[kept]] += np.asarray(other.column_gaps)[kept] / len(others)
        table[:, N_COLUMNS - 1] = 1
        _average_moments(self.moments, [other.moments for other in others], places)
        if not self.standardize:
            self.wild.merge(list(zip([other.wild for other in others], places)))
        self.table, self.column_gaps = table, column_gaps
        self.rows = max([other.rows for other in others])
        self.similar_share = np.mean([other.similar_share for other in others])
        for slot in range(self.index.width):
            feature = self.feature(slot)
            feature.last_seen = self.rows if feature.last_seen else 0
            feature.relevance = _relevance_from(_evidence(self, slot))
            _rescale(self, slot)
        return 0

    cdef dict dump(self, Py_ssize_t width):
        moments = self.moments.dump()
        return {
            "moments": moments | {"table": moments["table"][:width]},
            "wild": None if self.standardize else self.wild.export(width),
            "rows": self.rows,
            "similar_share": self.similar_share,
            "table": np.array(self.table[:width]),
            "column_gaps": np.array(self.column_gaps[:self.index.columns.width]),
        }

    cdef int load(self, fields, Py_ssize_t width) except -1:
        cdef Py_ssize_t slot, n_columns = self.index.columns.width
        self.rows = fields.integer("rows")
        self.similar_share = fields.real("similar_share", 0, 1)
        if fields.version == 1:
            table = _load_released(self, fields, width)
        else:
            self.moments.load(fields.section("moments"))
            if not self.standardize:
                self.wild.load(fields.section("wild"), width)
            table = fields.array("table", (width, N_COLUMNS), low=0, high=1e150)
            column_gaps = fields.array("column_gaps", (n_columns, 2), low=0, high=1e150)
            np.asarray(self.column_gaps)[:n_columns] = column_gaps
        np.asarray(self.table)[:width] = table
        for slot in range(width):
            fields.require(1e-9 < self.feature(slot).relevance < 1e9, "table", "is out of range")
            if self.standardize:
                self.factors[slot] = self.feature(slot).unit * self.feature(slot).relevance
        return 0


cdef inline Evidence* _evidence(FeatureScales scales, Py_ssize_t slot) noexcept nogil:
    cdef int column = scales.index.column_ids[slot]
    return &scales.feature(slot).gaps if column < 0 else <Evidence*>&scales.column_gaps[column, 0]


cdef inline double _relevance_from(const Evidence* gaps) noexcept nogil:
    cdef double ratio = min((gaps.far + PRIOR_GAPS) / (gaps.near + PRIOR_GAPS), HIGHEST_RATIO)
    return ratio * ratio * ratio


cdef inline void _rescale(FeatureScales scales, Py_ssize_t slot) noexcept nogil:
    cdef Feature* feature = scales.feature(slot)
    cdef double deviation, share
    if scales.standardize:
        deviation, share = scales.moments.deviation(slot), 2 * scales.moments.share(slot)
        feature.unit = (sqrt(share) if share < 1 else 1) / deviation if deviation else 0
        scales.factors[slot] = feature.unit * feature.relevance


cdef int _average_moments(Standardizer target, list parts, list places) except -1:
    """Pool the parts' moments, at their mean weight."""
    totals, sums = zip(*[part.sums() for part in parts])
    theirs = [(each[:len(slots)], slots) for each, slots in zip(sums, places)]
    pooled = pooled_sums(np.zeros((target.features.width, 4)), theirs)
    pooled[:, [0, 2, 3]] /= len(parts)  # all but the means
    target.assign(np.mean(totals), pooled)
    return 0


cdef object _load_released(FeatureScales scales, fields, Py_ssize_t width):
    """Take over format 1's moments, and return its table.

    Those moments included the zeros, but for the latest run of them, and left out one held value.
    """
    table = fields.array("table", (width, N_COLUMNS + 1), low=0, high=1e150)
    scaler = fields.section("scaler")
    total, unit = scaler.real("total", 0), scaler.real("unit", 1)
    weight, mean, squares, current, held, held_weight = scaler.array("table", (width, 6)).T
    scaler.require(np.min([weight, squares, current, held_weight], initial=0) >= 0, "table",
                   "has a negative weight")
    with np.errstate(all="ignore"):
        for value, more in (0, np.maximum(total - current, 0)), (held, held_weight):
            shift = np.nan_to_num((value - mean) * (more / (weight + more)))
            squares = squares + weight * (value - mean) * shift
            mean, weight = mean + shift, weight + more
        # The share of values that are not zero: as counted, but no less than the moments allow.
        present = table[:, 1] * unit * FORGETTING ** np.maximum(scales.rows - table[:, 2], 0)
        share = np.fmax(1 - (total - present) / weight, 1 / (1 + squares / weight / mean**2))
        share = np.where(share < 1 - 1e-6, share.clip(1e-6), 1)
        squares = np.maximum(squares - weight * mean**2 * (1 / share - 1), 0)
        sums = [weight * share, mean * unit / share, squares, np.maximum(total - weight, 0)]
    scaler.require(np.isfinite(sums).all(), "table", "is out of range")
    scales.moments.assign(total / unit, np.transpose(sums) / unit)
    return np.delete(table, 1, axis=1)
