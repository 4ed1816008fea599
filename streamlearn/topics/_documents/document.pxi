"""The document at hand: the weights of its words, and their rows of the dictionary."""

from libc.math cimport log

from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for

# With the dictionary's least probability, this keeps single precision far from underflow.
cdef double LEAST_WORD_WEIGHT = 1e-6


cdef enum:
    BLOCK = 16  # as SL_BLOCK in coding.h


cdef inline Py_ssize_t padded(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit * unit


cdef class Document:
    """A reusable buffer. Each thread that reads the dictionary has its own."""

    cdef double saturation
    # The most words, and the widest rows, that the buffers hold.
    cdef Py_ssize_t capacity
    cdef Py_ssize_t widest

    cdef Row row
    cdef Py_ssize_t n
    cdef double length
    cdef float[::1] weights
    # For each word, a row of `width` probabilities. Those past the first `n_topics` are zero.
    cdef Py_ssize_t width
    cdef Py_ssize_t n_topics
    cdef float[::1] probabilities
    cdef double[::1] scratch

    def __init__(self, Py_ssize_t n_topics, double saturation):
        self.width = self.widest = padded(n_topics, BLOCK)
        self.saturation = saturation
        self.scratch = np.zeros(3 * self.widest + 1)
        self.reserve(1)

    cdef int reserve(self, Py_ssize_t n_words) except -1:
        if n_words > self.capacity:
            n_words = capacity_for(n_words)
            probabilities = np.zeros(n_words * self.widest + 1, np.float32)
            weights = np.zeros(n_words, np.float32)
            self.probabilities, self.weights, self.capacity = probabilities, weights, n_words
        return 0

    cdef void weigh(self, Row row) noexcept nogil:
        """Raise values whose mean is under 1 to that mean, and damp those past `saturation`."""
        cdef Py_ssize_t i
        cdef double weight, total = 0, length = 0, knee = self.saturation
        for i in range(row.nnz):
            total += row.values[i]
        for i in range(row.nnz):
            weight = row.values[i]
            if total < row.nnz:
                weight = weight / total * row.nnz
            if weight > knee:
                weight = knee * (1 + log(weight / knee))
            self.weights[i] = <float>max(weight, LEAST_WORD_WEIGHT)
            length += self.weights[i]
        self.row = row
        self.n = row.nnz
        self.length = length
