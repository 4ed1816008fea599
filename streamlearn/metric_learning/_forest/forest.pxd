from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._forest.grower cimport Grower
from streamlearn.metric_learning._forest.table cimport Table
from streamlearn.metric_learning._neighbors.window cimport Window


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
