"""A shortlist of a row's neighbours in the window, in single precision.

The window is embedded under a snapshot of the metric, so that a search is one pass over
contiguous memory. Dense rows are multiplied by the root of M. Sparse rows stay sparse: only
their few stored components are embedded, and the floor's part comes from the raw entries.
"""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy

from streamlearn._core cimport simd
from streamlearn._core.blas cimport gemm
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._window cimport Window

import numpy as np

from streamlearn._core.arrays import capacity_for, grown


cdef extern from "streamlearn/metric_learning/search.h" nogil:
    enum: SL_BLOCK
    void sl_distances(
        Py_ssize_t n, Py_ssize_t count, const float* points, Py_ssize_t stride,
        const float* query, const float* signs, float* out,
    ) noexcept
    void sl_mask(
        Py_ssize_t count, const float* distances, const double* targets, double label, int same,
        float* out,
    ) noexcept
    Py_ssize_t sl_candidates(
        Py_ssize_t count, const float* distances, Py_ssize_t k, int* out
    ) noexcept
    void sl_combine(
        Py_ssize_t nnz, const int* slots, const float* values, const float* rows, Py_ssize_t n,
        float* out,
    ) noexcept
    void sl_expand(
        Py_ssize_t n, Py_ssize_t rank, float base, const float* x, const float* rows,
        const float* amounts, float* out,
    ) noexcept

cdef double NEVER_ZERO = 30  # deviations from zero, past which a sparse feature is centred too
cdef double FARTHEST = 1e15  # keeps squared distances within single precision
cdef Py_ssize_t ALWAYS_DENSE = 128
cdef Py_ssize_t SPARSE_BELOW = 8  # one entry in this many
cdef Py_ssize_t COLUMNS = 64  # points embedded at a time


cdef inline double _bounded(double value) noexcept nogil:
    return value if fabs(value) < FARTHEST else copysign(FARTHEST, value)


@cython.final
cdef class Search:
    def __init__(self, Metric metric, Window window):
        self.metric = metric
        self.window = window
        self.shifts = self.scales = np.zeros(0)
        self.gains = self.vectors = self.query = self.distances = np.zeros(0, np.float32)
        self.points = np.zeros((0, 0), np.float32)
        self.reserve()

    cdef int reserve(self) except -1:
        """Make room for the metric's coordinates and the window's rows, as they now stand."""
        cdef Py_ssize_t n = self.metric.spectrum.n, rank, height
        # An odd number of blocks, or a column's entries would all fall in the same cache set.
        cdef Py_ssize_t width = (self.window.targets.shape[0] // SL_BLOCK + 1 | 1) * SL_BLOCK
        if n >= self.scales.shape[0]:
            n = capacity_for(n)
            rank = min(n, self.metric.spectrum.max_rank)
            self.shifts, self.query = grown(self.shifts, n), grown(self.query, n)
            self.gains, self.vectors = grown(self.gains, rank), grown(self.vectors, n * rank)
            self.exact_vectors = np.zeros(n * rank)
            self.entries, self.scattered = np.zeros(n, np.float32), np.zeros(n, np.float32)
            self.components = np.zeros(rank * COLUMNS, np.float32)
            self.scales = grown(self.scales, n)
        height = self.scales.shape[0]
        if self.metric.keeps_sparse():  # more coordinates than this would choose the sparse layout
            n = SPARSE_BELOW * self.window.slots.shape[0] // max(self.window.count, 1)
            height = min(height, max(n, ALWAYS_DENSE, self.gains.shape[0], self._height()))
        if width > self.points.shape[1] or height > self.points.shape[0]:
            self.distances = grown(self.distances, width)
            self.masked = np.zeros(width, np.float32)
            self.candidates = np.zeros(width + 1, np.int32)
            self.points = grown(self.points, height, width)
        return 0

    cdef Py_ssize_t _height(self) noexcept nogil:
        return self.rank if self.sparse else self.n

    cdef void refresh(self) noexcept nogil:
        """Take a new snapshot, and embed the window under it."""
        cdef Py_ssize_t i = 0
        self._snapshot()
        while i < self.window.count:
            if self.sparse:
                self._embed(self.metric.place(self.window.row(i), 1))
                self.store(i)
                i += 1
            else:
                self._embed_columns(i, min(COLUMNS, self.window.count - i))
                i += COLUMNS

    cdef void _snapshot(self) noexcept nogil:
        """Copy the metric, in units that make the widest feature and the heaviest weight 1."""
        cdef Py_ssize_t j, k, n = self.metric.spectrum.n, rank = self.metric.spectrum.rank
        cdef Py_ssize_t n_entries = self.window.tail - self.window.head
        cdef double floor = self.metric.spectrum.floor_weight if rank < n else 0
        cdef double heaviest = max(floor, 1e-300), widest = 0, spread, weight
        self.n, self.rank, self.taken_at = n, rank, self.window.arrivals
        self.sparse = (
            self.metric.keeps_sparse()
            and n > ALWAYS_DENSE
            and n_entries * SPARSE_BELOW < n * self.window.count
        )
        for j in range(n):
            spread = self.metric.spread(j)
            self.shifts[j] = self.metric.centre(j)
            if self.sparse and fabs(self.shifts[j]) <= NEVER_ZERO * spread:
                self.shifts[j] = 0
            self.scales[j] = self.metric.factors()[j]
            widest = max(widest, self.scales[j] * spread)
        if widest > 0:
            simd.scale(n, 1 / widest, &self.scales[0])
        for k in range(rank):
            heaviest = max(heaviest, self.metric.spectrum.weights[k])
        self.floor = floor / heaviest
        for k in range(rank):
            weight = self.metric.spectrum.weights[k] / heaviest
            self.gains[k] = weight - self.floor if self.sparse else sqrt(weight) - sqrt(self.floor)
        self.metric.spectrum.write_vectors(&self.exact_vectors[0])
        for j in range(n * rank):
            self.vectors[j] = self.exact_vectors[j]

    cdef double _standard(self, Py_ssize_t j, double value) noexcept nogil:
        return _bounded((value - self.shifts[j]) * self.scales[j])

    cdef void _write_entries(self, Row placed, float* out, Py_ssize_t step) noexcept nogil:
        """Write a row's standardised non-zeros into a column that holds the origin."""
        cdef const double* shifts = &self.shifts[0]
        cdef const double* scales = &self.scales[0]
        cdef Py_ssize_t i, j
        while placed.nnz and placed.slots[placed.nnz - 1] >= self.n:  # newer than the snapshot
            placed.nnz -= 1
        for i in range(placed.nnz):
            j = placed.slots[i]
            out[j * step] = _bounded((placed.values[i] - shifts[j]) * scales[j])

    cdef void _embed_columns(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """points = (sqrt(floor) I + V' diag(gains) V) standardised rows"""
        cdef Py_ssize_t i, k, stride = self.points.shape[1], rank = self.rank
        cdef float* points = &self.points[0, first]
        cdef float* components = &self.components[0]
        cdef float origin
        cdef Row placed
        for k in range(self.n):
            origin = self._standard(k, 0)
            for i in range(count):
                points[k * stride + i] = origin
        for i in range(count):
            placed = self.metric.place(self.window.row(first + i), 1)
            self._write_entries(placed, points + i, stride)
        if rank == 0:
            return  # the floor alone, which is then 1
        gemm(True, False, rank, count, self.n, <float>1, &self.vectors[0], rank, points, stride,
             <float>0, components, count)
        for k in range(rank):
            for i in range(count):
                components[k * count + i] *= self.gains[k]
        gemm(False, False, self.n, count, rank, <float>1, &self.vectors[0], rank, components, count,
             <float>sqrt(self.floor), points, stride)

    cdef Py_ssize_t _embed(self, Row placed) noexcept nogil:
        """Embed one row as `query`, and return how many `entries` it left."""
        cdef Py_ssize_t k, nnz = 0
        cdef float* entries = &self.entries[0]
        cdef float* components = &self.components[0]
        if self.sparse:
            while nnz < placed.nnz and placed.slots[nnz] < self.n:
                entries[nnz] = self._standard(placed.slots[nnz], placed.values[nnz])
                nnz += 1
            sl_combine(nnz, placed.slots, entries, &self.vectors[0], self.rank, &self.query[0])
            return nnz
        for k in range(self.n):
            entries[k] = self._standard(k, 0)
        self._write_entries(placed, entries, 1)
        sl_combine(self.n, NULL, entries, &self.vectors[0], self.rank, components)
        for k in range(self.rank):
            components[k] *= self.gains[k]
        sl_expand(self.n, self.rank, sqrt(self.floor) if self.rank else 1, entries,
                  &self.vectors[0], components, &self.query[0])
        return self.n

    cdef void scan(self, Row placed) noexcept nogil:
        """Measure the distance from a row to every point."""
        cdef Py_ssize_t nnz = self._embed(placed)
        self.n_listed = 0
        sl_distances(
            self._height(), self.window.count, &self.points[0, 0], self.points.shape[1],
            &self.query[0], &self.gains[0] if self.sparse else NULL, &self.distances[0],
        )
        if self.sparse:
            self._add_floor_distances(placed.slots, nnz)

    cdef void _add_floor_distances(self, const int* slots, Py_ssize_t nnz) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double norm2 = 0, total, value
        cdef Row row
        for j in range(nnz):
            self.scattered[slots[j]] = self.entries[j]
            norm2 += <double>self.entries[j] * self.entries[j]
        for i in range(self.window.count):
            row = self.window.row(i)
            total = norm2
            for j in range(row.nnz):
                if row.slots[j] < self.n:
                    value = self._standard(row.slots[j], row.values[j])
                    total += value * (value - 2 * self.scattered[row.slots[j]])
            self.distances[i] += self.floor * total
        for j in range(nnz):
            self.scattered[slots[j]] = 0

    cdef void store(self, Py_ssize_t position) noexcept nogil:
        """Keep the row last scanned as the point at this position."""
        cdef Py_ssize_t j
        for j in range(self._height()):
            self.points[j, position] = self.query[j]

    cdef Py_ssize_t nearest(self, Py_ssize_t k, int* found) noexcept nogil:
        """List the positions of up to k nearest points, and return how many."""
        if k > SHORTLIST:
            return self._select(&self.distances[0], k, found)
        if k > self.n_listed:
            self.n_listed = self._select(&self.distances[0], k, self.shortlist)
        k = min(k, self.n_listed)
        memcpy(found, self.shortlist, k * sizeof(int))
        return k

    cdef Py_ssize_t nearest_labelled(
        self, Py_ssize_t k, double label, bint same, int* found
    ) noexcept nogil:
        """As `nearest`, among the points that have this label, or those that do not."""
        cdef Py_ssize_t i, n = 0
        for i in range(self.n_listed):
            if (self.window.targets[self.shortlist[i]] == label) == same:
                found[n] = self.shortlist[i]
                n += 1
                if n == k:
                    return n
        sl_mask(self.window.count, &self.distances[0], &self.window.targets[0], label, same,
                &self.masked[0])
        return self._select(&self.masked[0], k, found)

    cdef Py_ssize_t _select(self, const float* distances, Py_ssize_t k, int* found) noexcept nogil:
        """Order by distance. The newer of two equally near points comes first."""
        cdef Py_ssize_t i, j, n_found = 0, newest = self.window.newest()
        cdef int point, rival
        for i in range(sl_candidates(self.window.count, distances, k, &self.candidates[0])):
            point = self.candidates[i]
            j = n_found
            while j:
                rival = found[j - 1]
                if distances[rival] < distances[point] or (
                    distances[rival] == distances[point]
                    and (rival > point) == ((rival > newest) == (point > newest))
                ):
                    break
                if j < k:
                    found[j] = rival
                j -= 1
            if j < k:
                found[j] = point
                n_found = min(n_found + 1, k)
        return n_found

    cdef void novelty(self, Py_ssize_t n, const int* found, double* out) noexcept nogil:
        """-2 u[i] . mean(u) / mean(|u|²), for offsets u from the query. 0 in the sparse layout."""
        cdef Py_ssize_t i, j
        cdef Py_ssize_t stride = self.points.shape[1]
        cdef const float* coordinates = &self.points[0, 0]
        cdef double origin, total, offset, squares_here, squares = 0
        for i in range(n):
            out[i] = 0
        for j in range(0 if self.sparse else self.n):
            origin, total, squares_here = self.query[j], 0, 0
            for i in range(n):
                total += coordinates[found[i]] - origin
            for i in range(n):
                offset = coordinates[found[i]] - origin
                out[i] += offset * total
                squares_here += offset * offset
            squares += squares_here
            coordinates += stride
        for i in range(n):
            out[i] = -2 * out[i] / squares if squares > 0 else 0

    cdef dict dump(self):
        return {
            "sparse": self.sparse,
            "taken_at": self.taken_at,
            "floor": self.floor,
            "shifts": np.array(self.shifts[:self.n]),
            "scales": np.array(self.scales[:self.n]),
            "gains": np.array(self.gains[:self.rank]),
            "vectors": np.array(self.vectors[:self.n * self.rank]),
            "points": np.array(self.points[:self._height(), :self.window.count]),
        }

    cdef int load(self, fields) except -1:
        self.sparse = fields.flag("sparse")
        fields.require(self.metric.keeps_sparse() or not self.sparse, "sparse", "cannot be set")
        self.taken_at = fields.integer("taken_at", 0, self.window.arrivals)
        self.floor = fields.real("floor", 0, 1)
        shifts = fields.array("shifts", (None,))
        gains = fields.array("gains", (None,), np.float32, low=-1, high=1)
        n, rank = len(shifts), len(gains)
        fields.require(n <= self.metric.spectrum.n, "shifts", "are too many")
        fields.require(rank <= min(n, self.metric.spectrum.max_rank), "gains", "are too many")
        self.n, self.rank = n, rank
        points = fields.array("points", (self._height(), self.window.count), np.float32)
        self.reserve()
        np.asarray(self.shifts)[:n], np.asarray(self.gains)[:rank] = shifts, gains
        np.asarray(self.scales)[:n] = fields.array("scales", (n,), low=0)
        np.asarray(self.vectors)[:n * rank] = fields.array("vectors", (n * rank,), np.float32)
        np.asarray(self.points)[:len(points), :self.window.count] = points
        return 0
