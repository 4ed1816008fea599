from libc.stdint cimport int64_t


cdef class Batch:
    cdef readonly object names
    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t group
    cdef readonly bint is_dense
    cdef public Py_ssize_t array_width  # if it came as a dense array; otherwise 0
    cdef public list frame_columns  # if it came as a frame, whose columns are all there is
    cdef public bint is_of_dicts  # so that a row may leave a key out
    cdef const double[::1] values
    cdef const int64_t[::1] starts
    cdef const int[::1] columns

    # What is to be learned: the targets, in the form that the learner takes, and a weight a sample.
    cdef readonly object targets
    cdef const double[::1] weights

    # The current run is rows start to stop.
    cdef readonly Py_ssize_t start
    cdef readonly Py_ssize_t stop
    cdef Py_ssize_t _run_length
    cdef double _run_began

    # The slot of each column in the index that is reading the batch; negative if it has none.
    cdef int[::1] slots
    cdef Py_ssize_t unresolved
    cdef Py_ssize_t evictions

    cpdef bint advance(self) except -1
    cdef inline int column(self, Py_ssize_t row, int64_t entry) noexcept nogil:
        return <int>(entry - self.starts[row]) if self.is_dense else self.columns[entry]
