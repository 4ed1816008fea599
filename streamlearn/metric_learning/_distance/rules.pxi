"""Update rules: how a pair's difference u becomes a rank-one step on the mirror image of M."""

from libc.math cimport exp, sqrt
from libc.stdint cimport uint64_t

from streamlearn._core.part cimport Part
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row

from streamlearn._core.layout import Integer, Real, Seed

ctypedef double (*Slope)(double margin) noexcept nogil

cdef double LARGEST_STEP = 1e100
cdef double NO_DIRECTION = 1e-290  # a squared length below which two points are the same
cdef double UNIT_MEMORY = 1000  # pairs
cdef double STEADY_AFTER = 10_000  # steps; a constant rate from there on keeps following drift
cdef double STEEPEST = 3  # the most that an unbounded loss may stretch an adaptive step


cdef double _hinge(double margin) noexcept nogil:
    return margin < 1


cdef double _squared(double margin) noexcept nogil:
    return max(1 - margin, 0)


cdef double _logistic(double margin) noexcept nogil:
    return 1 / (1 + exp(margin))


cdef double _exponential(double margin) noexcept nogil:
    return exp(-margin)


cdef Slope _slope_of(str loss) except NULL:
    """Minus the derivative of a loss."""
    if loss == "hinge":
        return _hinge
    if loss == "squared":
        return _squared
    if loss == "logistic":
        return _logistic
    if loss == "exponential":
        return _exponential
    raise ValueError(f"unknown loss {loss!r}")


cdef inline void _descend(
    Spectrum spectrum, Row u, double form, double descent, double tau
) noexcept nogil:
    """The step that all rules share: down the gradient `descent` uu', then shrink by tau."""
    if descent != 0:
        spectrum.add(u, spectrum.divergence.stride(descent, form))
    if descent != 0 or tau > 0:
        spectrum.shrink(tau)


cdef class Rule(Part):
    """Learns nothing, which leaves the Euclidean distance."""

    FIELDS = (Integer("steps"), Real("mu", 0), Real("unit", 0), Seed("random"))

    def __cinit__(self):
        self.mu = self.weight = 1

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil:
        """Learn that u joins similar (y = 1) or dissimilar (y = -1) points."""

    cdef void contrast(
        self, Spectrum spectrum, const Row* near, int n_near, const Row* far, int n_far
    ) noexcept nogil:
        """Learn from one point's differences to similar and to dissimilar ones, nearest first."""
        cdef int i
        for i in range(max(n_near, n_far)):
            if i < n_near:
                self.pair(spectrum, near[i], 1)
            if i < n_far:
                self.pair(spectrum, far[i], -1)

    cdef double threshold(self) noexcept nogil:
        """The squared distance that divides similar from dissimilar pairs."""
        return self.mu * self.unit if self.unit > 0 else self.mu


cdef class MirrorRule(Rule):
    """Kunapuli and Shavlik's step, as published."""

    cdef Slope slope
    cdef public double eta
    cdef public double rho

    def __init__(self, str loss, double eta, double rho):
        self.slope = _slope_of(loss)
        self.eta = eta
        self.rho = rho

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil:
        cdef double form = spectrum.project(u), rate, descent
        self.steps += 1
        rate = self.eta / sqrt(self.steps)
        descent = y * min(self.weight * rate * self.slope(y * (self.mu - form)), LARGEST_STEP)
        _descend(spectrum, u, form, descent, rate * self.rho)
        self.mu = min(max(spectrum.divergence.moved(self.mu, descent), 1), LARGEST_STEP)


cdef inline bint _measure(Rule rule, double norm2) noexcept nogil:
    """Count a pair into `unit`, half the mean squared length. False if it has no direction."""
    if norm2 < NO_DIRECTION:
        return False
    rule.steps += 1
    if rule.steps > 10:  # an outlier counts as merely far
        norm2 = min(norm2, 100 * rule.unit)
    rule.unit += (norm2 / 2 - rule.unit) / min(rule.steps, UNIT_MEMORY)
    return True


cdef class AdaptiveRule(MirrorRule):
    """The same step in units of a typical pair, so that no data set needs its own rate.

    Of a row's neighbours it draws `n_pairs` of each kind, or takes all if there are no more.
    """

    cdef int n_pairs

    def __init__(self, str loss, double eta, double rho, int n_pairs, uint64_t seed):
        MirrorRule.__init__(self, loss, eta, rho)
        self.n_pairs = n_pairs
        self.random = seed

    cdef double rate(self, Spectrum spectrum) noexcept nogil:
        # A step of fixed size is spread over every stored direction, so more of them need more.
        cdef double breadth = min(spectrum.rank + 1, 64) / 16.0
        return self.eta * sqrt(breadth / sqrt(min(self.steps, STEADY_AFTER)))

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil:
        cdef double form = spectrum.project(u), rate, descent, length
        if not _measure(self, spectrum.norm2):
            return
        rate = self.rate(spectrum)
        descent = self.weight * self.slope(y * (self.mu - form / self.unit))
        descent = y * rate * min(descent, STEEPEST)
        length = spectrum.divergence.length(spectrum.norm2, form, self.unit, self.mu)
        _descend(spectrum, u, form, descent / length, rate * self.rho)
        self.mu = max(self.mu + descent, 1)

    cdef void contrast(
        self, Spectrum spectrum, const Row* near, int n_near, const Row* far, int n_far
    ) noexcept nogil:
        cdef int i
        cdef Py_ssize_t first_near = below(&self.random, n_near)
        cdef Py_ssize_t first_far = below(&self.random, n_far)
        for i in range(min(self.n_pairs, n_near, n_far)):
            self.pair(spectrum, near[(first_near + i) % n_near], 1)
            self.pair(spectrum, far[(first_far + i) % n_far], -1)


cdef class LargeMarginRule(AdaptiveRule):
    """LMNN: pull each target neighbour in, and push out impostors that come within a margin."""

    cdef double pull

    def __init__(self, double eta, double pull):
        AdaptiveRule.__init__(self, "hinge", eta, 0, MOST_NEIGHBORS, 0)
        self.pull = pull

    cdef void contrast(
        self, Spectrum spectrum, const Row* near, int n_near, const Row* far, int n_far
    ) noexcept nogil:
        cdef double[2 * MOST_NEIGHBORS] forms, gradient
        cdef double rate, length = 0, push = (1 - self.pull) / (n_near * n_far)
        cdef int i, j, n = n_near + n_far
        cdef Row u
        for i in range(n):
            forms[i] = spectrum.project(near[i] if i < n_near else far[i - n_near])
            gradient[i] = self.pull / n_near if i < n_near else 0
            length += spectrum.norm2 / n
        if not _measure(self, length):
            return
        for i in range(n_near):
            for j in range(n_near, n):
                if forms[j] < forms[i] + self.unit:
                    gradient[i] += push
                    gradient[j] -= push
        rate = self.weight * self.rate(spectrum) / max(length, self.unit)
        for i in range(n):
            if gradient[i] != 0:
                u = near[i] if i < n_near else far[i - n_near]
                _descend(spectrum, u, spectrum.project(u), rate * gradient[i], 0)
        self.mu += (
            min((forms[0] + forms[n_near]) / (2 * self.unit), 100 * self.mu) - self.mu
        ) / min(self.steps + 1, UNIT_MEMORY)


cdef class ProjectionRule(Rule):
    """ITML: the LogDet projection onto a violated bound, with slack of weight 1 / gamma."""

    cdef double gamma
    cdef double upper
    cdef double lower
    cdef bint relative

    def __init__(self, double gamma, double upper, double lower, bint relative):
        self.gamma = gamma
        self.upper, self.lower, self.relative = upper, lower, relative
        self.mu = sqrt(upper * lower)

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil:
        cdef double form = spectrum.project(u), bound = self.upper if y > 0 else self.lower
        cdef double gamma = self.weight * self.gamma
        if form < NO_DIRECTION:
            return
        if self.relative:
            if not _measure(self, spectrum.norm2):
                return
            bound *= self.unit
        if y * (form - bound) > 0:  # adding s uu' to the inverse adds s to 1 / u'Mu
            spectrum.add(u, gamma / (1 + gamma) * (1 / bound - 1 / form))
            spectrum.shrink(0)


cdef class PolaRule(Rule):
    """POLA: the Euclidean projection onto the pair's margin, and then onto the cone."""

    cdef double relaxation

    def __init__(self, double relaxation):
        self.relaxation = relaxation

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil:
        cdef double form = spectrum.project(u), loss = max(1 - y * (self.mu - form), 0)
        cdef double descent = y * loss / (spectrum.norm2 * spectrum.norm2 + 1 + self.relaxation)
        descent *= min(self.weight, 1)  # a whole step already meets the margin
        _descend(spectrum, u, form, descent, 0)
        self.mu = min(max(self.mu + descent, 1), LARGEST_STEP)
