"""Keeps wild rows out of least squares, which would never get over them."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from streamlearn._core.rows cimport Row

import numpy as np

# For each column: the range of its values, how many were not zero, and their range in the second
# half of the warm-up. The columns are the targets and then the features.
cdef enum:
    LOW, HIGH, NONZEROS, LATER_LOW, LATER_HIGH, N_FIELDS

cdef enum:
    TRUSTED = 8  # the values that make a range worth judging by
    WARM_UP = 2 * TRUSTED

cdef double FAR = 1e300  # an empty range runs from FAR to -FAR
# Distances from a range, in lengths of that range. Starting again costs most, so it asks for most.
cdef double WILD = 5, ABSURD = 50, RUINOUS = 300
cdef double MOST_CREDIT = 16, CREDIT_A_ROW = 0.005


cdef class Screen:
    """A row is wild if a target or a feature lies far outside the range of its earlier values.

    Skipping one spends a credit, and only an absurd row may overdraw. Wild rows that keep coming
    are therefore learned: they are a heavy tail, or a change in the stream. The first rows have
    no range to be judged by, so if the next few show one of them to be ruinous, all are given up.
    """

    def __cinit__(self):
        self.table, self.values = np.zeros((N_FIELDS, 0)), np.zeros(0)

    cdef int reserve(self, Py_ssize_t n_targets, Py_ssize_t n_features) except -1:
        """Features may be given up, but targets only grow. A late feature has been zero so far."""
        cdef Py_ssize_t kept = min(n_features, self.n_features), old = self.n_targets
        if n_targets == old and n_features == self.n_features:
            return 0
        table = np.zeros((N_FIELDS, n_targets + n_features))
        table[LATER_LOW], table[LATER_HIGH] = FAR, -FAR
        blank = n_targets if self.n_rows else table.shape[1]
        table[LOW, :blank], table[HIGH, :blank] = FAR, -FAR
        table[:, :old] = np.asarray(self.table)[:, :old]
        table[:, n_targets:n_targets + kept] = np.asarray(self.table)[:, old:old + kept]
        self.table, self.values = table, np.zeros(table.shape[1])
        self.n_targets, self.n_features = n_targets, n_features
        return 0

    cdef Verdict judge(self, const double* y, Row row) noexcept nogil:
        """Judge a row, and take it in unless the verdict is SKIP. NaN is never wild."""
        cdef Py_ssize_t j, n = self.values.shape[0]
        cdef double* values = &self.values[0]
        cdef double* nonzeros = &self.table[NONZEROS, 0]
        cdef double distance
        _gather(self, y, row)
        self.credit = min(self.credit + CREDIT_A_ROW, MOST_CREDIT)
        if _any_outside(n, values, &self.table[LOW, 0], &self.table[HIGH, 0]):
            distance = _distance(self)
            if distance > WILD and self.credit >= (1 if distance < ABSURD else 1 - MOST_CREDIT):
                self.credit -= 1
                return SKIP
            _widen(n, values, &self.table[LOW, 0], &self.table[HIGH, 0])
        for j in range(n):
            nonzeros[j] += 1.0 if fabs(values[j]) > 0 else 0.0
        self.n_rows += 1
        if TRUSTED < self.n_rows <= WARM_UP:
            _widen(n, values, &self.table[LATER_LOW, 0], &self.table[LATER_HIGH, 0])
        return START_AGAIN if self.n_rows == WARM_UP and _narrow_to_later_rows(self) else LEARN

    def merge(self, list others):
        """Take in the ranges of copies. Each comes with its targets' and features' slots here."""
        cdef Screen other
        table = np.asarray(self.table)
        for other, targets, features in others:
            shared = min(self.n_features, other.n_features)
            at = np.append(targets, self.n_targets + features[:shared])
            theirs = np.asarray(other.table)[:, :len(at)]
            table[LOW, at] = np.minimum(table[LOW, at], theirs[LOW])
            for field in HIGH, NONZEROS:
                table[field, at] = np.maximum(table[field, at], theirs[field])
            if other.n_rows:  # it is too late to start again
                self.n_rows = max(self.n_rows, other.n_rows, WARM_UP)

    cdef dict dump(self):
        return {"table": np.array(self.table), "n_rows": self.n_rows, "credit": self.credit}

    cdef int load(self, fields, Py_ssize_t n_targets, Py_ssize_t n_features) except -1:
        self.reserve(n_targets, n_features)
        self.table = fields.array("table", (N_FIELDS, n_targets + n_features))
        self.n_rows = fields.integer("n_rows")
        self.credit = fields.real("credit", -MOST_CREDIT, MOST_CREDIT)
        return 0


cdef inline void _gather(Screen screen, const double* y, Row row) noexcept nogil:
    cdef double* features = &screen.values[0] + screen.n_targets
    cdef Py_ssize_t i
    memcpy(&screen.values[0], y, screen.n_targets * sizeof(double))
    if row.nnz == screen.n_features:
        memcpy(features, row.values, row.nnz * sizeof(double))
    elif screen.n_features:
        memset(features, 0, screen.n_features * sizeof(double))
        for i in range(row.nnz):
            features[row.slots[i]] = row.values[i]


cdef inline bint _any_outside(
    Py_ssize_t n, const double* values, const double* low, const double* high
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        if values[j] < low[j] or values[j] > high[j]:
            return True
    return False


cdef void _widen(Py_ssize_t n, const double* values, double* low, double* high) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        low[j] = values[j] if values[j] < low[j] else low[j]
        high[j] = values[j] if values[j] > high[j] else high[j]


cdef inline double _length(double low, double high) noexcept nogil:
    """Of a range. For a constant, up to rounding, it is the constant's size."""
    return high - low if high - low > 1e-12 * fabs(high) else fabs(high)


cdef double _distance(Screen screen) noexcept nogil:
    """The furthest that a value lies outside a trusted range."""
    cdef Py_ssize_t j
    cdef double low, high, gap, furthest = 0
    for j in range(screen.values.shape[0]):
        low, high = screen.table[LOW, j], screen.table[HIGH, j]
        gap = max(low - screen.values[j], screen.values[j] - high)
        if gap > 0 and screen.table[NONZEROS, j] >= TRUSTED:
            furthest = max(furthest, gap / _length(low, high))
    return furthest


cdef bint _narrow_to_later_rows(Screen screen) noexcept nogil:
    """Do so for each column in which an earlier value was ruinous, and say whether there is one."""
    cdef Py_ssize_t j
    cdef double low, high, gap
    cdef bint found = False
    for j in range(screen.values.shape[0]):
        low, high = screen.table[LATER_LOW, j], screen.table[LATER_HIGH, j]
        gap = max(low - screen.table[LOW, j], screen.table[HIGH, j] - high)
        if screen.table[NONZEROS, j] > 1.5 * TRUSTED and gap > RUINOUS * _length(low, high):
            screen.table[LOW, j], screen.table[HIGH, j], found = low, high, True
    return found
