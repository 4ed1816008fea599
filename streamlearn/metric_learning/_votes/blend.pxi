"""What the two adaptive votes share: seven ways to weigh the neighbours, and a forest.

With i a neighbour's rank from 0, d its distance and a its age in rows, the weightings are

    exp(-1.5 i / k), for k = 1, 4, 16, 64      in place of a choice of k
    0.05 / ((d / the 16th's)^4 + 0.01)         near copies
    exp(-i / 16) / a                           the latest similar rows
    exp(-i / 16 - a / 200)                     recent ones
"""

from libc.math cimport NAN, exp
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.wild cimport WildValues
from streamlearn.metric_learning._distance.distance cimport FILLED
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote

import numpy as np

cdef Py_ssize_t YARDSTICK = 15  # the rank whose distance says what is near
cdef double RECENT_ROWS = 200
cdef double COPY = 0.01
cdef double RECURRING = 10  # wild values of one feature, after which the trees may know them

cdef double[VOTERS][N_REACHES] BY_RANK = np.exp(
    -1.5 * np.arange(VOTERS)[:, None] / 4.0 ** np.arange(N_REACHES)
).tolist()
cdef double[VOTERS] BY_RANK_FOR_AGE = np.exp(-np.arange(VOTERS) / 16).tolist()


cdef class Blend(Vote):
    """`mix` holds the weight of each kind of evidence."""

    def __init__(self, Py_ssize_t delay, uint64_t seed):
        self.breadth, self.delay, self.seed = VOTERS, delay, seed

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        self.forest.attach(search.window, features)
        return Vote.attach(self, search, features, classes)

    cdef void ask_forest(
        self, Query query, int64_t horizon, float* cells, double* out
    ) noexcept nogil:
        """A wild value cannot swell a tree's scale, so it is missing only while it is a novelty."""
        cdef Row row = query.given
        cdef double* values = query.work.buffer(FILLED + 1)
        cdef Py_ssize_t i
        for i in range(row.nnz):
            values[i] = row.values[i]
            if _is_novel(self.search.metric.scales.wild, row.slots[i], values[i]):
                values[i] = NAN
        row.values = values
        self.forest.predict(row, horizon, cells, out)

    cdef Py_ssize_t weigh(self, Query query, Weighting* weights) noexcept nogil:
        """Weigh the nearest rows in each way, and return how many there are."""
        cdef Py_ssize_t i, e, n = self.search.nearest(query, VOTERS)
        cdef double age, nearness, total = 0, given
        for i in range(n):
            total += self.window.weights[query.listed[i]]
        for i in range(n):
            given = self.window.weights[query.listed[i]] / total * n
            age = query.horizon - self.window.stamps[query.listed[i]]
            nearness = self.nearness(query, i)
            for e in range(N_REACHES):
                weights[i][e] = given * BY_RANK[i][e]
            weights[i][COPIES] = given * 0.05 / (nearness * nearness + COPY)
            weights[i][LATEST] = given * BY_RANK_FOR_AGE[i] * (1 + self.delay) / (age + self.delay)
            weights[i][RECENT] = given * BY_RANK_FOR_AGE[i] * exp(-min(age / RECENT_ROWS, 50))
        return n

    cdef double nearness(self, Query query, Py_ssize_t i) noexcept nogil:
        """A listed row's squared distance, over that of the yardstick."""
        cdef double yardstick = query.squares[min(YARDSTICK, query.n_listed - 1)]
        return query.squares[i] / yardstick if yardstick > 0 else 1e9 * (query.squares[i] > 0)

    cdef object shares(self, Py_ssize_t n, const Weighting* weights, const double* trust):
        """Each row's part in the weightings, as they are trusted. A negative part is none."""
        cdef Py_ssize_t i, e
        table = np.array([[weights[i][e] for e in range(N_WEIGHTINGS)] for i in range(n)])
        if not table.any():
            return []
        table /= np.maximum(table.sum(axis=0), 1e-300)
        parts = np.maximum(table @ [trust[e] for e in range(N_WEIGHTINGS)], 0)
        return (parts / max(parts.sum(), 1e-300)).tolist()

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.forest.remove(position)


cdef inline bint _is_novel(WildValues wild, Py_ssize_t slot, double value) noexcept nogil:
    return wild.is_wild(slot, value) and wild.n_wild(slot) < RECURRING
