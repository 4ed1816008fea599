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
        self.facet_counts = grown(self.facet_counts, n_words, n_facets)
        self.facet_factors = grown(self.facet_factors, n_words, n_facets, fill=1)
        self.pair_totals = grown(self.pair_totals, n_facets, self.stride)
        self.normalisers = grown(self.normalisers, n_facets, self.stride, fill=1)
        self.rates = np.divide(self.pair_totals, self.normalisers)
        self.sums = np.zeros((n_facets, self.stride))
        self.scratch = np.zeros(self.stride + 2 * n_facets)
        return 0

    cdef int reserve(self, Py_ssize_t n_words) except -1:
        self.resize(n_words, self.rates.shape[0])
        return Dictionary.reserve(self, n_words)

    cdef int reserve_facets(self, Py_ssize_t n_facets) except -1:
        if n_facets >= self.rates.shape[0]:
            self.resize(self.counts.shape[0], n_facets + n_facets // 2 + 1)
        return 0

    cdef int forget(self, slots) except -1:
        cdef Py_ssize_t word
        Dictionary.forget(self, slots)
        np.asarray(self.facet_counts)[slots] = 0
        np.asarray(self.facet_factors)[slots] = 1
        # Summed a row at a time, so that rounding does not depend on the spare capacity.
        self.scratch[:] = 0
        for word in range(self.facet_counts.shape[0]):
            axpy(self.n_facets, 1, &self.facet_counts[word, 0], &self.scratch[0])
        balance(
            np.asarray(self.pair_totals[:self.n_facets]), np.asarray(self.scratch[:self.n_facets]),
            np.asarray(self.totals),
        )
        self.rates = np.divide(self.pair_totals, self.normalisers)
        return 0

    cdef dict dump(self, Py_ssize_t n_words):
        return Dictionary.dump(self, n_words) | {
            "facet_counts": np.array(self.facet_counts[:n_words, :self.n_facets]),
            "facet_factors": np.array(self.facet_factors[:n_words, :self.n_facets]),
            "pair_totals": np.array(self.pair_totals[:self.n_facets, :self.n_topics]),
            "normalisers": np.array(self.normalisers[:self.n_facets, :self.n_topics]),
            "next_sweep": self.next_sweep,
        }

    cdef int load(self, fields, Py_ssize_t n_words, Py_ssize_t n_facets) except -1:
        Dictionary.load(self, fields, n_words, n_facets)
        self.n_facets = n_facets + 1
        by_word, by_pair = (n_words, self.n_facets), (self.n_facets, self.n_topics)
        self.facet_counts = fields.array("facet_counts", by_word, low=0, high=LARGEST_COUNT)
        self.facet_factors = fields.array("facet_factors", by_word, low=1e-30, high=1e30)
        self.pair_totals = fields.array("pair_totals", by_pair, low=0, high=LARGEST_COUNT)
        self.normalisers = fields.array("normalisers", by_pair, low=1e-100, high=1e30)
        self.next_sweep = fields.integer("next_sweep")
        return self.resize(self.counts.shape[0], self.n_facets)

    cdef void meet(self, Py_ssize_t facet) noexcept nogil:
        cdef Py_ssize_t k
        if facet == self.n_facets:
            self.n_facets += 1
            for k in range(self.n_topics):
                self.normalisers[facet, k] = self.normalisers[0, k]

    cdef void rescale(self, Py_ssize_t n_words, double factor) noexcept nogil:
        cdef Py_ssize_t facet
        Dictionary.rescale(self, n_words, factor)
        scale(n_words * self.facet_counts.shape[1], factor, &self.facet_counts[0, 0])
        scale(self.n_facets * self.stride, factor, &self.pair_totals[0, 0])
        for facet in range(self.n_facets):
            self.update_rates(facet)

    cdef void move(self, Py_ssize_t source, Py_ssize_t target, double share) noexcept nogil:
        cdef Py_ssize_t facet
        Dictionary.move(self, source, target, share)
        for facet in range(self.n_facets):
            self.pair_totals[facet, target] += share * self.pair_totals[facet, source]
            self.pair_totals[facet, source] *= 1 - share
            self.update_rates(facet)
        self.next_sweep = 0

    cdef void update_rates(self, Py_ssize_t facet) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_topics):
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

    cdef void gather(self, Document document, Py_ssize_t facet) noexcept nogil:
        cdef Py_ssize_t i, k, word, n_topics = self.n_seeded
        cdef double common, total = self.total()
        cdef double* factors = &document.scratch[0]
        cdef double* scales = factors + self.stride
        cdef double* offsets = scales + self.stride
        cdef float* out = &document.probabilities[0]
        for k in range(n_topics):
            scales[k] = smoothing(self.totals[k], self.weight, document.row.n_features, &offsets[k])
            scales[k] *= self.totals[k] / self.normalisers[facet, k]
        for i in range(document.n):
            word = document.row.slots[i]
            common = self.topic_factors(word, total, factors) * self.facet_factors[word, facet]
            for k in range(n_topics):
                out[k] = <float>min(common * factors[k] * scales[k] + offsets[k], 1)
            out += document.width
        document.n_topics = n_topics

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
            for k in range(self.n_topics):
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


def balance(table, row_sums, column_sums):
    """Scale a table's rows and columns, in place, towards these sums."""
    for _ in range(20):
        for view, wanted in ((table, row_sums), (table.T, column_sums)):
            present = view.sum(axis=1)
            view *= np.divide(wanted, present, np.zeros_like(present), where=present > 0)[:, None]
