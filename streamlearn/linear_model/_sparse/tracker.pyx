"""Keeps the covariance form's weights near their optimum, and picks the penalty's strength."""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn.linear_model._sparse.contest cimport Contest
from streamlearn.optim._descent cimport Descent, Quadratic
from streamlearn.penalties._operator cimport Operator

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.optim._batch import step_cost
from streamlearn.optim._wide import WIDE
from streamlearn.penalties import L2, GraphFusedLasso
from streamlearn.penalties import _protocol as protocol

cdef enum:
    RELAXED = 0
    PILOT = 1

# The candidates' strengths, sparsest first, in units of the least that keeps noise out.
LEVELS = 1.3, 1.0, 0.4, 0.12, 0.015
FORMAT_1_LEVELS = 1.3, 1.0, 0.4, 0.12, 0.015
# A sparser candidate is used until it is this many standard errors worse: if it is within 1% of
# the best, and otherwise. Simply taking the best keeps twice the features, for 0.6% of the error.
cdef double CLOSE_ERRORS = 2.5, FAR_ERRORS = 0.5
cdef double STEPS = 20
# Solving costs about this many multiplications a row, or as many as the row's own update.
cdef double WORK_A_ROW = 40_000
cdef double OVERHEAD = 600_000
cdef double LONGEST_WAIT = 2048


cdef class Tracker:
    """The weights of one model, or of several candidates if a strength was left open.

    Candidates' strengths are multiples of noise / sqrt(rows), where the noise is the pilot's
    residual deviation, as in the scaled lasso (Sun and Zhang, 2012). The sparsest one also gives
    back the shrinkage of the weights that the pilot found large, as an adaptive lasso does, which
    leaves a third of the excess error where the truth is sparse. The owner scores every candidate
    on each row before learning it, and the sparsest that is not clearly beaten in that `contest`
    is used.

    Only the contest changes. Each method that moves the weights returns a new tracker.
    """

    def __init__(self, penalty):
        parts = protocol.with_strengths(penalty)
        self.automatic = protocol.is_automatic(penalty)
        self.relaxes = self.automatic and all(
            [part.alpha is None and not isinstance(part, L2) for part in parts]
        )
        # Each target is measured in its own noise, unless that would change a term's meaning.
        self.rescales = self.relaxes and not any([isinstance(p, GraphFusedLasso) for p in parts])
        self.levels = np.array(LEVELS if self.automatic else [1.0])
        self.size = self.levels.shape[0]
        self.weights = np.zeros((self.size, 0, 0))
        self.lipschitz = np.ones(self.size)
        self.contest = Contest(self.size)

    cdef Tracker _draft(self):
        cdef Tracker draft = Tracker.__new__(Tracker)
        draft.automatic, draft.relaxes, draft.rescales = self.automatic, self.relaxes, self.rescales
        draft.size, draft.chosen, draft.turn = self.size, self.chosen, self.turn
        draft.levels, draft.strength, draft.weights = self.levels, self.strength, self.weights
        draft.lipschitz, draft.contest = self.lipschitz.copy(), self.contest
        return draft

    cdef void judge(
        self, const double* losses, double weight, double count, double forgetting
    ) noexcept nogil:
        """Record the candidates' losses on the row of this number. Later rows count for more."""
        self.contest.record(losses, weight, min(max(1 - 4 / count, 0), forgetting))

    def wait(self, problem, bint keeps_rows=False):
        """How many rows may pass before the next `tracked`."""
        n_inputs, n_outputs = problem.loss.cross.shape
        cdef double cost = self.size * (STEPS * step_cost(problem.binding.operator) / 4 + OVERHEAD)
        cdef double rows = min(problem.counts.tolist()), update = n_inputs * (n_inputs + n_outputs)
        cdef double affordable = cost / max(WORK_A_ROW, update)
        cdef double wait = min(max(affordable, min(rows / 24, LONGEST_WAIT)), rows / 8)
        if n_inputs > WIDE:  # the candidates take turns
            wait = (rows / 3 if keeps_rows else max(wait, min(rows / 2, 8 * self.size))) / self.size
        return max(int(wait), 1)

    def tracked(self, problem):
        """After a bounded number of steps for each candidate, or for one if the problem is wide."""
        cdef Tracker draft = self._draft()
        cdef InNoiseUnits scaled = InNoiseUnits(self, problem)
        if scaled.cross.shape[0] > WIDE:
            _step_one(draft, scaled, problem)
        else:
            _step_all(draft, scaled, problem)
        draft.chosen = self.contest.winner(CLOSE_ERRORS, FAR_ERRORS)
        draft.weights, draft.strength = scaled.result(), self.levels[draft.chosen] * scaled.level
        return draft

    def solved(self, problem, effort):
        """With the candidate in use at its optimum; and the report."""
        cdef Tracker draft = self._draft()
        draft.chosen = self.contest.winner(CLOSE_ERRORS, FAR_ERRORS)
        if not self.automatic:
            return draft, _solve(draft, problem, effort, [0])
        if problem.errors is None:
            _solve(draft, problem, effort, [PILOT])  # to settle the noise
        wanted = [PILOT, RELAXED] if draft.chosen == RELAXED else [draft.chosen]
        report, weights = _solve(draft, problem, effort, wanted), draft.weights[draft.chosen]
        problem.binding.operator.set_strengths(draft.strength, 1)
        objective = problem.loss(weights)[0] + problem.binding.operator.value(weights)
        return draft, report._replace(objective=objective)  # which was in units of the noise

    def pooled(self, list others):
        """Judging the candidates as these trackers do on average."""
        cdef Tracker draft = self._draft()
        draft.contest = self.contest.pooled([other.contest for other in others])
        return draft

    def placed(self, weights):
        """With the candidate in use at these weights."""
        everyone = grown(self.weights, self.size, *weights.shape)
        everyone[self.chosen] = weights
        return self.moved(everyone)

    def moved(self, weights):
        """With these weights, by candidate, input and output."""
        cdef Tracker draft = self._draft()
        draft.weights = weights
        return draft

    def dump(self):
        return self.contest.dump() | {
            "levels": np.array(self.levels),
            "weights": self.weights.copy(),
            "lipschitz": np.array(self.lipschitz),
            "chosen": self.chosen,
            "turn": self.turn,
            "strength": self.strength,
        }

    def load(self, fields, Py_ssize_t n_inputs, Py_ssize_t n_outputs):
        if fields.version > 1:
            self.levels = fields.array("levels", (None if self.automatic else 1,), low=1e-100)
        elif self.automatic:
            self.levels = np.array(FORMAT_1_LEVELS)
        self.size = self.levels.shape[0]
        fields.require(self.size > PILOT or not self.automatic, "levels", "are too few")
        self.weights = fields.array("weights", (self.size, None, None))
        fits = self.weights.shape[1] <= n_inputs and self.weights.shape[2] <= n_outputs
        fields.require(fits, "weights", "outnumber the names")
        self.lipschitz = fields.array("lipschitz", (self.size,), low=0)
        fields.array("spreads", (self.size, self.size))
        self.contest = Contest(self.size)
        self.contest.load(fields)
        self.chosen = fields.integer("chosen", 0, self.size - 1)
        self.turn = fields.integer("turn", 0, self.size - 1) if fields.version > 1 else 0
        self.strength = fields.real("strength", 0)


cdef int _step_all(Tracker tracker, InNoiseUnits scaled, problem) except -1:
    cdef Operator penalty = problem.binding.operator
    cdef Quadratic loss = scaled.loss
    cdef Descent descent = Descent(penalty, 0.0, problem.curvatures)
    cdef double cost = step_cost(penalty), tolerance = scaled.tolerance()
    cdef Py_ssize_t i, steps = int(STEPS * int(min(max(OVERHEAD / cost / STEPS, 1), 10)))
    with nogil:
        for i in range(tracker.size - 1, -1, -1):
            if i == RELAXED and tracker.relaxes:
                loss.evaluate(&scaled.weights[PILOT, 0, 0], &scaled.gradient[0, 0])
                scaled.relax()
            penalty.tune(tracker.levels[i] * scaled.level, 1)
            descent.restart(&scaled.weights[i, 0, 0], max(0.9 * tracker.lipschitz[i], 1))
            descent.iterate(loss, steps, tolerance)
            descent.store(&scaled.weights[i, 0, 0])
            tracker.lipschitz[i] = descent.lipschitz
    return penalty.check()


cdef int _step_one(Tracker tracker, InNoiseUnits scaled, problem) except -1:
    cdef Py_ssize_t i = tracker.turn
    if i == RELAXED and tracker.relaxes:
        scaled.relax()
    weights = np.asarray(scaled.weights)
    level = tracker.levels[i] * scaled.level
    weights[i] = problem.improve(scaled.loss, level, weights[i], int(STEPS), scaled.tolerance())
    tracker.turn = (i + 1) % tracker.size
    return 0


cdef object _solve(Tracker tracker, problem, effort, list candidates):
    cdef InNoiseUnits scaled = InNoiseUnits(tracker, problem)
    cdef Py_ssize_t i
    weights = np.asarray(scaled.weights)
    for i in candidates:
        if i == RELAXED and tracker.relaxes:
            scaled.gradient = scaled.loss.gradient(weights[PILOT])
            scaled.relax()
        penalty = problem.binding.fixed(tracker.levels[i] * scaled.level)
        weights[i], report = problem.solve(scaled.loss, penalty, weights[i], effort)
    tracker.weights = scaled.result()
    tracker.strength = tracker.levels[tracker.chosen] * scaled.level
    return report


@cython.final
@cython.internal
cdef class InNoiseUnits:
    """A problem and a copy of the candidates, with each output in `units` of its own noise."""

    cdef object loss
    cdef double[:, :, ::1] weights
    cdef double[:, ::1] cross, gradient  # the second at the pilot's weights
    cdef const double[:] diagonal, levels
    cdef double[::1] units, variances
    cdef double error  # the outputs' typical noise over the root of their rows
    cdef double level  # of the automatic strength

    def __init__(self, Tracker tracker, problem):
        cdef Py_ssize_t pilot = PILOT if tracker.automatic else 0
        given = problem.loss
        cross, variances = given.cross.copy(), given.variances.copy()
        self.loss, self.levels = given.retargeted(cross, variances), tracker.levels
        self.cross, self.variances, self.diagonal = cross, variances, problem.diagonal
        self.weights = weights = grown(tracker.weights, tracker.size, *cross.shape)
        self.gradient = np.ascontiguousarray(given.gradient(weights[pilot]))
        self.units = np.empty(cross.shape[1])
        self._measure_errors(pilot, problem.counts)
        if problem.errors is not None:
            self.units = problem.errors.copy()
        self.error = _root_mean_square(self.units) or 1
        self._change_units(tracker.rescales)
        self.level = self.error * _root_mean_of_positive(self.diagonal) if tracker.automatic else 0

    cdef double tolerance(self) except -1:
        return 1e-5 * sqrt(min(list(self.variances)))

    cdef void _measure_errors(self, Py_ssize_t pilot, const double[::1] counts) noexcept:
        """Leave each output's own in `units`."""
        cdef Py_ssize_t j, k
        cdef double unexplained, freedom, w
        for k in range(self.units.shape[0]):
            unexplained, freedom = self.variances[k], counts[k] - 1
            for j in range(self.cross.shape[0]):
                w = self.weights[pilot, j, k]
                unexplained += w * (self.gradient[j, k] - self.cross[j, k])
                freedom -= w != 0
            if not unexplained <= 2 * self.variances[k]:  # after a wild row, worse than none
                self.weights[:, :, k] = 0
                unexplained, freedom = self.variances[k], counts[k] - 1
            self.units[k] = sqrt(max(unexplained, 1e-12 * self.variances[k]) / max(freedom, 1))

    cdef void _change_units(self, bint apart) noexcept:
        cdef Py_ssize_t i, j, k
        for k in range(self.units.shape[0]):
            self.units[k] = self.units[k] / self.error if apart and self.units[k] > 0 else 1
            self.variances[k] /= self.units[k] * self.units[k]
        for j in range(self.cross.shape[0]):
            for k in range(self.units.shape[0]):
                self.cross[j, k] /= self.units[k]
                self.gradient[j, k] /= self.units[k]
                for i in range(self.weights.shape[0]):
                    self.weights[i, j, k] /= self.units[k]

    cdef void relax(self) noexcept nogil:
        """Tilt the loss to cancel the penalty's pull on weights that are many errors from zero."""
        cdef Py_ssize_t j, k
        cdef double size, pull = self.levels[RELAXED] / self.levels[PILOT]
        for j in range(self.cross.shape[0]):
            for k in range(self.cross.shape[1]):
                size = fabs(self.weights[PILOT, j, k]) * sqrt(self.diagonal[j]) / self.error
                size = min(size / 3, 1e6) ** 2
                self.cross[j, k] -= size / (1 + size) * pull * self.gradient[j, k]

    cdef object result(self):
        """The candidates, in the problem's own units."""
        return np.multiply(self.weights.base, self.units.base)


cdef double _root_mean_square(const double[::1] values) noexcept:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(values.shape[0]):
        total += values[k] * values[k]
    return sqrt(total / values.shape[0])


cdef double _root_mean_of_positive(const double[:] values) noexcept:
    cdef Py_ssize_t j, count = 0
    cdef double total = 0
    for j in range(values.shape[0]):
        total += values[j]
        count += values[j] != 0
    return sqrt(total / max(count, 1))
