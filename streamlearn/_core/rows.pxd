from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex


cdef struct Row:
    # The non-zero entries, by ascending slot, whatever form the sample came in.
    Py_ssize_t nnz
    const int* slots
    const double* values
    # How many slots were in use when the row arrived, and how many names held them.
    Py_ssize_t width
    Py_ssize_t n_features


cdef class RowBlock:
    cdef NameIndex index
    cdef double largest
    cdef bint counts
    cdef bint keeps_missing
    cdef bint names_zeros

    cdef Py_ssize_t n_rows
    cdef list unknown
    cdef int64_t[::1] starts
    cdef int64_t[:, ::1] sizes
    cdef int[::1] slots
    cdef double[::1] values

    # The layout of the last dict: its keys, their slots, and their order by slot.
    cdef list _keys
    cdef int[::1] _key_slots
    cdef uint64_t[::1] _key_order
    cdef Py_ssize_t _n_ordered
    cdef Py_ssize_t _n_known
    cdef Py_ssize_t _evictions
    cdef double[::1] _given
    cdef uint64_t[::1] _spare
    cdef int[::1] _sought, _found

    cdef int clear(self) except -1
    cdef int append(self, x) except -1
    cdef int append_run(self, Batch batch) except -1
    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t longest) except -1
    cdef int note_size(self, Py_ssize_t row) except -1
    cdef int _look_up(self, Py_ssize_t n) except -1
    cdef void _emit(self, const uint64_t* order, Py_ssize_t n, const double* given) noexcept nogil

    cdef inline bint is_entry(self, double value) noexcept nogil:
        return value != 0 and (self.keeps_missing or value == value)

    cdef inline Row row(self, Py_ssize_t i) noexcept nogil:
        cdef Row row
        row.nnz = self.starts[i + 1] - self.starts[i]
        row.slots = &self.slots[self.starts[i]]
        row.values = &self.values[self.starts[i]]
        row.width = self.sizes[i, 0]
        row.n_features = self.sizes[i, 1]
        return row
