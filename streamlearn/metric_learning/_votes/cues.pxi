"""How much each neighbour's vote counts, learned from how the earlier votes turned out.

The weights are softmax(cues @ trust). With d the distances, in ascending order, and u the
neighbours' offsets from the query, the four cues of neighbour i are

    closeness  -log(d[i] / d[-1] + 0.1)
    recency    log(1 + 10 / its age in rows)
    record     log((agreed + 1) / (met + 2)), over the neighbours it has had and been; for classes
    novelty    -2 u[i] . mean(u) / mean(d²), which is low on the side where the others crowd

`trust` follows AdaGrad on the Brier score, or for regression on the squared error. Rare, large
targets lie apart and are seldom neighbours, so a number's score also gains `tilt` times the target
in deviations. The tilt sums the misses, which makes the answers add up to the targets. A class's
probability is its share of the vote, mixed with an even share for all. The weight of that mixture
is the likeliest one for the labels so far, by online EM (Cappé and Moulines, 2009).
"""

cimport cython
from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.softmax cimport softmax
from streamlearn.metric_learning._distance.distance cimport UNCOUPLED
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote, Window

import numpy as np

from streamlearn._core.layout import Array, Child, Integer, Real

cdef enum:
    CLOSENESS, RECENCY, RECORD, NOVELTY, N_CUES

cdef enum:
    AGREED, MET, N_TALLIES

cdef Py_ssize_t SPARE_CANDIDATES = 3  # ranked exactly beside the k, since the search lags
cdef double[N_CUES] FIRST_TRUST = [2, 0, 1, 1]
cdef double[N_CUES] MOST_TRUST = [10, 3, 10, 10]
cdef double LAST_FEW = 10  # rows; any longer, and rows sorted by class would all favour the last
cdef double CUE_RATE = 0.3
cdef double CUE_MEMORY = 5000  # steps; the rate stops falling, so the trust follows drift
cdef double ERROR_MEMORY = 200  # rows
cdef double LONGEST_PULL = 20  # typical errors: no one row may decide the trust
cdef double NO_ERROR = 1e-150
cdef double TILT_RATE = 5, TILT_PRIOR = 2500  # a miss of one deviation adds 5 / (2500 + rows)
cdef double MOST_TILT = 1, MOST_TILTED = 3  # the latter in deviations
cdef double EVEN_MEMORY = 1000  # rows
cdef double LEAST_EVEN = 1e-3  # as if one of those rows had had no vote for its class


cdef struct Voters:
    Py_ssize_t n
    int* positions
    double* distances
    double* weights
    double* pulls
    double* cues  # one row of n for each cue


@cython.final
cdef class CueVote(Vote):
    """The vote of k neighbours. Unless it `learns`, it weighs them by inverse distance."""

    cdef bint learns
    cdef readonly TargetSummary targets  # None for classes
    cdef public double[::1] trust, squares  # and the squares of its gradients
    cdef public double typical_error, tilt, even_share
    cdef public int64_t n_errors
    cdef public double[:, ::1] records
    cdef double[N_TALLIES] newest_record

    FIELDS = (
        *Vote.FIELDS,
        Child("targets"),
        Array("trust", (N_CUES,), low=0, high=1e3),
        Array("squares", (N_CUES,), low=0),
        Real("typical_error", 0, 1e101),
        Real("tilt", -MOST_TILT, MOST_TILT),
        Real("even_share", LEAST_EVEN, 1 - LEAST_EVEN),
        Integer("n_errors"),
        Array("records", ("positions", N_TALLIES), low=0, high=1e18),
    )

    def __init__(self, Py_ssize_t k, bint learns):
        self.learns, self.even_share = learns, 0.5
        self.configure((k,))

    cdef int configure(self, settings) except -1:
        self.breadth = settings[0] + SPARE_CANDIDATES
        return 0

    cpdef Vote twin(self):
        return CueVote(self.breadth - SPARE_CANDIDATES, self.learns)

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        self.targets = TargetSummary() if classes is None else None
        Vote.attach(self, search, features, classes)
        self.trust = np.array(FIRST_TRUST)
        return 0

    cdef Py_ssize_t scratch_size(self) noexcept:
        return (2 + N_CUES) * min(self.breadth, self.window.capacity())

    cdef Voters _voters(self, Query query, Py_ssize_t n_found) noexcept nogil:
        """The first k of the rows that the query has found, of those whose targets count."""
        cdef Py_ssize_t i, n = 0
        cdef double* memory = &query.scratch[0]
        for i in range(n_found):
            query.found[n], query.distances[n] = query.found[i], query.distances[i]
            n += self.targets is None or self.targets.believes(self.window.targets[query.found[i]])
        n = min(n, self.breadth - SPARE_CANDIDATES)
        return Voters(n, &query.found[0], &query.distances[0], memory, memory + n, memory + 2 * n)

    # Answering

    cdef void answer(self, Query query, double* out) noexcept nogil:
        cdef Voters voters = self._voters(query, self.search.rank(query, self.breadth))
        cdef Py_ssize_t i
        self._weigh(query, voters)
        if self.classes is None:
            out[0] = self._mean(query, voters) if voters.n else self.targets.mean()
            return
        for i in range(voters.n):
            out[<Py_ssize_t>self.window.targets[voters.positions[i]]] += voters.weights[i]
        cdef double even = self.even_share if voters.n else 1
        for i in range(self.classes.count):
            out[self.classes.order[i]] = min(
                (1 - even) * out[self.classes.order[i]] + even / self.classes.count, 1
            )

    cdef double _mean(self, Query query, Voters voters) noexcept nogil:
        """Where the query's category is new, what the voters owe to their own is taken off."""
        cdef bint is_novel = _has_new_feature(self.search.metric, query)
        cdef Py_ssize_t i
        cdef double target, mean = 0
        for i in range(voters.n):
            target = self.window.targets[voters.positions[i]]
            if is_novel:
                target -= self._effects_unknown_to(query, self.window.row(voters.positions[i]))
            mean += voters.weights[i] * target
        return self.targets.bounded(mean)

    cdef double _effects_unknown_to(self, Query query, Row voter) noexcept nogil:
        cdef Py_ssize_t i
        cdef int column
        cdef double total = 0
        for i in range(voter.nnz):
            column = self.features.column_ids[voter.slots[i]]
            if (
                column >= 0
                and self.search.metric.coupling.places[voter.slots[i]] != UNCOUPLED
                and not _has_known_category(self.search.metric, query.given, column)
            ):
                total += _effect(self.window, self.targets, voter.slots[i])
        return total

    cdef void _weigh(self, Query query, Voters voters) noexcept nogil:
        """Fill the weights, which sum to 1. Exact matches take the whole vote."""
        cdef Py_ssize_t i, n = voters.n, n_exact = 0
        cdef double total = 0
        while n_exact < n and voters.distances[n_exact] == 0:
            n_exact += 1
        if self.learns and n:
            voters.n = n_exact or n
            self._softmax(query, voters)
        for i in range(n):
            if n_exact and i >= n_exact:
                voters.weights[i] = 0
            elif not self.learns:
                voters.weights[i] = 1 if n_exact else voters.distances[0] / voters.distances[i]
                voters.weights[i] *= self.window.weights[voters.positions[i]]
            total += voters.weights[i]
        for i in range(n):
            voters.weights[i] /= total

    cdef void _softmax(self, Query query, Voters voters) noexcept nogil:
        cdef Py_ssize_t i, cue, n = voters.n
        cdef double farthest = voters.distances[n - 1]
        cdef const double* record
        self.search.novelty(query, n, voters.positions, voters.cues + NOVELTY * n)
        for i in range(n):
            record = &self.records[voters.positions[i], 0]
            voters.cues[CLOSENESS * n + i] = (
                -log(voters.distances[i] / farthest + 0.1) if farthest > 0 else 0
            )
            voters.cues[RECENCY * n + i] = log(1 + LAST_FEW / self.window.age(voters.positions[i]))
            voters.cues[RECORD * n + i] = log((record[AGREED] + 1) / (record[MET] + 2))
            voters.weights[i] = log(self.window.weights[voters.positions[i]])
            if self.classes is None:
                voters.weights[i] += self._tilt_of(self.window.targets[voters.positions[i]])
            for cue in range(N_CUES):
                voters.weights[i] += self.trust[cue] * voters.cues[cue * n + i]
        softmax(n, voters.weights, voters.weights)

    cdef inline double _tilt_of(self, double target) noexcept nogil:
        cdef double deviation = self.targets.deviation()
        if not deviation:
            return 0
        return self.tilt * _clip((target - self.targets.mean()) / deviation, MOST_TILTED)

    # Learning

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        """The search's own distances stand in for the exact ones, which would cost more."""
        cdef Py_ssize_t i, n = self.search.nearest(query, self.breadth - SPARE_CANDIDATES)
        self.newest_record[AGREED] = self.newest_record[MET] = 0
        if self.classes is None:
            if not self.targets.screen(query.given, target, weight, self.window):
                return
            if self.targets.guard.has_retracted:
                self.typical_error = self.tilt = self.n_errors = 0
        for i in range(n):
            query.found[i], query.distances[i] = query.listed[i], sqrt(query.squares[i])
        cdef Voters voters = self._voters(query, n)
        if not voters.n:
            return
        if self.learns:
            self._softmax(query, voters)
        else:
            self._weigh(query, voters)
        if self.classes is None:
            self._pull_to_value(voters, target, weight)
        else:
            self._pull_to_class(voters, target)
        if self.learns:
            self._step(voters, weight)
            self._record(voters, target)

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef int tally
        for tally in range(N_TALLIES):
            self.records[position, tally] = self.newest_record[tally]

    cdef void _step(self, Voters voters, double weight) noexcept nogil:
        cdef Py_ssize_t i, cue
        cdef double slope, step
        for cue in range(N_CUES):
            slope = 0
            for i in range(voters.n):
                slope += voters.weights[i] * voters.pulls[i] * voters.cues[cue * voters.n + i]
            slope *= weight
            self.squares[cue] += slope * slope - self.squares[cue] / CUE_MEMORY
            step = CUE_RATE * slope / sqrt(1 + self.squares[cue])
            self.trust[cue] = max(0, min(self.trust[cue] + step, MOST_TRUST[cue]))
        if self.classes is None:  # rare, large targets would earn a poor record, and be lost
            self.trust[RECORD] = 0

    cdef void _record(self, Voters voters, double target) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint agrees
        for i in range(0 if self.classes is None else voters.n):
            agrees = self.window.targets[voters.positions[i]] == target
            self.records[voters.positions[i], AGREED] += agrees
            self.records[voters.positions[i], MET] += 1
            self.newest_record[AGREED] += agrees
            self.newest_record[MET] += 1

    cdef void _pull_to_class(self, Voters voters, double label) noexcept nogil:
        """pulls[i] weights[i] = how fast twice the Brier score falls as i's score rises."""
        cdef const double* targets = &self.window.targets[0]
        cdef Py_ssize_t i, j
        cdef double residual, mean = 0, share = 0, even = self.even_share / self.classes.count
        for i in range(voters.n):
            residual = targets[voters.positions[i]] == label
            share += residual * voters.weights[i]
            for j in range(voters.n):
                if targets[voters.positions[j]] == targets[voters.positions[i]]:
                    residual -= voters.weights[j]
            voters.pulls[i] = residual
            mean += voters.weights[i] * residual
        for i in range(voters.n):
            voters.pulls[i] = 4 * (voters.pulls[i] - mean)
        self.n_errors += 1
        even /= even + (1 - self.even_share) * share
        self.even_share += (even - self.even_share) / min(sqrt(4 * self.n_errors), EVEN_MEMORY)
        self.even_share = max(LEAST_EVEN, min(self.even_share, 1 - LEAST_EVEN))

    cdef void _pull_to_value(self, Voters voters, double target, double weight) noexcept nogil:
        """The same for half the squared error, in typical errors. It also moves the tilt."""
        cdef const double* targets = &self.window.targets[0]
        cdef Py_ssize_t i
        cdef double unit = self.typical_error, miss = 0, error, rate
        for i in range(voters.n):
            miss += voters.weights[i] * (target - targets[voters.positions[i]])
            voters.pulls[i] = 0
        if fabs(miss) < NO_ERROR:  # or targets that are mostly zero would leave no unit
            return
        if self.learns and self.targets.deviation():
            rate = weight * TILT_RATE / (TILT_PRIOR + self.targets.moments[0])
            self.tilt = _clip(self.tilt + rate * miss / self.targets.deviation(), MOST_TILT)
        self.n_errors += 1
        error = min(fabs(miss), LONGEST_PULL * unit) if unit > 0 else fabs(miss)
        unit = self.typical_error = unit + (error - unit) / min(self.n_errors, ERROR_MEMORY)
        for i in range(voters.n):
            voters.pulls[i] = (
                _clip(miss / unit, LONGEST_PULL)
                * _clip((targets[voters.positions[i]] - target + miss) / unit, LONGEST_PULL)
            )


cdef double _effect(Window window, TargetSummary targets, int slot) noexcept nogil:
    """How far the mean target of the stored rows with a category lies above that of all."""
    cdef double[2] weights = [0, 0], sums = [0, 0]
    cdef Py_ssize_t position, i
    cdef bint has_it
    cdef Row row
    for position in range(window.extent):
        if targets.believes(window.targets[position]):
            row, has_it = window.row(position), False
            for i in range(row.nnz):
                has_it |= row.slots[i] == slot
            weights[has_it] += window.weights[position]
            sums[has_it] += window.weights[position] * window.targets[position]
    return sums[True] / weights[True] - (sums[0] + sums[1]) / (weights[0] + weights[1])
