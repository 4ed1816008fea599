"""The covariance form of any other smooth loss. See `expansions` for the method."""

from libc.math cimport NAN, isnan
from libc.string cimport memset

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn.linear_model._sparse.covariance_form cimport CovarianceForm
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.tracker cimport LARGEST_LOSS, Tracker

import dataclasses
import math

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.linear_model._sparse import exact_form, newton
from streamlearn.linear_model._sparse.expansions import Expansions, Rows, Share, pooled
from streamlearn.linear_model._sparse.pooling import Handover
from streamlearn.linear_model._sparse.covariances import reciprocal
from streamlearn.optim._batch import Report

HELD = 512  # rows; twice as many gain under 1% of log loss
# By default the columns' matrices together may be as large as one of this side, where a row costs
# about 30 microseconds. Each counts as SIDE_COST inputs wider, for the work that it needs besides.
AUTO_SIDE, SIDE_COST, AUTO_ROOM = 600, 32, 1 << 21
MERGING_ROUNDS = 8

# A fresh row is its weight, its targets and then its inputs.
cdef enum:
    WEIGHT, TARGETS


cdef class NewtonForm(CovarianceForm):
    """Rows are `fresh` until the next refresh hands them to the expansions."""

    cdef readonly object expansions
    cdef double[:, ::1] fresh, intercepts
    cdef Py_ssize_t n_fresh, n_targets
    cdef double[::1] means, scores, gradient
    cdef double[::1] slopes  # each column's mean square, on rows not yet learned
    cdef double typical  # the recent loss of such a row
    cdef unsigned char[::1] restarted
    cdef bint holds_every_row  # since it is too wide for covariances
    cdef bint exclusive, regression, linear_link

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.expansions = Expansions.empty()
        self.exclusive, self.regression = settings.exclusive, settings.regression
        self.linear_link = settings.loss in ("huber", "quantile")
        self.fresh, self.intercepts = np.zeros((1, TARGETS)), np.zeros((self.tracker.size, 0))
        self.means, self.slopes, self.restarted = np.zeros(1), np.zeros(0), np.zeros(1, np.uint8)

    def noise(self):
        return np.array(self.slopes)

    # Room

    def widest_covariances(self, Py_ssize_t n_matrices):
        n_matrices = max(n_matrices, 1)
        if self.settings.solver == "covariance":
            return int(exact_form.FORCED_FEATURES / math.sqrt(n_matrices))
        return int(AUTO_SIDE / math.sqrt(n_matrices)) - SIDE_COST

    def room_for_rows(self):
        room = exact_form.FORCED_FEATURES**2 if self.settings.solver == "covariance" else AUTO_ROOM
        return room if self.expansions.holds_all else 0

    def n_matrices(self, Py_ssize_t n_outputs):
        return min(n_outputs, 1) if self.binary and n_outputs <= 2 else n_outputs

    cpdef Form resized(self, Py_ssize_t width, Py_ssize_t n_outputs):
        cdef Py_ssize_t n_columns = self.n_matrices(n_outputs), size = self.tracker.size
        cdef Py_ssize_t n_targets = min(n_outputs, 1) if self.exclusive else n_outputs
        cdef bint binary = self.binary and n_outputs <= 2
        cdef Py_ssize_t positive = self.positive_among(n_outputs) if binary else 0
        cdef double[::1] scores = np.zeros(n_columns + 1), gradient = np.zeros(n_columns + 1)
        cdef bint holds_every_row = width > self.widest_covariances(n_columns)
        expansions, tracker, weights = self.expansions, self.tracker, np.asarray(self.weights)
        intercepts, slopes, loss = np.asarray(self.intercepts), np.asarray(self.slopes), self.loss
        if self.n_outputs and (binary, positive) != (self.binary, self.positive):
            factors = np.array([-1.0]) if binary else self.signs() / 2
            expansions = expansions.shared_out(factors)
            tracker = tracker.moved(grown(tracker.weights, size, self.width, 1) * factors)
            weights, intercepts = weights * factors[:, None], intercepts * factors
            slopes = slopes.repeat(len(factors))
        if binary != self.binary:
            loss = self.settings.new_loss(True)
        n_old, room = intercepts.shape[1], max(width, 1)
        intercepts = grown(intercepts, size, n_columns)
        if self.exclusive and n_old:  # a new class has had about one row
            intercepts[:, n_old:] = intercepts[:, :n_old].mean() - math.log(1 + self.rows_seen)
        fresh = np.zeros((self.fresh.shape[0], TARGETS + n_targets + width))
        old, first = np.asarray(self.fresh), TARGETS + self.n_targets
        fresh[:, :first], fresh[:, first:TARGETS + n_targets] = old[:, :first], NAN
        fresh[:, TARGETS + n_targets:][:, :self.width] = old[:, first:]
        buffers = (
            grown(weights, size, n_columns, room), grown(self.nonzeros, room),
            grown(self.means, room), grown(self.restarted, room), grown(slopes, n_columns),
        )
        loss.reserve(n_outputs)
        self.weights, self.nonzeros, self.means, self.restarted, self.slopes = buffers
        self.expansions, self.tracker, self.loss = expansions, tracker, loss
        self.fresh, self.intercepts = fresh, intercepts
        self.scores, self.gradient = scores, gradient
        self.waiting = 1 if n_outputs > self.n_outputs else self.waiting
        self.width, self.n_outputs, self.n_targets = width, n_outputs, n_targets
        self.binary, self.positive = binary, positive
        self.holds_every_row, self.binding = holds_every_row, None
        return self

    cdef bint is_ready(self, const double* y) noexcept nogil:
        return not self.holds_every_row  # for the owner must then see that each row fits

    # Rows

    cdef void score(self, Row row, double* scores) noexcept nogil:
        cdef Py_ssize_t i, k, chosen = self.tracker.chosen
        cdef const double* w
        cdef double value, total
        for k in range(self.weights.shape[1]):
            w = &self.weights[chosen, k, 0]
            total = dot(row.nnz, row.values, w) if row.nnz == self.width else NAN
            if isnan(total):
                total = 0
                for i in range(row.nnz):
                    value = self.means[row.slots[i]] if isnan(row.values[i]) else row.values[i]
                    total += value * w[row.slots[i]]
            scores[k] = total + self.intercepts[chosen, k]
        self.spread_binary(scores)

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i, k
        for i in range(self.tracker.size):
            for k in range(self.weights.shape[1]):
                self.intercepts[i, k] += self.means[slot] * self.weights[i, k, slot]
                self.weights[i, k, slot] = 0
        self.fresh[:, TARGETS + self.n_targets + slot] = NAN
        self.restarted[slot], self.waiting = True, 1

    cdef void learn(
        self, Row row, const double* y, double weight, double* foreseen
    ) noexcept nogil:
        cdef double* cells = &self.fresh[self.n_fresh, 0]
        cdef double* x = cells + TARGETS + self.n_targets
        cdef double is_positive = y[0] == self.positive
        cdef Py_ssize_t i
        cells[WEIGHT] = weight
        for i in range(self.n_targets):
            cells[TARGETS + i] = y[i]
        memset(x, 0, self.width * sizeof(double))
        for i in range(row.nnz):
            x[row.slots[i]] = self.means[row.slots[i]] if isnan(row.values[i]) else row.values[i]
        self._validate(x, &is_positive if self.binary else y, self.count_row(row, weight), foreseen)
        for i in range(row.nnz):
            x[row.slots[i]] = row.values[i]
        self.n_fresh += 1

    cdef void _score_dense(self, Py_ssize_t candidate, const double* x) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.weights.shape[1]):
            self.scores[k] = self.intercepts[candidate, k]
            self.scores[k] += dot(self.width, x, &self.weights[candidate, k, 0])

    cdef void _validate(
        self, const double* x, const double* y, double weight, double* foreseen
    ) noexcept nogil:
        """Score each candidate on a row, and follow the noise of the one in use."""
        cdef Py_ssize_t i, k, n = self.weights.shape[1], chosen = self.tracker.chosen
        cdef double share = min(weight * self.recent_share(), 0.5), value, most
        cdef double* scores = &self.scores[0]
        cdef double* gradient = &self.gradient[0]
        for k in range(n if self.linear_link else 0):
            if self.intercepts[chosen, k] == 0 and self.slopes[k] == 0 and not isnan(y[k]):
                self.intercepts[:, k] = y[k]  # these losses pull too weakly to get there from zero
        self._score_dense(chosen, x)
        for k in range(n):
            foreseen[k] = scores[k]
        self.loss.observe(n, scores, y, self.recent_share())
        value = self.loss.evaluate(n, scores, y, gradient, self.tracker.size > 1)
        for k in range(n):
            if self.exclusive or not isnan(y[k]):
                self.slopes[k] += share * (gradient[k] * gradient[k] - self.slopes[k])
        if self.tracker.size == 1:
            return
        most = 10 * LARGEST_LOSS * self.typical if self.typical > 0 else value
        most = min(most, 1e100) if self.regression else LARGEST_LOSS
        self.typical += share * (min(value, most) - self.typical)
        for i in range(self.tracker.size):
            self.errors[i] = value
            if i != chosen:
                self._score_dense(i, x)
                self.errors[i] = self.loss.evaluate(n, scores, y, gradient, True)
            self.errors[i] = min(self.errors[i], most)
        self.tracker.judge(&self.errors[0], weight, self.count, self.forgetting)

    # Weights

    def _line(self):
        """The raw weights, inputs by columns, and the intercepts."""
        chosen = self.tracker.chosen
        weights = np.asarray(self.weights)[chosen, :, :self.width]
        return weights.T + 0.0, np.array(self.intercepts[chosen])

    def caught_up(self):
        """The expansions, with the fresh rows and features, and following the present weights."""
        cdef Py_ssize_t n = self.n_fresh, k = self.weights.shape[1]
        cdef Py_ssize_t first = TARGETS + self.n_targets
        expansions, fresh = self.expansions, np.asarray(self.fresh)[:n]
        sizes = self.width, self.n_targets, k
        if expansions.sizes != sizes:
            expansions = expansions.widened(*sizes)
        if len(slots := np.flatnonzero(self.restarted)):
            expansions = expansions.restarted(slots)
        if n and self.forgetting < 1:
            expansions = expansions.faded(self.forgetting**n)
        if n:
            weights = fresh[:, WEIGHT] * self.forgetting ** np.arange(n)[::-1]
            numbers = np.arange(self.count - n, self.count, dtype=np.float64)
            points = np.full((n, k), NAN)
            rows = Rows(fresh[:, first:], fresh[:, TARGETS:first], weights, points, numbers)
            expansions = expansions.holding(rows)
        return expansions.following(*self._line())

    def _n_held(self):
        if self.holds_every_row:
            return self.count
        return min(HELD, int(4 / max(1 - self.forgetting, 1e-9)))

    def publish(self, Tracker tracker, local):
        """Start to predict with a new tracker's weights."""
        cdef Py_ssize_t waiting = tracker.wait(local.problem, self.holds_every_row)
        waiting = min(2 * waiting if self.count > HELD else waiting, HELD)  # a fit costs more here
        weights = self.raw_weights(tracker, local.gains)
        buffers = (
            local.intercepts(weights[:, :, :self.width]), np.zeros((waiting, self.fresh.shape[1])),
            grown(local.expansions.means, self.means.shape[0]), np.zeros_like(self.restarted),
        )
        self.intercepts, self.fresh, self.means, self.restarted = buffers
        self.tracker, self.weights, self.expansions = tracker, weights, local.expansions
        self.waiting, self.n_fresh = waiting, 0

    def track(self, expansions, Py_ssize_t n_held):
        local = newton.approximate(self, expansions, n_held, self.tracker.rescales)
        tracker = self.tracker.tracked(local.problem) if self.width else self._without_weights()
        self.publish(tracker, local)

    def _without_weights(self):
        return self.tracker.moved(np.zeros((self.tracker.size, 0, self.weights.shape[1])))

    cpdef int refresh(self) except -1:
        self.track(self.caught_up(), self._n_held())
        return 0

    def solve(self, effort):
        if not self.has_weights:
            return Report(0.0, 0.0, 0, True, effort.method)
        trackers = [self.tracker]

        def solve(local):
            trackers[0], report = trackers[0].solved(local.problem, effort)
            return trackers[0].weights[trackers[0].chosen], report

        local, _, report = newton.converge(
            self, self.caught_up(), solve, effort, self.tracker.rescales
        )
        self.publish(trackers[0], local)
        return report

    def _by_output(self, columns):
        """With two classes, the same odds shared evenly."""
        return columns * self.signs() / 2 if self.binary else columns

    def path(self, list alphas):
        return [self._by_output(found) for found in newton.path(self, self.caught_up(), alphas)]

    def alpha_max(self):
        return newton.alpha_max(self, self.caught_up())

    def coefficients(self):
        if not self.n_outputs:
            return np.zeros((self.width, 0)), np.zeros(0)
        return tuple([self._by_output(part) for part in self._line()])

    def fills(self, Py_ssize_t k):
        return np.array(self.means[:self.width])

    def units(self):
        expansions = self.caught_up()
        deviations = expansions.deviations
        scales = np.where(deviations > 0, deviations, 1) ** self.settings.standardize
        return expansions.means, deviations, scales

    def set_moments(self, double total, sums):
        weight, mean, squares, missing = sums.T
        known = total - missing
        means = weight * mean / np.where(known > 0, known, 1)
        inputs = np.column_stack([known, means, squares + weight * mean * (mean - means)])
        expansions = dataclasses.replace(self.caught_up(), inputs=np.abs(inputs))
        expansions.inputs[:, 1] = means
        self.track(expansions, self._n_held())

    def set_coefficients(self, weights, intercepts, gradient):
        """The settled rows are tilted, so that the sum has the true gradient at these weights."""
        if self.binary:
            weights, intercepts = [2 * a[..., self.positive, None] for a in (weights, intercepts)]
            gradient = gradient[:, self.positive, None]
        expansions = self.caught_up().following(weights, intercepts, 1)
        n_held = self.count if expansions.holds_all else 0
        local = newton.approximate(self, expansions, n_held, False)
        for k, moments in enumerate([] if n_held else local.expansions.settled):
            cross = moments.covariances()[0] @ weights[:, k] - gradient[:, k] / local.curvatures[k]
            moments.set_outputs(intercepts[k] + moments.means()[0] @ weights[:, k], cross)
        local = newton.approximate(self, local.expansions, n_held, False)
        scaled = weights / np.where(local.gains > 0, local.gains, 1)[:, None]
        self.publish(self.tracker.placed(scaled), local)

    def handover(self):
        local = newton.approximate(self, self.caught_up(), self.count, False)
        (weights, intercepts), inverse = self._line(), reciprocal(local.gains)[:, None]
        gradient = local.problem.loss.gradient(np.ascontiguousarray(weights * inverse)) * inverse
        expansions = local.expansions
        return Handover(
            self.count, self.shares(), expansions.means, expansions.deviations**2,
            *expansions.target_moments, weights, intercepts, gradient, self.noise().mean(),
        )

    # Copies

    def _share_of(self, NewtonForm form, slots, outputs):
        """A copy's expansions, with this form's columns and classes."""
        expansions, columns = form.caught_up(), outputs
        if form.binary and self.binary:
            factor = 1.0 if outputs[form.positive] == self.positive else -1.0
            expansions, columns = expansions.shared_out(np.array([factor])), np.zeros(1, np.intp)
        elif form.binary:
            expansions = expansions.shared_out(form.signs() / 2)
        if not self.exclusive:
            return Share(expansions, slots, outputs, columns)
        classes = outputs[expansions.held.Y.astype(np.intp)].astype(np.float64)
        expansions = dataclasses.replace(expansions, held=expansions.held._replace(Y=classes))
        return Share(expansions, slots, np.zeros(1, np.intp), columns)

    def merge(self, NewtonForm base, others):
        cdef NewtonForm form
        others = [entry for entry in others if entry[0].count]
        if not others:
            return
        CovarianceForm.merge(self, base, others)
        self.adopt_scales([(form, outputs) for form, _, outputs in others])
        shares, start = [self._share_of(*entry) for entry in others], Expansions.empty()
        if base.count and self.forgetting == 1:
            start = self._share_of(base, np.arange(base.width), np.arange(base.n_outputs))[0]
        elif base.count:  # the copies have each forgotten part of it, so they are averaged
            shares = [s._replace(expansions=s.expansions.faded(1.0 / len(shares))) for s in shares]
        start = start.widened(self.width, self.n_targets, self.weights.shape[1])
        self.expansions = pooled(start, base.count * (self.forgetting == 1), shares)
        # The held rows are first expanded at the mean of the copies' weights.
        line, slopes = np.zeros((self.width + 1, self.n_outputs)), np.asarray(self.slopes)
        rows = np.zeros(self.n_outputs)
        for (form, slots, outputs), share in zip(others, shares):
            cells = np.ix_(np.append(slots, self.width), outputs)
            line[cells] += form.count * np.vstack(form.coefficients())
            rows[outputs] += form.count
            slopes[share.columns] += form.noise() / len(others)
            self.typical += form.typical / len(others)
        line /= np.maximum(rows, 1)
        line = (line @ self.signs())[:, None] if self.binary else line
        np.asarray(self.weights)[:, :, :self.width] = line[:self.width].T
        np.asarray(self.intercepts)[:] = line[self.width]
        scaled = line[:self.width] * self.units()[2][:, None]
        self.tracker = self.tracker.moved(np.tile(scaled, (self.tracker.size, 1, 1)))
        for _ in range(MERGING_ROUNDS):
            self.track(self.caught_up(), len(self.expansions.held.X))
        self.refresh()

    cpdef dict dump(self):
        return CovarianceForm.dump(self) | {
            "expansions": self.expansions.dump(),
            "sizes": np.array(self.expansions.sizes, np.int64),
            "fresh": np.array(self.fresh[:self.n_fresh]),
            "intercepts": np.array(self.intercepts),
            "means": np.array(self.means[:self.width]),
            "slopes": np.array(self.slopes),
            "typical": self.typical,
            "restarted": np.array(self.restarted[:self.width]),
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        CovarianceForm.load(self, fields, width, n_outputs)
        cdef Py_ssize_t n_columns = self.weights.shape[1], room = max(width, 1)
        self.n_targets = min(n_outputs, 1) if self.exclusive else n_outputs
        sizes = fields.array("sizes", (3,), np.int64, low=0)
        fields.require((sizes <= [width, self.n_targets, n_columns]).all(), "sizes", "are wrong")
        self.expansions = Expansions.load(fields.section("expansions"), *sizes.tolist())
        fresh = fields.array("fresh", (None, TARGETS + self.n_targets + width), missing=True)
        fields.require((fresh[:, WEIGHT] > 0).all(), "fresh", "has a row of no weight")
        n_rows = len(fresh) + len(self.expansions.held.X)
        fields.require(self.waiting or self.count, "waiting", "is over, but there are no rows")
        has_rows = len(fresh) > 0 or self.expansions.total > 0
        fields.require(has_rows == (self.count > 0), "count", "does not fit the rows")
        if self.exclusive and n_rows:
            classes = np.append(fresh[:, TARGETS], self.expansions.held.Y)
            fields.require(np.isin(classes, np.arange(n_outputs)).all(), "fresh", "has no class")
        self.waiting, self.n_fresh = min(self.waiting, HELD), len(fresh)
        self.fresh = grown(fresh, len(fresh) + self.waiting + 1, fresh.shape[1])
        self.intercepts = fields.array("intercepts", (self.tracker.size, n_columns))
        self.means = grown(fields.array("means", (width,)), room)
        self.restarted = grown(fields.array("restarted", (width,), np.uint8, high=1), room)
        self.slopes = fields.array("slopes", (n_columns,), low=0)
        self.typical = fields.real("typical", 0)
        self.scores, self.gradient = np.zeros((2, n_columns + 1))
        self.holds_every_row = width > self.widest_covariances(n_columns)
        return 0
