"""The online dictionary that all the topic models share.

It is online EM. `counts[i, k]` is how much of word i has been given to topic k. Each document
enters with a greater weight than the last, which ages the others without touching them.
After the topics come a few columns for trial topics, which learn but are never shown.
"""

from libc.math cimport log
from libc.stdint cimport uint64_t

from streamlearn._core.part cimport Part
from streamlearn._core.random cimport uniform
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, scale, sl_prefetch

import numpy as np

from streamlearn._core.layout import Array, Integer, Real, Seed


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
# While learning, a smaller topic than this share of the mean is smoothed as if it were that large.
# It would otherwise win every new or rare word, and live on them. From 0.2 to 0.5 does as well.
cdef double SMALL_TOPIC = 0.25
# Keeps some weight on a word that every document holds.
cdef double LEAST_RARITY = 0.1
# The prior of a whole topic, in words. An amount for each word would grow with the vocabulary.
cdef double PRIOR = 400
# Keeps single precision from underflow.
cdef double LEAST_PROBABILITY = 1e-12
# Past this weight, all counts are scaled back to a weight of 1.
cdef double LARGEST_WEIGHT = 1e6
# No stream reaches this, and nothing below it overflows a kernel.
cdef double LARGEST_COUNT = 1e30


cdef enum:
    N_TRIALS = 4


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


cdef class Dictionary(Part):
    """Topics as smoothed counts. Facets, numbered from 1, matter only to a subclass."""

    cdef readonly Py_ssize_t n_topics
    cdef readonly Py_ssize_t n_columns
    cdef Py_ssize_t stride
    cdef double horizon
    cdef bint use_idf
    cdef public uint64_t random

    cdef public double[:, ::1] counts
    cdef public double[::1] totals
    cdef public unsigned char[::1] in_use
    # The weight of all documents, and of those that hold each word.
    cdef public double corpus_weight
    cdef public double[::1] frequencies
    cdef public double weight  # of the latest document
    cdef public long long n_documents
    cdef public double[::1] added  # to each column, by the latest document
    # For each word, a bit for each trial that may hold it, so that ending one reads few rows.
    cdef public unsigned char[::1] trial_marks
    cdef public int[::1] moved  # the words of the last `move`
    cdef Py_ssize_t n_moved

    FIELDS = (
        Array("counts", ("slots", "n_columns"), low=0, high=LARGEST_COUNT),
        Array("totals", ("n_columns",), low=0, high=LARGEST_COUNT),
        Array("in_use", ("n_columns",), np.uint8, high=1),
        Real("corpus_weight", 0, LARGEST_COUNT),
        Array("frequencies", ("slots",), low=0, high="corpus_weight"),
        Real("weight", 1, LARGEST_COUNT),
        Integer("n_documents"),
        Seed("random"),
        Array("added", ("n_columns",), stored=False),
        Array("trial_marks", ("slots",), np.uint8, stored=False),
        Array("moved", ("slots",), np.int32, stored=False),
    )

    def __init__(self, Py_ssize_t n_topics, double horizon, bint use_idf, uint64_t random):
        self.n_topics = n_topics
        self.n_columns = n_topics + N_TRIALS
        self.stride = padded(self.n_columns, 8)
        self.horizon = horizon
        self.use_idf = use_idf
        self.random = random
        self.weight = 1
        self.allocate()
        self.grow("n_columns", self.stride, self.stride)  # the loops take whole vectors

    cpdef int after_load(self, fields) except -1:
        agree = np.allclose(np.sum(self.counts, axis=0), self.totals, rtol=1e-3)
        fields.require(agree, "totals", "are not those of the counts")
        is_held = np.asarray(self.counts)[:, self.n_topics:self.n_columns] > 0
        np.asarray(self.trial_marks)[:len(is_held)] = is_held @ (1 << np.arange(N_TRIALS))
        return 0

    cdef void recount(self) noexcept nogil:
        """Bring the margins up to date, now that some words have been forgotten."""
        cdef Py_ssize_t word
        self.totals[:] = 0
        for word in range(self.counts.shape[0]):
            axpy(self.stride, 1, &self.counts[word, 0], &self.totals[0])

    cdef bint has_topics(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_topics):
            if self.in_use[k]:
                return True
        return False

    cdef double total(self) noexcept nogil:
        """The sum of all counts."""
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.n_columns):
            total += self.totals[k]
        return total

    cdef void meet(self, Py_ssize_t facet) noexcept nogil:
        """Note the facet of the next document, which may be empty."""

    cdef double advance(self, Row row) noexcept nogil:
        """Age what has been learned by one document, and note which words it holds.

        Returns the factor by which all counts were scaled, which is nearly always 1.
        """
        cdef Py_ssize_t i
        cdef double factor = 1
        self.weight *= _growth(self.n_documents, self.horizon)
        self.n_documents += 1
        if self.weight > LARGEST_WEIGHT:
            factor = 1 / self.weight
            self.rescale(row.width, factor)
            self.weight = 1
        self.corpus_weight += self.weight
        for i in range(row.nnz):
            self.frequencies[row.slots[i]] += self.weight
        return factor

    cdef void weigh(self, Document document, Row row) noexcept nogil:
        """Take up a row. `use_idf` shifts its weight towards words that few documents hold."""
        cdef Py_ssize_t i
        cdef double holders, total = 0
        document.weigh(row)
        if not self.use_idf:
            return
        for i in range(row.nnz):
            holders = self.frequencies[row.slots[i]] + self.weight
            document.weights[i] *= log((self.corpus_weight + self.weight) / holders) + LEAST_RARITY
            total += document.weights[i]
        for i in range(row.nnz):
            document.weights[i] *= document.length / total

    cdef void rescale(self, Py_ssize_t n_words, double factor) noexcept nogil:
        scale(n_words * self.stride, factor, &self.counts[0, 0])
        scale(self.stride, factor, &self.totals[0])
        scale(n_words, factor, &self.frequencies[0])
        self.corpus_weight *= factor

    cdef void plant(
        self, Document document, Py_ssize_t facet, Py_ssize_t column, double mass
    ) noexcept nogil:
        """Start an empty column from the whole document, counted as `mass` words."""
        cdef Py_ssize_t i
        cdef double amount
        self.added[:] = 0
        for i in range(document.n):
            # The noise parts topics whose seeds are the same document.
            amount = mass * self.weight * (0.75 + uniform(&self.random) / 2)
            amount *= document.weights[i] / document.length
            self.counts[document.row.slots[i], column] += amount
            self.added[column] += amount
        self.in_use[column] = True
        self.record(document, facet)

    cdef void deposit(self, Py_ssize_t word, Py_ssize_t column, double amount) noexcept nogil:
        """Count a word that came in no document."""
        self.counts[word, column] += amount
        self.totals[column] += amount
        self.in_use[column] = True

    cdef void move(self, Py_ssize_t source, Py_ssize_t target, Py_ssize_t n_words) noexcept nogil:
        """Empty one column into another."""
        cdef Py_ssize_t i
        cdef double* row
        self._list_words(source, n_words)
        for i in range(self.n_moved):
            row = &self.counts[self.moved[min(i + 16, self.n_moved - 1)], 0]
            sl_prefetch(row + source)
            sl_prefetch(row + target)
            row = &self.counts[self.moved[i], 0]
            row[source], row[target] = 0, row[target] + row[source]
        self.totals[source], self.totals[target] = 0, self.totals[target] + self.totals[source]
        self.in_use[source], self.in_use[target] = False, True

    cdef void _list_words(self, Py_ssize_t column, Py_ssize_t n_words) noexcept nogil:
        """Put in `moved` the words that a column may hold, and clear their marks."""
        cdef unsigned char* marks = &self.trial_marks[0]
        cdef int* listed = &self.moved[0]
        cdef Py_ssize_t word, n = 0
        cdef unsigned char mark = 1 << (column - self.n_topics) if column >= self.n_topics else 0
        for word in range(n_words):
            listed[n] = word
            n += (marks[word] & mark) != 0 if mark else self.counts[word, column] != 0
        for word in range(n):
            marks[listed[word]] &= ~mark
        self.n_moved = n

    cdef void lay_out(
        self, Document document, bint is_learning, double* scales, double* offsets
    ) noexcept nogil:
        """Make the document's rows as narrow as the columns in use allow, with trials if learning.

        A count times its column's scale, plus its offset, is a probability.
        """
        cdef Py_ssize_t k
        cdef double prior = PRIOR * self.weight, each = prior / document.row.n_features
        cdef double least = SMALL_TOPIC * self.total() / self.n_topics if is_learning else 0
        document.n_topics = self.n_columns if is_learning else self.n_topics
        while document.n_topics and not self.in_use[document.n_topics - 1]:
            document.n_topics -= 1
        document.width = padded(max(document.n_topics, self.n_topics), BLOCK)
        for k in range(self.stride):
            scales[k] = offsets[k] = 0
            if k < document.n_topics and self.in_use[k]:
                scales[k] = 1 / (self.totals[k] + prior)
                offsets[k] = max(each / (max(self.totals[k], least) + prior), LEAST_PROBABILITY)

    cdef void gather(self, Document document, Py_ssize_t facet, bint is_learning) noexcept nogil:
        """Give the document its words' probabilities. Changes nothing here."""
        cdef double* scales = &document.scratch[0]
        cdef double* offsets = scales + self.stride
        self.lay_out(document, is_learning, scales, offsets)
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
        cdef Py_ssize_t i, k
        cdef unsigned char marks = 0
        for k in range(self.n_columns):
            self.totals[k] += self.added[k]
        for k in range(N_TRIALS):
            marks |= (self.added[self.n_topics + k] != 0) << k
        for i in range(document.n if marks else 0):
            self.trial_marks[document.row.slots[i]] |= marks
