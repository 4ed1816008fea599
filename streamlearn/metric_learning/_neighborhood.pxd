from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport State
from streamlearn.metric_learning._embedding cimport Embedding
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._search cimport Search
from streamlearn.metric_learning._vote cimport Vote
from streamlearn.metric_learning._window cimport Window


cdef class Neighborhood(State):
    cdef readonly Metric metric
    cdef readonly Embedding embedding
    cdef Neighborhood host
    cdef Window window
    cdef Search search
    cdef Vote vote
    cdef NameIndex classes
    cdef int64_t epoch
    cdef bint regression
    cdef readonly int64_t searches

    # The row whose distances the search still holds, if `scanned_nnz` is not negative.
    cdef Py_ssize_t scanned_nnz
    cdef int[::1] scanned_slots
    cdef double[::1] scanned_values

    cdef int[::1] found
    cdef double[::1] found_distances
    cdef double[::1] votes

    cdef int _reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t k) except -1
    cdef int _upkeep(self) except -1
    cdef int _split_by_target(self, double target, int* found) noexcept nogil
    cdef double _target(self, y) except? -1
    cdef void _catch_up(self) noexcept nogil
    cdef Row _scan(self, Row row) noexcept nogil
    cdef void _learn(self, Row row, double target, Py_ssize_t k) noexcept nogil
    cdef void _learn_vote(self, double target, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t _find(self, Row row, Py_ssize_t k) noexcept nogil
    cdef void _tally(self, Row row, Py_ssize_t k, double* out) noexcept nogil
    cdef tuple _stored(self, Py_ssize_t position)
    cdef double* _poll(self, x, Py_ssize_t k) except NULL
