"""What every predictor on topic shares has: weights, their running average, and a tilt."""

from streamlearn._core.simd cimport axpy, matvec, scale

import numpy as np

from streamlearn._core.arrays import grown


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

    cdef void meet(self, double y, double w) noexcept nogil:
        """Note the target of the next document, which may be empty, and its weight as given."""

    cdef void step(self, const double* shares, double w) noexcept nogil:
        """Move the weights towards the target met, and say what the dictionary should do."""

    cdef void learn(self, const double* shares, double w) noexcept nogil:
        """Learn the target met. `w` is its weight over the mean weight."""
        cdef Py_ssize_t size = self.n_outputs * self.n_topics
        # Favours the last tenth of the stream.
        cdef double rate = max(10.0 / (self.n_labelled + 10), 1 / self.horizon)
        self.is_tilted, self.emphasis = False, 1
        self.step(shares, w)
        self.n_labelled += 1
        scale(size, 1 - rate, &self.averages[0, 0])
        axpy(size, rate, &self.weights[0, 0], &self.averages[0, 0])

    cdef void predict(self, const double* shares, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.n_topics
        matvec(self.n_outputs, n, &self.averages[0, 0], n, shares, out)

    cdef bint keeps(self, Py_ssize_t topic) noexcept nogil:
        """Whether unlabelled documents must leave this topic its number."""
        return False

    cdef Py_ssize_t vacancy(self, const double* sizes, unsigned char* movable) noexcept nogil:
        """One of the `movable` topics, for the document met to start afresh; or -1.

        `movable` may be narrowed to the topics that should inherit its words.
        """
        return -1

    cdef void adopt(self, Py_ssize_t topic) noexcept nogil:
        """Make a topic stand for the target met."""

    cdef void blend(self, Py_ssize_t source, Py_ssize_t target, double share) noexcept nogil:
        """Move what one topic predicts a share of the way to what another does."""
        cdef Py_ssize_t c
        for c in range(self.n_outputs):
            self.weights[c, target] += share * (self.weights[c, source] - self.weights[c, target])
            self.averages[c, target] += share * (
                self.averages[c, source] - self.averages[c, target]
            )
