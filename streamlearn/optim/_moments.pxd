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
    cdef double[::1] unseen  # the weight of the rows before each input's first value
    cdef Py_ssize_t n_blank  # at least as many as are blank, or have been unseen

    cdef readonly bint keeps_rows
    cdef double[:, ::1] square, cross
    cdef double[::1] variances

    # Rows not yet folded in: their distances from the means of the time, and their shares.
    cdef readonly Py_ssize_t pending
    cdef double[:, ::1] dx, dy, scaled
    cdef double[::1] shares

    cpdef int make_room(
        self, Py_ssize_t n_inputs, Py_ssize_t n_outputs, Py_ssize_t n_rows=*
    ) except -1
    cdef void widen(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs) noexcept
    cpdef int reserve(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1
    cpdef int give_up_rows(self) except -1
    cdef bint has_room(self) noexcept nogil
    cdef void add(self, Row row, const double* y, double weight) noexcept nogil
    cdef void flush(self) noexcept nogil
    cdef void _fold(
        self, double[:, ::1] square, double[:, ::1] cross, double[::1] variances
    ) noexcept nogil
    cdef void restart(self, Py_ssize_t slot) noexcept nogil
    cdef void transform(
        self, Py_ssize_t first, Py_ssize_t size, const double* matrix, const double* offsets
    ) noexcept nogil
    cpdef dict dump(self)
    cpdef int load(self, fields, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1
