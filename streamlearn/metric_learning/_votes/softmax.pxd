cimport cython

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.metric cimport Metric


@cython.final
cdef class Softmax:
    cdef Metric metric
    cdef Py_ssize_t n_inputs  # the constant 1, and then the coordinates
    cdef Py_ssize_t n_classes
    cdef double[:, ::1] weights  # by class
    cdef double[::1] squares  # of each class's gradients

    cdef int reserve(self, Py_ssize_t n_classes) except -1
    cdef void standardize(self, Row placed, double* inputs) noexcept nogil
    cdef void score(self, const double* inputs, double* scores) noexcept nogil
    cdef void step(
        self, const double* inputs, const double* scores, Py_ssize_t label, double weight
    ) noexcept nogil
    cdef void forget(self, const unsigned char* leaving, Py_ssize_t width) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1
