"""Keeps the covariance form's weights near their optimum, and picks the penalty's strength."""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn.optim._descent cimport Descent, Quadratic
from streamlearn.penalties._operator cimport Operator

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.optim._batch import step_cost
from streamlearn.penalties import L2, GraphFusedLasso
from streamlearn.penalties import _protocol as protocol

cdef enum:
    RELAXED = 0
    PILOT = 1
    N_LEVELS = 5

# The candidates' strengths, sparsest first, in units of the least that keeps noise out.
cdef double[N_LEVELS] LEVELS = [1.3, 1.0, 0.4, 0.12, 0.015]
LARGEST_LOSS = 10.0  # variances of the target: what one row can count in validation
cdef double STEPS = 20
# Solving costs about this many multiplications a row, or as many as the row's own update.
cdef double WORK_A_ROW = 40_000
cdef double OVERHEAD = 600_000
cdef double LONGEST_WAIT = 2048


cdef class Tracker:
    """The weights of one model, or of several candidates if a strength was left open.

    Candidates' strengths are multiples of noise / sqrt(rows), where the noise is the pilot's
    residual deviation, as in the scaled lasso (Sun and Zhang, 2012). The sparsest one also gives
    back the shrinkage of the weights that the pilot found large, as an adaptive lasso does. The
    owner scores every candidate on each row before learning it, and the sparsest that is not
    clearly beaten is used.
    """

    def __init__(self, penalty):
        parts = protocol.with_strengths(penalty)
        self.automatic = protocol.is_automatic(penalty)
        self.relaxes = all([part.alpha is None and not isinstance(part, L2) for part in parts])
        # Each target is measured in its own noise, unless that would change a term's meaning.
        self.rescales = self.relaxes and not any([isinstance(p, GraphFusedLasso) for p in parts])
        self.size = N_LEVELS if self.automatic else 1
        self.weights = np.zeros((self.size, 0, 0))
        self.lipschitz = np.ones(self.size)
        self.losses, self.spreads = np.zeros(self.size), np.zeros((self.size, self.size))

    def wait(self, problem):
        """How many rows may pass before the next `track`."""
        n_inputs, n_outputs = problem.loss.cross.shape
        cdef double cost = self.size * (STEPS * step_cost(problem.binding.operator) / 4 + OVERHEAD)
        cdef double rows = min(problem.counts.tolist()), update = n_inputs * (n_inputs + n_outputs)
        cdef double affordable = cost / max(WORK_A_ROW, update)
        cdef double longest = rows / (8 if cost < 1e8 else 2)
        return max(int(min(max(affordable, min(rows / 24, LONGEST_WAIT)), longest)), 1)

    def track(self, problem):
        """A bounded number of steps for each candidate, from where it stood."""
        cdef Operator penalty = problem.binding.operator
        cdef Round posed = Round(self, problem)
        cdef Descent descent = Descent(penalty, 0.0, problem.curvatures)
        cdef double cost = step_cost(penalty), least = min(posed.loss.variances.tolist())
        cdef Py_ssize_t i, steps = int(STEPS * int(min(max(OVERHEAD / cost / STEPS, 1), 10)))
        self._choose()
        with nogil:
            for i in range(self.size - 1, -1, -1):
                if i == RELAXED and self.automatic and self.relaxes:
                    posed.relax()
                penalty.tune(LEVELS[i] * posed.level, 1)
                descent.restart(&posed.weights[i, 0, 0], max(0.9 * self.lipschitz[i], 1))
                descent.iterate(posed.loss, steps, 1e-5 * sqrt(least))
                descent.store(&posed.weights[i, 0, 0])
                self.lipschitz[i] = descent.lipschitz
        penalty.check()
        self.weights, self.strength = posed.result(), LEVELS[self.chosen] * posed.level

    def solve(self, problem, effort):
        """Take the candidate in use to its optimum."""
        self._choose()
        if not self.automatic:
            return self._solve(problem, effort, [0])
        self._solve(problem, effort, [PILOT])  # to settle the noise
        wanted = [PILOT, RELAXED] if self.chosen == RELAXED else [self.chosen]
        report, weights = self._solve(problem, effort, wanted), self.weights[self.chosen]
        problem.binding.operator.set_strengths(self.strength, 1)
        objective = problem.loss(weights)[0] + problem.binding.operator.value(weights)
        return report._replace(objective=objective)  # which was in units of the noise

    def _solve(self, problem, effort, list candidates):
        cdef Round posed = Round(self, problem)
        cdef Py_ssize_t i
        weights = np.asarray(posed.weights)
        for i in candidates:
            if i == RELAXED and self.automatic and self.relaxes:
                posed.relax()
            penalty = problem.binding.fixed(LEVELS[i] * posed.level)
            weights[i], report = problem.solve(posed.loss, penalty, weights[i], effort)
        self.weights, self.strength = posed.result(), LEVELS[self.chosen] * posed.level
        return report

    cdef void record(self, const double* losses, double weight, double kept) noexcept nogil:
        """Add the candidates' losses on one row, after keeping this share of the earlier ones."""
        cdef Py_ssize_t a, b
        cdef double gap
        for a in range(self.size):
            self.losses[a] = kept * self.losses[a] + weight * losses[a]
            for b in range(self.size):
                gap = weight * (losses[a] - losses[b])
                self.spreads[a, b] = kept * kept * self.spreads[a, b] + gap * gap

    def validate(self, errors, weights, moments, double variance):
        """Score the candidates, by their errors on rows that `moments` is about to take in."""
        cdef Py_ssize_t i, rows = len(errors)
        if not variance > 0:
            return
        kept = min((moments.count / (moments.count + rows)) ** 4, moments.forgetting**rows)
        weights = weights / (moments.total + weights.sum()) * (moments.count + rows)
        with np.errstate(over="ignore"):
            capped = np.minimum(errors**2 / variance, LARGEST_LOSS)
        cdef const double[:, ::1] losses = np.ascontiguousarray(capped)
        for i, weight in enumerate(weights.tolist()):
            self.record(&losses[i, 0], weight, 1 if i else kept)

    def pool(self, list others):
        """Judge the candidates as these trackers do on average."""
        cdef Tracker other
        self.losses = np.mean([other.losses for other in others], axis=0)
        self.spreads = np.mean([other.spreads for other in others], axis=0)

    def place(self, weights):
        """Put the candidate in use at these weights."""
        self.weights = grown(self.weights, self.size, *weights.shape)
        self.weights[self.chosen] = weights

    cdef void _choose(self) noexcept:
        cdef Py_ssize_t i, best = 0
        cdef double excess, errors
        for i in range(self.size):
            if self.losses[i] < self.losses[best]:
                best = i
        for i in range(best, -1, -1):
            excess = self.losses[i] - self.losses[best]
            errors = 2.5 if excess <= 0.01 * self.losses[best] else 0.5
            if excess <= errors * sqrt(self.spreads[best, i]):
                self.chosen = i

    def dump(self):
        return {
            "weights": self.weights.copy(),
            "lipschitz": np.array(self.lipschitz),
            "losses": np.array(self.losses),
            "spreads": np.array(self.spreads),
            "chosen": self.chosen,
            "strength": self.strength,
        }

    def load(self, fields, Py_ssize_t n_inputs, Py_ssize_t n_outputs):
        self.weights = fields.array("weights", (self.size, None, None))
        fits = self.weights.shape[1] <= n_inputs and self.weights.shape[2] <= n_outputs
        fields.require(fits, "weights", "outnumber the names")
        self.lipschitz = fields.array("lipschitz", (self.size,), low=0)
        self.losses = fields.array("losses", (self.size,), low=0)
        self.spreads = fields.array("spreads", (self.size, self.size), low=0)
        self.chosen = fields.integer("chosen", 0, self.size - 1)
        self.strength = fields.real("strength", 0)


@cython.final
@cython.internal
cdef class Round:
    """A problem and a copy of the candidates, with each output in `units` of its own noise."""

    cdef Quadratic loss
    cdef double[:, :, ::1] weights
    cdef double[:, ::1] cross, gradient
    cdef const double[:] diagonal
    cdef double[::1] units, variances
    cdef double error  # the outputs' typical noise over the root of their rows
    cdef double level  # of the automatic strength

    def __init__(self, Tracker tracker, problem):
        cdef Quadratic given = problem.loss
        cdef const double[::1] counts = problem.counts
        shape = given.cross.shape
        cross, variances = given.cross.copy(), given.variances.copy()
        self.loss = Quadratic(given.grams, given.gram_of, cross, variances)
        self.cross, self.variances, self.diagonal = cross, variances, problem.diagonal
        self.weights = grown(tracker.weights, tracker.size, *shape)
        self.gradient, self.units = np.empty(shape), np.empty(shape[1])
        self._measure_errors(PILOT if tracker.automatic else 0, counts)
        self._change_units(tracker.automatic and tracker.rescales)
        self.level = self.error * _root_mean_of_positive(self.diagonal) if tracker.automatic else 0

    cdef void _measure_errors(self, Py_ssize_t pilot, const double[::1] counts) noexcept:
        """Leave each output's own in `units`."""
        cdef Py_ssize_t j, k, n_outputs = self.units.shape[0]
        cdef double unexplained, freedom, w, squares = 0
        self.loss.evaluate(&self.weights[pilot, 0, 0], &self.gradient[0, 0])
        for k in range(n_outputs):
            unexplained, freedom = self.variances[k], counts[k] - 1
            for j in range(self.cross.shape[0]):
                w = self.weights[pilot, j, k]
                unexplained += w * (self.gradient[j, k] - self.cross[j, k])
                freedom -= w != 0
            if not unexplained <= 2 * self.variances[k]:  # after a wild row, worse than none
                self.weights[:, :, k] = 0
                unexplained, freedom = self.variances[k], counts[k] - 1
            self.units[k] = sqrt(max(unexplained, 1e-12 * self.variances[k]) / max(freedom, 1))
            squares += self.units[k] * self.units[k]
        self.error = sqrt(squares / n_outputs) or 1

    cdef void _change_units(self, bint apart) noexcept:
        cdef Py_ssize_t i, j, k
        for k in range(self.units.shape[0]):
            self.units[k] = self.units[k] / self.error if apart and self.units[k] > 0 else 1
            self.variances[k] /= self.units[k] * self.units[k]
        for j in range(self.cross.shape[0]):
            for k in range(self.units.shape[0]):
                self.cross[j, k] /= self.units[k]
                for i in range(self.weights.shape[0]):
                    self.weights[i, j, k] /= self.units[k]

    cdef void relax(self) noexcept nogil:
        """Tilt the loss to cancel the penalty's pull on weights that are many errors from zero."""
        cdef Py_ssize_t j, k
        cdef double size, pull = LEVELS[RELAXED] / LEVELS[PILOT]
        self.loss.evaluate(&self.weights[PILOT, 0, 0], &self.gradient[0, 0])
        for j in range(self.cross.shape[0]):
            for k in range(self.cross.shape[1]):
                size = fabs(self.weights[PILOT, j, k]) * sqrt(self.diagonal[j]) / self.error
                size = min(size / 3, 1e6) ** 2
                self.cross[j, k] -= size / (1 + size) * pull * self.gradient[j, k]

    cdef object result(self):
        """The candidates, in the problem's own units."""
        return np.multiply(self.weights.base, self.units.base)


cdef double _root_mean_of_positive(const double[:] values) noexcept:
    cdef Py_ssize_t j, count = 0
    cdef double total = 0
    for j in range(values.shape[0]):
        total += values[j]
        count += values[j] != 0
    return sqrt(total / max(count, 1))
