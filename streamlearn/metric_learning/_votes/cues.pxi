"""How much each neighbour's vote counts, learned from how the earlier votes turned out.

The weights are softmax(cues @ trust). With d the distances, in ascending order, and u the
neighbours' offsets from the query, the four cues of neighbour i are

    closeness  -log(d[i] / d[-1] + 0.1)
    recency    log(1 + 10 / its age in rows)
    record     log((agreed + 1) / (met + 2)), over the neighbours it has had and been; for classes
    novelty    -2 u[i] . mean(u) / mean(d²), which is low on the side where the others crowd

`trust` follows AdaGrad on the Brier score, or for regression on the squared error. A target
that missed its own vote wildly is doubted: its weight falls with the square of the miss, until a
neighbour agrees with it.
"""

cimport cython
from libc.math cimport exp, fabs, log, sqrt
from libc.stdint cimport int64_t

from streamlearn.metric_learning._neighbors.neighbors cimport Query, Vote

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.metric_learning._neighbors.packing import narrowed, widened


cdef extern from "streamlearn/metric_learning/_distance/gaps.h" nogil:
    double sl_clip(double value, double bound) noexcept

cdef enum:
    CLOSENESS, RECENCY, RECORD, NOVELTY, N_CUES

cdef enum:
    AGREED, MET, SUSPICION, N_TALLIES

cdef Py_ssize_t SPARE_CANDIDATES = 3  # ranked exactly beside the k, since the search lags
cdef double[N_CUES] FIRST_TRUST = [2, 0, 1, 1]
cdef double[N_CUES] MOST_TRUST = [10, 3, 10, 10]
cdef double LAST_FEW = 10  # rows; any longer, and rows sorted by class would all favour the last
cdef double CUE_RATE = 0.3
cdef double CUE_MEMORY = 5000  # steps; the rate stops falling, so the trust follows drift
cdef double CUE_ERROR_MEMORY = 200
cdef double WILD = 20  # typical errors
cdef double NO_ERROR = 1e-150


cdef struct Voters:
    Py_ssize_t n
    const int* voters
    double* distances
    double* weights
    double* pulls
    double* cues  # one row of n for each cue


cdef inline Voters _voters(Query query, Py_ssize_t n, const int* voters) noexcept nogil:
    cdef double* memory = &query.ballot[0]
    return Voters(n, voters, &query.distances[0], memory, memory + n, memory + 2 * n)


@cython.final
cdef class CueVote(Vote):
    """The vote of k neighbours. Unless it `learns`, it weighs them by inverse distance."""

    cdef bint learns
    cdef double[N_CUES] trust
    cdef double[N_CUES] squares  # of its gradients
    cdef double typical_error
    cdef int64_t n_errors
    cdef double[:, ::1] records  # the tallies of each position in the window
    cdef double[N_TALLIES] newest_record

    def __init__(self, Py_ssize_t k, bint learns):
        self.learns = learns
        self.trust = FIRST_TRUST
        self.records = np.zeros((0, N_TALLIES))
        self.configure((k,))

    cdef int configure(self, settings) except -1:
        self.breadth = settings[0] + SPARE_CANDIDATES
        return 0

    cdef Vote twin(self):
        return CueVote(self.breadth - SPARE_CANDIDATES, self.learns)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        if self.window.capacity() > self.records.shape[0]:
            self.records = grown(self.records, self.window.capacity(), N_TALLIES)
        return 0

    cdef Py_ssize_t ballot_size(self) noexcept:
        return (2 + N_CUES) * min(self.breadth, self.window.capacity())

    cdef void answer(self, Query query, double* out) noexcept nogil:
        cdef Py_ssize_t i, n = self.search.rank(query, self.breadth)
        cdef Py_ssize_t k = min(n, self.breadth - SPARE_CANDIDATES)
        cdef Voters ballot = _voters(query, k, &query.found[0])
        cdef double target, total = 0
        self._weigh(query, ballot)
        for i in range(ballot.n):
            target = self.window.targets[ballot.voters[i]]
            total += ballot.weights[i]
            if self.classes is None:
                out[0] += ballot.weights[i] * target
            else:
                out[<Py_ssize_t>target] += ballot.weights[i]
        if n and self.classes is not None:
            for i in range(self.classes.width):
                out[i] /= total  # so that rounding leaves no share above 1

    cdef void _weigh(self, Query query, Voters ballot) noexcept nogil:
        """Fill the weights, which sum to 1. Exact matches take the whole vote."""
        cdef Py_ssize_t i, n = ballot.n, n_exact = 0
        cdef double total = 0
        while n_exact < n and ballot.distances[n_exact] == 0:
            n_exact += 1
        if self.learns and n:
            ballot.n = n_exact or n
            self._softmax(query, ballot)
        for i in range(n):
            if n_exact and i >= n_exact:
                ballot.weights[i] = 0
            elif not self.learns:
                ballot.weights[i] = 1 if n_exact else ballot.distances[0] / ballot.distances[i]
                ballot.weights[i] *= self.window.weights[ballot.voters[i]]
            total += ballot.weights[i]
        for i in range(n):
            ballot.weights[i] /= total

    cdef void _softmax(self, Query query, Voters ballot) noexcept nogil:
        cdef Py_ssize_t i, cue, n = ballot.n
        cdef double farthest = ballot.distances[n - 1], best = -1e300, total = 0, score
        cdef const double* record
        self.search.novelty(query, n, ballot.voters, ballot.cues + NOVELTY * n)
        for i in range(n):
            record = &self.records[ballot.voters[i], 0]
            ballot.cues[CLOSENESS * n + i] = (
                -log(ballot.distances[i] / farthest + 0.1) if farthest > 0 else 0
            )
            ballot.cues[RECENCY * n + i] = log(1 + LAST_FEW / self.window.age(ballot.voters[i]))
            ballot.cues[RECORD * n + i] = log((record[AGREED] + 1) / (record[MET] + 2))
            score = log(self.window.weights[ballot.voters[i]]) - record[SUSPICION]
            for cue in range(N_CUES):
                score += self.trust[cue] * ballot.cues[cue * n + i]
            ballot.weights[i] = score
            best = max(best, score)
        for i in range(n):
            ballot.weights[i] = exp(ballot.weights[i] - best)
            total += ballot.weights[i]
        for i in range(n):
            ballot.weights[i] /= total

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        """The search's own distances stand in for the exact ones, which would cost more."""
        cdef Py_ssize_t i, n = self.search.nearest(query, self.breadth - SPARE_CANDIDATES)
        cdef Voters ballot = _voters(query, n, &query.listed[0])
        cdef double agreement, agreed = 0, surprise = 0
        cdef double* record
        if not self.learns:
            return
        for i in range(n):
            ballot.distances[i] = sqrt(query.squares[i])
        if n:
            self._softmax(query, ballot)
            if self.classes is None:
                surprise = self._pull_to_value(ballot, target)
            else:
                self._pull_to_class(ballot, target)
            self._step(ballot, weight)
        for i in range(n):
            record = &self.records[ballot.voters[i], 0]
            agreement = self._agreement(self.window.targets[ballot.voters[i]], target)
            record[AGREED] += agreement
            record[MET] += 1
            if agreement > 0:
                record[SUSPICION] = surprise = 0
            agreed += agreement
        self.newest_record[AGREED], self.newest_record[MET] = agreed, n
        self.newest_record[SUSPICION] = 2 * log(surprise / WILD) if surprise > WILD else 0

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef int tally
        for tally in range(N_TALLIES):
            self.records[position, tally] = self.newest_record[tally]

    cdef void _step(self, Voters ballot, double weight) noexcept nogil:
        cdef Py_ssize_t i, cue
        cdef double slope, step
        for cue in range(N_CUES):
            slope = 0
            for i in range(ballot.n):
                slope += ballot.weights[i] * ballot.pulls[i] * ballot.cues[cue * ballot.n + i]
            slope *= weight
            self.squares[cue] += slope * slope - self.squares[cue] / CUE_MEMORY
            step = CUE_RATE * slope / sqrt(1 + self.squares[cue])
            self.trust[cue] = max(0, min(self.trust[cue] + step, MOST_TRUST[cue]))
        if self.classes is None:  # rare, large targets would earn a poor record, and be lost
            self.trust[RECORD] = 0

    cdef void _pull_to_class(self, Voters ballot, double label) noexcept nogil:
        """pulls[i] weights[i] = how fast twice the Brier score falls as i's score rises."""
        cdef const double* targets = &self.window.targets[0]
        cdef Py_ssize_t i, j
        cdef double residual, mean = 0
        for i in range(ballot.n):
            residual = targets[ballot.voters[i]] == label
            for j in range(ballot.n):
                if targets[ballot.voters[j]] == targets[ballot.voters[i]]:
                    residual -= ballot.weights[j]
            ballot.pulls[i] = residual
            mean += ballot.weights[i] * residual
        for i in range(ballot.n):
            ballot.pulls[i] = 4 * (ballot.pulls[i] - mean)

    cdef double _pull_to_value(self, Voters ballot, double target) noexcept nogil:
        """The same for half the squared error. Return the error; both are in typical errors."""
        cdef const double* targets = &self.window.targets[0]
        cdef Py_ssize_t i
        cdef double unit = self.typical_error, miss = 0, error
        for i in range(ballot.n):
            miss += ballot.weights[i] * (target - targets[ballot.voters[i]])
            ballot.pulls[i] = 0
        if fabs(miss) < NO_ERROR:  # or targets that are mostly zero would leave no unit
            return 0
        self.n_errors += 1
        error = min(fabs(miss), WILD * unit) if unit > 0 else fabs(miss)
        unit = self.typical_error = unit + (error - unit) / min(self.n_errors, CUE_ERROR_MEMORY)
        for i in range(ballot.n):
            ballot.pulls[i] = (
                sl_clip(miss / unit, WILD)
                * sl_clip((targets[ballot.voters[i]] - target + miss) / unit, WILD)
            )
        return fabs(miss) / unit

    cdef double _agreement(self, double a, double b) noexcept nogil:
        if a == b or self.classes is not None or fabs(a - b) >= 3 * self.typical_error:
            return a == b
        return 1 - fabs(a - b) / (3 * self.typical_error)

    cdef int take_over(self, list parts, list origins) except -1:
        cdef CueVote part
        cdef Py_ssize_t position, theirs
        self.trust = np.mean([part.trust for part in parts], axis=0)
        self.squares = np.mean([part.squares for part in parts], axis=0)
        self.typical_error = np.mean([part.typical_error for part in parts])
        self.n_errors = max([part.n_errors for part in parts])
        for position, (part, theirs) in enumerate(origins):
            self.records[position, :] = part.records[theirs, :]
        return 0

    cdef dict dump(self):
        return {
            "trust": np.array(self.trust),
            "squares": np.array(self.squares),
            "typical_error": self.typical_error,
            "n_errors": self.n_errors,
            "records": narrowed(np.array(self.records[:self.window.extent])),
        }

    cdef int load(self, fields) except -1:
        self.trust = fields.array("trust", (N_CUES,), low=0, high=1e3)
        self.squares = fields.array("squares", (N_CUES,), low=0)
        self.typical_error = fields.real("typical_error", 0, 1e101)
        self.n_errors = fields.integer("n_errors")
        records = widened(fields, "records", (self.window.extent, N_TALLIES), low=0, high=1e18)
        self.records = grown(records, self.window.capacity(), N_TALLIES)
        return 0
