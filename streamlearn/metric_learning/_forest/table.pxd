cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._neighbors.window cimport Window

cdef enum:
    TIME = 0  # the column of the rows' stamps


@cython.final
cdef class Table:
    cdef Window window
    cdef FeatureIndex features
    cdef Py_ssize_t n_columns
    cdef float[:, ::1] cells  # by column and position
    cdef int[::1] sources  # of each column: a slot, or -1 - the number of a nominal column
    cdef int[::1] columns  # of each slot
    cdef Py_ssize_t n_slots
    cdef bint has_gaps

    cdef int reserve(self) except -1
    cdef void write(self, Row row, int64_t stamp, float* out, Py_ssize_t stride) noexcept nogil
    cdef void copy_row(self, Py_ssize_t position) noexcept nogil
    cdef void forget(self, const unsigned char* leaving) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef inline bint is_categorical(self, Py_ssize_t column) noexcept nogil:
        return column != TIME and self.sources[column] < 0
