"""The default step of a tagger, which follows the number, the units and the levels of features."""

cimport cython
from libc.math cimport fabs, isnan, ldexp, sqrt

from streamlearn._core.moments cimport Moments, add_value
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport REACH, Cuts
from streamlearn.optim._ftrl cimport FTRL

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Real, Value


cdef struct Measurement:
    Moments moments
    double n_mentions   # the tokens that have named it, with a number or as missing
    double first_token  # how many tokens came before it
    double centre

# The shares of the tokens that must name a measurement for it to be centred, and to stay so.
cdef double DENSE = 0.9, STILL_DENSE = 0.8, FEWEST_MENTIONS = 8


@cython.final
cdef class Normalizer(Part):
    """Normalised online learning (Ross, Mineiro and Langford, 2013).

    The rate is `base` over the root of a token's mean squared norm, which is how AdaGrad's regret
    is least when the best scores do not grow with the number of features.

    An indicator is a feature whose values are 1 or -1, and any other is a measurement. One that
    nearly every token names is centred on its mean, so a missing value counts as the mean. For the
    others, being there at all is news, and they keep their zero. Each is then divided by its root
    mean square. Measurements that every token has share the norm of one indicator, so that a long
    vector does not drown the words; rarer ones give up less. That scale is the row's factor: a
    feature's weight is the table's times it, as the penalty sees it too.
    """

    cdef readonly FTRL emissions
    cdef readonly FarReadings far
    cdef FTRL links
    cdef double base
    cdef public double n_tokens, squared_norms, n_measurements
    cdef public double[:, ::1] table  # a `Measurement` for each slot, once any number has come

    FIELDS = (
        Axis("features", "emissions.features.width"),
        *[Real(name, 0, 2.0**62) for name in ("n_tokens", "squared_norms", "n_measurements")],
        Array("table", ("features", sizeof(Measurement) // sizeof(double)), stored=False),
        Value("measurements"),
        Child("far"),
    )

    def __init__(self, FTRL emissions, FTRL links, double base):
        self.emissions, self.links, self.base = emissions, links, base
        self.far = FarReadings(emissions.features, emissions.outputs, base)
        self.allocate()

    @property
    def measurements(self):
        """Most features are indicators, whose rows are not worth storing."""
        slots = np.flatnonzero(np.asarray(self.table)[:, 0]).astype(np.int32)
        return {"slots": slots, "table": np.asarray(self.table)[slots]}

    @measurements.setter
    def measurements(self, fields):
        fields, last = fields.section("measurements"), self.emissions.features.width - 1
        slots = fields.array("slots", (None,), np.int32, low=0, high=last)
        table = fields.array("table", (len(slots), self.table.shape[1]), low=-1e250, high=1e250)
        fields.require((table[:, [0, 2, 3, 4]] >= 0).all(), "table", "has a negative count")
        np.asarray(self.table)[slots] = table

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t slot
        for slot in range(0 if self.n_measurements else self.emissions.n_rows):
            if self.emissions.factor(slot) != 1:  # it will be measured, so it needs room
                self.n_measurements = 1
        self.set_rate()
        return 0

    cdef inline Measurement* _of(self, int slot) noexcept nogil:
        return <Measurement*>&self.table[slot, 0]

    cdef void forget(self, const Py_ssize_t[::1] slots) noexcept:
        cdef Py_ssize_t i
        for i in range(slots.shape[0]):
            if slots[i] < self.table.shape[0]:
                self.table[slots[i], :] = 0

    cdef inline bint _is_indicator(self, const Entry* entry) noexcept nogil:
        return fabs(entry.value) == 1 and self.emissions.factor(entry.slot) == 1

    cdef inline bint _is_measured(self, const Entry* entry) noexcept nogil:
        """A zero or a missing value does not make a feature a measurement."""
        return entry.slot >= 0 and not self._is_indicator(entry) and (
            not is_blank(entry.value) or self._of(entry.slot).moments.weight > 0
        )

    cdef inline double centred(self, const Entry* entry) noexcept nogil:
        if self._is_indicator(entry) or entry.slot >= self.table.shape[0]:
            return entry.value
        return entry.value - self._of(entry.slot).centre

    cdef void observe(self, Tokens tokens, Span sentence) noexcept nogil:
        """Count a sentence, and set the rate and the scales with which it is to be learned."""
        cdef const Entry* entries = tokens.entries + tokens.starts[sentence.start]
        cdef Py_ssize_t token, e, n = tokens.starts[sentence.stop] - tokens.starts[sentence.start]
        cdef double before = self.n_measurements
        for e in range(n):
            if entries[e].slot >= 0:
                self.emissions.prefetch(entries[e].slot)
        for token in range(sentence.start, sentence.stop):
            e = tokens.starts[token]
            self._observe_token(tokens.entries + e, tokens.starts[token + 1] - e)
        self.n_tokens += sentence.stop - sentence.start
        for e in range(n if self.n_measurements > before else 0):
            if self._is_measured(entries + e):
                self.squared_norms += self._rescale(entries[e].slot)
        self.set_rate()

    cdef void _observe_token(self, const Entry* entries, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t e, n_measured = 0
        for e in range(n):
            if self._is_measured(entries + e):
                self.far.gather(entries + e)
                n_measured += 1
            elif entries[e].slot >= 0:
                self.squared_norms += not is_blank(entries[e].value)
        if not (n_measured or self.far.n_taken):
            return
        self.far.observe()
        for e in range(self.far.ranges.n_narrowed):
            self._restart(self.far.ranges.narrowed[e])
        for e in range(n if n_measured else 0):
            if self._is_measured(entries + e):
                self._measure(entries + e)

    cdef void _restart(self, int place) noexcept nogil:
        """A fill value came before the range was known. Normal values span 3.3 deviations."""
        cdef const Cuts* cuts = self.far.ranges.cuts_of(place)
        cdef double deviation = cuts.reach / (3.3 * REACH)
        self._of(self.far.owners[place]).moments = Moments(1, cuts.median, deviation * deviation)

    cdef inline void _measure(self, const Entry* entry) noexcept nogil:
        cdef Measurement* measurement = self._of(entry.slot)
        if not measurement.n_mentions:
            measurement.first_token = self.n_tokens
        measurement.n_mentions += 1
        self.n_measurements += 1
        cdef bint stays_out = self.far.row_of(entry) >= 0 and measurement.moments.weight > 0
        if not (stays_out or isnan(entry.value)):
            add_value(&measurement.moments, entry.value, 1)

    cdef inline double _rescale(self, int slot) noexcept nogil:
        """Set a measurement's centre and factor, and return the mean square that it then has."""
        cdef Measurement* measurement = self._of(slot)
        cdef Moments moments = measurement.moments
        cdef double count = max(measurement.n_mentions, 1), offset, unit
        cdef double crowd = max(count / self.n_tokens * self.n_measurements / self.n_tokens, 1)
        cdef double share = count / max(self.n_tokens - measurement.first_token, FEWEST_MENTIONS)
        cdef bint is_dense = share > (STILL_DENSE if measurement.centre else DENSE)
        cdef bint varies = moments.variance > 1e-24 * moments.mean * moments.mean  # beyond rounding
        measurement.centre = moments.mean if is_dense and varies else 0
        offset = moments.mean - measurement.centre
        # A few small values are no proof of a small unit: each earns one halving.
        unit = max(sqrt(moments.variance + offset * offset), ldexp(1, -<int>min(count, 100)))
        self.emissions.set_factor(slot, 1 / (unit * sqrt(crowd)))
        return 1 / crowd

    cpdef void set_rate(self) noexcept nogil:
        cdef double norm = sqrt(max(self.squared_norms / max(self.n_tokens, 1), 1))
        self.emissions.rate = self.links.rate = self.far.effects.rate = self.base / norm
