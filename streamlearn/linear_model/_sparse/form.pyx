"""What a linear model asks of its solver."""

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.optim._losses cimport Quantile, Scaled

import numpy as np


def positive_class(list classes):
    """Of up to two classes, the position of the greater, or else of the later."""
    try:
        return classes.index(max(classes))
    except TypeError:
        return len(classes) - 1


cdef class Form:
    """The weights of a linear model and the means to learn them. Its owner holds the lock.

    Up to two classes are `binary`: they share one column of weights, the log odds of the
    `positive` one. Each method either changes nothing or completes, whatever is raised.
    """

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        self.settings = settings
        self.features = features
        self.outputs = outputs
        self.correlations = {}
        self.forgetting = settings.forgetting
        self.binary = settings.exclusive
        self.loss = settings.new_loss()

    cpdef Form resized(self, Py_ssize_t width, Py_ssize_t n_outputs):
        """This form or its successor, with room for the names that the indexes have gained."""
        raise NotImplementedError

    cdef bint is_ready(self, const double* y) noexcept nogil:
        """Whether a row with these targets can be learned without `prepare`."""
        return True

    cdef int prepare(self, const double* y) except -1:
        return 0

    cdef void score(self, Row row, double* scores) noexcept nogil:
        """Write one score for each output."""

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        """Have a feature count as missing in all the rows so far."""

    cdef void learn(
        self, Row row, const double* y, double weight, double* foreseen
    ) noexcept nogil:
        """Learn a row of positive weight, and write the score that each column gave it before."""

    cdef bint is_due(self) noexcept nogil:
        """Whether `refresh` must be called before the next row."""
        return False

    cpdef int refresh(self) except -1:
        raise NotImplementedError

    cpdef dict dump(self):
        dumped = {"rows_seen": self.rows_seen, "weight_seen": self.weight_seen}
        if self.binary:
            dumped["positive"] = self.positive
        if isinstance(self.loss, Scaled):
            dumped["scales"] = np.array(self.loss.scales[:self.n_outputs])
        if isinstance(self.loss, Quantile):
            dumped["rounding"] = self.loss.rounding
        return dumped

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        self.rows_seen = fields.real("rows_seen", 0)
        self.weight_seen = fields.real("weight_seen", 0)
        if self.binary and n_outputs > 2:
            self.binary, self.loss = False, self.settings.new_loss(True)
        if self.binary and fields.version > 1:
            self.positive = fields.integer("positive", 0, max(n_outputs - 1, 0))
        if isinstance(self.loss, Scaled):
            self.loss.scales = fields.array("scales", (n_outputs,), low=0)
        if isinstance(self.loss, Quantile):
            self.loss.rounding = fields.real("rounding", 0, 1)
        return 0

    def positive_among(self, Py_ssize_t n_outputs):
        """What `positive` must be once there are so many outputs."""
        if not (self.binary and n_outputs == 2):
            return 0
        if self.n_outputs == 2:
            return self.positive
        return positive_class([self.outputs.name(0), self.outputs.name(1)])

    def signs(self):
        """What each of up to two classes has of the one column."""
        return np.array([-1.0, 1.0] if self.positive else [1.0, -1.0])[:self.n_outputs]

    def adopt_scales(self, list others):
        """Take the loss's scales from these forms, as (form, the position here of its outputs)."""
        if isinstance(self.loss, Scaled):
            scales = np.zeros(self.n_outputs)
            for form, outputs in others:
                scales[outputs] = np.maximum(scales[outputs], form.loss.scales[:len(outputs)])
                if isinstance(self.loss, Quantile):
                    self.loss.rounding = min(self.loss.rounding, form.loss.rounding)
            self.loss.scales = scales

    def set_correlations(self, dict correlations):
        """Give the penalty what it learns its tree or graph from."""
        self.correlations = correlations

    def coefficients(self):
        """In raw units: the weights, slots by outputs, and the intercepts."""
        raise NotImplementedError

    def set_coefficients(self, weights, intercepts, gradient):
        """Move to an optimum found elsewhere, at which the mean loss has this gradient."""
        raise NotImplementedError

    def set_moments(self, double total, sums):
        """Take the features' scales from the whole data, given as by `Standardizer.sums`."""
        raise NotImplementedError

    def n_rows(self):
        """How many it has learned."""
        raise NotImplementedError

    def fills(self, Py_ssize_t k):
        """What each feature counts as for output k, when it is missing."""
        raise NotImplementedError

    def units(self):
        """Each feature's mean and deviation, and what the penalty multiplies its raw weight by."""
        raise NotImplementedError

    def fixed_penalty(self):
        """The penalty, with the strengths now in force."""
        raise NotImplementedError
