"""What a linear model asks of its solver for each row, and FTRL's answer to it."""

cimport cython
from libc.math cimport NAN, copysign, exp, fabs, isnan, log, sqrt
from libc.string cimport memcpy, memset

from streamlearn._core.index cimport NameIndex
from streamlearn._core.moments cimport Moments, add_value
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, dot, scale
from streamlearn.optim._ftrl cimport Z
from streamlearn.optim._losses cimport Scaled

import numpy as np

from streamlearn._core.layout import Array, Axis, Flag, Integer, Real


def commit(*steps):
    """Call each `(function, *arguments)` in turn, with no bytecode between, and so no Ctrl-C.

    The functions are compiled, and allocate no array. Thus a change that Python has prepared is
    made whole or not at all.
    """
    for step in steps:
        step[0](*step[1:])


cdef class Solver(Part):
    """The weights of a linear model, and the steps that it takes for each row.

    There is a column of weights for each output. Only up to two classes are `binary`: they share
    one column, the log odds of the `positive` one. `y` has a target for each column, with NaN for
    none, or else the position of a class. The owner holds the lock.

    A Python subclass does the work between rows. See `interface.py`.
    """

    FIELDS = (
        Axis("slots", "features.width"),
        Integer("n_outputs", high="most_outputs"),
        Integer("n_columns", high="n_outputs"),
        Axis("columns", "n_columns"),
        Flag("binary"),
        Integer("positive", high=1),
        Integer("n_rows"),
        Real("rows_seen", 0),
        Real("weight_seen", 0),
    )

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        self.settings, self.features, self.outputs = settings, features, outputs
        self.forgetting, self.regression = settings.forgetting, settings.regression
        self.exclusive = self.binary = settings.exclusive
        self.loss = settings.new_loss()

    cdef bint is_ready(self, Row row, const double* y) noexcept nogil:
        """Whether this row can be learned without `prepare`."""
        return True

    cdef bint is_due(self) noexcept nogil:
        """Whether `refresh` must be called before the next row."""
        return False

    cdef void score(self, Row row, double* scores) noexcept nogil:
        """Write each column's score. NaN counts as the feature's mean."""

    cdef void add_term(self, Py_ssize_t slot, double value, double* scores) noexcept nogil:
        """Add what this value would add to the scores of a row in which it is NaN."""

    cdef Row scaled_row(self) noexcept nogil:
        """The last row scored or learned, with inputs of about unit size. NULL slots are 0, 1..."""
        return Row(0, NULL, NULL, 0, 0)

    cdef void learn(
        self, Row row, const double* y, const double* offsets, double weight, double* foreseen
    ) noexcept nogil:
        """Learn a row of positive weight, whose scores have these offsets added to them.

        Write the scores that it had before, without the offsets.
        """

    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil:
        """Have a feature count as missing in all the rows so far."""

    def forget_room(self):
        """Before a child is replaced by one that may be smaller."""
        self._rooms.clear()


include "gradient_steps.pxi"
include "row_store.pxi"
