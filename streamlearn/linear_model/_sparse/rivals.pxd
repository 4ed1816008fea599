cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.linear_model._sparse.contest cimport Contest
from streamlearn.linear_model._sparse.correlations cimport Correlations
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.optim._losses cimport Loss


@cython.final
cdef class Rivals:
    cdef readonly list forms
    cdef readonly Form form
    cdef readonly bint has_covariances
    cdef object settings, kind
    cdef NameIndex features, outputs
    cdef Py_ssize_t[::1] addresses
    cdef Contest contest
    cdef Py_ssize_t chosen
    cdef Loss of_classes
    cdef double rows_judged
    cdef double[::1] losses, scores, gradient, predictions
    cdef Correlations of_inputs, of_outputs
    cdef bint unshared

    cdef int follow(self) except -1
    cdef int make_room(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1
    cdef bint is_ready(self, const double* y) noexcept nogil
    cdef int prepare(self, const double[::1] y) except -1
    cdef void restart(self, Py_ssize_t slot) noexcept nogil
    cdef void learn(self, Row row, const double* y, double weight) noexcept nogil
    cdef void choose(self) noexcept
    cdef bint is_due(self) noexcept nogil
    cdef int refresh(self) except -1
