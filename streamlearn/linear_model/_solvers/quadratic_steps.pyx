"""What the quadratic solver does for each row. `quadratic.py` has the method, and the fits."""

cimport cython
from libc.math cimport NAN, fabs, isnan, sqrt
from libc.string cimport memcpy, memset

from streamlearn._core.moments cimport Moments, add_value
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, dot
from streamlearn.linear_model._solvers.solver cimport Solver

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Integer


cdef extern from "streamlearn/linear_model/_solvers/quadratic.h" nogil:
    void sl_gaps(Py_ssize_t n, const double* x, const double* centres, double* out) noexcept
    void sl_multiply(Py_ssize_t n, const double* a, const double* b, double* out) noexcept
    void sl_add_to_moments(
        Py_ssize_t n, const double* x, double weight, double total, double* missing, double* means,
        double* variances, double* nonzeros,
    ) noexcept

cdef double LARGEST_LOSS = 10  # nats, or variances of the target: what a row can count in a choice
# A row whose loss is this many times the usual one counts double towards the next fit, and so on.
cdef double SURPRISE = 4, MOST_SURPRISE = 50


cdef struct Target:
    Moments moments
    double concentration  # one over the effective number of its rows


cpdef enum:  # the rows of `feature_sums`
    MISSING, MEAN, VARIANCE, NONZEROS


cdef class QuadraticSteps(Solver):
    """A row is held, and scored by each candidate before any of them has learned it.

    The *inputs* are the features, or with `n_splines` their splines. A candidate's score is its
    intercept plus its weights times the inputs' distances from their `centres`. Weights wait for
    the next fit, while intercepts take a Newton step for each row.
    """

    cdef public HeldRows held
    cdef public Selector strengths
    cdef public Drift drift
    cdef public Py_ssize_t n_splines, n_targets
    cdef public Py_ssize_t n_features  # that it has made its plans for
    cdef public bint checks_each_row, promises_optimum
    cdef public Py_ssize_t until_fit, until_settling  # in rows
    cdef public double typical_loss, n_entries
    cdef public double total  # the weight of the rows in `feature_sums`
    cdef public double[:, :, ::1] weights  # in raw units, by candidate, column and input
    cdef public double[:, ::1] intercepts, knots, targets, feature_sums
    cdef public double[::1] centres, origin, gains  # a row of zeros; and one over the deviations
    cdef public double[::1] masses  # each column's summed curvature
    cdef public double[::1] noise  # each column's mean squared slope, on rows not yet learned
    cdef public double[::1] loss_shares  # which put the columns' losses on one scale
    cdef public Py_ssize_t[::1] leaders  # for each column, the first of its cohort
    cdef public unsigned char[::1] forgotten  # features that are missing in all the settled rows
    cdef public double[::1] gaps, scaled, fit, scores, gradient, curvatures, losses

    cdef inline Py_ssize_t _n_inputs(self) noexcept nogil:
        return self.features.width * max(self.n_splines, 1)

    @property
    def n_inputs(self):
        return self._n_inputs()

    cdef bint is_ready(self, Row row, const double* y) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(0 if self.exclusive else self.n_columns):
            if (y[k] != y[k]) != (y[self.leaders[k]] != y[self.leaders[k]]):
                return False
        return self.held.count < self.held.weights.shape[0] and not self.checks_each_row

    cdef bint is_due(self) noexcept nogil:
        if self.n_features < self.features.width:
            return True
        return self.until_fit == 0 or self.until_settling == 0

    # Scoring

    cdef void _place(self, Row row) noexcept nogil:
        """Leave the inputs' distances from their centres in `gaps`."""
        cdef Py_ssize_t i, n = self._n_inputs(), size = max(self.n_splines, 1)
        cdef double* gaps = &self.gaps[0]
        if row.nnz == n and not self.n_splines:  # the same, in a form that is vectorised
            sl_gaps(n, row.values, &self.centres[0], gaps)
            return
        memcpy(gaps, &self.origin[0], n * sizeof(double))
        for i in range(row.nnz):
            self._place_one(row.slots[i], row.values[i], gaps + row.slots[i] * size)

    cdef inline void _place_one(self, Py_ssize_t slot, double value, double* gaps) noexcept nogil:
        cdef Py_ssize_t r, m = self.n_splines
        if not m:
            gaps[0] = value - self.centres[slot] if value == value else 0
            return
        for r in range(m):
            gaps[r] = -self.centres[slot * m + r] if value == value else 0
        if value == value:
            _add_splines(&self.knots[slot, 0], m - 2, value, gaps)

    cdef inline void _score_gaps(self, Py_ssize_t candidate, double* scores) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_columns):
            scores[k] = self.intercepts[candidate, k]
            scores[k] += dot(self._n_inputs(), &self.gaps[0], &self.weights[candidate, k, 0])

    cdef void score(self, Row row, double* scores) noexcept nogil:
        self._place(row)
        self._score_gaps(self.strengths.chosen, scores)
        if self.drift.memories.chosen:
            self.drift.add_scores(self, self.drift.memories.chosen - 1, scores)

    cdef void add_term(self, Py_ssize_t slot, double value, double* scores) noexcept nogil:
        cdef Py_ssize_t k, m = max(self.n_splines, 1), memory = self.drift.memories.chosen
        cdef double[MOST_SPLINES] gaps
        self._place_one(slot, value, gaps)
        for k in range(self.n_columns):
            scores[k] += dot(m, gaps, &self.weights[self.strengths.chosen, k, slot * m])
            if memory:
                scores[k] += dot(m, gaps, &self.drift.weights[memory - 1, k, slot * m])

    cdef Row scaled_row(self) noexcept nogil:
        cdef Py_ssize_t n = self._n_inputs()
        sl_multiply(n, &self.gaps[0], &self.gains[0], &self.scaled[0])
        return Row(n, NULL, &self.scaled[0], n, n)

    # Learning

    cdef void learn(
        self, Row row, const double* y, const double* offsets, double weight, double* foreseen
    ) noexcept nogil:
        cdef Py_ssize_t k, n = self.n_columns
        cdef double* fit = &self.fit[0]
        cdef double loss, relative = self.count_row(weight)
        cdef double share = min(relative * self.recent_share(), 0.5)
        self._observe_targets(y, weight)
        self._place(row)
        self._score_gaps(self.strengths.chosen, fit)
        self.held.add(self, row, y, offsets, weight)
        self.n_entries += row.nnz
        memcpy(foreseen, fit, n * sizeof(double))
        if self.drift.memories.chosen:
            self.drift.add_scores(self, self.drift.memories.chosen - 1, foreseen)
        if offsets:
            axpy(n, 1, offsets, fit)
        y = self.targets_of_loss(y)
        self.loss.observe(n, fit, y, self.recent_share())
        loss = self._loss_of(fit, y)
        self.loss.curve(n, fit, y, &self.gradient[0], &self.curvatures[0])
        for k in range(n):
            self.masses[k] = self.forgetting * self.masses[k] + weight * self.curvatures[k]
            if self.exclusive or not isnan(y[k]):
                self.noise[k] += share * (self.gradient[k] * self.gradient[k] - self.noise[k])
        self._step_intercepts(self.strengths.chosen, weight)
        self._judge_strengths(loss, y, offsets, weight, relative)
        if self.drift.is_on:
            self.drift.learn(self, loss, y, relative)
        if self.typical_loss > 0:
            self.until_fit -= <int>min(loss / (SURPRISE * self.typical_loss), MOST_SURPRISE)
        if loss > SURPRISE * self.typical_loss and self._outweighs_the_past():
            self.until_fit = 0
        self.until_fit = max(self.until_fit - 1, 0)
        self.until_settling = max(self.until_settling - 1, 0)
        self.typical_loss += share * (loss - self.typical_loss)

    cdef bint _outweighs_the_past(self) noexcept nogil:
        """Whether the row just placed says much more of some weight than all the earlier ones."""
        cdef Py_ssize_t j
        for j in range(self._n_inputs()):
            if (self.gaps[j] * self.gains[j]) ** 2 > SURPRISE * self.rows_seen:
                return True
        return False

    cdef void _observe_targets(self, const double* y, double weight) noexcept nogil:
        cdef Py_ssize_t k
        cdef Target* target
        cdef double share
        for k in range(self.n_targets):
            target = <Target*>&self.targets[k, 0]
            target.moments.weight *= self.forgetting
            if isnan(y[k]):
                continue
            if self.regression and not target.concentration:
                self.intercepts[:, k] = self.loss.link(y[k])
            add_value(&target.moments, y[k], weight)
            share = weight / target.moments.weight
            target.concentration = (1 - share) * (1 - share) * target.concentration + share * share

    cdef inline double _loss_of(self, const double* scores, const double* y) noexcept nogil:
        """On one scale for all streams. It leaves the `gradient`."""
        cdef double most = LARGEST_LOSS * self.n_targets
        cdef double loss = self.loss.evaluate(
            self.n_columns, scores, y, &self.gradient[0], &self.loss_shares[0]
        )
        return max(loss, 0) if loss < most else most

    cdef inline void _step_intercepts(self, Py_ssize_t candidate, double weight) noexcept nogil:
        """A Newton step on all the rows. For the squared loss it keeps the mean error at zero."""
        cdef Py_ssize_t k
        cdef double step
        if self.is_sorted and not self.regression:  # they would run after the latest class
            return
        for k in range(self.n_columns):
            step = weight * self.gradient[k] / self.masses[k] if self.masses[k] > 0 else 0
            if candidate != self.strengths.chosen and not self.regression:
                step = min(max(step, -1), 1)  # the curvature is that at another candidate's score
            self.intercepts[candidate, k] -= step

    cdef void _judge_strengths(
        self, double loss, const double* y, const double* offsets, double weight, double relative
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* scores = &self.scores[0]
        if self.strengths.size == 1:
            return
        for i in range(self.strengths.size):
            self.losses[i] = loss
            if i != self.strengths.chosen:
                self._score_gaps(i, scores)
                if offsets:
                    axpy(self.n_columns, 1, offsets, scores)
                self.losses[i] = self._loss_of(scores, y)
                self._step_intercepts(i, weight)
        # Later rows count for more.
        self.strengths.record(
            &self.losses[0], relative, min(max(1 - 4.0 / self.n_rows, 0), self.forgetting)
        )

    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t k, j, m = max(self.n_splines, 1)
        self.held.X[:, slot] = NAN
        self.feature_sums[MISSING, slot], self.feature_sums[VARIANCE, slot] = self.total, 0
        for k in range(self.n_columns):
            for j in range(slot * m, (slot + 1) * m):
                self.weights[:, k, j] = 0
                self.drift.weights[:, k, j] = 0
        self.forgotten[slot], self.until_fit = True, 0

    def forget_feature(self, Py_ssize_t slot):
        """`forget_past`, from Python."""
        self.forget_past(slot)

    def take_in_fresh_rows(self, double[:, ::1] settled_means):
        """Add them to `feature_sums`, and age all the rows. It allocates nothing.

        A feature that was missing so far has had its present mean in all the settled rows.
        """
        cdef Py_ssize_t i, j, first = self.held.count - self.held.n_fresh
        cdef double kept = 1
        for i in range(self.held.count - 1, -1, -1):
            self.held.weights[i] *= kept
            kept *= self.forgetting if i >= first else 1
        for j in range(self.features.width):
            self.feature_sums[MISSING, j] *= kept
        self.total *= kept
        _sum_features(self, first, settled_means)
        self.held.n_fresh = 0

    def feature_moments(self):
        """The means and deviations of the rows taken in. A constant has no deviation.

        Single precision makes a constant vary by a few parts in ten million. But a feature that
        moves by hundredths or more, such as a clock, has a large offset instead.
        """
        cdef Py_ssize_t j
        cdef double mean, variance, rounding
        cdef double[:, ::1] out = np.empty((2, self.features.width))
        for j in range(self.features.width):
            mean, variance = self.feature_sums[MEAN, j], self.feature_sums[VARIANCE, j]
            rounding = 1e-26 * mean * mean + 1e-200
            if not self.promises_optimum:
                rounding = max(rounding, min(1e13 * rounding, 1e-4))
            out[0, j], out[1, j] = mean, sqrt(variance) if variance > rounding else 0
        return out.base[0], out.base[1]

    def set_origin(self):
        """Follow a change in the centres or the knots."""
        cdef Py_ssize_t slot
        for slot in range(self.features.width):
            self._place_one(slot, 0, &self.origin[slot * max(self.n_splines, 1)])


cdef void _sum_features(
    QuadraticSteps self, Py_ssize_t first, double[:, ::1] settled_means
) noexcept nogil:
    """Welford's update of each feature's moments, for the held rows from `first` on."""
    cdef Py_ssize_t i, j, n = self.features.width
    cdef double* missing = &self.feature_sums[MISSING, 0]
    cdef double* means = &self.feature_sums[MEAN, 0]
    cdef double* variances = &self.feature_sums[VARIANCE, 0]
    cdef double* nonzeros = &self.feature_sums[NONZEROS, 0]
    cdef double* is_blank = &self.scaled[0]
    cdef const double* x
    cdef double weight, total = self.total
    for j in range(n):
        is_blank[j] = total - missing[j] <= 1e-12 * total  # less is the rounding of these sums
        for i in range(first, self.held.count if is_blank[j] else 0):
            if not isnan(self.held.X[i, j]):
                means[j] = self.held.X[i, j]
                break
    for i in range(first, self.held.count):
        x, weight = &self.held.X[i, 0], self.held.weights[i]
        total += weight
        if weight > 0:
            sl_add_to_moments(n, x, weight, total, missing, means, variances, nonzeros)
    self.total = total
    for j in range(0 if self.n_splines else n):
        if is_blank[j] or self.forgotten[j]:
            settled_means[:, j] = means[j]


include "held_rows.pxi"
include "selector.pxi"
include "drift.pxi"
include "splines.pxi"
