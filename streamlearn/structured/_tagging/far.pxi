"""What a reading far outside its usual range means: a fill value says nothing, a fraud much."""

cimport cython
from libc.math cimport fabs, log1p

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport Cuts, FeatureRanges, is_far
from streamlearn._core.rows cimport Row
from streamlearn.optim._ftrl cimport FTRL, SQUARES

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Integer
from streamlearn.optim._coupled import make_ftrl

cdef enum:
    MOST_PLACES = 1024  # further measurements are mostly weighted words, whose table would be large
    EFFECTS = 4  # rows for a measurement: below and above its range, a step and a slope

cdef double STEP = 3  # a step's value: above an indicator's, since far values are few
cdef double LONGEST_LOG = 4  # of an excess: beyond it, all are alike


@cython.final
cdef class FarReadings(Part):
    """A far value counts as any other, until the tagger first errs on one of that side.

    From then on it counts as missing, and adds a step and a slope in the logarithm of its excess.
    Few features are measurements, so each has a *place* here, apart from its slot.
    """

    cdef NameIndex vocabulary
    cdef readonly FeatureRanges ranges
    cdef readonly FTRL effects
    cdef public Py_ssize_t n_places
    cdef public int[::1] owners, places  # each place's slot, and each slot's place; or -1
    cdef Py_ssize_t n_taken

    # The token that is being gathered.
    cdef Py_ssize_t n_gathered
    cdef public int[::1] gathered
    cdef public double[::1] values

    FIELDS = (
        Integer("n_places", high=MOST_PLACES),
        Axis("slots", "n_places"),  # as the ranges know them
        Array("owners", ("slots",), np.int32, low=-1, fill=-1),
        Array("places", ("features",), np.int32, fill=-1, stored=False),
        Array("gathered", ("slots",), np.int32, stored=False),
        Array("values", ("slots",), stored=False),
        Child("ranges"),
        Child("effects"),
    )

    def __init__(self, NameIndex vocabulary, NameIndex labels, double rate):
        self.vocabulary, self.ranges = vocabulary, FeatureRanges()
        self.effects = make_ftrl(None, rate, None, labels)
        self.allocate()

    cpdef int after_load(self, fields) except -1:
        taken = np.flatnonzero(np.asarray(self.owners) >= 0)
        slots = np.asarray(self.owners)[taken]
        are_slots = len(np.unique(slots)) == len(slots) and (slots < self.vocabulary.width).all()
        fields.require(are_slots, "owners", "are not distinct features")
        fields.require(self.effects.n_rows == EFFECTS * self.n_places, "effects", "do not fit")
        has_cuts = np.flatnonzero(np.asarray(self.ranges.cuts).any(axis=1))
        fields.require(np.isin(has_cuts, taken).all(), "ranges", "are of no feature")
        np.asarray(self.places)[slots], self.n_taken = taken, len(taken)
        return 0

    cdef int reserve(self) except -1:
        """Make room for any feature to take a place."""
        cdef Py_ssize_t n = min(self.vocabulary.width, MOST_PLACES)
        self.grow("slots", n, MOST_PLACES)
        return self.effects.grow("table_rows", EFFECTS * n, EFFECTS * MOST_PLACES)

    cdef int _place(self, int slot) noexcept nogil:
        """The feature's place, which is the first free one if it is new; or -1 if there is none."""
        cdef int place = 0, row
        if self.places[slot] < 0 and self.n_taken < MOST_PLACES:
            while place < self.n_places and self.owners[place] >= 0:
                place += 1
            self.owners[place], self.places[slot] = slot, place
            self.n_taken += 1
            if place == self.n_places:
                for row in range(EFFECTS * place, EFFECTS * (place + 1)):
                    self.effects.set_factor(row, 1)
                self.n_places += 1
                self.effects.n_rows += EFFECTS
        return self.places[slot]

    cdef int forget(self, slots) except -1:
        if not self.n_taken:
            return 0
        places = np.asarray(self.places)[slots[slots < self.places.shape[0]]]
        places = places[places >= 0]
        cdef const int[::1] leaving = np.asarray(self.owners)[places]
        cdef Py_ssize_t i
        self.effects.forget(_effect_rows(places))
        self.clear("slots", places)
        for i in range(leaving.shape[0]):
            self.places[leaving[i]] = -1
        self.n_taken -= leaving.shape[0]
        return 0

    cdef void gather(self, const Entry* entry) noexcept nogil:
        """Add a measurement to the token. Of a name that comes twice, the first counts."""
        cdef int place = self._place(entry.slot)
        cdef Py_ssize_t i, at = self.n_gathered
        while at and self.gathered[at - 1] > place:
            at -= 1
        if place < 0 or at and self.gathered[at - 1] == place:
            return
        for i in range(self.n_gathered, at, -1):
            self.gathered[i], self.values[i] = self.gathered[i - 1], self.values[i - 1]
        self.gathered[at], self.values[at] = place, entry.value
        self.n_gathered += 1

    cdef void observe(self) noexcept nogil:
        """Let the ranges take in the token, and begin the next."""
        self.ranges.observe(
            Row(self.n_gathered, &self.gathered[0], &self.values[0], self.n_places, self.n_places)
        )
        self.n_gathered = 0

    cdef inline Py_ssize_t row_of(self, const Entry* entry) noexcept nogil:
        """The row of a far value's step in `effects`, or -1 for any other value."""
        if not self.n_taken or not 0 <= entry.slot < self.places.shape[0]:
            return -1
        cdef int place = self.places[entry.slot]
        if place < 0 or not is_far(self.ranges.cuts_of(place), entry.value):
            return -1
        return EFFECTS * place + 2 * (entry.value > self.ranges.cuts_of(place).median)

    cdef inline double _excess(self, Py_ssize_t row, double value) noexcept nogil:
        cdef const Cuts* cuts = self.ranges.cuts_of(row // EFFECTS)
        return min(log1p(fabs(value - cuts.median) / cuts.reach - 1), LONGEST_LOG)

    cdef inline bint add_scores(self, const Entry* entry, double* scores) noexcept nogil:
        """Score a far value whose meaning has been learned, and say whether this is one."""
        cdef Py_ssize_t row = self.row_of(entry)
        if row < 0 or not self.effects.table[row, SQUARES]:
            return False
        self.effects.add_scores(row, STEP, scores)
        self.effects.add_scores(row + 1, self._excess(row, entry.value), scores)
        return True

    cdef inline bint descend(
        self, const Entry* entry, double weight, const double* gradient
    ) noexcept nogil:
        """Learn from a far value, and say whether this is one."""
        cdef Py_ssize_t row = self.row_of(entry)
        if row >= 0:
            self.effects.update(row, weight * STEP, gradient)
            self.effects.update(row + 1, weight * self._excess(row, entry.value), gradient)
        return row >= 0

    def merge(self, list others):
        """Each of the others comes with the slot here of its features, and of its labels."""
        cdef FarReadings other
        ranges, effects = [], []
        for other, slots, columns in others:
            if other.n_taken:
                self.reserve()
                owners = np.append(slots, -1)[np.asarray(other.owners)[:other.n_places]]
                places = np.array([-1 if slot < 0 else self._place(slot) for slot in owners])
                ranges.append((other.ranges, places))
                effects.append((other.effects, np.maximum(_effect_rows(places), -1), columns))
        if ranges:
            self.ranges.merge(ranges)
            self.effects.merge(effects)


cdef object _effect_rows(places):
    return np.add.outer(EFFECTS * np.asarray(places, np.intp), np.arange(EFFECTS)).ravel()
