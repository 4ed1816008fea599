"""What solvers see of a penalty: one term, with names turned into positions."""

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport fabs
from libc.string cimport memcpy

import numpy as np


cdef class Term:
    """`alpha` times a convex function of the weights. A subclass supplies `value` and `prox`.

    `by_row` promises that it is one function of a row, summed over the rows, so that it can be
    applied lazily. `homogeneous` promises that it doubles when the weights do. A term with no
    closed form sets `iterative`, and supplies the four methods after `prox` instead. A
    `constraint` is zero or infinite, whatever its `alpha`.
    """

    def __init__(self, Stage stage=GENERAL, bint by_row=False, bint homogeneous=False):
        self.stage = stage
        self.by_row = by_row
        self.homogeneous = homogeneous
        self.overlap = 1

    def ties(self, int axis, Py_ssize_t size):
        """Two arrays of rows (axis 0) or columns (1): pairs that cannot be treated apart."""
        if self.stage == ENTRY or (axis == 0 and self.by_row):
            size = 0
        return np.arange(size - 1), np.arange(1, size)

    cdef double value(self, Block block) noexcept nogil:
        """The function, without `alpha`."""
        return 0

    cdef void prox(self, Block block) noexcept nogil:
        """Take the proximal step of `alpha` times each row's step size, in place."""

    cdef Py_ssize_t n_duals(self, Block block) noexcept nogil:
        return block.n_rows * block.n_columns

    cdef void pull(self, Block block, const double* duals) noexcept nogil:
        """Step against the subgradient that the duals stand for."""
        cdef Py_ssize_t j, i
        for j in range(block.n_rows):
            for i in range(j * block.n_columns, (j + 1) * block.n_columns):
                block.w[i] -= block.steps[j] * duals[i]

    cdef double sweep(self, Block block, double* duals) noexcept nogil:
        """Improve the duals and move the weights to match. Return the largest change in a dual."""
        cdef Py_ssize_t j, i
        cdef double change, largest = 0
        for j in range(block.n_rows):
            for i in range(j * block.n_columns, (j + 1) * block.n_columns):
                block.w[i] += block.steps[j] * duals[i]
                block.scratch[i] = block.w[i]
        self.prox(block)
        for j in range(block.n_rows):
            for i in range(j * block.n_columns, (j + 1) * block.n_columns):
                change = (block.scratch[i] - block.w[i]) / block.steps[j] - duals[i]
                duals[i] += change
                largest = max(largest, fabs(change))
                block.zeroed[i] |= block.w[i] == 0
        return largest

    cdef void smooth(self, Block block, double* gradient) noexcept nogil:
        """Add the gradient of the Moreau envelope. Its curvature is at most overlap / step."""
        cdef Py_ssize_t j, i
        cdef Block copy = block
        copy.w = block.scratch
        memcpy(copy.w, block.w, block.n_rows * block.n_columns * sizeof(double))
        self.prox(copy)
        for j in range(block.n_rows):
            for i in range(j * block.n_columns, (j + 1) * block.n_columns):
                gradient[i] += (block.w[i] - copy.w[i]) / block.steps[j]


cdef class PythonTerm(Term):
    """A term written with NumPy. Its errors wait in `error` until the kernel has returned."""

    cdef object unit_value, unit_prox

    def __init__(self, unit_value, unit_prox):
        super().__init__()
        self.unit_value = unit_value
        self.unit_prox = unit_prox

    cdef double value(self, Block block) noexcept nogil:
        with gil:
            try:
                return self.unit_value(_view(block).copy())
            except BaseException as error:
                self.error = error
                return 0

    cdef void prox(self, Block block) noexcept nogil:
        with gil:
            try:
                weights = _view(block)
                result = np.asarray(self.unit_prox(weights.copy(), self.alpha * block.steps[0]))
                if result.shape != weights.shape or not np.isfinite(result).all():
                    raise ValueError(f"unit_prox must return finite weights, {weights.shape}")
                weights[:] = result
            except BaseException as error:
                self.error = error


cdef object _view(Block block):
    cdef Py_ssize_t size = block.n_rows * block.n_columns * sizeof(double)
    memory = PyMemoryView_FromMemory(<char*>block.w, size, PyBUF_WRITE)
    return np.frombuffer(memory).reshape(block.n_rows, block.n_columns)
