"""What the two adaptive votes share: seven ways to weigh the neighbours, and a forest.

With i a neighbour's rank from 0, d its distance and a its age in rows, the weightings are

    exp(-1.5 i / k), for k = 1, 4, 16, 64      in place of a choice of k
    0.05 / ((d / the 16th's)^4 + 0.01)         near copies
    exp(-i / 16) / a                           the latest similar rows
    exp(-i / 16 - a / 200)                     recent ones
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Metric
from streamlearn.metric_learning._forest.forest cimport Forest
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote

import numpy as np

from streamlearn._core.layout import Child, Seed

cdef enum:
    VOTERS = 64

# The weightings of the neighbours. The first four reach about 1, 4, 16 and 64 of them.
cdef enum:
    N_REACHES = 4
    COPIES = 4
    LATEST = 5
    RECENT = 6
    N_WEIGHTINGS = 7

ctypedef double Weighting[N_WEIGHTINGS]

cdef Py_ssize_t YARDSTICK = 15  # the rank whose distance says what is near
cdef double RECENT_ROWS = 200
cdef double COPY = 0.01
cdef double FARTHEST_INPUT = 4  # deviations, for the linear models

cdef double[VOTERS][N_REACHES] BY_RANK = np.exp(
    -1.5 * np.arange(VOTERS)[:, None] / 4.0 ** np.arange(N_REACHES)
).tolist()
cdef double[VOTERS] BY_RANK_FOR_AGE = np.exp(-np.arange(VOTERS) / 16).tolist()
# exp(-age / RECENT_ROWS), as a product of two factors. Past OLDEST it falls no further.
cdef int64_t OLDEST = 100 * 100
cdef double[101] BY_HUNDREDS = np.exp(-100 * np.arange(101) / RECENT_ROWS).tolist()
cdef double[100] BY_UNITS = np.exp(-np.arange(100) / RECENT_ROWS).tolist()


cdef class Blend(Vote):
    """`mix` holds the weight of each kind of evidence."""

    cdef uint64_t seed
    cdef public uint64_t random
    cdef readonly Newton mix
    cdef readonly Forest forest
    cdef double newest_weight  # of the row being learned, where a typical one has 1

    FIELDS = (*Vote.FIELDS, Seed("random"), Child("mix"), Child("forest"))

    def __init__(self, Py_ssize_t delay, uint64_t seed):
        self.breadth, self.delay, self.seed, self.random = VOTERS, delay, seed, ~seed
        self.is_rough = True

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        cdef Metric metric = search.metric
        coupling = metric.coupling if metric.keeps_sparse() else None
        self.forest.attach(search.window, features, coupling)
        return Vote.attach(self, search, features, classes)

    cdef Row stored(self, Query query, Py_ssize_t position) noexcept nogil:
        """A stored row, placed."""
        return self.search.metric.placed(self.window.row(position), query.work, 1)

    cdef Py_ssize_t weigh(self, Query query, Weighting* weights) noexcept nogil:
        """Weigh the nearest rows in each way, and return how many there are."""
        cdef Py_ssize_t i, e, n = self.search.nearest(query, VOTERS)
        cdef double nearness, total = 0, given
        cdef int64_t age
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
            age = min(age, OLDEST)
            weights[i][RECENT] = (
                given * BY_RANK_FOR_AGE[i] * BY_HUNDREDS[age // 100] * BY_UNITS[age % 100]
            )
        return n

    @cython.final
    cdef inline double nearness(self, Query query, Py_ssize_t i) noexcept nogil:
        """A listed row's squared distance, over that of the yardstick."""
        cdef double yardstick = query.squares[min(YARDSTICK, query.n_listed - 1)]
        return query.squares[i] / yardstick if yardstick > 0 else 1e9 * (query.squares[i] > 0)

    cdef object shares(self, Py_ssize_t n, const Weighting* weights, trust):
        """Each row's part in the weightings, as they are trusted. A negative part is none."""
        cdef Py_ssize_t i, e
        table = np.array([[weights[i][e] for e in range(N_WEIGHTINGS)] for i in range(n)])
        if not table.any():
            return []
        table /= np.maximum(table.sum(axis=0), 1e-300)
        parts = np.maximum(table @ trust, 0)
        return (parts / max(parts.sum(), 1e-300)).tolist()

    cdef void grow_forest(self, Py_ssize_t position, const double* scores) noexcept nogil:
        self.forest.typical_weight = self.window.weights[position] / self.newest_weight
        self.forest.add(position, scores)
        self.forest.work()

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.forest.remove(position)

    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil:
        cdef Py_ssize_t j
        self.forest.table.forget(leaving)
        for j in range(self.search.metric.coupling.count * self.search.metric.keeps_sparse()):
            if leaving[self.search.metric.coupling.members[j]]:
                self.forget_place(j)

    cdef void forget_place(self, Py_ssize_t j) noexcept nogil:
        """The linear models' input in this place is about to get a new name."""


cdef inline void _add_by_place(
    Metric metric, Row row, double factor, Py_ssize_t n, double* out
) noexcept nogil:
    cdef const int* places = &metric.coupling.places[0]
    cdef Py_ssize_t i
    for i in range(row.nnz):
        if 0 <= places[row.slots[i]] < n:
            out[places[row.slots[i]]] += factor * row.values[i]


cdef void _standardize(Metric metric, Row placed, Py_ssize_t n, double* out) noexcept nogil:
    """The first n coupled dimensions, in deviations from their means."""
    cdef Py_ssize_t j
    for j in range(n):
        out[j] = -metric.centre(metric.coupling.members[j])
    _add_by_place(metric, placed, 1, n, out)
    for j in range(n):
        out[j] = _clip(out[j] * metric.unit(metric.coupling.members[j]), FARTHEST_INPUT)
