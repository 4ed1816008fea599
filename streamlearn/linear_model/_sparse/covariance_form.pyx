"""A least-squares model kept as covariances, from which the batch optimum can be had."""

from libc.math cimport NAN, isnan, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.optim._moments cimport Moments
from streamlearn.linear_model._sparse.tracker cimport Tracker

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn.linear_model._sparse.pooling import Summary
from streamlearn.linear_model._sparse.tracker import LARGEST_LOSS as _LARGEST_LOSS
from streamlearn.optim._batch import Report
from streamlearn.optim._descent import Quadratic
from streamlearn.optim._merging import Parts
from streamlearn.optim._problem import Binding, Problem
from streamlearn.penalties._base import Layout

cdef double LARGEST_LOSS = _LARGEST_LOSS


cdef class CovarianceForm(Form):
    """Targets that were present in the same rows form a cohort, and share one set of moments.

    Each target's loss is its mean over its own rows. The tracker holds weights on the penalty's
    scale, and `weights` holds them in raw units, by candidate, target and feature.
    """

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.forgetting = settings.forgetting
        self.tracker = Tracker(settings.penalty)
        self.errors = np.zeros(self.tracker.size)
        self.weights = np.zeros((self.tracker.size, 0, 1))
        self.nonzeros, self.variances = np.zeros(1), np.zeros(0)
        self._seat([], ())

    cdef int _seat(self, list cohorts, cohort_of) except -1:
        self.cohorts, self.n_cohorts = cohorts, len(cohorts)
        self.cohort_of = np.array(cohort_of, np.intp)
        self.leaders = np.unique(self.cohort_of, return_index=True)[1]
        self.addresses = np.array([<Py_ssize_t><void*>cohort for cohort in cohorts], np.intp)
        return 0

    def membership(self):
        """Each target's cohort."""
        return np.asarray(self.cohort_of).tolist()

    cpdef int reserve(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t room = self.weights.shape[2]
        if width == self.width and n_outputs == self.n_outputs:
            return 0
        if n_outputs > self.n_outputs:
            arrivals = [self.n_cohorts] * (n_outputs - self.n_outputs)
            self._seat([*self.cohorts, Moments(self.forgetting)], self.membership() + arrivals)
            self.variances = grown(self.variances, n_outputs)
            self.waiting = 0
        if width > room or n_outputs > self.n_outputs:
            room = max(width, room + room // 4) if width > room else room
            self.weights = grown(self.weights, self.tracker.size, n_outputs, room)
            self.nonzeros = grown(self.nonzeros, room)
        for cohort in self.cohorts:
            cohort.reserve(width, n_outputs)
        self.width, self.n_outputs, self.binding = width, n_outputs, None
        return 0

    def set_correlations(self, dict correlations):
        self.correlations, self.binding = correlations, None

    cdef bint divides(self, const double* y) noexcept nogil:
        """Whether some cohort has only part of its targets in this row."""
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if (y[k] == y[k]) != (not isnan(y[self.leaders[self.cohort_of[k]]])):
                return True
        return False

    cdef int divide(self, const double* y) except -1:
        cdef Py_ssize_t k, old
        cohorts, cohort_of, copies = list(self.cohorts), self.membership(), {}
        for k, old in enumerate(self.membership()):
            if (y[k] == y[k]) != (not isnan(y[self.leaders[old]])):
                if old not in copies:
                    copies[old] = len(cohorts)
                    cohorts.append(Moments(self.forgetting))
                    dumped = Fields(cohorts[old].dump())
                    cohorts[copies[old]].load(dumped, self.width, self.n_outputs)
                cohort_of[k] = copies[old]
        return self._seat(cohorts, cohort_of)

    cdef void score(self, Row row, double* scores) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const double* w
        cdef const double* means
        cdef double value, total
        for k in range(self.n_outputs):
            w = &self.weights[self.chosen, k, 0]
            means = &(<Moments><void*>self.addresses[self.cohort_of[k]]).mean_x[0]
            total = dot(row.nnz, row.values, w) if row.nnz == self.width else NAN
            if isnan(total):
                total = 0
                for i in range(row.nnz):
                    value = means[row.slots[i]] if isnan(row.values[i]) else row.values[i]
                    total += value * w[row.slots[i]]
            total -= dot(self.width, means, w)
            scores[k] = total + (<Moments><void*>self.addresses[self.cohort_of[k]]).mean_y[k]

    cdef bint learn(self, Row row, const double* y, double weight) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* nonzeros = &self.nonzeros[0]
        for i in range(self.n_cohorts):
            if not isnan(y[self.leaders[i]]):
                (<Moments><void*>self.addresses[i]).add(row, y, weight)
        self.rows_seen = self.forgetting * self.rows_seen + 1
        self.weight_seen = self.forgetting * self.weight_seen + weight
        self.count += 1
        if row.nnz == self.width:  # the same, in a form that is vectorised
            for i in range(row.nnz):
                nonzeros[i] += 1
        else:
            for i in range(row.nnz):
                nonzeros[row.slots[i]] += 1
        if self.errors.shape[0] > 1:
            self._validate(y, weight / self.weight_seen * self.rows_seen)
        self.waiting -= 1
        return self.waiting <= 0

    cdef void _validate(self, const double* y, double weight) noexcept nogil:
        """Score the candidates on the row just added. Later rows count for more."""
        cdef Py_ssize_t a, k, last, n = self.errors.shape[0]
        cdef double error, kept = min(max(1 - 4.0 / self.count, 0), self.forgetting)
        cdef void* cohort
        self.errors[:] = 0
        for k in range(self.n_outputs):
            if isnan(y[k]) or not self.variances[k] > 0:
                continue
            cohort = <void*>self.addresses[self.cohort_of[k]]
            last = (<Moments>cohort).pending - 1
            for a in range(n):
                error = (<Moments>cohort).dy[last, k] - dot(
                    self.width, &(<Moments>cohort).dx[last, 0], &self.weights[a, k, 0]
                )
                error *= error / self.variances[k]
                self.errors[a] += error if error < LARGEST_LOSS else LARGEST_LOSS
        self.tracker.record(&self.errors[0], weight, kept)

    def pose(self):
        """The problem as it stands, and the factors that turn its weights into raw ones."""
        if self.binding is None:
            inputs = [self.features.name(j) for j in range(self.width)]
            outputs = [self.outputs.name(k) for k in range(self.n_outputs)]
            layout = Layout(inputs, outputs, False, self.correlations)
            self.binding = Binding(self.settings.penalty, layout)
        cohort_of = np.asarray(self.cohort_of)
        grams, crosses, variances = zip(*[cohort.covariances() for cohort in self.cohorts])
        cross, variance = crosses[0], variances[0]
        for i in range(1, self.n_cohorts):
            members = cohort_of == i
            cross[members], variance[members] = crosses[i][members], variances[i][members]
        if self.settings.standardize:
            gains = _standardize(grams, [cohort.total for cohort in self.cohorts])
        else:
            gains = np.ones(self.width)
        loss = Quadratic(list(grams), cohort_of, (cross * gains).T, variance)
        counts = np.array([1 / (cohort.concentration or 1) for cohort in self.cohorts])
        return Problem(loss, counts[cohort_of], self.binding), gains

    def publish(self, problem, gains):
        """Start to predict with the tracker's weights."""
        raw = self.tracker.weights.transpose(0, 2, 1) * gains
        np.asarray(self.weights)[:, :, :self.width] = raw
        self.variances = problem.loss.variances
        self.chosen = self.tracker.chosen

    cpdef int refresh(self) except -1:
        cdef Moments cohort
        if self.has_weights:
            for cohort in self.cohorts:
                with nogil:
                    cohort.flush()
            problem, gains = self.pose()
            self.tracker.track(problem)
            self.publish(problem, gains)
            self.waiting = self.tracker.wait(problem)
        return 0

    @property
    def has_weights(self):
        return self.width > 0 and self.n_outputs > 0

    def solve(self, effort):
        if not self.has_weights:
            members = enumerate(self.membership())
            variances = [self.cohorts[i].covariances()[2][k] for k, i in members]
            return Report(float(sum(variances)) / 2, 0.0, 0, True, effort.method)
        problem, gains = self.pose()
        report = self.tracker.solve(problem, effort)
        self.publish(problem, gains)
        return report

    def coefficients(self):
        weights = np.asarray(self.weights)[self.chosen, :, :self.width]
        means = [cohort.means() for cohort in self.cohorts]
        members = enumerate(self.membership())
        intercepts = [means[i][1][k] - means[i][0] @ weights[k] for k, i in members]
        return weights.T + 0.0, np.array(intercepts)

    def units(self):
        gains = self.pose()[1]
        main = max(self.cohorts, key=lambda cohort: cohort.total)
        deviations = np.sqrt(main.covariances()[0].diagonal())
        return main.means()[0], deviations, 1 / np.where(gains > 0, gains, 1)

    def fixed_penalty(self):
        return self.pose()[0].binding.fixed(self.tracker.strength)

    def set_coefficients(self, weights, intercepts, gradient):
        # The intercepts follow from the means.
        problem, gains = self.pose()
        self.tracker.place(weights / np.where(gains > 0, gains, 1)[:, None])
        self.publish(problem, gains)

    def hand_over(self, form):
        """Have a new `GradientForm` carry on from here."""
        problem, gains = self.pose()
        loss, rows = problem.loss, self.rows_seen
        weights, intercepts = self.coefficients()
        inverse = np.divide(1, gains, out=np.zeros(self.width), where=gains > 0)[:, None]
        value, gradient = loss(np.ascontiguousarray(weights * inverse))
        noise = 2 * value / self.n_outputs
        main = max(self.cohorts, key=lambda cohort: cohort.total)
        means, spread = main.means()[0], main.covariances()[0].diagonal()
        # From the moments of all the values to those of the non-zero ones.
        share = np.clip(np.asarray(self.nonzeros)[:self.width] / max(self.count, 1), 1e-9, 1)
        spread = np.maximum(spread - means**2 * (1 - share) / share, 0)
        sums = np.column_stack([rows * share, means / share, rows * spread, 0 * share])
        targets = [
            (rows, self.cohorts[i].means()[1][k], rows * loss.variances[k])
            for k, i in enumerate(self.membership())
        ]
        squares = rows * np.append(share, 1) * np.sqrt(noise / (loss.variances.mean() or 1))
        held = np.vstack([rows * gradient * inverse, 0 * intercepts])
        counts = np.array([rows, self.weight_seen, rows, self.count])
        form.standardizer.assign(rows, sums)
        form.adopt(
            Summary(counts, np.array(targets), share.sum(), noise),
            Parts(squares, None, np.vstack([weights, intercepts]), held),
        )

    def merge(self, CovarianceForm base, others):
        """Become all that `others`, as (form, slots, outputs), have added to `base`."""
        cdef CovarianceForm form
        sources = np.full((self.n_outputs, len(others) + 1), -1)
        sources[:base.n_outputs, 0] = base.cohort_of
        nonzeros = np.asarray(self.nonzeros)
        self._count(base, np.arange(base.width), 1 - len(others))
        for i, (form, slots, outputs) in enumerate(others):
            sources[outputs, i + 1] = form.cohort_of
            self._count(form, slots, 1)
        np.maximum(nonzeros, 0, out=nonzeros)
        self.rows_seen, self.weight_seen = max(self.rows_seen, 0), max(self.weight_seen, 0)
        histories, cohort_of = np.unique(sources, axis=0, return_inverse=True)
        cohorts = [Moments(self.forgetting) for _ in histories]
        for cohort, history in zip(cohorts, histories):
            cohort.reserve(self.width, self.n_outputs)
            parts = [(o[0].cohorts[i], *o[1:]) for i, o in zip(history[1:], others) if i >= 0]
            cohort.pool(base.cohorts[history[0]] if history[0] >= 0 else None, parts)
        self._seat(cohorts, cohort_of.ravel())
        self.tracker.pool([form.tracker for form, _, _ in others])

    def _count(self, CovarianceForm form, slots, int times):
        np.asarray(self.nonzeros)[slots] += times * np.asarray(form.nonzeros)[:form.width]
        self.rows_seen += times * form.rows_seen
        self.weight_seen += times * form.weight_seen
        self.count += times * form.count

    cpdef dict dump(self):
        return {
            "cohorts": {str(i): cohort.dump() for i, cohort in enumerate(self.cohorts)},
            "cohort_of": np.array(self.cohort_of, np.int64),
            "tracker": self.tracker.dump(),
            "weights": np.array(self.weights[:, :, :self.width]),
            "nonzeros": np.array(self.nonzeros[:self.width]),
            "variances": np.array(self.variances),
            "waiting": max(self.waiting, 0),
            "count": self.count,
            "rows_seen": self.rows_seen,
            "weight_seen": self.weight_seen,
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        weights = fields.array("weights", (self.tracker.size, n_outputs, width))
        cohort_of = fields.array("cohort_of", (n_outputs,), np.int64, low=0, high=n_outputs - 1)
        cohorts = [Moments(self.forgetting) for _ in np.unique(cohort_of)]
        fields.require((cohort_of < len(cohorts)).all(), "cohort_of", "leaves gaps")
        for i, cohort in enumerate(cohorts):
            cohort.load(fields.section("cohorts").section(str(i)), width, n_outputs)
        self._seat(cohorts, cohort_of)
        self.width, self.n_outputs = width, n_outputs
        self.weights = grown(weights, self.tracker.size, n_outputs, max(width, 1))
        self.nonzeros = grown(fields.array("nonzeros", (width,), low=0), max(width, 1))
        self.variances = fields.array("variances", (n_outputs,), low=0)
        self.tracker.load(fields.section("tracker"), width, n_outputs)
        self.chosen = self.tracker.chosen
        self.waiting = fields.integer("waiting")
        self.count = fields.integer("count")
        self.rows_seen = fields.real("rows_seen", 0)
        self.weight_seen = fields.real("weight_seen", 0)
        return 0


cdef object _standardize(grams, list totals):
    """Scale the inputs' covariances in place, to a mean variance of 1. Return the factors."""
    cdef double[:, ::1] gram
    cdef Py_ssize_t i, j, n = len(grams[0])
    cdef double share, whole = sum(totals) or 1
    factors = np.zeros(n)
    cdef double[::1] gains = factors
    for gram, total in zip(grams, totals):
        share = total / whole
        for j in range(n):
            gains[j] += share * gram[j, j]
    for j in range(n):
        gains[j] = 1 / sqrt(gains[j]) if gains[j] > 0 else 0
    for gram in grams:
        with nogil:
            for i in range(n):
                for j in range(n):
                    gram[i, j] = gram[i, j] * gains[j] * gains[i]
    return factors
