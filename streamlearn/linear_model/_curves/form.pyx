"""The form of an additive model: rows that wait to be fitted, and the curves that predict."""

from libc.math cimport NAN, isnan, log, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.linear_model._curves.splines cimport evaluate
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.tracker cimport LARGEST_LOSS, Tracker
from streamlearn.optim._moments cimport Moments

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.linear_model._curves import fit
from streamlearn.linear_model._curves.curves import Curves, Rows, pooled
from streamlearn.optim._batch import Report
from streamlearn.optim._wide import WIDE

MOST_SPLINES = 10_000  # of all features together, whose covariances then take 800 MB
NEWTON_ROUNDS = 20

# A wide model takes fewer rows and moves fewer knots at once, so that no row waits long.
cdef enum:
    BLOCK = 256
    WIDE_BLOCK = 32
    WIDE_MOVES = 12

cdef enum:
    TARGET, WEIGHT, SCORE, VALUES  # the columns of a waiting row


cdef class CurveForm(Form):
    """Rows wait until a block is due, so that the knots can move before the moments take it in.

    Each adds the quadratic approximation of its loss at the score that it had on arrival. The
    first block's scores are poor, so until it is full each fit approximates its rows anew.
    """

    cdef readonly object curves
    cdef readonly Moments moments
    cdef readonly double noise  # the mean square of the loss's slope, on rows not yet learned
    cdef object binding
    cdef bint counts
    cdef Py_ssize_t n_splines, n_waiting, until_fit, wide_from
    cdef double[:, ::1] waiting

    # Views of the curves, and what follows from them for each candidate.
    cdef Tracker tracker
    cdef double[:, :, ::1] coefficients
    cdef double[:, ::1] knots, centres, at_zero
    cdef double[::1] masses, baselines, scores
    cdef double intercept, variance

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.n_splines, self.counts = settings.n_splines, settings.loss == "poisson"
        self.wide_from = WIDE // self.n_splines + 1
        self.moments = Moments(self.forgetting)
        self.moments.reserve(0, 1)
        self.waiting, self.until_fit = np.zeros((BLOCK, VALUES)), 1
        self.loss.reserve(1)
        self._use(Curves.flat(Tracker(settings.penalty), self.n_splines))

    cdef int _use(self, curves) except -1:
        cdef Py_ssize_t size = curves.tracker.size
        views = (
            curves.tracker, curves.coefficients, curves.knots, curves.centres, curves.masses,
            np.zeros_like(curves.centres), np.zeros(size), np.zeros(size),
        )
        (
            self.tracker, self.coefficients, self.knots, self.centres, self.masses, self.at_zero,
            self.baselines, self.scores,
        ) = views
        self.curves, self.intercept, self.variance = curves, curves.intercept, curves.variance
        self._score_zeros()
        return 0

    cdef void _score_zeros(self) noexcept nogil:
        """Work out the score of a row of zeros, so that a row costs only its entries."""
        cdef Py_ssize_t c, j
        for c in range(self.tracker.size):
            self.baselines[c] = self.intercept
            for j in range(self.knots.shape[0]):
                self.at_zero[c, j] = self._curve(c, j, 0)
                self.baselines[c] += self.at_zero[c, j]

    # Room

    def n_matrices(self, Py_ssize_t n_outputs):
        return 1

    def widest(self, Py_ssize_t n_matrices, Py_ssize_t n_rows, Py_ssize_t least_width):
        most = int(MOST_SPLINES / sqrt(len(self.settings.memories))) // self.n_splines
        return max(min(most, self.settings.max_features), self.width)

    cpdef Form resized(self, Py_ssize_t width, Py_ssize_t n_outputs):
        self.waiting = grown(self.waiting, BLOCK, VALUES + width)
        self.width, self.n_outputs, self.binding = width, n_outputs, None
        return self

    # Rows

    cdef double _curve(self, Py_ssize_t candidate, Py_ssize_t j, double x) noexcept nogil:
        cdef double[4] splines
        cdef Py_ssize_t r, first
        cdef double total = -self.centres[candidate, j]
        if isnan(x):
            return 0
        first = evaluate(&self.knots[j, 0], self.knots.shape[1], x, splines)
        for r in range(4):
            total += splines[r] * self.coefficients[candidate, j, first + r]
        return total

    cdef double _score(self, Py_ssize_t candidate, Row row) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double total = self.baselines[candidate]
        for i in range(row.nnz):
            j = row.slots[i]
            if j < self.knots.shape[0]:
                total += self._curve(candidate, j, row.values[i]) - self.at_zero[candidate, j]
        return total

    cdef void score(self, Row row, double* scores) noexcept nogil:
        scores[0] = self._score(self.tracker.chosen, row)

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i
        self.waiting[:, VALUES + slot] = NAN
        for i in range(slot * self.n_splines, (slot + 1) * self.n_splines):
            if i < self.moments.n_inputs:
                self.moments.restart(i)
        if slot < self.knots.shape[0]:
            self.coefficients[:, slot, :] = 0
            self.centres[:, slot] = 0
            self.knots[slot, :] = 0
            self.masses[slot] = 0
            self._score_zeros()

    cdef void learn(
        self, Row row, const double* y, double weight, double* foreseen
    ) noexcept nogil:
        cdef double* cells = &self.waiting[self.n_waiting, 0]
        cdef Py_ssize_t i
        cells[TARGET], cells[WEIGHT] = y[0], weight
        cells[SCORE] = foreseen[0] = self._score(self.tracker.chosen, row)
        if not self.rows_seen:
            cells[SCORE] = log(y[0] or 0.5) if self.counts else y[0]
        self.waiting[self.n_waiting, VALUES:] = 0
        for i in range(row.nnz):
            cells[VALUES + row.slots[i]] = row.values[i]
        self._validate(row, y, cells[SCORE], self.count_weight(weight))
        self.n_waiting += 1
        self.until_fit -= 1

    cdef void _validate(
        self, Row row, const double* y, double score, double weight
    ) noexcept nogil:
        """Score each candidate on a row, and follow the noise of the one in use."""
        cdef Py_ssize_t c, count = self.moments.count + self.n_waiting + 1
        cdef double slope = 0, value
        self.loss.observe(1, &score, y, self.recent_share())
        self.loss.evaluate(1, &score, y, &slope, False)
        self.noise += min(weight * self.recent_share(), 0.5) * (slope * slope - self.noise)
        if self.tracker.size == 1 or not self.variance > 0:
            return
        for c in range(self.tracker.size):
            score = self._score(c, row)
            value = 2 * self.loss.evaluate(1, &score, y, &slope, True) / self.variance
            self.scores[c] = max(value, 0) if value < LARGEST_LOSS else LARGEST_LOSS
        self.tracker.judge(&self.scores[0], weight, count, self.forgetting)

    # Fitting

    cdef bint _is_full(self) noexcept nogil:
        return self.n_waiting >= (WIDE_BLOCK if self.width >= self.wide_from else BLOCK)

    cdef bint is_due(self) noexcept nogil:
        return self.until_fit <= 0 or self._is_full()

    cpdef int refresh(self) except -1:
        if self._is_full() or (self.moments.count and self.width < self.wide_from):
            self.settle()
        if self.until_fit <= 0:
            self._fit(None)
        return 0

    def _waiting_rows(self):
        rows = np.asarray(self.waiting)[:self.n_waiting]
        return Rows(rows[:, VALUES:], rows[:, TARGET], rows[:, WEIGHT], rows[:, SCORE].copy())

    def settle(self):
        """Move the knots that need it, and add the waiting rows to the moments."""
        cdef Py_ssize_t i, m = self.n_splines, n = self.width * m
        cdef bint is_wide = self.width >= self.wide_from
        if not self.n_waiting and self.moments.n_inputs == n:
            return
        rows, curves = self._waiting_rows(), self.curves.widened(self.width)
        if self.moments.count:
            curves, move = curves.following(rows, self.forgetting, WIDE_MOVES if is_wide else n)
        else:
            curves, move = curves.only(rows, self.forgetting), None
        splines, targets, masses = curves.least_squares(rows, self.loss)
        cdef const double[:, ::1] x = splines
        cdef const double[::1] z = targets, w = masses
        self.moments.make_room(n, 1)
        self._use(curves)
        self.moments.widen(n, 1)
        if move is not None:
            self.moments.transform_all(move[0], move[1], move[2])
        cdef Row row = Row(n, NULL, NULL, n, n)
        with nogil:
            for i in range(self.n_waiting):
                row.values = &x[i, 0] if n else &z[i]
                if w[i] > 0:
                    self.moments.add(row, &z[i], w[i])
        self.n_waiting = 0
        self.until_fit = max(self.until_fit, is_wide)

    def _bound(self, Py_ssize_t width):
        if self.binding is None or len(self.binding.layout.inputs) != width * self.n_splines:
            names = [self.features.name(j) for j in range(width)]
            self.binding = fit.binding(self.settings.penalty, names, self.n_splines)
        return self.binding

    cdef object _fit(self, effort):
        """Solve, or with no effort given take a few steps."""
        cdef Py_ssize_t i
        cdef const double[::1] scores = np.zeros(0)
        curves, moments = self.curves, self.moments
        if not moments.count:
            rows = self._waiting_rows()
            curves = curves.widened(self.width).only(rows, self.forgetting)
            moments = Moments(self.forgetting, self.width >= self.wide_from)
            moments.reserve(self.width * self.n_splines, 1)
            splines, targets, masses = curves.least_squares(rows, self.loss)
            moments.add_all(splines, targets[:, None], masses)
        noise = None if self.settings.loss == "squared" else self.noise / self.rows_seen
        curves, wait, report = fit.refit(
            curves, moments, self._bound(len(curves.knots)), noise, effort
        )
        if not self.moments.count:
            scores = (rows.scores + curves.scores(splines)) / 2  # a whole step can swing for ever
        self._use(curves)
        for i in range(scores.shape[0]):
            self.waiting[i, SCORE] = scores[i]
        self.until_fit = wait
        return report

    def solve(self, effort):
        if not self.n_rows():
            return Report(0.0, 0.0, 0, True, "apg")
        if self.moments.count:
            self.settle()
        is_quadratic = self.moments.count or self.settings.loss == "squared"
        for _ in range(1 if is_quadratic else NEWTON_ROUNDS):
            report = self._fit(effort)
        return report

    # Reading

    def n_rows(self):
        return self.moments.count + self.n_waiting

    def fixed_penalty(self):
        return self._bound(len(self.curves.knots)).fixed(self.tracker.strength)

    def component(self, Py_ssize_t slot, const double[::1] values):
        cdef Py_ssize_t i
        if slot >= self.knots.shape[0]:
            return np.zeros(values.shape[0])
        return np.array(
            [self._curve(self.tracker.chosen, slot, values[i]) for i in range(values.shape[0])]
        )

    def ends(self):
        """The range of each curve that is not flat, by feature."""
        knots, active = self.curves.knots, self.curves.coefficients[self.tracker.chosen].any(axis=1)
        slots = zip(self.features.names(), self.features.slots())
        return {name: knots[j, [0, -1]] for name, j in slots if j < len(knots) and active[j]}

    # Copies

    def merge(self, CurveForm base, others):
        """Become all that `others`, as (form, slots, outputs), have added to `base`.

        Rows of the base's first block count once for each copy, which has approximated them anew.
        """
        cdef CurveForm form
        others = [entry for entry in others if entry[0].n_rows()]
        if not others:
            return
        if base.moments.count:
            base.settle()
        else:
            base = self
        self.rows_seen = base.rows_seen * (1 - len(others))
        self.weight_seen = base.weight_seen * (1 - len(others))
        for form, _, _ in others:
            form.settle()
            self.rows_seen += form.rows_seen
            self.weight_seen += form.weight_seen
            self.noise += form.noise / len(others)
        self.rows_seen = max(self.rows_seen, max([entry[0].rows_seen for entry in others]))
        self.weight_seen = max(self.weight_seen, max([entry[0].weight_seen for entry in others]))
        self.adopt_scales([(form, outputs) for form, _, outputs in others])
        parts = [(form.curves, form.moments, slots) for form, slots, _ in others]
        curves, self.moments = pooled(base.curves, base.moments, parts, self.width)
        self._use(curves)
        self._fit(None)

    cpdef dict dump(self):
        return Form.dump(self) | {
            "curves": self.curves.dump(),
            "moments": self.moments.dump(),
            "waiting": np.array(self.waiting[:self.n_waiting]),
            "until_fit": max(self.until_fit, 0),
            "noise": self.noise,
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        Form.load(self, fields, width, n_outputs)
        self.loss.reserve(1)
        fields.require(n_outputs <= 1, "n_outputs", "is more than one")
        stored, self.width, self.n_outputs = fields.section("moments"), width, n_outputs
        n = len(stored.array("mean_x", (None,)))
        self.moments.load(stored, n, 1)
        fields.require(not self.moments.keeps_rows, "moments", "are not covariances")
        curves = Curves.load(
            fields.section("curves"), Tracker(self.settings.penalty), self.n_splines, self.moments
        )
        fields.require(len(curves.knots) <= width, "curves", "outnumber the features")
        size = len(curves.knots) * self.n_splines
        fields.require(n == size or n < size and not self.moments.count, "moments", "do not fit")
        rows = fields.array("waiting", (None, VALUES + width), missing=True)
        sound = len(rows) <= BLOCK and (rows[:, WEIGHT] > 0).all()
        fields.require(sound and np.isfinite(rows[:, :VALUES]).all(), "waiting", "is not sound")
        self.waiting, self.n_waiting = grown(rows, BLOCK, VALUES + width), len(rows)
        self.until_fit, self.noise = fields.integer("until_fit"), fields.real("noise", 0)
        has_rows = self.n_rows() > 0
        fields.require(has_rows == (self.rows_seen > 0), "rows_seen", "does not fit the rows")
        fields.require(has_rows or self.until_fit, "until_fit", "is over, but there are no rows")
        return self._use(curves)
