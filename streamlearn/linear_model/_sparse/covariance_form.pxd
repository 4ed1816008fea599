from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.tracker cimport Tracker


cdef class CovarianceForm(Form):
    cdef readonly Tracker tracker
    cdef object binding
    cdef double[:, :, ::1] weights
    cdef double[::1] nonzeros, errors
    cdef int64_t waiting
    cdef readonly int64_t count

    cdef double count_row(self, Row row, double weight) noexcept nogil
