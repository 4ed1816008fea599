"""SAGE's dictionary: topics and facets as sparse deviations from the background.

Under topic k and facet f, word i has probability b_i x_ik y_if / Z_fk, where b is the corpus's
frequencies. Given the other factors and Z, the lasso-penalised x or y has a closed form. So x is
worked out from the counts whenever it is needed, and a periodic sweep refits y and Z.
Facet 0 is that of documents without one, and its y stays 1.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from streamlearn._core.simd cimport add_rows, axpy, dot, matvec, scale

import numpy as np

from streamlearn._core.layout import Array, Integer


cdef extern from "streamlearn/topics/_tables/tables.h" nogil:
    void sl_deviate(
        Py_ssize_t n, const double* expected, const double* counts, double penalty,
        double* factors,
    ) noexcept

cdef double LEAST_NORMALISER = 1e-30


@cython.final
cdef class AdditiveDictionary(Dictionary):
    cdef double penalty
    cdef public Py_ssize_t n_facets
    cdef public long long next_sweep
    cdef public double[::1] ones
    # A row a word, and a column a facet.
    cdef public double[:, ::1] facet_counts
    cdef public double[:, ::1] facet_factors
    # A row a facet, and a column a topic. `rates` is `pair_totals / normalisers`.
    cdef public double[:, ::1] pair_totals
    cdef public double[:, ::1] normalisers
    cdef public double[:, ::1] rates
    # Scratch for `sweep`.
    cdef public double[:, ::1] sums
    cdef public double[::1] by_topic
    cdef public double[::1] by_facet
    cdef public double[::1] facet_totals

    FIELDS = (
        *Dictionary.FIELDS,
        Integer("n_facets", 1),
        Integer("next_sweep"),
        Array("pair_totals", ("n_facets", "n_columns"), low=0, high=LARGEST_COUNT),
        Array("normalisers", ("n_facets", "n_columns"), low=1e-100, high=LARGEST_COUNT, fill=1),
        Array("facet_counts", ("slots", "n_facets"), low=0, high=LARGEST_COUNT),
        Array("facet_factors", ("slots", "n_facets"), low=1e-30, high=1e30, fill=1),
        Array("ones", ("n_columns",), fill=1, stored=False),
        Array("rates", ("n_facets", "n_columns"), stored=False),
        Array("sums", ("n_facets", "n_columns"), stored=False),
        Array("by_topic", ("n_columns",), stored=False),
        Array("by_facet", ("n_facets",), stored=False),
        Array("facet_totals", ("n_facets",), stored=False),
    )

    def __init__(
        self, Py_ssize_t n_topics, double horizon, bint use_idf, uint64_t random, double penalty
    ):
        self.penalty = penalty
        self.n_facets = 1
        super().__init__(n_topics, horizon, use_idf, random)

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t facet
        for facet in range(self.n_facets):
            self.update_rates(facet)
        return Dictionary.after_load(self, fields)

    cdef void recount(self) noexcept nogil:
        cdef Py_ssize_t word, facet
        Dictionary.recount(self)
        # Summed a row at a time, so that rounding does not depend on the spare capacity.
        self.facet_totals[:] = 0
        for word in range(self.facet_counts.shape[0]):
            axpy(self.n_facets, 1, &self.facet_counts[word, 0], &self.facet_totals[0])
        _balance(self.pair_totals, self.n_facets, &self.facet_totals[0], &self.totals[0])
        for facet in range(self.n_facets):
            self.update_rates(facet)

    cdef void meet(self, Py_ssize_t facet) noexcept nogil:
        cdef Py_ssize_t k
        if facet == self.n_facets:
            self.n_facets += 1
            for k in range(self.n_columns):
                self.normalisers[facet, k] = self.normalisers[0, k]

    cdef void rescale(self, Py_ssize_t n_words, double factor) noexcept nogil:
        cdef Py_ssize_t facet
        Dictionary.rescale(self, n_words, factor)
        scale(n_words * self.facet_counts.shape[1], factor, &self.facet_counts[0, 0])
        scale(self.n_facets * self.stride, factor, &self.pair_totals[0, 0])
        for facet in range(self.n_facets):
            self.update_rates(facet)

    cdef void deposit(self, Py_ssize_t word, Py_ssize_t column, double amount) noexcept nogil:
        Dictionary.deposit(self, word, column, amount)
        self.facet_counts[word, 0] += amount
        self.pair_totals[0, column] += amount
        self.rates[0, column] = self.pair_totals[0, column] / self.normalisers[0, column]

    cdef void move(self, Py_ssize_t source, Py_ssize_t target, Py_ssize_t n_words) noexcept nogil:
        cdef Py_ssize_t facet
        cdef bint is_new = not self.in_use[target]
        Dictionary.move(self, source, target, n_words)
        for facet in range(self.n_facets):
            self.pair_totals[facet, target] += self.pair_totals[facet, source]
            self.pair_totals[facet, source] = 0
            if is_new:
                self.normalisers[facet, target] = self.normalisers[facet, source]
            self.update_rates(facet)

    cdef void update_rates(self, Py_ssize_t facet) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_columns):
            self.rates[facet, k] = self.pair_totals[facet, k] / self.normalisers[facet, k]

    cdef double topic_factors(self, Py_ssize_t word, double total, double* out) noexcept nogil:
        """Write the word's x, and return its b. `total` is the sum of all counts."""
        cdef Py_ssize_t k
        cdef const double* counts = &self.counts[word, 0]
        cdef double background = dot(self.stride, counts, &self.ones[0]) / total if total else 0
        for k in range(self.stride):
            out[k] = 0
        add_rows(
            self.n_facets, self.stride, background, &self.rates[0, 0], self.stride, NULL,
            &self.facet_factors[word, 0], out,
        )
        sl_deviate(self.stride, out, counts, self.penalty * self.weight, out)
        return background

    cdef void gather(self, Document document, Py_ssize_t facet, bint is_learning) noexcept nogil:
        cdef Py_ssize_t i, k, word, n_topics
        cdef double common, total = self.total()
        cdef double* factors = &document.scratch[0]
        cdef double* scales = factors + self.stride
        cdef double* offsets = scales + self.stride
        cdef float* out = &document.probabilities[0]
        self.lay_out(document, is_learning, scales, offsets)
        n_topics = document.n_topics
        for k in range(n_topics):
            scales[k] *= self.totals[k] / self.normalisers[facet, k]
        for i in range(document.n):
            word = document.row.slots[i]
            common = self.topic_factors(word, total, factors) * self.facet_factors[word, facet]
            for k in range(n_topics):
                out[k] = <float>min(common * factors[k] * scales[k] + offsets[k], 1)
            for k in range(n_topics, document.width):
                out[k] = 0
            out += document.width

    cdef void record(self, Document document, Py_ssize_t facet) noexcept nogil:
        cdef Py_ssize_t i
        cdef double unit = dot(self.stride, &self.added[0], &self.ones[0]) / document.length
        Dictionary.record(self, document, facet)
        for i in range(document.n):
            self.facet_counts[document.row.slots[i], facet] += unit * document.weights[i]
        axpy(self.stride, 1, &self.added[0], &self.pair_totals[facet, 0])
        self.update_rates(facet)
        if self.n_documents >= self.next_sweep:
            self.sweep(document.row.width)
            self.next_sweep = self.n_documents + min(
                self.n_documents // 16, 200 + 20 * self.n_facets
            )

    cdef double sweep(self, Py_ssize_t n_words) noexcept nogil:
        """One round of iterative scaling. Returns the largest relative change in Z."""
        cdef Py_ssize_t word, f, k, n = self.n_facets, stride = self.stride
        cdef double background, fresh, moved = 0, total = self.total()
        cdef double* factors = &self.by_topic[0]
        cdef double* expected = &self.by_facet[0]
        cdef double* shares = &self.facet_totals[0]
        cdef double* y
        matvec(n, stride, &self.pair_totals[0, 0], stride, &self.ones[0], shares)
        self.sums[:, :] = 0
        for word in range(n_words):
            # Without enough plain documents to anchor it, any factor could pass between a word's
            # x and its y. Keep y's mean at 1, so that it says how the facets differ.
            if shares[0] < 0.05 * total:
                y = &self.facet_factors[word, 0]
                scale(n - 1, total / max(dot(n, shares, y), 1e-9 * total), y + 1)
            background = self.topic_factors(word, total, factors)
            scale(stride, background, factors)
            if n > 1:
                matvec(n - 1, stride, &self.rates[1, 0], stride, factors, expected)
                sl_deviate(
                    n - 1, expected, &self.facet_counts[word, 1], self.penalty * self.weight,
                    &self.facet_factors[word, 1],
                )
            for f in range(n):
                axpy(stride, self.facet_factors[word, f], factors, &self.sums[f, 0])
        for f in range(n):
            for k in range(self.n_columns):
                fresh = max(self.sums[f, k], LEAST_NORMALISER)
                moved = max(moved, fabs(fresh / self.normalisers[f, k] - 1))
                self.normalisers[f, k] = fresh
            self.update_rates(f)
        return moved

    def settle(self, Py_ssize_t n_words, Py_ssize_t max_sweeps):
        """Sweep to rest, and return b and the topics' x. No other thread may hold the state."""
        cdef Py_ssize_t word
        cdef double moved
        cdef double[:, ::1] factors = np.ones((n_words, self.stride))
        cdef double[::1] background = np.zeros(n_words)
        for _ in range(max_sweeps):
            PyErr_CheckSignals()
            with nogil:
                moved = self.sweep(n_words)
            if moved < 1e-9:
                break
        for word in range(n_words):
            background[word] = self.topic_factors(word, self.total(), &factors[word, 0])
        return np.asarray(background), np.asarray(factors)[:, :self.n_topics]


def balance(double[:, ::1] table, const double[::1] row_sums, const double[::1] column_sums):
    """Scale a table's rows and columns, in place, towards these sums."""
    _balance(table, table.shape[0], &row_sums[0], &column_sums[0])


cdef void _balance(
    double[:, ::1] table, Py_ssize_t n_rows, const double* row_sums, const double* column_sums
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double present
    for _ in range(20):
        for i in range(n_rows):
            present = 0
            for k in range(table.shape[1]):
                present += table[i, k]
            for k in range(table.shape[1] if present else 0):
                table[i, k] = table[i, k] / present * row_sums[i]
        for k in range(table.shape[1]):
            present = 0
            for i in range(n_rows):
                present += table[i, k]
            for i in range(n_rows if present else 0):
                table[i, k] = table[i, k] / present * column_sums[k]
