cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.optim._losses cimport Loss


cdef class Solver(Part):
    cdef readonly object settings
    cdef readonly NameIndex features, outputs
    cdef readonly double forgetting
    cdef readonly bint regression, exclusive
    cdef public Py_ssize_t n_outputs, n_columns, positive
    cdef public bint binary
    cdef public Loss loss
    cdef public int64_t n_rows
    cdef public double rows_seen, weight_seen
    cdef readonly bint is_sorted  # by target: the owner says whether the rows so far are
    cdef bint is_rehearsing  # a row that it has learned before, whose error says too little
    cdef double is_positive

    cdef bint is_ready(self, Row row, const double* y) noexcept nogil
    cdef bint is_due(self) noexcept nogil
    cdef void score(self, Row row, double* scores) noexcept nogil
    cdef void add_term(self, Py_ssize_t slot, double value, double* scores) noexcept nogil
    cdef Row scaled_row(self) noexcept nogil
    cdef void learn(
        self, Row row, const double* y, const double* offsets, double weight, double* foreseen
    ) noexcept nogil
    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil

    cdef inline double count_row(self, double weight) noexcept nogil:
        """Return its weight over the mean weight. Only such ratios matter."""
        self.n_rows += 1
        self.rows_seen = self.forgetting * self.rows_seen + 1
        self.weight_seen = self.forgetting * self.weight_seen + weight
        return weight / self.weight_seen * self.rows_seen

    cdef inline double recent_share(self) noexcept nogil:
        """The newest row's share in a running mean that soon forgets the poor first rows."""
        return min(4 / self.rows_seen, 0.5)

    cdef inline const double* targets_of_loss(self, const double* y) noexcept nogil:
        self.is_positive = y[0] == self.positive
        return &self.is_positive if self.binary else y


cdef class GradientSteps(Solver):
    cdef public FTRL table, intercepts
    cdef public Standardizer standardizer
    cdef bint standardize, counts
    cdef public bint is_automatic, is_adaptive, learns_rate, weighs_as_words
    cdef public double pace, curvature, level, imbalance
    cdef public double rate_multiplier, rare_feature_penalty, tuning_squares
    cdef public double length, noise, gain
    cdef public double[:, ::1] targets
    cdef public double[::1] scores, gradient, shifts, curvatures, rates
    cdef Row placed
    cdef double shrinkage  # of that row's rare features, by `weighs_as_words`
    cdef Py_ssize_t n_named, n_evictions  # of the features, when the table last read their names


@cython.final
cdef class RowStore(Part):
    cdef public Py_ssize_t count, n_entries
    cdef public Py_ssize_t[::1] ends
    cdef public int[::1] slots
    cdef public double[::1] values, classes, weights

    cdef bint has_room(self, Row row) noexcept nogil
    cdef void add(self, Row row, double k, double weight) noexcept nogil
    cdef Row row(self, Py_ssize_t i, Py_ssize_t width) noexcept nogil
    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil


cdef class WaitingRows(Part):
    cdef public Py_ssize_t n_names, n_waiting, count, next_count
    cdef public double[:, ::1] X
    cdef public double[::1] weights

    cdef double* add(self, double weight) noexcept nogil
    cdef bint is_due(self) noexcept nogil
