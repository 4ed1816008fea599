from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row, RowBlock
from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._distance.workspace cimport Workspace
from streamlearn.metric_learning._neighbors.window cimport Window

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
