cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row, RowBlock
from streamlearn.metric_learning._distance.distance cimport Metric, Workspace
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK

cdef enum:
    NOWHERE = -1
    ALWAYS_DENSE = 128  # features
    SPARSE_BELOW = 8  # one entry in this many

cdef enum Targets:
    ANY_TARGET, SAME_TARGET, OTHER_TARGET


cdef struct Filter:
    Targets kind
    double target


cdef struct Cell:
    # A row's values lie in the arena from `start`, then its slots unless they are 0, 1, 2...
    int64_t start
    int room
    int nnz
    int dense
    # Its neighbours in the queue. In a vacant position, `behind` is the next vacant one.
    int ahead
    int behind


cdef struct Header:
    # What comes before a cell's room in the arena. The cell may since have moved on.
    int position
    int room


cdef struct Remainder:
    # The entries of a row that its point leaves out: their sum of squares, and a bit for each.
    double square
    uint64_t signature


@cython.final
cdef class Window(Part):
    cdef public Py_ssize_t size  # the most rows that it keeps
    cdef readonly Py_ssize_t count
    cdef readonly Py_ssize_t extent  # positions from here on have never been used
    cdef Py_ssize_t n_entries
    cdef readonly int64_t arrivals

    # By position. A stamp is the row's number in the stream, or NOWHERE in a vacant position.
    cdef public double[::1] targets, weights
    cdef public int64_t[::1] stamps
    cdef public int64_t[:, ::1] cells

    cdef Py_ssize_t first  # in the queue: the next to leave
    cdef Py_ssize_t last
    cdef Py_ssize_t vacant
    cdef double[::1] arena
    cdef Py_ssize_t tail, filled  # where the blocks end, and how much the rows need
    cdef Py_ssize_t packed, unpacked  # the gap that `_pack` has opened, if it is under way
    cdef int[::1] axes

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t width) except -1
    cdef Py_ssize_t add(self, Row row, double target, double weight) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void requeue(self, Py_ssize_t position) noexcept nogil
    cdef void erase(self, const unsigned char* leaving) noexcept nogil
    cdef bint is_sparse(self, Py_ssize_t width) noexcept nogil
    cpdef object queue(self)

    cdef inline Py_ssize_t capacity(self) noexcept nogil:
        return self.stamps.shape[0]

    cdef inline bint holds(self, Py_ssize_t position) noexcept nogil:
        return self.stamps[position] != NOWHERE

    cdef inline int64_t age(self, Py_ssize_t position) noexcept nogil:
        """1 for the newest row."""
        return self.arrivals - self.stamps[position]

    cdef inline Cell* cell(self, Py_ssize_t position) noexcept nogil:
        return <Cell*>&self.cells[0, 0] + position

    cdef inline Row row(self, Py_ssize_t position) noexcept nogil:
        """As it was given. A vacant position holds an empty row."""
        cdef const Cell* cell = <Cell*>&self.cells[0, 0] + position
        cdef const double* values = &self.arena[cell.start]
        cdef const int* slots = &self.axes[0] if cell.dense else <const int*>(values + cell.nnz)
        return Row(cell.nnz, slots, values, 0, 0)


@cython.final
cdef class Tags(Part):
    cdef Window window
    cdef list keys
    cdef list left_out
    cdef dict positions
    cdef bint stale

    cdef int reserve(self) except -1
    cdef Py_ssize_t find(self, key) except -2
    cpdef object key(self, Py_ssize_t position)
    cpdef object cells_left_out(self, Py_ssize_t position)
    cdef int assign(self, const int* positions, list keys, list left_out) except -1


@cython.final
cdef class Partition(Part):
    cdef public Py_ssize_t n_groups  # that may be opened; zero while the points are not grouped
    cdef public Py_ssize_t n_opened, height
    cdef public double typical_cost
    cdef Py_ssize_t fewest_grouped  # rows

    # By group. The centres lie in blocks, as points do.
    cdef public float[::1] centres, costs, zeros
    cdef public int[::1] sizes, last_blocks

    # By block: its group, and the block before it in that group or in the pool of free ones.
    cdef public int[::1] owners, earlier
    cdef readonly Py_ssize_t n_blocks
    cdef Py_ssize_t free_block

    cdef public int[::1] occupants  # by seat
    cdef public int[::1] seats  # by position

    cdef Py_ssize_t reserve(self, Py_ssize_t capacity, Py_ssize_t height) except -1
    cdef void reset(self, Py_ssize_t n_rows, Py_ssize_t height) noexcept nogil
    cdef void appraise(self, const float* point, float* costs) noexcept nogil
    cdef float reach(self, const float* costs, Py_ssize_t k, bint is_rough) noexcept nogil
    cdef Py_ssize_t admit(self, const float* point, bint is_seed) noexcept nogil
    cdef void seat(self, Py_ssize_t position, Py_ssize_t group) noexcept nogil
    cdef Py_ssize_t unseat(self, Py_ssize_t position, const float* point) noexcept nogil


@cython.final
cdef class Snapshot(Part):
    cdef readonly Metric metric
    cdef readonly Window window
    cdef Py_ssize_t reserved

    # The metric at one moment, for its first `width` slots, n dimensions and `n_coupled` places.
    cdef public Py_ssize_t width, n, n_coupled, rank
    cdef public double floor
    cdef public double[:, ::1] cuts
    cdef public double[::1] stand_ins, shifts, scales, exact_vectors
    cdef public float[::1] gains, vectors, transposed

    # A point's layout: the dimension in each of its first lanes, and the lane of each dimension.
    cdef public bint sparse
    cdef public Py_ssize_t n_dense
    cdef readonly Py_ssize_t height
    cdef public int[::1] dense, lanes
    cdef public float[::1] origin  # what those lanes hold for a row of zeros
    cdef public float[::1] signs  # the weight of each lane, in the sparse layout

    # The window under it: blocks of `height` coordinates by BLOCK seats, and what each seat adds
    # to any squared distance, which is infinite while it is vacant. A row's seat is its position,
    # unless the partition has groups.
    cdef readonly Partition partition
    cdef public float[::1] points, remoteness
    cdef Py_ssize_t n_stale  # coordinates that are left from before it retired
    cdef public uint64_t[::1] signatures  # by position, as is the next
    cdef public unsigned char[::1] is_plain  # whether a row with a remainder is placed as it is
    cdef public float[:, ::1] scratch

    cdef int reserve(self, Py_ssize_t n_entries) except -1
    cdef void take(self) noexcept nogil
    cdef void retire(self) noexcept nogil
    cdef void scrub(self, Py_ssize_t most) noexcept nogil
    cdef Row place(self, Py_ssize_t position, Workspace work) noexcept nogil
    cdef Py_ssize_t embed_next(self, Py_ssize_t first) noexcept nogil
    cdef void embed_row(self, Py_ssize_t position) noexcept nogil
    cdef void clear_row(self, Py_ssize_t position) noexcept nogil
    cdef Remainder embed_query(self, Row placed, Workspace work, float* out) noexcept nogil

    cdef inline Py_ssize_t seat(self, Py_ssize_t position) noexcept nogil:
        return self.partition.seats[position] if self.partition.n_groups else position

    cdef inline float* point(self, Py_ssize_t seat) noexcept nogil:
        """A seat's first coordinate. The others follow at steps of BLOCK."""
        return &self.points[0] + (seat - seat % BLOCK) * self.height + seat % BLOCK

    cdef inline double standard(self, Py_ssize_t j, double value) noexcept nogil:
        """Bounded, so that squared distances stay within single precision."""
        return max(min((value - self.shifts[j]) * self.scales[j], 1e15), -1e15)


@cython.final
cdef class Query:
    cdef RowBlock reader  # lent for one question
    cdef Workspace work
    cdef Row given
    cdef Row placed
    cdef int64_t horizon  # rows stamped this or later are left out

    # The nearest rows so far asked for, and their squared distances in the search's own units.
    cdef Py_ssize_t n_listed
    cdef int[::1] listed
    cdef double[::1] squares

    # What `rank` leaves: the nearest by the exact distance.
    cdef int[::1] found
    cdef double[::1] distances

    # The vote's memory, and whether it holds the evidence on this row.
    cdef double[::1] scratch
    cdef bint has_evidence
    cdef double[::1] outputs

    # The last row located, and the state of things at the time.
    cdef int64_t version
    cdef int64_t samples
    cdef readonly int64_t n_searches
    cdef double last_unseen
    cdef Py_ssize_t last_nnz
    cdef int[::1] last_slots
    cdef double[::1] last_values

    # The scan's memory.
    cdef float[::1] point
    cdef Remainder remainder
    cdef double[::1] pulls
    cdef float[::1] costs  # of the groups, of which those up to `reach` have been measured
    cdef float reach
    cdef bint is_rough
    cdef Py_ssize_t n_measured
    cdef int[::1] rows, candidates
    cdef float[::1] all_squares, masked
    cdef int64_t[::1] keys

    cdef void wipe(self) noexcept


@cython.final
cdef class Search(Part):
    cdef readonly Metric metric
    cdef readonly Window window
    cdef int64_t version  # rises with every change, so that no query reuses a stale result
    cdef int64_t followed  # how many of the metric's samples `follow_metric` has been called for
    cdef bint is_rough
    cdef tuple snapshots
    cdef void* _current  # borrowed, so that the two can change places without the GIL
    cdef void* _coming
    cdef public Py_ssize_t progress  # positions below this are embedded under the coming snapshot
    cdef public int64_t age  # steps since the last snapshot was taken

    cdef int equip(self, Query query, Py_ssize_t k) except -1
    cdef void ask(self, Query query, Row given, int64_t horizon) noexcept nogil
    cdef Py_ssize_t nearest(self, Query query, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t nearest_where(
        self, Query query, Py_ssize_t k, Filter wanted, int* found
    ) noexcept nogil
    cdef double distance(self, Query query, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t rank(self, Query query, Py_ssize_t k) noexcept nogil
    cdef void novelty(self, Query query, Py_ssize_t n, const int* found, double* out) noexcept nogil

    cdef int reserve(self, Py_ssize_t n_entries) except -1
    cdef void add(self, Py_ssize_t position) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void follow_metric(self) noexcept nogil
    cpdef void rebuild(self) noexcept
    cdef void wipe(self) noexcept


cdef class Vote(Part):
    cdef readonly Search search
    cdef readonly Window window
    cdef readonly FeatureIndex features
    cdef readonly NameIndex classes  # None unless the targets are classes
    cdef bint is_rough  # whether it has other evidence, and so can do with most of the nearest rows
    cdef Py_ssize_t breadth  # how many neighbours it asks for
    cdef Py_ssize_t delay  # how many of the newest rows a prediction would not have had

    cpdef Vote twin(self)
    cdef int configure(self, settings) except -1
    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1
    cdef int reserve(self, Py_ssize_t n_classes) except -1
    cdef Py_ssize_t scratch_size(self) noexcept

    cdef void answer(self, Query query, double* out) noexcept nogil
    cdef void interval(self, Query query, double* out) noexcept nogil
    cdef object explain(self, Query query)

    cdef void learn(self, Query query, double target, double weight) noexcept nogil
    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef bint keeps(self, Py_ssize_t position) noexcept nogil
    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil
    cdef void forget_classes(self, const unsigned char* leaving) noexcept nogil


@cython.final
cdef class Neighborhood(Part):
    cdef object __weakref__
    cdef Metric metric
    cdef readonly FeatureIndex features
    cdef readonly str task
    cdef bint teaches
    cdef readonly NameIndex classes
    cdef readonly Window window
    cdef readonly Tags tags
    cdef readonly Search search
    cdef readonly Vote vote
    cdef public double typical_weight
    cdef list idle_queries

    cdef Query borrow_query(self, Py_ssize_t k)
    cdef int return_query(self, Query query) except -1
    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1
    cdef bint knows(self, y) except -1
    cdef double encode(self, y) except? -1
    cdef object decode(self, double target)

    cdef Py_ssize_t learn(self, Query query, Row row, double target, double weight) noexcept nogil
    cdef int keep_up(self) except -1
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void forget_features(self, const unsigned char* leaving) noexcept
