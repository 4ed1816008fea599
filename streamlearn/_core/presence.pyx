"""Which features are nearly always non-zero, so that leaving one out cannot mean zero."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport dot

import numpy as np

from streamlearn._core.layout import Array, Axis, Integer, Value

cdef enum:
    DROPPED, ONES, WHOLE, REAL  # what a feature's values have been
cdef enum:
    OPENING = 3  # rows, in which such a feature must appear
    TRIAL = 200  # rows
    VOCABULARY = 500  # rare features, beside which whole numbers are counts of words

cdef uint64_t OMITTED = 0x7FF8000000000001


cdef double omitted() noexcept nogil:
    """A NaN that can be told from the user's own, for a key that a row has left out."""
    cdef double value
    memcpy(&value, &OMITTED, sizeof(value))
    return value


@cython.final
cdef class Presence(Part):
    """A feature is *expected* if it is zero or left out in under a twentieth of the first `TRIAL`
    rows, and for as long as it is so in under half of all. Flags and words never are.

    A learner's step calls `observe`, so that a row which is not learned is not counted.
    """

    FIELDS = (
        Axis("slots", "room"),
        Integer("n_rows"),
        Array("gaps", ("slots",), np.int64, stored=False),
        Array("kinds", ("slots",), np.uint8, stored=False),
        Array("followed", ("slots",), np.int32, stored=False, by_position=False),
        Value("table"),
    )

    room = 1  # its owner grows it

    def __init__(self):
        self.allocate()

    cdef bint is_opening(self) noexcept nogil:
        return self.n_rows < OPENING

    cdef bint expects(self, Py_ssize_t slot, Py_ssize_t n_plain) noexcept nogil:
        """`n_plain` counts the model's features that are not categories."""
        if n_plain > self.n_followed and self.n_rows < TRIAL // 4:
            return False  # beside features that are often zero, this one may have been lucky
        return self.gaps[slot] < _allowance(self) and _is_measure(self, slot, n_plain)

    def required(self, Py_ssize_t n_plain):
        """The slots that a frame must have. It writes its zeros out, so less proof serves."""
        cdef Py_ssize_t slot
        return [
            slot
            for slot in np.asarray(self.followed)[:self.n_followed * (self.n_rows > OPENING)]
            if self.gaps[slot] <= _allowance(self) and _is_measure(self, slot, n_plain)
        ]

    cdef void observe(self, Py_ssize_t n, const int* slots, const double* values) noexcept nogil:
        """Count a row, given as its entries by ascending slot."""
        cdef Py_ssize_t i = 0, j, kept = 0
        cdef int slot
        if self.is_opening():
            _follow(self, n, slots)
        self.n_rows += 1
        if self.n_rows > TRIAL and _is_complete(self, n, slots, values):
            return
        for j in range(self.n_followed):
            slot = self.followed[j]
            while i < n and slots[i] < slot:
                i += 1
            if i == n or slots[i] != slot or not memcmp(values + i, &OMITTED, sizeof(double)):
                self.gaps[slot] += 1
                if self.gaps[slot] >= _allowance(self) + OPENING:
                    self.gaps[slot] = self.kinds[slot] = DROPPED
                    continue
            elif self.kinds[slot] != REAL and values[i] == values[i] != 1:
                self.kinds[slot] = WHOLE if _is_count(values[i]) else REAL
            self.followed[kept] = slot
            kept += 1
            i += i < n and slots[i] == slot
        self.n_followed = kept

    def adopt(self, Presence other, slots):
        """Go by another's count. `slots` holds the slot here of each of its own, or -1."""
        theirs = np.flatnonzero(slots >= 0)
        for name in "gaps", "kinds":
            ours = np.asarray(getattr(self, name))
            ours[:] = 0
            ours[slots[theirs]] = np.asarray(getattr(other, name))[theirs]
        self.n_rows = other.n_rows
        self.after_clear()

    @property
    def table(self):
        """The slot, kind and gaps of each feature that is followed."""
        slots = np.asarray(self.followed)[:self.n_followed]
        columns = slots, np.asarray(self.kinds)[slots], np.asarray(self.gaps)[slots]
        return np.column_stack(columns).astype(np.int64)

    @table.setter
    def table(self, fields):
        slots, kinds, gaps = fields.array("table", (None, 3), np.int64, low=0, high=2**62).T
        fields.require((np.diff(slots) > 0).all(), "table", "is not in order")
        fits = (slots < self.kinds.shape[0]) & (kinds > DROPPED) & (kinds <= REAL)
        fields.require(fits.all(), "table", "is out of range")
        np.asarray(self.kinds)[slots], np.asarray(self.gaps)[slots] = kinds, gaps
        self.after_clear()

    cdef void after_clear(self) noexcept:
        _list_followed(self)


cdef inline bint _is_complete(
    Presence self, Py_ssize_t n, const int* slots, const double* values
) noexcept nogil:
    """Whether a row has just the features that are followed, and no NaN: the quick, dense case."""
    if n != self.n_followed or memcmp(slots, &self.followed[0], n * sizeof(int)):
        return False
    return dot(n, values, values) >= 0


cdef inline long long _allowance(Presence self) noexcept nogil:
    return self.n_rows // (20 if self.n_rows < TRIAL else 2)


cdef inline bint _is_count(double value) noexcept nogil:
    return 0 < value < 1000 and value == <int>value


cdef inline bint _is_measure(Presence self, Py_ssize_t slot, Py_ssize_t n_plain) noexcept nogil:
    return self.kinds[slot] > (WHOLE if n_plain - self.n_followed > VOCABULARY else ONES)


cdef void _follow(Presence self, Py_ssize_t n, const int* slots) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if self.kinds[slots[i]] == DROPPED:
            self.kinds[slots[i]], self.gaps[slots[i]] = ONES, self.n_rows
    _list_followed(self)


cdef void _list_followed(Presence self) noexcept nogil:
    cdef Py_ssize_t slot
    self.n_followed = 0
    for slot in range(self.kinds.shape[0]):
        if self.kinds[slot] != DROPPED:
            self.followed[self.n_followed] = <int>slot
            self.n_followed += 1
