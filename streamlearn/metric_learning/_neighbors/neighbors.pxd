cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row, RowBlock
from streamlearn._core.wild cimport WildValues
from streamlearn.metric_learning._distance.distance cimport Metric, Workspace
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK


cdef enum:
    NOWHERE = -1
    ALWAYS_DENSE = 128  # features
    SPARSE_BELOW = 8  # one entry in this many


cdef struct Cell:
    # A row's values lie in the arena from `start`, then its slots unless they are 0, 1, 2...
    int64_t start
    int room
    int nnz
    int dense
    # Its neighbours in the queue. In a vacant position, `behind` is the next vacant one.
    int ahead
    int behind


@cython.final
cdef class Window:
    cdef Py_ssize_t size  # the most rows that it keeps
    cdef Py_ssize_t count
    cdef Py_ssize_t extent  # positions from here on have never been used
    cdef Py_ssize_t n_entries
    cdef int64_t arrivals

    # By position. A stamp is the row's number in the stream, or NOWHERE in a vacant position.
    cdef double[::1] targets
    cdef double[::1] weights
    cdef int64_t[::1] stamps

    cdef Py_ssize_t first  # in the queue: the next to leave
    cdef Py_ssize_t last
    cdef Py_ssize_t vacant
    cdef Cell* cells
    cdef object cell_memory
    cdef double[::1] arena
    cdef Py_ssize_t tail
    cdef int[::1] axes

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t width) except -1
    cdef Py_ssize_t add(self, Row row, double target, double weight) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void requeue(self, Py_ssize_t position) noexcept nogil
    cdef void erase(self, const unsigned char* leaving) noexcept nogil
    cdef bint is_sparse(self, Py_ssize_t width) noexcept nogil
    cdef object queue(self)
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1

    cdef inline Py_ssize_t capacity(self) noexcept nogil:
        return self.stamps.shape[0]

    cdef inline bint holds(self, Py_ssize_t position) noexcept nogil:
        return self.stamps[position] != NOWHERE

    cdef inline int64_t age(self, Py_ssize_t position) noexcept nogil:
        """1 for the newest row."""
        return self.arrivals - self.stamps[position]

    cdef inline Row row(self, Py_ssize_t position) noexcept nogil:
        """As it was given. A vacant position holds an empty row."""
        cdef const Cell* cell = self.cells + position
        cdef const double* values = &self.arena[cell.start]
        cdef const int* slots = &self.axes[0] if cell.dense else <const int*>(values + cell.nnz)
        return Row(cell.nnz, slots, values, 0, 0)


@cython.final
cdef class Tags:
    cdef list keys
    cdef list asides
    cdef dict positions
    cdef bint stale

    cdef int reserve(self, Py_ssize_t capacity) except -1
    cdef Py_ssize_t find(self, key) except -2
    cdef object key(self, Py_ssize_t position)
    cdef object aside(self, Py_ssize_t position)
    cdef int assign(self, const int* positions, list keys, list asides) except -1
    cdef dict dump(self, order)
    cdef int load(self, fields, order, Py_ssize_t capacity) except -1


cdef enum:
    LARGE = 20_000  # rows; fewer are scanned whole


@cython.final
cdef class Partition:
    cdef Py_ssize_t n_groups  # that may be opened; zero while the points are not grouped
    cdef Py_ssize_t n_opened
    cdef Py_ssize_t height
    cdef double typical_cost

    # By group. The centres lie in blocks, as points do.
    cdef float[::1] centres
    cdef int[::1] sizes
    cdef int[::1] last_blocks
    cdef float[::1] costs  # scratch
    cdef float[::1] zeros

    # By block: its group, and the block before it in that group or in the pool of free ones.
    cdef int[::1] owners
    cdef int[::1] earlier
    cdef Py_ssize_t n_blocks
    cdef Py_ssize_t free_block

    cdef int[::1] occupants  # by seat
    cdef int[::1] seats  # by position

    cdef Py_ssize_t reserve(self, Py_ssize_t capacity, Py_ssize_t height) except -1
    cdef void reset(self, Py_ssize_t n_rows, Py_ssize_t height) noexcept nogil
    cdef void appraise(self, const float* point, float* costs) noexcept nogil
    cdef float reach(self, const float* costs, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t admit(self, const float* point, bint is_seed) noexcept nogil
    cdef void seat(self, Py_ssize_t position, Py_ssize_t group) noexcept nogil
    cdef Py_ssize_t unseat(self, Py_ssize_t position, const float* point) noexcept nogil
    cdef object dump(self, Py_ssize_t extent)
    cdef object load(self, fields, Py_ssize_t height, Py_ssize_t extent)


@cython.final
cdef class Snapshot:
    cdef Metric metric
    cdef Window window

    # The metric at one moment, for its first `width` slots and n coordinates.
    cdef int64_t taken_at
    cdef Py_ssize_t width
    cdef Py_ssize_t n
    cdef Py_ssize_t rank
    cdef bint sparse
    cdef double floor
    cdef double[:, ::1] stand_ins
    cdef double[::1] shifts
    cdef double[::1] scales
    cdef float[::1] gains
    cdef float[::1] vectors

    # The window under it: blocks of `height` coordinates by BLOCK seats, and what each seat adds
    # to any squared distance, which is infinite while it is vacant. A row's seat is its position,
    # unless the partition has groups.
    cdef Partition partition
    cdef Py_ssize_t height
    cdef float[::1] points
    cdef float[::1] remoteness
    cdef unsigned char[::1] is_plain  # whether a sparse row needs no stand-in
    cdef bint inherited

    cdef float[::1] scratch
    cdef double[::1] exact_vectors

    cdef int reserve(self, Py_ssize_t n_entries) except -1
    cdef void take(self) noexcept nogil
    cdef Row place(self, Py_ssize_t position, Workspace work) noexcept nogil
    cdef Py_ssize_t embed_next(self, Py_ssize_t first) noexcept nogil
    cdef void embed_row(self, Py_ssize_t position) noexcept nogil
    cdef void clear_row(self, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t embed_query(
        self, Row placed, float* entries, float* components, float* out
    ) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef inline Py_ssize_t seat(self, Py_ssize_t position) noexcept nogil:
        return self.partition.seats[position] if self.partition.n_groups else position

    cdef inline float* point(self, Py_ssize_t seat) noexcept nogil:
        """A seat's first coordinate. The others follow at steps of BLOCK."""
        return &self.points[(seat - seat % BLOCK) * self.height + seat % BLOCK]

    cdef inline double standard(self, Py_ssize_t j, double value) noexcept nogil:
        """Bounded, so that squared distances stay within single precision."""
        return max(min((value - self.shifts[j]) * self.scales[j], 1e15), -1e15)


cdef enum Targets:
    ANY_TARGET, SAME_TARGET, OTHER_TARGET


cdef struct Filter:
    Targets kind
    double target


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

    # The vote's scratch, and whether it holds the evidence on this row.
    cdef double[::1] ballot
    cdef bint weighed
    cdef double[::1] outputs

    # The last row located, and the state of things at the time.
    cdef int64_t version
    cdef int64_t samples
    cdef readonly int64_t n_searches
    cdef double last_unseen
    cdef Py_ssize_t last_nnz
    cdef int[::1] last_slots
    cdef double[::1] last_values

    cdef void wipe(self) noexcept


cdef class Search:
    cdef Metric metric
    cdef Window window
    cdef int64_t version  # rises with every change, so that no query reuses a stale result
    cdef int64_t followed  # how many of the metric's samples `follow_metric` has been called for

    # For callers
    cdef int equip(self, Query query, Py_ssize_t k) except -1
    cdef void ask(self, Query query, Row given, int64_t horizon) noexcept nogil
    cdef Py_ssize_t nearest(self, Query query, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t nearest_where(
        self, Query query, Py_ssize_t k, Filter wanted, int* found
    ) noexcept nogil
    cdef double distance(self, Query query, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t rank(self, Query query, Py_ssize_t k) noexcept nogil

    # For implementations: queries
    cdef Query new_query(self)
    cdef void locate(self, Query query) noexcept nogil
    cdef Py_ssize_t select(
        self, Query query, Py_ssize_t k, Filter wanted, int* found, double* squares
    ) noexcept nogil
    cdef void novelty(self, Query query, Py_ssize_t n, const int* found, double* out) noexcept nogil

    # For implementations: changes
    cdef int reserve(self, Py_ssize_t n_entries) except -1
    cdef Py_ssize_t longest_run(self) noexcept
    cdef void add(self, Py_ssize_t position) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void follow_metric(self) noexcept nogil
    cdef void rebuild(self) noexcept nogil
    cdef void wipe(self) noexcept
    cdef dict dump(self)
    cdef int load(self, fields) except -1


cdef class Vote:
    cdef Search search
    cdef Window window
    cdef FeatureIndex features
    cdef NameIndex classes  # None unless the targets are classes
    cdef WildValues wild  # of the targets, if it screens them
    cdef Py_ssize_t breadth  # how many neighbours it asks for
    cdef Py_ssize_t delay  # how many of the newest rows a prediction would not have had

    cdef Vote twin(self)
    cdef int configure(self, settings) except -1
    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1
    cdef int reserve(self, Py_ssize_t n_classes) except -1
    cdef Py_ssize_t ballot_size(self) noexcept

    cdef void answer(self, Query query, double* out) noexcept nogil
    cdef void interval(self, Query query, double* out) noexcept nogil
    cdef object explain(self, Query query)

    cdef void learn(self, Query query, double target, double weight) noexcept nogil
    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef bint keeps(self, Py_ssize_t position) noexcept nogil
    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil
    cdef void forget_classes(self, const unsigned char* leaving) noexcept nogil

    cdef int take_over(self, list parts, list origins) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1


cdef enum:
    TARGET_CANDIDATES = 12  # neighbours among which a number picks its pairs

cdef void teach_metric(
    Search search, Query query, bint by_class, double target, double weight
) noexcept nogil


@cython.final
cdef class Neighborhood:
    cdef object __weakref__
    cdef Metric metric
    cdef FeatureIndex features
    cdef str task
    cdef bint teaches
    cdef NameIndex classes
    cdef Window window
    cdef Tags tags
    cdef Search search
    cdef Vote vote
    cdef double typical_weight
    cdef list idle_queries

    cdef Query borrow_query(self, Py_ssize_t k)
    cdef int return_query(self, Query query) except -1
    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1
    cdef bint knows(self, y) except -1
    cdef double encode(self, y) except? -1
    cdef object decode(self, double target)

    cdef Py_ssize_t learn(self, Query query, Row row, double target, double weight) noexcept nogil
    cdef int keep_up(self) except -1
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1
