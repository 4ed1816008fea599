"""The document at hand: the weights of its words, and their rows of the dictionary."""

from libc.math cimport log

from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for

# With the dictionary's least probability, this keeps single precision far from underflow.
cdef double LEAST_WEIGHT = 1e-6


cdef class Document:
    """A reusable buffer. Each thread that reads the dictionary has its own."""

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
            self.weights[i] = <float>max(weight, LEAST_WEIGHT)
            length += self.weights[i]
        self.row = row
        self.n = row.nnz
        self.length = length
