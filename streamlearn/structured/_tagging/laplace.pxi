"""The penalty that a Laplace prior puts on the mean of a maximum-entropy posterior."""

cimport cython
from libc.math cimport log1p, sqrt

from streamlearn.penalties._term cimport SMOOTH, Block, Term


cdef extern from "streamlearn/structured/_tagging/laplace.h" nogil:
    void sl_laplace_prox(Py_ssize_t n, double lam, double step, double* w) noexcept


@cython.final
cdef class LaplaceTerm(Term):
    """The sum of q - 1 - log((1 + q) / 2), where q = sqrt(1 + lam w^2)."""

    cdef double lam

    def __init__(self, double lam):
        super().__init__(SMOOTH, by_row=True)
        self.lam = lam

    cdef double value(self, Block block) noexcept nogil:
        cdef double excess, total = 0
        cdef Py_ssize_t i
        for i in range(block.n_rows * block.n_columns):
            excess = sqrt(1 + self.lam * block.w[i] * block.w[i]) - 1
            total += excess - log1p(excess / 2)
        return total

    cdef void prox(self, Block block) noexcept nogil:
        cdef Py_ssize_t row, n = block.n_columns
        for row in range(block.n_rows):
            sl_laplace_prox(n, self.lam, self.alpha * block.steps[row], block.w + row * n)
