"""A linear model learned by FTRL, on features and targets of any scale."""

from libc.math cimport exp, isnan, log, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot, scale
from streamlearn._core.standardizer cimport Standardizer
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.optim._ftrl cimport Z
from streamlearn.optim._losses cimport Scaled

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn.linear_model._sparse.pooling import Summary
from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._merging import Parts
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout

cdef enum:
    WEIGHT, MEAN, SQUARES  # of each regression target

cdef double PACE = 0.8  # the learning rate times a row's typical length, at the start
# The curvature that an implicit step allows for. Without it, log loss on words is 11% higher.
cdef double LOGISTIC_CURVATURE = 0.1
# The automatic strength, in standard errors of the gradient.
cdef double CLASS_LEVEL = 0.32, VALUE_LEVEL = 0.5
# A classifier's learned multiple of the pace. It lowers log loss by a tenth on hashed crosses.
cdef double HASTE_RATE = 0.2, MOST_HASTE = 8
cdef Py_ssize_t SETTLING_ROUNDS = 6
# Relaxing lowers a classifier's log loss by 3%.
cdef double RELAX_AT = 1.5, MOST_RELAXED = 0.01
# Caution lowers a regression's squared error on words by 7%.
cdef double LEAST_CAUTION = 0.4, MOST_CAUTION = 8, CAUTION_RATE = 0.3
cdef double NUDGE = 1.05  # to the strength, to find the slope of the loss


cdef class GradientForm(Form):
    """Steps are taken on the standardizer's scale, and each row's factor tells the penalty how that
    differs from its own. Steps are implicit, so a long or heavy row cannot overshoot.
    A classifier learns its `haste`: the rate rises while scores on rows not yet learned are too
    timid, as with rare words, and falls while they are too bold, as with redundant crosses.

    A regression's gradients are measured between the target's deviation and the residual's.
    Those of another loss than the squared are first multiplied by a `gain`, into the score's units.

    An automatic strength is a multiple of the gradients' standard error. If no strength is given
    at all, the factor also grows as the root of the log of a feature's count, as in BIC, and falls
    once the evidence is well past the threshold, as in the adaptive lasso. Rare features may be
    nearly all noise or nearly all signal, so a regression multiplies their strength by a `caution`
    that it learns from each row's error.
    """

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.regression, self.counts = settings.regression, settings.loss == "poisson"
        if settings.loss == "quantile":
            self.imbalance = 1 / sqrt(settings.quantile * (1 - settings.quantile))
        self.standardize = settings.standardize
        self.automatic = protocol.is_automatic(settings.penalty)
        self.adaptive = self.automatic and all(
            [part.alpha is None for part in protocol.with_strengths(settings.penalty)]
        )
        self.pace, self.curvature = PACE, 1 if self.regression else LOGISTIC_CURVATURE
        self.level = VALUE_LEVEL if self.regression else CLASS_LEVEL
        self.haste = self.caution = self.gain = 1
        self.self_paced = settings.rate is None
        self.learns_haste = self.self_paced and not self.regression
        self.table = make_ftrl(
            settings.penalty, settings.rate or 1, features, outputs, joint=settings.joint,
            forgetting=self.forgetting,
        )
        self.intercepts = make_ftrl(None, settings.rate or 1, forgetting=self.forgetting)
        self.standardizer = Standardizer(features, self.forgetting)
        self.targets = np.zeros((0, 3))

    cpdef Form resized(self, Py_ssize_t width, Py_ssize_t n_outputs):
        cdef GradientForm heir
        cdef bint binary = self.binary and n_outputs <= 2
        cdef Py_ssize_t positive = self.positive_among(n_outputs) if binary else 0
        if binary == self.binary and positive == self.positive:
            self._grow(width, n_outputs)
            return self
        heir = GradientForm(self.settings, self.features, self.outputs)
        heir.set_correlations(self.correlations)
        self.standardizer.grow("slots", self.features.width)
        heir.load(Fields(self.dump()), self.width, self.n_outputs)
        heir.binary, heir.positive = binary, positive
        heir.loss = self.settings.new_loss(not binary)
        heir._grow(width, n_outputs)
        if self.rows_seen:
            heir.assign(_widened(self.parts(), width, n_outputs), self.table.total)
        return heir

    cdef int _grow(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t n_columns = min(n_outputs, 1) if self.binary else n_outputs
        self.table.make_room(width, n_columns)
        if n_outputs > self.n_outputs:
            self.intercepts.make_room(1, n_columns)
            self.targets = grown(self.targets, n_outputs, 3)
            self.scores, self.gradient, self.shifts, self.curvatures = np.zeros((4, n_outputs))
            self.loss.reserve(n_outputs)
        self.standardizer.grow("slots", width)  # the last that may raise, as it shows in an export
        self.table.widen(width, n_columns)
        self.intercepts.widen(n_outputs > 0, n_columns)
        self.width, self.n_outputs = width, n_outputs
        return 0

    def set_correlations(self, dict correlations):
        self.table.set_correlations(correlations)
        self.correlations = correlations

    cdef double _offset(self, Py_ssize_t k) noexcept nogil:
        """The score of a target's mean. The intercepts learn the rest."""
        if self.counts and self.targets[k, WEIGHT] > 0:
            return log(self.targets[k, MEAN] or 0.5 / self.targets[k, WEIGHT])
        return self.targets[k, MEAN]

    def offsets(self):
        return np.array([self._offset(k) for k in range(self.table.n_outputs)])

    cdef void score(self, Row row, double* scores) noexcept nogil:
        cdef Py_ssize_t i
        _prefetch(self, row)
        row = self.standardizer.place(row)
        _start_scores(self, scores)
        for i in range(row.nnz):
            self.table.add_answers(row.slots[i], row.values[i], scores)
        self.spread_binary(scores)

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        self.standardizer.restart(slot)

    cdef void learn(
        self, Row row, const double* y, double weight, double* foreseen
    ) noexcept nogil:
        cdef Py_ssize_t i, n = self.table.n_outputs
        cdef double* scores = &self.scores[0]
        cdef double* gradient = &self.gradient[0]
        cdef double is_positive = y[0] == self.positive
        cdef double curvature, reach = 0, share, square
        cdef Row placed
        _prefetch(self, row)
        weight = self.count_weight(weight)
        share = weight / self.rows_seen
        self.standardizer.observe(row, weight)
        placed = self.standardizer.place(row)
        self.length += share * (dot(placed.nnz, placed.values, placed.values) - self.length)
        if self.regression:
            for i in range(n):
                foreseen[i] = self._offset(i)
            self._observe(y, weight)
        if self.rows_seen == 1:
            self._pace()
        _start_scores(self, scores)
        for i in range(placed.nnz):
            self.table.set_factor(placed.slots[i], self._factor(placed.slots[i]))
        for i in range(placed.nnz):
            self.table.add_scores(placed.slots[i], placed.values[i], scores)
        for i in range(n if self.regression else 0):
            foreseen[i] += scores[i] - self._offset(i)
        if self.binary:
            y = &is_positive
        self.loss.observe(n, scores, y, self.recent_share())
        self.loss.evaluate(n, scores, y, gradient, False)
        curvature = self.curvature / self.haste
        if self.regression:
            curvature *= _as_least_squares(self, y, share)
        square = dot(n, gradient, gradient) / n
        self.noise += min(2 * share, 1) * (square - self.noise)
        if self.regression:
            _set_unit(self)
        if self.regression and self.adaptive:
            self._revise_caution(placed, weight)
        elif self.learns_haste:
            self._revise_haste(weight)
        for i in range(placed.nnz):
            reach += placed.values[i] ** 2 / self.table.curvature(placed.slots[i])
        reach += 1 / self.intercepts.curvature(0)
        weight /= 1 + weight * curvature * reach
        for i in range(placed.nnz):
            self.table.descend(placed.slots[i], weight * placed.values[i], gradient, square)
        self.intercepts.descend(0, weight, gradient, square)
        self.intercepts.advance(weight)
        self.table.advance(weight)
        self._pace()

    cdef bint is_due(self) noexcept nogil:
        return self.table.is_due()

    cdef void _observe(self, const double* y, double weight) noexcept nogil:
        """Follow the targets' means and variances."""
        cdef Py_ssize_t k
        cdef double gap
        for k in range(self.n_outputs):
            if not isnan(y[k]):
                gap = y[k] - self.targets[k, MEAN]
                self.targets[k, WEIGHT] = self.forgetting * self.targets[k, WEIGHT] + weight
                self.targets[k, MEAN] += gap * (weight / self.targets[k, WEIGHT])
                self.targets[k, SQUARES] *= self.forgetting
                self.targets[k, SQUARES] += max(weight * gap * (y[k] - self.targets[k, MEAN]), 0)

    cdef double _gauge(self, double* variance) noexcept nogil:
        """What turns the loss's slope into an error in the score. Write the scores' variance."""
        cdef Py_ssize_t k, n = self.n_outputs
        cdef double mean = 0, size = 0
        variance[0] = 0
        for k in range(n):
            if self.targets[k, WEIGHT] > 0:
                variance[0] += self.targets[k, SQUARES] / self.targets[k, WEIGHT] / n
                mean += exp(self._offset(k)) / n if self.counts else 0
                size += (<Scaled>self.loss).scales[k] / n if self.imbalance else 0
        if mean > 0:
            variance[0] = log(1 + variance[0] / mean / mean)
        variance[0] = variance[0] or self.noise or 1
        return 1 / mean if mean > 0 else self.imbalance * size or 1

    def gauge(self, targets):
        """`_gauge`, once these are the targets' sums."""
        cdef double variance = 1
        self.targets = np.array(targets, order="C")
        return self._gauge(&variance), variance

    cdef double _factor(self, Py_ssize_t slot) noexcept nogil:
        cdef double factor = self.standardizer.factor(slot, self.standardize), squares, limit
        cdef const double* z = &self.table.table[slot, Z]
        if not self.adaptive:
            return factor
        factor *= sqrt(log(1.001 + self.standardizer.count(slot)))
        if self.standardizer.is_centred(slot):
            factor /= self.caution
        limit = (RELAX_AT * factor * self.table.automatic * self.gain * self.table.total) ** 2
        squares = dot(self.table.n_outputs, z, z) / self.table.n_outputs
        return factor * max(limit / (limit + squares), MOST_RELAXED) if limit > 0 else factor

    cdef void _revise_haste(self, double weight) noexcept nogil:
        """Take an AdaGrad step on its log. The weights are in proportion to it."""
        cdef Py_ssize_t n = self.table.n_outputs
        cdef double slope = dot(n, &self.gradient[0], &self.scores[0])
        self.shifts[:] = 0
        self.intercepts.add_scores(0, 1, &self.shifts[0])
        slope = weight * (slope - dot(n, &self.gradient[0], &self.shifts[0]))
        slope = min(max(slope, -1e6), 1e6)
        self.slopes = self.forgetting * self.slopes + slope * slope
        self.haste *= exp(-HASTE_RATE * slope / sqrt(1 + self.slopes))
        self.haste = min(max(self.haste, 1 / MOST_HASTE), MOST_HASTE)

    cdef void _revise_caution(self, Row placed, double weight) noexcept nogil:
        """Take an AdaGrad step on its log, down the loss of a row that is not yet learned."""
        cdef Py_ssize_t i, first = self.standardizer.n_centred
        cdef double* shifts = &self.shifts[0]
        cdef double slope, strength = self.table.strength
        if first == placed.nnz or not self.noise > 0:
            return
        self.shifts[:] = 0
        self.table.tune(self.table.automatic, NUDGE * strength)
        for i in range(first, placed.nnz):
            self.table.add_scores(placed.slots[i], placed.values[i], shifts)
        self.table.tune(self.table.automatic, strength)
        for i in range(first, placed.nnz):
            self.table.add_scores(placed.slots[i], -placed.values[i], shifts)
        slope = weight * dot(self.n_outputs, &self.gradient[0], shifts) / self.noise
        slope = min(max(slope, -1e6), 1e6)
        self.slopes = self.forgetting * self.slopes + slope * slope
        if self.slopes > 1e-12:
            self.caution *= exp(-CAUTION_RATE * slope / sqrt(self.slopes))
            self.caution = min(max(self.caution, LEAST_CAUTION), MOST_CAUTION)

    cdef void _pace(self) noexcept nogil:
        cdef double error
        if self.self_paced:
            self.table.rate = self.pace * self.haste / sqrt(1 + self.length)
            self.intercepts.rate = self.table.rate
        if self.table.total > 0 and (self.automatic or self.gain != self.table.strength):
            error = sqrt(self.noise / self.table.total) / self.gain
            self.table.tune(self.level * self.caution * error, self.gain)

    cpdef int refresh(self) except -1:
        return self.table.refresh()

    def forget(self, slots):
        slots = np.ascontiguousarray(slots, np.intp)
        self.table.forget(slots)
        self.standardizer.clear("slots", slots)

    def coefficients(self):
        return self._raw(self.table.answers())

    def _raw(self, matrix):
        centres, gains = self.standardizer.scales()
        weights = matrix * gains[:, None]
        if not self.n_outputs:
            return weights, np.zeros(0)
        intercepts = self.offsets() + self.intercepts.matrix()[0] - centres @ weights
        if self.binary:  # the same odds, shared evenly
            halves = self.signs() / 2
            return weights * halves, intercepts * halves
        return weights, intercepts

    def factors(self):
        cdef Py_ssize_t slot
        return np.array([self._factor(slot) for slot in range(self.width)])

    def n_rows(self):
        return self.table.clock

    def fills(self, Py_ssize_t k):
        return self.standardizer.moments()[0]

    def units(self):
        gains = self.standardizer.scales()[1]
        return *self.standardizer.moments(), self.factors() / np.where(gains > 0, gains, 1)

    def fixed_penalty(self):
        return protocol.fixed(self.table.fixed_penalty(), Layout((), ()), 0, 1 / self.gain)

    def set_moments(self, double total, sums):
        parts = self.parts()
        unit = self.rows_seen / total  # here the mean weight of a row is 1
        self.standardizer.assign(self.rows_seen, sums * [unit, 1, unit, unit])
        self.adopt(self.summary(), parts)

    def set_coefficients(self, weights, intercepts, gradient):
        total = self.table.total
        held = np.vstack([total * self.gain * gradient, 0 * intercepts])
        parts = self.parts()._replace(weights=np.vstack([weights, intercepts]), held=held)
        self.assign(parts, total, True)

    def parts(self):
        """The table in raw units, with a column for every output and a last row of intercepts."""
        squares, factors, matrix, held = self.table.parts()
        gains = self.standardizer.scales()[1][:, None]
        held = np.divide(held, gains, out=np.zeros_like(held), where=gains > 0)
        if self.binary:
            held = held * self.signs()
        return Parts(
            np.append(squares, self.intercepts.parts()[0].sum()),
            np.append(factors, 1),
            np.vstack(self._raw(matrix)),
            np.vstack([held, np.zeros(self.n_outputs)]),
        )

    def assign(self, parts, double total, bint exact=False):
        """The inverse of `parts`, on the standardizer's present scale."""
        cdef Py_ssize_t n = self.width
        squares, _, weights, held = parts
        if self.binary:
            weights, held = 2 * weights[:, self.positive, None], held[:, self.positive, None]
        centres, gains = self.standardizer.scales()
        live = gains[:, None] > 0
        intercepts = weights[n:] + centres @ weights[:n] - self.offsets()
        self.table.total = total
        self._pace()
        self.table.assign(
            squares[:n],
            self.factors(),
            np.divide(weights[:n], gains[:, None], out=np.zeros_like(weights[:n]), where=live),
            held[:n] * gains[:, None],
            total,
            exact,
        )
        self.intercepts.assign(squares[n:], np.ones(1), intercepts, 0 * intercepts, total)

    def summary(self):
        counts = np.array([self.rows_seen, self.weight_seen, self.table.total, self.table.clock])
        targets = np.array(self.targets)
        return Summary(
            counts, targets, self.length, self.noise, self.caution, self.slopes, self.gain,
            self.haste,
        )

    def adopt(self, summary, parts):
        """Carry on from what another form, or several, has learned. Set the standardizer first."""
        counts, targets, self.length, self.noise, caution, self.slopes = summary[:6]
        self.gain, self.haste = summary.gain, summary.haste
        self.rows_seen, self.weight_seen, total, clock = np.maximum(counts, 0)
        self.table.clock = self.intercepts.clock = int(clock)
        self.targets = np.array(targets, order="C")
        self.caution = min(max(caution, LEAST_CAUTION), MOST_CAUTION)
        self.assign(parts, total)
        for _ in range(SETTLING_ROUNDS if self.adaptive else 0):
            # The factors depend on z, so the gradients held back must be fitted to them.
            now = self.parts()
            self.assign(now._replace(weights=parts[2]), total)

    cpdef dict dump(self):
        return Form.dump(self) | {
            "table": self.table.dump(),
            "intercepts": self.intercepts.dump(),
            "standardizer": self.standardizer.dump(),
            "targets": np.array(self.targets[:self.n_outputs]),
            "gain": self.gain,
            "haste": self.haste,
            "length": self.length,
            "noise": self.noise,
            "caution": self.caution,
            "slopes": self.slopes,
            "rate": self.table.rate,
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        Form.load(self, fields, width, n_outputs)
        n_columns = min(n_outputs, 1) if self.binary else n_outputs
        self.table.load(fields.section("table"))
        fields.require(self.table.n_rows == width and self.table.n_outputs == n_columns, "table", "does not fit")
        self._grow(width, n_outputs)
        self.intercepts.load(fields.section("intercepts"))
        self.standardizer.load(fields.section("standardizer"))
        targets = fields.array("targets", (n_outputs, 3))
        fields.require((targets[:, [WEIGHT, SQUARES]] >= 0).all(), "targets", "are negative")
        self.targets = targets
        self.gain = fields.real("gain", 1e-300) if fields.version > 1 else 1
        self.length = fields.real("length", 0)
        self.noise = fields.real("noise", 0)
        self.caution = fields.real("caution", 1e-100)
        self.slopes = fields.real("slopes", 0)
        self.table.rate = self.intercepts.rate = fields.real("rate", 1e-100)
        if fields.version > 1:
            self.haste = fields.real("haste", 1e-100)
        elif self.learns_haste and self.rows_seen:  # go on at its rate
            self.haste = self.table.rate * sqrt(1 + self.length) / self.pace
        return 0


cdef inline void _prefetch(GradientForm form, Row row) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(row.nnz):
        form.table.prefetch(row.slots[i])
        form.standardizer.prefetch(row.slots[i])


cdef inline void _start_scores(GradientForm form, double* scores) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(form.n_outputs):
        scores[k] = form._offset(k)
    form.intercepts.add_scores(0, 1, scores)


cdef double _as_least_squares(GradientForm form, const double* y, double share) noexcept nogil:
    """Put the gradient in the score's units, and return the loss's curvature in those."""
    cdef Py_ssize_t k, n = form.n_outputs
    cdef double variance = 1, largest = 0, gain
    if not (form.counts or form.imbalance):
        return 1
    gain = form._gauge(&variance)
    form.gain = (1 - share) * form.gain + share * gain
    if form.counts:
        form.loss.curve(n, &form.scores[0], y, &form.gradient[0], &form.curvatures[0])
        for k in range(n):
            largest = max(largest, form.curvatures[k])
    scale(n, gain, &form.gradient[0])
    return gain * largest if form.counts else 1


cdef void _set_unit(GradientForm form) noexcept nogil:
    cdef double variance = 1
    form._gauge(&variance)
    form.table.unit = form.intercepts.unit = max(sqrt(variance) * sqrt(form.noise), 1e-200)


def _widened(parts, Py_ssize_t width, Py_ssize_t n_outputs):
    """With zeros for new features and outputs."""
    n = len(parts.squares) - 1
    arrays = [np.insert(array, np.full(width - n, n), 0, axis=0) for array in parts]
    return Parts(*arrays[:2], *[grown(array, width + 1, n_outputs) for array in arrays[2:]])
