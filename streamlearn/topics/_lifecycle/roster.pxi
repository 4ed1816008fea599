"""The one way in which a topic's number changes hands, and the events that tell of it."""

cimport cython
from libc.math cimport sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Array, Child

# Words under this share of a topic add next to nothing to its overlaps.
cdef double NEGLIGIBLE = 1e-4


@cython.final
cdef class Roster(Part):
    """A topic is given up by joining it to the one most like it, its heir, so no count is lost."""

    cdef NameIndex features
    cdef readonly Dictionary dictionary
    cdef Head head
    cdef readonly SeedWords seeds
    cdef readonly TopWords top_words
    cdef readonly EventLog event_log
    # Each topic's share of the latest documents.
    cdef public double[::1] usage
    # Scratch: the topics that may be given up or be heirs, and their overlaps with one column.
    cdef public unsigned char[::1] movable
    cdef public double[::1] overlaps

    FIELDS = (
        Child("top_words"),
        Child("event_log"),
        Child("seeds"),
        Array("usage", ("dictionary.n_topics",), low=0, high=1e30),
        Array("movable", ("dictionary.n_topics",), np.uint8, stored=False),
        Array("overlaps", ("dictionary.n_topics",), stored=False),
    )

    def __init__(self, NameIndex features, Dictionary dictionary, Head head, dict seed_words):
        self.features = features
        self.dictionary = dictionary
        self.head = head
        self.seeds = SeedWords(dictionary, seed_words)
        self.top_words = TopWords(dictionary)
        self.event_log = EventLog(features, dictionary.n_topics)
        self.allocate()

    cpdef int after_load(self, fields) except -1:
        fields.require(self.seeds.locate(self.features), "seeds", "are not among the words")
        is_known = np.max(self.top_words.words) < self.features.width
        fields.require(is_known, "top_words", "are not among the words")
        return 0

    cdef void start_seeded(self) noexcept nogil:
        cdef Py_ssize_t topic
        self.seeds.top_up(self.top_words)
        for topic in range(self.dictionary.n_topics):
            if self.seeds.n_seeds[topic]:
                self.record(BIRTH, topic, -1)

    cdef void rescale(self, double factor) noexcept nogil:
        """Follow the dictionary, which has scaled all its counts."""
        cdef Py_ssize_t topic
        self.top_words.lower_bars()
        for topic in range(self.dictionary.n_topics):
            self.seeds.allowances[topic] *= factor

    cdef Py_ssize_t spare(self) noexcept nogil:
        """The first topic that nothing has started; or -1."""
        cdef Py_ssize_t topic
        for topic in range(self.dictionary.n_topics):
            if not self.dictionary.in_use[topic]:
                return topic
        return -1

    cdef Py_ssize_t find_movable(self, bint for_head) noexcept nogil:
        """Fill `movable`, and count it. Topics that the head keeps move only for the head."""
        cdef Py_ssize_t k, n = 0
        for k in range(self.dictionary.n_topics):
            self.movable[k] = self.dictionary.in_use[k] and not self.seeds.n_seeds[k]
            if not for_head and self.head is not None and self.head.keeps(k):
                self.movable[k] = False
            n += self.movable[k]
        return n

    cdef Py_ssize_t nearest(self, Py_ssize_t column, Py_ssize_t n_words) noexcept nogil:
        """The other movable topic most like a column; or -1.

        `overlaps` receives every topic's Bhattacharyya coefficient with it.
        """
        cdef Py_ssize_t word, k, best = -1, n_topics = self.dictionary.n_topics
        cdef double norm, size = self.dictionary.totals[column]
        cdef double* overlaps = &self.overlaps[0]
        cdef const double* counts
        self.overlaps[:] = 0
        for word in range(n_words):
            counts = &self.dictionary.counts[word, 0]
            if counts[column] > NEGLIGIBLE * size:
                for k in range(n_topics):
                    overlaps[k] += sqrt(counts[column] * counts[k])
        for k in range(n_topics):
            norm = sqrt(size * self.dictionary.totals[k])
            overlaps[k] = min(overlaps[k] / norm, 1) if norm and k != column else 0
            if self.movable[k] and k != column and (best < 0 or overlaps[k] > overlaps[best]):
                best = k
        return best

    cdef Py_ssize_t free_for_head(self, Py_ssize_t n_words) noexcept nogil:
        """Give up the topic that the head wants for the document at hand, and return it; or -1."""
        cdef Py_ssize_t topic
        if self.find_movable(True) < 2:
            return -1
        if (topic := self.head.vacancy(&self.dictionary.totals[0], &self.movable[0])) >= 0:
            self.give_up(topic, self.nearest(topic, n_words), n_words)
        return topic

    cdef void absorb(self, Py_ssize_t column, Py_ssize_t heir, Py_ssize_t n_words) noexcept nogil:
        cdef Py_ssize_t i, word
        self.dictionary.move(column, heir, n_words)
        for i in range(self.dictionary.n_moved):
            word = self.dictionary.moved[i]
            if self.dictionary.counts[word, heir] > self.top_words.bars[heir]:
                self.top_words.offer(word, heir)

    cdef void give_up(self, Py_ssize_t topic, Py_ssize_t heir, Py_ssize_t n_words) noexcept nogil:
        cdef double size = self.dictionary.totals[topic]
        self.record(JOIN, topic, heir)
        if self.head is not None and size:
            self.head.blend(topic, heir, size / (size + self.dictionary.totals[heir]))
        self.usage[heir] += self.usage[topic]
        self.usage[topic] = 0
        self.absorb(topic, heir, n_words)

    cdef void announce(
        self, Py_ssize_t topic, Py_ssize_t parent, Py_ssize_t n_words
    ) noexcept nogil:
        """Tell of a topic that has just been filled. It may be a part of `parent`'s subject."""
        self.top_words.restart(topic)
        self.top_words.scan(topic, n_words)
        if parent >= 0 and self.top_words.n_shared(topic, parent) >= N_SHARED:
            self.record(SPLIT, topic, parent)
        else:
            self.record(BIRTH, topic, -1)

    cdef void record(self, Kind kind, Py_ssize_t topic, Py_ssize_t other) noexcept nogil:
        self.top_words.rank(topic, self.event_log.write(kind, topic, other))
        self.top_words.mark_original(topic)

    cdef void record_takeovers(self) noexcept nogil:
        """A topic that a seed word still leads has not been taken over: it has found its words."""
        cdef Py_ssize_t k
        for k in range(self.dictionary.n_topics):
            if self.top_words.is_taken_over(k):
                self.record(BIRTH if self.seeds.leads(self.top_words, k) else TAKEOVER, k, -1)
