"""Ternary output codes: how one is learned, and how rows go through its bits to the classes."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, log
from libc.string cimport memcpy, memset

from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy
from streamlearn._core.softmax cimport softmax
from streamlearn.linear_model._solvers.solver cimport GradientSteps, RowStore, Solver
from streamlearn.optim._losses cimport Loss

import numpy as np

from streamlearn._core.layout import Array, Axis, Integer


cdef extern from "streamlearn/linear_model/_codes/codes.h" nogil:
    void sl_add_code_row(Py_ssize_t n, double a, const signed char* row, double* out) noexcept
    void sl_add_code_rows(
        Py_ssize_t m, Py_ssize_t n, const signed char* rows, Py_ssize_t stride,
        const double* weights, double* out,
    ) noexcept

cpdef enum:
    MOST_ENTRIES = 900_000  # of the first rows

cdef double NEGLIGIBLE = 1e-4  # an error in a probability that adds nothing to the gradient
cdef double VARIETY = 0.05  # c, below
cdef Py_ssize_t MOST_SWEEPS = 10
# In log odds, by which the true class must lead in a row of wholly new features. It fades as they
# are learned, as in confidence-weighted learning, and gains up to two points of accuracy on text.
cdef double MARGIN = 15


@cython.final
cdef class Decoder(Loss):
    """P(class k) is proportional to its count times exp(code[k] . bits).

    As a loss, it is the negative log of that probability.
    """

    cdef public Py_ssize_t n_classes, n_bits
    cdef public signed char[:, ::1] code, columns  # by class and bit, and by bit and class
    cdef public double[::1] counts, priors, scores, errors
    cdef const double* offsets  # to the classes' scores, or NULL
    cdef double margin  # that is taken off the true class's score

    FIELDS = (
        Integer("n_classes"),
        Integer("n_bits", high=10_000),
        Axis("classes", "n_classes"),
        Axis("bits", "n_bits"),
        Array("counts", ("classes",), low=0),
        Array("code", ("classes", "bits"), np.int8, low=-1, high=1),
        Array("columns", ("bits", "classes"), np.int8, stored=False),
        *[Array(name, ("classes",), stored=False) for name in ("priors", "scores", "errors")],
    )

    def __init__(self, code, counts):
        self.n_classes, self.n_bits = code.shape
        self.allocate()
        np.asarray(self.code)[:self.n_classes, :self.n_bits] = code
        np.asarray(self.counts)[:self.n_classes] = counts
        self.after_load(None)

    cpdef int after_load(self, fields) except -1:
        np.asarray(self.columns)[:self.n_bits, :self.n_classes] = self.parts()[0].T
        for k in range(self.n_classes):
            self.count(k, 0)
        return 0

    def fits(self, y, Py_ssize_t n):
        return n == self.n_bits and y.shape[1] == 1 and np.isin(y, range(self.n_classes)).all()

    def parts(self):
        """The code and the counts."""
        code = np.asarray(self.code)[:self.n_classes, :self.n_bits]
        return code.copy(), np.asarray(self.counts)[:self.n_classes].copy()

    def set_codeword(self, Py_ssize_t k, const signed char[::1] word):
        self.code[k, :self.n_bits] = word
        self.columns[:self.n_bits, k] = word

    def has_codeword(self, Py_ssize_t k):
        return _has_codeword(self, k)

    cdef void count(self, Py_ssize_t k, double weight) noexcept nogil:
        self.counts[k] += weight
        self.priors[k] = log(1 + self.counts[k])

    cdef void add_scores(self, const double* bits, double* scores) noexcept nogil:
        sl_add_code_rows(
            self.n_bits, self.n_classes, &self.columns[0, 0], self.columns.shape[1], bits, scores
        )

    cdef void decode(self, const double* bits, double* scores) noexcept nogil:
        memcpy(scores, &self.priors[0], self.n_classes * sizeof(double))
        self.add_scores(bits, scores)

    cdef double evaluate(
        self, Py_ssize_t n, const double* scores, const double* y, double* gradient,
        const double* shares,
    ) noexcept nogil:
        """It leaves the classes' `scores`, without their offsets."""
        cdef Py_ssize_t k, truth = <Py_ssize_t>y[0]
        cdef double* errors = &self.errors[0]
        self.decode(scores, &self.scores[0])
        memcpy(errors, &self.scores[0], self.n_classes * sizeof(double))
        if self.offsets:
            axpy(self.n_classes, 1, self.offsets, errors)
        errors[truth] -= self.margin
        cdef double value = -errors[truth]
        value += softmax(self.n_classes, errors, errors)
        errors[truth] -= 1
        memset(gradient, 0, n * sizeof(double))
        for k in range(self.n_classes):
            if fabs(errors[k]) > NEGLIGIBLE:
                sl_add_code_row(n, errors[k], &self.code[k, 0], gradient)
        return value


cdef inline bint _has_codeword(Decoder decoder, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t bit
    for bit in range(decoder.n_bits):
        if decoder.code[k, bit]:
            return True
    return False


cdef class CodeSteps(Solver):
    """The columns are classes. `bits` has a column for each bit, and a `Decoder` as its loss.

    While `first_rows` is not None, rows are kept there, and `refresh` is due from `next_work` on.
    """

    cdef public GradientSteps bits
    cdef public RowStore first_rows
    cdef public Py_ssize_t next_work

    cdef bint is_ready(self, Row row, const double* y) noexcept nogil:
        return _has_codeword(<Decoder>self.bits.loss, <Py_ssize_t>y[0]) and (
            self.first_rows is None or self.first_rows.has_room(row)
        )

    cdef bint is_due(self) noexcept nogil:
        return self.bits.is_due() or self.first_rows is not None and (
            self.first_rows.count >= self.next_work or self.first_rows.n_entries > MOST_ENTRIES
        )

    cdef void score(self, Row row, double* scores) noexcept nogil:
        self.bits.score(row, &self.bits.curvatures[0])
        (<Decoder>self.bits.loss).decode(&self.bits.curvatures[0], scores)

    cdef void add_term(self, Py_ssize_t slot, double value, double* scores) noexcept nogil:
        cdef double* bits = &self.bits.curvatures[0]
        memset(bits, 0, self.bits.n_columns * sizeof(double))
        self.bits.add_term(slot, value, bits)
        (<Decoder>self.bits.loss).add_scores(bits, scores)

    cdef void learn(
        self, Row row, const double* y, const double* offsets, double weight, double* foreseen
    ) noexcept nogil:
        self.count_row(weight)
        self.bits.is_rehearsing = self.is_rehearsing
        _learn_bits(self.bits, row, y[0], offsets, weight)
        memcpy(foreseen, &(<Decoder>self.bits.loss).scores[0], self.n_columns * sizeof(double))
        if self.first_rows is not None:
            self.first_rows.add(row, y[0], weight)

    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil:
        self.bits.forget_past(slot)
        if self.first_rows is not None:
            self.first_rows.forget_past(slot)

    def replay(self, GradientSteps bits, Py_ssize_t stop):
        """Have other bit models learn the first rows, until `stop`, a `refresh` or a new class."""
        cdef Decoder decoder = bits.loss
        cdef RowStore rows = self.first_rows
        cdef Py_ssize_t i
        bits.is_rehearsing = True
        with nogil:
            for i in range(bits.n_rows, stop):
                if bits.is_due() or not _has_codeword(decoder, <Py_ssize_t>rows.classes[i]):
                    break
                _learn_bits(
                    bits, rows.row(i, self.features.width), rows.classes[i], NULL, rows.weights[i]
                )

    def scores_of_first_row(self, GradientSteps bits, Py_ssize_t i):
        """By other bit models."""
        cdef Decoder decoder = bits.loss
        bits.score(self.first_rows.row(i, self.features.width), &bits.curvatures[0])
        decoder.decode(&bits.curvatures[0], &decoder.scores[0])
        return np.array(decoder.scores[:decoder.n_classes])


cdef void _learn_bits(
    GradientSteps bits, Row row, double k, const double* offsets, double weight
) noexcept nogil:
    (<Decoder>bits.loss).offsets = offsets
    (<Decoder>bits.loss).margin = MARGIN * _novelty(bits, row)
    bits.learn(row, &k, NULL, weight, &bits.curvatures[0])
    (<Decoder>bits.loss).offsets, (<Decoder>bits.loss).margin = NULL, 0
    (<Decoder>bits.loss).count(<Py_ssize_t>k, weight * bits.rows_seen / bits.weight_seen)


cdef double _novelty(GradientSteps bits, Row row) noexcept nogil:
    """The mean share of their first learning rates that a row's features still have."""
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(row.nnz):
        total += 1 / (bits.table.rate * bits.table.curvature(row.slots[i]))
    return total / max(row.nnz, 1)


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
