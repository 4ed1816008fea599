"""The search that measures rows in passes over contiguous memory: all, or the nearest groups.

The rows are embedded under a snapshot of the metric. Each step also embeds a block of them under
the next snapshot, which takes over when it is complete, so that no step stalls.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Metric
from streamlearn.metric_learning._neighbors.kernels cimport (
    BLOCK,
    sl_distances,
    sl_hide_recent,
    sl_mask,
    sl_nearest,
)

import numpy as np

from streamlearn._core.arrays import grown


cdef Py_ssize_t SNAPSHOT_EVERY = 128  # rows, at the least
cdef Py_ssize_t ROWS_A_BLOCK = 16_384  # a step embeds one block for each so many rows in the window

cdef enum:
    POINT, ENTRIES, COMPONENTS, N_VECTORS


@cython.final
cdef class ScanQuery(Query):
    cdef float[:, ::1] vectors
    cdef double[::1] pulls
    cdef float[::1] costs  # of the groups, of which those up to `reach` have been measured
    cdef float reach
    cdef Py_ssize_t n_measured
    cdef int[::1] rows
    cdef float[::1] all_squares
    cdef float[::1] masked
    cdef int[::1] candidates
    cdef int64_t[::1] keys

    def __cinit__(self):
        self.vectors = np.zeros((N_VECTORS, 0), np.float32)
        self.all_squares = self.costs = np.zeros(0, np.float32)
        self.rows = np.zeros(0, np.int32)

    cdef void wipe(self) noexcept:
        Query.wipe(self)
        self.vectors[:, :] = 0


@cython.final
cdef class Scan(Search):
    cdef tuple snapshots
    cdef void* current  # borrowed, so that the two can change places without the GIL
    cdef void* coming
    cdef Py_ssize_t progress  # positions below this are embedded under the coming snapshot
    cdef int64_t age  # steps since the last snapshot was taken

    def __init__(self, Metric metric, Window window):
        Search.__init__(self, metric, window)
        current, coming = self.snapshots = Snapshot(metric, window), Snapshot(metric, window)
        self.current, self.coming = <void*>current, <void*>coming

    # Queries

    cdef Query new_query(self):
        return ScanQuery()

    cdef int equip(self, Query query, Py_ssize_t k) except -1:
        cdef ScanQuery ours = <ScanQuery>query
        cdef Py_ssize_t n = 0, padded = 0
        cdef Snapshot snapshot
        for snapshot in self.snapshots:
            n, padded = max(n, snapshot.scales.shape[0]), max(padded, snapshot.remoteness.shape[0])
        if n > ours.vectors.shape[1]:
            query.version = -1
            ours.pulls = np.zeros(n)
            ours.vectors = np.zeros((N_VECTORS, n), np.float32)
        if padded > ours.all_squares.shape[0]:
            ours.masked, ours.keys = np.zeros(padded, np.float32), np.zeros(2 * padded, np.int64)
            ours.candidates = np.zeros(padded, np.int32)
            ours.rows, ours.costs = grown(ours.rows, padded), grown(ours.costs, padded // BLOCK)
            ours.all_squares = grown(ours.all_squares, padded)
        return Search.equip(self, query, k)

    cdef void locate(self, Query query) noexcept nogil:
        _measure(<Snapshot>self.current, <ScanQuery>query)

    cdef Py_ssize_t select(
        self, Query query, Py_ssize_t k, Filter wanted, int* found, double* squares
    ) noexcept nogil:
        return _select(<Snapshot>self.current, <ScanQuery>query, k, wanted, found, squares)

    cdef void novelty(
        self, Query query, Py_ssize_t n, const int* found, double* out
    ) noexcept nogil:
        _novelty(<Snapshot>self.current, <ScanQuery>query, n, found, out)

    # Changes

    cdef int reserve(self, Py_ssize_t n_entries) except -1:
        (<Snapshot>self.current).reserve(n_entries)
        return (<Snapshot>self.coming).reserve(n_entries)

    cdef void add(self, Py_ssize_t position) noexcept nogil:
        self.version += 1
        (<Snapshot>self.current).embed_row(position)
        if position < self.progress:
            (<Snapshot>self.coming).embed_row(position)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.version += 1
        (<Snapshot>self.current).clear_row(position)
        (<Snapshot>self.coming).clear_row(position)

    cdef void follow_metric(self) noexcept nogil:
        self.age += 1
        if self.progress or self.age >= min(self.window.arrivals // 8, SNAPSHOT_EVERY):
            self._sweep(False)

    cdef void rebuild(self) noexcept nogil:
        self.progress = 0
        self._sweep(True)

    cdef void _sweep(self, bint at_once) noexcept nogil:
        cdef Py_ssize_t n_blocks = 1 + self.window.extent // ROWS_A_BLOCK
        if self.progress == 0:
            (<Snapshot>self.coming).take()
            self.age = 0
        if (<Snapshot>self.coming).partition.n_groups:
            n_blocks = 1
        while (n_blocks > 0 or at_once) and self.progress < self.window.extent:
            self.progress = (<Snapshot>self.coming).embed_next(self.progress)
            n_blocks -= 1
        if self.progress >= self.window.extent:
            self.version += 1
            self.progress = 0
            self.current, self.coming = self.coming, self.current

    cdef void wipe(self) noexcept:
        (<Snapshot>self.current).scratch[:] = 0
        (<Snapshot>self.coming).scratch[:] = 0

    cdef dict dump(self):
        return {
            "current": (<Snapshot>self.current).dump(),
            "coming": (<Snapshot>self.coming).dump() if self.progress else None,
            "progress": self.progress,
            "age": self.age,
        }

    cdef int load(self, fields) except -1:
        if fields.version == 1:
            (<Snapshot>self.current).load(fields)
            self.age = self.window.arrivals - (<Snapshot>self.current).taken_at
        else:
            self.age = fields.integer("age")
            (<Snapshot>self.current).load(fields.section("current"))
            self.progress = fields.integer("progress", 0, self.window.extent)
            if self.progress:
                (<Snapshot>self.coming).load(fields.section("coming"))
            _check_seats(<Snapshot>self.current, self.window.extent, fields)
            _check_seats(<Snapshot>self.coming, self.progress, fields)
            is_grouped = (<Snapshot>self.coming).partition.n_groups
            fields.require(is_grouped or not self.progress % BLOCK, "progress", "splits a block")
        return self.reserve(0)


cdef int _check_seats(Snapshot snapshot, Py_ssize_t stop, fields) except -1:
    cdef Py_ssize_t position
    for position in range(stop):
        if snapshot.window.holds(position) and snapshot.seat(position) == NOWHERE:
            fields.require(False, "current", "leaves out a row")
    return 0


cdef void _measure(Snapshot snapshot, ScanQuery query) noexcept nogil:
    """Fill `all_squares` by position; or if the points are grouped, only the groups' costs."""
    cdef Py_ssize_t nnz = snapshot.embed_query(
        query.placed, &query.vectors[ENTRIES, 0], &query.vectors[COMPONENTS, 0],
        &query.vectors[POINT, 0],
    )
    if snapshot.partition.n_groups:
        snapshot.partition.appraise(&query.vectors[POINT, 0], &query.costs[0])
        query.n_measured, query.reach = 0, -1
        return
    query.n_measured = snapshot.window.extent
    sl_distances(
        snapshot.height, query.n_measured, &snapshot.points[0], &snapshot.remoteness[0],
        &query.vectors[POINT, 0], &snapshot.gains[0] if snapshot.sparse else NULL,
        &query.all_squares[0],
    )
    if snapshot.sparse:
        _add_floor(snapshot, query, nnz)
    _hide_recent(snapshot.window, query, NULL)


cdef void _probe(Snapshot snapshot, ScanQuery query, float reach) noexcept nogil:
    """Go on filling `all_squares`, and their `rows`, with the groups up to this cost."""
    cdef Py_ssize_t group, block, seat
    if reach <= query.reach:
        return
    for group in range(snapshot.partition.n_opened):
        if snapshot.partition.sizes[group] and query.reach < query.costs[group] <= reach:
            block = snapshot.partition.last_blocks[group]
            while block != NOWHERE:
                seat, block = block * BLOCK, snapshot.partition.earlier[block]
                sl_distances(
                    snapshot.height, BLOCK, snapshot.point(seat), &snapshot.remoteness[seat],
                    &query.vectors[POINT, 0], NULL, &query.all_squares[query.n_measured],
                )
                memcpy(
                    &query.rows[query.n_measured], &snapshot.partition.occupants[seat],
                    BLOCK * sizeof(int),
                )
                query.n_measured += BLOCK
    query.reach = reach
    _hide_recent(snapshot.window, query, &query.rows[0])


cdef inline void _hide_recent(Window window, ScanQuery query, const int* rows) noexcept nogil:
    if query.horizon < window.arrivals:
        sl_hide_recent(
            query.n_measured, &window.stamps[0], rows, query.horizon, &query.all_squares[0]
        )


cdef void _add_floor(Snapshot snapshot, ScanQuery query, Py_ssize_t nnz) noexcept nogil:
    """Add the part that all directions share, floor |x - z|², from the raw entries.

    A row's own |z|² is in its remoteness, which leaves |x|² - 2 x . z.
    """
    cdef const float* entries = &query.vectors[ENTRIES, 0]
    cdef const double* shifts = &snapshot.shifts[0]
    cdef double* pulls = &query.pulls[0]
    cdef Py_ssize_t position, j
    cdef double norm2 = 0, total
    cdef Row row
    for j in range(nnz):
        pulls[query.placed.slots[j]] = -2 * entries[j] * snapshot.scales[query.placed.slots[j]]
        norm2 += <double>entries[j] * entries[j]
    for position in range(snapshot.window.extent):
        row = snapshot.window.row(position)
        if not snapshot.is_plain[position]:
            row = snapshot.place(position, query.work)
        total = norm2
        for j in range(row.nnz):
            if row.slots[j] < snapshot.n:
                total += (row.values[j] - shifts[row.slots[j]]) * pulls[row.slots[j]]
        query.all_squares[position] += snapshot.floor * total
    for j in range(nnz):
        pulls[query.placed.slots[j]] = 0


cdef Py_ssize_t _select(
    Snapshot snapshot, ScanQuery query, Py_ssize_t k, Filter wanted, int* found, double* squares
) noexcept nogil:
    cdef const float* distances = &query.all_squares[0]
    cdef const int* rows = NULL
    cdef Py_ssize_t i, n
    if snapshot.partition.n_groups:
        _probe(snapshot, query, snapshot.partition.reach(&query.costs[0], k))
        rows = &query.rows[0]
    if wanted.kind != ANY_TARGET:
        sl_mask(query.n_measured, distances, &snapshot.window.targets[0], rows, wanted.target,
                wanted.kind == SAME_TARGET, &query.masked[0])
        distances = &query.masked[0]
    n = sl_nearest(query.n_measured, distances, &snapshot.window.stamps[0], rows,
                   snapshot.window.arrivals, k, &query.candidates[0], &query.keys[0], found)
    for i in range(n):
        if squares:
            squares[i] = max(distances[found[i]], 0)
        if rows:
            found[i] = rows[found[i]]
    return n


cdef void _novelty(
    Snapshot snapshot, ScanQuery query, Py_ssize_t n, const int* found, double* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double origin, total, offset, squares_here, squares = 0
    for i in range(n):
        out[i] = 0
    for j in range(0 if snapshot.sparse else snapshot.n):
        origin, total, squares_here = query.vectors[POINT, j], 0, 0
        for i in range(n):
            total += snapshot.point(snapshot.seat(found[i]))[j * BLOCK] - origin
        for i in range(n):
            offset = snapshot.point(snapshot.seat(found[i]))[j * BLOCK] - origin
            out[i] += offset * total
            squares_here += offset * offset
        squares += squares_here
    for i in range(n):
        out[i] = -2 * out[i] / squares if squares > 0 else 0
