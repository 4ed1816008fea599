"""A linear model learned by FTRL, on features and targets of any scale."""

from libc.math cimport copysign, exp, fabs, isnan, log, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn._core.standardizer cimport Standardizer
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.optim._ftrl cimport Z

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.linear_model._sparse.pooling import Summary
from streamlearn.optim import _losses
from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._merging import Parts
from streamlearn.penalties import _protocol as protocol

cdef enum:
    WEIGHT, MEAN, SQUARES  # of each regression target

# For classification and for regression: the learning rate times a row's typical length, the
# curvature that a step allows for, and the automatic strength in standard errors.
CLASSIFICATION, REGRESSION = (2.5, 0.1, 0.32), (0.8, 1.0, 0.5)
# Words are seen too seldom for the steps that suit a table: a classifier adds this share.
cdef double HASTE = 1.2
cdef double CLIP = 20, CLIP_AFTER = 10  # a target's deviations, and rows
cdef Py_ssize_t SETTLING_ROUNDS = 6
cdef double RELAX_AT = 1.5, MOST_RELAXED = 0.01
cdef double LEAST_CAUTION = 0.4, MOST_CAUTION = 8, CAUTION_RATE = 0.3
cdef double NUDGE = 1.05  # to the strength, to find the slope of the loss


cdef class GradientForm(Form):
    """Two classes share one column of weights, the first's; from three on, each has its own.

    Steps are taken on the standardizer's scale, and each row's factor tells the penalty how that
    differs from its own. Steps are implicit, so a long or heavy row cannot overshoot.
    A regression's gradients are measured between the target's deviation and the residual's.

    An automatic strength is a multiple of the gradients' standard error. If no strength is given
    at all, the factor also grows as the root of the log of a feature's count, as in BIC, and falls
    once the evidence is well past the threshold, as in the adaptive lasso. Rare features may be
    nearly all noise or nearly all signal, so a regression multiplies their strength by a `caution`
    that it learns from each row's error.
    """

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.regression = settings.loss == "squared"
        self.exclusive = self.binary = settings.exclusive
        self.standardize = settings.standardize
        self.automatic = protocol.is_automatic(settings.penalty)
        self.adaptive = all(
            [part.alpha is None for part in protocol.with_strengths(settings.penalty)]
        )
        self.pace, self.curvature, self.level = REGRESSION if self.regression else CLASSIFICATION
        self.haste = 0 if self.regression else HASTE
        self.caution = 1
        self.self_paced = settings.rate is None
        self.forgetting = settings.forgetting
        self.loss = {
            "squared": _losses.Squared, "logistic": _losses.Logistic, "hinge": _losses.Hinge
        }[settings.loss]()
        self.table = make_ftrl(
            settings.penalty, settings.rate or 1, features, outputs, joint=settings.joint,
            forgetting=self.forgetting,
        )
        self.intercepts = make_ftrl(None, settings.rate or 1, forgetting=self.forgetting)
        self.standardizer = Standardizer(self.forgetting)
        self.targets = np.zeros((0, 3))

    cpdef int reserve(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        cdef bint outgrown = self.binary and n_outputs > 2
        parts = self.parts() if outgrown and self.rows_seen else None
        if outgrown:
            self.binary = False
            hinged = self.settings.loss == "hinge"
            self.loss = _losses.MulticlassHinge() if hinged else _losses.Softmax()
        self.standardizer.reserve(width)
        self.table.reserve(width, min(n_outputs, 1) if self.binary else n_outputs)
        if n_outputs > self.n_outputs:
            self.intercepts.reserve(1, self.table.n_outputs)
            self.targets = grown(self.targets, n_outputs, 3)
            self.scores, self.gradient, self.tamed, self.shifts = np.zeros((4, n_outputs))
        self.width, self.n_outputs = width, n_outputs
        if parts is not None:
            self.assign(_widened(parts, width, n_outputs), self.table.total)
        return 0

    def set_correlations(self, dict correlations):
        self.correlations = correlations
        self.table.set_correlations(correlations)

    cdef void _score_placed(self, Row placed, double* scores) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_outputs):
            scores[i] = self.targets[i, MEAN]
        self.intercepts.add_scores(0, 1, scores)
        for i in range(placed.nnz):
            self.table.add_scores(placed.slots[i], placed.values[i], scores)

    cdef void score(self, Row row, double* scores) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(row.nnz):
            self.table.prefetch(row.slots[i])
            self.standardizer.prefetch(row.slots[i])
        self._score_placed(self.standardizer.place(row), scores)

    cdef bint learn(self, Row row, const double* y, double weight) noexcept nogil:
        cdef Py_ssize_t i, n = self.table.n_outputs
        cdef double* gradient = &self.gradient[0]
        cdef double is_first = y[0] == 0, reach = 0, variance = 1, share, square
        cdef Row placed
        cdef bint due
        for i in range(row.nnz):
            self.table.prefetch(row.slots[i])
            self.standardizer.prefetch(row.slots[i])
        self.rows_seen = self.forgetting * self.rows_seen + 1
        self.weight_seen = self.forgetting * self.weight_seen + weight
        share = weight / self.weight_seen
        weight = share * self.rows_seen  # only the weights' ratios matter
        placed = self.standardizer.learn(row, weight)
        self.length += share * (dot(placed.nnz, placed.values, placed.values) - self.length)
        if self.regression:
            y = _tame(self, y)
            variance = self._observe(y, weight)
        if self.rows_seen == 1:
            self._pace(row.width)
        for i in range(placed.nnz):
            self.table.set_factor(placed.slots[i], self._factor(placed.slots[i]))
        self._score_placed(placed, &self.scores[0])
        if self.binary:
            y = &is_first
        self.loss.evaluate(n, &self.scores[0], y, gradient, False)
        square = dot(n, gradient, gradient) / n
        self.noise += min(2 * share, 1) * (square - self.noise)
        if self.regression and self.adaptive:
            self._revise_caution(placed, weight)
        if self.regression:
            self.table.unit = self.intercepts.unit = max(sqrt(variance) * sqrt(self.noise), 1e-200)
        for i in range(placed.nnz):
            reach += placed.values[i] ** 2 / self.table.curvature(placed.slots[i])
        reach += 1 / self.intercepts.curvature(0)
        weight /= 1 + weight * self.curvature / self._stretch(row.width) * reach
        for i in range(placed.nnz):
            self.table.descend(placed.slots[i], weight * placed.values[i], gradient, square)
        self.intercepts.descend(0, weight, gradient, square)
        self.intercepts.advance(weight)
        due = self.table.advance(weight)
        self._pace(row.width)
        return due

    cdef double _observe(self, const double* y, double weight) noexcept nogil:
        """Follow the targets' means, and return their mean variance."""
        cdef Py_ssize_t k
        cdef double gap, variance = 0
        for k in range(self.n_outputs):
            if not isnan(y[k]):
                gap = y[k] - self.targets[k, MEAN]
                self.targets[k, WEIGHT] = self.forgetting * self.targets[k, WEIGHT] + weight
                self.targets[k, MEAN] += gap * (weight / self.targets[k, WEIGHT])
                self.targets[k, SQUARES] *= self.forgetting
                self.targets[k, SQUARES] += max(weight * gap * (y[k] - self.targets[k, MEAN]), 0)
            if self.targets[k, WEIGHT] > 0:
                variance += self.targets[k, SQUARES] / self.targets[k, WEIGHT]
        return variance / self.n_outputs or self.noise or 1

    cdef double _factor(self, Py_ssize_t slot) noexcept nogil:
        cdef double factor = self.standardizer.factor(slot, self.standardize), squares, limit
        cdef const double* z = &self.table.table[slot, Z]
        if not self.adaptive:
            return factor
        factor *= sqrt(log(1.001 + self.standardizer.count(slot)))
        if self.standardizer.is_centred(slot):
            factor /= self.caution
        limit = (RELAX_AT * factor * self.table.automatic * self.table.total) ** 2
        squares = dot(self.table.n_outputs, z, z) / self.table.n_outputs
        return factor * max(limit / (limit + squares), MOST_RELAXED) if limit > 0 else factor

    cdef double _stretch(self, Py_ssize_t width) noexcept nogil:
        """1, rising to 1 + haste as a typical row falls from a tenth of the features to none."""
        return 1 + self.haste * max(1 - 10 * self.length / max(width, 1), 0)

    cdef void _revise_caution(self, Row placed, double weight) noexcept nogil:
        """Take an AdaGrad step on its log, down the loss of a row that is not yet learned."""
        cdef Py_ssize_t i, first = self.standardizer.n_centred
        cdef double* shifts = &self.shifts[0]
        cdef double slope
        if first == placed.nnz or not self.noise > 0:
            return
        self.shifts[:] = 0
        self.table.tune(self.table.automatic, NUDGE)
        for i in range(first, placed.nnz):
            self.table.add_scores(placed.slots[i], placed.values[i], shifts)
        self.table.tune(self.table.automatic, 1)
        for i in range(first, placed.nnz):
            self.table.add_scores(placed.slots[i], -placed.values[i], shifts)
        slope = weight * dot(self.n_outputs, &self.gradient[0], shifts) / self.noise
        slope = min(max(slope, -1e6), 1e6)
        self.slopes = self.forgetting * self.slopes + slope * slope
        if self.slopes > 1e-12:
            self.caution *= exp(-CAUTION_RATE * slope / sqrt(self.slopes))
            self.caution = min(max(self.caution, LEAST_CAUTION), MOST_CAUTION)

    cdef void _pace(self, Py_ssize_t width) noexcept nogil:
        if self.self_paced:
            self.table.rate = self.pace * self._stretch(width) / sqrt(1 + self.length)
            self.intercepts.rate = self.table.rate
        if self.automatic and self.table.total > 0:
            self.table.tune(self.level * self.caution * sqrt(self.noise / self.table.total), 1)

    cpdef int refresh(self) except -1:
        return self.table.refresh()

    def usefulness(self):
        return self.table.usefulness()

    def forget(self, slots):
        self.table.forget(slots)
        self.standardizer.forget(slots)

    def coefficients(self):
        centres, gains = self.standardizer.scales()
        weights = self.table.matrix() * gains[:, None]
        if not self.n_outputs:
            return weights, np.zeros(0)
        means = np.asarray(self.targets)[:self.table.n_outputs, MEAN]
        intercepts = means + self.intercepts.matrix()[0] - centres @ weights
        if self.binary:  # the same odds, shared evenly
            halves = np.array([0.5, -0.5])[:self.n_outputs]
            return weights * halves, intercepts * halves
        return weights, intercepts

    def factors(self):
        cdef Py_ssize_t slot
        return np.array([self._factor(slot) for slot in range(self.width)])

    def units(self):
        gains = self.standardizer.scales()[1]
        return *self.standardizer.moments(), self.factors() / np.where(gains > 0, gains, 1)

    def fixed_penalty(self):
        return self.table.fixed_penalty()

    def set_coefficients(self, weights, intercepts, gradient):
        total = self.table.total
        held = np.vstack([total * gradient, 0 * intercepts])
        parts = self.parts()._replace(weights=np.vstack([weights, intercepts]), held=held)
        self.assign(parts, total, True)

    def parts(self):
        """The table in raw units, with a column for every output and a last row of intercepts."""
        squares, factors, _, held = self.table.parts()
        gains = self.standardizer.scales()[1][:, None]
        held = np.divide(held, gains, out=np.zeros_like(held), where=gains > 0)
        if self.binary:
            held = held * np.array([1.0, -1.0])[:self.n_outputs]
        return Parts(
            np.append(squares, self.intercepts.parts()[0].sum()),
            np.append(factors, 1),
            np.vstack(self.coefficients()),
            np.vstack([held, np.zeros(self.n_outputs)]),
        )

    def assign(self, parts, double total, bint exact=False):
        """The inverse of `parts`, on the standardizer's present scale."""
        cdef Py_ssize_t n = self.width
        squares, _, weights, held = parts
        if self.binary:
            weights, held = 2 * weights[:, :1], held[:, :1]
        centres, gains = self.standardizer.scales()
        live = gains[:, None] > 0
        means = np.asarray(self.targets)[:self.table.n_outputs, MEAN]
        intercepts = weights[n:] + centres @ weights[:n] - means
        self.table.total = total
        self._pace(self.width)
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
        return Summary(counts, targets, self.length, self.noise, self.caution, self.slopes)

    def adopt(self, summary, parts):
        """Carry on from what another form, or several, has learned. Set the standardizer first."""
        counts, targets, self.length, self.noise, caution, self.slopes = summary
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
        return {
            "table": self.table.dump(),
            "intercepts": self.intercepts.dump(),
            "standardizer": self.standardizer.dump(),
            "targets": np.array(self.targets),
            "rows_seen": self.rows_seen,
            "weight_seen": self.weight_seen,
            "length": self.length,
            "noise": self.noise,
            "caution": self.caution,
            "slopes": self.slopes,
            "rate": self.table.rate,
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        self.table.load(
            fields.section("table"), width,
            min(n_outputs, 1) if self.exclusive and n_outputs <= 2 else n_outputs,
        )
        self.reserve(width, n_outputs)
        self.intercepts.load(fields.section("intercepts"), n_outputs > 0, self.table.n_outputs)
        self.standardizer.load(fields.section("standardizer"), width)
        targets = fields.array("targets", (n_outputs, 3))
        fields.require((targets[:, [WEIGHT, SQUARES]] >= 0).all(), "targets", "are negative")
        self.targets = targets
        self.rows_seen = fields.real("rows_seen", 0)
        self.weight_seen = fields.real("weight_seen", 0)
        self.length = fields.real("length", 0)
        self.noise = fields.real("noise", 0)
        self.caution = fields.real("caution", LEAST_CAUTION, MOST_CAUTION)
        self.slopes = fields.real("slopes", 0)
        self.table.rate = self.intercepts.rate = fields.real("rate", 1e-100)
        return 0


cdef const double* _tame(GradientForm form, const double* y) noexcept nogil:
    """The targets, each drawn to within `CLIP` deviations, so that a wild one does no harm."""
    cdef Py_ssize_t k
    cdef double reach, gap
    for k in range(form.n_outputs):
        form.tamed[k] = y[k]
        if form.targets[k, WEIGHT] >= CLIP_AFTER and form.targets[k, SQUARES] > 0:
            reach = CLIP * sqrt(form.targets[k, SQUARES] / form.targets[k, WEIGHT])
            gap = y[k] - form.targets[k, MEAN]
            if fabs(gap) > reach:
                form.tamed[k] = form.targets[k, MEAN] + copysign(reach, gap)
    return &form.tamed[0]


def _widened(parts, Py_ssize_t width, Py_ssize_t n_outputs):
    """With zeros for new features and outputs."""
    n = len(parts.squares) - 1
    arrays = [np.insert(array, np.full(width - n, n), 0, axis=0) for array in parts]
    return Parts(*arrays[:2], *[grown(array, width + 1, n_outputs) for array in arrays[2:]])
