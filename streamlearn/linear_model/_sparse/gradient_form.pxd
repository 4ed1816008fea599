from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.optim._ftrl cimport FTRL


cdef class GradientForm(Form):
    cdef readonly FTRL table
    cdef readonly FTRL intercepts
    cdef readonly Standardizer standardizer
    cdef bint regression, standardize, automatic, adaptive, self_paced, learns_haste
    cdef double pace, curvature, level
    cdef double haste, caution, slopes
    cdef double length, noise, gain
    cdef bint counts
    cdef double imbalance
    cdef double[:, ::1] targets
    cdef double[::1] scores, gradient, shifts, curvatures

    cdef int _grow(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1
    cdef double _offset(self, Py_ssize_t k) noexcept nogil
    cdef void _observe(self, const double* y, double weight) noexcept nogil
    cdef double _gauge(self, double* variance) noexcept nogil
    cdef double _factor(self, Py_ssize_t slot) noexcept nogil
    cdef void _revise_haste(self, double weight) noexcept nogil
    cdef void _revise_caution(self, Row placed, double weight) noexcept nogil
    cdef void _pace(self) noexcept nogil
