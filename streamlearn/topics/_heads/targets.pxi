"""The predictor of a real target."""

cimport cython
from libc.math cimport copysign, fabs, sqrt

from streamlearn._core.simd cimport axpy, dot

from streamlearn._core import values
from streamlearn._core.layout import Integer, Real

# Errors alone are mostly noise, so a document is also drawn to topics whose weight is near its
# target. It mixes several topics, so their weights must reach further out than targets do.
cdef double KINSHIP = 0.3
cdef double REACH = 1.5
# Once this many targets are known, one is clipped to this many standard deviations.
cdef long long N_TRUSTED = 10
cdef double WILD = 10
# A topic under this share of the mean size is dead. One is looked for at every so many targets.
cdef double DEAD = 0.1
cdef long long REVIVAL_PERIOD = 100


@cython.final
cdef class TargetHead(Head):
    """The epsilon-insensitive loss on a standardised target, and if `full` a Gaussian one too."""

    cdef double epsilon
    cdef bint full
    cdef public long long n_targets
    cdef public double total_weight
    cdef public double mean
    cdef public double variance
    # The target met, standardised.
    cdef double target

    FIELDS = (
        *Head.FIELDS,
        Integer("n_targets"),
        Real("total_weight", 0, 1e200),
        Real("mean", -2 * values.LARGEST, 2 * values.LARGEST),
        Real("variance", 0, 4 * values.LARGEST**2),
    )

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon,
        double epsilon, bint full,
    ):
        super().__init__(n_topics, aggressiveness, supervision, horizon)
        self.n_outputs, self.head_start = 1, 2 * DEAD
        self.epsilon = epsilon
        self.full = full

    cdef void meet(self, double y, double w) noexcept nogil:
        cdef double gap = y - self.mean, limit = WILD * sqrt(self.variance)
        if self.n_targets >= N_TRUSTED and 0 < limit < fabs(gap):
            gap = copysign(limit, gap)
        self.n_targets += 1
        self.total_weight += w
        w /= self.total_weight
        self.mean += w * gap
        self.target = gap - w * gap
        self.variance += w * (gap * self.target - self.variance)
        self.target = self.target / sqrt(self.variance) if self.variance > 0 else 0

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
        if self.variance <= 0 or norm == 0:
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
        Head.predict(self, shares, out)
        out[0] = self.mean + sqrt(self.variance) * out[0]
