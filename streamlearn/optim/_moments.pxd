from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row


cdef class Moments:
    cdef readonly Py_ssize_t n_inputs
    cdef readonly Py_ssize_t n_outputs
    cdef readonly double forgetting
    cdef readonly double total
    cdef readonly double concentration
    cdef readonly int64_t count
    cdef double[::1] mean_x, mean_y
    cdef unsigned char[::1] blank
    cdef Py_ssize_t n_blank

    cdef double[:, ::1] square, cross
    cdef double[::1] variances

    # Rows not yet folded in: their distances from the means of the time, and their shares.
    cdef Py_ssize_t pending
    cdef double[:, ::1] dx, dy, scaled
    cdef double[::1] shares

    cpdef int reserve(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1
    cdef void add(self, Row row, const double* y, double weight) noexcept nogil
    cdef void flush(self) noexcept nogil
    cdef void _fold(
        self, double[:, ::1] square, double[:, ::1] cross, double[::1] variances
    ) noexcept nogil
    cpdef dict dump(self)
    cpdef int load(self, fields, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1
