"""The metric at one moment, in single precision, and the window's rows as points under it.

Dense rows are multiplied by the root of M. Sparse rows stay sparse: only their few stored
components are embedded, and the floor's part of a distance comes from the raw entries. A point
depends on nothing but its row and the snapshot, so a file need not hold it. Many dense
points are seated in groups, which a file does hold.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcmp

from streamlearn._core cimport simd
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport (
    FILLED,
    FOR_ZERO,
    HIGHEST,
    LOWEST,
    N_STAND_INS,
    STAND_IN,
    Metric,
    Workspace,
)
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK

import numpy as np

from streamlearn._core.arrays import capacity_for, grown


cdef extern from "streamlearn/metric_learning/_neighbors/embed.h" nogil:
    void sl_combine(
        Py_ssize_t nnz, const int* slots, const float* values, const float* rows, Py_ssize_t n,
        float* out,
    ) noexcept
    void sl_expand(
        Py_ssize_t n, Py_ssize_t rank, float base, const float* x, const float* rows,
        const float* amounts, float* out,
    ) noexcept
    void sl_apply_root(
        Py_ssize_t n, Py_ssize_t rank, float base, const float* vectors, const float* gains,
        bint whole_block, float* points, float* scratch,
    ) noexcept

cdef Py_ssize_t GROUPED_AT_ONCE = 8  # rows
cdef double NEVER_ZERO = 30  # deviations from zero, past which a sparse feature is centred too


@cython.final
cdef class Snapshot:
    def __init__(self, Metric metric, Window window):
        self.metric, self.window = metric, window
        self.stand_ins = np.zeros((0, N_STAND_INS))
        self.shifts = self.scales = np.zeros(0)
        self.gains = self.vectors = self.points = self.remoteness = np.zeros(0, np.float32)
        self.partition, self.is_plain = Partition(), np.zeros(0, np.uint8)
        self.reserve(0)

    cdef int reserve(self, Py_ssize_t n_entries) except -1:
        cdef Py_ssize_t n = self.metric.spectrum.n, rank, height, padded
        if self.metric.width >= self.stand_ins.shape[0]:
            self.stand_ins = grown(self.stand_ins, capacity_for(self.metric.width), N_STAND_INS)
        if n >= self.scales.shape[0]:
            n = capacity_for(n)
            rank = min(n, self.metric.spectrum.max_rank)
            self.shifts = grown(self.shifts, n)
            self.gains, self.vectors = grown(self.gains, rank), grown(self.vectors, n * rank)
            self.exact_vectors = np.zeros(n * rank)
            self.scratch = np.zeros(2 * n + rank * BLOCK, np.float32)
            self.scales = grown(self.scales, n)
        height = self.metric.spectrum.n
        if self.metric.keeps_sparse():  # more coordinates than this would choose the sparse layout
            n = SPARSE_BELOW * (self.window.n_entries + n_entries) // max(self.window.count, 1)
            height = min(height, max(n, <Py_ssize_t>ALWAYS_DENSE, self.gains.shape[0]))
        height = max(height, self.height, 1)
        padded = self.partition.reserve(self.window.capacity(), height)
        if height * padded > self.points.shape[0]:
            self.points = grown(self.points, (height + height // 8) * padded)
        if padded > self.remoteness.shape[0]:
            self.is_plain = grown(self.is_plain, padded)
            self.remoteness = grown(self.remoteness, padded, fill=INFINITY)
        return 0

    cdef void take(self) noexcept nogil:
        """Copy the metric, in units that make the widest feature and the heaviest weight 1."""
        cdef Py_ssize_t j, k, n = self.metric.spectrum.n, rank = self.metric.spectrum.rank
        cdef double floor = self.metric.spectrum.floor_weight if rank < n else 0
        cdef double heaviest = max(floor, 1e-300), widest = 0, spread, weight
        self.width, self.n, self.rank = self.metric.width, n, rank
        self.taken_at, self.inherited = self.window.arrivals, False
        self.sparse = self.metric.keeps_sparse() and self.window.is_sparse(n)
        _lay_out(self, rank if self.sparse else n)
        self.metric.write_stand_ins(&self.stand_ins[0, 0])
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
        _seed_groups(self)

    cdef Row place(self, Py_ssize_t position, Workspace work) noexcept nogil:
        """A stored row, filled as the metric would have filled it at the time."""
        cdef Row row = self.window.row(position)
        cdef double* values = work.buffer(FILLED + 1)
        cdef const double* stand_in
        cdef double value
        cdef Py_ssize_t i
        while row.nnz and row.slots[row.nnz - 1] >= self.width:
            row.nnz -= 1
        for i in range(row.nnz):
            value, stand_in = row.values[i], &self.stand_ins[row.slots[i], 0]
            if not (stand_in[LOWEST] <= value <= stand_in[HIGHEST] or value == 0):
                value = stand_in[STAND_IN]
            values[i] = value
        row.values = values
        return self.metric.place(row, work, 1)

    cdef Py_ssize_t embed_next(self, Py_ssize_t first) noexcept nogil:
        """Embed a few rows from this position on, and return the position after them."""
        cdef Py_ssize_t position
        if self.partition.n_groups:
            for position in range(first, min(first + GROUPED_AT_ONCE, self.window.extent)):
                if self.window.holds(position) and self.seat(position) == NOWHERE:
                    _enrol(self, position, NOWHERE, False)
            return first + GROUPED_AT_ONCE
        _write_origin(self, self.point(first), BLOCK)
        for position in range(first, first + BLOCK):
            if position < self.window.extent and self.window.holds(position):
                _write_row(self, position)
            else:
                self.remoteness[position] = INFINITY
        _apply_root(self, first, True)
        return first + BLOCK

    cdef void embed_row(self, Py_ssize_t position) noexcept nogil:
        if self.partition.n_groups:
            _enrol(self, position, NOWHERE, False)
            return
        _write_origin(self, self.point(position), 1)
        _write_row(self, position)
        _apply_root(self, position, False)

    cdef void clear_row(self, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t j, seat = self.seat(position), vacated = seat
        if seat == NOWHERE:
            return
        if self.partition.n_groups:
            vacated = self.partition.unseat(position, self.point(seat))
        for j in range(self.height):
            self.point(seat)[j * BLOCK] = self.point(vacated)[j * BLOCK]
            self.point(vacated)[j * BLOCK] = 0
        self.remoteness[seat] = self.remoteness[vacated]
        self.remoteness[vacated] = INFINITY

    cdef Py_ssize_t embed_query(
        self, Row placed, float* entries, float* components, float* out
    ) noexcept nogil:
        """Write a placed row's point, and return how many standardised `entries` it left."""
        cdef Py_ssize_t k
        while placed.nnz and placed.slots[placed.nnz - 1] >= self.n:  # newer than the snapshot
            placed.nnz -= 1
        if self.sparse:
            for k in range(placed.nnz):
                entries[k] = self.standard(placed.slots[k], placed.values[k])
            sl_combine(placed.nnz, placed.slots, entries, &self.vectors[0], self.rank, out)
            return placed.nnz
        for k in range(self.n):
            entries[k] = _origin(self, k)
        for k in range(placed.nnz):
            entries[placed.slots[k]] = self.standard(placed.slots[k], placed.values[k])
        sl_combine(self.n, NULL, entries, &self.vectors[0], self.rank, components)
        for k in range(self.rank):
            components[k] *= self.gains[k]
        sl_expand(self.n, self.rank, sqrt(self.floor) if self.rank else 1, entries,
                  &self.vectors[0], components, out)
        return self.n

    cdef dict dump(self):
        return {
            "sparse": self.sparse,
            "taken_at": self.taken_at,
            "floor": self.floor,
            "stand_ins": np.array(self.stand_ins[:self.width]),
            "shifts": np.array(self.shifts[:self.n]),
            "scales": np.array(self.scales[:self.n]),
            "gains": np.array(self.gains[:self.rank]),
            "vectors": np.array(self.vectors[:self.n * self.rank]),
            "points": _columns(self) if self.inherited else None,
            "partition": self.partition.dump(self.window.extent),
        }

    cdef int load(self, fields) except -1:
        cdef Py_ssize_t first = 0
        self.sparse = fields.flag("sparse")
        fields.require(self.metric.keeps_sparse() or not self.sparse, "sparse", "cannot be set")
        self.taken_at = fields.integer("taken_at", 0, self.window.arrivals)
        self.floor = fields.real("floor", 0, 1)
        shifts = fields.array("shifts", (None,))
        gains = fields.array("gains", (None,), np.float32, low=-1, high=1)
        n, rank = len(shifts), len(gains)
        fields.require(n <= self.metric.spectrum.n, "shifts", "are too many")
        fields.require(rank <= min(n, self.metric.spectrum.max_rank), "gains", "are too many")
        self.n, self.rank, self.height = n, rank, rank if self.sparse else n
        self.reserve(0)
        np.asarray(self.shifts)[:n], np.asarray(self.gains)[:rank] = shifts, gains
        np.asarray(self.scales)[:n] = fields.array("scales", (n,), low=0)
        np.asarray(self.vectors)[:n * rank] = fields.array("vectors", (n * rank,), np.float32)
        if fields.version == 1:
            self.width = self.metric.width
            self.metric.write_stand_ins(&self.stand_ins[0, 0])
        else:
            stand_ins = fields.array("stand_ins", (None, N_STAND_INS))
            fields.require(len(stand_ins) <= self.metric.width, "stand_ins", "are too many")
            self.width = len(stand_ins)
            np.asarray(self.stand_ins)[:self.width] = stand_ins
        if fields.version > 1 and fields.raw("partition") is not None:
            fields.require(not self.sparse, "partition", "needs dense points")
            return _regroup(self, fields.section("partition"))
        while first < self.window.extent:
            first = self.embed_next(first)
        if fields.raw("points") is not None:
            _inherit(self, fields.array("points", (self.height, self.window.extent), np.float32))
        return 0


cdef void _lay_out(Snapshot snapshot, Py_ssize_t height) noexcept nogil:
    cdef Py_ssize_t n_grouped = 0 if snapshot.sparse else snapshot.window.count
    cdef bint regroups = snapshot.partition.n_groups or n_grouped > LARGE
    if regroups:
        snapshot.partition.reset(n_grouped, height)
        snapshot.remoteness[:] = INFINITY
    if regroups or height != snapshot.height:
        snapshot.height = height
        snapshot.points[:] = 0  # or a row could outlive its removal, in the old layout


cdef void _seed_groups(Snapshot snapshot) noexcept nogil:
    """From rows that are spread through the window, which may be sorted."""
    cdef Py_ssize_t i, position, n_seeds = snapshot.partition.n_groups // 2
    for i in range(n_seeds):
        position = i * snapshot.window.extent // n_seeds
        if snapshot.window.holds(position):
            _enrol(snapshot, position, NOWHERE, True)


cdef void _enrol(
    Snapshot snapshot, Py_ssize_t position, Py_ssize_t group, bint is_seed
) noexcept nogil:
    """Embed a row, and seat it in this group, or else in the one that the partition chooses."""
    cdef Row placed = snapshot.place(position, snapshot.metric.work)
    cdef float* point = &snapshot.scratch[0]
    cdef Py_ssize_t j, n = snapshot.n
    snapshot.embed_query(placed, point + n, point + 2 * n, point)
    if group == NOWHERE:
        group = snapshot.partition.admit(point, is_seed)
    snapshot.partition.seat(position, group)
    snapshot.remoteness[snapshot.seat(position)] = snapshot.metric.remoteness(placed)
    cdef float* out = snapshot.point(snapshot.seat(position))
    for j in range(n):
        out[j * BLOCK] = point[j]


cdef int _regroup(Snapshot snapshot, fields) except -1:
    cdef Py_ssize_t position, extent = snapshot.window.extent
    cdef const int[::1] groups = snapshot.partition.load(fields, snapshot.height, extent)
    snapshot.reserve(0)
    for position in range(extent):
        if groups[position] != NOWHERE:
            fields.require(snapshot.window.holds(position), "groups", "hold a row that has left")
            _enrol(snapshot, position, groups[position], False)
    return 0


cdef inline double _origin(Snapshot snapshot, Py_ssize_t j) noexcept nogil:
    return snapshot.standard(j, snapshot.stand_ins[j, FOR_ZERO] if j < snapshot.width else 0)


cdef inline void _write_origin(Snapshot snapshot, float* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef float origin
    for j in range(snapshot.height):
        origin = 0 if snapshot.sparse else _origin(snapshot, j)
        for i in range(count):
            out[j * BLOCK + i] = origin


cdef inline void _write_row(Snapshot snapshot, Py_ssize_t position) noexcept nogil:
    """Write a row's standardised entries over the origin, or if sparse its components."""
    cdef Row placed = snapshot.place(position, snapshot.metric.work)
    cdef float* out = snapshot.point(position)
    cdef float* components = &snapshot.scratch[snapshot.n]
    cdef Py_ssize_t i
    snapshot.remoteness[position] = snapshot.metric.remoteness(placed)
    if snapshot.sparse:
        snapshot.embed_query(placed, &snapshot.scratch[0], NULL, components)
        for i in range(snapshot.rank):
            out[i * BLOCK] = components[i]
        snapshot.remoteness[position] += snapshot.floor * _square(snapshot, placed)
        snapshot.is_plain[position] = 0 == memcmp(
            placed.values, snapshot.window.row(position).values, placed.nnz * sizeof(double)
        )
        return
    for i in range(placed.nnz):
        if placed.slots[i] < snapshot.n:
            out[placed.slots[i] * BLOCK] = snapshot.standard(placed.slots[i], placed.values[i])


cdef inline double _square(Snapshot snapshot, Row placed) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(placed.nnz):
        if placed.slots[i] < snapshot.n:
            total += snapshot.standard(placed.slots[i], placed.values[i]) ** 2
    return total


cdef inline void _apply_root(
    Snapshot snapshot, Py_ssize_t position, bint whole_block
) noexcept nogil:
    if snapshot.rank and not snapshot.sparse:  # with the floor alone, the root is 1
        sl_apply_root(
            snapshot.n, snapshot.rank, sqrt(snapshot.floor), &snapshot.vectors[0],
            &snapshot.gains[0], whole_block, snapshot.point(position), &snapshot.scratch[0],
        )


cdef object _columns(Snapshot snapshot):
    cdef float[:, ::1] columns = np.zeros((snapshot.height, snapshot.window.extent), np.float32)
    cdef Py_ssize_t j, position
    for position in range(columns.shape[1]):
        if snapshot.window.holds(position):
            for j in range(columns.shape[0]):
                columns[j, position] = snapshot.point(position)[j * BLOCK]
    return np.asarray(columns)


cdef void _inherit(Snapshot snapshot, const float[:, ::1] columns) noexcept:
    """Format 1 stored its points, which BLAS had rounded. They serve until the next snapshot."""
    cdef Py_ssize_t j, position
    snapshot.inherited = True
    for position in range(columns.shape[1]):
        for j in range(columns.shape[0]):
            snapshot.point(position)[j * BLOCK] = columns[j, position]
