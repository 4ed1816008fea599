from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.optim._losses cimport Loss


cdef class GradientForm(Form):
    cdef readonly FTRL table
    cdef readonly FTRL intercepts
    cdef readonly Standardizer standardizer
    cdef readonly Loss loss
    cdef readonly bint binary
    cdef bint regression, exclusive, standardize, automatic, adaptive, self_paced
    cdef double forgetting, pace, curvature, level
    cdef double haste, caution, slopes
    cdef double[::1] tamed
    cdef double rows_seen, weight_seen, length, noise
    cdef double[:, ::1] targets
    cdef double[::1] scores, gradient, shifts

    cdef void _score_placed(self, Row placed, double* scores) noexcept nogil
    cdef double _observe(self, const double* y, double weight) noexcept nogil
    cdef double _factor(self, Py_ssize_t slot) noexcept nogil
    cdef double _stretch(self, Py_ssize_t width) noexcept nogil
    cdef void _revise_caution(self, Row placed, double weight) noexcept nogil
    cdef void _pace(self, Py_ssize_t width) noexcept nogil
