"""The default step of a tagger, which follows the number and the units of its features."""

cimport cython
from libc.math cimport fabs, ldexp, sqrt

from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tagging.tokens cimport Entry, Span, Tokens

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

cdef enum:
    COUNT, SQUARES


@cython.final
cdef class Pace:
    """Normalised online learning (Ross, Mineiro and Langford, 2013).

    The rate is `base` over the root of a token's mean squared norm, which is how AdaGrad's regret
    is least when the best scores do not grow with the number of features.

    An indicator is a feature whose values are 1 or -1, and any other is a measurement, which is
    divided by its root mean square. Measurements that every token has then share the norm of one
    indicator, so that a long vector does not drown the words; rarer ones give up less. That scale
    is the row's factor: a feature's weight is the table's times it, as the penalty sees it too.
    """

    def __init__(self, FTRL emissions, FTRL links, double base):
        self.emissions, self.links, self.base = emissions, links, base
        self.moments = np.zeros((0, 2))

    cdef int reserve(self, Py_ssize_t n_rows) except -1:
        if n_rows > self.moments.shape[0]:
            self.moments = grown(self.moments, capacity_for(n_rows), 2)
        return 0

    cdef void forget(self, const Py_ssize_t[::1] rows) noexcept:
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            self.moments[rows[i], COUNT] = self.moments[rows[i], SQUARES] = 0

    cdef inline bint _is_indicator(self, int slot, double value) noexcept nogil:
        return fabs(value) == 1 and self.emissions.factor(slot) == 1

    cdef void observe(self, Tokens tokens, Span sentence) noexcept nogil:
        """Count a sentence, and set the rate and the factors with which it is to be learned."""
        cdef const Entry* entries = tokens.entries + tokens.starts[sentence.start]
        cdef Py_ssize_t e, n = tokens.starts[sentence.stop] - tokens.starts[sentence.start]
        cdef double before = self.n_measurements
        cdef int slot
        for e in range(n):
            if entries[e].slot >= 0:
                self.emissions.prefetch(entries[e].slot)
        for e in range(n):
            slot = entries[e].slot
            if slot >= 0 and self._is_indicator(slot, entries[e].value):
                self.squared_norms += 1
            elif slot >= 0:
                self.n_measurements += 1
                self.moments[slot, COUNT] += 1
                self.moments[slot, SQUARES] += entries[e].value * entries[e].value
        self.n_tokens += sentence.stop - sentence.start
        for e in range(n if self.n_measurements > before else 0):
            slot = entries[e].slot
            if slot >= 0 and not self._is_indicator(slot, entries[e].value):
                self.squared_norms += self._rescale(slot)
        self._set_rate()

    cdef inline double _rescale(self, int slot) noexcept nogil:
        """Set a measurement's factor, and return the mean square that it then has."""
        cdef double count = max(self.moments[slot, COUNT], 1)
        cdef double crowd = max(count / self.n_tokens * self.n_measurements / self.n_tokens, 1)
        # A few small values are no proof of a small unit: each earns one halving.
        cdef double least = ldexp(1, -<int>min(count, 100))
        cdef double unit = max(sqrt(self.moments[slot, SQUARES] / count), least)
        self.emissions.set_factor(slot, 1 / (unit * sqrt(crowd)))
        return 1 / crowd

    cdef void _set_rate(self) noexcept nogil:
        cdef double norm = sqrt(max(self.squared_norms / max(self.n_tokens, 1), 1))
        self.emissions.rate = self.links.rate = self.base / norm

    cdef int merge(self, list others) except -1:
        """`others` holds each copy with the position here of each of its rows, or -1."""
        cdef Pace other
        cdef double n_tokens = self.n_tokens, squared_norms = self.squared_norms
        cdef double n_measurements = self.n_measurements
        moments, before = np.asarray(self.moments), np.array(self.moments)
        for other, rows in others:
            self.n_tokens += max(other.n_tokens - n_tokens, 0)
            self.squared_norms += max(other.squared_norms - squared_norms, 0)
            self.n_measurements += max(other.n_measurements - n_measurements, 0)
            kept = np.flatnonzero(rows >= 0)
            gained = np.asarray(other.moments)[kept] - before[rows[kept]]
            moments[rows[kept]] += np.maximum(gained, 0)
        self._set_rate()
        return 0

    cdef dict dump(self):
        rows = np.flatnonzero(self.moments[:, COUNT]).astype(np.int32)
        return {
            "counts": np.array([self.n_tokens, self.squared_norms, self.n_measurements]),
            "rows": rows,
            "moments": np.asarray(self.moments)[rows],
        }

    cdef int load(self, fields) except -1:
        cdef Py_ssize_t n_rows = self.emissions.features.width
        counts = fields.array("counts", (3,), low=0, high=2**62)
        rows = fields.array("rows", (None,), np.int32, low=0, high=n_rows - 1)
        self.reserve(n_rows)
        np.asarray(self.moments)[rows] = fields.array("moments", (len(rows), 2), low=0, high=1e250)
        self.n_tokens, self.squared_norms, self.n_measurements = counts
        self._set_rate()
        return 0
