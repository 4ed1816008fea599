cimport cython
from cython cimport view
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Coupling
from streamlearn.metric_learning._forest.trees cimport Test
from streamlearn.metric_learning._neighbors.neighbors cimport Window


cdef enum:
    TIME = 0  # the column of the rows' stamps


@cython.final
cdef class Table(Part):
    cdef readonly Window window
    cdef readonly FeatureIndex features
    cdef public Py_ssize_t n_columns
    cdef public float[:, ::view.contiguous] cells  # by column and position
    cdef public int[::1] sources  # of each column: a slot, or -1 - the number of a nominal column
    cdef public int[::1] columns  # of each slot
    cdef public Py_ssize_t n_slots
    cdef Coupling coupling
    cdef Py_ssize_t n_coupled
    cdef bint has_gaps  # whether a slot below `n_slots` may now be due a column
    cdef bint hides_time

    cdef int reserve(self) except -1
    cdef void write(self, Row row, int64_t stamp, float* out, Py_ssize_t stride) noexcept nogil
    cdef void copy_row(self, Py_ssize_t position) noexcept nogil
    cdef void forget(self, const unsigned char* leaving) noexcept nogil

    cdef inline bint is_categorical(self, Py_ssize_t column) noexcept nogil:
        return column != TIME and self.sources[column] < 0


cdef enum:
    MOST_SAMPLED = 1024
    MOST_OFFERS = 16
    MOST_OUTPUTS = 256


@cython.final
cdef class Grower(Part):
    cdef readonly Table table

    # The sample: each row's position, three slopes and a curvature, and its node so far.
    cdef public Py_ssize_t n_sampled
    cdef public int[::1] positions
    cdef public float[:, ::1] pulls
    cdef public unsigned char[::1] nodes

    # The columns on offer: their numbers, their cuts, and each sampled row's bin.
    cdef public Py_ssize_t n_offers
    cdef public int[:, ::1] offers
    cdef public float[:, ::1] cuts
    cdef public unsigned char[:, ::1] bins

    cdef void start_over(self) noexcept nogil
    cdef float* enlist(self, Py_ssize_t position) noexcept nogil
    cdef bint has_offered(self, Py_ssize_t column) noexcept nogil
    cdef void offer(self, Py_ssize_t column, uint64_t* random) noexcept nogil
    cdef Test split(self, int level, float ridge) noexcept nogil


cdef class Forest(Part):
    cdef readonly Window window
    cdef readonly Table table
    cdef readonly Grower grower
    cdef public Py_ssize_t n_outputs
    cdef Py_ssize_t delay
    cdef public double typical_weight
    cdef double ridge
    cdef double usual_work, early_work, sample, rate  # from its Pace, as are the next
    cdef Py_ssize_t n_offers, memory
    cdef public uint64_t random

    # A ring of trees. Number `n_trees` is the one being grown.
    cdef public Py_ssize_t ring
    cdef public float keep  # of its weight, by a tree, as each later one comes
    cdef public int64_t n_trees
    cdef public float[:, :, ::1] tests  # by level, field of a Test, and tree
    cdef public float[:, :, ::1] values  # by tree, leaf and output
    cdef public int64_t[::1] finished_at
    cdef public float[:, ::view.contiguous] scores  # of the stored rows, by output and position

    # The work in hand
    cdef public int stage
    cdef public Py_ssize_t cursor
    cdef public double credit
    cdef public double importance  # of all rows together
    cdef public double carry  # towards the next row of the sample
    cdef public double[:, ::1] sums  # for each output, each leaf's slope and curvature
    cdef public float[:, ::1] slopes  # of one span of rows, by output
    cdef public float[:, ::1] curvatures

    cdef int attach(self, Window window, FeatureIndex features, Coupling coupling=*) except -1
    cdef int reserve(self, Py_ssize_t n_outputs) except -1
    cdef void predict(self, Row row, int64_t horizon, float* cells, double* out) noexcept nogil
    cdef void add(self, Py_ssize_t position, const double* scores) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void work(self) noexcept nogil
    cdef void regrow(self) noexcept nogil
    cdef void differentiate(self, Py_ssize_t start, Py_ssize_t n, float* weights) noexcept nogil


@cython.final
cdef class ClassForest(Forest):
    pass


@cython.final
cdef class ValueForest(Forest):
    # It fits (target - centre) * unit, and leaves out targets beyond the bounds.
    cdef double centre
    cdef double unit
    cdef double lowest
    cdef double highest
