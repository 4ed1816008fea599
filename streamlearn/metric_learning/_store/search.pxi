"""The nearest items to some queries.

A scan of the segments bounds each item's distance from both sides. Only the few whose lower bound
is within the k-th upper bound are then measured, from their cells and in double precision.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memset

from streamlearn._core cimport simd
from streamlearn._core.blas cimport gemm
from streamlearn._core.rows cimport RowBlock

import numpy as np

from streamlearn.metric_learning._store import groups


cdef extern from "streamlearn/metric_learning/_store/codes.h" nogil:
    void sl_code_dots(Py_ssize_t n, const uint32_t* codes, const float* query, float* out) noexcept
    void sl_widen_codes(Py_ssize_t n, const uint32_t* codes, float* out) noexcept
    int sl_estimate(
        const float* dots, double step, double square, const Measures* block, const double* shared,
        double reach, double* out, int* seats,
    ) noexcept
    void sl_centre_distances(
        Py_ssize_t n, Py_ssize_t count, const double* centres, const double* point, double* out
    ) noexcept

cdef double EXACT = groups.EXACT
cdef Py_ssize_t FEW_QUERIES = 4  # from this many on, a matrix product is quicker than one at a time
cdef Py_ssize_t SCAN_GAIN = 16  # measuring an item takes about as long as scanning this many
cdef double[SEATS] NOTHING_SHARED


cdef struct Probe:
    # A query's gap from a group's centre, as `step` times `gap`.
    float* gap
    double step, square, error


@cython.final
cdef class Search:
    """One call's question, and the memory to answer up to `room` queries at a time."""

    cdef Space space
    cdef list queue, segments
    cdef PyObject** items  # those of the queue, for use without the GIL
    cdef Py_ssize_t k, room
    cdef double radius, reach
    cdef list allowed  # positions, or None for all
    cdef unsigned char* is_allowed  # NULL if there are so few that each is measured
    cdef object where
    cdef bint has_where, has_gaps

    cdef Scratch scratch
    cdef Shortlist* lists
    cdef Probe* probes
    cdef Point* other
    cdef double* gap
    cdef double* shared

    def __init__(
        self, Space space, list queue, list segments, Py_ssize_t longest, Py_ssize_t n_queries,
        Py_ssize_t k, double radius=INFINITY, list allowed=None, where=None, bint has_gaps=True,
    ):
        """`longest` bounds the cells of any item."""
        cdef Py_ssize_t i
        self.space, self.queue, self.segments = space, queue, segments
        self.items = PySequence_Fast_ITEMS(queue)
        self.k = max(min(k, len(queue if allowed is None else allowed)), 1)
        self.room = max(min(n_queries, TOGETHER, 100_000 // self.k), 1)
        self.radius, self.allowed, self.where = radius, allowed, where
        self.has_where, self.has_gaps = where is not None, has_gaps
        self.reach = (1 + 1e-9) * (sqrt(2 * radius) if space.is_angle else radius)
        self.scratch = scratch = Scratch()
        self.other = space.new_points(1, longest, scratch)
        self.gap = <double*>self.scratch.take(space.width, sizeof(double))
        self.lists = <Shortlist*>self.scratch.take(self.room, sizeof(Shortlist))
        self.probes = <Probe*>self.scratch.take(self.room, sizeof(Probe))
        cdef float* gaps = <float*>self.scratch.take(self.room * space.width, sizeof(float))
        for i in range(self.room):
            self.probes[i].gap = gaps + i * space.width
            self.lists[i].at_most = new_heap(self.k, scratch)
            self.lists[i].measured = new_heap(self.k, scratch)
            self.lists[i].at_least = new_heap(min(16 * self.k + 256, len(queue) + 1), scratch)
        if allowed is not None and len(allowed) * SCAN_GAIN > len(queue):
            self.is_allowed = <unsigned char*>self.scratch.take(len(queue), 1)
            memset(self.is_allowed, 0, len(queue))
            for i in allowed:
                self.is_allowed[i] = True

    cdef int run(self, const Point* queries, Py_ssize_t n) except -1:
        """Fill the shortlists of up to `room` queries, which have been turned."""
        cdef Py_ssize_t i, position
        cdef Segment segment
        for i in range(n):
            self.lists[i].at_most.count = self.lists[i].measured.count = 0
            self.lists[i].reach = self.reach
        if self.allowed is not None and self.is_allowed == NULL:
            for position in self.allowed:
                for i in range(n if self._is_wanted(position) else 0):
                    self._measure(self.lists + i, queries + i, position)
            return 0
        for segment in self.segments:
            self._scan(segment, queries, n)
        with nogil:
            for i in range(n):
                self._measure_waiting(self.lists + i, queries + i)
        return 0

    cdef list answer(self, RowBlock rows, list columns):
        """Each row's matches."""
        cdef Py_ssize_t i, n, first = 0
        cdef Py_ssize_t longest = max([rows.row(i).nnz for i in range(rows.n_rows)])
        cdef Point* queries = self.space.new_points(self.room, longest, self.scratch)
        cdef Cells cells
        cdef list answers = []
        while n := min(self.room, rows.n_rows - first):
            for i in range(n):
                cells = cells_of(rows.row(first + i))
                self.space.place(&cells, rows.unseen[first + i], queries + i)
            self.space.turn(queries, n, True)
            self.run(queries, n)
            answers += [self._matches(i, columns) for i in range(n)]
            first += n
        return answers

    cdef list _matches(self, Py_ssize_t i, list columns):
        cdef Heap* heap = &self.lists[i].measured
        cdef Found found
        return [
            match_of(self.queue[found.position], self.space.shown(found.distance), columns)
            for found in heap.entries[:sort(heap)]
            if self.space.shown(found.distance) <= self.radius
        ]

    # Scanning

    cdef int _scan(self, Segment segment, const Point* queries, Py_ssize_t n) except -1:
        cdef Scratch scratch = Scratch()
        cdef Py_ssize_t i, n_seats = segment.positions.shape[0]
        cdef float* products = NULL
        cdef Heap nearest = new_heap(segment.n_groups, scratch)
        cdef double* distances = <double*>scratch.take(segment.n_groups, sizeof(double))
        self.shared = NULL
        if segment.n_postings and any([queries[i].nnz for i in range(n)]):
            self.shared = <double*>scratch.take(n_seats, sizeof(double))
            memset(self.shared, 0, n_seats * sizeof(double))
        elif n >= FEW_QUERIES and segment.n_groups == 1 and self.space.width:
            products = <float*>scratch.take((n + self.space.width) * SEATS, sizeof(float))
        if self.has_where:  # it would take the GIL back for every item
            return self._scan_with(segment, queries, n, products, &nearest, distances)
        with nogil:
            return self._scan_with(segment, queries, n, products, &nearest, distances)

    cdef int _scan_with(
        self, Segment segment, const Point* queries, Py_ssize_t n, float* products, Heap* nearest,
        double* distances,
    ) except -1 nogil:
        cdef Py_ssize_t i
        if products:
            return self._scan_together(segment, queries, n, products)
        for i in range(n):
            if self.shared:
                segment.share(queries + i, self.shared, False)
            self._scan_near_groups(segment, queries + i, self.lists + i, nearest, distances)
            if self.shared and i < n - 1:
                segment.share(queries + i, self.shared, True)
        return 0

    cdef int _scan_together(
        self, Segment segment, const Point* queries, Py_ssize_t n, float* products
    ) except -1 nogil:
        """Many queries against a segment of one group."""
        cdef Py_ssize_t i, block, width = self.space.width
        cdef float* points = products + n * SEATS
        for i in range(n):
            self._aim(self.probes + i, segment, queries + i, 0)
        for block in range(segment.first_blocks[1]):
            sl_widen_codes(width, &segment.codes[block * width * WORDS], points)
            gemm(False, False, n, SEATS, width, <float>1, self.probes.gap, width, points, SEATS,
                 <float>0, products, SEATS)
            for i in range(n):
                self._offer(
                    segment, block, products + i * SEATS, self.probes + i, queries + i,
                    self.lists + i,
                )
        return 0

    cdef int _scan_near_groups(
        self, Segment segment, const Point* query, Shortlist* found, Heap* nearest,
        double* distances,
    ) except -1 nogil:
        """From the nearest centre outwards, for as long as a group may hold a wanted item."""
        cdef Py_ssize_t i, first = 0, n_groups = segment.n_groups
        if n_groups == 1:
            return self._scan_group(segment, 0, query, found)
        sl_centre_distances(
            self.space.width, n_groups, &segment.centres[0, 0], query.turned, distances
        )
        for i in range(n_groups):
            first = i if distances[i] < distances[first] else first
        self._scan_group(segment, first, query, found)
        cdef double farthest = distances[first] + self._margin(segment, found)
        for i in range(n_groups):
            if distances[i] <= farthest and i != first:
                push(nearest, Found(distances[i], i))
        for i in range(sort(nearest)):
            if nearest.entries[i].distance > distances[first] + self._margin(segment, found):
                break
            self._scan_group(segment, nearest.entries[i].position, query, found)
        return 0

    cdef inline double _margin(self, Segment segment, const Shortlist* found) noexcept nogil:
        """How much farther than the nearest centre another may be.

        The slack was tried only on plain searches, so a filter or a radius does without it.
        """
        cdef bint is_plain = found.reach < self.reach and not (self.is_allowed or self.has_where)
        return found.reach * (segment.slack if is_plain else EXACT)

    cdef int _scan_group(
        self, Segment segment, Py_ssize_t group, const Point* query, Shortlist* found
    ) except -1 nogil:
        cdef float[SEATS] dots
        cdef Py_ssize_t block, line, width = self.space.width
        self._aim(self.probes, segment, query, group)
        for block in range(segment.first_blocks[group], segment.first_blocks[group + 1]):
            for line in range(0, 3 * SEATS, 8):
                simd.sl_prefetch(&segment.measures[block, line])
            sl_code_dots(width, &segment.codes[block * width * WORDS], self.probes.gap, dots)
            self._offer(segment, block, dots, self.probes, query, found)
        return 0

    cdef void _aim(
        self, Probe* probe, Segment segment, const Point* query, Py_ssize_t group
    ) noexcept nogil:
        cdef Py_ssize_t j, width = self.space.width
        probe.step = segment.gap_from_centre(query, group, width, self.gap)
        probe.square = simd.dot(width, self.gap, self.gap) + sparse_square(query)
        probe.error = ROUNDING * sqrt(probe.square)
        for j in range(width):
            probe.gap[j] = <float>(self.gap[j] / probe.step)

    # Shortlisting

    cdef int _offer(
        self, Segment segment, Py_ssize_t block, const float* dots, const Probe* probe,
        const Point* query, Shortlist* found,
    ) except -1 nogil:
        """Shortlist those items of a block that may be within reach."""
        cdef double[SEATS] squares
        cdef int[SEATS] seats
        cdef Py_ssize_t i, position, first = block * SEATS
        cdef const Measures* measures = <const Measures*>&segment.measures[block, 0]
        cdef const double* shared = self.shared + first if self.shared else NOTHING_SHARED
        cdef double error, distance, reach = found.reach + probe.error
        cdef int n = sl_estimate(
            dots, probe.step, probe.square, measures, shared, reach, squares, seats
        )
        for i in seats[:n]:
            error, position = measures.errors[i] + probe.error, segment.positions[first + i]
            if squares[i] > (found.reach + error) * (found.reach + error):
                continue
            if not self._is_wanted(position):
                continue
            if found.at_least.count == found.at_least.room:
                self._measure_waiting(found, query)
            distance = sqrt(max(squares[i], 0))
            found.at_least.entries[found.at_least.count] = Found(distance - error, position)
            found.at_least.count += 1
            found.reach = min(found.reach, push(&found.at_most, Found(distance + error, position)))
        return 0

    cdef inline bint _is_wanted(self, Py_ssize_t position) except -1 nogil:
        if self.has_gaps and self.items[position] == <PyObject*>None:
            return False
        if self.is_allowed and not self.is_allowed[position]:
            return False
        if not self.has_where:
            return True
        with gil:
            return bool(self.where(self.queue[position].key, self.queue[position].y))

    cdef void _measure_waiting(self, Shortlist* found, const Point* query) noexcept nogil:
        """The items lie far apart in memory, so all are fetched before any is needed."""
        cdef Found waiting
        cdef Py_ssize_t n = 0
        for waiting in found.at_least.entries[:found.at_least.count]:
            if waiting.distance <= found.reach:
                simd.sl_prefetch(&(<Item>self.items[waiting.position]).cells)
                found.at_least.entries[n], n = waiting, n + 1
        for waiting in found.at_least.entries[:n]:
            simd.sl_prefetch((<Item>self.items[waiting.position]).cells.values)
            simd.sl_prefetch(<PyObject*>(<Item>self.items[waiting.position]).key)
        for waiting in found.at_least.entries[:n]:
            if waiting.distance <= found.reach:
                self._measure(found, query, waiting.position)
        found.at_least.count = 0

    cdef void _measure(
        self, Shortlist* found, const Point* query, Py_ssize_t position
    ) noexcept nogil:
        cdef PyObject* item = self.items[position]
        cdef double distance = self.space.distance(
            query, &(<Item>item).cells, (<Item>item).square, self.other
        )
        found.reach = min(found.reach, push(&found.measured, Found(distance, position)))


cdef Segment new_segment(
    Space space, list queue, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t longest, seed
):
    """A large one has groups, and tries its own items as queries to see how many to search."""
    cdef list items = [item for item in queue[start:stop] if item is not None]
    if len(items) <= groups.LARGE or not space.width:
        centre, owners = np.zeros((1, space.width)), np.zeros(len(items), np.int64)
        return Segment(space, queue, start, stop, centre, owners)
    rng = np.random.default_rng(seed)
    centres, owners = groups.split(items, space.embed, rng)
    cdef Segment segment = Segment(space, queue, start, stop, centres, owners)
    cdef Search search = Search(space, queue, [segment], longest, 1, groups.N_NEIGHBOURS + 1)
    cdef Heap* heap = &search.lists.measured
    cdef Found found
    owner_at = np.zeros(stop, np.int64)
    owner_at[[(<Item>item).position for item in items]] = owners
    queries, homes, radii = groups.drawn(items, groups.N_TRIALS, rng), [], []
    for query in queries:
        scratch = Scratch()
        search.run(space.points_of([query], scratch, pulls=True), 1)
        radii.append(heap.entries.distance)
        homes.append(owner_at[[found.position for found in heap.entries[:heap.count]]])
    segment.slack = groups.least_slack(space.embed(queries)[0], centres, homes, radii)
    return segment
