from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.features cimport FeatureIndex


cdef struct Row:
    # The non-zero entries, by ascending slot, whatever form the sample came in.
    Py_ssize_t nnz
    const int* slots
    const double* values
    # How many slots were in use when the row arrived, and how many names held them.
    Py_ssize_t width
    Py_ssize_t n_features


cdef class RowBlock:
    cdef FeatureIndex index
    cdef double largest
    cdef bint counts
    cdef bint keeps_missing
    cdef bint names_zeros

    cdef Py_ssize_t n_rows
    cdef list unknown
    cdef list first_numbers  # the slots that these rows give their first number
    cdef double[::1] unseen  # for each row, the sum of squares of its features without a slot
    cdef Py_ssize_t array_width  # of the last row, if it was an array; otherwise 0
    cdef int64_t[::1] _unknown_ends
    cdef int64_t[::1] starts
    cdef int64_t[:, ::1] sizes
    cdef int[::1] slots
    cdef double[::1] values

    # The layout of the last dict: its keys, their slots, and their order by slot.
    cdef list _keys
    cdef int[::1] _key_slots
    cdef uint64_t[::1] _key_order
    cdef Py_ssize_t _n_positions  # how many of the keys are known to be 0, 1, ...
    cdef Py_ssize_t _n_ordered
    cdef Py_ssize_t _n_known
    cdef Py_ssize_t _evictions
    cdef double[::1] _given
    cdef uint64_t[::1] _spare
    cdef int[::1] _sought, _found

    cdef RowBlock twin(self)
    cdef Row read(self, x) except *
    cdef Py_ssize_t read_run(self, Batch batch) except -1
    cdef dict as_given(self, Row row, bint zeros)
    cdef dict left_out(self, Py_ssize_t i, Batch batch)

    cdef int clear(self) except -1
    cdef int append(self, x) except -1
    cdef int begin_run(self, Batch batch) except -1
    cdef list resolve(self, Batch batch, Py_ssize_t start, Py_ssize_t stop)
    cdef bint may_omit(self, Batch batch, Py_ssize_t start, Py_ssize_t stop) noexcept
    cdef int append_run(self, Batch batch) except -1
    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t longest) except -1
    cdef int note_size(self, Py_ssize_t row) except -1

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
