"""Terms on single weights and on whole rows. Each has a closed-form proximal step."""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from streamlearn._core.simd cimport dot, scale
from streamlearn.linalg._shrink cimport soft
from streamlearn.penalties._term cimport ENTRY, GROUP, ROW, SMOOTH, Block, Term


cdef class Lasso(Term):
    """The sum of absolute values, each times its entry of `weights` if that is given."""

    def __init__(self, const double[:, :] weights=None):
        super().__init__(ENTRY, weights is None, True)
        self.weights = weights
        self.weighted = weights is not None

    cdef double value(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double total = 0
        for j in range(block.n_rows):
            for k in range(block.n_columns):
                total += fabs(block.w[j * block.n_columns + k]) * (
                    self.weights[j, k] if self.weighted else 1
                )
        return total

    cdef void prox(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double* row
        cdef double threshold
        for j in range(block.n_rows):
            row = block.w + j * block.n_columns
            threshold = self.alpha * block.steps[j]
            if self.weighted:
                for k in range(block.n_columns):
                    row[k] = soft(row[k], threshold * self.weights[j, k])
            else:
                for k in range(block.n_columns):
                    row[k] = soft(row[k], threshold)


cdef class Orthant(Term):
    """Holds the rows that are `marked`, or with None all of them, at or above zero."""

    cdef const unsigned char[::1] marked

    def __init__(self, const unsigned char[::1] marked=None):
        super().__init__(ENTRY, marked is None, True)
        self.marked = marked
        self.constraint = True

    cdef double value(self, Block block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_rows * block.n_columns):
            if block.w[i] < 0 and (self.by_row or self.marked[i // block.n_columns]):
                return INFINITY
        return 0

    cdef void prox(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, i
        for j in range(block.n_rows):
            if self.by_row or self.marked[j]:
                for i in range(j * block.n_columns, (j + 1) * block.n_columns):
                    block.w[i] = max(block.w[i], 0)


cdef class Ridge(Term):
    """Half the sum of squares."""

    def __init__(self):
        super().__init__(SMOOTH, True, False)

    def ties(self, int axis, Py_ssize_t size):
        return super().ties(axis, 0)

    cdef double value(self, Block block) noexcept nogil:
        return dot(block.n_rows * block.n_columns, block.w, block.w) / 2

    cdef void prox(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, n = block.n_columns
        for j in range(block.n_rows):
            scale(n, 1 / (1 + self.alpha * block.steps[j]), block.w + j * n)


cdef class RowNorm(Term):
    """The sum of the rows' Euclidean norms."""

    def __init__(self):
        super().__init__(ROW, True, True)

    cdef double value(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, n = block.n_columns
        cdef double total = 0
        for j in range(block.n_rows):
            total += sqrt(dot(n, block.w + j * n, block.w + j * n))
        return total

    cdef void prox(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, n = block.n_columns
        cdef double norm, threshold
        for j in range(block.n_rows):
            norm = sqrt(dot(n, block.w + j * n, block.w + j * n))
            threshold = self.alpha * block.steps[j]
            scale(n, 1 - threshold / norm if norm > threshold else 0, block.w + j * n)


cdef class RowMax(Term):
    """The sum of the rows' largest absolute values."""

    def __init__(self):
        super().__init__(GROUP, True, True)

    cdef double value(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, i
        cdef double largest, total = 0
        for j in range(block.n_rows):
            largest = 0
            for i in range(j * block.n_columns, (j + 1) * block.n_columns):
                largest = max(largest, fabs(block.w[i]))
            total += largest
        return total

    cdef void prox(self, Block block) noexcept nogil:
        cdef Py_ssize_t j, k, n = block.n_columns
        cdef double* row
        cdef double cap
        for j in range(block.n_rows):
            row = block.w + j * n
            cap = _cap(row, n, self.alpha * block.steps[j])
            for k in range(n):
                row[k] = copysign(min(fabs(row[k]), cap), row[k])


cdef double _cap(const double* row, Py_ssize_t n, double excess) noexcept nogil:
    """The level above which the magnitudes sum to `excess`, or 0. Michelot's method: no sort."""
    cdef Py_ssize_t k, count
    cdef double total, level, cap = 0
    while True:
        total, count = 0, 0
        for k in range(n):
            if fabs(row[k]) > cap:
                total += fabs(row[k])
                count += 1
        level = (total - excess) / count if count else 0
        if not level > cap:
            return cap
        cap = level
