"""Update rules: how a pair's difference u becomes a rank-one step on the mirror image of M."""

from libc.math cimport exp, pow, sqrt

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._spectrum cimport Spectrum

cdef double LARGEST_STEP = 1e100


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


cdef class Rule:
    """Learns nothing, which leaves the Euclidean distance."""

    def __cinit__(self):
        self.mu = 1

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

    cdef dict dump(self):
        return {"steps": self.steps, "mu": self.mu, "unit": self.unit}

    cdef int load(self, fields) except -1:
        self.steps = fields.integer("steps")
        self.mu = fields.real("mu", 0)
        self.unit = fields.real("unit", 0)
        return 0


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
        descent = y * min(rate * self.slope(y * (self.mu - form)), LARGEST_STEP)
        _descend(spectrum, u, form, descent, rate * self.rho)
        self.mu = min(max(spectrum.divergence.moved(self.mu, descent), 1), LARGEST_STEP)


cdef class AdaptiveRule(MirrorRule):
    """The same step in units of a typical pair, so that it needs no tuning."""

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil:
        cdef double form = spectrum.project(u), rate, descent
        if spectrum.norm2 == 0:
            return
        self.steps += 1
        self.unit += (spectrum.norm2 / 2 - self.unit) / min(self.steps, 1000)
        rate = self.eta * max(pow(self.steps, -0.25), 0.1)
        descent = y * rate * min(self.slope(y * (self.mu - form / self.unit)), 3)
        _descend(spectrum, u, form, descent / max(spectrum.norm2, self.unit), rate * self.rho)
        self.mu = max(self.mu + descent, 1)
