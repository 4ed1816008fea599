"""The choice of one tree's tests, level by level, from a sample of rows and a few random cuts."""

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from streamlearn._core.part cimport Part
from streamlearn._core.random cimport below
from streamlearn.metric_learning._forest.trees cimport BINS, Test, sl_bin, sl_gains

import numpy as np

from streamlearn._core.layout import Array, Integer

cdef double ROUNDING = 1e-6  # a column that varies by less, as a sum of shares does, is constant

cdef enum:
    COLUMN, N_CUTS, MISSING_BIN, OFFER_SIZE


@cython.final
cdef class Grower(Part):
    """`enlist` rows, `offer` columns, and then `split` once for each level."""

    FIELDS = (
        Integer("n_sampled", high=MOST_SAMPLED),
        Integer("n_offers", high=MOST_OFFERS),
        Array("positions", ("n_sampled",), np.int32, low=0),
        Array("pulls", ("n_sampled", 4), np.float32),
        Array("nodes", ("n_sampled",), np.uint8),
        Array("offers", ("n_offers", OFFER_SIZE), np.int32, low=0),
        Array("cuts", ("n_offers", BINS), np.float32),
        Array("bins", ("n_offers", "n_sampled"), np.uint8, high=BINS - 1),
    )

    def __init__(self, Table table):
        self.table = table
        self.allocate()
        self.grow("n_sampled", MOST_SAMPLED, MOST_SAMPLED)
        self.grow("n_offers", MOST_OFFERS, MOST_OFFERS)

    cdef void start_over(self) noexcept nogil:
        self.n_sampled = self.n_offers = 0

    cdef float* enlist(self, Py_ssize_t position) noexcept nogil:
        """Add a row to a sample that is not full, and return where its pulls go."""
        self.positions[self.n_sampled], self.nodes[self.n_sampled] = position, 0
        self.n_sampled += 1
        return &self.pulls[self.n_sampled - 1, 0]

    cdef bint has_offered(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t offer
        for offer in range(self.n_offers):
            if self.offers[offer, COLUMN] == column:
                return True
        return False

    cdef void offer(self, Py_ssize_t column, uint64_t* random) noexcept nogil:
        """Draw cuts for a column, and bin the sample.

        A missing value stands in as some other row's. If that is missing too, it is the lowest of
        all. So the trees average over what it might be, and can still learn that it is missing.
        """
        cdef float[MOST_SAMPLED] values
        cdef Py_ssize_t i, n = self.n_sampled
        cdef const float* cells = &self.table.cells[column, 0]
        cdef float* cuts = &self.cuts[self.n_offers, 0]
        cdef int* offer = &self.offers[self.n_offers, 0]
        cdef bint categorical = self.table.is_categorical(column)
        cdef float value, stand_in = cells[self.positions[below(random, n)]] if n else 0
        if stand_in != stand_in:
            stand_in = -FLT_MAX
        for i in range(n):
            value = cells[self.positions[i]]
            values[i] = value if value == value else stand_in
        offer[COLUMN], offer[MISSING_BIN] = column, 0
        offer[N_CUTS] = _draw_cuts(values, n, categorical, random, cuts) if n else 0
        if column == TIME and self.table.hides_time:
            offer[N_CUTS] = 0
        for i in range(offer[N_CUTS]):
            offer[MISSING_BIN] += stand_in > cuts[i]
        sl_bin(n, values, cuts, offer[N_CUTS], categorical, &self.bins[self.n_offers, 0])
        self.n_offers += 1

    cdef Test split(self, int level, float ridge) noexcept nogil:
        """The test that lowers the loss most, to second order. With no cut, no row passes it."""
        cdef float[BINS] gains
        cdef Py_ssize_t i, offer, best_offer = -1
        cdef int cut, best_cut = 0
        cdef float best = -1
        for offer in range(self.n_offers):
            if self.offers[offer, N_CUTS]:
                sl_gains(
                    self.n_sampled, &self.bins[offer, 0], &self.nodes[0], &self.pulls[0, 0],
                    1 << level, self.table.is_categorical(self.offers[offer, COLUMN]), ridge, gains,
                )
            for cut in range(self.offers[offer, N_CUTS]):
                if gains[cut] > best:
                    best, best_offer, best_cut = gains[cut], offer, cut
        if best_offer < 0:
            return Test(0, 0, 0, 0)
        cdef int column = self.offers[best_offer, COLUMN]
        cdef float value = self.cuts[best_offer, best_cut]
        cdef const unsigned char* bins = &self.bins[best_offer, 0]
        cdef unsigned char* nodes = &self.nodes[0]
        cdef int last = best_cut if self.table.is_categorical(column) else BINS
        cdef int first = best_cut if self.table.is_categorical(column) else best_cut + 1
        for i in range(self.n_sampled):
            nodes[i] |= ((bins[i] >= first) & (bins[i] <= last)) << level
        if self.table.is_categorical(column):
            return Test(column, value - 0.5, value + 0.5, 0)
        return Test(column, value, FLT_MAX, self.offers[best_offer, MISSING_BIN] > best_cut)

    cpdef int after_load(self, fields) except -1:
        fits = np.max(self.positions) < max(self.table.window.extent, self.n_sampled == 0)
        fields.require(fits, "positions", "are out of range")
        fits = (np.asarray(self.offers) < [self.table.n_columns, BINS, BINS]).all()
        fields.require(fits, "offers", "are out of range")
        return 0


cdef int _draw_cuts(
    const float* values, Py_ssize_t n, bint categorical, uint64_t* random, float* cuts
) noexcept nogil:
    """Draw distinct values, with the least and the greatest. Numbers are cut between them."""
    cdef Py_ssize_t i, j, k, count = 1
    cdef float value, least = values[0], most = values[0]
    for i in range(n):
        least, most = min(least, values[i]), max(most, values[i])
    for i in range(BINS):
        cuts[i] = 0
    if most - least <= (0 if categorical else ROUNDING * fabs(most)):
        return 0
    cuts[0] = least
    for i in range(BINS - 1 - categorical):
        value, j = values[below(random, n)] if i else most, count
        while cuts[j - 1] > value:
            j -= 1
        if cuts[j - 1] < value:
            for k in range(count, j, -1):
                cuts[k] = cuts[k - 1]
            cuts[j] = value
            count += 1
    if categorical:
        return count
    for i in range(count - 1):
        cuts[i] = cuts[i] / 2 + cuts[i + 1] / 2
    cuts[count - 1] = 0
    return count - 1
