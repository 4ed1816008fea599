cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._window cimport Window

cdef enum:
    SHORTLIST = 12


@cython.final
cdef class Search:
    cdef Metric metric
    cdef Window window

    # The snapshot of the metric, for its first n coordinates.
    cdef Py_ssize_t n
    cdef Py_ssize_t rank
    cdef bint sparse
    cdef int64_t taken_at
    cdef double floor
    cdef double[::1] shifts
    cdef double[::1] scales
    cdef float[::1] gains
    cdef float[::1] vectors

    # The window under that snapshot, one column a point.
    cdef float[:, ::1] points

    # The last query.
    cdef float[::1] query
    cdef float[::1] distances
    cdef int[SHORTLIST] shortlist  # its nearest points, or none before they are asked for
    cdef Py_ssize_t n_listed

    cdef float[::1] masked
    cdef int[::1] candidates
    cdef float[::1] entries
    cdef float[::1] scattered
    cdef float[::1] components
    cdef double[::1] exact_vectors

    cdef int reserve(self) except -1
    cdef void refresh(self) noexcept nogil
    cdef void scan(self, Row placed) noexcept nogil
    cdef void store(self, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t nearest(self, Py_ssize_t k, int* found) noexcept nogil
    cdef Py_ssize_t nearest_labelled(
        self, Py_ssize_t k, double label, bint same, int* found
    ) noexcept nogil
    cdef void novelty(self, Py_ssize_t n, const int* found, double* out) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef void _snapshot(self) noexcept nogil
    cdef Py_ssize_t _height(self) noexcept nogil
    cdef double _standard(self, Py_ssize_t j, double value) noexcept nogil
    cdef void _write_entries(self, Row placed, float* out, Py_ssize_t step) noexcept nogil
    cdef void _embed_columns(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t _embed(self, Row placed) noexcept nogil
    cdef void _add_floor_distances(self, const int* slots, Py_ssize_t nnz) noexcept nogil
    cdef Py_ssize_t _select(self, const float* distances, Py_ssize_t k, int* found) noexcept nogil
