"""Each topic's ten most counted words, kept exact after every document.

A word is original if it has been in the list without a break since the topic's last event. While
three are left, any two lists since that event share three words, however slow the drift.
"""

cimport cython
from libc.math cimport INFINITY

from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.layout import Array


cdef extern from "streamlearn/topics/_lifecycle/top_words.h" nogil:
    Py_ssize_t sl_next_contender(
        Py_ssize_t first, Py_ssize_t n, const int* slots, const double* A, Py_ssize_t stride,
        const double* bars,
    ) noexcept


cdef enum:
    N_TOP = 10
    # Two lists of top words that share fewer words than this are about different subjects.
    N_SHARED = 3


@cython.final
cdef class TopWords(Part):
    cdef readonly Dictionary dictionary
    # A row a topic, in no order, with -1 for an empty place.
    cdef public int[:, ::1] words
    cdef public unsigned char[:, ::1] is_original
    # No word enters a topic's list with this count or less. A bar may lag behind the list.
    cdef double[::1] bars
    # Whether a topic has lost an original since `is_taken_over` last looked.
    cdef public unsigned char[::1] lost_original

    FIELDS = (
        Array("words", ("dictionary.n_topics", N_TOP), np.int32, low=-1, fill=-1),
        Array("is_original", ("dictionary.n_topics", N_TOP), np.uint8, high=1),
        Array("lost_original", ("dictionary.n_topics",), np.uint8, stored=False),
    )

    def __init__(self, Dictionary dictionary):
        self.dictionary = dictionary
        self.allocate()
        self.bars = np.full(dictionary.stride, INFINITY)
        self.lower_bars()

    cdef void lower_bars(self) noexcept nogil:
        """To be called whenever counts have fallen."""
        self.bars[:self.dictionary.n_topics] = 0

    cdef void offer(self, Py_ssize_t word, Py_ssize_t topic) noexcept nogil:
        """Put the word in the topic's list, if it now belongs there."""
        cdef Py_ssize_t i, last = 0
        cdef double count, least = INFINITY
        cdef int* words = &self.words[topic, 0]
        for i in range(N_TOP):
            if words[i] == word:
                return
        for i in range(N_TOP):
            count = self.dictionary.counts[words[i], topic] if words[i] >= 0 else 0
            if count < least or count == least and words[i] > words[last]:
                last, least = i, count
        self.bars[topic] = least
        if self.dictionary.counts[word, topic] > least:
            self.lost_original[topic] |= self.is_original[topic, last]
            # The first ten words of a topic are all originals, whenever they come.
            self.is_original[topic, last] = words[last] < 0
            words[last] = word

    cdef void offer_all(self, Py_ssize_t word) noexcept nogil:
        """Catch up with a word, any of whose counts may have grown."""
        cdef Py_ssize_t k
        for k in range(self.dictionary.n_topics):
            if self.dictionary.counts[word, k] > self.bars[k]:
                self.offer(word, k)

    cdef void follow(self, Row row) noexcept nogil:
        """Catch up with a document that has just been counted."""
        cdef Py_ssize_t i = -1, stride = self.dictionary.stride
        cdef const double* counts = &self.dictionary.counts[0, 0]
        cdef const double* bars = &self.bars[0]
        while (i := sl_next_contender(i + 1, row.nnz, row.slots, counts, stride, bars)) < row.nnz:
            self.offer_all(row.slots[i])

    cdef void scan(self, Py_ssize_t topic, Py_ssize_t n_words) noexcept nogil:
        """Catch up with a topic, any of whose counts may have grown."""
        cdef Py_ssize_t word
        for word in range(n_words):
            if self.dictionary.counts[word, topic] > self.bars[topic]:
                self.offer(word, topic)

    cdef void drop_forgotten(self, Py_ssize_t n_words) noexcept nogil:
        """Replace the words whose counts have been erased, with words that are not originals."""
        cdef Py_ssize_t i, topic
        cdef unsigned int holes
        for topic in range(self.dictionary.n_topics):
            holes = 0
            for i in range(N_TOP):
                if self.words[topic, i] < 0 or self.dictionary.counts[self.words[topic, i], topic]:
                    continue
                self.lost_original[topic] |= self.is_original[topic, i]
                self.words[topic, i], self.bars[topic] = -1, 0
                holes |= 1u << i
            if holes:
                self.scan(topic, n_words)
                for i in range(N_TOP):
                    self.is_original[topic, i] &= not holes >> i & 1

    cdef void restart(self, Py_ssize_t topic) noexcept nogil:
        self.words[topic, :] = -1
        self.bars[topic] = 0
        self.mark_original(topic)

    cdef void mark_original(self, Py_ssize_t topic) noexcept nogil:
        """Make originals of all the present words."""
        cdef Py_ssize_t i
        for i in range(N_TOP):
            self.is_original[topic, i] = self.words[topic, i] >= 0
        self.lost_original[topic] = False

    cdef bint is_taken_over(self, Py_ssize_t topic) noexcept nogil:
        cdef Py_ssize_t i, n_originals = 0
        if not self.lost_original[topic]:
            return False
        self.lost_original[topic] = False
        for i in range(N_TOP):
            n_originals += self.is_original[topic, i]
        return n_originals < N_SHARED

    cdef Py_ssize_t n_shared(self, Py_ssize_t topic, Py_ssize_t other) noexcept nogil:
        cdef Py_ssize_t i, j, shared = 0
        for i in range(N_TOP):
            for j in range(N_TOP):
                shared += self.words[topic, i] == self.words[other, j] >= 0
        return shared

    cdef void rank(self, Py_ssize_t topic, int* out) noexcept nogil:
        """Write the topic's words, best first, and then -1 for each empty place."""
        cdef Py_ssize_t i, at, n = 0
        cdef int word
        cdef const double* counts = &self.dictionary.counts[0, topic]
        cdef Py_ssize_t stride = self.dictionary.stride
        for i in range(N_TOP):
            out[i] = -1
            if (word := self.words[topic, i]) < 0:
                continue
            at, n = n, n + 1
            while at and counts[out[at - 1] * stride] < counts[word * stride]:
                out[at] = out[at - 1]
                at -= 1
            out[at] = word
