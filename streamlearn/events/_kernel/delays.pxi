"""Outcomes that come at different speeds, and how long to hold each back so that none is favoured.

A cancellation is known at once, and a stay only at check-out, so the labels in hand are no fair
sample. Let F_k(d | x) be the chance that outcome k is known within d. A label of outcome y that
took d is learned only after

    max over k of F_k^-1(F_y(d | x) | x),

the time that the slowest outcome would have taken on as quick a day. Every outcome of a row is then
learned with the same delay, in distribution, so what has been learned is a sample chosen by x
alone, and p(y | x) is unbiased. If the delay does not depend on the outcome, little is held back.

F_k is a line for the mean delay, times the recent ratios of delays to that mean. A line goes on
beyond the rows seen, so it knows of a stay that is a year ahead when the log is a month old.
"""

cimport cython

from streamlearn._core.part cimport Part

from streamlearn._core.layout import Array, Axis, Child, Value

cdef enum:
    MOST_OUTCOMES = 16  # later classes count as one
    N_CLUES = 32  # the first numbers and dates of a row
    N_RATIOS = 64

cdef double NEVER = -1e300  # a time before all others
cdef double DELAY_MEMORY = 2000, DELAY_RIDGE = 5, DELAY_THRESHOLD = 2
cdef double SHORTEST_SHARE = 0.1  # of an outcome's mean delay: a ratio needs a positive divisor


@cython.final
cdef class Pace(Part):
    """The delays of one outcome."""

    cdef public Line line
    cdef public double[::1] ratios  # a ring
    cdef public double[::1] ascending

    FIELDS = (
        Axis("inputs", "n_clues"),
        Axis("fits", "n_fits"),
        Child("line"),
        Array("ratios", (N_RATIOS,), low=0),
        Array("ascending", (N_RATIOS,), low=0),
    )
    n_clues, n_fits = N_CLUES, 1

    def __init__(self):
        self.line = Line(DELAY_MEMORY, DELAY_RIDGE, DELAY_THRESHOLD, reach=1e6)
        self.line.grow("inputs", N_CLUES, N_CLUES)
        self.allocate()

    cdef double _mean(self, Py_ssize_t n, const double* clues) noexcept nogil:
        cdef double mean
        self.line.score(n, clues, 1, &mean)
        return max(mean, 0) + SHORTEST_SHARE * self.line.levels[0] + 1e-9

    cdef double learn(self, Py_ssize_t n, const double* clues, double delay) noexcept nogil:
        """Return the share of recent delays that were shorter for their rows."""
        cdef Py_ssize_t i, count = min(self.line.n_rows, N_RATIOS), at = count
        cdef double* oldest = &self.ratios[self.line.n_rows % N_RATIOS]
        cdef double* ascending = &self.ascending[0]
        cdef double score, miss, ratio, rank = 0.5
        self.line.score(n, clues, 1, &score)
        miss = delay - score
        self.line.learn(n, clues, 1, &score, &miss, 1)
        ratio = delay / self._mean(n, clues)
        for i in range(count):
            rank += (ascending[i] < ratio) + 0.5 * (ascending[i] == ratio)
        if count == N_RATIOS:
            at = 0
            while at < count - 1 and ascending[at] != oldest[0]:
                at += 1
            for i in range(at, count - 1):
                ascending[i] = ascending[i + 1]
            at = count - 1
        while at and ascending[at - 1] > ratio:
            ascending[at] = ascending[at - 1]
            at -= 1
        ascending[at] = oldest[0] = ratio
        return rank / (count + 1)

    cdef double delay_at(self, Py_ssize_t n, const double* clues, double rank) noexcept nogil:
        cdef Py_ssize_t count = min(self.line.n_rows, N_RATIOS)
        return self.ascending[min(<Py_ssize_t>(rank * count), count - 1)] * self._mean(n, clues)


@cython.final
cdef class Delays(Part):
    cdef list paces  # by outcome
    cdef Columns columns
    cdef double[N_CLUES] clues
    cdef Py_ssize_t n_clues, n_seen

    FIELDS = (Value("outcomes"),)

    def __init__(self, Columns columns):
        self.columns, self.paces = columns, []

    @property
    def outcomes(self):
        return {str(k): self.paces[k].dump() for k in range(len(self.paces)) if self.has_seen(k)}

    @outcomes.setter
    def outcomes(self, fields):
        fields = fields.section("outcomes")
        for k in range(MOST_OUTCOMES):
            if str(k) in fields:
                self.reserve(k + 1)
                self.paces[k].load(fields.section(str(k)))
                self.n_seen += self.has_seen(k)

    cdef int reserve(self, Py_ssize_t n_outcomes) except -1:
        while len(self.paces) < n_outcomes:
            self.paces.append(Pace())
        return 0

    cdef bint has_seen(self, Py_ssize_t outcome) noexcept:
        return (<Pace>self.paces[outcome]).line.n_rows > 0

    cdef void _gather_clues(self, const double* features) noexcept:
        cdef Py_ssize_t slot
        self.n_clues = 0
        for slot in range(self.columns.features.width):
            if self.columns.feature_kinds[slot] == AMOUNT and self.n_clues < N_CLUES:
                self.clues[self.n_clues] = features[slot]
                self.n_clues += 1

    cdef void learn(self, Event event, const double* features) noexcept:
        self.n_seen += not self.has_seen(event.outcome)
        self._gather_clues(features)
        event.rank = (<Pace>self.paces[event.outcome]).learn(self.n_clues, self.clues, event.delay)

    cdef double due(self, Event event, const double* features, double now) noexcept:
        """When to learn this label, or else to look again with what is known of delays by then."""
        cdef Py_ssize_t outcome
        cdef double slowest = 0
        self._gather_clues(features)
        for outcome in range(len(self.paces)):
            if outcome != event.outcome and self.has_seen(outcome):
                slowest = max(
                    slowest,
                    (<Pace>self.paces[outcome]).delay_at(self.n_clues, self.clues, event.rank),
                )
        if slowest <= event.delay:
            return NEVER
        return event.time + min(slowest, max(2 * (now - event.time), 0) + slowest / 16)
