"""A number as a blend of the neighbours' means, with the least squared error online.

A neighbour's target is read in three ways: as it is, moved along a learned slope to where the
query lies, and moved by what the forest says of the two rows. Each weighting gives a mean of each
reading. The answer is one of these means, plus `mix` times the others' differences from it, so it
moves with the targets' level and unit.

The interval comes from recent errors, each over the error that its neighbours led one to expect.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.intervals cimport Intervals
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn._core.wild cimport WildValues
from streamlearn.metric_learning._forest.forest cimport ValueForest
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote

import numpy as np

from streamlearn._core.arrays import grown

cdef enum:
    AS_GIVEN, SLOPED, BY_TREES, N_READINGS

cdef enum:
    TREES_ALONE = N_READINGS * N_WEIGHTINGS
    N_ESTIMATES
    BASE = 2  # the weighting whose mean the others are measured from
    WIDE = 3  # the one for the slope and the expected error
    QUORUM = 5  # if this many nearest targets are all wild, they are right for their region

cdef double ERROR_MEMORY = 200  # rows
cdef double LARGEST_MISS = 4  # typical errors
cdef double LONGEST_MOVE = 3  # deviations of the target
cdef double SHRINK = 0.02  # of the typical error, which even a neighbourhood with none may have
cdef int ONLY_TARGET = 0
cdef double VALUE_RIDGE = 8  # on the trees' leaves

# The mix at the start, its variance then, and the variance that it gains a row.
cdef double FIRST_VALUE_TREES = 0.3
cdef double VALUE_MIX_VARIANCE = 0.03
cdef double VALUE_MIX_DRIFT = 1e-6


cdef struct ValueEvidence:
    Py_ssize_t n
    bint is_sound  # whether the blend gave the answer
    double base
    double answer
    double expected_error
    double tree_score
    Weighting weights[VOTERS]  # each weighting sums to 1
    double differences[N_ESTIMATES]


@cython.final
cdef class ValueBlend(Blend):
    cdef double confidence
    cdef Slope slope
    cdef Intervals intervals
    cdef double n_rows, mean, variance  # of the targets that are not wild
    cdef double n_errors, typical_error
    cdef double[::1] errors  # by position: how far the answer to that row was off
    cdef double newest_error, newest_weight

    def __init__(self, Py_ssize_t delay, uint64_t seed, double confidence):
        Blend.__init__(self, delay, seed)
        start = np.zeros(N_ESTIMATES)
        start[TREES_ALONE] = FIRST_VALUE_TREES
        self.mix = Newton(start, VALUE_MIX_VARIANCE, VALUE_MIX_DRIFT)
        self.forest = ValueForest(VALUE_RIDGE, delay, seed)
        self.confidence, self.intervals, self.wild = confidence, Intervals(), WildValues()
        self.wild.reserve(1)
        self.errors = np.zeros(0)
        self.forest.n_outputs = 1

    cdef Vote twin(self):
        return ValueBlend(self.delay, self.seed, self.confidence)

    cdef int configure(self, settings) except -1:
        self.confidence = settings[0]
        return 0

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        self.slope = Slope(search.metric, search.window)
        return Blend.attach(self, search, features, classes)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        if self.window.capacity() > self.errors.shape[0]:
            self.errors = grown(self.errors, self.window.capacity())
        self.slope.reserve()
        return self.forest.reserve(1)

    cdef Py_ssize_t ballot_size(self) noexcept:
        return sizeof(ValueEvidence) // 8 + 1 + max(self.slope.fit.n, self.forest.table.n_columns)

    # Answering

    cdef void answer(self, Query query, double* out) noexcept nogil:
        out[0] = self._poll(query).answer

    cdef void interval(self, Query query, double* out) noexcept nogil:
        cdef const ValueEvidence* ballot = self._poll(query)
        self.intervals.bounds(self.confidence, out, out + 1)
        out[0] = ballot.answer + min(out[0], 0) * ballot.expected_error
        out[1] = ballot.answer + max(out[1], 0) * ballot.expected_error

    cdef ValueEvidence* _poll(self, Query query) noexcept nogil:
        cdef ValueEvidence* ballot = <ValueEvidence*>&query.ballot[0]
        if query.weighed:
            return ballot
        query.weighed = True
        ballot.n = self.weigh(query, ballot.weights)
        self.ask_forest(query, query.horizon, <float*>(ballot + 1), &ballot.tree_score)
        self._heed_sound_targets(query, ballot)
        ballot.answer = ballot.base
        if ballot.is_sound:
            self._read_targets(query, ballot)
            ballot.answer += dot(N_ESTIMATES, &self.mix.weights[0], ballot.differences)
        return ballot

    cdef void _heed_sound_targets(self, Query query, ValueEvidence* ballot) noexcept nogil:
        """Make each weighting sum to 1 over the targets that count, and take the first means."""
        cdef Py_ssize_t i, e, n_leading = 0
        cdef double total, first = 0
        cdef bint[VOTERS] is_wild
        for i in range(ballot.n):
            is_wild[i] = self.wild.is_wild(0, self.window.targets[query.listed[i]])
            n_leading += is_wild[i] and n_leading == i
        ballot.is_sound = n_leading < min(QUORUM, ballot.n)
        for i in range(ballot.n):
            if is_wild[i] if ballot.is_sound else i >= n_leading:
                for e in range(N_WEIGHTINGS):
                    ballot.weights[i][e] = 0
        for e in range(N_WEIGHTINGS):
            total = 1e-300
            for i in range(ballot.n):
                total += ballot.weights[i][e]
            total = 1 / total
            for i in range(ballot.n):
                ballot.weights[i][e] *= total
        if ballot.n:
            first = self.window.targets[query.listed[n_leading if ballot.is_sound else 0]]
        total, ballot.expected_error = 0, SHRINK * self.typical_error
        for i in range(ballot.n):
            total += ballot.weights[i][BASE] * (self.window.targets[query.listed[i]] - first)
            ballot.expected_error += ballot.weights[i][WIDE] * self.errors[query.listed[i]]
        ballot.base = first + total

    cdef void _read_targets(self, Query query, ValueEvidence* ballot) noexcept nogil:
        cdef double[VOTERS] moves
        cdef double[N_READINGS] readings
        cdef double deviation = sqrt(self.variance)
        cdef Py_ssize_t i, r, e, position
        self.slope.rises(query, ballot.n, <double*>(ballot + 1), moves)
        for e in range(N_ESTIMATES):
            ballot.differences[e] = 0
        for i in range(ballot.n):
            position = query.listed[i]
            readings[AS_GIVEN] = self.window.targets[position] - ballot.base
            readings[SLOPED] = readings[AS_GIVEN] + deviation * _clip(moves[i], LONGEST_MOVE)
            readings[BY_TREES] = readings[AS_GIVEN] + deviation * (
                ballot.tree_score - self.forest.scores[0, position]
            )
            for r in range(N_READINGS):
                for e in range(N_WEIGHTINGS):
                    ballot.differences[r * N_WEIGHTINGS + e] += ballot.weights[i][e] * readings[r]
        ballot.differences[TREES_ALONE] = self.mean - ballot.base + deviation * ballot.tree_score

    cdef object explain(self, Query query):
        """The parts that add up to the answer."""
        cdef ValueEvidence* ballot = self._poll(query)
        cdef double[N_WEIGHTINGS] trust
        mix = np.asarray(self.mix.weights)[:N_ESTIMATES] * ballot.is_sound
        gaps = np.array(ballot.differences) if ballot.is_sound else np.zeros(N_ESTIMATES)
        by_reading, means = (each[:TREES_ALONE].reshape(N_READINGS, -1) for each in (mix, gaps))
        plain = by_reading.sum(axis=0) * means[AS_GIVEN]
        moved = (by_reading * (means - means[AS_GIVEN])).sum(axis=1)
        trust = by_reading.sum(axis=0) + (np.arange(N_WEIGHTINGS) == BASE) * (1 - mix.sum())
        evidence = {
            "nearest rows": ballot.base + plain[:N_REACHES].sum(),
            "near copies": plain[COPIES],
            "recent rows": plain[LATEST] + plain[RECENT],
            "slope": moved[SLOPED],
            "trees": moved[BY_TREES] + mix[TREES_ALONE] * gaps[TREES_ALONE],
        }
        return evidence, self.shares(ballot.n, ballot.weights, trust)

    # Learning

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        cdef ValueEvidence* ballot = self._poll(query)
        cdef double miss = target - ballot.answer
        cdef Row seen = self.wild.observe(Row(1, &ONLY_TARGET, &target, 1, 1))
        cdef bint is_wild = seen.values[0] != target
        self.newest_error, self.newest_weight = fabs(miss) if ballot.n else 0, weight
        if self.wild.n_restarted:
            self.n_rows = self.n_errors = 0
        if ballot.expected_error > 0:
            self.intervals.record(_clip(miss / ballot.expected_error, 1e100))
        if not is_wild and ballot.is_sound and self.n_rows:
            self._mend_mix(ballot, miss, weight)
            self._mend_slope(query, ballot, target, weight)
        if not is_wild:
            self._observe(target, weight)
        self._tell_forest()

    cdef void _mend_mix(self, ValueEvidence* ballot, double miss, double weight) noexcept nogil:
        cdef double[N_ESTIMATES] inputs
        cdef double unit = self.typical_error, clipped, keep
        cdef Py_ssize_t e
        clipped = _clip(miss, LARGEST_MISS * unit) if unit and self.n_errors > 10 else miss
        if miss:
            self.n_errors += 1
            keep = 1 - 1 / min(self.n_errors, ERROR_MEMORY)
            unit = self.typical_error = sqrt(keep * unit * unit + (1 - keep) * clipped * clipped)
        for e in range(N_ESTIMATES):
            unit = max(unit, fabs(ballot.differences[e]) / 100)
        if unit > 0:
            for e in range(N_ESTIMATES):
                inputs[e] = ballot.differences[e] / unit
            self.mix.step(inputs, weight * clipped / unit, weight)

    cdef void _mend_slope(
        self, Query query, ValueEvidence* ballot, double target, double weight
    ) noexcept nogil:
        cdef double[VOTERS] weights
        cdef Py_ssize_t i
        cdef double rise = target - ballot.base - ballot.differences[WIDE]
        if self.variance > 0:
            for i in range(ballot.n):
                weights[i] = ballot.weights[i][WIDE]
            self.slope.learn(
                query, ballot.n, weights, rise / sqrt(self.variance), weight, <double*>(ballot + 1)
            )

    cdef void _observe(self, double target, double weight) noexcept nogil:
        cdef double gap = target - self.mean, share
        self.n_rows = min(self.n_rows, max(self.window.size, 100)) + weight
        share = weight / self.n_rows
        self.mean = target if share == 1 else self.mean + share * gap
        self.variance = (1 - share) * (self.variance + share * gap * gap)

    cdef void _tell_forest(self) noexcept nogil:
        cdef double lowest, highest
        self.wild.bounds(0, &lowest, &highest)
        (<ValueForest>self.forest).centre = self.mean
        (<ValueForest>self.forest).unit = 1 / sqrt(self.variance) if self.variance > 0 else 0
        (<ValueForest>self.forest).lowest, (<ValueForest>self.forest).highest = lowest, highest

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef ValueEvidence* ballot = <ValueEvidence*>&query.ballot[0]
        self.errors[position] = self.newest_error
        if self.delay:
            self.ask_forest(
                query, self.window.arrivals - 1, <float*>(ballot + 1), &ballot.tree_score
            )
        self.forest.typical_weight = self.window.weights[position] / self.newest_weight
        self.forest.add(position, &ballot.tree_score)
        self.forest.work()

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.errors[position] = 0
        Blend.remove(self, position)

    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil:
        cdef Py_ssize_t j
        self.forest.table.forget(leaving)
        for j in range(min(self.features.width, self.slope.fit.n)):
            if leaving[j]:
                self.slope.fit.forget(j)

    # Copies

    cdef int take_over(self, list parts, list origins) except -1:
        """The forest is fitted again, to the rows that were kept."""
        cdef ValueBlend part
        cdef Py_ssize_t position, theirs
        self.mix.average([part.mix for part in parts], [range(N_ESTIMATES)] * len(parts))
        self.slope.fit.average(
            [part.slope.fit for part in parts],
            [
                range(part.slope.fit.n) if part.features is self.features
                else part.features.slots_in(self.features)
                for part in parts
            ],
        )
        self.intervals.pool([part.intervals for part in parts])
        self.wild.merge([(part.wild, np.zeros(1, int)) for part in parts])
        self.n_errors = max([part.n_errors for part in parts])
        self.typical_error = np.mean([part.typical_error for part in parts])
        self.forest.typical_weight = np.mean([part.forest.typical_weight for part in parts])
        for position, (part, theirs) in enumerate(origins):
            self.errors[position] = part.errors[theirs]
            if not self.wild.is_wild(0, self.window.targets[position]):
                self._observe(
                    self.window.targets[position],
                    self.window.weights[position] / self.forest.typical_weight,
                )
        self._tell_forest()
        with nogil:
            self.forest.regrow()
        return 0

    cdef dict dump(self):
        return {
            "mix": self.mix.dump(),
            "slope": self.slope.fit.dump(),
            "forest": self.forest.dump(),
            "intervals": self.intervals.dump(),
            "wild": self.wild.dump(),
            "n_rows": self.n_rows,
            "mean": self.mean,
            "variance": self.variance,
            "n_errors": self.n_errors,
            "typical_error": self.typical_error,
            "errors": np.asarray(self.errors)[:self.window.extent].copy(),
        }

    cdef int load(self, fields) except -1:
        extent = self.window.extent
        self.mix.load(fields.section("mix"))
        self.slope.fit.load(fields.section("slope"))
        self.forest.load(fields.section("forest"))
        self.intervals.load(fields.section("intervals"))
        self.wild.load(fields.section("wild"), 1)
        self.n_rows, self.mean = fields.real("n_rows", 0), fields.real("mean")
        self.variance, self.n_errors = fields.real("variance", 0), fields.real("n_errors", 0)
        self.typical_error = fields.real("typical_error", 0)
        np.asarray(self.errors)[:extent] = fields.array("errors", (extent,), low=0)
        self._tell_forest()
        return 0


cdef inline double _clip(double value, double bound) noexcept nogil:
    return max(-bound, min(value, bound))
