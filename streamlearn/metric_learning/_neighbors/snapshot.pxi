"""The metric at one moment, in single precision, and the window's rows as points under it.

As a rule, a point is the root of M times the row's coupled dimensions. Wide, sparse rows stay
sparse: their points hold only the frequent dimensions and the stored components. Either way, a
row's other entries are its *remainder*, whose part of a distance comes from the row itself. A point
depends on nothing but its row and the snapshot, so a file need not hold it.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy, memset

from streamlearn._core cimport simd
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport Cuts, soft_value
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport FILLED, GAPS, Metric, Workspace
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Flag, Integer, Real, Value


cdef extern from "streamlearn/metric_learning/_neighbors/embed.h" nogil:
    void sl_combine(
        Py_ssize_t nnz, const int* slots, const float* values, const float* rows, Py_ssize_t n,
        float* out,
    ) noexcept
    void sl_apply_root(
        Py_ssize_t n, Py_ssize_t rank, float base, const float* vectors, const float* gains,
        float* points, float* scratch,
    ) noexcept

cdef Py_ssize_t GROUPED_AT_ONCE = 8  # rows
cdef double FREQUENT_SHARE = 1 / 8.0  # of the rows: a lane then costs less than the entries do
cdef Py_ssize_t MOST_FREQUENT = 64


@cython.final
cdef class Snapshot(Part):
    FIELDS = (
        Axis("positions", "window.extent"),
        Integer("width", high="metric.features.width"),
        Integer("n", high="metric.n_dimensions"),
        Integer("n_coupled", high="metric.coupling.count"),
        Integer("rank", high="metric.spectrum.max_rank"),
        Integer("n_dense", high="n"),
        Flag("sparse"),
        Real("floor", 0, 1),
        Array("cuts", ("width", sizeof(Cuts) // sizeof(double))),
        Array("stand_ins", ("width",)),
        Array("shifts", ("n",)),
        Array("scales", ("n",), low=0),
        Array("lanes", ("n",), np.int32, fill=NOWHERE, stored=False),
        Array("dense", ("n_dense",), np.int32, low=0),
        Array("gains", ("rank",), np.float32, low=-1, high=1),
        Array("vectors", ("n_vector_entries",), np.float32),
        Array("transposed", ("n_vector_entries",), np.float32, stored=False),
        Array("origin", ("n_dense",), np.float32, stored=False),
        Array("exact_vectors", ("n_vector_entries",), stored=False),
        Array("scratch", ("rank", BLOCK), np.float32, stored=False),
        Array("signs", ("height",), np.float32, stored=False),
        Array("points", ("n_coordinates",), np.float32, stored=False),
        Array("remoteness", ("positions",), np.float32, fill=INFINITY, stored=False),
        Array("signatures", ("positions",), np.uint64, stored=False),
        Array("is_plain", ("positions",), np.uint8, stored=False),
        Child("partition"),
        Value("groups"),
    )
    IN_PLACE = True

    def __init__(self, Metric metric, Window window, bint is_rough):
        self.metric, self.window, self.partition = metric, window, Partition(is_rough)
        self.allocate()
        self.reserve(0)

    cdef int reserve(self, Py_ssize_t n_entries) except -1:
        cdef Py_ssize_t n = self.metric.coupling.count, height = n, n_seats
        cdef Py_ssize_t rank = min(n, self.metric.spectrum.max_rank)
        if self.reserved != self.metric.features.width + n + 1:  # neither ever falls
            self.grow("width", self.metric.features.width)
            self.grow("n", self.metric.dimensions())
            self.grow("n_dense", max(n, MOST_FREQUENT))
            self.grow("rank", rank)
            self.grow("n_vector_entries", n * rank)
            self.grow("height", MOST_FREQUENT + rank)
            self.reserved = self.metric.features.width + n + 1
        if self.metric.keeps_sparse() and n > ALWAYS_DENSE:  # more would choose the sparse layout
            height = SPARSE_BELOW * (self.window.n_entries + n_entries) // max(self.window.count, 1)
            height = max(min(n, height), <Py_ssize_t>ALWAYS_DENSE, MOST_FREQUENT + rank)
        height = max(height, self.height)
        n_seats = self.partition.reserve(self.window.capacity(), height)
        if height * n_seats > self.points.shape[0]:
            self.grow("n_coordinates", height * n_seats, (height + height // 8) * n_seats)
        if n_seats > self.remoteness.shape[0]:
            self.grow("positions", n_seats, n_seats)
        return 0

    cdef void take(self) noexcept nogil:
        """Copy the metric, in units that make the widest feature and the heaviest weight 1."""
        cdef Py_ssize_t j, k, n = self.metric.dimensions(), rank = self.metric.spectrum.rank
        cdef double floor = self.metric.spectrum.floor_weight if rank < n else 0
        cdef double heaviest = max(floor, 1e-300), widest = 0, weight
        cdef const Cuts* cuts = self.metric.scales.ranges.cuts_of(0)
        cdef const double* factors = self.metric.factors()
        self.scrub(self.n_stale)
        self.width, self.n, self.rank = self.metric.features.width, n, rank
        self.n_coupled, self.n_dense = self.metric.coupling.count, 0
        self.sparse = self.metric.keeps_sparse() and self.window.is_sparse(self.n_coupled)
        if self.metric.standardize:  # otherwise they stay zero
            memcpy(&self.cuts[0, 0], cuts, self.width * sizeof(Cuts))
        for j in range(self.width):
            self.stand_ins[j] = self.metric.stand_in(j)
        for j in range(n):
            self.shifts[j], self.scales[j] = 0, factors[j]
            widest = max(widest, self.scales[j] * self.metric.spread(j))
        if widest > 0:
            simd.scale(n, 1 / widest, &self.scales[0])
        for k in range(self.n_coupled):
            j = self.metric.coupling.members[k]
            if not self.sparse or (
                self.n_dense < MOST_FREQUENT
                and self.metric.scales.moments.share(j) > FREQUENT_SHARE
            ):
                self.dense[self.n_dense], self.shifts[j] = j, self.metric.centre(j)
                self.n_dense += 1
        for k in range(rank):
            heaviest = max(heaviest, self.metric.spectrum.weights[k])
        self.floor = floor / heaviest
        for k in range(rank):
            weight = self.metric.spectrum.weights[k] / heaviest
            self.gains[k] = weight - self.floor if self.sparse else sqrt(weight) - sqrt(self.floor)
        self.metric.spectrum.write_vectors(&self.exact_vectors[0])
        for j in range(self.n_coupled * rank):
            self.vectors[j] = self.exact_vectors[j]
        _lay_out(self)
        self.partition.reset(0 if self.sparse else self.window.count, self.height)
        _seed_groups(self)

    cdef void retire(self) noexcept nogil:
        """Become empty. The points are left for `scrub`."""
        cdef Py_ssize_t seat, n_seats = self.partition.n_blocks * BLOCK or self.window.extent
        self.n_stale = max(self.n_stale, -(-n_seats & -BLOCK) * self.height)
        for seat in range(n_seats):
            self.remoteness[seat] = INFINITY
        self.width = self.n = self.n_coupled = self.n_dense = self.rank = self.height = 0
        self.partition.reset(0, 0)

    cdef void scrub(self, Py_ssize_t most) noexcept nogil:
        """Overwrite some stale coordinates, so that no row outlives its removal here."""
        most = min(most, self.n_stale)
        self.n_stale -= most
        memset(&self.points[0] + self.n_stale, 0, most * sizeof(float))

    cdef Row place(self, Py_ssize_t position, Workspace work) noexcept nogil:
        """A stored row, filled as the metric would have filled it at the time."""
        cdef Row row = self.window.row(position)
        cdef double* values = work.buffer(FILLED + 1)
        cdef const Cuts* cuts = <Cuts*>&self.cuts[0, 0]
        cdef double value
        cdef Py_ssize_t i
        while row.nnz and row.slots[row.nnz - 1] >= self.width:
            row.nnz -= 1
        for i in range(row.nnz):
            value = row.values[i]
            values[i] = (
                soft_value(cuts + row.slots[i], value) if value == value
                else self.stand_ins[row.slots[i]]
            )
        row.values = values
        return row if self.metric.places_as_given else self.metric.place(row, work, 1)

    cdef Py_ssize_t embed_next(self, Py_ssize_t first) noexcept nogil:
        """Embed a few rows from this position on, and return the position after them."""
        cdef Py_ssize_t position
        if self.partition.n_groups:
            for position in range(first, min(first + GROUPED_AT_ONCE, self.window.extent)):
                if self.window.holds(position) and self.seat(position) == NOWHERE:
                    _enrol(self, position, NOWHERE, False)
            return first + GROUPED_AT_ONCE
        _write_origin(self, self.point(first), BLOCK, BLOCK)
        for position in range(first, first + BLOCK):
            if position < self.window.extent and self.window.holds(position):
                _write_row(self, position)
            else:
                self.remoteness[position] = INFINITY
        if self.rank and not self.sparse:  # with the floor alone, the root is 1
            sl_apply_root(
                self.n_dense, self.rank, sqrt(self.floor), &self.vectors[0], &self.gains[0],
                self.point(first), &self.scratch[0, 0],
            )
        return first + BLOCK

    cdef void embed_row(self, Py_ssize_t position) noexcept nogil:
        _enrol(self, position, NOWHERE, False)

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

    cdef Remainder embed_query(self, Row placed, Workspace work, float* out) noexcept nogil:
        """Write a placed row's point."""
        cdef float* entries = out if self.sparse else <float*>work.buffer(GAPS)
        cdef float* components = <float*>work.buffer(GAPS + 1)
        cdef float base = sqrt(self.floor) if self.rank else 1
        cdef Py_ssize_t k
        _write_origin(self, entries, 1, 1)
        cdef Remainder remainder = _write_entries(self, placed, work, entries, 1)
        if not self.sparse:
            sl_combine(self.n_dense, NULL, entries, &self.vectors[0], self.rank, components)
            for k in range(self.rank):
                components[k] *= self.gains[k]
            sl_combine(self.rank, NULL, components, &self.transposed[0], self.n_dense, out)
            for k in range(self.n_dense):
                out[k] += base * entries[k]
        return remainder

    # State

    @property
    def n_vector_entries(self):
        return self.n_coupled * self.rank

    @property
    def n_coordinates(self):
        return self.height * self.window.extent

    @property
    def groups(self):
        """The group of each position, or NOWHERE. The points are made again from these."""
        if not self.partition.n_groups:
            return None
        seats = np.asarray(self.partition.seats)[:self.window.extent]
        return np.where(seats == NOWHERE, seats, np.asarray(self.partition.owners)[seats // BLOCK])

    @groups.setter
    def groups(self, fields):
        cdef Py_ssize_t position = 0
        dense = np.asarray(self.dense)[:self.n_dense]
        fits = (self.sparse or self.n_dense == self.n_coupled) and self.rank <= self.n_coupled
        fits = fits and (not self.sparse or self.n_dense <= MOST_FREQUENT)
        fields.require(fits and (dense < self.n).all(), "dense", "does not fit the metric")
        fits = not self.partition.n_groups or (
            not self.sparse and self.partition.height == len(dense)
        )
        fields.require(fits, "partition", "does not fit the points")
        self.height, self.reserved = self.n_dense + self.rank * self.sparse, 0
        self.reserve(0)
        _lay_out(self)
        if not self.partition.n_groups:
            while position < self.window.extent:
                position = self.embed_next(position)
            return
        last = self.partition.n_opened - 1
        groups = fields.array("groups", (self.window.extent,), np.int32, low=NOWHERE, high=last)
        for position in np.flatnonzero(groups != NOWHERE):
            fields.require(self.window.holds(position), "groups", "hold a row that has left")
            _enrol(self, position, groups[position], False)


cdef void _lay_out(Snapshot snapshot) noexcept nogil:
    cdef Py_ssize_t j, k, n_dense = snapshot.n_dense
    snapshot.height = n_dense + snapshot.rank * snapshot.sparse
    for j in range(snapshot.n):
        snapshot.lanes[j] = NOWHERE
    for k in range(n_dense):
        j = snapshot.dense[k]
        snapshot.lanes[j] = k
        snapshot.origin[k] = snapshot.standard(
            j, soft_value(<Cuts*>&snapshot.cuts[j, 0], 0) if j < snapshot.width else 0
        )
    for k in range(0 if snapshot.sparse else snapshot.rank):
        for j in range(n_dense):
            snapshot.transposed[k * n_dense + j] = snapshot.vectors[j * snapshot.rank + k]
    for j in range(snapshot.height if snapshot.sparse else 0):
        snapshot.signs[j] = snapshot.floor if j < n_dense else snapshot.gains[j - n_dense]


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
    """Embed a row. If there are groups, seat it in this one, or else in the partition's choice."""
    cdef Row placed = snapshot.place(position, snapshot.metric.work)
    cdef float* point = <float*>snapshot.metric.work.buffer(GAPS + 2)
    cdef Remainder remainder = snapshot.embed_query(placed, snapshot.metric.work, point)
    cdef Py_ssize_t j
    if snapshot.partition.n_groups:
        if group == NOWHERE:
            group = snapshot.partition.admit(point, is_seed)
        snapshot.partition.seat(position, group)
    _note_remainder(snapshot, position, placed, remainder)
    cdef float* out = snapshot.point(snapshot.seat(position))
    for j in range(snapshot.height):
        out[j * BLOCK] = point[j]


cdef inline void _write_origin(
    Snapshot snapshot, float* out, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    """What the dense dimensions hold for a row of zeros, in `count` points side by side."""
    cdef Py_ssize_t i, lane
    for lane in range(snapshot.n_dense):
        for i in range(count):
            out[lane * stride + i] = snapshot.origin[lane]


cdef inline Remainder _write_entries(
    Snapshot snapshot, Row placed, Workspace work, float* out, Py_ssize_t stride
) noexcept nogil:
    """Write a row's dense dimensions over the origin, and in the sparse layout its components."""
    cdef Remainder remainder = Remainder(0, 0)
    cdef Py_ssize_t i, j
    cdef double value
    while placed.nnz and placed.slots[placed.nnz - 1] >= snapshot.n:  # newer than the snapshot
        placed.nnz -= 1
    for i in range(placed.nnz):
        j = placed.slots[i]
        value = snapshot.standard(j, placed.values[i])
        if snapshot.lanes[j] != NOWHERE:
            out[snapshot.lanes[j] * stride] = value
        elif value:
            remainder.square += value * value
            remainder.signature |= <uint64_t>1 << j % 64
    if snapshot.sparse:
        _write_components(snapshot, placed, work, out, stride)
    return remainder


cdef void _write_components(
    Snapshot snapshot, Row placed, Workspace work, float* out, Py_ssize_t stride
) noexcept nogil:
    cdef const int* place_of = &snapshot.metric.coupling.places[0]
    cdef int* places = &work.gap_slots[0, 0]
    cdef float* values = <float*>work.buffer(GAPS)
    cdef float* components = <float*>work.buffer(GAPS + 1)
    cdef Py_ssize_t i, j, n = 0
    for i in range(snapshot.n_dense):
        places[n], values[n] = place_of[snapshot.dense[i]], out[i * stride]
        n += 0 <= places[n] < snapshot.n_coupled
    for i in range(placed.nnz):
        j = placed.slots[i]
        places[n], values[n] = place_of[j], snapshot.standard(j, placed.values[i])
        n += 0 <= places[n] < snapshot.n_coupled and snapshot.lanes[j] == NOWHERE
    sl_combine(n, places, values, &snapshot.vectors[0], snapshot.rank, components)
    for i in range(snapshot.rank):
        out[(snapshot.n_dense + i) * stride] = components[i]


cdef inline void _write_row(Snapshot snapshot, Py_ssize_t position) noexcept nogil:
    cdef Row placed = snapshot.place(position, snapshot.metric.work)
    _note_remainder(
        snapshot, position, placed,
        _write_entries(snapshot, placed, snapshot.metric.work, snapshot.point(position), BLOCK),
    )


cdef inline void _note_remainder(
    Snapshot snapshot, Py_ssize_t position, Row placed, Remainder remainder
) noexcept nogil:
    cdef Row given = snapshot.window.row(position)
    snapshot.remoteness[snapshot.seat(position)] = (
        (0 if snapshot.metric.places_as_given else snapshot.metric.remoteness(placed))
        + snapshot.floor * remainder.square
    )
    snapshot.signatures[position] = remainder.signature
    snapshot.is_plain[position] = remainder.signature and placed.nnz == given.nnz and (
        memcmp(placed.values, given.values, given.nnz * sizeof(double)) == 0
    )
