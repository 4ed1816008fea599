"""The covariance form of the squared loss, which loses nothing of the rows."""

from libc.math cimport NAN, isnan

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn.linear_model._sparse.covariance_form cimport CovarianceForm
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.tracker cimport LARGEST_LOSS, Tracker
from streamlearn.optim._moments cimport Moments

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.linear_model._sparse.covariances import Covariances, is_rounding, reciprocal
from streamlearn.linear_model._sparse.pooling import Handover
from streamlearn.optim._batch import Report
from streamlearn.optim._problem import Problem
from streamlearn.optim._wide import WIDE

# The features that it may hold: by default, and when it is asked for. All the cohorts'
# covariances together, or the rows kept in their place, may be ROOM times as large as one such.
AUTO_FEATURES, FORCED_FEATURES, ROOM = 2048, 5000, 4


cdef class ExactForm(CovarianceForm):
    """Targets that were present in the same rows form a cohort, and share one set of moments.

    Each target's loss is its mean over its own rows.
    """

    cdef readonly list cohorts
    cdef Py_ssize_t[::1] cohort_of, leaders, addresses
    cdef double[::1] variances

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.variances = np.zeros(0)
        self._use_cohorts([], ())

    cdef int _use_cohorts(self, list cohorts, cohort_of) except -1:
        cohort_of = np.array(cohort_of, np.intp)
        leaders = np.unique(cohort_of, return_index=True)[1]
        self.addresses = np.array([<Py_ssize_t><void*>cohort for cohort in cohorts], np.intp)
        self.cohorts, self.cohort_of, self.leaders = cohorts, cohort_of, leaders
        return 0

    def membership(self):
        """Each target's cohort."""
        return np.asarray(self.cohort_of).tolist()

    # Room

    cdef double _most_features(self) except -1:
        return FORCED_FEATURES if self.settings.solver == "covariance" else AUTO_FEATURES

    def widest_covariances(self, Py_ssize_t n_matrices):
        return int(self._most_features() * (<double>ROOM / max(n_matrices, ROOM)) ** 0.5)

    def room_for_rows(self):
        kept = all([cohort.keeps_rows for cohort in self.cohorts])
        return int(ROOM * self._most_features() ** 2) if kept else 0

    def n_matrices(self, Py_ssize_t n_outputs):
        return len(self.cohorts) + (n_outputs > self.n_outputs)

    cpdef Form resized(self, Py_ssize_t width, Py_ssize_t n_outputs):
        cdef Moments cohort
        cohorts = list(self.cohorts)
        if n_outputs > self.n_outputs:
            cohorts.append(Moments(self.forgetting, True))
        for cohort in cohorts:
            cohort.make_room(width, n_outputs)
        weights, nonzeros = self.grown_weights(width, n_outputs)
        if n_outputs > self.n_outputs:
            variances = grown(self.variances, n_outputs)
            arrivals = [len(self.cohorts)] * (n_outputs - self.n_outputs)
            self._use_cohorts(cohorts, self.membership() + arrivals)
            self.variances, self.waiting = variances, 1
        for cohort in cohorts:
            cohort.widen(width, n_outputs)
        self.weights, self.nonzeros = weights, nonzeros
        self.width, self.n_outputs, self.binding = width, n_outputs, None
        return self

    cdef bint _departs(self, Py_ssize_t k, const double* y) noexcept nogil:
        """Whether a target is present in this row and its cohort's first is not, or the reverse."""
        return (y[k] == y[k]) != (not isnan(y[self.leaders[self.cohort_of[k]]]))

    cdef bint is_ready(self, const double* y) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if self._departs(k, y) or (<Moments>_cohort(self, k)).keeps_rows:
                return False
        return True

    def n_matrices_after(self, const double[::1] y):
        cdef Py_ssize_t k
        parted = {self.cohort_of[k] for k in range(self.n_outputs) if self._departs(k, &y[0])}
        return len(self.cohorts) + len(parted)

    cdef int prepare(self, const double* y) except -1:
        cdef Py_ssize_t k, old
        cohorts, cohort_of, copies = list(self.cohorts), self.membership(), {}
        for k, old in enumerate(self.membership()):
            if self._departs(k, y):
                if old not in copies:
                    copies[old] = len(cohorts)
                    cohorts.append(cohorts[old].copy())
                cohort_of[k] = copies[old]
        if copies:
            self._use_cohorts(cohorts, cohort_of)
        keeps = self.keeps(self.count + 1, self.width, len(cohorts))
        for cohort in cohorts:
            if keeps and cohort.keeps_rows:
                cohort.make_room(self.width, self.n_outputs, cohort.pending + 1)
            else:
                cohort.give_up_rows()
        return 0

    # Rows

    cdef void score(self, Row row, double* scores) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const double* w
        cdef const double* means
        cdef double value, total
        for k in range(self.n_outputs):
            w = &self.weights[self.tracker.chosen, k, 0]
            means = &(<Moments>_cohort(self, k)).mean_x[0]
            total = dot(row.nnz, row.values, w) if row.nnz == self.width else NAN
            if isnan(total):
                total = 0
                for i in range(row.nnz):
                    value = means[row.slots[i]] if isnan(row.values[i]) else row.values[i]
                    total += value * w[row.slots[i]]
            total -= dot(self.width, means, w)
            scores[k] = total + (<Moments>_cohort(self, k)).mean_y[k]

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.addresses.shape[0]):
            (<Moments><void*>self.addresses[i]).restart(slot)
        self.weights[:, :, slot] = 0
        self.waiting = 1

    cdef void learn(
        self, Row row, const double* y, double weight, double* foreseen
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double error
        for i in range(self.addresses.shape[0]):
            if not isnan(y[self.leaders[i]]):
                (<Moments><void*>self.addresses[i]).add(row, y, weight)
        weight = self.count_row(row, weight)
        for k in range(self.n_outputs):
            foreseen[k] = NAN if isnan(y[k]) else y[k] - self._error(self.tracker.chosen, k)
        if self.tracker.size == 1:
            return
        self.errors[:] = 0
        for k in range(self.n_outputs):
            for i in range(0 if isnan(y[k]) or not self.variances[k] > 0 else self.tracker.size):
                error = self._error(i, k)
                error *= error / self.variances[k]
                self.errors[i] += error if error < LARGEST_LOSS else LARGEST_LOSS
        self.tracker.judge(&self.errors[0], weight, self.count, self.forgetting)

    cdef double _error(self, Py_ssize_t candidate, Py_ssize_t k) noexcept nogil:
        """On the row just added, by the means of before it."""
        cdef void* cohort = _cohort(self, k)
        cdef Py_ssize_t last = (<Moments>cohort).pending - 1
        return (<Moments>cohort).dy[last, k] - dot(
            self.width, &(<Moments>cohort).dx[last, 0], &self.weights[candidate, k, 0]
        )

    # Weights

    def problem(self):
        """The problem as it stands, and the factors that turn its weights into raw ones."""
        cohort_of, found = np.asarray(self.cohort_of), Covariances(self.cohorts)
        cross, variances = found.crosses[0], found.variances[0]
        for i in range(1, len(self.cohorts)):
            members = cohort_of == i
            cross[members] = found.crosses[i][members]
            variances[members] = found.variances[i][members]
        whole = sum([cohort.total for cohort in self.cohorts]) or 1
        spreads = sum([c.total / whole * found.diagonal(i) for i, c in enumerate(self.cohorts)])
        gains = reciprocal(np.sqrt(spreads)) if self.settings.standardize else np.ones(self.width)
        if not self.settings.promises_optimum:
            gains[is_rounding(spreads, self.cohorts[0].means()[0])] = 0
        loss = found.loss(cohort_of, cross, variances, gains, np.ones(len(self.cohorts)))
        counts = np.array([1 / (cohort.concentration or 1) for cohort in self.cohorts])
        return Problem(loss, counts[cohort_of], self.bound()), gains

    def publish(self, Tracker tracker, problem, gains):
        """Start to predict with a new tracker's weights."""
        weights = self.raw_weights(tracker, gains)
        self.waiting = tracker.wait(problem, self.cohorts[0].keeps_rows)
        self.tracker, self.weights, self.variances = tracker, weights, problem.loss.variances

    cpdef int refresh(self) except -1:
        cdef Moments cohort
        if not self.has_weights:
            self.waiting = 1
            return 0
        for cohort in self.cohorts if self.width <= WIDE else ():
            with nogil:
                cohort.flush()
        problem, gains = self.problem()
        self.publish(self.tracker.tracked(problem), problem, gains)
        return 0

    def solve(self, effort):
        if not self.has_weights:
            members = enumerate(self.membership())
            variances = [self.cohorts[i].implicit_covariances()[2][k] for k, i in members]
            return Report(float(sum(variances)) / 2, 0.0, 0, True, effort.method)
        problem, gains = self.problem()
        tracker, report = self.tracker.solved(problem, effort)
        self.publish(tracker, problem, gains)
        return report

    def path(self, list alphas):
        problem, gains = self.problem()
        return [found * gains[:, None] for found in problem.path(alphas, self.tracker.strength)]

    def alpha_max(self):
        return self.problem()[0].alpha_max(self.tracker.strength)

    def coefficients(self):
        weights = np.asarray(self.weights)[self.tracker.chosen, :, :self.width]
        means = [cohort.means() for cohort in self.cohorts]
        members = enumerate(self.membership())
        intercepts = [means[i][1][k] - means[i][0] @ weights[k] for k, i in members]
        return weights.T + 0.0, np.array(intercepts)

    def fills(self, Py_ssize_t k):
        return self.cohorts[self.cohort_of[k]].means()[0]

    def units(self):
        gains = self.problem()[1]
        main = max(self.cohorts, key=lambda cohort: cohort.total)
        gram = main.implicit_covariances()[0]
        deviations = np.sqrt(gram.diagonal * gram.varies)
        return main.means()[0], deviations, 1 / np.where(gains > 0, gains, 1)

    def set_coefficients(self, weights, intercepts, gradient):
        # The intercepts follow from the means.
        problem, gains = self.problem()
        scaled = weights / np.where(gains > 0, gains, 1)[:, None]
        self.publish(self.tracker.placed(scaled), problem, gains)

    def handover(self):
        problem, gains = self.problem()
        (weights, intercepts), (means, deviations, _) = self.coefficients(), self.units()
        inverse = reciprocal(gains)[:, None]
        value, gradient = problem.loss(np.ascontiguousarray(weights * inverse))
        centres = [self.cohorts[i].means()[1][k] for k, i in enumerate(self.membership())]
        return Handover(
            self.count, self.shares(), means, deviations**2, np.array(centres),
            problem.loss.variances, weights, intercepts, gradient * inverse,
            2 * value / self.n_outputs,
        )

    # Copies

    def merge(self, ExactForm base, others):
        cdef ExactForm form
        CovarianceForm.merge(self, base, others)
        sources = np.full((self.n_outputs, len(others) + 1), -1)
        sources[:base.n_outputs, 0] = base.cohort_of
        for i, (form, _, outputs) in enumerate(others):
            sources[outputs, i + 1] = form.cohort_of
        histories, cohort_of = np.unique(sources, axis=0, return_inverse=True)
        cohorts = [Moments(self.forgetting, True) for _ in histories]
        for cohort, history in zip(cohorts, histories):
            cohort.reserve(self.width, self.n_outputs)
            if not self.keeps(self.count, self.width, len(cohorts)):
                cohort.give_up_rows()
            parts = [(o[0].cohorts[i], *o[1:]) for i, o in zip(history[1:], others) if i >= 0]
            cohort.pool(base.cohorts[history[0]] if history[0] >= 0 else None, parts)
        self._use_cohorts(cohorts, cohort_of.ravel())
        self.refresh()

    cpdef dict dump(self):
        return CovarianceForm.dump(self) | {
            "cohorts": {str(i): cohort.dump() for i, cohort in enumerate(self.cohorts)},
            "cohort_of": np.array(self.cohort_of, np.int64),
            "variances": np.array(self.variances),
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        CovarianceForm.load(self, fields, width, n_outputs)
        cohort_of = fields.array("cohort_of", (n_outputs,), np.int64, low=0, high=n_outputs - 1)
        cohorts = [Moments(self.forgetting) for _ in np.unique(cohort_of)]
        fields.require((cohort_of < len(cohorts)).all(), "cohort_of", "leaves gaps")
        for i, cohort in enumerate(cohorts):
            cohort.load(fields.section("cohorts").section(str(i)), width, n_outputs)
        self.variances = fields.array("variances", (n_outputs,), low=0)
        return self._use_cohorts(cohorts, cohort_of)


cdef inline void* _cohort(ExactForm form, Py_ssize_t k) noexcept nogil:
    return <void*>form.addresses[form.cohort_of[k]]
