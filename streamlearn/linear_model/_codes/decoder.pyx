"""Ternary output codes: how one is learned, and how bits are decoded into classes."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, log
from libc.string cimport memcpy, memset

from streamlearn.optim._losses cimport Loss

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn.optim._losses import Softmax


cdef extern from "streamlearn/linear_model/_codes/codes.h" nogil:
    void sl_add_code_row(Py_ssize_t n, double a, const signed char* row, double* out) noexcept
    void sl_add_code_rows(
        Py_ssize_t m, Py_ssize_t n, const signed char* rows, Py_ssize_t stride,
        const double* weights, double* out,
    ) noexcept

cdef double NEGLIGIBLE = 1e-4  # an error in a probability that adds nothing to the gradient
cdef double VARIETY = 0.05  # c, below
cdef Py_ssize_t MOST_SWEEPS = 10


cdef class Decoder(Loss):
    """P(class k) is proportional to its count times exp(code[k] . bits).

    As a loss, it is the negative log of that probability.
    """

    def __init__(self, code, counts):
        self.n_classes = len(code)
        self.code = grown(code, capacity_for(len(code)), code.shape[1])
        self.columns = np.asarray(self.code).T.copy()
        self.counts, self.priors, self.scores, self.errors = np.zeros((4, self.code.shape[0]))
        self.softmax = Softmax()
        for k, count in enumerate(counts):
            self.count(k, count)

    def fits(self, y, Py_ssize_t n):
        return n == self.code.shape[1] and self.softmax.fits(y, self.n_classes)

    def parts(self):
        """The code and the counts."""
        return np.array(self.code[:self.n_classes]), np.array(self.counts[:self.n_classes])

    def with_room(self):
        """This decoder or its equal, to which a class can be appended."""
        return self if self.n_classes < self.code.shape[0] else Decoder(*self.parts())

    def append(self, const signed char[::1] row):
        if self.n_classes == self.code.shape[0]:
            raise ValueError("the decoder is full")
        self.code[self.n_classes, :] = row
        self.columns[:, self.n_classes] = row
        self.count(self.n_classes, 0)
        self.n_classes += 1

    def holds(self, row):
        return bool((np.asarray(self.code)[:self.n_classes] == row).all(axis=1).any())

    cdef void count(self, Py_ssize_t k, double weight) noexcept nogil:
        self.counts[k] += weight
        self.priors[k] = log(1 + self.counts[k])

    cdef void decode(self, const double* bits) noexcept nogil:
        """Leave the classes' scores in `scores`."""
        memcpy(&self.scores[0], &self.priors[0], self.n_classes * sizeof(double))
        sl_add_code_rows(
            self.columns.shape[0], self.n_classes, &self.columns[0, 0], self.columns.shape[1], bits,
            &self.scores[0],
        )

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient, bint valued
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double value
        self.decode(scores)
        value = self.softmax.evaluate(self.n_classes, &self.scores[0], y, &self.errors[0], valued)
        memset(gradient, 0, n * sizeof(double))
        for k in range(self.n_classes):
            if fabs(self.errors[k]) > NEGLIGIBLE:
                sl_add_code_row(n, self.errors[k], &self.code[k, 0], gradient)
        return value


def learn_columns(profiles, code, Py_ssize_t first, Py_ssize_t stop, rng):
    """Fill in these columns of a code in which similar classes agree, and whose columns differ.

    `profiles` is a CSR matrix of unit rows, whose products are the similarities S. For each column
    in turn, the half of the classes with the fewest entries so far get signs b, which are flipped
    while that raises b' (S - mean(S) - c BB') b, with B the earlier columns. S is never formed.
    """
    cdef Py_ssize_t n = profiles.shape[0], column
    used = np.count_nonzero(code, axis=1).astype(np.float64)
    total = profiles.sum(axis=0)
    mean = max(total @ total - profiles.data @ profiles.data, 0) / max(n * (n - 1), 1)
    for column in range(first, stop):
        PyErr_CheckSignals()
        active = np.argsort(used + rng.random(n))[:max((n + 1) // 2, 4)]
        signs = rng.permutation(np.arange(len(active)) % 2 * 2 - 1.0)
        earlier, rows = np.ascontiguousarray(code[active, :column + 1]), profiles[active]
        _ascend(
            signs, rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data,
            rows.T @ signs, earlier, signs @ earlier, used[active], mean,
        )
        code[active, column] = signs
        used[active] += 1


def _ascend(
    double[::1] signs, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] columns,
    const double[::1] values, double[::1] pull, const signed char[:, ::1] earlier,
    double[::1] overlap, const double[::1] used, double mean,
):
    """`pull` and `overlap` are the signs' products with the profiles and the earlier columns."""
    cdef Py_ssize_t k, i, _, n = signs.shape[0], width = earlier.shape[1]
    cdef double balance = np.sum(signs), field, repeat, sign
    cdef bint moved
    with nogil:
        for _ in range(MOST_SWEEPS):
            moved = False
            for k in range(n):
                sign, field, repeat = signs[k], 0, 0
                for i in range(starts[k], starts[k + 1]):
                    field += values[i] * (pull[columns[i]] - sign * values[i])
                for i in range(width):
                    repeat += earlier[k, i] * overlap[i]
                field -= mean * (balance - sign) + VARIETY * (repeat - sign * used[k])
                if sign * field < -1e-12 and sign * balance > 2 - n:  # never the last of a sign
                    signs[k], moved = -sign, True
                    balance -= 2 * sign
                    sl_add_code_row(width, -2 * sign, &earlier[k, 0], &overlap[0])
                    for i in range(starts[k], starts[k + 1]):
                        pull[columns[i]] -= 2 * sign * values[i]
            if not moved:
                break
