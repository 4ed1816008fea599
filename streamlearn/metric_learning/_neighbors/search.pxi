"""The search for a row's nearest among those of a window.

It lags behind the metric and works in single precision: it only makes the shortlist, and `rank`
measures that exactly. The rows are embedded under a snapshot of the metric. Now and then a new one
is taken, and each step embeds a block of rows under it until it can take over, so no step stalls.
Queries read the search, and write only to their own `Query`.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy

from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport LANES, Metric, Workspace
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK

import numpy as np

from streamlearn._core.arrays import extended
from streamlearn._core.layout import Child, Integer

cdef Py_ssize_t SNAPSHOT_EVERY = 128  # steps, at the least
cdef Py_ssize_t FEATURES_AN_ENTRY = 6  # that snapshots may copy, for each entry of a new row
cdef Py_ssize_t SCRUBBED_A_STEP = 16_384  # coordinates
cdef Py_ssize_t ROWS_A_BLOCK = 16_384  # a step embeds one block for each so many rows in the window


@cython.final
cdef class Query:
    """One reader's scratch memory. It remembers its row, so learning can reuse a prediction."""

    def __cinit__(self):
        self.work = Workspace()
        self.listed = self.last_slots = self.rows = np.zeros(0, np.int32)
        self.scratch = self.outputs = self.last_values = np.zeros(0)
        self.point = self.all_squares = self.costs = np.zeros(0, np.float32)
        self.version = -1

    cdef void wipe(self) noexcept:
        """Overwrite whatever might be a copy of a row."""
        self.version = -1
        self.work.wipe()
        self.last_values[:] = 0
        self.scratch[:] = 0
        self.point[:] = 0


# These stand apart because a function that can set an array is slow to enter, even if it sets none.


cdef int _room_for_row(Query query, Py_ssize_t length) except -1:
    query.version = -1
    query.pulls, query.last_values = np.zeros((2, length))
    query.point = np.zeros(2 * length, np.float32)
    query.last_slots = np.zeros(length, np.int32)
    return 0


cdef int _room_for_scan(Query query, Py_ssize_t n_seats) except -1:
    query.masked, query.keys = np.zeros(n_seats, np.float32), np.zeros(2 * n_seats, np.int64)
    query.candidates = np.zeros(n_seats, np.int32)
    query.rows, query.costs = extended(query.rows, n_seats), extended(query.costs, n_seats)
    query.all_squares = extended(query.all_squares, n_seats)
    return 0


cdef int _room_for_list(Query query, Py_ssize_t k) except -1:
    query.n_listed, query.has_evidence = 0, False
    query.found = np.zeros(k, np.int32)
    query.squares, query.distances = np.zeros((2, k))
    query.listed = np.zeros(k, np.int32)
    return 0


@cython.final
cdef class Search(Part):
    FIELDS = (
        Integer("lag", high="metric.samples"),
        Integer("age"),
        Integer("progress", high="window.extent"),
        Child("current"),
        Child("coming"),
    )

    def __init__(self, Metric metric, Window window, bint is_rough=False):
        self.metric, self.window, self.followed = metric, window, metric.samples
        self.is_rough = is_rough
        current, coming = Snapshot(metric, window, is_rough), Snapshot(metric, window, is_rough)
        self.snapshots = current, coming
        self._current, self._coming = <void*>current, <void*>coming

    # Queries

    cdef int equip(self, Query query, Py_ssize_t k) except -1:
        """Give a query the room to list k rows."""
        cdef Py_ssize_t length = self.metric.work.numbers.shape[1]
        cdef Py_ssize_t n_seats = max(
            (<Snapshot>self._current).remoteness.shape[0],
            (<Snapshot>self._coming).remoteness.shape[0],
        )
        self.metric.equip(query.work)
        if length > query.last_slots.shape[0]:
            _room_for_row(query, length)
        if n_seats > query.all_squares.shape[0]:
            _room_for_scan(query, n_seats)
        k = min(k, self.window.capacity()) + 1
        return _room_for_list(query, k) if k > query.listed.shape[0] else 0

    cdef void ask(self, Query query, Row given, int64_t horizon) noexcept nogil:
        """Aim a query at a row. What was found for it last is kept, if that still holds."""
        cdef Py_ssize_t n = query.last_nnz
        query.given, query.placed = given, self.metric.placed(given, query.work, 0)
        cdef bint goes_on = (
            query.version == self.version
            and query.samples == self.metric.samples
            and query.horizon == horizon
            and n <= given.nnz
            and memcmp(given.values, &query.last_values[0], n * sizeof(double)) == 0
            and memcmp(given.slots, &query.last_slots[0], n * sizeof(int)) == 0
        )
        if goes_on and n == given.nnz and query.last_unseen == query.work.unseen:
            return
        query.version, query.samples, query.horizon = self.version, self.metric.samples, horizon
        query.last_unseen, query.last_nnz, query.has_evidence = query.work.unseen, given.nnz, False
        memcpy(&query.last_values[0], given.values, given.nnz * sizeof(double))
        memcpy(&query.last_slots[0], given.slots, given.nnz * sizeof(int))
        if goes_on and self.metric.standardize and (
            n == given.nnz or given.slots[n] >= (<Snapshot>self._current).width
        ):
            return  # it has only gained features that are new, and so have no scale
        query.n_listed, query.is_rough = 0, self.is_rough
        query.n_searches += 1
        _measure(<Snapshot>self._current, query)

    cdef Py_ssize_t nearest(self, Query query, Py_ssize_t k) noexcept nogil:
        """Have `query.listed` begin with up to k nearest rows, and return how many."""
        k = min(k, self.window.count)
        if k > query.n_listed:
            query.n_listed = _select(
                <Snapshot>self._current, query, k, Filter(ANY_TARGET, 0), &query.listed[0],
                &query.squares[0],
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
        return _select(<Snapshot>self._current, query, k, wanted, found, NULL)

    cdef double distance(self, Query query, Py_ssize_t position) noexcept nogil:
        """Exactly, under today's metric."""
        cdef Row other = self.metric.fill(self.window.row(position), query.work, 1)
        return self.metric.distance(query.placed, other, query.work)

    cdef Py_ssize_t rank(self, Query query, Py_ssize_t k) noexcept nogil:
        """Fill `found` and `distances` with the k nearest, ordered by `distance`."""
        cdef Py_ssize_t i, j, n = self.nearest(query, k)
        cdef Row[LANES] rows
        cdef double distance
        for i in range(n):
            j = i % LANES
            rows[j] = self.window.row(query.listed[i])
            if j == LANES - 1 or i == n - 1:
                self.metric.distances(
                    query.placed, j + 1, rows, query.work, &query.distances[i - j]
                )
        for i in range(n):
            distance, j = query.distances[i], i
            while j and query.distances[j - 1] > distance:
                query.found[j], query.distances[j] = query.found[j - 1], query.distances[j - 1]
                j -= 1
            query.found[j], query.distances[j] = query.listed[i], distance
        return n

    cdef void novelty(
        self, Query query, Py_ssize_t n, const int* found, double* out
    ) noexcept nogil:
        """-2 u[i] . mean(u) / mean(|u|²), for the rows' offsets u from the query; or zeros."""
        _novelty(<Snapshot>self._current, query, n, found, out)

    # Changes

    cdef int reserve(self, Py_ssize_t n_entries) except -1:
        """Make room for the metric and the window as they stand, and for this many more entries."""
        (<Snapshot>self._current).reserve(n_entries)
        return (<Snapshot>self._coming).reserve(n_entries)

    cdef void add(self, Py_ssize_t position) noexcept nogil:
        """The window has taken a row."""
        self.version += 1
        (<Snapshot>self._current).embed_row(position)
        if position < self.progress:
            (<Snapshot>self._coming).embed_row(position)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """The window has let a row go."""
        self.version += 1
        (<Snapshot>self._current).clear_row(position)
        (<Snapshot>self._coming).clear_row(position)

    cdef void follow_metric(self) noexcept nogil:
        """The metric has taken a step: do one row's share of the work of keeping up."""
        self.age += 1
        self.followed += 1
        (<Snapshot>self._coming).scrub(SCRUBBED_A_STEP)
        if self.progress or self.age >= _rest(self):
            _sweep(self, False)

    cpdef void rebuild(self) noexcept:
        """The metric or the rows have changed beyond following: catch up at once."""
        with nogil:
            (<Snapshot>self._coming).retire()
            self.progress = 0
            _sweep(self, True)

    cdef void wipe(self) noexcept:
        """Overwrite any scratch memory in which a removed row might linger."""
        (<Snapshot>self._current).scratch[:, :] = 0
        (<Snapshot>self._coming).scratch[:, :] = 0
        (<Snapshot>self._coming).scrub((<Snapshot>self._coming).n_stale)

    # State

    @property
    def current(self):
        return <Snapshot>self._current

    @property
    def coming(self):
        return <Snapshot>self._coming

    @property
    def lag(self):
        return self.metric.samples - self.followed

    @lag.setter
    def lag(self, int64_t lag):
        self.followed = self.metric.samples - lag

    cpdef int after_load(self, fields) except -1:
        cdef Snapshot snapshot
        cdef Py_ssize_t position
        for snapshot, stop in (self.current, self.window.extent), (self.coming, self.progress):
            for position in range(stop):
                if self.window.holds(position) and snapshot.seat(position) == NOWHERE:
                    fields.require(False, "current", "leaves out a row")
        snapshot = self.coming
        is_whole = snapshot.partition.n_groups or not self.progress % BLOCK
        fields.require(is_whole, "progress", "splits a block")
        if not self.progress:
            snapshot.retire()
        return 0


cdef inline int64_t _rest(Search search) noexcept nogil:
    """The steps between two snapshots. At length, a step embeds 4 rows again, or if rough 1.

    A snapshot also copies every feature, however long gone, and waits until the rows outweigh that.
    """
    cdef int64_t arrivals = search.window.arrivals, count = search.window.count
    cdef int64_t fewest = max(
        search.metric.features.width * count // (FEATURES_AN_ENTRY * search.window.n_entries + 1),
        SNAPSHOT_EVERY,
    )
    if search.is_rough and arrivals > 8 * SNAPSHOT_EVERY:
        return min(arrivals // 2, max(count, fewest))
    return min(arrivals // 8, max(count // 4, fewest))


cdef void _sweep(Search search, bint at_once) noexcept nogil:
    cdef Py_ssize_t n_blocks = 1 + search.window.extent // ROWS_A_BLOCK
    if search.progress == 0:
        (<Snapshot>search._coming).take()
        search.age = 0
    if (<Snapshot>search._coming).partition.n_groups:
        n_blocks = 1
    while (n_blocks > 0 or at_once) and search.progress < search.window.extent:
        search.progress = (<Snapshot>search._coming).embed_next(search.progress)
        n_blocks -= 1
    if search.progress >= search.window.extent:
        search.version += 1
        search.progress = 0
        search._current, search._coming = search._coming, search._current
        (<Snapshot>search._coming).retire()
