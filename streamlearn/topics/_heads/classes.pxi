"""The predictor of a class, and the share of the topics that is due to each class."""

cimport cython
from libc.math cimport exp, pow
from libc.string cimport memcpy

from streamlearn._core.simd cimport axpy, dot, matvec
from streamlearn._core.softmax cimport softmax

import numpy as np

from streamlearn._core.layout import Array, Integer, Real

cdef double LARGEST_SHARPNESS = 50
# What a document that is already on the right side of the margin counts for.
cdef double LEAST_EMPHASIS = 0.3
# "Recent" is the last this many labels for each class.
cdef double RECENT = 5
# One class may be this much commoner than usual, beside another, by chance alone.
cdef double CHANCE = 1.5
# A run of one class is no chance if it is less likely than this.
cdef double UNLIKELY_RUN = 1e-4
# A topic changes class only for a claim this many times as strong, or a weight this much higher.
cdef double STRONGER = 2
cdef double HIGHER = 0.5


@cython.final
cdef class ClassHead(Head):
    """Crammer and Singer's hinge. Probabilities are a softmax whose sharpness is learned.

    Each topic belongs to the class whose document started it, until the weights say otherwise.
    """

    # The class met, and how many times it has repeated.
    cdef public Py_ssize_t label, run
    cdef public double sharpness
    cdef public double[::1] scores
    cdef public double[::1] chances
    # For each class, its documents within the horizon, and its share of the latest ones.
    cdef public double[::1] seen
    cdef public double[::1] recent
    # Each topic's class, or -1; and scratch for each class's number of topics.
    cdef public int[::1] owners
    cdef public int[::1] holdings

    FIELDS = (
        *Head.FIELDS,
        Integer("label"),
        Integer("run"),
        Real("sharpness", 0, 1e30),
        Array("seen", ("n_outputs",), low=0, high=1e30),
        Array("recent", ("n_outputs",), low=0, high=1e30),
        Array("owners", ("n_topics",), np.int32, low=-1, high="last_class", fill=-1),
        Array("scores", ("n_outputs",), stored=False),
        Array("chances", ("n_outputs",), stored=False),
        Array("holdings", ("n_outputs",), np.int32, stored=False),
    )

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon
    ):
        super().__init__(n_topics, aggressiveness, supervision, horizon)
        self.sharpness = 2

    @property
    def last_class(self):
        return self.n_outputs - 1

    cdef void meet(self, double y, double w) noexcept nogil:
        cdef double rate
        self.run = self.run + 1 if self.label == <Py_ssize_t>y else 0
        self.label = <Py_ssize_t>y
        self.n_outputs = max(self.n_outputs, self.label + 1)
        rate = 1 / (RECENT * self.n_outputs)
        _fade(self.n_outputs, 1 - 1 / self.horizon, &self.seen[0])
        _fade(self.n_outputs, 1 - rate, &self.recent[0])
        self.seen[self.label] += 1
        self.recent[self.label] += rate

    cdef void step(self, const double* shares, double w) noexcept nogil:
        cdef Py_ssize_t c, k, n = self.n_topics, right = self.label, rival = right == 0
        cdef double loss, size, norm = dot(n, shares, shares)
        if self.n_outputs < 2 or norm == 0:
            return
        self.calibrate(shares, w)
        self.claim()
        matvec(self.n_outputs, n, &self.weights[0, 0], n, shares, &self.scores[0])
        for c in range(self.n_outputs):
            if c != right and self.scores[c] > self.scores[rival]:
                rival = c
        loss = 1 - self.scores[right] + self.scores[rival]
        self.emphasis = LEAST_EMPHASIS + (1 - LEAST_EMPHASIS) * min(max(loss, 0), 1)
        self.is_tilted = loss > 0
        if not self.is_tilted:
            return
        for k in range(n):
            self.tilt[k] = self.supervision * (
                self.weights[right, k] - self.weights[rival, k] + (self.owners[k] == right)
            )
        if n >= self.n_outputs and pow(self.usual_share(), self.run) < UNLIKELY_RUN:
            # As in a table sorted by class, no rival comes to push back. So the class's own
            # topics learn, and the run's first steps, which the averages hardly felt, are undone.
            memcpy(&self.weights[0, 0], &self.averages[0, 0], self.n_outputs * n * sizeof(double))
            return
        size = min(w * self.aggressiveness, loss / (2 * norm)) * self.fairness(rival)
        axpy(n, size, shares, &self.weights[right, 0])
        axpy(n, -size, shares, &self.weights[rival, 0])

    cdef double usual_share(self) noexcept nogil:
        """Of the class met, among all documents; or an even share, if that is more."""
        cdef Py_ssize_t c
        cdef double total = 0
        for c in range(self.n_outputs):
            total += self.seen[c]
        return max(self.seen[self.label] / total, 1.0 / self.n_outputs)

    cdef double fairness(self, Py_ssize_t rival) noexcept nogil:
        """How much of a step to take, so that a burst of one class cannot push all others down.

        It falls below 1 when the class met has lately come more often than usual, and further if
        the rival has not been there to push back.
        """
        cdef double ours = self.seen[self.label], theirs = self.seen[rival]
        cdef double calm = CHANCE / self.recent[self.label], present
        present = min(calm * self.recent[rival] * max(ours, theirs) / max(theirs, 1e-100), 1)
        return min(calm * self.usual_share(), 1) ** 2 * present

    cdef void claim(self) noexcept nogil:
        """Give the class met the topics that have come to speak for it."""
        cdef Py_ssize_t k
        cdef double held
        for k in range(self.n_topics):
            held = self.averages[self.owners[k], k] if self.owners[k] >= 0 else 0
            if self.averages[self.label, k] > held + HIGHER:
                self.owners[k] = self.label

    cdef bint keeps(self, Py_ssize_t topic) noexcept nogil:
        return self.supervision > 0 and self.owners[topic] >= 0

    cdef Py_ssize_t vacancy(self, const double* sizes, unsigned char* movable) noexcept nogil:
        """The smallest topic of the class that the one met has the best right to take from."""
        cdef Py_ssize_t k, smallest = -1, n_left = -1, donor = self.donor(movable)
        for k in range(self.n_topics):
            if movable[k] and self.owners[k] == donor:
                n_left += 1
                if smallest < 0 or sizes[k] < sizes[smallest]:
                    smallest = k
        for k in range(self.n_topics if n_left > 0 else 0):
            movable[k] &= self.owners[k] == donor
        return smallest

    cdef Py_ssize_t donor(self, const unsigned char* movable) noexcept nogil:
        """The class that owes a topic to the one met; -1 for the topics of no class; or else -2.

        Topics are apportioned like seats, by Webster's method, on the fourth root of each class's
        documents: nearly evenly, so that a new class has a topic within a few documents.
        """
        cdef Py_ssize_t k, owner, donor = -2
        cdef double claim, weakest
        for k in range(self.n_outputs):
            self.holdings[k] = 0
        for k in range(self.n_topics):
            if self.owners[k] >= 0:
                self.holdings[self.owners[k]] += 1
        weakest = _claim(self.seen[self.label], self.holdings[self.label] + 1) / STRONGER
        for k in range(self.n_topics):
            owner = self.owners[k]
            if not movable[k] or owner == self.label:
                continue
            if owner < 0:
                if not self.holdings[self.label]:
                    return -1
            elif (claim := _claim(self.seen[owner], self.holdings[owner])) < weakest:
                donor, weakest = owner, claim
        return donor

    cdef void adopt(self, Py_ssize_t topic) noexcept nogil:
        cdef Py_ssize_t c
        self.owners[topic] = self.label
        for c in range(self.n_outputs):
            self.weights[c, topic] = self.averages[c, topic] = c == self.label

    cdef void calibrate(self, const double* shares, double w) noexcept nogil:
        """A gradient step on the log loss of a document that has not been learned yet."""
        cdef double slope
        Head.predict(self, shares, &self.scores[0])
        self.soften(&self.scores[0], &self.chances[0])
        slope = self.scores[self.label] - dot(self.n_outputs, &self.scores[0], &self.chances[0])
        self.sharpness *= exp(0.01 * min(max(w * self.sharpness * slope, -10), 10))
        self.sharpness = min(max(self.sharpness, 1 / LARGEST_SHARPNESS), LARGEST_SHARPNESS)

    cdef void soften(self, const double* scores, double* out) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.n_outputs):
            out[c] = self.sharpness * scores[c]
        softmax(self.n_outputs, out, out)

    cdef void predict(self, const double* shares, double* out) noexcept nogil:
        Head.predict(self, shares, out)
        self.soften(out, out)


cdef inline double _claim(double n_documents, Py_ssize_t nth) noexcept nogil:
    """The fourth power of a class's claim to its n-th topic."""
    cdef double square = (nth - 0.5) * (nth - 0.5)
    return n_documents / (square * square)


cdef inline void _fade(Py_ssize_t n, double factor, double* values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = factor * values[i] if values[i] > 1e-100 else 0  # subnormal numbers are slow
