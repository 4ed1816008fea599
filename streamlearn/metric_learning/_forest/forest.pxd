cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._forest.trees cimport Test
from streamlearn.metric_learning._neighbors.neighbors cimport Window


cdef enum:
    TIME = 0  # the column of the rows' stamps


@cython.final
cdef class Table:
    cdef Window window
    cdef FeatureIndex features
    cdef Py_ssize_t n_columns
    cdef float[:, ::1] cells  # by column and position
    cdef int[::1] sources  # of each column: a slot, or -1 - the number of a nominal column
    cdef int[::1] columns  # of each slot
    cdef Py_ssize_t n_slots
    cdef bint has_gaps

    cdef int reserve(self) except -1
    cdef void write(self, Row row, int64_t stamp, float* out, Py_ssize_t stride) noexcept nogil
    cdef void copy_row(self, Py_ssize_t position) noexcept nogil
    cdef void forget(self, const unsigned char* leaving) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef inline bint is_categorical(self, Py_ssize_t column) noexcept nogil:
        return column != TIME and self.sources[column] < 0


cdef enum:
    MOST_SAMPLED = 1024
    MOST_OFFERS = 16


@cython.final
cdef class Grower:
    cdef Table table

    # The sample: each row's position, three slopes and a curvature, and its node so far.
    cdef Py_ssize_t n_sampled
    cdef int[::1] positions
    cdef float[:, ::1] pulls
    cdef unsigned char[::1] nodes

    # The columns on offer: their numbers, their cuts, and each sampled row's bin.
    cdef Py_ssize_t n_offers
    cdef int[:, ::1] offers
    cdef float[:, ::1] cuts
    cdef unsigned char[:, ::1] bins

    cdef void clear(self) noexcept nogil
    cdef float* enlist(self, Py_ssize_t position) noexcept nogil
    cdef bint has_offered(self, Py_ssize_t column) noexcept nogil
    cdef void offer(self, Py_ssize_t column, uint64_t* random) noexcept nogil
    cdef Test split(self, int level, float ridge) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, int level) except -1


cdef class Forest:
    cdef Window window
    cdef Table table
    cdef Grower grower
    cdef Py_ssize_t n_outputs
    cdef Py_ssize_t delay
    cdef double typical_weight
    cdef double ridge
    cdef uint64_t random

    # A ring of trees. Number `n_trees` is the one being grown.
    cdef Py_ssize_t ring
    cdef float keep  # of its weight, by a tree, as each later one comes
    cdef int64_t n_trees
    cdef float[:, :, ::1] tests  # by tree and level
    cdef float[:, :, ::1] values  # by tree, leaf and output
    cdef int64_t[::1] finished_at
    cdef float[:, ::1] scores  # of the stored rows, by output and position

    # The work in hand
    cdef int stage
    cdef Py_ssize_t cursor
    cdef double credit
    cdef double importance  # of all rows together
    cdef double carry  # towards the next row of the sample
    cdef double[:, ::1] sums  # for each output, each leaf's slope and curvature
    cdef float[:, ::1] slopes  # of one span of rows, by output
    cdef float[:, ::1] curvatures

    cdef int attach(self, Window window, FeatureIndex features) except -1
    cdef int reserve(self, Py_ssize_t n_outputs) except -1
    cdef void predict(self, Row row, int64_t horizon, float* cells, double* out) noexcept nogil
    cdef void add(self, Py_ssize_t position, const double* scores) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void work(self) noexcept nogil
    cdef void regrow(self) noexcept nogil
    cdef void differentiate(self, Py_ssize_t start, Py_ssize_t n, float* weights) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1


@cython.final
cdef class ClassForest(Forest):
    pass


@cython.final
cdef class ValueForest(Forest):
    # It fits (target - centre) * unit, and leaves out non-zero targets beyond the bounds.
    cdef double centre
    cdef double unit
    cdef double lowest
    cdef double highest
