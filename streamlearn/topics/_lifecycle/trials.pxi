"""How a subject that the topics explain badly gets a topic, with no labels to go by.

A surprising document starts a trial: a hidden topic that competes for words like any other. That
must be at once, before an old topic has soaked the subject up. A topic's worth is its share of the
stream, times its distance from the nearest other topic. When its time is up, a trial replaces the
topic of least worth if it is clearly worth more, and otherwise hands its words back.

The same rule clears away dead topics and twins, and parts two subjects that share a topic.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Array, Integer, Real

# In standard deviations, about the mean of this many documents.
cdef double SURPRISING = 2.5
cdef double MEMORY = 500
# While fewer trials than this are running, less surprise will do. Such a document lies within a
# known subject, so it counts as this many words in order to win a part of it.
cdef double BUSY = 1.5
cdef double SPLITTING_MASS = 250
# A trial's first document counts this many times at most, or short ones would drown in it.
cdef double MOST_REPEATS = 8
# In documents: a trial's length, and how long it is safe from a newer one.
cdef double LIFE = 300
cdef double GRACE = 20
# A trial needs this share of a mean topic's documents, and this many times the least worth.
cdef double LEAST_SHARE = 0.3
cdef double MARGIN = 1.5
# How many of the smallest topics are valued. Each takes a pass over the vocabulary.
cdef int N_CANDIDATES = 3


@cython.final
cdef class Trials(Part):
    cdef Roster roster
    cdef Dictionary dictionary
    # For each trial: the documents since it began, its shares of them, and the topic that had
    # most of its first document.
    cdef public double[::1] ages
    cdef public double[::1] gains
    cdef public int[::1] hosts
    # The running moments of the documents' surprise.
    cdef public long long n_judged
    cdef public double mean
    cdef public double variance

    FIELDS = (
        Array("ages", (N_TRIALS,), low=0, high=1e30),
        Array("gains", (N_TRIALS,), low=0, high=1e30),
        Array("hosts", (N_TRIALS,), np.int32, low=0, high="last_topic"),
        Integer("n_judged"),
        Real("mean", 0, 1e30),
        Real("variance", 0, 1e30),
    )

    def __init__(self, Roster roster):
        self.roster = roster
        self.dictionary = roster.dictionary
        self.allocate()

    @property
    def last_topic(self):
        return self.dictionary.n_topics - 1

    cdef double judge(self, double surprise, double length) noexcept nogil:
        """A document's surprise in deviations of the latest ones, among which it then counts."""
        # While topics are young, the surprise falls quickly, and the mean must keep up.
        cdef double rate = 1 / min(self.n_judged / 10.0 + 1, MEMORY)
        # Words come in clumps, so a long document is steadier only by the fourth root.
        cdef double excess = (surprise - self.mean) * sqrt(sqrt(length))
        self.mean += rate * (surprise - self.mean)
        if self.n_judged:
            self.variance += rate * (excess * excess - self.variance)
        self.n_judged += 1
        return excess / sqrt(self.variance) if self.variance > 0 else 0

    cdef bint start(
        self, Document document, Py_ssize_t facet, const double* shares, double surprise
    ) noexcept nogil:
        """Give a surprising document to a new trial, if there is room and a topic to replace."""
        cdef Py_ssize_t i, trial = -1, host = -1, first = self.dictionary.n_topics, n_busy = 0
        cdef double mass = SPLITTING_MASS if surprise < SURPRISING else SEED_MASS
        for i in range(N_TRIALS):
            n_busy += self.dictionary.in_use[first + i]
        if surprise <= SURPRISING * min(n_busy / BUSY, 1) or self.roster.find_movable(False) < 2:
            return False
        for i in range(first):
            if self.roster.movable[i] and (host < 0 or shares[i] > shares[host]):
                host = i
        for i in range(N_TRIALS):
            if not self.dictionary.in_use[first + i]:
                trial = i
                break
            if self.ages[i] > GRACE and (trial < 0 or self._share(i) < self._share(trial)):
                trial = i
        if trial < 0:
            return False
        if self.dictionary.in_use[first + trial]:
            self._conclude(trial, document.row.width)
        mass = min(mass, MOST_REPEATS * document.length)
        self.dictionary.plant(document, facet, first + trial, mass)
        self.hosts[trial] = host
        return True

    cdef void count(self, const double* shares, Py_ssize_t n_words) noexcept nogil:
        """Note who got the last document, and conclude the trials whose time is up."""
        cdef Py_ssize_t i, first = self.dictionary.n_topics
        cdef double life = min(LIFE, min(self.n_judged, self.dictionary.horizon) / 2.0 + GRACE)
        for i in range(first):
            self.roster.usage[i] += (shares[i] + 1e-100 - self.roster.usage[i]) / life
        for i in range(N_TRIALS):
            if self.dictionary.in_use[first + i]:
                self.ages[i] += 1
                self.gains[i] += shares[first + i]
                if self.ages[i] > life:
                    self._conclude(i, n_words)

    cdef double _share(self, Py_ssize_t trial) noexcept nogil:
        """A trial's share of the documents, which a lucky start cannot make large."""
        return self.gains[trial] / (self.ages[trial] + GRACE)

    cdef double _size(self, Py_ssize_t topic, double total) noexcept nogil:
        """A topic's share of the whole stream or of the latest documents, whichever is more."""
        return max(self.dictionary.totals[topic] / total, self.roster.usage[topic])

    cdef Py_ssize_t _next_smallest(self, Py_ssize_t previous, double total) noexcept nogil:
        """The smallest movable topic that is larger than `previous`; either may be -1."""
        cdef Py_ssize_t k, smallest = -1
        cdef double least = INFINITY, floor = self._size(previous, total) if previous >= 0 else -1
        for k in range(self.dictionary.n_topics):
            if self.roster.movable[k] and floor < self._size(k, total) < least:
                smallest, least = k, self._size(k, total)
        return smallest

    cdef void _conclude(self, Py_ssize_t trial, Py_ssize_t n_words) noexcept nogil:
        if self.roster.find_movable(False) < 2 or not self._promote(trial, n_words):
            self.roster.absorb(self.dictionary.n_topics + trial, self.hosts[trial], n_words)
        self.ages[trial] = self.gains[trial] = 0

    cdef bint _promote(self, Py_ssize_t trial, Py_ssize_t n_words) noexcept nogil:
        """Let the trial replace a topic, if it is worth it."""
        cdef Py_ssize_t k, near, parent = 0, loser = -1, heir = -1
        cdef Py_ssize_t n_topics = self.dictionary.n_topics, column = n_topics + trial
        cdef double worth, bar, share = self._share(trial), total = self.dictionary.total()
        cdef const double* overlaps = &self.roster.overlaps[0]
        cdef Py_ssize_t topic = self._next_smallest(-1, total)
        if topic < 0 or share < max(self._size(topic, total), LEAST_SHARE / n_topics):
            return False
        self.hosts[trial] = self.roster.nearest(column, n_words)
        for k in range(n_topics):
            if overlaps[k] > overlaps[parent]:
                parent = k
        bar = share * (1 - overlaps[parent]) / MARGIN
        for _ in range(N_CANDIDATES):
            near = self.roster.nearest(topic, n_words)
            if (worth := self._size(topic, total) * (1 - overlaps[near])) < bar:
                loser, heir, bar = topic, near, worth
            if (topic := self._next_smallest(topic, total)) < 0:
                break
        if loser < 0:
            return False
        self.roster.give_up(loser, heir, n_words)
        if parent == loser:
            parent = heir
        self.dictionary.move(column, loser, n_words)
        self.roster.usage[loser] = share
        if self.roster.head is not None:
            self.roster.head.blend(parent, loser, 1)
        self.roster.announce(loser, parent, n_words)
        return True
