from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.tracker cimport Tracker


cdef class CovarianceForm(Form):
    cdef readonly list cohorts
    cdef readonly Tracker tracker
    cdef object binding
    cdef Py_ssize_t n_cohorts
    cdef Py_ssize_t[::1] cohort_of, leaders, addresses
    cdef double[::1] nonzeros
    cdef double[:, :, ::1] weights
    cdef double[::1] errors, variances
    cdef int64_t waiting, count
    cdef Py_ssize_t chosen
    cdef double rows_seen, weight_seen, forgetting

    cdef bint divides(self, const double* y) noexcept nogil
    cdef int divide(self, const double* y) except -1
    cdef int _seat(self, list cohorts, cohort_of) except -1
    cdef void _validate(self, const double* y, double weight) noexcept nogil
