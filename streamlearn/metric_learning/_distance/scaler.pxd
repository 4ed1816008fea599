cimport cython

from streamlearn._core.rows cimport Row


cdef struct Moments:
    double weight
    double mean
    double squares  # the weighted sum of squared deviations


@cython.final
cdef class Scaler:
    cdef double forgetting
    cdef double clip
    cdef double total
    cdef double unit
    cdef double[:, ::1] table

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int forget(self, slots) except -1
    cdef void update(self, Row row) noexcept nogil
    cdef Moments moments(self, Py_ssize_t slot) noexcept nogil
    cdef double mean(self, Py_ssize_t slot) noexcept nogil
    cdef double deviation(self, Py_ssize_t slot) noexcept nogil
    cdef int average(self, list others, list alignments) except -1
    cdef dict dump(self, Py_ssize_t width)
    cdef int load(self, fields, Py_ssize_t width) except -1
