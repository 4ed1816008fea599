from libc.math cimport sqrt
from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.penalties._operator cimport Operator

# A row of the table: its squared gradients, its penalty's factor, the clock at its last
# update, and from Z on its z for each output.
cdef enum:
    SQUARES, FACTOR, STAMP, Z


cdef class FTRL(Part):
    cdef readonly object penalty
    cdef readonly NameIndex features
    cdef readonly NameIndex outputs
    cdef readonly double rate
    cdef readonly double forgetting
    cdef readonly dict correlations

    cdef public Py_ssize_t n_rows, n_outputs
    cdef readonly Py_ssize_t n_touched
    cdef public double total, unit, automatic, strength
    cdef public int64_t clock, refreshed_at, work
    cdef public double[:, ::1] table

    cdef Operator _operator
    cdef Operator _ready
    cdef bint _closed
    cdef bint _lasso
    cdef double _l1, _l2, _ridge
    cdef public double[::1] _row
    cdef bint _refreshes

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
    cdef double add_row(self, Row row, double* scores, double* rates) noexcept nogil
    cdef void descend_row(
        self, Row row, const double* rates, double weight, const double* gradient
    ) noexcept nogil
    cdef bint advance(self, double weight) noexcept nogil
    cdef bint is_due(self) noexcept nogil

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
