from libc.math cimport sqrt
from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.penalties._operator cimport Operator

# A row of the table: its squared gradients, its penalty's factor, the clock at its last
# update, and from Z on its z for each output.
cdef enum:
    SQUARES, FACTOR, STAMP, Z


cdef class FTRL:
    cdef readonly object penalty
    cdef readonly NameIndex features
    cdef readonly NameIndex outputs
    cdef readonly double rate
    cdef readonly double forgetting
    cdef readonly dict correlations

    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t n_outputs
    cdef readonly Py_ssize_t n_touched
    cdef readonly double total
    cdef readonly int64_t clock
    cdef readonly double automatic
    cdef readonly double strength
    cdef double unit
    cdef double[:, ::1] table

    cdef Operator _operator
    cdef Operator _ready
    cdef bint _closed
    cdef bint _lasso
    cdef double _l1, _l2, _ridge
    cdef double[::1] _row
    cdef bint _refreshes
    cdef int64_t _refreshed_at, _work

    cpdef int make_room(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1
    cdef void widen(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) noexcept
    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1
    cpdef int forget(self, rows) except -1
    cpdef int refresh(self) except -1
    cdef void tune(self, double automatic, double strength) noexcept nogil
    cdef bint weights(self, Py_ssize_t row, double* out) noexcept nogil
    cdef void add_scores(self, Py_ssize_t row, double value, double* scores) noexcept nogil
    cdef void add_answers(self, Py_ssize_t row, double value, double* scores) noexcept nogil
    cdef void update(self, Py_ssize_t row, double value, const double* gradient) noexcept nogil
    cdef void descend(
        self, Py_ssize_t row, double value, const double* gradient, double mean_square
    ) noexcept nogil
    cdef bint advance(self, double weight) noexcept nogil
    cdef bint is_due(self) noexcept nogil
    cpdef dict dump(self)
    cpdef int load(self, fields, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1

    cdef Operator _bound(self, Py_ssize_t n_outputs, dict correlations)
    cdef void _use(self, Operator operator) noexcept
    cdef object _layout(self, rows)
    cdef bint _solve_row(self, Py_ssize_t row, double h, double* out) noexcept nogil

    cdef inline double curvature(self, Py_ssize_t row) noexcept nogil:
        """One over the row's learning rate."""
        return (1 + sqrt(self.table[row, SQUARES])) / self.rate

    cdef inline double factor(self, Py_ssize_t row) noexcept nogil:
        return self.table[row, FACTOR]

    cdef inline void set_factor(self, Py_ssize_t row, double factor) noexcept nogil:
        """Have the penalty see this row's weights times a positive factor."""
        self.table[row, FACTOR] = factor

    cdef inline void prefetch(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(0, min(Z + self.n_outputs + 7, 40), 8):
            sl_prefetch(&self.table[row, 0] + k)
