"""Seed words, which start a topic and hold it to its subject.

A seed word is counted for its own topics alone (Andrzejewski and Zhu, 2009). That draws the subject
to the topic. To keep other subjects out, most of the topic must come from documents that hold one.
"""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Array

# For each count from a document that holds a seed word, how much may come from the others.
cdef double ALLOWANCE = 0.5


@cython.final
cdef class SeedWords(Part):
    cdef readonly Dictionary dictionary
    cdef dict seed_words
    # A row for each pair of a seed word's slot and its topic, sorted.
    cdef Py_ssize_t[:, ::1] pairs
    # For each topic: its number of seed words, the counts that it may yet take from documents
    # that hold none of them, and whether the document at hand holds one.
    cdef public Py_ssize_t[::1] n_seeds
    cdef public double[::1] allowances
    cdef public unsigned char[::1] is_mentioned

    FIELDS = (
        Array("allowances", ("dictionary.n_topics",), low=-1e30, high=1e30),
        Array("n_seeds", ("dictionary.n_topics",), np.intp, stored=False),
        Array("is_mentioned", ("dictionary.n_topics",), np.uint8, stored=False),
    )

    def __init__(self, Dictionary dictionary, dict seed_words):
        self.dictionary = dictionary
        self.seed_words = seed_words
        self.allocate()
        for topic, words in seed_words.items():
            self.n_seeds[<Py_ssize_t>topic] = len(words)

    cdef int locate(self, NameIndex features) except -1:
        """Look the words up, and say whether all are there."""
        pairs = [(features.find(word), k) for k, words in self.seed_words.items() for word in words]
        self.pairs = np.array(sorted(pairs), np.intp).reshape(-1, 2)
        return not pairs or self.pairs[0, 0] >= 0

    cdef void top_up(self, TopWords top_words) noexcept nogil:
        """Keep a topic's seed words worth a first document, however long its subject stays away."""
        cdef Py_ssize_t i, word, topic
        cdef double missing
        for i in range(self.pairs.shape[0]):
            word, topic = self.pairs[i, 0], self.pairs[i, 1]
            missing = SEED_MASS * self.dictionary.weight / self.n_seeds[topic]
            missing -= self.dictionary.counts[word, topic]
            if missing > 0:
                self.dictionary.deposit(word, topic, missing)
                top_words.offer(word, topic)

    cdef bint leads(self, TopWords top_words, Py_ssize_t topic) noexcept nogil:
        """Whether one of a topic's seed words is in its top ten."""
        cdef Py_ssize_t i, j
        for i in range(self.pairs.shape[0]):
            for j in range(N_TOP if self.pairs[i, 1] == topic else 0):
                if top_words.words[topic, j] == self.pairs[i, 0]:
                    return True
        return False

    cdef bint meet(self, Document document) noexcept nogil:
        """Note the topics whose seed words the document holds, and say whether there are any."""
        cdef Py_ssize_t i, at = 0
        cdef bint found = False
        for i in range(self.pairs.shape[0]):
            self.is_mentioned[self.pairs[i, 1]] = False
        for i in range(self.pairs.shape[0]):
            if _holds(document, self.pairs[i, 0], &at):
                self.is_mentioned[self.pairs[i, 1]] = found = True
        return found

    cdef bint restrict(self, Document document) noexcept nogil:
        """Take the document met from the topics that may not have it. Says whether any may."""
        cdef Py_ssize_t i, k, end, at = 0
        cdef bint is_wanted = False
        cdef float* word
        for k in range(min(document.n_topics, self.dictionary.n_topics)):
            if not self.n_seeds[k] or self.is_mentioned[k] or self.allowances[k] > 0:
                is_wanted |= self.dictionary.in_use[k]
                continue
            for i in range(document.n):
                document.probabilities[i * document.width + k] = LEAST_PROBABILITY
        i = 0
        while i < self.pairs.shape[0]:
            end = i + 1
            while end < self.pairs.shape[0] and self.pairs[end, 0] == self.pairs[i, 0]:
                end += 1
            if _holds(document, self.pairs[i, 0], &at):
                word = &document.probabilities[at * document.width]
                for k in range(document.n_topics):
                    if i < end and self.pairs[i, 1] == k:
                        i += 1
                    elif word[k]:
                        word[k] = LEAST_PROBABILITY
            i = end
        return is_wanted

    cdef void charge(self) noexcept nogil:
        """Settle the allowances for the document that has just been counted."""
        cdef Py_ssize_t k
        cdef double rate
        for k in range(self.dictionary.n_topics):
            if self.n_seeds[k]:
                rate = ALLOWANCE if self.is_mentioned[k] else -1
                self.allowances[k] += rate * self.dictionary.added[k]


cdef inline bint _holds(Document document, Py_ssize_t word, Py_ssize_t* at) noexcept nogil:
    """Move `at` on to the word's place in the document, and say whether it is there."""
    while at[0] < document.n and document.row.slots[at[0]] < word:
        at[0] += 1
    return at[0] < document.n and document.row.slots[at[0]] == word
