"""The online dictionary that all the topic models share.

It is online EM. `counts[i, k]` is how much of word i has been given to topic k. Each document
enters with a greater weight than the last, which ages the others without touching them.
"""

from libc.math cimport log
from libc.stdint cimport uint64_t

from streamlearn._core.random cimport uniform
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport scale
from streamlearn.topics._documents.document cimport Document, padded

import numpy as np

from streamlearn._core.arrays import grown


cdef extern from "streamlearn/topics/_tables/tables.h" nogil:
    void sl_gather(
        Py_ssize_t n, const int* slots, const double* A, Py_ssize_t stride, const double* scale,
        const double* offset, float* B, Py_ssize_t width,
    ) noexcept
    void sl_scatter(
        Py_ssize_t n, const int* slots, double* A, Py_ssize_t stride, double weight,
        const float* split, Py_ssize_t width, double* added,
    ) noexcept

# A topic starts as one document, counted as this many words.
cdef double SEED_MASS = 120
# Keeps some weight on a word that every document holds.
cdef double LEAST_RARITY = 0.1
# In documents for each topic.
cdef long long FIRST_REVIVAL = 20
cdef long long YOUTH = 150
# Past this weight, all counts are scaled back to a weight of 1.
cdef double LARGEST_WEIGHT = 1e6
# No stream reaches this, and nothing below it overflows a kernel.
cdef double LARGEST_COUNT = 1e30


cdef inline double _growth(double n_documents, double horizon) noexcept nogil:
    """Weights grow in step with time, so that early mistakes fade even with no horizon."""
    return 1 + max(1 / (n_documents + 100), 1 / horizon)


def decay(long long start, long long stop, double horizon):
    """What a count is worth after document `stop`, if it was worth 1 after document `start`."""
    cdef double worth = 1
    while start < stop and worth > 1e-30:
        worth /= _growth(start, horizon)
        start += 1
    return worth


cdef class Dictionary:
    """Topics as smoothed counts. Facets, numbered from 1, matter only to a subclass."""

    def __init__(self, Py_ssize_t n_topics, double horizon, bint by_rarity, uint64_t random):
        self.n_topics = n_topics
        self.stride = padded(n_topics, 8)
        self.horizon = horizon
        self.by_rarity = by_rarity
        self.random = random
        self.presences = np.zeros(1)
        self.counts = np.zeros((1, self.stride))
        self.totals = np.zeros(self.stride)
        self.added = np.zeros(self.stride)
        self.weight = 1

    cdef int reserve(self, Py_ssize_t n_words) except -1:
        self.presences = grown(self.presences, n_words)
        self.counts = grown(self.counts, n_words, self.stride)
        return 0

    cdef int reserve_facets(self, Py_ssize_t n_facets) except -1:
        return 0

    cdef int forget(self, slots) except -1:
        counts = np.asarray(self.counts)
        counts[slots] = 0
        np.asarray(self.presences)[slots] = 0
        self.totals = counts.sum(axis=0)
        return 0

    cdef dict dump(self, Py_ssize_t n_words):
        return {
            "counts": np.array(self.counts[:n_words, :self.n_topics]),
            "totals": np.array(self.totals[:self.n_topics]),
            "presences": np.array(self.presences[:n_words]),
            "presence": self.presence,
            "weight": self.weight,
            "n_documents": self.n_documents,
            "n_seeded": self.n_seeded,
            "next_review": self.next_review,
            "random": self.random,
        }

    cdef int load(self, fields, Py_ssize_t n_words, Py_ssize_t n_facets) except -1:
        counts = fields.array("counts", (n_words, self.n_topics), low=0, high=LARGEST_COUNT)
        totals = fields.array("totals", (self.n_topics,), low=0, high=LARGEST_COUNT)
        agree = np.allclose(counts.sum(axis=0), totals, rtol=1e-3)
        fields.require(agree, "totals", "are not those of the counts")
        self.counts = grown(counts, max(n_words, 1), self.stride)
        self.totals = grown(totals, self.stride)
        self.presence = fields.real("presence", 0, LARGEST_COUNT)
        presences = fields.array("presences", (n_words,), low=0, high=self.presence)
        self.presences = grown(presences, max(n_words, 1))
        self.weight = fields.real("weight", 1, LARGEST_COUNT)
        self.n_documents = fields.integer("n_documents")
        self.n_seeded = fields.integer("n_seeded", min(n_words, 1), self.n_topics if n_words else 0)
        self.next_review = fields.integer("next_review")
        self.random = fields.integer("random", 0, 2**64 - 1)
        return 0

    cdef bint is_young(self) noexcept nogil:
        """Whether topics may still be shaken up. Afterwards they keep their meanings."""
        return self.n_documents < YOUTH * self.n_topics

    cdef double total(self) noexcept nogil:
        """The sum of all counts."""
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.n_topics):
            total += self.totals[k]
        return total

    cdef void meet(self, Py_ssize_t facet) noexcept nogil:
        """Note the facet of the next document, which may be empty."""

    cdef void advance(self, Row row) noexcept nogil:
        """Age what has been learned by one document, and note which words it holds."""
        cdef Py_ssize_t i
        self.weight *= _growth(self.n_documents, self.horizon)
        self.n_documents += 1
        if self.weight > LARGEST_WEIGHT:
            self.rescale(row.width, 1 / self.weight)
            self.weight = 1
        self.presence += self.weight
        for i in range(row.nnz):
            self.presences[row.slots[i]] += self.weight

    cdef void weigh(self, Document document, Row row) noexcept nogil:
        """Take up a row. `by_rarity` shifts its weight towards words that few documents hold."""
        cdef Py_ssize_t i
        cdef double holders, total = 0
        document.weigh(row)
        if not self.by_rarity:
            return
        for i in range(row.nnz):
            holders = self.presences[row.slots[i]] + self.weight
            document.weights[i] *= log((self.presence + self.weight) / holders) + LEAST_RARITY
            total += document.weights[i]
        for i in range(row.nnz):
            document.weights[i] *= document.length / total

    cdef void rescale(self, Py_ssize_t n_words, double factor) noexcept nogil:
        scale(n_words * self.stride, factor, &self.counts[0, 0])
        scale(self.stride, factor, &self.totals[0])
        scale(n_words, factor, &self.presences[0])
        self.presence *= factor

    cdef Py_ssize_t plant(self, Document document, Py_ssize_t facet) noexcept nogil:
        """Give the whole document to an unseeded or dead topic, and return that topic; or -1."""
        cdef Py_ssize_t i, k, topic = self.n_seeded
        cdef double amount, mean, mass = SEED_MASS * self.weight
        if topic < self.n_topics:
            self.n_seeded += 1
        elif self.n_documents < FIRST_REVIVAL * self.n_topics or self.n_documents % 100:
            return -1
        else:
            topic, mean = 0, self.total() / self.n_topics
            for k in range(self.n_topics):
                if self.totals[k] < self.totals[topic]:
                    topic = k
            if self.totals[topic] >= 0.1 * mean:
                return -1
            mass = 0.2 * mean
        self.added[:] = 0
        for i in range(document.n):
            # The noise parts topics whose seeds are the same document.
            amount = mass * (0.75 + uniform(&self.random) / 2)
            amount *= document.weights[i] / document.length
            self.counts[document.row.slots[i], topic] += amount
            self.added[topic] += amount
        self.record(document, facet)
        return topic

    cdef void move(self, Py_ssize_t source, Py_ssize_t target, double share) noexcept nogil:
        """Bring the margins up to date, now that a share of one topic has gone to another."""
        self.totals[target] += share * self.totals[source]
        self.totals[source] *= 1 - share

    cdef void gather(self, Document document, Py_ssize_t facet) noexcept nogil:
        """Give the document its words' probabilities. Changes nothing here."""
        cdef Py_ssize_t k
        cdef double* scales = &document.scratch[0]
        cdef double* offsets = scales + self.stride
        for k in range(self.stride):
            scales[k] = offsets[k] = 0
        for k in range(self.n_seeded):
            scales[k] = smoothing(self.totals[k], self.weight, document.row.n_features, &offsets[k])
        document.n_topics = self.n_seeded
        sl_gather(
            document.n, document.row.slots, &self.counts[0, 0], self.stride, scales, offsets,
            &document.probabilities[0], document.width,
        )

    cdef void add(
        self, Document document, Py_ssize_t facet, const float* split, double emphasis
    ) noexcept nogil:
        """Count a document, `emphasis` times over, whose words are split among the topics."""
        sl_scatter(
            document.n, document.row.slots, &self.counts[0, 0], self.stride,
            emphasis * self.weight, split, document.width, &self.added[0],
        )
        self.record(document, facet)

    cdef void record(self, Document document, Py_ssize_t facet) noexcept nogil:
        """Bring the margins up to date, now that each topic's counts have grown by `added`."""
        cdef Py_ssize_t k
        for k in range(self.n_topics):
            self.totals[k] += self.added[k]
