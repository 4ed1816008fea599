"""A regression's intervals: conformal, and widened or narrowed until they hold their share.

Errors that come late and in runs are not exchangeable, so quantiles alone fall short. Each label
therefore moves the logarithm of the width by whether the interval then given held it (Gibbs and
Candes, "Adaptive conformal inference under distribution shift", 2021).
"""

cimport cython
from libc.math cimport exp

from streamlearn._core.intervals cimport Intervals
from streamlearn._core.part cimport Part

from streamlearn._core.layout import Child, Real

cdef double UNBOUNDED = 1e300
# A step is WIDENING_RATE over the labels learned since the answer, plus PATIENCE. A longer one
# would overshoot before its effect was seen.
cdef double WIDENING_RATE = 2, PATIENCE = 100


@cython.final
cdef class ErrorBars(Part):
    cdef public Intervals intervals
    cdef public double widening
    cdef double confidence

    FIELDS = (Child("intervals"), Real("widening", -3, 3))

    def __init__(self):
        self.intervals = Intervals()

    cdef void bounds(self, double spread, double* low, double* high) noexcept nogil:
        cdef double middle, reach
        self.intervals.bounds(self.confidence, low, high)
        if high[0] < UNBOUNDED:
            middle, reach = (low[0] + high[0]) / 2, exp(self.widening) * (high[0] - low[0]) / 2
            low[0], high[0] = spread * (middle - reach), spread * (middle + reach)
        else:
            low[0], high[0] = -UNBOUNDED, UNBOUNDED

    cdef void attach(self, Event event) noexcept nogil:
        event.confidence = self.confidence
        self.bounds(event.spread, &event.low, &event.high)

    cdef void learn(self, Event event, double error, double n_since) noexcept nogil:
        cdef double surplus = event.confidence - (event.low <= error <= event.high)
        self.intervals.record(error / event.spread)
        if event.low < event.high < UNBOUNDED:
            self.widening += WIDENING_RATE * surplus / (PATIENCE + n_since)
            self.widening = max(-3, min(self.widening, 3))
