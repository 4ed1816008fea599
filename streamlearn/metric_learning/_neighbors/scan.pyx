"""The search that measures every row, in one pass over contiguous memory.

The rows are embedded under a snapshot of the metric. Each step also embeds a block of them under
the next snapshot, which takes over when it is complete, so that no step stalls.
"""

cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._neighbors.search cimport (
    ANY_TARGET,
    SAME_TARGET,
    Filter,
    Query,
    Search,
)
from streamlearn.metric_learning._neighbors.snapshot cimport BLOCK, Snapshot
from streamlearn.metric_learning._neighbors.window cimport Window

import numpy as np

from streamlearn._core.arrays import grown


cdef extern from "streamlearn/metric_learning/_neighbors/scan.h" nogil:
    void sl_distances(
        Py_ssize_t n, Py_ssize_t count, const float* points, const float* start,
        const float* query, const float* signs, float* out,
    ) noexcept
    void sl_mask(
        Py_ssize_t count, const float* distances, const double* targets, double label, int same,
        float* out,
    ) noexcept
    void sl_hide_recent(
        Py_ssize_t count, const int64_t* stamps, int64_t horizon, float* distances
    ) noexcept
    Py_ssize_t sl_nearest(
        Py_ssize_t count, const float* distances, const int64_t* stamps, int64_t now, Py_ssize_t k,
        int* positions, int64_t* keys, int* found,
    ) noexcept

cdef Py_ssize_t SNAPSHOT_EVERY = 64  # rows, at the least
cdef Py_ssize_t ROWS_A_BLOCK = 16_384  # a step embeds one block for each so many rows in the window

cdef enum:
    POINT, ENTRIES, COMPONENTS, SCATTERED, N_VECTORS


@cython.final
cdef class ScanQuery(Query):
    cdef float[:, ::1] vectors
    cdef float[::1] all_squares
    cdef float[::1] masked
    cdef int[::1] candidates
    cdef int64_t[::1] keys

    def __cinit__(self):
        self.vectors = np.zeros((N_VECTORS, 0), np.float32)
        self.all_squares = np.zeros(0, np.float32)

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
            ours.vectors = np.zeros((N_VECTORS, n), np.float32)
        if padded > ours.all_squares.shape[0]:
            ours.masked, ours.keys = np.zeros(padded, np.float32), np.zeros(2 * padded, np.int64)
            ours.candidates = np.zeros(padded, np.int32)
            ours.all_squares = grown(ours.all_squares, padded)
        return Search.equip(self, query, k)

    cdef void locate(self, Query query) noexcept nogil:
        _measure(<Snapshot>self.current, <ScanQuery>query)

    cdef Py_ssize_t select(
        self, Query query, Py_ssize_t k, Filter wanted, int* found, double* squares
    ) noexcept nogil:
        return _select(self.window, <ScanQuery>query, k, wanted, found, squares)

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
            self._sweep(1 + self.window.extent // ROWS_A_BLOCK)

    cdef void rebuild(self) noexcept nogil:
        self.progress = 0
        self._sweep(1 + self.window.extent // BLOCK)

    cdef void _sweep(self, Py_ssize_t n_blocks) noexcept nogil:
        if self.progress == 0:
            (<Snapshot>self.coming).take()
            self.age = 0
        while n_blocks and self.progress < self.window.extent:
            (<Snapshot>self.coming).embed_block(self.progress)
            self.progress += BLOCK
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
            fields.require(self.progress % BLOCK == 0, "progress", "ends within a block")
            if self.progress:
                (<Snapshot>self.coming).load(fields.section("coming"))
        return self.reserve(0)


cdef void _measure(Snapshot snapshot, ScanQuery query) noexcept nogil:
    """Fill `all_squares`, by position."""
    cdef Py_ssize_t extent = snapshot.window.extent
    cdef Py_ssize_t nnz = snapshot.embed_query(
        query.placed, &query.vectors[ENTRIES, 0], &query.vectors[COMPONENTS, 0],
        &query.vectors[POINT, 0],
    )
    sl_distances(
        snapshot.height, extent, &snapshot.points[0], &snapshot.remoteness[0],
        &query.vectors[POINT, 0], &snapshot.gains[0] if snapshot.sparse else NULL,
        &query.all_squares[0],
    )
    if snapshot.sparse:
        _add_floor(snapshot, query, nnz)
    if query.horizon < snapshot.window.arrivals:
        sl_hide_recent(extent, &snapshot.window.stamps[0], query.horizon, &query.all_squares[0])


cdef void _add_floor(Snapshot snapshot, ScanQuery query, Py_ssize_t nnz) noexcept nogil:
    """Add the part of each squared distance that all directions share, from the raw entries."""
    cdef const float* entries = &query.vectors[ENTRIES, 0]
    cdef float* scattered = &query.vectors[SCATTERED, 0]
    cdef Py_ssize_t position, j
    cdef double norm2 = 0, total, value
    cdef Row row
    for j in range(nnz):
        scattered[query.placed.slots[j]] = entries[j]
        norm2 += <double>entries[j] * entries[j]
    for position in range(snapshot.window.extent):
        row = snapshot.place(position, query.work)
        total = norm2
        for j in range(row.nnz):
            if row.slots[j] < snapshot.n:
                value = snapshot.standard(row.slots[j], row.values[j])
                total += value * (value - 2 * scattered[row.slots[j]])
        query.all_squares[position] += snapshot.floor * total
    for j in range(nnz):
        scattered[query.placed.slots[j]] = 0


cdef Py_ssize_t _select(
    Window window, ScanQuery query, Py_ssize_t k, Filter wanted, int* found, double* squares
) noexcept nogil:
    cdef const float* distances = &query.all_squares[0]
    cdef Py_ssize_t i, n
    if wanted.kind != ANY_TARGET:
        sl_mask(window.extent, distances, &window.targets[0], wanted.target,
                wanted.kind == SAME_TARGET, &query.masked[0])
        distances = &query.masked[0]
    n = sl_nearest(window.extent, distances, &window.stamps[0], window.arrivals, k,
                   &query.candidates[0], &query.keys[0], found)
    if squares:
        for i in range(n):
            squares[i] = max(distances[found[i]], 0)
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
            total += snapshot.point(found[i])[j * BLOCK] - origin
        for i in range(n):
            offset = snapshot.point(found[i])[j * BLOCK] - origin
            out[i] += offset * total
            squares_here += offset * offset
        squares += squares_here
    for i in range(n):
        out[i] = -2 * out[i] / squares if squares > 0 else 0
