"""Puts features on one scale for gradient steps, and keeps sparse rows sparse."""

cimport cython
from libc.math cimport isnan, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport sl_prefetch

import numpy as np

from streamlearn._core.layout import Array, Axis, Real

# The weight, mean and summed squared deviations of a feature's non-zero values, and the weight of
# its missing ones. Then what follows from them: a value becomes (value - CENTRE) * GAIN. PLACE is
# one more than its position among the centred features, or zero. PRECISE says that it has had
# a value that single precision cannot hold.
cdef enum:
    WEIGHT, MEAN, SQUARES, MISSING, CENTRE, GAIN, PLACE, PRECISE, N_COLUMNS

cdef double CENTRE_ABOVE = 0.7, UNCENTRE_BELOW = 0.5  # the share of rows in which it is not zero
cdef double CLIP = 20
cdef double RESCALE_AT = 1e20


@cython.final
cdef class Standardizer(Part):
    """A feature that is seldom zero is centred and divided by its deviation. Any other is divided
    by the root mean square of its non-zero values, and costs nothing in the rows that lack it.

    It trusts its values, so `FeatureRanges` cuts them first.

    Forgetting raises the weight of new rows instead of lowering that of the old.
    """

    FIELDS = (
        Axis("slots", "features.width"),
        Real("total", 0),
        Real("unit", 1, RESCALE_AT),
        Array("table", ("slots", N_COLUMNS)),
        Array("centred", ("slots",), np.int32, stored=False, by_position=False),
        Array("slots", ("slots",), np.int32, stored=False, by_position=False),
        Array("values", ("slots",), stored=False, by_position=False),
    )

    def __init__(self, NameIndex features, double forgetting=1):
        self.features, self.forgetting, self.unit = features, forgetting, 1
        self.allocate()

    cdef void after_clear(self) noexcept:
        cdef Py_ssize_t i, kept = 0
        for i in range(self.n_centred):
            if self.table[self.centred[i], PLACE]:
                self.centred[kept] = self.centred[i]
                kept += 1
                self.table[self.centred[i], PLACE] = kept
        self.n_centred = kept

    cpdef int after_load(self, fields) except -1:
        table = np.asarray(self.table)
        sizes = table[:, [WEIGHT, SQUARES, MISSING, GAIN, PLACE, PRECISE]]
        fields.require((sizes >= 0).all(), "table", "is negative")
        centred = np.flatnonzero(table[:, PLACE])
        centred = centred[np.argsort(table[centred, PLACE], kind="stable")]
        self.n_centred = len(centred)
        table[centred, PLACE] = np.arange(1, self.n_centred + 1)
        np.asarray(self.centred)[:self.n_centred] = centred
        return 0

    cdef void prefetch(self, Py_ssize_t slot) noexcept nogil:
        sl_prefetch(&self.table[slot, WEIGHT])
        sl_prefetch(&self.table[slot, PRECISE])

    cdef Row place(self, Row row) noexcept nogil:
        """The row on the common scale, centred features first. It is valid until the next call."""
        cdef Py_ssize_t i, at, n = self.n_centred
        cdef const double* cells
        cdef double value
        for i in range(n):
            self.slots[i] = self.centred[i]
            self.values[i] = -self.table[self.slots[i], CENTRE] * self.table[self.slots[i], GAIN]
        for i in range(row.nnz):
            cells, value = &self.table[row.slots[i], 0], row.values[i]
            if isnan(value):
                value = cells[CENTRE] if cells[PLACE] else _share(self, cells) * cells[MEAN]
            at = <Py_ssize_t>cells[PLACE] - 1 if cells[PLACE] else n
            n += at == n
            self.slots[at] = row.slots[i]
            self.values[at] = (value - cells[CENTRE]) * cells[GAIN]
        row.nnz, row.slots, row.values = n, &self.slots[0], &self.values[0]
        return row

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        """Count all of a feature's past as missing."""
        cdef double* cells = &self.table[slot, 0]
        cells[WEIGHT] = cells[MEAN] = cells[SQUARES] = cells[PRECISE] = 0
        cells[MISSING] = self.total
        self._settle(slot)

    cdef void observe(self, Row row, double weight) noexcept nogil:
        """Take in a row of positive weight."""
        cdef Py_ssize_t i
        cdef double* cells
        self.unit /= self.forgetting
        if self.unit > RESCALE_AT:
            _rescale(self)
        weight *= self.unit
        self.total += weight
        for i in range(row.nnz):
            cells = &self.table[row.slots[i], 0]
            if isnan(row.values[i]):
                cells[MISSING] += weight
                continue
            _absorb(cells, row.values[i], weight)
            if not cells[PLACE]:
                self._settle(row.slots[i])
        for i in range(self.n_centred - 1, -1, -1):
            self._settle(self.centred[i])

    cdef Row learn(self, Row row, double weight) noexcept nogil:
        """`observe` a row, and `place` it."""
        self.observe(row, weight)
        row = self.place(row)
        _clip(row.nnz, &self.values[0], CLIP)
        return row

    cdef void _settle(self, Py_ssize_t slot) noexcept nogil:
        cdef double* cells = &self.table[slot, 0]
        cdef double share = _share(self, cells), square = cells[MEAN] * cells[MEAN], spread
        if not cells[PLACE] and share > CENTRE_ABOVE:
            self.centred[self.n_centred] = <int>slot
            self.n_centred += 1
            cells[PLACE] = self.n_centred
        elif cells[PLACE] and share < UNCENTRE_BELOW:
            self.n_centred -= 1
            self.centred[<Py_ssize_t>cells[PLACE] - 1] = self.centred[self.n_centred]
            self.table[self.centred[self.n_centred], PLACE] = cells[PLACE]
            cells[PLACE] = 0
        spread = cells[SQUARES] / cells[WEIGHT] if cells[WEIGHT] > 0 else 0
        spread = share * (spread + (1 - share) * square) if cells[PLACE] else spread + square
        cells[CENTRE] = share * cells[MEAN] if cells[PLACE] else 0
        cells[GAIN] = 0 if _is_rounding(spread, square, cells[PRECISE] > 0) else 1 / sqrt(spread)

    cdef double factor(self, Py_ssize_t slot, bint standardized) noexcept nogil:
        """What turns a weight on this scale into one per deviation, or else one per raw unit."""
        cdef const double* cells = &self.table[slot, 0]
        cdef double share, mean
        if cells[GAIN] == 0 or (standardized and cells[PLACE]):
            return 1
        if not standardized:
            return cells[GAIN]
        share, mean = _share(self, cells), cells[MEAN] * cells[GAIN]
        return sqrt(max(share * (1 - share * mean * mean), 1e-30))

    cdef Row in_deviations(self, Row placed, double reach) noexcept nogil:
        """The row just placed, with rare features too measured in deviations, up to `reach`."""
        cdef Py_ssize_t i
        for i in range(self.n_centred, placed.nnz):
            self.values[i] /= self.factor(self.slots[i], True)
        _clip(placed.nnz, &self.values[0], reach)
        return placed

    cdef bint is_centred(self, Py_ssize_t slot) noexcept nogil:
        return self.table[slot, PLACE] > 0

    cdef double count(self, Py_ssize_t slot) noexcept nogil:
        """How many rows have had this feature."""
        return self.table[slot, WEIGHT] / self.unit

    cdef double share(self, Py_ssize_t slot) noexcept nogil:
        """Of the rows in which a feature is not missing, the share in which it is not zero."""
        return _share(self, &self.table[slot, 0])

    cdef double mean(self, Py_ssize_t slot) noexcept nogil:
        return self.share(slot) * self.table[slot, MEAN]

    cdef double deviation(self, Py_ssize_t slot) noexcept nogil:
        """With zeros included. It is zero for a feature that is constant up to rounding."""
        cdef const double* cells = &self.table[slot, 0]
        cdef double share = _share(self, cells)
        if cells[GAIN] == 0:
            return 0
        return sqrt(share * (cells[SQUARES] / cells[WEIGHT] + (1 - share) * cells[MEAN] ** 2))

    def scales(self):
        """Each feature's centre and gain."""
        table = np.asarray(self.table)[:self.features.width]
        return table[:, CENTRE].copy(), table[:, GAIN].copy()

    def moments(self):
        """Each feature's mean and deviation, zeros included."""
        cdef Py_ssize_t slot
        table = np.asarray(self.table)[:self.features.width]
        shares = np.array([_share(self, &self.table[slot, 0]) for slot in range(len(table))])
        spread = table[:, SQUARES] / np.where(table[:, WEIGHT] > 0, table[:, WEIGHT], 1)
        spread = shares * (spread + (1 - shares) * table[:, MEAN] ** 2)
        return shares * table[:, MEAN], np.sqrt(spread) * (table[:, GAIN] > 0)

    def sums(self):
        """The total weight, and for each feature the four statistics that start its row."""
        sums = np.array(self.table[:self.features.width, :CENTRE])
        sums[:, [WEIGHT, SQUARES, MISSING]] /= self.unit
        return self.total / self.unit, sums

    def assign(self, double total, sums):
        """The inverse of `sums`."""
        cdef Py_ssize_t slot
        self.total, self.unit = total, 1
        np.asarray(self.table)[:self.features.width, :CENTRE] = sums
        for slot in range(self.features.width):
            self.table[slot, PRECISE] = 1
            self._settle(slot)

    def merge(self, list others):
        """Take in what copies have seen. Each comes with the slot here of each of its own."""
        total, sums = self.sums()
        theirs = [(*other.sums(), slots) for other, slots in others]
        total += sum([entry[0] - total for entry in theirs])
        self.assign(max(total, 0), pooled_sums(sums, [entry[1:] for entry in theirs]))


cdef inline void _absorb(double* cells, double value, double weight) noexcept nogil:
    """Welford's update."""
    cdef double gap = value - cells[MEAN], shift = gap * (weight / (cells[WEIGHT] + weight))
    cells[SQUARES] += cells[WEIGHT] * gap * shift
    cells[MEAN] += shift
    cells[WEIGHT] += weight
    if not cells[PRECISE]:
        cells[PRECISE] = <float>value != value


cdef inline bint _is_rounding(double variance, double square, bint precise) noexcept nogil:
    """Whether a variance is only the rounding of a value with this square.

    Single precision leaves a few parts in ten million, also in a sum taken in double precision.
    But a precise feature that moves by hundredths or more, such as a clock, has a large offset.
    """
    return variance <= 1e-13 * square + 1e-280 and (
        not precise or variance <= max(1e-26 * square, 1e-4)
    )


cdef inline void _clip(Py_ssize_t n, double* values, double reach) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = min(max(values[i], -reach), reach)


cdef inline double _share(Standardizer self, const double* cells) noexcept nogil:
    """Of the rows in which a feature is not missing, the share in which it is not zero."""
    cdef double known = self.total - cells[MISSING]
    if known - cells[WEIGHT] > 1e-11 * self.total:  # less is the rounding of these sums
        return cells[WEIGHT] / known
    return cells[WEIGHT] > 0


cdef void _rescale(Standardizer self) noexcept nogil:
    cdef Py_ssize_t slot
    for slot in range(self.table.shape[0]):
        self.table[slot, WEIGHT] /= self.unit
        self.table[slot, SQUARES] /= self.unit
        self.table[slot, MISSING] /= self.unit
    self.total /= self.unit
    self.unit = 1


def pooled_sums(base, others):
    """Rows of (weight, mean, squares, ...) after the changes that copies of `base` have made.

    `others` holds (sums, rows): the position in `base` of each row of the copy's, or -1.
    """
    anchor = base[:, MEAN].copy()  # near the data, so that little is lost in rounding
    others = [(sums[rows >= 0], rows[rows >= 0]) for sums, rows in others]
    for sums, rows in others:
        anchor[rows] = np.where(sums[:, WEIGHT] > 0, sums[:, MEAN], anchor[rows])

    def additive(sums, rows):
        moved, gap = sums.copy(), sums[:, MEAN] - anchor[rows]
        moved[:, MEAN] = sums[:, WEIGHT] * gap
        moved[:, SQUARES] += moved[:, MEAN] * gap
        return moved

    total = additive(base, slice(None))
    for sums, rows in others:
        total[rows] += additive(sums, rows) - additive(base[rows], rows)
    gap = total[:, MEAN] / np.where(total[:, WEIGHT] > 0, total[:, WEIGHT], np.inf)
    total[:, SQUARES] -= total[:, MEAN] * gap
    total = np.maximum(total, 0)
    total[:, MEAN] = anchor + gap
    return total
