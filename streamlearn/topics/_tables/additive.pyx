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
from streamlearn.topics._tables.dictionary cimport LARGEST_COUNT, Dictionary, smoothing
from streamlearn.topics._documents.document cimport Document

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields


cdef extern from "streamlearn/topics/_tables/tables.h" nogil:
    void sl_deviate(
        Py_ssize_t n, const double* expected, const double* counts, double penalty,
        double* factors,
    ) noexcept

cdef double LEAST_NORMALISER = 1e-30


@cython.final
cdef class AdditiveDictionary(Dictionary):
    cdef double penalty
    cdef Py_ssize_t n_facets
    cdef long long next_sweep
    cdef double[::1] ones
    # A row a word, and a column a facet.
    cdef double[:, ::1] facet_counts
    cdef double[:, ::1] facet_factors
    # A row a facet, and a column a topic. `rates` is `pair_totals / normalisers`.
    cdef double[:, ::1] pair_totals
    cdef double[:, ::1] normalisers
    cdef double[:, ::1] rates
    cdef double[:, ::1] sums
    cdef double[::1] scratch

    def __init__(
        self, Py_ssize_t n_topics, double horizon, bint by_rarity, uint64_t random, double penalty
    ):
        super().__init__(n_topics, horizon, by_rarity, random)
        self.penalty = penalty
        self.n_facets = 1
        self.ones = np.ones(self.stride)
        self.facet_counts, self.facet_factors = np.zeros((1, 1)), np.ones((1, 1))
        self.pair_totals, self.normalisers = np.zeros((1, self.stride)), np.ones((1, self.stride))
        self.resize(1, 1)

    cdef int resize(self, Py_ssize_t n_words, Py_ssize_t n_facets) except -1:
        counts = grown(self.facet_counts, n_words, n_facets)
        factors = grown(self.facet_factors, n_words, n_facets, fill=1)
        pairs = grown(self.pair_totals, n_facets, self.stride)
        normalisers = grown(self.normalisers, n_facets, self.stride, fill=1)
        rates, sums = pairs / normalisers, np.zeros((n_facets, self.stride))
        scratch = np.zeros(self.stride + 2 * n_facets)
        self.facet_counts, self.facet_factors, self.pair_totals = counts, factors, pairs
        self.normalisers, self.rates, self.sums, self.scratch = normalisers, rates, sums, scratch
        return 0

    cdef int reserve(self, Py_ssize_t n_words) except -1:
        self.resize(n_words, self.rates.shape[0])
        return Dictionary.reserve(self, n_words)

    cdef int reserve_facets(self, Py_ssize_t n_facets) except -1:
        if n_facets >= self.rates.shape[0]:
            self.resize(self.counts.shape[0], n_facets + n_facets // 2 + 1)
        return 0

    cdef void forget(self, const Py_ssize_t[::1] words) noexcept nogil:
        cdef Py_ssize_t i, word
        Dictionary.forget(self, words)
        for i in range(words.shape[0]):
            self.facet_counts[words[i], :] = 0
            self.facet_factors[words[i], :] = 1
        # Summed a row at a time, so that rounding does not depend on the spare capacity.
        self.scratch[:] = 0
        for word in range(self.facet_counts.shape[0]):
            axpy(self.n_facets, 1, &self.facet_counts[word, 0], &self.scratch[0])
        _balance(self.pair_totals, self.n_facets, &self.scratch[0], &self.totals[0])
        for i in range(self.n_facets):
            self.update_rates(i)

    cdef dict dump(self, Py_ssize_t n_words):
        return Dictionary.dump(self, n_words) | {
            "facet_counts": np.array(self.facet_counts[:n_words, :self.n_facets]),
            "facet_factors": np.array(self.facet_factors[:n_words, :self.n_facets]),
            "pair_totals": np.array(self.pair_totals[:self.n_facets, :self.n_columns]),
            "normalisers": np.array(self.normalisers[:self.n_facets, :self.n_columns]),
            "next_sweep": self.next_sweep,
        }

    cdef int load(self, fields, Py_ssize_t n_words, Py_ssize_t n_facets) except -1:
        Dictionary.load(self, fields, n_words, n_facets)
        self.n_facets = n_facets + 1
        by_word = n_words, self.n_facets
        self.facet_counts = fields.array("facet_counts", by_word, low=0, high=LARGEST_COUNT)
        self.facet_factors = fields.array("facet_factors", by_word, low=1e-30, high=1e30)
        self.pair_totals = self.columns(fields, "pair_totals", (self.n_facets,), 0, 0)
        self.normalisers = self.columns(fields, "normalisers", (self.n_facets,), 1e-100, 1)
        self.next_sweep = fields.integer("next_sweep")
        return self.resize(self.counts.shape[0], self.n_facets)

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

    cdef void gather(self, Document document, Py_ssize_t facet, bint with_trials) noexcept nogil:
        cdef Py_ssize_t i, k, word, n_topics, n_words = document.row.n_features
        cdef double common, total = self.total()
        cdef double* factors = &document.scratch[0]
        cdef double* scales = factors + self.stride
        cdef double* offsets = scales + self.stride
        cdef float* out = &document.probabilities[0]
        self.lay_out(document, with_trials)
        n_topics = document.n_topics
        for k in range(n_topics):
            scales[k] = offsets[k] = 0
            if self.in_use[k]:
                scales[k] = smoothing(self.totals[k], self.weight, n_words, &offsets[k])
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
        cdef double* factors = &self.scratch[0]
        cdef double* expected = factors + stride
        cdef double* shares = expected + n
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

    def settle(self, dict exported, Py_ssize_t max_sweeps):
        """Load an export and sweep it to rest. Returns the new export, b, and the topics' x."""
        cdef Py_ssize_t word, n_words = len(exported["counts"])
        cdef double moved
        cdef double[:, ::1] factors = np.ones((n_words, self.stride))
        cdef double[::1] background = np.zeros(n_words)
        self.load(Fields(exported), n_words, len(exported["pair_totals"]) - 1)
        for _ in range(max_sweeps):
            PyErr_CheckSignals()
            with nogil:
                moved = self.sweep(n_words)
            if moved < 1e-9:
                break
        for word in range(n_words):
            background[word] = self.topic_factors(word, self.total(), &factors[word, 0])
        return self.dump(n_words), np.asarray(background), np.array(factors[:, :self.n_topics])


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
