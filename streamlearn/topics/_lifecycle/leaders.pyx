"""Each topic's ten most counted words, kept exact after every document.

A topic's founders are the words that have led it without a break since its last event. While three
are left, any two of its lists since that event share three words, however slowly it has drifted.
"""

cimport cython
from libc.math cimport INFINITY

from streamlearn._core.rows cimport Row
from streamlearn.topics._tables.dictionary cimport Dictionary

import numpy as np


cdef extern from "streamlearn/topics/_lifecycle/leaders.h" nogil:
    Py_ssize_t sl_next_contender(
        Py_ssize_t first, Py_ssize_t n, const int* slots, const double* A, Py_ssize_t stride,
        const double* bars,
    ) noexcept


@cython.final
cdef class Leaders:
    def __init__(self, Dictionary dictionary):
        self.dictionary = dictionary
        self.words = np.full((dictionary.n_topics, N_LEADERS), -1, np.int32)
        self.is_founder = np.zeros((dictionary.n_topics, N_LEADERS), np.uint8)
        self.is_shaken = np.zeros(dictionary.n_topics, np.uint8)
        self.bars = np.full(dictionary.stride, INFINITY)
        self.lower_bars()

    cdef dict dump(self):
        return {"words": np.array(self.words), "is_founder": np.array(self.is_founder)}

    cdef int load(self, fields, Py_ssize_t n_words) except -1:
        shape = self.dictionary.n_topics, N_LEADERS
        self.words = fields.array("words", shape, np.int32, low=-1, high=n_words - 1)
        self.is_founder = fields.array("is_founder", shape, np.uint8, high=1)
        self.lower_bars()
        return 0

    cdef void lower_bars(self) noexcept nogil:
        """To be called whenever counts have fallen."""
        self.bars[:self.dictionary.n_topics] = 0

    cdef void offer(self, Py_ssize_t word, Py_ssize_t topic) noexcept nogil:
        """Put the word in the topic's list, if it now belongs there."""
        cdef Py_ssize_t i, last = 0
        cdef double count, least = INFINITY
        cdef int* words = &self.words[topic, 0]
        for i in range(N_LEADERS):
            if words[i] == word:
                return
        for i in range(N_LEADERS):
            count = self.dictionary.counts[words[i], topic] if words[i] >= 0 else 0
            if count < least or count == least and words[i] > words[last]:
                last, least = i, count
        self.bars[topic] = least
        if self.dictionary.counts[word, topic] > least:
            self.is_shaken[topic] |= self.is_founder[topic, last]
            # The first ten words of a topic are all founders, whenever they come.
            self.is_founder[topic, last] = words[last] < 0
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
        """Replace the words whose counts have been erased, with words that are not founders."""
        cdef Py_ssize_t i, topic
        cdef unsigned int holes
        for topic in range(self.dictionary.n_topics):
            holes = 0
            for i in range(N_LEADERS):
                if self.words[topic, i] < 0 or self.dictionary.counts[self.words[topic, i], topic]:
                    continue
                self.is_shaken[topic] |= self.is_founder[topic, i]
                self.words[topic, i], self.bars[topic] = -1, 0
                holes |= 1u << i
            if holes:
                self.scan(topic, n_words)
                for i in range(N_LEADERS):
                    self.is_founder[topic, i] &= not holes >> i & 1

    cdef void clear(self, Py_ssize_t topic) noexcept nogil:
        self.words[topic, :] = -1
        self.bars[topic] = 0
        self.found(topic)

    cdef void found(self, Py_ssize_t topic) noexcept nogil:
        """Make founders of all the present words."""
        cdef Py_ssize_t i
        for i in range(N_LEADERS):
            self.is_founder[topic, i] = self.words[topic, i] >= 0
        self.is_shaken[topic] = False

    cdef bint is_taken_over(self, Py_ssize_t topic) noexcept nogil:
        cdef Py_ssize_t i, n_founders = 0
        if not self.is_shaken[topic]:
            return False
        self.is_shaken[topic] = False
        for i in range(N_LEADERS):
            n_founders += self.is_founder[topic, i]
        return n_founders < N_SHARED

    cdef Py_ssize_t n_shared(self, Py_ssize_t topic, Py_ssize_t other) noexcept nogil:
        cdef Py_ssize_t i, j, shared = 0
        for i in range(N_LEADERS):
            for j in range(N_LEADERS):
                shared += self.words[topic, i] == self.words[other, j] >= 0
        return shared

    cdef void rank(self, Py_ssize_t topic, int* out) noexcept nogil:
        """Write the topic's words, best first, and then -1 for each empty place."""
        cdef Py_ssize_t i, at, n = 0
        cdef int word
        cdef const double* counts = &self.dictionary.counts[0, topic]
        cdef Py_ssize_t stride = self.dictionary.stride
        for i in range(N_LEADERS):
            out[i] = -1
            if (word := self.words[topic, i]) < 0:
                continue
            at, n = n, n + 1
            while at and counts[out[at - 1] * stride] < counts[word * stride]:
                out[at] = out[at - 1]
                at -= 1
            out[at] = word
