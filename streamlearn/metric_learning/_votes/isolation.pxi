"""How isolated a row is, as a rank among the recent rows."""

cimport cython
from libc.stdint cimport int64_t

from streamlearn.metric_learning._neighbors.neighbors cimport Query, Vote

from streamlearn._core.layout import Array

cdef int64_t FEWEST_FOR_RANK = 8  # rows; before, scores tie, and a quantile filter flags all
cdef double FEWEST_FOR_TAIL = 32  # rows, before lying beyond all of them says more than a rank
cdef double TAIL_POWER = 4
cdef double MOST_WITHHELD = 4  # in a row: a longer run is an incident, and no sign of the usual
cdef double TAIL_SPANS = 1.5  # how far past the greatest isolation, in its distances from the mean
cdef double SPARE_ROOM = 1.2  # withheld rows, for each that fits above the best learned score


cdef struct Verdict:
    double isolation
    double score
    bint is_record  # no recent stored row scored as high
    bint is_in_tail
    bint was_asked  # by the user, and has not been learned since
    double n_withheld  # records just before it that were asked about and never learned
    double ceiling  # the lowest of their scores


@cython.final
cdef class IsolationVote(Vote):
    """The answer is the share of recent rows that were less isolated when they arrived.

    Isolation is the mean distance from k neighbours, of which the i-th has weight 1 / i. Each
    doubling of the neighbourhood then counts alike, so both a lone row near a crowd and a small
    crowd far from the rest stand out. Rows that came while the window held under two thirds of
    what it holds now had too few neighbours to compare with, and are left out.

    A filter scores each row, and learns it unless it is an alarm. The stored rows then lack their
    top ranks, and each turn of the window would cut off more. So when a row is scored and then
    learned, the records that were scored just before it and withheld count as recent rows too.
    They must look like a filter's: they lie just past the stored rows, they fit in the ranks above
    the best learned score, and no row that scores higher is learned after them.
    """

    cdef public double[::1] isolations, scores, withheld, ceilings  # by position, as on arrival

    FIELDS = (
        *Vote.FIELDS,
        Array("isolations", ("positions",), low=0),
        Array("scores", ("positions",), low=0, high=1),
        Array("withheld", ("positions",), low=0, high=MOST_WITHHELD),
        Array("ceilings", ("positions",), low=0, high=1),
    )

    def __init__(self, Py_ssize_t k):
        self.configure((k,))

    cdef int configure(self, settings) except -1:
        self.breadth = settings[0]
        return 0

    cpdef Vote twin(self):
        return IsolationVote(self.breadth)

    cdef Py_ssize_t scratch_size(self) noexcept:
        return sizeof(Verdict) // sizeof(double)

    cdef Verdict* _judge(self, Query query) noexcept nogil:
        cdef Verdict* verdict = <Verdict*>&query.scratch[0]
        cdef Py_ssize_t i
        cdef double distances = 0, weights = 0
        if query.has_evidence:
            return verdict
        if not (verdict.was_asked and verdict.is_record):
            verdict.n_withheld = 0
        elif verdict.is_in_tail:
            verdict.ceiling = min(verdict.score, verdict.ceiling if verdict.n_withheld else 1)
            verdict.n_withheld += 1
        verdict.was_asked, query.has_evidence = False, True
        for i in range(self.search.nearest(query, self.breadth)):
            distances += self.search.distance(query, query.listed[i]) / (i + 1)
            weights += 1.0 / (i + 1)
        verdict.isolation = distances / max(weights, 1)
        self._score(verdict)
        return verdict

    cdef void _score(self, Verdict* verdict) noexcept nogil:
        cdef const int64_t* stamps = &self.window.stamps[0]
        cdef int64_t first = 2 * self.window.count // 3
        cdef Py_ssize_t position, n = 0, n_less = 0
        cdef double most = 0, best = 0, total = 0, n_above = 1
        for position in range(self.window.extent):
            if stamps[position] >= first:
                n += 1
                n_less += self.isolations[position] < verdict.isolation
                n_above += self.withheld[position]
                total += self.isolations[position]
                most, best = max(most, self.isolations[position]), max(best, self.scores[position])
        if best:
            n_above = max(1, min(n_above, SPARE_ROOM * n * (1 - best) / best))
        verdict.score = n_less / (n + n_above) if self.window.arrivals >= FEWEST_FOR_RANK else 0
        if verdict.isolation > most and n >= FEWEST_FOR_TAIL:
            verdict.score = 1 - n_above / (n + n_above) * (most / verdict.isolation) ** TAIL_POWER
        verdict.is_record = verdict.score > best
        verdict.is_in_tail = verdict.isolation <= most + TAIL_SPANS * (most - total / max(n, 1))

    cdef void answer(self, Query query, double* out) noexcept nogil:
        cdef Verdict* verdict = self._judge(query)
        out[0], verdict.was_asked = verdict.score, True

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        self._judge(query)

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef Verdict* verdict = <Verdict*>&query.scratch[0]
        self.isolations[position], self.scores[position] = verdict.isolation, verdict.score
        if verdict.was_asked and verdict.n_withheld:
            self.withheld[position] = min(verdict.n_withheld, MOST_WITHHELD)
            self.ceilings[position] = verdict.ceiling
        verdict.was_asked = False
        if verdict.is_record and self._is_above_a_ceiling(verdict.score):
            self.withheld[:] = 0
            self.ceilings[:] = 0

    cdef bint _is_above_a_ceiling(self, double score) noexcept nogil:
        cdef Py_ssize_t position
        for position in range(self.window.extent):
            if self.withheld[position] and score > self.ceilings[position]:
                return True
        return False

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.isolations[position] = self.scores[position] = 0
        self.withheld[position] = self.ceilings[position] = 0
