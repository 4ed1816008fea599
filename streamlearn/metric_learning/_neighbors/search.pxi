"""What any search over a window must do, and what all of them share.

A search may lag behind the metric and work in low precision: it only makes the shortlist, and
`rank` measures that exactly. Queries read the search, and write only to their own `Query`.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Metric, Workspace

import numpy as np


cdef class Query:
    """One reader's scratch memory. It remembers its row, so learning can reuse a prediction."""

    def __cinit__(self):
        self.work = Workspace()
        self.listed = self.last_slots = np.zeros(0, np.int32)
        self.ballot = self.outputs = self.last_values = np.zeros(0)
        self.version = -1

    cdef void wipe(self) noexcept:
        """Overwrite whatever might be a copy of a row."""
        self.version = -1
        self.work.wipe()
        self.last_values[:] = 0
        self.ballot[:] = 0


cdef class Search:
    def __init__(self, Metric metric, Window window):
        self.metric, self.window, self.followed = metric, window, metric.samples

    cdef int equip(self, Query query, Py_ssize_t k) except -1:
        """Give a query the room to list k rows."""
        cdef Py_ssize_t length = self.metric.work.numbers.shape[1]
        self.metric.equip(query.work)
        if length > query.last_slots.shape[0]:
            query.version = -1
            query.last_values = np.zeros(length)
            query.last_slots = np.zeros(length, np.int32)
        k = min(k, self.window.capacity()) + 1
        if k > query.listed.shape[0]:
            query.n_listed, query.weighed = 0, False
            query.found = np.zeros(k, np.int32)
            query.squares, query.distances = np.zeros(k), np.zeros(k)
            query.listed = np.zeros(k, np.int32)
        return 0

    cdef void ask(self, Query query, Row given, int64_t horizon) noexcept nogil:
        """Aim a query at a row. Locating it again is skipped if nothing has changed."""
        query.given = given
        query.placed = self.metric.place(self.metric.fill(given, query.work, 0), query.work, 0)
        if (
            query.version == self.version
            and query.samples == self.metric.samples
            and query.horizon == horizon
            and query.last_unseen == query.work.unseen
            and query.last_nnz == given.nnz
            and memcmp(given.values, &query.last_values[0], given.nnz * sizeof(double)) == 0
            and memcmp(given.slots, &query.last_slots[0], given.nnz * sizeof(int)) == 0
        ):
            return
        query.version, query.samples, query.horizon = self.version, self.metric.samples, horizon
        query.last_unseen, query.last_nnz = query.work.unseen, given.nnz
        memcpy(&query.last_values[0], given.values, given.nnz * sizeof(double))
        memcpy(&query.last_slots[0], given.slots, given.nnz * sizeof(int))
        query.n_listed, query.weighed = 0, False
        query.n_searches += 1
        self.locate(query)

    cdef Py_ssize_t nearest(self, Query query, Py_ssize_t k) noexcept nogil:
        """Have `query.listed` begin with up to k nearest rows, and return how many."""
        k = min(k, self.window.count)
        if k > query.n_listed:
            query.n_listed = self.select(
                query, k, Filter(ANY_TARGET, 0), &query.listed[0], &query.squares[0]
            )
        return min(k, query.n_listed)

    cdef Py_ssize_t nearest_where(
        self, Query query, Py_ssize_t k, Filter wanted, int* found
    ) noexcept nogil:
        """List up to k nearest rows that have, or do not have, a target."""
        cdef Py_ssize_t i, n = 0
        cdef bint same = wanted.kind == SAME_TARGET
        for i in range(query.n_listed):
            if (self.window.targets[query.listed[i]] == wanted.target) == same:
                found[n] = query.listed[i]
                n += 1
                if n == k:
                    return n
        return self.select(query, k, wanted, found, NULL)

    cdef double distance(self, Query query, Py_ssize_t position) noexcept nogil:
        """Exactly, under today's metric."""
        cdef Row other = self.metric.fill(self.window.row(position), query.work, 1)
        return self.metric.distance(query.placed, other, query.work)

    cdef Py_ssize_t rank(self, Query query, Py_ssize_t k) noexcept nogil:
        """Fill `found` and `distances` with the k nearest, ordered by `distance`."""
        cdef Py_ssize_t i, j, n = self.nearest(query, k)
        cdef double distance
        for i in range(n):
            distance, j = self.distance(query, query.listed[i]), i
            while j and query.distances[j - 1] > distance:
                query.found[j], query.distances[j] = query.found[j - 1], query.distances[j - 1]
                j -= 1
            query.found[j], query.distances[j] = query.listed[i], distance
        return n

    cdef Query new_query(self):
        raise NotImplementedError

    cdef void locate(self, Query query) noexcept nogil:
        """Do whatever all of a query's selections have in common."""

    cdef Py_ssize_t select(
        self, Query query, Py_ssize_t k, Filter wanted, int* found, double* squares
    ) noexcept nogil:
        """List up to k rows, nearest first and the newer of two equals first; return how many."""

    cdef void novelty(
        self, Query query, Py_ssize_t n, const int* found, double* out
    ) noexcept nogil:
        """-2 u[i] . mean(u) / mean(|u|²), for the rows' offsets u from the query; or zeros."""

    cdef int reserve(self, Py_ssize_t n_entries) except -1:
        """Make room for the metric and the window as they stand, and for this many more entries."""
        raise NotImplementedError

    cdef Py_ssize_t longest_run(self) noexcept:
        """How many steps one call of `reserve` can provide for."""
        return PY_SSIZE_T_MAX

    cdef void add(self, Py_ssize_t position) noexcept nogil:
        """The window has taken a row."""

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """The window has let a row go."""

    cdef void follow_metric(self) noexcept nogil:
        """The metric has taken a step: do one row's share of the work of keeping up."""

    cdef void rebuild(self) noexcept nogil:
        """The metric or the rows have changed beyond following: catch up at once."""

    cdef void wipe(self) noexcept:
        """Overwrite any scratch memory in which a removed row might linger."""

    cdef dict dump(self):
        raise NotImplementedError

    cdef int load(self, fields) except -1:
        raise NotImplementedError
