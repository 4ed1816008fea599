"""How a document is split among the topics: the interface, and LDA's fixed point.

A tilt a makes topic k more attractive by the factor exp(a_k). Supervision acts only through it.
"""

from libc.math cimport exp, logf

import numpy as np


cdef extern from "streamlearn/topics/_coders/coding.h" nogil:
    void sl_temper(Py_ssize_t size, float* B) noexcept
    void sl_mixture_step(
        Py_ssize_t n, Py_ssize_t width, const float* B, const float* w, float alpha,
        const float* gain, float* c, float* mix, float* r,
    ) noexcept
    void sl_mixture_split(
        Py_ssize_t n, Py_ssize_t width, const float* B, const float* mix, const float* r,
        float* out,
    ) noexcept

cdef double LARGEST_TILT = 5


cdef class Coder:
    """LDA's coder, and the buffers of any. Each thread has its own."""

    cdef Py_ssize_t n_iterations
    cdef float alpha
    cdef Py_ssize_t capacity

    # The answer: each topic's share of the document.
    cdef double[::1] shares
    cdef float[::1] counts
    cdef float[::1] gains
    cdef float[::1] mix
    cdef float[::1] ratios
    cdef float[::1] table
    # The probabilities of the topics in play, which for LDA are all of them.
    cdef const float* packed
    cdef Py_ssize_t packed_width

    def __init__(self, Py_ssize_t n_iterations, double alpha):
        self.n_iterations = n_iterations
        self.alpha = alpha

    cdef Coder twin(self):
        return Coder(self.n_iterations, self.alpha)

    cdef int reserve(self, Document document) except -1:
        if document.capacity > self.capacity:
            shares, rows = np.zeros(document.widest), np.zeros((3, document.widest), np.float32)
            ratios = np.zeros(3 * document.capacity, np.float32)  # and scratch after them
            table = np.zeros(document.capacity * document.widest, np.float32)
            self.counts, self.gains, self.mix = rows
            self.shares, self.ratios, self.table = shares, ratios, table
            self.capacity = document.capacity
        return 0

    cdef void temper(self, Document document) noexcept nogil:
        """Tempered EM (Hofmann, 1999): a word is not held by the topic that met it first."""
        sl_temper(document.n * document.width, &document.probabilities[0])

    cdef void begin(self, Document document, const double* tilt) noexcept nogil:
        cdef Py_ssize_t k
        self.packed, self.packed_width = &document.probabilities[0], document.width
        for k in range(document.widest):
            self.shares[k] = self.counts[k] = self.gains[k] = 0
        for k in range(document.n_topics):
            self.counts[k] = document.length / document.n_topics
            self.gains[k] = exp(min(max(tilt[k], -LARGEST_TILT), LARGEST_TILT)) if tilt else 1

    cdef void iterate(self, Document document, Py_ssize_t n_steps) noexcept nogil:
        """Take EM steps on `counts`."""
        for _ in range(n_steps):
            sl_mixture_step(
                document.n, self.packed_width, self.packed, &document.weights[0], self.alpha,
                &self.gains[0], &self.counts[0], &self.mix[0], &self.ratios[0],
            )

    cdef void code(self, Document document, const double* tilt) noexcept nogil:
        """Fill `shares`, for a document that is not empty. The tilt may be NULL."""
        cdef Py_ssize_t k
        cdef double total = 0
        self.begin(document, tilt)
        self.iterate(document, self.n_iterations)
        for k in range(document.n_topics):
            total += self.counts[k]
        for k in range(document.n_topics):
            self.shares[k] = self.counts[k] / total

    cdef const float* split(self, Document document) noexcept nogil:
        """How much of each word the last coding gave to each topic."""
        sl_mixture_split(
            document.n, document.width, &document.probabilities[0], &self.mix[0], &self.ratios[0],
            &self.table[0],
        )
        return &self.table[0]

    cdef double likelihood_unit(self) noexcept nogil:
        """What a word's weight over its ratio would be, if its probability were 1."""
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.packed_width):
            total += self.mix[k]
        return total

    cdef double surprise(self, Document document) noexcept nogil:
        """Minus the mean log probability of a word, under the last coding."""
        cdef Py_ssize_t i
        cdef double chance, total = 0, unit = self.likelihood_unit()
        for i in range(document.n):
            chance = document.weights[i] / (self.ratios[i] * unit)
            total -= document.weights[i] * logf(min(chance, 1) if chance > 1e-30 else 1e-30)
        return total / document.length

    cdef dict explain(self, Document document, bint exact):
        """Code the document, and give whatever the coder knows beyond the shares."""
        with nogil:
            self.code(document, NULL)
        return {}
