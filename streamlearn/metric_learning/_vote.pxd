cimport cython
from libc.stdint cimport int64_t

from streamlearn.metric_learning._search cimport Search
from streamlearn.metric_learning._window cimport Window

cdef enum:
    CLOSENESS, RECENCY, RECORD, NOVELTY, N_CUES

cdef enum:
    AGREED, MET, DOUBT, N_TALLIES


@cython.final
cdef class Vote:
    cdef Window window
    cdef Search search
    cdef bint regression
    cdef bint learns

    cdef double[N_CUES] trust
    cdef double[N_CUES] squares  # of its gradients
    cdef double typical_error
    cdef int64_t n_errors

    cdef double[:, ::1] records  # the tallies of each position in the window

    # The ballot last weighed.
    cdef double[:, ::1] cues
    cdef double[::1] weights
    cdef double[::1] pulls

    cdef int reserve(self, Py_ssize_t k) except -1
    cdef void weigh(self, Py_ssize_t n, const int* voters, const double* distances) noexcept nogil
    cdef void learn(
        self, Py_ssize_t n, const int* voters, const double* distances, double target
    ) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef void _softmax(
        self, Py_ssize_t n, const int* voters, const double* distances
    ) noexcept nogil
    cdef void _pull_to_class(self, Py_ssize_t n, const int* voters, double label) noexcept nogil
    cdef double _pull_to_value(self, Py_ssize_t n, const int* voters, double target) noexcept nogil
    cdef void _step(self, Py_ssize_t n) noexcept nogil
    cdef double _agreement(self, double a, double b) noexcept nogil
