"""Max-margin predictors on topic shares, learned by passive-aggressive steps."""

cimport cython
from libc.math cimport copysign, exp, fabs, sqrt

from streamlearn._core.simd cimport axpy, dot, matvec, scale

import numpy as np

from streamlearn._core import values
from streamlearn._core.arrays import capacity_for, grown

cdef double LARGEST_SHARPNESS = 50
# What a document that is already on the right side of the margin counts for.
cdef double LEAST_EMPHASIS = 0.3
# Errors alone are mostly noise, so a document is also drawn to topics whose weight is near its
# target. It mixes several topics, so their weights must reach further out than targets do.
cdef double KINSHIP = 0.3
cdef double REACH = 1.5
# Once this many targets are known, one is clipped to this many standard deviations.
cdef long long N_TRUSTED = 10
cdef double WILD = 10


cdef class Head:
    """A linear function of the shares. `y` is a class's number, or a real target."""

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon
    ):
        self.n_topics = n_topics
        self.aggressiveness = aggressiveness
        self.supervision = supervision
        self.horizon = horizon
        self.weights, self.averages = np.zeros((2, 1, n_topics))
        self.tilt = np.zeros(n_topics)

    cdef int reserve(self, Py_ssize_t n_labels) except -1:
        if n_labels > self.weights.shape[0]:
            self.averages = grown(self.averages, capacity_for(n_labels), self.n_topics)
            self.weights = grown(self.weights, capacity_for(n_labels), self.n_topics)
        return 0

    cdef dict dump(self):
        return {
            "weights": np.array(self.weights[:self.n_outputs]),
            "averages": np.array(self.averages[:self.n_outputs]),
            "n_labelled": self.n_labelled,
        }

    cdef int load(self, fields, Py_ssize_t n_labels) except -1:
        shape, room = (self.n_outputs, self.n_topics), (max(self.n_outputs, 1), self.n_topics)
        self.weights = grown(fields.array("weights", shape, low=-1e30, high=1e30), *room)
        self.averages = grown(fields.array("averages", shape, low=-1e30, high=1e30), *room)
        self.n_labelled = fields.integer("n_labelled")
        return 0

    cdef void meet(self, double y) noexcept nogil:
        """Note the target of the next document, which may be empty."""

    cdef void adopt(self, Py_ssize_t topic) noexcept nogil:
        """Make a topic stand for the target met."""

    cdef void step(self, const double* shares) noexcept nogil:
        """Move the weights towards the target met, and say what the dictionary should do."""

    cdef void learn(self, const double* shares, Py_ssize_t seeded) noexcept nogil:
        """Learn the target met. `seeded` is the topic that its document began, or -1."""
        cdef Py_ssize_t size = self.n_outputs * self.n_topics
        # Favours the last tenth of the stream.
        cdef double rate = max(10.0 / (self.n_labelled + 10), 1 / self.horizon)
        self.is_tilted, self.emphasis = False, 1
        if seeded >= 0:
            self.adopt(seeded)
        self.step(shares)
        self.n_labelled += 1
        scale(size, 1 - rate, &self.averages[0, 0])
        axpy(size, rate, &self.weights[0, 0], &self.averages[0, 0])

    cdef void predict(self, const double* shares, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.n_topics
        matvec(self.n_outputs, n, &self.averages[0, 0], n, shares, out)


@cython.final
cdef class ClassHead(Head):
    """Crammer and Singer's hinge. Probabilities are a softmax whose sharpness is learned."""

    cdef Py_ssize_t label
    cdef double sharpness
    cdef double[::1] scores
    cdef double[::1] chances

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon
    ):
        super().__init__(n_topics, aggressiveness, supervision, horizon)
        self.sharpness = 2
        self.scores, self.chances = np.zeros((2, 1))

    cdef int reserve(self, Py_ssize_t n_labels) except -1:
        if n_labels > self.scores.shape[0]:
            self.chances, self.scores = np.zeros((2, capacity_for(n_labels)))
        return Head.reserve(self, n_labels)

    cdef dict dump(self):
        return Head.dump(self) | {"sharpness": self.sharpness}

    cdef int load(self, fields, Py_ssize_t n_labels) except -1:
        self.n_outputs = n_labels
        Head.load(self, fields, n_labels)
        self.sharpness = fields.real("sharpness", 0, 1e30)
        return self.reserve(n_labels)

    cdef void meet(self, double y) noexcept nogil:
        self.label = <Py_ssize_t>y
        self.n_outputs = max(self.n_outputs, self.label + 1)

    cdef void adopt(self, Py_ssize_t topic) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.n_outputs):
            self.weights[c, topic] = c == self.label

    cdef void step(self, const double* shares) noexcept nogil:
        cdef Py_ssize_t c, k, n = self.n_topics, right = self.label, rival = right == 0
        cdef double loss, size, norm = dot(n, shares, shares)
        if self.n_outputs < 2 or norm == 0:
            return
        self.calibrate(shares)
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
            self.tilt[k] = self.supervision * (self.weights[right, k] - self.weights[rival, k])
        size = min(self.aggressiveness, loss / (2 * norm))
        axpy(n, size, shares, &self.weights[right, 0])
        axpy(n, -size, shares, &self.weights[rival, 0])

    cdef void calibrate(self, const double* shares) noexcept nogil:
        """A gradient step on the log loss of a document that has not been learned yet."""
        cdef double slope
        Head.predict(self, shares, &self.scores[0])
        self.soften(&self.scores[0], &self.chances[0])
        slope = self.scores[self.label] - dot(self.n_outputs, &self.scores[0], &self.chances[0])
        self.sharpness *= exp(0.01 * min(max(self.sharpness * slope, -10), 10))
        self.sharpness = min(max(self.sharpness, 1 / LARGEST_SHARPNESS), LARGEST_SHARPNESS)

    cdef void soften(self, const double* scores, double* out) noexcept nogil:
        cdef Py_ssize_t c
        cdef double total = 0, best = scores[0]
        for c in range(self.n_outputs):
            best = max(best, scores[c])
        for c in range(self.n_outputs):
            out[c] = exp(self.sharpness * (scores[c] - best))
            total += out[c]
        for c in range(self.n_outputs):
            out[c] /= total

    cdef void predict(self, const double* shares, double* out) noexcept nogil:
        Head.predict(self, shares, out)
        self.soften(out, out)


@cython.final
cdef class TargetHead(Head):
    """The epsilon-insensitive loss on a standardised target, and if `full` a Gaussian one too."""

    cdef double epsilon
    cdef bint full
    cdef long long n_targets
    cdef double mean
    cdef double variance
    # The target met, standardised.
    cdef double target

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon,
        double epsilon, bint full,
    ):
        super().__init__(n_topics, aggressiveness, supervision, horizon)
        self.n_outputs = 1
        self.epsilon = epsilon
        self.full = full

    cdef dict dump(self):
        moments = {"n_targets": self.n_targets, "mean": self.mean, "variance": self.variance}
        return Head.dump(self) | moments

    cdef int load(self, fields, Py_ssize_t n_labels) except -1:
        self.n_targets = fields.integer("n_targets")
        self.mean = fields.real("mean", -2 * values.LARGEST, 2 * values.LARGEST)
        self.variance = fields.real("variance", 0, 4 * values.LARGEST**2)
        return Head.load(self, fields, n_labels)

    cdef void meet(self, double y) noexcept nogil:
        cdef double gap = y - self.mean, limit = WILD * sqrt(self.variance)
        if self.n_targets >= N_TRUSTED and 0 < limit < fabs(gap):
            gap = copysign(limit, gap)
        self.n_targets += 1
        self.mean += gap / self.n_targets
        self.target = gap - gap / self.n_targets
        self.variance += (gap * self.target - self.variance) / self.n_targets
        self.target = self.target / sqrt(self.variance) if self.variance > 0 else 0

    cdef void adopt(self, Py_ssize_t topic) noexcept nogil:
        self.weights[0, topic] = REACH * self.target

    cdef void step(self, const double* shares) noexcept nogil:
        cdef Py_ssize_t k, n = self.n_topics
        cdef double* weights = &self.weights[0, 0]
        cdef double error, loss, size, least, pull, gap, norm = dot(n, shares, shares)
        cdef double precision = self.aggressiveness if self.full else 0
        if self.variance <= 0 or norm == 0:
            return
        error = self.target - dot(n, weights, shares)
        loss = fabs(error) - self.epsilon
        pull = copysign(min(max(loss, 0), 1), error)
        self.is_tilted = True
        for k in range(n):
            gap = weights[k] - REACH * self.target
            self.tilt[k] = self.supervision * (pull * weights[k] - KINSHIP * gap * gap)
        # The proximal step: the Gaussian term's alone, and up to `aggressiveness` more.
        least = precision * fabs(error) / (1 + precision * norm)
        size = min(max(loss / norm, least), least + self.aggressiveness / (1 + precision * norm))
        axpy(n, copysign(size, error), shares, weights)

    cdef void predict(self, const double* shares, double* out) noexcept nogil:
        Head.predict(self, shares, out)
        out[0] = self.mean + sqrt(self.variance) * out[0]
