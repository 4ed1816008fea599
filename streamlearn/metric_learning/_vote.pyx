"""How much each neighbour's vote counts, learned from how the earlier votes turned out.

The weights are softmax(cues @ trust). With d the distances, in ascending order, and u the
neighbours' offsets from the query, the four cues of neighbour i are

    closeness  -log(d[i] / d[-1] + 0.1)
    recency    log(1 + 10 / its age in rows)
    record     log((agreed + 1) / (met + 2)), over the neighbours it has had and been
    novelty    -2 u[i] . mean(u) / mean(d²), which is low on the side where the others crowd

`trust` follows AdaGrad on the Brier score, or for regression on the squared error. A target
that missed its own vote wildly is doubted: its weight falls with the square of the miss, until a
neighbour agrees with it.
"""

cimport cython
from libc.math cimport exp, fabs, log, sqrt

from streamlearn.metric_learning._search cimport Search
from streamlearn.metric_learning._window cimport Window

import numpy as np

from streamlearn._core.arrays import grown


cdef extern from "streamlearn/metric_learning/gaps.h" nogil:
    double sl_clip(double value, double bound) noexcept

cdef double[N_CUES] FIRST_TRUST = [2, 0, 1, 1]
cdef double[N_CUES] MOST_TRUST = [10, 3, 10, 10]
cdef double RECENT = 10  # rows; any longer, and rows sorted by class would all favour the last
cdef double RATE = 0.3
cdef double MEMORY = 5000  # steps; the rate stops falling, so the trust follows drift
cdef double ERROR_MEMORY = 200
cdef double WILD = 20  # typical errors
cdef double NO_ERROR = 1e-150


@cython.final
cdef class Vote:
    """Unless it `learns`, it weighs by inverse distance."""

    def __init__(self, Window window, Search search, bint regression, bint learns):
        self.window, self.search = window, search
        self.regression, self.learns = regression, learns
        self.trust = FIRST_TRUST
        self.records = np.zeros((0, N_TALLIES))
        self.weights = np.zeros(0)
        self.reserve(1)

    cdef int reserve(self, Py_ssize_t k) except -1:
        """Make room for k voters, and for the window as it now stands."""
        if self.window.targets.shape[0] > self.records.shape[0]:
            self.records = grown(self.records, self.window.targets.shape[0], N_TALLIES)
        if k > self.weights.shape[0]:
            self.cues, self.pulls = np.zeros((N_CUES, k)), np.zeros(k)
            self.weights = np.zeros(k)
        return 0

    cdef void weigh(self, Py_ssize_t n, const int* voters, const double* distances) noexcept nogil:
        """Fill `weights`, which sum to 1. Exact matches take the whole vote."""
        cdef Py_ssize_t i, n_exact = 0
        cdef double total = 0
        while n_exact < n and distances[n_exact] == 0:
            n_exact += 1
        if self.learns and n:
            self._softmax(n_exact or n, voters, distances)
        for i in range(n):
            if n_exact and i >= n_exact:
                self.weights[i] = 0
            elif not self.learns:
                self.weights[i] = 1 if n_exact else distances[0] / distances[i]
            total += self.weights[i]
        for i in range(n):
            self.weights[i] /= total

    cdef void _softmax(
        self, Py_ssize_t n, const int* voters, const double* distances
    ) noexcept nogil:
        cdef Py_ssize_t i, cue
        cdef double farthest = distances[n - 1], best = -1e300, total = 0, score
        self.search.novelty(n, voters, &self.cues[NOVELTY, 0])
        for i in range(n):
            self.cues[CLOSENESS, i] = -log(distances[i] / farthest + 0.1) if farthest > 0 else 0
            self.cues[RECENCY, i] = log(1 + RECENT / self.window.age(voters[i]))
            self.cues[RECORD, i] = log(
                (self.records[voters[i], AGREED] + 1) / (self.records[voters[i], MET] + 2)
            )
            score = -self.records[voters[i], DOUBT]
            for cue in range(N_CUES):
                score += self.trust[cue] * self.cues[cue, i]
            self.weights[i] = score
            best = max(best, score)
        for i in range(n):
            self.weights[i] = exp(self.weights[i] - best)
            total += self.weights[i]
        for i in range(n):
            self.weights[i] /= total

    cdef void learn(
        self, Py_ssize_t n, const int* voters, const double* distances, double target
    ) noexcept nogil:
        """Learn from the vote on the row that the window will take next."""
        cdef Py_ssize_t i, position = self.window.arrivals % self.window.size
        cdef double agreement, agreed = 0, surprise = 0
        if n:
            self._softmax(n, voters, distances)
            if self.regression:
                surprise = self._pull_to_value(n, voters, target)
            else:
                self._pull_to_class(n, voters, target)
            self._step(n)
        for i in range(n):
            agreement = self._agreement(self.window.targets[voters[i]], target)
            self.records[voters[i], AGREED] += agreement
            self.records[voters[i], MET] += 1
            if agreement > 0:
                self.records[voters[i], DOUBT] = surprise = 0
            agreed += agreement
        self.records[position, AGREED], self.records[position, MET] = agreed, n
        self.records[position, DOUBT] = 2 * log(surprise / WILD) if surprise > WILD else 0

    cdef void _step(self, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, cue
        cdef double slope, step
        for cue in range(N_CUES):
            slope = 0
            for i in range(n):
                slope += self.weights[i] * self.pulls[i] * self.cues[cue, i]
            self.squares[cue] += slope * slope - self.squares[cue] / MEMORY
            step = RATE * slope / sqrt(1 + self.squares[cue])
            self.trust[cue] = max(0, min(self.trust[cue] + step, MOST_TRUST[cue]))

    cdef void _pull_to_class(self, Py_ssize_t n, const int* voters, double label) noexcept nogil:
        """pulls[i] weights[i] = how fast twice the Brier score falls as i's score rises."""
        cdef const double* targets = &self.window.targets[0]
        cdef Py_ssize_t i, j
        cdef double residual, mean = 0
        for i in range(n):
            residual = targets[voters[i]] == label
            for j in range(n):
                residual -= self.weights[j] * (targets[voters[j]] == targets[voters[i]])
            self.pulls[i] = residual
            mean += self.weights[i] * residual
        for i in range(n):
            self.pulls[i] = 4 * (self.pulls[i] - mean)

    cdef double _pull_to_value(self, Py_ssize_t n, const int* voters, double target) noexcept nogil:
        """The same for half the squared error. Return the error; both are in typical errors."""
        cdef const double* targets = &self.window.targets[0]
        cdef Py_ssize_t i
        cdef double unit = self.typical_error, miss = 0, error
        for i in range(n):
            miss += self.weights[i] * (target - targets[voters[i]])
            self.pulls[i] = 0
        if fabs(miss) < NO_ERROR:  # or targets that are mostly zero would leave no unit
            return 0
        self.n_errors += 1
        error = min(fabs(miss), WILD * unit) if unit > 0 else fabs(miss)
        unit = self.typical_error = unit + (error - unit) / min(self.n_errors, ERROR_MEMORY)
        for i in range(n):
            self.pulls[i] = (
                sl_clip(miss / unit, WILD)
                * sl_clip((targets[voters[i]] - target + miss) / unit, WILD)
            )
        return fabs(miss) / unit

    cdef double _agreement(self, double a, double b) noexcept nogil:
        if a == b or not self.regression or fabs(a - b) >= 3 * self.typical_error:
            return a == b
        return 1 - fabs(a - b) / (3 * self.typical_error)

    cdef dict dump(self):
        return {
            "trust": np.array(self.trust),
            "squares": np.array(self.squares),
            "typical_error": self.typical_error,
            "n_errors": self.n_errors,
            "records": np.array(self.records[:self.window.count]),
        }

    cdef int load(self, fields) except -1:
        self.trust = fields.array("trust", (N_CUES,), low=0, high=10)
        self.squares = fields.array("squares", (N_CUES,), low=0)
        self.typical_error = fields.real("typical_error", 0, 1e101)
        self.n_errors = fields.integer("n_errors")
        records = fields.array("records", (self.window.count, N_TALLIES), low=0, high=1e18)
        self.records = grown(records, self.window.targets.shape[0], N_TALLIES)
        return 0
