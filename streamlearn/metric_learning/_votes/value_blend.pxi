"""A number as a blend of the neighbours' means, with the least squared error online.

A neighbour's target is read in three ways: as it is, moved along the line to where the query lies,
and moved by what the forest says of the two rows. Each weighting gives a mean of each reading. The
blend is one of these means, plus `mix` times the others' differences from it, so it moves with the
targets' level and unit. Where neighbours cannot know, the line speaks: for a category never seen,
and beyond the values seen. A small intercept makes the answers add up to the targets, which a mix
that has met few of the large ones would not.

The interval comes from recent errors, each over the error that was expected. That is the mean
error of the neighbours, times exp(noise . x) for the features that change only the noise.
"""

cimport cython
from libc.math cimport NAN, exp, fabs, hypot, isfinite, sqrt
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.intervals cimport Intervals
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot, sl_prefetch
from streamlearn.metric_learning._forest.forest cimport ValueForest
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote

import numpy as np

from streamlearn._core.layout import Array, Child, Real
from streamlearn.metric_learning._forest import pace

cdef enum:
    AS_GIVEN, SLOPED, BY_TREES, N_READINGS

cdef enum:
    TREES_ALONE = N_READINGS * N_WEIGHTINGS
    N_ESTIMATES
    BASE = 2  # the weighting whose mean the others are measured from
    WIDE = 3  # the one for the expected error, and for a new category

cdef double LONGEST_MOVE = 3  # deviations of the target
cdef double SHRINK = 0.02  # of the typical error, which even a neighbourhood with none may have
cdef double VALUE_RIDGE = 8.0  # on the trees' leaves
cdef double LARGEST_INTERCEPT = 0.1  # typical errors, so that it adds at most 1% to their square
cdef double LINE_ERROR = 0.05  # of the rise beyond the values seen

# The mix at the start, its variance then, and the variance that it gains a row.
cdef double FIRST_SLOPE = 0.7, FIRST_VALUE_TREES = 0.3
cdef double VALUE_MIX_VARIANCE = 0.03
cdef double VALUE_MIX_DRIFT = 1e-6
cdef double NOISE_VARIANCE = 0.01, NOISE_DRIFT = 1e-6
cdef double LOUDEST = 3  # the most that the log of an expected error is moved, or a step is pulled
# Errors less than a delay apart are much alike, so this many are kept of each delay's rows. The
# interval then rests on some forty delays.
cdef int64_t ERRORS_A_DELAY = 12
cdef double NEAR_WEIGHT = 4.0  # of a neighbour, whose target differs by less noise
cdef int64_t DISTANT_EVERY = 2  # rows


cdef struct ValueEvidence:
    Py_ssize_t n
    double base
    double blend
    double for_new_categories  # what they add to the blend
    double beyond  # what the line adds past the values seen
    double intercept
    double answer
    double expected_error
    double tree_score
    Weighting weights[VOTERS]  # each weighting sums to 1
    double differences[N_ESTIMATES]

cdef enum:  # the vectors that follow it in a query's scratch, before the forest's cells
    INPUTS, BEYOND, SPARE, N_VECTORS


@cython.final
cdef class ValueBlend(Blend):
    cdef double confidence
    cdef readonly TargetSummary targets
    cdef readonly Line line
    cdef readonly Newton noise
    cdef readonly Intervals intervals
    cdef public double n_errors, typical_error
    cdef public double shortfall  # the sum of the recent misses
    cdef public double[::1] errors  # by position: how far the answer to that row was off
    cdef double newest_error

    FIELDS = (
        *Blend.FIELDS,
        *map(Child, ("targets", "line", "noise", "intervals")),
        Real("n_errors", 0),
        Real("typical_error", 0),
        Real("shortfall"),
        Array("errors", ("positions",), low=0),
    )

    def __init__(self, Py_ssize_t delay, uint64_t seed, double confidence):
        Blend.__init__(self, delay, seed)
        start = np.zeros(N_ESTIMATES)
        start[SLOPED * N_WEIGHTINGS + BASE], start[TREES_ALONE] = FIRST_SLOPE, FIRST_VALUE_TREES
        self.mix = Newton(start, VALUE_MIX_VARIANCE, VALUE_MIX_DRIFT)
        self.noise = Newton([], NOISE_VARIANCE, NOISE_DRIFT, 0)
        self.forest = ValueForest(VALUE_RIDGE, delay, seed, pace.FOR_NUMBERS)
        self.confidence, self.intervals, self.targets = confidence, Intervals(), TargetSummary()
        self.forest.n_outputs = 1

    cpdef Vote twin(self):
        return ValueBlend(self.delay, self.seed, self.confidence)

    cdef int configure(self, settings) except -1:
        self.confidence = settings[0]
        return 0

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        self.line = Line(search.metric)
        return Blend.attach(self, search, features, classes)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        self.line.reserve()
        self.noise.reserve(self.line.fit.n)
        self.forest.reserve(1)
        return Blend.reserve(self, n_classes)

    cdef Py_ssize_t scratch_size(self) noexcept:
        return (
            sizeof(ValueEvidence) // sizeof(double) + N_VECTORS * self.line.fit.n
            + self.forest.table.n_columns
        )

    cdef inline double* _vector(self, ValueEvidence* evidence, int which) noexcept nogil:
        return <double*>(evidence + 1) + which * self.line.fit.n

    # Answering

    cdef void answer(self, Query query, double* out) noexcept nogil:
        out[0] = self._poll(query).answer

    cdef void interval(self, Query query, double* out) noexcept nogil:
        cdef const ValueEvidence* evidence = self._poll(query)
        cdef double low, high
        self.intervals.bounds(self.confidence, &low, &high)
        out[0], out[1] = low, high
        if isfinite(low):
            out[0] = self.targets.bounded(evidence.answer + min(low, 0) * evidence.expected_error)
            out[1] = evidence.answer + max(high, 0) * evidence.expected_error

    cdef ValueEvidence* _poll(self, Query query) noexcept nogil:
        cdef ValueEvidence* evidence = <ValueEvidence*>&query.scratch[0]
        cdef double* inputs = self._vector(evidence, INPUTS)
        cdef double deviation = self.targets.deviation(), variance, share
        cdef Unknown unknown
        cdef Py_ssize_t i, at
        cdef Row row
        if query.has_evidence:
            return evidence
        query.has_evidence = True
        evidence.n = self.weigh(query, evidence.weights)
        for i in range(evidence.n):  # so that they have come by the time the forest has answered
            sl_prefetch(&self.errors[query.listed[i]])
            sl_prefetch(&self.forest.scores[0, query.listed[i]])
            row = self.window.row(query.listed[i])
            for at in range(0, min(row.nnz + row.nnz // 2 + 8, 64), 8):
                sl_prefetch(row.values + at)
        self._ask_forest(query, query.horizon, evidence)
        self._take_first_means(query, evidence)
        self._read_targets(query, evidence)
        evidence.blend = evidence.base + dot(
            N_ESTIMATES, &self.mix.weights[0], evidence.differences
        )
        evidence.beyond = deviation * self.line.rise_beyond(
            self._vector(evidence, BEYOND), self.typical_error / deviation if deviation else 0
        )
        unknown = self.line.unknown(query, self._vector(evidence, SPARE))
        variance = deviation * deviation * unknown.variance
        share = variance / (variance + self.typical_error ** 2) if variance > 0 else 0
        evidence.for_new_categories = share * (
            evidence.base + evidence.differences[SLOPED * N_WEIGHTINGS + WIDE]
            + deviation * unknown.mean - evidence.blend
        )
        evidence.intercept = _clip(
            2 * self.shortfall / max(self.targets.moments[0], 1),
            LARGEST_INTERCEPT * self.typical_error,
        )
        evidence.answer = self.targets.bounded(
            evidence.blend + evidence.for_new_categories + evidence.beyond + evidence.intercept
        )
        _standardize(self.search.metric, query.placed, self.noise.n, inputs)
        evidence.expected_error *= exp(
            _clip(dot(self.noise.n, &self.noise.weights[0], inputs), LOUDEST)
        )
        evidence.expected_error = hypot(
            evidence.expected_error, hypot(sqrt(variance), LINE_ERROR * evidence.beyond)
        )
        return evidence

    cdef void _ask_forest(self, Query query, int64_t at, ValueEvidence* evidence) noexcept nogil:
        cdef float* cells = <float*>self._vector(evidence, N_VECTORS)
        self.forest.predict(query.given, at, cells, &evidence.tree_score)

    cdef void _take_first_means(self, Query query, ValueEvidence* evidence) noexcept nogil:
        """Make each weighting sum to 1 over the targets that are believed."""
        cdef Py_ssize_t i, e
        cdef Weighting totals
        cdef double first = self.targets.mean(), offset = 0
        for e in range(N_WEIGHTINGS):
            totals[e] = 1e-300
        for i in range(evidence.n - 1, -1, -1):
            if self.targets.believes(self.window.targets[query.listed[i]]):
                first = self.window.targets[query.listed[i]]
                for e in range(N_WEIGHTINGS):
                    totals[e] += evidence.weights[i][e]
            else:
                for e in range(N_WEIGHTINGS):
                    evidence.weights[i][e] = 0
        for e in range(N_WEIGHTINGS):
            totals[e] = 1 / totals[e]
        evidence.expected_error = SHRINK * self.typical_error
        for i in range(evidence.n):
            for e in range(N_WEIGHTINGS):
                evidence.weights[i][e] *= totals[e]
            offset += evidence.weights[i][BASE] * (self.window.targets[query.listed[i]] - first)
            evidence.expected_error += evidence.weights[i][WIDE] * self.errors[query.listed[i]]
        evidence.base = first + offset

    cdef void _read_targets(self, Query query, ValueEvidence* evidence) noexcept nogil:
        cdef double[N_READINGS][VOTERS] readings
        cdef double* gradient = self._vector(evidence, SPARE)
        cdef double deviation = self.targets.deviation(), height, move
        cdef Py_ssize_t i, r, position
        self.line.write_gradient(gradient)
        height = self.line.edge_height(query, gradient, self._vector(evidence, BEYOND))
        for i in range(evidence.n):
            position = query.listed[i]
            move = NAN
            if self.search.metric.places_as_given:
                move = height - self.line.height(self.window.row(position), gradient)
            if not fabs(move) < 1:  # only then can a missing or far value matter, and filling costs
                move = height - self.line.height(self.stored(query, position), gradient)
            readings[AS_GIVEN][i] = self.window.targets[position] - evidence.base
            readings[SLOPED][i] = readings[AS_GIVEN][i] + deviation * _clip(move, LONGEST_MOVE)
            readings[BY_TREES][i] = readings[AS_GIVEN][i] + deviation * (
                evidence.tree_score - self.forest.scores[0, position]
            )
        for r in range(N_READINGS):
            _take_means(evidence, readings[r], evidence.differences + r * N_WEIGHTINGS)
        evidence.differences[TREES_ALONE] = (
            self.targets.mean() - evidence.base + deviation * evidence.tree_score
        )

    cdef object explain(self, Query query):
        """The parts that add up to the answer."""
        cdef ValueEvidence* evidence = self._poll(query)
        mix, gaps = np.asarray(self.mix.weights)[:N_ESTIMATES], np.array(evidence.differences)
        by_reading, means = (each[:TREES_ALONE].reshape(N_READINGS, -1) for each in (mix, gaps))
        plain = by_reading.sum(axis=0) * means[AS_GIVEN]
        moved = (by_reading * (means - means[AS_GIVEN])).sum(axis=1)
        trust = by_reading.sum(axis=0) + (np.arange(N_WEIGHTINGS) == BASE) * (1 - mix.sum())
        parts = {
            "nearest rows": evidence.base + evidence.intercept + plain[:N_REACHES].sum(),
            "near copies": plain[COPIES],
            "recent rows": plain[LATEST] + plain[RECENT],
            "slope": moved[SLOPED] + evidence.beyond,
            "trees": moved[BY_TREES] + mix[TREES_ALONE] * gaps[TREES_ALONE],
        }
        if evidence.for_new_categories:
            parts["new categories"] = evidence.for_new_categories
        if evidence.answer == 0:
            parts["never negative"] = -sum(parts.values())
        return parts, self.shares(evidence.n, evidence.weights, trust)

    # Learning

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        cdef ValueEvidence* evidence = self._poll(query)
        cdef double miss = target - evidence.answer, deviation = self.targets.deviation()
        cdef bint is_believed = self.targets.screen(query.given, target, weight, self.window)
        self.newest_error, self.newest_weight = self.typical_error, weight
        if self.targets.guard.has_retracted:  # every error so far may owe to the false target
            self.newest_error = self.typical_error = self.n_errors = self.shortfall = 0
            self.errors[:] = 0
        elif is_believed and evidence.n:
            self.newest_error = fabs(miss)
            self._learn_errors(evidence, miss, weight)
            if deviation > 0 and self.typical_error > 0:
                self.line.judge(
                    self._vector(evidence, BEYOND), (target - evidence.blend) / deviation,
                    self.typical_error / deviation,
                )
            if fabs(evidence.beyond) <= 3 * evidence.expected_error:  # or the miss is the line's
                self._mend_mix(evidence, target - evidence.blend - evidence.beyond, weight)
                self.shortfall = TARGETS_KEPT * self.shortfall + weight * miss
            self._mend_line(query, target, weight, self._vector(evidence, SPARE))
        self.line.widen(query, self._vector(evidence, SPARE))
        self._tell_forest()

    cdef void _learn_errors(
        self, ValueEvidence* evidence, double miss, double weight
    ) noexcept nogil:
        """Under Laplace's law, the log of the expected error has slope |ratio| - 1."""
        cdef double ratio
        if not evidence.expected_error > 0:
            return
        ratio = _clip(miss / evidence.expected_error, 1e100)
        if self.window.arrivals % (1 + self.delay // ERRORS_A_DELAY) == 0:
            self.intervals.record(ratio)
        self.noise.step(
            self._vector(evidence, INPUTS), weight * min(fabs(ratio) - 1, LOUDEST), weight
        )

    cdef void _mend_mix(self, ValueEvidence* evidence, double miss, double weight) noexcept nogil:
        cdef double[N_ESTIMATES] inputs
        cdef double unit = self.typical_error, keep
        cdef Py_ssize_t e
        if miss:
            self.n_errors += 1
            keep = 1 - 1 / min(self.n_errors, ERROR_MEMORY)
            unit = self.typical_error = sqrt(keep * unit * unit + (1 - keep) * miss * miss)
        for e in range(N_ESTIMATES):
            unit = max(unit, fabs(evidence.differences[e]) / 100)
        if unit > 0:
            for e in range(N_ESTIMATES):
                inputs[e] = evidence.differences[e] / unit
            self.mix.step(inputs, weight * miss / unit, weight)

    cdef void _mend_line(
        self, Query query, double target, double weight, double* scratch
    ) noexcept nogil:
        """Learn from a neighbour, or from any stored row, which alone shows the whole trend.

        Rows with far values are left out: their targets need not lie on the line.
        """
        cdef Py_ssize_t position = below(&self.random, self.window.extent)
        cdef double rise, deviation = self.targets.deviation()
        if self.window.arrivals % DISTANT_EVERY:
            position = query.listed[below(&self.random, query.n_listed)]
            weight *= NEAR_WEIGHT
        rise = target - self.window.targets[position]
        if (
            deviation > 0
            and self.window.holds(position)
            and self.targets.believes(self.window.targets[position])
            and not self.search.metric.scales.ranges.has_far(query.given)
            and not self.search.metric.scales.ranges.has_far(self.window.row(position))
        ):
            self.line.learn(
                query.placed, self.stored(query, position), rise / deviation, weight, scratch
            )

    cdef void _tell_forest(self) noexcept nogil:
        cdef double deviation = self.targets.deviation()
        (<ValueForest>self.forest).centre = self.targets.mean()
        (<ValueForest>self.forest).unit = 1 / deviation if deviation > 0 else 0
        (<ValueForest>self.forest).lowest = self.targets.least
        (<ValueForest>self.forest).highest = self.targets.most

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef ValueEvidence* evidence = <ValueEvidence*>&query.scratch[0]
        self.errors[position] = self.newest_error
        self.line.follow_units(self.targets.deviation())
        if self.delay:
            self._ask_forest(query, self.window.arrivals - 1, evidence)
        self.grow_forest(position, &evidence.tree_score)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.errors[position] = 0
        Blend.remove(self, position)

    cdef void forget_place(self, Py_ssize_t j) noexcept nogil:
        if j < self.noise.n:
            self.noise.forget(j)
        if j < self.line.fit.n:
            self.line.forget(j)

    def refit(self):
        self._tell_forest()
        with nogil:
            self.forest.regrow()

    cpdef int after_load(self, fields) except -1:
        fits = self.mix.n == N_ESTIMATES and self.noise.n <= self.line.fit.n
        fields.require(fits and self.forest.n_outputs == 1, "mix", "does not fit the model")
        self._tell_forest()
        return 0


cdef inline void _take_means(
    const ValueEvidence* evidence, const double* readings, double* out
) noexcept nogil:
    cdef Weighting sums
    cdef Py_ssize_t i, e
    for e in range(N_WEIGHTINGS):
        sums[e] = 0
    for i in range(evidence.n):
        for e in range(N_WEIGHTINGS):
            sums[e] += evidence.weights[i][e] * readings[i]
    for e in range(N_WEIGHTINGS):
        out[e] = sums[e]
