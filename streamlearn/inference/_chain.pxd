cimport cython


@cython.final
cdef class Chain:
    cdef Py_ssize_t length
    cdef Py_ssize_t n_labels
    cdef Py_ssize_t width  # the distance between rows, in every matrix below

    # Filled by the caller, after `reset`. A forbidden label or transition scores -inf.
    cdef double* scores
    cdef double* transitions

    # Results: `viterbi` sets the path, and `forward_backward` the rest.
    cdef int* path
    cdef double* marginals
    cdef double* transition_counts

    cdef double* _forward
    cdef double* _backward
    cdef double* _odds
    cdef double* _odds_transposed
    cdef Py_ssize_t _room

    cdef int reserve(self, Py_ssize_t length, Py_ssize_t n_labels) except -1 nogil
    cdef void clear(self, Py_ssize_t length, Py_ssize_t n_labels) noexcept nogil
    cdef int reset(self, Py_ssize_t length, Py_ssize_t n_labels) except -1 nogil
    cdef void copy(self, Chain other) noexcept nogil
    cdef void pin(self, Py_ssize_t position, Py_ssize_t label) noexcept nogil
    cdef double score(self, const int* labels) noexcept nogil
    cdef double viterbi(self) noexcept nogil
    cdef double forward_backward(self) noexcept nogil
    cdef list best_paths(self, Py_ssize_t n)

    cdef double _through(self, const int* path, Py_ssize_t position, int label) noexcept nogil
    cdef void _backtrack(self, int* path, Py_ssize_t stop) noexcept nogil
    cdef int _runner_up(self, const int* path, Py_ssize_t position) noexcept nogil
    cdef double _count_paths(self, double enough) noexcept nogil
    cdef double _sum_scaled(self, double shift, bint wary) noexcept nogil
    cdef double _sum_logs(self) noexcept nogil
