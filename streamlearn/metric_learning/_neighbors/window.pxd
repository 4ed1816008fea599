cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row

cdef enum:
    NOWHERE = -1
    ALWAYS_DENSE = 128  # features
    SPARSE_BELOW = 8  # one entry in this many


cdef struct Cell:
    # A row's values lie in the arena from `start`, then its slots unless they are 0, 1, 2...
    int64_t start
    int room
    int nnz
    int dense
    # Its neighbours in the queue. In a vacant position, `behind` is the next vacant one.
    int ahead
    int behind


@cython.final
cdef class Window:
    cdef Py_ssize_t size  # the most rows that it keeps
    cdef Py_ssize_t count
    cdef Py_ssize_t extent  # positions from here on have never been used
    cdef Py_ssize_t n_entries
    cdef int64_t arrivals

    # By position. A stamp is the row's number in the stream, or NOWHERE in a vacant position.
    cdef double[::1] targets
    cdef double[::1] weights
    cdef int64_t[::1] stamps

    cdef Py_ssize_t first  # in the queue: the next to leave
    cdef Py_ssize_t last
    cdef Py_ssize_t vacant
    cdef Cell* cells
    cdef object cell_memory
    cdef double[::1] arena
    cdef Py_ssize_t tail
    cdef int[::1] axes

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t width) except -1
    cdef Py_ssize_t add(self, Row row, double target, double weight) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void requeue(self, Py_ssize_t position) noexcept nogil
    cdef void erase(self, const unsigned char* leaving) noexcept nogil
    cdef bint is_sparse(self, Py_ssize_t width) noexcept nogil
    cdef object queue(self)
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1

    cdef inline Py_ssize_t capacity(self) noexcept nogil:
        return self.stamps.shape[0]

    cdef inline bint holds(self, Py_ssize_t position) noexcept nogil:
        return self.stamps[position] != NOWHERE

    cdef inline int64_t age(self, Py_ssize_t position) noexcept nogil:
        """1 for the newest row."""
        return self.arrivals - self.stamps[position]

    cdef inline Row row(self, Py_ssize_t position) noexcept nogil:
        """As it was given. A vacant position holds an empty row."""
        cdef const Cell* cell = self.cells + position
        cdef const double* values = &self.arena[cell.start]
        cdef const int* slots = &self.axes[0] if cell.dense else <const int*>(values + cell.nnz)
        return Row(cell.nnz, slots, values, 0, 0)
