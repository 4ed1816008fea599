"""What every predictor on topic shares has: weights, their running average, and a tilt."""

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport axpy, matvec, scale

from streamlearn._core.layout import Array, Integer


cdef class Head(Part):
    """A linear function of the shares. `y` is a class's number, or a real target."""

    cdef readonly Py_ssize_t n_topics
    cdef double aggressiveness
    cdef double supervision
    cdef double horizon

    # A row for each output. The averages predict; the latest weights learn.
    cdef public Py_ssize_t n_outputs
    cdef public double[:, ::1] weights
    cdef public double[:, ::1] averages
    cdef public long long n_labelled

    # What `learn` asks of the dictionary: how to code the document again, and how much it counts.
    cdef bint is_tilted
    cdef public double[::1] tilt
    cdef double emphasis
    cdef double head_start  # of a topic that it starts afresh, as a share of the mean size

    FIELDS = (
        Integer("n_outputs"),
        Array("weights", ("n_outputs", "n_topics"), low=-1e30, high=1e30),
        Array("averages", ("n_outputs", "n_topics"), low=-1e30, high=1e30),
        Integer("n_labelled"),
        Array("tilt", ("n_topics",), stored=False),
    )

    def __init__(
        self, Py_ssize_t n_topics, double aggressiveness, double supervision, double horizon
    ):
        self.n_topics = n_topics
        self.aggressiveness = aggressiveness
        self.supervision = supervision
        self.horizon = horizon
        self.allocate()

    cdef void restart(self) noexcept nogil:
        """Forget the real targets met, since one of them has turned out to be false."""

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
