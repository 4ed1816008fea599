"""The predictor of a real target."""

cimport cython
from libc.math cimport copysign, fabs, sqrt

from streamlearn._core.moments cimport Moments, add_value
from streamlearn._core.simd cimport axpy, dot, scale

from streamlearn._core.layout import Array, Real

# Errors alone are mostly noise, so a document is also drawn to topics whose weight is near its
# target. It mixes several topics, so their weights must reach further out than targets do.
cdef double KINSHIP = 0.3
cdef double REACH = 1.5
# A topic under this share of the mean size is dead. One is looked for at every so many targets.
cdef double DEAD = 0.1
cdef long long REVIVAL_PERIOD = 100


@cython.final
cdef class TargetHead(Head):
    """The epsilon-insensitive loss on a standardised target, and if `full` a Gaussian one too.

    That loss aims at a median. An intercept then gives the mean document the mean target.
    """

    cdef double epsilon
    cdef bint full
    cdef public double[::1] moments  # of the targets
    # Means in which later documents count for more, as their topics are closer to today's.
    cdef public double[::1] usual_shares
    cdef public double usual_target
    # The target met, as given and standardised.
    cdef double given, target

    FIELDS = (
        *Head.FIELDS,
        Array("moments", (3,), low=-1e250, high=1e250),
        Array("usual_shares", ("n_topics",), low=0, high=2),
        Real("usual_target", -1e250, 1e250),
    )

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon,
        double epsilon, bint full,
    ):
        super().__init__(n_topics, aggressiveness, supervision, horizon)
        self.n_outputs, self.head_start = 1, 2 * DEAD
        self.epsilon = epsilon
        self.full = full

    cpdef int after_load(self, fields) except -1:
        is_sound = self._moments().weight >= 0 and self._moments().variance >= 0
        fields.require(is_sound, "moments", "are negative")
        return 0

    cdef inline Moments* _moments(self) noexcept nogil:
        return <Moments*>&self.moments[0]

    cdef void restart(self) noexcept nogil:
        self.moments[:] = 0
        self.weights[0, :] = 0
        self.averages[0, :] = 0
        self.usual_shares[:] = 0
        self.usual_target, self.n_labelled = 0, 0

    cdef void meet(self, double y, double w) noexcept nogil:
        cdef Moments* moments = self._moments()
        add_value(moments, y, w)
        self.given = y
        self.target = (y - moments.mean) / sqrt(moments.variance) if moments.variance > 0 else 0

    cdef Py_ssize_t vacancy(self, const double* sizes, unsigned char* movable) noexcept nogil:
        """A dead topic."""
        cdef Py_ssize_t k, smallest = -1
        cdef double least = 0
        if self.n_labelled % REVIVAL_PERIOD or self.n_labelled < 20 * self.n_topics:
            return -1
        for k in range(self.n_topics):
            least += DEAD * sizes[k] / self.n_topics
        for k in range(self.n_topics):
            if movable[k] and sizes[k] < least:
                smallest, least = k, sizes[k]
        return smallest

    cdef void adopt(self, Py_ssize_t topic) noexcept nogil:
        self.weights[0, topic] = self.averages[0, topic] = REACH * self.target

    cdef void step(self, const double* shares, double w) noexcept nogil:
        cdef Py_ssize_t k, n = self.n_topics
        cdef double* weights = &self.weights[0, 0]
        cdef double error, loss, size, least, pull, gap, norm = dot(n, shares, shares)
        cdef double longest = w * self.aggressiveness, precision = longest if self.full else 0
        cdef double rate = min(w * max(2.0 / (self.n_labelled + 2), 1 / self.horizon), 1)
        if norm == 0:
            return
        scale(n, 1 - rate, &self.usual_shares[0])
        axpy(n, rate, shares, &self.usual_shares[0])
        self.usual_target += rate * (self.given - self.usual_target)
        if self._moments().variance == 0:
            return
        error = self.target - dot(n, weights, shares)
        loss = fabs(error) - self.epsilon
        pull = copysign(min(max(loss, 0), 1), error)
        self.is_tilted = True
        for k in range(n):
            gap = weights[k] - REACH * self.target
            self.tilt[k] = self.supervision * (pull * weights[k] - KINSHIP * gap * gap)
        # The proximal step: the Gaussian term's alone, and up to `longest` more.
        least = precision * fabs(error) / (1 + precision * norm)
        size = min(max(loss / norm, least), least + longest / (1 + precision * norm))
        axpy(n, copysign(size, error), shares, weights)

    cdef void predict(self, const double* shares, double* out) noexcept nogil:
        """A document with no known words has no shares, and gets the mean target."""
        cdef Py_ssize_t k
        cdef double mean = self._moments().mean, deviation = sqrt(self._moments().variance)
        cdef double intercept = self.usual_target, total = 0
        for k in range(self.n_topics):
            intercept -= self.usual_shares[k] * (mean + deviation * self.averages[0, k])
            total += shares[k]
        Head.predict(self, shares, out)
        out[0] = mean + deviation * out[0] + (intercept if total else 0)
