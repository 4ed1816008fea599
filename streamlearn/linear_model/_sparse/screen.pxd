from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row


cdef enum Verdict:
    LEARN, SKIP, START_AGAIN


cdef class Screen:
    cdef Py_ssize_t n_targets, n_features
    cdef double[:, ::1] table
    cdef double[::1] values
    cdef int64_t n_rows
    cdef double credit

    cdef int reserve(self, Py_ssize_t n_targets, Py_ssize_t n_features) except -1
    cdef Verdict judge(self, const double* y, Row row) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t n_targets, Py_ssize_t n_features) except -1
