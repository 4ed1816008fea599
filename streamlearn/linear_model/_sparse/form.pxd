from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.optim._losses cimport Loss


cdef class Form:
    cdef readonly object settings
    cdef readonly NameIndex features
    cdef readonly NameIndex outputs
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t n_outputs
    cdef readonly dict correlations
    cdef readonly Loss loss
    cdef readonly bint binary
    cdef readonly Py_ssize_t positive
    cdef readonly double rows_seen, weight_seen
    cdef double forgetting

    cpdef Form resized(self, Py_ssize_t width, Py_ssize_t n_outputs)
    cdef bint is_ready(self, const double* y) noexcept nogil
    cdef int prepare(self, const double* y) except -1
    cdef void score(self, Row row, double* scores) noexcept nogil
    cdef void restart(self, Py_ssize_t slot) noexcept nogil
    cdef void learn(
        self, Row row, const double* y, double weight, double* foreseen
    ) noexcept nogil
    cdef bint is_due(self) noexcept nogil
    cpdef int refresh(self) except -1
    cpdef dict dump(self)
    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1

    cdef inline double count_weight(self, double weight) noexcept nogil:
        """Count a row, and return its weight over the mean weight. Only such ratios matter."""
        self.rows_seen = self.forgetting * self.rows_seen + 1
        self.weight_seen = self.forgetting * self.weight_seen + weight
        return weight / self.weight_seen * self.rows_seen

    cdef inline double recent_share(self) noexcept nogil:
        """The newest row's share in a running mean that soon forgets the poor first rows."""
        return min(4 / self.rows_seen, 0.5)

    cdef inline void spread_binary(self, double* scores) noexcept nogil:
        """Turn the one column's score into a score for each class."""
        if self.binary and self.n_outputs == 2:
            scores[self.positive], scores[1 - self.positive] = scores[0], 0
